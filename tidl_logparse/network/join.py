"""One list of layers for each subgraph, joined by id from the layer table and the artifact files."""

from collections.abc import Callable, Iterator, Mapping
from math import isclose, prod
from typing import TypeVar

from tidl_grammars.console.io_tensors import IoTensor
from tidl_grammars.console.layer_trace import TensorTrace
from tidl_grammars.files.bufinfo import LayerBuffers
from tidl_grammars.files.graph_file import GraphNode
from tidl_grammars.files.io_bin import IoBin
from tidl_grammars.files.layer_info import LayerName
from tidl_grammars.files.net_bin import NetBin
from tidl_grammars.files.net_layers import NetLayer
from tidl_grammars.files.param_debug import ParamError
from tidl_grammars.files.perfsim import TI_MEGABYTE, LayerCost, PerfSimFigure
from tidl_grammars.files.search_results import Impact, Selection
from tidl_grammars.records import Entry
from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.catalogue import Finding, Place
from tidl_logparse.knowledge.element_types import element_type
from tidl_logparse.network.first_layers import first_layers
from tidl_logparse.network.layer import Layer, shape_of
from tidl_logparse.network.network import as_in_table, total
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.network.subgraph_files import SubgraphFiles
from tidl_logparse.wording import duration

_Record = TypeVar("_Record")
_ROUNDING_PER_ROW_US = 0.005


def add_element_types(layers: list[Layer], tensors: Mapping[int, IoTensor | TensorTrace]) -> None:
    """From a console log, for the layers that no file describes."""
    for layer in layers:
        if layer.data_id is not None and layer.data_id in tensors and layer.element_type is None:
            tensor = tensors[layer.data_id]
            layer.element_type, layer.scale = element_type(tensor.element_type_id), tensor.scale
            layer.zero_point = tensor.zero_point if isinstance(tensor, IoTensor) else None


