"""Runs the steps on frames."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from tidl_logparse.simulation.graph import Array, Frame
from tidl_logparse.simulation.kernel import Computation
from tidl_logparse.simulation.steps import Kind, Step

_Result = TypeVar("_Result")
_MOST_THREADS = 4
"""Each holds the live tensors of one frame."""


def tensors(kernels: Mapping[Step, Computation], frame: Frame) -> Iterator[tuple[Step, Array]]:
    """Each step's output in turn, kept only until its last reader has run."""
    values: dict[Step, Array] = {}
    last_readers = {source: step for step in kernels for source in step.inputs.values()}
    for step, kernel in kernels.items():
        if step.kind is Kind.FLOAT and not step.inputs and step.tensor in frame:
            values[step] = frame[step.tensor]
        else:
            values[step] = kernel(step, [values[source] for source in step.inputs.values()])
        yield step, values[step]
        for source in step.inputs.values():
            if last_readers[source] is step:
                values.pop(source, None)


def real_results(kernels: Mapping[Step, Computation], results: Collection[Step], frame: Frame) -> list[Array]:
    found = {step: values for step, values in tensors(kernels, frame) if step in results}
    return [found[step] / np.float32(kernels[step].scale) for step in results]


def for_each(work: Callable[[Any], _Result], items: Sequence[Any]) -> Iterator[_Result]:
    """In order, and a few at a time, so that results never pile up."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(threads) as executor:
        for start in range(0, len(items), 2 * threads):
            yield from executor.map(work, items[start : start + 2 * threads])
