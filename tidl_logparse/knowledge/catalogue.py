"""The catalogue of findings: TIDL's known messages, and the checks that we make ourselves."""

import re
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Literal

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Severity = Literal["error", "warning", "info", "noise"]
Effect = Literal["none", "fatal", "aborts", "stops", "suspect", "pc_only", "arm_only"]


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


@cache
def kinds() -> dict[str, Kind]:
    """Every entry by its code, in the order in which patterns are tried."""
    texts = (files(__package__).joinpath(name).read_text(encoding="utf-8") for name in ("messages.toml", "checks.toml"))
    return {code: Kind(code, **fields) for text in texts for code, fields in tomllib.loads(text).items()}


def patterns() -> list[str]:
    return [kind.pattern for kind in kinds().values() if kind.pattern]


@lru_cache(256)
def classify(text: str) -> Kind | None:
    return next((kind for kind in kinds().values() if kind.pattern and re.search(kind.pattern, text)), None)
