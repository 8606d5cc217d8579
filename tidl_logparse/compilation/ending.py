"""Where a log that has no verdict stops."""

from collections.abc import Iterator
from dataclasses import replace

from tidl_grammars.console.banners import Banner, Mark
from tidl_grammars.console.layer_trace import LayerStep
from tidl_logparse.compilation import Compilation
from tidl_logparse.compilation.calibration import never_ran
from tidl_logparse.compilation.compile_log import CompileLog
from tidl_logparse.compilation.verdict import Verdict
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.wording import counted

_PHASES = {
    Mark.WRAPPER_STARTED: "the import",
    Mark.COMPILE_STARTED: "start-up",
    Mark.IMPORTER_STARTED: "parsing",
    Mark.PARSING: "parsing",
    Mark.PARSED: "the step from parsing to graph optimisation",
    Mark.OPTIMIZATION: "graph optimisation",
    Mark.QUANTIZATION: "the collection of calibration frames",
    Mark.FLOAT_FRAME: "the float import, while frames are collected",
    Mark.FIXED_FRAME: "calibration",
    Mark.FLOAT_PASS: "the float pass",
    Mark.ITERATION: "calibration iteration {}",
    Mark.ITERATION_DONE: "calibration, after iteration {}",
    Mark.SEARCH_ENDED: "the step from the mixed-precision search to calibration",
    Mark.CALIBRATED: "the step from calibration to memory planning",
    Mark.COMPILER_COMMAND: "memory planning",
    Mark.PLANNING: "memory planning",
}
_CHILD_PHASES = {Mark.EMULATION: "calibration", Mark.COMPILER_TRACES: "memory planning"}


def where_the_log_stops(compilation: Compilation) -> Iterator[Finding]:
    log, verdict = compilation.log, compilation.outcome.verdict
    if verdict is Verdict.INCOMPLETE and not log.has_all_verdicts:
        if never_ran(log):
            frames = compilation.options.number("calibration_frames")
            wanted = counted(frames, "frame") if frames else "calibration_frames inputs"
            waiting = log.marked(Mark.QUANTIZATION) or log.marked(Mark.FLOAT_FRAME)
            yield Finding.of("calibration-never-ran", f"Calibration never ran: TIDL waits for {wanted}", waiting[-1])
        else:
            yield Finding.of("log-stops", f"The log stops {_position(log)}", log.entries[-1])
    for entries in (log.entries, compilation.inferences):
        steps = [entry for entry in entries[-3:] if isinstance(entry.record, (LayerStep, Banner))]
        if steps and isinstance(step := steps[-1].record, LayerStep) and not step.ended:
            yield Finding.of("layer-never-ends", f"The log stops inside layer {step.layer}", steps[-1])
    if log.entries and not log.has_start and verdict is not Verdict.UNKNOWN:
        message = "The log starts in the middle of the compile, so the version and the options are missing"
        yield Finding.of("log-starts-late", message, replace(log.entries[0], line=1))


def _position(log: CompileLog) -> str:
    banners = [entry.record for entry in reversed(log.entries) if isinstance(entry.record, Banner)]
    phase = next(
        (
            "the mixed-precision search" if banner.in_search else phases[banner.mark].format(banner.number)
            for phases in (_PHASES, _CHILD_PHASES)
            for banner in banners
            if banner.mark in phases or banner.in_search
        ),
        None,
    )
    if log.verdicts:
        return f"after {len(log.verdicts)} of {log.expected_verdicts} subgraphs compiled"
    return f"in {phase}" if phase else "before TIDL's verdict"
