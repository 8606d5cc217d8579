"""The pages of `precision`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import pandas as pd

from tidl_logparse import wording
from tidl_logparse.knowledge.layer_types import DATA, short_name
from tidl_logparse.network.build import Build
from tidl_logparse.network.endpoints import final_endpoints
from tidl_logparse.precision.benefits import RISK, SEARCH, TRACES
from tidl_logparse.precision.costs import Cost
from tidl_logparse.precision.suggestion import Suggestion
from tidl_logparse.precision.traces import culprits, layers_in
from tidl_logparse.precision.wide_layers import meant_by, wide_layers
from tidl_logparse.precision.widening import Names, Rules, is_guessed
from tidl_logparse.run import Run, build_of
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import REQUESTS
from tidl_logparse.views.page import Block, Grid, Line, Page, Verbatim, page
from tidl_logparse.views.summary import endpoint_grid, precision_mix
from tidl_logparse.views.verdict import run_name
from tidl_logparse.wording import counted, listed

_MOST_ROWS = 15
_ERRORS: tuple[tuple[str, str, Callable[[float], str]], ...] = (
    ("sqnr_db", "SQNR", "{:.1f}".format),
    ("sqnr_lost_db", "lost", "{:.1f}".format),
    ("rounding_sqnr_db", "rounding", "{:.1f}".format),
    ("cosine", "cosine", "{:.3f}".format),
    ("saturated_share", "saturated", wording.share),
)
_EVIDENCE = {
    TRACES: "Layers are ranked by the noise that each adds, as measured in the traces.",
    SEARCH: "Layers are ranked by the impact factors of TIDL's automatic search.",
    RISK: "Layers are ranked by risk signs, which are hints and not measurements. Add --traces to measure.",
}


def asked_against_got(run: Run) -> Page:
    build = build_of(run)
    network = build.network
    computing = [layer for layer in network.layers if layer.type != DATA]
    known = 2 * sum(layer.element_type is not None for layer in computing) > len(computing)
    wide = {} if network.is_16_bit_throughout else wide_layers(build)
    if network.is_16_bit_throughout:
        state = "the whole network is 16-bit" + ", whatever the lists say" * bool(build.requests)
    elif known:
        state = f"{len(wide):,} of {counted(len(computing), 'layer')} have a 16-bit output or 16-bit weights"
    else:
        state = "this input does not give each layer's width"
    rows = [
        (network.label(layer), layer.name or "", wording.cell(layer.element_type), wording.cell(layer.weight_bits), why)
        for layer, why in wide.items()
    ]
    endpoints = endpoint_grid([endpoint for endpoint in final_endpoints(build) if endpoint.element_type])
    advice = Line("Add the artifacts folder to get every layer's width.", "quiet")
    return page(
        Line(f"{run_name(run)}: {state}"),
        ("Precision", precision_mix(build)),
        ("Asked", _requests(build)),
        ("16-bit", [Grid("rnlrw", rows, ("layer", "name", "output", "weights", "why"))]),
        ("Known", [] if known else [endpoints, advice]),
    )


def _requests(build: Build) -> Iterator[Block]:
    if not (requests := build.requests):
        yield Line("No 16-bit list was given." if build.compilation.options.entries else REQUESTS.origin, "quiet")
        return
    statuses = Counter(request.status for request in requests)
    counts = listed(f"{'all' if count == len(requests) > 1 else count} {status}" for status, count in statuses.items())
    yield Line(f"{counted(len(requests), 'name')}: {counts}", "warning" if statuses["ignored"] else "plain")
    notes = {
        "ignored": "no layer has a similar name" if build.network.layers else "",
        "matched": "no file gives its width",
        "unknown": "no file gives the layers' names",
    }
    rows = [
        (
            request.name,
            request.status + " (weights)" * (request.widens == "weights"),
            f"nearest: {listed(names)}" if (names := meant_by(request, build)) else notes.get(request.status, ""),
        )
        for request in requests
        if request.status != "applied"
    ]
    yield Grid("nlw", rows)


def what_if(run: Run, names: Names, cost: Cost) -> Page:
    network = build_of(run).network
    rules = Rules(network)
    asked = rules.find(names)
    plan = rules.plan(asked)
    reasons = dict.fromkeys(plan.computing, "reads a 16-bit tensor")
    reasons |= dict.fromkeys(plan.outputs, "output widened by a neighbour")
    reasons |= {
        own: "output asked for" if own in plan.outputs else "asked for, but its output is float" for own in asked
    }
    layers = [layer for layer in network.layers if layer in reasons and not layer.is_output]
    rows = [(network.label(own), own.name or "", short_name(own.type or ""), reasons[own]) for own in layers]
    guessed = listed(network.label(layer) for layer in layers if is_guessed(layer))
    doubt = f"An estimate: no file gives the kind of pooling or activation of layer {guessed}."
    return page(
        Line(f"{run_name(run)}: in an 8-bit build, this list widens {counted(len(plan.outputs), 'output')}"),
        ("Layers", [Grid("rnlw", rows), *[Line(doubt, "warning")] * bool(guessed)]),
        ("Cost", _cost(cost)),
    )


def _cost(cost: Cost) -> Iterator[Block]:
    sizes = (("activations", cost.extra_activation_bytes), ("weights", cost.extra_weight_bytes))
    rows = [("MACs", "not known" if cost.mac_share is None else f"{wording.share(cost.mac_share)} in 16 bits")]
    rows += [(name, "not known" if extra is None else f"+{wording.size(extra)}") for name, extra in sizes]
    if cost.extra_time_us is None:
        rows.append(("time", "not known: no file names the SoC"))
    else:
        rows.append(("time", f"+{wording.duration(cost.extra_time_us)}, from {cost.time_method}"))
    yield Line("Estimated, against a build that is 8-bit throughout:", "quiet")
    yield Grid("lw", rows)


def measured_error(run: Run, errors: pd.DataFrame) -> Page:
    network = build_of(run).network
    rows = dict(zip(layers_in(errors, network), rows_of(errors), strict=True))
    measured = {layer: row for layer, row in rows.items() if row["sqnr_db"] is not None}
    outputs = [layer for layer in measured if any(reader.is_output for reader in layer.readers)]
    worst = [
        (
            network.label(layer),
            layer.name or "",
            *(wording.MISSING if rows[layer][key] is None else show(rows[layer][key]) for key, _, show in _ERRORS),
        )
        for layer, *_ in culprits(network, errors)
    ]
    table = Grid("rn" + "r" * len(_ERRORS), worst, ("layer", "name", *(title for _, title, _ in _ERRORS)))
    key = "In dB: the tensor's SQNR, what the layer loses against its input, and the SQNR that rounding alone allows."
    problems = defaultdict(list)
    for layer, row in rows.items():
        if row["problem"]:
            problems[row["problem"]].append(network.label(layer))
    return page(
        Line(f"{run_name(run)}: {len(measured):,} of {counted(len(rows), 'tensor')} compared with float"),
        ("Outputs", [Grid("nr", [(layer.name or "", f"SQNR {rows[layer]['sqnr_db']:.1f} dB") for layer in outputs])]),
        ("Culprits", [table, Line(key, "quiet")] if worst else []),
        ("Skipped", [Line(f"{why}: layer {listed(numbers)}", "warning", 260) for why, numbers in problems.items()]),
    )


def advice(run: Run, suggestion: Suggestion, budget: float) -> Page:
    build, ranking = build_of(run), rows_of(suggestion.ranking)
    rows = [
        (
            "✓" * row["chosen"],
            build.network.label(layer),
            layer.name or "",
            wording.share(row["mac_share"]),
            row["reason"] + f"; left out: {row['obstacle']}" * bool(row["obstacle"]),
        )
        for layer, row in zip(layers_in(suggestion.ranking, build.network), ranking, strict=True)
    ]
    notes = [Line(_EVIDENCE[ranking[0]["evidence"]] if ranking else "Nothing points to a layer.")]
    if build.network.is_16_bit_throughout:
        notes.append(Line("This build is 16-bit throughout. The lists are for one with tensor_bits 8.", "warning"))
    if suggestion.outputs and build.compilation.options.is_on("high_resolution_optimization"):
        notes.append(Line("Release 11 rejects an output list unless high_resolution_optimization is off.", "warning"))
    if (suggestion.cost.mac_share or 0) > budget:
        notes.append(Line("The run's own lists are over the budget already.", "warning"))
    has_lists, chosen = bool(suggestion.outputs or suggestion.weights), sum(row["chosen"] for row in ranking)
    return page(
        Line(
            f"{run_name(run)}: {counted(chosen, 'layer')} to add, with a budget of {wording.share(budget)} of the MACs"
        ),
        ("Evidence", notes),
        ("Ranking", [Grid("lrnrw", rows, ("", "layer", "name", "MACs", "why"), _MOST_ROWS, "--json has them all")]),
        ("Cost", _cost(suggestion.cost) if has_lists else ()),
        ("Python", [Line("Add to the compile options:", "quiet"), Verbatim(suggestion.python_options)] * has_lists),
        ("Importer", [Line("Or add to the import config:", "quiet"), Verbatim(suggestion.import_config)] * has_lists),
    )
