"""`plot` and `report`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tidl_logparse.cli.arguments import (
    Baseline,
    Bits,
    ClockMhz,
    DownstreamOf,
    Encoding,
    FloatRun,
    Paths,
    Soc,
    Traces,
    UpstreamOf,
    read_run,
    refuse_to_overwrite,
)
from tidl_logparse.cli.terminal import note
from tidl_logparse.errors import CannotAnswerError

_PICTURES = (".png", ".svg", ".pdf")


class Kind(str, Enum):
    MACS = "macs"
    MEMORY = "memory"
    MEMRECS = "memrecs"
    TIME = "time"
    PLACEMENT = "placement"
    ROOFLINE = "roofline"
    LIFETIMES = "lifetimes"
    PRECISION = "precision"
    ERROR = "error"
    GRAPH = "graph"


def plot(
    kind: Annotated[Kind, Argument(metavar="KIND", help="What to draw.", case_sensitive=False, show_default=False)],
    paths: Paths,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf.", show_default="KIND.png")
    ] = None,
    baseline: Baseline = None,
    traces: Traces = None,
    float_run: FloatRun = None,
    upstream_of: UpstreamOf = None,
    downstream_of: DownstreamOf = None,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
    clock_mhz: ClockMhz = None,
    soc: Soc = None,
) -> None:
    """Plot MACs, memory, time or precision per layer, or draw the network's graph."""
    from tidl_logparse import plot as plots
    from tidl_logparse.plot._canvas import render
    from tidl_logparse.plot._graph import draw_graph
    from tidl_logparse.precision.traces import compare_traces
    from tidl_logparse.tables.export import replacing

    output = output or Path(f"{kind.value}.png")
    if output.suffix.lower() not in _PICTURES:
        raise CannotAnswerError(f"{output}: a plot is saved as {', '.join(_PICTURES)}.")
    if (kind is Kind.ERROR) != bool(traces):
        raise CannotAnswerError("`plot error` needs --traces FLOAT_DIR FIXED_DIR, and no other plot takes that option.")
    if baseline and kind in (Kind.LIFETIMES, Kind.ERROR, Kind.GRAPH):
        raise CannotAnswerError(f"`plot {kind.value}` draws one run, and takes no --baseline.")
    if (upstream_of or downstream_of) and kind is not Kind.GRAPH:
        raise CannotAnswerError("Only `plot graph` takes --upstream-of and --downstream-of.")
    run = read_run(paths, encoding, bits, clock_mhz, soc)
    baseline_run = read_run([baseline], encoding, bits, clock_mhz, soc) if baseline else None
    refuse_to_overwrite(output, [*paths, baseline], run, baseline_run)
    file_format = output.suffix[1:].lower()
    if kind is Kind.GRAPH:
        content = draw_graph(run, run.network.between(upstream_of or (), downstream_of or ()), file_format)
    else:
        extras: dict[str, object] = {}
        if traces:
            extras["errors"] = compare_traces(run, *traces, float_run)
        elif baseline_run:
            extras["baseline"] = baseline_run
        content = render(lambda ax: getattr(plots, kind.value)(run, ax=ax, **extras), file_format)
    with replacing(output) as draft:
        draft.write_bytes(content)
    note(f"wrote {output}")


plot.__doc__ = f"{plot.__doc__}\n\nKinds: {', '.join(Kind)}."


def report(
    paths: Paths,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page.")] = Path("report.html"),
    baseline: Baseline = None,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
    clock_mhz: ClockMhz = None,
    soc: Soc = None,
) -> None:
    """Write one HTML page with the verdict, the plots and every layer. The page works offline."""
    from tidl_logparse.tables.export import replacing

    if output.suffix.lower() not in (".html", ".htm"):
        raise CannotAnswerError(f"{output}: a report is saved as .html.")
    run = read_run(paths, encoding, bits, clock_mhz, soc)
    baseline_run = read_run([baseline], encoding, bits, clock_mhz, soc) if baseline else None
    refuse_to_overwrite(output, [*paths, baseline], run, baseline_run)
    # Only now, since importing matplotlib turns on a cache of pyparsing's that slows our grammars down.
    from tidl_logparse.report.document import report_html

    html = report_html(run, baseline_run)
    with replacing(output) as draft:
        draft.write_text(html, encoding="utf-8")
    note(f"wrote {output}")
