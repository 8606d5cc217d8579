"""The passes that the importer announced, each joined to what its child program printed.

Each program buffers its own output, so in a redirected log a child's lines can stand far from
its banner. They join by position in a log that looks ordered, else by counting, else not at all.
"""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from tidl_grammars.console.banners import Banner, Mark
from tidl_grammars.console.layer_table import LayerTable
from tidl_grammars.console.segments import Segment
from tidl_grammars.records import Entry
from tidl_logparse.log.compile_log import CompileLog
from tidl_logparse.log.executions import Execution, PassKind, find_executions

_MOST_LOST_BANNERS = 3


@dataclass(eq=False)
class Pass:
    """One execution of a child program."""

    kind: PassKind | None
    subgraph: int | None
    start: Entry[object] | None
    iteration: int | None = None
    runs_compiler: bool = False
    launch: Entry[object] | None = None
    """The last line that announces the program, just before it starts."""
    marks: set[Mark] = field(default_factory=set)
    segments: list[Entry[Segment]] = field(default_factory=list)
    execution: Execution | None = None


@dataclass(frozen=True)
class Timeline:
    passes: list[Pass]
    """A pass's id is its place in this list."""
    executions: list[Execution]


def trace_passes(log: CompileLog, tables: list[LayerTable], inferences: list[Entry[object]]) -> Timeline:
    """`inferences` are the entries of logs that are not of a compile."""
    passes = _announced_passes(log)
    executions = find_executions(log.entries)
    calibrations = [one_pass for one_pass in passes if not one_pass.runs_compiler]
    if executions:
        order = {id(entry): index for index, entry in enumerate(log.entries)}
        unannounced = _join(calibrations, executions, order, _looks_disordered(log, tables, executions))
        passes = unannounced + passes
    _name_unlabelled(passes, knows_start=log.has_start or bool(log.marked(Mark.FIXED_FRAME)))
    for execution in find_executions(inferences):
        executions.append(execution)
        passes.append(Pass("inference", None, execution.start, execution=execution))
    for pass_id, owner in enumerate(passes):
        if owner.execution:
            owner.execution.pass_id = pass_id
            owner.execution.pass_kind = owner.kind
            owner.execution.subgraph = owner.subgraph
    for execution in executions:
        if execution.pass_id is None:
            execution.pass_kind = _kind_by_types(execution, executions)
    return Timeline(passes, executions)


class _Announcements:
    def __init__(self, log: CompileLog) -> None:
        self.passes: list[Pass] = []
        self.subgraph = 0
        # The compiler's own first line is the only sign of it in an old log, and may be far out of place.
        announced = log.marked(Mark.PLANNING) or log.marked(Mark.COMPILER_COMMAND)
        self._compiler_marks = {Mark.PLANNING, Mark.COMPILER_COMMAND} if announced else {Mark.COMPILER_TRACES}

    def on_banner(self, entry: Entry[Banner]) -> None:
        banner = entry.record
        if banner.mark is Mark.FLOAT_PASS:
            self._open("float", entry)
        elif banner.mark in (Mark.ITERATION, Mark.ITERATION_DONE) and banner.number is not None:
            self._on_iteration(entry, banner.number)
        elif banner.mark in (Mark.EMULATION, Mark.CALIBRATION_COMMAND):
            self._on_launch(entry, runs_compiler=False)
        elif banner.mark in self._compiler_marks:
            self._on_launch(entry, runs_compiler=True)
        elif banner.mark is Mark.SEARCH_ENDED:
            for earlier in self.passes:
                if earlier.subgraph == self.subgraph:
                    earlier.kind = "search"

    def on_segment(self, entry: Entry[Segment]) -> None:
        last = self._last(runs_compiler=True)
        if last is None or (last.segments and last.segments[-1].record.segment >= entry.record.segment):
            last = self._open("compiler", entry, runs_compiler=True)
        last.segments.append(entry)

    def _open(self, kind: PassKind | None, start: Entry[object] | None, **known: Any) -> Pass:
        self.passes.append(Pass(kind, self.subgraph, start, **known))
        return self.passes[-1]

    def _last(self, *, runs_compiler: bool) -> Pass | None:
        last = self.passes[-1] if self.passes else None
        return last if last and (last.runs_compiler, last.subgraph) == (runs_compiler, self.subgraph) else None

    def _on_iteration(self, entry: Entry[Banner], number: int) -> None:
        last = self._last(runs_compiler=False)
        if last and last.iteration == number:
            return
        if last and last.kind is None and entry.record.mark is Mark.ITERATION_DONE:
            last.kind = "fixed"
            last.iteration = number
            return
        if last and last.iteration and number - last.iteration <= _MOST_LOST_BANNERS:
            for lost in range(last.iteration + 1, number):
                self._open("fixed", None, iteration=lost)
        self._open("fixed", entry, iteration=number)

    def _on_launch(self, entry: Entry[Banner], *, runs_compiler: bool) -> None:
        last = self._last(runs_compiler=runs_compiler)
        if last is None or entry.record.mark in last.marks or last.segments:
            last = self._open("compiler" if runs_compiler else None, entry, runs_compiler=runs_compiler)
        last.marks.add(entry.record.mark)
        last.launch = entry
        if entry.record.in_search:
            last.kind = "search"


