"""One side of a diff: a run's final state, or one of its passes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tidl_logparse.comparison.arithmetic import (
    Arithmetic,
    arithmetic_of,
    quantised_ends,
)
from tidl_logparse.comparison.method import SPELLINGS, Method, method_of
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.knowledge.memory_roles import SEGMENT_ROLES
from tidl_logparse.knowledge.option_names import common_name, holds_a_path, split_names
from tidl_logparse.log.executions import FINAL_FIRST, PassKind
from tidl_logparse.network.assembly import network_at
from tidl_logparse.network.endpoints import Endpoint, final_endpoints, last_printed
from tidl_logparse.network.network import Network
from tidl_logparse.run import Run
from tidl_logparse.tables.overview import RUNS
from tidl_logparse.tables.schema import Row
from tidl_logparse.tables.totals import final_segments


@dataclass(frozen=True)
class Side:
    name: str
    verdict: Verdict
    arithmetic: Arithmetic
    steps: tuple[Endpoint, ...]
    totals: Row
    network: Network
    io_tensors: list[Row]
    memrecs: list[Row]
    buffer_segments: list[Row] = field(default_factory=list)
    options: list[Row] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    """By total."""
    method: Method = field(default_factory=Method)

    @property
    def layers(self) -> Sequence[object]:
        return self.network.layers


def last_memrecs(run: Run, kinds: Sequence[PassKind | None]) -> list[Row]:
    """The memory records of each subgraph's last pass, in the first of these kinds of pass that has any."""
    executions = run.last_executions(lambda execution: execution.allocation, kinds)
    return [
        record
        for subgraph, execution in executions.items()
        for record in execution.allocation.records(subgraph=subgraph, pass_kind=execution.pass_kind)
    ]


def final_side(run: Run, memory_kind: PassKind | None) -> Side:
    overview = run.overview
    totals = {metric: getattr(overview, metric) for metric in RUNS.compared}
    if overview.calibration_frames_estimated:
        totals["calibration_frames"] = None
    memrecs = last_memrecs(run, [memory_kind, *FINAL_FIRST] if memory_kind else FINAL_FIRST)
    segments = [
        {**vars(segment), "subgraph": subgraph, "role": SEGMENT_ROLES.get(number)}
        for subgraph, by_number in final_segments(run).items()
        for number, segment in by_number.items()
    ]
    endpoints = final_endpoints(run)
    notes = dict.fromkeys((overview.doubted or "").split(", "), "has a figure that a self-check doubts")
    if overview.accuracy_is_float:
        notes["accuracy_percent"] = "has the float model's accuracy"
    if overview.est_time_us is None:
        notes["est_time_us"] = "has no estimate in its net.bin" if run.network.net_bins else "has no net.bin"
    return Side(
        name=overview.name,
        verdict=run.verdict,
        arithmetic=arithmetic_of(run),
        steps=tuple(quantised_ends(run.network, endpoints)),
        totals=totals,
        network=run.network,
        io_tensors=[endpoint._asdict() for endpoint in endpoints],
        memrecs=memrecs,
        buffer_segments=segments,
        options=_options(run),
        notes=notes,
        method=method_of(run),
    )


def pass_side(run: Run, kind: PassKind) -> Side:
    passes = enumerate(run.log.timeline.passes)
    last = {
        run.network.subgraph_of(one_pass.subgraph): pass_id for pass_id, one_pass in passes if one_pass.kind == kind
    }
    network = network_at(run.network, run.log, run.assumptions, last.values())
    totals: Row = {}
    if network.layers:
        totals = {"layers": len(network.layers), "macs": network.counted_macs}
    totals["memory_bytes"] = getattr(run.overview, f"{kind}_memory_bytes")
    name = "float pass"
    arithmetic = Arithmetic.FLOAT
    if kind == "fixed":
        name = "last fixed-point pass"
        arithmetic = arithmetic_of(run)
    endpoints = last_printed(run, [kind])
    return Side(
        name=name,
        verdict=run.verdict,
        arithmetic=arithmetic,
        steps=tuple(quantised_ends(run.network, endpoints)),
        totals=totals,
        network=network,
        io_tensors=[endpoint._asdict() for endpoint in endpoints],
        memrecs=last_memrecs(run, [kind]),
    )


def _options(run: Run) -> list[Row]:
    """One value per setting. Paths are left out: they differ between any two runs."""
    values = {"soc": run.overview.soc, "release": run.overview.release}
    values["tensor_bits"] = str(run.overview.tensor_bits) if run.overview.tensor_bits else None
    values["quantization_scale_type"], calibration, *_ = method_of(run)
    values["accuracy_level"] = calibration and calibration.removeprefix("accuracy_level ")
    for entry in run.settings.entries:
        setting = common_name(entry.record.name)
        value = entry.record.value
        if setting in SPELLINGS:
            continue
        if "list" in setting.lower() and not holds_a_path(setting):
            values.setdefault(setting, ", ".join(split_names(value)))
        elif setting == "debug_level" and entry.source.endswith("qunat_stats_config.txt"):
            continue  # the calibration program's own
        elif "/" not in value and "\\" not in value:
            values.setdefault(setting, value)
    return [{"name": name, "value": value} for name, value in values.items() if value is not None]
