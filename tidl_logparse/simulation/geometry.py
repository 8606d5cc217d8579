"""Where TIDL's layers read other places of a tensor than the model's nodes do, or make several layers of one node.

A shifted window hardly changes a tensor's range, so no check against the ranges would notice it.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, helper

from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.traps import trap
from tidl_logparse.simulation.description import TidlLayer
from tidl_logparse.simulation.folding import RESIZES, skipped
from tidl_logparse.simulation.model import Array, Model, attribute

_WINDOWS = ("Conv", "MaxPool", "AveragePool")


class Stage(NamedTuple):
    layer: TidlLayer
    nodes: list[NodeProto]
    """Each stage but the last ends in a tensor that the model lacks."""
    rewriting: str | None = None
    """How its result differs from the model's, even in float."""


def in_stages(layers: Sequence[TidlLayer], nodes: list[NodeProto], model: Model) -> list[Stage] | None:
    """The nodes that each of these successive layers computes; or None if that is not known."""
    kinds, operators = [layer.type for layer in layers], {node.op_type for node in nodes}
    if set(kinds) == {types.RESIZE} and not operators.isdisjoint(RESIZES):
        return _resized(layers, nodes, model)
    if kinds == [types.CONVOLUTION, types.CROP] and "Conv" in operators:
        return _cropped(layers[0], layers[1], nodes, model)
    if kinds == [types.RESIZE, types.CONVOLUTION] and "ConvTranspose" in operators:
        return _spread(layers[0], layers[1], nodes, model)
    if len(layers) > 1:
        return None
    [layer] = layers
    if len(layer.kernel) == 2 and not layer.is_global_pooling and not operators.isdisjoint(_WINDOWS):
        return _windowed(layer, nodes, model)
    return [Stage(layer, nodes)]


def with_its_pad(node: NodeProto, model: Model) -> list[NodeProto]:
    maker = model.maker(node.input[0])
    return [maker, node] if maker and maker.op_type == "Pad" and len(model.variables(maker)) == 1 else [node]


