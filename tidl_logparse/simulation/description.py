"""The plain values that the engine is given: TIDL's layers, their widths and the compile options."""

from dataclasses import dataclass, field
from enum import IntFlag
from typing import NamedTuple

from tidl_logparse.knowledge import option_names
from tidl_logparse.knowledge.activations import Activation, activation_named
from tidl_logparse.knowledge.layer_types import DATA, DATA_CONVERT
from tidl_logparse.knowledge.option_names import ASYMMETRIC_STYLE, DEFAULT_STYLE, Style

Range = tuple[float, float]
Version = tuple[int, ...]
NEWEST = (99,)


@dataclass(frozen=True)
class NumberFormat:
    """How a fixed-point tensor stores real values: real = (stored − zero_point) / scale."""

    scale: float
    bits: int
    is_signed: bool
    zero_point: int = 0

    @property
    def element_type(self) -> str:
        return f"int{self.bits}" if self.is_signed else f"uint{self.bits}"

    @property
    def limits(self) -> tuple[int, int]:
        """The lowest and the highest value, in steps from the zero point."""
        top = largest_integer(self.bits, is_signed=self.is_signed)
        return top + 1 - 2**self.bits - self.zero_point, top - self.zero_point


REAL = NumberFormat(1, 32, is_signed=True)


def largest_integer(bits: int, *, is_signed: bool = True) -> int:
    return (1 << (bits - 1 if is_signed else bits)) - 1


@dataclass(frozen=True, eq=False)
class TidlLayer:
    """One layer that TIDL makes of a model."""

    label: str
    """Its number, for messages."""
    type: str
    name: str | None
    """The model's name for its tensor, or else TIDL's."""
    inputs: "tuple[TidlLayer, ...]" = field(repr=False)
    out_shape: tuple[int, ...]
    is_fixed_point: bool = True
    is_output: bool = False
    activation_name: str = ""
    kernel: tuple[int, ...] = ()
    stride: tuple[int, ...] = ()
    padding: tuple[int, ...] = ()
    """The rows above the input and the columns to its left, if the build says."""
    is_global_pooling: bool = False
    input_format: NumberFormat | None = None
    """The format in which the application hands over an input that is not float."""

    @property
    def is_input(self) -> bool:
        return self.type == DATA and not self.is_output

    @property
    def converts_input(self) -> bool:
        return self.type == DATA_CONVERT and any(source.is_input for source in self.inputs)

    @property
    def activation(self) -> Activation:
        return activation_named(self.activation_name)


class Widths(NamedTuple):
    """A layer's widths in bits. It computes in the widest of its inputs, its weights and its output."""

    inputs: int
    computing: int
    output: int


class CalibrationOption(IntFlag):
    """The bits of the importer's calibrationOption."""

    SHRINK_RANGES = 1
    CLIP_WEIGHTS = 2
    BIASES = 4
    DEPTHWISE_BY_CHANNEL = option_names.DEPTHWISE_BY_CHANNEL
    NO_BIAS_GUARDS = 64
    EXTREMES = 128


@dataclass(frozen=True)
class CompileOptions:
    """The options that decide a build's accuracy."""

    bits: int = 8
    style: int = DEFAULT_STYLE
    calibration: int = 0
    """A sum of CalibrationOption's bits."""
    iterations: int = 1
    frames: int | None = None
    """The number of calibration frames. None stands for all that are given."""
    outputs: str = ""
    weights: str = ""
    """The two 16-bit lists, as TIDL is given them."""
    may_fold: bool = True
    """The option pre_batchnorm_fold."""
    release: Version = NEWEST
    """The release of TIDL's tools."""
    firmware: Version = NEWEST
    """The option c7x_firmware_version, which decides the layers that have asymmetric kernels."""
    socs: tuple[str, ...] = ()
    """The SoCs that the build may be for, each by its first name."""

    @property
    def is_asymmetric(self) -> bool:
        return self.style == ASYMMETRIC_STYLE

    @property
    def kernel_style(self) -> Style:
        return Style.of(self.style, self.calibration)

    @property
    def folds(self) -> bool:
        """Whether a BatchNorm goes into the convolution behind it."""
        return self.may_fold and not self.is_asymmetric

    def has(self, option: CalibrationOption) -> bool:
        return bool(self.calibration & option)
