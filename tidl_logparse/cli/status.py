"""`summary`, `diagnose`, `advise` and `doctor`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tidl_logparse.cli.arguments import AsJson, Bits, ClockMhz, Encoding, Paths, Soc, read_run
from tidl_logparse.cli.terminal import print_json, print_page


def summary(
    paths: Paths,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
    clock_mhz: ClockMhz = None,
    soc: Soc = None,
) -> None:
    """Show the verdict, the network, its time and its memory on one screen."""
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views import summary as view

    run = read_run(paths, encoding, bits, clock_mhz, soc)
    if not as_json:
        print_page(view.summary(run))
        return
    from tidl_logparse.check.gates import totals_of  # only now, since it imports pandas

    print_json({**totals_of(run), "findings": rows_of(run.findings)})


def diagnose(
    paths: Paths,
    everything: Annotated[bool, Option("--all", help="Also explain symptoms, repeats and harmless messages.")] = False,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Explain why a compile or an inference failed, and what to try."""
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.verdict import diagnosis

    run = read_run(paths, encoding)
    if not as_json:
        print_page(diagnosis(run, everything=everything))
        return
    verdict = {key: value for key, value in asdict(run.overview).items() if key.startswith(("verdict", "cause"))}
    is_rejected = run.nodes["offloaded"].eq(False).fillna(False)
    rejected = run.nodes[is_rejected][["node", "name", "op", "reason"]]
    print_json({**verdict, "findings": rows_of(run.findings), "rejected_nodes": rows_of(rejected)})


def advise(
    paths: Paths,
    target_ms: Annotated[
        float | None, Option(metavar="MS", help="Say whether this time can be reached, and by which steps.")
    ] = None,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
    clock_mhz: ClockMhz = None,
    soc: Soc = None,
) -> None:
    """Say what to change to make the network faster, the largest saving first."""
    from tidl_logparse.speed import advice, target
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views.advice import speed_advice

    run = read_run(paths, encoding, bits, clock_mhz, soc)
    run.require_the_named_soc()
    times = run.timing.of_layers
    reach = None if target_ms is None else target.reach(run, target_ms)
    if as_json:
        print_json(
            {
                "advice": rows_of(advice.advise(run)),
                "time_basis": times.basis if times.us else None,
                "target": reach and reach._asdict() | {"plan": [step._asdict() for step in reach.plan]},
            }
        )
    else:
        print_page(speed_advice(run, reach))


def doctor(
    model: Annotated[
        Path | None, Argument(metavar="[MODEL]", help="An .onnx or .tflite model to check too.", readable=False)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check this machine, and a model, before a compile. Exit with 1 if the compile would fail."""
    from tidl_logparse.doctor import examine
    from tidl_logparse.views.checks import machine_checks

    checks = examine(model)
    passed = all(check.status != "failed" for check in checks)
    if as_json:
        print_json({"passed": passed, "checks": [check._asdict() for check in checks]})
    else:
        print_page(machine_checks(checks))
    raise Exit(0 if passed else 1)
