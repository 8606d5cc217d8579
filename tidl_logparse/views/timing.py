"""Where the time goes; or, where no file gives a time, the MACs."""

from collections import Counter
from collections.abc import Iterator

from tidl_logparse import wording
from tidl_logparse.compilation.target import Target
from tidl_logparse.compilation.verdict import Verdict
from tidl_logparse.knowledge.layer_types import DATA
from tidl_logparse.network.rough_time import RANGE
from tidl_logparse.run import Run, build_of
from tidl_logparse.speed.advice import find_advice
from tidl_logparse.speed.times import best_times
from tidl_logparse.views.page import Block, Grid, Line

_RANKED = 5
_FIGURES = {
    "device_cycles": ("Slowest", "cycles", wording.whole),
    "est_time_us": ("Slowest", "estimate", wording.duration),
    "rough_time_us": ("Slowest", "our guess", wording.duration),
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
    if overview.device_cycles is not None:
        time = f"{wording.duration(overview.device_time_us or 0)} at {overview.clock_mhz:g} MHz"
        yield Line(f"{overview.device_cycles:,.0f} cycles measured: {time}")
    if overview.est_time_us is not None:
        yield Line(
            estimate(overview.est_time_us, build.network.target)
            + ", without the nodes on the Arm" * bool(overview.arm_nodes)
        )
    if overview.est_time_us is overview.device_cycles is None and (rough_us := build.network.rough_time_us):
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
        values = {layer: value for layer in network.layers if (value := getattr(layer, figure))}
        # The stated total holds even where rows are missing.
        whole = getattr(run.overview, figure, None) or sum(values.values())
        rows = []
        for layer in sorted((layer for layer in values if layer.type != DATA), key=lambda layer: -values[layer])[
            :_RANKED
        ]:
            part = wording.share(values[layer] / whole) if whole > 0 else ""
            rows.append(
                (
                    network.label(layer),
                    layer.name or "",
                    network.describe(layer),
                    show(values[layer]),
                    part,
                    layer.bound or "",
                )
            )
        if rows:
            return label, [Grid("rnwrrl", rows, ("layer", "name", "what", title, "share", "bound by"))]
    return "", []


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
        shares = (f"{size} {100 * amount / by_size.total():.0f} %" for size, amount in by_size.most_common(_RANKED))
        yield Line(f"{'Time' if times.us else 'MACs'} by output size: {wording.listed(shares)}")


def top_advice(run: Run) -> Iterator[Block]:
    for advice in find_advice(run)[:1] if run.verdict is not Verdict.FAILED else ():
        saving = f", up to {wording.duration(advice.saving_us)} to save" if advice.saving_us else ""
        yield Line(f"{advice.title}{saving}. See `advise`.")
