"""The report: one page that holds all it needs."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Any

from tidl_logparse import plot, wording
from tidl_logparse.comparison.diff import diff
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.plot._canvas import render
from tidl_logparse.report.templating import fill
from tidl_logparse.run import Run, build_of
from tidl_logparse.tables.layer_rows import layer_rows
from tidl_logparse.views.changes import changes
from tidl_logparse.views.precision import asked_against_got
from tidl_logparse.views.summary import summary
from tidl_logparse.views.verdict import diagnosis, headline, run_name

_PLOTS = (plot.time, plot.macs, plot.roofline, plot.memory, plot.placement, plot.precision, plot.memrecs)
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "subgraph": ("Subgraph", str),
    "layer": ("Layer", str),
    "layer_type": ("Type", short_name),
    "name": ("Name", str),
    "out_dims": ("Output", wording.dims),
    "element_type": ("Element", str),
    "weight_bits": ("Weight bits", str),
    "macs": ("MACs", "{:,}".format),
    "out_bytes": ("Size", wording.size),
    "memory_space": ("In", str),
    "est_time_us": ("Est. time", wording.duration),
    "bound": ("Bound by", str),
    "device_cycles": ("Cycles", "{:,.0f}".format),
}


def report_html(run: Run, baseline: Run | None = None) -> str:
    totals, (plots, left_out) = summary(run), _plots(run, baseline)
    return fill(
        "report.html",
        name=run_name(run),
        headline=headline(run),
        overview=run.overview,
        figures=list(_figures(run)),
        findings=diagnosis(run, everything=True),
        totals=replace(totals, sections=[section for section in totals.sections if section.label]),
        changes=changes(diff(baseline, run), 15) if baseline else None,
        precision=asked_against_got(run) if len(run.requests) else None,
        plots=plots,
        left_out=left_out,
        layers=_layer_table(run),
        version=metadata.version("tidl-logparse"),
    )


def _figures(run: Run) -> Iterator[tuple[str, str]]:
    overview = run.overview
    for label, value, show in (
        ("layers", overview.layers, "{:,}".format),
        ("operations", overview.macs, wording.macs),
        ("measured", overview.device_time_us, wording.duration),
        ("by TI's estimate", overview.est_time_us, wording.duration),
        ("subgraphs", overview.subgraphs if overview.subgraphs != 1 else None, str),
        ("nodes on the Arm", overview.arm_nodes, str),
        ("peak of activations, at least", overview.peak_live_bytes, wording.size),
    ):
        if value is not None:
            yield label, show(value)


def _plots(run: Run, baseline: Run | None) -> tuple[list[tuple[str, str]], list[str]]:
    """Each plot that the run has the figures for, with the baseline if possible; and why the others are missing."""
    plots, left_out = [], []
    for kind in _PLOTS if build_of(run).network.layers or len(run.memrecs) else ():
        for other in dict.fromkeys((baseline, None)):
            try:
                picture = render(partial(kind, run, baseline=other), "png")
            except CannotAnswerError as error:
                left_out.append(f"The {kind.__name__} plot {'has no baseline' if other else 'is left out'}. {error}")
                continue
            plots.append(((kind.__doc__ or "").partition("\n")[0], b64encode(picture).decode()))
            break
    return plots, left_out


def _layer_table(run: Run) -> dict[str, Any] | None:
    network = build_of(run).network
    layers = [
        {**row, "out_dims": layer.out_shape.dims}
        for layer, row in zip(network.layers, layer_rows(network), strict=True)
    ]
    columns = {name: column for name, column in _COLUMNS.items() if any(row[name] is not None for row in layers)}
    if len(network.subgraphs) == 1:
        del columns["subgraph"]
    numeric = [any(isinstance(row[name], (int, float)) for row in layers) for name in columns]
    rows = [
        [("", None) if row[name] is None else (show(row[name]), row[name]) for name, (_, show) in columns.items()]
        for row in layers
    ]
    return {"titles": [title for title, _ in columns.values()], "numeric": numeric, "rows": rows} if rows else None
