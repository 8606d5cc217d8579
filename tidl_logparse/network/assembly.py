"""From a run's files to its Network."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from tidl_grammars.console.banners import Mark
from tidl_grammars.files.net_bin import NetBin
from tidl_grammars.files.partition import AllowedNodes
from tidl_grammars.files.releases import with_stamp
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge.layer_types import CONVOLUTION
from tidl_logparse.log import Log
from tidl_logparse.log.passes import Pass
from tidl_logparse.log.settings import Settings
from tidl_logparse.network.cycles import Measurements, measure, subgraphs_without_a_network
from tidl_logparse.network.files import SubgraphFiles, sort_into_subgraphs
from tidl_logparse.network.merge import merge
from tidl_logparse.network.network import Network, subgraph_of
from tidl_logparse.network.sources import SOURCES, of_table, of_tensors
from tidl_logparse.network.statement import Statement
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.network.target import find_target
from tidl_logparse.simulation.description import CompileOptions


class Forecast(NamedTuple):
    """The layers that we expect TIDL to make of a model, with these compile options."""

    layers: Statement
    options: CompileOptions


@dataclass(frozen=True)
class Assumptions:
    """What the user states, because no file does."""

    bits: int | None = None
    clock_mhz: float | None = None
    soc: str | None = None
    forecast: Forecast | None = None

    def __post_init__(self) -> None:
        if self.bits not in (None, 8, 16, 32):
            raise CannotAnswerError(f"The width to assume must be 8, 16 or 32 bits, not {self.bits}.")
        if self.clock_mhz is not None and not 1 <= self.clock_mhz <= 100_000:
            raise CannotAnswerError(f"Give the clock in MHz, from 1 to 100,000, not {self.clock_mhz:g}.")


def assemble_network(files: RunFiles, log: Log, settings: Settings, assumptions: Assumptions) -> Network:
    if forecast := assumptions.forecast:
        subgraph, _ = merge(0, [forecast.layers])
        target = find_target(files, log, settings).given(assumptions.soc)
        return Network(
            files.name, [subgraph], 1, target, forecast.options.bits, ".".join(map(str, forecast.options.release))
        )
    subgraph_files, disagreements = sort_into_subgraphs(files, log)
    count = _count_subgraphs(files, log, subgraph_files)
    subgraphs = []
    for number, its_files in subgraph_files.items():
        its_files.executions = [
            execution for execution in log.timeline.executions if subgraph_of(execution.subgraph, count) == number
        ]
        statements = (statement for source in SOURCES for statement in source(its_files))
        subgraph, contradictions = merge(number, statements, assumptions.bits, its_files.name)
        disagreements += contradictions
        if subgraph.layers:
            subgraphs.append(subgraph)
    target = find_target(files, log, settings).given(assumptions.soc)
    measurements = measure(files, log, subgraphs, count, target)
    subgraphs = subgraphs or subgraphs_without_a_network(measurements.tables)
    release = _release(files, settings, subgraphs)
    return Network(
        name=files.name,
        subgraphs=subgraphs,
        subgraph_count=count,
        target=target,
        tensor_bits=_bits_in_net_bin(files) or settings.tensor_bits or bits_shown_by(subgraphs),
        release=release,
        reported_macs=round(settings.reported.get("perfsim_gmacs", 0) * 1e9) or None,
        files=subgraph_files,
        measurements=measurements,
        disagreements=disagreements,
    )


def _bits_in_net_bin(files: RunFiles) -> int | None:
    """net.bin says what was built, and an option file only what was asked for."""
    return next((entry.record.tensor_bits for entry in files.all(NetBin) if entry.record.tensor_bits), None)


def bits_shown_by(subgraphs: list[Subgraph]) -> int | None:
    """The layers can show a float or a 16-bit build. They cannot tell an 8-bit build from one that a list widened."""
    layers = [layer for subgraph in subgraphs for layer in subgraph.layers]
    if any(layer.type == CONVOLUTION and layer.element_type == "float32" for layer in layers):
        return 32
    weight_widths = {layer.weight_bits for layer in layers} - {None}
    return 16 if weight_widths == {16} and not any(layer.bits == 8 and layer.macs for layer in layers) else None


def _count_subgraphs(files: RunFiles, log: Log, subgraph_files: dict[int, SubgraphFiles]) -> int | None:
    """What the runtime says; else what the files show."""
    if allowed := files.all(AllowedNodes):
        return len(allowed[0].record.subgraphs)
    if (offload := log.offload) and not offload.preliminary:
        return 0 if offload.offloaded == 0 else offload.subgraphs
    has_begun = log.compile.verdicts or log.compile.marked(Mark.IMPORTER_STARTED)
    in_log = log.compile.expected_verdicts if has_begun else 0
    return max(in_log, max(subgraph_files, default=-1) + 1) or None


def _release(files: RunFiles, settings: Settings, subgraphs: list[Subgraph]) -> str | None:
    """From the most exact source that there is."""
    stamped = (release.name for entry in files.all(NetBin) if (release := with_stamp(entry.record.stamp)))
    compilers = (f"compiler {subgraph.compiler_release}" for subgraph in subgraphs if subgraph.compiler_release)
    candidates = [settings.text("tools_version"), *stamped, *compilers]
    if sdk := settings.text("sdk_version"):
        candidates.append(f"SDK {sdk}")
    return next(filter(None, candidates), None)


def network_at(final: Network, log: Log, assumptions: Assumptions, pass_ids: Iterable[int]) -> Network:
    """The networks that these passes ran, with their element types; no layers unless the log prints them all."""
    subgraphs = [_subgraph_at(final, log.timeline.passes[pass_id], assumptions) for pass_id in pass_ids]
    known = [subgraph for subgraph in subgraphs if subgraph]
    return replace(final, subgraphs=known if len(known) == len(subgraphs) else [], measurements=Measurements())


def _subgraph_at(final: Network, chosen: Pass, assumptions: Assumptions) -> Subgraph | None:
    """From the last layer table that was printed before the pass's program started."""
    number = final.subgraph_of(chosen.subgraph)
    launch = chosen.launch or (chosen.execution and chosen.execution.start)
    if number is None or number not in final.files or not launch:
        return None
    tables = final.files[number].console_tables
    earlier = [table for table in tables if table.source == launch.source and table.line < launch.line]
    if not (earlier and earlier[-1].complete):
        return None
    traces = of_tensors(launch.source, chosen.execution.traces if chosen.execution else {})
    return merge(number, [of_table(earlier[-1]), traces], assumptions.bits)[0]
