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
from tidl_grammars.records import Entry, select
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge.layer_types import TRUE_MACS
from tidl_logparse.log import Log
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.subgraph import Subgraph, subgraph_in_name
from tidl_logparse.network.target import Target

_OF_A_TABLE = {NetworkCycles, CycleHeader, CycleRows, CycleSum}
_MOST_SUBGRAPHS = 64
_MOST_SPREAD = 4
"""Between two inferences of one network, and between an inference and TI's estimate."""
_NOT_NEAR_THE_ESTIMATE = "the log holds several networks, and other tables are nearer to TI's estimate for this one"
_NOT_ALIKE = "the tables are of several networks or subgraphs, and no file says which is which. Add the artifacts"


@dataclass(eq=False)
class CycleTable:
    header: Entry[CycleHeader]
    network_cycles: int | None
    rows: list[tuple[int, CycleRow]] = field(default_factory=list)
    """Each with its line."""
    layer_sum: Entry[CycleSum] | None = None
    broken_lines: list[int] = field(default_factory=list)
    subgraph: int | None = None
    misfit: str | None = None
    """Why the table is of no subgraph of this run."""
    inference: int = 0
    numbers: dict[int, int] = field(default_factory=dict)
    """The layer number at each position of its subgraph's net.bin."""

    @property
    def positions(self) -> frozenset[int]:
        return frozenset(row.position for _, row in self.rows)

    @property
    def summed(self) -> int:
        return sum(row.cycles for _, row in self.rows)

    @property
    def is_whole(self) -> bool:
        return self.layer_sum is not None and self.layer_sum.record.cycles == self.summed

    @cached_property
    def counts_traffic(self) -> bool:
        """Below debug_level 2, and on a PC, the columns of DDR traffic hold only zeros."""
        return any(row.ddr_read_bytes or row.ddr_write_bytes for _, row in self.rows)

    def add(self, entry: Entry[CycleRows]) -> None:
        for offset, cells in entry.record.rows:
            if row := self.header.record.row(cells):
                self.rows.append((entry.line + offset, row))
            else:
                self.broken_lines.append(entry.line + offset)

    def layer_number(self, row: CycleRow) -> int:
        return self.numbers.get(row.position, row.position)


@dataclass(frozen=True)
class Measurements:
    tables: list[CycleTable] = field(default_factory=list)
    blank_tables: list[CycleTable] = field(default_factory=list)
    """Those with only zeros, as a PC prints them."""
    total_cycles: float | None = None
    unread: list[Entry[Any]] = field(default_factory=list)
    """The header or the sum of each table that gave no row."""

    @cached_property
    def layer_cycles(self) -> dict[tuple[int | None, int], float]:
        """The median over the inferences, by the layers' keys."""
        samples = defaultdict(list)
        for table in self.tables:
            for _, row in table.rows:
                samples[table.subgraph, table.layer_number(row)].append(row.cycles)
        return {key: float(median(cycles)) for key, cycles in samples.items()}


def measure(files: RunFiles, log: Log, subgraphs: list[Subgraph], count: int | None, target: Target) -> Measurements:
    """`count` is the number of subgraphs, where it is known."""
    everything = (*log.compile.entries, *log.inference.entries, *files.entries(board_perf.FORMAT))
    entries = [entry for entry in everything if type(entry.record) in _OF_A_TABLE]
    printed = _assemble(entries)
    tables = [table for table in printed if table.summed]
    read_sums = {id(table.layer_sum) for table in printed}
    unread: list[Entry[Any]] = [table.header for table in printed if not table.rows]
    unread += (entry for entry in select(entries, CycleSum) if id(entry) not in read_sums)
    _place(tables, subgraphs, count, target)
    blank = [table for table in printed if table.rows and not table.summed]
    return Measurements(tables, blank, _total(tables, subgraphs, count), unread)


def subgraphs_without_a_network(tables: list[CycleTable]) -> list[Subgraph]:
    """With only a board's log, a layer is just a number."""
    layers: dict[int, dict[int, Layer]] = defaultdict(dict)
    for table in tables:
        if table.subgraph is None:
            continue
        for line, row in table.rows:
            layers[table.subgraph].setdefault(row.position, Layer(row.position, table.header.source, line))
    return [Subgraph(number, list(layers[number].values()), complete=False) for number in sorted(layers)]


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
        elif tables and tables[-1].layer_sum is None and tables[-1].header.source == entry.source:
            if isinstance(record, CycleSum):
                tables[-1].layer_sum = entry
            elif isinstance(record, CycleRows):
                tables[-1].add(entry)
    return tables


