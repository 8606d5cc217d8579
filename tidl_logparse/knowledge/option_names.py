"""One name for each option that the log, the Python API and the config files spell differently."""

from enum import Enum

_SPELLINGS = {
    "tensor_bits": ("tidl_tensor_bits", "numFeatureBits"),
    "calibration_frames": ("tidl_calibration_options:num_frames_calibration", "numFrames"),
    "calibration_iterations": ("tidl_calibration_options:bias_calibration_iterations", "biasCalibrationIterations"),
    "output_feature_16bit_names_list": ("outputFeature16bitNamesList",),
    "params_16bit_names_list": ("m_params_16bit_names_list", "params16bitNamesList"),
    "mixed_precision_factor": ("mixedPrecisionFactor",),
    "high_resolution_optimization": ("enable_high_resolution_optimization", "enableHighResOptimization"),
    "pre_batchnorm_fold": ("foldPreBnConv2D",),
    "quantizationStyle": ("power_of_2_quantization",),
    "calibrationOption": ("tidl_calibration_accuracy_level",),
    "add_data_convert_ops": ("addDataConvertToNet",),
    "num_cores": ("numCores", "NUMCORES", "Number of cores"),
    "debug_level": ("debugTraceLevel",),
    "ti_internal_nc_flag": ("reserved_compile_constraints_flag",),
    "tools_version": ("TIDL Tools Version",),
    "firmware_version": ("C7x Firmware Version", "c7xFirmwareVersion", "advanced_options:c7x_firmware_version"),
    "quant_params_proto_path": ("quantParamsPrototxtFile",),
    "runtime_version": ("Runtime Version",),
    "opset_version": ("Model Opset Version",),
    "sdk_version": ("version",),
}
_COMMON_NAMES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}

OUTPUT_LIST = "output_feature_16bit_names_list"
WEIGHT_LIST = "params_16bit_names_list"
DEFAULT_BUDGET = 0.25
"""The share of MACs that a suggested list may put into 16 bits."""
DEFAULT_STYLE = 2
POWER_OF_TWO_STYLE = 3
ASYMMETRIC_STYLE = 6
"""Values of the importer's quantizationStyle."""
DEPTHWISE_BY_CHANNEL = 8
"""The bit of calibrationOption that gives a depthwise convolution a scale for each channel."""
SCALE_TYPES = {0: DEFAULT_STYLE, 1: POWER_OF_TWO_STYLE, 4: ASYMMETRIC_STYLE}
"""The importer's quantizationStyle for each of the runtime's quantization_scale_type."""
STYLE_WORDS = {DEFAULT_STYLE: "symmetric", POWER_OF_TWO_STYLE: "power of two", ASYMMETRIC_STYLE: "asymmetric"}
ACCURACY_LEVELS = {0: 64, 1: 7, 2: 132}
"""The importer's calibrationOption for each of the runtime's accuracy_level, in the symmetric styles."""
CUSTOM_LEVEL = 9
FEW_CALIBRATION_FRAMES = 10
PERFSIM_FLAG = 83886080
"""The value of ti_internal_nc_flag that makes the network compiler write the perf-sim CSV."""


class Style(str, Enum):
    """The ways in which TIDL chooses scales, as far as they have kernels of their own."""

    SYMMETRIC = "symmetric"
    POWER_OF_TWO = "power of two"
    BY_CHANNEL = "power of two, by channel"
    ASYMMETRIC = "asymmetric"

    @classmethod
    def of(cls, quantization_style: int | None, calibration_option: int) -> "Style":
        if quantization_style == ASYMMETRIC_STYLE:
            return cls.ASYMMETRIC
        if calibration_option & DEPTHWISE_BY_CHANNEL:
            return cls.BY_CHANNEL
        return cls.POWER_OF_TWO if quantization_style == POWER_OF_TWO_STYLE else cls.SYMMETRIC


def accuracy_level_of(style: int | None, calibration_option: int) -> int:
    """The level with which the runtime gives a calibrationOption. The asymmetric style heeds only two of its bits."""
    if style == ASYMMETRIC_STYLE and calibration_option < 128:
        return 1 if calibration_option & 4 else CUSTOM_LEVEL
    return next((level for level, bits in ACCURACY_LEVELS.items() if bits == calibration_option), CUSTOM_LEVEL)


def calibration_in_words(style: int | None, calibration_option: int) -> str:
    level = accuracy_level_of(style, calibration_option)
    return f"calibrationOption {calibration_option}" if level == CUSTOM_LEVEL else f"accuracy_level {level}"


def common_name(spelling: str) -> str:
    return _COMMON_NAMES.get(spelling, spelling.removeprefix("advanced_options:"))


def split_names(names: str) -> list[str]:
    """The names in a 16-bit list, cut as TIDL cuts them."""
    return list(dict.fromkeys(names.replace(",", " ").split()))


def holds_a_path(name: str) -> bool:
    return any(word in name for word in ("path", "folder", "dir", "meta_layers"))


ALLOWABLE = ("other-soc", "other-tensors", "other-style", "other-input-range", "no-accuracy", "ignored-names")
"""The gates of `check` that a user may waive."""
