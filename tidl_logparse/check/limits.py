"""Gates on figures: fixed limits, and growth over a baseline. A limit that the input cannot answer fails."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Literal, NamedTuple

from tidl_grammars.files.perfsim import TI_MEGABYTE
from tidl_logparse import wording
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.run import Run
from tidl_logparse.tables.overview import RUNS
from tidl_logparse.tables.schema import Column

Totals = Mapping[str, Any]
"""What `summary --json` gives, from a run or from a saved file."""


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


class Figure(NamedTuple):
    name: str
    """In --max-growth."""
    column: Column
    source: str
    """The input that gives it."""
    unit: int = 1

    def of(self, totals: Totals) -> float | None:
        value: float | None = totals.get(self.column.name)
        return round(value * self.unit) if value and self.unit > 1 else value


WITH_LAYERS = "net.bin, or a log with every subgraph's layer table"
_DDR_BYTES = replace(RUNS["est_ddr_traffic_mb"], show="{:,.0f} bytes".format)
FIGURES = {
    "macs": Figure("macs", RUNS["macs"], WITH_LAYERS),
    "est_time_us": Figure("time", RUNS["est_time_us"], "net.bin"),
    "ddr_bytes": Figure("ddr", _DDR_BYTES, "the perf-sim CSV", TI_MEGABYTE),
    "subgraphs": Figure("subgraphs", RUNS["subgraphs"], "the artifacts folder"),
    "arm_nodes": Figure("arm-nodes", RUNS["arm_nodes"], "the runtime's log from its start"),
}
"""By the gate's metric."""


def parse_growth(texts: Sequence[str]) -> dict[str | None, float]:
    """Percent by metric; None stands for all the others."""
    metrics = {figure.name: metric for metric, figure in FIGURES.items()}
    limits: dict[str | None, float] = {}
    for part in (part for text in texts for part in re.split(r",(?![0-9]+ *%? *$)", text)):
        name, _, number = part.lower().replace(" ", "").rpartition("=")
        if not re.fullmatch(r"\+?([0-9]{1,9}\.?[0-9]*|\.[0-9]+)(e-?[0-9])?%?", number) or name not in ("", *metrics):
            names = wording.listed(metrics)
            raise CannotAnswerError(f"--max-growth takes 5, 5% or time=2, not {part!r}. The figures are {names}.")
        limits[metrics.get(name)] = float(number.rstrip("%"))
    return limits


def fixed_limit(run: Run, metric: str, limit: float) -> Gate:
    """A limit on the time is meant for a board, so it is judged at the board's clock."""
    figure = FIGURES[metric]
    column = figure.column
    value = figure.of(vars(run.overview))
    shown = column.text(value)
    if metric == "est_time_us" and value is not None:
        on_the_board = run.timing.estimated.at(run.timing.board_clock_mhz)
        value = on_the_board.total_us
        shown = f"{column.text(value)} at {on_the_board.clock_mhz:,g} MHz"
        if run.overview.arm_nodes:
            shown += ", without the nodes on the Arm"
    return _held_to(run, metric, value, shown, limit, f"the limit of {column.show(limit)}")


def growth_limit(run: Run, metric: str, baseline: Totals, growth: Mapping[str | None, float]) -> Gate:
    figure = FIGURES[metric]
    column = figure.column
    percent = growth.get(metric, growth.get(None, 0))
    before, value = figure.of(baseline), figure.of(vars(run.overview))
    if before is None:
        known = "" if value is None else f" This run has {column.show(value)}."
        message = f"{column.title}: not compared, because the baseline lacks the figure.{known} Add {figure.source}."
        # A limit that was given for this very figure is never waived.
        return Gate(metric, "failed" if metric in growth else "skipped", message, value)
    what = f"the limit of +{percent:g} %"
    shown = ""
    change = None
    if value is None:
        what += f" on the baseline's {column.show(before)}"
    else:
        shown = " → ".join(wording.apart(column.show, before, value))
    if value is not None and before:
        shown += f" ({wording.growth(before, value)})"
        change = round(100 * (value - before) / before, 6)
    gate = _held_to(run, metric, value, shown, round(before * (100 + percent) / 100, 6), what)
    if gate.status == "passed" and column.name in str(baseline.get("doubted")):
        gate = replace(gate, status="failed", message=f"{gate.message} But a self-check doubts the baseline's figure.")
    return replace(gate, baseline=before, growth_percent=change)


def _held_to(run: Run, metric: str, value: float | None, shown: str, limit: float, what: str) -> Gate:
    figure = FIGURES[metric]
    title = figure.column.title
    if value is None:
        message = f"{title}: not in this input, and so not known to keep {what}. Add {figure.source}."
        return Gate(metric, "failed", message, None, limit if isfinite(limit) else None)
    if not value <= limit:
        return Gate(metric, "failed", f"{title}: {shown}, over {what}.", value, limit)
    message = f"{title}: {shown}, within {what}."
    for finding in run.all_findings:
        if figure.column.name in finding.kind.doubts:
            return Gate(metric, "failed", f"{message} But the figure may be wrong. {finding.message}.", value, limit)
    return Gate(metric, "passed", message, value, limit)
