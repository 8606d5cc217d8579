"""Totals of the perf-sim CSVs. They come from each file's summary, since its rows are rounded."""

import re
from collections.abc import Iterator

from tidl_logparse.findings import Finding, finding
from tidl_logparse.network.layer import Subgraph

TIME_US = "total network time (us)"
DDR_MB = "ddr bw (mega bytes) : total"
RELEASE = "release version"

_ROUNDING_PER_ROW = 0.005


def figure(subgraph: Subgraph, name: str) -> float | None:
    text = subgraph.figures.get(name, "")
    return float(text) if re.fullmatch(r"\d{1,15}(\.\d*)?", text) else None


def total(subgraphs: list[Subgraph], name: str) -> float | None:
    """The sum over the subgraphs, if every one has the figure."""
    figures = [it for subgraph in subgraphs if (it := figure(subgraph, name)) is not None]
    return round(sum(figures), 2) if figures and len(figures) == len(subgraphs) else None


def check(subgraph: Subgraph, source: str) -> Iterator[Finding]:
    times = [layer.cost.est_time_us for layer in subgraph.layers if layer.cost]
    printed = figure(subgraph, TIME_US)
    if times and printed is None:
        yield finding("table-cut", "The perf-sim CSV lacks its summary, and so its totals", source)
    elif printed is not None and abs(sum(times) - printed) > _ROUNDING_PER_ROW * (len(times) + 2) + 1e-6 * printed:
        message = f"The perf-sim rows add up to {sum(times):,.2f} µs, but the summary says {printed:,.2f}"
        yield finding("total-mismatch", message, source)
