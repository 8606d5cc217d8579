"""The report: one page that holds all it needs."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Any

from matplotlib.axes import Axes

from tidl_logparse import plot
from tidl_logparse.analysis.comparison import diff
from tidl_logparse.analysis.links import Links
from tidl_logparse.knowledge.layer_types import short_name as short_type
from tidl_logparse.plot._canvas import render
from tidl_logparse.report.templating import fill
from tidl_logparse.run import Run
from tidl_logparse.tables.schema import Row
from tidl_logparse.views import formats
from tidl_logparse.views.changes import changes
from tidl_logparse.views.precision import asked_against_got
from tidl_logparse.views.summary import summary
from tidl_logparse.views.verdict import diagnosis, headline, short_name

_PLOTS = (plot.time, plot.macs, plot.roofline, plot.memory, plot.placement, plot.precision, plot.memrecs)
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "subgraph": ("Subgraph", str),
    "layer": ("Layer", str),
    "layer_type": ("Type", short_type),
    "name": ("Name", str),
    "out_dims": ("Output", formats.dims),
    "element_type": ("Element", str),
    "weight_bits": ("Weight bits", str),
    "macs": ("MACs", "{:,}".format),
    "out_bytes": ("Size", formats.size),
    "memory_space": ("In", str),
    "est_time_us": ("Est. time", formats.duration),
    "bound": ("Bound by", str),
    "device_cycles": ("Cycles", "{:,.0f}".format),
}


def report_html(run: Run, baseline: Run | None = None) -> str:
    totals = summary(run)
    return fill(
        "report.html",
        name=short_name(run),
        headline=headline(run),
        overview=run.overview,
        figures=list(_figures(run)),
        findings=diagnosis(run, on_paper=True),
        totals=replace(totals, sections=[section for section in totals.sections if section.label]),
        changes=changes(diff(baseline, run), 15) if baseline else None,
        precision=asked_against_got(run) if len(run.requests) else None,
        plots=list(_plots(run, baseline)),
        layers=_layer_table(run),
        version=metadata.version("tidl-logparse"),
    )


def _figures(run: Run) -> Iterator[tuple[str, str]]:
    it = run.overview
    for label, value, show in (
        ("layers", it.layers, "{:,}".format),
        ("operations", it.macs, formats.macs),
        ("measured", it.device_time_us, formats.duration),
        ("by TI's estimate", it.est_time_us, formats.duration),
        ("subgraphs", it.subgraphs if it.subgraphs != 1 else None, str),
        ("nodes on the Arm", it.arm_nodes, str),
        ("peak of activations, at least", it.peak_live_bytes, formats.size),
    ):
        if value is not None:
            yield label, show(value)


def _plots(run: Run, baseline: Run | None) -> Iterator[tuple[str, str]]:
    """Each plot that the run has the figures for; with the baseline, if that has them too."""

    def draw(kind: Callable[..., Axes], other: Run | None, ax: Axes) -> None:
        kind(run, ax, baseline=other)

    for kind in _PLOTS:
        for other in dict.fromkeys((baseline, None)):
            try:
                picture = render(partial(draw, kind, other), "png")
            except ValueError:
                continue
            yield (kind.__doc__ or "").partition("\n")[0], b64encode(picture).decode()
            break


def _layer_table(run: Run) -> dict[str, Any] | None:
    layers = [{**row, "out_dims": _dims(row)} for row in Links(run.layers).rows]
    columns = {name: it for name, it in _COLUMNS.items() if any(row[name] is not None for row in layers)}
    if run.layers["subgraph"].nunique() == 1:
        del columns["subgraph"]
    numeric = [any(isinstance(row[name], (int, float)) for row in layers) for name in columns]
    rows = [
        [("", None) if row[name] is None else (show(row[name]), row[name]) for name, (_, show) in columns.items()]
        for row in layers
    ]
    return {"titles": [title for title, _ in columns.values()], "numeric": numeric, "rows": rows} if rows else None


def _dims(layer: Row) -> tuple[int, ...] | None:
    extra = [layer["out_dim1"], layer["out_dim2"]]
    sizes = (
        layer["out_n"],
        *extra * any((it or 1) > 1 for it in extra),
        layer["out_c"],
        layer["out_h"],
        layer["out_w"],
    )
    return None if None in sizes else sizes
