"""TIDL's CSV files, as TIDL writes them or as a spreadsheet saves them again."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from operator import not_
from unicodedata import normalize

from tidl_grammars.files.format import DamagedFileError
from tidl_grammars.records import Below, Unreadable
from tidl_grammars.tokens import MAX_DIGITS

_SEPARATOR = r'"? *([,;\t|])\s*"? *'


def key_column_signature(name: str) -> str:
    """A pattern for a header with this cell, wherever it was moved; its last group is the separator."""
    return rf'(?i)\b{name} *{_SEPARATOR}|([,;\t|]) *"? *{name} *"? *(?=\n)'


def cell_signature(name: str) -> str:
    """A pattern for a cell that ends in this name. It is quick enough to try on every file, but gives no separator."""
    return rf'{_first_letter(name)}(?i:{name[1:]}) *"? *[,;\t|\n]'


def header_signature(first: str, second: str) -> str:
    """A pattern for a header with these two neighbouring cells; its group is the separator."""
    return rf"{_first_letter(first)}(?<!\w.)(?i:{first[1:]} *{_SEPARATOR}{second})\b"


def _first_letter(name: str) -> str:
    """A first letter outside (?i) lets the search skip ahead, which is ten times as fast."""
    return f"[{name[0].upper()}{name[0].lower()}]"


@dataclass(frozen=True)
class Row:
    """One row's cells, by their column names in lower case and without spaces."""

    cells: dict[str, str]
    decimal_mark: str

    def text(self, column: str) -> str | None:
        return self.cells.get(column) or None

    def number(self, column: str) -> float:
        cell = self.cells[column]
        # The other mark would be a thousands separator, or a file edited in two locales.
        if not re.fullmatch(rf"-?\d+(?:[{self.decimal_mark}]\d*)?(?:[eE][-+]?\d+)?", cell):
            raise ValueError(f"{column} is {cell[:30]!r}")
        value = float(cell.replace(",", "."))
        if abs(value) >= 10**MAX_DIGITS:
            raise ValueError(f"{column} is too large")
        return value

    def whole(self, column: str) -> int:
        value = self.number(column)
        if not value.is_integer():
            raise ValueError(f"{column} is not a whole number")
        return int(value)

    def optional(self, column: str) -> float | None:
        return self.number(column) if self.text(column) else None


def read_sheet(
    text: str,
    signature: str,
    what: str,
    build: Callable[[Row], object],
    other: Callable[[str], object | None] = lambda _: None,
) -> Iterator[Below]:
    """`build` a record from each row below the header; `other` gets the lines that are not rows."""
    found = re.search(signature, text)
    if not found:
        raise DamagedFileError("it has no header")
    lines, separator = text.split("\n"), found[found.lastindex or 1]
    top = text.count("\n", 0, found.start())
    try:
        header, *rows = (_cells(line, separator) for line in lines[top:])
    except csv.Error as error:
        raise DamagedFileError(str(error)) from error
    columns = [normalize("NFKC", name).lower().replace(" ", "") for name in header]
    is_row = [_is_row(cells) for cells in rows]
    numbers = (cell for cells, wanted in zip(rows, is_row, strict=True) if wanted for cell in cells[: len(columns)])
    decimal_mark = "," if any(re.fullmatch(r"-?\d+,(?!\d{3}$)\d+", cell) for cell in numbers) else "."
    for offset, (cells, wanted) in enumerate(zip(rows, is_row, strict=True), top + 1):
        if cells == header or not cells:
            continue
        try:
            if not wanted:
                # A decimal comma may have split the line; what stands further off is a user's own note.
                if record := other(",".join(takewhile(bool, dropwhile(not_, cells)))):
                    yield Below(offset, record)
                continue
            yield Below(offset, build(Row(dict(zip(columns, cells, strict=False)), decimal_mark)))
        except KeyError as error:
            yield Below(offset, Unreadable(f"{what} (it has no {error.args[0]})"))
        except ValueError as error:
            yield Below(offset, Unreadable(f"{what} ({error})"))


def at_least_one(rows: Iterator[Below]) -> list[Below]:
    """For a sheet that TIDL never writes without rows."""
    if records := list(rows):
        return records
    raise DamagedFileError("it has no rows")


def _is_row(cells: list[str]) -> bool:
    """Other lines are titles, notes, and totals such as `name = value`."""
    return "".join(cells[:1]).isdigit() or (sum(map(bool, cells)) > 2 and not any("=" in cell for cell in cells))


def _cells(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells
