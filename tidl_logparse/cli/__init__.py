"""The command line. Commands import what they need when they run, so that help comes at once.

May import every other package.
"""

import io
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from tidl_logparse.cli import check, compare, pictures, precision, repair, scan, show, status
from tidl_logparse.cli.terminal import note
from tidl_logparse.errors import CannotAnswerError, ReadError

_COMMANDS: dict[str, list[tuple[Callable[..., None], str]]] = {
    "Did it compile, and will it run?": [
        (status.summary, "summary import.log artifacts/"),
        (status.diagnose, "diagnose run.log"),
        (status.doctor, "doctor model.onnx"),
        (check.check, "check run.log artifacts/ --sdk 10.1 --baseline last.json --max-growth 5"),
    ],
    "Why is it slow, or inaccurate?": [
        (status.advise, "advise artifacts/ --target-ms 33"),
        (precision.precision, "precision artifacts/ model.onnx --frames photos/ --suggest"),
        (repair.repair, "repair artifacts/ model.onnx --frames photos/ -o repaired.onnx"),
    ],
    "What changed between runs?": [
        (compare.diff, "diff run_a.log run_b.log"),
        (compare.compare, "compare model-zoo/ --sort est_time_us"),
        (scan.scan, "scan model-zoo/ -o dataset --jobs 4"),
    ],
    "What is in the network?": [
        (show.show, "show layers import.log --sort macs --top 10"),
        (pictures.plot, "plot macs import.log -o macs.png"),
        (pictures.report, "report run.log artifacts/ -o report.html"),
    ],
}


class _ByQuestion(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for question, commands in _COMMANDS.items():
            formatter.write(f"\n{question}\n")
            with formatter.indentation():
                formatter.write_dl([(work.__name__, (work.__doc__ or "").split("\n")[0]) for work, _ in commands])


class _WithoutTypes(TyperCommand):
    """Newer releases of typer print each argument's Python type."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [
            "[OPTIONS]",
            *(str(argument.metavar) for argument in self.params if isinstance(argument, TyperArgument)),
        ]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for parameter in self.params:
            if isinstance(parameter, TyperArgument):
                # Old releases of typer lose an argument's help under new releases of click.
                [declared] = self.callback.__annotations__[str(parameter.name)].__metadata__
                formatter.write_paragraph()
                with formatter.indentation():
                    formatter.write_dl([(parameter.metavar, declared.help)])
        options = (parameter for parameter in self.get_params(ctx) if not isinstance(parameter, TyperArgument))
        with formatter.section("Options"):
            records = filter(None, (option.get_help_record(ctx) for option in options))
            formatter.write_dl([(flags, text.replace("\\[", "[")) for flags, text in records])


app = typer.Typer(
    cls=_ByQuestion,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for commands in _COMMANDS.values():
    for command, example in commands:
        needs_arguments = command is not status.doctor
        epilog = f"Example: tidl-logparse {example}"
        app.command(cls=_WithoutTypes, epilog=epilog, no_args_is_help=needs_arguments)(command)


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
        sys.unraisablehook = lambda _: None  # a library's half-written file would fail again as it is collected
        sys.exit(2)
