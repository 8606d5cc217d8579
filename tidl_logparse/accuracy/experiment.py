"""A build, the frames to calibrate and to judge with, and the measure: all that a question on accuracy starts from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tidl_logparse.accuracy.build import Build, load_model
from tidl_logparse.accuracy.frames import Frames, distinct, frames_in_temp_dir, range_of, read_frames
from tidl_logparse.accuracy.pipeline import pipeline_of
from tidl_logparse.accuracy.scoring import Score, Scorer
from tidl_logparse.accuracy.simulator import Compile
from tidl_logparse.accuracy.tasks import TaskName, find_task
from tidl_logparse.accuracy.verification.model import check_model
from tidl_logparse.accuracy.verification.options import check_clips, check_options
from tidl_logparse.accuracy.verification.replay import are_the_builds_frames, check_replay, check_rules
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.quantisation import calibrated_inputs, flaw_in_range
from tidl_logparse.network.layer import Layer, Range
from tidl_logparse.network.network import Network
from tidl_logparse.run import Run
from tidl_logparse.simulation.calibration import Progress
from tidl_logparse.simulation.description import CompileOptions
from tidl_logparse.simulation.model import Frame
from tidl_logparse.simulation.quantiser import Calibration
from tidl_logparse.wording import counted, dims, span

SEEN, UNSEEN = slice(0, None, 2), slice(1, None, 2)
"""The frames that may be used to calibrate and to search, and those that are kept for checking."""
_USUAL_FRAMES = 20
"""The runtime's default for calibration_frames."""
_CHECKED_RELEASE = (11, 2)
_MIN_COVERED, _MAX_WIDER = 0.6, 4


@dataclass(frozen=True)
class Experiment:
    build: Build
    frames: Sequence[Frame]
    calibration_frames: Sequence[Frame]
    """Those that the user gave, or else those in tempDir. Empty if there are none."""
    scorer: Scorer
    progress: Progress

    @cached_property
    def as_built(self) -> Compile:
        """The build itself. Raises CannotAnswerError unless the simulation reproduces its ranges and scales."""
        build = self.build
        if build.run.is_forecast:
            return self.compile(build.options)
        check_options(build, build.options, build.wide)
        replay, can_compare = self._replay
        if can_compare:
            check_replay(build, replay, has_own_frames=self.has_own_frames)
        compiled = build.as_compiled(replay)
        check_rules(compiled)
        return compiled

    def compile(self, options: CompileOptions) -> Compile:
        """A new compile with these options. Raises CannotAnswerError if its result cannot be foretold."""
        build = self.build
        simulator, wide = build.simulator_for(options), build.wide_layers(options)
        check_options(build, options, wide)
        self.require_sound_rules()
        quantiser = simulator.quantiser(options, wide)
        calibration = simulator.calibrate(quantiser, self.frames_to_calibrate(options), self.progress)
        if self._keeps_the_built_ranges(options):
            calibration = Calibration(calibration.ranges | simulator.built_ranges, calibration.biases)
        compiled = Compile(simulator, options, wide, quantiser, calibration, quantiser.quantise(calibration))
        check_clips(compiled)
        return compiled

    def requantised(self, options: CompileOptions, calibration: Calibration) -> Compile:
        """A compile with these options that takes the calibration of another."""
        simulator, wide = self.build.simulator_for(options), self.build.wide_layers(options)
        quantiser = simulator.quantiser(options, wide)
        return Compile(simulator, options, wide, quantiser, calibration, quantiser.quantise(calibration))

    def require_sound_rules(self) -> None:
        """Raises CannotAnswerError unless the build bears the simulation out, if the build can."""
        if self.build.is_calibrated:
            _ = self.as_built

    @cached_property
    def _replay(self) -> tuple[Calibration, bool]:
        """The build's calibration on the likeliest frames, and whether the build should bear it out."""
        build = self.build
        fitting = (
            frames for frames in (self.calibration_frames, self.frames[SEEN]) if frames and not self._misfits(frames)
        )
        frames = next(fitting, None)
        stand_ins = (frames or self.calibration_frames or self.frames[SEEN])[: build.options.frames or _USUAL_FRAMES]
        if frames is self.calibration_frames and build.options.frames is None:
            stand_ins = frames
        replay = build.simulator.calibrate(build.quantiser, stand_ins, self.progress)
        return replay, frames is not None and not self.is_bypassed

    @cached_property
    def has_own_frames(self) -> bool:
        """Whether the calibration frames are those of the compile."""
        replay, can_compare = self._replay
        count = len(self.calibration_frames)
        has_their_number = count > 0 and self.build.options.frames in (None, count)
        return can_compare and has_their_number and are_the_builds_frames(self.build, replay)

    @property
    def is_bypassed(self) -> bool:
        return any(finding.kind.code == "calibration-bypassed" for finding in self.build.run.all_findings)

    @property
    def assumed_frames(self) -> int:
        """The number of calibration frames that a new compile is taken to have."""
        stand_ins = min(len(self.frames[SEEN]), _USUAL_FRAMES)
        return len(self.calibration_frames) or self.build.options.frames or stand_ins

    @cached_property
    def frames_for_calibration(self) -> list[Frame]:
        """The compile's own first, and then those of the judged frames that may be spent on it."""
        own = list(self.calibration_frames)
        return own + distinct([*own, *self.frames[SEEN]])[len(distinct(own)) :]

    def frames_to_calibrate(self, options: CompileOptions) -> Sequence[Frame]:
        count, available = options.frames or self.assumed_frames, self.frames_for_calibration
        if self.calibration_frames and len(available) < count:
            given = counted(len(available), "calibration frame")
            raise CannotAnswerError(f"calibration_frames is {count}, but there are only {given}.")
        return available[:count]

    def score(self, compiled: Compile) -> Score:
        return self.scorer.score(compiled.network, self.frames, with_task=True)

    def _keeps_the_built_ranges(self, options: CompileOptions) -> bool:
        """Without the compile's own frames, its ranges are still known for its own way of calibrating."""
        built = self.build.options
        if self.calibration_frames or not self.build.is_calibrated or self.is_bypassed or self._misfits(self.frames):
            return False
        ways = {(way.calibration, way.is_asymmetric, way.folds) for way in (options, built)}
        return len(ways) == 1 and options.frames in (None, self.assumed_frames)

    def _misfits(self, frames: Sequence[Frame]) -> dict[Layer, str]:
        """By the layer that holds an input's calibrated range: how that range and the frames disagree."""
        misfits = {}
        for name, layer in calibrated_inputs(self.build.run.network).items():
            if name in frames[0] and not _suits(layer.range, seen := range_of(frames, name)):
                misfits[layer] = (
                    f"the input {name} was calibrated to {span(*layer.range)}, but the frames hold {span(*seen)}"
                )
            elif name not in frames[0] and (flaw := flaw_in_range(*layer.range)):
                misfits[layer] = f"the input {name} was calibrated to {span(*layer.range)}, {flaw}"
        return misfits

    @cached_property
    def misfits(self) -> dict[Layer, str]:
        return self._misfits(self.frames)

    def without_unsuitable_calibration(self) -> "Experiment":
        """Calibration frames that are unlike the frames would spoil every new compile."""
        given = self.calibration_frames
        if not given or all(_suits(range_of(given, name), range_of(self.frames, name)) for name in given[0]):
            return self
        return replace(self, calibration_frames=[])

    def notes_on_the_task(self, score: Score) -> Iterator[str]:
        if self.scorer.task is None:
            yield "The task is not known, and the SQNR alone does not say whether a network works. Add --task."
        elif doubt := self.scorer.task.doubt(score.counts):
            yield f"{doubt}, so there is only the SQNR. Give frames that show more."
        if self.calibration_frames and self.frames[0] is self.calibration_frames[0]:
            yield "These are the compile's own calibration frames, which flatter the build. Give others with --frames."

    def notes(self, *, calibrates_anew: bool) -> Iterator[str]:
        """What the figures rest on."""
        build, layers = self.build, self.build.simulator.layers
        network = build.run.network
        if build.run.is_forecast:
            yield "This is a forecast, so no build could bear the simulation out. Simulate again after the compile."
        elif build.is_float:
            yield "A float build has no scales, so TIDL's rules could not be checked against this build."
        elif self.has_own_frames:
            yield "A replay of the calibration agrees with the range of every tensor in net.bin."
        elif self._replay[1]:
            lack = (
                "The calibration frames are not the compile's"
                if self.calibration_frames
                else "There are no calibration frames"
            )
            yield f"{lack}, so the ranges in net.bin could be compared only roughly with the simulation."
        else:
            why = (
                "its calibration was bypassed"
                if self.is_bypassed
                else "its input was calibrated to other values than the frames hold"
            )
            yield f"The ranges of the build could not be compared with the simulation, because {why}."
        if any(stored.weights is None for stored in build.stored.values()):
            yield "The weights in net.bin are blank, so only their scales were held against the model."
        if network.release_number != _CHECKED_RELEASE:
            release = network.release or "another"
            yield f"The arithmetic was checked against release 11.2, and this build is of {release}."
        if build.is_calibrated and not all(layer.name for layer in layers.values()):
            yield "Some layers were found in the model by their shapes. For names and lists, add layer_info.txt."
        if (calibrates_anew or build.run.is_forecast) and not self.calibration_frames:
            served = len(self.frames_to_calibrate(replace(build.options, frames=None)))
            yield (
                f"{served} of the frames stood in for the calibration frames. "
                "With other frames, a new compile can differ by several dB."
            )


