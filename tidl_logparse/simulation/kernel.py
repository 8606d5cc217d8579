"""One layer's arithmetic as a function, and the ways in which TIDL rounds.

Tensors are held as float32 arrays of whole steps, less the zero point, so that padding is always 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor, inf, log2
from typing import Any

import numpy as np

from tidl_logparse.simulation.description import NumberFormat, Range, largest_integer
from tidl_logparse.simulation.model import Array

UNBOUNDED = (-inf, inf)


@dataclass(frozen=True)
class Kernel:
    """The output is `floor(operation(input_gains × (inputs + input_shifts)) × gain + offset)`, saturated."""

    operation: Callable[..., Array]
    format: NumberFormat | None = None
    """None for real values, which are not rounded."""
    input_gains: Sequence[float] = ()
    input_shifts: Sequence[float] = ()
    gain: float | Array = 1
    offset: float = 0.5
    bounds: Range = UNBOUNDED
    """Real values are clipped to these bounds. In fixed point, only the saturation clips."""
    rounds_away: bool = False
    """Whether halves are rounded away from zero, and not upwards."""
    overflow: float | None = None
    """The value, in steps, at which the accumulator wraps around."""
    wraps: bool = False
    """Whether a value beyond the type's limits wraps around, in place of saturating."""

    @property
    def scale(self) -> float:
        return self.format.scale if self.format else 1

    def unrounded(self, inputs: Sequence[Array]) -> Array:
        """The output in steps, as a new array."""
        inputs = list(inputs)
        for position, shift in enumerate(self.input_shifts):
            inputs[position] = inputs[position] + np.float32(shift)
        for position, gain in enumerate(self.input_gains):
            if gain != 1:
                inputs[position] = inputs[position] * np.float32(gain)
        values = self.operation(*inputs)
        if self.format:
            values = values.astype(np.float32, copy=False)
        if np.ndim(self.gain) or self.gain != 1:
            values *= np.asarray(self.gain, np.float32)
        if self.overflow:
            values -= np.float32(2 * self.overflow) * np.rint(values / np.float32(2 * self.overflow))
        return values

    def __call__(self, inputs: Sequence[Array]) -> Array:
        values = self.unrounded(inputs)
        if self.format is None:
            return values if self.bounds == UNBOUNDED else np.clip(values, *self.bounds)
        if self.rounds_away:
            values = round_half_away(values)
        values += np.float32(self.offset)
        np.floor(values, out=values)
        return self.saturated(values)

    def saturated(self, values: Array) -> Array:
        """Brings steps into the limits of the output's type, in place."""
        assert self.format
        bottom, top = self.format.limits
        if self.wraps:
            return np.asarray((values - bottom) % np.float32(top - bottom + 1) + bottom)
        return np.asarray(values.clip(bottom, top, out=values))


def to_float32(number: float) -> float:
    """TIDL computes its scales in float32, and whether a Clip clips can hang on the last digit."""
    return float(np.float32(min(number, float(np.finfo(np.float32).max))))


def round_half_away(values: Any) -> Any:
    return np.trunc(values + np.copysign(np.float32(0.5), values))


def as_integers(values: Array, bits: int) -> Array:
    return np.asarray(np.clip(round_half_away(values), -(2 ** (bits - 1)), largest_integer(bits)))


def power_above(number: float) -> float:
    return float(2.0 ** ceil(log2(number)))


def power_below(number: float) -> float:
    return float(2.0 ** floor(log2(number)))


def byte_multiplier(ratio: float) -> float:
    """The matrix unit multiplies by a byte and shifts. This takes a byte from 128 to 255."""
    shifted = power_below(255 / ratio)
    return float(round_half_away(ratio * shifted) / shifted)


def nearest_multipliers(ratios: Any) -> Array:
    """The best that a byte and a shift can do for each ratio: its first eight binary digits."""
    mantissas, exponents = np.frexp(np.asarray(ratios, np.float64))
    return np.asarray(np.ldexp(np.rint(mantissas * 256) / 256, exponents))
