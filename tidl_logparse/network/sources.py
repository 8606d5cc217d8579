"""What each kind of file says about a subgraph. Each format has one function here, and a place in `SOURCES`."""

from collections.abc import Callable, Iterator, Mapping
from math import prod
from typing import Any

from tidl_grammars.console.io_tensors import IoTensor
from tidl_grammars.console.layer_table import NAME_BYTES, LayerTable
from tidl_grammars.console.layer_trace import TensorTrace
from tidl_grammars.files.bufinfo import LayerBuffers
from tidl_grammars.files.graph_file import GraphNode
from tidl_grammars.files.layer_info import LayerName
from tidl_grammars.files.net_layers import NetLayer
from tidl_grammars.files.perfsim import TI_MEGABYTE, TOTAL_TIME, LayerCost, PerfSimFigure
from tidl_grammars.files.search_results import Impact, Selection
from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.element_types import bits_of, element_type
from tidl_logparse.network.files import SubgraphFiles
from tidl_logparse.network.layer import Shape, shape_of
from tidl_logparse.network.network import total
from tidl_logparse.network.statement import Claim, Covers, Name, Statement


def layer_tables(files: SubgraphFiles) -> Iterator[Statement]:
    tables = [table for table in (*files.console_tables, *files.file_tables) if table.parts]
    if best := max(reversed(tables), key=_worth, default=None):
        yield of_table(best)
        others = (*files.console_tables[-1:], *files.file_tables)
        yield from (of_table(table) for table in others if table is not best and table.complete)


def _worth(table: LayerTable) -> tuple[bool, bool, int]:
    has_macs = table.last_row is not None and table.last_row.macs is not None
    return table.complete, has_macs, 0 if table.complete else table.row_count


def of_table(table: LayerTable) -> Statement:
    claims = []
    for line, row in table.rows():
        is_output = row.output_count == -1
        checked = {"type": row.layer_type, "inputs": row.inputs}
        if not is_output:
            checked |= _of_output(row.layer_type, shape_of(row.out_shape), row.macs)
        details = {
            "is_output": is_output,
            "data_id": row.data_id,
            "further_outputs": max(row.output_count - 1, 0),
            "in_shape": shape_of(row.in_shape),
            "out_shape": shape_of(row.out_shape),
            "macs": row.macs,
        }
        name = None if row.name is None else Name(row.name, len(row.name.encode()) >= NAME_BYTES)
        claims.append(Claim(row.layer, line, checked | {"name": name}, details))
    return Statement("layer table", table.source, claims, Covers.LAYERS, is_complete=table.complete)


def net_bin(files: SubgraphFiles) -> Iterator[Statement]:
    if not (entry := files.net_bin) or not (records := entry.record.layers):
        return
    shapes = {record.data_id: shape_of(record.out_shape) for record in records}
    claims = []
    for record in sorted(records, key=lambda record: record.number):
        in_shape = shapes[record.inputs[0]] if record.inputs else Shape()
        macs = (shapes[record.data_id].elements or 0) * _macs_per_element(record, in_shape)
        checked, details = _described(record, macs)
        read_bytes, written_bytes = record.ddr_bytes or (None, None)
        details |= {
            "in_shape": in_shape,
            "macs": macs,
            "is_sum": record.is_sum,
            "record": record,
            "est_time_us": record.est_time_us,
            "est_cycles": record.est_time_us and record.est_time_us * entry.record.clock_mhz,
            "ddr_read_bytes": read_bytes,
            "ddr_write_bytes": written_bytes,
        }
        claims.append(Claim(record.number, None, checked | {"inputs": record.inputs}, details))
    traffic = total(sum(record.ddr_bytes) if record.ddr_bytes else None for record in records)
    whole = {
        "est_time_us": total(record.est_time_us for record in records),
        "ddr_traffic_mb": traffic and traffic / TI_MEGABYTE,
    }
    steps = {record.step: record.number for record in records if record.step is not None}
    order = [steps[step] for step in sorted(steps)]
    yield Statement("net.bin", entry.source, claims, Covers.LAYERS, is_complete=True, order=order, whole=whole)


