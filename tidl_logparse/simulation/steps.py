"""Cuts the model at the tensors that the build stores, so that nothing of TIDL's graph optimiser is written again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from onnx import NodeProto

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network, spellings
from tidl_logparse.precision.widening import Rules
from tidl_logparse.simulation.folding import (
    MOVERS,
    RESIZES,
    UNBOUNDED,
    Linear,
    fold_activation,
    fold_batch_norm,
    fold_linear,
    resize_in_stages,
)
from tidl_logparse.simulation.graph import LAYER_NORM_PARTS, Graph, Operation, attribute
from tidl_logparse.simulation.matching import tensor_of

_DISCRETE = {"ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "TopK"}
_ONLY_CARRY = (types.CONSTANT, types.DATA_CONVERT, "TIDL_ReshapeLayer", "TIDL_TransposeLayer")


class Kind(Enum):
    FLOAT = auto()
    """Nodes on the Arm, and the float side of a conversion."""
    INTEGER_INPUT = auto()
    CONSTANT = auto()
    CONVERT = auto()
    MOVE = auto()
    LINEAR = auto()
    SUM = auto()
    PRODUCT = auto()
    CONCAT = auto()
    AVERAGE = auto()
    TABLE = auto()
    OTHER = auto()
    """Computed in float, and rounded to its scale."""


_BY_OPERATOR = {
    ("Add", types.ELTWISE): Kind.SUM,
    ("Sum", types.ELTWISE): Kind.SUM,
    ("Mul", types.ELTWISE): Kind.PRODUCT,
    ("MatMul", types.INNER_PRODUCT): Kind.PRODUCT,
    ("Concat", types.CONCAT): Kind.CONCAT,
    **{(op, types.POOLING): Kind.AVERAGE for op in ("AveragePool", "GlobalAveragePool", "ReduceMean")},
}


@dataclass(eq=False)
class Step:
    """The nodes of one layer, or those on the Arm that lead to one tensor."""

    kind: Kind
    tensor: str
    operation: Operation
    inputs: "dict[str, Step]" = field(default_factory=dict, repr=False)
    layer: Layer | None = None
    bounds: tuple[float, float] = UNBOUNDED
    """Of its fused ReLU or Clip."""
    linear: Linear | None = None
    is_approximate: bool = False
    """Whether TIDL computes it in a way that no rule here follows."""
    readers: "list[Step]" = field(default_factory=list, repr=False)

    @property
    def type(self) -> str | None:
        return self.layer.type if self.layer else None

    @property
    def activation(self) -> str:
        return self.layer.activation_name if self.layer else ""

    @property
    def owner(self) -> Layer | None:
        """A constant belongs to the layer that reads it."""
        return self.readers[0].layer if self.kind is Kind.CONSTANT else self.layer

    @property
    def interpolates(self) -> bool:
        resizes = (node for node in self.operation.nodes if node.op_type in RESIZES)
        return any(attribute(node, "mode", b"nearest") != b"nearest" for node in resizes)

    @property
    def interpolates_in_stages(self) -> bool:
        return self.interpolates and sum(node.op_type in RESIZES for node in self.operation.nodes) > 1

    @property
    def work(self) -> list[NodeProto]:
        return [node for node in self.operation.nodes if node.op_type not in MOVERS]


def cut(network: Network, graph: Graph) -> tuple[list[Step], list[Step]]:
    """The steps in an order in which they can run, and those whose tensors stand for the model's result."""
    cutter = _Cutter(network, graph)
    heads: list[Step] = []
    for subgraph in network.subgraphs:
        for layer in subgraph.layers:
            if layer.type == types.DETECTION_OUTPUT:
                heads += cutter.sources_of(layer)[0].values()
            elif not layer.is_barrier:
                cutter.add(layer)
    ends = heads or [cutter.on_the_arm(name) for name in graph.outputs]
    results = list({step.tensor: step for step in _continuous(cutter.steps, ends) if step.inputs}.values())
    needed = set(results)
    for step in reversed(cutter.steps):
        if step in needed:
            needed.update(step.inputs.values())
    steps = [step for step in cutter.steps if step in needed]
    if not any(step.layer and step.layer.macs for step in steps):
        raise CannotAnswerError(
            f"{graph.source} is not the model of this build: no output depends on the build's layers."
        )
    return steps, results


def _continuous(steps: list[Step], ends: list[Step]) -> list[Step]:
    """Class numbers and chosen boxes have no SQNR, so the tensors that they are taken from are judged."""
    stand_ins: dict[Step, list[Step]] = {}
    for step in steps:
        picks = any(node.op_type in _DISCRETE for node in step.operation.nodes)
        if picks or any(source in stand_ins for source in step.inputs.values()):
            sources = (source for source in step.inputs.values() if source.inputs)
            stand_ins[step] = [end for source in sources for end in stand_ins.get(source, [source])]
    return list(dict.fromkeys(result for end in ends for result in stand_ins.get(end, [end])))


def _ratios_of_stages(layers: list[Layer]) -> list[tuple[float, float]]:
    """Empty unless TIDL made these layers of one Resize."""
    if len(layers) < 2 or any(layer.type != types.RESIZE for layer in layers):
        return []
    return [
        ((layer.out_shape.h or 1) / (layer.in_shape.h or 1), (layer.out_shape.w or 1) / (layer.in_shape.w or 1))
        for layer in layers
    ]


