"""The error of each tensor, measured between the trace dumps of a float and a fixed-point inference."""

import os
from collections import Counter
from math import inf
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tidl_logparse import wording
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import CONSTANT, INNER_PRODUCT
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.precision.dumps import UnusableDumpError, find_dumps, open_values, refuse_other_dumps
from tidl_logparse.precision.tensor_errors import errors_between
from tidl_logparse.precision.twins import NOT_IN_FLOAT, float_network_near, twin_finder
from tidl_logparse.run import RunOrPath, as_run
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import identify
from tidl_logparse.tables.schema import ELEMENT_TYPE, LAYER_IDENTITY, Column, Row, Table

_TENTHS = "{:.1f}".format
COLUMNS = (
    *LAYER_IDENTITY,
    ELEMENT_TYPE,
    Column("sqnr_db", "number", "signal to quantisation noise; inf if the two dumps are equal", "SQNR", _TENTHS),
    Column("sqnr_lost_db", "number", "the SQNR of the layer's worst input, less that of its output", "lost", _TENTHS),
    Column("channel_sqnr_db", "number", "the SQNR of the median channel"),
    Column("rounding_sqnr_db", "number", "the SQNR if the float tensor were only rounded; of the median channel, "
           "if lower", "rounding", _TENTHS),
    Column("noise_added", "number", "an estimate of the noise that the layer causes, over its signal's power"),
    Column("cosine", "number", "cosine similarity of the two tensors", "cosine", "{:.3f}".format),
    Column("max_error", "number", "the largest absolute difference, in real values"),
    Column("saturated_share", "number", "values at a limit of their type, from 0 to 1; a ReLU's zeros do not count",
           "saturated", wording.share),
    Column("problem", "text", "why the tensor has no figures"),
)  # fmt: skip
ERRORS = Table("errors", "tensor", "", COLUMNS)
_NEGLIGIBLE_SHARE = 0.05
_AMPLIFICATION = 4
"""A sound layer can make the noise that it inherits this much stronger against its signal: 6 dB."""


def compare_traces(
    run: RunOrPath,
    float_dir: str | os.PathLike[str],
    fixed_dir: str | os.PathLike[str],
    float_run: RunOrPath | None = None,
) -> pd.DataFrame:
    """One row per tensor. `run` is the fixed-point build; both folders hold the dumps of one and the same frame.

    `float_run` is the float build, which names its own dumps. Without it, its files are sought beside those dumps.
    Raises ReadError if a folder holds no dumps, and ValueError if the dumps are not of these two builds.
    """
    network = as_run(run).network
    alike = Counter((layer.data_id, layer.out_shape.elements) for layer in network.require_layers())
    exact = float_network_near(Path(float_dir)) if float_run is None else as_run(float_run).network
    float_dumps, fixed_dumps = (
        find_dumps(Path(folder), {subgraph.number: subgraph.name for subgraph in own.subgraphs})
        for folder, own in ((float_dir, exact or network), (fixed_dir, network))
    )
    refuse_other_dumps(network, float_dumps, fixed_dumps)
    twin_of = twin_finder(network, exact, float_dumps)
    is_asymmetric = network.is_asymmetric

    def measure(layer: Layer) -> Row:
        own = fixed_dumps.get(layer.data_id, [])
        if is_asymmetric and layer.type == CONSTANT and any(reader.type == INNER_PRODUCT for reader in layer.readers):
            raise UnusableDumpError("an asymmetric build's dump of an inner product's weights lacks their true scales")
        if alike[layer.data_id, layer.out_shape.elements] > 1 and any(dump.subgraph is None for dump in own):
            raise UnusableDumpError("the dump's name fits several subgraphs")
        twin = twin_of(layer)
        return errors_between(
            open_values(float_dumps.get(twin.data_id, []), twin, "float"), open_values(own, layer, "fixed"), layer
        )

    rows: dict[Layer, Row] = {}
    for layer in network.layers:
        # TIDL dumps what layers compute, and so not always an input or a constant.
        if layer.computes or (
            layer.data_id in fixed_dumps and (layer.type == CONSTANT or layer.data_id in float_dumps)
        ):
            try:
                rows[layer] = measure(layer)
            except UnusableDumpError as error:
                rows[layer] = {"problem": str(error)}
    _add_losses(rows, network.tensor_bits or 8)
    return make_frame(COLUMNS, (identify(own) | {"element_type": own.element_type} | row for own, row in rows.items()))


def _add_losses(rows: dict[Layer, Row], usual_bits: int) -> None:
    """Behind a tensor that can never be compared, a layer is judged against the last one that could."""
    stand_ins: dict[Layer, list[Layer]] = {}
    for layer, row in rows.items():
        producers = (producer for producer in layer.producers if producer in rows and producer.type != CONSTANT)
        inputs = list(dict.fromkeys(own for producer in producers for own in stand_ins.get(producer, [producer])))
        if "sqnr_db" in row and layer.type != CONSTANT:
            figures = [rows[own] for own in inputs]
            known = len(layer.producers) == len(layer.inputs or ()) and all("sqnr_db" in own for own in figures)
            known = known and layer.inputs is not None
            row["sqnr_lost_db"] = _lost_db(row, figures, layer.bits or usual_bits) if known else None
            row["noise_added"] = _noise_added(row, figures if known else None)
        elif layer.is_global_pooling or layer.is_barrier or row.get("problem") == NOT_IN_FLOAT:
            stand_ins[layer] = inputs
    for row in rows.values():
        row.pop("varying_share", None)


class NoiseSource(NamedTuple):
    layer: Layer
    noise: float
    reason: str


def layers_in(errors: pd.DataFrame, network: Network) -> list[Layer]:
    """The layer of each row of a table from `compare_traces`."""
    by_key = {layer.key: layer for layer in network.layers}
    if not (isinstance(errors, pd.DataFrame) and {"subgraph", "layer"} <= set(errors)):
        raise CannotAnswerError("The errors must be the table that `compare_traces` gives.")
    keys = list(zip(errors["subgraph"], errors["layer"], strict=True))
    if not by_key.keys() >= set(keys):
        raise CannotAnswerError(f"These errors were not measured for {network.name}.")
    return [by_key[key] for key in keys]


def noise_sources(network: Network, errors: pd.DataFrame) -> list[NoiseSource]:
    """The layers that add noise, the worst first."""
    layers_in(errors, network)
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
