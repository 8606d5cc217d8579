"""The parts of a page. They hold plain text, never markup."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["plain", "good", "warning", "error", "quiet"]

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Line:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Grid:
    """`layout` has a letter per column: `l` or `r` for its alignment, `n` for a name, `w` for text that may wrap.

    Where room is short a name loses its start, as in TIDL's own table. Nothing else is ever cut.
    """

    layout: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()


@dataclass(frozen=True)
class Verbatim:
    """Text to copy, which must be neither wrapped nor indented."""

    text: str


Block = Line | Grid | Verbatim


@dataclass(frozen=True)
class Section:
    label: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    headline: Line
    sections: Sequence[Section]


def page(headline: Line, *sections: tuple[str, Iterable[Block]]) -> Page:
    """Sections with nothing to say are left out."""
    filled = (
        Section(label, [it for it in blocks if not isinstance(it, Grid) or it.rows]) for label, blocks in sections
    )
    return Page(headline, [section for section in filled if section.blocks])


def printable(text: str) -> str:
    """Control characters spelled out, so that they show and do not act."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
