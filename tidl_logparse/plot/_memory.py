"""Where memory goes."""

from itertools import accumulate, compress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tidl_logparse import wording
from tidl_logparse.comparison.sides import last_memrecs
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.log.executions import FINAL_FIRST
from tidl_logparse.network.network import GET_LAYERS, Network
from tidl_logparse.plot import _canvas as canvas
from tidl_logparse.plot._canvas import (
    BASELINE,
    FLOAT,
    IN_DDR,
    IN_L2,
    INK,
    NOT_KNOWN,
    ORDINARY,
    WEIGHTS,
    axes,
    finish,
    legend_label,
    taking_paths,
)
from tidl_logparse.plot._layer_axis import LayerAxis, Series
from tidl_logparse.run import Run
from tidl_logparse.tables.schema import BUFFERS, MEMRECS, Row

_MIB = 1 << 20
_SPACES = {"L2": IN_L2, "MSMC": ORDINARY, "DDR": IN_DDR}
_LEAST_RECORD_SHARE = 0.005
_FARTHEST_BUDGET = 8
"""A line at more times the largest output would flatten the bars."""


def _sized(run: Run, baseline: Run | None = None) -> tuple[LayerAxis, list[str]]:
    """An axis with a size for every tensor, and notes of what that assumed."""
    notes = ["Sizes are a lower bound, without padding."]
    runs = []
    sides = [(run, ""), (baseline, " in the baseline")] if baseline else [(run, "")]
    for one_run, whose in sides:
        network = one_run.network
        unknown = sum(layer.element_type is None and not layer.is_output for layer in network.layers)
        bits = one_run.overview.assumed_bits or (network.tensor_bits if network.tensor_bits in (16, 32) else 8)
        runs.append(one_run.with_bits(bits) if unknown else one_run)
        if unknown:
            notes.append(f"An estimate: {bits} bits are assumed for {unknown:,} tensors{whose}.")
    axis = LayerAxis(*runs)
    axis.require("shapes of layers", GET_LAYERS, "out_bytes")
    return axis, notes


def _in_mib(value: float) -> str:
    return wording.size(value * _MIB)


def _on_chip_memory(ax: Axes, network: Network, highest_mib: float) -> list[str]:
    """Draws its size, or gives a note."""
    if not (budget := network.target.room_bytes):
        return []
    if budget / _MIB > _FARTHEST_BUDGET * highest_mib:
        return [f"The MSMC budget of {wording.size(budget)} lies far above the plot."]
    ax.axhline(budget / _MIB, color=INK, linestyle="--", linewidth=1, label=f"MSMC budget, {wording.size(budget)}")
    return []


