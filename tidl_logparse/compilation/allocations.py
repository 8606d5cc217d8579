"""One request for memory, from the up to three tables that print it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tidl_grammars.console.memrecs import KB_ROUNDING_BYTES, MemoryTotal, Memrec, MemrecRows
from tidl_grammars.records import Entry
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.memory_roles import record_roles
from tidl_logparse.wording import counted


class MemoryRecord(NamedTuple):
    record: int
    role: str | None
    memory_space: str
    attribute: str | None
    alignment_bytes: int | None
    size_bytes: int
    exact: bool
    source: str
    line: int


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
        alike = [printing for printing in self._printings if printing.is_byte_table == is_byte_table]
        if alike:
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

    def records(self) -> list[MemoryRecord]:
        """Sizes from the byte table where it has them, attributes from the record table."""
        sized: dict[int, tuple[Entry[MemrecRows], Memrec]] = {}
        described: dict[int, Memrec] = {}
        for printing in reversed(self._printings):
            for part in printing.parts:
                for row in part.record.rows:
                    if row.exact or row.record not in sized or not sized[row.record][1].exact:
                        sized[row.record] = part, row
                    if row.attribute:
                        described[row.record] = row
        numbers = sorted(sized)
        roles = (
            record_roles([sized[n][1].size_bytes for n in numbers]) if numbers == list(range(len(numbers))) else None
        )
        return [
            MemoryRecord(
                number, roles[number] if roles else None, row.memory_space,
                (more := described.get(number, row)).attribute, more.alignment_bytes,
                row.size_bytes, row.exact, part.source, part.line + row.offset,
            )
            for number in numbers
            for part, row in [sized[number]]
        ]  # fmt: skip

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
            rows, first = printing.rows(), printing.parts[0]
            if not printing.totals or _has_gaps(rows):
                ending = "" if printing.totals else " and no total"
                yield Finding.of(
                    "table-cut", f"A memory table is cut off: it has {counted(len(rows), 'record')}{ending}", first
                )
                continue
            for entry in printing.totals:
                if difference := _mismatch(rows, entry.record):
                    yield Finding.of("total-mismatch", difference, entry)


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
