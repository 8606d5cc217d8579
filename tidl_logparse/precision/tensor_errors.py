"""The error between the two dumps of one tensor, summed a chunk at a time."""

from math import inf, isfinite, log10, sqrt

import numpy as np
from numpy.typing import NDArray

from tidl_logparse.network.layer import Layer
from tidl_logparse.precision.dumps import UnusableDumpError, Values
from tidl_logparse.tables.schema import Row

_QUANTISED = ("uint8", "int8", "uint16", "int16")


def errors_between(exact: Values, fixed: Values, layer: Layer) -> Row:
    """`varying_share` is the part of the signal's power that is left without its mean."""
    if len(exact.stored) != len(fixed.stored):
        raise UnusableDumpError(f"the dumps hold {len(exact.stored):,} and {len(fixed.stored):,} values")
    scale, shape = layer.scale if layer.element_type in _QUANTISED else None, layer.out_shape
    low, high = _limits(layer, scale) if scale else (-inf, inf)
    channels, plane = (shape.c, shape.h * shape.w) if shape.c and shape.h and shape.w else (1, 1)
    signal, noise, rounding = np.zeros((3, channels))
    total = power = product = largest = 0.0
    saturated = start = 0
    with np.errstate(invalid="ignore", over="ignore"):
        for wanted, got in zip(exact.chunks(), fixed.chunks(), strict=True):
            channel = np.arange(start, start := start + len(got)) // plane % channels
            signal += np.bincount(channel, wanted**2, channels)
            noise += np.bincount(channel, (got - wanted) ** 2, channels)
            if scale:
                rounding += np.bincount(channel, (np.round(wanted * scale) / scale - wanted) ** 2, channels)
            total += float(wanted.sum())
            power += float(np.sum(got**2))
            product += float(np.sum(wanted * got))
            largest = max(largest, float(np.abs(got - wanted).max()))
            saturated += int(np.count_nonzero((got < low) | (got > high)))
    if not isfinite(signal.sum() + noise.sum()):
        raise UnusableDumpError("a dump holds values that are not finite")
    if noise.any() and not signal.any():
        raise UnusableDumpError("the float dump is all zeros")
    sqnr_db, channel_sqnr_db = _sqnr_db(signal, noise)
    return {
        "sqnr_db": sqnr_db,
        "channel_sqnr_db": channel_sqnr_db,
        "rounding_sqnr_db": min(_sqnr_db(signal, rounding)) if scale else None,
        "cosine": product / sqrt(signal.sum() * power) if signal.any() and power else None,
        "max_error": largest,
        "varying_share": 1 - total**2 / start / signal.sum() if signal.any() else 1.0,
        "saturated_share": saturated / len(fixed.stored) if scale else None,
    }


def _limits(layer: Layer, scale: float) -> tuple[float, float]:
    """The real values beyond which a stored value stands at a limit of its type."""
    limits, zero_point = np.iinfo(str(layer.element_type)), layer.zero_point or 0
    low = -inf if limits.min == zero_point else (limits.min + 0.5 - zero_point) / scale
    return low, (limits.max - 0.5 - zero_point) / scale


def _sqnr_db(signal: NDArray[np.float64], noise: NDArray[np.float64]) -> tuple[float, float]:
    """Of the whole tensor, and of the median among the channels that have any signal."""
    if not noise.any():
        return inf, inf
    alive = signal > 0
    median = float(np.median(noise[alive] / signal[alive]))
    return 10 * log10(signal.sum() / noise.sum()), -10 * log10(median) if median else inf
