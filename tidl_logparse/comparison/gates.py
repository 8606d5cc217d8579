"""May CI pass? A limit that the input cannot answer fails, and so does one on a figure that a self-check doubts."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Literal, NamedTuple

from tidl_grammars.files.perfsim import TI_MEGABYTE
from tidl_logparse import wording
from tidl_logparse.comparison.board import broken_binaries, missing_binaries
from tidl_logparse.errors import CannotAnswerError, ReadError
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.run import Run

Totals = Mapping[str, Any]
"""The fields of an overview, from a run or from a saved summary."""


class _Figure(NamedTuple):
    short_name: str
    field: str
    label: str
    show: Callable[[float], str]
    source: str
    unit: int = 1


_WITH_LAYERS = "net.bin, or a log with every subgraph's layer table"
_FIGURES = {
    "macs": _Figure("macs", "macs", "MACs", wording.macs, _WITH_LAYERS),
    "est_time_us": _Figure("time", "est_time_us", "Estimated time", wording.duration, "net.bin"),
    "ddr_bytes": _Figure(
        "ddr", "est_ddr_traffic_mb", "Estimated DDR traffic", "{:,.0f} bytes".format, "the perf-sim CSV", TI_MEGABYTE
    ),
    "subgraphs": _Figure("subgraphs", "subgraphs", "Subgraphs", wording.cell, "the artifacts folder"),
    "arm_nodes": _Figure(
        "arm-nodes", "arm_nodes", "Nodes on the Arm", wording.cell, "the runtime's log from its start"
    ),
}


@dataclass(frozen=True)
class Gate:
    metric: str
    status: Literal["passed", "failed", "skipped"]
    message: str
    value: float | None = None
    limit: float | None = None
    baseline: float | None = None
    growth_percent: float | None = None

    @classmethod
    def of(cls, metric: str, passed: bool, message: str) -> "Gate":
        return cls(metric, "passed" if passed else "failed", message)


def parse_growth(texts: Sequence[str]) -> dict[str | None, float]:
    """Percent by metric; None stands for all the others."""
    metrics = {figure.short_name: metric for metric, figure in _FIGURES.items()}
    limits: dict[str | None, float] = {}
    for part in (part for text in texts for part in re.split(r",(?![0-9]+ *%? *$)", text)):
        name, _, number = part.lower().replace(" ", "").rpartition("=")
        if not re.fullmatch(r"\+?([0-9]{1,9}\.?[0-9]*|\.[0-9]+)(e-?[0-9])?%?", number) or name not in ("", *metrics):
            names = wording.listed(own.short_name for own in _FIGURES.values())
            raise CannotAnswerError(f"--max-growth takes 5, 5% or time=2, not {part!r}. The figures are {names}.")
        limits[metrics.get(name)] = float(number.rstrip("%"))
    return limits


def saved_summary(text: str, source: str, compiles: int) -> Totals:
    """`compiles` is how many are to be compared with it."""
    try:
        totals = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ReadError(f"{source}: a damaged JSON file: {error}") from error
    figures = [totals.get(own.field) or 0 for own in _FIGURES.values()]
    if "verdict" not in totals or not all(type(own) in (int, float) and 0 <= own < 1e30 for own in figures):
        raise ReadError(f"{source}: this JSON file was not written by `summary --json`")
    if compiles > 1 and _has_finding(totals, "several-compiles"):
        raise CannotAnswerError(f"{source} holds only the last of several compiles. Give their log as the baseline.")
    return dict(totals)


def _has_finding(summary: Totals, code: str) -> bool:
    findings = summary.get("findings")
    return isinstance(findings, list) and any(isinstance(own, dict) and own.get("code") == code for own in findings)


def check(
    run: Run, limits: Mapping[str, float | None], baseline: Totals | None, growth: Mapping[str | None, float]
) -> Iterator[Gate]:
    """`limits` are by metric. Against a baseline, every figure is gated on its growth."""
    verdict = f"The verdict is {run.verdict}: {run.overview.verdict_reason}."
    yield Gate.of("verdict", run.verdict is Verdict.COMPILED, f"{verdict} {run.overview.first_error or ''}".strip())
    if run.verdict is Verdict.COMPILED:
        yield from _despite_the_verdict(run)
    for metric, limit in limits.items():
        if limit is not None:
            yield _held_to(run, metric, limit, f"the limit of {_FIGURES[metric].show(limit)}")
    if baseline is None:
        return
    if baseline.get("macs") is baseline.get("est_time_us") is None:
        yield Gate("baseline", "failed", f"The baseline gives neither MACs nor a time. Add {_WITH_LAYERS}.")
    yield from (_growth(run, metric, baseline, growth) for metric in _FIGURES)


def _despite_the_verdict(run: Run) -> Iterator[Gate]:
    """The verdict tells only how the compile in the log ended."""
    if broken := broken_binaries(run):
        yield from (Gate("files", "failed", f"A board cannot load these files. {own.message}.") for own in broken)
    elif missing := missing_binaries(run):
        yield from (Gate("files", "skipped", f"{own.message}. A board needs that file.") for own in missing)
    if died := [own for own in run.all_findings if (own.kind.phase, own.kind.effect) == ("setup", "aborts")]:
        yield Gate("set_up", "failed", f"A program died in set-up, perhaps another compile: {died[0].message}")


def _value(totals: Totals, figure: _Figure) -> float | None:
    value: float | None = totals.get(figure.field)
    return round(value * figure.unit) if value and figure.unit > 1 else value


def _held_to(run: Run, metric: str, limit: float, what: str, steps: str | None = None) -> Gate:
    figure = _FIGURES[metric]
    if (value := _value(vars(run.overview), figure)) is None:
        message = f"{figure.label}: not in this input, and so not known to keep {what}. Add {figure.source}."
        return Gate(metric, "failed", message, None, limit if isfinite(limit) else None)
    doubts = [finding.message for finding in run.all_findings if figure.field in finding.kind.doubts]
    message = f"{figure.label}: {steps or figure.show(value)}, {'within' if value <= limit else 'over'} {what}."
    message += "".join(f" But the figure may be wrong. {doubt}." for doubt in doubts[:1] if value <= limit)
    return Gate(metric, "passed" if value <= limit and not doubts else "failed", message, value, limit)


def _growth(run: Run, metric: str, baseline: Totals, growth: Mapping[str | None, float]) -> Gate:
    figure, percent = _FIGURES[metric], growth.get(metric, growth.get(None, 0))
    before, value = _value(baseline, figure), _value(vars(run.overview), figure)
    if before is None:
        known = "" if value is None else f" This run has {figure.show(value)}."
        message = f"{figure.label}: not compared, because the baseline lacks the figure.{known} Add {figure.source}."
        # A limit that was given for this very figure is never waived.
        return Gate(metric, "failed" if metric in growth else "skipped", message, value)
    steps, change = None, None
    if value is not None:
        show = wording.cell if value != before and figure.show(value) == figure.show(before) else figure.show
        steps = f"{show(before)} → {show(value)}" + f" ({wording.growth(before, value)})" * bool(before)
        change = round(100 * (value - before) / before, 6) if before else None
    what = f"the limit of +{percent:g} %" + f" on the baseline's {figure.show(before)}" * (value is None)
    gate = _held_to(run, metric, round(before * (100 + percent) / 100, 6), what, steps)
    if gate.status == "passed" and figure.field in str(baseline.get("doubted")):
        gate = replace(gate, status="failed", message=f"{gate.message} But a self-check doubts the baseline's figure.")
    return replace(gate, baseline=before, growth_percent=change)
