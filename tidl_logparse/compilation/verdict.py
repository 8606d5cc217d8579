"""Did it compile? The first rule that applies decides; docs/verdict.md gives the reasons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from tidl_grammars.console.banners import Banner, Mark
from tidl_grammars.console.layer_table import LayerCount, LayerRows
from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.records import Entry, Option
from tidl_logparse.compilation.compile_log import CompileLog
from tidl_logparse.compilation.context import KnownMessage, is_an_inference, look_up
from tidl_logparse.compilation.messages import to_findings
from tidl_logparse.inputs.parsed_file import marks_a_compile
from tidl_logparse.knowledge.catalogue import Finding, Place
from tidl_logparse.wording import counted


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
    deciding: Place | None = None
    findings: tuple[Finding, ...] = ()

    def adding(self, *findings: Finding) -> "Outcome":
        return replace(self, findings=(*self.findings, *findings))


_WRAPPER_MARKS = {Mark.WRAPPER_STARTED, Mark.WRAPPER_DONE, Mark.RUNTIME}


def judge(log: CompileLog) -> Outcome:
    messages = look_up(log)
    own = list(_own_findings(log))
    failures: list[Place] = [*_failures(messages, log), *own]
    outcome = (
        Outcome(Verdict.FAILED, "the log has a fatal error", failures[0]) if failures else _unfailed(log, messages)
    )
    finished = log.has_all_verdicts or outcome.verdict is Verdict.COMPILED
    findings = [*to_findings(messages, finished=finished, failed=bool(failures)), *own, *outcome.findings]
    return replace(outcome, findings=tuple(findings))


def _own_findings(log: CompileLog) -> Iterator[Finding]:
    if empty := [count for count in log.all(LayerCount) if count.record.layers == 0]:
        yield Finding.of("no-layers", "The importer found no layer in the model", empty[0])
    if failed := [check for check in log.verdicts if check.record.errors]:
        message = f"TIDL's model check ended with {counted(failed[0].record.errors, 'error')}"
        yield Finding.of("model-check-failed", message, failed[0])


def _failures(messages: list[KnownMessage], log: CompileLog) -> list[Entry[object]]:
    died_in_set_up = any((own.kind.phase, own.kind.severity) == ("setup", "error") for own in messages)
    is_compile = _is_a_compile(log) or (died_in_set_up and not is_an_inference(log))
    # What goes wrong once the wrapper has finished the import belongs to its inference.
    imported = next(iter(log.marked(Mark.WRAPPER_DONE)), None)

    def fails(message: KnownMessage) -> bool:
        entry, effect = message.entry, message.kind.effect
        if effect == "fatal":
            return True
        if imported and entry.source == imported.source and entry.line > imported.line:
            return False
        return is_compile and (effect == "aborts" or (effect == "stops" and not log.has_all_verdicts))

    return [message.entry for message in messages if fails(message)]


def _unfailed(log: CompileLog, messages: list[KnownMessage]) -> Outcome:
    first = {message.kind.effect: message.entry for message in reversed(messages)}
    if "arm_only" in first:
        return Outcome(Verdict.ARM_ONLY, "the runtime does not use TIDL", first["arm_only"])
    if (offload := log.offload) and 0 in (offload.record.offloaded, offload.record.subgraphs):
        why = Finding.of("nothing-offloaded", "No node is offloaded to TIDL", offload)
        return Outcome(Verdict.ARM_ONLY, "no node is offloaded", offload, (why,))
    for option in log.all(Option) if all(own.kind.code != "float-compile" for own in messages) else ():
        if option.record == Option("tidl_tensor_bits", "32"):
            why = Finding.of("float-compile", "tensor_bits is 32", option)
            return Outcome(Verdict.PC_ONLY, "this is a 32-bit float compile", option, (why,))
    if "pc_only" in first:
        return Outcome(Verdict.PC_ONLY, "the network compiler left no memory plan", first["pc_only"])
    if not _is_a_compile(log):
        return Outcome(Verdict.NOT_A_COMPILE, "the log shows no step of a compile")
    return _how_it_ended(log)


def _how_it_ended(log: CompileLog) -> Outcome:
    if log.has_all_verdicts:
        if log.marked(Mark.PLANNED):
            return Outcome(Verdict.COMPILED, "every subgraph has TIDL's verdict and a memory plan", log.verdicts[-1])
        return Outcome(
            Verdict.UNKNOWN, "TIDL's verdict is there, but no line of the network compiler", log.verdicts[-1]
        )
    if (imported := log.marked(Mark.WRAPPER_DONE)) and _has_only_wrapper_lines(log):
        for result in reversed(log.all(BenchmarkResult)):
            if dict(result.record.figures).get("perfsim_time_ms", 0) > 0:
                note = Finding.of("indirect-verdict", "The verdict rests on the wrapper's lines alone", result)
                return Outcome(
                    Verdict.COMPILED, "the wrapper reports a finished import and a time estimate", result, (note,)
                )
        return Outcome(Verdict.UNKNOWN, "the log has only the wrapper's lines, and no time estimate", imported[0])
    if any(rows.record.rows[0].name is None for rows in log.all(LayerRows)):
        return Outcome(Verdict.UNKNOWN, "TIDL 1.x prints no verdict")
    return Outcome(Verdict.INCOMPLETE, "the log ends before TIDL's verdict")


def _is_a_compile(log: CompileLog) -> bool:
    return any(marks_a_compile(entry.record) for entry in log.entries)


def _has_only_wrapper_lines(log: CompileLog) -> bool:
    markers = (entry.record for entry in log.entries if marks_a_compile(entry.record))
    return all(isinstance(record, Banner) and record.mark in _WRAPPER_MARKS for record in markers)