class _Cutter:
    def __init__(self, network: Network, graph: Graph) -> None:
        self.graph, self.rules = graph, Rules(network)
        self.steps: list[Step] = []
        self.by_layer: dict[Layer, Step] = {}
        self.tensors = {spelling: name for name in graph.tensors for spelling in reversed(spellings(name))}
        self.tensors |= {name: name for name in graph.tensors}
        for layer in network.layers:
            if layer.type == types.LAYER_NORM and layer.name not in self.tensors:
                self._name_the_parts(layer)
        self.on_arm = {tensor.name: self._new(Kind.FLOAT, tensor.name, [], {}) for tensor in graph.inputs}

    def _name_the_parts(self, normalise: Layer) -> None:
        for multiply in normalise.readers:
            for add in multiply.readers:
                if target := self.tensors.get(add.name or ""):
                    for layer, suffix in zip((normalise, multiply), LAYER_NORM_PARTS, strict=True):
                        self.tensors.setdefault(layer.name or "", target + suffix)

    def on_the_arm(self, tensor: str) -> Step:
        nodes = self.graph.nodes_between(self.on_arm, tensor)
        if nodes is None:
            raise CannotAnswerError(f"{self.graph.source} is not the model of this build: it has no tensor {tensor!r}.")
        if tensor not in self.on_arm:
            self.on_arm[tensor] = self._new(Kind.FLOAT, tensor, nodes, self.on_arm)
        return self.on_arm[tensor]

    def sources_of(self, layer: Layer) -> tuple[dict[str, Step], list[Layer]]:
        """The steps that a layer reads, and the layers on the way whose tensors the model does not have."""
        sources, skipped, waiting = {}, [], list(layer.producers)
        while waiting:
            if (producer := waiting.pop(0)) in self.by_layer:
                sources[self.by_layer[producer].tensor] = self.by_layer[producer]
            elif producer not in skipped:
                skipped.append(producer)
                waiting += producer.producers
        return sources, skipped

    def add(self, layer: Layer) -> None:
        sources, skipped = self.sources_of(layer)
        tensor = self.tensors.get(layer.name) if layer.name else tensor_of(layer, sources, self.graph)
        if layer.is_input:
            source = self.on_the_arm(tensor or layer.name or "")
            tensor, sources = source.tensor, {source.tensor: source}
        elif (layer.is_output or layer.type == types.DATA_CONVERT) and len(sources) == 1 and not skipped:
            tensor = tensor or next(iter(sources))
        if tensor is None or layer.type == types.CONSTANT or tensor in self.graph.constants:
            return
        if (nodes := self.graph.nodes_between(sources, tensor)) is None:
            return
        if layer.is_output:
            self.on_arm[tensor] = self._new(Kind.FLOAT, tensor, nodes, sources)
            return
        # TIDL often gives a tensor's name to a Reshape or a DataConvert behind the layer that computes it.
        worker, *others = [part for part in (layer, *skipped) if part.type not in _ONLY_CARRY] or [layer]
        ratios = _ratios_of_stages([*reversed(others), worker])
        if ratios:
            nodes = resize_in_stages(nodes, ratios, self.graph)
        step = self.by_layer[layer] = self._of_layer(worker, tensor, nodes, sources)
        step.layer, step.is_approximate = worker, step.kind is Kind.OTHER or bool(others)

    def _of_layer(self, layer: Layer, tensor: str, nodes: list[NodeProto], sources: dict[str, Step]) -> Step:
        if layer.is_input and layer.bits in (8, 16):
            is_integer = "int" in (self.graph.tensors[tensor].element_type or "")
            return self._new(Kind.INTEGER_INPUT if is_integer else Kind.CONVERT, tensor, nodes, sources)
        if not self.rules.can_widen(layer) or any(node.op_type in _DISCRETE for node in nodes):
            return self._new(Kind.FLOAT, tensor, nodes, sources)
        if layer.converts_input:
            return self._new(Kind.CONVERT, tensor, nodes, sources)
        if layer.is_table_activation:
            return self._new(Kind.TABLE, tensor, nodes, sources)
        nodes, bounds = fold_activation(nodes, self.graph)
        fold = fold_batch_norm if layer.type == types.BATCH_NORM else fold_linear
        work = [node for node in nodes if node.op_type not in MOVERS]
        if folded := fold(nodes, self.graph):
            step = self._new(Kind.LINEAR, tensor, folded[0], sources)
            step.linear = folded[1]
        elif len(work) == 1 and (kind := _BY_OPERATOR.get((work[0].op_type, layer.type or ""))):
            operands = () if kind is Kind.AVERAGE else work[0].input
            constants = {
                name: self._new(Kind.CONSTANT, name, [], {}) for name in operands if name in self.graph.constants
            }
            step = self._new(kind, tensor, nodes, sources | constants)
        else:
            only_moves = not work and bounds == UNBOUNDED and len(sources) == 1
            step = self._new(Kind.MOVE if only_moves else Kind.OTHER, tensor, nodes, sources)
        step.bounds = bounds
        return step

    def _new(self, kind: Kind, tensor: str, nodes: list[NodeProto], sources: Mapping[str, Step]) -> Step:
        read = dict.fromkeys([name for node in nodes for name in node.input] if nodes else [tensor])
        inputs = {name: sources[name] for name in read if name in sources}
        step = Step(kind, tensor, Operation(self.graph, nodes, [tensor]), inputs)
        for source in inputs.values():
            source.readers.append(step)
        self.steps.append(step)
        return step
