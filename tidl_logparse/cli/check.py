"""`check`."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tidl_logparse.cli.arguments import (
    AsJson,
    AsMarkdown,
    ClockMhz,
    Encoding,
    Frames,
    Paths,
    Task,
    inputs,
    parse_share,
    read_run,
)
from tidl_logparse.cli.terminal import print_json, print_page
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import ALLOWABLE, split_names
from tidl_logparse.wording import listed

if TYPE_CHECKING:
    from tidl_logparse.check.limits import Totals


def check(
    paths: Paths,
    max_macs: Annotated[float | None, Option(min=0, metavar="N", help="Most MACs, such as 2e9.")] = None,
    max_time_us: Annotated[
        float | None, Option(min=0, metavar="N", help="Longest time in µs: TI's estimate at the board's clock.")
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
    max_accuracy_drop: Annotated[
        float, Option(min=0, metavar="POINTS", help="How far the accuracy may fall below the baseline's.")
    ] = 1,
    frames: Frames = None,
    task: Task = None,
    min_agreement: Annotated[
        str | None, Option(metavar="SHARE", help="Least simulated agreement with float, such as 95%.")
    ] = None,
    allow: Annotated[list[str] | None, Option(metavar="WHAT", help=f"Pass in spite of {', '.join(ALLOWABLE)}.")] = None,
    sdk: Annotated[str | None, Option(metavar="VERSION", help="Fail if this SDK's firmware refuses the build.")] = None,
    soc: Annotated[str | None, Option(metavar="NAME", help="Fail if the build is for another SoC.")] = None,
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
    encoding: Encoding = "utf-8",
    clock_mhz: ClockMhz = None,
) -> None:
    """A gate for CI: exit with 1 unless every compile succeeded and keeps every limit."""
    from tidl_logparse.check import board, gates
    from tidl_logparse.check.agreement import agreement_gate
    from tidl_logparse.check.limits import Gate, parse_growth
    from tidl_logparse.views.checks import gate_results

    growth = parse_growth(max_growth or ())
    allowed = split_names(" ".join(allow or ()).lower())
    if "" in (baseline, sdk, soc):
        raise CannotAnswerError("--baseline, --sdk or --soc has an empty value. Perhaps a variable is not set.")
    if baseline is None and growth:
        raise CannotAnswerError("--max-growth needs --baseline.")
    if (frames is None) != (min_agreement is None) or (task and not frames):
        raise CannotAnswerError("--frames and --min-agreement need each other, and --task needs both.")
    least_agreement = parse_share(min_agreement or "0")
    if not 0 <= least_agreement <= 1:
        raise CannotAnswerError(f"--min-agreement is a share, such as 0.95 or 95%, not {min_agreement!r}.")
    if unknown := [name for name in allowed if name not in ALLOWABLE]:
        raise CannotAnswerError(f"--allow takes {listed(ALLOWABLE)}, not {unknown[0]!r}.")
    limits = {
        "macs": max_macs,
        "est_time_us": max_time_us,
        "ddr_bytes": max_ddr_bytes,
        "subgraphs": max_subgraphs,
        "arm_nodes": max_arm_nodes,
    }
    terms = gates.Terms(limits, growth, max_accuracy_drop, allowed)
    whole = read_run(paths, encoding, clock_mhz=clock_mhz)
    runs = whole.each_compile()
    baselines = _baselines(Path(baseline), encoding, len(runs)) if baseline else [None] * len(runs)
    by_run = {run: list(gates.check(run, totals, terms)) for run, totals in zip(runs, baselines, strict=True)}
    last = runs[-1]
    if frames:
        by_run[last].append(agreement_gate(last, frames, task, least_agreement))
    if sdk:
        by_run[last].append(Gate.of("sdk", *board.check_sdk(last, sdk, soc)))
    if soc:
        by_run[last].append(Gate.of("soc", *board.check_soc(last, soc)))
    rows = [{"run": run.overview.name, **asdict(gate)} for run in runs for gate in by_run[run]]
    passed = all(row["status"] != "failed" for row in rows)
    if as_json:
        print_json({"passed": passed, "gates": rows})
    else:
        print_page(gate_results(whole.files.name, list(by_run.values()), passed=passed), as_markdown=as_markdown)
    raise Exit(0 if passed else 1)


def _baselines(path: Path, encoding: str, count: int) -> "list[Totals]":
    """One for each compile: in order if the baseline has as many, and else its last."""
    from tidl_logparse.check.gates import saved_summary, totals_of
    from tidl_logparse.inputs.file import File
    from tidl_logparse.inputs.run_files import open_inputs, read_places
    from tidl_logparse.network.assembly import Assumptions
    from tidl_logparse.run import runs_of

    [place] = open_inputs(inputs([path]), encoding)
    if isinstance(place, File) and re.match(r'\s*\{\s*"', place.text(encoding, 1000)):
        return [saved_summary(place.text(encoding), place.source, count)] * count
    totals: list[Totals] = [totals_of(run) for run in runs_of(read_places([place], encoding), Assumptions())]
    return totals if len(totals) == count else totals[-1:] * count
