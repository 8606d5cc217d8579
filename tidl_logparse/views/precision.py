"""The pages of `precision` on what is 16-bit, and on what a list would widen."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tidl_logparse import wording
from tidl_logparse.accuracy.costs import Cost
from tidl_logparse.accuracy.wide_layers import meant_by, wide_layers
from tidl_logparse.findings.quantisation import input_ranges
from tidl_logparse.knowledge.layer_types import DATA, DATA_CONVERT
from tidl_logparse.knowledge.option_names import Style
from tidl_logparse.network.endpoints import final_endpoints
from tidl_logparse.network.harms import Harm, harms, harms_of_the_build
from tidl_logparse.network.name_lists import safe_list
from tidl_logparse.network.network import Network
from tidl_logparse.network.proven import unproven
from tidl_logparse.network.requests import asked_for
from tidl_logparse.network.timing import how_to_get_times
from tidl_logparse.network.widening import Names, Widener, is_guessed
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
    if found := harms_of_the_build(run.network):
        outputs, weights = (asked_for(run.listed_names, widens) for widens in ("output", "weights"))
        seeds = outputs or [layer for layer in run.network.layers if layer.bits == 16]
        yield from _dangers(found, safe_list(Widener(run.network), seeds, weights))


def _dangers(found: Sequence[Harm], safe: str) -> Iterator[Block]:
    yield from (Line(f"{harm.message}.", "warning") for harm in found)
    yield Line("This harm was seen in a PC build of TIDL 11.2, not on a board. The safe form of the output list is:")
    yield Verbatim(safe)


def what_if(name: str, network: Network, names: Names, weights: Names, cost: Cost, style: Style) -> Page:
    widener = Widener(network)
    wide, asked = widener.apply(names, weights), {*widener.find(names), *widener.find(weights)}
    named = asked | {producer for layer in asked if layer.type == DATA_CONVERT for producer in layer.producers}
    layers = [layer for layer in network.layers if layer in wide.computing | asked and not layer.is_output]
    rows = [
        (
            network.label(layer),
            layer.name or "",
            layer.outline,
            listed(part for part, some in (("output", wide.outputs), ("weights", wide.weights)) if layer in some)
            or ("input" if layer in wide.reading else "nothing"),
            "named" if layer in named else "",
        )
        for layer in layers
    ]
    notes = []
    if guessed := listed(network.label(layer) for layer in layers if is_guessed(layer)):
        notes.append(f"An estimate: no file gives the kind of pooling or activation of layer {guessed}.")
    found = harms(network, wide, style)
    may_get_barriers = not wide.barriers and widener.apply(names, weights, barriers=True).barriers
    if may_get_barriers:
        notes.append(
            "Release 11.2 would put in barriers, which widen less and can ruin the output. This release may too."
        )
    if not found and (unknown := unproven(network, wide, style)):
        notes.append(f"No recorded build of TIDL shows that this list works: {unknown[0]}.")
    safe = safe_list(widener, widener.find(names), widener.find(weights))
    return page(
        Line(f"{name}: in an 8-bit build, this list widens {counted(len(wide.outputs), 'output')}"),
        (
            "Layers",
            [Grid("rnwll", rows, ("layer", "name", "what", "16-bit", "")), *(Line(note, "warning") for note in notes)],
        ),
        ("Danger", _dangers(found, safe) if found or may_get_barriers else ()),
        ("Cost", cost_blocks(cost, network)),
    )


def cost_blocks(cost: Cost, network: Network) -> Iterator[Block]:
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
        method = f"The growth in time needs the time of each layer. {how_to_get_times(network)}"
        method += "" if cost.time_method else " Or name the SoC with --soc, for a rough figure."
    yield from (Grid("lw", rows), Line(method, "quiet"))
