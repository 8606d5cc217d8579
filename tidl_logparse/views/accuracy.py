"""The pages of `precision` on what fixed point did, from traces or from a simulation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from tidl_logparse import wording
from tidl_logparse.accuracy.culprits import SOUND_DB, of_traces
from tidl_logparse.accuracy.options import in_words
from tidl_logparse.accuracy.tensor_errors import ERRORS, layers_in
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.views.page import Block, Grid, Line, Page, page
from tidl_logparse.views.verdict import run_name
from tidl_logparse.wording import counted, decibels, listed

if TYPE_CHECKING:
    from tidl_logparse.accuracy.result import Simulation

_FIGURES = ("sqnr_db", "sqnr_lost_db", "rounding_sqnr_db", "cosine", "saturated_share")
HIDDEN_DB = 3
"""A part of the outputs that is this far below their common SQNR is named beside that figure."""
_MOST_PARTS = 3
ALL = "add --all"
_KEY = "In dB: the tensor's SQNR, what the layer loses against its input, and the SQNR that rounding alone allows."


def measured_error(run: Run, errors: pd.DataFrame) -> Page:
    network = run.network
    rows = dict(zip(layers_in(errors, network), rows_of(errors), strict=True))
    measured = {layer: row for layer, row in rows.items() if row["sqnr_db"] is not None}
    outputs = [
        (layer.name or "", f"SQNR {decibels(row['sqnr_db'])}")
        for layer, row in measured.items()
        if any(reader.is_output for reader in layer.readers)
    ]
    problems = defaultdict(list)
    for layer, row in rows.items():
        if row["problem"]:
            problems[row["problem"]].append(network.label(layer))
    culprits = of_traces(network, errors)
    return page(
        Line(f"{run_name(run)}: {len(measured):,} of {counted(len(rows), 'tensor')} compared with float"),
        ("Outputs", [Grid("nr", outputs)]),
        ("Why", causes(run, culprits, "the noise that the layers add to their own tensors")),
        ("Tensors", _tensors(run, errors, culprits)),
        ("Skipped", [Line(f"{why}: layer {listed(numbers)}", "warning", 260) for why, numbers in problems.items()]),
    )


def simulated(result: Simulation, built: Simulation | None = None, *, everything: bool = False) -> Page:
    """`built` is for comparison, if `result` is of other options."""
    run, what = result.run, "as built" if result.is_as_built else "compiled anew"
    what = "with these options" if run.is_forecast else what
    outputs = [(row["name"], decibels(row["sqnr_db"])) for row in rows_of(result.outputs.sort_values("sqnr_db"))]
    most = None if everything else _MOST_PARTS
    return page(
        Line(f"{run_name(run)}, {what}: {in_a_sentence(result)}"),
        ("As built", [Line(wording.sentence(in_a_sentence(built)))] if built else ()),
        ("Options", [Line(in_words(result.options))]),
        ("Outputs", [Grid("nr", outputs, ("name", "SQNR"), most, ALL)] if len(outputs) > 1 else ()),
        ("Parts", _parts(result, most)),
        ("Why", causes(run, result.culprits, "the noise at the outputs, on the noisiest frames")),
        ("Tensors", _tensors(run, result.errors, result.culprits) if everything else ()),
        ("Trust", [Line(note, "quiet") for note in result.notes]),
    )


def in_a_sentence(result: Simulation) -> str:
    """The agreement comes first, since the SQNR does not say whether a network works."""
    frames = f"simulated on {counted(result.frame_count, 'frame')}"
    if result.judged:
        return f"{result.judged.words} (SQNR {_overall(result)}; {frames})"
    return f"SQNR {_overall(result)}, {frames}"


def _overall(result: Simulation) -> str:
    text = decibels(result.sqnr_db)
    for weakest in rows_of(result.parts.dropna().sort_values("sqnr_db")[:1]):
        if weakest["sqnr_db"] < result.sqnr_db - HIDDEN_DB:
            text += f", but only {decibels(weakest['sqnr_db'])} in {wording.as_name(weakest['name'])}"
    return text


def _parts(result: Simulation, most: int | None) -> Iterator[Block]:
    joined = rows_of(result.parts.dropna().query("name != output").sort_values("sqnr_db"))
    rows = [(row["name"], decibels(row["sqnr_db"]), row["output"]) for row in joined]
    yield Grid("nrn", rows, ("name", "SQNR", "joined into"), most, ALL)


def causes(run: Run, culprits: pd.DataFrame, of_what: str, most: int | None = None) -> Iterator[Block]:
    if culprits.empty:
        yield Line(f"No layer stands out: the outputs keep {SOUND_DB} dB, or the noise is spread over many layers.")
        return
    rows = [
        (run.network.label(layer), row["name"] or "", wording.share(row["noise_share"]), row["reason"])
        for layer, row in zip(layers_in(culprits, run.network), rows_of(culprits), strict=True)
    ]
    if (culprits["cause"] == "calibration").all():
        cure = (
            "Either these frames or the compile's calibration frames are not preprocessed as at inference. "
            "Check both. No option cures this."
        )
        yield from (Line(wording.sentence(reason), "warning") for *_, reason in rows)
        yield Line(cure)
        return
    yield Grid("rnrw", rows, ("layer", "name", "share", "cause"), most, ALL)
    yield Line(f"The share is of {of_what}.", "quiet")


def _tensors(run: Run, errors: pd.DataFrame, culprits: pd.DataFrame) -> Iterator[Block]:
    network = run.network
    keys = ["subgraph", "layer", "name"]
    figures = culprits[keys].drop_duplicates().merge(errors, on=keys)
    rows = [
        (network.label(layer), row["name"] or "", *(ERRORS[name].text(row[name]) for name in _FIGURES))
        for layer, row in zip(layers_in(figures, network), rows_of(figures), strict=True)
    ]
    if rows:
        yield Grid("rn" + "r" * len(_FIGURES), rows, ("layer", "name", *(ERRORS[name].heading for name in _FIGURES)))
        yield Line(_KEY, "quiet")
