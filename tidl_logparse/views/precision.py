"""The pages of `precision` on what is 16-bit, and on what a list would widen."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tidl_logparse import wording
from tidl_logparse.findings.quantisation import input_ranges
from tidl_logparse.knowledge.layer_types import DATA, DATA_CONVERT
from tidl_logparse.network.endpoints import final_endpoints
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.timing import how_to_get_times
from tidl_logparse.precision.costs import Cost
from tidl_logparse.precision.lists import as_typed, safe_names
from tidl_logparse.precision.wide_layers import asked_for, meant_by, wide_layers
from tidl_logparse.precision.widening import Barrier, Names, Plan, Rules, failures, is_guessed
from tidl_logparse.run import Run
from tidl_logparse.tables.schema import REQUESTS
from tidl_logparse.views.page import Block, Grid, Line, Page, Verbatim, page
from tidl_logparse.views.summary import endpoint_grid, precision_mix
from tidl_logparse.views.verdict import run_name
from tidl_logparse.wording import counted, listed

_ON_RANGES = ("calibration-input", "drowned-input", "clip-overshoots", "weight-scale-clipped")
_NEXT = "To see how much accuracy this build loses, and why, add the ONNX model and --frames."


def asked_against_got(run: Run) -> Page:
    network = run.network
    computing = [layer for layer in network.layers if layer.type != DATA or network.is_16_bit(layer)]
    wide = {} if network.is_16_bit_throughout else wide_layers(run)
    if network.is_16_bit_throughout:
        state = "the whole network is 16-bit" + (", whatever the lists say" if run.listed_names else "")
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
        ("Input", _calibrated_inputs(run)),
        ("Ranges", _findings_on_ranges(run)),
        ("Asked", _requests(run)),
        ("16-bit", [Grid("rnlrw", rows, ("layer", "name", "output", "weights", "why"))]),
        ("Known", [] if network.has_widths else [endpoints, advice]),
        ("Danger", _dangers_got(run)),
        ("Next", [Line(_NEXT, "quiet")] if network.net_bins else []),
    )


def _calibrated_inputs(run: Run) -> Iterator[Block]:
    for name, calibrated in input_ranges(run.network).items():
        yield Line(f"{name} was calibrated to {wording.span(*calibrated)}")


def _findings_on_ranges(run: Run) -> Iterator[Block]:
    for finding in run.all_findings:
        if finding.kind.code in _ON_RANGES:
            yield Line(finding.message, "warning" if finding.severity == "warning" else "plain")
            yield Line(f"{finding.kind.cause} {finding.kind.fix}", "quiet")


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
            f"{request.status} (weights)" if request.widens == "weights" else request.status,
            f"nearest: {listed(names)}" if (names := meant_by(request, run)) else notes.get(request.status, ""),
        )
        for request in requests
        if request.status != "applied"
    ]
    yield Grid("nlw", rows)


def _dangers_got(run: Run) -> Iterator[Block]:
    layers = run.network.layers
    barriers = [
        Barrier(layer.producers[0], reader)
        for layer in layers
        if layer.is_barrier and layer.changes_width
        for reader in layer.readers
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
        what = f"The {layer.activation_name} {layer.name}"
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
            "named" if layer in named else "",
        )
        for layer in layers
    ]
    notes = []
    if guessed := listed(network.label(layer) for layer in layers if is_guessed(layer)):
        notes.append(f"An estimate: no file gives the kind of pooling or activation of layer {guessed}.")
    failing = list(failures(network, plan, is_asymmetric=network.is_asymmetric))
    notes += map(str, failing)
    may_get_barriers = bool(rules.apply(names, weights, barriers=True).barriers)
    if may_get_barriers and not plan.barriers:
        notes.append(
            "Release 11.2 would put in barriers, which widen less and can ruin the output. This release may too."
        )
    is_unsafe = failing or plan.split_activations or may_get_barriers
    safe = rules.safe(rules.find(names), rules.find(weights))
    return page(
        Line(f"{run_name(run)}: in an 8-bit build, this list widens {counted(len(plan.outputs), 'output')}"),
        (
            "Layers",
            [Grid("rnwll", rows, ("layer", "name", "what", "16-bit", "")), *(Line(note, "warning") for note in notes)],
        ),
        ("Danger", _dangers(network, plan.barriers, plan.split_activations, safe) if is_unsafe else ()),
        ("Cost", cost_blocks(cost, run)),
    )


def cost_blocks(cost: Cost, run: Run) -> Iterator[Block]:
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
