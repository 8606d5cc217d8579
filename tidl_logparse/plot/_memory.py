"""Where memory goes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tidl_logparse.analysis.comparison import diff
from tidl_logparse.analysis.states import last_pass
from tidl_logparse.plot._canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    NAMED,
    ORANGE,
    RED,
    SKY,
    axes,
    finish,
    legend_label,
    name_points,
    plain,
    run_names,
    tail,
)
from tidl_logparse.plot._layer_axis import LayerAxis, Series
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import BUFFERS, LAYERS, MEMRECS, Row
from tidl_logparse.views import formats

_MIB = 1 << 20
_SPACES = {"L2": GREEN, "MSMC": BLUE, "DDR": RED}
_LOWER_BOUND = "Sizes are a lower bound, without padding."


def _sized(run: Run) -> tuple[Run, str]:
    """The run with a size for every tensor, and a note of what that assumed."""
    layers = run.layers
    unknown = int((layers["element_type"].isna() & layers["data_id"].notna()).sum())
    bits = run.overview.assumed_bits or (run.overview.tensor_bits if run.overview.tensor_bits in (16, 32) else 8)
    sized = run.with_bits(bits) if unknown else run
    if sized.layers["out_bytes"].isna().all():
        raise ValueError(f"{run.overview.name} gives no shapes of layers; {LAYERS.origin}")
    return sized, f"An estimate: {bits} bits are assumed for {unknown:,} tensors of unknown type." * bool(unknown)


def _in_mib(value: float) -> str:
    return formats.size(value * _MIB)


def memory(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Each layer's output, and all the activations that are alive while it runs."""
    sized, assumed = _sized(run)
    other, assumed_there = _sized(baseline) if baseline else (None, "")
    axis, names = LayerAxis(sized, other), run_names(run, baseline)
    sides = [(False, BLUE, INK), (True, ORANGE, RED)][: 1 + bool(baseline)]
    whose = [f"{name}: " if baseline else "" for name in names]
    outputs = [
        Series(f"{whose[it]}output", axis.values("out_bytes", of_baseline=it) / _MIB, fill) for it, fill, _ in sides
    ]
    ax = axes(ax)
    axis.side_by_side(ax, outputs)
    for side, _, colour in sides:
        live = axis.values("live_bytes", of_baseline=side) / _MIB
        known = ~np.isnan(live)
        label = legend_label(f"{whose[side]}all live activations")
        ax.step(axis.x[known], live[known], where="mid", color=colour, linewidth=1, label=label)
    axis.label(ax)
    ax.set_ylabel("MiB")
    axis.name_largest(ax, outputs[0].values, _in_mib)
    live = axis.values("live_bytes")
    peak = (
        ""
        if np.isnan(live).all()
        else f"Peak {formats.size(np.nanmax(live))}, at {axis.name(int(np.nanargmax(live)))}."
    )
    in_baseline = f"Baseline: {assumed_there[0].lower()}{assumed_there[1:]}" if assumed_there else ""
    return finish(ax, f"Memory per layer: {names[0]}", peak, _LOWER_BOUND, assumed, in_baseline)


