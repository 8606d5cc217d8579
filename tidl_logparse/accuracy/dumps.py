"""TIDL's per-layer trace dumps: raw arrays, described only by their names."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidl_logparse.accuracy.tensor_errors import NotComparableError, Values
from tidl_logparse.errors import CannotAnswerError, ReadError
from tidl_logparse.knowledge.layer_types import CONVOLUTION
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.subgraph import subgraph_in_name

_CHUNK = 1 << 15
_SIZES = r"_(\d{5,})_(\d{5,})x(\d{5,})(_float\.bin|\.y)$"
# Matched from the right, since the base name may end in a digit. The newer form has two more axes.
_NAMES = (re.compile(rf"(\d{{4}})_(\d{{4}})_(\d{{4}})_(\d{{5}}){_SIZES}"), re.compile(rf"(\d{{4}})_(\d{{5}}){_SIZES}"))


@dataclass(frozen=True)
class Dump:
    path: Path
    subgraph: int | None
    sizes: tuple[int, ...]
    """As its name states them. The last three are the channels, the width and the height."""
    is_float: bool
    """`_float.bin` holds real values; `.y` holds the stored ones."""

    @property
    def elements(self) -> int:
        return prod(self.sizes)

    def fits(self, layer: Layer) -> bool:
        return self.subgraph in (None, layer.subgraph) and layer.out_shape.elements in (None, self.elements)


def find_dumps(folder: Path, network: Network) -> dict[int | None, list[Dump]]:
    """By data id. Raises ReadError if the folder holds no dump."""
    subgraphs = {subgraph.number: subgraph.name for subgraph in network.subgraphs}
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise ReadError(f"{folder}: {error.strerror}") from error
    found: dict[int | None, list[Dump]] = defaultdict(list)
    for path in paths:
        if name := next(filter(None, (pattern.search(path.name) for pattern in _NAMES)), None):
            data_id, *sizes, suffix = name.groups()
            number = subgraph_in_name(path.name[: name.start()], subgraphs)
            found[int(data_id)].append(Dump(path, number, tuple(map(int, sizes)), suffix != ".y"))
    if not found:
        raise ReadError(
            f"{folder} holds no trace dumps. An inference with debug_level 4 writes them, by default into /tmp."
        )
    return found


def open_values(dumps: list[Dump], layer: Layer, side: str) -> Values:
    """Memory-maps the layer's dump, out of those with its data id. `side` is `float` or `fixed`."""
    dump = _choose(dumps, layer, side)
    if layer.is_global_pooling and dump.sizes[-3] > 1:
        raise NotComparableError("TIDL dumps only the first channel of a global pooling")
    try:
        size = dump.path.stat().st_size
        dtype = _dtype(dump, layer, side, size)
        if not size or size != dump.elements * dtype.itemsize:
            raise NotComparableError(f"{side} dump has {size:,} bytes, not {dump.elements * dtype.itemsize:,}")
        stored = np.memmap(dump.path, dtype=dtype, mode="r")
    except OSError as error:
        raise NotComparableError(f"{side} dump cannot be read: {error.strerror}") from error
    if dtype.kind == "f":
        return Values(stored)
    if not layer.scale:
        raise NotComparableError("its scale is unknown; add the graph file, or dump with debug_level 4")
    return Values(stored, layer.scale, layer.zero_point or 0)


def _choose(dumps: list[Dump], layer: Layer, side: str) -> Dump:
    dumps = [dump for dump in dumps if dump.subgraph in (None, layer.subgraph)]
    if not dumps:
        raise NotComparableError(f"no {side} dump")
    if not (fitting := [dump for dump in dumps if dump.fits(layer)]):
        raise NotComparableError(
            f"{side} dump is named for {dumps[0].elements:,} values, not {layer.out_shape.elements:,}"
        )
    best = [dump for dump in fitting if dump.is_float] or fitting
    if len(best) > 1:
        raise NotComparableError(f"{len(best)} {side} dumps fit it, of several runs or cores")
    return best[0]


