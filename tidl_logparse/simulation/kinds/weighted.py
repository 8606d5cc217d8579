"""Layers with weights and a bias: convolutions, inner products and BatchNorms."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, log2

import numpy as np

from tidl_logparse.knowledge.layer_types import BATCH_NORM, INNER_PRODUCT
from tidl_logparse.knowledge.traps import trap
from tidl_logparse.simulation.description import (
    CalibrationOption,
    CompileOptions,
    NumberFormat,
    Version,
    Widths,
    largest_integer,
)
from tidl_logparse.simulation.folding import Linear, fold_batch_norm, fold_linear
from tidl_logparse.simulation.kernel import (
    UNBOUNDED,
    Kernel,
    as_integers,
    nearest_multipliers,
    power_above,
    power_below,
    round_half_away,
    to_float32,
)
from tidl_logparse.simulation.kinds.base import LayerContext, Part, SimulatedLayer
from tidl_logparse.simulation.model import Array, Operation

_ACCUMULATOR_BITS = {8: 30, 16: 53}
"""What an asymmetric kernel may use of its accumulator, by the width in which it computes."""


def _is_a_shift(ratio: float) -> bool:
    return abs(log2(ratio) - round(log2(ratio))) < 1e-3


class Weighted(SimulatedLayer):
    def __init__(self, part: Part, linear: Linear) -> None:
        super().__init__(part)
        self.linear = linear

    def _with(self, weights: Array, bias: Array) -> Callable[[Array], Array]:
        """The layer's operation, with other weights and another bias."""
        [source], parameters = self.inputs, self.linear.inputs(weights, bias)
        if self.linear.is_depthwise:
            # onnxruntime's fast depthwise kernel needs constant weights. Elsewhere a new session is not worth it.
            operation = Operation(self.part.model, self.part.nodes, [self.tensor], parameters)
            return lambda values: operation({source: values})
        return lambda values: self.operation({source: values, **parameters})

    def exact_kernel(self) -> Kernel:
        return Kernel(self._with(self.linear.weights, self.linear.bias), bounds=self.part.bounds)

    def channel_means(self, values: Array) -> Array:
        return np.asarray(values.reshape(len(self.linear.bias), -1).mean(axis=1))

    def is_signed(self, context: LayerContext) -> bool:
        return True

    def bias(self, context: LayerContext) -> Array:
        return self.linear.bias if context.bias is None else context.bias

    # The symmetric styles have one scale for all weights, and a bias that is as narrow as the weights.

    def largest_weight(self, context: LayerContext) -> float:
        """The magnitude that sets the weights' scale. TIDL may clip a few outliers to it."""
        top, linear = float(self.linear.row_tops.max()), self.linear
        is_large = context.options.has(CalibrationOption.CLIP_WEIGHTS) and top > 2 ** (context.widths.computing - 4) - 1
        if is_large and top > 16 * linear.median > 0:
            return min(top, abs(power_above(16 * linear.median) - 1)) or top
        return top

    def bias_scale(self, context: LayerContext) -> float:
        return context.bias_scale or context.full_scale(float(np.abs(self.bias(context)).max()))

    def bias_need(self, context: LayerContext) -> float:
        if not self.bias(context).any():
            return 0
        return context.full_scale(self.largest_weight(context)) / self.bias_scale(context)

    def unguarded_weight_scale(self, top: float, context: LayerContext) -> float:
        return context.full_scale(top)

    def weight_scale_limit(self, context: LayerContext) -> float:
        return inf

    def weight_scale(self, top: float, context: LayerContext) -> float:
        """Only saturation clips, so a Clip lowers the scale until a shift leads to the Clip's own scale."""
        scale = min(self.unguarded_weight_scale(top, context), self.weight_scale_limit(context))
        if wanted := self.clip_scale(context):
            input_scale = context.inputs[0].scale
            multiple = power_below(to_float32(to_float32(input_scale * scale) / wanted))
            return to_float32(wanted * multiple / input_scale)
        return scale

    def weight_grid(self, context: LayerContext) -> Array:
        """The scale of the weights, or of each of their rows."""
        if context.is_asymmetric:
            return self._row_scales(context.widths.computing)
        is_by_channel = self.linear.is_depthwise and context.options.has(CalibrationOption.DEPTHWISE_BY_CHANNEL)
        if is_by_channel and (wanted := self.clip_scale(context)) and not _is_a_shift(wanted / context.inputs[0].scale):
            raise self.ruined("A depthwise layer with a Clip and a scale for each channel needs a Clip before it too")
        tops = self.linear.row_tops.tolist() if is_by_channel else [self.largest_weight(context)]
        return np.array([self.weight_scale(top, context) for top in tops], np.float32)

    def _row_scales(self, bits: int) -> Array:
        tops = self.linear.row_tops
        return largest_integer(bits) / np.where(tops > 1e-15, tops, 1e-3).astype(np.float64)

    def accumulator_scale(self, context: LayerContext) -> float:
        return self.weight_scale(self.largest_weight(context), context) * context.inputs[0].scale

    def symmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        weights, weight_scales, top = self.linear.weights, self.weight_grid(context), self.largest_weight(context)
        if len(weight_scales) == 1 and top < self.linear.row_tops.max():
            weights = np.clip(weights, -top, top)
        weights = as_integers(weights * weight_scales[:, None], context.widths.computing)
        accumulator_scales = weight_scales * np.float32(context.inputs[0].scale)
        gains = np.float32(output.scale) / accumulator_scales
        weights *= gains[:, None]
        bias = self.bias_in_accumulator(accumulator_scales, context) * gains
        return Kernel(self._with(weights, bias), output, offset=context.rounding_offset)

    def bias_in_accumulator(self, accumulator_scales: Array, context: LayerContext) -> Array:
        """The bias reaches the accumulator as a product of two small integers."""
        bits, bias_scale = context.widths.computing, np.float32(self.bias_scale(context))
        bias = as_integers(self.bias(context) * bias_scale, bits).astype(np.float64)
        factor, unit = accumulator_scales / bias_scale, self.bias_unit(context)
        in_units = as_integers(np.trunc(as_integers(np.trunc(bias * factor), 2 * bits) / unit), bits) * unit
        return np.where(factor > unit, in_units, np.trunc(bias * np.where(factor > 1, np.floor(factor), factor)))

    def bias_unit(self, context: LayerContext) -> int:
        return largest_integer(context.widths.computing, is_signed=context.inputs[0].is_signed)

    # The asymmetric style has a scale and a multiplier for each output channel, and a wide bias.

    def asymmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        [source], linear, bits = context.inputs, self.linear, context.widths.computing
        scales = self._row_scales(bits)
        # Neither the output nor the bias may overflow the accumulator.
        offsets = self.bias(context) + output.zero_point / output.scale
        largest = np.maximum(context.reach, np.abs(offsets)) * scales * source.scale
        scales /= 2 ** np.maximum(np.ceil(np.log2(largest + 1e-30)) - _ACCUMULATOR_BITS[bits], 0)
        ratios = np.minimum(output.scale / (scales * source.scale), 255)
        multipliers = nearest_multipliers(ratios)
        # Where no multiplier comes near enough, the weights' scale is moved to fit one.
        is_off = np.abs(multipliers / ratios - 1) > 1e-3
        scales = output.scale / source.scale / np.where(is_off, multipliers, ratios)
        weights = as_integers(linear.weights * scales.astype(np.float32)[:, None], bits)
        weights *= multipliers.astype(np.float32)[:, None]
        bias = round_half_away(offsets * source.scale * scales) * multipliers - output.zero_point
        return Kernel(self._with(weights, bias), output)


