"""An x axis of layers in the order of the table, with a baseline's layers beside their partners."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from tidl_logparse.comparison.pairing import pair_layers
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.plot._canvas import INK, NAMED, Named, anchor, layer_label, legend_label, name_points, network_names
from tidl_logparse.run import Run
from tidl_logparse.tables.layer_rows import rows_by_layer

Values = NDArray[np.float64]
"""One per place on the axis; NaN where there is none."""
Place = tuple[Layer | None, Layer | None]
"""The run's layer, and the baseline's."""

_MOST_SIDE_BY_SIDE = 200
_MOST_PATCHES = 400
"""More bars are drawn as one collection, which is many times as fast."""


@dataclass(frozen=True)
class Series:
    label: str
    values: Values
    colour: str


class LayerAxis:
    """Side 0 is the run, and side 1 its baseline."""

    def __init__(self, run: Run, baseline: Run | None = None) -> None:
        runs = [run, baseline] if baseline else [run]
        self.networks = [side.network for side in runs]
        self._rows = [rows_by_layer(side.network, side.timing) for side in runs]
        layers, *_ = [network.require_layers() for network in self.networks]
        self.names = network_names(self.networks)
        self.places: list[Place] = [(layer, None) for layer in layers]
        if baseline:
            partner = {layer: in_baseline for in_baseline, layer in pair_layers(baseline.network, run.network).items()}
            self.places = aligned(run.network, baseline.network, partner)
        self.x = np.arange(len(self.places))

    def require(self, what: str, advice: str, *columns: str) -> None:
        for network, rows in zip(self.networks, self._rows, strict=True):
            if all(row[column] is None for row in rows.values() for column in columns):
                raise CannotAnswerError(f"{network.name} gives no {what}. {advice}")

    def layers(self, side: int = 0) -> list[Layer | None]:
        return [place[side] for place in self.places]

    def values(self, column: str, side: int = 0) -> Values:
        cells = [self._rows[side][layer][column] if layer else None for layer in self.layers(side)]
        return np.array(cells, dtype=float)

    def legend(self, side: int, text: str) -> str:
        whose = self.names[side] if len(self.names) > 1 else ""
        return ": ".join(filter(None, (whose, text)))

    def name(self, index: int) -> str:
        return next(layer_label(self.networks[side], layer) for side, layer in enumerate(self.places[index]) if layer)

    def label(self, ax: Axes) -> None:
        def tick(x: float, _: int | None) -> str:
            layer = self.places[int(x)][0] if x == int(x) and 0 <= x < len(self.places) else None
            return self.networks[0].label(layer) if layer else ""

        margin = 0.7 + len(self.places) / 200
        ax.set_xlim(-margin, len(self.places) - 1 + margin)
        ax.xaxis.set_major_locator(MaxNLocator(14, integer=True, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(FuncFormatter(tick))
        ax.set_xlabel("subgraph:layer" if len(self.networks[0].subgraphs) > 1 else "layer")
        subgraphs = [(index, layer.subgraph) for index, (layer, _) in enumerate(self.places) if layer]
        for (_, before), (index, after) in pairwise(subgraphs):
            if before != after:
                ax.axvline(index - 0.5, color=INK, linewidth=0.8, linestyle=":")

    def bars(
        self, ax: Axes, series: Series, offset: float = 0, width: float = 0.8, bottom: Values | None = None
    ) -> None:
        shown = np.flatnonzero(~np.isnan(series.values))
        if not len(shown):
            return
        x = self.x[shown] + offset
        heights = series.values[shown]
        low = np.zeros_like(heights) if bottom is None else bottom[shown]
        links = [f"#{anchor_of(self.places[index])}" for index in shown]
        # An edge keeps a bar visible when it is thinner than a pixel.
        edge = 0.5 if len(self.places) > _MOST_SIDE_BY_SIDE else 0
        style: dict[str, Any] = {"edgecolor": series.colour, "linewidth": edge, "label": legend_label(series.label)}
        if len(self.places) <= _MOST_PATCHES:
            for bar, link in zip(ax.bar(x, heights, width, low, color=series.colour, **style), links, strict=True):
                bar.set(url=link, in_layout=False)
            return
        left, right, high = x - width / 2, x + width / 2, low + heights
        corners = np.array([(left, low), (left, high), (right, high), (right, low)]).transpose(2, 0, 1)
        bars = PolyCollection(list(corners), facecolor=series.colour, urls=links, in_layout=False, **style)
        bars.sticky_edges.y[:] = [0]
        ax.add_collection(bars)
        ax.autoscale_view()

    def dots(self, ax: Axes, series: Series) -> None:
        size = 4 if len(self.places) <= _MOST_SIDE_BY_SIDE else 1.5
        if not np.isnan(series.values).all():
            ax.plot(self.x, series.values, "o", color=series.colour, markersize=size, label=legend_label(series.label))

    def side_by_side(self, ax: Axes, all_series: Sequence[Series]) -> None:
        """Where there is no room for more bars, the other series are dots."""
        fitting = len(all_series) if len(self.places) <= _MOST_SIDE_BY_SIDE else 1
        width = 0.84 / fitting
        for index, series in enumerate(all_series[:fitting]):
            self.bars(ax, series, (index - (fitting - 1) / 2) * width, width)
        for series in all_series[fitting:]:
            self.dots(ax, series)
        self.label(ax)

    def name_largest(self, ax: Axes, values: Values, show: Callable[[float], str]) -> None:
        largest = [index for index in np.argsort(-values, kind="stable")[:NAMED] if values[index] > 0]
        name_points(ax, [self.named(index, values[index], show(values[index])) for index in largest])

    def named(self, index: int, y: float, remark: str) -> Named:
        return Named(index, y, f"{self.name(index)}: {remark}", anchor_of(self.places[index]))


def anchor_of(place: Place) -> str:
    return next(anchor(layer, only_in_baseline=bool(side)) for side, layer in enumerate(place) if layer)


def aligned(network: Network, baseline: Network, partner: dict[Layer, Layer]) -> list[Place]:
    """A layer that only the baseline has follows the one before it there."""
    in_run = {in_baseline: layer for layer, in_baseline in partner.items()}
    after: dict[Layer | None, list[Place]] = defaultdict(list)
    last = None
    for in_baseline in baseline.layers:
        if in_baseline in in_run:
            last = in_run[in_baseline]
        else:
            after[last].append((None, in_baseline))
    return after[None] + [place for layer in network.layers for place in ((layer, partner.get(layer)), *after[layer])]
