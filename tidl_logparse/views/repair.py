"""The page of `repair`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tidl_logparse.views.page import Grid, Line, Page, page
from tidl_logparse.views.suggestion import advice, notes_of, to_paste
from tidl_logparse.views.verdict import run_name
from tidl_logparse.wording import decibels, growth, share

if TYPE_CHECKING:
    from tidl_logparse.accuracy.repair import Repair
    from tidl_logparse.accuracy.suggestion import Suggestion


def repaired(repair: Repair, path: str) -> Page:
    if repair.without_repair is None:
        options_alone = advice(repair)
        return Page(Line(f"{options_alone.headline.text} A new model would do no better."), options_alone.sections)
    what = "the agreement with the original in float" if repair.judged else "the SQNR against the original in float"
    costs = [
        ("MACs in 16 bits", share(repair.cost.mac_share or 0)),
        ("layers", f"{repair.added_layers:+,}"),
        ("MACs", growth(1, 1 + repair.mac_growth)),
        (
            "time",
            "not known" if repair.time_growth is None else f"{growth(1, 1 + repair.time_growth)}, by our rough model",
        ),
    ]
    likeness = f"In float, the new model equals the old one to {decibels(repair.float_sqnr_db or 0)}."
    return page(
        Line(
            f"{run_name(repair.run)}: compile {path} with these options. Simulated on the frames that set nothing, "
            f"{what} is {_figure(repair)}. "
            f"Options alone give {_figure(repair.without_repair)}."
        ),
        *to_paste(repair, in_both_forms=False),
        ("Cost", [Grid("lw", costs)]),
        ("Notes", [Line(likeness), *notes_of(repair, everything=False)]),
    )


def _figure(suggestion: Suggestion) -> str:
    return str(suggestion.judged) if suggestion.judged else decibels(suggestion.sqnr_db or 0)
