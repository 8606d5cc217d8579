"""Holds the rules, the model and the frames against what the build's files say."""

from collections.abc import Iterator
from math import isclose

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.experiment import Experiment
from tidl_logparse.accuracy.frames import range_of
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.quantisation import calibrated_inputs, flaw_in_range
from tidl_logparse.network.layer import Layer, Range
from tidl_logparse.simulation.description import CalibrationOption
from tidl_logparse.simulation.kinds.weighted import Weighted
from tidl_logparse.wording import listed, span

CHECKED_RELEASE = (11, 2)
_SAME_SCALE = 0.02
"""Bias calibration moves a scale a little, and is never replayed to the last bit."""
_MIN_OF_ITS_MODEL = 0.5
_SOUND_SHARE, _MIN_SHARE = 0.9, 0.5
_MIN_COVERED, _MAX_WIDER = 0.6, 4


def refuse_another_model(build: Build) -> None:
    """A convolution's weight scale in net.bin follows from its largest weight, and so identifies the training."""
    if build.is_float:
        return
    compiled, fits = build.uncorrected, []
    for simulated, layer in build.simulator.layers.items():
        if isinstance(simulated, Weighted) and (built := layer.weight_scale) and built != 1:
            context = compiled.quantiser.context(simulated, compiled.calibration, compiled.network.kernels)
            top = simulated.largest_weight(context)
            scales = simulated.weight_scale(top, context), simulated.unguarded_weight_scale(top, context)
            fits.append(any(isclose(scale, built, rel_tol=_SAME_SCALE) for scale in scales))
    if sum(fits) < _MIN_OF_ITS_MODEL * len(fits):
        raise CannotAnswerError(
            f"{build.model.source} is not the model of this build. It has the same layers, but its weights fit only "
            f"{sum(fits)} of the {len(fits)} weight scales in net.bin. Give the file that was compiled."
        )


def reproduced_scales(build: Build) -> tuple[int, int]:
    """For how many layers, of how many, the rules choose the build's scale, from its range and its inputs' scales."""
    if build.is_float:
        return 0, 0
    compiled, fits = build.uncorrected, []
    for simulated, layer in build.simulator.layers.items():
        kernel = compiled.network.kernels[simulated]
        if layer.computes and kernel.format and not simulated.is_approximate:
            context = compiled.quantiser.context(simulated, compiled.calibration, compiled.network.kernels)
            fits.append(isclose(simulated.choose_format(context).scale, kernel.scale, rel_tol=_SAME_SCALE))
    return sum(fits), len(fits)


def calibration_flaws(experiment: Experiment) -> dict[Layer, str]:
    """By the layer that holds an input's calibrated range: why that range does not suit the frames."""
    flaws = {}
    for name, layer in calibrated_inputs(experiment.build.run.network).items():
        calibrated = layer.range
        if name in experiment.frames[0]:
            seen = range_of(experiment.frames, name)
            flaw = None if _suits(calibrated, seen) else f"but the frames hold {span(*seen)}"
        else:
            flaw = flaw_in_range(*calibrated)
        if flaw:
            flaws[layer] = f"the input {name} was calibrated to {span(*calibrated)}, {flaw}"
    return flaws


def calibration_suits_the_frames(experiment: Experiment) -> bool:
    given = experiment.calibration_frames
    return not given or all(_suits(range_of(given, name), range_of(experiment.frames, name)) for name in given[0])


def _suits(calibrated: Range, seen: Range) -> bool:
    width = seen[1] - seen[0]
    covered = min(calibrated[1], seen[1]) - max(calibrated[0], seen[0])
    return covered >= _MIN_COVERED * width and calibrated[1] - calibrated[0] <= _MAX_WIDER * width


def notes(experiment: Experiment, *, calibrates_anew: bool) -> Iterator[str]:
    """How far to trust the figures. Raises ValueError where a new compile's figures would be a guess."""
    build, layers = experiment.build, experiment.build.simulator.layers
    reproduced, count = reproduced_scales(build)
    scales = f"TIDL's rules, as simulated, reproduce {reproduced} of the {count} scales in net.bin."
    if not count:
        yield "A float build has no scales, so neither the rules nor the model's weights could be checked against it."
    elif reproduced >= _SOUND_SHARE * count:
        yield scales
    elif not calibrates_anew:
        yield f"{scales} The build's own scales are used, but the figures can be off by several dB."
    elif reproduced >= _MIN_SHARE * count:
        yield f"{scales} The figures can be off by several dB, so trust only large differences."
    else:
        raise CannotAnswerError(f"{scales} That is too few to foretell another compile with this release.")
    if (network := build.run.network).release_number != CHECKED_RELEASE:
        yield f"The arithmetic was checked against release 11.2, and this build is of {network.release or 'another'}."
    if not all(layer.name for layer in layers.values()):
        yield "Some layers were found in the model by their shapes. For their names and for lists, add layer_info.txt."
    if approximate := [network.label(layer) for simulated, layer in layers.items() if simulated.is_approximate]:
        yield f"These layers are computed in float and only rounded to their scale: {listed(approximate, 20)}."
    if experiment.has_frames_of_another_calibration:
        yield "The calibration frames do not have the range of the build's input, so they serve only for new compiles."
    if not experiment.calibration_frames and (calibrates_anew or build.options.has(CalibrationOption.BIASES)):
        served = len(experiment.frames_to_calibrate(build.options))
        doubt = "With the compile's own frames, a new compile can differ by several dB."
        yield f"No calibration frames were given, so {served} of the frames served. {doubt}"
