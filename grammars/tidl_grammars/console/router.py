"""Cuts a console log into blocks and lines, and hands each to its grammar.

pyparsing over every character of a log runs at 0.3 MB/s. So one regular expression,
assembled from the grammars' triggers, does the cutting, and equal text is parsed once.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import pyparsing as pp

from tidl_grammars.records import Entry, Unreadable, place

# A longer line is taken in pieces, which bounds the work of any one pattern.
LONGEST_PIECE = 65_536
CACHED_TEXTS = 4096
END_OF_LINE = r" *(?=[\r\n]|\Z)"

Search = Callable[[str], "re.Match[str] | None"]

_SHORT_LINE = 500
_OPENING = 80
_REMEMBERED = 256
_WORTH_REMEMBERING = 400
_NEXT_LINE = re.compile(r"\s{1,200}\S.{0,500}\n")
_Matcher = Callable[[str, int], "re.Match[str]"]
"""Of a pattern that cannot fail."""


def run_of(line: str) -> str:
    """A trigger for lines of one kind, with any blank lines between them.

    The bound keeps the regex engine's stack small; a longer run arrives as several blocks.
    """
    return rf"(?:{line})(?:\s*(?:{line})){{0,999}}"


@dataclass(frozen=True)
class Grammar:
    """One kind of text. Its expression's parse actions yield the records."""

    trigger: str
    """A regular expression without capturing groups, that finds the text."""
    expression: pp.ParserElement
    what: str | None = None
    """What to call the text if it cannot be parsed; None if that is no loss."""
    essence: Callable[[str], str] = str
    """Drops what differs between printings and means nothing, such as addresses."""
    search: "Search | None" = None
    """Finds the text in place of the trigger. The line is then parsed from its start."""

    def parse(self, text: str) -> list[object]:
        try:
            return list(self.expression.parse_string(text))
        except (pp.ParseException, ValueError):
            return [Unreadable(self.what)] if self.what else []


class Router:
    """`blocks` match at the start of a line and may span many; `lines` match anywhere in one.

    Buffering glues one program's output to another's, so a line may yield several records.
    """

    def __init__(self, noise: str, blocks: Sequence[Grammar], lines: Sequence[Grammar]) -> None:
        self._blocks = blocks
        self._lines = [(grammar.search or re.compile(grammar.trigger).search, grammar) for grammar in lines]
        groups = "|".join(f"({grammar.trigger})" for grammar in blocks)
        # Logs share most of their lines, which matters when thousands are read.
        self.parse_short_line = lru_cache(CACHED_TEXTS)(self._parse_line)
        self._noise = re.compile(rf"(?:\s*(?:{noise})){{0,999}}\s*", re.ASCII)
        self._pieces = re.compile(rf"{groups}|([^\r\n]{{1,{LONGEST_PIECE}}})", re.ASCII)

    def parse(self, source: str, text: str) -> Iterator[Entry[object]]:
        parse_piece = lru_cache(CACHED_TEXTS)(self._parse_piece)
        essences = [str, *(grammar.essence for grammar in self._blocks), str]
        skip_noise = cast(_Matcher, self._noise.match)
        cut = cast(_Matcher, self._pieces.match)
        blocks = len(self._blocks)
        # Long blocks by their opening. To compare text is many times as fast as to match it again.
        repeats: dict[str, tuple[str, int, int, list[object]]] = {}
        end = 0
        line = 1
        while (start := skip_noise(text, end).end()) < len(text):
            line += text.count("\n", end, start)
            opening = text[start : start + _OPENING]
            if (known := repeats.get(opening)) and text.startswith(known[0], start):
                _, length, newlines, records = known
                end = start + length
            else:
                piece = cut(text, start)
                group = piece.lastindex or 0
                content = piece[0]
                end = piece.end()
                records = parse_piece(group, essences[group](content))
                newlines = content.count("\n")
                # The line after a block decides where it ends, and so has to repeat too.
                if len(content) > _WORTH_REMEMBERING and group <= blocks and (following := _NEXT_LINE.match(text, end)):
                    if len(repeats) >= _REMEMBERED:
                        repeats.clear()
                    repeats[opening] = content + following[0], len(content), newlines, records
            for record in records:
                yield place(source, line, record)
            line += newlines

    def _parse_piece(self, group: int, text: str) -> list[object]:
        if group <= len(self._blocks):
            return self._blocks[group - 1].parse(text)
        return self.parse_short_line(text) if len(text) < _SHORT_LINE else self._parse_line(text)

    def _parse_line(self, text: str) -> list[object]:
        hits = [(hit.start(), grammar) for search, grammar in self._lines if (hit := search(text))]
        hits.sort(key=lambda hit: hit[0])
        records = []
        for start, grammar in hits:
            records += grammar.parse(text if grammar.search else text[start:])
        return records
