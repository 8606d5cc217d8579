"""A log's messages, looked up in the catalogue and folded into findings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from tidl_grammars.console.messages import Message
from tidl_grammars.records import Entry
from tidl_logparse.findings import Finding
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Kind, Severity

_LONGEST_MESSAGE = 600
_DECORATION = re.compile(r"^[*\s]+|[*\s]+$|^.*\[[=> ]*\] *\d+ %|^\[E:onnxruntime:[^]]*\] *")
_NUMBER = re.compile(r"-?\b(?:0x[0-9a-f]+|\d+)")
_SEVERITIES = ("error", "warning", "info")


@dataclass(frozen=True)
class Trouble:
    entry: Entry[Message]
    kind: Kind


def look_up(messages: Iterable[Entry[Message]]) -> list[Trouble]:
    @cache
    def kind_of(message: Message) -> Kind | None:
        kind = catalogue.classify(message.text)
        if message.raised and (kind is None or kind.severity != "error" or kind.code == "unknown-error"):
            return catalogue.kinds()["python-exception"]
        return kind

    found = [Trouble(entry, kind) for entry in messages if (kind := kind_of(entry.record))]
    codes = {trouble.kind.code for trouble in found}
    return [it for it in found if it.kind.severity != "noise" and it.kind.requires in (None, *codes)]


def to_findings(troubles: Iterable[Trouble], *, finished: bool, failed: bool) -> list[Finding]:
    """One finding for each catalogued kind, and for each distinct text of the other kinds."""
    groups: dict[tuple[str, str], list[Trouble]] = {}
    for trouble in troubles:
        by_text = trouble.kind.generic and trouble.kind.severity != "info" and trouble.kind.code != "runtime-error"
        text = _NUMBER.sub("", trouble.entry.record.text[:_LONGEST_MESSAGE]) if by_text else ""
        groups.setdefault((trouble.kind.code, text), []).append(trouble)
    findings = []
    for group in groups.values():
        # onnxruntime logs an error and then raises it; the exception is what users know it by.
        shown = next((it for it in group if it.entry.record.raised), group[0])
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

    def rank(it: Finding) -> tuple[int, bool, bool, bool, bool]:
        decides = it.severity == "error" or it.kind.effect in ("pc_only", "arm_only")
        is_advice = it.kind.code == "light-calibration"
        return _SEVERITIES.index(it.severity), not decides, is_advice, it.kind.symptom, it.kind.effect == "suspect"

    ordered = sorted(findings, key=rank)
    if not ordered or rank(ordered[0])[1]:
        return ordered
    cause, *rest = ordered
    return [cause, *(replace(it, symptom_of=cause.kind.code) if it.kind.symptom else it for it in rest)]
