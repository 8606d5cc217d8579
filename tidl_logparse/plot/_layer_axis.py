"""An x axis of layers in the order of the table, with a baseline's layers beside their partners."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from tidl_logparse.analysis.links import Links
from tidl_logparse.analysis.pairing import pair_layers
from tidl_logparse.plot._canvas import GREY, NAMED, layer_label, legend_label, name_points
from tidl_logparse.run import Run
from tidl_logparse.tables.schema import LAYERS, Row
from tidl_logparse.views.formats import layer_number

Values = NDArray[np.float64]
"""One per place on the axis; NaN where there is none."""

_MOST_SIDE_BY_SIDE = 200


@dataclass(frozen=True)
class Series:
    label: str
    values: Values
    colour: str


class LayerAxis:
    def __init__(self, run: Run, baseline: Run | None = None) -> None:
        for it in filter(None, (run, baseline)):
            if it.layers.empty:
                raise ValueError(f"{it.overview.name} has no layers; {LAYERS.origin}")
        links = Links(run.layers)
        self.places = _aligned(links, Links(baseline.layers)) if baseline else [(row, {}) for row in links.rows]
        self.x = np.arange(len(self.places))
        self._several = run.layers["subgraph"].nunique() > 1

    def values(self, column: str, *, of_baseline: bool = False) -> Values:
        return np.array([place[of_baseline].get(column) for place in self.places], dtype=float)

    def name(self, at: int) -> str:
        own, other = self.places[at]
        return layer_label(own or other, self._several)

    def label(self, ax: Axes) -> None:
        def tick(x: float, _: int | None) -> str:
            layer = self.places[int(x)][0] if x == int(x) and 0 <= x < len(self.places) else {}
            return layer_number(layer, self._several) if layer else ""

        margin = 0.7 + len(self.places) / 200
        ax.set_xlim(-margin, len(self.places) - 1 + margin)
        ax.xaxis.set_major_locator(MaxNLocator(14, integer=True, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(FuncFormatter(tick))
        ax.set_xlabel("subgraph:layer" if self._several else "layer")
        subgraphs = [(at, own["subgraph"]) for at, (own, _) in enumerate(self.places) if own]
        for (_, before), (at, after) in pairwise(subgraphs):
            if before != after:
                ax.axvline(at - 0.5, color=GREY, linewidth=0.8, linestyle=":")

    def bars(
        self, ax: Axes, series: Series, offset: float = 0, width: float = 0.8, bottom: Values | None = None
    ) -> None:
        shown = ~np.isnan(series.values)
        if shown.any():
            # An edge keeps a bar visible when it is thinner than a pixel.
            edge = 0.5 if len(self.places) > _MOST_SIDE_BY_SIDE else 0
            ax.bar(
                self.x[shown] + offset,
                series.values[shown],
                width,
                bottom=None if bottom is None else bottom[shown],
                color=series.colour,
                edgecolor=series.colour,
                linewidth=edge,
                label=legend_label(series.label),
            )

    def dots(self, ax: Axes, series: Series) -> None:
        size = 4 if len(self.places) <= _MOST_SIDE_BY_SIDE else 1.5
        ax.plot(self.x, series.values, "o", color=series.colour, markersize=size, label=legend_label(series.label))

    def side_by_side(self, ax: Axes, series: Sequence[Series]) -> None:
        """Where there is no room for more bars, the other series are dots."""
        fitting = len(series) if len(self.places) <= _MOST_SIDE_BY_SIDE else 1
        width = 0.84 / fitting
        for at, it in enumerate(series[:fitting]):
            self.bars(ax, it, (at - (fitting - 1) / 2) * width, width)
        for it in series[fitting:]:
            self.dots(ax, it)

    def name_largest(self, ax: Axes, values: Values, show: Callable[[float], str]) -> None:
        largest = [at for at in np.argsort(-values, kind="stable")[:NAMED] if values[at] > 0]
        name_points(ax, [(at, values[at], f"{self.name(at)}: {show(values[at])}") for at in largest])


def _aligned(links: Links, baseline: Links) -> list[tuple[Row, Row]]:
    """A layer that only the baseline has follows the one before it there."""
    partner = pair_layers(links, baseline)
    own_place = {other: own for own, other in partner.items()}
    after = defaultdict(list)
    last = -1
    for at, row in enumerate(baseline.rows):
        last = own_place.get(at, last)
        if at not in own_place:
            after[last].append(row)
    places: list[tuple[Row, Row]] = [({}, row) for row in after[-1]]
    for at, row in enumerate(links.rows):
        places += [(row, baseline.rows[partner[at]] if at in partner else {}), *(({}, it) for it in after[at])]
    return places
