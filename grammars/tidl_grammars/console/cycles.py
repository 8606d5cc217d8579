"""The cycles that each layer took on the board, printed after each inference.

     Layer,   Layer Cycles,kernelOnlyCycles, coreLoopCycles,LayerSetupCycles,
         1,          81811,          48850,          49277,           7779,

The columns vary with the release, so each is found by its heading. Most are TI's internal counters.
"""

from dataclasses import dataclass
from typing import NamedTuple

import pyparsing as pp

from tidl_grammars.console.router import END_OF_LINE, Grammar, run_of
from tidl_grammars.tokens import integer, whole, words

HEADINGS = r"Layer,(?: *[A-Za-z][\w ]{0,40},){0,40}? *Layer ?Cycles"
USED_COLUMNS = ("layer", "layercycles", "ddrbwreadinbytes", "ddrbwwriteinbytes")


class CycleRow(NamedTuple):
    position: int
    """The layer's place in net.bin, which is not always its number in the layer table."""
    cycles: int
    ddr_read_bytes: int | None
    ddr_write_bytes: int | None


@dataclass(frozen=True)
class CycleHeader:
    names: tuple[str, ...]
    """In lower case, and without spaces."""

    def row(self, cells: tuple[int, ...]) -> CycleRow | None:
        """None if the cells do not fit the headings."""
        if len(cells) != len(self.names):
            return None
        named = dict(zip(self.names, cells, strict=True))
        position, cycles, read, written = USED_COLUMNS
        return CycleRow(named[position], named[cycles], named.get(read), named.get(written))


@dataclass(frozen=True)
class CycleRows:
    rows: tuple[tuple[int, tuple[int, ...]], ...]
    """Each row's offset in lines, and its cells."""


@dataclass(frozen=True)
class CycleSum:
    cycles: int


@dataclass(frozen=True)
class NetworkCycles:
    """The whole inference, which some builds print above the table."""

    cycles: int


@dataclass(frozen=True)
class ExecutionTime:
    """By the Arm's timer. The `@1GHz` behind it is fixed text."""

    time_us: float


def _rows(found: pp.ParseResults) -> CycleRows:
    lines = ((offset, line) for offset, line in enumerate(found[0].split("\n")) if line.strip())
    return CycleRows(tuple((offset, tuple(map(whole, line.strip(" ,").split(",")))) for offset, line in lines))


def _header(found: pp.ParseResults) -> CycleHeader:
    names = tuple(name.replace(" ", "").lower() for name in found)
    if not set(names) >= set(USED_COLUMNS[:2]):
        raise ValueError("a heading is missing")
    return CycleHeader(names)


_ROWS = run_of(rf"\d+(?:, *-?\d+){{5,40}},*{END_OF_LINE}")

header = pp.DelimitedList(pp.Regex(r"[A-Za-z][\w ]*")).set_parse_action(_header)
layer_sum = (words("Sum of Layer Cycles") + integer).set_parse_action(lambda found: CycleSum(found[0]))
network = (words("Network Cycles") + integer).set_parse_action(lambda found: NetworkCycles(found[0]))

figure = pp.Regex(r"\d{1,9}(?:\.\d*)?").set_parse_action(lambda found: float(found[0]) * 1000)
execution_time = words("NETWORK_EXECUTION_TIME =") + figure + words("(in ms")

ROWS = Grammar(_ROWS, pp.Regex(_ROWS).set_parse_action(_rows), "cycle table")
LINES = (
    Grammar(HEADINGS, header, "cycle table's header"),
    Grammar(r"Sum of Layer Cycles|Network Cycles +\d", layer_sum | network),
    Grammar("NETWORK_EXECUTION_TIME", execution_time.set_parse_action(lambda found: ExecutionTime(*found))),
)