def leading_padding(nodes: Sequence[NodeProto], model: Model) -> Array:
    """The rows above the picture and the columns to its left that the last node sees, with those of any Pad."""
    *before, node = nodes
    padding = np.array(attribute(node, "pads", (0, 0))[:2])
    if (side := attribute(node, "auto_pad", b"")).startswith(b"SAME"):
        padding = (needed_padding([node], model) + (side == b"SAME_LOWER")) // 2
    for pad in (earlier for earlier in before if earlier.op_type == "Pad"):
        widths = attribute(pad, "pads") or model.constants[pad.input[1]]
        padding += widths[len(widths) // 2 - 2 : len(widths) // 2]
    return padding


def needed_padding(nodes: Sequence[NodeProto], model: Model) -> Array:
    """On both sides together, for the windows of the last node to fit on the tensor before any Pad."""
    node = nodes[-1]
    covered = _covered(node, _kernel(node, model), model.shapes[node.output[0]][-2:])
    return np.asarray(np.maximum(covered - _unpadded_size(nodes, model), 0))


def _unpadded_size(nodes: Sequence[NodeProto], model: Model) -> tuple[int | None, ...]:
    first = next((node for node in nodes if node.op_type == "Pad"), nodes[-1])
    return model.shapes[first.input[0]][-2:]


def _kernel(node: NodeProto, model: Model) -> tuple[int, ...]:
    return tuple(attribute(node, "kernel_shape") or model.constants[node.input[1]].shape[2:])


def _covered(node: NodeProto, kernel: Sequence[int], counts: Sequence[int | None]) -> Array:
    """The height and the width that so many windows cover."""
    reach = np.subtract(kernel, 1) * attribute(node, "dilations", 1) + 1
    return np.asarray((np.array(counts) - 1) * attribute(node, "strides", 1) + reach)


def _windowed(layer: TidlLayer, nodes: list[NodeProto], model: Model) -> list[Stage] | None:
    """TIDL takes a Pad into the layer, and derives the padding of a strided layer anew."""
    before, node, after = _around(nodes, _WINDOWS)
    kernel = _kernel(node, model)
    if len(kernel) != 2 or (node.op_type == "Conv" and layer.stride == (1, 1)):
        return [Stage(layer, nodes)]
    if layer.inputs[0].out_shape[-2:] != _unpadded_size([*before, node], model):
        return None
    own = leading_padding([*before, node], model)
    if node.op_type == "Conv" and (kernel, layer.kernel) == ((2, 2), (3, 3)):
        grown = np.pad(model.constants[node.input[1]], ((0, 0), (0, 0), (1, 0), (1, 0)))
        node, own = _like(node, [node.input[0], _constant(model, node, "weights", grown), *node.input[2:]]), own + 1
    padding = layer.padding or tuple(own.tolist())
    unpadded = [skipped(earlier, model) if earlier.op_type == "Pad" else earlier for earlier in before]
    rewriting = str(trap("shifted-window")) if (own != padding).any() else None
    return [Stage(layer, [*unpadded, _with_window(node, layer, padding), *after], rewriting)]


def _with_window(node: NodeProto, layer: TidlLayer, leading: Sequence[int]) -> NodeProto:
    sizes, counts = layer.inputs[0].out_shape[-2:], layer.out_shape[-2:]
    trailing = np.maximum(_covered(node, layer.kernel, counts) - sizes - leading, 0)
    return _like(node, node.input, kernel_shape=layer.kernel, pads=[*leading, *trailing.tolist()], auto_pad=None)


def _cropped(convolution: TidlLayer, crop: TidlLayer, nodes: list[NodeProto], model: Model) -> list[Stage]:
    """TIDL pads a convolution that has no padding, and cuts the border off. That border counts in the range."""
    before, node, after = _around(nodes, ("Conv",))
    leading = (_covered(node, convolution.kernel, (1, 1)) - 1) // 2
    starts, tensor = leading - leading_padding([node], model), nodes[-1].output[0]
    whole = helper.make_node("Identity", [tensor], [f"{tensor} with a border"])
    bounds = {"starts": starts.tolist(), "ends": (starts + crop.out_shape[-2:]).tolist(), "axes": [2, 3]}
    if model.opset < 10:
        cut = helper.make_node("Slice", whole.output, [tensor], **bounds)
    else:
        names = [_constant(model, node, name, np.array(values, np.int64)) for name, values in bounds.items()]
        cut = helper.make_node("Slice", [*whole.output, *names], [tensor])
    padded = _with_window(node, convolution, leading.tolist())
    return [Stage(convolution, [*before, padded, *after, whole]), Stage(crop, [cut])]


def _spread(resize: TidlLayer, convolution: TidlLayer, nodes: list[NodeProto], model: Model) -> list[Stage] | None:
    """TIDL makes a 3×3 deconvolution with a stride of 2 from zeros between the values, and a convolution."""
    before, node, after = _around(nodes, ("ConvTranspose",))
    source, weights = node.input[0], model.constants[node.input[1]]
    if model.opset < 11 or attribute(node, "group", 1) > 1 or convolution.kernel != (3, 3):
        return None
    # The values come first in each block of four, unless the deconvolution has no padding at the top and the left.
    widths = np.zeros(8, np.int64)
    widths[5 if any(attribute(node, "pads", ())[:2]) else 1] = 3 * len(weights)
    deep = helper.make_node("Pad", [source, _constant(model, node, "zeros", widths)], [f"{source} with zeros"])
    spread = helper.make_node("DepthToSpace", deep.output, [f"{source} spread"], blocksize=2)
    turned = _constant(model, node, "weights", np.flip(weights, (2, 3)).swapaxes(0, 1).copy())
    convolve = helper.make_node("Conv", [*spread.output, turned, *node.input[2:]], node.output, pads=[1] * 4)
    return [Stage(resize, [*before, deep, spread]), Stage(convolution, [convolve, *after])]


def _resized(layers: Sequence[TidlLayer], nodes: list[NodeProto], model: Model) -> list[Stage]:
    """TIDL has one way of placing the samples for each mode, and it enlarges more than four times in stages."""
    before, node, after = _around(nodes, RESIZES)
    interpolates, rewriting = attribute(node, "mode", b"nearest") != b"nearest", None
    if attribute(node, "coordinate_transformation_mode") == b"align_corners":
        placing = "half_pixel" if interpolates else "asymmetric"
        node = _like(node, node.input, coordinate_transformation_mode=placing, nearest_mode="floor")
        rewriting = str(trap("aligned-corners"))
    if len(layers) == 1:
        return [Stage(layers[0], [*before, node, *after], rewriting)]
    # Up to opset 12, a Resize must have a region, even an empty one.
    region = [_constant(model, node, "region", np.zeros(0, np.float32))] if len(node.input) > 2 else []
    tensors = [node.input[0], *(f"{node.output[0]} {stage}" for stage in range(1, len(layers))), node.output[0]]
    steps = []
    for layer, (source, target) in zip(layers, pairwise(tensors), strict=True):
        ratios = np.array([1, 1, *np.divide(layer.out_shape[-2:], layer.inputs[0].out_shape[-2:])], np.float32)
        steps.append([_like(node, [source, *region, _constant(model, node, f"ratios {layer.label}", ratios)], target)])
    steps[0], steps[-1] = before + steps[0], steps[-1] + after
    if interpolates:
        rewriting = rewriting or "TIDL enlarges more than 4 times in stages, which changes the result"
    return [*map(Stage, layers[:-1], steps), Stage(layers[-1], steps[-1], rewriting)]


def _around(nodes: list[NodeProto], operators: Sequence[str]) -> tuple[list[NodeProto], NodeProto, list[NodeProto]]:
    position = next(position for position, node in enumerate(nodes) if node.op_type in operators)
    return nodes[:position], nodes[position], nodes[position + 1 :]


def _like(node: NodeProto, inputs: Sequence[str], output: str | None = None, **changes: Any) -> NodeProto:
    """An attribute that is changed to None is dropped."""
    new = helper.make_node(node.op_type, inputs, [output or node.output[0]], **changes)
    new.attribute.extend(entry for entry in node.attribute if entry.name not in changes)
    return new


def _constant(model: Model, node: NodeProto, role: str, values: Array) -> str:
    model.constants[name := f"{node.output[0]} {role}"] = values
    return name
