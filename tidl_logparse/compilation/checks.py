"""The input against itself: cut tables, wrong totals, and text that could not be read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tidl_grammars.console.layer_table import LayerTable
from tidl_grammars.records import Entry, Unreadable, select
from tidl_logparse.compilation import Compilation
from tidl_logparse.compilation.passes import Timeline
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.memory_roles import SEGMENT_ROLES
from tidl_logparse.wording import counted, listed


def check_text(compilation: Compilation, file_tables: list[LayerTable]) -> Iterator[Finding]:
    files = compilation.files
    yield from files.findings
    yield from (finding for parsed in files.parsed for finding in parsed.findings)
    yield from _unreadable(entry for parsed in files.parsed for entry in select(parsed.entries, Unreadable))
    yield from _layer_tables([*compilation.layer_tables, *file_tables])
    yield from _passes(compilation.timeline)


def _unreadable(entries: Iterable[Entry[Unreadable]]) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[Entry[Unreadable]]] = {}
    for entry in entries:
        groups.setdefault((entry.source, entry.record.what.partition(" (")[0]), []).append(entry)
    for first, *more in groups.values():
        others = f"; also at line {listed(entry.line for entry in more)}" if more else ""
        yield Finding.of("unreadable-row", f"Cannot read this {first.record.what}{others}", first, 1 + len(more))


def _layer_tables(tables: Iterable[LayerTable]) -> list[Finding]:
    checked: dict[object, bool] = {}
    findings = []
    for table in tables:
        # A long log prints one sound table hundreds of times, from the same records.
        key = (table.declared, table.total and table.total.record, *(id(part.record) for part in table.parts))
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
            fault = f", and lacks layer {listed(gaps)}" if gaps else "" if table.declared else " and no end"
            yield Finding.of("table-cut", f"The layer table has {size}{fault}", table)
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


def _passes(timeline: Timeline) -> list[Finding]:
    allocations = [execution.allocation for execution in timeline.executions]
    distinct = {allocation.identity: allocation for allocation in allocations}
    faulty = {identity for identity, allocation in distinct.items() if any(allocation.check())}
    findings = [
        fault for allocation in allocations if faulty and allocation.identity in faulty for fault in allocation.check()
    ]
    for segments in (own.segments for own in timeline.passes):
        if 0 < len(segments) < len(SEGMENT_ROLES):
            message = f"A block of buffer segments has only {counted(len(segments), 'line')}"
            findings.append(Finding.of("table-cut", message, segments[0]))
    return _counted_once(findings)


def _counted_once(findings: list[Finding]) -> list[Finding]:
    counts = Counter(finding.message for finding in findings)
    first = {finding.message: finding for finding in reversed(findings)}
    return [replace(first[message], occurrences=count) for message, count in counts.items()]
