"""The error of each tensor, measured between the trace dumps of a float and a fixed-point inference."""

import os
from collections import Counter
from math import inf
from pathlib import Path

import pandas as pd

from tidl_logparse.analysis.dump_values import UnusableDumpError, open_values
from tidl_logparse.analysis.links import Links, elements, is_output
from tidl_logparse.analysis.tensor_errors import errors_between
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
    Column("channel_sqnr_db", "number", "the SQNR of its median channel"),
    Column("rounding_sqnr_db", "number", "the SQNR that its step alone allows: overall or in that channel, the lower"),
    Column("noise_added", "number", "an estimate of the noise that it causes, over its signal; advice ranks by it"),
    Column("cosine", "number", "cosine similarity of the two tensors"),
    Column("max_error", "number", "the largest absolute difference, in real values"),
    Column("saturated_share", "number", "values at a limit of their type, from 0 to 1; a ReLU's zeros do not count"),
    Column("problem", "text", "why it has no figures"),
)
_NEGLIGIBLE_SHARE = 0.05
_AMPLIFICATION = 4
"""A sound layer can make the noise that it inherits this much stronger against its signal: 6 dB."""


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
        inputs = [measured[source] for source in links.sources[at] if source in measured]
        if "sqnr_db" in row:
            linked = row["inputs"] is not None and len(links.sources[at]) == len(row["inputs"])
            known = linked and all("sqnr_db" in it for it in inputs)
            bits = bits_of(row["element_type"]) or run.overview.tensor_bits or 8
            row["sqnr_lost_db"] = _lost_db(row, inputs, bits) if known else None
            row["noise_added"] = _noise_added(row, inputs if known else None)
    return make_frame(COLUMNS, list(measured.values()))


def culprits(errors: pd.DataFrame, most: int = 5) -> list[Row]:
    """The layers that add a notable share of all the noise, worst first."""
    adding = [row for row in rows_of(errors) if (row["noise_added"] or 0) > 0]
    least = _NEGLIGIBLE_SHARE * sum(row["noise_added"] for row in adding)
    return sorted((row for row in adding if row["noise_added"] >= least), key=lambda row: -row["noise_added"])[:most]


def loss_in_words(tensor: Row) -> str:
    lost_db, rounding_db = tensor["sqnr_lost_db"], tensor["rounding_sqnr_db"]
    if rounding_db is not None and (lost_db is None or _ratio(rounding_db) >= tensor["noise_added"] / 2):
        return f"its step allows {rounding_db:.1f} dB"
    return f"loses {lost_db:.1f} dB"


def _measure(dumps: dict[str, list[Dump]], layer: Row, has_twin: bool) -> Row:
    if has_twin and any(dump.subgraph is None for found in dumps.values() for dump in found):
        return {"problem": "the dump's name fits several subgraphs"}
    try:
        exact, fixed = (open_values(found, layer, side) for side, found in dumps.items())
        return errors_between(exact, fixed, layer)
    except UnusableDumpError as error:
        return {"problem": str(error)}


def _lost_db(own: Row, inputs: list[Row], bits: int) -> float:
    worst_input_db = min((it["sqnr_db"] for it in inputs), default=inf)
    if worst_input_db == inf:
        # Against an exact input, every layer would lose infinitely much. Take the best that its width allows.
        worst_input_db = max(6.02 * bits + 1.76, own["sqnr_db"])
    return 0.0 if own["sqnr_db"] == inf else float(worst_input_db - own["sqnr_db"])


def _noise_added(own: Row, inputs: list[Row] | None) -> float | None:
    """The noise of its own rounding, which shows even behind another culprit; or more, if its inputs explain less."""
    signs = [] if own["rounding_sqnr_db"] is None else [min(_ratio(own["rounding_sqnr_db"]), _noise(own))]
    if inputs is not None:
        # A layer may cancel its input's mean, and keep all of the noise.
        inherited = max((_noise(it) / max(it["varying_share"], 1e-3) for it in inputs), default=0)
        signs.append(max(_noise(own) - _AMPLIFICATION * inherited, 0))
    return max(signs, default=None)


def _noise(tensor: Row) -> float:
    """A few channels far larger than the rest hide the others' error from the SQNR. The median channel shows it."""
    return _ratio(min(tensor["sqnr_db"], tensor["channel_sqnr_db"]))


def _ratio(sqnr_db: float) -> float:
    return float(10 ** (-sqnr_db / 10))