class Convolution(Weighted):
    is_clipped_for_tables = True

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        folded = fold_linear(part.nodes, ("Conv", "ConvTranspose"), part.model)
        return folded and cls(replace(part, nodes=folded[0]), folded[1])

    @property
    def rewriting(self) -> str | None:
        return super().rewriting if self.linear.is_faithful else str(trap("harmful-fold"))

    def unknown(self, widths: Widths, options: CompileOptions) -> str | None:
        layer, linear = self.described, self.linear
        if linear.op != "Conv":
            is_grouped = linear.groups > 1 and not linear.is_depthwise
            return "TIDL computes a deconvolution with groups wrongly" if is_grouped else None
        is_even = any(side % 2 == 0 for side in layer.kernel) and layer.kernel != layer.stride
        return "TIDL often computes a kernel of an even size wrongly" if is_even else None

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        if self.linear.op != "Conv" or (widths.inputs != widths.output and self.linear.groups > 1):
            return None
        return () if widths.computing == 8 else (11, 0, 8)

    def corrected_bias(self, *, is_asymmetric: bool) -> Array | None:
        return self.linear.bias if is_asymmetric or self.linear.has_bias else None

    def weight_scale_limit(self, context: LayerContext) -> float:
        """The bias must fit the accumulator. TIDL logs this limit as "Weight Scale Clipped"."""
        if not (context.has_guards and self.bias(context).any()):
            return inf
        return to_float32(self.bias_scale(context) * (self.bias_unit(context) + 1) / context.inputs[0].scale)


