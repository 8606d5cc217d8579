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

_LONG = 500
_OPENING = 80
_REMEMBERED = 64
_NEXT_LINE = re.compile(r"\s{1,200}\S.{0,500}\n")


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
    whole_line: bool = False
    """Whether to parse from the start of the line, and not from the trigger."""

    def parse(self, text: str) -> list[object]:
        try:
            return list(self.expression.parse_string(text))
        except (pp.ParseException, ValueError):
            return [Unreadable(self.what)] if self.what else []


class _Repeats:
    """Long pieces that were met before. Comparing text is many times as fast as matching it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._by_opening: dict[str, tuple[str, re.Match[str], list[object]]] = {}

    def add(self, piece: re.Match[str], records: list[object]) -> None:
        start = piece.start()
        opening = self._text[start : start + _OPENING]
        # The line after a piece decides where it ends, and so has to repeat too.
        following = _NEXT_LINE.match(self._text, piece.end())
        if following and (opening in self._by_opening or len(self._by_opening) < _REMEMBERED):
            self._by_opening[opening] = self._text[start : following.end()], piece, records

    def at(self, start: int) -> tuple[re.Match[str], list[object]] | None:
        known = self._by_opening.get(self._text[start : start + _OPENING])
        return known[1:] if known and self._text.startswith(known[0], start) else None


class Router:
    """`blocks` match at the start of a line and may span many; `lines` match anywhere in one.

    Buffering glues one program's output to another's, so a line may yield several records.
    """

    def __init__(self, noise: str, blocks: Sequence[Grammar], lines: Sequence[Grammar]) -> None:
        self._blocks = blocks
        self._lines = [(re.compile(grammar.trigger), grammar) for grammar in lines]
        groups = "|".join(f"({grammar.trigger})" for grammar in blocks)
        # Logs share most of their lines, which matters when thousands are read.
        self.parse_short_line = lru_cache(CACHED_TEXTS)(self._parse_line)
        self._pieces = re.compile(rf"\s*(?:{groups}|{noise}|([^\r\n]{{1,{LONGEST_PIECE}}})|\Z)")

    def parse(self, source: str, text: str) -> Iterator[Entry[object]]:
        parse_piece = lru_cache(CACHED_TEXTS)(self._parse_piece)
        essences = [str, *(grammar.essence for grammar in self._blocks), str]
        repeats = _Repeats(text)
        at, line, counted_to = 0, 1, 0
        while at < len(text):
            if repeat := repeats.at(at):
                piece, records = repeat
            else:
                piece = cast("re.Match[str]", self._pieces.match(text, at))
                group = piece.lastindex
                records = parse_piece(group, essences[group](piece[group])) if group else []
                if piece.end() - at >= _LONG:
                    repeats.add(piece, records)
            if records:
                start = at + piece.start(piece.lastindex or 0) - piece.start()
                line += text.count("\n", counted_to, start)
                counted_to = start
                for record in records:
                    yield place(source, line, record)
            at += piece.end() - piece.start()

    def _parse_piece(self, group: int, text: str) -> list[object]:
        if group <= len(self._blocks):
            return self._blocks[group - 1].parse(text)
        return self.parse_short_line(text) if len(text) < _LONG else self._parse_line(text)

    def _parse_line(self, text: str) -> list[object]:
        hits = [(hit.start(), grammar) for trigger, grammar in self._lines if (hit := trigger.search(text))]
        hits.sort(key=lambda hit: hit[0])
        return [
            record for start, grammar in hits for record in grammar.parse(text if grammar.whole_line else text[start:])
        ]
