"""The arguments that commands share."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from typer import Argument, Option

from tidl_logparse.errors import CannotAnswerError, ReadError
from tidl_logparse.knowledge.option_names import DEFAULT_BUDGET

if TYPE_CHECKING:
    from tidl_logparse.run import Run

Paths = Annotated[
    list[Path],
    Argument(
        metavar="PATH...",
        help="The files of one run: logs, an artifacts folder, an archive or the model. Give - for standard input.",
        show_default=False,
        readable=False,
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
AsMarkdown = Annotated[bool, Option("--markdown", help="Print a comment for a pull request.")]
Query = Annotated[str | None, Option(metavar="EXPR", help="Keep rows by a pandas query: 'macs > 1e7'.")]
Sort = Annotated[
    str | None, Option(metavar="COLUMNS", help="Sort: numbers largest first, text from A. Add :asc or :desc to choose.")
]
Top = Annotated[int | None, Option(min=0, metavar="N", help="Only the first N rows.")]
Columns = Annotated[str | None, Option(metavar="A,B", help="These columns, or `all`.")]
TableFile = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Save as .csv, .json, .md, .xlsx or .parquet.")
]
UpstreamOf = Annotated[list[str] | None, Option(metavar="NAME", help="Only this layer and those that it depends on.")]
DownstreamOf = Annotated[list[str] | None, Option(metavar="NAME", help="Only this layer and those that depend on it.")]
Baseline = Annotated[Path | None, Option(metavar="RUN", help="A second run to compare with.", readable=False)]
Encoding = Annotated[str, Option(metavar="NAME", help="The encoding of the text files.")]
Bits = Annotated[
    int | None,
    Option(metavar="8|16|32", help="Assume this width for tensors of unknown type."),
]
ClockMhz = Annotated[
    float | None,
    Option(metavar="MHZ", help="The board's clock, if it is not the SoC's usual one."),
]
Soc = Annotated[str | None, Option(metavar="NAME", help="The SoC, such as AM62A, if no file names it.")]
Traces = Annotated[
    tuple[Path, Path] | None,
    Option(metavar="FLOAT_DIR FIXED_DIR", help="The trace dumps of a float and of a fixed-point inference."),
]
Frames = Annotated[
    Path | None,
    Option(metavar="PATH", help="Simulate on a folder of photos, or on input tensors in .npy, .npz or raw .bin files."),
]
Budget = Annotated[
    str | None, Option(metavar="SHARE", help="Most MACs in 16 bits: 0.1 or 10%.", show_default=f"{DEFAULT_BUDGET:.0%}")
]
Task = Annotated[
    str | None,
    Option(metavar="NAME", help="classification, segmentation or detection, if no file and no output tells."),
]
Calibration = Annotated[Path | None, Option(metavar="PATH", help="The frames that the compile was calibrated with.")]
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
    """A model alone, with an SoC, stands for its forecast."""
    from tidl_logparse.run import read

    run = read(*inputs(paths), encoding=encoding, bits=bits, clock_mhz=clock_mhz, soc=soc)
    if not (soc and run.files.model):
        return run
    from tidl_logparse.accuracy.forecast import forecast_for, is_only_a_model

    return forecast_for(run, {"tensor_bits": bits} if bits else None) if is_only_a_model(run) else run


def inputs(paths: Sequence[Path]) -> list[Path | BinaryIO]:
    if sys.stdin is None and Path("-") in paths:
        raise ReadError("Standard input is closed, so there is nothing to read from -.")
    return [sys.stdin.buffer if path == Path("-") else path for path in paths]


def refuse_to_overwrite(output: Path, paths: Sequence[Path | None], *runs: "Run | None") -> None:
    """An input may be named, lie in a named folder, or be redirected to standard input."""

    read = (parsed.file.path for run in runs if run for parsed in run.files.parsed)
    for path in (*filter(None, paths), *read):
        with suppress(OSError):
            status = os.fstat(0) if path == Path("-") else Path(path).stat()
            if os.path.samestat(status, output.stat()):
                raise CannotAnswerError(f"{output} is an input of this command. Give -o another name.")


def parse_share(text: str) -> float:
    try:
        return float(text.rstrip("% ")) / (100 if "%" in text else 1)
    except ValueError:
        raise CannotAnswerError(f"A share is given as 0.1 or as 10%, not as {text!r}.") from None
