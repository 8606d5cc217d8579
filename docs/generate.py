"""Writes the pages that come from the code, and the output under each `$` command: `make docs`."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tidl_logparse.accuracy import culprits, list_search, result, tensor_errors, trials
from tidl_logparse.comparison import diff as comparison
from tidl_logparse.knowledge.catalogue import kinds
from tidl_logparse.speed import advice
from tidl_logparse.tables import overview
from tidl_logparse.tables.schema import TABLES

ROOT = Path(__file__).parents[1]
PROSE_PAGES = [
    ROOT / "README.md",
    *sorted(path for path in ROOT.glob("docs/*.md") if path.stem not in ("tables", "failures")),
]

_NOTICE = "<!-- Written by docs/generate.py. -->"
_OVERVIEW = "Its attributes are `None` where the input does not give them. They are also the columns of `compare`."
_EXAMPLE = re.compile(r"(?ms)^\$ tidl-logparse (.*?)\n.*?(?=^\$ |^```)")
_PHASES = {
    "setup": "Set-up",
    "options": "Options",
    "parsing": "Parsing",
    "rejected-nodes": "Nodes that stay on the Arm",
    "optimisation": "Graph optimisation",
    "calibration": "Calibration",
    "planning": "Memory planning",
    "loading": "Loading on the board",
    "inference": "Inference",
    "any": "Any phase",
    None: "Our own checks, for trouble that no message announces",
}
_DIFF_TABLES = ("layers", "io_tensors", "memrecs", "buffer_segments", "options")


def _columns(title, text, columns):
    rows = "".join(f"| `{column.name}` | {column.type} | {column.meaning} |\n" for column in columns)
    return f"\n## {title}\n\n{text}\n\n| column | type | meaning |\n|---|---|---|\n{rows}"


def tables():
    def names(columns):
        return ", ".join(f"`{column}`" for column in columns) or "none"

    layouts = (comparison.LAYERS, comparison.IO_TENSORS, comparison.MEMRECS, comparison.SEGMENTS, comparison.OPTIONS)
    return (
        f"{_NOTICE}\n# Tables\n\nAll tables have nullable dtypes, and a value that the input does not give is `pd.NA`. "
        "A value of the type `integers` or `texts` is a tuple.\n"
        + "".join(
            _columns(f"run.{table.name}", f"One row per {table.row}.", table.columns) for table in TABLES.values()
        )
        + _columns("run.overview", _OVERVIEW, overview.COLUMNS)
        + _columns("advise", "One row per piece of advice, the largest saving first.", advice.COLUMNS)
        + _columns("compare_traces and Simulation.errors", "One row per tensor.", tensor_errors.COLUMNS)
        + _columns("Simulation.outputs", "One row per output.", result.OUTPUTS)
        + _columns("Simulation.parts", "One row per output, or per tensor that is joined into one.", result.PARTS)
        + _columns("Simulation.culprits", "One row per cause, the worst first.", culprits.COLUMNS)
        + _columns("Suggestion.tried", "One row per simulated compile.", trials.TRIED)
        + _columns("Suggestion.ranking", "One row per candidate layer, the best first.", list_search.RANKING)
        + _columns("Diff.totals", "One row per figure that either side gives.", comparison.TOTALS)
        + "\n## The other tables of a Diff\n\nEach has `status` (`same`, `changed`, `added` or `removed`) and "
        "`changed_columns`. `layers` also has `matched_by` "
        "(`name`, `structure`, or `number` if a side lacks its layer table).\n\n"
        "| table | once | twice, as `_a` and `_b` | twice, and compared |\n|---|---|---|---|\n"
        + "".join(
            f"| `{name}` | {names(column.keys)} | {names(column.shown)} | {names(column.compared)} |\n"
            for name, column in zip(_DIFF_TABLES, layouts, strict=True)
        )
    )


def failures():
    def entry(kind):
        example = f"    {kind.example}\n\n" if kind.example else ""
        operators = f"For the operators {', '.join(kind.operators)}. " if kind.operators else ""
        fix = f" **Try:** {kind.fix}" if kind.fix else ""
        source = f"\n\nEvidence: {kind.sure}; {kind.source}." if kind.source else ""
        return f"\n### {kind.code} ({kind.severity})\n\n{example}{operators}{kind.cause}{fix}{source}\n"

    def section(phase):
        return f"\n## {_PHASES[phase]}\n" + "".join(entry(kind) for kind in shown if kind.phase == phase)

    shown = [kind for kind in kinds().values() if kind.severity != "noise"]
    noise = (f"- `{kind.example}`: {kind.cause}\n" for kind in kinds().values() if kind.severity == "noise")
    return (
        f"{_NOTICE}\n# Known failures\n\nThese are the codes that `diagnose` and `run.findings` give, by the phase "
        "in which they arise. Search this page for a code, or for a few words of a message.\n\n"
        "Each cause names its evidence: *TI* is TI's documents or staff, *source* is TI's code, *seen* is real logs, "
        "*user* is one user's report, and *guess* is our guess. An issue is a public bug report on GitHub, in the "
        "repository of that name under `TexasInstruments`, or under `microsoft` for onnxruntime.\n"
        + "".join(map(section, dict.fromkeys(kind.phase for kind in shown)))
        + f"\n## Harmless messages, which are never shown\n\n{''.join(noise)}"
    )


def with_output(text, run):
    """`run` gives what a command prints."""
    return _EXAMPLE.sub(lambda found: f"$ tidl-logparse {found[1]}\n{run(shlex.split(found[1]))}", text)


def _run(arguments):
    command, environment = [sys.executable, "-m", "tidl_logparse", *arguments], {**os.environ, "COLUMNS": "80"}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False).stdout


if __name__ == "__main__":
    for page in (tables, failures):
        (ROOT / "docs" / f"{page.__name__}.md").write_text(page(), encoding="utf-8")
    for path in PROSE_PAGES:
        path.write_text(with_output(path.read_text(encoding="utf-8"), _run), encoding="utf-8")
