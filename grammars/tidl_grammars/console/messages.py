"""Errors and warnings. Which lines count as such is the caller's knowledge.

[TIDL Import] [PARSER] ERROR: - Failed in function: tidl_optimizeNet -- [tidl_import_core.cpp, 2989]
Traceback (most recent call last):
"""

from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.console.router import Grammar, Search
from tidl_grammars.records import Below
from tidl_grammars.tokens import rest_of_line


@dataclass(frozen=True)
class Message:
    text: str
    raised: bool = False
    """Whether it is the exception that ends a Python traceback."""


def _exception(text: str, position: int, found: pp.ParseResults) -> Below:
    return Below(text.count("\n", 0, position), Message(found[0].strip(), raised=True))


# Pastes lose their indentation, so the exception is known by its own shape.
_EXCEPTION = r"(?:\w{1,80}\.){0,20}[A-Z]\w{0,80}(?::.{0,20000}| *(?=\n|\Z))"
_TITLE = r"Traceback \(most recent call last\):"
_FRAME = rf'\s*File ".*(?=\n)(?:\s*(?!File "|{_EXCEPTION})[^\s=*].*(?=\n)){{0,4}}'
_FRAMES = rf"{_TITLE}(?:{_FRAME}){{1,1000}}"

frames = pp.Regex(_FRAMES).suppress()
exception = pp.Regex(_EXCEPTION).set_parse_action(_exception)

TRACEBACK = Grammar(rf"{_FRAMES}\s*{_EXCEPTION}", frames + exception)


def matching(search: Search) -> Grammar:
    """A grammar that keeps each line in which the search finds a message, whole."""
    line = pp.And([rest_of_line]).set_parse_action(lambda found: Message(found[0]))
    return Grammar("", line, search=search)
