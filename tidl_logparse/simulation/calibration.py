"""TIDL's calibration: a float pass over the frames, and then fixed-point passes that correct ranges and biases."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tidl_logparse.simulation.description import CalibrationOption, CompileOptions, Range
from tidl_logparse.simulation.kernel import UNBOUNDED, to_float32
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.model import Array, Frame
from tidl_logparse.simulation.network import SimulatedNetwork, in_parallel
from tidl_logparse.simulation.quantiser import Calibration, Quantiser
from tidl_logparse.simulation.splitting import SplitModel

Progress = Callable[[str], object]
_BINS = 1024
_ROWS = 128
_OUTLIER_SHARE = to_float32(0.01) / 100
_GROWTH_AT_A_LIMIT = 1.025
_BIAS_RATE = 0.05


class _Seen(NamedTuple):
    """What one tensor held in one frame, in real values."""

    low: float
    high: float
    is_at_top: bool
    is_at_bottom: bool
    channel_means: Array | None


Ranges = dict[SimulatedLayer, Range]
Pass = list[dict[SimulatedLayer, _Seen]]
"""What one pass saw in each of its frames."""


def float_pass(split: SplitModel, frames: Sequence[Frame]) -> Pass:
    network = SimulatedNetwork({layer: layer.float_pass_kernel() for layer in split.layers}, split.results)
    return list(in_parallel(partial(_observe, network, shrinks=False, with_means=True), frames))


def calibrate(
    quantiser: Quantiser, frames: Sequence[Frame], in_float: Pass | None = None, progress: Progress = str
) -> Calibration:
    """`in_float` is the float pass over these frames, if that is at hand from another calibration."""
    options, in_float = quantiser.options, in_float or float_pass(quantiser.split, frames)
    ranges = _narrowed_to_slices(_ranges(in_float, options, growing=()), {})
    frozen, biases = {}, {}
    for layer in quantiser.split.layers:
        if bounds := quantiser.table_bounds(layer):
            low, high = np.clip(ranges[layer], *bounds)
            frozen[layer] = float(low), float(high)
        bias = layer.corrected_bias(is_asymmetric=layer in quantiser.asymmetric)
        if bias is not None and options.has(CalibrationOption.BIASES):
            biases[layer] = bias
    shrinks = options.has(CalibrationOption.SHRINK_RANGES) and not options.is_asymmetric
    slow_iterations = options.iterations // 10
    for iteration in range(options.iterations):
        progress(f"calibration iteration {iteration + 1} of {options.iterations}")
        network = quantiser.quantise(Calibration(ranges | frozen, biases))
        in_fixed = list(in_parallel(partial(_observe, network, shrinks=shrinks, with_means=bool(biases)), frames))
        ranges = _narrowed_to_slices(_ranges(in_fixed, options, quantiser.asymmetric), ranges)
        is_slow = not slow_iterations <= iteration < options.iterations - slow_iterations
        rate = _BIAS_RATE / 10 if is_slow else _BIAS_RATE
        for layer, bias in biases.items():
            biases[layer] = (bias + rate * (_means(in_float, layer) - _means(in_fixed, layer))).astype(np.float32)
    return Calibration(ranges | frozen, biases)


def _observe(
    network: SimulatedNetwork, frame: Frame, *, shrinks: bool, with_means: bool
) -> dict[SimulatedLayer, _Seen]:
    seen = {}
    for layer, values in network.tensors(frame):
        if not layer.has_range:
            continue
        kernel = network.kernels[layer]
        low, high = float(values.min()), float(values.max())
        if shrinks and kernel.format:
            low, high = _without_outliers(values, low, high, kernel.scale)
        bottom, top = kernel.format.limits if kernel.format else (None, None)
        means = layer.channel_means(values) if with_means else None
        real_means = None if means is None else means / kernel.scale
        seen[layer] = _Seen(low / kernel.scale, high / kernel.scale, high == top, low == bottom, real_means)
    return seen


def _without_outliers(values: Array, low: float, high: float, scale: float) -> Range:
    """TIDL finds the ends in a histogram of real values. The way back truncates in float32, and can lose a step."""
    if low == high:
        return low, high
    ends = low, high
    if (count := int(_OUTLIER_SHARE * values.size)) > 1:
        ends = -_nth_largest(-values, count) if low < 0 else low, _nth_largest(values, count)
    places = np.floor((np.array(ends) - low) / (high - low) * (_BINS - 1) + 0.5) / (_BINS - 1)
    least, most = np.array([low, high], np.float32) / np.float32(scale)
    real_ends = np.clip(least + places.astype(np.float32) * (most - least), least, most)
    first, last = np.trunc(real_ends * np.float32(scale))
    return float(first), float(last)


def _nth_largest(values: Array, rank: int) -> float:
    """The largest values all lie in the columns with the largest maxima, which leaves only a few values to sort."""
    flat = values.ravel()
    whole = len(flat) - len(flat) % _ROWS
    columns = flat[:whole].reshape(_ROWS, -1)
    highest = np.argpartition(columns.max(axis=0), -rank)[-rank:]
    return float(np.partition(np.append(columns[:, highest], flat[whole:]), -rank)[-rank])


def _ranges(seen: Pass, options: CompileOptions, growing: Collection[SimulatedLayer]) -> Ranges:
    """A range is the mean of each frame's extremes, so about half of the frames exceed it."""
    ranges: Ranges = {}
    for count, frame in enumerate(seen, 1):
        for layer, now in frame.items():
            low, high = ranges.get(layer, (now.low, now.high))
            if layer.takes_extremes or options.has(CalibrationOption.EXTREMES):
                low, high = min(low, now.low), max(high, now.high)
            else:
                low, high = low + (now.low - low) / count, high + (now.high - high) / count
            if layer in growing and layer.inputs and not layer.takes_extremes:
                if now.is_at_top:
                    high *= _GROWTH_AT_A_LIMIT
                elif now.is_at_bottom:
                    low *= _GROWTH_AT_A_LIMIT
            least, most = layer.described.activation.outputs
            ranges[layer] = to_float32(max(low, least)), to_float32(min(high, most))
    return ranges


def _narrowed_to_slices(ranges: Ranges, earlier: Ranges) -> Ranges:
    """A tensor that is only cut into slices gets their range. Where TIDL makes a Clip of that, it can only shrink."""
    narrowed = dict(ranges)
    for layer in (layer for layer in ranges if layer.slices and ranges.keys() >= set(layer.slices)):
        lows, highs = zip(*(ranges[part] for part in layer.slices), strict=True)
        least, most = earlier.get(layer, layer.part.bounds) if layer.is_clipped_for_slices else UNBOUNDED
        narrowed[layer] = max(min(lows), least), min(max(highs), most)
    return narrowed


def _means(seen: Pass, layer: SimulatedLayer) -> Array:
    return np.asarray(np.array([frame[layer].channel_means for frame in seen]).mean(axis=0))
