"""Did it compile? The first rule that applies decides; docs/verdict.md gives the reasons."""

from collections.abc import Iterator
from enum import Enum
from pathlib import PurePath
from typing import NamedTuple

from tidl_grammars.console.banners import Banner, Mark
from tidl_grammars.console.layer_table import LayerCount, LayerRows
from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.files import nbinfo
from tidl_grammars.records import Option
from tidl_logparse.findings import binaries
from tidl_logparse.inputs.discovery import is_named_as_compile_log
from tidl_logparse.inputs.parsed_file import LogKind, marks_a_compile
from tidl_logparse.knowledge.catalogue import Finding, Place
from tidl_logparse.log.compile_log import CompileLog
from tidl_logparse.network.facts import Facts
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
    FORECAST = "forecast"

    def __str__(self) -> str:
        return self.value


class Outcome(NamedTuple):
    verdict: Verdict
    reason: str
    deciding: Place | None = None


_OF_NET_BIN = {
    "net-bin-without-plan": Outcome(Verdict.PC_ONLY, "net.bin has no memory plan"),
    "net-bin-without-ranges": Outcome(Verdict.FAILED, "net.bin has no calibration ranges"),
    "net-bin-cut-short": Outcome(Verdict.INCOMPLETE, "net.bin is cut short"),
    "net-bin-missing": Outcome(Verdict.INCOMPLETE, "a subgraph has no final net.bin"),
    "net-bin-damaged": Outcome(Verdict.UNKNOWN, "there is no console log of the compile, and net.bin is damaged"),
    "net-bin-not-read": Outcome(Verdict.UNKNOWN, "there is no console log of the compile, and net.bin cannot be read"),
}
"""By the code of a finding."""


def judge(facts: Facts) -> Outcome:
    """The log decides, unless the artifacts contradict its success, or there is no log of the compile."""
    if facts.is_forecast:
        return Outcome(Verdict.FORECAST, "the layers are our forecast from the model, which TIDL has not compiled")
    outcome = _of_all_compiles(facts.log.compiles) if facts.log.compiles else _without_a_compile_log(facts)
    if outcome.verdict not in (Verdict.COMPILED, Verdict.UNKNOWN):
        return outcome
    if silent := _log_without_a_compile(facts):
        return Outcome(Verdict.UNKNOWN, f"{silent} shows no compile, so the artifacts may be those of an earlier one")
    return _of_the_artifacts(facts, outcome) if facts.network.net_bins else outcome


def _log_without_a_compile(facts: Facts) -> str | None:
    if facts.log.compiles:
        return None
    unread = [finding.source or "" for finding in facts.files.findings if finding.kind.code == "log-without-compile"]
    errors = [log.file.source for log in facts.files.of_kind(LogKind.MESSAGES) if is_named_as_compile_log(log.file)]
    return next((PurePath(source).name for source in (*unread, *errors)), None)


def _of_the_artifacts(facts: Facts, of_the_log: Outcome) -> Outcome:
    faults = {finding.kind.code: finding for finding in (*binaries.missing_files(facts), *binaries.net_bins(facts))}
    for code, outcome in _OF_NET_BIN.items():
        # A log tells whether the compile finished, even if its files were copied only in part.
        if (fault := faults.get(code)) and (fault.kind.effect != "none" or not facts.log.compiles):
            return outcome._replace(deciding=fault)
    nets = facts.network.net_bins
    has_all_nets = len(nets) >= (facts.network.subgraph_count or 1) and all(net.layers for net in nets)
    if of_the_log.verdict is Verdict.UNKNOWN and has_all_nets:
        return of_the_log._replace(
            verdict=Verdict.COMPILED, reason="every subgraph's net.bin has a memory plan and ranges"
        )
    return of_the_log


