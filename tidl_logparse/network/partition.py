"""Joins a source model's nodes to what the runtime and TIDL made of them."""

from collections import defaultdict
from dataclasses import dataclass, replace

from tidl_grammars.console.offload import Offload
from tidl_grammars.files.partition import NodeCount, SubgraphField
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.inputs.source_model import Model, ModelNode
from tidl_logparse.knowledge.element_types import count_elements
from tidl_logparse.log import Log
from tidl_logparse.network.network import Network, spellings, total
from tidl_logparse.network.nodes import Node, find_layers, runtime_nodes
from tidl_logparse.wording import listed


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
    seen = runtime_nodes(files, log, network)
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
    find_layers([node for original, node in main.items() if original not in folded], network)
    return Partition(nodes, seen, paired_by_order=by_order and model.format == "onnx")


def _check_tensors(model: Model, network: Network, fields: list[SubgraphField]) -> None:
    tensors = {tensor.name: tensor for tensor in model.tensors if tensor.graph == 0}
    lists = (field.value.split(",") for field in fields if field.key in ("inDataNames", "outDataNames"))
    if missing := [name for names in lists for name in names if name and name not in tensors]:
        raise _MismatchError(f"it has no tensor {listed(missing)}")
    by_spelling = {spelling: tensor for name, tensor in tensors.items() for spelling in spellings(name)}
    layers = [layer for layer in network.layers if layer.name and not layer.is_output]
    named = [(layer, by_spelling[layer.name]) for layer in layers if layer.name in by_spelling]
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


def _pair(model: Model, main: list[ModelNode], seen: list[Node]) -> tuple[list[tuple[ModelNode, Node]], bool]:
    """The pairs, and whether they rest on order alone."""
    numbered = {node.node: node for node in seen if node.node is not None}
    if numbered and not all(node.op for node in numbered.values()):
        folded = _folded(model)
        kept = [node for node in main if node not in folded]
        needed = max(numbered) + 1
        # TFLite's file lists only the offloaded nodes, so more may follow the last.
        if needed > len(kept) or (needed < len(kept) and model.format == "onnx"):
            raise _MismatchError(f"it has {len(kept)} nodes to run, and the runtime's files show {needed}")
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
