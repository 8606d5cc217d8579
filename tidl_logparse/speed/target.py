"""Can a target time be reached at all on this SoC?"""

from math import sqrt
from typing import NamedTuple

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import TRUE_MACS
from tidl_logparse.knowledge.socs import SLOWDOWN_AT_16_BITS
from tidl_logparse.network.layer import Shape
from tidl_logparse.network.network import GET_LAYERS
from tidl_logparse.network.timing import Times
from tidl_logparse.run import Run

_SIZE_STEP = 32
"""Most networks halve their input five times."""


class Reach(NamedTuple):
    target_us: float
    time_us: float
    floor_8_bit_us: float
    floor_16_bit_us: float
    """The MACs of the convolutions and inner products at one core's peak rate, at the clock of TI's estimates."""
    clock_mhz: float
    input_size: tuple[int, int] | None
    """The height and the width at which the time would meet the target, if time goes with the input's area."""


def reach(run: Run, times: Times, target_ms: float) -> Reach:
    network = run.network
    if not 0 < target_ms < 1e9:
        raise CannotAnswerError(f"The target is a time in milliseconds above 0, not {target_ms:g}.")
    if network.macs is None:
        raise CannotAnswerError(f"A target needs the MACs of the whole network. {GET_LAYERS}")
    if not (network.target.peak_macs_per_cycle and times.us):
        raise CannotAnswerError("A target needs the SoC and its peak rate. Name the SoC with --soc, or add net.bin.")
    macs = sum(layer.macs or 0 for layer in network.layers if layer.type in TRUE_MACS)
    clock_mhz = network.target.estimate_clock_mhz
    floor_us = macs / network.target.peak_macs_per_cycle / clock_mhz
    side_ratio = sqrt(1000 * target_ms / times.summed_us)
    shape = next((layer.out_shape for layer in network.layers if layer.is_input), Shape())
    height, width = (int((side or 0) * side_ratio) // _SIZE_STEP * _SIZE_STEP for side in (shape.h, shape.w))
    size = (height, width) if side_ratio < 1 and height and width else None
    return Reach(1000 * target_ms, times.summed_us, floor_us, floor_us * SLOWDOWN_AT_16_BITS, clock_mhz, size)
