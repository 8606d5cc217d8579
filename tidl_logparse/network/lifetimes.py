"""When each tensor is alive, and how many bytes are alive at each step."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate

from tidl_logparse.network.layer import Layer, Subgraph


@dataclass(frozen=True)
class Lifetime:
    producer: Layer
    role: str
    consumers: int | None
    first_use: int | None
    last_use: int | None


def steps(subgraph: Subgraph) -> dict[Layer, int]:
    """Execution order where the network compiler's files give it for all layers, else the table's."""
    planned = all(layer.step is not None for layer in subgraph.layers)
    ordered = sorted(subgraph.layers, key=lambda layer: layer.step or 0) if planned else subgraph.layers
    return {layer: step for step, layer in enumerate(ordered)}


def lifetimes(subgraph: Subgraph) -> list[Lifetime]:
    """Inputs are alive from the first step, and outputs until the last."""
    producers = subgraph.producers()
    if not subgraph.complete:
        return [Lifetime(layer, layer.role, None, None, None) for layer in producers.values() if layer.layer_type]
    step = steps(subgraph)
    readers = defaultdict(list)
    for layer in subgraph.layers:
        for data_id in set(layer.inputs or ()):
            readers[data_id].append(layer)
    found = []
    for data_id, producer in producers.items():
        uses = [step[layer] for layer in (producer, *readers[data_id])]
        is_result = any(reader.is_output for reader in readers[data_id])
        found.append(
            Lifetime(
                producer,
                "output" if is_result and producer.role == "intermediate" else producer.role,
                consumers=sum(not reader.is_output for reader in readers[data_id]),
                first_use=0 if producer.role == "input" else min(uses),
                last_use=len(step) - 1 if is_result else max(uses),
            )
        )
    return found


def live_bytes(subgraph: Subgraph, assumed_bits: int | None) -> dict[Layer, int]:
    """The activations alive while each layer runs. A step with a tensor of unknown size is left out."""
    if not subgraph.complete:
        return {}
    step = steps(subgraph)
    byte_changes, unknown_changes = [0] * (len(step) + 1), [0] * (len(step) + 1)
    for life in lifetimes(subgraph):
        if life.role != "constant" and life.first_use is not None and life.last_use is not None:
            size = life.producer.out_bytes(assumed_bits)
            changes, amount = (unknown_changes, 1) if size is None else (byte_changes, size)
            changes[life.first_use] += amount
            changes[life.last_use + 1] -= amount
    alive, unknown = list(accumulate(byte_changes)), list(accumulate(unknown_changes))
    return {layer: alive[at] for layer, at in step.items() if not unknown[at]}
