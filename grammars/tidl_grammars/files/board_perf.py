"""A board's perf.csv after a spreadsheet saved it. As the board writes it, it reads as a log.

Layer;Layer Cycles;kernelOnlyCycles
1;81811;48850
"""

from collections.abc import Iterator

from tidl_grammars.console.cycles import CycleHeader, CycleRow, CycleRows, layer_sum
from tidl_grammars.files.format import Format
from tidl_grammars.files.sheet import Row, header_signature, read_sheet

_SIGNATURE = header_signature("Layer", "Layer Cycles")
_USED_CELLS = 2


def _row(row: Row) -> CycleRows:
    return CycleRows((CycleRow(0, row.whole("layer"), row.whole("layercycles"), _USED_CELLS),))


def _sum(line: str) -> object | None:
    return layer_sum.parse_string(line)[0] if layer_sum.can_parse_next(line, 0) else None


def _parse(text: str) -> Iterator[object]:
    yield CycleHeader(_USED_CELLS)
    yield from read_sheet(text, _SIGNATURE, "cycle table row", _row, _sum)


FORMAT = Format("perf.csv", _SIGNATURE, r"perf\.csv$", _parse, distinctive=False)
