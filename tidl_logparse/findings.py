"""Something that a user should know about a run."""

from dataclasses import dataclass

from tidl_grammars.records import Entry
from tidl_logparse.knowledge.catalogue import Kind, Severity, kinds


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    message: str
    source: str | None = None
    line: int | None = None
    occurrences: int = 1
    symptom_of: str | None = None


def finding(code: str, message: str, source: str | None = None, line: int | None = None, count: int = 1) -> Finding:
    kind = kinds()[code]
    return Finding(kind, kind.severity, message, source, line, count)


def finding_at(code: str, message: str, entry: Entry[object], count: int = 1) -> Finding:
    return finding(code, message, entry.source, entry.line, count)
