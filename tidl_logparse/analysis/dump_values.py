"""The real values in one layer's trace dump."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidl_logparse.analysis.links import elements
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.sources.dumps import Dump
from tidl_logparse.tables.schema import Row

_CHUNK = 1 << 15


class UnusableDumpError(Exception):
    """The message says why, in a few words."""


@dataclass(frozen=True)
class Values:
    stored: NDArray[Any]
    scale: float = 1.0
    zero_point: int = 0

    def chunks(self) -> Iterator[NDArray[np.float64]]:
        for start in range(0, len(self.stored), _CHUNK):
            yield (self.stored[start : start + _CHUNK].astype(np.float64) - self.zero_point) / self.scale


def open_values(dumps: list[Dump], layer: Row, side: str) -> Values:
    """Memory-maps the layer's dump, out of those with its data id. `side` is `float` or `fixed`."""
    dump = _choose(dumps, layer, side)
    try:
        size = dump.path.stat().st_size
        dtype = _dtype(dump, layer, side, size)
        if side == "float" and not dump.is_float and size in (dump.elements, 2 * dump.elements):
            raise UnusableDumpError("the float dump holds integers; are the two folders swapped?")
        if not size or size != dump.elements * dtype.itemsize:
            raise UnusableDumpError(f"{side} dump has {size:,} bytes, not {dump.elements * dtype.itemsize:,}")
        stored = np.memmap(dump.path, dtype=dtype, mode="r")
    except OSError as error:
        raise UnusableDumpError(f"{side} dump cannot be read: {error.strerror}") from error
    if dtype.kind == "f":
        return Values(stored)
    if not layer["scale"]:
        raise UnusableDumpError("its scale is unknown; add the graph file, or dump with debug_level 4")
    return Values(stored, layer["scale"], layer["zero_point"] or 0)


def _choose(dumps: list[Dump], layer: Row, side: str) -> Dump:
    dumps = [it for it in dumps if it.subgraph in (None, layer["subgraph"])]
    if not dumps:
        raise UnusableDumpError(f"no {side} dump")
    expected = elements(layer)
    fitting = [it for it in dumps if expected in (None, it.elements)]
    if not fitting:
        raise UnusableDumpError(f"{side} dump is named for {dumps[0].elements:,} values, not {expected:,}")
    best = [it for it in fitting if it.is_float] or fitting
    if len(best) > 1:
        raise UnusableDumpError(f"{len(best)} {side} dumps fit it, of several runs or cores")
    return best[0]


def _dtype(dump: Dump, layer: Row, side: str, size: int) -> np.dtype[Any]:
    own = layer["element_type"] if bits_of(layer["element_type"]) in (8, 16, 32, 64) else None
    if own in ("int32", "uint32"):
        # TIDL copies 4-byte values unconverted, and nothing tells their type in the float build.
        raise UnusableDumpError("32-bit integers are not compared")
    if dump.is_float or side == "float":
        return np.dtype("<f4")
    if own is None and size != dump.elements * 4:
        raise UnusableDumpError("its element type is unknown; add the graph file, or dump with debug_level 4")
    return np.dtype(own or "float32").newbyteorder("<")
