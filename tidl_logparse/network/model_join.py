"""Joins a source model's nodes to what the runtime and TIDL made of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod

from tidl_grammars.files.partition import SubgraphField
from tidl_grammars.records import Entry
from tidl_logparse.findings import Finding, finding
from tidl_logparse.knowledge.layer_types import DATA
from tidl_logparse.models.model import Model, ModelNode
from tidl_logparse.network.layer import Subgraph
from tidl_logparse.network.nodes import Node
from tidl_logparse.network.requests import index_by_name, spellings
from tidl_logparse.wording import listed


class _MismatchError(Exception):
    """The model is not the one that was compiled."""


def join_model(
    entry: Entry[Model], seen: list[Node], subgraphs: list[Subgraph], fields: list[SubgraphField]
) -> tuple[list[Node], list[Finding]]:
    """One node for each of the model's. `seen` are the runtime's, which lack the folded ones."""
    model = entry.record
    nodes = [Node(it.node, it.name, it.op, in_model=it) for it in model.nodes]
    main = {it: node for it, node in zip(model.nodes, nodes, strict=True) if it.graph == 0}
    findings = list(_faults(entry))
    try:
        _check_tensors(model, subgraphs, fields)
        pairs, by_order = _pair(model, list(main), seen)
    except _MismatchError as error:
        return nodes, [*findings, finding("model-mismatch", f"The model is not this run's: {error}", entry.source)]
    if by_order and model.format == "onnx":
        findings.append(
            finding("node-order-inferred", "Offload is joined to the model's nodes by their order", entry.source)
        )
    for it, other in pairs:
        main[it].offloaded, main[it].subgraph, main[it].reason = other.offloaded, other.subgraph, other.reason
        main[it].place = other.place
    _find_layers(main, _folded(model), subgraphs)
    return nodes, findings


def _faults(entry: Entry[Model]) -> Iterator[Finding]:
    inputs = [it for it in entry.record.tensors if it.graph == 0 and it.role == "input"]
    if dynamic := [it.name for it in inputs if it.dims is None or None in it.dims]:
        yield finding("dynamic-model-shape", f"The size of input {listed(dynamic)} is not fixed", entry.source)
    if unread := entry.record.unread_weights:
        yield finding(
            "weights-not-read", f"External weights were not read: {listed(unread, 3)}", entry.source, count=len(unread)
        )


def _check_tensors(model: Model, subgraphs: list[Subgraph], fields: list[SubgraphField]) -> None:
    tensors = {it.name: it for it in model.tensors if it.graph == 0}
    ends = [name for it in fields if it.key in ("inDataNames", "outDataNames") for name in it.value.split(",") if name]
    if missing := [name for name in ends if name not in tensors]:
        raise _MismatchError(f"it has no tensor {listed(missing, 3)}")
    by_spelling = {spelling: tensor for name, tensor in tensors.items() for spelling in spellings(name)}
    layers = [layer for subgraph in subgraphs for layer in subgraph.layers if layer.name and not layer.is_output]
    named = [(layer, by_spelling[layer.name]) for layer in layers if layer.name in by_spelling]
    if len(named) * 2 < len(layers):
        raise _MismatchError(f"only {len(named)} of {len(layers)} layers have a tensor of their name in it")
    # Numeric names collide by chance, and one network is exported at several sizes.
    sized = [
        layer.out_shape.elements == prod(size or 0 for size in tensor.dims)
        for layer, tensor in named
        if tensor.dims and None not in tensor.dims and layer.out_shape.elements
    ]
    if sum(sized) * 2 < len(sized):
        raise _MismatchError(f"{len(sized) - sum(sized)} of {len(sized)} tensors have another size in it")


def _folded(model: Model) -> set[ModelNode]:
    """The nodes that onnxruntime computes ahead of time, because all their inputs are constant."""
    if model.format != "onnx":
        return set()
    constants = {it.name for it in model.tensors if it.role == "constant"}
    fixed = {it.name for it in model.tensors if it.dims is not None and None not in it.dims}
    folded = set()
    for node in model.nodes:
        known = fixed if node.op == "Shape" else ()
        if node.op != "DequantizeLinear" and all(name in constants or name in known for name in node.inputs):
            folded.add(node)
            constants.update(node.outputs)
    return folded


def _pair(model: Model, main: list[ModelNode], seen: list[Node]) -> tuple[list[tuple[ModelNode, Node]], bool]:
    """The pairs, and whether they rest on order alone."""
    numbered = [node for node in seen if node.node is not None]
    if numbered and not all(node.op for node in numbered):
        folded = _folded(model)
        kept = [it for it in main if it not in folded]
        needed = max(node.node or 0 for node in numbered) + 1
        states_count = (
            model.format == "onnx" and any(node.offloaded is False for node in numbered) and len(numbered) == needed
        )
        if needed > len(kept) or (states_count and needed != len(kept)):
            raise _MismatchError(f"it has {len(kept)} nodes to run, and the runtime counted {needed}")
        if needed == len(kept) or model.format == "tflite":
            by_number = {node.node: node for node in numbered}
            return [(it, by_number.get(at) or Node(at, offloaded=False)) for at, it in enumerate(kept)], True
        raise _MismatchError(f"it has {len(kept)} nodes to run, and the runtime's files show {needed}")
    # A nameless node goes by its first output.
    by_name = {name: it for it in main for name in (*it.outputs[:1], it.name) if name}
    by_name |= {it.name: it for it in main if it.name}
    named = [node for node in seen if node.name]
    pairs = [
        (by_name[it.name], it)
        for it in named
        if it.name in by_name and (model.format != "onnx" or it.op in (None, by_name[it.name].op))
    ]
    if len(pairs) * 2 < len(named):
        raise _MismatchError(f"only {len(pairs)} of the runtime's {len(named)} nodes are in it")
    return pairs, False


def _find_layers(nodes: dict[ModelNode, Node], folded: set[ModelNode], subgraphs: list[Subgraph]) -> None:
    """A layer is named after the last node merged into it; the nodes before reach it through their readers."""
    layers = {name: found for name, found in index_by_name(subgraphs).items() if found[1].layer_type != DATA}
    readers = defaultdict(list)
    for it, node in nodes.items():
        for name in it.inputs:
            readers[name].append(node)
    for it, node in reversed(nodes.items()):
        if node.offloaded is False or it in folded:
            continue
        own = [layers[spelling] for name in it.outputs for spelling in spellings(name) if spelling in layers]
        places: Sequence[tuple[int | None, int | None]]
        places = [(number, layer.layer) for number, layer in own if node.subgraph in (None, number)][:1]
        places = places or list({(reader.subgraph, reader.layer) for name in it.outputs for reader in readers[name]})
        if len(places) == 1 and places[0][1] is not None and node.subgraph in (None, places[0][0]):
            node.subgraph, node.layer = places[0]
            node.offloaded = True if own else node.offloaded
