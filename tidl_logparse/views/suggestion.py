"""The pages of `precision --suggest`."""

from collections.abc import Iterable, Iterator
from math import inf

import pandas as pd

from tidl_logparse import wording
from tidl_logparse.accuracy.list_search import IMPACT_FACTORS, TRACES
from tidl_logparse.accuracy.suggestion import Suggestion
from tidl_logparse.accuracy.tensor_errors import layers_in
from tidl_logparse.inputs.discovery import is_of_a_runtime
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.network.name_lists import followers_by_reason, list_name
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import Row
from tidl_logparse.views.accuracy import HIDDEN_DB, causes
from tidl_logparse.views.page import Block, Grid, Line, Page, Verbatim, page
from tidl_logparse.views.precision import cost_blocks
from tidl_logparse.views.verdict import run_name
from tidl_logparse.wording import counted, decibels, listed

_MOST_LEFT_OUT, _MOST_CAUSES, _MOST_NOTES = 4, 2, 4
_EVIDENCE = {
    TRACES: "Layers are ranked by the noise that each adds, as measured in the traces.",
    IMPACT_FACTORS: "Layers are ranked by the impact factors of TIDL's automatic search.",
}


def advice(suggestion: Suggestion, *, everything: bool = False) -> Page:
    run, budgets = suggestion.run, suggestion.budgets
    chosen, left_out = _ranked(suggestion)
    if suggestion.tried is None:
        headline = f"{counted(len(chosen.rows), 'layer')} chosen, within {wording.share(budgets.macs)} of the MACs"
        if budgets.time is not None:
            headline += f" and {wording.share(budgets.time)} more time"
        evidence = [("Evidence", [*_untried(run, suggestion), *_warnings(suggestion)])]
    else:
        headline = _outcome(suggestion)
        found, most = suggestion.causes, None if everything else _MOST_CAUSES
        evidence = [
            ("Tried", [_tried(suggestion.tried, everything=everything)]),
            ("Why", [] if found is None or found.empty else [*causes(run, found, "the build's noise", most)]),
            ("Notes", notes_of(suggestion, everything=everything)),
        ]
    reasons = followers_by_reason(run.network, suggestion.followers, suggestion.outputs)
    overlap = [Line("A layer's MACs include those of its followers, which two layers can share.", "quiet")]
    has_cost = suggestion.outputs or suggestion.weights or budgets.time is not None
    lists: list[tuple[str, Iterable[Block]]] = [
        ("Chosen", [chosen, *(overlap if len(chosen.rows) > 1 else ())]),
        ("Followers", [Line(f"{reason}: {listed(names)}", longest=200) for reason, names in reasons.items()]),
        ("Left out", [left_out]),
        ("Cost", cost_blocks(suggestion.cost, run.network) if has_cost else ()),
    ]
    return page(
        Line(f"{run_name(run)}: {headline}"),
        *to_paste(suggestion, in_both_forms=everything),
        *evidence,
        *(lists if everything or suggestion.tried is None else ()),
    )


def notes_of(suggestion: Suggestion, *, everything: bool) -> list[Block]:
    notes: list[Block] = [*_warnings(suggestion), *(Line(note, "quiet") for note in suggestion.notes)]
    if not everything and len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES - 1 :] = [Line(f"--json has {len(notes) - _MOST_NOTES + 1} more notes.", "quiet")]
    return notes


def to_paste(suggestion: Suggestion, *, in_both_forms: bool) -> Iterator[tuple[str, list[Block]]]:
    files = suggestion.run.files
    is_of_the_importer = bool(suggestion.run.settings.find("inputNetFile")) and not any(
        is_of_a_runtime(parsed.file) for parsed in files.parsed
    )
    if suggestion.options and (in_both_forms or not is_of_the_importer):
        yield "Python", [Line("Add to the compile options:", "quiet"), Verbatim(suggestion.python_options)]
    if suggestion.options and (in_both_forms or is_of_the_importer):
        yield "Importer", [Line("Add to the import config:", "quiet"), Verbatim(suggestion.import_config)]


def _figure(row: Row) -> str:
    if row["agreement"] is not None:
        return wording.share_with_margin(row["agreement"], row["agreement_margin"])
    is_hidden = row["weakest_sqnr_db"] < row["sqnr_db"] - HIDDEN_DB
    return decibels(row["sqnr_db"]) + (f" (weakest part {decibels(row['weakest_sqnr_db'])})" if is_hidden else "")


def _best_free(tried: pd.DataFrame) -> pd.DataFrame:
    return tried.query("mac_share == 0 and role != 'as built'").nlargest(1, "mean_sqnr_db")


