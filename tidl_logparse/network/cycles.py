"""A board's cycle tables, sorted by subgraph and inference."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from statistics import median
from typing import Any

from tidl_grammars.console.cycles import CycleHeader, CycleRow, CycleRows, CycleSum, NetworkCycles
from tidl_grammars.files import board_perf
from tidl_grammars.records import Entry
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.log import Log
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.subgraph import Subgraph, subgraph_in_name


@dataclass
class CycleTable:
    header: Entry[CycleHeader]
    network_cycles: int | None
    rows: list[tuple[int, CycleRow]] = field(default_factory=list)
    """Each with its line."""
    layer_sum: Entry[CycleSum] | None = None
    broken_lines: list[int] = field(default_factory=list)
    subgraph: int | None = None
    inference: int = 0
    numbers: dict[int, int] = field(default_factory=dict)
    """The layer number at each position of its subgraph's net.bin."""

    @property
    def positions(self) -> frozenset[int]:
        return frozenset(row.position for _, row in self.rows)

    @property
    def summed(self) -> int:
        return sum(row.cycles for _, row in self.rows)

    @cached_property
    def counts_traffic(self) -> bool:
        """Below debug_level 2, and on a PC, the columns of DDR traffic hold only zeros."""
        return any(any(self.header.record.ddr_bytes(row)) for _, row in self.rows)

    def layer_number(self, row: CycleRow) -> int:
        return self.numbers.get(row.position, row.position)


@dataclass(frozen=True)
class Measurements:
    tables: list[CycleTable] = field(default_factory=list)
    blank_tables: list[CycleTable] = field(default_factory=list)
    """Those with only zeros, as a PC prints them."""
    total_cycles: float | None = None

    @cached_property
    def layer_cycles(self) -> dict[tuple[int | None, int], float]:
        """The median over the inferences, by the layers' keys."""
        samples = defaultdict(list)
        for table in self.tables:
            for _, row in table.rows:
                samples[table.subgraph, table.layer_number(row)].append(row.cycles)
        return {key: float(median(cycles)) for key, cycles in samples.items()}


def measure(files: RunFiles, log: Log, subgraphs: list[Subgraph], count: int | None) -> Measurements:
    """`count` is the number of subgraphs, where it is known."""
    entries = [*log.compile.entries, *log.inference.entries, *files.entries(board_perf.FORMAT)]
    printed = [table for table in _assemble(entries) if table.rows]
    tables = [table for table in printed if table.summed]
    _place(tables, subgraphs, count)
    return Measurements(tables, [table for table in printed if not table.summed], _total(tables, subgraphs, count))


def subgraphs_without_a_network(tables: list[CycleTable]) -> list[Subgraph]:
    """With only a board's log, a layer is just a number."""
    layers: dict[int, dict[int, Layer]] = defaultdict(dict)
    for table in tables:
        for line, row in table.rows if table.subgraph is not None else ():
            layers[table.subgraph or 0].setdefault(row.position, Layer(row.position, table.header.source, line))
    return [Subgraph(number, list(found.values()), complete=False) for number, found in sorted(layers.items())]


def _position(layer: Layer) -> int:
    # An output layer's own place is not known, and must not hide the layer that has it.
    if layer.is_output:
        return -1
    return layer.number if layer.position is None else layer.position


def _assemble(entries: Iterable[Entry[Any]]) -> list[CycleTable]:
    tables: list[CycleTable] = []
    network_cycles = None
    for entry in entries:
        record = entry.record
        if isinstance(record, NetworkCycles):
            network_cycles = record.cycles
        elif isinstance(record, CycleHeader):
            tables.append(CycleTable(entry, network_cycles))
            network_cycles = None
        elif isinstance(record, (CycleRows, CycleSum)) and tables and tables[-1].layer_sum is None:
            table = tables[-1]
            if isinstance(record, CycleSum):
                table.layer_sum = entry
                continue
            for row in record.rows:
                if len(row.cells) == len(table.header.record.names):
                    table.rows.append((entry.line + row.offset, row))
                else:
                    table.broken_lines.append(entry.line + row.offset)
    return tables


def _place(tables: list[CycleTable], subgraphs: list[Subgraph], count: int | None) -> None:
    """Subgraphs run in turn, each printing its table; a perf.csv is named after its own."""
    shapes = list(dict.fromkeys(table.positions for table in tables if table.layer_sum and not table.broken_lines))
    numbers = {subgraph.number: {_position(layer): layer.number for layer in subgraph.layers} for subgraph in subgraphs}
    # Without the artifacts, the perf.csv files themselves show how many subgraphs there are.
    stems = (re.search(r"tidl_trace_(\d+)_perf\.csv$", table.header.source) for table in tables)
    names = {subgraph.number: subgraph.name for subgraph in subgraphs}
    names = names or dict(enumerate(sorted({stem[1] for stem in stems if stem}, key=lambda stem: (len(stem), stem))))
    turns = count or max(len(shapes), 1)
    inferences: Counter[int | None] = Counter()
    printed: Counter[str] = Counter()
    for table in tables:
        source = table.header.source
        named = subgraph_in_name(PurePath(source).name, names) if source.endswith("perf.csv") else None
        table.subgraph = printed[source] % turns if named is None else named
        printed[source] += 1
        table.numbers = numbers.get(table.subgraph, {})
        if numbers and not table.positions <= table.numbers.keys():
            table.subgraph, table.numbers = None, {}
        table.inference = inferences[table.subgraph]
        inferences[table.subgraph] += 1


def _total(tables: list[CycleTable], subgraphs: list[Subgraph], count: int | None) -> float | None:
    """The sum of each subgraph's median inference, if every subgraph has a whole one."""
    computing = {part.number: sum(layer.computes for layer in part.layers) for part in subgraphs if part.complete}
    totals = defaultdict(list)
    for table in tables:
        summed = table.summed
        whole = table.subgraph in computing and len(table.rows) >= computing[table.subgraph or 0]
        adds_up = table.layer_sum and (table.layer_sum.record.cycles == summed or table.broken_lines)
        printed = table.network_cycles or (table.layer_sum.record.cycles if table.layer_sum and adds_up else None)
        if table.subgraph is not None and (printed or whole):
            totals[table.subgraph].append(printed or summed)
    return float(sum(median(cycles) for cycles in totals.values())) if totals and len(totals) >= (count or 1) else None
