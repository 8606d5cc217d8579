"""A build with its model, ready to be compiled again and run in any way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.quantisation import has_moved, input_ranges
from tidl_logparse.precision.lists import as_typed, safe_names
from tidl_logparse.precision.number_format import format_of
from tidl_logparse.precision.tensor_errors import sqnr_db
from tidl_logparse.precision.widening import Barrier, Plan, Rules, failing_layers
from tidl_logparse.run import Run
from tidl_logparse.simulation.calibration import Pass, Progress, calibrate, float_pass
from tidl_logparse.simulation.frames import Frames, range_of, read_frames
from tidl_logparse.simulation.graph import Array, Frame, Graph
from tidl_logparse.simulation.kernel import Computation, exact_kernel, float_kernel
from tidl_logparse.simulation.passes import for_each, real_results
from tidl_logparse.simulation.quantiser import Kernels, Quantiser, Statistics
from tidl_logparse.simulation.recipe import Calibrate, Recipe, as_built
from tidl_logparse.simulation.steps import Step, cut

SEEN, UNSEEN = slice(0, None, 2), slice(1, None, 2)
"""Of the frames: those that may be used to calibrate and to search, and those that are kept for checking."""
_USUAL_FRAMES = 20
"""The runtime's default for calibration_frames."""
_MOST_KEPT_BYTES = 128 << 20


class Compiled(NamedTuple):
    quantiser: Quantiser
    statistics: Statistics
    kernels: Kernels


class Score(NamedTuple):
    """A row for each frame, and a column for each result."""

    signal: Array
    noise: Array
    agreement: Array
    """The share of places at which the largest channel is that of float; NaN for a single channel."""

    @property
    def sqnr_db(self) -> float:
        return sqnr_db(self.signal.sum(), self.noise.sum())

    def of(self, frames: slice) -> "Score":
        return Score(*(figures[frames] for figures in self))


