"""Cuts a console log into blocks and lines, and hands each to its grammar.

pyparsing over every character of a log runs at 0.3 MB/s. So one regular expression,
assembled from the grammars' triggers, does the cutting, and equal text is parsed once.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pyparsing as pp

from tidl_grammars.records import Entry, Unreadable, place

# A longer line is taken in pieces, which bounds the work of any one pattern.
LONGEST_PIECE = 65_536
CACHED_TEXTS = 4096
END_OF_LINE = r" *(?=[\r\n]|\Z)"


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


class Router:
    """`blocks` match at the start of a line and may span many; `lines` match anywhere in one.

    Buffering glues one program's output to another's, so a line may yield several records.
    """

    def __init__(self, noise: str, blocks: Sequence[Grammar], lines: Sequence[Grammar]) -> None:
        self._blocks = blocks
        self._lines = [(re.compile(grammar.trigger), grammar) for grammar in lines]
        groups = "|".join(f"({grammar.trigger})" for grammar in blocks)
        self._pieces = re.compile(rf"\s*(?:{groups}|{noise}|([^\r\n]{{1,{LONGEST_PIECE}}})|\Z)")

    def parse(self, source: str, text: str) -> Iterator[Entry[object]]:
        parse_piece = lru_cache(CACHED_TEXTS)(self._parse_piece)
        essences = [str, *(grammar.essence for grammar in self._blocks), str]
        line, counted_to = 1, 0
        for piece in self._pieces.finditer(text):
            group = piece.lastindex
            if group and (records := parse_piece(group, essences[group](piece[group]))):
                start = piece.start(group)
                line += text.count("\n", counted_to, start)
                counted_to = start
                for record in records:
                    yield place(source, line, record)

    def _parse_piece(self, group: int, text: str) -> list[object]:
        if group <= len(self._blocks):
            return self._blocks[group - 1].parse(text)
        hits = [(hit.start(), grammar) for trigger, grammar in self._lines if (hit := trigger.search(text))]
        hits.sort(key=lambda hit: hit[0])
        return [
            record for start, grammar in hits for record in grammar.parse(text if grammar.whole_line else text[start:])
        ]
