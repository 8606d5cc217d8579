"""Finds the tensor of a layer without a name, as in an artifacts folder that lacks layer_info.txt."""

from collections.abc import Collection
from math import prod

from onnx import NodeProto

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.simulation.description import TidlLayer
from tidl_logparse.simulation.folding import RESIZES
from tidl_logparse.simulation.model import Model, attribute

_FIRST_OPERATORS = {
    types.CONVOLUTION: ("Conv",),
    types.DECONVOLUTION: ("ConvTranspose",),
    types.INNER_PRODUCT: ("Gemm", "MatMul"),
    types.POOLING: ("MaxPool", "AveragePool", "GlobalAveragePool", "ReduceMean"),
    types.ELTWISE: ("Add", "Sum", "Mul"),
    types.CONCAT: ("Concat",),
    types.RESIZE: RESIZES,
    types.BATCH_NORM: ("BatchNormalization", "Relu", "Clip", "Sigmoid", "HardSigmoid", "LeakyRelu", "Tanh"),
}
_FUSED = ("BatchNormalization", "Relu", "Clip")


def tensor_of(layer: TidlLayer, sources: Collection[str], model: Model) -> str | None:
    """Only where one node fits. A layer that gets none becomes part of the next, which is safe without weights."""
    operators = _FIRST_OPERATORS.get(layer.type or "", ())
    fitting = [node for node in model.nodes if node.op_type in operators and _fits(node, layer, sources, model)]
    if len(fitting) != 1:
        if layer.type in types.WITH_WEIGHTS:
            raise CannotAnswerError(
                f"Layer {layer.label} has no name, and its shape does not tell which node of the model it is. "
                "Add layer_info.txt, which lies in tempDir."
            )
        return None
    tensor = str(fitting[0].output[0])
    can_fuse = layer.type in types.WITH_WEIGHTS or layer.activation_name not in ("", "NoAct")
    while can_fuse and tensor not in model.outputs:
        readers = [node for node in model.nodes if tensor in node.input]
        if len(readers) != 1 or readers[0].op_type not in _FUSED:
            break
        tensor = readers[0].output[0]
    return tensor


def _fits(node: NodeProto, layer: TidlLayer, sources: Collection[str], model: Model) -> bool:
    shape = model.shapes.get(node.output[0])
    if not shape or prod(size or 1 for size in shape) != prod(layer.out_shape):
        return False
    if layer.type == types.CONVOLUTION and tuple(attribute(node, "kernel_shape", layer.kernel)) != layer.kernel:
        return False
    before = model.nodes_between(sources, node.output[0]) or []
    read = {name for step in before for name in step.input}
    only_carry = all(step.op_type in ("Pad", "Flatten", "Reshape", "Cast", "Identity") for step in before[:-1])
    return only_carry and read.issuperset(sources)
