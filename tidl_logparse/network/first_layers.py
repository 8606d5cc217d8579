"""A subgraph's list of layers, from the best file that lists them. The other files are then joined to it."""

from math import prod

from tidl_grammars.console.layer_table import NAME_BYTES, LayerTable
from tidl_grammars.files.bufinfo import LayerBuffers
from tidl_grammars.files.graph_file import GraphNode
from tidl_grammars.files.layer_info import LayerName
from tidl_grammars.files.net_bin import NetBin
from tidl_grammars.files.net_layers import NetLayer
from tidl_grammars.files.perfsim import LayerCost
from tidl_grammars.records import Entry
from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.network.layer import Layer, Shape, shape_of
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.network.subgraph_files import SubgraphFiles


def first_layers(number: int, files: SubgraphFiles) -> tuple[Subgraph, list[Finding]]:
    tables = [table for table in (*files.console_tables, *files.file_tables) if table.parts]
    # The last whole table; one with MACs, if any has them.
    table = max(reversed(tables), key=_worth, default=None)
    if not (table and table.complete) and files.net_bin and files.net_bin.record.layers:
        return Subgraph(number, _layers_of_net_bin(files.net_bin), complete=True), []
    if table is None:
        return Subgraph(number, _layers_without_a_table(files), complete=False), []
    message = f"This layer table differs from the one that is used ({table.source}, line {table.line})"
    findings = [
        Finding.of("files-disagree", message, other)
        for other in (*files.console_tables[-1:], *files.file_tables)
        if other is not table and other.complete and _content(other) != _content(table)
    ]
    return Subgraph(number, layers_of(table), table.complete), findings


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


def _layers_of_net_bin(entry: Entry[NetBin]) -> list[Layer]:
    shapes = {own.data_id: shape_of(own.out_shape) for own in entry.record.layers}
    layers = []
    for own in sorted(entry.record.layers, key=lambda own: own.number):
        layer = Layer(own.number, entry.source, None, own.layer_type, data_id=own.data_id, inputs=own.inputs)
        layer.in_shape = shapes[own.inputs[0]] if own.inputs else Shape()
        layer.is_output, layer.out_shape = own.data_id is None, shapes[own.data_id]
        layer.macs = (layer.out_shape.elements or 0) * _macs_per_element(own, layer.in_shape)
        layers.append(layer)
    return layers


def _macs_per_element(own: NetLayer, in_shape: Shape) -> int:
    """net.bin holds no MACs, so they are counted as the importer counts them."""
    if own.layer_type == layer_types.INNER_PRODUCT:
        return own.fan_in or in_shape.w or 0
    if own.kernel:
        return max(prod(own.kernel), 1) * (own.fan_in or 1) // (own.groups or 1)
    return 0 if own.layer_type in layer_types.WITHOUT_MACS else 4 if own.layer_type == layer_types.RESIZE else 1


def _worth(table: LayerTable) -> tuple[bool, bool, int]:
    has_macs = table.last_row is not None and table.last_row.macs is not None
    return table.complete, has_macs, 0 if table.complete else table.row_count


def _content(table: LayerTable) -> list[object]:
    return [(row.layer_type, row.out_shape) for _, row in table.rows() if row.output_count != -1]


def _layers_without_a_table(files: SubgraphFiles) -> list[Layer]:
    """TIDL numbers a layer like the tensor that it produces, which lets the other files stand in."""
    layers: dict[int, Layer] = {}
    for entry in files.all(GraphNode):
        if (node := entry.record).data_id is not None:
            layer = Layer(node.data_id, entry.source, entry.line, node.layer_type, node.name)
            layer.name_may_be_cut, layer.out_shape = len(node.name) >= NAME_BYTES, shape_of(node.out_shape)
            layers[layer.number] = layer
    rows: list[Entry[LayerCost | LayerBuffers]] = [*files.all(LayerCost), *files.all(LayerBuffers)]
    for row in rows:
        shape = Shape(c=row.record.out_c, h=row.record.out_h, w=row.record.out_w) if row.record.out_c else Shape()
        layer = Layer(row.record.layer, row.source, row.line, layer_types.long_name(row.record.layer_type))
        layer.out_shape, layer.is_output = shape, not row.record.out_c
        layers.setdefault(layer.number, layer)
    for name in files.all(LayerName):
        layers.setdefault(name.record.data_id, Layer(name.record.data_id, name.source, name.line))
    # Output layers come last in the table, wherever net.bin has them.
    outputs = [entry for entry in files.all(GraphNode) if entry.record.data_id is None] if not rows else []
    for number, entry in enumerate(outputs, max(layers, default=0) + 1):
        layers[number] = Layer(number, entry.source, entry.line, layer_types.DATA, is_output=True)
    for layer in layers.values():
        layer.data_id = None if layer.is_output else layer.number
    return [layers[number] for number in sorted(layers)]
