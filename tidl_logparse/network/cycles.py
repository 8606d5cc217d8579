"""A board's cycle tables, sorted by subgraph and inference."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from pathlib import PurePath
from statistics import median
from typing import Any

from tidl_grammars.console.cycles import CycleHeader, CycleRow, CycleRows, CycleSum, NetworkCycles
from tidl_grammars.records import Entry
from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.socs import SOCS
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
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

    @cached_property
    def counts_traffic(self) -> bool:
        """Below debug_level 2, and on a PC, the columns of DDR traffic hold only zeros."""
        return any(any(self.header.record.ddr_bytes(row)) for _, row in self.rows)

    def layer_number(self, row: CycleRow) -> int:
        return self.numbers.get(row.position, row.position)


@dataclass(frozen=True)
class Measurements:
    tables: list[CycleTable]
    total_cycles: float | None
    findings: list[Finding]


def measure(entries: Iterable[Entry[object]], subgraphs: list[Subgraph], count: int | None) -> Measurements:
    """`count` is the number of subgraphs, where it is known."""
    printed = [table for table in _assemble(entries) if table.rows]
    tables = [table for table in printed if any(row.cycles for _, row in table.rows)]
    findings = [*_place(tables, subgraphs, count), *(fault for table in tables for fault in _check(table))]
    if len(tables) < len(printed):
        message = "The cycle tables hold only zeros, as on a PC: no time was measured"
        zeros = next(table for table in printed if not any(row.cycles for _, row in table.rows))
        findings.append(Finding.of("cycles-all-zero", message, zeros.header, len(printed) - len(tables)))
    return Measurements(tables, _total(tables, subgraphs, count), findings)


def add_cycles(layers: list[Layer], tables: list[CycleTable], clock_mhz: float) -> None:
    samples = defaultdict(list)
    for table in tables:
        for _, row in table.rows:
            samples[table.subgraph, table.layer_number(row)].append(row.cycles)
    for layer in layers:
        if cycles := samples.get(layer.key):
            layer.device_cycles = float(median(cycles))
            layer.device_time_us = layer.device_cycles / clock_mhz


def subgraphs_without_a_network(tables: list[CycleTable]) -> list[Subgraph]:
    """With only a board's log, a layer is just a number."""
    layers: dict[int, dict[int, Layer]] = defaultdict(dict)
    for table in tables:
        for line, row in table.rows if table.subgraph is not None else ():
            layers[table.subgraph or 0].setdefault(row.position, Layer(row.position, table.header.source, line))
    return [Subgraph(number, list(found.values()), complete=False) for number, found in sorted(layers.items())]


def _position(layer: Layer) -> int:
    # An output layer's own place is not known, and must not hide the layer that has it.
    return -1 if layer.is_output else layer.number if layer.position is None else layer.position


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


def _place(tables: list[CycleTable], subgraphs: list[Subgraph], count: int | None) -> Iterator[Finding]:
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
            if not inferences[None]:
                yield Finding.of("files-disagree", "A cycle table names layers that the network lacks", table.header)
            table.subgraph, table.numbers = None, {}
        table.inference = inferences[table.subgraph]
        inferences[table.subgraph] += 1


def _check(table: CycleTable) -> Iterator[Finding]:
    summed = sum(row.cycles for _, row in table.rows)
    if table.broken_lines:
        message = "Cannot read this cycle table row: its cells do not fit the header"
        place = Entry(table.header.source, table.broken_lines[0], None)
        yield Finding.of("unreadable-row", message, place, len(table.broken_lines))
    elif table.layer_sum and table.layer_sum.record.cycles != summed:
        message = f"The layers add up to {summed:,} cycles, but the total says {table.layer_sum.record.cycles:,}"
        yield Finding.of("total-mismatch", message, table.layer_sum)


def _total(tables: list[CycleTable], subgraphs: list[Subgraph], count: int | None) -> float | None:
    """The sum of each subgraph's median inference, if every subgraph has a whole one."""
    computing = {part.number: sum(layer.computes for layer in part.layers) for part in subgraphs if part.complete}
    totals = defaultdict(list)
    for table in tables:
        summed = sum(row.cycles for _, row in table.rows)
        whole = table.subgraph in computing and len(table.rows) >= computing[table.subgraph or 0]
        adds_up = table.layer_sum and (table.layer_sum.record.cycles == summed or table.broken_lines)
        printed = table.network_cycles or (table.layer_sum.record.cycles if table.layer_sum and adds_up else None)
        if table.subgraph is not None and (printed or whole):
            totals[table.subgraph].append(printed or summed)
    return float(sum(median(cycles) for cycles in totals.values())) if totals and len(totals) >= (count or 1) else None


def doubt_cycles(tables: list[CycleTable], network: Network) -> Iterator[Finding]:
    """A cycle table has nothing but layer numbers, so one of another network can only be suspected."""
    peak = network.target.peak_macs_per_cycle or max(soc.matrix_width or 0 for soc in SOCS) ** 2
    by_number = {subgraph.number: subgraph for subgraph in network.subgraphs if subgraph.complete}
    for table in tables:
        if table.inference or table.subgraph is None or table.subgraph not in by_number:
            continue
        layers = [layer for layer in by_number[table.subgraph].layers if layer.type in layer_types.TRUE_MACS]
        cycles = {table.layer_number(row): row.cycles for _, row in table.rows}
        too_fast = [layer for layer in layers if (layer.macs or 0) > (cycles.get(layer.number) or inf) * peak]
        missing = sum(layer.number not in cycles for layer in layers)
        if too_fast:
            message = f"The cycles may be another network's: layer {too_fast[0].number} beats one core's peak rate"
            yield Finding.of("cycles-doubtful", message, table.header)
        elif missing and table.layer_sum and table.layer_sum.record.cycles == sum(cycles.values()):
            message = f"The cycles may be another network's: they lack {missing} of {len(layers)} convolutions"
            yield Finding.of("cycles-doubtful", message, table.header)
