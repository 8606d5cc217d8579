"""A build: the compile, the network that it made, and all findings about the two."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import isclose

from tidl_grammars.console.banners import Mark
from tidl_grammars.console.cycles import CycleHeader, ExecutionTime
from tidl_grammars.files import board_perf
from tidl_grammars.files.net_bin import NetBin
from tidl_grammars.files.partition import AllowedNodes, SubgraphField
from tidl_grammars.files.releases import with_stamp
from tidl_grammars.files.search_results import Impact, Selection
from tidl_logparse.compilation import Compilation
from tidl_logparse.compilation.checks import check_text
from tidl_logparse.compilation.ending import where_the_log_stops
from tidl_logparse.compilation.executions import Execution, PassKind
from tidl_logparse.compilation.messages import in_order_of_blame
from tidl_logparse.compilation.verdict import Outcome
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.option_names import PERFSIM_FLAG
from tidl_logparse.network import cycles
from tidl_logparse.network.binaries import judge_binaries
from tidl_logparse.network.checks import check_structure
from tidl_logparse.network.first_layers import layers_of
from tidl_logparse.network.join import Join, add_element_types
from tidl_logparse.network.lifetimes import add_steps_and_sizes
from tidl_logparse.network.model_join import join_model
from tidl_logparse.network.network import Network
from tidl_logparse.network.nodes import Node, check_nodes, runtime_nodes
from tidl_logparse.network.requests import Request, check_requests, follow_requests
from tidl_logparse.network.rough_time import add_rough_times
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.network.subgraph_files import SubgraphFiles, sort_into_subgraphs
from tidl_logparse.wording import counted, duration

FINAL_FIRST: tuple[PassKind | None, ...] = ("fixed", "inference", None, "float")
"""Kinds of pass, from the one that best shows the finished network. The search's trials never do."""

_MOST_SUBGRAPHS_ADVISED = 4


@dataclass(frozen=True)
class Assumptions:
    """What the user states, because no file does."""

    bits: int | None = None
    clock_mhz: float | None = None
    soc: str | None = None

    def __post_init__(self) -> None:
        if self.bits not in (None, 8, 16, 32):
            raise CannotAnswerError(f"The width to assume must be 8, 16 or 32 bits, not {self.bits}.")
        if self.clock_mhz is not None and not 1 <= self.clock_mhz <= 100_000:
            raise CannotAnswerError(f"Give the clock in MHz, from 1 to 100,000, not {self.clock_mhz:g}.")


