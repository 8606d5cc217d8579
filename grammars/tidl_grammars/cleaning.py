"""Removes what terminals, CI systems, boards and forums add to a log. Line numbers stay."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_STAMP = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z][a-z] [ \d]?\d )?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
_PREFIXES = (
    rf"\[{_STAMP}\]:?",
    rf"{_STAMP}(?: \d\d[OE]\+?| \||:)?",  # GitLab names the stream after the time
    r"\[?(?:C[67]x|M[CP]U\d)_\d *\]",  # a board's core
    r"\d+\.\d+ ?s:",  # a board's or OpenVX's running clock
    r">(?= |\n|>)",  # a quoted reply
)
PREFIX = rf"(?:{'|'.join(_PREFIXES)})"
# Anchoring on \n is six times as fast as (?m)^.
_PREFIXED_LINE = re.compile(rf"\n *{PREFIX}(?: *{PREFIX}){{0,8}} ?")


def plain_lines(text: str) -> str:
    """The text with LF line ends and ordinary spaces."""
    if "\r" in text:
        text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    return _replaced(_replaced(text, "\xa0", " "), "\0", "")


def without_colours(text: str) -> str:
    return _replaced(_COLOUR.sub("", text) if "\x1b" in text else text, "\t", " ")


def without_prefixes(text: str) -> str:
    if first := _PREFIXED_LINE.match("\n" + text[:1000]):
        text = text[first.end() - 1 :]
    return _PREFIXED_LINE.sub("\n", text)


def _replaced(text: str, old: str, new: str) -> str:
    """Looking first is several times as fast, where there is nothing to replace."""
    return text.replace(old, new) if old in text else text
