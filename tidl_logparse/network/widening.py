"""What the two 16-bit lists really widen, by TIDL's rules. docs/mixed-precision.md gives the rules in words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.option_names import split_names
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import GET_LAYERS, Network
from tidl_logparse.network.requests import Request, asked_for

Names = str | Iterable[str]
"""One string, exactly as TIDL is given it; or names, which are taken as joined by commas."""

FIRST_WITH_BARRIERS = (11, 2)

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
class WideLayers:
    """What is 16-bit in an otherwise 8-bit build."""

    outputs: frozenset[Layer] = frozenset()
    computing: frozenset[Layer] = frozenset()
    """The layers with a 16-bit input, output or weights. If such a layer has weights, they are 16-bit."""
    reading: frozenset[Layer] = frozenset()
    """The layers with 16-bit inputs."""
    barriers: tuple[Barrier, ...] = ()

    def __or__(self, other: "WideLayers") -> "WideLayers":
        return WideLayers(self.outputs | other.outputs, self.computing | other.computing, self.reading | other.reading)

    @property
    def weights(self) -> frozenset[Layer]:
        return frozenset(layer for layer in self.computing if layer.type in types.WITH_WEIGHTS)


def is_flexible(layer: Layer) -> bool:
    """Whether its input and output may differ in width. See `is_guessed` for layers that no file describes."""
    if layer.type == types.POOLING:
        return "max" not in layer.pooling.lower() if layer.pooling else layer.is_global_pooling
    if layer.type == types.BATCH_NORM:
        return not layer.activation_traits.has_one_width
    return layer.type in (types.CONVOLUTION, types.ELTWISE)


def is_guessed(layer: Layer) -> bool:
    """Where no file gives the kind, a pooling is taken for max pooling, unless global, and a BatchNorm for plain."""
    return not layer.is_described and layer.type in (types.POOLING, types.BATCH_NORM)


def may_be_a_table(layer: Layer) -> bool:
    return layer.is_table_activation or (layer.type == types.BATCH_NORM and not layer.is_described)


def is_local_pooling(layer: Layer) -> bool:
    return layer.type == types.POOLING and not layer.is_global_pooling


class Widener:
    """Works out what lists widen. It starts from plain 8 bits, without the barriers of the run's own lists."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.inputs: dict[Layer, list[Layer]] = {
            layer: [producer.producers[0] if producer.is_barrier else producer for producer in layer.producers]
            for layer in network.require_layers()
            if not layer.is_barrier
        }
        self._plain = _links(self.inputs, [])

    def can_widen(self, layer: Layer) -> bool:
        # What the application feeds in keeps its type, if a DataConvert follows.
        if (
            layer.is_output
            or layer.is_barrier
            or (layer.is_input and any(reader.converts_input for reader in layer.readers))
        ):
            return False
        if layer.element_type == "float32" and self.network.tensor_bits == 32:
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

    def apply(self, outputs: Names = (), weights: Names = (), *, barriers: bool | None = None) -> WideLayers:
        """What TIDL makes of the lists. Unless told, it places barriers if the run's release is known to."""
        if barriers is None:
            barriers = (self.network.release_number or ()) >= FIRST_WITH_BARRIERS
        # Only a name that a separator follows is looked at for barriers.
        names = outputs if isinstance(outputs, str) else list(outputs)
        followed = re.findall(r"([^\s,]+)(?=[\s,])", names) if isinstance(names, str) else names[:-1]
        return self.spread(
            self.find(names), self.find(weights), self._barriers(self.find(followed)) if barriers else []
        )

    def spread(
        self, outputs: Iterable[Layer], weights: Iterable[Layer] = (), barriers: Sequence[Barrier] = ()
    ) -> WideLayers:
        """All that TIDL widens for these layers. Without barriers, we call the result the lists' closure."""
        inputs, readers = _links(self.inputs, barriers) if barriers else self._plain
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
        return WideLayers(layers, layers | reading | set(weighted), frozenset(reading), kept)

    def safe(self, outputs: Iterable[Layer], weights: Sequence[Layer] = ()) -> WideLayers:
        """The closure, with each Add whose inputs it widens, and both tensors of each table activation and pooling."""
        weightless = [layer for layer in weights if layer.type not in types.WITH_WEIGHTS]
        wide = self.spread([*outputs, *weightless], weights)
        while True:
            more = {layer for layer in wide.reading if layer.type in _WIDENED_WITH_THE_INPUT or may_be_a_table(layer)}
            of_one_width = (layer for layer in wide.outputs if may_be_a_table(layer) or is_local_pooling(layer))
            more |= {producer for layer in of_one_width for producer in self.inputs[layer]}
            if not (more := set(filter(self.can_widen, more - wide.outputs))):
                return wide
            wide |= self.spread(more)

    def everything(self) -> WideLayers:
        """What is wide in a build with tensor_bits 16."""
        every = frozenset(filter(self.can_widen, self.network.layers))
        return WideLayers(every, every, every)

    def _barriers(self, named: list[Layer]) -> list[Barrier]:
        wide: set[Layer] = set()
        names, barriers = set(named), []
        for layer, inputs in self.inputs.items():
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


def wide_layers_of(network: Network) -> WideLayers:
    """What a finished build has in 16 bits. net.bin also shows a layer without weights that the weight list named."""
    layers = network.layers
    weightless = (layer for layer in layers if layer.type in (types.ELTWISE, types.POOLING) and layer.bits == 8)
    computing = [layer for layer in layers if network.computing_bits(layer) == 16]
    computing += (layer for layer in weightless if layer.record and layer.record.weight_bits == 16)
    return WideLayers(
        outputs=frozenset(layer for layer in layers if layer.bits == 16),
        computing=frozenset(computing),
        reading=frozenset(layer for layer in layers if any(producer.bits == 16 for producer in layer.producers)),
        barriers=tuple(
            Barrier(layer.producers[0], reader)
            for layer in layers
            if layer.is_barrier and layer.changes_width
            for reader in layer.readers
        ),
    )


def closure_of_requests(network: Network, requests: Sequence[Request]) -> WideLayers:
    """What the run's own lists and TIDL's search widen by the rules, for a run whose files give no widths."""
    searched = [layer for layer in network.layers if layer.chosen_by_search]
    return Widener(network).spread(asked_for(requests, "output") + searched, asked_for(requests, "weights"))
