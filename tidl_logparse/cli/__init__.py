"""The command line. Commands import what they need when they run, so that help comes at once.

May import every other package.
"""

import io
import sys
from importlib import metadata
from typing import Annotated

import typer

from tidl_logparse.cli import compare, pictures, precision, scan, show, status
from tidl_logparse.cli.terminal import note
from tidl_logparse.errors import CannotAnswerError, ReadError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command, example in (
    (status.summary, "summary import.log artifacts/"),
    (status.diagnose, "diagnose run.log"),
    (status.advise, "advise artifacts/ --target-ms 33"),
    (show.show, "show layers import.log --sort macs --top 10"),
    (compare.diff, "diff run_a.log run_b.log"),
    (pictures.plot, "plot macs import.log -o macs.png"),
    (precision.precision, "precision artifacts/ --suggest --budget 0.2"),
    (compare.check, "check run.log artifacts/ --max-subgraphs 1 --baseline last/ --max-growth 5"),
    (pictures.report, "report run.log artifacts/ -o report.html"),
    (scan.scan, "scan model-zoo/ -o dataset --jobs 4"),
):
    app.command(epilog=f"Example: tidl-logparse {example}", no_args_is_help=True)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tidl-logparse {metadata.version('tidl-logparse')}")
        raise typer.Exit


@app.callback(epilog="Example: tidl-logparse summary import.log")
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Read TIDL's import logs and artifacts: did it compile, where do MACs, memory and time go, and what changed?

    The exit status is 0 when done, 1 if a gate failed, and 2 for bad usage or unreadable input.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="tidl-logparse")
    except (ReadError, CannotAnswerError) as error:
        note(f"error: {error}")
        sys.exit(2)
