"""Widths, ranges and errors along the network."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tidl_logparse.analysis.traces import culprits, loss_in_words
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.plot._canvas import BLUE, GREY, INK, NAMED, RED, SKY, axes, finish, name_points, run_names
from tidl_logparse.plot._layer_axis import LayerAxis, Series
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.wording import counted

_WIDTHS = {8: ("8 bits", SKY), 16: ("16 bits", RED), 32: ("32 bits or float", GREY), 64: ("64 bits", INK)}


def precision(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Each output's range of real values, coloured by its width; or the widths alone, if no file gives ranges."""
    axis, (name, other) = LayerAxis(run, baseline), run_names(run, baseline)
    bits, bits_there = (
        np.array([bits_of(it[side].get("element_type")) for it in axis.places], float) for side in (0, 1)
    )
    for it, widths in ((run, bits), (baseline, bits_there)):
        if it and np.isnan(widths).all():
            raise ValueError(f"{it.overview.name} gives no widths; add the artifacts folder, with its graph file")
    low, high = axis.values("range_min"), axis.values("range_max")
    has_ranges = bool((high > low).any())
    if not has_ranges:
        low, high = np.zeros_like(bits), bits
    ax = axes(ax)
    for width, (label, colour) in _WIDTHS.items():
        series = Series(label, np.where(bits == width, high - low, np.nan), colour)
        axis.bars(ax, series, bottom=low)
    if baseline:
        axis.dots(ax, Series(f"another width in {other}", np.where(np.abs(bits - bits_there) > 0, high, np.nan), INK))
    axis.label(ax)
    if not has_ranges:
        ax.set(ylabel="bits", yticks=[8, 16, 32])
        return finish(ax, f"Width of each output: {name}", "The ranges are in the graph file, which this run lacks.")
    ax.set_yscale("symlog", linthresh=1)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylabel("real value, as calibrated")
    is_layer = np.array([bool(own.get("inputs")) for own, _ in axis.places])
    spans = np.where(is_layer & (bits < 32), high - low, np.nan)
    widest = [at for at in np.argsort(-spans, kind="stable")[:NAMED] if spans[at] > 0]
    name_points(ax, [(at, high[at], f"{axis.name(at)}: {low[at]:.3g} to {high[at]:.3g}") for at in widest])
    return finish(
        ax,
        f"Width and range of each output: {name}",
        "The widest ranges are named. At one width, a wider range is a coarser step.",
    )


def error(run: Run, errors: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The SQNR of each tensor, from `compare_traces`, with the layers that cause the error named."""
    axis = LayerAxis(run)
    places = {(own["subgraph"], own["layer"]): at for at, (own, _) in enumerate(axis.places)}
    sqnr = np.full(len(places), np.nan)
    for row in rows_of(errors):
        if (row["subgraph"], row["layer"]) not in places:
            raise ValueError(f"these errors are not those of {run.overview.name}")
        sqnr[places[row["subgraph"], row["layer"]]] = row["sqnr_db"]
    shown = np.isfinite(sqnr)
    if not shown.any():
        raise ValueError("no tensor has a measured error; `precision --traces` says why")
    ax = axes(ax)
    ax.plot(axis.x[shown], sqnr[shown], "o-", color=BLUE, markersize=3, linewidth=1)
    worst = [(places[it["subgraph"], it["layer"]], it) for it in culprits(errors, NAMED)]
    if worst:
        ax.plot(
            [at for at, _ in worst],
            [it["sqnr_db"] for _, it in worst],
            "v",
            color=RED,
            ms=9,
            label="adds the most noise",
        )
    axis.label(ax)
    ax.set_ylabel("SQNR against float (dB)")
    name_points(ax, [(at, it["sqnr_db"], f"{axis.name(at)}: {loss_in_words(it)}") for at, it in worst])
    left_out = len(errors) - int(shown.sum())
    note = f"Not drawn, being exact or without dumps: {counted(left_out, 'tensor')}." * bool(left_out)
    return finish(
        ax, f"Quantisation error: {run_names(run, None)[0]}", "Higher is better; each bit is worth 6 dB.", note
    )
