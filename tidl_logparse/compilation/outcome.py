"""The verdict on a whole run, which may have several compiles in its log, or no log at all."""

from dataclasses import replace

from tidl_grammars.files import nbinfo
from tidl_grammars.records import Entry
from tidl_logparse.compilation.compile_log import CompileLog
from tidl_logparse.compilation.context import look_up
from tidl_logparse.compilation.messages import to_findings
from tidl_logparse.compilation.verdict import Outcome, Verdict, judge
from tidl_logparse.inputs.parsed_file import LogKind
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.wording import listed


def judge_run(files: RunFiles, logs: list[CompileLog], inferences: list[Entry[object]]) -> Outcome:
    if not logs:
        return _without_a_compile_log(files, inferences)
    at_run_time = to_findings(look_up(CompileLog.of(inferences)), finished=False, failed=False)
    return _of_all_compiles(logs).adding(*at_run_time)


def _without_a_compile_log(files: RunFiles, inferences: list[Entry[object]]) -> Outcome:
    outcome = judge(CompileLog.of(inferences))
    if outcome.verdict is not Verdict.NOT_A_COMPILE:
        return outcome
    if len(files.parsed) > len(files.of_kind(LogKind.INFERENCE, LogKind.MESSAGES, nbinfo.FORMAT)):
        return Outcome(Verdict.UNKNOWN, "there is no console log of the compile", findings=outcome.findings)
    return outcome if inferences else replace(outcome, reason="the input is a model or a report, not a log")


def _of_all_compiles(logs: list[CompileLog]) -> Outcome:
    *earlier, last = outcomes = [judge(log) for log in logs]
    if not earlier:
        return last
    starts = [f"line {log.entries[0].line} ({own.verdict})" for log, own in zip(logs, outcomes, strict=True)]
    message = f"The log holds {len(logs)} compiles, from {listed(starts)}"
    findings = {finding.message: finding for finding in last.findings}
    findings[message] = Finding.of("several-compiles", message, logs[-1].entries[0])
    for finding in (finding for outcome in earlier for finding in outcome.findings if finding.severity == "error"):
        findings.setdefault(finding.message, finding)
    deciding = next((outcome for outcome in (last, *earlier) if outcome.verdict is not Verdict.COMPILED), last)
    reason = deciding.reason if deciding is last else f"in an earlier compile, {deciding.reason}"
    return Outcome(deciding.verdict, reason, deciding.deciding, tuple(findings.values()))
