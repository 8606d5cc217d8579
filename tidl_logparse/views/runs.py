"""The page of `compare`."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Any

from tidl_logparse import wording
from tidl_logparse.network.network import release_number
from tidl_logparse.tables.schema import Row
from tidl_logparse.views.page import Grid, Line, Page, page

_COLUMNS: dict[str, tuple[str, str, Callable[[Any], str]]] = {
    "name": ("name", "n", str),
    "verdict": ("verdict", "l", str),
    "soc": ("SoC", "l", lambda name: name.partition(" or ")[0] + "+" * (" or " in name)),
    "release": ("release", "l", lambda release: ".".join(map(str, release_number(release) or ()))),
    "tensor_bits": ("bits", "r", str),
    "layers": ("layers", "r", wording.whole),
    "macs": ("GMAC", "r", lambda macs: f"{macs / 1e9:,.3f}"),
    "est_time_us": ("est. ms", "r", lambda time_us: f"{time_us / 1000:,.2f}"),
    "est_ddr_traffic_mb": ("DDR MB", "r", "{:,.2f}".format),
    "arm_nodes": ("on Arm", "r", wording.whole),
    "accuracy_percent": ("accuracy", "r", "{:.2f}".format),
}
LEAST_NEEDED = ("release", "accuracy_percent", "layers", "tensor_bits", "est_ddr_traffic_mb", "arm_nodes")
"""The columns to leave out first, where room is short."""
_MARKS = {
    "+": "The files fit this SoC and others with the same core.",
    "*": "This accuracy is the float model's, because the inference offloaded nothing.",
    "?": "A self-check doubts this figure. `diagnose` says why.",
}


def runs_table(rows: Sequence[Row], without: Sequence[str] = ()) -> Page:
    names = _distinct_names([row["name"] for row in rows])
    columns = {key: column for key, column in _COLUMNS.items() if key not in without}
    columns = {key: column for key, column in columns.items() if any(row[key] is not None for row in rows) or not rows}
    cells = [[name, *(_cell(row, key) for key in list(columns)[1:])] for row, name in zip(rows, names, strict=True)]
    titles, layout, _ = zip(*columns.values(), strict=True)
    errors = [
        (name, Line(row["first_error"], longest=150).start)
        for row, name in zip(rows, names, strict=True)
        if row["first_error"]
    ]
    marks = {text[-1] for row in cells for text in row[1:] if text}
    notes = [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in marks]
    if without:
        notes.append(f"Columns left out for lack of room: {wording.listed(without)}. Use --columns, or save with -o.")
    return page(
        Line(wording.counted(len(rows), "run")),
        ("", [Grid("".join(layout), cells, titles), *(Line(note, "quiet") for note in notes)]),
        ("", [Grid("nw", errors, ("name", "first error"))]),
    )


def _cell(row: Row, key: str) -> str:
    if row[key] is None:
        return wording.MISSING
    is_float = key == "accuracy_percent" and row["accuracy_is_float"]
    return _COLUMNS[key][2](row[key]) + ("*" if is_float else "?" * (key in (row["doubted"] or "").split(", ")))


def _distinct_names(paths: Sequence[str]) -> list[str]:
    """Without the folders that all paths share."""
    parts = [PurePath(path).parts for path in paths]
    shared = len([*takewhile(lambda level: len(set(level)) == 1, zip(*(own[:-1] for own in parts), strict=False))])
    return [str(PurePath(*own[shared:])) for own in parts]
