"""The arguments that commands share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from tidl_logparse.run import Run

_READING = "Reading"

Paths = Annotated[
    list[Path],
    Argument(
        help="The files of one run: logs, an artifacts folder, an archive or the model. Give - for standard input.",
        show_default=False,
        readable=False,
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Baseline = Annotated[Path | None, Option(metavar="RUN", help="A second run to compare with.", readable=False)]
Encoding = Annotated[str, Option(metavar="NAME", help="The encoding of the text files.", rich_help_panel=_READING)]
Bits = Annotated[
    int | None,
    Option(metavar="8|16|32", help="Assume this width for tensors of unknown type.", rich_help_panel=_READING),
]
ClockMhz = Annotated[
    float | None,
    Option(metavar="MHZ", help="The board's clock, which turns measured cycles into time.", rich_help_panel=_READING),
]
Soc = Annotated[
    str | None, Option(metavar="NAME", help="The SoC, such as AM62A, if no file names it.", rich_help_panel=_READING)
]
Traces = Annotated[
    tuple[Path, Path] | None,
    Option(metavar="FLOAT_DIR FIXED_DIR", help="The trace dumps of a float and of a fixed-point inference."),
]


FloatRun = Annotated[
    Path | None,
    Option(metavar="PATH", help="The float build or its layer_info.txt, which names the float dumps.", readable=False),
]


def read_run(
    paths: Sequence[Path],
    encoding: str,
    bits: int | None = None,
    clock_mhz: float | None = None,
    soc: str | None = None,
) -> "Run":
    from tidl_logparse.run import read

    inputs = [sys.stdin.buffer if str(path) == "-" else path for path in paths]
    return read(*inputs, encoding=encoding, bits=bits, clock_mhz=clock_mhz, soc=soc)
