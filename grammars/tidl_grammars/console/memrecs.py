"""The memory records that the runtime asks for, and their totals.

    5           , DDR Cacheable       , Persistent  ,  128, 312.59  , 0xaacc3080
       5,    17,       320096,      0.305 0x7dfeaacc3080

The first form is the record table; older releases print it without alignment and address,
and the oldest in bytes. The second is the byte table, which has the exact sizes.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import pyparsing as pp

from tidl_grammars.console.router import END_OF_LINE, Grammar, run_of
from tidl_grammars.tokens import cell, comma, whole, words

SPACES = {0: "L1D", 1: "L2", 2: "L3/MSMC", 17: "DDR Cacheable", 18: "DDR Non-cacheable"}
HEADINGS = (
    r"TIDL Memory size requiement \(record wise\):|Total memory size requirement \(space wise\):",
    r"MemRecNum +,[ ,A-Za-z()]+BasePtr|Mem Space , Size\(KBytes\)|Num, +Space, +SizeinBytes, +SineInMB",
    r"NOTE: Memory requirement in host emulation [a-z ]+EVM"
    r"\s+To get the actual TIDL [a-z ]+EVM with\s+debugTraceLevel = 2",
)
KB_ROUNDING_BYTES = 5.12
"""How far a size in KB with two decimals can be from the true one."""


class Memrec(NamedTuple):
    offset: int
    record: int
    memory_space: str
    attribute: str | None
    alignment_bytes: int | None
    size_bytes: int
    exact: bool
    allocated: bool | None


@dataclass(frozen=True)
class MemrecRows:
    rows: tuple[Memrec, ...]


@dataclass(frozen=True)
class MemoryTotal:
    """The total of one space and, from 11.02 on, of one attribute. `DDR` is both kinds of DDR."""

    memory_space: str
    attribute: str | None
    size_bytes: int
    exact: bool


def _size(found: pp.ParseResults) -> tuple[int, bool]:
    """The bytes, and whether they are exact."""
    if "bytes" in found:
        return whole(found["bytes"]), True
    return round(float(found["kilobytes"]) * 1024), False


def _memrec(text: str, position: int, found: pp.ParseResults) -> list[Memrec]:
    size_bytes, exact = _size(found)
    memrec = Memrec(
        offset=text.count("\n", 0, position),
        record=whole(found["record"]),
        memory_space=found.get("space") or SPACES.get(whole(found["space_number"]), found["space_number"]),
        attribute=found.get("attribute"),
        alignment_bytes=whole(found["alignment"]) if "alignment" in found else None,
        size_bytes=size_bytes,
        exact=exact,
        allocated=found["pointer"].strip("0x") != "" if "pointer" in found else None,
    )
    return [memrec]


def _table(row: pp.ParserElement) -> pp.ParserElement:
    rows = pp.OneOrMore((cell("record") + row).set_parse_action(_memrec)) + pp.StringEnd()
    return rows.set_parse_action(lambda found: MemrecRows(tuple(found)))


def _without_addresses(text: str) -> str:
    return _ADDRESS.sub("0x1", text)


_SPACE = r"L1D|L2|L3/MSMC|DDR(?: Cacheable| Non-cacheable)?"
_KILOBYTES = r"\d{1,12}\.\d\d(?!\d)"

space = cell("space", rf"{_SPACE}|[A-Za-z][\w/]*", end="")
attribute = cell("attribute", "Scratch|Persistent", end="")
kilobytes = cell("kilobytes", _KILOBYTES, end="")
size_bytes = cell("bytes", end="")
six_columns = cell("alignment") + kilobytes + comma + cell("pointer", "(?:0x)?[0-9a-f]+", end="")
record_row = space + comma + attribute + comma + (six_columns | kilobytes | size_bytes)
byte_row = cell("space_number") + cell("bytes") + pp.Regex(r"[\d.]+(?: 0x[0-9a-f]+)?")

space_total = space + pp.Opt("(" + attribute + ")") + comma + kilobytes
external_total = words("Total External Memory (") + space + words(") Size =") + cell("bytes")
total = external_total | space_total

_RECORD_START = r"\d+ *, *[A-Za-z][\w/ -]{0,30}, *(?:Scratch|Persistent) *,"
# A size in bytes ends in no mark of its own, so only its line end shows that it is whole.
_RECORD_ROW = rf"{_RECORD_START} *(?:\d+, *{_KILOBYTES} *, *(?:0x)?[0-9a-f]+|{_KILOBYTES}|\d+(?= *\n)){END_OF_LINE}"
_BYTE_ROW = rf"\d+, +\d+, +\d+, +\d+\.\d{{3}}(?: 0x[0-9a-f]+)?{END_OF_LINE}"
_ADDRESS = re.compile(r"0x0*[1-9a-f][0-9a-f]*")

total.set_parse_action(lambda found: MemoryTotal(found["space"], found.get("attribute"), *_size(found)))

RECORD_TABLE = Grammar(run_of(_RECORD_ROW), _table(record_row), "memory table", _without_addresses)
BYTE_TABLE = Grammar(run_of(_BYTE_ROW), _table(byte_row), "memory table", _without_addresses)
BROKEN_ROW = Grammar(r", (?:Scratch|Persistent) *,", pp.NoMatch(), "memory record")
TOTAL = Grammar(rf"(?:{_SPACE})(?:\(\w+\))? *, *{_KILOBYTES}|Total External Memory.{{0,100}}", total, "memory total")
