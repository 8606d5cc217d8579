"""The public surface, a fact per line. `python -m tests.support.surface` records it for a release."""

import contextlib
import inspect
import io
import json
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path
from unittest import mock

import pandas as pd
import typer

import tidl_logparse as tl
from tests.support.samples import SAMPLES
from tidl_logparse.cli import app, main

RELEASED = Path(__file__).parents[1] / "public_surface.txt"
COMMANDS = [
    "summary import.log",
    "summary nowhere.log",
    "diagnose failed.log",
    "show layers 8bit --top 1",
    "diff import.log --exit-code",
    "diff run_a.log run_b.log",
    "check import.log",
    "check failed.log",
    "check mixed --baseline 8bit",
    "advise 8bit --target-ms 1",
    "compare 8bit mixed",
    "precision mixed",
    "precision 8bit --try neck/left --suggest --traces traces/float traces/8bit",
]


def _arguments(name, function):
    for at, argument in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if argument.kind is argument.KEYWORD_ONLY else at
        default = "" if argument.default is argument.empty else f"={argument.default!r}"
        yield f"{name}({place}: {argument.name}{default})"


def _names():
    for name, value in [
        *((name, getattr(tl, name)) for name in tl.__all__),
        *((f"plot.{name}", getattr(tl.plot, name)) for name in tl.plot.__all__),
    ]:
        yield f"tl.{name}"
        if inspect.isfunction(value):
            yield from _arguments(f"tl.{name}", value)
        elif inspect.isclass(value):
            yield from (f"tl.{name}.{field.name}" for field in (fields(value) if is_dataclass(value) else ()))
            for key, member in vars(value).items():
                if not key.startswith("_"):
                    yield f"tl.{name}.{key}"
                    yield from _arguments(f"tl.{name}.{key}", member) if inspect.isfunction(member) else ()


def _columns():
    run = tl.read(SAMPLES / "8bit")
    errors = tl.compare_traces(run, SAMPLES / "traces/float", SAMPLES / "traces/8bit")
    owners = {"Run": run, "Diff": tl.diff(run, run), "Suggestion": tl.suggest(run)}
    members = {
        f"{name}.{key}": getattr(owner, key) for name, owner in owners.items() for key in dir(owner) if key[0] != "_"
    }
    for name, table in {**members, "compare_traces": errors, "advise": tl.advise(run)}.items():
        if isinstance(table, pd.DataFrame):
            yield from (f"{name}[{column}]: {dtype.name}" for column, dtype in table.dtypes.items())
    yield from (f"Run.overview.{field.name}" for field in fields(run.overview))


def _flags():
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"$ {name} {flag}" for parameter in command.params for flag in parameter.opts)


def _keys(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        yield from (key for inner in value for key in _keys(inner, path))


def _outputs():
    for command in COMMANDS:
        words = [str(SAMPLES / word) if (SAMPLES / word).exists() else word for word in command.split()]
        with (
            mock.patch.multiple(sys, argv=["", *words, "--json"], stderr=io.StringIO()),
            contextlib.redirect_stdout(io.StringIO()) as out,
        ):
            try:
                main()
            except SystemExit as exit_:
                code = exit_.code
        yield f"$ {command}: exit {code}"
        yield from (f"$ {words[0]} --json {key}" for key in _keys(json.loads(out.getvalue() or "0")))


def surface():
    return {*_names(), *_columns(), *_flags(), *_outputs()}


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{fact}\n" for fact in sorted(surface())), encoding="utf-8")
