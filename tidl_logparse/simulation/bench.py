"""A build with its model, ready to be compiled again and run in any way."""

from collections.abc import Sequence
from dataclasses import replace
from math import isclose
from typing import NamedTuple

import numpy as np

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.precision.number_format import format_of
from tidl_logparse.precision.tensor_errors import sqnr_db
from tidl_logparse.precision.widening import Plan, Rules, failing_layers
from tidl_logparse.run import Run
from tidl_logparse.simulation.calibration import Pass, Progress, calibrate, float_pass
from tidl_logparse.simulation.frames import Frames, read_frames
from tidl_logparse.simulation.graph import Array, Frame, Graph
from tidl_logparse.simulation.kernel import exact_kernel
from tidl_logparse.simulation.passes import for_each, real_results
from tidl_logparse.simulation.quantiser import Kernels, Quantiser, Statistics
from tidl_logparse.simulation.recipe import Calibrate, Recipe, as_built
from tidl_logparse.simulation.steps import Step, cut

_SAME_SCALE = 0.02
"""Bias calibration moves a scale a little, and is never replayed to the last bit."""
_LEAST_FLOAT_SQNR_DB = 50
_USUAL_FRAMES = 20
"""The runtime's default for calibration_frames."""


class Compiled(NamedTuple):
    quantiser: Quantiser
    statistics: Statistics
    kernels: Kernels


class Score(NamedTuple):
    """Of each result, summed over the frames."""

    signal: Array
    noise: Array
    agreement: Array
    """The share of places at which the largest channel is that of float; NaN for a single channel."""

    @property
    def sqnr_db(self) -> float:
        return sqnr_db(self.signal.sum(), self.noise.sum())


