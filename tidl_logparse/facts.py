"""Everything that follows from a run's evidence, as records. Each part is worked out on first use."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tidl_grammars.console.banners import Mark
from tidl_grammars.console.layer_table import LayerTable
from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.console.settings import IgnoredName
from tidl_grammars.files import board_perf, perfsim
from tidl_grammars.files.partition import AllowedNodes, SubgraphField
from tidl_grammars.records import Entry, Unreadable, select
from tidl_logparse.diagnosis import self_checks, silent
from tidl_logparse.diagnosis.calibration import Calibration, measure_calibration
from tidl_logparse.diagnosis.settings import Settings, collect_settings
from tidl_logparse.diagnosis.story import Story
from tidl_logparse.diagnosis.trouble import in_order_of_blame
from tidl_logparse.findings import Finding, finding_at
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ, SOCS
from tidl_logparse.network import estimates
from tidl_logparse.network.faults import structural_faults
from tidl_logparse.network.join import add_element_types, best_table, join, layers_of
from tidl_logparse.network.layer import Subgraph
from tidl_logparse.network.measured import Measurements, doubts, measure, subgraphs_without_a_network
from tidl_logparse.network.model_join import join_model
from tidl_logparse.network.nodes import Node, nodes_on_arm, runtime_nodes
from tidl_logparse.network.parts import Parts, sort_into_subgraphs
from tidl_logparse.network.requests import Request, follow_requests, ignored_names
from tidl_logparse.reading.evidence import Evidence
from tidl_logparse.wording import counted


@dataclass(frozen=True)
class Facts:
    evidence: Evidence
    story: Story
    assumed_bits: int | None = None
    given_clock_mhz: float | None = None

    @cached_property
    def settings(self) -> Settings:
        return collect_settings(self.evidence, self.story)

    @cached_property
    def calibration(self) -> Calibration:
        return measure_calibration(self.story.compile, self.settings)

    @cached_property
    def result(self) -> Entry[BenchmarkResult] | None:
        return next(reversed([*self.evidence.in_files(BenchmarkResult), *self.story.all(BenchmarkResult)]), None)

    @property
    def clock_mhz(self) -> float:
        """The clock at which measured cycles are taken to have run."""
        clocks = {soc.board_clock_mhz for soc in self.settings.socs}
        return self.given_clock_mhz or (clocks.pop() if len(clocks) == 1 else FULL_CLOCK_MHZ)

    @cached_property
    def _sorted(self) -> tuple[dict[int, Parts], list[Finding]]:
        return sort_into_subgraphs(self.evidence, self.story)

    @property
    def parts(self) -> dict[int, Parts]:
        return self._sorted[0]

    @cached_property
    def _joined(self) -> list[tuple[Subgraph, list[Finding]]]:
        joined = [join(number, parts) for number, parts in self.parts.items()]
        for subgraph, _ in joined:
            # A float pass says nothing of the final network.
            for it in reversed(self.story.timeline.executions):
                if it.pass_kind in ("fixed", "inference") and self.subgraph_of(it.subgraph) == subgraph.number:
                    add_element_types(subgraph.layers, it.execution.tensors())
                    if it.pass_kind == "fixed":
                        break
        return [(subgraph, findings) for subgraph, findings in joined if subgraph.layers]

    @cached_property
    def subgraphs(self) -> list[Subgraph]:
        return [subgraph for subgraph, _ in self._joined] or subgraphs_without_a_network(self.measurements.tables)

    @cached_property
    def subgraph_count(self) -> int | None:
        """What the runtime says; else what the files show."""
        if allowed := self.evidence.in_files(AllowedNodes):
            return len(allowed[0].record.subgraphs)
        offload = self.story.offload
        if offload and not offload.preliminary:
            return 0 if offload.offloaded == 0 else offload.subgraphs
        compile_ = self.story.compile
        in_log = compile_.expected_verdicts if compile_.verdicts or compile_.marked(Mark.IMPORTER_STARTED) else 0
        return max(in_log, max(self.parts, default=-1) + 1) or None

    def subgraph_of(self, stated: int | None) -> int | None:
        """With only one subgraph, everything belongs to it."""
        return 0 if stated is None and (self.subgraph_count or 1) == 1 else stated

    @property
    def has_all_subgraphs(self) -> bool:
        return len(self._joined) >= (self.subgraph_count or 1)

    @property
    def network_is_whole(self) -> bool:
        return self.has_all_subgraphs and all(subgraph.complete for subgraph in self.subgraphs)

    @cached_property
    def measurements(self) -> Measurements:
        saved = [entry for document in self.evidence.of_kind(board_perf.FORMAT) for entry in document.entries]
        entries = [*self.story.compile.entries, *self.story.inferences, *saved]
        return measure(entries, [subgraph for subgraph, _ in self._joined], self.subgraph_count)

    @cached_property
    def runtime_nodes(self) -> list[Node]:
        return runtime_nodes(self.evidence, self.story)

    @cached_property
    def _nodes(self) -> tuple[list[Node], list[Finding]]:
        if self.evidence.model is None:
            return self.runtime_nodes, []
        fields = [entry.record for entry in self.evidence.in_files(SubgraphField)]
        return join_model(self.evidence.model, self.runtime_nodes, self.subgraphs, fields)

    @property
    def nodes(self) -> list[Node]:
        return self._nodes[0]

    @cached_property
    def requests(self) -> list[Request]:
        return follow_requests(self.settings, self.story.all(IgnoredName), self.subgraphs, self.network_is_whole)

    def network_at(self, pass_id: int) -> list[Subgraph]:
        """The last layer table printed before a pass's program started, with that pass's element types."""
        chosen = self.story.timeline.passes[pass_id]
        number = self.subgraph_of(chosen.subgraph)
        launch = chosen.launch or (chosen.execution and chosen.execution.start)
        if number is None or number not in self.parts or not launch:
            return []
        earlier = [
            it for it in self.parts[number].console_tables if it.source == launch.source and it.line < launch.line
        ]
        if not (table := best_table(earlier[-1:])) or not table.complete:
            return []
        layers = layers_of(table)
        add_element_types(layers, chosen.execution.traces if chosen.execution else {})
        return [Subgraph(number, None, layers, complete=True)]

    @cached_property
    def findings(self) -> list[Finding]:
        on_arm = self.nodes if any(node.offloaded is False for node in self.nodes) else self.runtime_nodes
        return in_order_of_blame(
            [
                *silent.where_it_stopped(self.story, self.settings),
                *nodes_on_arm(on_arm),
                *self.story.outcome.findings,
                *ignored_names(self.requests),
                *silent.accuracy_without_tidl(self.result, self.story),
                *silent.many_subgraphs(self.subgraph_count),
                *self._nodes[1],
                *self._damage(),
                *silent.light_calibration(self.calibration),
            ]
        )

    def _log_fits_files(self) -> Iterator[Finding]:
        log = self.story.compile
        if log.has_all_verdicts and (self.subgraph_count or 0) > len(log.verdicts):
            counts = f"{counted(len(log.verdicts), 'subgraph')}, and the files {self.subgraph_count}"
            yield finding_at("files-disagree", f"The log is not of these files: it shows {counts}", log.verdicts[-1])

    def _damage(self) -> Iterator[Finding]:
        yield from self.evidence.findings
        yield from (it for document in self.evidence.documents for it in document.findings)
        yield from self_checks.unreadable(
            it for document in self.evidence.documents for it in select(document.entries, Unreadable)
        )
        tables: list[LayerTable] = [
            *self.story.tables,
            *(it for parts in self.parts.values() for it in parts.file_tables()),
        ]
        yield from self_checks.layer_tables(tables)
        yield from self_checks.passes(self.story.timeline)
        yield from self._sorted[1]
        yield from self.measurements.findings
        peak = max(soc.macs_per_cycle for soc in self.settings.socs or SOCS)
        yield from doubts(self.measurements, self.subgraphs, peak)
        yield from self._log_fits_files()
        for subgraph, findings in self._joined:
            yield from findings
            yield from structural_faults(subgraph)
            if csv := self.parts[subgraph.number].documents.get(perfsim.FORMAT):
                yield from estimates.check(subgraph, csv.file.source)
