"""A subgraph: its layers, who feeds whom, and when each tensor is alive."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from tidl_logparse.network.layer import Layer
from tidl_logparse.network.statement import Statement


class Lifetime(NamedTuple):
    producer: Layer
    role: str
    consumers: int | None = None
    first_use: int | None = None
    last_use: int | None = None


@dataclass
class Subgraph:
    """Making one links its layers."""

    number: int
    layers: list[Layer]
    complete: bool
    """Whether no layer is missing, so that sums over the layers are totals."""
    name: str | None = None
    """What its files are named after."""
    statements: Sequence[Statement] = ()
    """Those that its layers were merged from."""
    est_time_us: float | None = None
    ddr_traffic_mb: float | None = None
    compiler_release: str | None = None
    by_data_id: dict[int, Layer] = field(init=False)
    broken_links: list[tuple[Layer, int]] = field(default_factory=list)
    """Each layer with a data id that it reads, and that no earlier layer produces."""

    def __post_init__(self) -> None:
        self.by_data_id = {layer.data_id: layer for layer in self.layers if layer.data_id is not None}
        produced: dict[int | None, Layer] = {}
        with_unprinted_outputs: list[Layer] = []
        for layer in self.layers:
            for data_id in layer.inputs or ():
                if data_id not in produced and data_id not in self.by_data_id and with_unprinted_outputs:
                    produced[data_id] = with_unprinted_outputs.pop()
                if data_id not in produced:
                    self.broken_links.append((layer, data_id))
                else:
                    layer.producers.append(produced[data_id])
            for producer in dict.fromkeys(layer.producers):
                producer.readers.append(layer)
            produced[layer.data_id] = layer
            with_unprinted_outputs += [layer] * min(layer.further_outputs, len(self.layers))

    @cached_property
    def steps(self) -> dict[Layer, int]:
        """The layers in the order of execution, if a file gives that for all of them; else in that of the table."""
        in_table = [layer.number for layer in self.layers]
        orders = (list(dict.fromkeys(statement.order)) for statement in self.statements)
        of_all_layers = (order for order in orders if sorted(order) == in_table)
        # A sort by layer number leaves no sign, so a file that shows another order is the better witness.
        telling = (order for order in of_all_layers if order != in_table and self.can_run(order))
        places = {number: place for place, number in enumerate(next(telling, in_table))}
        return {layer: step for step, layer in enumerate(sorted(self.layers, key=lambda layer: places[layer.number]))}

    def can_run(self, order: Sequence[int]) -> bool:
        """Whether the layers can run in this order. They cannot if a spreadsheet has sorted the rows of a file."""
        by_number = {layer.number: layer for layer in self.layers}
        layers = [by_number[number] for number in dict.fromkeys(order) if number in by_number]
        if 0 in order[1:] and (layers[0].is_output or layers[0].computes):
            return False
        steps = {layer: step for step, layer in enumerate(layers)}
        return all(steps.get(producer, -1) < step for layer, step in steps.items() for producer in layer.producers)

    def lifetimes(self) -> Iterator[Lifetime]:
        """Inputs are alive from the first step, and outputs until the last."""
        if not self.complete:
            yield from (Lifetime(layer, layer.role) for layer in self.by_data_id.values() if layer.type)
            return
        for data_id, producer in self.by_data_id.items():
            readers = [reader for reader in producer.readers if data_id in (reader.inputs or ())]
            uses = [self.steps[layer] for layer in (producer, *readers)]
            is_result = any(reader.is_output for reader in readers)
            yield Lifetime(
                producer,
                "output" if is_result and producer.role == "intermediate" else producer.role,
                consumers=sum(not reader.is_output for reader in readers),
                first_use=0 if producer.is_input else min(uses),
                last_use=len(self.layers) - 1 if is_result else max(uses),
            )

    @cached_property
    def live_bytes(self) -> dict[Layer, int]:
        """All that is alive while each layer runs. A layer is left out if a tensor of unknown size is alive then."""
        byte_changes = [0] * (len(self.layers) + 1)
        unknown_changes = [0] * (len(self.layers) + 1)
        for life in self.lifetimes():
            if life.role != "constant" and life.first_use is not None and life.last_use is not None:
                size = life.producer.out_bytes
                changes, amount = (unknown_changes, 1) if size is None else (byte_changes, size)
                changes[life.first_use] += amount
                changes[life.last_use + 1] -= amount
        at_each_step = zip(self.steps, accumulate(byte_changes), accumulate(unknown_changes), strict=False)
        return {layer: alive for layer, alive, unknown in at_each_step if self.complete and not unknown}

    def unconnected(self) -> list[Layer]:
        """The layers whose tensor nothing reads, and the outputs that nothing feeds."""
        if not self.complete:
            return []  # the reader of a tensor may be among the missing rows
        has_outputs = any(layer.is_output for layer in self.layers)

        def is_unconnected(layer: Layer) -> bool:
            if layer.is_output:
                return not layer.inputs
            return not layer.readers and (has_outputs or layer.is_input)

        return [layer for layer in self.layers if is_unconnected(layer)]


def subgraph_in_name(text: str, names: Mapping[int, str | None]) -> int | None:
    """The subgraph that a trace or perf.csv file is named after. TFLite names one after a tensor's index."""
    fitting = [(len(name), number) for number, name in names.items() if name and f"_{name}_" in f"_{text}"]
    if fitting:
        return max(fitting)[1]
    match = re.search(r"subgraph_(\d{1,3})_", text)
    return int(match[1]) if match else None
