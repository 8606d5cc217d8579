"""`plot` and `report`."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import tidl_logparse as tl
from tidl_logparse.cli.arguments import (
    Baseline,
    Bits,
    Calibration,
    ClockMhz,
    DownstreamOf,
    Encoding,
    FloatRun,
    Frames,
    Paths,
    Soc,
    Task,
    Traces,
    UpstreamOf,
    read_run,
    refuse_to_overwrite,
)
from tidl_logparse.cli.terminal import note, progress
from tidl_logparse.errors import CannotAnswerError

if TYPE_CHECKING:
    from collections.abc import Callable

    from matplotlib.axes import Axes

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
    frames: Frames = None,
    calibration: Calibration = None,
    task: Task = None,
    upstream_of: UpstreamOf = None,
    downstream_of: DownstreamOf = None,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
    clock_mhz: ClockMhz = None,
    soc: Soc = None,
) -> None:
    """Plot MACs, memory, time or precision per layer, or draw the network's graph."""
    output = output or Path(f"{kind.value}.png")
    file_format = picture_format(output)
    if bool(traces) + bool(frames) != (kind is Kind.ERROR) or (calibration and not frames):
        raise CannotAnswerError(
            "`plot error` needs either --frames or --traces, and no other plot takes these options."
        )
    if baseline and kind in (Kind.LIFETIMES, Kind.ERROR, Kind.GRAPH):
        raise CannotAnswerError(f"`plot {kind.value}` draws one run, and takes no --baseline.")
    if (upstream_of or downstream_of) and kind is not Kind.GRAPH:
        raise CannotAnswerError("Only `plot graph` takes --upstream-of and --downstream-of.")
    run = read_run(paths, encoding, bits, clock_mhz, soc)
    baseline_run = read_run([baseline], encoding, bits, clock_mhz, soc) if baseline else None
    refuse_to_overwrite(output, [*paths, baseline], run, baseline_run)
    extras: dict[str, object] = {"baseline": baseline_run} if baseline_run else {}
    if traces:
        extras["errors"] = tl.compare_traces(run, *traces, float_run)
    if frames:
        with progress() as show:
            result = tl.simulate(run, frames, calibration, progress=show)
            extras = {"errors": result.errors, "culprits": result.culprits}
    if kind is Kind.GRAPH:
        from tidl_logparse.plot._graph import draw_graph

        _save(output, draw_graph(run, run.network.between(upstream_of or (), downstream_of or ()), file_format))
    else:
        save_plot(output, lambda ax: getattr(tl.plot, kind.value)(run, ax=ax, **extras))


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in _PICTURES:
        raise CannotAnswerError(f"{path}: a plot is saved as {', '.join(_PICTURES)}.")
    return path.suffix[1:].lower()


def save_plot(path: Path, draw: "Callable[[Axes], object]") -> None:
    from tidl_logparse.plot._canvas import render

    _save(path, render(draw, picture_format(path)))


def _save(path: Path, content: bytes) -> None:
    from tidl_logparse.tables.export import replacing

    with replacing(path) as draft:
        draft.write_bytes(content)
    note(f"wrote {path}")


plot.__doc__ = f"{plot.__doc__}\n\nKinds: {', '.join(Kind)}."


def report(
    paths: Paths,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page.")] = Path("report.html"),
    baseline: Baseline = None,
    frames: Frames = None,
    calibration: Calibration = None,
    task: Task = None,
    encoding: Encoding = "utf-8",
    bits: Bits = None,
    clock_mhz: ClockMhz = None,
    soc: Soc = None,
) -> None:
    """Write one HTML page with the verdict, the plots and every layer. The page works offline."""
    from tidl_logparse.tables.export import replacing

    if output.suffix.lower() not in (".html", ".htm"):
        raise CannotAnswerError(f"{output}: a report is saved as .html.")
    if calibration and not frames:
        raise CannotAnswerError("--calibration needs --frames.")
    run = read_run(paths, encoding, bits, clock_mhz, soc)
    baseline_run = read_run([baseline], encoding, bits, clock_mhz, soc) if baseline else None
    refuse_to_overwrite(output, [*paths, baseline], run, baseline_run)
    # Only now, since importing matplotlib turns on a cache of pyparsing's that slows our grammars down.
    from tidl_logparse.report.document import report_html

    with progress() as show:
        of_run = tl.simulate(run, frames, calibration, task=task, progress=show) if frames else None
        has_model = frames and baseline_run and baseline_run.files.model
        of_baseline = (
            tl.simulate(baseline_run, frames, task=task, progress=show) if baseline_run and has_model else None
        )
        html = report_html(run, baseline_run, of_run, of_baseline)
    with replacing(output) as draft:
        draft.write_text(html, encoding="utf-8")
    note(f"wrote {output}")
