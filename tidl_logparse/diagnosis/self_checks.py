"""The input against itself: cut tables, wrong totals, and text that could not be read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tidl_grammars.console.layer_table import LayerTable
from tidl_grammars.records import Entry, Unreadable
from tidl_logparse.diagnosis.passes import Timeline
from tidl_logparse.findings import Finding, finding, finding_at
from tidl_logparse.knowledge.memory_roles import SEGMENT_ROLES
from tidl_logparse.wording import counted, listed


def unreadable(entries: Iterable[Entry[Unreadable]]) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[Entry[Unreadable]]] = {}
    for entry in entries:
        groups.setdefault((entry.source, entry.record.what.partition(" (")[0]), []).append(entry)
    for first, *more in groups.values():
        others = f"; also at line {listed((entry.line for entry in more), 5)}" if more else ""
        yield finding_at("unreadable-row", f"Cannot read this {first.record.what}{others}", first, 1 + len(more))


def layer_tables(tables: Iterable[LayerTable]) -> list[Finding]:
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
            gaps = (
                sorted(set(range(min(rows[-1][1].layer, 10 * len(rows)))) - {row.layer for _, row in rows})
                if rows
                else []
            )
            missing = f"; missing: {listed(gaps, 5)}" if gaps else ""
            fault = missing or ("" if table.declared else " and no end")
            yield finding("table-cut", f"The layer table has {size}{fault}", table.source, table.line)
        return
    macs = [row.macs for _, row in rows if row.macs is not None]
    for line, row in rows:
        if row.macs is not None and row.macs < 0:
            yield finding("negative-macs", f"Layer {row.layer} has a negative MAC count", table.source, line)
    if table.total and macs:
        printed, summed = table.total.record.giga_macs, sum(macs) / 1e9
        # TIDL casts the sum to a 32-bit float before it prints four decimals.
        if abs(printed - summed) > 0.0001 + 2e-7 * abs(printed):
            message = f"The layers add up to {summed:.4f} GMAC, but the total says {printed:.4f}"
            yield finding_at("total-mismatch", message, table.total)


def passes(timeline: Timeline) -> list[Finding]:
    allocations = [joined.execution.allocation for joined in timeline.executions]
    sound = {key for key, it in {it.identity: it for it in allocations}.items() if not any(it.check())}
    findings = [fault for it in allocations if it.identity not in sound for fault in it.check()]
    for segments in (it.segments for it in timeline.passes):
        if 0 < len(segments) < len(SEGMENT_ROLES):
            message = f"A block of buffer segments has only {counted(len(segments), 'line')}"
            findings.append(finding_at("table-cut", message, segments[0]))
    return _counted_once(findings)


def _counted_once(findings: list[Finding]) -> list[Finding]:
    counts = Counter(it.message for it in findings)
    first = {it.message: it for it in reversed(findings)}
    return [replace(first[message], occurrences=count) for message, count in counts.items()]
