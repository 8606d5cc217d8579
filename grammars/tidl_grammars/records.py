"""What every grammar's output has in common: a record, and the place it was read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


@dataclass(slots=True)  # not frozen, which would make it three times as slow to create
class Entry(Generic[R_co]):
    """A record at a line of a file. Records hold no place, so equal text can share one."""

    source: str
    line: int
    """0 in a binary file."""
    record: R_co


@dataclass(frozen=True)
class Below:
    """A record that stands `offset` lines below the start of the text that was parsed."""

    offset: int
    record: object


@dataclass(frozen=True)
class Unreadable:
    """Text that starts like `what` and then breaks its format."""

    what: str


@dataclass(frozen=True)
class Option:
    name: str
    value: str


def place(source: str, line: int, record: object) -> Entry[object]:
    if isinstance(record, Below):
        return Entry(source, line + record.offset, record.record)
    return Entry(source, line, record)


def select(entries: Iterable[Entry[Any]], kind: type[R]) -> list[Entry[R]]:
    return [entry for entry in entries if type(entry.record) is kind]
