"""ONNX models."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import external_data_helper, helper, numpy_helper, shape_inference

from tidl_logparse.inputs.file import File
from tidl_logparse.inputs.source_model import Dims, Model, ModelNode, ModelTensor, Weight, dequantise, weight_range

_OUTPUT_CHANNEL_AXIS = {"Conv": 0, "ConvTranspose": 1}


class _ElsewhereError(Exception):
    """A tensor's data is in a file that is missing, or that we will not open."""


def read(file: File, content: bytes) -> Model:
    model = onnx.load_model_from_string(content)
    if not model.graph.node:
        raise ValueError("no nodes")
    with suppress(shape_inference.InferenceError, onnx.checker.ValidationError):
        model = shape_inference.infer_shapes(model)
    opsets = {opset.domain or "ai.onnx": opset.version for opset in model.opset_import}
    graphs = list(_graphs(model.graph))
    stored = _Stored(graphs, Path(file.path).parent if file.data is None else None)
    nodes: list[ModelNode] = []
    tensors: list[ModelTensor] = []
    weights: list[Weight] = []
    for number, graph in enumerate(graphs):
        described = {tensor.name: tensor for tensor in _tensors(number, graph)}
        tensors += described.values()
        for index, node in enumerate(graph.node):
            inputs, outputs = (tuple(filter(None, names)) for names in (node.input, node.output))
            version = opsets.get(node.domain or "ai.onnx")
            nodes.append(ModelNode(number, index, node.name or None, node.op_type, version, inputs, outputs))
            if node.op_type in _OUTPUT_CHANNEL_AXIS and len(inputs) > 1:
                weights.append(stored.weight(nodes[-1], described.get(inputs[1])))
    return Model("onnx", tuple(nodes), tuple(tensors), tuple(weights), tuple(stored.unread))


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from _graphs(inner)


def _type_name(element_type: int) -> str | None:
    return str(helper.tensor_dtype_to_np_dtype(element_type).name) if element_type else None


def _tensors(number: int, graph: onnx.GraphProto) -> Iterator[ModelTensor]:
    """Each tensor; where a name comes twice, the later description is the better."""
    constants = {name for node in graph.node if node.op_type == "Constant" for name in node.output}
    inputs = {value.name for value in graph.input}

    def role_of(name: str) -> str:
        return "constant" if name in constants else "intermediate"

    def described(value: onnx.ValueInfoProto, role: str) -> ModelTensor:
        tensor = value.type.tensor_type
        dims: Dims = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
        return ModelTensor(
            number, value.name, role, dims if tensor.HasField("shape") else None, _type_name(tensor.elem_type)
        )

    yield from (described(value, "input") for value in graph.input)
    yield from (
        ModelTensor(number, name, role_of(name), None, None) for node in graph.node for name in node.output if name
    )
    yield from (described(value, role_of(value.name)) for value in graph.value_info if value.name not in inputs)
    yield from (described(value, "output") for value in graph.output)
    for stored in graph.initializer:
        yield ModelTensor(number, stored.name, "constant", tuple(stored.dims), _type_name(stored.data_type))


class _Stored:
    """The tensors whose values the model holds."""

    def __init__(self, graphs: list[onnx.GraphProto], folder: Path | None) -> None:
        self._folder = folder
        self._tensors = {tensor.name: tensor for graph in graphs for tensor in graph.initializer}
        self._producers = {node.output[0]: node for graph in graphs for node in graph.node if node.output}
        for name, node in self._producers.items():
            if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
                self._tensors[name] = node.attribute[0].t
        self.unread: list[str] = []

    def weight(self, node: ModelNode, described: ModelTensor | None) -> Weight:
        name = node.inputs[1]
        producer = self._producers.get(name)
        through = producer if producer and producer.op_type in ("Identity", "DequantizeLinear") else None
        origins = list(filter(None, through.input)) if through else [name]
        if not all(origin in self._tensors for origin in origins):
            dims, element_type = (described.dims, described.element_type) if described else (None, None)
            return Weight(node.graph, node.node, name, dims, element_type, constant=False, range=None)
        stored = self._tensors[origins[0]]
        try:
            values, *quantisation = (self._values(self._tensors[origin]) for origin in origins)
            if through and quantisation:
                axis = next((attribute.i for attribute in through.attribute if attribute.name == "axis"), 1)
                scale, zero_point = (*quantisation, np.zeros(1))[:2]
                values = dequantise(values, scale, zero_point, axis)
            found = weight_range(values, _OUTPUT_CHANNEL_AXIS[node.op])
        except _ElsewhereError:
            self.unread.append(name)
            found = None
        return Weight(node.graph, node.node, name, tuple(stored.dims), _type_name(stored.data_type), True, found)

    def _values(self, tensor: onnx.TensorProto) -> NDArray[Any]:
        if not external_data_helper.uses_external_data(tensor):
            return numpy_helper.to_array(tensor)
        locations = {entry.value for entry in tensor.external_data if entry.key == "location"}
        if self._folder is None or len(locations) != 1:
            raise _ElsewhereError
        try:
            target = (self._folder / locations.pop()).resolve()
            if not (target.is_relative_to(self._folder.resolve()) and target.is_file()):
                raise _ElsewhereError
            return numpy_helper.to_array(tensor, base_dir=str(self._folder))
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise _ElsewhereError from error
