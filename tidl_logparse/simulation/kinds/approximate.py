"""Layers whose integer arithmetic we do not follow. They are computed in float, and rounded to their scale."""

from math import prod

from tidl_logparse.knowledge.layer_types import SOFTMAX
from tidl_logparse.simulation.description import CompileOptions
from tidl_logparse.simulation.kinds.base import LayerContext, Part, SimulatedLayer
from tidl_logparse.simulation.model import Frame, attribute


class Approximate(SimulatedLayer):
    @property
    def is_approximate(self) -> bool:
        return True

    def is_signed(self, context: LayerContext) -> bool:
        return context.range[0] < 0


class Softmax(Approximate):
    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.layer.type == SOFTMAX else None

    def accumulator_scale(self, context: LayerContext) -> float:
        return float(2**context.widths.output)

    def ruin(self, frame: Frame, options: CompileOptions) -> str | None:
        """The runtimes leave a Softmax over the channels on the Arm, but the stand-alone importer takes it."""
        for node in self.part.work:
            if node.op_type == "Softmax" and options.release <= (11, 2):
                _, *behind_the_axis = self.part.model.up_to(node.output)(frame).shape[attribute(node, "axis", -1) :]
                if len(behind_the_axis) >= 2 and prod(behind_the_axis) > 1:
                    return (
                        f"The Softmax {node.output[0]!r} works over the channels. TIDL computes a Softmax only over "
                        "the width or the height, so this build's result is garbage, even in float. Transpose around "
                        "the Softmax, or end the model before it."
                    )
        return None