def _without_a_compile_log(facts: Facts) -> Outcome:
    outcome = judge_log(facts.log.inference)
    if outcome.verdict is not Verdict.NOT_A_COMPILE:
        return outcome
    if len(facts.files.parsed) > len(facts.files.of_kind(LogKind.INFERENCE, LogKind.MESSAGES, nbinfo.FORMAT)):
        return Outcome(Verdict.UNKNOWN, "there is no console log of the compile")
    if facts.log.inference.entries:
        return outcome
    return Outcome(Verdict.NOT_A_COMPILE, "the input is a model or a report, not a log")


def _of_all_compiles(logs: list[CompileLog]) -> Outcome:
    *earlier, last = map(judge_log, logs)
    worse = next((outcome for outcome in earlier if outcome.verdict is not Verdict.COMPILED), None)
    if worse and last.verdict is Verdict.COMPILED:
        return worse._replace(reason=f"in an earlier compile, {worse.reason}")
    return last


def judge_log(log: CompileLog) -> Outcome:
    """What the text of one compile shows."""
    if failure := _first_failure(log):
        return Outcome(Verdict.FAILED, "the log has a fatal error", failure)
    first = {message.kind.effect: message.entry for message in reversed(log.messages)}
    if "arm_only" in first:
        return Outcome(Verdict.ARM_ONLY, "the runtime does not use TIDL", first["arm_only"])
    if (offload := log.offload) and 0 in (offload.record.offloaded, offload.record.subgraphs):
        return Outcome(Verdict.ARM_ONLY, "no node is offloaded", offload)
    asks_for_float = [option for option in log.all(Option) if option.record == Option("tidl_tensor_bits", "32")]
    if asks_for_float and all(message.kind.code != "float-compile" for message in log.messages):
        return Outcome(Verdict.PC_ONLY, "this is a 32-bit float compile", asks_for_float[0])
    if "pc_only" in first:
        return Outcome(Verdict.PC_ONLY, "the network compiler left no memory plan", first["pc_only"])
    if not log.is_a_compile:
        return Outcome(Verdict.NOT_A_COMPILE, "the log shows no step of a compile")
    return _how_it_ended(log)


def _first_failure(log: CompileLog) -> Place | None:
    died_in_set_up = any(message.kind.is_fatal_in_set_up for message in log.messages)
    is_compile = log.is_a_compile or (died_in_set_up and not log.is_an_inference)
    imported = next(iter(log.marked(Mark.WRAPPER_DONE)), None)
    for message in log.messages:
        entry = message.entry
        effect = message.kind.effect
        # What goes wrong once the wrapper has finished the import belongs to its inference.
        is_afterwards = imported and entry.source == imported.source and entry.line > imported.line
        ends_it = effect == "aborts" or (effect == "stops" and not log.has_all_verdicts)
        if effect == "fatal" or (ends_it and is_compile and not is_afterwards):
            return entry
    return next(importers_complaints(log), None)


def importers_complaints(log: CompileLog) -> Iterator[Finding]:
    """Failures that TIDL shows by a count, and not by a message."""
    if empty := [count for count in log.all(LayerCount) if count.record.layers == 0]:
        yield Finding.of("no-layers", "The importer found no layer in the model", empty[0])
    if failed := [check for check in log.verdicts if check.record.errors]:
        message = f"TIDL's model check ended with {counted(failed[0].record.errors, 'error')}"
        yield Finding.of("model-check-failed", message, failed[0])


_WRAPPER_MARKS = {Mark.WRAPPER_STARTED, Mark.WRAPPER_DONE, Mark.RUNTIME}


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
                return Outcome(Verdict.COMPILED, "the wrapper reports a finished import and a time estimate", result)
        return Outcome(Verdict.UNKNOWN, "the log has only the wrapper's lines, and no time estimate", imported[0])
    if any(rows.record.rows[0].name is None for rows in log.all(LayerRows)):
        return Outcome(Verdict.UNKNOWN, "TIDL 1.x prints no verdict")
    return Outcome(Verdict.INCOMPLETE, "the log ends before TIDL's verdict")


def _has_only_wrapper_lines(log: CompileLog) -> bool:
    markers = (entry.record for entry in log.entries if marks_a_compile(entry.record))
    return all(isinstance(record, Banner) and record.mark in _WRAPPER_MARKS for record in markers)