@dataclass(frozen=True)
class Build:
    compilation: Compilation
    assumptions: Assumptions
    outcome: Outcome
    """From the log and the binaries together."""
    subgraph_files: dict[int, SubgraphFiles]
    network: Network
    measurements: cycles.Measurements
    clock_mhz: float
    """The clock at which measured cycles are taken to have run."""
    runtime_nodes: list[Node]
    nodes: list[Node]
    """The source model's nodes, if that was read; else the runtime's."""
    requests: list[Request]
    findings: list[Finding]

    @property
    def net_bins(self) -> list[NetBin]:
        return [own.net_bin.record for own in self.subgraph_files.values() if own.net_bin]

    @property
    def nodes_with_offload(self) -> list[Node]:
        """The model's nodes, unless they could not be joined to the runtime's."""
        return self.nodes if any(node.offloaded is False for node in self.nodes) else self.runtime_nodes

    @property
    def search_ran(self) -> bool:
        """Whether TIDL's automatic mixed-precision search ran."""
        in_files = any(own.all(Impact) or own.all(Selection) for own in self.subgraph_files.values())
        return in_files or any(own.kind == "search" for own in self.compilation.timeline.passes)

    @property
    def time_advice(self) -> str:
        """How to get each layer's time."""
        if not self.net_bins:
            return "Add the net.bin file, which holds TI's estimate for each layer, or a board's log."
        if not all(net.has_plan for net in self.net_bins if net.layers):
            return "Only a net.bin with a memory plan holds TI's estimate."
        return "`diagnose --all` says why net.bin gives no estimate. A board's log would give measured times."

    @property
    def perfsim_advice(self) -> str:
        """How to get the perf-sim CSV."""
        is_set = self.compilation.options.number("ti_internal_nc_flag") == PERFSIM_FLAG
        first = "" if is_set else f"Compile with 'ti_internal_nc_flag': {PERFSIM_FLAG} to get the perf-sim CSV. "
        return f"{first}Add the whole artifacts folder, since the perf-sim CSV lies in a folder inside tempDir."

    def last_executions(
        self, having: Callable[[Execution], object], kinds: Sequence[PassKind | None] = FINAL_FIRST
    ) -> dict[int | None, Execution]:
        """For each subgraph, the last execution that has something, in the first kind of pass that has any."""
        executions = [execution for execution in self.compilation.timeline.executions if having(execution)]
        by_kind = (
            {self.network.subgraph_of(own.subgraph): own for own in executions if own.pass_kind == kind}
            for kind in kinds
        )
        return next(filter(None, by_kind), {})

    def network_at(self, *pass_ids: int) -> Network:
        """The networks that these passes ran, with their element types; no layers unless the log prints them all."""
        subgraphs = [self._subgraph_at(pass_id) for pass_id in pass_ids]
        return replace(self.network, subgraphs=[*filter(None, subgraphs)] if all(subgraphs) else [])

    def _subgraph_at(self, pass_id: int) -> Subgraph | None:
        """From the last layer table that was printed before the pass's program started."""
        chosen = self.compilation.timeline.passes[pass_id]
        number = self.network.subgraph_of(chosen.subgraph)
        launch = chosen.launch or (chosen.execution and chosen.execution.start)
        if number is None or number not in self.subgraph_files or not launch:
            return None
        tables = self.subgraph_files[number].console_tables
        earlier = [table for table in tables if table.source == launch.source and table.line < launch.line]
        if not (earlier and earlier[-1].complete):
            return None
        subgraph = Subgraph(number, layers_of(earlier[-1]), complete=True)
        add_element_types(subgraph.layers, chosen.execution.traces if chosen.execution else {})
        add_steps_and_sizes(subgraph, self.assumptions.bits)
        return subgraph


def assemble_build(compilation: Compilation, assumptions: Assumptions) -> Build:
    files, options = compilation.files, compilation.options
    subgraph_files, misplaced = sort_into_subgraphs(compilation)
    count = _count_subgraphs(compilation, subgraph_files)
    joins = [join for item in subgraph_files.items() if (join := Join(*item)).subgraph.layers]
    subgraphs = [join.subgraph for join in joins]
    in_log = compilation.log.entries if compilation.log.all(CycleHeader) else []
    cycle_entries = [*in_log, *compilation.inferences, *files.entries(board_perf.FORMAT)]
    measurements = cycles.measure(cycle_entries, subgraphs, count)
    # The perf-sim files name a 16-bit build in their own way.
    bits = 16 if options.number("DATATYPE") == 1 else options.tensor_bits
    subgraphs = subgraphs or cycles.subgraphs_without_a_network(measurements.tables)
    target = compilation.target.given(assumptions.soc)
    network = Network(files.name, subgraphs, count, target, bits, _release(compilation, subgraphs))
    for subgraph in subgraphs:
        _add_types_from_log(subgraph, network, compilation)
        add_steps_and_sizes(subgraph, assumptions.bits)
    add_rough_times(network)
    stated = (entry.record.clock_mhz for entry in compilation.printed(ExecutionTime))
    clock_mhz = assumptions.clock_mhz or next(stated, None) or target.board_clock_mhz
    cycles.add_cycles(network.layers, measurements.tables, clock_mhz)

    seen = runtime_nodes(compilation, network)
    nodes, of_model = join_model(files.model, seen, network, files.all(SubgraphField)) if files.model else (seen, [])
    requests = follow_requests(compilation, network)
    outcome = judge_binaries(compilation, subgraph_files, count or 1)
    on_arm = list(check_nodes(nodes if any(node.offloaded is False for node in nodes) else seen))
    # With debug_level 1, the log prints each node's reason as a message too.
    told = {finding.kind.code for finding in on_arm} | ({"node-rejected"} if on_arm else set())
    findings = [
        *where_the_log_stops(compilation),
        *on_arm,
        *(finding for finding in outcome.findings if finding.severity == "error" or finding.kind.code not in told),
        *options.findings,
        *target.findings,
        *check_requests(requests, network),
        *compilation.check_accuracy(),
        *_check_totals(compilation, network),
        *of_model,
        *check_text(compilation, [table for own in subgraph_files.values() for table in own.file_tables]),
        *misplaced,
        *measurements.findings,
        *cycles.doubt_cycles(measurements.tables, network),
        *(finding for join in joins for finding in (*join.findings, *check_structure(join.subgraph))),
        *(compilation.calibration.check() if bits != 32 else ()),
    ]
    return Build(
        compilation, assumptions, outcome, subgraph_files, network, measurements, clock_mhz, seen, nodes, requests,
        in_order_of_blame(findings),
    )  # fmt: skip


