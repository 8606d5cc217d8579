"""TIDL's CSV files, as TIDL writes them or as a spreadsheet saves them again."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, takewhile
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
    return rf"{_first_letter(first)}(?<!\w.)(?i:{first[1:]} *{_SEPARATOR}(?:{second}))\b"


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
    read_other_line: Callable[[str], object | None] = lambda _: None,
) -> Iterator[Below]:
    """`build` a record from each row below the header; `read_other_line` gets the lines that are not rows."""
    match = re.search(signature, text)
    if not match:
        raise DamagedFileError("it has no header")
    lines = text.split("\n")
    separator = match[match.lastindex or 1]
    top = text.count("\n", 0, match.start())
    try:
        header, *rows = (_cells(line, separator) for line in lines[top:])
    except csv.Error as error:
        raise DamagedFileError(str(error)) from error
    columns = [normalize("NFKC", name).lower().replace(" ", "") for name in header]
    decimal_mark = _decimal_mark(cells[: len(columns)] for cells in rows if _is_row(cells))
    for offset, cells in enumerate(rows, top + 1):
        if cells == header or not cells:
            continue
        try:
            if _is_row(cells):
                yield Below(offset, build(Row(dict(zip(columns, cells, strict=False)), decimal_mark)))
            elif record := read_other_line(_first_text(cells)):
                yield Below(offset, record)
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
    if cells and cells[0].isdigit():
        return True
    filled = [cell for cell in cells if cell]
    return len(filled) > 2 and not any("=" in cell for cell in filled)


def _decimal_mark(rows: Iterable[list[str]]) -> str:
    has_commas = any(re.fullmatch(r"-?\d+,(?!\d{3}$)\d+", cell) for cells in rows for cell in cells)
    return "," if has_commas else "."


def _first_text(cells: list[str]) -> str:
    """A decimal comma may have split the text over cells; what stands further off is a user's own note."""
    from_the_text_on = dropwhile(lambda cell: not cell, cells)
    return ",".join(takewhile(bool, from_the_text_on))


def _cells(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells
