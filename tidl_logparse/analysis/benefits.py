"""What speaks for making a layer 16-bit, from the best evidence at hand."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

import pandas as pd

from tidl_logparse.analysis.links import Links
from tidl_logparse.analysis.traces import loss_in_words
from tidl_logparse.knowledge.layer_types import CONVOLUTION, TRUE_MACS
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of

TRACES = "traces"
SEARCH = "impact factors"
RISK = "risk signs"

_WEIGHT_ERROR = 0.05
_WIDE_RANGE = 4


@dataclass(frozen=True)
class Benefit:
    at: int
    amount: float
    evidence: str
    reason: str
    widens: str = "output"


def benefits(run: Run, links: Links, errors: pd.DataFrame | None) -> list[Benefit]:
    if errors is not None:
        return list(_measured(links, errors))
    if run.layers["impact_factor"].notna().any():
        factors = ((at, row["impact_factor"] or 0) for at, row in enumerate(links.rows))
        return [Benefit(at, factor, SEARCH, f"impact factor {factor:.3g}") for at, factor in factors if factor > 0]
    signs = defaultdict(list)
    for sign in (*_weight_errors(run, links), *_wide_ranges(links), *_end_convolutions(links)):
        signs[sign.at].append(sign)
    return [
        Benefit(at, sum(it.amount for it in found), RISK, "; ".join(it.reason for it in found), found[-1].widens)
        for at, found in signs.items()
    ]


def _positions(links: Links) -> dict[tuple[int, int], int]:
    return {(row["subgraph"], row["layer"]): at for at, row in enumerate(links.rows)}


def _measured(links: Links, errors: pd.DataFrame) -> Iterator[Benefit]:
    positions = _positions(links)
    for row in rows_of(errors):
        if (row["noise_added"] or 0) > 0 and (at := positions.get((row["subgraph"], row["layer"]))) is not None:
            yield Benefit(at, row["noise_added"], TRACES, loss_in_words(row))


def _weight_errors(run: Run, links: Links) -> Iterator[Benefit]:
    positions = _positions(links)
    # A layer's last array is its weights.
    arrays = {positions.get((row["subgraph"], row["layer"])): row for row in rows_of(run.param_errors)}
    for at, array in arrays.items():
        if at is not None and links.rows[at]["layer_type"] in TRUE_MACS and array["mean_magnitude"]:
            error = (array["mean_error"] or 0) / array["mean_magnitude"]
            if error >= _WEIGHT_ERROR:
                yield Benefit(at, error / _WEIGHT_ERROR, RISK, f"weights off by {error:.0%}", "weights")


def _wide_ranges(links: Links) -> Iterator[Benefit]:
    """A range far wider than the usual one means a coarse step, for values that are mostly of the usual size."""
    spans = {
        at: row["range_max"] - min(row["range_min"], 0)
        for at, row in enumerate(links.rows)
        if row["layer_type"] in TRUE_MACS and None not in (row["range_min"], row["range_max"])
    }
    usual = median(spans.values()) if spans else 0
    for at, span in spans.items():
        if usual > 0 and span >= _WIDE_RANGE * usual:
            yield Benefit(at, span / usual / _WIDE_RANGE, RISK, f"range {span / usual:.0f}× the median")


def _end_convolutions(links: Links) -> Iterator[Benefit]:
    """TI advises trying these first."""
    convolutions = [at for at, row in enumerate(links.rows) if row["layer_type"] == CONVOLUTION]
    for reason, neighbours, end in (("first convolution", links.readers, 0), ("last convolution", links.sources, -1)):
        beyond: set[int] = set()
        waiting = [it for at in convolutions for it in neighbours[at]]
        while waiting:
            if (at := waiting.pop()) not in beyond:
                beyond.add(at)
                waiting += neighbours[at]
        for at in convolutions:
            if at not in beyond and links.rows[at]["subgraph"] == links.rows[convolutions[end]]["subgraph"]:
                yield Benefit(at, 1, RISK, reason)
