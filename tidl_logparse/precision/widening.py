"""Which tensors a 16-bit list really widens, by TIDL's rules for layers that cannot change width."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.option_names import split_names
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import GET_LAYERS, Network
from tidl_logparse.run import Run, build_of, rows_for

Names = str | Iterable[str]
"""Tensor names, or one string of them as TIDL takes it."""

_STOPS = frozenset({types.DATA_CONVERT, types.DETECTION_OUTPUT, types.OUTPUT_REFORMAT})
_RIGID_ACTIVATIONS = frozenset({"sigmoid", "tanh", "hardsigmoid", "elu", "leakyrelu", "prelu", "silu", "logit"})


@dataclass(frozen=True)
class Plan:
    """What is 16-bit in an otherwise 8-bit build."""

    outputs: frozenset[Layer]
    computing: frozenset[Layer]
    """The layers with a 16-bit input, output or weights."""

    def __or__(self, other: "Plan") -> "Plan":
        return Plan(self.outputs | other.outputs, self.computing | other.computing)


class Rules:
    def __init__(self, network: Network) -> None:
        self.network, layers = network, network.require_layers()
        self._all_float = network.tensor_bits == 32 or any(
            layer.type == types.CONVOLUTION and layer.element_type == "float32" for layer in layers
        )

    def can_widen(self, layer: Layer) -> bool:
        stays_float = not self._all_float or layer.type in {*_STOPS, types.DATA}
        return not (layer.is_output or (layer.element_type == "float32" and stays_float))

    def find(self, names: Names) -> list[Layer]:
        if not self.network.is_linked:
            raise CannotAnswerError(f"Only the layer table says which layer feeds which. {GET_LAYERS}")
        listed = split_names(names) if isinstance(names, str) else map(str, names)
        return [self.network.find(name, as_listed=True) for name in listed]

    def plan(self, outputs: Iterable[Layer] = (), weights: Iterable[Layer] = ()) -> Plan:
        asked = list(filter(self.can_widen, outputs))
        wide: set[Layer] = set()
        waiting = asked.copy()
        while waiting:
            if (layer := waiting.pop()) not in wide and self.can_widen(layer):
                wide.add(layer)
                waiting += layer.producers if _has_one_width(layer) else ()
                waiting += (reader for reader in layer.readers if _has_one_width(reader) or reader.is_global_pooling)
        readers = {reader for layer in wide for reader in layer.readers}
        weighted = {layer for layer in (*asked, *weights) if layer.type in types.WITH_WEIGHTS}
        return Plan(frozenset(wide), frozenset(wide | readers | weighted))


def is_guessed(layer: Layer) -> bool:
    """Whether the kind of pooling or activation decides how the layer widens, and no file gives that kind."""
    return not layer.is_described and layer.type in (types.POOLING, types.BATCH_NORM)


def widen(run: Run, names: Names) -> pd.DataFrame:
    """The rows of `run.layers` whose output this output list would make 16-bit in an 8-bit build.

    Raises ValueError, with the nearest names, for a name that TIDL would ignore.
    """
    rules = Rules(build_of(run).network)
    return rows_for(run, rules.plan(rules.find(names)).outputs)


def _has_one_width(layer: Layer) -> bool:
    """Where no file gives the kind, a pooling is taken for max pooling, unless global, and a BatchNorm for plain."""
    if layer.type == types.POOLING:
        return "max" in layer.pooling.lower() if layer.pooling else not layer.is_global_pooling
    if layer.type == types.BATCH_NORM:
        return (layer.activation or "").removeprefix("TIDL_").lower() in _RIGID_ACTIVATIONS
    return layer.type not in {types.CONVOLUTION, types.ELTWISE, types.DATA, *_STOPS}