class Bench:
    def __init__(self, run: Run, frames: Frames, calibration: Frames | None, progress: Progress | None) -> None:
        self.run, self.progress = run, progress or (lambda _: None)
        self.graph = Graph(run)
        self.recipe = as_built(run)
        network = run.network
        if not network.is_whole:
            raise CannotAnswerError("A simulation needs all layers of the build. Add the whole artifacts folder.")
        self.frames = read_frames(frames, self.graph.inputs)
        self.has_calibration = calibration is not None
        self.calibration = self.frames[SEEN]
        if calibration is not None:
            self.calibration = read_frames(calibration, self.graph.inputs, "calibration")
        self.graph.fold_constants(self.frames[0])
        self.steps, self.results = cut(network, self.graph)
        self.rules = Rules(network)
        self.exact = {step: exact_kernel(step) for step in self.steps}
        self._float_passes: dict[tuple[int, ...], Pass] = {}
        self._kept: dict[int, list[Array]] = {}
        self._model = self.graph.up_to([step.tensor for step in self.results])
        for step, values in zip(self.results, self._float_results(self.frames[0]), strict=True):
            if not np.isfinite(values).all():
                raise CannotAnswerError(f"{self.graph.source} gives NaN or infinity in {step.tensor!r}, even in float.")

    def calibrate_on_the_frames(self) -> None:
        self.calibration, self.has_calibration = self.frames[SEEN], False

    def calibration_frames(self, recipe: Recipe) -> Sequence[Frame]:
        return self.calibration[: recipe.frames or (None if self.has_calibration else _USUAL_FRAMES)]

    def fit_the_build(self, frames: Sequence[Frame]) -> bool:
        """Whether the build can have been calibrated on frames such as these."""
        built = {layer.producers[0].name or "": span for layer, span in input_ranges(self.run.network).items()}
        return not any(has_moved(span, range_of(frames, name)) for name, span in built.items() if name in frames[0])

    @cached_property
    def has_the_builds_calibration(self) -> bool:
        return self.has_calibration and self.fit_the_build(self.calibration_frames(self.recipe))

    def plan(self, recipe: Recipe) -> Plan:
        """Raises ValueError for a name that no layer has, and for a list with which TIDL's result is garbage."""
        network = self.run.network
        if recipe.is_asymmetric and not network.can_be_asymmetric:
            raise CannotAnswerError("The asymmetric style needs release 9.1 or later, and an SoC other than TDA4VM.")
        if recipe.bits == 16:
            plan = Plan()
        elif recipe.widths == self.recipe.widths:
            plan = Plan(
                frozenset(layer for layer in network.layers if layer.bits == 16),
                frozenset(layer for layer in network.layers if network.computing_bits(layer) == 16),
                frozenset(layer for layer in network.layers if any(source.bits == 16 for source in layer.producers)),
                tuple(Barrier(layer.producers[0], layer) for layer in network.layers if layer.is_barrier),
            )
        else:
            plan = self.rules.apply(recipe.outputs, recipe.weights)
        # Any other barrier is a plain copy.
        for barrier in filter(lambda barrier: barrier.producer in plan.computing, plan.barriers):
            safe = safe_names(network, self.rules.safe(plan.outputs - {barrier.reader} | {barrier.producer}))
            raise CannotAnswerError(
                f"This list gets a barrier behind {barrier.producer.name}, which computes in 16 bits. There TIDL's "
                f"result is usually garbage. The safe list is {as_typed(safe)!r}."
            )
        if split := plan.split_activations:
            raise CannotAnswerError(
                f"The activation {split[0].name} has an input and an output of different widths, for which TIDL's "
                "result is garbage. Name both of its tensors in the output list, or neither."
            )
        every = frozenset(network.layers)
        widened = Plan(every, every, every) if recipe.bits == 16 else plan
        for layer, what in failing_layers(network, widened, is_asymmetric=recipe.is_asymmetric):
            raise CannotAnswerError(f"TIDL's calibration fails on {layer.name}, {what}.")
        return plan

    def quantiser(self, recipe: Recipe) -> Quantiser:
        return Quantiser(self.run.network, self.steps, recipe, self.plan(recipe))

    def _calibrated(self, quantiser: Quantiser, frames: Sequence[Frame]) -> Statistics:
        if (key := tuple(map(id, frames))) not in self._float_passes:
            self._float_passes[key] = float_pass({step: float_kernel(step) for step in self.steps}, frames)
        return calibrate(quantiser, self._float_passes[key], frames, self.progress)

    def compile(self, recipe: Recipe) -> Compiled:
        """Without the compile's own frames, its ranges are still known for its own way of calibrating."""
        quantiser = self.quantiser(recipe)
        statistics = self._calibrated(quantiser, self.calibration_frames(recipe))
        if not self.has_calibration and recipe.finds_ranges_as(self.recipe) and self.fit_the_build(self.frames):
            statistics = self._with_built_ranges(statistics)
        return Compiled(quantiser, statistics, quantiser.kernels(statistics))

    @cached_property
    def as_built(self) -> Compiled:
        """With the build's own ranges and scales. Only the corrected biases need the calibration again."""
        if self.recipe.bits == 32:
            raise CannotAnswerError(
                f"{self.run.files.name} is a float build. Set the option tensor_bits=8 to see what 8 bits would give."
            )
        if self.recipe.calibrate & Calibrate.BIASES:
            return self.with_built_scales(self.recipe)
        return self.uncorrected

    @cached_property
    def uncorrected(self) -> Compiled:
        """As built, but with the model's own biases."""
        return self.with_built_scales(replace(self.recipe, iterations=0, frames=1))

    def with_built_scales(self, replayed: Recipe) -> Compiled:
        quantiser = Quantiser(self.run.network, self.steps, replayed, self.plan(self.recipe))
        frames = self.calibration_frames(replayed)
        if self.has_calibration and not self.has_the_builds_calibration:
            frames = self.frames[SEEN][: len(frames)]
        statistics = self._with_built_ranges(self._calibrated(quantiser, frames))
        formats = {step: built for step in self.steps if step.layer and (built := format_of(step.layer))}
        return Compiled(quantiser, statistics, quantiser.kernels(statistics, formats))

    def _with_built_ranges(self, statistics: Statistics) -> Statistics:
        ranges = {step: (step.layer.range_min or 0, step.layer.range_max or 0) for step in self.steps if step.layer}
        return Statistics(statistics.ranges | ranges, statistics.biases)

    def score(self, kernels: Mapping[Step, Computation], frames: Sequence[Frame]) -> Score:
        def of_frame(frame: Frame) -> list[tuple[float, float, float]]:
            pairs = zip(self._float_results(frame), real_results(kernels, self.results, frame), strict=True)
            return [(_power(wanted), _power(wanted - got), _agreement(wanted, got)) for wanted, got in pairs]

        return Score(*np.moveaxis(np.array(list(for_each(of_frame, frames))), -1, 0))

    def _float_results(self, frame: Frame) -> list[Array]:
        """Kept up to a fixed size, so that memory does not grow with the number of frames."""
        results = self._kept.get(id(frame)) or self._model.results(frame)
        if len(self._kept) * sum(values.nbytes for values in results) < _MOST_KEPT_BYTES:
            self._kept[id(frame)] = results
        return results


def _power(values: Array) -> float:
    return float(np.square(values, dtype=np.float64).sum())


def _agreement(wanted: Array, got: Array) -> float:
    """The channels are the second axis of an image, and the last axis of anything else."""
    axis = 1 if wanted.ndim == 4 else -1
    if not wanted.ndim or wanted.shape[axis] < 2:
        return np.nan
    return float(np.mean(wanted.argmax(axis) == got.argmax(axis)))
