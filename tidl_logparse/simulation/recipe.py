"""The compile options that decide a build's accuracy, in the runtime's spelling and in the importer's."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import IntFlag

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import (
    ASYMMETRIC_STYLE,
    DEFAULT_STYLE,
    OUTPUT_LIST,
    POWER_OF_TWO_STYLE,
    WEIGHT_LIST,
    common_name,
)
from tidl_logparse.precision.lists import as_typed
from tidl_logparse.run import Run
from tidl_logparse.simulation.refolding import foldable
from tidl_logparse.wording import counted, listed, not_found


class Calibrate(IntFlag):
    """The bits of the importer's calibrationOption."""

    SHRINK_RANGES = 1
    CLIP_WEIGHTS = 2
    BIASES = 4
    DEPTHWISE_BY_CHANNEL = 8
    NO_BIAS_GUARDS = 64
    EXTREMES = 128


ACCURACY_LEVELS = {0: 64, 1: 7, 2: 132}
SCALE_TYPES = {0: DEFAULT_STYLE, 1: POWER_OF_TWO_STYLE, 4: ASYMMETRIC_STYLE}
CUSTOM_LEVEL = 9
SWITCHES = {
    "activation_clipping": Calibrate.SHRINK_RANGES,
    "weight_clipping": Calibrate.CLIP_WEIGHTS,
    "bias_calibration": Calibrate.BIASES,
    "channel_wise_quantization": Calibrate.DEPTHWISE_BY_CHANNEL,
}
"""The runtime reads these only with the custom accuracy_level."""
_FOLD = "pre_batchnorm_fold"
_CHOICES: dict[str, Collection[int]] = {
    "tensor_bits": (8, 16),
    "numParamBits": (8, 16),
    "quantization_scale_type": SCALE_TYPES,
    "quantizationStyle": SCALE_TYPES.values(),
    "accuracy_level": (*ACCURACY_LEVELS, CUSTOM_LEVEL),
    "calibrationOption": [bits for bits in range(256) if not bits & 48],
    "calibration_iterations": range(1, 1001),
    "calibration_frames": range(1, 100_001),
    **dict.fromkeys((*SWITCHES, _FOLD), (0, 1)),
}
_LISTS = (OUTPUT_LIST, WEIGHT_LIST)


