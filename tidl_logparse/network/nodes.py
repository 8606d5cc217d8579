"""The source model's nodes as the runtime saw them: offloaded or not, and why."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from tidl_grammars.console.offload import RejectedNode
from tidl_grammars.files.partition import AllowedNodes, NodeCount, RuntimeNode
from tidl_grammars.records import Entry
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.inputs.source_model import ModelNode
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Kind
from tidl_logparse.knowledge.layer_types import DATA_CONVERT
from tidl_logparse.log import Log
from tidl_logparse.network.network import Network

_MOST_UNLISTED_NODES = 1_000_000
_NAMES_THE_NODE = re.compile(
    r"^Layer .{0,300}?- op type \w+, | for node \S+$| --- layer type - .*|^TIDL ALLOWLISTING .{0,200}': "
)


@dataclass(eq=False)
class Node:
    node: int | None
    name: str | None = None
    op: str | None = None
    offloaded: bool | None = None
    subgraph: int | None = None
    reason: str | None = None
    place: Entry[object] | None = None
    in_model: ModelNode | None = None
    layer: int | None = None
    readers: "list[Node]" = field(default_factory=list, repr=False)
    tensors: tuple[str, ...] = ()
    """The names that its outputs have; without the source model, those that they are likely to have."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.op, self.name))) or f"node {self.node}"


def runtime_nodes(files: RunFiles, log: Log, network: Network) -> list[Node]:
    """The nodes that the runtime's files list, and those that the log rejects."""
    allowed = next(iter(files.all(AllowedNodes)), None)
    subgraphs = {}
    if allowed:
        subgraphs = {node: number for number, members in enumerate(allowed.record.subgraphs) for node in members}
    count = max((entry.record.nodes for entry in files.all(NodeCount)), default=0)
    nodes = {number: Node(number) for number in sorted({*range(min(count, _MOST_UNLISTED_NODES)), *subgraphs})}
    for entry in files.all(RuntimeNode):
        seen = entry.record
        nodes[seen.node] = Node(seen.node, seen.name, seen.op, reason=seen.remark, place=entry)
        # The runtime calls a nameless node after its output, and PyTorch calls an output after its node.
        nodes[seen.node].tensors = (seen.name, f"{seen.name}_output_0") if seen.name else ()
    for entry in files.all(RuntimeNode):
        nodes[entry.record.node].readers = [nodes[number] for number in entry.record.readers if number in nodes]
    for number, node in nodes.items():
        node.offloaded = (number in subgraphs) if allowed else None
        node.subgraph = subgraphs.get(number)
        if node.offloaded is not False:
            node.reason = None
    find_layers(list(nodes.values()), network)
    return _with_rejections(list(nodes.values()), _rejections(log.printed(RejectedNode)))


def find_layers(nodes: list[Node], network: Network) -> None:
    """A layer is named after the last node merged into it; the nodes before that one reach it through their readers."""
    on_tidl = [node for node in nodes if node.offloaded is not False]
    named = {
        node: [layer for name in node.tensors for layer in network.named(name, as_listed=True) if not layer.is_input]
        for node in on_tidl
    }
    # Where few names match, a node would be taken into whichever layer far behind it happens to match.
    working = [layer for layer in network.layers if layer.computes and layer.type != DATA_CONVERT]
    most_match = 2 * len({layer for layers in named.values() for layer in layers}) > len(working)
    for node in reversed(on_tidl):
        layers = [layer for layer in named[node] if node.subgraph in (None, layer.subgraph)]
        place: tuple[int | None, int] | None = layers[0].key if layers else None
        if place is None and most_match:
            place = _layer_of_all_readers(node)
        if place:
            node.subgraph, node.layer = place
            if named[node]:
                node.offloaded = True


def _layer_of_all_readers(node: Node) -> tuple[int | None, int] | None:
    places = {(reader.subgraph, reader.layer) for reader in node.readers}
    if len(places) != 1:
        return None
    [(subgraph, layer)] = places
    return (subgraph, layer) if layer is not None and node.subgraph in (None, subgraph) else None


def _rejections(printed: list[Entry[RejectedNode]]) -> list[Entry[RejectedNode]]:
    """The table if there is one; a runtime may print a named node more than once."""
    chosen = [entry for entry in printed if entry.record.in_table] or printed
    return list({entry.record.name or id(entry): entry for entry in chosen}.values())


def _with_rejections(nodes: list[Node], rejections: list[Entry[RejectedNode]]) -> list[Node]:
    by_name = {node.name: node for node in nodes if node.name}
    nameless = [node for node in nodes if node.offloaded is False and not node.name]
    unmatched = [entry for entry in rejections if entry.record.name not in by_name]
    # The log and allowedNode.txt both go through the nodes in order.
    in_order = dict(zip(map(id, unmatched), nameless, strict=True)) if len(unmatched) == len(nameless) else {}
    for entry in rejections:
        rejected = entry.record
        node = by_name.get(rejected.name or "") or in_order.get(id(entry))
        if node is None and not by_name:
            node = Node(None)
            nodes.append(node)
        if node and not node.offloaded:
            node.name = rejected.name
            node.op = rejected.op or node.op
            node.offloaded = False
            node.reason = rejected.reason
            node.place = entry
    if in_order or by_name or not rejections:
        return nodes
    superseded = set(nameless)
    return [node for node in nodes if node not in superseded]


def _by_reason(nodes: list[Node]) -> dict[str, list[Node]]:
    """The commonest reason first. A reason loses the node's own name, so that equal reasons are equal."""
    by_reason = defaultdict(list)
    for node in nodes:
        if node.offloaded is False:
            by_reason[_NAMES_THE_NODE.sub("", node.reason or "").strip()].append(node)
    return dict(sorted(by_reason.items(), key=lambda item: -len(item[1])))


def by_recipe(nodes: list[Node]) -> dict[tuple[Kind, str], list[Node]]:
    """The nodes on the Arm, by their recipe and their reason."""
    groups = defaultdict(list)
    recipe = cache(catalogue.recipe)
    for reason, group in _by_reason(nodes).items():
        for node in group:
            groups[recipe(node.op, reason) or catalogue.kinds()["nodes-on-arm"], reason].append(node)
    return groups
