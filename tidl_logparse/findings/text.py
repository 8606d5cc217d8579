"""The input against itself: cut tables, wrong totals, and text that could not be read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tidl_grammars.console.layer_table import LayerTable
from tidl_grammars.files.graph_file import GraphNode
from tidl_grammars.files.perfsim import TOTAL_TIME, LayerCost, PerfSimFigure
from tidl_grammars.records import Entry, Unreadable, select
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.element_types import element_type
from tidl_logparse.knowledge.memory_roles import SEGMENT_ROLES
from tidl_logparse.network.facts import Facts
from tidl_logparse.network.files import SubgraphFiles
from tidl_logparse.network.statement import Covers, Statement
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.wording import counted, listed

_ROUNDING_PER_ROW_US = 0.005


def unread_input(facts: Facts) -> Iterator[Finding]:
    files = facts.files
    yield from files.findings
    yield from (finding for parsed in files.parsed for finding in parsed.findings)
    yield from _unreadable(entry for parsed in files.parsed for entry in select(parsed.entries, Unreadable))


def _unreadable(entries: Iterable[Entry[Unreadable]]) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[Entry[Unreadable]]] = {}
    for entry in entries:
        groups.setdefault((entry.source, entry.record.what.partition(" (")[0]), []).append(entry)
    for first, *more in groups.values():
        others = f"; also at line {listed(entry.line for entry in more)}" if more else ""
        yield Finding.of("unreadable-row", f"Cannot read this {first.record.what}{others}", first, 1 + len(more))


def layer_tables(facts: Facts) -> list[Finding]:
    in_files = (table for files in facts.network.files.values() for table in files.file_tables)
    checked: dict[object, bool] = {}
    findings = []
    for table in (*facts.log.layer_tables, *in_files):
        # A long log prints one sound table hundreds of times, from the same records.
        total = table.total.record if table.total else None
        key = (table.declared, total, *(id(part.record) for part in table.parts))
        if not checked.get(key):
            faults = list(_layer_table(table))
            checked[key] = not faults
            findings += faults
    return _counted_once(findings)


def _layer_table(table: LayerTable) -> Iterator[Finding]:
    rows = list(table.rows())
    if not table.complete:
        if table.declared != 0 and (rows or table.declared):
            size = counted(len(rows), "row") if table.declared is None else f"{len(rows)} of {table.declared} rows"
            numbers = {row.layer for _, row in rows}
            gaps = sorted(set(range(min(max(numbers, default=0), 10 * len(rows)))) - numbers)
            if gaps:
                size += f", and lacks layer {listed(gaps)}"
            elif not table.declared:
                size += " and no end"
            yield Finding.of("table-cut", f"The layer table has {size}", table)
        return
    macs = [row.macs for _, row in rows if row.macs is not None]
    for line, row in rows:
        if row.macs is not None and row.macs < 0:
            message = f"Layer {row.layer} has a negative MAC count"
            yield Finding.of("negative-macs", message, Entry(table.source, line, row))
    if table.total and macs:
        printed, summed = table.total.record.giga_macs, sum(macs) / 1e9
        # TIDL casts the sum to a 32-bit float before it prints four decimals.
        if abs(printed - summed) > 0.0001 + 2e-7 * abs(printed):
            message = f"The layers add up to {summed:.4f} GMAC, but the total says {printed:.4f}"
            yield Finding.of("total-mismatch", message, table.total).doubting("macs")


def memory_tables(facts: Facts) -> list[Finding]:
    timeline = facts.log.timeline
    allocations = [execution.allocation for execution in timeline.executions]
    distinct = {allocation.identity: allocation for allocation in allocations}
    faulty = {identity for identity, allocation in distinct.items() if any(allocation.check())}
    findings: list[Finding] = []
    if faulty:
        findings = [
            fault for allocation in allocations if allocation.identity in faulty for fault in allocation.check()
        ]
    for segments in (one_pass.segments for one_pass in timeline.passes):
        if 0 < len(segments) < len(SEGMENT_ROLES):
            message = f"A block of buffer segments has only {counted(len(segments), 'line')}"
            findings.append(Finding.of("table-cut", message, segments[0]))
    return _counted_once(findings)


def cycle_tables(facts: Facts) -> Iterator[Finding]:
    measurements = facts.network.measurements
    for table in measurements.tables:
        if table.broken_lines:
            message = "Cannot read this cycle table row: its cells do not fit the header"
            place = Entry(table.header.source, table.broken_lines[0], None)
            yield Finding.of("unreadable-row", message, place, len(table.broken_lines))
        elif table.layer_sum and (printed := table.layer_sum.record.cycles) != table.summed:
            message = f"The layers add up to {table.summed:,} cycles, but the total says {printed:,}"
            yield Finding.of("total-mismatch", message, table.layer_sum)
    if unread := measurements.unread:
        message = "Cannot read this cycle table: its header is missing, or no row fits the header"
        yield Finding.of("unreadable-row", message, unread[0], len(unread))
    if blank := measurements.blank_tables:
        message = "The cycle tables hold only zeros, as on a PC: no time was measured"
        yield Finding.of("cycles-all-zero", message, blank[0].header, len(blank))


def artifact_files(facts: Facts) -> Iterator[Finding]:
    for subgraph in facts.network.subgraphs:
        for statement in subgraph.statements:
            yield from _lost_rows(statement, subgraph)
        if files := facts.network.files.get(subgraph.number):
            yield from _perfsim_total(files)
            nodes = [entry for entry in files.all(GraphNode) if entry.record.data_id is not None]
            if len(nodes) > 1 and all(element_type(entry.record.element_type or "") == "float32" for entry in nodes):
                yield Finding.of("float-network", "Every tensor in the graph file is float32", nodes[0].source)


def _lost_rows(statement: Statement, subgraph: Subgraph) -> Iterator[Finding]:
    expected = {Covers.LAYERS: len(subgraph.layers), Covers.TENSORS: len(subgraph.by_data_id), Covers.SOME: 0}
    present = len({claim.key for claim in statement.claims} - {None})
    wanted = expected[statement.covers]
    # A layer table knows its own length, and has its own check.
    if present < wanted and statement.what != "layer table":
        last_row = Entry(statement.source, statement.claims[-1].line or 0, None)
        yield Finding.of("table-cut", f"The {statement.what} has {present} of {wanted} layers", last_row)
    if not subgraph.can_run(statement.order):
        yield Finding.of("order-lost", f"The rows of the {statement.what} were sorted", statement.source)


def _perfsim_total(files: SubgraphFiles) -> Iterator[Finding]:
    if not (rows := files.all(LayerCost)):
        return
    summed = sum(row.record.est_time_us for row in rows)
    printed = {entry.record.name: entry.record.number for entry in files.all(PerfSimFigure)}.get(TOTAL_TIME)
    if printed is None:
        code = "table-cut"
        message = "The perf-sim CSV lacks its summary, which holds the totals"
    elif abs(summed - printed) > _ROUNDING_PER_ROW_US * (len(rows) + 2) + 1e-6 * printed:
        code = "total-mismatch"
        message = f"The perf-sim rows add up to {summed:,.2f} µs, but the summary says {printed:,.2f}"
    else:
        return
    yield Finding.of(code, message, rows[0].source).doubting("est_time_us", "est_ddr_traffic_mb")


def _counted_once(findings: list[Finding]) -> list[Finding]:
    counts = Counter(finding.message for finding in findings)
    first = {finding.message: finding for finding in reversed(findings)}
    return [replace(first[message], occurrences=count) for message, count in counts.items()]
