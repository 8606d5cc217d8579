"""A network's inputs and outputs, from whichever file gives them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tidl_grammars.console.io_tensors import IoTensor
from tidl_grammars.files.io_bin import IoBin, IoBinTensor
from tidl_grammars.files.nbinfo import NbgTensor
from tidl_grammars.records import Entry
from tidl_logparse.inputs.source_model import Dims
from tidl_logparse.knowledge.element_types import bits_of, element_type, size_bytes
from tidl_logparse.log.executions import FINAL_FIRST, Execution, PassKind
from tidl_logparse.network.facts import Facts
from tidl_logparse.network.layer import shape_of


class Endpoint(NamedTuple):
    """Its fields are the columns of `io_tensors`."""

    direction: str
    name: str | None
    dims: Dims | None
    element_type: str | None
    scale: float | None
    zero_point: int | None
    subgraph: int | None = None
    size_bytes: int | None = None
    element_type_id: int | None = None
    data_id: int | None = None
    layout: str | None = None
    pass_id: int | None = None
    pass_kind: str | None = None
    source: str | None = None
    line: int | None = None


def printed_by(execution: Execution, facts: Facts) -> Iterator[Endpoint]:
    number = facts.network.subgraph_of(execution.subgraph)
    layers = next((subgraph.by_data_id for subgraph in facts.network.subgraphs if subgraph.number == number), {})
    for entry in execution.io_tensors:
        tensor = entry.record
        layer = layers.get(entry.record.data_id)
        # The search may number its trial networks differently.
        dims = layer.out_shape.dims if layer and layer.name and tensor.name.endswith(layer.name) else None
        endpoint = _endpoint(tensor, dims, number, entry.source)
        yield endpoint._replace(pass_id=execution.pass_id, pass_kind=execution.pass_kind, line=entry.line)


def _endpoint(
    tensor: IoTensor | IoBinTensor, dims: tuple[int, ...] | None, subgraph: int | None, source: str
) -> Endpoint:
    type_name = element_type(tensor.element_type_id)
    return Endpoint(
        direction=tensor.direction,
        name=tensor.name,
        dims=dims,
        element_type=type_name,
        scale=tensor.scale,
        zero_point=tensor.zero_point,
        subgraph=subgraph,
        size_bytes=size_bytes(dims, bits_of(type_name)),
        element_type_id=tensor.element_type_id,
        data_id=tensor.data_id,
        layout=tensor.layout,
        source=source,
    )


def in_io_bins(facts: Facts) -> Iterator[Endpoint]:
    io_bins: list[tuple[int | None, Entry[IoBin]]]
    io_bins = [(None, entry) for entry in facts.files.all(IoBin) if entry.record.is_merged]
    if not io_bins:
        io_bins = [(number, files.io_bin) for number, files in facts.network.files.items() if files.io_bin]
    for number, entry in io_bins:
        for tensor in entry.record.tensors:
            yield _endpoint(tensor, shape_of(tensor.shape).dims, number, entry.source)


def in_nbinfo(facts: Facts) -> Iterator[Endpoint]:
    for entry in facts.files.all(NbgTensor):
        tensor = entry.record
        yield Endpoint(
            direction=tensor.direction,
            name=tensor.name,
            dims=tensor.shape,
            element_type=tensor.element_type,
            scale=tensor.scale,
            zero_point=tensor.zero_point,
            subgraph=facts.network.subgraph_of(None),
            size_bytes=tensor.size_bytes,
            source=entry.source,
            line=entry.line,
        )


def last_printed(facts: Facts, kinds: Sequence[PassKind | None]) -> list[Endpoint]:
    executions = facts.last_executions(lambda execution: execution.io_tensors, kinds)
    return [endpoint for execution in executions.values() for endpoint in printed_by(execution, facts)]


def final_endpoints(facts: Facts) -> list[Endpoint]:
    """Those of the finished network. A float pass shows them only if the build is float, or nothing else does."""
    kinds = FINAL_FIRST if facts.network.tensor_bits == 32 else FINAL_FIRST[:-1]
    in_binaries = list(in_io_bins(facts))
    if {endpoint.subgraph for endpoint in in_binaries} >= facts.network.files.keys() and in_binaries:
        return in_binaries
    return (
        last_printed(facts, kinds)
        or list(in_nbinfo(facts))
        or _of_layers(facts)
        or in_binaries
        or _of_source_model(facts)
        or last_printed(facts, FINAL_FIRST)
    )


def _of_layers(facts: Facts) -> list[Endpoint]:
    endpoints = [
        Endpoint(
            role, layer.name, layer.out_shape.dims, layer.element_type, layer.scale, layer.zero_point, layer.subgraph
        )
        for subgraph in facts.network.subgraphs
        for layer, role, *_ in subgraph.lifetimes()
        if role in ("input", "output") and (layer.name or layer.out_shape.dims)
    ]
    return sorted(endpoints, key=lambda endpoint: (endpoint.subgraph, endpoint.direction))


def _of_source_model(facts: Facts) -> list[Endpoint]:
    if facts.files.model is None:
        return []
    return [
        Endpoint(role, tensor.name, tensor.dims, tensor.element_type, tensor.scale, tensor.zero_point)
        for role in ("input", "output")
        for tensor in facts.files.model.record.tensors
        if (tensor.graph, tensor.role) == (0, role)
    ]
