"""Finding the runs under some roots, and the work that one worker does on a batch of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tidl_logparse.errors import ReadError
from tidl_logparse.inputs.discovery import FoundRun, find_runs
from tidl_logparse.inputs.file import File
from tidl_logparse.inputs.folder import open_path
from tidl_logparse.inputs.run_files import RunFiles, read_found
from tidl_logparse.log import each_compile
from tidl_logparse.network.assembly import Assumptions
from tidl_logparse.run import Run
from tidl_logparse.scan.dataset import COLUMNS, FORMAT_VERSION, RUNS, to_parquet
from tidl_logparse.tables.schema import TABLES, Row

UNREADABLE = "unreadable"
Batch = list[tuple[str, FoundRun]]

_LOGS_PER_BATCH = 250
_LOGS_PER_FOLDER = 40
"""A folder is about this much more work than a small log."""


@dataclass
class Tally:
    verdicts: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    """Why runs were unreadable."""


def named_runs(roots: Sequence[Path], encoding: str) -> Iterator[tuple[str, FoundRun]]:
    """Each run once, however the roots overlap. Files get whole paths, since a worker has its own directory."""
    wholes = {root.resolve(): root for root in reversed(roots)}
    for whole, root in reversed(wholes.items()):
        try:
            place = open_path(whole)
        except ReadError as error:
            yield File(root).source, FoundRun(str(root), (), in_folder=False, error=str(error))
            continue
        is_archive = not isinstance(place, File) and place.members is not None
        if is_archive or wholes.keys().isdisjoint(whole.parents):
            prefix, given = File(whole).source, File(root).source
            for run in find_runs(place, encoding):
                yield str(Path(given + run.name.removeprefix(prefix))), run


def batches(runs: Iterator[tuple[str, FoundRun]]) -> Iterator[Batch]:
    batch: Batch = []
    work = 0
    for name, run in runs:
        batch.append((name, run))
        work += _LOGS_PER_FOLDER if run.in_folder else 1
        if work >= _LOGS_PER_BATCH:
            yield batch
            batch = []
            work = 0
    if batch:
        yield batch


def read_batch(batch: Batch, encoding: str) -> tuple[dict[str, bytes], Tally]:
    """A Parquet part for each table that has rows."""
    tables: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    for name, run in batch:
        for suffix, tables_of_compile in _read(run, encoding).items():
            for table, rows in tables_of_compile.items():
                tables[table] += ({**row, "run": name + suffix} for row in rows)
    for row in tables[RUNS]:
        row["format_version"] = FORMAT_VERSION
    verdicts = Counter(row.get("verdict", UNREADABLE) for row in tables[RUNS])
    causes = Counter(row["cause"] for row in tables[RUNS] if row.get("cause"))
    errors = [row["error"] for row in tables[RUNS] if "error" in row]
    return {name: to_parquet(name, rows) for name, rows in tables.items() if rows}, Tally(verdicts, causes, errors)


def _read(run: FoundRun, encoding: str) -> dict[str, dict[str, list[Row]]]:
    """The tables of each compile, by what it adds to the run's name."""
    try:
        compiles = each_compile(read_found([run], encoding))
        return {files.name.removeprefix(run.name): _tables(files) for files in compiles}
    except Exception as error:  # a fault of ours in one run must not cost the other thousands
        reason = str(error) if isinstance(error, ReadError) else f"{run.name}: {error!r}"
        return {"": {RUNS: [{"error": run.error or reason}]}}


def _tables(files: RunFiles) -> dict[str, list[Row]]:
    run = Run(files, Assumptions())
    totals = {key: value for key, value in vars(run.overview).items() if key != "name"}
    return {RUNS: [totals], **{name: list(run.rows(name)) for name in TABLES}}
