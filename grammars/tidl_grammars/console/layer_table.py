"""The layer table, as the console and the netLog file print it.

    Num of Layer Detected :  88
        7|TIDL_ConcatLayer |cat |  0|  2|  1|  6  5  x  x |  7 | 1 16 80 80 | 1 32 80 80 | 204800 |
    Total Giga Macs : 1.4233

Shapes have four or six axes. TIDL 1.x separates the cells with commas and prints no name.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import pyparsing as pp

from tidl_grammars.console.router import END_OF_LINE, Grammar, run_of
from tidl_grammars.records import Below, Entry, Unreadable
from tidl_grammars.tokens import integer, whole, words

NAME_BYTES = 50
"""The table keeps this much of the end of a name, and does not mark the cut."""

_ROW = "layer table row"


class LayerRow(NamedTuple):
    offset: int
    layer: int
    layer_type: str
    name: str | None
    input_count: int
    output_count: int
    inputs: tuple[int, ...]
    data_id: int
    in_shape: tuple[int, ...]
    out_shape: tuple[int, ...]
    macs: int | None


@dataclass(frozen=True)
class LayerCount:
    layers: int


@dataclass(frozen=True)
class LayerRows:
    rows: tuple[LayerRow, ...]


@dataclass(frozen=True)
class MacTotal:
    giga_macs: float


def _numbers(cells: Iterable[str]) -> tuple[int, ...]:
    return tuple(whole(cell) for cell in cells if cell.strip() != "x")


def _split_pipes(offset: int, line: str) -> LayerRow:
    # A name may hold a bar, so the cells are counted from both ends.
    layer, layer_type, rest = line.split("|", 2)
    name, _group, ins, outs, inputs, data_id, in_dims, out_dims, macs, _ = rest.rsplit("|", 9)
    in_shape, out_shape = _numbers(in_dims.split()), _numbers(out_dims.split())
    if len(in_shape) != len(out_shape) or len(out_shape) not in (4, 6):
        raise ValueError("a shape has neither four nor six axes")
    return LayerRow(
        offset, whole(layer), layer_type.strip(), name.strip(), whole(ins), whole(outs),
        _numbers(inputs.split()), whole(data_id), in_shape, out_shape, whole(macs),
    )  # fmt: skip


def _split_commas(offset: int, line: str) -> LayerRow:
    layer, layer_type, _group, ins, outs, *cells, _ = line.split(",")
    if len(cells) not in (17, 18):
        raise ValueError("wrong number of cells")
    macs = whole(cells[17]) if len(cells) == 18 else None  # only the importer prints it
    return LayerRow(
        offset, whole(layer), layer_type.strip(), None, whole(ins), whole(outs),
        _numbers(cells[:8]), whole(cells[8]), tuple(map(whole, cells[9:13])), tuple(map(whole, cells[13:17])), macs,
    )  # fmt: skip


def _rows(start: str, split: Callable[[int, str], LayerRow]) -> pp.ParserElement:
    def split_all(found: pp.ParseResults) -> list[object]:
        rows, unreadable = [], []
        for offset, line in enumerate(found[0].split("\n")):
            try:
                if line.strip():
                    rows.append(split(offset, line))
            except ValueError:
                unreadable.append(Below(offset, Unreadable(_ROW)))
        return [LayerRows(tuple(rows)), *unreadable] if rows else [*unreadable]

    return pp.Regex(rf"(?s){start}.*").set_parse_action(split_all)


_PIPE_START = r"\d+ *\| *TIDL_"
_COMMA_START = r"\d+ *, *TIDL_\w+ *, *\d+ *, *-?\d+ *, *-?\d+ *, *[x\d]+ *, *[x\d]+ *,"

rows = _rows(_PIPE_START, _split_pipes) | _rows(_COMMA_START, _split_commas)
count = words("Num of Layer Detected :") + integer
# Old importers repeat the total per frame rate, as `... @15 fps`.
total = words("Total Giga Macs :") + pp.Regex(r"-?\d{1,12}\.\d{4}(?!\d| *@)")

ROWS = Grammar(run_of(rf"{_PIPE_START}.{{0,4000}}\|{END_OF_LINE}|{_COMMA_START}[-x\d, ]*"), rows, _ROW)
BROKEN_ROW = Grammar(r"\|TIDL_\w+Layer *\|", pp.NoMatch(), _ROW)
COUNT = Grammar("Num of Layer Detected", count.set_parse_action(lambda found: LayerCount(found[0])))
TOTAL = Grammar("Total Giga Macs", total.set_parse_action(lambda found: MacTotal(float(found[0]))))


@dataclass
class LayerTable:
    """One printing of the table. Other output may interrupt it, so it is held in parts."""

    source: str
    line: int
    declared: int | None = None
    parts: list[Entry[LayerRows]] = field(default_factory=list)
    total: Entry[MacTotal] | None = None

    def rows(self) -> Iterator[tuple[int, LayerRow]]:
        """Each row with its line."""
        return ((part.line + row.offset, row) for part in self.parts for row in part.record.rows)

    @property
    def row_count(self) -> int:
        return sum(len(part.record.rows) for part in self.parts)

    @property
    def last_row(self) -> LayerRow | None:
        return self.parts[-1].record.rows[-1] if self.parts else None

    @property
    def complete(self) -> bool:
        last = self.last_row
        if last is None or self.row_count != last.layer + 1:
            return False
        if self.declared is None:
            return self.total is not None or last.output_count == -1
        return self.row_count == self.declared


def assemble(entries: Iterable[Entry[object]]) -> list[LayerTable]:
    """Join counts, runs of rows and totals into tables."""
    tables: list[LayerTable] = []
    for entry in entries:
        record = entry.record
        if isinstance(record, LayerCount):
            tables.append(LayerTable(entry.source, entry.line, record.layers))
        elif isinstance(record, LayerRows):
            for part in _ascending_runs(record):
                if not (tables and _continues(tables[-1], entry.source, part)):
                    tables.append(LayerTable(entry.source, entry.line + part.rows[0].offset))
                tables[-1].parts.append(Entry(entry.source, entry.line, part))
        elif isinstance(record, MacTotal) and tables and tables[-1].total is None:
            tables[-1].total = Entry(entry.source, entry.line, record)
    return tables


def _continues(table: LayerTable, source: str, part: LayerRows) -> bool:
    last = table.last_row
    return table.source == source and table.total is None and (last is None or part.rows[0].layer > last.layer)


def _ascending_runs(block: LayerRows) -> Iterator[LayerRows]:
    rows = block.rows
    if rows[-1].layer - rows[0].layer == len(rows) - 1:
        yield block
        return
    starts = [0, *(at for at in range(1, len(rows)) if rows[at].layer <= rows[at - 1].layer), len(rows)]
    yield from (LayerRows(rows[start:end]) for start, end in pairwise(starts))
