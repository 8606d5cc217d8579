"""`check`."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tidl_logparse.cli.arguments import AsJson, AsMarkdown, Encoding, Paths, inputs
from tidl_logparse.cli.terminal import print_json, print_page
from tidl_logparse.errors import CannotAnswerError

if TYPE_CHECKING:
    from tidl_logparse.comparison.gates import Totals


def check(
    paths: Paths,
    max_macs: Annotated[float | None, Option(min=0, metavar="N", help="Most MACs, such as 2e9.")] = None,
    max_time_us: Annotated[
        float | None, Option(min=0, metavar="N", help="Longest time by TI's estimate, in µs.")
    ] = None,
    max_ddr_bytes: Annotated[
        float | None, Option(min=0, metavar="N", help="Most DDR traffic by TI's estimate.")
    ] = None,
    max_subgraphs: Annotated[int | None, Option(min=0, metavar="N", help="Most subgraphs.")] = None,
    max_arm_nodes: Annotated[int | None, Option(min=0, metavar="N", help="Most nodes left on the Arm.")] = None,
    baseline: Annotated[
        str | None, Option(metavar="RUN", help="An earlier run, or its saved `summary --json`.")
    ] = None,
    max_growth: Annotated[
        list[str] | None,
        Option(metavar="PERCENT", help="Allowed growth over the baseline: 5 or 5%. For one figure: time=2."),
    ] = None,
    sdk: Annotated[str | None, Option(metavar="VERSION", help="Fail if this SDK's firmware refuses the build.")] = None,
    soc: Annotated[str | None, Option(metavar="NAME", help="Fail if the build is for another SoC.")] = None,
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
    encoding: Encoding = "utf-8",
) -> None:
    """A gate for CI: exit with 1 unless every compile succeeded and keeps every limit."""
    from tidl_logparse.comparison import board, gates
    from tidl_logparse.inputs.run_files import open_inputs, read_places
    from tidl_logparse.network.assembly import Assumptions
    from tidl_logparse.run import runs_of
    from tidl_logparse.views.checks import gate_results

    growth = gates.parse_growth(max_growth or ())
    if "" in (baseline, sdk, soc):
        raise CannotAnswerError("--baseline, --sdk or --soc has an empty value. Perhaps a variable is not set.")
    if baseline is None and growth:
        raise CannotAnswerError("--max-growth needs --baseline.")
    limits = {"macs": max_macs, "est_time_us": max_time_us, "ddr_bytes": max_ddr_bytes}
    limits |= {"subgraphs": max_subgraphs, "arm_nodes": max_arm_nodes}
    files = read_places(open_inputs(inputs(paths), encoding), encoding)
    runs = runs_of(files, Assumptions())
    baselines = _baselines(Path(baseline), encoding, len(runs)) if baseline else [None] * len(runs)
    by_compile = [list(gates.check(run, limits, own, growth)) for run, own in zip(runs, baselines, strict=True)]
    # The artifacts are those of the last compile.
    by_compile[-1] += [gates.Gate.of("sdk", *board.check_sdk(runs[-1], sdk, soc))] if sdk else []
    by_compile[-1] += [gates.Gate.of("soc", *board.check_soc(runs[-1], soc))] if soc else []
    rows = [
        {"run": run.overview.name, **asdict(gate)} for run, own in zip(runs, by_compile, strict=True) for gate in own
    ]
    passed = all(row["status"] != "failed" for row in rows)
    if as_json:
        print_json({"passed": passed, "gates": rows})
    else:
        print_page(gate_results(files.name, by_compile, passed=passed), as_markdown=as_markdown)
    raise Exit(int(not passed))


def _baselines(path: Path, encoding: str, count: int) -> "list[Totals]":
    """One for each compile: in order if the baseline has as many, and else its last."""
    from tidl_logparse.comparison.gates import saved_summary
    from tidl_logparse.inputs.file import File
    from tidl_logparse.inputs.run_files import open_inputs, read_places
    from tidl_logparse.network.assembly import Assumptions
    from tidl_logparse.run import runs_of

    [place] = open_inputs(inputs([path]), encoding)
    if isinstance(place, File) and re.match(r'\s*\{\s*"', place.text(encoding, 1000)):
        return [saved_summary(place.text(encoding), place.source, count)] * count
    found: list[Totals] = [vars(run.overview) for run in runs_of(read_places([place], encoding), Assumptions())]
    return found if len(found) == count else found[-1:] * count
