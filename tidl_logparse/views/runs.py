"""The page of `compare`."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath

from tidl_logparse import wording
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ
from tidl_logparse.network.network import release_number
from tidl_logparse.tables.overview import RUNS
from tidl_logparse.tables.schema import Column, Row
from tidl_logparse.views.page import Grid, Line, Page, page

_SHOWN = (
    "verdict", "soc", "release", "tensor_bits", "layers", "macs", "est_time_us", "est_ddr_traffic_mb", "arm_nodes",
    "accuracy_percent",
)  # fmt: skip
LEAST_NEEDED = ("release", "accuracy_percent", "layers", "tensor_bits", "est_ddr_traffic_mb", "arm_nodes")
"""The columns to leave out first, where room is short."""
_MARKS = {
    "+": "The files fit this SoC and others with the same core.",
    "*": "This accuracy is the float model's, because the inference offloaded nothing.",
    "?": "A self-check doubts this figure. `diagnose` says why.",
}


def runs_table(rows: Sequence[Row], without: Sequence[str] = ()) -> Page:
    names = _distinct_names([row["name"] for row in rows])
    columns = [RUNS[key] for key in _SHOWN if key not in without and any(row[key] is not None for row in rows)]
    cells = [[name, *(_cell(row, column) for column in columns)] for row, name in zip(rows, names, strict=True)]
    layout = "n" + "".join("l" if column.type == "text" else "r" for column in columns)
    titles = ["name", *(column.heading for column in columns)]
    errors = [
        (name, Line(row["first_error"], longest=150).start)
        for row, name in zip(rows, names, strict=True)
        if row["first_error"]
    ]
    marks = {text[-1] for row in cells for text in row[1:] if text}
    notes = [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in marks]
    if RUNS["est_time_us"] in columns:
        notes.append(
            f"The estimates are TI's, for {FULL_CLOCK_MHZ:,} MHz. `summary` gives the time at a board's clock."
        )
    if without:
        notes.append(f"Columns left out for lack of room: {wording.listed(without)}. Use --columns, or save with -o.")
    return page(
        Line(wording.counted(len(rows), "run")),
        ("", [Grid(layout, cells, titles), *(Line(note, "quiet") for note in notes)]),
        ("", [Grid("nw", errors, ("name", "first error"))]),
    )


def _cell(row: Row, column: Column) -> str:
    value = row[column.name]
    text = column.text(value)
    if value is None:
        return text
    if column.name == "soc" and " or " in value:
        return text.partition(" or ")[0] + "+"
    if column.name == "release":
        return ".".join(map(str, release_number(value) or ()))
    if column.name == "accuracy_percent" and row["accuracy_is_float"]:
        return text + "*"
    return text + "?" if column.name in (row["doubted"] or "").split(", ") else text


def _distinct_names(paths: Sequence[str]) -> list[str]:
    """Without the folders that all paths share."""
    parts = [PurePath(path).parts for path in paths]
    levels = zip(*(path[:-1] for path in parts), strict=False)
    shared = list(takewhile(lambda folders: len(set(folders)) == 1, levels))
    return [str(PurePath(*path[len(shared) :])) for path in parts]
