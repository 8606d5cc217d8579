"""The pages of `compare`."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath

from tidl_logparse import wording
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ
from tidl_logparse.network.network import release_number
from tidl_logparse.speed.sharing import Sharing
from tidl_logparse.tables.overview import RUNS
from tidl_logparse.tables.schema import Column, Row
from tidl_logparse.views.page import Grid, Line, Page, Tone, page

_SHOWN = (
    "verdict", "soc", "release", "tensor_bits", "layers", "macs", "est_time_us", "est_ddr_traffic_mb", "arm_nodes",
    "accuracy_percent",
)  # fmt: skip
LEAST_NEEDED = ("release", "accuracy_percent", "layers", "tensor_bits", "est_ddr_traffic_mb", "arm_nodes")
"""The columns to leave out first, where room is short."""
_OUTCOMES: dict[bool | None, tuple[str, Tone]] = {
    True: ("The models fit", "good"),
    None: ("TIDL's part of the models fits", "plain"),
    False: ("The models do not fit", "warning"),
}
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


def one_board(sharing: Sharing) -> Page:
    busiest, frame = (wording.duration(time) for time in (max(sharing.loads_us), sharing.frame_us))
    outcome, tone = _OUTCOMES[sharing.fits]
    cores = wording.counted(len(sharing.loads_us), "C7x core")
    names = _distinct_names([model.name for model in sharing.models])
    rows = [
        (name, wording.duration(model.time_us), model.basis.value, wording.listed(model.cores))
        for name, model in zip(names, sharing.models, strict=True)
    ]
    notes = [f"The times are at {sharing.clock_mhz:,g} MHz, on {sharing.soc} with {cores}."]
    if len({model.cores for model in sharing.models}) > 1:
        notes.append("Choose each model's core with the inference option core_number.")
    on_arm = f"{wording.counted(sharing.arm_nodes, 'node')} on the Arm, " if sharing.arm_nodes else ""
    not_counted = (
        f"Not counted: {on_arm}pre- and post-processing, the contest for DDR, and whether the memory suffices."
    )
    return page(
        Line(f"{outcome} at {1e6 / sharing.frame_us:g} fps: the busiest core needs {busiest} of {frame}", tone),
        ("", [Grid("nrll", rows, ("name", "time", "basis", "core")), *map(Line, notes), Line(not_counted, "quiet")]),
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