def _dtype(dump: Dump, layer: Layer, side: str, size: int) -> np.dtype[Any]:
    of_the_layer = layer.element_type if layer.bits in (8, 16, 32, 64) else None
    if of_the_layer in ("int32", "uint32"):
        # TIDL copies 4-byte values unconverted, and nothing tells their type in the float build.
        raise NotComparableError("32-bit integers are not compared")
    if of_the_layer in ("int64", "uint64") or layer.element_type == "bool":
        raise NotComparableError("TIDL writes no real values for 64-bit integers and booleans")
    if dump.is_float or side == "float":
        return np.dtype("<f4")
    if of_the_layer is None and size != dump.elements * 4:
        raise NotComparableError("its element type is unknown; add the graph file, or dump with debug_level 4")
    return np.dtype(of_the_layer or "float32").newbyteorder("<")


def refuse_other_dumps(
    network: Network, float_dumps: dict[int | None, list[Dump]], fixed_dumps: dict[int | None, list[Dump]]
) -> None:
    """Dumps of another build give believable and wrong figures. Their sizes and their steps give them away."""
    swapped = "Give the folder of the float dumps first, and then that of this build's dumps."
    if network.tensor_bits == 32:
        raise CannotAnswerError(f"{network.name} is a float build. Give the fixed-point build that made the dumps.")
    for dump in chain.from_iterable(float_dumps.values()):
        if not dump.is_float and _size(dump) in (dump.elements, 2 * dump.elements):
            raise CannotAnswerError(f"{dump.path} holds integers, so it is not from a float build. {swapped}")
    pairs = []
    for layer in network.layers:
        dumps = [dump for dump in fixed_dumps.get(layer.data_id, ()) if dump.fits(layer)]
        twins = [dump for dump in float_dumps.get(layer.data_id, ()) if dump.fits(layer) and dump.is_float]
        # Only a convolution's dump is sure to hold whole steps of the layer's own scale.
        if layer.type != CONVOLUTION or (len(network.subgraphs) > 1 and any(dump.subgraph is None for dump in dumps)):
            continue
        for dump in dumps:
            if flaw := _flaw(dump, layer):
                raise CannotAnswerError(f"{dump.path} is not from {network.name}: {flaw}. {swapped}")
        pairs += [(_sample(dump), _sample(twin)) for dump in dumps if dump.is_float for twin in twins]
    if pairs and all(np.array_equal(fixed, exact) for fixed, exact in pairs):
        raise CannotAnswerError(f"The two folders hold the same dumps. {swapped}")
    if pairs and all(_has_8_bits(exact) for _, exact in pairs):
        raise CannotAnswerError(f"The first folder's dumps have 8 bits, so they are not from a float build. {swapped}")


def _size(dump: Dump) -> int:
    return dump.path.stat().st_size if dump.path.is_file() else 0


def _sample(dump: Dump) -> NDArray[np.float64]:
    try:
        return np.asarray(np.nan_to_num(np.fromfile(dump.path, "<f4", _CHUNK)), np.float64)
    except OSError:
        return np.zeros(0)  # `open_values` says why


def _has_8_bits(values: NDArray[np.float64]) -> bool:
    return bool(np.count_nonzero(values) > 1024 and len(np.unique(values)) <= 256)


def _flaw(dump: Dump, layer: Layer) -> str | None:
    if layer.bits not in (8, 16):
        return None
    width = f"and layer {layer.number} has {layer.bits} bits"
    if not dump.is_float:
        bits = 8 * _size(dump) / max(dump.elements, 1)
        return f"its values have {bits:g} bits, {width}" if bits in {8, 16, 32} - {layer.bits} else None
    if not layer.scale:
        return None
    steps = _sample(dump) * layer.scale
    if (np.abs(steps - np.rint(steps)) > 0.05 + 1e-5 * np.abs(steps)).any() or (np.abs(steps) > 2**layer.bits).any():
        return f"its values are no {layer.bits}-bit steps of layer {layer.number}'s scale"
    if layer.bits == 16 and _has_8_bits(steps) and np.gcd.reduce(np.rint(steps).astype(int)) > 8:
        return f"its values have 8 bits, {width}"
    return None
