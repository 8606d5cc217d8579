"""What all kinds of layer have in common: how a tensor gets its format, in the symmetric and the asymmetric styles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, isfinite, log2
from typing import ClassVar

import numpy as np
from onnx import NodeProto

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import CROP, DATA_CONVERT, INNER_PRODUCT, POOLING, RESIZE, SLICE, long_name
from tidl_logparse.knowledge.option_names import POWER_OF_TWO_STYLE
from tidl_logparse.simulation.description import (
    CalibrationOption,
    CompileOptions,
    NumberFormat,
    Range,
    TidlLayer,
    Version,
    Widths,
    largest_integer,
)
from tidl_logparse.simulation.folding import MOVERS
from tidl_logparse.simulation.kernel import UNBOUNDED, Kernel, power_above, round_half_away, to_float32
from tidl_logparse.simulation.model import Array, Frame, Model, Operation

MIN_BIAS_NEED = 1 / 256
_HEADROOM = 1.25
_LARGEST_SHIFT = 30
_REARRANGING = (DATA_CONVERT, CROP, *map(long_name, ("Reshape", "Transpose")))
PASSING_ON = (*_REARRANGING, SLICE, POOLING, RESIZE, *map(long_name, ("BatchReshape", "Gather", "Reduce")))
"""TIDL's asymmetric rules look through these layers."""


@dataclass(frozen=True)
class Part:
    """The nodes of the model that make one of TIDL's layers."""

    model: Model
    layer: TidlLayer
    tensor: str
    nodes: list[NodeProto]
    sources: "Mapping[str, SimulatedLayer]"
    """The layers that it may read, by the names of their tensors."""
    bounds: Range = UNBOUNDED
    """The bounds of a closing ReLU or Clip, which is not among the nodes."""
    rewriting: str | None = None
    """How the nodes were changed to compute what TIDL does."""

    @property
    def work(self) -> list[NodeProto]:
        """The nodes that do more than move values."""
        return [node for node in self.nodes if node.op_type not in MOVERS]

    def is_only(self, layer_type: str, *operators: str) -> bool:
        return self.layer.type == layer_type and len(self.work) == 1 and self.work[0].op_type in operators


@dataclass(frozen=True)
class LayerContext:
    """All that decides a layer's format and arithmetic in one compile."""

    options: CompileOptions
    widths: Widths
    range: Range
    inputs: Sequence[NumberFormat] = ()
    bias: Array | None = None
    """The bias after calibration, if calibration corrects it."""
    bias_scale: float | None = None
    """The scale of that bias, if a build gives it."""
    is_asymmetric: bool = False
    """Whether the layer has an asymmetric kernel. The others follow the symmetric rules in any build."""
    is_clipped_for_a_table: bool = False
    has_asymmetric_readers: bool = False
    readers_bias_need: float = MIN_BIAS_NEED
    has_8_bit_reader: bool = True

    @property
    def reach(self) -> float:
        return max(abs(self.range[0]), abs(self.range[1]))

    def full_scale(self, top: float, bits: int | None = None) -> float:
        """The scale at which constants up to `top` fill their type."""
        if top < 1e-15:
            return 1
        is_rounded_up = self.options.style == POWER_OF_TWO_STYLE
        return to_float32(2 ** ((bits or self.widths.computing) - 1) / (power_above(top) if is_rounded_up else top))

    @property
    def has_guards(self) -> bool:
        """Whether TIDL coarsens scales so that biases fit their accumulators."""
        return not self.options.has(CalibrationOption.NO_BIAS_GUARDS)

    @property
    def rounding_offset(self) -> float:
        """From 16 bits to 8, a symmetric kernel rounds to 16 bits and then drops the low byte."""
        return 0.5 / (1 << self.widths.computing - self.widths.output)


