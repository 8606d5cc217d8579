"""A network whose layers have their kernels, ready to run on frames."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tidl_logparse.simulation.kernel import Kernel
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.model import Array, Frame

_Result = TypeVar("_Result")
_MAX_THREADS = 4
"""Each thread holds the live tensors of one frame."""


@dataclass(frozen=True)
class SimulatedNetwork:
    kernels: Mapping[SimulatedLayer, Kernel]
    """In an order in which the layers can run."""
    results: Sequence[SimulatedLayer]

    def run(self, frame: Frame) -> dict[str, Array]:
        """The real values of the results, by the names of their tensors."""
        found = {layer: values for layer, values in self.tensors(frame) if layer in self.results}
        return {layer.tensor: found[layer] / np.float32(self.kernels[layer].scale) for layer in self.results}

    def tensors(self, frame: Frame) -> Iterator[tuple[SimulatedLayer, Array]]:
        """Each layer's output in turn, as multiples of its step. A tensor is kept only for its readers.

        The frame enters in real values, with a step of 1. The kernel of TIDL's first layer rounds it.
        """
        values: dict[SimulatedLayer, Array] = {}
        last_readers = {source: layer for layer in self.kernels for source in layer.inputs.values()}
        for layer, kernel in self.kernels.items():
            if not layer.inputs and layer.tensor in frame:
                values[layer] = frame[layer.tensor]
            else:
                values[layer] = kernel([values[source] for source in layer.inputs.values()])
            yield layer, values[layer]
            for source in layer.inputs.values():
                if last_readers[source] is layer:
                    values.pop(source, None)


def in_parallel(work: Callable[[Any], _Result], items: Sequence[Any]) -> Iterator[_Result]:
    """The results in order. Only a few items are started at a time, so that results never pile up."""
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    with ThreadPoolExecutor(threads) as executor:
        for start in range(0, len(items), 2 * threads):
            yield from executor.map(work, items[start : start + 2 * threads])
