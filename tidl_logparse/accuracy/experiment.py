"""A build, the frames to calibrate and to judge with, and the measure: all that a question on accuracy starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tidl_logparse.accuracy.build import Build, load_model
from tidl_logparse.accuracy.frames import Frames, range_of, read_frames
from tidl_logparse.accuracy.scoring import Scorer
from tidl_logparse.accuracy.simulator import Compile
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.quantisation import has_moved, input_ranges
from tidl_logparse.network.network import Network
from tidl_logparse.run import Run
from tidl_logparse.simulation.calibration import Progress
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions
from tidl_logparse.simulation.model import Frame
from tidl_logparse.simulation.quantiser import Calibration
from tidl_logparse.wording import dims

SEEN, UNSEEN = slice(0, None, 2), slice(1, None, 2)
"""The frames that may be used to calibrate and to search, and those that are kept for checking."""
_USUAL_FRAMES = 20
"""The runtime's default for calibration_frames."""


@dataclass(frozen=True)
class Experiment:
    build: Build
    frames: Sequence[Frame]
    calibration_frames: Sequence[Frame]
    """Empty if the user gave none."""
    scorer: Scorer
    progress: Progress

    @cached_property
    def as_built(self) -> Compile:
        """The build has its own ranges and scales. Only the corrected biases need the calibration again."""
        build, uncorrected = self.build, self.build.uncorrected
        if not build.options.has(CalibrationOption.BIASES):
            return uncorrected
        frames = self.frames_to_calibrate(build.options)
        if self.has_frames_of_another_calibration:
            frames = self.frames[SEEN][: len(frames)]
        return build.with_biases_of(build.simulator.calibrate(uncorrected.quantiser, frames, self.progress))

    def compile(self, options: CompileOptions) -> Compile:
        """A new compile with these options."""
        simulator, wide = self.build.simulator_for(options), self.build.wide_layers(options)
        quantiser = simulator.quantiser(options, wide)
        calibration = simulator.calibrate(quantiser, self.frames_to_calibrate(options), self.progress)
        if self._keeps_the_built_ranges(options):
            calibration = Calibration(calibration.ranges | simulator.built_ranges, calibration.biases)
        return Compile(simulator, options, wide, quantiser, calibration, quantiser.quantise(calibration))

    def frames_to_calibrate(self, options: CompileOptions) -> Sequence[Frame]:
        if self.calibration_frames:
            return self.calibration_frames[: options.frames]
        return self.frames[SEEN][: options.frames or _USUAL_FRAMES]

    @cached_property
    def has_frames_of_another_calibration(self) -> bool:
        return bool(self.calibration_frames) and not self._fit_the_build(self.frames_to_calibrate(self.build.options))

    def _keeps_the_built_ranges(self, options: CompileOptions) -> bool:
        """Without the compile's own frames, its ranges are still known for its own way of calibrating."""
        if self.calibration_frames or self.build.is_float:
            return False
        ways = {(way.calibration, way.is_asymmetric, way.folds, way.frames) for way in (options, self.build.options)}
        return len(ways) == 1 and self._fit_the_build(self.frames)

    def _fit_the_build(self, frames: Sequence[Frame]) -> bool:
        built = input_ranges(self.build.run.network)
        return not any(has_moved(built[name], range_of(frames, name)) for name in built.keys() & frames[0].keys())


def set_up(run: Run, frames: Frames, calibration: Frames | None, progress: Progress) -> Experiment:
    model = load_model(run)
    build = Build(run, model)
    judged = read_frames(frames, model.inputs)
    given = [] if calibration is None else read_frames(calibration, model.inputs, "calibration")
    _refuse_another_size(run.network, [*judged, *given])
    model.fold_constants(judged[0])
    split = build.simulator.split
    for layer in split.layers:
        if ruin := layer.ruin(judged[0], build.options):
            raise CannotAnswerError(ruin)
    return Experiment(build, judged, given, Scorer(model, [end.tensor for end in split.results], judged[0]), progress)


def _refuse_another_size(network: Network, frames: Sequence[Frame]) -> None:
    """A model may take any size, but a build takes only one."""
    built = {layer.name: layer.out_shape for layer in network.layers if layer.is_input and layer.out_shape.elements}
    for frame in frames:
        for name in frame.keys() & built.keys():
            if frame[name].size != built[name].elements:
                sizes = f"{dims(frame[name].shape)}, but the build takes {dims(built[name].dims)}"
                raise CannotAnswerError(f"A frame of the input {name!r} is {sizes}.")
