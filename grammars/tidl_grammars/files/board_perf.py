"""A board's perf.csv after a spreadsheet saved it. As the board writes it, it reads as a log.

Layer;Layer Cycles;kernelOnlyCycles
1;81811;48850
"""

from collections.abc import Iterator

from tidl_grammars.console.cycles import USED_COLUMNS, CycleHeader, CycleRows, layer_sum
from tidl_grammars.files.format import Format
from tidl_grammars.files.sheet import Row, at_least_one, cell_signature, key_column_signature, read_sheet

_KEY_COLUMN = "Layer ?Cycles"
_SIGNATURE = key_column_signature(_KEY_COLUMN)


def _row(row: Row) -> CycleRows:
    cells = tuple(0 if name.startswith("ddr") and name not in row.cells else row.whole(name) for name in USED_COLUMNS)
    return CycleRows(((0, cells),))


def _sum(line: str) -> object | None:
    return layer_sum.parse_string(line)[0] if layer_sum.can_parse_next(line, 0) else None


def _parse(text: str) -> Iterator[object]:
    yield CycleHeader(USED_COLUMNS)
    yield from at_least_one(read_sheet(text, _SIGNATURE, "cycle table row", _row, _sum))


FORMAT = Format("perf.csv", cell_signature(_KEY_COLUMN), r"perf\.csv$", _parse, distinctive=False)
