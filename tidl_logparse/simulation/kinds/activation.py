"""Activations that TIDL looks up in a table. knowledge/activations.py has the facts on each."""

from dataclasses import replace

import numpy as np
from onnx import helper

from tidl_logparse.knowledge.activations import activation_named
from tidl_logparse.knowledge.layer_types import BATCH_NORM
from tidl_logparse.simulation.approximations import interpolated, logistic
from tidl_logparse.simulation.description import CompileOptions, NumberFormat, Version, Widths, largest_integer
from tidl_logparse.simulation.kernel import Kernel, as_integers
from tidl_logparse.simulation.kinds.base import LayerContext, Part, SimulatedLayer
from tidl_logparse.simulation.model import Operation, attribute


class TableActivation(SimulatedLayer):
    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.layer.type == BATCH_NORM and part.layer.activation.is_table else None

    def unknown(self, widths: Widths, options: CompileOptions) -> str | None:
        if "AM62A" in options.socs and widths.output == 8 and not self.described.activation.has_a_table_on_am62a:
            return f"AM62A computes an 8-bit {self.described.activation_name} by an approximation of its own"
        return None

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        if any(node.op_type == "LeakyRelu" for node in self.part.work):
            # In a list, and in the symmetric styles, TIDL makes a PRelu of it.
            if widths.output != options.bits:
                return None
            first = activation_named("LeakyReLU").first_asymmetric_firmware
        else:
            first = self.described.activation.first_asymmetric_firmware
        return first if widths.computing == 8 else max(first, (11, 1, 6))

    def is_signed(self, context: LayerContext) -> bool:
        return ("asymmetric" if context.is_asymmetric else "symmetric") not in self.described.activation.unsigned_in

    def accumulator_scale(self, context: LayerContext) -> float:
        factor = 1 if self.described.activation.keeps_the_scale else 2 ** (context.widths.computing - 1)
        return float(context.inputs[0].scale * factor)

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        kernel, activation = self.rounding_kernel(context, output), self.described.activation
        if output.bits != 16:
            return kernel
        is_alone = self.part.work == self.part.nodes and len(self.inputs) == 1
        if is_alone and (formula := activation.formula_in_16_bits):
            kernel = replace(kernel, operation=lambda values: formula(values, logistic))
        elif is_alone and activation.is_interpolated and context.widths.inputs == 16 and _interpolates(context.options):
            kernel = replace(kernel, operation=interpolated(self.compute, context.inputs[0], output))
        return replace(kernel, wraps=activation.wraps_in_16_bits)


class LeakyRectifier(TableActivation):
    """A LeakyRelu or a PRelu. Without an asymmetric kernel, it is a BatchNorm with a weight of one, and slopes."""

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return super().match(part) if part.is_only(BATCH_NORM, "LeakyRelu", "PRelu") else None

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        """The slopes are rounded like weights, and then truncated to 8 or 16 binary places."""
        if context.is_asymmetric:
            return super().kernel(context, output)
        [node], [name], model, bits = self.part.work, self.inputs, self.part.model, context.widths.computing
        slopes = model.constants[node.input[1]] if node.op_type == "PRelu" else np.array(attribute(node, "alpha", 0.01))
        scale = context.full_scale(float(np.abs(slopes).max()))
        slopes = np.trunc(as_integers(slopes * scale, bits) * 2**bits / scale) / 2**bits
        rectifier = helper.make_node("PRelu", [node.input[0], f"{name} slopes"], node.output)
        nodes = [rectifier if other is node else other for other in self.part.nodes]
        operation = Operation(model, nodes, [self.tensor], {f"{name} slopes": np.asarray(slopes, np.float32)})
        gain = largest_integer(bits) / 2 ** (bits - 1) * output.scale / context.inputs[0].scale
        return Kernel(lambda values: operation({name: values}), output, gain=gain, offset=context.rounding_offset)


def _interpolates(options: CompileOptions) -> bool:
    return not (options.socs and {"AM62A", "AM67A"}.issuperset(options.socs))
