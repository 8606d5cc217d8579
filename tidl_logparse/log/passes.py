"""Joins what the child programs printed to the passes that the importer announced.

Each program buffers its own output, so in a redirected log a child's lines can stand far from
its banner. They join by position in a log that looks ordered, else by counting, else not at all.
"""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

from tidl_grammars.console.banners import Mark
from tidl_grammars.console.layer_table import LayerTable
from tidl_grammars.records import Entry
from tidl_logparse.log.announcements import Pass, announced_passes
from tidl_logparse.log.compile_log import CompileLog
from tidl_logparse.log.executions import Execution, PassKind, find_executions


@dataclass(frozen=True)
class Timeline:
    passes: list[Pass]
    """A pass's id is its place in this list."""
    executions: list[Execution]


def trace_passes(log: CompileLog, tables: list[LayerTable], inferences: list[Entry[object]]) -> Timeline:
    """`inferences` are the entries of logs that are not of a compile."""
    passes = announced_passes(log)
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
