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
"""TI's estimate for the whole network lay within these multiples of ours in eight of nine real builds."""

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


def terms(layer: Layer, soc: Soc, bits: int | None) -> Terms | None:
    """None if a size is not known."""
    out, elements = layer.out_shape, layer.out_shape.elements
    if not (soc.matrix_width and soc.on_chip_kb and soc.ddr_mts and elements and out.c) or layer.macs is None:
        return None
    size = 2 if bits == 16 else 1
    in_bytes, out_bytes = sum(own.out_shape.elements or 0 for own in layer.producers) * size, elements * size
    per_output, width = layer.macs_per_output or 1, soc.matrix_width // size
    is_strided = (layer.in_shape.h or 0) >= 1.5 * (out.h or 1)
    if layer.is_depthwise:
        kind = "strided " * is_strided + "depthwise"
        cycles = out_bytes * per_output / 9 / soc.matrix_width + out.c * _CYCLES_PER_CHANNEL
    elif layer.type == types.CONVOLUTION:
        kind = "strided" if is_strided else "k×k" if per_output > (layer.in_shape.c or 0) else "1×1"
        cycles = ceil(out.c / width) * ceil(elements / out.c / width) * max(per_output, width)
    elif layer.type in (types.INNER_PRODUCT, types.DECONVOLUTION):
        kind, cycles = "1×1", layer.macs / width**2
    else:
        kind, cycles = types.short_name(layer.type or ""), max(in_bytes, out_bytes) / soc.matrix_width
    weight_bytes, room = (layer.weight_count or 0) * size, soc.on_chip_kb * 1024
    if weights_cannot_fit(weight_bytes, soc):
        cycles *= SLOWDOWN_WITH_WEIGHTS_IN_DDR
    # The larger tensor goes to DDR if the two do not fit together, and the smaller one if it does not fit alone.
    smaller, larger = sorted((in_bytes, out_bytes))
    ddr_bytes = weight_bytes + larger * (smaller + larger > room) + smaller * (smaller > room)
    ddr_us = ddr_bytes / (soc.ddr_mts * DDR_BYTES_PER_TRANSFER)
    return Terms(kind if kind in FACTORS else "other", cycles / FULL_CLOCK_MHZ, ddr_us)


def weights_cannot_fit(weight_bytes: int, soc: Soc) -> bool:
    return (soc.matrix_width or 0) < _WIDTH_WITH_ROOM_IN_L2 and weight_bytes > (soc.on_chip_kb or 0) * 1024


def add_rough_times(network: Network) -> None:
    for layer in network.layers:
        layer.rough_time_us = rough_time_us(layer, network, network.computing_bits(layer))


def rough_time_us(layer: Layer, network: Network, bits: int | None) -> float | None:
    """A width that is not known is taken for 8 bits. Of several SoCs that fit, the first is taken."""
    if not network.target.socs:
        return None
    found = terms(layer, network.target.socs[0], bits)
    return 0.0 if not layer.computes else round(found.time_us(FACTORS), 1) if found else None
