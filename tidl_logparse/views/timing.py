"""Where the time goes; or, where no file gives a time, the MACs."""

from collections.abc import Iterator

from tidl_logparse.knowledge.layer_types import DATA
from tidl_logparse.knowledge.settings import PERFSIM_ADVICE
from tidl_logparse.run import Run
from tidl_logparse.tables.schema import Row
from tidl_logparse.views import formats
from tidl_logparse.views.page import Block, Grid, Line

_RANKED = 5
_BAR_CELLS = 12


def totals(run: Run) -> Iterator[Block]:
    it = run.overview
    if it.device_cycles is not None:
        at_clock = (
            "" if it.device_time_us is None else f": {formats.duration(it.device_time_us)} at {it.clock_mhz:g} MHz"
        )
        yield Line(f"{it.device_cycles:,.0f} cycles measured{at_clock}")
    if it.est_time_us is not None:
        left_out = ", without the Arm's nodes" if it.arm_nodes else ""
        yield Line(f"{formats.duration(it.est_time_us)} by TI's estimate{left_out}")
    if not run.layers.empty and run.perfsim.empty and it.device_cycles is None:
        start = "not in this input" if it.est_time_us is None else "per layer"
        yield Line(f"{start}: {PERFSIM_ADVICE}, or add a board's log", "quiet")


def ranking(run: Run, layers: list[Row]) -> tuple[str, list[Block]]:
    several = len({it["subgraph"] for it in layers}) > 1
    for column, title, peak_share in (
        ("device_cycles", "cycles", "device_peak_share"),
        ("est_time_us", "estimate", "est_peak_share"),
    ):
        if ranked := _largest(layers, column):
            rows = [
                (
                    formats.layer_number(it, several),
                    it["name"] or "",
                    f"{it[column]:,.0f}" if column == "device_cycles" else formats.duration(it[column]),
                    formats.share(share),
                    formats.MISSING if it[peak_share] is None else formats.share(it[peak_share]),
                    it["bound"] or formats.MISSING,
                )
                for it, share in ranked
            ]
            return "Slowest", [Grid("rnrrrl", rows, ("", "layer", title, "share", "of peak", "bound by"))]
    if not layers and (ranked := _largest(_median_cycles(run), "device_cycles")):
        cycles = [
            (f"layer {it['layer']}", f"{it['device_cycles']:,.0f} cycles", formats.share(part)) for it, part in ranked
        ]
        return "Slowest", [Grid("lrr", cycles)]
    ranked = _largest(layers, "macs")
    bars = [
        (
            formats.layer_number(it, several),
            it["name"] or "",
            "█" * max(round(_BAR_CELLS * share / ranked[0][1]), 1),
            f"{formats.share(share)} of MACs"
            if at == 0
            else formats.share(share).rjust(len(formats.share(ranked[0][1]))),
        )
        for at, (it, share) in enumerate(ranked)
    ]
    return "Heaviest", [Grid("rnll", bars)]


def _largest(layers: list[Row], column: str) -> list[tuple[Row, float]]:
    total = sum(it[column] or 0 for it in layers)
    known = sorted((it for it in layers if it[column] and it.get("layer_type") != DATA), key=lambda it: -it[column])
    return [(it, it[column] / total) for it in known[:_RANKED] if total > 0]


def _median_cycles(run: Run) -> list[Row]:
    """A board's log alone has cycles and no layers."""
    if run.cycles["subgraph"].nunique() > 1:
        return []
    medians = run.cycles.groupby("layer")["device_cycles"].median().dropna()
    return [{"layer": layer, "device_cycles": cycles} for layer, cycles in medians.items()]