def _macs_per_element(record: NetLayer, in_shape: Shape) -> int:
    """net.bin holds no MACs, so they are counted as the importer counts them."""
    if record.layer_type == layer_types.INNER_PRODUCT:
        return record.fan_in or in_shape.w or 0
    if record.kernel:
        return max(prod(record.kernel), 1) * (record.fan_in or 1) // (record.groups or 1)
    if record.layer_type == layer_types.RESIZE:
        return 4
    return 0 if record.layer_type in layer_types.WITHOUT_MACS else 1


def graph_file(files: SubgraphFiles) -> Iterator[Statement]:
    claims = []
    for entry in (entries := files.all(GraphNode)):
        node = entry.record
        checked, details = _described(node)
        if node.data_id is not None:
            name = Name(node.name, len(node.name) >= NAME_BYTES)
            # The graph file keeps the start of a long name, and the table its end, so the two cannot be compared.
            if name.may_be_cut:
                details["name"] = name
            else:
                checked["name"] = name
        claims.append(Claim(node.data_id, entry.line, checked, details))
    if entries:
        yield Statement("graph file", entries[0].source, claims, Covers.TENSORS, by_data_id=True)


def bufinfolog(files: SubgraphFiles) -> Iterator[Statement]:
    claims = []
    for entry in (entries := files.all(LayerBuffers)):
        row = entry.record
        details = {"memory_space": row.space_of("out_write"), "copies_weights": row.space_of("wt_write") != "NONE"}
        claims.append(_of_compiler_row(row, entry.line, details))
    if entries:
        order = [entry.record.layer for entry in entries]
        yield Statement("bufinfolog", entries[0].source, claims, Covers.LAYERS, order=order)


def perfsim_csv(files: SubgraphFiles) -> Iterator[Statement]:
    if not (entries := files.all(LayerCost)):
        return
    claims = []
    for entry in entries:
        cost = entry.record
        details = {
            "cost": cost,
            "est_time_us": cost.est_time_us,
            "est_cycles": cost.est_cycles,
            "ddr_read_bytes": cost.ddr_read_bytes,
            "ddr_write_bytes": cost.ddr_write_bytes,
            "memory_space": cost.output_space,
        }
        claims.append(_of_compiler_row(cost, entry.line, details | _window(cost)))
    # The rows are rounded, so the totals come from the summary.
    summary = {entry.record.name: entry.record for entry in files.all(PerfSimFigure)}
    time, traffic, release = map(summary.get, (TOTAL_TIME, "ddr bw (mega bytes) : total", "release version"))
    whole = {
        "est_time_us": time.number if time else None,
        "ddr_traffic_mb": traffic.number if traffic else None,
        "compiler_release": release.value.rpartition("_")[2] if release else None,
    }
    rows = sorted((entry.record for entry in entries), key=lambda cost: cost.execution_id or 0)
    order = [cost.layer for cost in rows]
    yield Statement("perf-sim CSV", entries[0].source, claims, Covers.LAYERS, order=order, whole=whole)


def layer_info(files: SubgraphFiles) -> Iterator[Statement]:
    claims: dict[int, Claim] = {}
    for entry in (entries := files.all(LayerName)):
        row = entry.record
        # Output layers repeat data id 0, with the first input's name.
        claims.setdefault(
            row.data_id, Claim(row.data_id, entry.line, {"name": Name(row.name)}, {"position": row.position})
        )
    if entries:
        yield Statement("layer_info file", entries[0].source, [*claims.values()], Covers.TENSORS, by_data_id=True)


def io_bin(files: SubgraphFiles) -> Iterator[Statement]:
    if entry := files.io_bin:
        claims = [
            Claim(tensor.data_id, None, {"elements": prod(tensor.shape)}, {"name": Name(tensor.name)})
            for tensor in entry.record.tensors
        ]
        yield Statement("io.bin", entry.source, claims, by_data_id=True)


def search_results(files: SubgraphFiles) -> Iterator[Statement]:
    if impacts := files.all(Impact):
        claims = [Claim(row.record.data_id, row.line, {}, {"impact_factor": row.record.factor}) for row in impacts]
        yield Statement("impact factors", impacts[0].source, claims, by_data_id=True)
    if selections := files.all(Selection):
        result = selections[-1]
        yield Statement("layer selection", result.source, [], whole={"chosen_names": result.record.names})


