"""Saves a table. Text stays text in every format, and a file is whole or absent."""

import csv
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from tidl_logparse.errors import CannotAnswerError, import_extra
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.wording import cell, escape_markdown, markdown_table, printable

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden name, which becomes `path` once it is written. A link stays a link, and a file keeps its mode."""
    target = Path(os.path.realpath(path))
    if not os.path.isdir(target.parent):
        raise CannotAnswerError(f"{path} cannot be written: there is no folder {path.parent}.")
    is_a_device = os.path.exists(target) and not (os.path.isfile(target) or os.path.isdir(target))
    draft = target if is_a_device else target.parent / f".{os.getpid()}.{path.name}"
    try:
        if os.path.isfile(target):
            # Before the content, which a private file must never show to others.
            draft.touch(0o600)
        yield draft
        if os.path.isfile(target):
            shutil.copymode(target, draft)
        if not is_a_device:
            draft.replace(target)
    except OSError as error:
        raise CannotAnswerError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        if not is_a_device:
            with suppress(OSError):
                draft.unlink()


def save_table(table: pd.DataFrame, path: Path) -> None:
    if (writer := _WRITERS.get(path.suffix.lower())) is None:
        raise CannotAnswerError(f"{path}: a table is saved as {', '.join(_WRITERS)}.")
    with replacing(path) as draft:
        writer(table, draft)


def _flat_rows(table: pd.DataFrame) -> Iterator[list[object]]:
    yield list(table.columns)
    for row in rows_of(table):
        yield [printable(cell(value)) if isinstance(value, (str, tuple)) else value for value in row.values()]


def _csv(table: pd.DataFrame, path: Path) -> None:
    def defused(value: object) -> object:
        runs = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
        return f"'{value}" if runs else value

    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(defused, row) for row in _flat_rows(table))


def _json(table: pd.DataFrame, path: Path) -> None:
    path.write_text(json.dumps(rows_of(table), indent=2) + "\n", encoding="utf-8")


def _markdown(table: pd.DataFrame, path: Path) -> None:
    header, *rows = (
        [escape_markdown(value) if isinstance(value, str) else _number_text(value) for value in row]
        for row in _flat_rows(table)
    )
    right_aligned = [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
    path.write_text(markdown_table(header, rows, right_aligned) + "\n", encoding="utf-8")


def _number_text(value: object) -> str:
    return "" if value is None else str(value)


def _excel(table: pd.DataFrame, path: Path) -> None:
    book = import_extra("openpyxl", "excel").Workbook()
    sheet = book.active
    for row in _flat_rows(table):
        sheet.append(row)
    for cells in sheet.iter_rows():
        for sheet_cell in cells:
            if isinstance(sheet_cell.value, str):
                sheet_cell.data_type = "s"  # else a leading = makes a formula
    sheet.freeze_panes = "A2"
    book.save(path)


def _parquet(table: pd.DataFrame, path: Path) -> None:
    import_extra("pyarrow", "parquet")
    table.to_parquet(path, index=False)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _csv,
    ".json": _json,
    ".md": _markdown,
    ".xlsx": _excel,
    ".parquet": _parquet,
}
