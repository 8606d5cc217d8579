"""Checks of the course of a compile: where it stopped, what it built, and how it was calibrated."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tidl_grammars.console.banners import Banner, Mark
from tidl_grammars.console.layer_trace import LayerStep
from tidl_grammars.console.offload import Offload
from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.records import Entry, Option
from tidl_logparse.findings.messages import of_log
from tidl_logparse.findings.verdict import Verdict, judge, judge_log
from tidl_logparse.inputs.parsed_file import LogKind
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.option_names import FEW_CALIBRATION_FRAMES
from tidl_logparse.log.calibration import measure_calibration, never_ran
from tidl_logparse.log.compile_log import CompileLog
from tidl_logparse.network.facts import Facts
from tidl_logparse.wording import counted, listed

_WHERE_BOARDS_HANG = re.compile(
    r"_rpmsg_char_find_ctrldev|(?:IPC|REMOTE_SERVICE): Init \.+ !|Verifying TIDL graph \.+ *$"
)
_FEW_ITERATIONS = 3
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


def where_the_log_stops(facts: Facts) -> Iterator[Finding]:
    log = facts.log.compile
    verdict = judge_log(log).verdict
    if verdict is Verdict.INCOMPLETE and not log.has_all_verdicts:
        if never_ran(log):
            frames = facts.settings.number("calibration_frames")
            wanted = counted(frames, "frame") if frames else "calibration_frames inputs"
            waiting = log.marked(Mark.QUANTIZATION) or log.marked(Mark.FLOAT_FRAME)
            yield Finding.of("calibration-never-ran", f"Calibration never ran: TIDL waits for {wanted}", waiting[-1])
        else:
            yield Finding.of("log-stops", f"The log stops {_position(log)}", log.entries[-1])
    for entries in (log.entries, facts.log.inference.entries):
        steps = [entry for entry in entries[-3:] if isinstance(entry.record, (LayerStep, Banner))]
        if steps and isinstance(step := steps[-1].record, LayerStep) and not step.ended:
            yield Finding.of("layer-never-ends", f"The log stops inside layer {step.layer}", steps[-1])
    if log.entries and not log.has_start and verdict is not Verdict.UNKNOWN:
        message = "The log starts in the middle of the compile, so the version and the options are missing"
        yield Finding.of("log-starts-late", message, replace(log.entries[0], line=1))


def hanging_board(facts: Facts) -> Iterator[Finding]:
    for log in facts.files.of_kind(LogKind.INFERENCE, LogKind.MESSAGES):
        text = log.text.rstrip()
        if _WHERE_BOARDS_HANG.search(last_line := text.rpartition("\n")[2]):
            place = Entry(log.file.source, text.count("\n") + 1, None)
            yield Finding.of("board-hangs", f"The log ends at a line where boards hang: {last_line[:200]}", place)


def _position(log: CompileLog) -> str:
    if log.verdicts:
        return f"after {len(log.verdicts)} of {log.expected_verdicts} subgraphs compiled"
    banners = [entry.record for entry in reversed(log.entries) if isinstance(entry.record, Banner)]
    for phases in (_PHASES, _CHILD_PHASES):
        for banner in banners:
            if banner.in_search:
                return "in the mixed-precision search"
            if banner.mark in phases:
                return f"in {phases[banner.mark].format(banner.number)}"
    return "before TIDL's verdict"


def what_was_built(facts: Facts) -> Iterator[Finding]:
    """The verdicts that rest on a figure, and so have no message to explain them."""
    deciding = judge_log(facts.log.compile if facts.log.compiles else facts.log.inference).deciding
    record = deciding.record if isinstance(deciding, Entry) else None
    if isinstance(record, Offload):
        yield Finding.of("nothing-offloaded", "No node is offloaded to TIDL", deciding)
    elif isinstance(record, Option):
        yield Finding.of("float-compile", "tensor_bits is 32", deciding)
    elif isinstance(record, BenchmarkResult):
        yield Finding.of("indirect-verdict", "The verdict rests on the wrapper's lines alone", deciding)


def earlier_compiles(facts: Facts) -> Iterator[Finding]:
    if len(logs := facts.log.compiles) < 2:
        return
    starts = listed(f"line {log.entries[0].line} ({judge_log(log).verdict})" for log in logs)
    yield Finding.of("several-compiles", f"The log holds {len(logs)} compiles, from {starts}", logs[-1].entries[0])
    told = {finding.message for finding in of_log(logs[-1])}
    for log in logs[:-1]:
        for finding in of_log(log):
            if finding.severity == "error" and finding.message not in told:
                told.add(finding.message)
                yield finding


def float_accuracy(facts: Facts) -> Iterator[Finding]:
    reported = facts.settings.reported
    has_accuracy = any(name.startswith("accuracy") for name in reported)
    if has_accuracy and (reported.get("num_subgraphs") == 0 or judge(facts).verdict is Verdict.ARM_ONLY):
        message = "The accuracy comes from an inference that offloaded nothing"
        yield Finding.of("accuracy-without-tidl", message, facts.settings.result)


def light_calibration(facts: Facts) -> Iterator[Finding]:
    calibration = measure_calibration(facts.log.compile, facts.settings)
    amounts = (
        (calibration.frames, FEW_CALIBRATION_FRAMES, "frame"),
        (calibration.iterations, _FEW_ITERATIONS, "iteration"),
    )
    if facts.network.tensor_bits != 32 and any(amount and amount < few for amount, few, _ in amounts):
        text = " and ".join(counted(amount, noun) for amount, _, noun in amounts if amount)
        about = "about " if calibration.frames_estimated else ""
        yield Finding.of("light-calibration", f"Calibration is light: {about}{text}")
