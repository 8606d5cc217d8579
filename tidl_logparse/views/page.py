"""The parts of a page. They hold plain text, never markup.

A part holds all that there is to say. The terminal cuts a long one short, and HTML folds the rest away.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

from tidl_logparse.wording import as_markdown, as_name, markdown_table

Tone = Literal["plain", "good", "warning", "error", "quiet"]


@dataclass(frozen=True)
class Line:
    text: str
    tone: Tone = "plain"
    longest: int | None = None
    """The characters to show at first."""

    @property
    def start(self) -> str:
        if self.longest is None or len(self.text) <= self.longest:
            return self.text
        start = self.text[: self.longest]
        whole_items = start[: start.rfind(", ") + 1]
        if len(whole_items) > len(start) * 0.6:
            return f"{whole_items} …"
        whole_words = start.rpartition(" ")[0]
        return f"{whole_words or start} …"


@dataclass(frozen=True)
class Grid:
    """`layout` has a letter per column: `l` or `r` for its alignment, `n` for a name, `w` for text that may wrap.

    Where room is short a name is cut. Nothing else in a row ever is.
    """

    layout: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    most: int | None = None
    """The rows to show at first."""
    hint: str = ""
    """How to see the other rows from a terminal."""

    def tidied(self) -> "Grid":
        """Without empty columns, and with numbers that are names in quotes."""
        filled = [any(column) for column in zip(*self.rows, strict=True)]
        quoted = (
            (as_name(text) if kind == "n" else text for kind, text in zip(self.layout, row, strict=True))
            for row in self.rows
        )
        rows = [list(compress(row, filled)) for row in quoted]
        return replace(
            self, layout="".join(compress(self.layout, filled)), rows=rows, header=[*compress(self.header, filled)]
        )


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
    filled = []
    for label, blocks in sections:
        tidied = (block.tidied() if isinstance(block, Grid) else block for block in blocks)
        filled.append(Section(label, [block for block in tidied if not isinstance(block, Grid) or block.layout]))
    return Page(headline, [section for section in filled if section.blocks])


def markdown(page: Page) -> str:
    """A page as a comment for a pull request."""
    parts = [f"### {as_markdown(page.headline.text)}"]
    for section in page.sections:
        blocks = [_markdown_block(block) for block in section.blocks]
        if section.label and isinstance(section.blocks[0], Line):
            blocks[0] = f"**{section.label}:** {blocks[0]}"
        elif section.label:
            blocks.insert(0, f"**{section.label}**")
        parts += blocks
    return "\n\n".join(parts)


def _markdown_block(block: Block) -> str:
    if not isinstance(block, Grid):
        return as_markdown(block.start if isinstance(block, Line) else block.text)
    shown = [block.header or [""] * len(block.layout), *block.rows[: block.most]]
    header, *rows = ([as_markdown(text) for text in row] for row in shown)
    table = markdown_table(header, rows, [kind == "r" for kind in block.layout])
    if hidden := len(block.rows) - len(rows):
        table += f"\n\n… and {hidden:,} more; {block.hint}"
    return table
