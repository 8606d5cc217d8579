"""What happened, on one screen."""

from collections import Counter
from collections.abc import Iterator

from tidl_grammars.files import releases
from tidl_grammars.files.io_bin import IoBin
from tidl_grammars.files.search_results import Impact, Selection
from tidl_logparse import wording
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.knowledge.layer_types import DATA, short_name
from tidl_logparse.network.endpoints import Endpoint, final_endpoints
from tidl_logparse.network.network import GET_LAYERS, Network
from tidl_logparse.run import Run
from tidl_logparse.tables.overview import Overview
from tidl_logparse.views import timing
from tidl_logparse.views.page import Block, Grid, Line, Page, page
from tidl_logparse.views.verdict import brief_findings, headline
from tidl_logparse.wording import counted, listed

_MOST_ENDPOINTS = 6
_NBINFO = ("Network Name", "Layer Count", "Operation Count", "Memory Pool Size (bytes)", "Memory Pool (bytes)",
           "Total Video Memory (bytes)")  # fmt: skip


def summary(run: Run) -> Page:
    overview = run.overview
    network = run.network
    options = run.settings
    return page(
        headline(run),
        ("", brief_findings(run)),
        ("Network", _network(network, overview)),
        ("Model", _model(run)),
        ("nbinfo", [Grid("ll", [(name, options.text(name)) for name in _NBINFO if options.find(name)])]),
        ("Tensors", [endpoint_grid(final_endpoints(run))]),
        ("Offload", _offload(run, overview)),
        ("Precision", precision_mix(run)),
        ("Time", timing.totals(run)),
        timing.ranking(run),
        ("Stages", timing.stages(run)),
        ("DDR", _ddr(network, overview)),
        ("Memory", _memory(network, overview)),
        ("net.bin", _net_bin(run, overview)),
        ("Release", _release(run)),
        ("Accuracy", _accuracy(overview)),
        ("Advice", timing.top_advice(run)),
    )


def _network(network: Network, overview: Overview) -> Iterator[Block]:
    if kinds := Counter(short_name(layer.type) for layer in network.layers if layer.type).most_common():
        macs = "" if network.macs is None else f" · {wording.macs(network.macs)}"
        part = "" if network.is_whole else ", perhaps not the whole network"
        mix = listed(f"{count:,} {kind}" for kind, count in kinds)
        yield Line(f"{counted(len(network.layers), 'layer')}{part}{macs} · {mix}", longest=66 + len(part))
    elif overview.verdict in (Verdict.COMPILED, Verdict.PC_ONLY, Verdict.UNKNOWN):
        total = "" if overview.macs is None else f"{wording.macs(overview.macs)}, as the wrapper reports. "
        yield Line(f"{total}The layers are not in this input. {GET_LAYERS}", "quiet")


def _model(run: Run) -> Iterator[Block]:
    if operators := Counter((node.op, node.in_model.version) for node in run.partition.nodes if node.in_model):
        texts = []
        for (op, version), count in operators.most_common():
            texts.append(f"{count:,} {op} v{version}" if version else f"{count:,} {op}")
        yield Line(f"{counted(operators.total(), 'node')}: {listed(texts)}", longest=100 if run.network.layers else 800)


def endpoint_grid(endpoints: list[Endpoint]) -> Grid:
    several = len({endpoint.subgraph for endpoint in endpoints}) > 1
    rows = []
    for endpoint in endpoints:
        label = endpoint.direction.removesuffix("put")
        if several:
            label += f" {endpoint.subgraph}"
        rows.append((label, wording.cell(endpoint.name), wording.dims(endpoint.dims), _quantisation(endpoint)))
    return Grid("lnlw", rows, most=_MOST_ENDPOINTS, hint="--json has them all")


def _quantisation(endpoint: Endpoint) -> str:
    parts = [endpoint.element_type or "type not given"]
    if endpoint.scale is not None and (endpoint.scale != 1 or endpoint.zero_point):
        parts.append(f"scale {endpoint.scale:.8g}")
    if endpoint.zero_point:
        parts.append(f"zero point {endpoint.zero_point}")
    return ", ".join(parts)


