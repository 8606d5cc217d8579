"""A log's messages, looked up in the catalogue and folded into findings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from tidl_grammars.console.messages import Message
from tidl_grammars.records import Entry
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Finding, Kind, Severity

_LONGEST_MESSAGE = 600
_DECORATION = re.compile(r"^[*\s]+|[*\s]+$|^.*\[[=> ]*\] *\d+ %|^\[E:onnxruntime:[^]]*\] *")
_NUMBER = re.compile(r"-?\b(?:0x[0-9a-f]+|\d+)")
_SEVERITIES = ("error", "warning", "info")


@dataclass(frozen=True)
class KnownMessage:
    entry: Entry[Message]
    kind: Kind


def look_up(messages: Iterable[Entry[Message]]) -> list[KnownMessage]:
    @cache
    def kind_of(message: Message) -> Kind | None:
        kind = catalogue.classify(message.text)
        if message.raised and (kind is None or kind.severity != "error" or kind.code == "unknown-error"):
            return catalogue.kinds()["python-exception"]
        return kind

    found = [KnownMessage(entry, kind) for entry in messages if (kind := kind_of(entry.record))]
    codes = {message.kind.code for message in found}
    return [
        message for message in found if message.kind.severity != "noise" and message.kind.requires in (None, *codes)
    ]


def to_findings(messages: Iterable[KnownMessage], *, finished: bool, failed: bool) -> list[Finding]:
    """One finding for each catalogued kind, and for each distinct text of the other kinds."""
    groups: dict[tuple[str, str], list[KnownMessage]] = {}
    for message in messages:
        by_text = message.kind.generic and message.kind.severity != "info" and message.kind.code != "runtime-error"
        text = _NUMBER.sub("", message.entry.record.text[:_LONGEST_MESSAGE]) if by_text else ""
        groups.setdefault((message.kind.code, text), []).append(message)
    findings = []
    for group in groups.values():
        # onnxruntime logs an error and then raises it; the exception is what users know it by.
        shown = next((message for message in group if message.entry.record.raised), group[0])
        severity = _severity(shown.kind, finished=finished, failed=failed)
        if severity != "noise":
            entry = shown.entry
            findings.append(
                Finding(shown.kind, severity, _tidy(entry.record.text), entry.source, entry.line, len(group))
            )
    return findings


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
    """Errors first, and among them the first cause, into which the symptoms are folded."""

    def rank(finding: Finding) -> tuple[int, bool, bool, bool, bool]:
        decides = finding.severity == "error" or finding.kind.effect in ("pc_only", "arm_only")
        is_advice = finding.kind.code == "light-calibration"
        return (
            _SEVERITIES.index(finding.severity),
            not decides,
            is_advice,
            finding.kind.symptom,
            finding.kind.effect == "suspect",
        )

    ordered = sorted(findings, key=rank)
    if not ordered or rank(ordered[0])[1]:
        return ordered
    cause, *rest = ordered
    return [cause, *(replace(other, symptom_of=cause.kind.code) if other.kind.symptom else other for other in rest)]
