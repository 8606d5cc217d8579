"""ONNX models."""

from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import external_data_helper, helper, numpy_helper, shape_inference

from tidl_logparse.inputs.file import LIMIT_BYTES, File
from tidl_logparse.inputs.source_model import (
    Dims,
    Model,
    ModelNode,
    ModelTensor,
    Weight,
    along,
    dequantise,
    weight_range,
)

_PASSING_ON = ("Identity", "QuantizeLinear", "DequantizeLinear")
_MOST_STEPS = 8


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
            if node.op_type in ("Conv", "ConvTranspose") and len(inputs) > 1:
                weights.append(stored.weight(nodes[-1], _attribute(node, "group", 1), described.get(inputs[1])))
    versions = opsets.get("ai.onnx", 0), model.ir_version
    return Model("onnx", tuple(nodes), tuple(tensors), tuple(weights), tuple(stored.unread), versions)


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            inner_graphs = [attribute.g] if attribute.HasField("g") else attribute.graphs
            for inner in inner_graphs:
                yield from _graphs(inner)


def _attribute(node: onnx.NodeProto, name: str, default: int) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), default)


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
    for sparse in graph.sparse_initializer:
        yield ModelTensor(
            number, sparse.values.name, "constant", tuple(sparse.dims), _type_name(sparse.values.data_type)
        )


class _Stored:
    """The tensors whose values the model holds."""

    def __init__(self, graphs: list[onnx.GraphProto], folder: Path | None) -> None:
        self._folder = folder
        self._tensors = {tensor.name: tensor for graph in graphs for tensor in graph.initializer}
        self._sparse = {sparse.values.name: sparse for graph in graphs for sparse in graph.sparse_initializer}
        self._tensors |= {name: sparse.values for name, sparse in self._sparse.items()}
        self._producers = {node.output[0]: node for graph in graphs for node in graph.node if node.output}
        for name, node in self._producers.items():
            if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
                self._tensors[name] = node.attribute[0].t
        self.unread: list[str] = []

    def weight(self, node: ModelNode, groups: int, described: ModelTensor | None) -> Weight:
        name = node.inputs[1]
        origin, steps = self._trace_back(name)
        needed = [origin, *(operand for step in steps for operand in step.input[1:] if operand)]
        if not all(tensor in self._tensors for tensor in needed):
            dims, element_type = (described.dims, described.element_type) if described else (None, None)
            return Weight(node.graph, node.node, name, dims, element_type, constant=False, range=None)
        try:
            values = self._dense(origin)
            for step in reversed(steps):
                values = self._after(step, values)
            if node.op == "ConvTranspose":
                # They are stored as [in, out / groups, ...], and each group's output channels read only its own rows.
                values = values.reshape(groups, -1, *values.shape[1:]).swapaxes(1, 2)
                values = values.reshape(-1, *values.shape[2:])
            value_range = weight_range(values, 0)
        except _ElsewhereError:
            self.unread.append(name)
            value_range = None
        stored = self._tensors[origin]
        dims = tuple(self._sparse.get(origin, stored).dims)
        return Weight(node.graph, node.node, name, dims, _type_name(stored.data_type), constant=True, range=value_range)

    def _trace_back(self, name: str) -> tuple[str, list[onnx.NodeProto]]:
        """The tensor that weights come from, and the nodes on the way, as in a QDQ export."""
        steps: list[onnx.NodeProto] = []
        while (step := self._producers.get(name)) and step.op_type in _PASSING_ON and len(steps) < _MOST_STEPS:
            name = step.input[0]
            steps.append(step)
        return name, steps

    def _after(self, step: onnx.NodeProto, values: NDArray[Any]) -> NDArray[Any]:
        """A QuantizeLinear rounds, and cuts off what its type cannot hold."""
        if step.op_type == "Identity":
            return values
        operands = [self._dense(name) for name in step.input[1:] if name]
        scale, zero_point, *_ = (*operands, np.zeros(1, np.uint8))
        if step.op_type == "DequantizeLinear":
            return dequantise(values, scale, zero_point, _attribute(step, "axis", 1))
        shape = along(_attribute(step, "axis", 1), values)
        limits = np.iinfo(zero_point.dtype if zero_point.dtype.kind in "iu" else np.int32)
        steps: NDArray[Any] = np.round(values / scale.reshape(shape)) + zero_point.reshape(shape)
        return steps.clip(limits.min, limits.max)

    def _dense(self, name: str) -> NDArray[Any]:
        values = self._values(self._tensors[name])
        if (sparse := self._sparse.get(name)) is None:
            return values
        if prod(sparse.dims) * values.itemsize > LIMIT_BYTES:
            raise _ElsewhereError
        dense = np.zeros(tuple(sparse.dims), values.dtype)
        indices = self._values(sparse.indices)
        flat_indices = np.ravel_multi_index(indices.T, dense.shape) if indices.ndim > 1 else indices
        dense.flat[flat_indices] = values
        return dense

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
