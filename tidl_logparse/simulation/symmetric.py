"""The default style, and that of powers of two: a tensor's scale is its accumulator's, over a power of two.

Layers without asymmetric kernels follow these rules in an asymmetric build too.
"""

from collections.abc import Callable, Sequence
from math import floor, inf, isfinite, log2
from typing import NamedTuple

import numpy as np

from tidl_logparse.knowledge.layer_types import INNER_PRODUCT, SOFTMAX
from tidl_logparse.knowledge.option_names import POWER_OF_TWO_STYLE
from tidl_logparse.precision.number_format import NumberFormat
from tidl_logparse.simulation.folding import UNBOUNDED
from tidl_logparse.simulation.graph import Array
from tidl_logparse.simulation.kernel import (
    Kernel,
    Site,
    activation,
    as_integers,
    byte_multiplier,
    in_float,
    power_above,
    power_below,
    rescaled,
    single,
    window_sizes,
)
from tidl_logparse.simulation.recipe import Calibrate
from tidl_logparse.simulation.steps import Kind

_HEADROOM = 1.25
"""For the largest value of an inner product or a global average."""
_LEAST_BIAS_NEED = 1 / 256


class Rule(NamedTuple):
    accumulator_scale: Callable[[Site], float]
    kernel: Callable[[Site, NumberFormat], Kernel]


def choose_format(site: Site, readers: Sequence[Site]) -> NumberFormat:
    """`readers` lack their inputs, which are not chosen yet."""
    step, (low, high) = site.step, site.range
    accumulator_scale = single(RULES[step.kind].accumulator_scale(site))
    if (step.type == INNER_PRODUCT or (step.layer and step.layer.is_global_pooling)) and not isfinite(step.bounds[1]):
        high = single(high * _HEADROOM)
    excess = single(max(abs(low), abs(high)) * accumulator_scale) / 2 ** (site.bits - site.is_signed)
    if excess <= 1 or step.kind is Kind.CONSTANT:
        return NumberFormat(accumulator_scale, site.bits, site.is_signed)
    scale = accumulator_scale / power_above(excess)
    if step.kind in (Kind.SUM, Kind.CONCAT) and _has_guards(site) and (saturating := _saturating_scale(site)):
        scale = saturating
    elif step.kind is not Kind.AVERAGE and not _saturating_scale(site) and _has_guards(site):
        scale = _with_room_for_biases(scale, site, readers)
    return NumberFormat(scale, site.bits, site.is_signed)


def _has_guards(site: Site) -> bool:
    return not site.recipe.calibrate & Calibrate.NO_BIAS_GUARDS


def _saturating_scale(site: Site) -> float | None:
    """The scale at which the limits of the type are those of a Clip."""
    low, high = site.step.bounds
    return single(2 ** (site.bits - (low < 0)) / high) if 0 < high < inf and low in (0, -high) else None


