"""Finds the traps of knowledge/traps.toml in a model."""

from collections import Counter
from collections.abc import Callable, Iterator
from math import prod

from onnx import NodeProto

from tidl_logparse.knowledge.traps import OPERATORS, Trap, trap
from tidl_logparse.simulation.folding import MOVERS, affine_of, fold_linear
from tidl_logparse.simulation.geometry import leading_padding, needed_padding, with_its_pad
from tidl_logparse.simulation.model import INVERTED, Model, attribute

_MAX_POOLED_VALUES = 1024


def find_traps(model: Model) -> Iterator[tuple[str, Trap]]:
    """Each with its node or its tensor. TIDL never sees the nodes that only compute shapes and constants."""
    stated = Counter(value.name for value in model.proto.graph.value_info)
    yield from ((name, trap("shape-stated-twice")) for name, count in stated.items() if count > 1)
    static = set(model.constants)
    for node in model.nodes:
        if node.op_type in ("Shape", "Size") or static.issuperset(filter(None, node.input)):
            static.update(node.output)
            continue
        if node.output[0].endswith(INVERTED):
            continue  # our own part of a Sub or a Div
        for code, is_met in _TESTS.items():
            if is_met(node, model):
                yield f"{node.op_type} {node.name or node.output[0]}", trap(code)


def _sizes(tensor: str, model: Model) -> list[int]:
    return [size or 1 for size in model.shapes.get(tensor, ())]


def _axes(node: NodeProto, position: int, model: Model) -> list[int]:
    """Newer opsets give the axes as an input."""
    given = model.constants.get(node.input[position]) if len(node.input) > position else None
    axes = attribute(node, "axes", []) if given is None else given
    return sorted(int(axis) % model.rank(node.input[0]) for axis in axes)


def _large_max_pool(node: NodeProto, _: Model) -> bool:
    return node.op_type == "MaxPool" and max(attribute(node, "kernel_shape")) > 3


def _softmax_over_channels(node: NodeProto, model: Model) -> bool:
    behind_the_axis = _sizes(node.input[0], model)[attribute(node, "axis", -1) :][1:]
    return node.op_type == "Softmax" and len(behind_the_axis) > 1 and prod(behind_the_axis) > 1


def _constant_first(node: NodeProto, model: Model) -> bool:
    return node.op_type in ("Sub", "Div") and node.input[0] in model.constants and not affine_of(node, 1, model)


def _boxes_with_scores(node: NodeProto, model: Model) -> bool:
    """Boxes in pixels are multiplied by their strides."""
    if node.op_type != "Concat" or node.output[0] not in model.outputs:
        return False
    makers = [_maker(name, model) for name in node.input]
    factors = (
        model.constants.get(name) for maker in makers if maker and maker.op_type == "Mul" for name in maker.input
    )
    has_boxes = any(factor is not None and factor.max() >= 8 for factor in factors)
    return has_boxes and any(maker and maker.op_type == "Sigmoid" for maker in makers)


def _maker(tensor: str, model: Model) -> NodeProto | None:
    node = model.maker(tensor)
    return _maker(node.input[0], model) if node and node.op_type in MOVERS else node


def _large_global_pool(node: NodeProto, model: Model) -> bool:
    return node.op_type == "GlobalAveragePool" and prod(_sizes(node.input[0], model)[2:]) > _MAX_POOLED_VALUES


def _mean_over_the_image(node: NodeProto, model: Model) -> bool:
    return node.op_type == "ReduceMean" and _axes(node, 1, model) == [2, 3]


def _slice_over_two_axes(node: NodeProto, model: Model) -> bool:
    return node.op_type == "Slice" and len(_axes(node, 3, model)) > 1


def _harmful_fold(node: NodeProto, model: Model) -> bool:
    if node.op_type != "Conv":
        return False
    chain = [node]
    while (maker := model.maker(model.variables(chain[0])[0])) and model.sole_reader(maker.output[0]):
        if not affine_of(maker, 1, model):
            # These nodes go into the convolution before them.
            chain = [node] if maker.op_type in ("Conv", "ConvTranspose") else chain
            break
        chain.insert(0, maker)
    folded = fold_linear(chain, ("Conv",), model) if len(chain) > 1 else None
    return bool(folded and not folded[1].is_faithful)


def _shifted_window(node: NodeProto, model: Model) -> bool:
    """TIDL puts the larger half of the needed padding first, unless the node's own padding is larger at the end."""
    if node.op_type != "Conv" or model.rank(node.output[0]) != 4 or max(attribute(node, "strides", [1])) == 1:
        return False
    nodes = with_its_pad(node, model)
    top, left, bottom, right = attribute(node, "pads", [0] * 4)
    ends_with_more = (top < bottom and left < right) or attribute(node, "auto_pad") == b"SAME_UPPER"
    return bool((leading_padding(nodes, model) != (needed_padding(nodes, model) + (not ends_with_more)) // 2).any())


def _aligned_corners(node: NodeProto, _: Model) -> bool:
    return node.op_type == "Resize" and attribute(node, "coordinate_transformation_mode") == b"align_corners"


def _unknown_operator(node: NodeProto, _: Model) -> bool:
    return node.op_type not in OPERATORS


_TESTS: dict[str, Callable[[NodeProto, Model], bool]] = {
    test.__name__.strip("_").replace("_", "-"): test
    for test in (
        _large_max_pool, _softmax_over_channels, _constant_first, _boxes_with_scores, _large_global_pool,
        _mean_over_the_image, _slice_over_two_axes, _harmful_fold, _shifted_window, _aligned_corners,
        _unknown_operator,
    )
}  # fmt: skip
