"""SiLU and HardSwish are x times gate(x). If the channels of x are scaled, the gate needs an unscaled x."""

import numpy as np
from onnx import NodeProto, helper

from tidl_logparse.rewriting.draft import Draft
from tidl_logparse.simulation.model import Array, attribute

_SIGMOID_REACH = 10
_BEYOND_THE_KNEES = 1.1
"""A hard gate must close exactly, since x can be far below zero."""
_STEPS_OF_A_WEIGHT = 128
"""The symmetric styles give the largest weight so many steps."""
_MACS_OF_UNSCALING = 2
"""For each value: the Mul that unscales it, and the Mul with the gate."""


def macs_of_opening(values: int, copy_of: NodeProto | None, draft: Draft) -> int:
    """For an x of so many values, with a copy of this layer or else with a BatchNorm."""
    return values * (1 + draft.taps(copy_of)[0].size if copy_of else _MACS_OF_UNSCALING)


def on_one_grid(scales: Array) -> Array:
    """The nearest smaller scales whose inverses are exact as the 8-bit weights of one BatchNorm."""
    steps = _STEPS_OF_A_WEIGHT * scales.min() / scales
    return np.asarray(scales * steps / np.ceil(steps.round(3)))


def behind_a_batch_norm(gate: NodeProto, scales: Array, draft: Draft) -> list[NodeProto]:
    """TIDL makes one BatchNorm layer of the Mul and the Clip. For equal bounds, it would move that layer's grid."""
    source, result = gate.input[0], _tensor_of(gate)
    slope, middle = _line_of(gate)
    reach = _SIGMOID_REACH if gate.op_type == "Sigmoid" else _BEYOND_THE_KNEES * max(middle, 1 - middle) / slope
    factors = 1 / scales.reshape(1, -1, *[1] * (draft.original.rank(source) - 2))
    unscale = draft.node("Mul", source, f"{result}/unscaled", factors)
    clip = draft.clip(unscale.output[0], f"{result}/clipped", -reach, 0.99 * reach)
    if gate.op_type == "Sigmoid":
        return [unscale, clip, helper.make_node("Sigmoid", clip.output, [result], gate.name)]
    table = helper.make_node("HardSigmoid", clip.output, [result], f"{result}/HardSigmoid", alpha=slope, beta=middle)
    return [unscale, clip, table, *_product(gate)]


def behind_a_copy(gate: NodeProto, maker: NodeProto, draft: Draft) -> list[NodeProto]:
    """The gate reads a copy of the layer that makes x. The draft must still have that layer's unscaled weights."""
    result = _tensor_of(gate)
    weights, bias = (draft.constants[name] for name in maker.input[1:])
    slope, middle = (1, 0) if gate.op_type == "Sigmoid" else _line_of(gate)
    copy = draft.layer_like(maker, f"{result}/unscaled", weights * slope, bias * slope + middle)
    if gate.op_type == "Sigmoid":
        return [copy, helper.make_node("Sigmoid", copy.output, [result], gate.name)]
    return [copy, draft.clip(copy.output[0], result, 0, 1), *_product(gate)]


def without_hard_sigmoids(draft: Draft) -> Draft:
    """A HardSigmoid becomes the Clip of the layer before it, which has finer steps and can be 16-bit."""
    draft, model = draft.copy(), draft.as_model()
    for position, node in enumerate(draft.nodes):
        maker = draft.layer_of(node.input[0]) if node.op_type == "HardSigmoid" else None
        if maker and model.sole_reader(node.input[0]):
            slope, middle = _line_of(node)
            draft.constant(maker.input[1], draft.constants[maker.input[1]] * slope)
            draft.constant(maker.input[2], draft.constants[maker.input[2]] * slope + middle)
            draft.nodes[position] = draft.clip(node.input[0], node.output[0], 0, 1)
            draft.nodes[position].name = node.name
    return draft


def _line_of(gate: NodeProto) -> tuple[float, float]:
    """A hard gate's slope, and its value at 0."""
    return (
        (1 / 6, 0.5) if gate.op_type == "HardSwish" else (attribute(gate, "alpha", 0.2), attribute(gate, "beta", 0.5))
    )


def _tensor_of(gate: NodeProto) -> str:
    return f"{gate.output[0]}/gate" if gate.op_type == "HardSwish" else str(gate.output[0])


def _product(gate: NodeProto) -> list[NodeProto]:
    """Only a HardSwish holds the Mul itself."""
    is_whole = gate.op_type == "HardSwish"
    return [helper.make_node("Mul", [gate.input[0], _tensor_of(gate)], gate.output, gate.name)] if is_whole else []
