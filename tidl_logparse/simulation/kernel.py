"""A step in fixed point: the format of its tensor, and the arithmetic that leads there.

Tensors are held as float32 arrays of whole steps, less the zero point, so that padding is always 0.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, floor, log2, pi, prod, sqrt
from typing import Any, Protocol

import numpy as np
from onnx import NodeProto

from tidl_logparse.knowledge.layer_types import INNER_PRODUCT, WRAP_IN_16_BITS
from tidl_logparse.network.layer import Layer, Range
from tidl_logparse.precision.number_format import NumberFormat
from tidl_logparse.simulation.folding import UNBOUNDED, Linear
from tidl_logparse.simulation.graph import Array, attribute
from tidl_logparse.simulation.recipe import Recipe
from tidl_logparse.simulation.steps import Kind, Step


class Computation(Protocol):
    @property
    def scale(self) -> float: ...

    def __call__(self, step: Step, inputs: Sequence[Array]) -> Array: ...


@dataclass(frozen=True)
class Kernel:
    """The output is `floor(operation(gains × (inputs + shifts)) × gain + offset)`, saturated."""

    format: NumberFormat | None = None
    """None for real values, which are not rounded."""
    input_gains: Sequence[float] = ()
    input_shifts: Sequence[float] = ()
    parameters: Mapping[str, Array] = field(default_factory=dict)
    gain: float | Array = 1
    offset: float = 0.5
    formula: Callable[[Array], Array] | None = None
    """What TIDL computes in place of the model's operation."""
    overflow: float | None = None
    """The value, in steps, at which the accumulator wraps around."""
    wraps: bool = False
    """Whether a value beyond the type's limits wraps around, in place of saturating."""

    @property
    def scale(self) -> float:
        return self.format.scale if self.format else 1

    def unrounded(self, step: Step, inputs: Sequence[Array]) -> Array:
        """A new array, in steps."""
        feeds = dict(zip(step.inputs, inputs, strict=True))
        for name, shift in zip(step.inputs, self.input_shifts, strict=False):
            feeds[name] = feeds[name] + np.float32(shift)
        for name, gain in zip(step.inputs, self.input_gains, strict=False):
            if gain != 1:
                feeds[name] = feeds[name] * np.float32(gain)
        values = self.formula(*feeds.values()) if self.formula else step.operation({**feeds, **self.parameters})
        if self.format:
            values = values.astype(np.float32, copy=not step.operation.nodes)
        if np.any(self.gain != 1):
            values *= np.asarray(self.gain, np.float32)
        if self.overflow:
            values -= np.float32(2 * self.overflow) * np.rint(values / np.float32(2 * self.overflow))
        return values

    def __call__(self, step: Step, inputs: Sequence[Array]) -> Array:
        values = self.unrounded(step, inputs)
        if self.format is None:
            return values if step.bounds == UNBOUNDED else np.clip(values, *step.bounds)
        if step.kind is Kind.CONVERT:
            # Frames made from pixels often lie exactly between two steps.
            values = away(values)
        values += np.float32(self.offset)
        np.floor(values, out=values)
        return self.limited(values)

    def limited(self, values: Array) -> Array:
        """In steps, and in place."""
        assert self.format
        bottom, top = self.format.limits
        if self.wraps:
            return np.asarray((values - bottom) % np.float32(top - bottom + 1) + bottom)
        return np.clip(values, bottom, top, out=values)


def exact_kernel(step: Step) -> Kernel:
    return Kernel(parameters=step.linear.inputs(step.linear.weights, step.linear.bias) if step.linear else {})


def float_kernel(step: Step) -> Kernel:
    """As TIDL computes the step in its float pass."""
    if step.kind is not Kind.AVERAGE or not step.layer or step.layer.is_global_pooling:
        return exact_kernel(step)
    in_tidl, in_model = window_sizes(step.work[0], step.layer)
    return Kernel(gain=in_model / in_tidl)


def window_sizes(node: NodeProto, layer: Layer) -> tuple[Array, Array]:
    """What each sum of an average is divided by, in TIDL and in the model. TIDL counts only the leading padding."""
    in_tidl, in_model = [], []
    pads = attribute(node, "pads", [])
    pads = pads if len(pads) == 4 else [0] * 4
    for axis, (kernel, stride) in enumerate(zip(layer.kernel, layer.stride, strict=True)):
        size, count = (shape[axis - 2] or 1 for shape in (layer.in_shape, layer.out_shape))
        starts = np.arange(count) * stride - pads[axis]
        in_tidl.append(np.minimum(starts + kernel, size) - starts)
        if attribute(node, "count_include_pad"):
            in_model.append(np.minimum(starts + kernel, size + pads[axis + 2]) - starts)
        else:
            in_model.append(in_tidl[-1] + np.minimum(starts, 0))
    return np.outer(*in_tidl), np.outer(*in_model)


