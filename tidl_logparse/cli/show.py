"""`show`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from tidl_logparse.cli.arguments import (
    AsJson,
    Bits,
    ClockMhz,
    Columns,
    DownstreamOf,
    Encoding,
    Paths,
    Query,
    Soc,
    Sort,
    TableFile,
    Top,
    UpstreamOf,
    read_run,
    refuse_to_overwrite,
)
from tidl_logparse.cli.terminal import console, least_width, note, print_grid, print_json
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.network.timing import how_to_get_perfsim
from tidl_logparse.tables.schema import TABLES, Table
from tidl_logparse.views.page import Grid
from tidl_logparse.wording import cell, counted, dims, not_found

if TYPE_CHECKING:
    import pandas as pd

_UNLIMITED_CELLS = 1_000_000
_WRAPPED = {"message", "cause", "fix", "reason", "value", "inputs", "outputs", "first_error", "verdict_reason"}


def show(
    table: Annotated[str, Argument(metavar="TABLE", help="One of the tables named above.", show_default=False)],
    paths: Paths,
    query: Query = None,
    sort: Sort = None,
    top: Top = None,
    columns: Columns = None,
    upstream_of: UpstreamOf = None,
    downstream_of: DownstreamOf = None,
    output: TableFile = None,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
    clock_mhz: ClockMhz = None,
    soc: Soc = None,
) -> None:
    """Print or save one table, sorted and filtered."""
    from tidl_logparse.tables import selection
    from tidl_logparse.tables.frames import rows_of

    if (schema := TABLES.get(table.lower().replace("-", "_"))) is None:
        raise CannotAnswerError(f"{not_found('table', table, TABLES)} The tables are {', '.join(TABLES)}.")
    run = read_run(paths, encoding, bits, clock_mhz, soc)
    whole = getattr(run, schema.name)
    frame = selection.around(run.network, whole, upstream_of or (), downstream_of or ())
    order = selection.sort_order(frame, sort or "")
    frame = selection.select(frame, query, order, top, columns)
    for finding in run.all_findings:
        if finding.kind.code == "unreadable-row" and schema.name != "findings":
            note(f"{finding.source}, line {finding.line}: {finding.message}. That text is left out of the tables.")
    if frame.empty:
        advice = how_to_get_perfsim(run.settings) if schema.name == "perfsim" else schema.origin
        note(f"The {schema.name} table is empty. {advice}" if whole.empty else "No row is left after filtering.")
    if output:
        refuse_to_overwrite(output, paths, run)
        save(frame, output)
    elif as_json:
        print_json(rows_of(frame))
    elif not frame.empty:
        mentioned = [*order, *(name for name in frame.columns if name in selection.words(query or ""))]
        print_table(frame, schema, list(frame.columns) if columns else None, mentioned)


show.__doc__ = f"{show.__doc__}\n\nTables: {', '.join(TABLES)}."


def save(frame: "pd.DataFrame", output: Path) -> None:
    from tidl_logparse.tables.export import save_table

    save_table(frame, output)
    note(f"wrote {counted(len(frame), 'row')} to {output}")


def print_table(frame: "pd.DataFrame", schema: Table, asked: list[str] | None, mentioned: list[str]) -> None:
    width = console().width
    if asked:
        print_grid(grid_of(frame, schema, asked), width if sys.stdout.isatty() else _UNLIMITED_CELLS)
        return
    filled = [name for name in frame.columns if frame[name].notna().any()]
    preferred = list(schema.brief or filled)
    if "subgraph" in filled and frame["subgraph"].nunique() > 1:
        preferred.insert(0, "subgraph")
    candidates = [name for name in dict.fromkeys([*preferred[:3], *mentioned, *preferred]) if name in filled]
    shown = candidates[:1]
    for name in candidates[1:]:
        # A third of the width keeps most names apart.
        if name != "source" and least_width(grid_of(frame, schema, [*shown, name]), width // 3) <= width:
            shown.append(name)
    print_grid(grid_of(frame, schema, shown), width)
    if hidden := len(filled) - len(shown):
        note(f"To see {counted(hidden, 'more column')}, add --columns all, or save the table with -o.")


def grid_of(frame: "pd.DataFrame", schema: Table, names: list[str]) -> Grid:
    from tidl_logparse.tables.frames import rows_of

    numbers = {column.name for column in schema.columns if column.type in ("integer", "number")}
    layout = "".join("r" if name in numbers else _text_layout(name) for name in names)
    rows = [
        [dims(value) if name == "dims" else cell(value) for name, value in row.items()] for row in rows_of(frame[names])
    ]
    return Grid(layout, rows, names)


def _text_layout(column: str) -> str:
    if column in ("name", "source"):
        return "n"
    return "w" if column in _WRAPPED else "l"
