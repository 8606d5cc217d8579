"""A rough time for each layer, from its type, shapes, MACs and width alone.

    time = set-up + max(work × the factor of its kind, bytes to and from DDR ÷ the DDR rate × a factor)

benchmarks/rough_time.py fits the factors to TI's estimates for real builds, and measures the error.
"""

from math import ceil
from typing import NamedTuple

from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ, Soc
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network

FACTORS = {
    "set-up": 9.73, "DDR": 1.12, "1×1": 1.46, "k×k": 1.31, "strided": 3.07, "depthwise": 4.43,
    "strided depthwise": 8.93, "Concat": 2.9,
    "EltWise": 1.02, "Pooling": 1.1, "Resize": 3.9, "DataConvert": 6.1, "other": 5.24,
}  # fmt: skip
RANGE = (0.75, 1.5)
"""TI's estimate for the whole network lay within these multiples of ours in seven of nine real builds."""

SLOWDOWN_WITH_WEIGHTS_IN_DDR = 10
"""Real builds show 6 to 15."""
DDR_BYTES_PER_TRANSFER = 4 * 0.6
"""32 bits at TI's assumed efficiency. In TI's estimates, one core gains little from further DDR ports."""

_CYCLES_PER_CHANNEL = 8
_WIDTH_WITH_ROOM_IN_L2 = 64
"""The larger cores keep weights in L2. On the smaller ones, weights share MSMC with the feature maps."""


class Terms(NamedTuple):
    kind: str
    work_us: float
    ddr_us: float

    def time_us(self, factors: dict[str, float]) -> float:
        return factors["set-up"] + max(self.work_us * factors[self.kind], self.ddr_us * factors["DDR"])


def terms(layer: Layer, soc: Soc, bits: int | None, *, weights_on_chip: bool = False) -> Terms | None:
    """None if a size is not known. `weights_on_chip` asks what the layer would take if its weights fitted."""
    elements = layer.out_shape.elements
    if not elements or layer.macs is None:
        return None
    size = 2 if bits == 16 else 1
    in_bytes = sum(producer.out_shape.elements or 0 for producer in layer.producers) * size
    smaller, larger = sorted((in_bytes, elements * size))
    kind, cycles = _work(layer, soc.matrix_width, size, larger)
    if not weights_on_chip and has_weights_in_ddr(layer, soc, bits):
        cycles *= SLOWDOWN_WITH_WEIGHTS_IN_DDR
    ddr_bytes = (layer.weight_count or 0) * size
    room = soc.on_chip_kb * 1024
    if smaller + larger > room:
        ddr_bytes += larger
    if smaller > room:
        ddr_bytes += smaller
    ddr_us = ddr_bytes / (soc.ddr_mts * DDR_BYTES_PER_TRANSFER)
    return Terms(kind if kind in FACTORS else "other", cycles / FULL_CLOCK_MHZ, ddr_us)


def _work(layer: Layer, matrix_width: int, size: int, moved_bytes: int) -> tuple[str, float]:
    """The layer's kind in `FACTORS`, and its cycles on an ideal core. `size` is the bytes of one value."""
    elements = layer.out_shape.elements or 0
    channels = layer.out_shape.c or 1
    per_output = layer.macs_per_output or 1
    width = matrix_width // size
    is_strided = (layer.in_shape.h or 0) >= 1.5 * (layer.out_shape.h or 1)
    if layer.is_depthwise:
        cycles = elements * size * per_output / 9 / matrix_width + channels * _CYCLES_PER_CHANNEL
        return "strided depthwise" if is_strided else "depthwise", cycles
    if layer.type == types.CONVOLUTION:
        cycles = ceil(channels / width) * ceil(elements / channels / width) * max(per_output, width)
        window = "k×k" if per_output > (layer.in_shape.c or 0) else "1×1"
        return "strided" if is_strided else window, cycles
    if layer.type in (types.INNER_PRODUCT, types.DECONVOLUTION):
        return "1×1", (layer.macs or 0) / width**2
    return types.short_name(layer.type or ""), moved_bytes / matrix_width


def has_weights_in_ddr(layer: Layer, soc: Soc | None, bits: int | None) -> bool:
    """As the plan says; without a plan, only where the weights alone exceed the on-chip memory."""
    if layer.weights_in_ddr is not None:
        return layer.weights_in_ddr
    if soc is None or soc.matrix_width >= _WIDTH_WITH_ROOM_IN_L2:
        return False
    return (layer.weight_count or 0) * (2 if bits == 16 else 1) > soc.on_chip_kb * 1024


def rough_time_us(layer: Layer, network: Network, bits: int | None, *, weights_on_chip: bool = False) -> float | None:
    """A width that is not known is taken for 8 bits."""
    if network.target.soc is None:
        return None
    if not layer.computes:
        return 0.0
    layer_terms = terms(layer, network.target.soc, bits, weights_on_chip=weights_on_chip)
    return round(layer_terms.time_us(FACTORS), 1) if layer_terms else None