@dataclass(frozen=True)
class Site:
    """All that a rule may look at."""

    step: Step
    recipe: Recipe
    inputs: list[NumberFormat]
    """A float input has a scale of 1."""
    range: Range
    bits: int
    """Of the output."""
    computing_bits: int
    """The widest of its inputs, weights and output."""
    bias: Array
    """After bias calibration."""
    release: tuple[int, ...]

    @property
    def reach(self) -> float:
        return max(abs(self.range[0]), abs(self.range[1]))

    @property
    def linear(self) -> Linear:
        assert self.step.linear
        return self.step.linear

    @property
    def product_scale(self) -> float:
        scales = {name: number_format.scale for name, number_format in zip(self.step.inputs, self.inputs, strict=True)}
        factors = [scales.get(name, self.inputs[0].scale) for name in self.step.work[0].input]
        return single(prod(factors))

    @property
    def is_signed(self) -> bool:
        """A ReLU is only the saturation of an unsigned type."""
        step = self.step
        if step.bounds[0] >= 0 or step.activation == "Sigmoid":
            return False
        if step.kind in (Kind.CONSTANT, Kind.OTHER):
            return self.range[0] < 0
        if step.kind in (Kind.LINEAR, Kind.TABLE) or step.type == INNER_PRODUCT:
            return True
        return any(number_format.is_signed for number_format in self.inputs)


def in_float(site: Site, output: NumberFormat) -> Kernel:
    """From the inputs' real values."""
    return Kernel(output, [1 / number_format.scale for number_format in site.inputs], gain=output.scale)


def activation(site: Site, output: NumberFormat) -> Kernel:
    """In 16 bits, TIDL computes these by formulas of its own."""
    kernel, name = in_float(site, output), site.step.activation
    if output.bits != 16:
        return kernel
    is_alone = len(site.step.work) == len(site.step.operation.nodes) and len(site.inputs) == 1
    formula = _IN_16_BITS.get(name) if is_alone else None
    return replace(kernel, formula=formula, wraps=f"TIDL_{name}" in WRAP_IN_16_BITS)


def _logistic(values: Array) -> Array:
    """TIDL limits the exponent, so the result never quite reaches 0 or 1."""
    return np.asarray(1 / (1 + np.exp(-np.clip(values, -6, 6))))


_IN_16_BITS: dict[str, Callable[[Array], Array]] = {
    "Sigmoid": _logistic,
    "Tanh": lambda x: 2 * _logistic(2 * x) - 1,
    "GELU": lambda x: x * _logistic(2 * sqrt(2 / pi) * (x + 0.044715 * x**3)),
}


def rescaled(site: Site, output: NumberFormat) -> Kernel:
    """A Resize that interpolates truncates its result."""
    gain = output.scale / site.inputs[0].scale if site.inputs else output.scale
    return Kernel(output, gain=gain, offset=1e-3 if site.step.interpolates else 0.5)


def single(number: float) -> float:
    """TIDL computes its scales in float32, and whether a Clip clips can hang on the last digit."""
    return float(np.float32(min(number, float(np.finfo(np.float32).max))))


def away(values: Any) -> Any:
    """Rounds halves away from zero."""
    return np.trunc(values + np.copysign(np.float32(0.5), values))


def as_integers(values: Array, bits: int) -> Array:
    return np.asarray(np.clip(away(values), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1))


def power_above(number: float) -> float:
    return float(2.0 ** ceil(log2(number)))


def power_below(number: float) -> float:
    return float(2.0 ** floor(log2(number)))


def byte_multiplier(ratio: float) -> float:
    """The matrix unit multiplies by a byte and shifts. This takes a byte from 128 to 255."""
    shifted = power_below(255 / ratio)
    return float(away(ratio * shifted) / shifted)


def nearest_multipliers(ratios: Any) -> Array:
    """The best that a byte and a shift can do for each ratio: its first eight binary digits."""
    mantissas, exponents = np.frexp(np.asarray(ratios, np.float64))
    return np.asarray(np.ldexp(np.rint(mantissas * 256) / 256, exponents))
