"""Did it compile? The first rule that applies decides; docs/verdict.md gives the reasons."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from tidl_grammars.console.banners import Banner, Mark
from tidl_grammars.console.layer_table import LayerCount, LayerRows
from tidl_grammars.console.messages import Message
from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.records import Entry, Option
from tidl_logparse.diagnosis.compiles import Compile
from tidl_logparse.diagnosis.trouble import Trouble, look_up, to_findings
from tidl_logparse.findings import Finding, finding_at
from tidl_logparse.reading.document import marks_a_compile


class Verdict(str, Enum):
    """What a log shows of a compile. Each member equals its value as a string."""

    COMPILED = "compiled"
    FAILED = "failed"
    INCOMPLETE = "incomplete"
    PC_ONLY = "pc_only"
    ARM_ONLY = "arm_only"
    NOT_A_COMPILE = "not_a_compile"
    UNKNOWN = "unknown"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str
    deciding: Entry[object] | None = None
    findings: tuple[Finding, ...] = ()


_WRAPPER_MARKS = {Mark.WRAPPER_STARTED, Mark.WRAPPER_DONE, Mark.RUNTIME}


def judge(compile_: Compile) -> Outcome:
    troubles = _without_float_import_warnings(look_up(compile_.all(Message)), compile_)
    own = list(_own_findings(compile_))
    failures = [
        *_failures(troubles, compile_),
        *(Entry(it.source or "", it.line or 0, it) for it in own if it.severity == "error"),
    ]
    outcome = (
        Outcome(Verdict.FAILED, "the log has a fatal error", failures[0]) if failures else _unfailed(compile_, troubles)
    )
    finished = compile_.has_all_verdicts or outcome.verdict is Verdict.COMPILED
    findings = [*to_findings(troubles, finished=finished, failed=bool(failures)), *own, *outcome.findings]
    return Outcome(outcome.verdict, outcome.reason, outcome.deciding, tuple(findings))


def _own_findings(compile_: Compile) -> Iterator[Finding]:
    for count in compile_.all(LayerCount):
        if count.record.layers == 0:
            yield finding_at("no-layers", "The importer found no layer in the model", count)
            break
    for check in compile_.verdicts:
        if check.record.errors:
            yield finding_at(
                "model-check-failed", f"TIDL's model check ended with errors: {check.record.errors}", check
            )
            break


def _failures(troubles: list[Trouble], compile_: Compile) -> list[Entry[object]]:
    is_compile = _is_a_compile(compile_)
    # What goes wrong once the wrapper has finished the import belongs to its inference.
    imported = next(iter(compile_.marked(Mark.WRAPPER_DONE)), None)

    def fails(trouble: Trouble) -> bool:
        entry, effect = trouble.entry, trouble.kind.effect
        if effect == "fatal":
            return True
        if imported and entry.source == imported.source and entry.line > imported.line:
            return False
        return is_compile and (effect == "aborts" or (effect == "stops" and not compile_.has_all_verdicts))

    return [trouble.entry for trouble in troubles if fails(trouble)]


def _unfailed(compile_: Compile, troubles: list[Trouble]) -> Outcome:
    first = {trouble.kind.effect: trouble.entry for trouble in reversed(troubles)}
    if "arm_only" in first:
        return Outcome(Verdict.ARM_ONLY, "the runtime does not use TIDL", first["arm_only"])
    if (offload := compile_.offload) and 0 in (offload.record.offloaded, offload.record.subgraphs):
        why = finding_at("nothing-offloaded", "No node is offloaded to TIDL", offload)
        return Outcome(Verdict.ARM_ONLY, "no node is offloaded", offload, (why,))
    for option in compile_.all(Option):
        if option.record == Option("tidl_tensor_bits", "32"):
            why = finding_at("float-compile", "tensor_bits is 32", option)
            return Outcome(Verdict.PC_ONLY, "it is a 32-bit float compile", option, (why,))
    if "pc_only" in first:
        return Outcome(Verdict.PC_ONLY, "the network compiler left no memory plan", first["pc_only"])
    if not _is_a_compile(compile_):
        return Outcome(Verdict.NOT_A_COMPILE, "the log shows no step of a compile")
    return _how_it_ended(compile_)


def _how_it_ended(compile_: Compile) -> Outcome:
    if compile_.has_all_verdicts:
        if compile_.marked(Mark.PLANNED):
            return Outcome(
                Verdict.COMPILED, "every subgraph has TIDL's verdict and a memory plan", compile_.verdicts[-1]
            )
        return Outcome(
            Verdict.UNKNOWN, "TIDL's verdict is there, but no line of the network compiler", compile_.verdicts[-1]
        )
    if (imported := compile_.marked(Mark.WRAPPER_DONE)) and _has_only_wrapper_lines(compile_):
        for result in reversed(compile_.all(BenchmarkResult)):
            if dict(result.record.figures).get("perfsim_time_ms", 0) > 0:
                note = finding_at("indirect-verdict", "The verdict rests on the wrapper's lines alone", result)
                return Outcome(
                    Verdict.COMPILED, "the wrapper reports a finished import and a time estimate", result, (note,)
                )
        return Outcome(Verdict.UNKNOWN, "the log has only the wrapper's lines, and no time estimate", imported[0])
    if any(rows.record.rows[0].name is None for rows in compile_.all(LayerRows)):
        return Outcome(Verdict.UNKNOWN, "TIDL 1.x prints no verdict")
    return Outcome(Verdict.INCOMPLETE, "the log ends before TIDL's verdict")


def _is_a_compile(compile_: Compile) -> bool:
    return any(marks_a_compile(entry.record) for entry in compile_.entries)


def _has_only_wrapper_lines(compile_: Compile) -> bool:
    markers = (entry.record for entry in compile_.entries if marks_a_compile(entry.record))
    return all(isinstance(record, Banner) and record.mark in _WRAPPER_MARKS for record in markers)


def _without_float_import_warnings(troubles: list[Trouble], compile_: Compile) -> list[Trouble]:
    """The float import has no memory plan yet, and says so. That is harmless if calibration follows."""
    suspects = {id(it.entry) for it in troubles if it.kind.effect == "pc_only"}
    if not (suspects and compile_.marked(Mark.PLANNED)):
        return troubles
    verdicts = {id(entry) for entry in compile_.verdicts}
    harmless, calibration_follows = set(), False
    for entry in reversed(compile_.entries):
        if id(entry) in verdicts:
            calibration_follows = False
        elif isinstance(entry.record, Banner) and entry.record.mark in (
            Mark.ITERATION,
            Mark.ITERATION_DONE,
            Mark.FIXED_FRAME,
        ):
            calibration_follows = True
        elif calibration_follows and id(entry) in suspects:
            harmless.add(id(entry))
    return [it for it in troubles if id(it.entry) not in harmless]
