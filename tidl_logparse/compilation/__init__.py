"""What happened in a compile: its passes, its options, its verdict and the findings of its log.

May import `inputs` and `knowledge`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tidl_grammars.console.layer_table import LayerTable, assemble
from tidl_grammars.console.offload import Offload
from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.console.setup import SocFolder
from tidl_grammars.records import Entry, R, select
from tidl_logparse.compilation.calibration import Calibration, measure_calibration
from tidl_logparse.compilation.compile_log import CompileLog, split_compiles
from tidl_logparse.compilation.options import Options, collect_options
from tidl_logparse.compilation.outcome import judge_run
from tidl_logparse.compilation.passes import Timeline, trace_passes
from tidl_logparse.compilation.target import Target, find_target
from tidl_logparse.compilation.verdict import Outcome, Verdict
from tidl_logparse.errors import ReadError
from tidl_logparse.inputs.parsed_file import LogKind
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.wording import listed


@dataclass(frozen=True)
class Compilation:
    files: RunFiles
    log: CompileLog
    """The last compile in the console log; empty if there is none."""
    inferences: list[Entry[object]]
    """The records of the logs that are not of a compile."""
    outcome: Outcome
    options: Options
    target: Target
    calibration: Calibration
    layer_tables: list[LayerTable]
    timeline: Timeline

    def printed(self, kind: type[R]) -> list[Entry[R]]:
        """The records of one type, from all console text."""
        return [*self.log.all(kind), *select(self.inferences, kind)]

    @property
    def offload(self) -> Offload | None:
        """The runtime's last word on the partition, at compile time or failing that at inference."""
        counts = [entry for entry in select(self.inferences, Offload) if entry.record.subgraphs is not None]
        if (last := self.log.offload or next(reversed(counts), None)) is None:
            return None
        # The newer table gives the Arm's nodes in a row of their own.
        stated = [entry.record.on_arm for entry in self.printed(Offload) if entry.record.subgraphs is None]
        return replace(last.record, on_arm=stated[-1]) if stated and last.record.on_arm is None else last.record

    @property
    def result(self) -> Entry[BenchmarkResult] | None:
        """The last result that edgeai-benchmark or ModelMaker reported."""
        return next(reversed([*self.files.all(BenchmarkResult), *self.printed(BenchmarkResult)]), None)

    @property
    def reported(self) -> dict[str, float]:
        return dict(result.record.figures) if (result := self.result) else {}

    def check_accuracy(self) -> Iterator[Finding]:
        without_tidl = self.reported.get("num_subgraphs") == 0 or self.outcome.verdict is Verdict.ARM_ONLY
        if without_tidl and any(name.startswith("accuracy") for name in self.reported):
            message = "The accuracy comes from an inference that offloaded nothing"
            yield Finding.of("accuracy-without-tidl", message, self.result)


def each_compile(files: RunFiles) -> list[RunFiles]:
    """The files of each compile in the log. Each compile overwrites the artifacts, so they are those of the last."""
    logs = files.of_kind(LogKind.COMPILE)
    compiles = split_compiles(logs[0].entries) if len(logs) == 1 else []
    if len(compiles) < 2:
        return [files]
    *earlier, last = (replace(logs[0], entries=own.entries) for own in compiles)
    parts = [RunFiles(files.name, [replace(log, findings=())]) for log in earlier]
    parts.append(replace(files, parsed=[last if parsed is logs[0] else parsed for parsed in files.parsed]))
    return [replace(part, name=f"{files.name}#{number}") for number, part in enumerate(parts, 1)]


def follow_compile(files: RunFiles) -> Compilation:
    if files.of_kind(LogKind.COMPILE):
        # A file of messages alone is taken for the compile's standard error.
        logs = split_compiles(files.entries(LogKind.COMPILE, LogKind.MESSAGES))
        inferences = files.entries(LogKind.INFERENCE)
    else:
        logs, inferences = [], files.entries(LogKind.INFERENCE, LogKind.MESSAGES)
    if len(sources := dict.fromkeys(log.entries[0].source for log in logs)) > 1:
        raise ReadError(f"{listed(sources, 10)} are logs of different compiles. Read each by itself, or use diff.")
    log = logs[-1] if logs else CompileLog()
    options, tables = collect_options(files, log, inferences), assemble(log.entries)
    folders = [entry.record.name for entry in (*log.all(SocFolder), *select(inferences, SocFolder))]
    return Compilation(
        files, log, inferences, judge_run(files, logs, inferences), options, find_target(options, folders, files),
        measure_calibration(log, options), tables, trace_passes(log, tables, inferences),
    )  # fmt: skip
