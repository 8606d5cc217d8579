"""Widths, ranges and errors along the network."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tidl_logparse.accuracy.culprits import of_traces
from tidl_logparse.accuracy.suggestion import Suggestion, worth_choosing
from tidl_logparse.accuracy.tensor_errors import layers_in
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.plot._canvas import (
    BASELINE,
    FLOAT,
    INK,
    NAMED,
    ORDINARY,
    SIXTEEN_BITS,
    Named,
    anchor,
    axes,
    finish,
    name_points,
    plain,
    tail,
    taking_paths,
)
from tidl_logparse.plot._layer_axis import LayerAxis, Series, Values
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.wording import counted, share, span

if TYPE_CHECKING:
    from tidl_logparse.accuracy.result import Simulation

_WIDTHS = {
    8: ("8 bits", ORDINARY),
    16: ("16 bits", SIXTEEN_BITS),
    32: ("32 bits or float", FLOAT),
    64: ("64 bits", INK),
}
_MOST_LISTED = 12
_ROLES = {
    "tried": ("o", 5, ORDINARY),
    "over the budget": ("o", 5, SIXTEEN_BITS),
    "as built": ("s", 8, BASELINE),
    "suggested": ("*", 15, INK),
}


@taking_paths
def precision(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Each output's range of real values, coloured by its width; or the widths alone, if no file gives ranges."""
    axis = LayerAxis(run, baseline)
    axis.require("widths", "Add the artifacts folder.", "element_type")
    bits, low, high = _widths(axis, 0), axis.values("range_min"), axis.values("range_max")
    if len(known := np.flatnonzero(bits > 0)) <= _MOST_LISTED and not axis.networks[0].has_widths:
        return _few_widths(axes(ax, rows=len(known)), axis, {int(at): int(bits[at]) for at in known})
    has_ranges = bool((high > low).any())
    if not has_ranges:
        low, high = np.zeros_like(bits), bits
    ax = axes(ax)
    for width, (label, colour) in _WIDTHS.items():
        axis.bars(ax, Series(label, np.where(bits == width, high - low, np.nan), colour), bottom=low)
    if baseline:
        differs = np.abs(bits - _widths(axis, 1)) > 0
        axis.dots(ax, Series(axis.legend(1, "another width"), np.where(differs, high, np.nan), BASELINE))
    axis.label(ax)
    if not has_ranges:
        ax.set(ylabel="bits", yticks=[8, 16, 32])
        return finish(ax, f"Width of each output: {axis.names[0]}", "No file gives the ranges of the outputs.")
    ax.use_sticky_edges = False
    ax.set_yscale("symlog", linthresh=1)
    ax.autoscale_view(scalex=False)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylabel("real value, as calibrated")
    computes = np.array([bool(layer and layer.computes) for layer in axis.layers()])
    spans = np.where(computes & (bits < 32), high - low, np.nan)
    widest = [at for at in np.argsort(-spans, kind="stable")[:NAMED] if spans[at] > 0]
    name_points(ax, [axis.named(at, high[at], f"{low[at]:.3g} to {high[at]:.3g}") for at in widest])
    note = "The widest ranges are named. At one width, a wider range means a coarser step."
    return finish(ax, f"Width and range of each output: {axis.names[0]}", note)


def _widths(axis: LayerAxis, side: int) -> Values:
    return np.array([layer and layer.bits for layer in axis.layers(side)], dtype=float)


def _few_widths(ax: Axes, axis: LayerAxis, widths: dict[int, int]) -> Axes:
    """A console log gives the widths of only the inputs and the outputs."""
    ax.barh(range(len(widths)), [*widths.values()], color=[_WIDTHS.get(bits, ("", INK))[1] for bits in widths.values()])
    ax.set_yticks(range(len(widths)), [plain(axis.name(at)) for at in widths])
    ax.set(xlabel="bits", xticks=[8, 16, 32], ylim=(len(widths) - 0.4, -0.6))
    note = f"This input gives the width of only {counted(len(widths), 'tensor')}. Add net.bin to get all."
    return finish(ax, f"Known widths: {axis.names[0]}", note)