class Join:
    """Each step adds one file to the layers. Where two files give one figure, the later step wins."""

    def __init__(self, number: int, files: SubgraphFiles) -> None:
        self.subgraph, self.findings = first_layers(number, files)
        self.subgraph.name = files.name
        self._by_number = {layer.number: layer for layer in self.subgraph.layers}
        self._names(files.all(LayerName))
        self._graph_file(files.all(GraphNode))
        self._net_bin(files.net_bin)
        self._io_bin(files.io_bin)
        self._name_the_outputs()
        self._perfsim(files.all(LayerCost), files.all(PerfSimFigure))
        self._buffers(files.all(LayerBuffers))
        self._param_errors(files.all(ParamError))
        self._search(files.all(Impact), files.all(Selection))

    def _disagree(self, message: str, place: Place) -> None:
        self.findings.append(Finding.of("files-disagree", message, place))

    def _matched(
        self,
        what: str,
        entries: list[Entry[_Record]],
        layers: Mapping[int, Layer],
        key: Callable[[_Record], int | None],
        fits: Callable[[Layer, _Record], bool],
    ) -> list[tuple[Layer, _Record]]:
        """Each record with its layer, or none at all if the file describes another network."""
        keyed = [(number, entry) for entry in entries if (number := key(entry.record)) is not None]
        for number, entry in keyed:
            if not fits(layers[number], entry.record) if number in layers else self.subgraph.complete:
                self._disagree(f"The {what} does not fit the other files at layer {number}", entry)
                return []
        pairs = [(layers[number], entry.record) for number, entry in keyed if number in layers]
        if entries and (found := len(dict(pairs))) < len(layers):
            self.findings.append(
                Finding.of("table-cut", f"The {what} has {found} of {len(layers)} layers", entries[-1])
            )
        return pairs

    def _names(self, entries: list[Entry[LayerName]]) -> None:
        def fits(layer: Layer, line: LayerName) -> bool:
            # The table keeps the end of a long name, perhaps from the middle of a character; the graph file, its start.
            return not layer.name or " ".join(layer.name.strip("\ufffd").split()) in " ".join(line.name.split())

        # Output layers repeat data id 0, with the first input's name.
        firsts = list({entry.record.data_id: entry for entry in reversed(entries)}.values())[::-1]
        producers = self.subgraph.by_data_id
        for layer, line in self._matched("layer_info file", firsts, producers, lambda line: line.data_id, fits):
            layer.name, layer.name_may_be_cut, layer.position = line.name, False, line.position

    def _name_the_outputs(self) -> None:
        for layer in self.subgraph.layers:
            for producer in (
                layer.producers[:1] if layer.is_output and (layer.name_may_be_cut or not layer.name) else ()
            ):
                if producer.name and producer.name.endswith(layer.name or ""):
                    layer.name, layer.name_may_be_cut = producer.name, producer.name_may_be_cut

    def _graph_file(self, entries: list[Entry[GraphNode]]) -> None:
        pairs = self._matched("graph file", entries, self.subgraph.by_data_id, lambda node: node.data_id, _is_alike)
        for layer, node in pairs:
            _describe(layer, node)
        if len(pairs) > 1 and all(layer.element_type == "float32" for layer, _ in pairs):
            message = "Every tensor in the graph file is float32"
            self.findings.append(Finding.of("float-network", message, entries[0].source))

    def _net_bin(self, entry: Entry[NetBin] | None) -> None:
        def fits(layer: Layer, own: NetLayer) -> bool:
            return _is_alike(layer, own) and layer.inputs in (None, own.inputs)

        if entry is None or not (records := entry.record.layers):
            return
        if len(records) != len(self._by_number):
            self._disagree(f"net.bin has {len(records)} layers, and the layer table has {len(self._by_number)}", entry)
            return
        entries = [Entry(entry.source, 0, own) for own in records]
        pairs = self._matched("net.bin", entries, self._by_number, lambda own: own.number, fits)
        for layer, own in pairs:
            if (
                layer.element_type
                and own.element_type is not None
                and layer.element_type != element_type(own.element_type)
            ):
                self._disagree(f"The graph file and net.bin give layer {layer.number} different element types", entry)
                break
        for layer, own in pairs:
            _describe(layer, own)
            layer.step, layer.est_time_us = own.step, own.est_time_us
            layer.est_cycles = own.est_time_us and own.est_time_us * entry.record.clock_mhz
            layer.ddr_read_bytes, layer.ddr_write_bytes = own.ddr_bytes or (None, None)
        if pairs:
            self.subgraph.est_time_us = total(own.est_time_us for own in records)
            traffic = total(sum(own.ddr_bytes) if own.ddr_bytes else None for own in records)
            self.subgraph.ddr_traffic_mb = traffic and traffic / TI_MEGABYTE

    def _io_bin(self, entry: Entry[IoBin] | None) -> None:
        if entry is None or not self.subgraph.complete:
            return
        pairs = [(self.subgraph.by_data_id.get(tensor.data_id), tensor) for tensor in entry.record.tensors]
        for layer, tensor in pairs:
            if layer is None or layer.out_shape.elements != prod(tensor.shape):
                self._disagree(f"The {tensor.direction} {tensor.name} of io.bin is no tensor of the network", entry)
                return
        for layer, tensor in pairs:
            if layer and (not layer.name or (layer.name_may_be_cut and tensor.name.endswith(layer.name))):
                layer.name, layer.name_may_be_cut = tensor.name, False

    def _perfsim(self, entries: list[Entry[LayerCost]], summary: list[Entry[PerfSimFigure]]) -> None:
        pairs = self._matched("perf-sim CSV", entries, self._by_number, lambda row: row.layer, _has_same_output)
        in_net_bin, in_csv = self.subgraph.est_time_us, sum(cost.est_time_us for _, cost in pairs)
        if (
            in_net_bin
            and len(pairs) == len(self._by_number)
            and not isclose(in_net_bin, in_csv, rel_tol=0.01, abs_tol=1)
        ):
            self._disagree(f"The perf-sim CSV gives {duration(in_csv)}, and net.bin {duration(in_net_bin)}", entries[0])
            return
        self._order(
            "perf-sim CSV", [own for own, _ in sorted(pairs, key=lambda pair: pair[1].execution_id or 0)], entries
        )
        for layer, cost in pairs:
            layer.cost, layer.est_time_us, layer.est_cycles = cost, cost.est_time_us, cost.est_cycles
            layer.ddr_read_bytes, layer.ddr_write_bytes = cost.ddr_read_bytes, cost.ddr_write_bytes
            _place(layer, cost.output_space)
            layer.weights_in_ddr = layer.type == layer_types.CONVOLUTION and cost.weight_space == "DDR"
            if not layer.is_described:
                _add_window(layer, cost)
        if pairs:
            # The rows are rounded, so the totals come from the summary.
            numbers = {entry.record.name: entry.record.number for entry in summary}
            self.subgraph.est_time_us = numbers.get("total network time (us)")
            self.subgraph.ddr_traffic_mb = numbers.get("ddr bw (mega bytes) : total")
            releases = (entry.record.value for entry in summary if entry.record.name == "release version")
            self.subgraph.compiler_release = next(releases, "").rpartition("_")[2] or None
            faults = _rows_add_up([cost.est_time_us for _, cost in pairs], self.subgraph, entries[0].source)
            self.findings += (fault.doubting("est_time_us", "est_ddr_traffic_mb") for fault in faults)
            self.subgraph.est_time_us = self.subgraph.est_time_us or in_net_bin

    def _buffers(self, entries: list[Entry[LayerBuffers]]) -> None:
        pairs = self._matched("bufinfolog", entries, self._by_number, lambda row: row.layer, _has_same_output)
        self._order("bufinfolog", [layer for layer, _ in pairs], entries)
        for layer, row in pairs:
            _place(layer, row.space_of("out_write"))
            never_copied = layer.type == layer_types.CONVOLUTION and row.space_of("wt_write") == "NONE"
            layer.weights_in_ddr = layer.weights_in_ddr or never_copied

    def _order(self, what: str, layers: list[Layer], entries: list[Entry[_Record]]) -> None:
        """The rows are in execution order, unless a spreadsheet has sorted them."""
        steps = {layer: step for step, layer in enumerate(dict.fromkeys(layers))}
        too_early = (steps.get(producer, -1) > step for layer, step in steps.items() for producer in layer.producers)
        starts_inside = 0 in self._by_number and any(first.is_output or first.computes for first in layers[:1])
        if any(too_early) or (starts_inside and self._by_number[0] in layers[1:]):
            self.findings.append(Finding.of("order-lost", f"The rows of the {what} were sorted", entries[0].source))
        elif len(steps) == len(self._by_number) and self.subgraph.in_execution_order() == self.subgraph.layers:
            # A sort by layer number leaves no sign, so a file that shows another order is the better witness.
            for layer, step in steps.items():
                layer.step = step

    def _param_errors(self, entries: list[Entry[ParamError]]) -> None:
        # A layer's last array is its weights.
        for number, array in {entry.record.layer: entry.record for entry in entries}.items():
            if number in self._by_number and array.mean_magnitude:
                self._by_number[number].weight_error = (array.mean_error or 0) / array.mean_magnitude

    def _search(self, impacts: list[Entry[Impact]], selections: list[Entry[Selection]]) -> None:
        factors = {entry.record.data_id: entry.record.factor for entry in impacts}
        chosen = {form for last in selections[-1:] for name in last.record.names for form in (name, as_in_table(name))}
        for data_id, layer in self.subgraph.by_data_id.items():
            layer.impact_factor = factors.get(data_id)
            layer.chosen_by_search = layer.name in chosen if selections else None


