"""`repair`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

import tidl_logparse as tl
from tidl_logparse.cli.arguments import (
    AsJson,
    Budget,
    Calibration,
    Encoding,
    Frames,
    Paths,
    Soc,
    Task,
    parse_share,
    read_run,
    refuse_to_overwrite,
)
from tidl_logparse.cli.terminal import note, print_json, print_page, progress
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import DEFAULT_BUDGET

_FACTS = (
    "agreement", "sqnr_db", "float_sqnr_db", "added_layers", "mac_growth", "time_growth", "options",
    "python_options", "import_config", "notes",
)  # fmt: skip


def repair(
    paths: Paths,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The new model.")] = Path("repaired.onnx"),
    frames: Frames = None,
    calibration: Calibration = None,
    task: Task = None,
    budget: Budget = None,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    soc: Soc = None,
) -> None:
    """Rewrite the ONNX model so that it survives 8 bits, where no option and no list is enough."""
    from tidl_logparse.views.repair import repaired

    if output.suffix.lower() != ".onnx" or not output.parent.is_dir():
        raise CannotAnswerError(f"{output}: the model is saved as .onnx, in a folder that exists.")
    run = read_run(paths, encoding, soc=soc)
    refuse_to_overwrite(output, [*paths, frames, calibration], run)
    with progress() as show:
        found = tl.repair(
            run, frames, calibration, parse_share(budget) if budget else DEFAULT_BUDGET, task, progress=show
        )
    if found.model:
        found.save(output)
        note(f"wrote {output}")
    if as_json:
        facts = {name: getattr(found, name) for name in _FACTS}
        print_json({"model": str(output) if found.model else None, **facts, "cost": asdict(found.cost)})
    else:
        print_page(repaired(found, str(output)))