class Bench:
    def __init__(self, run: Run, frames: Frames, calibration: Frames | None, progress: Progress | None) -> None:
        self.run, self.progress = run, progress or (lambda _: None)
        self.graph = Graph(run)
        self.recipe = as_built(run)
        network = run.network
        if not (network.is_whole and all(layer.name for layer in network.layers if layer.computes)):
            raise CannotAnswerError("A simulation needs the layers' names. Add layer_info.txt, which lies in tempDir.")
        self.frames = read_frames(frames, self.graph.inputs)
        self.has_calibration = calibration is not None
        self.calibration = self.frames
        if calibration is not None:
            self.calibration = read_frames(calibration, self.graph.inputs, "calibration")
        outputs = self.graph.evaluate(self.frames[0])
        self.steps, self.results = cut(network, self.graph)
        self.rules = Rules(network)
        self.exact = {step: exact_kernel(step) for step in self.steps}
        self._float_passes: dict[int, Pass] = {}
        for step, values in zip(self.results, real_results(self.exact, self.results, self.frames[0]), strict=True):
            if not np.isfinite(values).all():
                raise CannotAnswerError(f"{self.graph.source} gives NaN or infinity in {step.tensor!r}, even in float.")
            wanted = outputs.get(step.tensor, values)
            # Only a normalisation that TIDL folded into a padded convolution changes the float result.
            self.is_folded_exactly = sqnr_db(_power(wanted), _power(wanted - values)) > _LEAST_FLOAT_SQNR_DB

    def calibration_frames(self, recipe: Recipe) -> Sequence[Frame]:
        return self.calibration[: recipe.frames or (None if self.has_calibration else _USUAL_FRAMES)]

    def plan(self, recipe: Recipe) -> Plan:
        """Raises ValueError for a name that no layer has, and for a list with which TIDL's result is garbage."""
        network = self.run.network
        if recipe.bits == 16:
            plan = Plan()
        elif (recipe.bits, recipe.outputs, recipe.weights) == (
            self.recipe.bits,
            self.recipe.outputs,
            self.recipe.weights,
        ):
            plan = Plan(
                frozenset(layer for layer in network.layers if layer.bits == 16),
                frozenset(layer for layer in network.layers if network.computing_bits(layer) == 16),
                frozenset(layer for layer in network.layers if any(source.bits == 16 for source in layer.producers)),
            )
        else:
            plan = self.rules.apply(recipe.outputs, recipe.weights)
        for layer in plan.split_activations:
            raise CannotAnswerError(
                f"The activation {layer.name} has an input and an output of different widths, for which TIDL's result "
                "is garbage. Name both of its tensors in the output list, or neither."
            )
        widened = Plan(frozenset(network.layers)) if recipe.bits == 16 else plan
        for layer in failing_layers(network, widened, is_asymmetric=recipe.is_asymmetric):
            raise CannotAnswerError(f"TIDL's calibration fails on {layer.name}, an asymmetric HardSigmoid in 16 bits.")
        return plan

    def quantiser(self, recipe: Recipe) -> Quantiser:
        return Quantiser(self.run.network, self.steps, recipe, self.plan(recipe))

    def float_pass(self, recipe: Recipe) -> Pass:
        frames = self.calibration_frames(recipe)
        if len(frames) not in self._float_passes:
            self._float_passes[len(frames)] = float_pass(self.exact, frames)
        return self._float_passes[len(frames)]

    def compile(self, recipe: Recipe) -> Compiled:
        quantiser = self.quantiser(recipe)
        statistics = calibrate(quantiser, self.float_pass(recipe), self.calibration_frames(recipe), self.progress)
        return Compiled(quantiser, statistics, quantiser.kernels(statistics))

    def as_built(self) -> Compiled:
        """With the build's own ranges and scales. Only the corrected biases need the calibration again."""
        if self.recipe.bits == 32:
            raise CannotAnswerError(
                f"{self.run.files.name} is a float build. Ask what 8 bits would give: tensor_bits=8."
            )
        replayed = (
            self.recipe if self.recipe.calibrate & Calibrate.BIASES else replace(self.recipe, iterations=0, frames=1)
        )
        quantiser = self.quantiser(self.recipe)
        frames = self.calibration_frames(replayed)
        statistics = calibrate(self.quantiser(replayed), self.float_pass(replayed), frames, self.progress)
        layers = {step: step.layer for step in self.steps if step.layer}
        ranges = {step: (layer.range_min or 0, layer.range_max or 0) for step, layer in layers.items()}
        statistics = Statistics(statistics.ranges | ranges, statistics.biases)
        formats = {step: built for step, layer in layers.items() if (built := format_of(layer))}
        return Compiled(quantiser, statistics, quantiser.kernels(statistics, formats))

    def score(self, kernels: Kernels, frames: Sequence[Frame], wanted: Sequence[list[Array]] | None = None) -> Score:
        """`wanted` are the frames' float results, if they are at hand."""

        def of_frame(number: int) -> list[tuple[float, float, float]]:
            exact = wanted[number] if wanted else real_results(self.exact, self.results, frames[number])
            pairs = zip(exact, real_results(kernels, self.results, frames[number]), strict=True)
            return [(_power(a), _power(a - b), _agreement(a, b)) for a, b in pairs]

        signal, noise, agreement = np.sum(list(for_each(of_frame, range(len(frames)))), axis=0).T
        return Score(signal, noise, agreement / len(frames))


def reproduced_scales(built: Compiled) -> dict[Step, bool]:
    """Whether the rules choose each layer's scale, from the build's range for it and the scales of its inputs."""
    quantiser, statistics, kernels = built
    return {
        step: isclose(
            quantiser.choose_format(quantiser.site(step, statistics, kernels), statistics).scale,
            kernel.scale,
            rel_tol=_SAME_SCALE,
        )
        for step, kernel in kernels.items()
        if step.layer and kernel.format and step.layer.computes and not step.is_approximate
    }


def _power(values: Array) -> float:
    return float(np.square(values, dtype=np.float64).sum())


def _agreement(wanted: Array, got: Array) -> float:
    """The channels are the second axis of an image, and the last axis of anything else."""
    axis = 1 if wanted.ndim == 4 else -1
    if not wanted.ndim or wanted.shape[axis] < 2:
        return np.nan
    return float(np.mean(wanted.argmax(axis) == got.argmax(axis)))
