"""The compile options that decide a build's accuracy, in the runtime's spelling and in the importer's."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import (
    ACCURACY_LEVELS,
    ASYMMETRIC_STYLE,
    CUSTOM_LEVEL,
    OUTPUT_LIST,
    SCALE_TYPES,
    STYLE_WORDS,
    WEIGHT_LIST,
    accuracy_level_of,
    calibration_in_words,
    common_name,
)
from tidl_logparse.network.name_lists import as_typed
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions
from tidl_logparse.wording import counted, listed, not_found

Spelled = dict[str, str | int]
"""Options by the names that the runtime, or the importer, gives them."""

SWITCHES = {
    "activation_clipping": CalibrationOption.SHRINK_RANGES,
    "weight_clipping": CalibrationOption.CLIP_WEIGHTS,
    "bias_calibration": CalibrationOption.BIASES,
    "channel_wise_quantization": CalibrationOption.DEPTHWISE_BY_CHANNEL,
}
"""The runtime reads these only with the custom accuracy_level."""
_FOLD = "pre_batchnorm_fold"
CONVERTS = "add_data_convert_ops"
"""A forecast takes it to be 3."""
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
_OFF: Spelled = {"mixed_precision_factor": -1, "quant_params_proto_path": "", "bias_clipping": 0}
"""These options are simulated only when they are off."""
_IN_THE_IMPORTER = {
    "calibration_iterations": "biasCalibrationIterations",
    "calibration_frames": "numFrames",
    _FOLD: "foldPreBnConv2D",
    CONVERTS: "addDataConvertToNet",
    OUTPUT_LIST: "outputFeature16bitNamesList",
    WEIGHT_LIST: "params16bitNamesList",
    "mixed_precision_factor": "mixedPrecisionFactor",
    "quant_params_proto_path": "quantParamsPrototxtFile",
}
_FIRST_WITH_LEVEL_2 = (11, 2)
"""The oldest release that is known to have accuracy_level 2."""


def changed(options: CompileOptions, changes: Mapping[str, object]) -> CompileOptions:
    """Takes either spelling. Raises ValueError for an option or a value that is not simulated."""
    lists = {common_name(name): value for name, value in changes.items() if common_name(name) in _LISTS}
    figures = {name: value for name, value in changes.items() if common_name(name) not in _LISTS}
    given = dict(_checked(name, value) for name, value in figures.items() if not _is_off(name, value))
    style = given.get("quantizationStyle", SCALE_TYPES.get(given.get("quantization_scale_type", -1), options.style))
    calibration = options.calibration
    if not given.keys().isdisjoint(("quantization_scale_type", "accuracy_level", *SWITCHES)):
        calibration = _runtime_calibration(given.get("accuracy_level", accuracy_level(options)), style, given, options)
    result = replace(
        options,
        bits=given.get("tensor_bits", given.get("numParamBits", options.bits)),
        style=style,
        calibration=given.get("calibrationOption", calibration),
        iterations=given.get("calibration_iterations", options.iterations),
        frames=given.get("calibration_frames"),
        outputs=_as_text(lists.get(OUTPUT_LIST, options.outputs)),
        weights=_as_text(lists.get(WEIGHT_LIST, options.weights)),
        may_fold=bool(given.get(_FOLD, options.may_fold)),
    )
    if result.has(CalibrationOption.EXTREMES) and not has_level_2(options):
        raise CannotAnswerError(
            "accuracy_level 2 is known only from release 11.2 on, and this build is of an earlier one."
        )
    return result


def _runtime_calibration(level: int, style: int, given: Mapping[str, int], built: CompileOptions) -> int:
    """The calibrationOption that the runtime derives. The asymmetric style tells only level 2 from the others."""
    is_custom_already = "accuracy_level" not in given and level == CUSTOM_LEVEL
    usual = built.calibration if is_custom_already else ACCURACY_LEVELS[1]
    switches = {bit for name, bit in SWITCHES.items() if given.get(name, usual & bit)}
    if style == ASYMMETRIC_STYLE and level != 2:
        return CalibrationOption.BIASES if CalibrationOption.BIASES in switches else 0
    if level == CUSTOM_LEVEL:
        return sum(switches)
    if unread := [name for name, bit in SWITCHES.items() if name in given and (bit in switches) != bool(usual & bit)]:
        raise CannotAnswerError(f"TIDL reads {listed(unread)} only with accuracy_level 9.")
    return ACCURACY_LEVELS[level]


def has_level_2(built: CompileOptions) -> bool:
    return built.release >= _FIRST_WITH_LEVEL_2 or built.has(CalibrationOption.EXTREMES)


def accuracy_level(options: CompileOptions) -> int:
    return accuracy_level_of(options.style, options.calibration)


def spelled(options: CompileOptions, *, with_converts: bool = False) -> tuple[Spelled, Spelled]:
    """The options for the runtime and for the importer. They also turn off all that could defeat them in a script."""
    level = accuracy_level(options)
    advanced: Spelled = {
        "quantization_scale_type": {style: kind for kind, style in SCALE_TYPES.items()}[options.style],
        "calibration_iterations": options.iterations,
    }
    if options.frames:
        advanced["calibration_frames"] = options.frames
    if level != 2 and options.is_asymmetric:
        advanced["bias_calibration"] = int(options.has(CalibrationOption.BIASES))
    elif level == CUSTOM_LEVEL:
        advanced |= {name: int(options.has(bit)) for name, bit in SWITCHES.items()}
    if not options.may_fold:
        advanced[_FOLD] = 0
    if with_converts:
        advanced[CONVERTS] = 3
    runtime, importer = _in_both_spellings(
        advanced | {OUTPUT_LIST: options.outputs, WEIGHT_LIST: options.weights} | _OFF
    )
    widths: Spelled = {"numParamBits": options.bits, "numFeatureBits": options.bits}
    style: Spelled = {"quantizationStyle": options.style, "calibrationOption": int(options.calibration)}
    return {"tensor_bits": options.bits, "accuracy_level": level} | runtime, widths | style | importer


def list_options(outputs: Collection[str], weights: Collection[str]) -> tuple[Spelled, Spelled]:
    """The lists that hold a name, for the runtime and for the importer."""
    lists = zip(_LISTS, (outputs, weights), strict=True)
    return _in_both_spellings({option: as_typed(names) for option, names in lists if names})


def _in_both_spellings(options: Spelled) -> tuple[Spelled, Spelled]:
    return (
        {f"advanced_options:{name}": value for name, value in options.items()},
        {_IN_THE_IMPORTER[name]: value for name, value in options.items() if name in _IN_THE_IMPORTER},
    )


def as_python(options: Spelled) -> str:
    return "\n".join(f"{key!r}: {value!r}," for key, value in options.items())


def in_words(options: CompileOptions) -> str:
    """Such as "8 bits, asymmetric, accuracy_level 2, 5 iterations". The lists are left out."""
    calibration = calibration_in_words(options.style, options.calibration)
    parts = [f"{options.bits} bits", STYLE_WORDS[options.style], calibration]
    if options.iterations > 1:
        parts.append(counted(options.iterations, "iteration"))
    if not options.may_fold:
        parts.append(f"{_FOLD} 0")
    return listed(parts)


def _is_off(spelling: str, value: object) -> bool:
    return (name := common_name(spelling)) in _OFF and str(value).removesuffix(".0") == str(_OFF[name])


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
