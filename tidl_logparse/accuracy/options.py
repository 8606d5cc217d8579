"""The compile options that decide a build's accuracy, in the runtime's spelling and in the importer's."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import (
    ASYMMETRIC_STYLE,
    DEFAULT_STYLE,
    OUTPUT_LIST,
    POWER_OF_TWO_STYLE,
    WEIGHT_LIST,
    common_name,
    split_names,
)
from tidl_logparse.network.name_lists import as_typed
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions
from tidl_logparse.wording import counted, listed, not_found

Spelled = dict[str, str | int]
"""Options by the names that the runtime, or the importer, gives them."""

ACCURACY_LEVELS = {0: 64, 1: 7, 2: 132}
SCALE_TYPES = {0: DEFAULT_STYLE, 1: POWER_OF_TWO_STYLE, 4: ASYMMETRIC_STYLE}
CUSTOM_LEVEL = 9
SWITCHES = {
    "activation_clipping": CalibrationOption.SHRINK_RANGES,
    "weight_clipping": CalibrationOption.CLIP_WEIGHTS,
    "bias_calibration": CalibrationOption.BIASES,
    "channel_wise_quantization": CalibrationOption.DEPTHWISE_BY_CHANNEL,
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
_LISTS = {OUTPUT_LIST: "outputFeature16bitNamesList", WEIGHT_LIST: "params16bitNamesList"}
"""The runtime's name of each list, and the importer's."""
_STYLES = {DEFAULT_STYLE: "symmetric", POWER_OF_TWO_STYLE: "power of two", ASYMMETRIC_STYLE: "asymmetric"}


def changed(options: CompileOptions, changes: Mapping[str, object]) -> CompileOptions:
    """Takes either spelling. Raises ValueError for an option or a value that is not simulated."""
    lists = {common_name(name): value for name, value in changes.items() if common_name(name) in _LISTS}
    given = dict(_checked(name, value) for name, value in changes.items() if common_name(name) not in _LISTS)
    style = given.get("quantizationStyle", SCALE_TYPES.get(given.get("quantization_scale_type", -1), options.style))
    calibration = options.calibration
    if given.get("accuracy_level") == CUSTOM_LEVEL:
        is_on = {name: given.get(name, bit != CalibrationOption.DEPTHWISE_BY_CHANNEL) for name, bit in SWITCHES.items()}
        calibration = sum(bit for name, bit in SWITCHES.items() if is_on[name])
    elif not given.keys().isdisjoint(SWITCHES):
        raise CannotAnswerError(f"TIDL reads {listed(given.keys() & SWITCHES.keys())} only with accuracy_level 9.")
    elif "accuracy_level" in given:
        calibration = ACCURACY_LEVELS[given["accuracy_level"]]
    if style == ASYMMETRIC_STYLE and not given.keys().isdisjoint(("quantization_scale_type", "accuracy_level")):
        calibration = kept_when_asymmetric(calibration)
    return replace(
        options,
        bits=given.get("tensor_bits", given.get("numParamBits", options.bits)),
        style=style,
        calibration=given.get("calibrationOption", calibration),
        iterations=given.get("calibration_iterations", options.iterations),
        frames=given.get("calibration_frames", options.frames),
        outputs=_as_text(lists.get(OUTPUT_LIST, options.outputs)),
        weights=_as_text(lists.get(WEIGHT_LIST, options.weights)),
        may_fold=bool(given.get(_FOLD, options.may_fold)),
    )


def kept_when_asymmetric(calibration: int) -> int:
    """The calibration bits that the runtime keeps in the asymmetric style."""
    return calibration if calibration == ACCURACY_LEVELS[2] else int(calibration & CalibrationOption.BIASES)


def accuracy_level(options: CompileOptions) -> int:
    kept = kept_when_asymmetric if options.is_asymmetric else int
    fitting = (level for level, bits in ACCURACY_LEVELS.items() if kept(bits) == kept(options.calibration))
    return next(fitting, CUSTOM_LEVEL)


def spelled(options: CompileOptions, built: CompileOptions) -> tuple[Spelled, Spelled]:
    """What turns the build's options into these, for the runtime and for the importer."""
    runtime: Spelled = {
        "tensor_bits": options.bits,
        "accuracy_level": accuracy_level(options),
        "advanced_options:quantization_scale_type": {style: kind for kind, style in SCALE_TYPES.items()}[options.style],
        "advanced_options:calibration_iterations": options.iterations,
    }
    importer: Spelled = {
        "numParamBits": options.bits,
        "numFeatureBits": options.bits,
        "quantizationStyle": options.style,
        "calibrationOption": int(options.calibration),
        "biasCalibrationIterations": options.iterations,
    }
    if accuracy_level(options) == CUSTOM_LEVEL:
        runtime |= {f"advanced_options:{name}": int(options.has(bit)) for name, bit in SWITCHES.items()}
    if not options.may_fold:
        runtime[f"advanced_options:{_FOLD}"] = importer["foldPreBnConv2D"] = 0
    replaced = [option for option, names in zip(_LISTS, (built.outputs, built.weights), strict=True) if names]
    lists = list_options(split_names(options.outputs), split_names(options.weights), also_empty=replaced)
    return runtime | lists[0], importer | lists[1]


def list_options(
    outputs: Collection[str], weights: Collection[str], also_empty: Collection[str] = ()
) -> tuple[Spelled, Spelled]:
    """The two lists, for the runtime and for the importer. `also_empty` are the lists to set even without a name."""
    given = zip(_LISTS, (outputs, weights), strict=True)
    texts = {option: as_typed(names) for option, names in given if names or option in also_empty}
    return (
        {f"advanced_options:{option}": text for option, text in texts.items()},
        {_LISTS[option]: text for option, text in texts.items()},
    )


def as_python(options: Spelled) -> str:
    return "\n".join(f"{key!r}: {value!r}," for key, value in options.items())


def in_words(options: CompileOptions) -> str:
    """Such as "8 bits, asymmetric, accuracy_level 2, 5 iterations". The lists are left out."""
    level = accuracy_level(options)
    calibration = f"calibrationOption {options.calibration}" if level == CUSTOM_LEVEL else f"accuracy_level {level}"
    parts = [f"{options.bits} bits", _STYLES[options.style], calibration]
    if options.iterations > 1:
        parts.append(counted(options.iterations, "iteration"))
    if not options.may_fold:
        parts.append(f"{_FOLD} 0")
    return listed(parts)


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
