"""The network compiler's estimate of each layer's time and traffic: the perf-sim CSV.

     lyrNum , LyrType, Fr, Fc, Grp, ..., procTime(us), LayerCycles, kernelOnlyCycles, ...
    total Network time (us)          = 367462.84

The rows are in execution order. A summary and the compiler's settings follow them.
"""

import re
from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.files.format import Format
from tidl_grammars.files.sheet import Row, at_least_one, cell_signature, key_column_signature, read_sheet
from tidl_grammars.records import Below, Option
from tidl_grammars.tokens import rest_of_line, words

TI_MEGABYTE = 1_024_000
"""The CSV's "Mega Bytes" are 1000 KB of 1024 bytes."""

TOTAL_TIME = "total network time (us)"

_KEY_COLUMN = "lyr ?Num"
_SIGNATURE = key_column_signature(_KEY_COLUMN)


@dataclass(frozen=True)
class LayerCost:
    layer: int
    layer_type: str
    out_c: int
    out_h: int
    out_w: int
    kernel: tuple[int, int]
    stride: tuple[int, int]
    groups: int
    est_time_us: float
    est_cycles: float | None
    compute_cycles: float | None
    transfer_cycles: float | None
    weight_bytes: int | None
    ddr_read_bytes: int | None
    ddr_write_bytes: int | None
    input_space: str | None
    output_space: str | None
    weight_space: str | None
    execution_id: float | None


@dataclass(frozen=True)
class PerfSimFigure:
    """A line of the summary. The name is in lower case, with single spaces."""

    name: str
    value: str

    @property
    def number(self) -> float | None:
        return float(self.value) if re.fullmatch(r"\d{1,15}(\.\d*)?", self.value) else None


def _cost(row: Row) -> LayerCost:
    def in_bytes(column: str, unit: int) -> int | None:
        amount = row.optional(column)
        return None if amount is None else round(amount * unit)

    def space(column: str) -> str | None:
        return row.cells[column].strip("[]").upper() or None

    # In 8.5 CoreLoopCycles is the computing alone; in 10.0 it includes waiting for transfers.
    older = "proccycle" in row.cells
    return LayerCost(
        layer=row.whole("lyrnum"),
        layer_type=row.cells["lyrtype"],
        out_c=row.whole("no"),
        out_h=row.whole("outh"),
        out_w=row.whole("outw"),
        kernel=(row.whole("fr"), row.whole("fc")),
        stride=(row.whole("strdy"), row.whole("strdx")),
        groups=row.whole("grp"),
        est_time_us=row.number("proctime(us)"),
        est_cycles=row.optional("proccycle" if older else "layercycles"),
        compute_cycles=row.optional("coreloopcycles" if older else "kernelonlycycles"),
        transfer_cycles=row.optional("iocyles" if "iocyles" in row.cells else "iocycles"),
        weight_bytes=in_bytes("wtvol(kb)", 1024),
        ddr_read_bytes=in_bytes("ddrbw-r(m)", TI_MEGABYTE),
        ddr_write_bytes=in_bytes("ddrbw-w(m)", TI_MEGABYTE),
        input_space=space("srcmem-in"),
        output_space=space("dstmem-out"),
        weight_space=space("dstmem-wt") if "dstmem-wt" in row.cells else None,
        execution_id=row.optional("executionid"),
    )


value = words("=") + rest_of_line.copy().add_parse_action(lambda found: found[0].replace(",", "."))
setting = (pp.Regex(r"[A-Z]\w*") + value).set_parse_action(lambda found: Option(*found))
total = (pp.Regex(r"[A-Za-z][^=]*") + value).set_parse_action(
    lambda found: PerfSimFigure(" ".join(found[0].lower().split()), found[1])
)
figure = setting | total


def _figure(line: str) -> object | None:
    return figure.parse_string(line)[0] if figure.can_parse_next(line, 0) else None


def _parse(text: str) -> list[Below]:
    return at_least_one(read_sheet(text, _SIGNATURE, "perf-sim row", _cost, _figure))


FORMAT = Format("perf-sim CSV", cell_signature(_KEY_COLUMN), r"_DSP\d+_FRQ.*\.csv$", _parse, per_subgraph=True)
