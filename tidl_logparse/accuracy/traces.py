"""The error of each tensor, measured between the trace dumps of a float and a fixed-point inference."""

import os
from collections import Counter
from pathlib import Path

import pandas as pd

from tidl_logparse.accuracy.dumps import find_dumps, open_values, refuse_other_dumps
from tidl_logparse.accuracy.float_pairing import NOT_IN_FLOAT, float_network_near, twin_finder
from tidl_logparse.accuracy.tensor_errors import NotComparableError, TensorError, error_table, format_of
from tidl_logparse.knowledge.layer_types import CONSTANT, INNER_PRODUCT
from tidl_logparse.network.layer import Layer
from tidl_logparse.run import RunOrPath, as_run
from tidl_logparse.tables.schema import Row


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
    float_dumps, fixed_dumps = find_dumps(Path(float_dir), exact or network), find_dumps(Path(fixed_dir), network)
    refuse_other_dumps(network, float_dumps, fixed_dumps)
    twin_of = twin_finder(network, exact, float_dumps)

    def measure(layer: Layer) -> Row:
        dumps = fixed_dumps.get(layer.data_id, [])
        is_weights = layer.type == CONSTANT and any(reader.type == INNER_PRODUCT for reader in layer.readers)
        if is_weights and network.is_asymmetric:
            raise NotComparableError("an asymmetric build's dump of an inner product's weights lacks their true scales")
        if alike[layer.data_id, layer.out_shape.elements] > 1 and any(dump.subgraph is None for dump in dumps):
            raise NotComparableError("the dump's name fits several subgraphs")
        twin, error = twin_of(layer), TensorError(layer, format_of(layer))
        error.add(open_values(float_dumps.get(twin.data_id, []), twin, "float"), open_values(dumps, layer, "fixed"))
        return error.row()

    rows: dict[Layer, Row] = {}
    for layer in network.layers:
        # TIDL dumps what layers compute, and so not always an input or a constant.
        is_dumped = layer.data_id in fixed_dumps and (layer.type == CONSTANT or layer.data_id in float_dumps)
        if layer.computes or is_dumped:
            try:
                rows[layer] = measure(layer)
            except NotComparableError as error:
                rows[layer] = {"problem": str(error)}

    def is_never_compared(layer: Layer) -> bool:
        return layer.is_global_pooling or layer.is_barrier or rows[layer].get("problem") == NOT_IN_FLOAT

    return error_table(rows, network.tensor_bits or 8, is_never_compared)
