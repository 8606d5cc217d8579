"""`diff` and `check`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tidl_logparse.cli.arguments import AsJson, Baseline, Bits, Encoding, Paths, read_run
from tidl_logparse.cli.terminal import print_json, print_page
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.views.page import Line, page

_DIFF_TABLES = ("totals", "layers", "io_tensors", "memrecs", "buffer_segments", "options")


def diff(
    a: Annotated[Path, Argument(help="A log, a folder or an archive.", readable=False)],
    b: Annotated[Path | None, Argument(help="The run to compare it with.", readable=False)] = None,
    top: Annotated[int, Option(min=0, metavar="N", help="Changed rows to list per table.")] = 8,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 1 if anything differs, as git does.")] = False,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
) -> None:
    """Show what changed from run A to run B; or, in one log, from float to fixed point."""
    from tidl_logparse.comparison.diff import diff as compare_two
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.changes import changes

    result = compare_two(*(read_run([path], encoding, bits) for path in (a, b) if path))
    if as_json:
        facts = {key: getattr(result, key) for key in ("names", "verdicts", "differs", "not_compared")}
        print_json(facts | {name: rows_of(getattr(result, name)) for name in _DIFF_TABLES})
    else:
        print_page(changes(result, top))
    raise Exit(int(exit_code and result.differs))


def check(
    paths: Paths,
    max_macs: Annotated[float | None, Option(min=0, metavar="N", help="Most MACs, such as 2e9.")] = None,
    max_time_us: Annotated[float | None, Option(min=0, metavar="N", help="Longest estimated time, in µs.")] = None,
    max_subgraphs: Annotated[int | None, Option(min=0, metavar="N", help="Most subgraphs.")] = None,
    max_arm_nodes: Annotated[int | None, Option(min=0, metavar="N", help="Most nodes left on the Arm.")] = None,
    baseline: Baseline = None,
    max_growth: Annotated[
        float, Option(min=0, metavar="PERCENT", help="How far those four figures may exceed the baseline's.")
    ] = 0,
    sdk: Annotated[str | None, Option(metavar="VERSION", help="Fail if this SDK's firmware refuses the build.")] = None,
    soc: Annotated[str | None, Option(metavar="NAME", help="Fail if the build is for another SoC.")] = None,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
) -> None:
    """A gate for CI: exit with 1 unless it compiled and keeps every limit."""
    from tidl_logparse.comparison import board, gates
    from tidl_logparse.run import build_of

    if max_growth and baseline is None:
        raise CannotAnswerError("--max-growth needs --baseline.")
    limits = {"macs": max_macs, "est_time_us": max_time_us, "subgraphs": max_subgraphs, "arm_nodes": max_arm_nodes}
    run = read_run(paths, encoding)
    results = gates.check(run, limits, read_run([baseline], encoding) if baseline else None, max_growth)
    results += [gates.Gate("sdk", *board.check_sdk(build_of(run), sdk, soc))] if sdk else []
    results += [gates.Gate("soc", *board.check_soc(build_of(run), soc))] if soc else []
    passed = all(gate.passed for gate in results)
    if as_json:
        print_json({"passed": passed, "gates": [asdict(gate) for gate in results]})
    else:
        lines = [
            ("ok", [Line(gate.message)]) if gate.passed else ("FAILED", [Line(gate.message, "error")])
            for gate in results
        ]
        headline = Line(f"{'passed' if passed else 'failed'}: {run.overview.name}", "good" if passed else "error")
        print_page(page(headline, *lines))
    raise Exit(int(not passed))
