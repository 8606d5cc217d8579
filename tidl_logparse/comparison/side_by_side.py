"""Two lists of rows as one table, with each compared column twice."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isclose

import pandas as pd

from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.schema import SUBGRAPH, Column, Row, Table

Pair = tuple[Row | None, Row | None]

_STATUS = Column("status", "text", "same, changed, added or removed")
_CHANGED = Column("changed_columns", "texts", "the compared columns that differ")


def pair_rows(a: Sequence[Row], b: Sequence[Row], *keys: Callable[[Row], Hashable]) -> list[Pair]:
    """Pairs by the first key, what is left by the second, and so on. Equal keys pair in order."""
    partners: dict[int, Row] = {}
    left = dict(enumerate(b))
    for key in keys:
        waiting: dict[Hashable, list[int]] = {}
        for index, row in reversed(left.items()):
            waiting.setdefault(key(row), []).append(index)
        for index, row in enumerate(a):
            if index not in partners and waiting.get(key(row)):
                partners[index] = left.pop(waiting[key(row)].pop())
    pairs: list[Pair] = [(row, partners.get(index)) for index, row in enumerate(a)]
    return pairs + [(None, row) for row in left.values()]


def differ(a: object, b: object) -> bool:
    """What one side does not know is no difference. TIDL prints floats to about seven digits."""
    if a is None or b is None:
        return False
    if isinstance(a, float) and isinstance(b, float) and not (a.is_integer() and b.is_integer()):
        return not isclose(a, b, rel_tol=1e-6)
    return a != b


@dataclass(frozen=True)
class Layout:
    """The columns of one table of a diff."""

    table: Table
    keys: tuple[str, ...]
    """Given once."""
    shown: tuple[str, ...]
    """Given twice, and free to differ."""
    extra: tuple[Column, ...] = ()

    @cached_property
    def compared(self) -> tuple[str, ...]:
        return self.table.compared

    @property
    def columns(self) -> list[Column]:
        known = {column.name: column for column in (SUBGRAPH, *self.table.columns)}
        twice = [replace(known[name], name=f"{name}_{side}") for name in self.shown + self.compared for side in "ab"]
        return [*(known[name] for name in self.keys), _STATUS, *self.extra, *twice, _CHANGED]

    def changes(self, a: Row, b: Row) -> list[str]:
        return [name for name in self.compared if differ(a[name], b[name])]

    def row(self, a: Row | None, b: Row | None, changes: Sequence[str] | None = None) -> Row:
        if a is None or b is None:
            status = "added" if a is None else "removed"
            changes = ()
        else:
            changes = self.changes(a, b) if changes is None else changes
            status = "changed" if changes else "same"
        either = a or b or {}
        row = {name: either[name] for name in self.keys}
        for side, values in (("a", a), ("b", b)):
            if values:
                row |= {f"{name}_{side}": values[name] for name in self.shown + self.compared}
        return {**row, "status": status, "changed_columns": tuple(changes)}

    def frame(self, rows: Iterable[Row]) -> pd.DataFrame:
        return make_frame(self.columns, rows)
