"""Folds a layer's nodes as TIDL does: a BatchNorm into the weights, and a ReLU or a Clip into the saturation."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from onnx import NodeProto, helper

from tidl_logparse.simulation.kernel import UNBOUNDED, to_float32
from tidl_logparse.simulation.model import Array, Model, attribute

MOVERS = frozenset({
    "Identity", "Cast", "Dropout", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Pad",
    "Gather", "DepthToSpace", "SpaceToDepth", "MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "Resize",
    "Upsample",
})  # fmt: skip
"""These operators only move or pick values, so their results are in the steps of their input."""
RESIZES = ("Resize", "Upsample")
WEIGHTS, BIAS = "tidl-logparse weights", "tidl-logparse bias"
_Affine = tuple[Array, Array]
"""A gain and an offset for each channel."""


@dataclass(eq=False)
class Linear:
    """The weights and the bias of a layer, after folding."""

    op: str
    weights: Array
    """A row for each output channel."""
    bias: Array
    lay_out: Callable[[Array], Array]
    """Turns those rows into the shape that the node takes."""
    groups: int = 1
    is_by_input: bool = False
    """Whether the model stores the weights of an inner product with a row for each input."""
    folded_input: str | None = None
    """The tensor that a convolution reads in the model, if the BatchNorm that makes that tensor was folded in."""
    has_bias: bool = True
    """False if no node gives it a bias, not even one of zeros."""
    is_faithful: bool = True
    """Whether it still computes what the model does."""

    @property
    def is_depthwise(self) -> bool:
        return self.groups == len(self.weights) > 1

    @cached_property
    def row_tops(self) -> Array:
        return np.asarray(np.abs(self.weights).max(axis=1))

    @cached_property
    def median(self) -> float:
        """TIDL takes the magnitude that is one place above the middle."""
        place = min(self.weights.size // 2 + 1, self.weights.size - 1)
        return float(np.partition(np.abs(self.weights), place, axis=None)[place])

    def inputs(self, weights: Array, bias: Array) -> dict[str, Array]:
        return {WEIGHTS: self.lay_out(weights.astype(np.float32, copy=False)), BIAS: bias.astype(np.float32)}


def fold_activation(nodes: list[NodeProto], model: Model) -> tuple[list[NodeProto], tuple[float, float]]:
    """The nodes without their closing ReLU or Clip, and the bounds of that activation."""
    nodes, (low, high) = list(nodes), UNBOUNDED
    for position, node in reversed(list(enumerate(nodes))):
        if node.op_type == "Relu":
            low = max(low, 0)
        elif node.op_type == "Clip" and all(not name or name in model.constants for name in node.input[1:]):
            given = {
                bound: model.constants.get(name) for bound, name in zip(("min", "max"), node.input[1:], strict=False)
            }
            least, most = (attribute(node, bound, given.get(bound)) for bound in ("min", "max"))
            low = low if least is None else max(low, np.asarray(least).item())
            high = high if most is None else min(high, np.asarray(most).item())
        elif node.op_type in MOVERS:
            continue
        else:
            break
        nodes[position] = skipped(node, model)
    return nodes, (low, high)


def fold_linear(
    nodes: list[NodeProto], operators: Collection[str], model: Model
) -> tuple[list[NodeProto], Linear] | None:
    """Folds the nodes into one of these operators with constant weights. The new nodes read WEIGHTS and BIAS."""
    cores = [position for position, node in enumerate(nodes) if node.op_type in operators]
    if len(cores) != 1 or (linear := _linear(nodes[cores[0]], model)) is None:
        return None
    before, core, after = nodes[: cores[0]], nodes[cores[0]], nodes[cores[0] + 1 :]
    axis = -1 if core.op_type == "MatMul" else 1
    for position, node in enumerate(after):
        if (affine := affine_of(node, axis, model)) is None:
            break
        gain, offset = affine
        linear.weights, linear.bias = linear.weights * gain[:, None], linear.bias * gain + offset
        after[position], linear.has_bias = skipped(node, model), True
    for position, node in reversed(list(enumerate(before))):
        if core.op_type == "ConvTranspose" or (affine := affine_of(node, axis, model)) is None:
            break
        if core.op_type == "Conv":
            _fold_before(linear, core, affine, model)
        else:
            gain, offset = affine
            linear.weights, linear.bias = linear.weights * gain, linear.bias + (linear.weights * offset).sum(axis=1)
        before[position], linear.has_bias = skipped(node, model), True
    if any(node.op_type not in MOVERS for node in (*before, *after)):
        return None
    return [*before, *_with_inputs(core), *after], linear


def _fold_before(linear: Linear, convolution: NodeProto, affine: _Affine, model: Model) -> None:
    """TIDL then pads the tensor before the BatchNorm, and it lays the weights out as if there were only one group."""
    rows, per_row = linear.weights.shape
    channels = model.constants[convolution.input[1]].shape[1] * linear.groups
    gain, offset = (np.broadcast_to(vector, channels) for vector in affine)
    linear.weights = linear.weights.copy()
    taps = per_row // channels
    by_channel = linear.weights.ravel()[: rows * channels * taps].reshape(rows, channels, taps)
    linear.bias = linear.bias + by_channel.sum(axis=2) @ offset
    by_channel *= gain[:, None]
    is_padded = any(attribute(convolution, "pads", ())) or b"SAME" in attribute(convolution, "auto_pad", b"")
    linear.is_faithful &= linear.groups == 1 and not (is_padded and offset.any())
    linear.folded_input = convolution.input[0]


def fold_batch_norm(nodes: list[NodeProto], axis: int, model: Model) -> tuple[list[NodeProto], Linear] | None:
    """Folds nodes that only scale and shift along an axis into one gain and one offset for each place on that axis."""
    places = [position for position, node in enumerate(nodes) if node.op_type not in MOVERS]
    # A ReLU that no layer could take in has become an Identity, and is a BatchNorm with a gain of 1.
    if not (places := places or [position for position, node in enumerate(nodes) if node.op_type == "Identity"][-1:]):
        return None
    gain, offset = np.ones(1, np.float32), np.zeros(1, np.float32)
    for node in nodes[places[0] : places[-1] + 1]:
        if node.op_type not in ("Identity", "Cast"):
            if (affine := affine_of(node, axis, model) or _pointwise(node, model)) is None:
                return None
            gain, offset = gain * affine[0], offset * affine[0] + affine[1]
    source, target = model.variables(nodes[places[0]])[0], nodes[places[-1]].output[0]
    gain, offset = np.broadcast_arrays(gain, offset)
    later_axes = max(model.rank(target) - 2, 0) if axis == 1 else 0
    model.constants[shape := f"{target} shape"] = np.array([-1] + [1] * later_axes, np.int64)
    folded = [
        helper.make_node("Reshape", [WEIGHTS, shape], ["gain"]),
        helper.make_node("Reshape", [BIAS, shape], ["offset"]),
        helper.make_node("Mul", [source, "gain"], ["scaled"]),
        helper.make_node("Add", ["scaled", "offset"], [target]),
    ]
    linear = Linear("BatchNormalization", gain[:, None], offset, lambda rows: rows)
    return [*nodes[: places[0]], *folded, *nodes[places[-1] + 1 :]], linear


def _linear(node: NodeProto, model: Model) -> Linear | None:
    parameters = [name for name in node.input[1:] if name]
    if node.input[0] in model.constants or not model.constants.keys() >= set(parameters):
        return None
    stored, *bias = (model.constants[name].astype(np.float32, copy=False) for name in parameters)
    groups, op = attribute(node, "group", 1), node.op_type
    if op == "Conv":
        rows, lay_out = stored.reshape(len(stored), -1), partial(_reshaped, stored.shape)
    elif op == "ConvTranspose":
        by_output = stored.reshape(groups, len(stored) // groups, stored.shape[1], -1).swapaxes(1, 2)
        rows, lay_out = (
            by_output.reshape(groups * stored.shape[1], -1),
            partial(_by_input, by_output.shape, stored.shape),
        )
    elif stored.ndim != 2 or attribute(node, "transA"):
        return None
    else:
        rows = (stored if attribute(node, "transB") else stored.T) * np.float32(attribute(node, "alpha", 1))
        lay_out = partial(_reshaped, rows.shape)
    offset = bias[0].ravel() * np.float32(attribute(node, "beta", 1)) if bias else np.zeros(1, np.float32)
    if len(offset) not in (1, len(rows)):
        return None
    offset = np.broadcast_to(offset, len(rows))
    is_by_input = op in ("Gemm", "MatMul") and not attribute(node, "transB")
    return Linear(op, np.ascontiguousarray(rows), offset, lay_out, groups, is_by_input, has_bias=bool(bias))


def _reshaped(shape: tuple[int, ...], rows: Array) -> Array:
    return rows.reshape(shape)


def _by_input(by_output: tuple[int, ...], shape: tuple[int, ...], rows: Array) -> Array:
    return rows.reshape(by_output).swapaxes(1, 2).reshape(shape)


def _with_inputs(core: NodeProto) -> list[NodeProto]:
    inputs = [core.input[0], WEIGHTS, BIAS]
    if core.op_type == "Gemm":
        return [helper.make_node("Gemm", inputs, core.output, transB=1)]
    if core.op_type == "MatMul":
        return [
            helper.make_node("Transpose", [WEIGHTS], [f"{WEIGHTS} by input"]),
            helper.make_node("MatMul", [core.input[0], f"{WEIGHTS} by input"], [f"{WEIGHTS} applied"]),
            helper.make_node("Add", [f"{WEIGHTS} applied", BIAS], core.output),
        ]
    convolution = helper.make_node(core.op_type, inputs, core.output)
    convolution.attribute.extend(core.attribute)
    return [convolution]


def affine_of(node: NodeProto, axis: int, model: Model) -> _Affine | None:
    """The gain and the offset of a node that only scales and shifts along an axis."""
    constants = [model.constants[name].astype(np.float32) for name in node.input if name in model.constants]
    if node.op_type == "BatchNormalization" and len(constants) == 4 and axis == 1:
        # In double precision, as in TIDL, since whether a Clip clips can hang on the last digit.
        scale, bias, mean, variance = (constant.astype(np.float64) for constant in constants)
        gain = scale / np.sqrt(variance + to_float32(attribute(node, "epsilon", 1e-5)))
        return gain.astype(np.float32), (bias - mean * gain).astype(np.float32)
    if node.op_type == "Neg":
        return -np.ones(1, np.float32), np.zeros(1, np.float32)
    if node.op_type not in ("Add", "Sub", "Mul", "Div") or len(constants) != 1:
        return None
    vector = constants[0].ravel()
    shape = (1,) * (model.rank(node.output[0]) - constants[0].ndim) + constants[0].shape
    is_reversed = node.input[0] in model.constants
    if shape[axis % len(shape)] != len(vector) or (node.op_type == "Div" and is_reversed):
        return None
    if node.op_type == "Sub" and is_reversed:
        return -np.ones_like(vector), vector
    if node.op_type in ("Add", "Sub"):
        return np.ones_like(vector), vector if node.op_type == "Add" else -vector
    return vector if node.op_type == "Mul" else 1 / vector, np.zeros_like(vector)


def _pointwise(node: NodeProto, model: Model) -> _Affine | None:
    """TIDL makes a BatchNorm layer of a depthwise 1×1 convolution."""
    linear = _linear(node, model) if node.op_type == "Conv" else None
    return (linear.weights[:, 0], linear.bias) if linear and linear.weights.shape == (linear.groups, 1) else None


def skipped(node: NodeProto, model: Model) -> NodeProto:
    return helper.make_node("Identity", model.variables(node)[:1], node.output[:1])
