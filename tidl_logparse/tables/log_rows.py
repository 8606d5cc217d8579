"""The rows of the tables that come from console text."""

from collections.abc import Iterator

from tidl_grammars.files.nbinfo import NbgTensor
from tidl_grammars.records import Entry
from tidl_logparse.facts import Facts
from tidl_logparse.knowledge import element_types
from tidl_logparse.knowledge.memory_roles import SEGMENT_ROLES
from tidl_logparse.knowledge.settings import common_name
from tidl_logparse.network.measured import layer_number
from tidl_logparse.tables.schema import Row


def place(entry: Entry[object] | None) -> Row:
    return {"source": entry.source, "line": entry.line} if entry else {}


def passes(facts: Facts) -> Iterator[Row]:
    for pass_id, it in enumerate(facts.story.timeline.passes):
        subgraph = facts.subgraph_of(it.subgraph)
        yield {"pass_id": pass_id, "kind": it.kind, "subgraph": subgraph, "iteration": it.iteration, **place(it.start)}


def memrecs(facts: Facts) -> Iterator[Row]:
    for it in facts.story.timeline.executions:
        for record in it.execution.allocation.records():
            yield dict(zip(record._fields, record, strict=True), pass_id=it.pass_id, pass_kind=it.pass_kind)


def buffer_segments(facts: Facts) -> Iterator[Row]:
    for pass_id, it in enumerate(facts.story.timeline.passes):
        for entry in it.segments:
            yield {
                "pass_id": pass_id,
                "role": SEGMENT_ROLES.get(entry.record.segment),
                **vars(entry.record),
                **place(entry),
            }


def io_tensors(facts: Facts) -> Iterator[Row]:
    producers = {subgraph.number: subgraph.producers() for subgraph in facts.subgraphs}
    for it in facts.story.timeline.executions:
        layers = producers.get(-1 if (number := facts.subgraph_of(it.subgraph)) is None else number, {})
        for entry in it.execution.io_tensors:
            element_type = element_types.by_number(entry.record.element_type_id)
            row: Row = {"pass_id": it.pass_id, "pass_kind": it.pass_kind, "element_type": element_type}
            layer = layers.get(entry.record.data_id)
            # The search may number its trial networks differently.
            if layer and layer.name and entry.record.name.endswith(layer.name):
                elements, bits = layer.out_shape.elements, element_types.bits_of(element_type)
                row |= {"dims": layer.out_shape.dims, "size_bytes": elements * bits // 8 if elements and bits else None}
            yield {**row, **vars(entry.record), **place(entry)}
    for tensor in facts.evidence.in_files(NbgTensor):
        yield {"dims": tensor.record.shape, **vars(tensor.record), **place(tensor)}


def cycles(facts: Facts) -> Iterator[Row]:
    for table in facts.measurements.tables:
        for line, row in table.rows:
            yield {
                "subgraph": table.subgraph,
                "inference": table.inference,
                "layer": layer_number(facts.measurements.numbers, table, row),
                "device_cycles": row.cycles,
                "source": table.header.source,
                "line": line,
            }


def options(facts: Facts) -> Iterator[Row]:
    for entry in facts.settings.options:
        yield {"setting": common_name(entry.record.name), **vars(entry.record), **place(entry)}


def requests(facts: Facts) -> Iterator[Row]:
    return ({**vars(request), **place(request.place)} for request in facts.requests)


def findings(facts: Facts) -> Iterator[Row]:
    for it in facts.findings:
        kind = it.kind
        yield {"code": kind.code, "cause": kind.cause, "fix": kind.fix or None, "sure": kind.sure or None, **vars(it)}
