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
    if (size := _io_size(data)) is None:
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


def _io_size(data: Bytes) -> int | None:
    """The known size that the file has or, in a merged file, that its first part has."""
    sizes = sorted({release.io_size(cores) or 0 for release in RELEASES for cores in CORE_COUNTS} - {0})
    if data.size in sizes:
        return data.size
    for size in sizes:
        if size + 4 <= data.size and data.read(size, 4) == MERGED_MARK:
            return size
    return None


def _tensors(data: Bytes, release: Release, cores: int) -> Iterator[IoBinTensor]:
    offset = 8 if release.number < (9,) else 24
    outputs_per_core = 128 if release.number >= (9, 2) else 32
    all_slots = 32 * cores, outputs_per_core * cores
    for (direction, fields), count, slots in zip(_FIELDS.items(), data.unpack("2i", 0), all_slots, strict=True):
        check(count <= slots, f"it has more {direction}s than there is room for")
        arrays = {}
        names = [name for name in fields.split() if release.number >= _FIRST_IN.get(name, ())]
        for name in names:
            form, size = _FORMS.get(name, ("i", 4))
            arrays[name] = data.unpack(form * count, offset)
            offset += size * slots
        for slot in range(count):
            yield _tensor(direction, {name: array[slot] for name, array in arrays.items()})


def _tensor(direction: str, fields: dict[str, Any]) -> IoBinTensor:
    shape = tuple(fields[axis] for axis in ("n", "dim1", "dim2", "c", "h", "w") if axis in fields)
    check(min(shape) >= 1 and 0 <= fields["type"] < ELEMENT_TYPE_COUNT, f"an {direction} has a wrong size or type")
    # What follows the name's end can hold the paths of the user who compiled it.
    name = fields["name"].partition(b"\0")[0].decode(errors="replace")
    return IoBinTensor(
        direction=direction,
        name=name,
        data_id=fields["data_id"],
        shape=shape,
        element_type_id=fields["type"],
        scale=short_float(fields["scale"]),
        zero_point=fields["zero_point"],
        layout=_LAYOUTS.get(fields["layout"]),
    )


FORMAT = BinaryFormat("io.bin", r"tidl_io_.*\.bin$", _parse)
