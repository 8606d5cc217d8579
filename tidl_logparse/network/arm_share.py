"""How much of a model's work stays on the Arm."""

from math import prod

from tidl_logparse.inputs.source_model import Dims, Model, ModelNode
from tidl_logparse.knowledge.element_types import count_elements
from tidl_logparse.network.nodes import Node

_SUMMED_AXES = {
    **dict.fromkeys(("Conv", "ConvTranspose", "CONV_2D"), slice(1, None)),
    "DEPTHWISE_CONV_2D": slice(1, 3),
    "FULLY_CONNECTED": slice(1, None),
}
"""The axes of the weights that one value takes part in."""
_PRODUCTS = ("Gemm", "MatMul", "BATCH_MATMUL")


def share_of_macs_on_the_arm(model: Model, nodes: list[Node]) -> float | None:
    """Of the convolutions and matrix products. None unless the place and the shapes of each are known."""
    shapes = {tensor.name: tensor.dims for tensor in model.tensors if tensor.graph == 0}
    macs = {True: 0, False: 0}
    for node in nodes:
        if node.in_model and node.in_model.graph == 0 and (node.op in _SUMMED_AXES or node.op in _PRODUCTS):
            if node.offloaded is None or (count := _macs(node.in_model, shapes)) is None:
                return None
            macs[node.offloaded] += count
    return macs[False] / sum(macs.values()) if any(macs.values()) else None


def _macs(node: ModelNode, shapes: dict[str, Dims | None]) -> int | None:
    if len(node.inputs) < 2 or not node.outputs:
        return None
    source, weights, result = (shapes.get(name) for name in (*node.inputs[:2], node.outputs[0]))
    values = count_elements(source if node.op == "ConvTranspose" else result)
    summed = (source or ())[-1:] if node.op in _PRODUCTS else (weights or ())[_SUMMED_AXES[node.op]]
    return values * prod(filter(None, summed)) if values and summed and all(summed) else None
