"""Layers that carry values on: inputs, conversions, reshapes, and all that stays in float."""

from dataclasses import replace
from math import log2

import numpy as np

from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.simulation.description import REAL, CompileOptions, NumberFormat, Version, Widths
from tidl_logparse.simulation.folding import RESIZES
from tidl_logparse.simulation.kernel import UNBOUNDED, Kernel
from tidl_logparse.simulation.kinds.base import PASSING_ON, LayerContext, Part, SimulatedLayer
from tidl_logparse.simulation.model import attribute

DISCRETE = frozenset({"ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "TopK"})
"""These operators give positions, and not values."""


class InFloat(SimulatedLayer):
    """The nodes on the Arm, and TIDL's layers that give floats or positions."""

    is_exact = True

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        is_discrete = any(node.op_type in DISCRETE for node in part.nodes)
        return cls(part) if is_discrete or not part.layer.is_fixed_point else None

    @property
    def has_range(self) -> bool:
        return False

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return None

    def choose_format(self, context: LayerContext) -> NumberFormat:
        return REAL

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        return replace(self.exact_kernel(), input_gains=[1 / source.scale for source in context.inputs])


class Conversion(SimulatedLayer):
    """The DataConvert layer that brings an input into the network's own fixed point."""

    takes_extremes = True

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.layer.converts_input and part.layer.is_fixed_point else None

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return 10, 1, 4

    def is_signed(self, context: LayerContext) -> bool:
        if context.is_asymmetric and context.range[0] >= 0 and context.widths.output == 8:
            return False
        return super().is_signed(context)

    def choose_format(self, context: LayerContext) -> NumberFormat:
        """The style decides, even for a firmware that lacks the asymmetric kernel."""
        return super().choose_format(replace(context, is_asymmetric=context.options.is_asymmetric))

    def asymmetric_format(self, context: LayerContext) -> NumberFormat:
        [source] = context.inputs
        if source.bits == context.options.bits:
            return replace(source, bits=context.widths.output)
        return super().asymmetric_format(replace(context, has_asymmetric_readers=False))

    def accumulator_scale(self, context: LayerContext) -> float:
        """Release 8 gives a 16-bit input no finer steps than an 8-bit one."""
        [source] = context.inputs
        if context.widths.output == 16 and source == REAL and context.reach and context.options.release >= (9,):
            return float(2 ** round(log2(32767 / context.reach)))
        return 128 * source.scale

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        # Frames made from pixels often lie exactly between two steps.
        return Kernel(self.compute, output, gain=output.scale / context.inputs[0].scale, rounds_away=True)


class Move(SimulatedLayer):
    """Moves or picks values, and so keeps its input's format."""

    follows_its_readers = True
    is_exact = True

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        only_moves = not part.work and part.bounds == UNBOUNDED and len(part.sources) == 1
        return cls(part) if only_moves and part.layer.type not in (*types.TRUE_MACS, types.ELTWISE) else None

    @property
    def has_range(self) -> bool:
        """A tensor that is only cut into slices gets the range of those slices."""
        return self.described.type == types.SLICE

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        passes_on = widths.inputs == widths.output and self.described.type in PASSING_ON
        adds_zeros = any(node.op_type == "Pad" for node in self.part.nodes)
        return (10, 1, 4) if passes_on and not adds_zeros else None

    def choose_format(self, context: LayerContext) -> NumberFormat:
        [source] = context.inputs
        return replace(source, bits=max(context.widths.output, source.bits))

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        return Kernel(self.compute, output, gain=output.scale / context.inputs[0].scale)


class InputFromTheArm(SimulatedLayer):
    """An input in integers. Where the model's is float, the Arm converts it, at a scale that is not calibrated."""

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.layer.input_format else None

    @property
    def _is_converted(self) -> bool:
        return not any(tensor.name == self.tensor and tensor.dtype.kind in "iu" for tensor in self.part.model.inputs)

    @property
    def has_range(self) -> bool:
        return False

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return None

    def choose_format(self, context: LayerContext) -> NumberFormat:
        built = self.described.input_format or REAL
        if not self._is_converted:
            return built
        return replace(built, bits=context.options.bits, scale=built.scale * 2.0 ** (context.options.bits - built.bits))

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        return Kernel(lambda values: np.trunc(values * np.float32(output.scale / context.inputs[0].scale)), output)


class Resize(Move):
    """A Resize that interpolates."""

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        modes = {attribute(node, "mode", b"nearest") for node in part.nodes if node.op_type in RESIZES}
        return super().match(part) if modes - {b"nearest"} else None

    def unknown(self, widths: Widths, options: CompileOptions) -> str | None:
        return "TIDL places the samples otherwise than a Resize before opset 11" if self.part.model.opset < 11 else None

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return None

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        """TIDL truncates the result."""
        return replace(super().kernel(context, output), offset=1e-3)
