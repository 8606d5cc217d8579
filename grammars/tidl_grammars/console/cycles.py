"""The cycles that each layer took on the board, printed after each inference.

     Layer,   Layer Cycles,kernelOnlyCycles, coreLoopCycles,LayerSetupCycles,
         1,          81811,          48850,          49277,           7779,

The columns after the second vary with the release, and are TI's internal counters.
"""

from dataclasses import dataclass
from typing import NamedTuple

import pyparsing as pp

from tidl_grammars.console.router import END_OF_LINE, Grammar, run_of
from tidl_grammars.tokens import integer, whole, words


class CycleRow(NamedTuple):
    offset: int
    position: int
    """The layer's place in net.bin, which is not always its number in the layer table."""
    cycles: int
    cells: int


@dataclass(frozen=True)
class CycleHeader:
    cells: int


@dataclass(frozen=True)
class CycleRows:
    rows: tuple[CycleRow, ...]


@dataclass(frozen=True)
class CycleSum:
    cycles: int


@dataclass(frozen=True)
class NetworkCycles:
    """The whole inference, which some builds print above the table."""

    cycles: int


def _rows(found: pp.ParseResults) -> CycleRows:
    lines = ((offset, line.strip(" ,").split(",")) for offset, line in enumerate(found[0].split("\n")) if line.strip())
    return CycleRows(tuple(CycleRow(offset, whole(row[0]), whole(row[1]), len(row)) for offset, row in lines))


_ROWS = run_of(rf"\d+(?:, *-?\d+){{5,40}},*{END_OF_LINE}")

header = pp.DelimitedList(pp.Regex(r"[A-Za-z][\w ]*")).set_parse_action(lambda found: CycleHeader(len(found)))
layer_sum = (words("Sum of Layer Cycles") + integer).set_parse_action(lambda found: CycleSum(found[0]))
network = (words("Network Cycles") + integer).set_parse_action(lambda found: NetworkCycles(found[0]))

ROWS = Grammar(_ROWS, pp.Regex(_ROWS).set_parse_action(_rows), "cycle table")
LINES = (
    Grammar("Layer, *Layer Cycles", header),
    Grammar(r"Sum of Layer Cycles|Network Cycles +\d", layer_sum | network),
)
