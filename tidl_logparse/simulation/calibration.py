"""TIDL's calibration: a float pass over the frames, and then fixed-point passes that correct ranges and biases."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tidl_logparse.knowledge.layer_types import SLICE
from tidl_logparse.network.layer import Range
from tidl_logparse.simulation.folding import Linear
from tidl_logparse.simulation.graph import Array, Frame
from tidl_logparse.simulation.kernel import single
from tidl_logparse.simulation.passes import for_each, tensors
from tidl_logparse.simulation.quantiser import Kernels, Quantiser, Statistics
from tidl_logparse.simulation.recipe import Calibrate, Recipe
from tidl_logparse.simulation.steps import Kind, Step

Progress = Callable[[str], object]
_BINS = 1024
_OUTLIER_SHARE = 1e-4
_GROWTH_AT_A_LIMIT = 1.025
_BIAS_RATE = 0.05


class _Seen(NamedTuple):
    """Of one tensor in one frame, in real values."""

    low: float
    high: float
    is_at_top: bool = False
    is_at_bottom: bool = False
    channel_means: Array | None = None


Pass = list[dict[Step, _Seen]]
"""By frame."""


def float_pass(exact: Kernels, frames: Sequence[Frame]) -> Pass:
    return list(for_each(partial(_observe, exact, shrinks=False, with_means=True), frames))


def calibrate(quantiser: Quantiser, in_float: Pass, frames: Sequence[Frame], progress: Progress) -> Statistics:
    recipe = quantiser.recipe
    ranges = _ranges(in_float, recipe, growing=())
    frozen = {}
    for step in quantiser.steps:
        if bounds := quantiser.table_bounds(step):
            low, high = np.clip(ranges[step], *bounds)
            frozen[step] = float(low), float(high)
    corrected = [step for step in quantiser.steps if recipe.calibrate & Calibrate.BIASES and _has_bias(step, quantiser)]
    biases = {step: step.linear.bias for step in corrected if step.linear}
    shrinks = bool(recipe.calibrate & Calibrate.SHRINK_RANGES) and not recipe.is_asymmetric
    slow_iterations = recipe.iterations // 10
    for iteration in range(recipe.iterations):
        progress(f"calibration iteration {iteration + 1} of {recipe.iterations}")
        kernels = quantiser.kernels(Statistics(ranges | frozen, biases))
        in_fixed = list(for_each(partial(_observe, kernels, shrinks=shrinks, with_means=bool(biases)), frames))
        ranges = _ranges(in_fixed, recipe, quantiser.asymmetric)
        is_slow = not slow_iterations <= iteration < recipe.iterations - slow_iterations
        rate = _BIAS_RATE / 10 if is_slow else _BIAS_RATE
        for step, bias in biases.items():
            biases[step] = (bias + rate * (_means(in_float, step) - _means(in_fixed, step))).astype(np.float32)
    return Statistics(ranges | frozen, biases)


def _has_bias(step: Step, quantiser: Quantiser) -> bool:
    """One that calibration corrects."""
    if (linear := step.linear) is None or step.is_approximate:
        return False
    if linear.op == "BatchNormalization":
        return len(linear.bias) > 1
    return step in quantiser.asymmetric or (linear.is_convolution and bool(linear.bias.any()))


def _observe(kernels: Kernels, frame: Frame, *, shrinks: bool, with_means: bool) -> dict[Step, _Seen]:
    seen = {}
    for step, values in tensors(kernels, frame):
        if step.kind is Kind.FLOAT or (step.kind is Kind.MOVE and step.type != SLICE):
            continue
        kernel = kernels[step]
        low, high = float(values.min()), float(values.max())
        if shrinks:
            low, high = _without_outliers(values, low, high)
        bottom, top = kernel.format.limits if kernel.format else (None, None)
        means = _channel_means(values, step.linear) / kernel.scale if with_means and step.linear else None
        seen[step] = _Seen(low / kernel.scale, high / kernel.scale, high == top, low == bottom, means)
    return seen


def _channel_means(values: Array, linear: Linear) -> Array:
    if linear.op in ("Gemm", "MatMul"):
        return np.asarray(values.reshape(-1, len(linear.bias)).mean(axis=0))
    return np.asarray(values.reshape(len(linear.bias), -1).mean(axis=1))


def _without_outliers(values: Array, low: float, high: float) -> Range:
    """TIDL finds the ends in a histogram, so they fall on the edges of its bins."""
    count = int(_OUTLIER_SHARE * values.size)
    if count < 2 or low == high:
        return low, high

    def on_a_bin(value: float) -> float:
        return float(int(low + int((value - low) / (high - low) * (_BINS - 1) + 0.5) / (_BINS - 1) * (high - low)))

    return on_a_bin(-_nth_largest(-values, count)) if low < 0 else low, on_a_bin(_nth_largest(values, count))


def _nth_largest(values: Array, rank: int) -> float:
    """The maxima of `rank` parts give a bound, which leaves only a few values to sort."""
    flat = values.ravel()
    bound = flat[: len(flat) // rank * rank].reshape(rank, -1).max(axis=1).min()
    above = flat[flat > bound]
    return float(np.partition(above, -rank)[-rank] if len(above) >= rank else bound)


def _ranges(seen: Pass, recipe: Recipe, growing: Collection[Step]) -> dict[Step, Range]:
    """A range is the mean of each frame's extremes, so about half of the frames exceed it."""
    ranges: dict[Step, Range] = {}
    for count, frame in enumerate(seen, 1):
        for step, now in frame.items():
            low, high = ranges.get(step, (now.low, now.high))
            if step.kind is Kind.CONVERT or recipe.calibrate & Calibrate.EXTREMES:
                low, high = min(low, now.low), max(high, now.high)
            else:
                low, high = low + (now.low - low) / count, high + (now.high - high) / count
            if step in growing and step.kind not in (Kind.CONVERT, Kind.CONSTANT):
                if now.is_at_top:
                    high *= _GROWTH_AT_A_LIMIT
                elif now.is_at_bottom:
                    low *= _GROWTH_AT_A_LIMIT
            if step.activation in ("Sigmoid", "HardSigmoid", "Tanh"):
                low, high = max(low, -1), min(high, 1)
            ranges[step] = single(low), single(high)
    return ranges


def _means(seen: Pass, step: Step) -> Array:
    return np.asarray(np.array([frame[step].channel_means for frame in seen]).mean(axis=0))
