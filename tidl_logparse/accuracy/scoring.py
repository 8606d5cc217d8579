"""Holds a simulated compile's results against those of float.

Together, a detector's boxes in pixels would hide any harm to its scores. So each result is also judged alone, and a
result that a Concat joins is judged in its parts.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from tidl_logparse.accuracy.tasks import Agreement, Outputs, Task
from tidl_logparse.accuracy.tensor_errors import sqnr_db
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.simulation.model import Array, Frame, Model, Operation
from tidl_logparse.simulation.network import SimulatedNetwork, in_parallel

_MAX_KEPT_BYTES = 128 << 20
_REARRANGING = ("Concat", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Identity")


class Part(NamedTuple):
    name: str
    output: str
    """The result that holds it. A result that is not joined is its own only part."""


class Score(NamedTuple):
    """The powers of the float signal and of the noise. Each array has a row for each frame."""

    signal: Array
    noise: Array
    """Both have a column for each part."""
    agreement: Array
    """For each result, the share of places at which the largest channel is that of float; NaN for a single channel."""
    counts: Array
    """What the task counted. Empty without a task."""
    distance: Array
    """By the task's smooth measure; NaN if there is none."""

    @property
    def sqnr_db(self) -> float:
        return sqnr_db(self.signal.sum(), self.noise.sum())

    @property
    def parts_db(self) -> dict[int, float]:
        """The SQNR of each part, by its column. A part that is all zeros in float has no SQNR."""
        powers = zip(self.signal.sum(axis=0), self.noise.sum(axis=0), strict=True)
        return {column: sqnr_db(signal, noise) for column, (signal, noise) in enumerate(powers) if signal}

    @property
    def weakest_db(self) -> float:
        return min(self.parts_db.values(), default=self.sqnr_db)

    @property
    def mean_db(self) -> float:
        """A gain counts alike in every part, and a part that nothing can cure does not hide the others."""
        return fmean([*filter(np.isfinite, self.parts_db.values())] or [self.sqnr_db])

    @property
    def merit_db(self) -> float:
        """What guides a search."""
        return self.mean_db if np.isnan(self.distance).any() else sqnr_db(1, self.distance.mean())

    def noise_over(self, powers: Array) -> Array:
        """For each frame, the mean of the parts' noises, each over its own power."""
        weights = np.divide(1, powers, out=np.zeros_like(powers), where=powers > 0)
        return np.asarray((self.noise * weights).mean(axis=1))

    def of(self, frames: slice | Array) -> "Score":
        return Score(*(figures[frames] for figures in self))


class Scorer:
    """The measure: runs frames in float and in a simulated network, and compares the named results."""

    def __init__(self, model: Model, results: list[str], frame: Frame, task: Task | None) -> None:
        self.results, self.task = results, task
        self._tail, self._source = model.between(results, model.outputs), model.source
        self.parts: list[Part] = []
        self._model = model.up_to(results)
        self._kept: dict[int, list[Array]] = {}
        self._places: list[list[Array | slice]] = []
        for name, values in zip(results, self._float_results(frame), strict=True):
            if not np.isfinite(values).all():
                raise CannotAnswerError(f"{model.source} gives NaN or infinity in {name!r}, even in float.")
            places = _places_of_parts(model, name, frame)
            self.parts += (Part(part, name) for part in places)
            self._places.append(list(places.values()))

    def score(self, network: SimulatedNetwork, frames: Sequence[Frame], *, with_task: bool = False) -> Score:
        def of_frame(frame: Frame) -> tuple[object, ...]:
            outputs = network.run(frame)
            wanted, got = self._float_results(frame), [outputs[name] for name in self.results]
            errors = list(map(np.subtract, wanted, got))
            counts = self.task.counts(*map(self._ends, (wanted, got))) if self.task and with_task else np.zeros(0)
            distance = self.task.distance(wanted[0], got[0]) if self.task else np.nan
            return self._powers(wanted), self._powers(errors), list(map(_agreement, wanted, got)), counts, distance

        return Score(*map(np.array, zip(*in_parallel(of_frame, frames), strict=True)))

    def agreement(self, score: Score) -> Agreement | None:
        return self.task.agreement(score.counts) if self.task else None

    def outputs(self, network: SimulatedNetwork | None, frames: Sequence[Frame]) -> Outputs:
        """The model's own outputs for all frames; in float if there is no network."""

        def of_frame(frame: Frame) -> Outputs:
            return self._ends(list(network.run(frame).values()) if network else self._float_results(frame))

        by_frame = list(in_parallel(of_frame, frames))
        return {name: _joined([outputs[name] for outputs in by_frame]) for name in by_frame[0]}

    def _ends(self, results: list[Array]) -> Outputs:
        """What follows the results, such as a detection head or an ArgMax, runs in float."""
        if self._tail is None:
            raise CannotAnswerError(f"The outputs of {self._source} need more than the tensors that TIDL computes.")
        known = dict(zip(self.results, results, strict=True))
        values = self._tail.results(known) if self._tail.nodes else [known[name] for name in self._tail.outputs]
        return dict(zip(self._tail.outputs, values, strict=True))

    def _powers(self, results: list[Array]) -> list[float]:
        return [
            float(np.square(values.ravel()[place], dtype=np.float64).sum())
            for values, places in zip(results, self._places, strict=True)
            for place in places
        ]

    def _float_results(self, frame: Frame) -> list[Array]:
        """The results are kept up to a fixed size, so that memory does not grow with the number of frames."""
        results = self._kept.get(id(frame)) or self._model.results(frame)
        if len(self._kept) * sum(values.nbytes for values in results) < _MAX_KEPT_BYTES:
            self._kept[id(frame)] = results
        return results


def _joined(by_frame: list[Array]) -> Array:
    """A batch axis of 1 becomes the axis of frames. Outputs whose size varies make an array of arrays."""
    if len({values.shape for values in by_frame}) > 1:
        return np.fromiter(by_frame, object, len(by_frame))
    return np.concatenate(by_frame) if by_frame[0].shape[:1] == (1,) else np.stack(by_frame)


def _places_of_parts(model: Model, result: str, frame: Frame) -> dict[str, Array | slice]:
    """Each part is filled with its number, and the model's own nodes carry those numbers to their places."""
    names = {result}
    nodes: list[NodeProto] = []
    for node in reversed(model.nodes):
        if node.op_type in _REARRANGING and node.output[0] in names:
            names.remove(node.output[0])
            names.update(node.input if node.op_type == "Concat" else node.input[:1])
            nodes.insert(0, node)
    if len(names) == 1:
        return {result: slice(None)}
    numbered = {name: np.full_like(model.up_to([name])(frame), number) for number, name in enumerate(sorted(names))}
    numbers = Operation(model, nodes, [result])(numbered).ravel()
    return {name: np.flatnonzero(numbers == number) for number, name in enumerate(numbered)}


def _agreement(wanted: Array, got: Array) -> float:
    """The channels are the second axis of an image, and the last axis of anything else."""
    axis = 1 if wanted.ndim == 4 else -1
    if not wanted.ndim or wanted.shape[axis] < 2:
        return np.nan
    return float(np.mean(wanted.argmax(axis) == got.argmax(axis)))
