"""A subgraph: its layers, and who feeds whom."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tidl_logparse.network.layer import Layer


@dataclass
class Subgraph:
    """Making one links its layers."""

    number: int
    layers: list[Layer]
    complete: bool
    """Whether no layer is missing, so that sums over the layers are totals."""
    name: str | None = None
    """What its files are named after."""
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
            layer.subgraph = self.number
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

    def in_execution_order(self) -> list[Layer]:
        """As the network compiler's files give it, if they do so for all layers; else in the order of the table."""
        is_planned = all(layer.step is not None for layer in self.layers)
        return sorted(self.layers, key=lambda layer: layer.step or 0) if is_planned else self.layers

    def unconnected(self) -> list[Layer]:
        """The layers whose tensor nothing reads, and the outputs that nothing feeds."""
        if not self.complete:
            return []  # the reader of a tensor may be among the missing rows
        has_outputs = any(layer.is_output for layer in self.layers)
        return [
            layer
            for layer in self.layers
            if (not layer.inputs if layer.is_output else not layer.readers and (has_outputs or layer.is_input))
        ]


def subgraph_in_name(text: str, names: Mapping[int, str | None]) -> int | None:
    """The subgraph that a trace or perf.csv file is named after. TFLite names one after a tensor's index."""
    fitting = [(len(name), number) for number, name in names.items() if name and f"_{name}_" in f"_{text}"]
    if fitting:
        return max(fitting)[1]
    return int(found[1]) if (found := re.search(r"subgraph_(\d{1,3})_", text)) else None
