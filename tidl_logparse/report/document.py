"""The report: one page that holds all it needs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from tidl_logparse import plot, wording
from tidl_logparse.comparison.diff import diff
from tidl_logparse.comparison.method import method_of
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.plot._canvas import render
from tidl_logparse.plot._graph import draw_graph
from tidl_logparse.report.layer_table import layer_table
from tidl_logparse.report.templating import fill
from tidl_logparse.run import Run
from tidl_logparse.speed.advice import find_advice
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.overview import RUNS
from tidl_logparse.views.accuracy import simulated
from tidl_logparse.views.advice import speed_advice
from tidl_logparse.views.changes import changes
from tidl_logparse.views.page import Page
from tidl_logparse.views.precision import asked_against_got
from tidl_logparse.views.privacy import without_homes
from tidl_logparse.views.summary import summary
from tidl_logparse.views.verdict import diagnosis, headline, run_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tidl_logparse.accuracy.result import Simulation

_PLOTS: "dict[Callable[..., Axes], tuple[str, ...]]" = {
    plot.time: ("macs", "est_time_us", "device_time_us", "rough_time_us", "bound"),
    plot.macs: ("macs",),
    plot.roofline: ("macs", "est_time_us", "est_peak_share"),
    plot.memory: ("out_bytes", "live_bytes", "weight_bytes"),
    plot.placement: ("out_bytes", "memory_space"),
    plot.precision: ("element_type", "range_min", "range_max"),
    plot.memrecs: (),
}
"""Each plot, with the figures that it draws."""
_MOST_LEGIBLE_LAYERS = 1000
_VERDICTS = {
    Verdict.PC_ONLY: "runs on a PC only",
    Verdict.ARM_ONLY: "runs on the Arm only",
    Verdict.NOT_A_COMPILE: "not a compile",
}
_TILES = ("device_time_us", "est_time_us", "macs", "layers", "subgraphs", "arm_nodes", "peak_live_bytes")
_NOT_FOR_A_PAGE = re.compile(
    r'(?s)\A.*?(?=<svg)|<metadata>.*?</metadata>|<!--.*?-->|<title>[^<]*</title>|(?<=<g) id="[^"]*"'
)
"""Ids would repeat from one plot to the next. Text never matches, since its `<` is escaped."""


class _Plot(NamedTuple):
    description: str
    svg: Markup
    has_columns: bool
    figures: tuple[str, ...]


def report_html(
    run: Run,
    baseline: Run | None = None,
    simulation: "Simulation | None" = None,
    of_baseline: "Simulation | None" = None,
) -> str:
    network = run.network
    plots, left_out = _plots(run, baseline)
    has_advice = run.verdict is not Verdict.FAILED and find_advice(run)
    totals = {RUNS[name]: value for name in _TILES if (value := getattr(run.overview, name)) is not None}
    difference = diff(baseline, run) if baseline else None
    html = fill(
        "report.html",
        name=run_name(run),
        verdict=_VERDICTS.get(run.verdict, run.verdict.value),
        tone=headline(run).tone,
        overview=run.overview,
        findings=diagnosis(run, everything=True, is_public=True),
        build=list(_build(run)),
        advice=_without(speed_advice(run), "Time") if has_advice else None,
        tiles=[(column.title, column.show(value)) for column, value in totals.items() if network.layers],
        totals=_without(summary(run), "", "Advice"),
        changes=changes(difference, simulations=[of_baseline, simulation] if of_baseline and simulation else ())
        if difference
        else None,
        baseline_name=wording.short_names(network.name, baseline.network.name)[1] if baseline else None,
        precision=asked_against_got(run) if len(run.requests) else None,
        accuracy=simulated(simulation, everything=True) if simulation else None,
        error_plot=_error_plot(run, simulation) if simulation else None,
        plots=plots,
        left_out=left_out,
        graph=_graph(run) if network.is_linked else None,
        layers=layer_table(run, baseline, difference, rows_of(simulation.errors) if simulation else [])
        if network.layers
        else None,
        version=metadata.version("tidl-logparse"),
    )
    return without_homes(html)


def _build(run: Run) -> Iterator[str]:
    """What TI's support asks for first."""
    settings, method, model = run.settings, method_of(run), run.files.model
    opset = settings.text("opset_version") or (model and model.record.versions and model.record.versions[0])
    facts = {
        "firmware {}": settings.text("firmware_version"),
        "opset {}": opset,
        "{} quantisation": method.style,
        "{}": method.calibration,
        "calibration_frames {}": method.frames,
        "calibration_iterations {}": method.iterations,
    }
    return (text.format(value) for text, value in facts.items() if value)


def _without(page: Page, *labels: str) -> Page:
    return replace(page, sections=[section for section in page.sections if section.label not in labels])


def _inline(svg: bytes) -> Markup:
    return Markup(_NOT_FOR_A_PAGE.sub("", svg.decode()))


def _error_plot(run: Run, simulation: "Simulation") -> Markup:
    return _inline(render(partial(plot.error, run, simulation.errors, culprits=simulation.culprits), "svg"))


def _plots(run: Run, baseline: Run | None) -> tuple[list[_Plot], list[str]]:
    """Each plot that the run has the figures for, with the baseline if possible; and why the others are missing."""
    plots: list[_Plot] = []
    left_out: list[str] = []
    if not run.network.layers and run.memrecs.empty:
        return plots, left_out
    baselines_to_try = [baseline, None] if baseline else [None]
    for kind, figures in _PLOTS.items():
        for tried in baselines_to_try:
            try:
                picture = render(partial(kind, run, baseline=tried), "svg")
            except CannotAnswerError as error:
                # A page that is passed on should not show the user's folders.
                reason = str(error).replace(*_names(tried or run), 1).replace(*_names(run), 1)
                left_out.append(f"The {kind.__name__} plot {'has no baseline' if tried else 'is left out'}. {reason}")
                continue
            description = (kind.__doc__ or "").partition("\n")[0]
            plots.append(_Plot(description, _inline(picture), kind is not plot.roofline, figures))
            break
    return plots, left_out


def _names(run: Run) -> tuple[str, str]:
    return f"{run.overview.name} ", f"{run_name(run)} "


def _graph(run: Run) -> Markup | str:
    """The picture, or why there is none."""
    layers = run.network.layers
    if len(layers) > _MOST_LEGIBLE_LAYERS:
        return f"With {len(layers):,} layers, the graph would not be legible. `plot graph` draws any part of it."
    try:
        return _inline(draw_graph(run, layers, "svg"))
    except CannotAnswerError as error:
        return str(error)
