"""The layer table, as the console and the netLog file print it.

    Num of Layer Detected :  88
        7|TIDL_ConcatLayer |cat |  0|  2|  1|  6  5  x  x |  7 | 1 16 80 80 | 1 32 80 80 | 204800 |
    Total Giga Macs : 1.4233

Shapes have four or six axes. TIDL 1.x separates the cells with commas and prints no name.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import pyparsing as pp

from tidl_grammars.console.router import CACHED_TEXTS, END_OF_LINE, Grammar, run_of
from tidl_grammars.records import Below, Entry, Unreadable
from tidl_grammars.tokens import NUMBER, cell, integer, words

NAME_BYTES = 50
"""The table keeps this much of the end of a name, and does not mark the cut."""

_ROW = "layer table row"


class LayerRow(NamedTuple):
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
    offsets: tuple[int, ...]
    """How many lines each row stands below the first."""


@dataclass(frozen=True)
class MacTotal:
    giga_macs: float


_PARTS = {LayerCount, LayerRows, MacTotal}
_DATA_ID = f"(?:{NUMBER}|x)"  # x fills an unused slot


def _run(item: str, least: int, most: int, separator: str) -> str:
    """A run of numbers is one token, since a token for each would triple the time of a row."""
    return f"{item}(?:{separator}{item}){{{least - 1},{most - 1}}}"


def _numbers(run: str) -> tuple[int, ...]:
    return tuple(int(number) for number in run.replace(",", " ").split() if number != "x")


def _layer_row(cells: pp.ParseResults) -> LayerRow:
    in_shape, out_shape = _numbers(cells["in_shape"]), _numbers(cells["out_shape"])
    if len(in_shape) != len(out_shape) or len(in_shape) == 5:
        raise ValueError("both shapes have four axes, or both have six")
    macs = cells.get("macs") or cells.get("old_macs")
    return LayerRow(
        layer=int(cells["layer"]),
        layer_type=cells["type"],
        name=cells.get("name", "").strip() if "macs" in cells else None,
        input_count=int(cells["ins"]),
        output_count=int(cells["outs"]),
        inputs=_numbers(cells.get("inputs") or ""),
        data_id=int(cells["data_id"]),
        in_shape=in_shape,
        out_shape=out_shape,
        macs=int(macs) if macs else None,
    )


piped = partial(cell, end="|")

pipe_row = (
    piped("layer")
    + piped("type", r"TIDL_\w*")
    + piped("name", r".*?(?=(?:\|[^|]*){8}\| *$)")  # it may hold a bar, so it reaches up to the last eight cells
    + piped("group") + piped("ins") + piped("outs")
    + piped("inputs", _run(_DATA_ID, 1, 999, " +") + "|")
    + piped("data_id")
    + piped("in_shape", _run(NUMBER, 4, 6, " +"))
    + piped("out_shape", _run(NUMBER, 4, 6, " +"))
    + piped("macs")
)  # fmt: skip
comma_row = (
    cell("layer")
    + cell("type", r"TIDL_\w*")
    + cell("group") + cell("ins") + cell("outs")
    + cell("inputs", _run(_DATA_ID, 8, 8, " *, *"))
    + cell("data_id")
    + cell("in_shape", _run(NUMBER, 4, 4, " *, *"))
    + cell("out_shape", _run(NUMBER, 4, 4, " *, *"))
    + pp.Opt(cell("old_macs"))  # only the importer prints the MACs
)  # fmt: skip
row = (pipe_row | comma_row).set_parse_action(_layer_row) + pp.StringEnd()


@lru_cache(CACHED_TEXTS)
def parse_row(line: str) -> LayerRow | None:
    """A log prints most rows again in each pass, even where the table as a whole differs."""
    try:
        return LayerRow._make(row.parse_string(line)[0])
    except (pp.ParseException, ValueError):
        return None


def _rows(found: pp.ParseResults) -> list[object]:
    parsed = {offset: parse_row(line.strip()) for offset, line in enumerate(found[0].split("\n")) if line.strip()}
    sound = {offset: row for offset, row in parsed.items() if row}
    unreadable = [Below(offset, Unreadable(_ROW)) for offset in parsed if offset not in sound]
    return [LayerRows(tuple(sound.values()), tuple(sound)), *unreadable] if sound else [*unreadable]


_PIPE_START = r"\d+ *\| *TIDL_"
_COMMA_START = r"\d+ *, *TIDL_\w+ *, *\d+ *, *-?\d+ *, *-?\d+ *, *[x\d]+ *, *[x\d]+ *,"

rows = pp.Regex(r"(?s).+").set_parse_action(_rows)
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
        for part in self.parts:
            yield from zip((part.line + offset for offset in part.record.offsets), part.record.rows, strict=True)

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
    for entry in (entry for entry in entries if type(entry.record) in _PARTS):
        record = entry.record
        if isinstance(record, LayerCount):
            tables.append(LayerTable(entry.source, entry.line, record.layers))
        elif isinstance(record, LayerRows):
            for part in _ascending_runs(record):
                if not (tables and _continues(tables[-1], entry.source, part)):
                    tables.append(LayerTable(entry.source, entry.line + part.offsets[0]))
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
    restarts = [index for index in range(1, len(rows)) if rows[index].layer <= rows[index - 1].layer]
    for start, end in pairwise([0, *restarts, len(rows)]):
        yield LayerRows(rows[start:end], block.offsets[start:end])
