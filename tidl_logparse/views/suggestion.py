"""The pages of `precision --suggest`."""

from collections.abc import Iterator
from math import inf

from tidl_logparse import wording
from tidl_logparse.accuracy.list_search import IMPACT_FACTORS, TRACES
from tidl_logparse.accuracy.suggestion import Suggestion, worth_choosing
from tidl_logparse.accuracy.tensor_errors import layers_in
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.network.name_lists import followers_by_reason, list_name
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.views.accuracy import HIDDEN_DB
from tidl_logparse.views.page import Block, Grid, Line, Page, Verbatim, page
from tidl_logparse.views.precision import cost_blocks
from tidl_logparse.views.verdict import run_name
from tidl_logparse.wording import counted, decibels, listed

_MOST_CHOSEN, _MOST_LEFT_OUT, _MOST_PLAIN = 6, 4, 3
_EVIDENCE = {
    TRACES: "Layers are ranked by the noise that each adds, as measured in the traces.",
    IMPACT_FACTORS: "Layers are ranked by the impact factors of TIDL's automatic search.",
}


def advice(run: Run, suggestion: Suggestion, budget: float, time_budget: float | None) -> Page:
    limits = f"{wording.share(budget)} of the MACs"
    if time_budget is not None:
        limits += f" and {wording.share(time_budget)} more time"
    warnings = list(_warnings(run, suggestion, budget, time_budget))
    chosen, left_out = _ranked(run, suggestion)
    if suggestion.tried is None:
        headline = f"{counted(len(chosen.rows), 'layer')} chosen, within {limits}"
        evidence = [("Evidence", [*_untried(run, suggestion), *warnings])]
    else:
        headline = f"{_outcome(suggestion)}, within {limits}"
        evidence = [("Tried", list(_tried(suggestion))), ("Notes", [*map(Line, suggestion.notes), *warnings])]
    reasons = followers_by_reason(run.network, suggestion.followers, suggestion.outputs)
    overlap = [Line("A layer's MACs include those of its followers, which two layers can share.", "quiet")]
    python: list[Block] = [Line("Add to the compile options:", "quiet"), Verbatim(suggestion.python_options)]
    importer: list[Block] = [Line("Or add to the import config:", "quiet"), Verbatim(suggestion.import_config)]
    has_cost = suggestion.outputs or suggestion.weights or time_budget is not None
    return page(
        Line(f"{run_name(run)}: {headline}"),
        *evidence,
        ("Chosen", [chosen, *(overlap if len(chosen.rows) > 1 else ())]),
        ("Followers", [Line(f"{reason}: {listed(names)}", longest=200) for reason, names in reasons.items()]),
        ("Left out", [left_out]),
        ("Cost", cost_blocks(suggestion.cost, run.network) if has_cost else ()),
        ("Python", python if suggestion.options else ()),
        ("Importer", importer if suggestion.options else ()),
    )


def _outcome(suggestion: Suggestion) -> str:
    assert suggestion.tried is not None
    rows = rows_of(suggestion.tried.query("role in ('as built', 'suggested')"))
    figures = " → ".join(decibels(row["sqnr_db"]) for row in rows)
    if any(row["weakest_sqnr_db"] < row["sqnr_db"] - HIDDEN_DB for row in rows):
        figures += f" (in the weakest part {' → '.join(decibels(row['weakest_sqnr_db']) for row in rows)})"
    if rows[-1]["role"] == "as built":
        return f"no sure gain over the build's {figures}"
    return f"SQNR {figures}, simulated"


def _tried(suggestion: Suggestion) -> Iterator[Block]:
    tried = suggestion.tried
    assert tried is not None
    best_plain = tried.query("mac_share == 0 and role != 'as built'").nlargest(_MOST_PLAIN, "search_sqnr_db")
    shown = tried.loc[best_plain.index.union(worth_choosing(tried).index)]
    rows = [
        (
            row["options"].removeprefix("8 bits, ")
            + (f", {counted(row['wide_tensors'], 'name')}" if row["wide_tensors"] else ""),
            wording.share(row["mac_share"]) if row["mac_share"] else "",
            f"{row['search_sqnr_db']:.1f}",
            f"{row['check_sqnr_db']:.1f}",
            "" if row["role"] == "tried" else row["role"].replace("over the budget", "too costly"),
        )
        for row in rows_of(shown.sort_values(["mac_share", "search_sqnr_db"]))
    ]
    yield Grid("wrrrl", rows, ("options", "16-bit", "search", "check", ""))
    halves = "The SQNR is in dB, on the half of the frames that the search used, and on the other half."
    if (tried["mean_sqnr_db"] != tried["sqnr_db"]).any():
        halves += " Each figure is the mean over the outputs and their parts."
    yield Line(f"{halves} --json has the options of all {len(tried)} trials, and --plot draws them.", "quiet")


def _untried(run: Run, suggestion: Suggestion) -> Iterator[Block]:
    if suggestion.ranking.empty:
        yield Line("Nothing points to a layer.")
    else:
        evidence = suggestion.ranking["evidence"].iloc[0]
        yield Line(f"{_EVIDENCE[evidence]} These lists were not tried, and usually gain little.")
    yield Line("With the ONNX model and --frames, other options are tried too, which often gain more.")
    if run.network.can_be_asymmetric and not run.network.is_asymmetric:
        yield Line(
            "Each SoC but TDA4VM also has asymmetric quantisation (quantization_scale_type 4). That style gained 13 dB "
            "on MobileNetV2, and lost 3 dB on ResNet-18, so compile both and compare."
        )


def _warnings(run: Run, suggestion: Suggestion, budget: float, time_budget: float | None) -> Iterator[Line]:
    cost = suggestion.cost
    if suggestion.needs_8_bits:
        yield Line("The lists mean something only in an 8-bit build, so the text below sets 8 bits.", "warning")
    if suggestion.outputs and run.settings.is_on("high_resolution_optimization"):
        yield Line("Release 11 rejects an output list unless high_resolution_optimization is off.", "warning")
    allowed_us = inf if time_budget is None else time_budget * (cost.base_time_us or 0) + 0.01
    if suggestion.tried is None and ((cost.mac_share or 0) > budget or (cost.extra_time_us or 0) > allowed_us):
        cure = "Raise the budget, or start from a build without a list."
        yield Line(f"The run's own lists, in their safe form, are over the budget already. {cure}", "warning")


def _ranked(run: Run, suggestion: Suggestion) -> tuple[Grid, Grid]:
    """The layers that were chosen, and those that were left out."""
    network = run.network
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
    most_chosen = None if suggestion.tried is None else _MOST_CHOSEN
    return (
        Grid("rnwrw", chosen, (*header, "why"), most_chosen, rest),
        Grid("rnwrw", left_out, (*header, "why not"), _MOST_LEFT_OUT, rest),
    )
