"""The pages of the mixed-precision workbench."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import pandas as pd

from tidl_logparse.analysis.advice import Suggestion
from tidl_logparse.analysis.benefits import RISK, SEARCH, TRACES
from tidl_logparse.analysis.costs import Cost
from tidl_logparse.analysis.reasons import is_16_bit_throughout, requests_with_hints, wide_layers
from tidl_logparse.analysis.states import final_inputs_and_outputs
from tidl_logparse.analysis.traces import culprits
from tidl_logparse.analysis.widening import Names, Rules
from tidl_logparse.knowledge.layer_types import DATA, short_name
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import REQUESTS, Row
from tidl_logparse.views import formats
from tidl_logparse.views.page import Block, Grid, Line, Page, Verbatim, page
from tidl_logparse.views.summary import precision_mix
from tidl_logparse.views.verdict import short_name as run_name
from tidl_logparse.wording import counted, listed

_MOST_ROWS = 15
_ERRORS: tuple[tuple[str, str, Callable[[float], str]], ...] = (
    ("sqnr_db", "SQNR", "{:.1f}".format),
    ("sqnr_lost_db", "lost", "{:.1f}".format),
    ("rounding_sqnr_db", "step", "{:.1f}".format),
    ("cosine", "cosine", "{:.3f}".format),
    ("max_error", "max err", "{:.3g}".format),
    ("saturated_share", "at limit", formats.share),
)
_EVIDENCE = {
    TRACES: "traces: the noise that each layer adds, from the measured error",
    SEARCH: "the impact factors of TIDL's automatic search",
    RISK: "risk signs, which are hints and not measurements; --traces measures",
}


def asked_against_got(run: Run) -> Page:
    layers, throughout = rows_of(run.layers), is_16_bit_throughout(run)
    computing = [it for it in layers if it["layer_type"] != DATA]
    known = bool(computing) and 2 * sum(it["element_type"] is not None for it in computing) > len(computing)
    wide = [] if throughout else wide_layers(run)
    if throughout:
        state = "the whole network is 16-bit" + (", whatever the lists say" if len(run.requests) else "")
    elif known:
        state = f"{len(wide):,} of {counted(len(computing), 'layer')} have a 16-bit output or 16-bit weights"
    else:
        state = "this input does not give each layer's width"
    rows = [
        (*_named(run, it)[:2], formats.cell(it["element_type"]), formats.cell(it["weight_bits"]), it["reason"])
        for it in wide
    ]
    return page(
        Line(f"{run_name(run)}: {state}"),
        ("Precision", precision_mix(run, layers)),
        ("Asked", _requests(run)),
        ("16-bit", [Grid("rnlrw", rows, ("", "layer", "output", "weights", "why"))]),
        ("Known", [] if known else _ends(run)),
    )


def _named(run: Run, layer: Row) -> tuple[str, str, str]:
    number = formats.layer_number(layer, (run.overview.subgraphs or 1) > 1)
    return number, layer["name"] or "", short_name(layer["layer_type"] or "")


def _requests(run: Run) -> Iterator[Block]:
    requests = requests_with_hints(run)
    if not requests:
        yield Line(REQUESTS.origin.partition(";")[0] if len(run.options) else REQUESTS.origin, "quiet")
        return
    statuses = Counter(it["status"] for it in requests)
    counts = ", ".join(
        f"{'all' if count == len(requests) > 1 else count} {status}" for status, count in statuses.items()
    )
    yield Line(f"{counted(len(requests), 'name')}: {counts}", "warning" if statuses["ignored"] else "plain")
    notes = {
        "ignored": "" if run.layers.empty else "nothing like it",
        "matched": "the graph file has its width",
        "unknown": "no layer table to look it up in",
    }
    yield Grid(
        "nlw",
        [
            (
                it["name"],
                it["status"] + " (weights)" * (it["widens"] == "weights"),
                f"nearest: {', '.join(it['nearest'])}" if it["nearest"] else notes.get(it["status"], ""),
            )
            for it in requests
            if it["status"] != "applied"
        ],
    )


def _ends(run: Run) -> Iterator[Block]:
    ends = [it for it in final_inputs_and_outputs(run) if it["element_type"]]
    yield Grid("lnw", [(it["direction"], formats.cell(it["name"]), formats.quantisation(it)) for it in ends])
    yield Line(
        "The graph file has every layer's width: add the artifacts folder, with its tempDir/*.svg or .html.", "quiet"
    )


def what_if(run: Run, names: Names, cost: Cost) -> Page:
    rules = Rules(run)
    asked = rules.find(names)
    plan = rules.plan(asked)
    reasons = dict.fromkeys(plan.computing, "reads a 16-bit tensor")
    reasons |= dict.fromkeys(plan.outputs, "output widened by a neighbour")
    reasons |= {at: "output asked for" if at in plan.outputs else "asked for, but its output is float" for at in asked}
    layers = [(rules.links.rows[at], reasons[at]) for at in sorted(reasons)]
    rows = [(*_named(run, it), why) for it, why in layers if it["data_id"] is not None]
    guessed = listed((_named(run, it)[0] for it in rules.guessed(plan)), 8)
    doubt = f"An estimate: only the graph file gives the kind of pooling or activation of layer {guessed}."
    return page(
        Line(f"{run_name(run)}: in an 8-bit build, this list widens {counted(len(plan.outputs), 'output')}"),
        ("Layers", [Grid("rnlw", rows), *[Line(doubt, "warning")] * bool(guessed)]),
        ("Cost", _cost(cost)),
    )


def _cost(cost: Cost) -> Iterator[Block]:
    sizes = (("activations", cost.extra_activation_bytes), ("weights", cost.extra_weight_bytes))
    rows = [("MACs", "not known" if cost.mac_share is None else f"{formats.share(cost.mac_share)} in 16 bits")]
    rows += [(name, "not known" if extra is None else f"+{formats.size(extra)}") for name, extra in sizes]
    if cost.extra_time_us is None:
        rows.append(("time", "not known: no file names the SoC"))
    else:
        rows.append(("time", f"+{formats.duration(cost.extra_time_us)}, from {cost.time_method}"))
    yield Line("estimated, against a build that is 8-bit throughout", "quiet")
    yield Grid("lw", rows)


def measured_error(run: Run, errors: pd.DataFrame) -> Page:
    rows = rows_of(errors)
    measured = [it for it in rows if it["sqnr_db"] is not None]
    results = {
        (it["subgraph"], data_id)
        for it in rows_of(run.layers)
        if it["data_id"] is None
        for data_id in it["inputs"] or ()
    }
    outputs = [it for it in measured if (it["subgraph"], it["data_id"]) in results]
    worst = [
        (*_named(run, it)[:2], *(formats.MISSING if it[key] is None else show(it[key]) for key, _, show in _ERRORS))
        for it in culprits(errors)
    ]
    table = Grid("rn" + "r" * len(_ERRORS), worst, ("", "layer", *(title for _, title, _ in _ERRORS)))
    key = Line("In dB: the SQNR, what is lost here, and what its step alone allows.", "quiet")
    problems = defaultdict(list)
    for it in rows:
        if it["problem"]:
            problems[it["problem"]].append(_named(run, it)[0])
    return page(
        Line(f"{run_name(run)}: {len(measured):,} of {counted(len(rows), 'tensor')} compared with float"),
        ("Outputs", [Grid("nr", [(it["name"] or "", f"SQNR {it['sqnr_db']:.1f} dB") for it in outputs])]),
        ("Culprits", [table, key] if worst else []),
        ("Skipped", [Line(f"layer {listed(numbers, 6)}: {why}", "warning") for why, numbers in problems.items()]),
    )


def advice(run: Run, suggestion: Suggestion, budget: float) -> Page:
    ranking = rows_of(suggestion.ranking)
    chosen = sum(it["chosen"] for it in ranking)
    rows = [
        (
            "✓" if it["chosen"] else "",
            *_named(run, it)[:2],
            formats.share(it["mac_share"]),
            it["reason"] + (f"; left out: {it['obstacle']}" if it["obstacle"] else ""),
        )
        for it in ranking[:_MOST_ROWS]
    ]
    rest = [Line(f"and {len(ranking) - _MOST_ROWS:,} more, in --json", "quiet")] * (len(ranking) > _MOST_ROWS)
    notes = [Line(_EVIDENCE[it["evidence"]]) for it in ranking[:1]] or [Line("nothing points to a layer")]
    if is_16_bit_throughout(run):
        notes.append(Line("This build is 16-bit throughout. The lists are for one with tensor_bits 8.", "warning"))
    high_resolution = run.options["value"][run.options["setting"] == "high_resolution_optimization"]
    if suggestion.outputs and high_resolution.str.lower().isin(["1", "true"]).any():
        notes.append(Line("Release 11 rejects an output list unless high_resolution_optimization is off.", "warning"))
    if (suggestion.cost.mac_share or 0) > budget:
        notes.append(Line("The run's own lists are over the budget already.", "warning"))
    has_lists = bool(suggestion.outputs or suggestion.weights)
    return page(
        Line(
            f"{run_name(run)}: {counted(chosen, 'layer')} to add, with a budget of {formats.share(budget)} of the MACs"
        ),
        ("Evidence", notes),
        ("Ranking", [Grid("lrnrw", rows, ("", "", "layer", "MACs", "why")), *rest]),
        ("Cost", _cost(suggestion.cost) if has_lists else ()),
        ("Python", [Line("among the compile options:", "quiet"), Verbatim(suggestion.python_options)] * has_lists),
        ("Importer", [Line("in the import config:", "quiet"), Verbatim(suggestion.import_config)] * has_lists),
    )