def _is_alike(layer: Layer, node: GraphNode | NetLayer) -> bool:
    return layer.type == node.layer_type and layer.out_shape.dims in (None, shape_of(node.out_shape).dims)


def _has_same_output(layer: Layer, row: LayerCost | LayerBuffers) -> bool:
    """The network compiler may fold axes into each other, so only convolutions are held to their shape."""
    if {layer_types.long_name(row.layer_type), layer.type} != {layer_types.CONVOLUTION}:
        return True
    return layer.out_shape.w in (None, row.out_w) and layer.out_shape.c in (None, row.out_c)


def _describe(layer: Layer, node: GraphNode | NetLayer) -> None:
    layer.position = node.position
    if layer.is_output:
        return
    layer.is_described = True
    layer.element_type = None if node.element_type is None else element_type(node.element_type)
    layer.scale, layer.zero_point = node.scale, node.zero_point
    layer.activation, layer.pooling = node.activation, node.pooling
    # TIDL sets a width for layers without weights too, and a range of (0, 0) was never collected.
    layer.weight_bits = node.weight_bits if layer.type in layer_types.WITH_WEIGHTS else None
    if any(node.float_range) and len(node.float_range) == 2:
        layer.range_min, layer.range_max = node.float_range
    _add_window(layer, node)
    _place(layer, node.memory_space)


def _add_window(layer: Layer, record: GraphNode | NetLayer | LayerCost) -> None:
    if layer.type in layer_types.WITH_KERNEL and len(record.kernel) == len(record.stride) == 2:
        layer.kernel, layer.stride = record.kernel, record.stride
        layer.groups = None if layer.type == layer_types.POOLING else record.groups


def _place(layer: Layer, memory_space: str | None) -> None:
    if memory_space and not layer.is_output:
        layer.memory_space = memory_space


def _rows_add_up(times: list[float], subgraph: Subgraph, source: str) -> Iterator[Finding]:
    if (printed := subgraph.est_time_us) is None:
        yield Finding.of("table-cut", "The perf-sim CSV lacks its summary, which holds the totals", source)
    elif abs(sum(times) - printed) > _ROUNDING_PER_ROW_US * (len(times) + 2) + 1e-6 * printed:
        message = f"The perf-sim rows add up to {sum(times):,.2f} µs, but the summary says {printed:,.2f}"
        yield Finding.of("total-mismatch", message, source)
