"""The pages of `precision`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from tidl_logparse import wording
from tidl_logparse.knowledge.layer_types import DATA, DATA_CONVERT
from tidl_logparse.network.endpoints import final_endpoints
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.timing import how_to_get_times
from tidl_logparse.precision.benefits import RISK, SEARCH, TRACES
from tidl_logparse.precision.costs import Cost
from tidl_logparse.precision.culprits import of_traces
from tidl_logparse.precision.lists import as_typed, followers_by_reason, list_name, safe_names
from tidl_logparse.precision.suggestion import Suggestion
from tidl_logparse.precision.tensor_errors import ERRORS, layers_in
from tidl_logparse.precision.wide_layers import asked_for, meant_by, wide_layers
from tidl_logparse.precision.widening import Barrier, Names, Plan, Rules, failing_layers, is_guessed
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import REQUESTS
from tidl_logparse.views.page import Block, Grid, Line, Page, Verbatim, page
from tidl_logparse.views.summary import endpoint_grid, precision_mix
from tidl_logparse.views.verdict import run_name
from tidl_logparse.wording import counted, listed

_MOST_LEFT_OUT = 4
_ERRORS = ("sqnr_db", "sqnr_lost_db", "rounding_sqnr_db", "cosine", "saturated_share")
_EVIDENCE = {
    TRACES: "Layers are ranked by the noise that each adds, as measured in the traces.",
    SEARCH: "Layers are ranked by the impact factors of TIDL's automatic search.",
    RISK: "Layers are ranked by risk signs, which are hints and not measurements. Add --traces to measure.",
}


def asked_against_got(run: Run) -> Page:
    network = run.network
    computing = [layer for layer in network.layers if layer.type != DATA or network.is_16_bit(layer)]
    wide = {} if network.is_16_bit_throughout else wide_layers(run)
    if network.is_16_bit_throughout:
        state = "the whole network is 16-bit" + ", whatever the lists say" * bool(run.listed_names)
    elif network.has_widths:
        state = f"{len(wide):,} of {counted(len(computing), 'layer')} have a 16-bit output or 16-bit weights"
    else:
        state = "this input does not give each layer's width"
    rows = [
        (network.label(layer), layer.name or "", wording.cell(layer.element_type), wording.cell(layer.weight_bits), why)
        for layer, why in wide.items()
    ]
    endpoints = endpoint_grid([endpoint for endpoint in final_endpoints(run) if endpoint.element_type])
    advice = Line("Add the artifacts folder to get every layer's width.", "quiet")
    return page(
        Line(f"{run_name(run)}: {state}"),
        ("Precision", precision_mix(run)),
        ("Asked", _requests(run)),
        ("16-bit", [Grid("rnlrw", rows, ("layer", "name", "output", "weights", "why"))]),
        ("Known", [] if network.has_widths else [endpoints, advice]),
        ("Danger", _dangers_got(run)),
    )


def _requests(run: Run) -> Iterator[Block]:
    if not (requests := run.listed_names):
        yield Line("No 16-bit list was given." if run.settings.entries else REQUESTS.origin, "quiet")
        return
    statuses = Counter(request.status for request in requests)
    counts = listed(f"{'all' if count == len(requests) > 1 else count} {status}" for status, count in statuses.items())
    yield Line(f"{counted(len(requests), 'name')}: {counts}", "warning" if statuses["ignored"] else "plain")
    notes = {
        "ignored": "no layer has a similar name" if run.network.layers else "",
        "matched": "no file gives its width",
        "unknown": "no file gives the layers' names",
    }
    rows = [
        (
            request.name,
            request.status + " (weights)" * (request.widens == "weights"),
            f"nearest: {listed(names)}" if (names := meant_by(request, run)) else notes.get(request.status, ""),
        )
        for request in requests
        if request.status != "applied"
    ]
    yield Grid("nlw", rows)


def _dangers_got(run: Run) -> Iterator[Block]:
    layers = run.network.layers
    barriers = [
        Barrier(own.producers[0], reader)
        for own in layers
        if own.is_barrier and own.changes_width
        for reader in own.readers
    ]
    activations = [layer for layer in layers if layer.is_table_activation and layer.changes_width]
    if barriers or activations:
        seeds = asked_for(run, "output") or [layer for layer in layers if layer.bits == 16]
        yield from _dangers(
            run.network, barriers, activations, Rules(run.network).safe(seeds, asked_for(run, "weights"))
        )


def _dangers(network: Network, barriers: Sequence[Barrier], activations: list[Layer], safe: Plan) -> Iterator[Block]:
    for producer, reader in barriers:
        yield Line(f"TIDL puts a barrier between {producer.name} and {reader.name}. It can ruin the output.", "warning")
    for layer in activations:
        what = f"The {(layer.activation or '').removeprefix('TIDL_')} {layer.name}"
        yield Line(f"{what} has an input and an output of different widths. It gives garbage.", "warning")
    yield Line("This harm was seen in a PC build of TIDL 11.2, not on a board. The safe form of the output list is:")
    yield Verbatim(as_typed(safe_names(network, safe)))


def what_if(run: Run, names: Names, weights: Names, cost: Cost) -> Page:
    network, rules = run.network, Rules(run.network)
    plan, asked = rules.apply(names, weights), {*rules.find(names), *rules.find(weights)}
    named = asked | {producer for layer in asked if layer.type == DATA_CONVERT for producer in layer.producers}
    layers = [layer for layer in network.layers if layer in plan.computing | asked and not layer.is_output]
    rows = [
        (
            network.label(layer),
            layer.name or "",
            layer.outline,
            listed(part for part, wide in (("output", plan.outputs), ("weights", plan.weights)) if layer in wide)
            or ("input" if layer in plan.reading else "nothing"),
            "named" * (layer in named),
        )
        for layer in layers
    ]
    notes = []
    if guessed := listed(network.label(layer) for layer in layers if is_guessed(layer)):
        notes.append(f"An estimate: no file gives the kind of pooling or activation of layer {guessed}.")
    for layer in failing_layers(network, plan, is_asymmetric=network.is_asymmetric):
        notes.append(
            f"The HardSigmoid {layer.name} makes the calibration fail in 16 bits, since the build is asymmetric."
        )
    if not plan.barriers and rules.apply(names, weights, barriers=True).barriers:
        notes.append(
            "Release 11.2 would put in barriers, which widen less and can ruin the output. This release may too."
        )
    is_unsafe = plan.split_activations or rules.apply(names, weights, barriers=True).barriers
    safe = rules.safe(rules.find(names), rules.find(weights))
    return page(
        Line(f"{run_name(run)}: in an 8-bit build, this list widens {counted(len(plan.outputs), 'output')}"),
        (
            "Layers",
            [Grid("rnwll", rows, ("layer", "name", "what", "16-bit", "")), *(Line(note, "warning") for note in notes)],
        ),
        ("Danger", _dangers(network, plan.barriers, plan.split_activations, safe) if is_unsafe else ()),
        ("Cost", _cost(cost, run)),
    )


def _cost(cost: Cost, run: Run) -> Iterator[Block]:
    sizes = (("activations", cost.extra_activation_bytes), ("weights", cost.extra_weight_bytes))
    rows = [("MACs", "not known" if cost.mac_share is None else f"{wording.share(cost.mac_share)} in 16 bits")]
    rows += [(name, "not known" if extra is None else f"+{wording.size(extra)}") for name, extra in sizes]
    base, extra_us = cost.base_time_us, cost.extra_time_us or 0
    if base:
        times = f"{wording.duration(base)} in 8 bits → {wording.duration(base + extra_us)}"
        rows.append(("time", f"{times} ({wording.growth(base, base + extra_us)})"))
        method = f"The time is estimated from {cost.time_method}. ×4 is a ceiling: real networks slow down less."
    else:
        rows.append(
            ("time", f"+{wording.duration(extra_us)}, from {cost.time_method}" if cost.time_method else "not known")
        )
        method = f"The growth in time needs the time of each layer. {how_to_get_times(run.network)}"
        method += "" if cost.time_method else " Or name the SoC with --soc, for a rough figure."
    yield from (Grid("lw", rows), Line(method, "quiet"))


def measured_error(run: Run, errors: pd.DataFrame) -> Page:
    network = run.network
    rows = dict(zip(layers_in(errors, network), rows_of(errors), strict=True))
    measured = {layer: row for layer, row in rows.items() if row["sqnr_db"] is not None}
    outputs = [layer for layer in measured if any(reader.is_output for reader in layer.readers)]
    worst = [
        (
            network.label(layer),
            layer.name or "",
            *(ERRORS[name].text(rows[layer][name]) for name in _ERRORS),
        )
        for layer, *_ in of_traces(network, errors)
    ]
    table = Grid("rn" + "r" * len(_ERRORS), worst, ("layer", "name", *(ERRORS[name].heading for name in _ERRORS)))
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


def advice(run: Run, suggestion: Suggestion, budget: float, time_budget: float | None) -> Page:
    ranking = rows_of(suggestion.ranking)
    chosen, left_out = [], []
    ranked = zip(layers_in(suggestion.ranking, run.network), ranking, strict=True)
    # What is left out is cut short, so the greatest loss must come first.
    for layer, row in sorted(ranked, key=lambda pair: -pair[1]["benefit_share"] if pair[1]["obstacle"] else 0):
        cells = (
            run.network.label(layer),
            layer.name or "",
            layer.outline,
            wording.share(row["mac_share"]),
        )
        if row["obstacle"]:
            left_out.append((*cells, row["obstacle"]))
        elif list_name(run.network, layer) not in suggestion.followers or row["widens"] == "weights":
            chosen.append((*cells, row["reason"] + " (for the weight list)" * (row["widens"] == "weights")))
    notes = [Line(_EVIDENCE[ranking[0]["evidence"]] if ranking else "Nothing points to a layer.")]
    if suggestion.needs_8_bits:
        notes.append(Line("The lists mean something only in an 8-bit build, so the text below sets 8 bits.", "warning"))
    if suggestion.outputs and run.settings.is_on("high_resolution_optimization"):
        notes.append(Line("Release 11 rejects an output list unless high_resolution_optimization is off.", "warning"))
    cost, limits = suggestion.cost, f"{wording.share(budget)} of the MACs"
    limits += "" if time_budget is None else f" and {wording.share(time_budget)} more time"
    if (cost.mac_share or 0) > budget or (
        time_budget is not None and (cost.extra_time_us or 0) > time_budget * (cost.base_time_us or 0) + 0.01
    ):
        cure = "Raise the budget, or start from a build without a list."
        notes.append(Line(f"The run's own lists, in their safe form, are over the budget already. {cure}", "warning"))
    has_lists, header = bool(suggestion.options), ("layer", "name", "what", "MACs")
    overlap = Line("A layer's MACs include those of its followers, which two layers can share.", "quiet")
    reasons = followers_by_reason(run.network, suggestion.followers, suggestion.outputs)
    return page(
        Line(f"{run_name(run)}: {counted(len(chosen), 'layer')} chosen, within {limits}"),
        ("Evidence", notes),
        ("Chosen", [Grid("rnwrw", chosen, (*header, "why")), *[overlap] * bool(reasons and len(chosen) > 1)]),
        ("Followers", [Line(f"{reason}: {listed(names)}") for reason, names in reasons.items()]),
        ("Left out", [Grid("rnwrw", left_out, (*header, "why not"), _MOST_LEFT_OUT, "--json has them all")]),
        ("Cost", _cost(cost, run) if has_lists or time_budget is not None else ()),
        ("Python", [Line("Add to the compile options:", "quiet"), Verbatim(suggestion.python_options)] * has_lists),
        ("Importer", [Line("Or add to the import config:", "quiet"), Verbatim(suggestion.import_config)] * has_lists),
    )
