"""Where the time goes; or, where no file gives a time, the MACs."""

from collections import Counter
from collections.abc import Iterator
from math import inf

from tidl_grammars.console.cycles import ExecutionTime
from tidl_logparse import wording
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.rough_time import RANGE
from tidl_logparse.network.timing import Basis, Times, how_to_get_times
from tidl_logparse.run import Run
from tidl_logparse.speed.advice import LEAST_SHARE, find_advice
from tidl_logparse.tables.layer_rows import rows_by_layer
from tidl_logparse.tables.schema import LAYERS
from tidl_logparse.views.page import Block, Grid, Line

_RANKED = 5
_RANKED_BY = ("device_cycles", "est_time_us", "rough_time_us", "macs")


def _estimate(run: Run) -> Line:
    estimated = run.timing.estimated
    board_mhz = run.timing.board_clock_mhz
    text = f"{wording.duration(estimated.total_us or 0)} by TI's estimate at {estimated.clock_mhz:,} MHz"
    if estimated.clock_mhz != board_mhz:
        text += f" (about {wording.duration(estimated.at(board_mhz).total_us or 0)} on a board at {board_mhz:,g} MHz)"
    if run.overview.arm_nodes:
        text += ", without the nodes on the Arm"
    return Line(text)


def _constant_part(estimated: Times) -> Iterator[Block]:
    constant_us = estimated.constant_us
    if (share := constant_us / (estimated.total_us or inf)) >= LEAST_SHARE:
        yield Line(
            f"Of that, DetectionOutput has {wording.duration(constant_us)} ({100 * share:.0f} %). This figure is a "
            "constant of TI's estimate, the same for every model. Only a board shows the layer's real time."
        )


def totals(run: Run) -> Iterator[Block]:
    overview = run.overview
    timing = run.timing
    if measured_us := timing.measured.total_us:
        if run.log.printed(ExecutionTime):
            cycles = f"; the layers took {overview.device_cycles:,.0f} cycles" if overview.device_cycles else ""
            yield Line(f"{wording.duration(measured_us)} measured by the Arm's timer{cycles}")
        elif overview.device_cycles:
            at_clock = f"{wording.duration(measured_us)} at {timing.board_clock_mhz:,g} MHz"
            yield Line(f"{overview.device_cycles:,.0f} cycles measured: {at_clock}")
        else:
            yield Line(f"Measured: {wording.duration(measured_us)}")
    if timing.estimated.total_us:
        yield _estimate(run)
        yield from _constant_part(timing.estimated)
    if timing.of_network.basis is Basis.ROUGH and (rough_us := timing.rough.at(timing.board_clock_mhz).total_us):
        low, high = (wording.duration(rough_us * factor) for factor in RANGE)
        yield Line(f"Roughly {low} to {high}, by our own model of the layers, not by TI's estimate")
    if overview.macs and not (timing.estimated.us or timing.measured.us) and run.verdict is not Verdict.FAILED:
        what = "TI's estimate for each layer" if timing.estimated.total_us else "TI's estimate"
        advice = how_to_get_times(run.network)
        if run.network.target.soc is None:
            advice += " Or give --soc for a rough time."
        yield Line(f"{what} is not in this input. {advice}", "quiet")


def ranking(run: Run) -> tuple[str, list[Block]]:
    """By the best figure that there is."""
    rows = {layer: row for layer, row in rows_by_layer(run.network, run.timing).items() if layer.computes}
    for name in _RANKED_BY:
        if not (values := Counter({layer: row[name] for layer, row in rows.items() if row[name]})):
            continue
        # The stated total holds even where rows are missing.
        whole = getattr(run.overview, name, None) or values.total()
        column = LAYERS[name]
        cells = [
            (*layer_cells(run.network, layer), column.show(value), f"{100 * value / whole:.0f} %", layer.bound or "")
            for layer, value in values.most_common(_RANKED)
        ]
        header = ("layer", "name", "what", column.heading, "share", "bound")
        return "Heaviest" if name == "macs" else "Slowest", [Grid("rnwrrl", cells, header)]
    return "", []


def layer_cells(network: Network, layer: Layer) -> tuple[str, str, str]:
    return network.label(layer), layer.name or "", network.describe(layer)


def stages(run: Run) -> Iterator[Block]:
    """A network's slowest layer is often a small part of it, so the layers are summed by their outputs' resolution."""
    times = run.timing.of_layers
    work = times.us or {layer: layer.macs or 0 for layer in run.network.layers}
    by_size: Counter[str] = Counter()
    for layer, amount in work.items():
        if layer.out_shape.h and layer.computes:
            by_size[wording.dims((layer.out_shape.h, layer.out_shape.w))] += amount  # type: ignore[assignment]
    by_size = Counter({size: amount for size, amount in by_size.items() if amount > 0})
    if len(by_size) > 1:
        shares = (f"{100 * amount / by_size.total():.0f} % at {size}" for size, amount in by_size.most_common(3))
        yield Line(f"{'Time' if times.us else 'MACs'} by output size: {wording.listed(shares)}")


def top_advice(run: Run) -> Iterator[Block]:
    if run.verdict is Verdict.FAILED:
        return
    for advice in find_advice(run)[:1]:
        saving = f", up to {wording.duration(advice.saving_us)} to save" if advice.saving_us else ""
        yield Line(f"{advice.title}{saving}. See `advise`.")
