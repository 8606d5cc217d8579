"""Where the time goes; or, where no file gives a time, the MACs."""

from collections.abc import Iterator

from tidl_logparse import wording
from tidl_logparse.compilation.target import Target
from tidl_logparse.compilation.verdict import Verdict
from tidl_logparse.knowledge.layer_types import DATA
from tidl_logparse.run import Run, build_of
from tidl_logparse.views.page import Block, Grid, Line

_RANKED = 5
_FIGURES = {
    "device_cycles": ("Slowest", "cycles", wording.whole),
    "est_time_us": ("Slowest", "estimate", wording.duration),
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
    has_layer_times = any(layer.est_time_us or layer.device_cycles for layer in layers)
    if overview.macs and not has_layer_times and run.verdict is not Verdict.FAILED:
        what = "The time" if overview.est_time_us is None else "The time of each layer"
        yield Line(f"{what} is not in this input. {build.time_advice}", "quiet")


def ranking(run: Run) -> tuple[str, list[Block]]:
    """By the best figure that there is."""
    network = build_of(run).network
    for figure, (label, title, show) in _FIGURES.items():
        values = {layer: value for layer in network.layers if (value := getattr(layer, figure))}
        # The stated total holds even where rows are missing.
        whole = getattr(run.overview, figure) or sum(values.values())
        rows = []
        for layer in sorted((layer for layer in values if layer.type != DATA), key=lambda layer: -values[layer])[
            :_RANKED
        ]:
            cycles = layer.device_cycles if figure == "device_cycles" else layer.est_cycles
            of_peak = network.peak_share(layer, cycles)
            figures = (
                show(values[layer]),
                wording.share(values[layer] / whole) if whole > 0 else "",
                wording.share(of_peak) if of_peak else "",
            )
            rows.append((network.label(layer), layer.name or "", *figures, layer.bound or ""))
        if rows:
            return label, [Grid("rnrrrl", rows, ("layer", "name", title, "share", "of peak", "bound by"))]
    return "", []
