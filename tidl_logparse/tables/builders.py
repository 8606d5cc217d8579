"""The rows of each table in the schema. A builder has its table's name."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from tidl_grammars.files.bufinfo import LayerBuffers
from tidl_grammars.files.param_debug import ParamError
from tidl_grammars.files.perfsim import LayerCost
from tidl_logparse.inputs.source_model import Dims, Model
from tidl_logparse.knowledge.catalogue import Finding, Place
from tidl_logparse.knowledge.element_types import bits_of, count_elements, size_bytes
from tidl_logparse.knowledge.memory_roles import SEGMENT_ROLES
from tidl_logparse.knowledge.option_names import common_name
from tidl_logparse.network import endpoints
from tidl_logparse.network.facts import Facts
from tidl_logparse.tables.layer_rows import layer_rows
from tidl_logparse.tables.schema import PARAM_ERRORS, PERFSIM, Row, Table


def _place(place: Place | None) -> Row:
    if place is None:
        return {"source": None, "line": None}
    return {"source": place.source, "line": place.line or None}


def _fields(record: object, *names: str) -> Row:
    return {name: getattr(record, name) for name in names}


def _mirror(facts: Facts, kind: type[object], table: Table) -> Iterator[Row]:
    """The records of a per-subgraph file, whose fields are named like the columns between `subgraph` and `source`."""
    names = [column.name for column in table.columns[1:-2]]
    for number, files in facts.network.files.items():
        yield from ({"subgraph": number, **_fields(entry.record, *names), **_place(entry)} for entry in files.all(kind))


def layers(facts: Facts) -> Iterator[Row]:
    return layer_rows(facts.network, facts.timing)


def passes(facts: Facts) -> Iterator[Row]:
    for pass_id, one_pass in enumerate(facts.log.timeline.passes):
        subgraph = facts.network.subgraph_of(one_pass.subgraph)
        yield {
            "pass_id": pass_id,
            "subgraph": subgraph,
            **_fields(one_pass, "kind", "iteration"),
            **_place(one_pass.start),
        }


def memrecs(facts: Facts) -> Iterator[Row]:
    for execution in facts.log.timeline.executions:
        yield from execution.allocation.records(
            pass_id=execution.pass_id, pass_kind=execution.pass_kind, core=execution.core
        )


def buffer_segments(facts: Facts) -> Iterator[Row]:
    for pass_id, one_pass in enumerate(facts.log.timeline.passes):
        for entry in one_pass.segments:
            role = SEGMENT_ROLES.get(entry.record.segment)
            yield {"pass_id": pass_id, "role": role, **vars(entry.record), **_place(entry)}


def io_tensors(facts: Facts) -> Iterator[Row]:
    printed = (endpoints.printed_by(execution, facts) for execution in facts.log.timeline.executions)
    return (
        endpoint._asdict()
        for group in (*printed, endpoints.in_io_bins(facts), endpoints.in_nbinfo(facts))
        for endpoint in group
    )


def perfsim(facts: Facts) -> Iterator[Row]:
    return _mirror(facts, LayerCost, PERFSIM)


def param_errors(facts: Facts) -> Iterator[Row]:
    return _mirror(facts, ParamError, PARAM_ERRORS)


def buffers(facts: Facts) -> Iterator[Row]:
    for number, files in facts.network.files.items():
        for entry in files.all(LayerBuffers):
            for buffer in entry.record.buffers:
                yield {"subgraph": number, "layer": entry.record.layer, **vars(buffer), **_place(entry)}


def cycles(facts: Facts) -> Iterator[Row]:
    for table in facts.network.measurements.tables:
        for line, row in table.rows:
            figures: Row = {"layer": table.layer_number(row), "device_cycles": row.cycles}
            if table.counts_traffic:
                read, written = row.ddr_read_bytes, row.ddr_write_bytes
                figures |= {"device_ddr_read_bytes": read, "device_ddr_write_bytes": written}
            yield {**_fields(table, "subgraph", "inference"), **figures, "source": table.header.source, "line": line}


def options(facts: Facts) -> Iterator[Row]:
    settings = facts.settings
    known = {entry.record.name for entry in settings.entries}
    for entry in (*settings.entries, *(entry for entry in settings.of_inference if entry.record.name not in known)):
        yield {"setting": common_name(entry.record.name), **vars(entry.record), **_place(entry)}


def requests(facts: Facts) -> Iterator[Row]:
    for request in facts.listed_names:
        subgraph, layer = request.layer.key if request.layer else (None, None)
        row = _fields(request, "name", "widens", "status")
        yield {**row, "subgraph": subgraph, "layer": layer, **_place(request.place)}


def finding_rows(findings: Iterable[Finding]) -> Iterator[Row]:
    for finding in findings:
        kind = finding.kind
        row = _fields(finding, "severity", "message", "occurrences", "source", "line", "symptom_of")
        yield {**row, "code": kind.code, "cause": kind.cause, "fix": kind.fix or None, "sure": kind.sure or None}


def nodes(facts: Facts) -> Iterator[Row]:
    for node in facts.partition.nodes:
        row = _fields(node, "node", "name", "op", "offloaded", "subgraph", "layer", "reason") | _place(node.place)
        if original := node.in_model:
            row |= {
                "op_version": original.version,
                "model_graph": original.graph,
                **_fields(original, "inputs", "outputs"),
            }
        yield row


def weights(facts: Facts) -> Iterator[Row]:
    if facts.files.model is None:
        return
    for weight in facts.files.model.record.weights:
        row = _fields(weight, "node", "name", "dims", "element_type", "constant")
        if values := weight.range:
            row |= {"range_min": values.low, "range_max": values.high, "channel_spread": values.channel_spread}
        yield {**row, "size_bytes": size_bytes(weight.dims, bits_of(weight.element_type)), "model_graph": weight.graph}


def tensors(facts: Facts) -> Iterator[Row]:
    layouts = {
        (facts.network.subgraph_of(execution.subgraph), entry.record.data_id): entry.record.layout
        for execution in facts.log.timeline.executions
        if execution.pass_kind != "search"
        for entry in execution.io_tensors
    }
    layouts |= {(end.subgraph, end.data_id or 0): end.layout for end in endpoints.in_io_bins(facts)}
    for life in (life for subgraph in facts.network.subgraphs for life in subgraph.lifetimes()):
        layer = life.producer
        # TIDL computes channels-first; only a network's ends can be converted.
        layout = layouts.get((layer.subgraph, layer.data_id or 0), "NCHW" if life.role == "intermediate" else None)
        yield {
            **_fields(layer, "subgraph", "data_id", "name", "element_type", "scale", "zero_point"),
            **_fields(life, "role", "consumers", "first_use", "last_use"),
            **_sizes(layer.out_shape.dims, layer.out_bytes),
            "origin": "tidl",
            "layout": layout,
        }
    if model := facts.files.model:
        yield from _model_tensors(model.record)


def _sizes(dims: Dims | None, size: int | None) -> Row:
    return {"dims": dims, "elements": count_elements(dims), "size_bytes": size}


def _model_tensors(model: Model) -> Iterator[Row]:
    produced = {}
    read = defaultdict(list)
    last_node = {}
    for node in model.nodes:
        last_node[node.graph] = node.node
        produced.update({(node.graph, name): node.node for name in node.outputs})
        for name in set(node.inputs):
            read[node.graph, name].append(node.node)
    for tensor in model.tensors:
        readers = read[tensor.graph, tensor.name]
        first = 0 if tensor.role == "input" else produced.get((tensor.graph, tensor.name), min(readers, default=None))
        yield {
            **_fields(tensor, "name", "role", "element_type", "scale", "zero_point"),
            **_sizes(tensor.dims, size_bytes(tensor.dims, bits_of(tensor.element_type))),
            "origin": "model",
            "model_graph": tensor.graph,
            "consumers": len(readers),
            "first_use": first,
            "last_use": last_node.get(tensor.graph) if tensor.role == "output" else max(readers, default=first),
        }


BUILDERS: dict[str, Callable[[Facts], Iterable[Row]]] = {
    builder.__name__: builder
    for builder in (
        layers, passes, memrecs, buffer_segments, io_tensors, perfsim, buffers, cycles, param_errors,
        nodes, weights, tensors, options, requests,
    )
}  # fmt: skip
