"""A build with its model, ready to be compiled again and run in any way."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import NamedTuple

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.quantisation import input_ranges
from tidl_logparse.knowledge.layer_types import SOFTMAX
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.precision.number_format import format_of
from tidl_logparse.precision.widening import Rules
from tidl_logparse.run import Run
from tidl_logparse.simulation.calibration import Pass, Progress, calibrate, float_pass
from tidl_logparse.simulation.folding import Linear
from tidl_logparse.simulation.frame_choice import FrameChoice
from tidl_logparse.simulation.frames import Frames, read_frames
from tidl_logparse.simulation.graph import Frame, Graph, attribute
from tidl_logparse.simulation.kernel import exact_kernel, float_kernel
from tidl_logparse.simulation.quantiser import Kernels, Quantiser, Statistics
from tidl_logparse.simulation.recipe import Calibrate, Recipe, as_built
from tidl_logparse.simulation.refolding import folded, unfolded
from tidl_logparse.simulation.scoring import Scorer
from tidl_logparse.simulation.steps import cut
from tidl_logparse.simulation.widths import plan_of
from tidl_logparse.wording import dims

CHECKED_RELEASE = (11, 2)


class Compiled(NamedTuple):
    quantiser: Quantiser
    statistics: Statistics
    kernels: Kernels


def set_up(run: Run, frames: Frames, calibration: Frames | None, progress: Progress | None) -> "Bench":
    graph, recipe = Graph(run), as_built(run)
    if not run.network.is_whole:
        raise CannotAnswerError("A simulation needs all layers of the build. Add the whole artifacts folder.")
    judged = read_frames(frames, graph.inputs)
    given = [] if calibration is None else read_frames(calibration, graph.inputs, "calibration")
    _refuse_another_size(run.network, [*judged, *given])
    graph.fold_constants(judged[0])
    choice = FrameChoice(judged, given, recipe, input_ranges(run.network))
    bench = Bench(run, graph, choice, progress or (lambda _: None))
    _refuse_a_softmax_over_channels(bench)
    return bench


class Bench:
    def __init__(
        self, run: Run, graph: Graph, choice: FrameChoice, progress: Progress, *, is_refolded: bool = False
    ) -> None:
        self.run, self.graph, self.choice, self.progress = run, graph, choice, progress
        self.recipe, self.frames = choice.built, choice.frames
        self.is_refolded = is_refolded
        self.steps, results = cut(run.network, graph)
        self.scorer = Scorer(graph, results, self.frames[0])
        self.rules = Rules(run.network)
        self.exact = {step: exact_kernel(step) for step in self.steps}
        self._float_passes: dict[tuple[int, ...], Pass] = {}

    @property
    def folds(self) -> dict[Layer, Linear]:
        """The convolutions into which TIDL folded the BatchNorm before them."""
        return {
            step.layer: step.linear for step in self.steps if step.layer and step.linear and step.linear.folded_input
        }

    def for_recipe(self, recipe: Recipe) -> "Bench":
        """One that has the layers of that compile."""
        return self if recipe.folds == self.recipe.folds else self._refolded

    @cached_property
    def _refolded(self) -> "Bench":
        built = self.run.network
        if self.recipe.folds:
            network = unfolded(built, {layer: str(linear.folded_input) for layer, linear in self.folds.items()})
        else:
            network = folded(built)
        if network is built:
            return self
        return Bench(self.run.with_network(network), self.graph, self.choice, self.progress, is_refolded=True)

    def quantiser(self, recipe: Recipe) -> Quantiser:
        plan = plan_of(self.run, recipe, self.recipe, self.rules, is_refolded=self.is_refolded)
        return Quantiser(self.run.network, self.steps, recipe, plan)

    def _calibrated(self, quantiser: Quantiser, frames: Sequence[Frame]) -> Statistics:
        if (key := tuple(map(id, frames))) not in self._float_passes:
            self._float_passes[key] = float_pass({step: float_kernel(step) for step in self.steps}, frames)
        return calibrate(quantiser, self._float_passes[key], frames, self.progress)

    def compile(self, recipe: Recipe) -> Compiled:
        quantiser = self.quantiser(recipe)
        statistics = self._calibrated(quantiser, self.choice.for_a_compile(recipe))
        if self.choice.keeps_the_built_ranges(recipe):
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
            return self._with_built_scales(self.recipe)
        return self.uncorrected

    @cached_property
    def uncorrected(self) -> Compiled:
        """As built, but with the model's own biases."""
        return self._with_built_scales(replace(self.recipe, iterations=0, frames=1))

    def _with_built_scales(self, replayed: Recipe) -> Compiled:
        quantiser = self.quantiser(replayed)
        frames = self.choice.for_a_replay(replayed)
        statistics = self._with_built_ranges(self._calibrated(quantiser, frames))
        formats = {step: built for step in self.steps if step.layer and (built := format_of(step.layer))}
        return Compiled(quantiser, statistics, quantiser.kernels(statistics, formats))

    def _with_built_ranges(self, statistics: Statistics) -> Statistics:
        ranges = {step: step.layer.range for step in self.steps if step.layer}
        return Statistics(statistics.ranges | ranges, statistics.biases)


def _refuse_another_size(network: Network, frames: Sequence[Frame]) -> None:
    """A model may take any size, but a build takes only one."""
    built = {layer.name: layer.out_shape for layer in network.layers if layer.is_input and layer.out_shape.elements}
    for frame in frames:
        for name in frame.keys() & built.keys():
            if frame[name].size != built[name].elements:
                sizes = f"{dims(frame[name].shape)}, but the build takes {dims(built[name].dims)}"
                raise CannotAnswerError(f"A frame of the input {name!r} is {sizes}.")


def _refuse_a_softmax_over_channels(bench: Bench) -> None:
    """The runtimes leave such a node on the Arm, but the stand-alone importer takes it."""
    steps = [step for step in bench.steps if step.type == SOFTMAX]
    nodes = [node for step in steps for node in step.work if node.op_type == "Softmax"]
    if not nodes or (bench.run.network.release_number or ()) > CHECKED_RELEASE:
        return
    results = bench.graph.up_to([node.output[0] for node in nodes]).results(bench.frames[0])
    for node, result in zip(nodes, results, strict=True):
        _, *behind_the_axis = result.shape[attribute(node, "axis", -1) :]
        if len(behind_the_axis) >= 2 and prod(behind_the_axis) > 1:
            raise CannotAnswerError(
                f"The Softmax {node.output[0]!r} works over the channels. TIDL computes a Softmax only over the "
                "width or the height, so this build's result is garbage, even in float. Transpose around the "
                "Softmax, or end the model before it."
            )
