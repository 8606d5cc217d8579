"""How a build was quantised and calibrated, whichever flow and release spelled the options."""

from typing import NamedTuple

from tidl_logparse.knowledge.option_names import (
    ASYMMETRIC_STYLE,
    CUSTOM_LEVEL,
    SCALE_TYPES,
    STYLE_WORDS,
    calibration_in_words,
)
from tidl_logparse.run import Run

SPELLINGS = ("quantizationStyle", "quantization_scale_type", "calibrationOption", "accuracy_level")
"""The options that a `Method` stands for."""


class Method(NamedTuple):
    """None is what no file says."""

    style: str | None = None
    calibration: str | None = None
    frames: int | None = None
    iterations: int | None = None


def method_of(run: Run) -> Method:
    """net.bin says what was built, and the options only what was asked for."""
    settings, overview = run.settings, run.overview
    if run.network.tensor_bits == 32:
        return Method()
    if net := next((net for net in run.network.net_bins if net.layers), None):
        style, option = net.quantization_style, net.calibration_option
    else:
        asked = settings.number("quantization_scale_type")
        style = settings.number("quantizationStyle") or (None if asked is None else SCALE_TYPES.get(asked))
        option = settings.number("calibrationOption")
    if style == ASYMMETRIC_STYLE and not run.network.target.can_be_asymmetric:
        style = None  # it was asked for, but cannot have been built
    return Method(
        STYLE_WORDS.get(style or 0),
        _of_a_level(settings.number("accuracy_level"), style)
        if option is None
        else calibration_in_words(style, option),
        None if overview.calibration_frames_estimated else overview.calibration_frames,
        overview.calibration_iterations,
    )


def _of_a_level(level: int | None, style: int | None) -> str | None:
    if level is None or level == CUSTOM_LEVEL:
        return None
    return f"accuracy_level {max(level, 1) if style == ASYMMETRIC_STYLE else level}"
