"""The options without a 16-bit list, from which a search starts."""

from collections.abc import Iterator
from dataclasses import replace

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.options import has_level_2
from tidl_logparse.knowledge.option_names import (
    ACCURACY_LEVELS,
    ASYMMETRIC_STYLE,
    DEFAULT_STYLE,
    POWER_OF_TWO_STYLE,
)
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions
from tidl_logparse.simulation.kinds.weighted import Convolution

_ITERATIONS = 5


def plain_options(build: Build) -> Iterator[CompileOptions]:
    """The compiles without a list that the SoC and the release allow."""
    network, built = build.run.network, build.options
    levels = [ACCURACY_LEVELS[level] for level in ((0, 1, 2) if has_level_2(built) else (0, 1))]
    calibrations = {DEFAULT_STYLE: [*levels, 0], POWER_OF_TWO_STYLE: [*levels]}
    if any(layer.is_depthwise for layer in network.layers):
        calibrations[POWER_OF_TWO_STYLE].append(ACCURACY_LEVELS[1] | CalibrationOption.DEPTHWISE_BY_CHANNEL)
    if build.can_be_asymmetric:
        calibrations[ASYMMETRIC_STYLE] = [0, CalibrationOption.BIASES, *levels[2:]]
    folding = build.simulator_for(CompileOptions()).layers
    is_fold_harmless = not any(isinstance(layer, Convolution) and layer.rewriting for layer in folding)

    def plain(bits: int, style: int, calibration: int) -> CompileOptions:
        iterations = _ITERATIONS if calibration & CalibrationOption.BIASES else 1
        may_fold = built.may_fold and (is_fold_harmless or style == ASYMMETRIC_STYLE)
        without_lists = replace(built, outputs="", weights="", may_fold=may_fold)
        return replace(without_lists, bits=bits, style=style, calibration=int(calibration), iterations=iterations)

    yield from (plain(8, style, calibration) for style in calibrations for calibration in calibrations[style])
    # In 16 bits, the default style has headroom, and the highest level clips the least.
    yield from (plain(16, DEFAULT_STYLE, calibration) for calibration in levels[1:])
