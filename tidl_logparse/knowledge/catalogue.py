"""The catalogue of findings: TIDL's known messages, and the checks that we make ourselves."""

import re
import sys
from dataclasses import dataclass, replace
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
    """One entry. messages/README.md explains the fields."""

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
    outside_tidl: bool = False
    by_phase: bool = False
    requires: str | None = None
    operators: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    phase: str | None = None
    """The file that a message stands in."""

    @property
    def is_fatal_in_set_up(self) -> bool:
        return self.phase == "setup" and self.severity == "error"

    def adding(self, cause: str = "", fix: str = "") -> "Kind":
        return replace(self, cause=f"{self.cause} {cause}".strip(), fix=f"{self.fix} {fix}".strip())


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
        kind = kinds()[code]
        if place is None or isinstance(place, str):
            return cls(kind, kind.severity, message, place, None, count)
        return cls(kind, kind.severity, message, place.source, place.line or None, count)

    def doubting(self, *figures: str) -> "Finding":
        return replace(self, kind=replace(self.kind, doubts=figures))


@cache
def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


@cache
def kinds() -> dict[str, Kind]:
    """Every entry by its code, in the order in which patterns are tried."""
    names = sorted(file.name for file in files(__package__).joinpath("messages").iterdir())
    phases = {f"messages/{name}": name[2:-5] for name in names if name.endswith(".toml")}
    return {
        code: Kind(code, phase=phases.get(name), **{key: _frozen(value) for key, value in fields.items()})
        for name in (*phases, "checks.toml")
        for code, fields in read_toml(name).items()
    }


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


@cache
def _patterns() -> list[tuple[re.Pattern[str], Kind]]:
    return [(re.compile(kind.pattern), kind) for kind in kinds().values() if kind.pattern and not kind.operators]


def search(text: str) -> re.Match[str] | None:
    """One search after another is faster than one search for all, which could not skip ahead to its first letters."""
    return next(filter(None, (pattern.search(text) for pattern, _ in _patterns())), None)


@lru_cache(256)
def classify(text: str) -> Kind | None:
    return next((kind for pattern, kind in _patterns() if pattern.search(text)), None)


def recipe(operator: str | None, reason: str) -> Kind | None:
    """How to get a node off the Arm: by its operator and its reason, else by the one that says more."""
    by_operator = [kind for kind in kinds().values() if operator in kind.operators]
    for kind in by_operator:
        if kind.pattern and re.search(kind.pattern, reason):
            return kind
    by_reason = classify(reason)
    if by_reason and by_reason.effect != "arm":
        by_reason = None
    if by_reason and by_reason.code != "operator-not-supported":
        return by_reason
    return next((kind for kind in by_operator if not kind.pattern), by_reason)
