"""LayerNorm and Softmax, which TIDL computes in steps of its own."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np

from tidl_logparse.knowledge.layer_types import LAYER_NORM, SOFTMAX
from tidl_logparse.knowledge.option_names import POWER_OF_TWO_STYLE
from tidl_logparse.knowledge.traps import trap
from tidl_logparse.simulation.approximations import exponential
from tidl_logparse.simulation.description import CompileOptions, NumberFormat, Widths, largest_integer
from tidl_logparse.simulation.kernel import Kernel, power_below
from tidl_logparse.simulation.kinds.base import LayerContext, Part, SimulatedLayer
from tidl_logparse.simulation.kinds.moving import InFloat
from tidl_logparse.simulation.model import Array, Frame, Operation, attribute

_FLOATS_IN_A_VECTOR = 16
_UNSIGNED = "A LayerNorm keeps the type of its input, which is unsigned here. Put a BatchNorm or a Gemm before it"


class LayerNorm(SimulatedLayer):
    """TIDL normalises in float, and gives the result no zero point. The gain and the offset are layers of their own."""

    is_only_rounded = True

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.layer.type == LAYER_NORM else None

    def is_signed(self, context: LayerContext) -> bool:
        if not super().is_signed(context):
            raise self.ruined(_UNSIGNED)
        return True

    def accumulator_scale(self, context: LayerContext) -> float:
        is_power_of_two = context.options.style == POWER_OF_TWO_STYLE
        return (
            power_below(super().accumulator_scale(context)) if is_power_of_two else super().accumulator_scale(context)
        )

    def asymmetric_format(self, context: LayerContext) -> NumberFormat:
        return super().asymmetric_format(replace(context, has_asymmetric_readers=False))


class Softmax(SimulatedLayer):
    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.is_only(SOFTMAX, "Softmax") else None

    def ruin(self, frame: Frame, options: CompileOptions) -> str | None:
        """The runtimes leave a Softmax over the channels on the Arm, but the stand-alone importer takes it."""
        [node] = self.part.work
        _, *behind_the_axis = self.part.model.up_to(node.output)(frame).shape[attribute(node, "axis", -1) :]
        if len(behind_the_axis) < 2 or prod(behind_the_axis) == 1 or options.release >= (12,):
            return None
        return str(trap("softmax-over-channels"))

    def unknown(self, widths: Widths, options: CompileOptions) -> str | None:
        [node] = self.part.work
        *_, height, width = 1, 1, *self.part.model.shapes.get(node.input[0], ())
        is_a_column = width == 1 and height == prod(self.described.out_shape) > 1
        return "TIDL can turn a single column into a row before a Softmax" if is_a_column else None

    def is_signed(self, context: LayerContext) -> bool:
        return False

    def accumulator_scale(self, context: LayerContext) -> float:
        if context.widths.output == 8:
            return 256
        [node] = self.part.work
        return float(254 * (self.part.model.shapes[node.input[0]][attribute(node, "axis", -1)] or 1))

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        """TIDL rounds each exponential, and cuts the factor that normalises a row to 8 binary digits."""
        top = largest_integer(context.widths.computing, is_signed=False)

        def in_steps(values: Array, axis: int) -> Array:
            exponentials = np.rint(top * np.exp(values - values.max(axis, keepdims=True)))
            mantissas, exponents = np.frexp(np.float32(output.scale) / exponentials.sum(axis, keepdims=True))
            return np.asarray(exponentials * np.ldexp(np.floor(mantissas * 256) / 256, exponents))

        return replace(self.rounding_kernel(context, output), operation=_in_place_of_softmax(self, in_steps), gain=1)


class LastSoftmax(InFloat):
    """A Softmax of one row at the network's end, which gives floats."""

    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return super().match(part) if part.is_only(SOFTMAX, "Softmax") else None

    def kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        """TIDL fills the row's last vector with the lowest value of the input's type, and those values count."""
        [source] = context.inputs

        def by_series(values: Array, axis: int) -> Array:
            largest, count = values.max(axis, keepdims=True), values.shape[axis]
            exponentials = exponential(values - largest, 5)
            spare = -count % _FLOATS_IN_A_VECTOR if count > _FLOATS_IN_A_VECTOR else 0
            filling = spare * exponential(source.limits[0] / source.scale - largest, 5)
            return np.asarray(exponentials / (exponentials.sum(axis, keepdims=True) + filling))

        return replace(super().kernel(context, output), operation=_in_place_of_softmax(self, by_series))


def _in_place_of_softmax(layer: SimulatedLayer, normalise: Callable[[Array, int], Array]) -> Callable[[Array], Array]:
    """The layer's operation, with the Reshapes and Transposes that stand around its Softmax."""
    [node], [name], part = layer.part.work, layer.inputs, layer.part
    position, axis = part.nodes.index(node), attribute(node, "axis", -1)
    before = Operation(part.model, part.nodes[:position], node.input)
    after = Operation(part.model, part.nodes[position + 1 :], [layer.tensor])
    return lambda values: after({node.output[0]: normalise(before({name: values}), axis)})
