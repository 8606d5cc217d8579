"""The nodes on the Arm, joined to each other and to the subgraphs' inputs and outputs."""

from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.nodes import Node

Link = tuple[Layer | Node, Layer | Node]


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
