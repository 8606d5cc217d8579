"""The rows of `nodes`, `weights` and `tensors`."""

from collections import defaultdict
from collections.abc import Iterator
from math import prod

from tidl_logparse.facts import Facts
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.models.model import Dims, Model
from tidl_logparse.network.lifetimes import lifetimes
from tidl_logparse.tables.log_rows import place
from tidl_logparse.tables.schema import Row


def nodes(facts: Facts) -> Iterator[Row]:
    for node in facts.nodes:
        row = {**vars(node), **place(node.place)}
        if it := node.in_model:
            row |= {"op_version": it.version, "model_graph": it.graph, "inputs": it.inputs, "outputs": it.outputs}
        yield row


def weights(facts: Facts) -> Iterator[Row]:
    for it in facts.evidence.model.record.weights if facts.evidence.model else ():
        row = {**vars(it), **_size(it.dims, it.element_type), "model_graph": it.graph}
        if it.range:
            row |= {"range_min": it.range.low, "range_max": it.range.high, "channel_spread": it.range.channel_spread}
        yield row


def tensors(facts: Facts) -> Iterator[Row]:
    layouts = {
        (facts.subgraph_of(it.subgraph), entry.record.data_id): entry.record.layout
        for it in facts.story.timeline.executions
        if it.pass_kind != "search"
        for entry in it.execution.io_tensors
    }
    for subgraph in facts.subgraphs:
        for life in lifetimes(subgraph):
            layer = life.producer
            yield {
                **vars(life),
                "origin": "tidl",
                "subgraph": subgraph.number,
                "data_id": layer.data_id,
                "name": layer.name,
                "dims": layer.out_shape.dims,
                "element_type": layer.element_type,
                "layout": layouts.get((subgraph.number, layer.data_id or 0), _inner_layout(life.role)),
                "elements": layer.out_shape.elements,
                "size_bytes": layer.out_bytes(facts.assumed_bits),
                "scale": layer.scale,
                "zero_point": layer.zero_point,
            }
    if facts.evidence.model:
        yield from _model_tensors(facts.evidence.model.record)


def _inner_layout(role: str) -> str | None:
    """TIDL computes channels-first; only a network's ends can be converted."""
    return "NCHW" if role == "intermediate" else None


def _size(dims: Dims | None, element_type: str | None) -> Row:
    elements = None if dims is None or None in dims else prod(size or 0 for size in dims)
    bits = 8 if element_type == "bool" else bits_of(element_type)
    return {"elements": elements, "size_bytes": elements * bits // 8 if elements is not None and bits else None}


def _model_tensors(model: Model) -> Iterator[Row]:
    produced, read, last_node = {}, defaultdict(list), {}
    for node in model.nodes:
        last_node[node.graph] = node.node
        produced.update({(node.graph, name): node.node for name in node.outputs})
        for name in set(node.inputs):
            read[node.graph, name].append(node.node)
    for it in model.tensors:
        readers = read[it.graph, it.name]
        first = 0 if it.role == "input" else produced.get((it.graph, it.name), min(readers, default=None))
        yield {
            **vars(it),
            **_size(it.dims, it.element_type),
            "origin": "model",
            "model_graph": it.graph,
            "consumers": len(readers),
            "first_use": first,
            "last_use": last_node.get(it.graph) if it.role == "output" else max(readers, default=first),
        }