def _place(tables: list[CycleTable], subgraphs: list[Subgraph], count: int | None, target: Target) -> None:
    """A perf.csv is named after its subgraph. In a log, the subgraphs that a table fits print it in turn."""
    by_number = {subgraph.number: subgraph for subgraph in subgraphs}
    names = {subgraph.number: subgraph.name for subgraph in subgraphs} or _names_of_files(tables)
    turns: Counter[tuple[object, ...]] = Counter()
    for table in tables:
        source = table.header.source
        named = subgraph_in_name(PurePath(source).name, names) if source.endswith("perf.csv") else None
        candidates = range(min(count or 1, _MOST_SUBGRAPHS)) if named is None else [named]
        misfits = {number: _misfit(table, by_number.get(number), target) for number in candidates}
        if fitting := [number for number in candidates if not misfits[number]]:
            table.subgraph = fitting[turns[source, tuple(fitting)] % len(fitting)]
            turns[source, tuple(fitting)] += 1
        else:
            table.misfit = misfits[candidates[0]]
    for number in {table.subgraph for table in tables if table.subgraph is not None}:
        subgraph = by_number.get(number)
        kept = _of_one_network([table for table in tables if table.subgraph == number], subgraph, target)
        for inference, table in enumerate(kept):
            table.inference = inference
            table.numbers = _numbers(subgraph) if subgraph else {}


def _names_of_files(tables: list[CycleTable]) -> dict[int, str | None]:
    """Without the artifacts, the perf.csv files themselves show which subgraphs there are."""
    stems = {match[1] for table in tables if (match := re.search(r"tidl_trace_(\d+)_perf\.csv$", table.header.source))}
    return dict(enumerate(sorted(stems, key=lambda stem: (len(stem), stem))))


def _numbers(subgraph: Subgraph) -> dict[int, int]:
    return {_position(layer): layer.number for layer in subgraph.layers}


def _misfit(table: CycleTable, subgraph: Subgraph | None, target: Target) -> str | None:
    """A table has nothing but positions and cycles, so only these can show that it is another network's."""
    if subgraph is None or not subgraph.complete:
        return None
    if not table.positions <= _numbers(subgraph).keys():
        return "the network lacks some of the table's layers"
    cycles = {row.position: row.cycles for _, row in table.rows}
    for layer in subgraph.layers:
        if layer.type not in TRUE_MACS:
            continue
        if (taken := cycles.get(_position(layer))) is None and table.is_whole:
            return f"the network's layer {layer.number} is not in the table"
        if taken and (layer.macs or 0) > taken * target.most_macs_per_cycle:
            return f"layer {layer.number} would be faster than the SoC's peak rate"
    return None


def _of_one_network(tables: list[CycleTable], subgraph: Subgraph | None, target: Target) -> list[CycleTable]:
    """Where the tables are unlike each other, only TI's estimate can tell which of them are this subgraph's."""
    if _are_alike(tables):
        return tables
    estimate_us = subgraph.est_time_us if subgraph else None
    estimate = (estimate_us or 0) * target.estimate_clock_mhz
    kept = [table for table in tables if estimate / _MOST_SPREAD <= table.summed <= estimate * _MOST_SPREAD]
    if not _are_alike(kept):
        kept = []
    for table in tables:
        if table not in kept:
            table.subgraph = None
            table.misfit = _NOT_NEAR_THE_ESTIMATE if kept else _NOT_ALIKE
    return kept


def _are_alike(tables: list[CycleTable]) -> bool:
    whole = [table for table in tables if table.is_whole]
    sums = [table.summed for table in whole] or [0]
    return len({table.positions for table in whole}) <= 1 and max(sums) <= _MOST_SPREAD * min(sums)


def _total(tables: list[CycleTable], subgraphs: list[Subgraph], count: int | None) -> float | None:
    """The sum of each subgraph's median inference, if every subgraph has a whole one."""
    computing = {part.number: sum(layer.computes for layer in part.layers) for part in subgraphs if part.complete}
    totals = defaultdict(list)
    for table in tables:
        if table.subgraph is None:
            continue
        has_every_layer = table.subgraph in computing and len(table.rows) >= computing[table.subgraph]
        if printed := _printed_total(table):
            totals[table.subgraph].append(printed)
        elif has_every_layer:
            totals[table.subgraph].append(table.summed)
    if len(totals) < (count or 1):
        return None
    return float(sum(median(cycles) for cycles in totals.values()))


def _printed_total(table: CycleTable) -> int | None:
    if table.network_cycles:
        return table.network_cycles
    if table.layer_sum and (table.is_whole or table.broken_lines):
        return table.layer_sum.record.cycles
    return None
