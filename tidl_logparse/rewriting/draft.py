"""A copy of a model that can be edited, in which each convolution has weights and a bias of its own."""

from copy import deepcopy

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from tidl_logparse.simulation.folding import affine_of, fold_linear
from tidl_logparse.simulation.model import Array, Model


class Draft:
    def __init__(self, model: Model) -> None:
        """The model's constants must have been folded. A layer keeps its node's name, and the name of its tensor."""
        self.original, self.constants = model, dict(model.constants)
        self.nodes: list[NodeProto] = []
        folded_away: set[str] = set()
        for node in model.proto.graph.node:
            if node.output[0] in model.constants or node.output[0] in folded_away:
                continue
            chain = [node]
            while (reader := model.sole_reader(chain[-1].output[0])) and affine_of(reader, 1, model):
                chain.append(reader)
            self.nodes.append(copy := deepcopy(node))
            if node.op_type in ("Conv", "Gemm") and (folded := fold_linear(chain, ("Conv", "Gemm"), model)):
                linear, tensor = folded[1], chain[-1].output[0]
                weights = self.constant(f"{tensor}/weights", linear.lay_out(linear.weights))
                copy.input[1:], copy.output[0] = [weights, self.constant(f"{tensor}/bias", linear.bias)], tensor
                if node.op_type == "Gemm":
                    del copy.attribute[:]
                    copy.attribute.append(helper.make_attribute("transB", 1))
                folded_away.update(later.output[0] for later in chain[1:])

    def constant(self, name: str, values: Array | float) -> str:
        self.constants[name] = np.array(values, np.float32)
        return name

    def node(self, operator: str, source: str, result: str, *constants: Array | float) -> NodeProto:
        """A new node that reads one tensor and some constants."""
        names = [self.constant(f"{result}/{number}", values) for number, values in enumerate(constants)]
        return helper.make_node(operator, [source, *names], [result], f"{result}/{operator}")

    def clip(self, source: str, result: str, low: float, high: float) -> NodeProto:
        if next(entry.version for entry in self.original.proto.opset_import if not entry.domain) >= 11:
            return self.node("Clip", source, result, low, high)
        return helper.make_node("Clip", [source], [result], f"{result}/Clip", min=float(low), max=float(high))

    def layer_like(self, node: NodeProto, result: str, weights: Array, bias: Array) -> NodeProto:
        """A new layer that reads what this one reads."""
        parameters = self.constant(f"{result}/weights", weights), self.constant(f"{result}/bias", bias)
        new = helper.make_node(node.op_type, [node.input[0], *parameters], [result], f"{result}/{node.op_type}")
        new.attribute.extend(node.attribute)
        return new

    def layer_of(self, tensor: str) -> NodeProto | None:
        """The node with weights of its own that makes the tensor."""
        return next((node for node in self.nodes if node.output[0] == tensor and self.has_own_weights(node)), None)

    def has_own_weights(self, node: NodeProto) -> bool:
        return len(node.input) == 3 and node.input[1] == f"{node.output[0]}/weights"

    def taps(self, node: NodeProto) -> Array:
        """Its weights by output, by input of its group, and by place in the kernel."""
        weights = self.constants[node.input[1]]
        return weights.reshape(*weights.shape[:2], -1)

    def copy(self) -> "Draft":
        other = object.__new__(Draft)
        other.original, other.constants, other.nodes = self.original, dict(self.constants), deepcopy(self.nodes)
        return other

    def as_model(self) -> Model:
        whole = self.original.proto
        read = dict.fromkeys(name for node in self.nodes for name in node.input if name in self.constants)
        graph = helper.make_graph(
            self.nodes,
            whole.graph.name or "model",
            [value for value in whole.graph.input if value.name not in self.constants],
            whole.graph.output,
            [numpy_helper.from_array(self.constants[name], name) for name in read],
        )
        proto = helper.make_model(graph, opset_imports=whole.opset_import, ir_version=max(whole.ir_version, 4))
        proto.metadata_props.extend(whole.metadata_props)
        model = Model(onnx.shape_inference.infer_shapes(proto), "the repaired model")
        model.fold_constants(model.blank_frame())
        return model