def _with_room_for_biases(scale: float, site: Site, readers: Sequence[Site]) -> float:
    """A reader's bias must fit its accumulator. This tensor gives up half of the bits that are lacking."""
    biased = (reader for reader in readers if reader.step.linear and reader.bias.any())
    needs = [_full_scale(_weight_top(reader), reader) / _bias_scale(reader) for reader in biased]
    is_narrow = any(reader.computing_bits == 8 for reader in readers)
    room = (256 if is_narrow else 32768) / (2 if site.is_signed else 1)
    lacking_bits = log2(power_above(max(scale * max([*needs, _LEAST_BIAS_NEED]) / room, 1)))
    return float(scale / 2 ** ((lacking_bits + 1) // 2))


def _full_scale(top: float, site: Site) -> float:
    if top < 1e-15:
        return 1
    return single(2 ** (site.computing_bits - 1) / (power_above(top) if _has_powers_of_two(site) else top))


def _has_powers_of_two(site: Site) -> bool:
    return site.recipe.style == POWER_OF_TWO_STYLE


def _weight_top(site: Site) -> float:
    top, linear = float(site.linear.row_tops.max()), site.linear
    is_large = site.recipe.calibrate & Calibrate.CLIP_WEIGHTS and top > 2 ** (site.computing_bits - 4) - 1
    if is_large and top > 16 * linear.median > 0:
        return min(top, abs(power_above(16 * linear.median) - 1)) or top
    return top


def _bias_scale(site: Site) -> float:
    return _full_scale(float(np.abs(site.bias).max()), site)


def _is_scalar(site: Site) -> bool:
    """A BatchNorm that treats all channels alike keeps its one weight exact."""
    is_plain = site.linear.op == "BatchNormalization" and site.step.bounds == UNBOUNDED and site.computing_bits == 8
    return is_plain and not (np.ptp(site.linear.weights) or np.ptp(site.bias))


def weight_scales(site: Site, top: float | None = None) -> tuple[float, float]:
    """The scale that the weights get, and the one that they would get alone."""
    [source], top = site.inputs, _weight_top(site) if top is None else top
    scale = best = single(127 / top) if _is_scalar(site) and top else _full_scale(top, site)
    if site.linear.is_convolution and site.bias.any() and _has_guards(site):
        scale = min(scale, single(_bias_scale(site) * 2 ** (site.computing_bits - source.is_signed) / source.scale))
    if saturating := _saturating_scale(site):
        multiple = power_below(single(single(source.scale * scale) / saturating))
        scale = single(saturating * multiple / source.scale)
    return scale, best


def _linear(site: Site, output: NumberFormat) -> Kernel:
    [source], linear, top = site.inputs, site.linear, _weight_top(site)
    scales = [weight_scales(site)[0]]
    if site.recipe.calibrate & Calibrate.DEPTHWISE_BY_CHANNEL and linear.groups == len(linear.weights) > 1:
        scales, top = [weight_scales(site, float(row_top))[0] for row_top in linear.row_tops], inf
    weight_scale = np.array(scales, np.float32)
    weights = linear.weights if top >= linear.row_tops.max() else np.clip(linear.weights, -top, top)
    weights = as_integers(weights * weight_scale[:, None], site.computing_bits)
    accumulator_scale = weight_scale * np.float32(source.scale)
    gain = np.float32(output.scale) / accumulator_scale
    weights *= gain[:, None]
    bias = _bias_in_accumulator(site, accumulator_scale) * gain
    # A BatchNorm has only 32 bits for the product of two 16-bit numbers and the bias.
    overflow = 2**31 * float(gain[0]) if linear.op == "BatchNormalization" and source.bits == 16 else None
    return Kernel(output, parameters=linear.inputs(weights, bias), offset=_rounding(site), overflow=overflow)


def _bias_in_accumulator(site: Site, accumulator_scale: Array) -> Array:
    """The bias is as narrow as the weights, and reaches the accumulator as a product of two small integers."""
    if _is_scalar(site):
        return as_integers(site.bias * accumulator_scale, 16)
    [source], bits, bias_scale = site.inputs, site.computing_bits, np.float32(_bias_scale(site))
    bias, factor = as_integers(site.bias * bias_scale, bits).astype(np.float64), accumulator_scale / bias_scale
    unit = 2 ** (bits - source.is_signed) - 1
    if site.linear.op == "BatchNormalization" and source.element_type == "int8":
        unit = 127
    in_units = as_integers(np.trunc(as_integers(np.trunc(bias * factor), 2 * bits) / unit), bits) * unit
    return np.where(factor > unit, in_units, np.trunc(bias * np.where(factor > 1, np.floor(factor), factor)))


def _rounding(site: Site) -> float:
    """From 16 bits to 8, TIDL rounds to 16 bits and then drops the low byte."""
    return 0.5 / (1 << site.computing_bits - site.bits)


def _joint_scale(site: Site) -> float:
    """Of a sum or a Concat. The coarsest input decides."""
    weight_bits = site.bits - 1 if site.step.kind is Kind.CONCAT else site.computing_bits - 2
    return float(2**weight_bits * min(source.scale for source in site.inputs))


def _joined(site: Site, output: NumberFormat) -> Kernel:
    """Each input's multiplier is truncated, so an input with far finer steps loses weight, or vanishes."""
    shift = power_below(_joint_scale(site) / output.scale * 1.001)
    gains = [floor(single(output.scale * shift / source.scale)) / shift for source in site.inputs]
    return Kernel(output, gains, offset=_rounding(site))


def _average_unit(site: Site) -> int:
    layer = site.step.layer
    is_small = layer and layer.stride == (2, 2) and layer.kernel in ((2, 2), (3, 3))
    return 256 if is_small and site.computing_bits == 8 else 4096


def _average(site: Site, output: NumberFormat) -> Kernel:
    layer, ratio = site.step.layer, output.scale / site.inputs[0].scale
    assert layer
    if layer.is_global_pooling:
        count = (layer.in_shape.elements or 1) / (layer.out_shape.elements or 1)
        return Kernel(output, gain=byte_multiplier(ratio / count) * count)
    (in_tidl, in_model), unit = window_sizes(site.step.work[0], layer), _average_unit(site)
    return Kernel(output, gain=ratio * (unit // in_tidl) * in_model / unit, offset=_rounding(site))


def _converting_scale(site: Site) -> float:
    """Release 8 gives a 16-bit input no finer steps than an 8-bit one."""
    [source] = site.inputs
    if site.bits == 16 and source.bits == 32 and site.reach and site.release >= (9,):
        return float(2 ** round(log2(32767 / site.reach)))
    return 128 * source.scale


def _table_scale(site: Site) -> float:
    keeps_its_scale = site.step.activation in ("GELU", "SiLU", "Swish", "Logit", "Reciprocal")
    return float(site.inputs[0].scale * (1 if keeps_its_scale else 2 ** (site.computing_bits - 1)))


def _filling_scale(site: Site) -> float:
    if site.step.type == SOFTMAX:
        return float(2**site.bits)
    return float((2 ** (site.bits - site.is_signed) - 1) / (site.reach or 1))


def _product(site: Site, output: NumberFormat) -> Kernel:
    return Kernel(output, gain=output.scale / site.product_scale, offset=_rounding(site))


RULES = {
    Kind.LINEAR: Rule(lambda site: weight_scales(site)[0] * site.inputs[0].scale, _linear),
    Kind.SUM: Rule(_joint_scale, _joined),
    Kind.CONCAT: Rule(_joint_scale, _joined),
    Kind.PRODUCT: Rule(lambda site: site.product_scale, _product),
    Kind.AVERAGE: Rule(lambda site: _average_unit(site) * site.inputs[0].scale, _average),
    Kind.CONVERT: Rule(_converting_scale, rescaled),
    Kind.TABLE: Rule(_table_scale, activation),
    Kind.CONSTANT: Rule(lambda site: 2 ** (site.bits - 1) / (site.reach or 1), in_float),
    Kind.OTHER: Rule(_filling_scale, in_float),
}
