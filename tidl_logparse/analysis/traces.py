"""The error of each tensor, measured between the trace dumps of a float and a fixed-point inference."""

import os
from collections import Counter
from math import inf, isfinite, log10, sqrt
from pathlib import Path

import numpy as np
import pandas as pd

from tidl_logparse.analysis.dump_values import UnusableDumpError, Values, open_values
from tidl_logparse.analysis.links import Links, elements, is_output
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.knowledge.layer_types import CONSTANT, DATA
from tidl_logparse.run import Run
from tidl_logparse.sources.dumps import Dump, find_dumps
from tidl_logparse.tables.frames import make_frame, rows_of
from tidl_logparse.tables.schema import LAYERS, Column, Row

COLUMNS = (
    *(it for it in LAYERS.columns if it.name in ("subgraph", "layer", "layer_type", "name", "data_id", "element_type")),
    Column("sqnr_db", "number", "signal to quantisation noise; inf if the two dumps are equal"),
    Column("sqnr_lost_db", "number", "the SQNR of its worst input less its own"),
    Column("noise_added", "number", "the same loss in power: its noise-to-signal ratio less that of its worst input"),
    Column("cosine", "number", "cosine similarity of the two tensors"),
    Column("max_error", "number", "the largest absolute difference, in real values"),
    Column("saturated_share", "number", "values at a limit of their type, from 0 to 1; a ReLU's zeros do not count"),
    Column("problem", "text", "why it has no figures"),
)
_NEGLIGIBLE_SHARE = 0.05


def compare_traces(run: Run, float_dir: str | os.PathLike[str], fixed_dir: str | os.PathLike[str]) -> pd.DataFrame:
    """One row per tensor. `run` is the fixed-point build; both folders hold the dumps of one and the same frame.

    Raises ReadError if a folder holds no dumps, and ValueError if the run has no layers.
    """
    if run.layers.empty:
        raise ValueError(f"{run.overview.name} has no layers; {LAYERS.origin}")
    folders = {"float": find_dumps(Path(float_dir)), "fixed": find_dumps(Path(fixed_dir))}
    links = Links(run.layers)
    alike = Counter((row["data_id"], elements(row)) for row in links.rows)
    measured: dict[int, Row] = {}
    for at, layer in enumerate(links.rows):
        dumps = {side: found.get(layer["data_id"], []) for side, found in folders.items()}
        # TIDL dumps what layers compute, and so not always an input or a constant.
        if not is_output(layer) and (layer["layer_type"] not in (DATA, CONSTANT) or all(dumps.values())):
            measured[at] = {**layer, **_measure(dumps, layer, alike[layer["data_id"], elements(layer)] > 1)}
    for at, row in measured.items():
        inputs = [measured[source].get("sqnr_db") if source in measured else inf for source in links.sources[at]]
        if row.get("sqnr_db") is not None and None not in inputs and len(inputs) == len(row["inputs"] or ()):
            bits = bits_of(row["element_type"]) or run.overview.tensor_bits or 8
            row |= _loss(row["sqnr_db"], min((it for it in inputs if it is not None), default=inf), bits)
    return make_frame(COLUMNS, list(measured.values()))


def culprits(errors: pd.DataFrame, most: int = 5) -> list[Row]:
    """The layers that add a notable share of all the noise, worst first."""
    adding = [row for row in rows_of(errors) if (row["noise_added"] or 0) > 0]
    least = _NEGLIGIBLE_SHARE * sum(row["noise_added"] for row in adding)
    return sorted((row for row in adding if row["noise_added"] >= least), key=lambda row: -row["noise_added"])[:most]


def _measure(dumps: dict[str, list[Dump]], layer: Row, has_twin: bool) -> Row:
    if has_twin and any(dump.subgraph is None for found in dumps.values() for dump in found):
        return {"problem": "the dump's name fits several subgraphs"}
    try:
        exact, fixed = (open_values(found, layer, side) for side, found in dumps.items())
        return _errors(exact, fixed, _limits(layer))
    except UnusableDumpError as error:
        return {"problem": str(error)}


def _limits(layer: Row) -> tuple[float, float] | None:
    """The real values beyond which a stored value stands at a limit of its type."""
    if not layer["scale"] or bits_of(layer["element_type"]) not in (8, 16) or "int" not in layer["element_type"]:
        return None
    limits, zero_point = np.iinfo(layer["element_type"]), layer["zero_point"] or 0
    low = -inf if limits.min == zero_point else (limits.min + 0.5 - zero_point) / layer["scale"]
    return low, (limits.max - 0.5 - zero_point) / layer["scale"]


def _errors(exact: Values, fixed: Values, limits: tuple[float, float] | None) -> Row:
    if len(exact.stored) != len(fixed.stored):
        raise UnusableDumpError(f"the dumps hold {len(exact.stored):,} and {len(fixed.stored):,} values")
    signal = noise = power = product = largest = 0.0
    saturated = 0
    with np.errstate(invalid="ignore", over="ignore"):
        for wanted, got in zip(exact.chunks(), fixed.chunks(), strict=True):
            error = got - wanted
            signal += float(wanted @ wanted)
            noise += float(error @ error)
            power += float(got @ got)
            product += float(wanted @ got)
            largest = max(largest, float(np.abs(error).max()))
            saturated += int(np.count_nonzero((got < limits[0]) | (got > limits[1]))) if limits else 0
    if not isfinite(signal + noise):
        raise UnusableDumpError("a dump holds values that are not finite")
    if noise and not signal:
        raise UnusableDumpError("the float dump is all zeros")
    return {
        "sqnr_db": 10 * log10(signal / noise) if noise else inf,
        "cosine": product / sqrt(signal * power) if signal and power else None,
        "max_error": largest,
        "saturated_share": saturated / len(fixed.stored) if limits else None,
    }


def _loss(own_db: float, worst_input_db: float, bits: int) -> Row:
    noise_added = 10 ** (-own_db / 10) - 10 ** (-worst_input_db / 10)
    if own_db == inf:
        return {"sqnr_lost_db": 0.0, "noise_added": noise_added}
    if worst_input_db == inf:
        # Against an exact input, every layer would lose infinitely much. Take the best that its width allows.
        return {"sqnr_lost_db": max(6.02 * bits + 1.76 - own_db, 0.0), "noise_added": noise_added}
    return {"sqnr_lost_db": worst_input_db - own_db, "noise_added": noise_added}
