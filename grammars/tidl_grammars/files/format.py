"""What a file format declares about itself."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.files.binary import Bytes
from tidl_grammars.records import Below, Unreadable


class DamagedFileError(ValueError):
    """The file has the signature of a format, and nothing usable in it."""


@dataclass(frozen=True)
class Format:
    name: str
    signature: str
    """A regular expression that finds the format in the start of a file."""
    usual_name: str
    """A regular expression for the file's name. It only serves to notice a damaged file."""
    parse: Callable[[str], Iterable[object]]
    distinctive: bool = True
    """False if a console log may quote such text; then the file is first tried as a log."""
    per_subgraph: bool = False
    """True if the file describes one subgraph. Only such files are joined to the layers."""


@dataclass(frozen=True)
class BinaryFormat:
    name: str
    usual_name: str
    parse: Callable[[Bytes], list[object]]
    """Gives no records for a file of another format."""
    per_subgraph: bool = True


def parse_lines(expression: pp.ParserElement, lines: Iterable[tuple[int, str]], what: str) -> Iterator[Below]:
    """The record of each line that is not blank, or the fact that it is unreadable."""
    for offset, line in lines:
        if line.strip():
            try:
                yield from (Below(offset, record) for record in expression.parse_string(line, parse_all=True))
            except (pp.ParseException, ValueError):
                yield Below(offset, Unreadable(what))