def _announced_passes(log: CompileLog) -> list[Pass]:
    announcements = _Announcements(log)
    verdicts = {id(entry) for entry in log.verdicts}
    entries: Iterable[Entry[Any]] = log.entries
    for entry in entries:
        if isinstance(entry.record, Banner):
            announcements.on_banner(entry)
        elif isinstance(entry.record, Segment):
            announcements.on_segment(entry)
        elif id(entry) in verdicts:
            announcements.subgraph = min(announcements.subgraph + 1, log.expected_verdicts - 1)
    return _put_early_compilers_last(announcements.passes, log.expected_verdicts)


def _put_early_compilers_last(passes: list[Pass], subgraphs: int) -> list[Pass]:
    early = 0
    while early < len(passes) and passes[early].marks == {Mark.COMPILER_TRACES} and passes[early].kind == "compiler":
        passes[early].subgraph = 0 if subgraphs == 1 else None
        early += 1
    return passes[early:] + passes[:early]


def _join(calibrations: list[Pass], executions: list[Execution], order: dict[int, int], disordered: bool) -> list[Pass]:
    """Give each pass its execution. Returns the passes whose announcement the log's start has lost."""
    placed = [one_pass for one_pass in calibrations if one_pass.start]
    starts = [order[id(one_pass.start)] for one_pass in placed]
    above = [bisect_right(starts, order[id(execution.start)]) - 1 for execution in executions]
    by_position = [(placed[index], execution) for index, execution in zip(above, executions, strict=True) if index >= 0]
    early = executions[: len(executions) - len(by_position)]
    one_each = len({id(owner) for owner, _ in by_position}) == len(by_position)
    all_precede_the_float_pass = early and not by_position and placed and placed[0].kind == "float"
    if not disordered and one_each and _agree(by_position) and not all_precede_the_float_pass:
        for owner, execution in by_position:
            owner.execution = execution
        # A runtime's own float inference prints memory tables too, but no inputs and outputs.
        return [
            Pass(_kind_by_types(execution, executions), None, execution.start, execution=execution)
            for execution in early
            if execution.io_tensors or not placed
        ]
    children = [execution for execution in executions if execution.io_tensors] or executions
    if len(children) == len(calibrations) and _agree(by_count := list(zip(calibrations, children, strict=True))):
        for owner, execution in by_count:
            owner.execution = execution
    return []


def _agree(pairs: list[tuple[Pass, Execution]]) -> bool:
    return not any(owner.kind == "float" and execution.is_quantised for owner, execution in pairs)


def _looks_disordered(log: CompileLog, tables: list[LayerTable], executions: list[Execution]) -> bool:
    traces, planning = log.marked(Mark.COMPILER_TRACES), log.marked(Mark.PLANNING)
    if log.has_start and traces and planning and traces[0].line < planning[0].line:
        return True
    starts = [execution.start.line for execution in executions]
    gaps = ((before.line, after.line) for table in tables for before, after in pairwise(table.parts))
    return any(bisect_right(starts, first) != bisect_right(starts, last) for first, last in gaps)


def _kind_by_types(execution: Execution, others: list[Execution]) -> PassKind | None:
    if execution.is_quantised:
        return "fixed"
    # Float at both ends shows a float pass only if this network's fixed passes look different.
    return "float" if execution.is_all_float and any(other.is_quantised for other in others) else None


def _name_unlabelled(passes: list[Pass], *, knows_start: bool) -> None:
    """Old logs announce float and fixed passes alike. A subgraph's first is float, and the rest fixed."""
    begun: set[int | None] = set()
    for current in passes:
        if current.runs_compiler or current.kind == "search":
            continue
        if current.kind is None and current.subgraph is not None:
            if current.subgraph in begun or (current.execution and current.execution.is_quantised):
                current.kind = "fixed"
            elif knows_start:
                current.kind = "float"
        begun.add(current.subgraph)
