"""The asymmetric style: a tensor's scale fits its range, and each output channel's weights have their own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.precision.number_format import NumberFormat
from tidl_logparse.simulation.kernel import (
    Kernel,
    Site,
    activation,
    as_integers,
    away,
    byte_multiplier,
    in_float,
    nearest_multipliers,
    rescaled,
    single,
)
from tidl_logparse.simulation.steps import Kind

_PASSING_ON = {
    *(f"TIDL_{name}Layer" for name in ("Crop", "Reshape", "Transpose", "BatchReshape", "Gather", "Reduce", "Slice")),
    types.DATA_CONVERT, types.POOLING, types.RESIZE,
}  # fmt: skip
_FIRST_RELEASES = {Kind.LINEAR: (9, 1), Kind.CONVERT: (9, 1), Kind.PRODUCT: (11, 1), Kind.TABLE: (11, 1)}
_FIRST_FOR_OTHER_KINDS, _FIRST_FOR_16_BITS = (10, 1), (11, 1)
_ACCUMULATOR_BITS = {8: 30, 16: 53}


def has_kernel(site: Site, changes_width: bool) -> bool:
    """Whether TIDL has an asymmetric kernel for the step. One that moves data also needs such readers."""
    step, release = site.step, site.release
    if release < _FIRST_RELEASES.get(step.kind, _FIRST_FOR_OTHER_KINDS):
        return False
    if step.kind is Kind.CONVERT:
        return True
    if site.computing_bits == 16 and (release < _FIRST_FOR_16_BITS or step.kind is Kind.PRODUCT):
        return False
    if step.linear:
        if step.linear.op == "Conv":
            return not (changes_width and step.linear.groups > 1)
        return step.linear.op in ("Gemm", "MatMul") and not step.linear.is_transposed
    if changes_width:
        return False
    if step.kind is Kind.MOVE:
        return step.type in _PASSING_ON and not step.interpolates
    if step.type == types.ELTWISE:
        return len(step.inputs) <= 2
    return step.kind in (Kind.CONCAT, Kind.TABLE, Kind.CONSTANT, Kind.OTHER)


def choose_format(site: Site, has_zero_point: bool) -> NumberFormat:
    """A zero point needs readers with asymmetric kernels. There is no headroom."""
    step, (low, high) = site.step, site.range
    if step.kind is Kind.CONCAT and len(set(site.inputs)) == 1:
        return site.inputs[0]
    if step.kind is Kind.CONVERT:
        if site.inputs[0].bits == site.recipe.bits:
            return replace(site.inputs[0], bits=site.bits)
        has_zero_point = False
    is_signed = site.is_signed and step.activation != "HardSigmoid"
    if step.kind is Kind.CONVERT and low >= 0 and site.bits == 8:
        is_signed = False
    top = 2 ** (site.bits - is_signed) - 1
    if not site.reach:
        return NumberFormat(1000 * top, site.bits, is_signed)
    if not has_zero_point:
        return NumberFormat(single(top / site.reach), site.bits, is_signed)
    scale = single((2**site.bits - 1) / (single(high - low) if low <= 0 <= high else site.reach))
    zero_point = np.clip(away(top - single(scale * high)), top + 1 - 2**site.bits, top)
    return NumberFormat(scale, site.bits, is_signed, int(zero_point))


def _linear(site: Site, output: NumberFormat) -> Kernel:
    [source], linear, bits = site.inputs, site.linear, site.computing_bits
    scales = (2 ** (bits - 1) - 1) / np.where(linear.row_tops > 1e-15, linear.row_tops, 1e-3).astype(np.float64)
    # Neither the output nor the bias may overflow the accumulator.
    offsets = site.bias + output.zero_point / output.scale
    largest = np.maximum(site.reach, np.abs(offsets)) * scales * source.scale
    scales /= 2 ** np.maximum(np.ceil(np.log2(largest + 1e-30)) - _ACCUMULATOR_BITS[bits], 0)
    ratios = np.minimum(output.scale / (scales * source.scale), 255)
    multipliers = nearest_multipliers(ratios)
    # Where no multiplier comes near enough, the weights' scale is moved to fit one.
    is_off = np.abs(multipliers / ratios - 1) > 1e-3
    scales = output.scale / source.scale / np.where(is_off, multipliers, ratios)
    weights = as_integers(linear.weights * scales.astype(np.float32)[:, None], bits)
    weights *= multipliers.astype(np.float32)[:, None]
    bias = away(offsets * source.scale * scales) * multipliers - output.zero_point
    return Kernel(output, parameters=linear.inputs(weights, bias))


def _sum(site: Site, output: NumberFormat) -> Kernel:
    ratios = [output.scale / source.scale for source in site.inputs]
    unit = byte_multiplier(max(ratios) / 2 ** (site.computing_bits - 2))
    gains = [float(away(ratio / unit)) * unit for ratio in ratios]
    zero_points = [source.zero_point for source in site.inputs]
    bias = away((output.zero_point - np.dot(zero_points, ratios)) / unit) * unit
    return Kernel(output, gains, offset=0.5 + bias + np.dot(zero_points, gains) - output.zero_point)


def _product(site: Site, output: NumberFormat) -> Kernel:
    ratio = output.scale / site.product_scale
    gain = float(nearest_multipliers(ratio))
    return Kernel(output, gain=gain, offset=0.5 + away(output.zero_point / ratio) * gain - output.zero_point)


def _concat(site: Site, output: NumberFormat) -> Kernel:
    ratios = [output.scale / source.scale for source in site.inputs]
    shifts = [
        int(output.zero_point / ratio - source.zero_point) + source.zero_point
        for ratio, source in zip(ratios, site.inputs, strict=True)
    ]
    return Kernel(output, list(nearest_multipliers(ratios)), shifts, offset=0.5 - output.zero_point)


KERNELS: dict[Kind, Callable[[Site, NumberFormat], Kernel]] = {
    Kind.LINEAR: _linear,
    Kind.SUM: _sum,
    Kind.PRODUCT: _product,
    Kind.CONCAT: _concat,
    Kind.CONVERT: rescaled,
    Kind.TABLE: activation,
    Kind.CONSTANT: in_float,
    Kind.OTHER: in_float,
}