def _count_subgraphs(compilation: Compilation, subgraph_files: dict[int, SubgraphFiles]) -> int | None:
    """What the runtime says; else what the files show."""
    if allowed := compilation.files.all(AllowedNodes):
        return len(allowed[0].record.subgraphs)
    offload, log = compilation.offload, compilation.log
    if offload and not offload.preliminary:
        return 0 if offload.offloaded == 0 else offload.subgraphs
    in_log = log.expected_verdicts if log.verdicts or log.marked(Mark.IMPORTER_STARTED) else 0
    return max(in_log, max(subgraph_files, default=-1) + 1) or None


def _release(compilation: Compilation, subgraphs: list[Subgraph]) -> str | None:
    """From the most exact source that there is."""
    stamped = (release.name for entry in compilation.files.all(NetBin) if (release := with_stamp(entry.record.stamp)))
    compilers = (f"compiler {subgraph.compiler_release}" for subgraph in subgraphs if subgraph.compiler_release)
    sdk = compilation.options.text("sdk_version")
    return next(
        filter(None, (compilation.options.text("tools_version"), *stamped, *compilers, sdk and f"SDK {sdk}")), None
    )


def _add_types_from_log(subgraph: Subgraph, network: Network, compilation: Compilation) -> None:
    """A float pass says nothing of the final network, nor does a fixed pass before the last."""
    for execution in reversed(compilation.timeline.executions):
        if execution.pass_kind in ("fixed", "inference") and network.subgraph_of(execution.subgraph) == subgraph.number:
            add_element_types(subgraph.layers, execution.tensors())
            if execution.pass_kind == "fixed":
                return


def _check_totals(compilation: Compilation, network: Network) -> Iterator[Finding]:
    count, reported_us = network.subgraph_count or 0, compilation.reported.get("perfsim_time_ms", 0) * 1000
    if len(network.subgraphs) > max(count, 1):
        message = f"There are files of {len(network.subgraphs)} subgraphs, but the compile made {count}"
        yield Finding.of("files-disagree", message)
    if reported_us and network.est_time_us and not isclose(reported_us, network.est_time_us, rel_tol=0.01):
        times = f"{duration(reported_us)}, but the artifacts give {duration(network.est_time_us)}"
        yield Finding.of("files-disagree", f"The reported time estimate is {times}", compilation.result)
    if count > _MOST_SUBGRAPHS_ADVISED:
        yield Finding.of("many-subgraphs", f"The model is cut into {count} subgraphs")
    log = compilation.log
    if log.has_all_verdicts and count > max(len(log.verdicts), log.expected_verdicts):
        counts = f"{counted(len(log.verdicts), 'subgraph')}, and the files show {count}"
        yield Finding.of("files-disagree", f"The log is not of these files: it shows {counts}", log.verdicts[-1])