@dataclass(frozen=True)
class Recipe:
    bits: int = 8
    style: int = DEFAULT_STYLE
    calibrate: int = 0
    iterations: int = 1
    frames: int | None = None
    """None for all that are given."""
    outputs: str = ""
    weights: str = ""
    """The two 16-bit lists, as TIDL is given them."""
    may_fold: bool = True

    @property
    def folds(self) -> bool:
        """Whether a BatchNorm goes into the convolution behind it."""
        return self.may_fold and not self.is_asymmetric

    @property
    def is_asymmetric(self) -> bool:
        return self.style == ASYMMETRIC_STYLE

    @property
    def widths(self) -> tuple[int, str, str]:
        return self.bits, self.outputs, self.weights

    def finds_ranges_as(self, built: "Recipe") -> bool:
        ways = ((recipe.calibrate, recipe.is_asymmetric, recipe.folds, recipe.frames) for recipe in (self, built))
        return built.bits != 32 and len(set(ways)) == 1

    def changed(self, options: Mapping[str, object]) -> "Recipe":
        """Raises ValueError for an option or a value that is not simulated."""
        lists = {common_name(name): value for name, value in options.items() if common_name(name) in _LISTS}
        given = dict(_checked(name, value) for name, value in options.items() if common_name(name) not in _LISTS)
        style = given.get("quantizationStyle", SCALE_TYPES.get(given.get("quantization_scale_type", -1), self.style))
        calibrate = self.calibrate
        if given.get("accuracy_level") == CUSTOM_LEVEL:
            calibrate = sum(
                bit for name, bit in SWITCHES.items() if given.get(name, bit != Calibrate.DEPTHWISE_BY_CHANNEL)
            )
        elif not given.keys().isdisjoint(SWITCHES):
            raise CannotAnswerError(f"TIDL reads {listed(given.keys() & SWITCHES.keys())} only with accuracy_level 9.")
        elif "accuracy_level" in given:
            calibrate = ACCURACY_LEVELS[given["accuracy_level"]]
        if style == ASYMMETRIC_STYLE and not given.keys().isdisjoint(("quantization_scale_type", "accuracy_level")):
            calibrate = as_the_runtime_keeps(calibrate)
        return Recipe(
            given.get("tensor_bits", given.get("numParamBits", self.bits)),
            style,
            given.get("calibrationOption", calibrate),
            given.get("calibration_iterations", self.iterations),
            given.get("calibration_frames", self.frames),
            _as_text(lists.get(OUTPUT_LIST, self.outputs)),
            _as_text(lists.get(WEIGHT_LIST, self.weights)),
            bool(given.get(_FOLD, self.may_fold)),
        )

    @property
    def accuracy_level(self) -> int:
        kept = as_the_runtime_keeps if self.is_asymmetric else int
        return next(
            (level for level, bits in ACCURACY_LEVELS.items() if kept(bits) == kept(self.calibrate)), CUSTOM_LEVEL
        )

    def runtime_options(self) -> dict[str, str | int]:
        """Without the lists."""
        scale_type = next(number for number, style in SCALE_TYPES.items() if style == self.style)
        options: dict[str, str | int] = {
            "tensor_bits": self.bits,
            "accuracy_level": self.accuracy_level,
            "advanced_options:quantization_scale_type": scale_type,
            "advanced_options:calibration_iterations": self.iterations,
        }
        if self.accuracy_level == CUSTOM_LEVEL:
            options |= {f"advanced_options:{name}": int(bool(self.calibrate & bit)) for name, bit in SWITCHES.items()}
        if not self.may_fold:
            options[f"advanced_options:{_FOLD}"] = 0
        return options

    def importer_options(self) -> dict[str, str | int]:
        options: dict[str, str | int] = {
            "numParamBits": self.bits,
            "numFeatureBits": self.bits,
            "quantizationStyle": self.style,
            "calibrationOption": int(self.calibrate),
            "biasCalibrationIterations": self.iterations,
        }
        if not self.may_fold:
            options["foldPreBnConv2D"] = 0
        return options

    def __str__(self) -> str:
        styles = {DEFAULT_STYLE: "symmetric", POWER_OF_TWO_STYLE: "power of two", ASYMMETRIC_STYLE: "asymmetric"}
        level = f"accuracy_level {self.accuracy_level}"
        if self.accuracy_level == CUSTOM_LEVEL:
            level = f"calibrationOption {self.calibrate}"
        parts = [f"{self.bits} bits", styles[self.style], level]
        if self.iterations > 1:
            parts.append(counted(self.iterations, "iteration"))
        if not self.may_fold:
            parts.append(f"{_FOLD} 0")
        return listed(parts)


def as_the_runtime_keeps(calibrate: int) -> int:
    """Of an asymmetric build."""
    return calibrate if calibrate == ACCURACY_LEVELS[2] else int(calibrate & Calibrate.BIASES)


def as_built(run: Run) -> Recipe:
    nets = [net for net in run.network.net_bins if net.layers]
    if not nets:
        raise CannotAnswerError(f"A simulation needs the net.bin of {run.files.name}. Add the artifacts folder.")
    style, calibrate = nets[0].quantization_style, nets[0].calibration_option or 0
    if style not in SCALE_TYPES.values():
        raise CannotAnswerError(
            f"The build has quantizationStyle {style}, for a quantised model, which is not simulated."
        )
    iterations = nets[0].calibration_iterations or 0
    if iterations not in _CHOICES["calibration_iterations"]:
        iterations = 1 if calibrate in (0, Calibrate.NO_BIAS_GUARDS) else 50
    outputs, weights = (run.settings.text(name).strip() for name in _LISTS)
    frames = run.settings.number("calibration_frames")
    has_not_folded = style != ASYMMETRIC_STYLE and foldable(run.network)
    may_fold = run.settings.number(_FOLD) != 0 and not has_not_folded
    bits = run.network.tensor_bits or 8
    return Recipe(bits, style or DEFAULT_STYLE, calibrate, iterations, frames, outputs, weights, may_fold)


def _checked(spelling: str, value: object) -> tuple[str, int]:
    if (name := common_name(spelling)) not in _CHOICES:
        known = (*_CHOICES, *_LISTS)
        raise CannotAnswerError(f"{not_found('simulated option', spelling, known)} The options are {listed(known)}.")
    text, choices = str(int(value) if isinstance(value, bool) else value).strip(), _CHOICES[name]
    if not (re.fullmatch("[0-9]{1,9}", text) and int(text) in choices):
        allowed = listed(choices) if len(choices) < 9 else f"a whole number from {min(choices)} to {max(choices):,}"
        raise CannotAnswerError(f"{spelling} is simulated for {allowed}, not for {value!r}.")
    return name, int(text)


def _as_text(names: object) -> str:
    return as_typed(map(str, names)) if isinstance(names, (list, tuple)) else str(names or "")
