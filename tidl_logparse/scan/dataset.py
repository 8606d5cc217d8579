"""The dataset on disk: a folder of Parquet parts per table."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.tables import overview
from tidl_logparse.tables.export import replacing
from tidl_logparse.tables.frames import columns_of, make_frame
from tidl_logparse.tables.schema import TABLES, Column, Row

FORMAT_VERSION = 1
RUNS = "runs"
RUN = Column("run", "text", "the run's path, from the root as it was given")
COLUMNS: dict[str, tuple[Column, ...]] = {
    RUNS: (
        RUN,
        Column("format_version", "integer", "the dataset's format"),
        Column("error", "text", "why the run could not be read; its other columns are then NA"),
        *(column for column in overview.COLUMNS if column.name != "name"),
    ),
    **{name: (RUN, *table.columns) for name, table in TABLES.items()},
}

_VERSION_KEY = b"tidl_logparse.format_version"
_LEFT_BY_A_FILE_MANAGER = re.compile(r"\.DS_Store|\._.*|\.directory|Thumbs\.db|desktop\.ini")
_UNFINISHED = ".unfinished-scan-"
_PART = re.compile(r"part-\d{6}\.parquet")
_TYPES = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "text": pa.string(),
    "boolean": pa.bool_(),
    "integers": pa.list_(pa.int64()),
    "texts": pa.list_(pa.string()),
}


@cache
def _schema(name: str) -> pa.Schema:
    """With pandas' own metadata, so that it reads the columns back with nullable dtypes."""
    for_pandas = pa.Schema.from_pandas(make_frame(COLUMNS[name], []), preserve_index=False).metadata
    fields = [(column.name, _TYPES[column.type]) for column in COLUMNS[name]]
    return pa.schema(fields, {**for_pandas, _VERSION_KEY: str(FORMAT_VERSION)})


def to_parquet(name: str, rows: Sequence[Row]) -> bytes:
    arrays = [pa.array(values, _TYPES[column.type]) for column, values in columns_of(COLUMNS[name], rows)]
    content = pa.BufferOutputStream()
    pq.write_table(pa.table(arrays, schema=_schema(name)), content)
    return bytes(content.getvalue().to_pybytes())


class Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts = dict.fromkeys(COLUMNS, 0)

    def add(self, parts: Mapping[str, bytes]) -> None:
        for name, content in parts.items():
            (self._folder / name).mkdir(exist_ok=True)
            with replacing(self._folder / name / f"part-{self._parts[name]:06}.parquet") as draft:
                draft.write_bytes(content)
            self._parts[name] += 1

    def add_empty_tables(self) -> None:
        self.add({name: to_parquet(name, []) for name, count in self._parts.items() if not count})


@contextmanager
def writing(folder: Path) -> Iterator[Writer]:
    """The new tables take the place of an earlier scan's only once all are whole."""
    if os.path.isfile(folder):
        raise CannotAnswerError(f"{folder} is a file, but a dataset is a folder.")
    _refuse_other_files(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for leftover in folder.glob(f"{_UNFINISHED}*"):
            shutil.rmtree(leftover)
        scratch = tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=folder)
    except OSError as error:
        raise CannotAnswerError(f"{folder} cannot be written: {error.strerror}.") from error
    with scratch as name:
        staging = Path(name)
        writer = Writer(staging)
        yield writer
        writer.add_empty_tables()
        _refuse_other_files(folder)  # again, since a scan can take long
        # All the old parts go first, so that old and new ones never stand side by side.
        for part in (part for table in COLUMNS for part in sorted((folder / table).glob("*"))):
            if _PART.fullmatch(part.name):
                part.unlink()
        for table in COLUMNS:
            (folder / table).mkdir(exist_ok=True)
            for part in (staging / table).iterdir():
                shutil.move(part, folder / table / part.name)


def _refuse_other_files(folder: Path) -> None:
    """Readers take every file in a table's folder for a part of the table, so nothing else can stay there."""
    for table in (folder / name for name in COLUMNS if os.path.lexists(folder / name)):
        paths = sorted(table.iterdir()) if os.path.isdir(table) else [table]
        for path in paths:
            if not (_LEFT_BY_A_FILE_MANAGER.fullmatch(path.name) or _is_a_part(path)):
                raise CannotAnswerError(f"{path} is not from a scan. Move it, or choose another folder.")


def _is_a_part(path: Path) -> bool:
    try:
        return bool(_PART.fullmatch(path.name)) and _VERSION_KEY in (pq.read_schema(path).metadata or {})
    except (OSError, pa.ArrowException):
        return False