def _offload(run: Run, overview: Overview) -> Iterator[Block]:
    subgraphs = counted(overview.subgraphs or 0, "subgraph")
    if overview.offloaded_nodes is None:
        if (overview.subgraphs or 0) > 1:
            yield Line(subgraphs)
        return
    text = f"{counted(overview.offloaded_nodes, 'node')} on TIDL"
    if overview.subgraphs is not None:
        text += f" in {subgraphs}"
    if overview.arm_nodes is not None:
        text += f", {overview.arm_nodes or 'none'} on the Arm"
        if operators := Counter(node.op for node in run.partition.nodes if node.offloaded is False and node.op):
            text += f" ({listed(f'{count} {op}' for op, count in operators.most_common())})"
    yield Line(text, longest=130)


def precision_mix(run: Run) -> Iterator[Line]:
    widths = Counter(layer.bits for layer in run.network.layers if layer.type != DATA)
    unknown = widths.pop(None, 0)
    asked = run.network.tensor_bits
    if widths.total() > unknown:
        parts = [f"{count:,} in {bits} bits" for bits, count in sorted(widths.items())]
        if unknown:
            parts.append(f"{unknown:,} not given")
        text = f"Layer outputs: {listed(parts)}"
        yield Line(f"{text} (tensor_bits {asked})" if asked else text)
    elif asked:
        yield Line(f"tensor_bits {asked}")
    has_results = any(files.all(Impact) or files.all(Selection) for files in run.network.files.values())
    if has_results or any(one_pass.kind == "search" for one_pass in run.log.timeline.passes):
        yield Line("TIDL's automatic mixed-precision search ran, and may have made layers 16-bit.")


def _ddr(network: Network, overview: Overview) -> Iterator[Block]:
    parts = []
    if (traffic := overview.est_ddr_traffic_mb) is not None:
        parts.append(f"{traffic:,.2f} MB of traffic by TI's estimate")
    if spaces := [layer.memory_space for layer in network.layers if layer.memory_space and layer.type != DATA]:
        parts.append(f"{spaces.count('DDR')} of {len(spaces)} outputs go to DDR")
    if parts:
        yield Line("; ".join(parts))


def _memory(network: Network, overview: Overview) -> Iterator[Block]:
    if (peak := overview.peak_live_bytes) is not None:
        label = next(network.label(layer) for layer in network.layers if network.live_bytes[layer] == peak)
        assumed = f", assuming {overview.assumed_bits} bits" if overview.assumed_bits else ""
        yield Line(f"Activations peak at {wording.size(peak)} or more, in layer {label}{assumed}")
    passes = (("float", overview.float_memory_bytes), ("fixed", overview.fixed_memory_bytes))
    if sizes := [f"{kind} {wording.size(size)}" for kind, size in passes if size is not None]:
        yield Line(f"{' → '.join(sizes)} (host emulation, not the board)")
    if overview.inference_memory_bytes is not None:
        yield Line(f"{wording.size(overview.inference_memory_bytes)} in the inference's memory records")


def _release(run: Run) -> Iterator[Block]:
    for stamp in dict.fromkeys(net.stamp for net in run.network.net_bins):
        text = f"net.bin is of {releases.describe_stamp(stamp)}"
        release = releases.with_stamp(stamp)
        if release and release.name != releases.UNSETTLED_SDK:
            text += f", which fits SDK {release.sdk}" if release.sdk else ", a patch that needs a firmware update"
        yield Line(text)
        if release and release.is_known_from_source:
            yield Line("We know this layout from TI's source only, and have seen no real file of it.", "quiet")
    if not run.network.net_bins:
        for size in dict.fromkeys(entry.record.size_bytes for entry in run.files.all(IoBin)):
            yield Line(f"io.bin has the size of {releases.describe_io_size(size)}")


def _net_bin(run: Run, overview: Overview) -> Iterator[Block]:
    if overview.net_bin_bytes is None:
        return
    text = wording.size(overview.net_bin_bytes)
    if overview.weight_bytes is not None:
        text += f", of which {wording.size(overview.weight_bytes)} are weights"
    yield Line(text if run.network.net_bins else f"About {text}")


def _accuracy(overview: Overview) -> Iterator[Block]:
    if overview.accuracy_percent is not None:
        text = f"{overview.accuracy_percent:.2f} ({overview.accuracy_metric})"
        if overview.accuracy_is_float:
            text += ", of the float model and not of this build"
        yield Line(text)
