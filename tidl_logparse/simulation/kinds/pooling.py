"""Average pooling. Max pooling only picks values, and so is a `Move`."""

import numpy as np

from tidl_logparse.knowledge.layer_types import POOLING
from tidl_logparse.simulation.description import CompileOptions, NumberFormat, Version, Widths
from tidl_logparse.simulation.kernel import Kernel, round_half_away
from tidl_logparse.simulation.kinds.base import LayerContext, Part, SimulatedLayer
from tidl_logparse.simulation.model import Array, attribute


class Average(SimulatedLayer):
    @classmethod
    def match(cls, part: Part) -> SimulatedLayer | None:
        return cls(part) if part.is_only(POOLING, "AveragePool", "GlobalAveragePool", "ReduceMean") else None

    def float_pass_kernel(self) -> Kernel:
        if self.described.is_global_pooling:
            return self.exact_kernel()
        in_tidl, in_model = self._window_sizes()
        return Kernel(self.compute, gain=in_model / in_tidl, bounds=self.part.bounds)

    def first_asymmetric_firmware(self, widths: Widths, options: CompileOptions) -> Version | None:
        return None

    @property
    def has_headroom(self) -> bool:
        return self.described.is_global_pooling

    def accumulator_scale(self, context: LayerContext) -> float:
        return self._unit(context) * context.inputs[0].scale

    def guarded_scale(self, scale: float, context: LayerContext) -> float:
        return scale

    def symmetric_kernel(self, context: LayerContext, output: NumberFormat) -> Kernel:
        layer, ratio = self.described, output.scale / context.inputs[0].scale
        unit = self._unit(context)
        if layer.is_global_pooling:
            count = float(np.prod(layer.inputs[0].out_shape) / np.prod(layer.out_shape))
            return Kernel(self.compute, output, gain=ratio * round_half_away(unit / count) * count / unit)
        in_tidl, in_model = self._window_sizes()
        gain = ratio * (unit // in_tidl) * in_model / unit
        return Kernel(self.compute, output, gain=gain, offset=context.rounding_offset)

    def _unit(self, context: LayerContext) -> int:
        """TIDL divides by multiplying with this number over the window's size, as a whole number."""
        is_small = self.described.stride == (2, 2) and self.described.kernel in ((2, 2), (3, 3))
        return 256 if is_small and context.widths.computing == 8 else 4096

    def _window_sizes(self) -> tuple[Array, Array]:
        """What each sum is divided by, in TIDL and in the model. TIDL counts only the leading padding."""
        [node], layer = self.part.work, self.described
        in_tidl, in_model = [], []
        pads = attribute(node, "pads", [0] * 4)
        for axis, (kernel, stride) in enumerate(zip(layer.kernel, layer.stride, strict=True)):
            size, count = layer.inputs[0].out_shape[axis - 2], layer.out_shape[axis - 2]
            starts = np.arange(count) * stride - pads[axis]
            in_tidl.append(np.minimum(starts + kernel, size) - starts)
            if attribute(node, "count_include_pad"):
                in_model.append(np.minimum(starts + kernel, size + pads[axis + 2]) - starts)
            else:
                in_model.append(in_tidl[-1] + np.minimum(starts, 0))
        return np.outer(*in_tidl), np.outer(*in_model)