def _outcome(suggestion: Suggestion) -> str:
    tried, cost = suggestion.tried, suggestion.cost
    assert tried is not None
    rows = {row["role"]: row for row in rows_of(tried)}
    what = "the agreement with float" if suggestion.judged else "the SQNR"
    if "suggested" not in rows:
        return f"keep the build. Simulated, {what} is {_figure(rows['as built'])}."
    start = f"goes from {_figure(rows['as built'])} to" if "as built" in rows else "is"
    text = f"with these options, {what} {start} {_figure(rows['suggested'])}, simulated."
    if not cost.mac_share:
        return f"{text} That costs no time."
    price = f"{wording.share(cost.mac_share)} of the MACs in 16 bits"
    if cost.base_time_us:
        price += f", or up to {wording.share((cost.extra_time_us or 0) / cost.base_time_us)} more time"
    free = "".join(f" Options alone give {_figure(row)} for free." for row in rows_of(_best_free(tried)))
    return f"{text}{free} The lists put {price}."


def _tried(tried: pd.DataFrame, *, everything: bool) -> Grid:
    chosen = tried[tried["role"].isin(["as built", "suggested"])]
    best_affordable = tried.query("role != 'over the budget'").nlargest(1, "mean_sqnr_db")
    shown = tried if everything else pd.concat([chosen, _best_free(tried), best_affordable]).drop_duplicates()
    marks = {"suggested": "suggested", "over the budget": "too costly", "as built": "as built" if everything else ""}
    rows = [
        (
            row["options"].removeprefix("8 bits, ") if everything or row["role"] != "as built" else "as built",
            wording.share(row["mac_share"]) if row["mac_share"] else "",
            "" if row["agreement"] is None else _figure(row),
            decibels(row["sqnr_db"]),
            marks.get(row["role"], ""),
        )
        for row in rows_of(shown.sort_values(["mac_share", "mean_sqnr_db"]))
    ]
    return Grid("wrrrl", rows, ("options", "16-bit", "agreement", "SQNR", ""))


def _untried(run: Run, suggestion: Suggestion) -> Iterator[Block]:
    if suggestion.ranking.empty:
        yield Line("Nothing points to a layer.")
    else:
        evidence = suggestion.ranking["evidence"].iloc[0]
        yield Line(f"{_EVIDENCE[evidence]} These lists were not tried, and usually gain little.")
    yield Line("With the ONNX model and --frames, other options are tried too, which often gain more.")
    if run.network.can_be_asymmetric and not run.network.is_asymmetric:
        yield Line(
            "Each SoC but TDA4VM also has asymmetric quantisation (quantization_scale_type 4). That style helps some "
            "networks greatly and harms others, so compile both and compare."
        )


def _warnings(suggestion: Suggestion) -> Iterator[Line]:
    run, cost, budget, time_budget = suggestion.run, suggestion.cost, suggestion.budgets.macs, suggestion.budgets.time
    if suggestion.needs_8_bits:
        yield Line("The lists mean something only in an 8-bit build, so these options set 8 bits.", "warning")
    if suggestion.outputs and run.settings.is_on("high_resolution_optimization"):
        yield Line("Release 11 rejects an output list unless high_resolution_optimization is off.", "warning")
    allowed_us = inf if time_budget is None else time_budget * (cost.base_time_us or 0) + 0.01
    if suggestion.tried is None and ((cost.mac_share or 0) > budget or (cost.extra_time_us or 0) > allowed_us):
        cure = "Raise the budget, or start from a build without a list."
        yield Line(f"The run's own lists, in their safe form, are over the budget already. {cure}", "warning")


def _ranked(suggestion: Suggestion) -> tuple[Grid, Grid]:
    """The layers that were chosen, and those that were left out."""
    network = suggestion.run.network
    chosen, left_out = [], []
    ranked = zip(layers_in(suggestion.ranking, network), rows_of(suggestion.ranking), strict=True)
    # What is left out is cut short, so the greatest loss must come first.
    for layer, row in sorted(ranked, key=lambda pair: -pair[1]["benefit_share"] if pair[1]["obstacle"] else 0):
        # A BatchNorm that the build has folded away stands under its convolution's number.
        what = layer.outline if row["name"] == layer.name else short_name(row["layer_type"])
        cells = (network.label(layer), row["name"] or "", what, wording.share(row["mac_share"]))
        name = list_name(network, layer)
        if row["obstacle"]:
            left_out.append((*cells, row["obstacle"]))
        elif row["widens"] == "weights":
            chosen.append((*cells, row["reason"] + (" (for the weight list)" if name in suggestion.weights else "")))
        elif name not in suggestion.followers:
            chosen.append((*cells, row["reason"]))
    header, rest = ("layer", "name", "what", "MACs"), "--json has them all"
    return (
        Grid("rnwrw", chosen, (*header, "why")),
        Grid("rnwrw", left_out, (*header, "why not"), _MOST_LEFT_OUT, rest),
    )
