"""One request for memory, from the up to three tables that print it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from tidl_grammars.console.memrecs import KB_ROUNDING_BYTES, MemoryTotal, Memrec, MemrecRows
from tidl_grammars.records import Entry
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.memory_roles import record_roles
from tidl_logparse.wording import counted


@dataclass
class _Printing:
    is_byte_table: bool
    parts: list[Entry[MemrecRows]]
    totals: list[Entry[MemoryTotal]] = field(default_factory=list)

    def rows(self) -> list[Memrec]:
        return [row for part in self.parts for row in part.record.rows]


@dataclass
class Allocation:
    """The record table is printed before and after the byte table, with the same sizes."""

    _printings: list[_Printing] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self._printings)

    def take(self, entry: Entry[MemrecRows]) -> bool:
        """Add the rows, unless they begin another allocation."""
        first = entry.record.rows[0]
        is_byte_table = first.attribute is None
        if alike := [printing for printing in self._printings if printing.is_byte_table == is_byte_table]:
            last = self._printings[-1]
            if last is alike[-1] and not last.totals and first.record > last.parts[-1].record.rows[-1].record:
                last.parts.append(entry)
                return True
            if is_byte_table or len(alike) > 1 or not _is_second_printing(alike[0].rows(), entry.record):
                return False
        self._printings.append(_Printing(is_byte_table, [entry]))
        return True

    def add_total(self, entry: Entry[MemoryTotal]) -> None:
        if self._printings and self._printings[-1].is_byte_table == entry.record.exact:
            self._printings[-1].totals.append(entry)

    def records(self, **more: object) -> list[dict[str, Any]]:
        """In the columns of `memrecs`. `more` is added to each."""
        parts = [part for printing in reversed(self._printings) for part in printing.parts]
        more["source"] = parts[0].source if parts else None
        return [
            {**record, **more, "line": parts[index].line + offset}
            for index, offset, record in _merged(*(part.record.rows for part in parts))
        ]

    @property
    def complete(self) -> bool:
        """Whether one printing runs from record 0 to its total."""
        return any(printing.totals and not _has_gaps(printing.rows()) for printing in self._printings)

    @property
    def identity(self) -> tuple[int, ...]:
        """Equal for allocations that were printed alike, since equal text shares its records."""
        return tuple(id(entry.record) for printing in self._printings for entry in (*printing.parts, *printing.totals))

    def check(self) -> Iterator[Finding]:
        for printing in self._printings:
            rows = printing.rows()
            first = printing.parts[0]
            if not printing.totals or _has_gaps(rows):
                ending = "" if printing.totals else " and no total"
                yield Finding.of(
                    "table-cut", f"A memory table is cut off: it has {counted(len(rows), 'record')}{ending}", first
                )
                continue
            for entry in printing.totals:
                if difference := _mismatch(rows, entry.record):
                    yield Finding.of("total-mismatch", difference, entry)


@lru_cache(16)  # each calibration iteration prints the same tables
def _merged(*blocks: tuple[Memrec, ...]) -> list[tuple[int, int, dict[str, object]]]:
    """Each record with its block and offset: its size from the byte table if possible, the rest from the other."""
    sized: dict[int, tuple[int, Memrec]] = {}
    described = {row.record: row for block in blocks for row in block if row.attribute}
    for index, block in enumerate(blocks):
        for row in block:
            if row.exact or row.record not in sized or not sized[row.record][1].exact:
                sized[row.record] = index, row
    ordered = [sized[number] for number in sorted(sized)]
    has_no_gaps = max(sized, default=0) < len(sized)
    roles = record_roles([row.size_bytes for _, row in ordered]) if has_no_gaps else None
    merged = []
    for index, row in ordered:
        description = described.get(row.record, row)
        record: dict[str, object] = {
            "record": row.record,
            "role": roles[row.record] if roles else None,
            "memory_space": row.memory_space,
            "attribute": description.attribute,
            "size_bytes": row.size_bytes,
            "alignment_bytes": description.alignment_bytes,
            "exact": row.exact,
        }
        merged.append((index, row.offset, record))
    return merged


def _is_second_printing(first: list[Memrec], block: MemrecRows) -> bool:
    if block.rows[0].allocated is not None:
        return block.rows[0].allocated and not first[0].allocated
    return all(a.size_bytes == b.size_bytes for a, b in zip(first, block.rows, strict=False))


def _has_gaps(rows: list[Memrec]) -> bool:
    return rows[-1].record != len(rows) - 1


def _mismatch(rows: list[Memrec], total: MemoryTotal) -> str | None:
    sizes = [
        row.size_bytes
        for row in rows
        if row.memory_space.startswith(total.memory_space) and total.attribute in (None, row.attribute)
    ]
    tolerance = 0 if total.exact else (len(sizes) + 1) * (KB_ROUNDING_BYTES + 0.5)
    if abs(sum(sizes) - total.size_bytes) <= tolerance:
        return None
    return f"The {total.memory_space} records add up to {sum(sizes):,} bytes, but the total says {total.size_bytes:,}"