@taking_paths
def memory(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Each layer's output and weights, and all the activations that are alive while it runs."""
    axis, notes = _sized(run, baseline)
    sides = [(0, ORDINARY, INK), (1, BASELINE, BASELINE)][: len(axis.networks)]
    outputs = [
        Series(axis.legend(side, "output"), axis.values("out_bytes", side) / _MIB, fill) for side, fill, _ in sides
    ]
    ax = axes(ax)
    axis.side_by_side(ax, outputs)
    for side, _, colour in sides:
        live = axis.values("live_bytes", side) / _MIB
        known = ~np.isnan(live)
        label = legend_label(axis.legend(side, "all live activations"))
        ax.step(axis.x[known], live[known], where="mid", color=colour, linewidth=1, label=label)
    network = axis.networks[0]
    weights = [(network.weight_bytes_of(layer) if layer else None) or np.nan for layer in axis.layers()]
    axis.dots(ax, Series(axis.legend(0, "weights"), np.array(weights) / _MIB, WEIGHTS))
    notes += _on_chip_memory(ax, network, ax.get_ylim()[1])
    ax.set_ylabel("MiB")
    axis.name_largest(ax, outputs[0].values, _in_mib)
    if not np.isnan(live := axis.values("live_bytes")).all():
        notes.insert(0, f"The peak is {wording.size(np.nanmax(live))}, at {axis.name(int(np.nanargmax(live)))}.")
    return finish(ax, f"Memory per layer: {axis.names[0]}", *notes)


@taking_paths
def placement(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Each layer's output by the memory space that it ends in, against the on-chip budget."""
    LayerAxis(run, baseline).require("memory space of any output", BUFFERS.origin, "memory_space")
    axis, notes = _sized(run, baseline)
    sizes = axis.values("out_bytes") / _MIB
    spaces, spaces_there = (
        np.array([getattr(place[side], "memory_space", None) or "not given" for place in axis.places])
        for side in (0, 1)
    )
    ax = axes(ax)
    for space in sorted(set(spaces)):
        axis.bars(ax, Series(space, np.where(spaces == space, sizes, np.nan), _SPACES.get(space, NOT_KNOWN)))
    if baseline:
        in_ddr = np.where(spaces_there == "DDR", axis.values("out_bytes", 1) / _MIB, np.nan)
        axis.dots(ax, Series(axis.legend(1, "in DDR"), in_ddr, BASELINE))
    notes += _on_chip_memory(ax, run.network, np.nanmax(sizes))
    axis.label(ax)
    ax.set_ylabel("MiB")
    axis.name_largest(ax, np.where(spaces == "DDR", sizes, np.nan), _in_mib)
    return finish(ax, f"Where outputs lie: {axis.names[0]}", "The largest outputs in DDR are named.", *notes)


@taking_paths
def lifetimes(run: Run, ax: Axes | None = None) -> Axes:
    """A bar per tensor, from the step that makes it to the last that reads it."""
    axis, notes = _sized(run)
    axis.require("links between layers", GET_LAYERS, "live_bytes")
    subgraphs = axis.networks[0].subgraphs
    # Subgraphs run one after another, and each counts its steps from 0.
    starts = accumulate((len(subgraph.layers) for subgraph in subgraphs), initial=0)
    start = {subgraph.number: first for subgraph, first in zip(subgraphs, starts, strict=False)}
    spans = [
        (start[subgraph.number] + life.first_use, start[subgraph.number] + life.last_use, life.producer)
        for subgraph in subgraphs
        for life in subgraph.lifetimes()
        if life.role != "constant" and life.first_use is not None and life.last_use is not None
    ]
    spans.sort(key=lambda span: span[0])
    live_at_steps = [
        (size, start[subgraph.number] + subgraph.steps[layer])
        for subgraph in subgraphs
        for layer, size in subgraph.live_bytes.items()
    ]
    peak_bytes, peak_step = max(live_at_steps, key=lambda pair: pair[0])
    firsts, lasts, sizes = np.array([(first, last, layer.out_bytes or 0) for first, last, layer in spans]).T
    at_peak = (firsts <= peak_step) & (peak_step <= lasts)
    ax = axes(ax)
    for label, colour, rows in (("other tensors", ORDINARY, ~at_peak), ("alive at the peak", INK, at_peak)):
        style = {"color": colour, "edgecolor": colour, "linewidth": 0.6, "label": label}
        ax.barh(np.flatnonzero(rows), (lasts - firsts + 1)[rows], left=firsts[rows] - 0.5, **style)  # type: ignore[arg-type]
    ax.set(xlabel="step, in execution order", ylabel="tensors, in the order that they are made")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    largest = [row for row in np.argsort(-sizes, kind="stable") if at_peak[row] and sizes[row]][: canvas.NAMED]
    texts = {
        row: f"{canvas.layer_label(axis.networks[0], spans[row][2])}: {wording.size(sizes[row])}" for row in largest
    }
    canvas.name_points(ax, [canvas.Named(firsts[row] - 0.5, row, text) for row, text in texts.items()])
    total = f"The peak is {wording.size(peak_bytes)}, at step {peak_step}."
    return finish(ax, f"Tensor lifetimes: {axis.names[0]}", total, *notes)


@taking_paths
def memrecs(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Memory records: the float pass beside the last fixed-point pass, or a baseline's last pass beside the run's."""
    names = canvas.network_names([run.network, baseline.network] if baseline else [run.network])
    sides = _memrec_sides(run, baseline, names)
    # Releases number the records differently.
    key = "role" if all(row["role"] for rows in sides.values() for row in rows) else "record"
    labels = {row[key]: f"{row['record']} {row['role'] or ''}" for rows in sides.values() for row in rows}

    def mib_by_label(rows: list[Row]) -> list[float]:
        return [sum(row["size_bytes"] for row in rows if row[key] == record) / _MIB for record in labels]

    sizes = np.array([mib_by_label(rows) for rows in sides.values()])
    is_small = sizes.max(axis=0) < _LEAST_RECORD_SHARE * sizes.max()
    ticks = list(compress(labels.values(), ~is_small))
    if is_small.any():
        ticks.append(f"the small ones together ({is_small.sum()})")
    ax = axes(ax, rows=len(ticks))
    height = 0.84 / len(sides)
    colours = (BASELINE if baseline else FLOAT, ORDINARY)[-len(sides) :]
    for index, (label, side_sizes, colour) in enumerate(zip(sides, sizes, colours, strict=True)):
        values = list(side_sizes[~is_small])
        if is_small.any():
            values.append(side_sizes[is_small].sum())
        places = np.arange(len(ticks)) + (index - (len(sides) - 1) / 2) * height
        bars = ax.barh(places, values, height, color=colour, label=legend_label(f"{label}: {_in_mib(sum(values))}"))
        ax.bar_label(bars, list(map(_in_mib, values)), fontsize=8, padding=2)
    ax.set_yticks(range(len(ticks)), list(map(canvas.plain, ticks)), fontsize=9)
    ax.set(xlabel="MiB", ylim=(len(ticks) - 0.4, -0.6))
    ax.margins(x=0.08)
    notes = []
    if any(rows[0]["pass_kind"] != "inference" for rows in sides.values()):
        notes.append("These records are of host emulation on the PC, not of the board.")
    if any(len(rows) > len(labels) for rows in sides.values()):
        notes.append("The subgraphs are summed.")
    return finish(ax, f"Memory records: {names[0]}", *notes)


def _memrec_sides(run: Run, baseline: Run | None, names: list[str]) -> dict[str, list[Row]]:
    if not baseline:
        passes = {"float": last_memrecs(run, ["float"]), "fixed point": last_memrecs(run, ["fixed"])}
        if all(passes.values()):
            return passes
    runs = [baseline, run] if baseline else [run]
    shared = [kind for kind in FINAL_FIRST if all(last_memrecs(one_run, [kind]) for one_run in runs)]
    sides = {}
    for one_run, name in zip(runs, reversed(names), strict=True):
        if not (rows := last_memrecs(one_run, [*shared, *FINAL_FIRST, "search"])):
            raise CannotAnswerError(f"{one_run.overview.name} has no memory records. {MEMRECS.origin}")
        sides[name if baseline else f"{rows[0]['pass_kind'] or 'last'} pass"] = rows
    return sides
