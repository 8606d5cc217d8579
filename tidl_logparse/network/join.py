"""One list of layers for each subgraph, joined by id from the layer table and the artifact files."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from tidl_grammars.console.io_tensors import IoTensor
from tidl_grammars.console.layer_table import NAME_BYTES, LayerTable
from tidl_grammars.console.layer_trace import TensorTrace
from tidl_grammars.files.bufinfo import LayerBuffers
from tidl_grammars.files.graph_file import GraphNode
from tidl_grammars.files.layer_info import LayerName
from tidl_grammars.files.perfsim import LayerCost, PerfSimFigure
from tidl_grammars.records import Entry
from tidl_logparse.findings import Finding, finding, finding_at
from tidl_logparse.knowledge import element_types, layer_types
from tidl_logparse.network.layer import Layer, Shape, Subgraph, shape_of
from tidl_logparse.network.parts import Parts

Described = TypeVar("Described", LayerName, GraphNode, LayerCost, LayerBuffers)


def layers_of(table: LayerTable) -> list[Layer]:
    return [
        Layer(
            row.layer, table.source, line, row.layer_type, row.name,
            name_may_be_cut=len((row.name or "").encode()) >= NAME_BYTES,
            is_output=row.output_count == -1,
            data_id=None if row.output_count == -1 else row.data_id,
            further_outputs=max(row.output_count - 1, 0),
            inputs=row.inputs,
            in_shape=shape_of(row.in_shape),
            out_shape=shape_of(row.out_shape),
            macs=row.macs,
        )
        for line, row in table.rows()
    ]  # fmt: skip


def best_table(tables: list[LayerTable]) -> LayerTable | None:
    """The last whole table; one with MACs, if any has them."""

    def worth(table: LayerTable) -> tuple[bool, bool, int]:
        has_macs = table.last_row is not None and table.last_row.macs is not None
        return table.complete, has_macs, 0 if table.complete else table.row_count

    return max((table for table in reversed(tables) if table.parts), key=worth, default=None)


def add_element_types(layers: list[Layer], tensors: Mapping[int, IoTensor | TensorTrace]) -> None:
    for layer in layers:
        if layer.data_id is not None and layer.data_id in tensors and layer.element_type is None:
            tensor = tensors[layer.data_id]
            layer.element_type, layer.scale = element_types.by_number(tensor.element_type_id), tensor.scale
            layer.zero_point = tensor.zero_point if isinstance(tensor, IoTensor) else None


def join(number: int, parts: Parts) -> tuple[Subgraph, list[Finding]]:
    in_file = parts.file_tables()
    table = best_table(parts.console_tables + in_file)
    layers = layers_of(table) if table else _layers_without_a_table(parts)
    subgraph = Subgraph(number, parts.name, layers, complete=bool(table and table.complete))
    findings = [
        *_tables_agree(table, [*parts.console_tables[-1:], *in_file]),
        *_join_names(subgraph, parts.all(LayerName)),
        *_join_graph(subgraph, parts.all(GraphNode)),
        *_join_perfsim(subgraph, parts),
        *_join_buffers(subgraph, parts.all(LayerBuffers)),
    ]
    return subgraph, findings


def _layers_without_a_table(parts: Parts) -> list[Layer]:
    """TIDL numbers a layer like the tensor that it produces, which lets the other files stand in."""
    layers: dict[int, Layer] = {}
    for node in parts.all(GraphNode):
        it = node.record
        number = it.position if it.data_id is None else it.data_id
        if it.data_id is not None:
            layers[number] = Layer(number, node.source, node.line, it.layer_type, it.name, len(it.name) >= NAME_BYTES)
            layers[number].out_shape = shape_of(it.out_shape)
    rows: list[Entry[LayerCost | LayerBuffers]] = [*parts.all(LayerCost), *parts.all(LayerBuffers)]
    for row in rows:
        shape = Shape(c=row.record.out_c, h=row.record.out_h, w=row.record.out_w) if row.record.out_c else Shape()
        layer = Layer(row.record.layer, row.source, row.line, layer_types.long_name(row.record.layer_type))
        layer.out_shape, layer.is_output = shape, not row.record.out_c
        layers.setdefault(layer.layer, layer)
    for name in parts.all(LayerName):
        layers.setdefault(name.record.data_id, Layer(name.record.data_id, name.source, name.line))
    # Output layers come last in the table, wherever net.bin has them.
    outputs = [node for node in parts.all(GraphNode) if node.record.data_id is None] if not rows else []
    for number, node in enumerate(outputs, max(layers, default=0) + 1):
        layers[number] = Layer(number, node.source, node.line, layer_types.DATA, is_output=True)
    for layer in layers.values():
        layer.data_id = None if layer.is_output else layer.layer
    return [layers[number] for number in sorted(layers)]


def _tables_agree(used: LayerTable | None, others: list[LayerTable]) -> Iterator[Finding]:
    def content(table: LayerTable) -> list[object]:
        return [(row.layer_type, row.out_shape) for _, row in table.rows() if row.output_count != -1]

    for other in others:
        if used and other is not used and other.complete and content(other) != content(used):
            message = f"This layer table differs from the one that is used ({used.source}, line {used.line})"
            yield finding("files-disagree", message, other.source, other.line)


def _matched(
    what: str,
    entries: list[Entry[Described]],
    layers: Mapping[int, Layer],
    key: Callable[[Described], int | None],
    fits: Callable[[Layer, Described], bool],
    subgraph: Subgraph,
) -> tuple[list[tuple[Layer, Described]], list[Finding]]:
    """Each record with its layer, or none at all if the file describes another network."""
    keyed = [(number, entry) for entry in entries if (number := key(entry.record)) is not None]
    for number, entry in keyed:
        if not fits(layers[number], entry.record) if number in layers else subgraph.complete:
            return [], [
                finding_at("files-disagree", f"The {what} does not fit the layer table at layer {number}", entry)
            ]
    pairs = [(layers[number], entry.record) for number, entry in keyed if number in layers]
    described = len({id(layer) for layer, _ in pairs})
    if entries and described < len(layers):
        return pairs, [finding_at("table-cut", f"The {what} has {described} of {len(layers)} layers", entries[-1])]
    return pairs, []


def _join_names(subgraph: Subgraph, entries: list[Entry[LayerName]]) -> list[Finding]:
    def fits(layer: Layer, it: LayerName) -> bool:
        # The table keeps the end of a long name, perhaps from the middle of a character; the graph file, its start.
        return not layer.name or " ".join(layer.name.strip("\ufffd").split()) in " ".join(it.name.split())

    # Output layers repeat data id 0, with the first input's name.
    firsts = list({entry.record.data_id: entry for entry in reversed(entries)}.values())[::-1]
    producers = subgraph.producers()
    pairs, findings = _matched("layer_info file", firsts, producers, lambda it: it.data_id, fits, subgraph)
    for layer, it in pairs:
        layer.name, layer.name_may_be_cut, layer.position = it.name, False, it.position
    for layer in subgraph.layers:
        producer = producers.get(layer.inputs[0]) if layer.is_output and layer.inputs else None
        if producer and producer.name and layer.name and producer.name.endswith(layer.name) and layer.name_may_be_cut:
            layer.name, layer.name_may_be_cut = producer.name, producer.name_may_be_cut
    return findings


def _join_graph(subgraph: Subgraph, entries: list[Entry[GraphNode]]) -> list[Finding]:
    def fits(layer: Layer, node: GraphNode) -> bool:
        return layer.layer_type == node.layer_type and layer.out_shape.dims in (None, shape_of(node.out_shape).dims)

    pairs, findings = _matched("graph file", entries, subgraph.producers(), lambda it: it.data_id, fits, subgraph)
    for layer, node in pairs:
        layer.node, layer.position = node, node.position
        layer.element_type = element_types.by_name(node.element_type) if node.element_type else None
        layer.scale, layer.zero_point = node.scale, node.zero_point
    if len(pairs) > 1 and all(layer.element_type == "float32" for layer, _ in pairs):
        findings.append(finding("float-network", "Every tensor in the graph file is float32", entries[0].source))
    return findings


def _has_same_output(layer: Layer, row: LayerCost | LayerBuffers) -> bool:
    """The network compiler may fold axes into each other, so only convolutions are held to their shape."""
    if layer_types.long_name(row.layer_type) != layer_types.CONVOLUTION or layer.layer_type != layer_types.CONVOLUTION:
        return True
    return layer.out_shape.w in (None, row.out_w) and layer.out_shape.c in (None, row.out_c)


def _join_perfsim(subgraph: Subgraph, parts: Parts) -> list[Finding]:
    entries = parts.all(LayerCost)
    layers = {layer.layer: layer for layer in subgraph.layers}
    pairs, findings = _matched("perf-sim CSV", entries, layers, lambda it: it.layer, _has_same_output, subgraph)
    for step, (layer, cost) in enumerate(pairs):
        layer.cost, layer.step = cost, step
    if pairs:
        subgraph.figures = {entry.record.name: entry.record.value for entry in parts.all(PerfSimFigure)}
    return findings


def _join_buffers(subgraph: Subgraph, entries: list[Entry[LayerBuffers]]) -> list[Finding]:
    layers = {layer.layer: layer for layer in subgraph.layers}
    pairs, findings = _matched("bufinfolog", entries, layers, lambda it: it.layer, _has_same_output, subgraph)
    for step, (layer, buffers) in enumerate(pairs):
        layer.buffers, layer.step = buffers, step
    return findings