def printed_tensors(files: SubgraphFiles) -> Iterator[Statement]:
    """A float pass says nothing of the final network, nor does a fixed pass before the last."""
    for execution in reversed(files.executions):
        if execution.pass_kind in ("fixed", "inference"):
            yield of_tensors(execution.start.source, execution.tensors())
        if execution.pass_kind == "fixed":
            return


def of_tensors(source: str, tensors: Mapping[int, IoTensor | TensorTrace]) -> Statement:
    claims = []
    for data_id, tensor in tensors.items():
        type_name = element_type(tensor.element_type_id)
        zero_point = tensor.zero_point if isinstance(tensor, IoTensor) else None
        details = {"element_type": type_name, "scale": tensor.scale, "zero_point": zero_point}
        claims.append(Claim(data_id, None, {"bits": bits_of(type_name)}, details))
    return Statement("log", source, claims, by_data_id=True)


SOURCES: tuple[Callable[[SubgraphFiles], Iterator[Statement]], ...] = (
    layer_tables,
    net_bin,
    graph_file,
    perfsim_csv,
    bufinfolog,
    layer_info,
    io_bin,
    search_results,
    printed_tensors,
)
"""Where two files give one figure, the file that stands first here wins."""


def _of_output(layer_type: str, shape: Shape, macs: int | None = None) -> dict[str, Any]:
    """In each form in which another file can give the size of the output."""
    checked: dict[str, Any] = {"dims": shape.dims, "elements": shape.elements}
    if layer_type == layer_types.CONVOLUTION and shape.dims:
        checked["channels_and_width"] = shape.c, shape.w
        checked["convolution_macs"] = macs if macs and macs > 0 else None
    return checked


def _described(node: GraphNode | NetLayer, macs: int | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
    """What is checked, and the details. The graph file is a drawing of net.bin, so the two say the same."""
    checked: dict[str, Any] = {"type": node.layer_type}
    details: dict[str, Any] = {"position": node.position, "is_output": node.data_id is None}
    if node.data_id is None:
        return checked, details
    type_name = None if node.element_type is None else element_type(node.element_type)
    checked |= _of_output(node.layer_type, shape_of(node.out_shape), macs)
    checked |= {"element_type": type_name, "bits": bits_of(type_name)}
    # TIDL sets a width for layers without weights too, and a range of (0, 0) was never collected.
    if node.layer_type in layer_types.WITH_WEIGHTS:
        checked["weight_bits"] = node.weight_bits
    if any(node.float_range) and len(node.float_range) == 2:
        details["range_min"], details["range_max"] = node.float_range
    details |= {
        "is_described": True,
        "out_shape": shape_of(node.out_shape),
        "scale": node.scale,
        "zero_point": node.zero_point,
        "activation": node.activation,
        "pooling": node.pooling,
        "memory_space": node.memory_space,
    }
    return checked, details | _window(node)


def _window(record: GraphNode | NetLayer | LayerCost) -> dict[str, Any]:
    layer_type = layer_types.long_name(record.layer_type)
    if layer_type not in layer_types.WITH_KERNEL or not len(record.kernel) == len(record.stride) == 2:
        return {}
    groups = None if layer_type == layer_types.POOLING else record.groups
    return {"kernel": record.kernel, "stride": record.stride, "groups": groups}


def _of_compiler_row(row: LayerCost | LayerBuffers, line: int, details: dict[str, Any]) -> Claim:
    """The network compiler may fold axes into each other, so only convolutions are held to their shape."""
    layer_type = layer_types.long_name(row.layer_type)
    checked = {"channels_and_width": (row.out_c, row.out_w)} if layer_type == layer_types.CONVOLUTION else {}
    shape = Shape(c=row.out_c, h=row.out_h, w=row.out_w) if row.out_c else Shape()
    return Claim(
        row.layer, line, checked, details | {"type": layer_type, "out_shape": shape, "is_output": not row.out_c}
    )
