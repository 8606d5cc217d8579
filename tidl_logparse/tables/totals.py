"""Works out a run's overview."""

from collections import defaultdict
from pathlib import PurePosixPath

from tidl_grammars.console.segments import Segment
from tidl_grammars.console.setup import NetFile
from tidl_logparse.findings.verdict import Outcome, Verdict
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.memory_roles import SEGMENT_ROLES
from tidl_logparse.log.calibration import measure_calibration
from tidl_logparse.log.executions import PassKind
from tidl_logparse.network.facts import Facts
from tidl_logparse.network.network import total
from tidl_logparse.tables.overview import Overview
from tidl_logparse.tables.schema import Row

_WEIGHT_SEGMENT = 1


def overview(facts: Facts, outcome: Outcome, findings: list[Finding]) -> Overview:
    network = facts.network
    measured = facts.timing.measured
    reported = facts.settings.reported
    calibration = measure_calibration(facts.log.compile, facts.settings)
    net_files = [entry.record.path for entry in reversed(facts.log.printed(NetFile))]
    net_files += [files.net_bin.source for files in network.files.values() if files.net_bin]
    has_all_sizes = network.is_whole and len(network.live_bytes) == len(network.layers)
    metric = next((name for name in reported if name.startswith("accuracy")), None)
    traffic = network.ddr_traffic_mb
    if traffic is None:
        traffic = reported.get("perfsim_ddr_transfer_mb") or None
    return Overview(
        name=network.name,
        net_file=PurePosixPath(net_files[0]).name if net_files else None,
        soc=network.target.name,
        release=network.release,
        subgraphs=network.subgraph_count,
        layers=len(network.layers) if network.is_whole else None,
        macs=network.macs,
        tensor_bits=network.tensor_bits,
        calibration_frames=calibration.frames,
        calibration_frames_estimated=calibration.frames_estimated,
        calibration_iterations=calibration.iterations,
        est_time_us=facts.timing.estimated.total_us,
        est_ddr_traffic_mb=traffic,
        device_cycles=network.measurements.total_cycles,
        device_time_us=measured.total_us,
        clock_mhz=measured.clock_mhz if network.measurements.tables else None,
        peak_macs_per_cycle=network.target.peak_macs_per_cycle,
        on_chip_bytes=network.target.on_chip_bytes,
        peak_live_bytes=max(network.live_bytes.values()) if has_all_sizes else None,
        assumed_bits=facts.assumptions.bits,
        float_memory_bytes=_memory(facts, "float"),
        fixed_memory_bytes=_memory(facts, "fixed"),
        inference_memory_bytes=_memory(facts, "inference"),
        offloaded_nodes=facts.partition.on_tidl,
        arm_nodes=facts.partition.on_arm,
        accuracy_metric=metric,
        accuracy_percent=reported[metric] if metric else None,
        accuracy_is_float=any(finding.kind.code == "accuracy-without-tidl" for finding in findings) if metric else None,
        first_error=next((finding.message for finding in findings if finding.severity == "error"), None),
        doubted=", ".join(dict.fromkeys(name for finding in findings for name in finding.kind.doubts)) or None,
        **_verdict(outcome, findings),
        **_net_bin(facts),
    )


def final_segments(facts: Facts) -> dict[int | None, dict[int, Segment]]:
    """The sections of each subgraph's net.bin, by their numbers."""
    return {
        facts.network.subgraph_of(one_pass.subgraph): {
            entry.record.segment: entry.record for entry in one_pass.segments
        }
        for one_pass in facts.log.timeline.passes
        if one_pass.kind == "compiler" and one_pass.segments
    }


def _verdict(outcome: Outcome, findings: list[Finding]) -> Row:
    first = next(iter(findings), None)
    explains = first and (
        first.severity == "error" or outcome.verdict in (Verdict.INCOMPLETE, Verdict.PC_ONLY, Verdict.ARM_ONLY)
    )
    deciding = first if outcome.verdict is Verdict.FAILED else outcome.deciding
    return {
        "verdict": outcome.verdict.value,
        "verdict_reason": outcome.reason,
        "verdict_source": deciding.source if deciding else None,
        "verdict_line": deciding.line if deciding else None,
        "cause": first.kind.code if first and explains else None,
    }


def _memory(facts: Facts, kind: PassKind) -> int | None:
    count = facts.network.subgraph_count or 1
    last = list(facts.last_executions(lambda execution: execution.allocation, [kind]).values())
    if kind == "inference":  # each subgraph asks in turn, and nothing names it
        by_core = defaultdict(list)
        for execution in facts.log.timeline.executions:
            if execution.pass_kind == kind and execution.allocation:
                by_core[execution.core].append(execution)
        last = [execution for executions in by_core.values() for execution in executions[-count:]]
        count = max(count, len(last))
    allocations = (execution.allocation for execution in last if execution.allocation.complete)
    return total((sum(record["size_bytes"] for record in allocation.records()) for allocation in allocations), count)


def _net_bin(facts: Facts) -> Row:
    files = [segments for segments in final_segments(facts).values() if segments.keys() >= SEGMENT_ROLES.keys()]
    count = facts.network.subgraph_count or 1
    if nets := [net for net in facts.network.net_bins if net.layers]:
        sizes = (net.size_bytes for net in nets)
        weight_sizes = (net.weight_bytes for net in nets)
        return {"net_bin_bytes": total(sizes, count), "weight_bytes": total(weight_sizes, count)}
    ends = (max(segment.offset_bytes + segment.size_bytes for segment in segments.values()) for segments in files)
    weights = (segments[_WEIGHT_SEGMENT].size_bytes for segments in files)
    return {"net_bin_bytes": total(ends, count), "weight_bytes": total(weights, count)}
