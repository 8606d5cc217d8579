"""The error of each tensor, measured between the trace dumps of a float and a fixed-point inference."""

import os
from collections import Counter
from math import inf
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.precision.dumps import Dump, UnusableDumpError, find_dumps, open_values
from tidl_logparse.precision.tensor_errors import errors_between
from tidl_logparse.run import Run, build_of
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import identify
from tidl_logparse.tables.schema import ELEMENT_TYPE, LAYER_IDENTITY, Column, Row

COLUMNS = (
    *LAYER_IDENTITY,
    ELEMENT_TYPE,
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
    network = build_of(run).network
    alike = Counter((layer.data_id, layer.out_shape.elements) for layer in network.require_layers())
    folders = {"float": find_dumps(Path(float_dir)), "fixed": find_dumps(Path(fixed_dir))}
    measured: dict[Layer, Row] = {}
    for layer in network.layers:
        dumps = {side: found.get(layer.data_id, []) for side, found in folders.items()}
        # TIDL dumps what layers compute, and so not always an input or a constant.
        if layer.computes or all(dumps.values()):
            measured[layer] = _measure(dumps, layer, alike[layer.data_id, layer.out_shape.elements] > 1)
    for layer, row in measured.items():
        inputs = [measured[producer] for producer in layer.producers if producer in measured]
        if "sqnr_db" in row:
            linked = layer.inputs is not None and len(layer.producers) == len(layer.inputs)
            known = linked and all("sqnr_db" in figures for figures in inputs)
            row["sqnr_lost_db"] = _lost_db(row, inputs, layer.bits or network.tensor_bits or 8) if known else None
            row["noise_added"] = _noise_added(row, inputs if known else None)
    for row in measured.values():
        row.pop("varying_share", None)
    return make_frame(
        COLUMNS, ({**identify(own), "element_type": own.element_type, **row} for own, row in measured.items())
    )


class NoiseSource(NamedTuple):
    layer: Layer
    noise: float
    reason: str


def layers_in(errors: pd.DataFrame, network: Network) -> list[Layer]:
    """The layer of each row of a table from `compare_traces`."""
    by_key = {layer.key: layer for layer in network.layers}
    keys = list(zip(errors["subgraph"], errors["layer"], strict=True))
    if not by_key.keys() >= set(keys):
        raise CannotAnswerError(f"These errors were not measured for {network.name}.")
    return [by_key[key] for key in keys]


def noise_sources(network: Network, errors: pd.DataFrame) -> list[NoiseSource]:
    """The layers that add noise, the worst first."""
    adding = errors[errors["noise_added"].fillna(0) > 0].sort_values("noise_added", ascending=False, kind="stable")
    figures = (adding[column] for column in ("noise_added", "sqnr_lost_db", "rounding_sqnr_db"))
    return [
        NoiseSource(layer, noise, f"it loses {lost_db:.1f} dB against its input")
        if pd.isna(rounding_db) or (pd.notna(lost_db) and _ratio(rounding_db) < noise / 2)
        else NoiseSource(layer, noise, f"rounding alone limits it to {rounding_db:.1f} dB")
        for layer, noise, lost_db, rounding_db in zip(layers_in(adding, network), *figures, strict=True)
    ]


def culprits(network: Network, errors: pd.DataFrame, most: int = 5) -> list[NoiseSource]:
    """The layers that add a notable share of all the noise, the worst first."""
    sources = noise_sources(network, errors)
    least = _NEGLIGIBLE_SHARE * sum(source.noise for source in sources)
    return [source for source in sources[:most] if source.noise >= least]


def _measure(dumps: dict[str, list[Dump]], layer: Layer, has_twin: bool) -> Row:
    if has_twin and any(dump.subgraph is None for found in dumps.values() for dump in found):
        return {"problem": "the dump's name fits several subgraphs"}
    try:
        exact, fixed = (open_values(found, layer, side) for side, found in dumps.items())
        return errors_between(exact, fixed, layer)
    except UnusableDumpError as error:
        return {"problem": str(error)}


def _lost_db(own: Row, inputs: list[Row], bits: int) -> float:
    worst_input_db = min((tensor["sqnr_db"] for tensor in inputs), default=inf)
    if worst_input_db == inf:
        # Against an exact input, every layer would lose infinitely much. Take the best that its width allows.
        worst_input_db = max(6.02 * bits + 1.76, own["sqnr_db"])
    return 0.0 if own["sqnr_db"] == inf else float(worst_input_db - own["sqnr_db"])


def _noise_added(own: Row, inputs: list[Row] | None) -> float | None:
    """The noise of its own rounding, which shows even behind another culprit; or more, if its inputs explain less."""
    signs = [] if own["rounding_sqnr_db"] is None else [min(_ratio(own["rounding_sqnr_db"]), _noise(own))]
    if inputs is not None:
        # A layer may cancel its input's mean, and keep all of the noise.
        inherited = max((_noise(tensor) / max(tensor["varying_share"], 1e-3) for tensor in inputs), default=0)
        signs.append(max(_noise(own) - _AMPLIFICATION * inherited, 0))
    return max(signs, default=None)


def _noise(tensor: Row) -> float:
    """A few channels far larger than the rest hide the others' error from the SQNR. The median channel shows it."""
    return _ratio(min(tensor["sqnr_db"], tensor["channel_sqnr_db"]))


def _ratio(sqnr_db: float) -> float:
    return float(10 ** (-sqnr_db / 10))
