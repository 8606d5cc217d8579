"""`diff` and `compare`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import tidl_logparse as tl
from tidl_logparse.cli import show
from tidl_logparse.cli.arguments import (
    AsJson,
    AsMarkdown,
    Bits,
    ClockMhz,
    Columns,
    Encoding,
    Frames,
    Query,
    Soc,
    Sort,
    TableFile,
    Task,
    Top,
    inputs,
    read_run,
    refuse_to_overwrite,
)
from tidl_logparse.cli.terminal import console, least_width, note, print_json, print_page, progress
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.views.page import Grid, Line, Page, page
from tidl_logparse.wording import counted

if TYPE_CHECKING:
    from tidl_logparse.run import Run

_DIFF_TABLES = ("totals", "layers", "io_tensors", "memrecs", "buffer_segments", "options")


def diff(
    a: Annotated[Path, Argument(metavar="A", help="A log, a folder or an archive.", readable=False)],
    b: Annotated[Path | None, Argument(metavar="[B]", help="The run to compare it with.", readable=False)] = None,
    top: Annotated[int, Option(min=0, metavar="N", help="Changed rows to list per table.")] = 8,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 1 if anything differs, as git does.")] = False,
    frames: Frames = None,
    task: Task = None,
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
) -> None:
    """Show what changed from run A to run B; or, in one log, from float to fixed point."""
    from tidl_logparse.comparison.diff import diff as compare_two
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.changes import changes

    runs = [read_run([path], encoding, bits) for path in (a, b) if path]
    for run in runs:
        if len(run.log.compiles) > 1:
            note(f"{run.overview.name} holds several compiles, and only the last is compared. `compare` shows each.")
    result = compare_two(*runs)
    with progress() as show_stage:
        simulations = [tl.simulate(run, frames, task=task, progress=show_stage) for run in runs if frames]
    if as_json:
        facts = {key: getattr(result, key) for key in ("names", "verdicts", "arithmetic", "differs", "not_compared")}
        if simulations:
            facts |= {key: [getattr(one, key) for one in simulations] for key in ("agreement", "sqnr_db")}
        print_json(facts | {name: rows_of(getattr(result, name)) for name in _DIFF_TABLES})
    else:
        print_page(changes(result, top, simulations), as_markdown=as_markdown)
    raise Exit(1 if exit_code and result.differs else 0)


def compare(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Logs, folders or archives.", show_default=False, readable=False)
    ],
    fps: Annotated[
        float | None, Option(metavar="RATE", help="Say whether the models fit on one board at this frame rate.")
    ] = None,
    query: Query = None,
    sort: Sort = None,
    top: Top = None,
    columns: Columns = None,
    output: TableFile = None,
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
    clock_mhz: ClockMhz = None,
    soc: Soc = None,
) -> None:
    """Show many runs in one table: a row for each compile in a log, and for each model in a folder."""
    from tidl_logparse.comparison import many
    from tidl_logparse.run import read_all
    from tidl_logparse.tables import overview, selection
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.runs import LEAST_NEEDED, runs_table

    with warnings.catch_warnings(record=True) as left_out:
        warnings.simplefilter("always", UserWarning)
        runs = read_all(*inputs(paths), encoding=encoding, bits=bits, clock_mhz=clock_mhz, soc=soc)
    if fps is not None and left_out:
        raise CannotAnswerError(f"--fps needs every model. {left_out[0].message}")
    for warning in left_out:
        note(str(warning.message))
    for run in runs:
        run.require_the_named_soc()
    if fps is not None:
        if query or sort or columns or output or top is not None:
            raise CannotAnswerError("--fps counts every run that is given, and takes no option that shapes the table.")
        _share_a_board(runs, fps, as_json=as_json, as_markdown=as_markdown)
        return
    frame = many.compare(runs)
    frame = selection.select(frame, query, selection.sort_order(frame, sort or ""), top, columns)
    if output:
        refuse_to_overwrite(output, paths, *runs)
        show.save(frame, output)
    elif as_json:
        print_json(rows_of(frame))
    elif columns and as_markdown:
        table = show.grid_of(frame, overview.RUNS, list(frame.columns))
        print_page(page(Line(counted(len(frame), "run")), ("", [table])), as_markdown=True)
    elif columns:
        show.print_table(frame, overview.RUNS, list(frame.columns), [])
    else:
        spare = [column for column in LEAST_NEEDED if frame[column].notna().any()]
        pages = [runs_table(rows_of(frame), spare[:count]) for count in range(len(spare) + 1)]
        fitting = (candidate for candidate in pages if as_markdown or _fits(candidate))
        print_page(next(fitting, pages[-1]), as_markdown=as_markdown)


def _share_a_board(runs: "list[Run]", fps: float, *, as_json: bool, as_markdown: bool) -> None:
    from tidl_logparse.speed.sharing import share_a_board
    from tidl_logparse.views.runs import one_board

    sharing = share_a_board(runs, fps)
    if as_json:
        print_json(sharing._asdict() | {"fits": sharing.fits, "models": [model._asdict() for model in sharing.models]})
    else:
        print_page(one_board(sharing), as_markdown=as_markdown)


def _fits(page: Page) -> bool:
    grids = (block for section in page.sections for block in section.blocks if isinstance(block, Grid))
    return all(least_width(grid, 22) <= console().width for grid in grids)
