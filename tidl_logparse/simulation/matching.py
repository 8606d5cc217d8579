"""Says which nodes of the model one of TIDL's layers stands for, where the layer's name does not."""

from collections.abc import Collection, Iterator
from math import prod

from onnx import NodeProto

from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.simulation.description import TidlLayer
from tidl_logparse.simulation.folding import RESIZES, affine_of
from tidl_logparse.simulation.model import UNBIASED, Model, attribute

_FIRST_OPERATORS = {
    types.CONVOLUTION: ("Conv",),
    types.DECONVOLUTION: ("ConvTranspose",),
    types.INNER_PRODUCT: ("Gemm", "MatMul", "Conv", "Mul"),
    types.POOLING: ("MaxPool", "AveragePool", "GlobalAveragePool", "ReduceMean"),
    types.ELTWISE: ("Add", "Sum", "Mul"),
    types.CONCAT: ("Concat",),
    types.RESIZE: RESIZES,
    types.BATCH_NORM: (
        "BatchNormalization",
        "Relu",
        "Clip",
        "Sigmoid",
        "HardSigmoid",
        "LeakyRelu",
        "Tanh",
        "Neg",
        "Reciprocal",
    ),
    types.LAYER_NORM: ("LayerNormalization",),
    types.SOFTMAX: ("Softmax",),
}
_CARRYING = ("Pad", "Flatten", "Reshape", "Cast", "Identity")


def tensor_of(layer: TidlLayer, sources: Collection[str], model: Model) -> str | None:
    """The tensor that the layer makes, if only one node that reads its sources has its operator and its shape."""
    operators = _FIRST_OPERATORS.get(layer.type, ())
    candidates = {id(node): node for source in sources for node in _readers(source, model)}.values()
    fitting = [node for node in candidates if node.op_type in operators and _fits(node, layer, sources, model)]
    if len(fitting) != 1:
        return None
    fused = ["BatchNormalization", "Identity"] if layer.type in types.WITH_WEIGHTS else []
    fused += ["Add"] if layer.type == types.INNER_PRODUCT and fitting[0].op_type in ("MatMul", "Mul") else []
    fused += [] if layer.activation_name in ("", "NoAct") else ["Relu", "Clip"]
    fused += ["Mul"] if layer.activation_name == "SiLU" else []
    tensor = str(fitting[0].output[0])
    if layer.type == types.CONVOLUTION or fitting[0].op_type == "Gemm":
        tensor = tensor.removesuffix(UNBIASED)
    while (reader := model.sole_reader(tensor)) and (
        reader.op_type in fused or (layer.type in types.WITH_KERNEL and affine_of(reader, 1, model))
    ):
        tensor = reader.output[0]
    return tensor


def _readers(tensor: str, model: Model) -> Iterator[NodeProto]:
    for node in model.readers[tensor]:
        yield from _readers(node.output[0], model) if node.op_type in _CARRYING else [node]


def _fits(node: NodeProto, layer: TidlLayer, sources: Collection[str], model: Model) -> bool:
    shape = model.shapes.get(node.output[0])
    if not shape or prod(size or 1 for size in shape) != prod(layer.out_shape):
        return False
    if layer.type == types.CONVOLUTION and tuple(attribute(node, "kernel_shape", layer.kernel)) != layer.kernel:
        return False
    nodes = model.nodes_between(sources, node.output[0]) or []
    read = {name for earlier in nodes for name in earlier.input}
    return all(earlier.op_type in _CARRYING for earlier in nodes[:-1]) and read.issuperset(sources)
