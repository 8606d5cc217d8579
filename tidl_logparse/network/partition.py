"""Which of a model's nodes run on TIDL and which on the Arm, from the runtime's files, its log and the model."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from tidl_grammars.console.offload import Offload, RejectedNode
from tidl_grammars.files.partition import AllowedNodes, NodeCount, RuntimeNode, SubgraphField
from tidl_grammars.records import Entry
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.inputs.source_model import Model, ModelNode
from tidl_logparse.knowledge.element_types import count_elements
from tidl_logparse.knowledge.layer_types import DATA_CONVERT
from tidl_logparse.log import Log
from tidl_logparse.network.network import Network, spellings, total
from tidl_logparse.wording import listed

_MOST_UNLISTED_NODES = 1_000_000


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


class _MismatchError(Exception):
    """The model is not the one that was compiled."""


@dataclass(frozen=True)
class Partition:
    """Which of the model's nodes run on TIDL, and which on the Arm."""

    nodes: list[Node]
    """The source model's nodes, if that was read; else the runtime's."""
    runtime_nodes: list[Node]
    """These lack the nodes that were folded away."""
    mismatch: str | None = None
    """Why the source model cannot be the one that was compiled."""
    paired_by_order: bool = False
    on_tidl: int | None = None
    on_arm: int | None = None
    """The numbers of nodes, which a log may give without the nodes themselves."""

    @property
    def with_offload(self) -> list[Node]:
        """The model's nodes, unless they could not be joined to the runtime's."""
        return self.nodes if any(node.offloaded is False for node in self.nodes) else self.runtime_nodes


def find_partition(files: RunFiles, log: Log, network: Network) -> Partition:
    partition = _joined(files, log, network)
    on_tidl, on_arm = _counts_in_the_log(log)
    in_runtime = [node.offloaded for node in partition.runtime_nodes if node.offloaded is not None]
    if any(in_runtime):
        in_model = [node.offloaded for node in partition.nodes if node.offloaded is not None and node.in_model]
        on_tidl = sum(in_runtime)
        if sum(in_model) == on_tidl:
            on_arm = in_model.count(False)
        elif files.all(NodeCount):
            on_arm = in_runtime.count(False)
    return replace(partition, on_tidl=on_tidl, on_arm=on_arm)


def _counts_in_the_log(log: Log) -> tuple[int | None, int | None]:
    if (offload := log.offload) is None:
        return None, None
    if offload.on_arm is not None or offload.offloaded is None:
        return offload.offloaded, offload.on_arm
    totals = (total((entry.record.offloaded, entry.record.on_arm)) for entry in log.printed(Offload))
    return offload.offloaded, next((max(nodes - offload.offloaded, 0) for nodes in totals if nodes is not None), None)


def _joined(files: RunFiles, log: Log, network: Network) -> Partition:
    seen = _runtime_nodes(files, log, network)
    if files.model is None:
        return Partition(seen, seen)
    model = files.model.record
    nodes = [Node(node.node, node.name, node.op, in_model=node) for node in model.nodes]
    main = {original: node for original, node in zip(model.nodes, nodes, strict=True) if original.graph == 0}
    try:
        _check_tensors(model, network, [entry.record for entry in files.all(SubgraphField)])
        pairs, by_order = _pair(model, list(main), seen)
    except _MismatchError as error:
        return Partition(nodes, seen, mismatch=str(error))
    for original, in_runtime in pairs:
        node = main[original]
        node.offloaded = in_runtime.offloaded
        node.subgraph = in_runtime.subgraph
        node.reason = in_runtime.reason
        node.place = in_runtime.place
    readers = defaultdict(list)
    for original, node in main.items():
        for name in original.inputs:
            readers[name].append(node)
    for original, node in main.items():
        node.tensors = original.outputs
        node.readers = [reader for name in original.outputs for reader in readers[name]]
    folded = _folded(model)
    _find_layers([node for original, node in main.items() if original not in folded], network)
    return Partition(nodes, seen, paired_by_order=by_order and model.format == "onnx")


