"""What happened, on one screen."""

from collections import Counter
from collections.abc import Iterator

from tidl_logparse.analysis.states import final_inputs_and_outputs
from tidl_logparse.diagnosis.verdict import Verdict
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.knowledge.layer_types import DATA, short_name
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import LAYERS, Row
from tidl_logparse.views import formats, timing
from tidl_logparse.views.page import Block, Grid, Line, Page, page
from tidl_logparse.views.verdict import brief_findings, headline
from tidl_logparse.wording import counted, listed

_MOST_ENDS = 6
_NBINFO = ("Network Name", "Layer Count", "Operation Count", "Memory Pool Size (bytes)", "Memory Pool (bytes)",
           "Total Video Memory (bytes)")  # fmt: skip


def summary(run: Run) -> Page:
    layers = rows_of(run.layers)
    return page(
        headline(run),
        ("", brief_findings(run)),
        ("Network", _network(run, layers)),
        ("Model", _model(run)),
        ("nbinfo", _nbinfo(run)),
        ("Tensors", _inputs_and_outputs(run)),
        ("Offload", _offload(run)),
        ("Precision", precision_mix(run, layers)),
        ("Time", timing.totals(run)),
        timing.ranking(run, layers),
        ("DDR", _ddr(run, layers)),
        ("Memory", _memory(run, layers)),
        ("net.bin", _net_bin(run)),
        ("Accuracy", _accuracy(run)),
    )


def _network(run: Run, layers: list[Row]) -> Iterator[Block]:
    if not any(it["layer_type"] for it in layers):
        if run.verdict in (Verdict.COMPILED, Verdict.PC_ONLY, Verdict.UNKNOWN):
            yield Line(f"not in this input: {LAYERS.origin}", "quiet")
        return
    kinds = Counter(short_name(it["layer_type"]) for it in layers if it["layer_type"]).most_common()
    mix = ", ".join(f"{count:,} {kind}" for kind, count in kinds[:2]) + ", …" * (len(kinds) > 2)
    total = "" if run.overview.macs is None else f" · {formats.macs(run.overview.macs)}"
    part = ", from no whole layer table" if run.overview.layers is None else ""
    yield Line(f"{counted(len(layers), 'layer')} ({mix}){part}{total}")


def _model(run: Run) -> Iterator[Block]:
    nodes = [it for it in rows_of(run.nodes) if it["model_graph"] is not None]
    if nodes:
        operators = Counter((it["op"], it["op_version"]) for it in nodes).most_common()
        texts = [f"{count:,} {op}" + (f" v{version}" if version else "") for (op, version), count in operators]
        yield Line(f"{counted(len(nodes), 'node')}: {listed(texts, 40 if run.layers.empty else 4)}")


def _nbinfo(run: Run) -> Iterator[Block]:
    values = {it["name"]: it["value"] for it in rows_of(run.options)}
    yield Grid("ll", [(name, values[name]) for name in _NBINFO if name in values])


def _inputs_and_outputs(run: Run) -> Iterator[Block]:
    ends = final_inputs_and_outputs(run)
    several = len({it["subgraph"] for it in ends}) > 1
    rows = [
        (
            it["direction"].removesuffix("put") + (f" {it['subgraph']}" if several else ""),
            formats.cell(it["name"]),
            formats.dims(it["dims"]),
            formats.quantisation(it),
        )
        for it in ends
    ]
    yield Grid("lnlw", rows[:_MOST_ENDS])
    if len(rows) > _MOST_ENDS:
        table = "tensors" if run.io_tensors.empty else "io_tensors"
        yield Line(f"and {len(rows) - _MOST_ENDS:,} more: `show {table}`", "quiet")


def _offload(run: Run) -> Iterator[Block]:
    it = run.overview
    if it.offloaded_nodes is None:
        if (it.subgraphs or 0) > 1:
            yield Line(counted(it.subgraphs or 0, "subgraph"))
        return
    text = f"{counted(it.offloaded_nodes, 'node')} on TIDL"
    text += "" if it.subgraphs is None else f" in {counted(it.subgraphs, 'subgraph')}"
    if it.arm_nodes is not None:
        operators = Counter(run.nodes["op"][run.nodes["offloaded"].eq(False).fillna(False)].dropna()).most_common()
        text += f", {it.arm_nodes or 'none'} on the Arm"
        text += f" ({listed((f'{count} {op}' for op, count in operators), 3)})" if operators else ""
    yield Line(text)


def precision_mix(run: Run, layers: list[Row]) -> Iterator[Line]:
    widths = Counter(bits_of(it["element_type"]) for it in layers if it["layer_type"] != DATA)
    asked = run.overview.tensor_bits
    known = sum(count for bits, count in widths.items() if bits)
    if known > widths[None]:
        parts = [f"{count:,} in {bits} bits" for bits, count in sorted(it for it in widths.items() if it[0])]
        text = "outputs: " + ", ".join(parts + [f"{widths[None]:,} not given"] * bool(widths[None]))
        yield Line(text + (f" (tensor_bits {asked})" if asked else ""))
    elif asked:
        yield Line(f"tensor_bits {asked}")


def _ddr(run: Run, layers: list[Row]) -> Iterator[Block]:
    parts = []
    if (traffic := run.overview.est_ddr_traffic_mb) is not None:
        parts.append(f"{traffic:,.2f} MB of traffic (TI's estimate)")
    if placed := [it for it in layers if it["memory_space"] and it["layer_type"] != DATA]:
        parts.append(f"{sum(it['memory_space'] == 'DDR' for it in placed)} of {len(placed)} outputs go to DDR")
    if parts:
        yield Line("; ".join(parts))


def _memory(run: Run, layers: list[Row]) -> Iterator[Block]:
    it = run.overview
    if it.peak_live_bytes is not None:
        peak = next(row for row in layers if row["live_bytes"] == it.peak_live_bytes)
        number = formats.layer_number(peak, (it.subgraphs or 1) > 1)
        assumed = f", assuming {it.assumed_bits} bits" if it.assumed_bits else ""
        yield Line(f"activations peak at {formats.size(it.peak_live_bytes)} or more, in layer {number}{assumed}")
    passes = (("float", it.float_memory_bytes), ("fixed", it.fixed_memory_bytes))
    if sizes := [f"{kind} {formats.size(size)}" for kind, size in passes if size is not None]:
        yield Line(f"{' → '.join(sizes)} (host emulation, not the board)")
    if it.inference_memory_bytes is not None:
        yield Line(f"{formats.size(it.inference_memory_bytes)} in the inference's memory records")


def _net_bin(run: Run) -> Iterator[Block]:
    it = run.overview
    if it.net_bin_bytes is not None:
        weights = "" if it.weight_bytes is None else f", of which weights {formats.size(it.weight_bytes)}"
        yield Line(f"about {formats.size(it.net_bin_bytes)}{weights}")


def _accuracy(run: Run) -> Iterator[Block]:
    if run.overview.accuracy_percent is not None:
        yield Line(f"{run.overview.accuracy_percent:.2f} ({run.overview.accuracy_metric})")
