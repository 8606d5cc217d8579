"""The catalogue of findings: TIDL's known messages, and the checks that we make ourselves."""

import re
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Literal, Protocol

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Severity = Literal["error", "warning", "info", "noise"]
Effect = Literal["arm", "none", "fatal", "aborts", "stops", "suspect", "pc_only", "arm_only"]


@dataclass(frozen=True)
class Kind:
    """One entry. messages.toml explains the fields."""

    code: str
    severity: Severity
    cause: str
    fix: str = ""
    pattern: str = ""
    example: str = ""
    source: str = ""
    sure: str = ""
    effect: Effect = "none"
    when_finished: Severity | None = None
    symptom: bool = False
    generic: bool = False
    requires: str | None = None


class Place(Protocol):
    """Anything that was read from a line of a file."""

    @property
    def source(self) -> str | None: ...
    @property
    def line(self) -> int | None: ...


@dataclass(frozen=True)
class Finding:
    """Something that a user should know about a run."""

    kind: Kind
    severity: Severity
    message: str
    source: str | None = None
    line: int | None = None
    occurrences: int = 1
    symptom_of: str | None = None

    @classmethod
    def of(cls, code: str, message: str, place: Place | str | None = None, count: int = 1) -> "Finding":
        """`place` is a file's name, or something that was read from a line."""
        source, line = (place, None) if place is None or isinstance(place, str) else (place.source, place.line)
        return cls(kinds()[code], kinds()[code].severity, message, source, line or None, count)


def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


@cache
def kinds() -> dict[str, Kind]:
    """Every entry by its code, in the order in which patterns are tried."""
    entries = read_toml("messages.toml") | read_toml("checks.toml")
    return {code: Kind(code, **fields) for code, fields in entries.items()}


def patterns() -> list[str]:
    return [kind.pattern for kind in kinds().values() if kind.pattern]


@lru_cache(256)
def classify(text: str) -> Kind | None:
    return next((kind for kind in kinds().values() if kind.pattern and re.search(kind.pattern, text)), None)
