"""The nodes that stay on the Arm: why they stay there, how much work they do, and what they are linked to."""

import re
from collections import defaultdict
from functools import cache
from math import prod

from tidl_logparse.inputs.source_model import Dims, Model, ModelNode
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Kind
from tidl_logparse.knowledge.element_types import count_elements
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.partition import Node

Link = tuple[Layer | Node, Layer | Node]

_NAMES_THE_NODE = re.compile(
    r"^Layer .{0,300}?- op type \w+, | for node \S+$| --- layer type - .*|^TIDL ALLOWLISTING .{0,200}': "
)
_SUMMED_AXES = {
    **dict.fromkeys(("Conv", "ConvTranspose", "CONV_2D"), slice(1, None)),
    "DEPTHWISE_CONV_2D": slice(1, 3),
    "FULLY_CONNECTED": slice(1, None),
}
"""The axes of the weights that one value takes part in."""
_PRODUCTS = ("Gemm", "MatMul", "BATCH_MATMUL")


def _by_reason(nodes: list[Node]) -> dict[str, list[Node]]:
    """The commonest reason first. A reason loses the node's own name, so that equal reasons are equal."""
    by_reason = defaultdict(list)
    for node in nodes:
        if node.offloaded is False:
            by_reason[_NAMES_THE_NODE.sub("", node.reason or "").strip()].append(node)
    return dict(sorted(by_reason.items(), key=lambda item: -len(item[1])))


def by_cure(nodes: list[Node]) -> dict[tuple[Kind, str], list[Node]]:
    """The nodes on the Arm, by their cure and their reason."""
    groups = defaultdict(list)
    recipe = cache(catalogue.recipe)
    for reason, group in _by_reason(nodes).items():
        for node in group:
            groups[recipe(node.op, reason) or catalogue.kinds()["nodes-on-arm"], reason].append(node)
    return groups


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


def on_the_arm(nodes: list[Node]) -> list[Node]:
    """Those of the main graph that a file numbers. A log's table of rejected nodes does not."""
    return [node for node in nodes if node.offloaded is False and node.node is not None]


def arm_links(network: Network, nodes: list[Node]) -> list[Link]:
    links: list[Link] = []
    drawn = set(on_the_arm(nodes))
    for node in nodes:
        for reader in node.readers:
            if node in drawn and reader in drawn:
                links.append((node, reader))
            elif node in drawn and reader.offloaded and (entry := _end(network, reader, node.tensors, "input")):
                links.append((node, entry))
            elif reader in drawn and node.offloaded and (result := _end(network, node, node.tensors, "output")):
                links.append((result, reader))
    return list(dict.fromkeys(links))


def _end(network: Network, inner: Node, tensors: tuple[str, ...], role: str) -> Layer | None:
    """The input or output of an offloaded node's subgraph that holds one of the tensors, or else its only one."""
    ends = [layer for layer in network.layers if layer.role == role and inner.subgraph in (None, layer.subgraph)]
    fitting = [layer for layer in ends if layer.name in tensors] or ends
    return fitting[0] if len(fitting) == 1 else None
