"""io.bin, a subgraph's inputs and outputs. It has no stamp, so its size selects its layout.

After a short header comes one array for each field of the inputs, and then one for each field of the outputs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tidl_grammars.files.binary import MERGED_MARK, Bytes, FailedCheckError, check
from tidl_grammars.files.format import BinaryFormat, DamagedFileError
from tidl_grammars.files.net_layers import ELEMENT_TYPE_COUNT, short_float
from tidl_grammars.files.releases import CORE_COUNTS, RELEASES, Release

_FIELDS = {
    "input": "format resize resize_w resize_h w h c dim2 dim1 pitch n left top right bottom pad_c raw_type type "
    "zero_point layout data_id scale name buffer",
    "output": "w h dim2 dim1 c pitch n left top right bottom pad_c type data_id name scale zero_point layout "
    "buffer rank",
}
_FIRST_IN = {"dim1": (9, 1), "dim2": (9, 1), "rank": (9, 1), "buffer": (10, 0)}
_FORMS = {"name": ("512s", 512), "scale": ("f", 4)}
_LAYOUTS = {0: "NCHW", 1: "NHWC"}


@dataclass(frozen=True)
class IoBinTensor:
    direction: str
    name: str
    data_id: int
    shape: tuple[int, ...]
    element_type_id: int
    scale: float | None
    zero_point: int
    layout: str | None


@dataclass(frozen=True)
class IoBin:
    size_bytes: int
    cores: int | None
    """That the SoC's tools are built for, where the size tells."""
    tensors: tuple[IoBinTensor, ...]
    is_merged: bool
    """Then the tensors are those of the whole model, and not of one subgraph."""


def _parse(data: Bytes) -> list[object]:
    if data.size < 8 or not all(1 <= count <= 512 for count in data.unpack("2i", 0)):
        return []
    sizes = sorted({release.io_size(cores) or 0 for release in RELEASES for cores in CORE_COUNTS} - {0})
    merged = (size for size in sizes if size + 4 <= data.size and data.read(size, 4) == MERGED_MARK)
    if (size := data.size if data.size in sizes else next(merged, None)) is None:
        return []
    fitting = [(release, cores) for release in RELEASES for cores in CORE_COUNTS if release.io_size(cores) == size]
    release, cores = fitting[0]
    try:
        # From 11.2 on, every io.bin has room for four cores.
        tensors = tuple(_tensors(data, release, 4 if release.number >= (11, 2) else cores))
    except FailedCheckError as error:
        raise DamagedFileError(str(error)) from error
    tells_cores = all(count == cores for _, count in fitting)
    return [IoBin(size, cores if tells_cores else None, tensors, is_merged=size < data.size)]


def _tensors(data: Bytes, release: Release, cores: int) -> Iterator[IoBinTensor]:
    offset = 8 if release.number < (9,) else 24
    all_slots = 32 * cores, (128 if release.number >= (9, 2) else 32) * cores
    for (direction, fields), count, slots in zip(_FIELDS.items(), data.unpack("2i", 0), all_slots, strict=True):
        check(count <= slots, f"it has more {direction}s than there is room for")
        arrays = {}
        for name in (name for name in fields.split() if release.number >= _FIRST_IN.get(name, ())):
            form, size = _FORMS.get(name, ("i", 4))
            arrays[name] = data.unpack(form * count, offset)
            offset += size * slots
        yield from (_tensor(direction, {name: array[at] for name, array in arrays.items()}) for at in range(count))


def _tensor(direction: str, own: dict[str, Any]) -> IoBinTensor:
    shape = tuple(own[axis] for axis in ("n", "dim1", "dim2", "c", "h", "w") if axis in own)
    check(min(shape) >= 1 and 0 <= own["type"] < ELEMENT_TYPE_COUNT, f"an {direction} has a wrong size or type")
    # What follows the name's end can hold the paths of the user who compiled it.
    name = own["name"].partition(b"\0")[0].decode(errors="replace")
    return IoBinTensor(
        direction, name, own["data_id"], shape, own["type"], short_float(own["scale"]), own["zero_point"],
        _LAYOUTS.get(own["layout"]),
    )  # fmt: skip


FORMAT = BinaryFormat("io.bin", r"tidl_io_.*\.bin$", _parse)
