"""What the two 16-bit lists really widen, by TIDL's rules. docs/mixed-precision.md gives the rules in words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.option_names import split_names
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import GET_LAYERS, Network
from tidl_logparse.run import RunOrPath, as_run, rows_for

if TYPE_CHECKING:
    import pandas as pd

Names = str | Iterable[str]
"""One string, exactly as TIDL is given it; or names, which are taken as joined by commas."""

FIRST_WITH_BARRIERS = (11, 2)

_RIGID_ACTIVATIONS = frozenset({"sigmoid", "tanh", "hardsigmoid", "elu", "leakyrelu", "prelu", "silu", "logit"})
_IGNORED_BY_BARRIERS = frozenset({types.CONSTANT, "TIDL_GridSampleLayer", "TIDL_ScatterElementsLayer"})
_WIDENED_WITH_THE_INPUT = frozenset({types.ELTWISE, types.POOLING})
"""From 16 bits to 8, an Add truncates, and a local average has no kernel."""
_FLOAT_IN_ANY_BUILD = frozenset({types.DATA, types.DATA_CONVERT, types.DETECTION_OUTPUT, types.OUTPUT_REFORMAT})


class Barrier(NamedTuple):
    """A DataConvert that TIDL puts between two layers, so that a list spreads no further."""

    producer: Layer
    reader: Layer


_Node = Layer | Barrier


class _Links(NamedTuple):
    inputs: dict[_Node, list[_Node]]
    readers: dict[_Node, list[_Node]]


@dataclass(frozen=True)
class Plan:
    """What is 16-bit in an otherwise 8-bit build."""

    outputs: frozenset[Layer] = frozenset()
    computing: frozenset[Layer] = frozenset()
    """The layers with a 16-bit input, output or weights. If such a layer has weights, they are 16-bit."""
    reading: frozenset[Layer] = frozenset()
    """The layers with 16-bit inputs."""
    barriers: tuple[Barrier, ...] = ()

    def __or__(self, other: "Plan") -> "Plan":
        return Plan(self.outputs | other.outputs, self.computing | other.computing, self.reading | other.reading)

    @property
    def weights(self) -> frozenset[Layer]:
        return frozenset(layer for layer in self.computing if layer.type in types.WITH_WEIGHTS)

    @property
    def split_activations(self) -> list[Layer]:
        tables = (layer for layer in self.computing if layer.is_table_activation)
        return [layer for layer in tables if (layer in self.outputs) != (layer in self.reading)]


def is_flexible(layer: Layer) -> bool:
    """Whether its input and output may differ in width. See `is_guessed` for layers that no file describes."""
    if layer.type == types.POOLING:
        return "max" not in layer.pooling.lower() if layer.pooling else layer.is_global_pooling
    if layer.type == types.BATCH_NORM:
        return layer.activation_name.lower() not in _RIGID_ACTIVATIONS
    return layer.type in (types.CONVOLUTION, types.ELTWISE)


def is_guessed(layer: Layer) -> bool:
    """Where no file gives the kind, a pooling is taken for max pooling, unless global, and a BatchNorm for plain."""
    return not layer.is_described and layer.type in (types.POOLING, types.BATCH_NORM)


def may_be_a_table(layer: Layer) -> bool:
    return layer.is_table_activation or (layer.type == types.BATCH_NORM and not layer.is_described)


class Failure(NamedTuple):
    """A layer for which TIDL has no kernel on the PC."""

    layer: Layer
    what: str

    def __str__(self) -> str:
        return f"TIDL's calibration fails on {self.layer.name}, {self.what}."


def failures(network: Network, plan: Plan, *, is_asymmetric: bool) -> Iterator[Failure]:
    for layer in network.layers:
        if is_asymmetric and layer.activation == "TIDL_HardSigmoid" and layer in plan.outputs:
            yield Failure(layer, "an asymmetric HardSigmoid in 16 bits")
        elif _is_local_pooling(layer) and is_flexible(layer) and (layer in plan.outputs) != (layer in plan.reading):
            yield Failure(layer, "an average pooling whose input and output differ in width")


def _is_local_pooling(layer: Layer) -> bool:
    return layer.type == types.POOLING and not layer.is_global_pooling


class Rules:
    """For the network as it would be in 8 bits, and so without the barriers that the run's own lists gave it."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._inputs: dict[Layer, list[Layer]] = {
            layer: [producer.producers[0] if producer.is_barrier else producer for producer in layer.producers]
            for layer in network.require_layers()
            if not layer.is_barrier
        }
        self._plain = _links(self._inputs, [])
        self._all_float = network.tensor_bits == 32 or any(
            layer.type == types.CONVOLUTION and layer.element_type == "float32" for layer in network.layers
        )

    def can_widen(self, layer: Layer) -> bool:
        # What the application feeds in keeps its type, if a DataConvert follows.
        if (
            layer.is_output
            or layer.is_barrier
            or (layer.is_input and any(reader.converts_input for reader in layer.readers))
        ):
            return False
        if layer.element_type == "float32" and self._all_float:
            return layer.type not in _FLOAT_IN_ANY_BUILD or layer.converts_input
        if layer.element_type is None:
            return layer.type not in _FLOAT_IN_ANY_BUILD - {types.DATA} or layer.converts_input
        return layer.bits in (8, 16)

    def find(self, names: Names) -> list[Layer]:
        """A network output's name means its DataConvert, and a network input's name the DataConvert behind it."""
        if not self.network.is_linked:
            raise CannotAnswerError(f"No file says which layer feeds which. {GET_LAYERS}")
        layers = []
        for name in split_names(names) if isinstance(names, str) else map(str, names):
            layer = self.network.find(name, as_listed=True)
            layer = next((reader for reader in layer.readers if reader.name == name and not reader.is_output), layer)
            layers.append(layer.producers[0] if layer.is_barrier else layer)
        return layers

    def apply(self, outputs: Names = (), weights: Names = (), *, barriers: bool | None = None) -> Plan:
        """What TIDL makes of the lists. Unless told, it places barriers if the run's release is known to."""
        if barriers is None:
            barriers = (self.network.release_number or ()) >= FIRST_WITH_BARRIERS
        # Only a name that a separator follows is looked at for barriers.
        names = outputs if isinstance(outputs, str) else list(outputs)
        followed = re.findall(r"([^\s,]+)(?=[\s,])", names) if isinstance(names, str) else names[:-1]
        return self.spread(
            self.find(names), self.find(weights), self._barriers(self.find(followed)) if barriers else []
        )

    def spread(self, outputs: Iterable[Layer], weights: Iterable[Layer] = (), barriers: Sequence[Barrier] = ()) -> Plan:
        """Without barriers, the result is the lists' closure."""
        inputs, readers = _links(self._inputs, barriers) if barriers else self._plain
        weighted = list(weights)
        rigid = (layer for layer in weighted if not is_flexible(layer) or layer.is_global_pooling)
        waiting: list[_Node] = [*outputs, *rigid]
        waiting += (node for layer in weighted if layer.is_global_pooling for node in inputs[layer])
        # A rigid layer that is named widens its inputs, even if its own output stays float.
        waiting += [node for named in waiting if _is_rigid(named) for node in inputs[named]]
        wide: set[_Node] = set()
        reading: set[Layer] = set()
        while waiting:
            if (node := waiting.pop()) in wide or (isinstance(node, Layer) and not self.can_widen(node)):
                continue
            wide.add(node)
            waiting += inputs[node] if _is_rigid(node) else ()
            for reader in readers[node]:
                if isinstance(reader, Layer) and reader not in reading:
                    reading.add(reader)
                    waiting += inputs[reader]
                    if not is_flexible(reader) or reader.is_global_pooling:
                        waiting.append(reader)
        layers = frozenset(node for node in wide if isinstance(node, Layer))
        kept = tuple(barrier for barrier in barriers if (barrier in wide) != (barrier.producer in wide))
        return Plan(layers, layers | reading | set(weighted), frozenset(reading), kept)

    def safe(self, outputs: Iterable[Layer], weights: Sequence[Layer] = ()) -> Plan:
        """The closure, with each Add whose inputs it widens, and both tensors of each table activation and pooling."""
        plan = self.spread(outputs, weights)
        while True:
            more = {layer for layer in plan.reading if layer.type in _WIDENED_WITH_THE_INPUT or may_be_a_table(layer)}
            of_one_width = (layer for layer in plan.outputs if may_be_a_table(layer) or _is_local_pooling(layer))
            more |= {producer for layer in of_one_width for producer in self._inputs[layer]}
            if not (more := set(filter(self.can_widen, more - plan.outputs))):
                return plan
            plan |= self.spread(more)

    def _barriers(self, named: list[Layer]) -> list[Barrier]:
        wide: set[Layer] = set()
        names, barriers = set(named), []
        for layer, inputs in self._inputs.items():
            if layer.type in _IGNORED_BY_BARRIERS or layer.is_output:
                continue
            if layer in names and is_flexible(layer):
                wide.add(layer)
            elif layer in names or not wide.isdisjoint(inputs):
                for producer in dict.fromkeys(inputs):
                    if producer in wide or producer.type == types.CONSTANT or not self.can_widen(producer):
                        continue
                    if (is_flexible(producer) or producer.converts_input) and len(self._plain.readers[producer]) == 1:
                        wide.add(producer)
                    else:
                        barriers.append(Barrier(producer, layer))
                if not is_flexible(layer):
                    wide.add(layer)
        return barriers


def _links(layer_inputs: dict[Layer, list[Layer]], barriers: Sequence[Barrier]) -> _Links:
    links = _Links({layer: [*producers] for layer, producers in layer_inputs.items()}, defaultdict(list))
    for barrier in barriers:
        links.inputs[barrier.reader] = [
            barrier if node is barrier.producer else node for node in links.inputs[barrier.reader]
        ]
        links.inputs[barrier] = [barrier.producer]
    for node, sources in links.inputs.items():
        for source in dict.fromkeys(sources):
            links.readers[source].append(node)
    return links


def _is_rigid(node: _Node) -> bool:
    return isinstance(node, Layer) and not is_flexible(node)


def widen(run: RunOrPath, names: Names, weights: Names = ()) -> "pd.DataFrame":
    """The rows of `run.layers` whose output an output list (`names`) and a weight list make 16-bit in an 8-bit build.

    Raises ValueError, with the nearest names, for a name that TIDL would ignore.
    """
    run = as_run(run)
    return rows_for(run, Rules(run.network).apply(names, weights).outputs)
