"""The passes that the importer announces, with banners and echoed commands."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tidl_grammars.console.banners import Banner, Mark
from tidl_grammars.console.segments import Segment
from tidl_grammars.records import Entry
from tidl_logparse.log.compile_log import CompileLog
from tidl_logparse.log.executions import Execution, PassKind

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
            last.kind, last.iteration = "fixed", number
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


def announced_passes(log: CompileLog) -> list[Pass]:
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
