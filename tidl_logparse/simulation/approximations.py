"""TIDL's approximations of nonlinear functions. Beside the rounding of 16 bits, their errors count."""

from collections.abc import Callable
from math import factorial, log

import numpy as np

from tidl_logparse.simulation.description import NumberFormat, largest_integer
from tidl_logparse.simulation.kernel import power_above
from tidl_logparse.simulation.model import Array

_PIECE = np.arange(256)
_LEAST_SQUARES = np.linalg.pinv(np.vander(_PIECE, 2))


def exponential(values: Array, terms: int, max_doublings: int = 126) -> Array:
    """A whole power of two, times a short series for the rest."""
    fraction, doublings = np.modf(values / np.float32(log(2)))
    coefficients = np.array([1 / factorial(power) for power in reversed(range(terms))], np.float32)
    series = np.polyval(coefficients, fraction * np.float32(log(2)))
    return np.asarray(series * 2 ** np.clip(doublings, -max_doublings, max_doublings))


def logistic(values: Array, *, by_series: bool = False) -> Array:
    """TIDL limits the exponent, so the result never quite reaches 0 or 1."""
    falling = exponential(-values, 4, max_doublings=14) if by_series else np.exp(-np.clip(values, -6, 6))
    return np.asarray(1 / (1 + falling))


def interpolated(
    function: Callable[[Array], Array], source: NumberFormat, output: NumberFormat
) -> Callable[..., Array]:
    """The function as 256 straight pieces over the input's whole type. So a wide range makes the pieces coarse."""
    bottom, top = source.limits
    inputs = np.arange(bottom, top + 1, dtype=np.float32) / np.float32(source.scale)
    exact = np.clip(np.nan_to_num(function(inputs) * output.scale), *output.limits).reshape(-1, len(_PIECE))
    slopes, starts = _LEAST_SQUARES @ np.rint(exact + output.zero_point).T
    unit, slope_unit = _unit_of(starts, is_signed=output.is_signed), _unit_of(slopes, is_signed=True)
    rises = np.outer(np.rint(slopes / slope_unit) * slope_unit, _PIECE)
    pieces = np.floor(rises / unit) + np.rint(starts / unit)[:, None]
    errors = ((np.floor(pieces * unit) - output.zero_point - exact) / output.scale).astype(np.float32).ravel()

    def with_errors(values: Array) -> Array:
        places = np.rint(values * np.float32(source.scale)).astype(np.int32) - bottom
        return np.asarray(function(values) + errors.take(places, mode="clip"))

    return with_errors


def _unit_of(values: Array, *, is_signed: bool) -> float:
    """The power of two in whose multiples 16 bits hold these values."""
    return power_above((np.abs(values).max() or 1) / (largest_integer(16, is_signed=is_signed) + 1))
