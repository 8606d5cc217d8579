"""The ONNX model as a graph, and any part of it as a function."""

from collections import ChainMap, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from tidl_logparse.errors import CannotAnswerError

Array = NDArray[Any]
Frame = Mapping[str, Array]
"""One set of values for the model's inputs, by their names."""
_OF_VARYING_SIZE = ("NonMaxSuppression", "NonZero", "Compress", "Unique")
_INVERSES = {"Sub": ("Neg", "Add"), "Div": ("Reciprocal", "Mul")}
INVERTED = " inverted"
UNBIASED = " unbiased"
"""Ends the name of a layer's result before its bias, where TIDL may store that."""


class ModelInput(NamedTuple):
    name: str
    shape: tuple[int | None, ...]
    """None is a size that is not fixed. A batch that is not fixed holds one frame."""
    dtype: np.dtype[Any]


class Model:
    def __init__(self, proto: onnx.ModelProto, source: str = "the model") -> None:
        """`source` names the model in messages."""
        self.proto, self.source = proto, source
        graph = onnx.shape_inference.infer_shapes(proto).graph
        self.constants: dict[str, Array] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant" and (value := attribute(node, "value")) is not None:
                self.constants[node.output[0]] = numpy_helper.to_array(value)
        self.opset = max((entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")), default=0)
        self.outputs = [output.name for output in graph.output]
        described = (*graph.input, *graph.value_info, *graph.output)
        self.shapes = {value.name: _shape(value) for value in described}
        self._floats = {value.name for value in described if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
        self.nodes = [part for node in proto.graph.node for part in self._in_parts(node)]
        self.inputs = [_as_input(value) for value in graph.input if value.name not in self.constants]
        self.readers: defaultdict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(node.input):
                self.readers[name].append(node)
        self._positions = {name: position for position, node in enumerate(self.nodes) for name in node.output if name}

    @property
    def tensors(self) -> list[str]:
        return [*(tensor.name for tensor in self.inputs), *self._positions, *self.constants]

    def _in_parts(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        """TIDL makes several layers of some nodes, and rounds after each. So each layer gets a node of its own."""
        if node.op_type in _INVERSES and node.input[0] not in self.constants and node.output[0] in self._floats:
            (invert, operator), (first, second) = _INVERSES[node.op_type], node.input
            if (values := self.constants.get(second)) is None:
                inverse = self._earlier(node, INVERTED, invert, second)
                return [inverse, helper.make_node(operator, [first, *inverse.output], node.output)]
            inverted = f"{second} {invert}"
            self.constants[inverted] = np.asarray(-values if invert == "Neg" else np.reciprocal(values))
            return [helper.make_node(operator, [first, inverted], node.output, node.name)]
        if len(node.input) != 3 or not self.constants.keys() >= set(node.input[1:]):
            return [node]
        source, gain, offset = node.input
        if node.op_type == "LayerNormalization":
            self.constants[ones := f"{gain} ones"] = np.ones_like(self.constants[gain])
            normalise = self._earlier(node, " normalised", node.op_type, source, ones)
            multiply = self._earlier(node, " scaled", "Mul", *normalise.output, gain)
            return [normalise, multiply, helper.make_node("Add", [*multiply.output, offset], node.output[:1])]
        if node.op_type == "Gemm" and attribute(node, "beta", 1) == 1 and self.shapes.get(source, (1,))[:1] != (1,):
            # On TDA4VM, a Gemm of several rows becomes an inner product and an Add.
            multiply = self._earlier(node, UNBIASED, "Gemm", source, gain)
            return [multiply, helper.make_node("Add", [*multiply.output, offset], node.output)]
        if node.op_type == "Conv" and attribute(node, "strides") == [*self.constants[gain].shape[2:]] != [1, 1]:
            # A transformer's patch embedding becomes an inner product and an Add.
            self.constants[column := f"{offset} column"] = self.constants[offset].reshape(-1, 1, 1)
            embed = self._earlier(node, UNBIASED, "Conv", source, gain)
            return [embed, helper.make_node("Add", [*embed.output, column], node.output)]
        return [node]

    def _earlier(self, node: onnx.NodeProto, suffix: str, operator: str, *inputs: str) -> onnx.NodeProto:
        """A node for a first step of another node. With that node's operator, it has that node's attributes."""
        part = helper.make_node(operator, inputs, [node.output[0] + suffix])
        part.attribute.extend(node.attribute if operator == node.op_type else ())
        self.shapes[part.output[0]] = self.shapes.get(inputs[0] if len(inputs) == 1 else node.output[0], ())
        return part

    def fold_constants(self, frame: Frame) -> None:
        """Keeps the tensors that follow from constants and shapes alone, and the shapes that ONNX cannot infer."""
        derived: set[str] = set()
        varying: set[str] = set()
        for node in self.nodes:
            if node.op_type in _OF_VARYING_SIZE or not varying.isdisjoint(node.input):
                varying.update(filter(None, node.output))
            elif node.op_type in ("Shape", "Size") or all(
                not name or name in derived or name in self.constants for name in node.input
            ):
                derived.update(filter(None, node.output))
        unshaped = {name for name in self._positions.keys() - varying if None in (self.shapes.get(name) or [None])}
        if names := sorted(derived | unshaped):
            values = dict(zip(names, Operation(self, self.nodes, names).results(frame), strict=True))
            self.constants |= {name: values[name] for name in derived}
            self.shapes |= {name: np.shape(values[name]) for name in unshaped}

    def nodes_between(self, sources: Collection[str], target: str) -> list[onnx.NodeProto] | None:
        """The nodes that lead from the sources to the target, in order; or None if the target needs more."""
        positions, waiting = set(), [target]
        while waiting:
            name = waiting.pop()
            if not name or name in sources or name in self.constants:
                continue
            if (position := self._positions.get(name)) is None:
                return None
            if position not in positions:
                positions.add(position)
                waiting += self.nodes[position].input
        return [self.nodes[position] for position in sorted(positions)]

    def between(self, sources: Collection[str], targets: Sequence[str]) -> "Operation | None":
        """The part of the model that leads from these tensors to those; or None if the targets need more."""
        ways = [self.nodes_between(sources, target) for target in targets]
        needed = {id(node) for way in ways for node in way or ()}
        return None if None in ways else Operation(self, [node for node in self.nodes if id(node) in needed], targets)

    def up_to(self, targets: Sequence[str]) -> "Operation":
        """The model itself, from its inputs to these tensors."""
        if operation := self.between([tensor.name for tensor in self.inputs], targets):
            return operation
        raise CannotAnswerError(f"{self.source} does not compute {', '.join(targets)} from its inputs.")

    def variables(self, node: onnx.NodeProto) -> list[str]:
        """Its inputs that are not constant."""
        return [name for name in node.input if name and name not in self.constants]

    def maker(self, tensor: str) -> onnx.NodeProto | None:
        return self.nodes[self._positions[tensor]] if tensor in self._positions else None

    def sole_reader(self, tensor: str) -> onnx.NodeProto | None:
        return self.readers[tensor][0] if len(self.readers[tensor]) == 1 and tensor not in self.outputs else None

    def blank_frame(self) -> Frame:
        if unsized := [tensor.name for tensor in self.inputs if None in tensor.shape]:
            raise CannotAnswerError(f"The size of the input {unsized[0]} is not fixed, and TIDL needs fixed sizes.")
        return {tensor.name: np.zeros([size or 1 for size in tensor.shape], tensor.dtype) for tensor in self.inputs}

    def rank(self, name: str) -> int:
        return len(self.shapes.get(name, ())) or 4


class Operation:
    """Some nodes, run by onnxruntime. The session is made on first use, when the inputs' types are known."""

    def __init__(
        self, model: Model, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], constants: Frame | None = None
    ) -> None:
        """`constants` are those that the model itself lacks."""
        self.model, self.nodes, self.outputs = model, nodes, outputs
        self._constants = ChainMap(dict(constants or {}), model.constants)
        self._session: Any = None

    def __call__(self, inputs: Frame) -> Array:
        [output] = self.outputs
        if not self.nodes:
            return np.array(inputs[output] if output in inputs else self.model.constants[output])
        return self.results(inputs)[0]

    def results(self, inputs: Frame) -> list[Array]:
        try:
            self._session = self._session or self._new_session(inputs)
            return list(self._session.run(None, dict(inputs)))
        except Exception as error:  # onnxruntime's errors share no base
            raise CannotAnswerError(f"onnxruntime cannot run {self.model.source}: {error}") from error

    def _new_session(self, inputs: Frame) -> Any:
        import onnxruntime  # `doctor` reads a model's graph without it

        read = {name for node in self.nodes for name in node.input}
        made = {name for node in self.nodes for name in node.output}
        stored = {name for name in read - made - inputs.keys() if name in self._constants}
        part = helper.make_graph(
            self.nodes,
            "part",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), None)
                for name, values in inputs.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in self.outputs],
            [numpy_helper.from_array(self._constants[name], name) for name in sorted(stored)],
        )
        whole = self.model.proto
        proto = helper.make_model(part, opset_imports=whole.opset_import, ir_version=max(whole.ir_version, 4))
        options = onnxruntime.SessionOptions()
        # Frames run in parallel instead. An arena for each layer would hold all tensors at once.
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])


def attribute(node: onnx.NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(entry) for entry in node.attribute if entry.name == name), default)


def _shape(value: onnx.ValueInfoProto) -> tuple[int | None, ...]:
    return tuple(axis.dim_value if axis.dim_value > 0 else None for axis in value.type.tensor_type.shape.dim)


def _as_input(value: onnx.ValueInfoProto) -> ModelInput:
    batch, *rest = _shape(value) or (None,)
    element_type = value.type.tensor_type.elem_type or onnx.TensorProto.FLOAT
    return ModelInput(value.name, (batch or 1, *rest), helper.tensor_dtype_to_np_dtype(element_type))
