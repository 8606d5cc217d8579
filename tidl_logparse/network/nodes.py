"""The source model's nodes as the runtime saw them: offloaded or not, and why."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tidl_grammars.console.offload import RejectedNode
from tidl_grammars.files.partition import AllowedNodes, NodeCount, RuntimeNode
from tidl_grammars.records import Entry
from tidl_logparse.compilation import Compilation
from tidl_logparse.inputs.source_model import ModelNode
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.wording import counted, listed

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

    def __str__(self) -> str:
        return " ".join(filter(None, (self.op, self.name))) or f"node {self.node}"


def runtime_nodes(compilation: Compilation) -> list[Node]:
    """The nodes that the runtime's files list, and those that the log rejects."""
    files = compilation.files
    allowed = next(iter(files.all(AllowedNodes)), None)
    subgraphs = {node: at for at, nodes in enumerate(allowed.record.subgraphs) for node in nodes} if allowed else {}
    count = max((entry.record.nodes for entry in files.all(NodeCount)), default=0)
    nodes = {number: Node(number) for number in sorted({*range(min(count, _MOST_UNLISTED_NODES)), *subgraphs})}
    for entry in files.all(RuntimeNode):
        seen = entry.record
        nodes[seen.node] = Node(seen.node, seen.name, seen.op, reason=seen.remark, place=entry)
    for number, node in nodes.items():
        node.offloaded, node.subgraph = number in subgraphs if allowed else None, subgraphs.get(number)
        node.reason = node.reason if node.offloaded is False else None
    return _with_rejections(list(nodes.values()), _rejections(compilation.printed(RejectedNode)))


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
            nodes.append(node := Node(None))
        if node and not node.offloaded:
            node.name, node.op, node.offloaded = rejected.name, rejected.op or node.op, False
            node.reason, node.place = rejected.reason, entry
    superseded = set() if in_order or by_name or not rejections else set(nameless)
    return [node for node in nodes if node not in superseded]


def on_arm_by_reason(nodes: list[Node]) -> dict[str, list[Node]]:
    """The commonest reason first. A reason loses the node's own name, so that equal reasons are equal."""
    by_reason = defaultdict(list)
    for node in nodes:
        if node.offloaded is False:
            by_reason[_NAMES_THE_NODE.sub("", node.reason or "").strip()].append(node)
    return dict(sorted(by_reason.items(), key=lambda item: -len(item[1])))


def check_nodes(nodes: list[Node]) -> Iterator[Finding]:
    """One finding for each reason to stay on the Arm."""
    for reason, group in on_arm_by_reason(nodes).items():
        known = catalogue.classify(reason)
        code = known.code if known and known.severity == "warning" and not known.generic else "nodes-on-arm"
        message = f"{counted(len(group), 'node')} on the Arm: {reason or 'no file gives the reason'} ({listed(group)})"
        yield Finding.of(code, message, group[0].place, len(group))