def placement(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Each layer's output by the memory space that it ends in, against the on-chip budget."""
    for it in filter(None, (run, baseline)):
        if it.layers["memory_space"].isna().all():
            raise ValueError(f"{it.overview.name} does not say where outputs lie; {BUFFERS.origin}")
    sized, assumed = _sized(run)
    axis, (name, other) = LayerAxis(sized, _sized(baseline)[0] if baseline else None), run_names(run, baseline)
    sizes = axis.values("out_bytes") / _MIB
    spaces, spaces_there = (
        np.array([it[side].get("memory_space") or "not given" for it in axis.places]) for side in (0, 1)
    )
    ax = axes(ax)
    for space in sorted(set(spaces)):
        axis.bars(ax, Series(space, np.where(spaces == space, sizes, np.nan), _SPACES.get(space, GREY)))
    if baseline:
        in_ddr = np.where(spaces_there == "DDR", axis.values("out_bytes", of_baseline=True) / _MIB, np.nan)
        axis.dots(ax, Series(f"in DDR in {other} (baseline)", in_ddr, INK))
    if budget := run.overview.on_chip_bytes:
        ax.axhline(budget / _MIB, color=INK, linestyle="--", linewidth=1, label=f"MSMC budget, {formats.size(budget)}")
    axis.label(ax)
    ax.set_ylabel("MiB")
    axis.name_largest(ax, np.where(spaces == "DDR", sizes, np.nan), _in_mib)
    return finish(ax, f"Where outputs lie: {name}", "The largest in DDR are named.", _LOWER_BOUND, assumed)


def lifetimes(run: Run, ax: Axes | None = None) -> Axes:
    """A bar per tensor, from the step that makes it to the last that reads it."""
    sized, assumed = _sized(run)
    layers = rows_of(sized.layers)
    table = sized.tensors.dropna(subset=["first_use", "last_use"])
    tensors = rows_of(
        table[(table["origin"] == "tidl") & (table["role"] != "constant")].sort_values(["subgraph", "first_use"])
    )
    # Subgraphs run one after another, and each counts its steps from 0.
    steps = sized.layers.groupby("subgraph")["step"].max() + 1
    start = (steps.cumsum() - steps).to_dict()
    peak = max(layers, key=lambda it: it["live_bytes"] or 0)

    def is_at_peak(it: Row) -> bool:
        return bool(it["subgraph"] == peak["subgraph"] and it["first_use"] <= peak["step"] <= it["last_use"])

    ax = axes(ax)
    for label, colour, wanted in (("other tensors", SKY, False), ("alive at the peak", RED, True)):
        if group := [(row, it) for row, it in enumerate(tensors) if is_at_peak(it) is wanted]:
            spans = [it["last_use"] - it["first_use"] + 1 for _, it in group]
            lefts = [start[it["subgraph"]] + it["first_use"] - 0.5 for _, it in group]
            ax.barh(
                [row for row, _ in group], spans, left=lefts, color=colour, edgecolor=colour, linewidth=0.6, label=label
            )
    peak_step = start[peak["subgraph"]] + peak["step"]
    ax.set(xlabel="step, in execution order", ylabel="tensors, in the order that they are made")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    alive = sorted(
        ((row, it) for row, it in enumerate(tensors) if is_at_peak(it)), key=lambda it: -(it[1]["size_bytes"] or 0)
    )
    texts = [
        (row, f"{tail(it['name'] or '')}: {formats.size(it['size_bytes'])}")
        for row, it in alive[:NAMED]
        if it["size_bytes"]
    ]
    name_points(ax, [(peak_step, row, text) for row, text in texts])
    total = f"Peak {formats.size(peak['live_bytes'])}, at step {peak_step}." if peak["live_bytes"] else ""
    return finish(ax, f"Tensor lifetimes: {run_names(run, None)[0]}", total, _LOWER_BOUND, assumed)


def memrecs(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Memory records: the float pass beside the last fixed-point pass, or a baseline's last pass beside the run's."""
    for it in filter(None, (run, baseline)):
        if it.memrecs.empty:
            raise ValueError(f"{it.overview.name} has no memory records; {MEMRECS.origin}")
    name, other = run_names(run, baseline)
    if baseline or all(last_pass(run, run.memrecs, [kind]) for kind in ("float", "fixed")):
        rows = rows_of((diff(baseline, run) if baseline else diff(run)).memrecs)
        sides = {"_a": f"{other} (baseline)", "_b": name} if baseline else {"_a": "float", "_b": "fixed point"}
    else:
        rows = last_pass(run, run.memrecs) or last_pass(run, run.memrecs, ["search"])
        sides = {"": f"{rows[0]['pass_kind'] or 'last'} pass"}
    sizes: dict[str, list[float]] = {}
    for row in rows:
        summed = sizes.setdefault(f"{row['record']} {row['role'] or ''}", [0] * len(sides))
        for at, side in enumerate(sides):
            summed[at] += (row[f"size_bytes{side}"] or 0) / _MIB
    ax = axes(ax)
    height = 0.84 / len(sides)
    for at, (label, colour) in enumerate(zip(sides.values(), (ORANGE, BLUE)[-len(sides) :], strict=True)):
        values = [it[at] for it in sizes.values()]
        places = np.arange(len(sizes)) + (at - (len(sides) - 1) / 2) * height
        bars = ax.barh(places, values, height, color=colour, label=legend_label(f"{label}: {_in_mib(sum(values))}"))
        ax.bar_label(bars, [_in_mib(it) if it >= 0.02 * max(values) else "" for it in values], fontsize=7, padding=2)
    ax.set_yticks(range(len(sizes)), list(map(plain, sizes)), fontsize=9)
    ax.set(xlabel="MiB", ylim=(len(sizes) - 0.4, -0.6))
    ax.margins(x=0.08)
    ax.grid(axis="y", visible=False)
    in_compile = any(row[f"pass_kind{side}"] != "inference" for row in rows for side in sides)
    summed_note = "Subgraphs are summed." * (len(rows) > len(sizes))
    return finish(
        ax, f"Memory records: {name}", "Of host emulation on the PC, not of the board." * in_compile, summed_note
    )