def _check_tensors(model: Model, network: Network, fields: list[SubgraphField]) -> None:
    tensors = {tensor.name: tensor for tensor in model.tensors if tensor.graph == 0}
    lists = (field.value.split(",") for field in fields if field.key in ("inDataNames", "outDataNames"))
    if missing := [name for names in lists for name in names if name and name not in tensors]:
        raise _MismatchError(f"it has no tensor {listed(missing)}")
    by_spelling = {spelling: tensor for name, tensor in tensors.items() for spelling in spellings(name)}
    layers = [layer for layer in network.layers if layer.name and not layer.is_output]
    named = [(layer, by_spelling[layer.name]) for layer in layers if layer.name in by_spelling]
    # TIDL names the layers that it adds after a tensor nearby, with a number.
    layers = [layer for layer in layers if layer.name in by_spelling or not re.search(r"__\d+$", layer.name or "")]
    if len(named) * 2 < len(layers):
        raise _MismatchError(f"only {len(named)} of {len(layers)} layers have a tensor of their name in it")
    # Numeric names collide by chance, and one network is exported at several sizes.
    sizes = [(layer.out_shape.elements, count_elements(tensor.dims or None)) for layer, tensor in named]
    same = [compiled == original for compiled, original in sizes if compiled and original is not None]
    if sum(same) * 2 < len(same):
        raise _MismatchError(f"{len(same) - sum(same)} of {len(same)} tensors have another size in it")


def _folded(model: Model) -> set[ModelNode]:
    """The nodes that onnxruntime computes ahead of time, because all their inputs are constant."""
    if model.format != "onnx":
        return set()
    constants = {tensor.name for tensor in model.tensors if tensor.role == "constant"}
    fixed = {tensor.name for tensor in model.tensors if count_elements(tensor.dims) is not None}
    folded = set()
    for node in model.nodes:
        known = fixed if node.op == "Shape" else ()
        if node.op != "DequantizeLinear" and all(name in constants or name in known for name in node.inputs):
            folded.add(node)
            constants.update(node.outputs)
    return folded


def _optimised(nodes: list[ModelNode], model: Model) -> list[ModelNode]:
    """The nodes that are left when onnxruntime has removed each Identity, and fused BatchNorms into convolutions."""
    readers = Counter(name for node in model.nodes for name in node.inputs)
    fusing = {node.outputs[0] for node in nodes if node.op == "Conv" and readers[node.outputs[0]] == 1}
    kept = []
    for node in nodes:
        is_idle = node.op in ("Identity", "Dropout")
        if node.inputs[:1] and node.inputs[0] in fusing and (is_idle or node.op == "BatchNormalization"):
            fusing.update(name for name in node.outputs if readers[name] == 1)
        elif not is_idle:
            kept.append(node)
    return kept


def _pair(model: Model, main: list[ModelNode], seen: list[Node]) -> tuple[list[tuple[ModelNode, Node]], bool]:
    """The pairs, and whether they rest on order alone."""
    numbered = {node.node: node for node in seen if node.node is not None}
    if numbered and not all(node.op for node in numbered.values()):
        folded = _folded(model)
        kept = [node for node in main if node not in folded]
        needed = max(numbered) + 1
        if needed < len(kept) and model.format == "onnx":
            kept = _optimised(kept, model)
        # TFLite's file lists only the offloaded nodes, so more may follow the last.
        if needed > len(kept):
            raise _MismatchError(f"it has {len(kept)} nodes to run, and the runtime's files show {needed}")
        if needed < len(kept) and model.format == "onnx":
            return [], False  # onnxruntime has further optimisations, so the order tells nothing
        return [(node, numbered.get(number) or Node(number, offloaded=False)) for number, node in enumerate(kept)], True
    # A nameless node goes by its first output.
    by_name = {name: node for node in main for name in node.outputs[:1]} | {node.name: node for node in main}
    named = [node for node in seen if node.name]
    pairs = [
        (by_name[node.name], node)
        for node in named
        if node.name in by_name and (model.format != "onnx" or node.op in (None, by_name[node.name].op))
    ]
    if len(pairs) * 2 < len(named):
        raise _MismatchError(f"only {len(pairs)} of the runtime's {len(named)} nodes are in it")
    return pairs, False


def _runtime_nodes(files: RunFiles, log: Log, network: Network) -> list[Node]:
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
    _find_layers(list(nodes.values()), network)
    return _with_rejections(list(nodes.values()), _rejections(log.printed(RejectedNode)))


def _find_layers(nodes: list[Node], network: Network) -> None:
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
