"""Works out a run's overview."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from tidl_grammars.console.settings import NetFile
from tidl_grammars.files.partition import NodeCount
from tidl_logparse.diagnosis.verdict import Verdict
from tidl_logparse.facts import Facts
from tidl_logparse.knowledge.memory_roles import SEGMENT_ROLES
from tidl_logparse.network import estimates
from tidl_logparse.network.lifetimes import live_bytes
from tidl_logparse.tables.layer_rows import peak_macs_per_cycle
from tidl_logparse.tables.overview import Overview
from tidl_logparse.tables.schema import Row

_WEIGHT_SEGMENT = 1


def overview(facts: Facts) -> Overview:
    settings, calibration, cycles = facts.settings, facts.calibration, facts.measurements.total_cycles
    msmc_kb = settings.number("MSMCSIZE_KB")
    net_files = facts.story.all(NetFile)
    return Overview(
        name=facts.evidence.name,
        net_file=PurePosixPath(net_files[-1].record.path).name if net_files else None,
        soc=settings.soc_name,
        release=_release(facts),
        subgraphs=facts.subgraph_count,
        tensor_bits=settings.number("tensor_bits"),
        calibration_frames=calibration.frames,
        calibration_frames_estimated=calibration.frames_estimated,
        calibration_iterations=calibration.iterations,
        device_cycles=cycles,
        device_time_us=cycles and cycles / facts.clock_mhz,
        clock_mhz=facts.clock_mhz if facts.measurements.tables else None,
        peak_macs_per_cycle=peak_macs_per_cycle(facts),
        on_chip_bytes=msmc_kb and msmc_kb * 1024,
        assumed_bits=facts.assumed_bits,
        float_memory_bytes=_memory(facts, "float"),
        fixed_memory_bytes=_memory(facts, "fixed"),
        inference_memory_bytes=_memory(facts, "inference"),
        **_verdict(facts),
        **_offload(facts),
        **_network(facts),
        **_estimates_and_accuracy(facts),
        **_net_bin(facts),
    )


def _sum(parts: Iterable[int | None], count: int) -> int | None:
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == count > 0 else None


def _verdict(facts: Facts) -> Row:
    outcome = facts.story.outcome
    first = next(iter(facts.findings), None)
    explains = first and (
        first.severity == "error" or outcome.verdict in (Verdict.INCOMPLETE, Verdict.PC_ONLY, Verdict.ARM_ONLY)
    )
    deciding = first if outcome.verdict is Verdict.FAILED else outcome.deciding
    return {
        "verdict": outcome.verdict.value,
        "verdict_reason": outcome.reason,
        "verdict_source": deciding and deciding.source,
        "verdict_line": deciding and deciding.line,
        "cause": first.kind.code if first and explains else None,
    }


def _release(facts: Facts) -> str | None:
    compilers = (it.figures.get(estimates.RELEASE, "").rpartition("_")[2] for it in facts.subgraphs)
    compiler, sdk = next(filter(None, compilers), None), facts.settings.text("sdk_version")
    return (
        facts.settings.text("tools_version") or (compiler and f"compiler {compiler}") or (sdk and f"SDK {sdk}") or None
    )


def _offload(facts: Facts) -> Row:
    """allowedNode.txt lists only what is offloaded, so the rest takes a total from elsewhere."""
    logged = facts.story.offload
    offloaded, on_arm = (logged.offloaded, logged.on_arm) if logged else (None, None)
    if logged and on_arm is None and offloaded is not None:
        totals = [it for it in facts.story.all(type(logged)) if None not in (it.record.offloaded, it.record.on_arm)]
        on_arm = next((max((it.record.offloaded or 0) + (it.record.on_arm or 0) - offloaded, 0) for it in totals), None)
    listed = [node.offloaded for node in facts.runtime_nodes if node.offloaded is not None]
    if any(listed):
        joined = [node.offloaded for node in facts.nodes if node.offloaded is not None and node.in_model]
        counted = joined if sum(joined) == sum(listed) else listed if facts.evidence.in_files(NodeCount) else None
        offloaded, on_arm = sum(listed), on_arm if counted is None else counted.count(False)
    return {"offloaded_nodes": offloaded, "arm_nodes": on_arm}


def _network(facts: Facts) -> Row:
    if not facts.network_is_whole:
        return {}
    layers = [layer for subgraph in facts.subgraphs for layer in subgraph.layers]
    alive = [size for subgraph in facts.subgraphs for size in live_bytes(subgraph, facts.assumed_bits).values()]
    return {
        "layers": len(layers),
        "macs": _sum((layer.macs for layer in layers), len(layers)),
        "peak_live_bytes": max(alive, default=None) if len(alive) == len(layers) else None,
    }


def _estimates_and_accuracy(facts: Facts) -> Row:
    reported = dict(facts.result.record.figures) if facts.result else {}
    subgraphs = facts.subgraphs if facts.has_all_subgraphs else []
    # The wrapper copies the CSV's totals, and writes 0 where it found no CSV.
    time_us = estimates.total(subgraphs, estimates.TIME_US) or round(reported.get("perfsim_time_ms", 0) * 1000, 2)
    traffic = estimates.total(subgraphs, estimates.DDR_MB)
    metric = next((name for name in reported if name.startswith("accuracy")), None)
    return {
        "est_time_us": time_us or None,
        "est_ddr_traffic_mb": reported.get("perfsim_ddr_transfer_mb") or None if traffic is None else traffic,
        "accuracy_metric": metric,
        "accuracy_percent": metric and reported[metric],
    }


def _memory(facts: Facts, kind: str) -> int | None:
    chosen = [it for it in facts.story.timeline.executions if it.pass_kind == kind and it.execution.allocation]
    count = facts.subgraph_count or 1
    # At inference each subgraph asks in turn, and nothing names it.
    last = chosen[-count:] if kind == "inference" else {facts.subgraph_of(it.subgraph): it for it in chosen}.values()
    allocations = (it.execution.allocation for it in last)
    return _sum((sum(row.size_bytes for row in it.records()) if it.complete else None for it in allocations), count)


def _net_bin(facts: Facts) -> Row:
    passes = (it for it in facts.story.timeline.passes if it.kind == "compiler" and it.segments)
    last = {it.subgraph: {entry.record.segment: entry.record for entry in it.segments} for it in passes}
    whole = [segments for segments in last.values() if segments.keys() >= SEGMENT_ROLES.keys()]
    count = facts.subgraph_count or 1
    return {
        "net_bin_bytes": _sum((max(it.offset_bytes + it.size_bytes for it in file.values()) for file in whole), count),
        "weight_bytes": _sum((file[_WEIGHT_SEGMENT].size_bytes for file in whole), count),
    }
