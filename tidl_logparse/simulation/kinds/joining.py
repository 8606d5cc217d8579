"""Layers that bring several tensors together, and the constants that such layers read."""

from dataclasses import replace
from math import floor, prod

import numpy as np

from tidl_logparse.knowledge.layer_types import CONCAT, ELTWISE, INNER_PRODUCT
from tidl_logparse.knowledge.traps import trap
from tidl_logparse.simulation.description import CompileOptions, NumberFormat, Range, Version, Widths
from tidl_logparse.simulation.kernel import (
    UNBOUNDED,
    Kernel,
    byte_multiplier,
    nearest_multipliers,
    power_below,
    round_half_away,
    to_float32,
)
from tidl_logparse.simulation.kinds.base import LayerContext, Part, SimulatedLayer
from tidl_logparse.simulation.model import Array, Frame


class Constant(SimulatedLayer):
    """A constant operand. It counts as a part of the layer that reads it."""

    follows_its_readers = True

    def compute(self, *inputs: Array) -> Array:
        return np.atleast_1d(super().compute())

    @property
    def has_range(self) -> bool:
        return False

    @property
    def initial_range(self) -> Range:
        values = self.compute()
        return float(values.min()), float(values.max())

    def widths(self, of_its_layer: Widths) -> Widths:
        return of_its_layer._replace(output=of_its_layer.inputs)

    def is_signed(self, context: LayerContext) -> bool:
        return context.range[0] < 0

    def symmetric_format(self, context: LayerContext) -> NumberFormat:
        """A constant of zeros has no say in the scale of a sum, as if its steps were very fine."""
        bits = context.widths.output
        return NumberFormat(context.full_scale(context.reach or 1e-9, bits), bits, self.is_signed(context))


class _Joining(SimulatedLayer):
    def __init__(self, part: Part) -> None:
        constants = {
            name: Constant(Part(part.model, part.layer, name, [], {}, UNBOUNDED))
            for name in part.work[0].input
            if name in part.model.constants
        }
        super().__init__(replace(part, sources={**part.sources, **constants}))

    def guarded_scale(self, scale: float, context: LayerContext) -> float:
        of_its_clip = self.described.type != INNER_PRODUCT and self.clip_scale(context)
        return of_its_clip or super().guarded_scale(scale, context)

    def _shift(self, context: LayerContext, output: NumberFormat) -> float:
        """The power of two by which a symmetric kernel divides its accumulator."""
        return power_below(self.accumulator_scale(context) / output.scale * 1.001)


class _Rescaling(_Joining):
    """Brings its inputs to one scale. In the symmetric styles, the coarsest input decides that scale."""

    def symmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        """Each input's multiplier is truncated, so an input with far finer steps loses weight, or vanishes."""
        shift = self._shift(context, output)
        gains = [floor(to_float32(output.scale * shift / source.scale)) / shift for source in context.inputs]
        return Kernel(self.compute, output, gains, offset=context.rounding_offset)


class Sum(_Rescaling):
    is_clipped_for_tables = True

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.is_only(ELTWISE, "Add", "Sum") else None

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return super().first_asymmetric_firmware(widths, options) if len(self.inputs) <= 2 else None

    def accumulator_scale(self, context: LayerContext) -> float:
        return float(2 ** (context.widths.computing - 2) * min(source.scale for source in context.inputs))

    def asymmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        ratios = [output.scale / source.scale for source in context.inputs]
        unit = byte_multiplier(max(ratios) / 2 ** (context.widths.computing - 2))
        gains = [float(round_half_away(ratio / unit)) * unit for ratio in ratios]
        zero_points = [source.zero_point for source in context.inputs]
        bias = round_half_away((output.zero_point - np.dot(zero_points, ratios)) / unit) * unit
        return Kernel(self.compute, output, gains, offset=0.5 + bias + np.dot(zero_points, gains) - output.zero_point)


class Extreme(Sum):
    """A Max or a Min. TIDL brings the inputs to one scale as for a Sum, and has no asymmetric kernel."""

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.is_only(ELTWISE, "Max", "Min") else None

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return None


class ReversedByTidl(_Joining):
    """A Sub or a Div whose first operand is a whole constant tensor."""

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return (
            cls(part) if part.is_only(ELTWISE, "Sub", "Div") and part.work[0].input[0] in part.model.constants else None
        )

    def ruin(self, frame: Frame, options: CompileOptions) -> str | None:
        return str(trap("constant-first"))


class Concat(_Rescaling):
    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.is_only(CONCAT, "Concat") else None

    def accumulator_scale(self, context: LayerContext) -> float:
        return float(2 ** (context.widths.output - 1) * min(source.scale for source in context.inputs))

    def asymmetric_format(self, context: LayerContext) -> NumberFormat:
        return context.inputs[0] if len(set(context.inputs)) == 1 else super().asymmetric_format(context)

    def asymmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        ratios = [output.scale / source.scale for source in context.inputs]
        shifts = [
            int(output.zero_point / ratio - source.zero_point) + source.zero_point
            for ratio, source in zip(ratios, context.inputs, strict=True)
        ]
        return Kernel(self.compute, output, list(nearest_multipliers(ratios)), shifts, offset=0.5 - output.zero_point)


class Product(_Joining):
    is_clipped_for_tables = True

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.is_only(ELTWISE, "Mul") else None

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return (11, 1, 6) if widths.computing == 8 else None

    def accumulator_scale(self, context: LayerContext) -> float:
        scales = {name: source.scale for name, source in zip(self.inputs, context.inputs, strict=True)}
        return to_float32(prod(scales.get(name, context.inputs[0].scale) for name in self.part.work[0].input))

    def symmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        """It only shifts. If a Clip dictates a scale that no shift reaches, every value comes out too large."""
        return Kernel(self.compute, output, gain=1 / self._shift(context, output), offset=context.rounding_offset)

    def asymmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        ratio = output.scale / self.accumulator_scale(context)
        gain = float(nearest_multipliers(ratio))
        offset = 0.5 + round_half_away(output.zero_point / ratio) * gain - output.zero_point
        return Kernel(self.compute, output, gain=gain, offset=offset)


class MatrixProduct(Product):
    """A MatMul of two computed tensors, as in attention."""

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.is_only(INNER_PRODUCT, "MatMul") else None

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return None

    def is_signed(self, context: LayerContext) -> bool:
        return True
