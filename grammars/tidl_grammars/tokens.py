"""The small pyparsing elements that the grammars share."""

import math
import re

import pyparsing as pp

# Every table stores 64-bit integers; a longer number is damage, not data.
MAX_DIGITS = 18
NUMBER = rf"-?\d{{1,{MAX_DIGITS}}}(?!\d)"


def whole(text: str) -> int:
    if len(text.strip()) > MAX_DIGITS:
        raise ValueError(f"too many digits: {text[:30]}")
    return int(text)


def finite(text: str) -> float | None:
    """The number, or None for the `inf` and `nan` that C prints."""
    value = float(text)
    return value if math.isfinite(value) else None


def words(text: str) -> pp.ParserElement:
    """Fixed text, however the spaces between its words were squeezed or stretched."""
    return pp.Regex(" *".join(re.escape(word) for word in text.split())).suppress()


def cell(name: str, content: str = NUMBER, end: str = ",") -> pp.ParserElement:
    """A named cell of a table's row, with the separator that ends it."""
    return pp.Regex(f"(?P<{name}>{content}) *{re.escape(end)}")


integer = pp.Regex(r"-?\d+").set_parse_action(lambda _s, _at, found: whole(found[0]))
rest_of_line = pp.Regex(r"[^\r\n]*").leave_whitespace().set_parse_action(lambda found: found[0].strip())
comma = pp.Suppress(",")
bar = pp.Suppress("|")
