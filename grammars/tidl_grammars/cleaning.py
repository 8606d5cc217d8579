"""Removes what terminals, CI systems, boards and forums add to a log. Line numbers stay."""

import re
from collections.abc import Iterator
from itertools import islice

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")

_CORE = r"\[C7x_(\d) *\]"
_OF_TIS_PROGRAMS = (
    r"\[?(?:C[67]x|M[CP]U\d)_\d *\]",  # a board's core
    r"\d+\.\d+ ?s:",  # a board's or OpenVX's running clock
    r"(?:[^\r\n|]{0,120}[:|] )? {0,2}\d+%\|[^\r\n\[]{0,200}\[[\d:]+<[^\]\r\n]{0,200}\] *\r?",  # edgeai-benchmark's bar
)
TIS_PREFIX = rf"(?:{'|'.join(_OF_TIS_PROGRAMS)})"
"""These stand before only some of the lines, so they cannot be learnt from the log."""
_GAP = r"[ \ufeff]*"
_END_OF_WORD = r"(?![^\W_])"
_LINE = re.compile(r"\S.*")
_LINES_LOOKED_AT = 1000
_NEARLY_ALL = 0.9


def plain_lines(text: str) -> str:
    """The text with LF line ends and ordinary spaces."""
    if "\r" in text:
        text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    return _replaced(_replaced(text, "\xa0", " "), "\0", "")


def without_colours(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    return _replaced(text, "\t", " ")


def without_tis_prefixes(text: str) -> str:
    return without(rf"{TIS_PREFIX}(?: *{TIS_PREFIX}){{0,8}}", text)


def without(prefix: str, text: str) -> str:
    """`prefix` is a pattern. Anchoring on a line end is six times as fast as (?m)^."""
    return re.sub(rf"([\n\r])[ \ufeff]*{prefix} ?", r"\1", "\n" + text)[1:]


def patterns_of_prefix(start: str, text: str, line: int) -> Iterator[tuple[str, int]]:
    """The patterns that `start`, which begins this line, may be a case of; each with the place from which it holds.

    Its numbers may vary, if three lines in a row have that form. Buffering glues text to single lines only.
    Its words may vary too, such as a level or a month, if nearly every line from some line on has that form.
    """
    parts = re.findall(r"[^\W_]+|[^\s\ufeff]", start)
    with_any_number = _GAP.join(map(_with_any_number, parts))
    with_any_word = _GAP.join(map(_with_any_word, parts))
    if not all(part.isalpha() for part in parts):
        earlier = islice(re.finditer(r".*\n", text), line - 1)
        plain = [found.end() for found in earlier if not re.match(rf"\s*(?:$|{with_any_word})", found[0])]
        for place in dict.fromkeys([0, *plain[-1:]]):
            lines = [found[0] for found in islice(_LINE.finditer(text, place), _LINES_LOOKED_AT)]
            if sum(bool(re.match(with_any_word, other)) for other in lines) >= max(_NEARLY_ALL * len(lines), 3):
                yield with_any_word, place
    if re.search(rf"(?m)^ *{with_any_number}.*(?:\s{{1,200}}{with_any_number}.*){{2}}", text):
        yield with_any_number, 0


def lines_with(prefix: str, text: str) -> str:
    """The first of the lines that begin with a pattern."""
    return "".join(found[0] for found in islice(re.finditer(rf"(?m)^ *{prefix}.*\n?", text), _LINES_LOOKED_AT))


def _with_any_word(part: str) -> str:
    return rf"[^\W_]+{_END_OF_WORD}" if part.isalnum() else re.escape(part)


def _with_any_number(part: str) -> str:
    if part.isalpha():
        return part + _END_OF_WORD
    return rf"\d+{_END_OF_WORD}" if part.isdigit() else _with_any_word(part)


def by_core(text: str) -> dict[int, str]:
    """If several cores print, the text of each, with the other lines left blank. The first also has the Arm's lines."""
    cores = sorted(set(map(int, re.findall(_CORE, text))))
    if len(cores) < 2:
        return {}
    lines = text.split("\n")
    owners = [int(found[1]) if (found := re.search(_CORE, line)) else cores[0] for line in lines]
    return {
        core: "\n".join(line if owner == core else "" for line, owner in zip(lines, owners, strict=True))
        for core in cores
    }


def _replaced(text: str, old: str, new: str) -> str:
    """Looking first is several times as fast, where there is nothing to replace."""
    return text.replace(old, new) if old in text else text
