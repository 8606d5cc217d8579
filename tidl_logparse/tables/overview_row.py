"""Works out a run's overview."""

from pathlib import PurePosixPath
from statistics import median

from tidl_grammars.console.cycles import ExecutionTime
from tidl_grammars.console.offload import Offload
from tidl_grammars.console.segments import Segment
from tidl_grammars.console.setup import NetFile
from tidl_grammars.files.partition import NodeCount
from tidl_logparse.compilation.executions import PassKind
from tidl_logparse.compilation.verdict import Verdict
from tidl_logparse.knowledge.memory_roles import SEGMENT_ROLES
from tidl_logparse.network.build import Build
from tidl_logparse.network.network import total
from tidl_logparse.tables.overview import Overview
from tidl_logparse.tables.schema import Row

_WEIGHT_SEGMENT = 1


def overview(build: Build) -> Overview:
    compilation, network, cycles = build.compilation, build.network, build.measurements.total_cycles
    calibration, reported = compilation.calibration, compilation.reported
    net_files = [entry.record.path for entry in reversed(compilation.printed(NetFile))]
    net_files += [own.net_bin.source for own in build.subgraph_files.values() if own.net_bin]
    live_bytes = [layer.live_bytes for layer in network.layers]
    metric = next((name for name in reported if name.startswith("accuracy")), None)
    traffic = network.ddr_traffic_mb
    return Overview(
        name=network.name,
        net_file=PurePosixPath(net_files[0]).name if net_files else None,
        soc=network.target.name,
        release=network.release,
        subgraphs=network.subgraph_count,
        layers=len(network.layers) if network.is_whole else None,
        macs=network.macs or round(reported.get("perfsim_gmacs", 0) * 1e9) or network.macs,
        tensor_bits=compilation.options.tensor_bits,
        calibration_frames=calibration.frames,
        calibration_frames_estimated=calibration.frames_estimated,
        calibration_iterations=calibration.iterations,
        # The wrapper copies the CSV's totals, and writes 0 where it found no CSV.
        est_time_us=network.est_time_us or round(reported.get("perfsim_time_ms", 0) * 1000, 2) or None,
        est_ddr_traffic_mb=reported.get("perfsim_ddr_transfer_mb") or None if traffic is None else traffic,
        device_cycles=cycles,
        device_time_us=_execution_time(build) or (cycles and cycles / build.clock_mhz),
        clock_mhz=build.clock_mhz if build.measurements.tables or _execution_time(build) else None,
        peak_macs_per_cycle=network.target.peak_macs_per_cycle,
        on_chip_bytes=network.target.on_chip_bytes,
        peak_live_bytes=max(size or 0 for size in live_bytes) if network.is_whole and None not in live_bytes else None,
        assumed_bits=build.assumptions.bits,
        float_memory_bytes=_memory(build, "float"),
        fixed_memory_bytes=_memory(build, "fixed"),
        inference_memory_bytes=_memory(build, "inference"),
        accuracy_metric=metric,
        accuracy_percent=reported[metric] if metric else None,
        accuracy_is_float=any(own.kind.code == "accuracy-without-tidl" for own in build.findings) if metric else None,
        first_error=next((own.message for own in build.findings if own.severity == "error"), None),
        doubted=", ".join(dict.fromkeys(name for own in build.findings for name in own.kind.doubts)) or None,
        **_verdict(build),
        **_offload(build),
        **_net_bin(build),
    )


def _execution_time(build: Build) -> float | None:
    """As TDA54 prints it for each subgraph in turn. TIDL works it out from cycles, so it follows a given clock."""
    printed = [entry.record for entry in build.compilation.printed(ExecutionTime)]
    count = build.network.subgraph_count or len({table.subgraph for table in build.measurements.tables}) or 1
    turns = ([own.time_us * own.clock_mhz / build.clock_mhz for own in printed[at::count]] for at in range(count))
    return sum(map(median, turns)) if len(printed) >= count else None


def final_segments(build: Build) -> dict[int | None, dict[int, Segment]]:
    """The sections of each subgraph's net.bin, by their numbers."""
    return {
        build.network.subgraph_of(own.subgraph): {entry.record.segment: entry.record for entry in own.segments}
        for own in build.compilation.timeline.passes
        if own.kind == "compiler" and own.segments
    }


def _verdict(build: Build) -> Row:
    outcome = build.outcome
    first = next(iter(build.findings), None)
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


def _offload(build: Build) -> Row:
    """allowedNode.txt lists only what is offloaded, so the rest takes a total from elsewhere."""
    logged = build.compilation.offload
    offloaded, on_arm = (logged.offloaded, logged.on_arm) if logged else (None, None)
    if on_arm is None and offloaded is not None:
        totals = (total((entry.record.offloaded, entry.record.on_arm)) for entry in build.compilation.printed(Offload))
        on_arm = next((max(nodes - offloaded, 0) for nodes in totals if nodes is not None), None)
    listed = [node.offloaded for node in build.runtime_nodes if node.offloaded is not None]
    if any(listed):
        joined = [node.offloaded for node in build.nodes if node.offloaded is not None and node.in_model]
        counted = joined if sum(joined) == sum(listed) else listed if build.compilation.files.all(NodeCount) else None
        offloaded, on_arm = sum(listed), on_arm if counted is None else counted.count(False)
    return {"offloaded_nodes": offloaded, "arm_nodes": on_arm}


def _memory(build: Build, kind: PassKind) -> int | None:
    count = build.network.subgraph_count or 1
    last = list(build.last_executions(lambda execution: execution.allocation, [kind]).values())
    if kind == "inference":  # each subgraph asks in turn, and nothing names it
        executions = build.compilation.timeline.executions
        last = [execution for execution in executions if execution.pass_kind == kind and execution.allocation][-count:]
    allocations = (execution.allocation for execution in last if execution.allocation.complete)
    return total((sum(record["size_bytes"] for record in allocation.records()) for allocation in allocations), count)


def _net_bin(build: Build) -> Row:
    files = [segments for segments in final_segments(build).values() if segments.keys() >= SEGMENT_ROLES.keys()]
    count = build.network.subgraph_count or 1
    if nets := [net for net in build.net_bins if net.layers]:
        sizes, weight_sizes = (net.size_bytes for net in nets), (net.weight_bytes for net in nets)
        return {"net_bin_bytes": total(sizes, count), "weight_bytes": total(weight_sizes, count)}
    ends = (max(segment.offset_bytes + segment.size_bytes for segment in segments.values()) for segments in files)
    weights = (segments[_WEIGHT_SEGMENT].size_bytes for segments in files)
    return {"net_bin_bytes": total(ends, count), "weight_bytes": total(weights, count)}
