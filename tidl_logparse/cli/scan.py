"""`scan`."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tidl_logparse.cli.arguments import AsJson, Encoding
from tidl_logparse.cli.terminal import note, print_json, print_page
from tidl_logparse.errors import ReadError, import_extra
from tidl_logparse.views.page import Grid, Line, page
from tidl_logparse.wording import counted

_COMMONEST = 8


def scan(
    roots: Annotated[
        list[Path], Argument(metavar="PATH...", help="Folders, archives or logs.", show_default=False, readable=False)
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The dataset; an earlier scan there is replaced.")
    ],
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Local processes.", show_default="one per CPU")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use this dask.distributed cluster.")] = None,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Read every run under some folders into a Parquet dataset."""
    import_extra("pyarrow", "parquet")
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from tidl_logparse.inputs.file import check_encoding
    from tidl_logparse.knowledge.catalogue import kinds
    from tidl_logparse.scan import batches, dataset, execution

    check_encoding(encoding)
    if missing := [root for root in roots if not os.path.lexists(root)]:
        raise ReadError(f"{missing[0]}: No such file or directory")
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Without its refreshing thread, since the workers may be forked.
    progress = Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True, disable=not sys.stderr.isatty()
    )
    # Older releases of rich write a blank line when a disabled bar stops.
    with nullcontext() if progress.disable else progress:
        total = None if progress.disable else sum(1 for _ in batches.named_runs(roots, encoding))
        task = progress.add_task("runs", total=total)
        processes = jobs or os.cpu_count() or 1
        if scheduler:
            note(f"Waiting up to {execution.PATIENCE_SECONDS} s for the scheduler at {scheduler} to have a worker.")
        tally = execution.scan(
            roots,
            output,
            encoding,
            processes,
            scheduler,
            lambda runs: progress.update(task, advance=runs, refresh=True),
        )
    runs = tally.verdicts.total()
    if as_json:
        counts = {"verdicts": dict(tally.verdicts.most_common()), "causes": dict(tally.causes.most_common())}
        print_json({"runs": runs, "format_version": dataset.FORMAT_VERSION, **counts, "errors": tally.errors})
        return
    causes = [
        (f"{count:,}", code, kinds()[code].cause.partition(". ")[0].rstrip("."))
        for code, count in tally.causes.most_common()
    ]
    verdicts = Grid("rl", [(f"{count:,}", verdict) for verdict, count in tally.verdicts.most_common()])
    errors = [(error,) for error in tally.errors]
    print_page(
        page(
            Line(f"{counted(runs, 'run')} in {output}"),
            ("Verdicts", [verdicts]),
            ("Causes", [Grid("rlw", causes, most=_COMMONEST, hint="see the `cause` column of `runs`")]),
            ("Unreadable", [Grid("w", errors, most=_COMMONEST, hint="see `error` in `runs`")]),
        )
    )
