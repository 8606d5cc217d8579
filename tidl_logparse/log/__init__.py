"""What the console text shows of a compile: its steps, its passes, its messages and its options.

May import `inputs` and `knowledge`.
"""

from dataclasses import dataclass, replace

from tidl_grammars.console.layer_table import LayerTable, assemble
from tidl_grammars.console.offload import Offload
from tidl_grammars.records import Entry, R
from tidl_logparse.errors import ReadError
from tidl_logparse.inputs.parsed_file import LogKind
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.log.compile_log import CompileLog, split_compiles
from tidl_logparse.log.passes import Timeline, trace_passes
from tidl_logparse.wording import listed


@dataclass(frozen=True)
class Log:
    """All the console text of a run."""

    compiles: list[CompileLog]
    """Empty if no log is of a compile."""
    compile: CompileLog
    """The last of them, which made the artifacts; without entries if there is none."""
    inference: CompileLog
    """The logs that are not of a compile."""
    layer_tables: list[LayerTable]
    timeline: Timeline

    def printed(self, kind: type[R]) -> list[Entry[R]]:
        """The records of one type, from the last compile and the inferences."""
        return [*self.compile.all(kind), *self.inference.all(kind)]

    @property
    def offload(self) -> Offload | None:
        """The runtime's last word on the partition, at compile time or failing that at inference."""
        last = self.compile.offload or self.inference.offload
        if last is None:
            return None
        # The newer table gives the Arm's nodes in a row of their own.
        stated = [entry.record.on_arm for entry in self.printed(Offload) if entry.record.subgraphs is None]
        return replace(last.record, on_arm=stated[-1]) if stated and last.record.on_arm is None else last.record


def follow_log(files: RunFiles) -> Log:
    if files.of_kind(LogKind.COMPILE):
        # A file of messages alone is taken for the compile's standard error.
        compiles = split_compiles(files.entries(LogKind.COMPILE, LogKind.MESSAGES))
        inferences = files.entries(LogKind.INFERENCE)
    else:
        compiles = []
        inferences = files.entries(LogKind.INFERENCE, LogKind.MESSAGES)
    if len(sources := dict.fromkeys(log.entries[0].source for log in compiles)) > 1:
        raise ReadError(f"{listed(sources, 10)} are logs of different compiles. Read each by itself, or use diff.")
    last = compiles[-1] if compiles else CompileLog()
    tables = assemble(last.entries)
    return Log(compiles, last, CompileLog.of(inferences), tables, trace_passes(last, tables, inferences))


def each_compile(files: RunFiles) -> list[RunFiles]:
    """The files of each compile in the log. Each compile overwrites the artifacts, so they are those of the last."""
    logs = files.of_kind(LogKind.COMPILE)
    compiles = split_compiles(logs[0].entries) if len(logs) == 1 else []
    if len(compiles) < 2:
        return [files]
    *earlier, last = (replace(logs[0], entries=part.entries) for part in compiles)
    parts = [RunFiles(files.name, [replace(log, findings=())]) for log in earlier]
    parts.append(replace(files, parsed=[last if parsed is logs[0] else parsed for parsed in files.parsed]))
    return [replace(part, name=f"{files.name}#{number}") for number, part in enumerate(parts, 1)]
