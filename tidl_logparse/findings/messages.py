"""A log's messages, folded into findings and put in the order of blame."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from tidl_logparse.findings.decoding import decoded
from tidl_logparse.findings.structure import nodes_on_the_arm
from tidl_logparse.findings.verdict import Verdict, importers_complaints, judge_log
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Finding, Kind, Severity
from tidl_logparse.log.compile_log import CompileLog
from tidl_logparse.log.messages import KnownMessage

if TYPE_CHECKING:
    from tidl_logparse.run import Run

_LONGEST_MESSAGE = 600
_DECORATION = re.compile(r"^[*\s]+|[*\s]+$|^.*\[[=> ]*\] *\d+ %|^\[E:onnxruntime:[^]]*\] *")
_NUMBER = re.compile(r"-?\b(?:0x[0-9a-f]+|\d+)")
_OF_MANY_TEXTS = ("c7x-error", "node-error")
_SEVERITIES = ("error", "warning", "info")


def in_the_compile(run: "Run") -> Iterator[Finding]:
    log = run.log.compile if run.log.compiles else run.log.inference
    # With debug_level 1, the log prints each node's reason as a message too.
    told = {finding.kind.code for finding in nodes_on_the_arm(run)}
    if told:
        told.add("node-rejected")
    yield from (finding for finding in of_log(log) if finding.severity == "error" or finding.kind.code not in told)


def in_the_inference(run: "Run") -> list[Finding]:
    return _to_findings(run.log.inference.messages, finished=False, failed=False) if run.log.compiles else []


def of_log(log: CompileLog) -> list[Finding]:
    verdict = judge_log(log).verdict
    finished = log.has_all_verdicts or verdict is Verdict.COMPILED
    findings = _to_findings(log.messages, finished=finished, failed=verdict is Verdict.FAILED)
    return [*findings, *importers_complaints(log)]


def _to_findings(messages: Iterable[KnownMessage], *, finished: bool, failed: bool) -> list[Finding]:
    """One finding for each catalogued kind, and for each distinct text of the other kinds."""
    groups: dict[tuple[str, ...], list[KnownMessage]] = {}
    for message in messages:
        kind = message.kind
        by_text = kind.code in _OF_MANY_TEXTS or (
            kind.generic and kind.severity != "info" and kind.code != "runtime-error"
        )
        text = _NUMBER.sub("", message.entry.record.text[:_LONGEST_MESSAGE]) if by_text else ""
        groups.setdefault((kind.code, kind.severity, text), []).append(message)
    findings = []
    for group in groups.values():
        # onnxruntime logs an error and then raises it; the exception is what users know it by.
        shown = next((message for message in group if message.entry.record.raised), group[0])
        severity = _severity(shown.kind, finished=finished, failed=failed)
        if severity != "noise":
            entry, text = shown.entry, shown.entry.record.text
            kind = decoded(_for_its_phase(shown), text)
            findings.append(Finding(kind, severity, _tidy(text), entry.source, entry.line, len(group)))
    return findings


def _for_its_phase(message: KnownMessage) -> Kind:
    if not message.kind.by_phase:
        return message.kind
    phase = catalogue.read_toml("phases.toml")[message.phase]
    when = f"That happened {phase['during']}." if phase["during"] else ""
    return message.kind.adding(when, phase["next_step"])


def _severity(kind: Kind, *, finished: bool, failed: bool) -> Severity:
    if kind.effect == "suspect" and failed:
        return "error"
    if finished and not failed and kind.effect == "aborts":
        return "warning"
    return kind.when_finished if finished and kind.when_finished else kind.severity


def _tidy(text: str) -> str:
    text = " ".join(_DECORATION.sub("", " ".join(text[: 4 * _LONGEST_MESSAGE].split())).split())
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…"


def in_order_of_blame(findings: Iterable[Finding]) -> list[Finding]:
    """Errors first, and among them the most specific cause, into which the symptoms are folded."""

    def decides(finding: Finding) -> bool:
        return finding.severity == "error" or finding.kind.effect in ("pc_only", "arm_only")

    def rank(finding: Finding) -> tuple[int | bool, ...]:
        kind = finding.kind
        is_suspect = kind.effect == "suspect"
        return (
            _SEVERITIES.index(finding.severity),
            not decides(finding),
            kind.code == "light-calibration",
            kind.symptom,
            is_suspect and kind.generic,
            kind.generic or kind.by_phase,
            is_suspect,
        )

    ordered = sorted(findings, key=rank)
    if not (ordered and decides(ordered[0])):
        return ordered
    cause, *rest = ordered

    def folded(symptom: Finding) -> Finding:
        """Its own advice is for when no cause is known, and would now mislead."""
        kind = replace(symptom.kind, fix=f"Correct the first cause, {cause.kind.code}.")
        return replace(symptom, kind=kind, symptom_of=cause.kind.code)

    return [cause, *(folded(finding) if finding.kind.symptom else finding for finding in rest)]
