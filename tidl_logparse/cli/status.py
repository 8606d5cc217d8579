"""`summary` and `diagnose`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from tidl_logparse.cli.arguments import AsJson, Bits, ClockMhz, Encoding, Paths, read_run
from tidl_logparse.cli.terminal import print_json, print_page


def summary(
    paths: Paths, as_json: AsJson = False, encoding: Encoding = "utf-8", bits: Bits = None, clock_mhz: ClockMhz = None
) -> None:
    """Show the verdict, the network, its time and its memory on one screen."""
    from tidl_logparse.network.endpoints import final_endpoints
    from tidl_logparse.run import build_of
    from tidl_logparse.tables.frames import rows_of
    from tidl_logparse.views import summary as view

    run = read_run(paths, encoding, bits, clock_mhz)
    if not as_json:
        print_page(view.summary(run))
        return
    keys = ("subgraph", "direction", "name", "dims", "element_type", "scale", "zero_point")
    ends = [{key: getattr(endpoint, key) for key in keys} for endpoint in final_endpoints(build_of(run))]
    print_json({**asdict(run.overview), "io_tensors": ends, "findings": rows_of(run.findings)})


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
    rejected = run.nodes[run.nodes["offloaded"].eq(False).fillna(False)][["node", "name", "op", "reason"]]
    print_json({**verdict, "findings": rows_of(run.findings), "rejected_nodes": rows_of(rejected)})
