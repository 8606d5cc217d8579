"""The cycles that each layer took on the board, printed after each inference.

     Layer,   Layer Cycles,kernelOnlyCycles, coreLoopCycles,LayerSetupCycles,
         1,          81811,          48850,          49277,           7779,

The columns after the second vary with the release. All but the last two, the DDR traffic, are TI's internal counters.
"""

from dataclasses import dataclass
from typing import NamedTuple

import pyparsing as pp

from tidl_grammars.console.router import END_OF_LINE, Grammar, run_of
from tidl_grammars.tokens import integer, whole, words

DDR_COLUMNS = ("ddrbwreadinbytes", "ddrbwwriteinbytes")


class CycleRow(NamedTuple):
    offset: int
    position: int
    """The layer's place in net.bin, which is not always its number in the layer table."""
    cycles: int
    cells: tuple[int, ...]


@dataclass(frozen=True)
class CycleHeader:
    names: tuple[str, ...]

    def ddr_bytes(self, row: CycleRow) -> tuple[int | None, ...]:
        """Read and written."""
        cells = dict(zip(map(str.lower, self.names), row.cells, strict=True))
        return tuple(map(cells.get, DDR_COLUMNS))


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


@dataclass(frozen=True)
class ExecutionTime:
    """TDA54 prints it below the table, with the clock that it holds for."""

    time_us: float
    clock_mhz: float


def _rows(found: pp.ParseResults) -> CycleRows:
    rows = []
    for offset, line in enumerate(found[0].split("\n")):
        if line.strip():
            cells = tuple(map(whole, line.strip(" ,").split(",")))
            rows.append(CycleRow(offset, cells[0], cells[1], cells))
    return CycleRows(tuple(rows))


_ROWS = run_of(rf"\d+(?:, *-?\d+){{5,40}},*{END_OF_LINE}")

header = pp.DelimitedList(pp.Regex(r"[A-Za-z][\w ]*")).set_parse_action(
    lambda found: CycleHeader(tuple(name.strip() for name in found))
)
layer_sum = (words("Sum of Layer Cycles") + integer).set_parse_action(lambda found: CycleSum(found[0]))
network = (words("Network Cycles") + integer).set_parse_action(lambda found: NetworkCycles(found[0]))

figure = pp.Regex(r"\d{1,9}(?:\.\d*)?").set_parse_action(lambda found: float(found[0]) * 1000)
execution_time = words("NETWORK_EXECUTION_TIME =") + figure + words("(in ms, c7x @") + figure + words("GHz")

ROWS = Grammar(_ROWS, pp.Regex(_ROWS).set_parse_action(_rows), "cycle table")
LINES = (
    Grammar("Layer, *Layer Cycles", header),
    Grammar(r"Sum of Layer Cycles|Network Cycles +\d", layer_sum | network),
    Grammar("NETWORK_EXECUTION_TIME", execution_time.set_parse_action(lambda found: ExecutionTime(*found))),
)
