"""Where the time goes; or, where no file gives a time, the MACs."""

from collections import Counter
from collections.abc import Iterator

from tidl_logparse import wording
from tidl_logparse.compilation.target import Target
from tidl_logparse.compilation.verdict import Verdict
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.rough_time import RANGE
from tidl_logparse.run import Run, build_of
from tidl_logparse.speed.advice import find_advice
from tidl_logparse.speed.times import best_times
from tidl_logparse.views.page import Block, Grid, Line

_RANKED = 5
_FIGURES = {
    "device_cycles": ("Slowest", "cycles", wording.whole),
    "est_time_us": ("Slowest", "estimate", wording.duration),
    "rough_time_us": ("Slowest", "rough time", wording.duration),
    "macs": ("Heaviest", "MACs", wording.macs),
}


def estimate(time_us: float, target: Target) -> str:
    assumed, board = target.estimate_clock_mhz, target.board_clock_mhz
    on_board = f" (about {wording.duration(time_us * assumed / board)} on a board at {board:,} MHz)"
    return f"{wording.duration(time_us)} by TI's estimate at {assumed:,} MHz" + on_board * bool(
        target.socs and assumed != board
    )


def totals(run: Run) -> Iterator[Block]:
    overview, build = run.overview, build_of(run)
    layers = build.network.layers
    if overview.device_time_us is not None:
        cycles = f"{overview.device_cycles:,.0f} cycles measured" if overview.device_cycles else "Measured"
        yield Line(f"{cycles}: {wording.duration(overview.device_time_us)} at {overview.clock_mhz:,g} MHz")
    if overview.est_time_us is not None:
        yield Line(
            estimate(overview.est_time_us, build.network.target)
            + ", without the nodes on the Arm" * bool(overview.arm_nodes)
        )
    if overview.est_time_us is overview.device_time_us is None and (rough_us := build.network.rough_time_us):
        low, high = (wording.duration(rough_us * factor) for factor in RANGE)
        yield Line(f"Roughly {low} to {high}, by our own model of the layers, not by TI's estimate")
    has_layer_times = any(layer.est_time_us or layer.device_cycles for layer in layers)
    if overview.macs and not has_layer_times and run.verdict is not Verdict.FAILED:
        what = "TI's estimate" if overview.est_time_us is None else "TI's estimate for each layer"
        rough = " Or give --soc for a rough time." * (not build.network.target.socs)
        yield Line(f"{what} is not in this input. {build.time_advice}{rough}", "quiet")


def ranking(run: Run) -> tuple[str, list[Block]]:
    """By the best figure that there is."""
    network = build_of(run).network
    for figure, (label, title, show) in _FIGURES.items():
        values = Counter(
            {layer: value for layer in network.layers if (value := getattr(layer, figure)) and layer.computes}
        )
        # The stated total holds even where rows are missing.
        whole = getattr(run.overview, figure, None) or values.total()
        rows = [
            (
                *layer_cells(network, layer),
                show(value),
                f"{100 * value / whole:.0f} %" if whole > 0 else "",
                layer.bound or "",
            )
            for layer, value in values.most_common(_RANKED)
        ]
        if rows:
            return label, [Grid("rnwrrl", rows, ("layer", "name", "what", title, "share", "bound"))]
    return "", []


def layer_cells(network: Network, layer: Layer) -> tuple[str, str, str]:
    return network.label(layer), layer.name or "", network.describe(layer)


def stages(run: Run) -> Iterator[Block]:
    """A network's slowest layer is often a small part of it, so the layers are summed by their outputs' resolution."""
    build = build_of(run)
    times = best_times(build, run.overview.est_time_us)
    work = times.us or {layer: layer.macs or 0 for layer in build.network.layers}
    by_size: Counter[str] = Counter()
    for layer, amount in work.items():
        if layer.out_shape.h and layer.computes:
            by_size[wording.dims((layer.out_shape.h, layer.out_shape.w))] += amount  # type: ignore[assignment]
    if len(by_size := +by_size) > 1:
        shares = (f"{100 * amount / by_size.total():.0f} % at {size}" for size, amount in by_size.most_common(3))
        yield Line(f"{'Time' if times.us else 'MACs'} by output size: {wording.listed(shares)}")


def top_advice(run: Run) -> Iterator[Block]:
    for advice in find_advice(run)[:1] if run.verdict is not Verdict.FAILED else ():
        saving = f", up to {wording.duration(advice.saving_us)} to save" if advice.saving_us else ""
        yield Line(f"{advice.title}{saving}. See `advise`.")
