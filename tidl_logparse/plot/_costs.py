"""Where MACs and time go."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from tidl_logparse import wording
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import TRUE_MACS
from tidl_logparse.knowledge.socs import SLOWDOWN_AT_16_BITS
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import GET_LAYERS, total
from tidl_logparse.network.target import Target
from tidl_logparse.network.timing import how_to_get_perfsim, how_to_get_times
from tidl_logparse.plot import _canvas as canvas
from tidl_logparse.plot._canvas import (
    BASELINE,
    BASELINE_MEASURED,
    IN_DDR,
    INK,
    MEASURED,
    NOT_KNOWN,
    ORDINARY,
    WEIGHTS,
    axes,
    finish,
    taking_paths,
)
from tidl_logparse.plot._layer_axis import LayerAxis, Series, Values
from tidl_logparse.run import Run

_BOUNDS = {
    "compute": ("bound by computing", ORDINARY, "o"),
    "transfer": ("bound by transfers", IN_DDR, "^"),
    "weights": ("weights in DDR", WEIGHTS, "v"),
    None: ("bound not given", NOT_KNOWN, "s"),
}


@taking_paths
def macs(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """MACs per layer."""
    axis = LayerAxis(run, baseline)
    axis.require("MACs", GET_LAYERS, "macs")
    sides = range(len(axis.networks))
    series = [
        Series(axis.legend(side, ""), axis.values("macs", side) / 1e6, (ORDINARY, BASELINE)[side]) for side in sides
    ]
    ax = axes(ax)
    axis.side_by_side(ax, series)
    ax.set_ylabel("million MACs")
    run_macs, *baseline_macs = (float(np.nansum(axis.values("macs", side))) for side in sides)
    axis.name_largest(ax, series[0].values, lambda value: wording.share(value * 1e6 / run_macs))
    note = f"{wording.macs(run_macs)} in {wording.counted(len(axis.networks[0].layers), 'layer')}."
    return finish(
        ax,
        f"MACs per layer: {axis.names[0]}",
        note,
        *(f"The baseline has {wording.macs(count)}." for count in baseline_macs),
    )


@taking_paths
def time(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Time per layer: TI's estimate beside the board's measurement, where there are both."""
    axis = LayerAxis(run, baseline)
    runs = [run, baseline] if baseline else [run]
    for one_run in runs:
        advice = how_to_get_times(one_run.network)
        LayerAxis(one_run).require("time per layer", advice, "est_time_us", "device_time_us")
    all_series = []
    for side, one_run in enumerate(runs):
        for field, kind, colours in (
            ("device_time_us", f"measured at {one_run.timing.board_clock_mhz:g} MHz", (MEASURED, BASELINE_MEASURED)),
            ("est_time_us", "TI's estimate", (ORDINARY, BASELINE)),
        ):
            values = axis.values(field, side)
            if not np.isnan(values).all():
                all_series.append(Series(axis.legend(side, kind), values, colours[side]))
    ax = axes(ax)
    axis.side_by_side(ax, all_series)
    in_ms = np.nanmax([series.values for series in all_series]) >= 2000
    ax.set_ylabel("ms" if in_ms else "µs")
    ax.yaxis.set_major_formatter(lambda value, _: f"{value / 1000 if in_ms else value:g}")
    axis.name_largest(ax, all_series[0].values, wording.duration)
    totals = "; ".join(f"{wording.duration(float(np.nansum(series.values)))}, {series.label}" for series in all_series)
    return finish(ax, f"Time per layer: {axis.names[0]}", f"The layers add up to {totals}.")


class _Rate(NamedTuple):
    layer: Layer
    per_ddr_byte: float | None
    per_cycle: float


@taking_paths
def roofline(run: Run, ax: Axes | None = None, *, baseline: Run | None = None) -> Axes:
    """Each convolution's estimated MAC rate against its MACs per byte of DDR traffic, under the SoC's limits."""
    networks = [run.network, baseline.network] if baseline else [run.network]
    names = canvas.network_names(networks)
    rates = _rates(run)
    baseline_rates = _rates(baseline) if baseline else []
    finite = [rate.per_ddr_byte for rate in rates + baseline_rates if rate.per_ddr_byte] or [1.0]
    left, right = min(finite) / 3, max(finite) * 4
    ax = axes(ax)
    ax.set(xscale="log", yscale="log", xlabel="MACs per byte of DDR traffic", ylabel="MACs per cycle")
    groups = [(names[1], BASELINE, "x", baseline_rates)] if baseline else []
    groups += [(*style, [rate for rate in rates if rate.layer.bound == bound]) for bound, style in _BOUNDS.items()]
    for label, colour, marker, group in groups:
        if group:
            xs = [rate.per_ddr_byte or right for rate in group]
            ys = [rate.per_cycle for rate in group]
            dots = ax.scatter(xs, ys, s=24, color=colour, marker=marker, alpha=0.75, label=canvas.legend_label(label))
            if colour != BASELINE:
                dots.set_urls([f"#{canvas.anchor(rate.layer)}" for rate in group])
    _draw_roofs(ax, networks[0].target, np.geomspace(left, right * 1.4, 200))
    ax.set_xlim(left, right * 1.4)
    slowest = sorted(rates, key=lambda rate: -(rate.layer.est_time_us or 0))[: canvas.NAMED]
    points = [
        canvas.Named(
            x or right,
            y,
            f"{canvas.layer_label(networks[0], layer)}: {wording.duration(layer.est_time_us or 0)}",
            canvas.anchor(layer),
        )
        for layer, x, y in slowest
    ]
    canvas.name_points(ax, points)
    notes = ["Convolutions and inner products, by TI's estimate. The slowest are named."]
    if any(rate.per_ddr_byte is None for rate in rates):
        notes.append("Layers with no DDR traffic stand at the right.")
    return finish(ax, f"Roofline: {names[0]}", *notes)


def _rates(run: Run) -> list[_Rate]:
    network = run.network
    rates = []
    for layer in network.layers:
        cycles = layer.est_cycles
        traffic = total((layer.ddr_read_bytes, layer.ddr_write_bytes))
        if layer.type in TRUE_MACS and layer.macs and cycles and traffic is not None:
            rates.append(_Rate(layer, layer.macs / traffic if traffic else None, layer.macs / cycles))
    if not rates:
        raise CannotAnswerError(
            f"{network.name} gives no cycles and DDR traffic per layer. {how_to_get_perfsim(run.settings)}"
        )
    return rates


def _draw_roofs(ax: Axes, target: Target, intensities: Values) -> None:
    if peak := target.peak_macs_per_cycle:
        for bits, rate, style in ((8, peak, "-"), (16, peak // SLOWDOWN_AT_16_BITS, "--")):
            roof = np.minimum(rate, intensities * (target.ddr_bytes_per_cycle or np.inf))
            ax.plot(intensities, roof, style, color=INK, linewidth=1, label=f"limit in {bits} bits")