@taking_paths
def error(run: Run, errors: pd.DataFrame, ax: Axes | None = None, *, culprits: pd.DataFrame | None = None) -> Axes:
    """The SQNR of each tensor, from `compare_traces` or a simulation. A simulation also has better `culprits`."""
    axis = LayerAxis(run)
    [network] = axis.networks
    place = {layer: at for at, layer in enumerate(network.layers)}
    sqnr = np.full(len(place), np.nan)
    sqnr[[place[layer] for layer in layers_in(errors, network)]] = errors["sqnr_db"].to_numpy(float, na_value=np.nan)
    shown = np.isfinite(sqnr)
    if not shown.any():
        raise CannotAnswerError("No tensor has a measured error. `precision --traces` says why.")
    ax = axes(ax)
    ax.plot(axis.x[shown], sqnr[shown], color=ORDINARY, linewidth=1)
    links = [f"#{anchor(layer)}" for layer, is_shown in zip(network.layers, shown, strict=True) if is_shown]
    ax.scatter(axis.x[shown], sqnr[shown], 12, ORDINARY).set_urls(links)
    if culprits is None:
        culprits = of_traces(network, errors)
    named = culprits.drop_duplicates(["subgraph", "layer"]).head(NAMED)
    if worst := {place[layer]: cause for layer, cause in zip(layers_in(named, network), named["cause"], strict=True)}:
        ax.plot(list(worst), sqnr[list(worst)], "v", color=INK, markersize=9, label="adds the most noise")
    axis.label(ax)
    ax.set_ylabel("SQNR against float (dB)")
    name_points(ax, [axis.named(at, sqnr[at], cause) for at, cause in worst.items()])
    left_out = len(errors) - int(shown.sum())
    note = f"Left out, because they are exact or cannot be compared: {counted(left_out, 'tensor')}." if left_out else ""
    return finish(ax, f"Quantisation error: {axis.names[0]}", "Higher is better; each bit is worth 6 dB.", note)


def tried(suggestion: Suggestion, ax: Axes | None = None) -> Axes:
    """The SQNR of each compile that a search simulated, against its share of MACs in 16 bits."""
    if (trials := suggestion.tried) is None:
        raise CannotAnswerError("Nothing was tried. Give `suggest` the model and some frames.")
    ax = axes(ax)
    for role, (marker, size, colour) in _ROLES.items():
        of_role = trials[trials["role"] == role]
        if len(of_role):
            ax.plot(
                100 * of_role["mac_share"], of_role["mean_sqnr_db"], marker, markersize=size, color=colour, label=role
            )
    ax.set(xlabel="MACs in 16 bits (%)", ylabel="mean SQNR of the outputs (dB)")
    ax.margins(y=0.08)
    best = worth_choosing(trials).query("role == 'suggested' or (role != 'as built' and not 0 < mac_share < 0.99)")
    name_points(ax, [Named(100 * row["mac_share"], row["mean_sqnr_db"], row["options"]) for row in rows_of(best)])
    return finish(ax, "Accuracy against cost", "Simulated over all frames. Higher and further left is better.")


def values(result: "Simulation", name: str, ax: Axes | None = None) -> Axes:
    """A histogram of one tensor's values in float and in fixed point, with its calibrated range."""
    exact, fixed, (low, high) = result.values_of(name)
    ax = axes(ax)
    edges = np.histogram_bin_edges([exact.min(), exact.max(), fixed.min(), fixed.max(), low, high], 100).tolist()
    ax.hist(exact.ravel(), edges, color=FLOAT, label="float")
    ax.hist(fixed.ravel(), edges, color=ORDINARY, histtype="step", label="fixed point")
    ax.axvline(low, color=INK, linestyle="--", linewidth=1, label=f"calibrated range, {span(low, high)}")
    ax.axvline(high, color=INK, linestyle="--", linewidth=1)
    ax.set(xlabel="real value", ylabel="values", yscale="log")
    outside = share(float(np.mean((exact < low) | (exact > high))))
    note = f"Simulated on {counted(len(exact), 'frame')}. In float, {outside} of the values lie outside the range."
    return finish(ax, f"Values of {tail(name)}", note)
