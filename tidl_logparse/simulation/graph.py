"""The ONNX model as a graph, and any part of it as a function."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, load_external_data_for_model, uses_external_data

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.run import Run

Array = NDArray[Any]
Frame = Mapping[str, Array]
"""By the names of the model's inputs."""
LAYER_NORM_PARTS = (" normalised", " scaled")
"""Suffixes of the tensors inside a LayerNormalization."""
_OF_A_QUANTISED_MODEL = {"QuantizeLinear", "DequantizeLinear", "QLinearConv", "ConvInteger", "QLinearMatMul"}


class Graph:
    def __init__(self, run: Run) -> None:
        self.source, self.proto = _load(run)
        graph = self.proto.graph
        self.constants: dict[str, Array] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.nodes = [part for node in graph.node for part in self._in_parts(node)]
        self.outputs = [output.name for output in graph.output]
        described = (
            [tensor for tensor in run.files.model.record.tensors if tensor.graph == 0] if run.files.model else []
        )
        self.tensors = {tensor.name: tensor for tensor in described}
        self.inputs = [self.tensors[value.name] for value in graph.input if value.name not in self.constants]
        self._positions = {name: position for position, node in enumerate(self.nodes) for name in node.output}

    def _in_parts(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        """TIDL makes three layers of a LayerNormalization, and rounds after each."""
        if node.op_type != "LayerNormalization" or len(node.input) < 3 or node.input[1] not in self.constants:
            return [node]
        (source, gain, offset), target = node.input, node.output[0]
        normalised, scaled, ones = (target + suffix for suffix in (*LAYER_NORM_PARTS, " ones"))
        self.constants[ones] = np.ones_like(self.constants[gain])
        normalise = helper.make_node(node.op_type, [source, ones], [normalised])
        normalise.attribute.extend(node.attribute)
        multiply = helper.make_node("Mul", [normalised, gain], [scaled])
        return [normalise, multiply, helper.make_node("Add", [scaled, offset], [target])]

    def fold_constants(self, frame: Frame) -> None:
        """What follows from constants and shapes alone is a constant from then on."""
        derived: set[str] = set()
        for node in self.nodes:
            are_known = (not name or name in derived or name in self.constants for name in node.input)
            if node.op_type in ("Shape", "Size") or all(are_known):
                derived.update(filter(None, node.output))
        if names := sorted(derived):
            self.constants |= zip(names, Operation(self, self.nodes, names).results(frame), strict=True)

    def nodes_between(self, sources: Collection[str], target: str) -> list[onnx.NodeProto] | None:
        """In their order. None if the target depends on more than the sources."""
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

    def up_to(self, targets: Sequence[str]) -> "Operation":
        """The model itself, from its inputs to these tensors."""
        inputs = [tensor.name for tensor in self.inputs]
        needed = {id(node) for target in targets for node in self.nodes_between(inputs, target) or ()}
        return Operation(self, [node for node in self.nodes if id(node) in needed], targets)

    def rank(self, name: str) -> int:
        dims = self.tensors[name].dims if name in self.tensors else None
        return len(dims) if dims else 4


class Operation:
    """Some nodes, run by onnxruntime. The session is made on first use, when the inputs' types are known."""

    def __init__(self, graph: Graph, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> None:
        self.graph, self.nodes, self.outputs = graph, nodes, outputs
        self._session: Any = None

    def __call__(self, inputs: Frame) -> Array:
        [output] = self.outputs
        if not self.nodes:
            return inputs[output] if output in inputs else self.graph.constants[output]
        return self.results(inputs)[0]

    def results(self, inputs: Frame) -> list[Array]:
        try:
            self._session = self._session or self._new_session(inputs)
            return list(self._session.run(None, dict(inputs)))
        except Exception as error:  # onnxruntime's errors share no base
            raise CannotAnswerError(f"onnxruntime cannot run {self.graph.source}: {error}") from error

    def _new_session(self, inputs: Frame) -> Any:
        read = {name for node in self.nodes for name in node.input}
        made = {name for node in self.nodes for name in node.output}
        stored = read.intersection(self.graph.constants) - made - inputs.keys()
        part = helper.make_graph(
            self.nodes,
            "part",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), None)
                for name, values in inputs.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in self.outputs],
            [numpy_helper.from_array(self.graph.constants[name], name) for name in sorted(stored)],
        )
        whole = self.graph.proto
        model = helper.make_model(part, opset_imports=whole.opset_import, ir_version=max(whole.ir_version, 4))
        options = onnxruntime.SessionOptions()
        # Frames run in parallel instead. An arena for each layer would hold all tensors at once.
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def attribute(node: onnx.NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(entry) for entry in node.attribute if entry.name == name), default)


def _load(run: Run) -> tuple[str, onnx.ModelProto]:
    file, model = run.files.model_file, run.files.model
    if file is None or model is None:
        raise CannotAnswerError(f"A simulation needs the weights. Give the ONNX model together with {run.files.name}.")
    if model.record.format != "onnx":
        raise CannotAnswerError(f"{file.source} is a TFLite model, and only ONNX is simulated. Use --traces instead.")
    if any(node.op in _OF_A_QUANTISED_MODEL for node in model.record.nodes):
        raise CannotAnswerError(
            f"{file.source} is quantised already. TIDL keeps such scales, so they are not simulated."
        )
    if run.partition.mismatch:
        raise CannotAnswerError(f"{file.source} is not the model of this build: {run.partition.mismatch}.")
    proto = onnx.load_model_from_string(file.read())
    folder = Path(file.path).parent.resolve()
    for tensor in filter(uses_external_data, proto.graph.initializer):
        location = ExternalDataInfo(tensor).location
        path = (folder / location).resolve()
        if file.data is not None or not (path.is_relative_to(folder) and path.is_file()):
            raise CannotAnswerError(f"{file.source} keeps its weights in {location}. Put that file beside the model.")
    try:
        load_external_data_for_model(proto, str(folder))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise CannotAnswerError(f"The external weights of {file.source} cannot be read: {error}") from error
    return file.source, proto
