"""Activations that TIDL looks up in a table. knowledge/activations.py has the facts on each."""

from dataclasses import replace
from math import log

import numpy as np

from tidl_logparse.knowledge.activations import activation_named
from tidl_logparse.knowledge.layer_types import BATCH_NORM
from tidl_logparse.simulation.description import CompileOptions, NumberFormat, Version, Widths
from tidl_logparse.simulation.kernel import Kernel
from tidl_logparse.simulation.kinds.base import LayerContext, Part, SimulatedLayer
from tidl_logparse.simulation.model import Array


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
            kernel = replace(kernel, operation=lambda values: formula(values, _logistic))
        return replace(kernel, wraps=activation.wraps_in_16_bits)


def _logistic(values: Array, *, by_series: bool = False) -> Array:
    """TIDL limits the exponent, so the result never quite reaches 0 or 1. The series has only four terms."""
    if not by_series:
        return np.asarray(1 / (1 + np.exp(-np.clip(values, -6, 6))))
    fraction, doublings = np.modf(-values / np.float32(log(2)))
    series = np.polyval(np.array([1 / 6, 1 / 2, 1, 1], np.float32), fraction * np.float32(log(2)))
    return np.asarray(1 / (1 + series * 2 ** np.clip(doublings, -14, 14)))
