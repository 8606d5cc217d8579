"""When each tensor is alive, and how many bytes are alive at each step."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from tidl_logparse.knowledge.element_types import size_bytes
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.subgraph import Subgraph


class Lifetime(NamedTuple):
    producer: Layer
    role: str
    consumers: int | None = None
    first_use: int | None = None
    last_use: int | None = None


def lifetimes(subgraph: Subgraph) -> Iterator[Lifetime]:
    """Inputs are alive from the first step, and outputs until the last."""
    for data_id, producer in subgraph.by_data_id.items():
        if not subgraph.complete:
            yield from [Lifetime(producer, producer.role)] if producer.type else []
            continue
        readers = [reader for reader in producer.readers if data_id in (reader.inputs or ())]
        uses = [layer.step or 0 for layer in (producer, *readers)]
        is_result = any(reader.is_output for reader in readers)
        yield Lifetime(
            producer,
            "output" if is_result and producer.role == "intermediate" else producer.role,
            consumers=sum(not reader.is_output for reader in readers),
            first_use=0 if producer.is_input else min(uses),
            last_use=len(subgraph.layers) - 1 if is_result else max(uses),
        )


def add_steps_and_sizes(subgraph: Subgraph, assumed_bits: int | None) -> None:
    """A step during which a tensor of unknown size is alive gets no `live_bytes`."""
    ordered = subgraph.in_execution_order()
    for step, layer in enumerate(ordered):
        layer.step, layer.out_bytes = step, size_bytes(layer.out_shape.dims, layer.bits or assumed_bits)
    byte_changes, unknown_changes = [0] * (len(ordered) + 1), [0] * (len(ordered) + 1)
    for life in lifetimes(subgraph):
        if life.role != "constant" and life.first_use is not None and life.last_use is not None:
            size = life.producer.out_bytes
            changes, amount = (unknown_changes, 1) if size is None else (byte_changes, size)
            changes[life.first_use] += amount
            changes[life.last_use + 1] -= amount
    for layer, alive, unknown in zip(ordered, accumulate(byte_changes), accumulate(unknown_changes), strict=False):
        layer.live_bytes = alive if subgraph.complete and not unknown else None
