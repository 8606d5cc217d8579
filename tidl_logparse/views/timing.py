"""Where the time goes; or, where no file gives a time, the MACs."""

from collections.abc import Iterator

from tidl_logparse.diagnosis.verdict import Verdict
from tidl_logparse.knowledge.layer_types import DATA
from tidl_logparse.knowledge.settings import PERFSIM_ADVICE
from tidl_logparse.run import Run
from tidl_logparse.tables.schema import Row
from tidl_logparse.views import formats
from tidl_logparse.views.page import Block, Grid, Line

_RANKED = 5
_BAR_CELLS = 10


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
    if it.macs and run.perfsim.empty and run.cycles.empty and it.verdict != Verdict.FAILED:
        start = "not in this input" if it.est_time_us is None else "per layer"
        yield Line(f"{start}: {PERFSIM_ADVICE}, or add a board's log", "quiet")


def ranking(run: Run, layers: list[Row]) -> tuple[str, list[Block]]:
    several = len({it["subgraph"] for it in layers}) > 1
    for column, title, peak_share, show in (
        ("device_cycles", "cycles", "device_peak_share", "{:,.0f}".format),
        ("est_time_us", "estimate", "est_peak_share", formats.duration),
    ):
        if ranked := _largest(run, layers, column):
            rows = [
                (
                    formats.layer_number(it, several),
                    it["name"] or "",
                    show(it[column]),
                    formats.share(share),
                    "" if it[peak_share] is None else formats.share(it[peak_share]),
                    it["bound"] or "",
                )
                for it, share in ranked
            ]
            titles = ("layer", "name", title, "share", "of peak", "bound by")
            header = [text if any(cells) else "" for text, *cells in zip(titles, *rows, strict=True)]
            return "Slowest", [Grid("rnrrrl", rows, header)]
    ranked = _largest(run, layers, "macs")
    bars = [
        (
            formats.layer_number(it, several),
            it["name"] or "",
            formats.macs(it["macs"]),
            formats.share(share),
            "█" * max(round(_BAR_CELLS * share / ranked[0][1]), 1),
        )
        for it, share in ranked
    ]
    return "Heaviest", [Grid("rnrrl", bars)]


def _largest(run: Run, layers: list[Row], column: str) -> list[tuple[Row, float]]:
    """With each one's share: of the stated total, which holds even where rows are missing."""
    total = getattr(run.overview, column) or sum(it[column] or 0 for it in layers)
    known = sorted((it for it in layers if it[column] and it["layer_type"] != DATA), key=lambda it: -it[column])
    return [(it, it[column] / total) for it in known[:_RANKED] if total > 0]
