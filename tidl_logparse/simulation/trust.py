"""Holds the rules, the model and the frames against what the build's files say."""

from collections.abc import Iterator
from math import isclose

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.quantisation import calibrated_inputs, flaw_in_range
from tidl_logparse.network.layer import Layer, Range
from tidl_logparse.simulation import symmetric
from tidl_logparse.simulation.bench import CHECKED_RELEASE, Bench
from tidl_logparse.simulation.frames import range_of
from tidl_logparse.simulation.recipe import Calibrate
from tidl_logparse.wording import listed, span

_SAME_SCALE = 0.02
"""Bias calibration moves a scale a little, and is never replayed to the last bit."""
_LEAST_OF_ITS_MODEL = 0.5
_SOUND_SHARE, _LEAST_SHARE = 0.9, 0.5
_LEAST_COVERED, _MOST_WIDER = 0.6, 4


def refuse_another_model(bench: Bench) -> None:
    """A convolution's weight scale in net.bin follows from its largest weight, and so identifies the training."""
    if bench.recipe.bits == 32:
        return
    quantiser, statistics, kernels = bench.uncorrected
    fits = []
    for step in bench.steps:
        if step.linear and step.layer and (built := step.layer.weight_scale) and built != 1:
            scales = symmetric.weight_scales(quantiser.site(step, statistics, kernels))
            fits.append(any(isclose(scale, built, rel_tol=_SAME_SCALE) for scale in scales))
    if sum(fits) < _LEAST_OF_ITS_MODEL * len(fits):
        raise CannotAnswerError(
            f"{bench.graph.source} is not the model of this build. It has the same layers, but its weights fit only "
            f"{sum(fits)} of the {len(fits)} weight scales in net.bin. Give the file that was compiled."
        )


def reproduced_scales(bench: Bench) -> tuple[int, int]:
    """For how many layers, of how many, the rules choose the build's scale, from its range and its inputs' scales."""
    if bench.recipe.bits == 32:
        return 0, 0
    quantiser, statistics, kernels = bench.uncorrected
    fits = []
    for step, kernel in kernels.items():
        if step.layer and step.layer.computes and kernel.format and not step.is_approximate:
            chosen = quantiser.choose_format(quantiser.site(step, statistics, kernels), statistics)
            fits.append(isclose(chosen.scale, kernel.scale, rel_tol=_SAME_SCALE))
    return sum(fits), len(fits)


def calibration_flaws(bench: Bench) -> dict[Layer, str]:
    """By the layer that holds an input's calibrated range: why that range does not suit the frames."""
    flaws = {}
    for name, layer in calibrated_inputs(bench.run.network).items():
        calibrated = layer.range
        if name in bench.frames[0]:
            seen = range_of(bench.frames, name)
            flaw = None if _suits(calibrated, seen) else f"but the frames hold {span(*seen)}"
        else:
            flaw = flaw_in_range(*calibrated)
        if flaw:
            flaws[layer] = f"the input {name} was calibrated to {span(*calibrated)}, {flaw}"
    return flaws


def calibration_suits_the_frames(bench: Bench) -> bool:
    given = bench.choice.given
    return not given or all(_suits(range_of(given, name), range_of(bench.frames, name)) for name in given[0])


def _suits(calibrated: Range, seen: Range) -> bool:
    width = seen[1] - seen[0]
    covered = min(calibrated[1], seen[1]) - max(calibrated[0], seen[0])
    return covered >= _LEAST_COVERED * width and calibrated[1] - calibrated[0] <= _MOST_WIDER * width


def notes(bench: Bench, *, calibrates_anew: bool) -> Iterator[str]:
    """How far to trust the figures. Raises ValueError where a new compile's figures would be a guess."""
    reproduced, count = reproduced_scales(bench)
    scales = f"TIDL's rules, as simulated, reproduce {reproduced} of the {count} scales in net.bin."
    if not count:
        yield "A float build has no scales, so neither the rules nor the model's weights could be checked against it."
    elif reproduced >= _SOUND_SHARE * count:
        yield scales
    elif not calibrates_anew:
        yield f"{scales} The build's own scales are used, but the figures can be off by several dB."
    elif reproduced >= _LEAST_SHARE * count:
        yield f"{scales} The figures can be off by several dB, so trust only large differences."
    else:
        raise CannotAnswerError(f"{scales} That is too few to foretell another compile with this release.")
    if (network := bench.run.network).release_number != CHECKED_RELEASE:
        yield f"The arithmetic was checked against release 11.2, and this build is of {network.release or 'another'}."
    if not all(step.layer.name for step in bench.steps if step.layer):
        yield "Some layers were found in the model by their shapes. For their names and for lists, add layer_info.txt."
    if approximate := [network.label(step.layer) for step in bench.steps if step.layer and step.is_approximate]:
        yield f"These layers are computed in float and only rounded to their scale: {listed(approximate, 20)}."
    if bench.choice.are_given_of_another_build:
        yield "The calibration frames do not have the range of the build's input, so they serve only for new compiles."
    if not bench.choice.given and (calibrates_anew or bench.recipe.calibrate & Calibrate.BIASES):
        served = len(bench.choice.for_a_compile(bench.recipe))
        doubt = "With the compile's own frames, a new compile can differ by several dB."
        yield f"No calibration frames were given, so {served} of the frames served. {doubt}"