class InnerProduct(Weighted):
    """A Gemm, a MatMul with a constant, or a Conv that takes in a whole patch or a pooled picture at once.

    In the asymmetric style, the gain and the offset of a LayerNorm are one too.
    """

    is_clipped_for_tables = True

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        if part.layer.type != INNER_PRODUCT:
            return None
        folded = fold_linear(part.nodes, ("Gemm", "MatMul", "Conv"), part.model)
        folded = folded or fold_batch_norm(part.nodes, -1, part.model)
        return folded and cls(replace(part, nodes=folded[0]), folded[1])

    @property
    def is_a_matmul(self) -> bool:
        """A Gemm of several rows becomes a MatMul too."""
        return self.linear.op not in ("Gemm", "Conv") or self.described.inputs[0].out_shape[-2] > 1

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        if not self.is_a_matmul or max(self.described.inputs[0].out_shape[:-3]) > 1:
            return None
        return () if widths.computing == 8 else (11, 0, 8)

    def corrected_bias(self, *, is_asymmetric: bool) -> Array | None:
        return self.linear.bias if is_asymmetric or (self.is_a_matmul and self.linear.has_bias) else None

    def bias_need(self, context: LayerContext) -> float:
        return 0 if self.is_a_matmul else super().bias_need(context)

    def channel_means(self, values: Array) -> Array:
        return np.asarray(values.reshape(-1, len(self.linear.bias)).mean(axis=0))


class BatchNorm(Weighted):
    """Scales and shifts each channel. TIDL also makes one of an Add or a Mul with a constant for each channel."""

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        folded = fold_batch_norm(part.nodes, 1, part.model) if part.layer.type == BATCH_NORM else None
        return folded and cls(replace(part, nodes=folded[0]), folded[1])

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return None

    def corrected_bias(self, *, is_asymmetric: bool) -> Array | None:
        return self.linear.bias if len(self.linear.bias) > 1 and self.part.bounds[1] == inf else None

    def _has_one_weight(self, context: LayerContext) -> bool:
        """A weight that all channels share is kept exact, but not on TDA4VM."""
        is_plain = self.part.bounds == UNBOUNDED and not self.is_clipped_for_slices and context.widths.computing == 8
        return is_plain and context.options.socs != ("TDA4VM",) and not np.ptp(self.linear.weights)

    def unguarded_weight_scale(self, top: float, context: LayerContext) -> float:
        return to_float32(127 / top) if top and self._has_one_weight(context) else context.full_scale(top)

    def bias_in_accumulator(self, accumulator_scales: Array, context: LayerContext) -> Array:
        if self._has_one_weight(context) and not np.ptp(self.bias(context)):
            return as_integers(self.bias(context) * accumulator_scales, 16)
        return super().bias_in_accumulator(accumulator_scales, context)

    def bias_unit(self, context: LayerContext) -> int:
        return 127 if context.inputs[0].element_type == "int8" else super().bias_unit(context)

    def symmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        """Its accumulator has only 32 bits for the product of two 16-bit numbers and the bias."""
        kernel = super().symmetric_kernel(context, output)
        if context.inputs[0].bits != 16:
            return kernel
        return replace(kernel, overflow=2**31 * output.scale / self.accumulator_scale(context))
