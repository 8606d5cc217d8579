"""TensorFlow Lite models."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tflite

from tidl_logparse.inputs.file import File
from tidl_logparse.inputs.source_model import Dims, Model, ModelNode, ModelTensor, Weight, dequantise, weight_range

_OUTPUT_CHANNEL_AXIS = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "TRANSPOSE_CONV": 0}
_TYPE_NAMES = {number: name.lower() for name, number in vars(tflite.TensorType).items() if name.isupper()}
_OP_NAMES = {number: name for name, number in vars(tflite.BuiltinOperator).items() if name.isupper()}
_NUMERIC = frozenset({"float16", "float32", "float64", "int8", "uint8", "int16", "int32"})


def read(file: File, content: bytes) -> Model:
    if content[4:8] != b"TFL3":
        raise ValueError(f"{file.source} lacks the TFLite signature")
    model = tflite.Model.GetRootAsModel(content, 0)
    nodes: list[ModelNode] = []
    tensors: list[ModelTensor] = []
    weights: list[Weight] = []
    for number in range(model.SubgraphsLength()):
        graph = model.Subgraphs(number)
        described = list(_tensors(model, content, graph, number))
        tensors += described
        dequantised: dict[int, int] = {}
        for index in range(graph.OperatorsLength()):
            operator = graph.Operators(index)
            code = model.OperatorCodes(operator.OpcodeIndex())
            inputs, outputs = _indices(operator.InputsAsNumpy()), _indices(operator.OutputsAsNumpy())
            input_names = tuple(described[tensor].name for tensor in inputs)
            output_names = tuple(described[tensor].name for tensor in outputs)
            name = output_names[0] if output_names else None
            node = ModelNode(number, index, name, _op_name(code), code.Version(), input_names, output_names)
            nodes.append(node)
            if node.op == "DEQUANTIZE":
                dequantised[outputs[0]] = inputs[0]
            elif node.op in _OUTPUT_CHANNEL_AXIS:
                origin = dequantised.get(inputs[1], inputs[1])
                tensor = graph.Tensors(origin)
                weights.append(_weight(_data(model, content, tensor), tensor, described[origin], node))
    if not nodes:
        raise ValueError("no operators")
    return Model("tflite", tuple(nodes), tuple(tensors), tuple(weights))


def _numbers(vector: Any) -> list[int]:
    """A flatbuffer gives 0 for a vector that is absent."""
    return [] if isinstance(vector, int) else list(vector.tolist())


def _indices(vector: Any) -> list[int]:
    """-1 marks an optional tensor that is left out."""
    return [index for index in _numbers(vector) if index >= 0]


def _op_name(code: Any) -> str:
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    custom = code.CustomCode()
    return str(custom.decode(errors="replace")) if custom else _OP_NAMES.get(number, f"BUILTIN_{number}")


def _data(model: Any, content: bytes, tensor: Any) -> memoryview:
    """A large model keeps its weights behind the flatbuffer, at an offset. Older schemas have no such field."""
    buffer = model.Buffers(tensor.Buffer())
    offset = buffer.Offset() if hasattr(buffer, "Offset") else 0
    if offset > 1:
        return memoryview(content)[offset : offset + buffer.Size()]
    return memoryview(buffer.DataAsNumpy() if buffer.DataLength() else b"")


def _tensors(model: Any, content: bytes, graph: Any, number: int) -> Iterator[ModelTensor]:
    roles = dict.fromkeys(_indices(graph.InputsAsNumpy()), "input")
    roles |= dict.fromkeys(_indices(graph.OutputsAsNumpy()), "output")
    for index in range(graph.TensorsLength()):
        tensor = graph.Tensors(index)
        sizes = _numbers(tensor.ShapeSignatureAsNumpy()) or _numbers(tensor.ShapeAsNumpy())
        dims: Dims = tuple(size if size >= 0 else None for size in sizes)
        stored = len(_data(model, content, tensor)) > 0
        quantisation = tensor.Quantization()
        per_tensor = quantisation and quantisation.ScaleLength() == 1 and quantisation.Scale(0) > 0
        yield ModelTensor(
            graph=number,
            name=(tensor.Name() or b"").decode(errors="replace") or str(index),
            role=roles.get(index, "constant" if stored else "intermediate"),
            dims=dims,
            element_type=_TYPE_NAMES.get(tensor.Type()),
            scale=1 / quantisation.Scale(0) if per_tensor else None,
            zero_point=quantisation.ZeroPoint(0) if per_tensor else None,
        )


def _weight(data: memoryview, tensor: Any, described: ModelTensor, node: ModelNode) -> Weight:
    constant = described.role == "constant"
    value_range = None
    if constant and described.element_type in _NUMERIC and tensor.Sparsity() is None:
        values = np.frombuffer(data, described.element_type).reshape(_numbers(tensor.ShapeAsNumpy()))
        quantisation = tensor.Quantization()
        if quantisation and quantisation.ScaleLength() and values.dtype.kind != "f":
            zero_points = np.array(_numbers(quantisation.ZeroPointAsNumpy()) or [0])
            values = dequantise(values, quantisation.ScaleAsNumpy(), zero_points, quantisation.QuantizedDimension())
        value_range = weight_range(values, _OUTPUT_CHANNEL_AXIS[node.op])
    return Weight(node.graph, node.node, node.inputs[1], described.dims, described.element_type, constant, value_range)