def _suits(calibrated: Range, seen: Range) -> bool:
    width = seen[1] - seen[0]
    covered = min(calibrated[1], seen[1]) - max(calibrated[0], seen[0])
    return covered >= _MIN_COVERED * width and calibrated[1] - calibrated[0] <= _MAX_WIDER * width


def set_up(
    run: Run, frames: Frames | None, calibration: Frames | None, task: TaskName | None, progress: Progress
) -> Experiment:
    model, pipeline = load_model(run), pipeline_of(run)
    build = Build(run, model)
    if calibration is None:
        given = frames_in_temp_dir(run, model.inputs)
    else:
        given = read_frames(calibration, model.inputs, pipeline, "calibration")
    if frames is None and not given:
        raise CannotAnswerError("There are no calibration frames in tempDir, so give photos or frames with --frames.")
    judged = distinct(given if frames is None else read_frames(frames, model.inputs, pipeline))
    _refuse_another_size(run.network, [*judged, *given])
    model.fold_constants(judged[0])
    check_model(build, judged[0])
    results = [end.tensor for end in build.simulator.split.results]
    scorer = Scorer(model, results, judged[0], find_task(task, model, judged[0], pipeline))
    return Experiment(build, judged, given, scorer, progress)


def _refuse_another_size(network: Network, frames: Sequence[Frame]) -> None:
    """A model may take any size, but a build takes only one."""
    built = {layer.name: layer.out_shape for layer in network.layers if layer.is_input and layer.out_shape.elements}
    for frame in frames:
        for name in frame.keys() & built.keys():
            if frame[name].size != built[name].elements:
                sizes = f"{dims(frame[name].shape)}, but the build takes {dims(built[name].dims)}"
                raise CannotAnswerError(f"A frame of the input {name!r} is {sizes}.")