class SimulatedLayer:
    """One of TIDL's layers with its nodes. As it stands, it is computed in float and rounded to its format."""

    follows_its_readers: ClassVar[bool] = False
    """Whether it is asymmetric only if all its readers are."""
    is_exact: ClassVar[bool] = False
    """Whether it adds no error of its own."""
    is_only_rounded: ClassVar[bool] = False
    """Whether TIDL computes it in float."""
    takes_extremes: ClassVar[bool] = False
    """Whether calibration keeps its extremes over all frames, and not their mean."""
    is_clipped_for_tables: ClassVar[bool] = False
    """Whether an asymmetric table activation behind it narrows its range to the table's useful inputs."""

    def __init__(self, part: Part) -> None:
        self.part, self.described, self.tensor = part, part.layer, part.tensor
        self.operation = Operation(part.model, part.nodes, [part.tensor])
        read = dict.fromkeys([name for node in part.nodes for name in node.input] or [part.tensor])
        self.inputs = {name: part.sources[name] for name in read if name in part.sources}
        self.readers: list[SimulatedLayer] = []

    @classmethod
    def match(cls, part: Part) -> "SimulatedLayer | None":
        """The simulated layer, if the part is of this kind."""
        return cls(part)

    def compute(self, *inputs: Array) -> Array:
        return self.operation(dict(zip(self.inputs, inputs, strict=True)))

    @cached_property
    def slices(self) -> "list[SimulatedLayer]":
        """The Slice layers, if nothing else reads its values. TIDL then clips the tensor to their range."""
        found = [[reader] if reader.described.type == SLICE else reader._passed_on_slices for reader in self.readers]
        return [part for parts in found for part in parts] if all(found) else []

    @property
    def is_clipped_for_slices(self) -> bool:
        """A ReLU or a table keeps its place. Any other layer before slices gets a Clip to their range."""
        return bool(self.slices) and self.part.bounds != (0, inf) and not self.described.activation.is_table

    @property
    def _passed_on_slices(self) -> "list[SimulatedLayer]":
        return self.slices if self.described.type in _REARRANGING else []

    @cached_property
    def final_readers(self) -> "list[SimulatedLayer]":
        """Its readers, with those that only pass its values on replaced by their own readers."""
        found = (reader.final_readers if reader.described.type in PASSING_ON else [reader] for reader in self.readers)
        return list(dict.fromkeys(end for ends in found for end in ends))

    # What is known to go wrong

    @property
    def rewriting(self) -> str | None:
        """How TIDL's layer differs from the model's nodes even in float, where the simulation does the same."""
        return self.part.rewriting

    def ruin(self, frame: Frame, options: CompileOptions) -> str | None:
        """Why TIDL's result is garbage, where the simulation does not show that."""
        return None

    def unknown(self, widths: Widths, options: CompileOptions) -> str | None:
        """Why the simulation cannot follow TIDL here."""
        return None

    def ruined(self, reason: str) -> CannotAnswerError:
        """To be raised for a fault that shows only in the formats."""
        where = f"layer {self.described.label} ({self.described.name})"
        return CannotAnswerError(f"TIDL ruins such a build at {where}, so there is no figure. {reason}.")

    # Float, and calibration

    def exact_kernel(self) -> Kernel:
        return Kernel(self.compute, bounds=self.part.bounds)

    def float_pass_kernel(self) -> Kernel:
        """The layer as TIDL computes it in the float pass of its calibration."""
        return self.exact_kernel()

    @property
    def has_range(self) -> bool:
        return True

    @property
    def initial_range(self) -> Range:
        return 0, 0

    def widths(self, of_its_layer: Widths) -> Widths:
        return of_its_layer

    def corrected_bias(self, *, is_asymmetric: bool) -> Array | None:
        """The model's bias, if bias calibration corrects it."""
        return None

    def channel_means(self, values: Array) -> Array | None:
        return None

    def bias_need(self, context: LayerContext) -> float:
        """How much room its bias needs in the accumulator, for each unit of its input's scale."""
        return 0

    # The output's format

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        """The oldest firmware that has an asymmetric kernel for the layer, or None if no firmware has one."""
        if widths.inputs != widths.output:
            return None
        return (10, 1, 4) if widths.computing == 8 else (11, 0, 8)

    def is_signed(self, context: LayerContext) -> bool:
        """Whether the output is signed, if no ReLU or Clip makes it unsigned."""
        return any(number_format.is_signed for number_format in context.inputs)

    def output_is_signed(self, context: LayerContext) -> bool:
        low = context.range[0] if self.is_clipped_for_slices and not context.is_asymmetric else self.part.bounds[0]
        return low < 0 and self.is_signed(context)

    def choose_format(self, context: LayerContext) -> NumberFormat:
        return self.asymmetric_format(context) if context.is_asymmetric else self.symmetric_format(context)

    def asymmetric_format(self, context: LayerContext) -> NumberFormat:
        """The scale fits the range, with no headroom. A zero point needs readers with asymmetric kernels."""
        (low, high), bits, is_signed = context.range, context.widths.output, self.output_is_signed(context)
        top = largest_integer(bits, is_signed=is_signed)
        if not context.reach:
            return NumberFormat(1000 * top, bits, is_signed)
        if not context.has_asymmetric_readers:
            return NumberFormat(to_float32(top / context.reach), bits, is_signed)
        scale = to_float32((2**bits - 1) / (to_float32(high - low) if low <= 0 <= high else context.reach))
        zero_point = np.clip(round_half_away(top - to_float32(scale * high)), top + 1 - 2**bits, top)
        return NumberFormat(scale, bits, is_signed, int(zero_point))

    def symmetric_format(self, context: LayerContext) -> NumberFormat:
        """The scale is the accumulator's, over the least power of two with which the range fits."""
        (low, high), bits, is_signed = context.range, context.widths.output, self.output_is_signed(context)
        scale = to_float32(self.accumulator_scale(context))
        if self.has_headroom and not (self.slices or context.is_clipped_for_a_table or isfinite(self.part.bounds[1])):
            high = to_float32(high * _HEADROOM)
        excess = to_float32(max(abs(low), abs(high)) * scale) / (largest_integer(bits, is_signed=is_signed) + 1)
        if excess > 1:
            scale /= power_above(excess)
            scale = self.guarded_scale(scale, context) if context.has_guards else scale
        if self.accumulator_scale(context) / scale > 1.5 * 2**_LARGEST_SHIFT:
            raise OverflowError("TIDL cannot shift an accumulator so far")
        return NumberFormat(scale, bits, is_signed)

    def accumulator_scale(self, context: LayerContext) -> float:
        return largest_integer(context.widths.output, is_signed=self.output_is_signed(context)) / (context.reach or 1)

    @property
    def has_headroom(self) -> bool:
        return self.described.type == INNER_PRODUCT

    def guarded_scale(self, scale: float, context: LayerContext) -> float:
        """A reader's bias must fit its accumulator, so this tensor gives up half of the bits that are lacking."""
        if self.clip_scale(context):
            return scale
        room = (256 if context.has_8_bit_reader else 32768) / (2 if self.output_is_signed(context) else 1)
        lacking_bits = log2(power_above(max(scale * context.readers_bias_need / room, 1)))
        return float(scale / 2 ** ((lacking_bits + 1) // 2))

    def clip_scale(self, context: LayerContext) -> float | None:
        """The scale at which the limits of the output's type are the bounds of the layer's Clip."""
        has_a_clip = context.is_clipped_for_a_table or self.is_clipped_for_slices or isfinite(self.part.bounds[1])
        low, high = context.range if has_a_clip else self.part.bounds
        if not (0 < high < inf and low in (0, -high)):
            return None
        return to_float32((largest_integer(context.widths.output, is_signed=low < 0) + 1) / high)

    # The arithmetic

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        if context.is_asymmetric:
            return self.asymmetric_kernel(context, output)
        return self.symmetric_kernel(context, output)

    def symmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        return self.rounding_kernel(context, output)

    def asymmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        return self.rounding_kernel(context, output)

    def rounding_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        """Computes from the real values of the inputs, and rounds the result."""
        return Kernel(self.compute, output, [1 / source.scale for source in context.inputs], gain=output.scale)
