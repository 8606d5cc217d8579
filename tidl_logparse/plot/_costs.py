"""Where MACs and time go."""

from math import prod

import numpy as np
from matplotlib.axes import Axes

from tidl_logparse.knowledge.layer_types import TRUE_MACS
from tidl_logparse.knowledge.settings import PERFSIM_ADVICE
from tidl_logparse.knowledge.socs import SLOWDOWN_AT_16_BITS
from tidl_logparse.plot._canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    NAMED,
    ORANGE,
    RED,
    axes,
    finish,
    layer_label,
    legend_label,
    name_points,
    run_names,
)
from tidl_logparse.plot._layer_axis import LayerAxis, Series
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import LAYERS, Row
from tidl_logparse.views import formats


def macs(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """MACs per layer."""
    axis, (name, other) = LayerAxis(run, baseline), run_names(run, baseline)
    for it in filter(None, (run, baseline)):
        if it.layers["macs"].isna().all():
            raise ValueError(f"{it.overview.name} gives no MACs; {LAYERS.origin}")
    series = [Series(name if baseline else "", axis.values("macs") / 1e6, BLUE)]
    series += [Series(f"{other} (baseline)", axis.values("macs", of_baseline=True) / 1e6, ORANGE)] if baseline else []
    ax = axes(ax)
    axis.side_by_side(ax, series)
    axis.label(ax)
    ax.set_ylabel("million MACs")
    total = float(run.layers["macs"].sum())
    axis.name_largest(ax, series[0].values, lambda value: formats.share(value * 1e6 / total))
    against = f", against {formats.macs(baseline.layers['macs'].sum())}" if baseline else ""
    return finish(ax, f"MACs per layer: {name}", f"{formats.macs(total)} in {len(run.layers):,} layers{against}.")


def time(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Time per layer: TI's estimate beside the board's measurement, where there are both."""
    runs = list(filter(None, (run, baseline)))
    for it in runs:
        if it.layers[["est_time_us", "device_time_us"]].isna().all(axis=None):
            raise ValueError(f"{it.overview.name} gives no time per layer; {PERFSIM_ADVICE}, or add a board's log")
    axis, names = LayerAxis(run, baseline), run_names(run, baseline)
    series = [
        Series(
            f"{names[side]}: {kind}" if baseline else kind, axis.values(column, of_baseline=bool(side)), colours[side]
        )
        for side, it in enumerate(runs)
        for column, kind, colours in (
            ("device_time_us", f"measured, at {it.overview.clock_mhz or 0:g} MHz", (GREEN, RED)),
            ("est_time_us", "TI's estimate", (BLUE, ORANGE)),
        )
        if it.layers[column].notna().any()
    ]
    ax = axes(ax)
    axis.side_by_side(ax, series)
    axis.label(ax)
    in_ms = np.nanmax([it.values for it in series]) >= 2000
    ax.set_ylabel("ms" if in_ms else "µs")
    ax.yaxis.set_major_formatter(lambda value, _: f"{value / 1000 if in_ms else value:g}")
    axis.name_largest(ax, series[0].values, formats.duration)
    totals = "; ".join(f"{formats.duration(float(np.nansum(it.values)))} ({it.label})" for it in series)
    return finish(ax, f"Time per layer: {names[0]}", f"The layers add up to {totals}.")


def roofline(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Each convolution's estimated MAC rate against its MACs per byte of DDR traffic, under the SoC's limits."""
    points, (name, other) = _rates(run), run_names(run, baseline)
    others = _rates(baseline) if baseline else []
    finite = [x for x, _, _ in points + others if x is not None] or [1.0]
    left, right = min(finite) / 3, max(finite) * 4
    ax = axes(ax)
    ax.set(xscale="log", yscale="log", xlabel="MACs per byte of DDR traffic", ylabel="MACs per cycle")
    groups = [
        (f"bound by {bound}", colour, marker, [it for it in points if it[2]["bound"] == bound])
        for bound, colour, marker in (("compute", BLUE, "o"), ("transfer", RED, "^"))
    ]
    groups += [("bound not given", INK, "s", [it for it in points if not it[2]["bound"]])]
    for label, colour, marker, group in [(f"{other} (baseline)", GREY, "x", others), *groups]:
        if group:
            xs, ys = [x or right for x, _, _ in group], [y for _, y, _ in group]
            ax.scatter(xs, ys, s=24, color=colour, marker=marker, alpha=0.75, label=legend_label(label))
    _draw_roofs(ax, run, np.geomspace(left, right * 1.4, 200))
    ax.set_xlim(left, right * 1.4)
    slowest = sorted(points, key=lambda it: -it[2]["est_time_us"])[:NAMED]
    several = run.layers["subgraph"].nunique() > 1
    texts = [f"{layer_label(it, several)}: {formats.duration(it['est_time_us'])}" for _, _, it in slowest]
    name_points(ax, [(x or right, y, text) for (x, y, _), text in zip(slowest, texts, strict=True)])
    on_chip = sum(x is None for x, _, _ in points)
    note = f"The {on_chip} with no DDR traffic stand in a column at the right." * bool(on_chip)
    return finish(
        ax, f"Roofline: {name}", "Convolutions and inner products, by TI's estimate; the slowest are named.", note
    )


def _rates(run: Run) -> list[tuple[float | None, float, Row]]:
    cycles = {(it["subgraph"], it["layer"]): it["est_cycles"] for it in rows_of(run.perfsim)}
    points = [
        (
            it["macs"] / traffic if (traffic := it["ddr_read_bytes"] + it["ddr_write_bytes"]) else None,
            it["macs"] / spent,
            it,
        )
        for it in rows_of(run.layers.dropna(subset=["est_time_us", "ddr_read_bytes", "ddr_write_bytes"]))
        if it["layer_type"] in TRUE_MACS and it["macs"] and (spent := cycles.get((it["subgraph"], it["layer"])))
    ]
    if not points:
        raise ValueError(f"{run.overview.name} gives no cycles and DDR traffic per layer; {PERFSIM_ADVICE}")
    return points


def _draw_roofs(ax: Axes, run: Run, intensities: "np.ndarray[tuple[int, ...], np.dtype[np.float64]]") -> None:
    if not (peak := run.overview.peak_macs_per_cycle):
        return
    bandwidth = _ddr_bytes_per_cycle(run)
    for bits, rate, style in ((8, peak, "-"), (16, peak // SLOWDOWN_AT_16_BITS, "--")):
        roof = np.minimum(rate, intensities * bandwidth) if bandwidth else np.full_like(intensities, rate)
        ax.plot(intensities, roof, style, color=INK, linewidth=1, label=f"limit in {bits} bits")


def _ddr_bytes_per_cycle(run: Run) -> float | None:
    """From the settings that the estimate itself was made with."""
    settings = {it["name"].upper(): it["value"] for it in rows_of(run.options)}
    try:
        factors = [float(settings[it]) for it in ("DDRFREQ_MHZ", "BUSWIDTH_DDR", "NUMEMIF_PORTS", "DDR_EFFICIENCY")]
        return prod(factors) / 8 / float(settings["CPUFREQ_MHZ"])
    except (KeyError, ValueError, ZeroDivisionError):
        return None
