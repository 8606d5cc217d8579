"""Where the network compiler put each layer's buffers: bufinfolog.csv.

    Layer, Type, Ni, inW, inH, No, outW, outH, ..., Out-Write-memSpace, ..., Out-Write-baseAddress, ...
     2, TIDL_ConvolutionLayer, 3, 640, 640, 12, 320, 320, ..., DDR, ..., 682400, ...

The rows are in execution order. Each has seven groups of columns, one per role of a buffer.
"""

import re
from dataclasses import dataclass

from tidl_grammars.files.format import Format
from tidl_grammars.files.sheet import Row, at_least_one, cell_signature, key_column_signature, read_sheet
from tidl_grammars.records import Below

_KEY_COLUMN = "Out-Write-memSpace"
_SIGNATURE = key_column_signature(_KEY_COLUMN)
_GROUPS = ("in-read", "in-write", "out-read", "out-write", "wt-read", "wt-write", "wt-oneshot")
_NO_ADDRESS = "ffffffff"


@dataclass(frozen=True)
class Buffer:
    role: str
    memory_space: str
    accessor: str | None
    size_bytes: int
    address: int | None


@dataclass(frozen=True)
class LayerBuffers:
    layer: int
    layer_type: str
    out_c: int
    out_h: int
    out_w: int
    buffers: tuple[Buffer, ...]

    def space_of(self, role: str) -> str | None:
        return next((buffer.memory_space for buffer in self.buffers if buffer.role == role), None)


def _buffer(row: Row, group: str) -> Buffer:
    # The address is hexadecimal with no 0x, which a spreadsheet may have turned into 1E+300.
    address = row.cells[f"{group}-baseaddress"].lower()
    has_address = address != _NO_ADDRESS and re.fullmatch("[0-9a-f]{1,15}", address)
    return Buffer(
        role=group.replace("-", "_"),
        memory_space=row.cells[f"{group}-memspace"].upper(),
        accessor=row.text(f"{group}-accessor"),
        size_bytes=row.whole(f"{group}-size"),
        address=int(address, 16) if has_address else None,
    )


def _layer(row: Row) -> LayerBuffers:
    if not row.text("out-write-memspace"):
        raise KeyError("output buffer")
    buffers = tuple(_buffer(row, group) for group in _GROUPS if row.text(f"{group}-memspace"))
    return LayerBuffers(
        row.whole("layer"), row.cells["type"], row.whole("no"), row.whole("outh"), row.whole("outw"), buffers
    )


def _parse(text: str) -> list[Below]:
    return at_least_one(read_sheet(text, _SIGNATURE, "bufinfolog row", _layer))


FORMAT = Format("bufinfolog", cell_signature(_KEY_COLUMN), r"^bufinfolog(_\d+)?\.csv$", _parse, per_subgraph=True)
