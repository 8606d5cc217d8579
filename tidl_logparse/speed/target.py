"""Can a target time be reached on this SoC, at the board's clock?"""

from math import sqrt
from typing import NamedTuple

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.socs import SLOWDOWN_AT_16_BITS
from tidl_logparse.network.layer import Shape
from tidl_logparse.network.network import GET_LAYERS
from tidl_logparse.network.timing import Basis
from tidl_logparse.run import Run
from tidl_logparse.speed.plan import Step, plan
from tidl_logparse.speed.rules import floor_us

_SIZE_STEP = 32
"""Most networks halve their input five times."""


class Reach(NamedTuple):
    target_us: float
    time_us: float | None
    """Measured, or TI's estimate. Our rough time is only a range, and decides nothing."""
    floor_8_bit_us: float
    floor_16_bit_us: float
    """The MACs of the convolutions and inner products at the peak rate of the cores that the build uses."""
    clock_mhz: float
    input_size: tuple[int, int] | None
    """The height and the width at which the time would meet the target, if time goes with the input's area."""
    meets: bool | None
    """None if the files cannot tell."""
    plan: list[Step]
    input_size_after_plan: tuple[int, int] | None
    """Likewise, if the plan's steps do not suffice."""


def reach(run: Run, target_ms: float) -> Reach:
    network = run.network
    clock_mhz = run.timing.board_clock_mhz
    if not 0 < target_ms < 1e9:
        raise CannotAnswerError(f"The target is a time in milliseconds above 0, not {target_ms:g}.")
    if network.counted_macs is None:
        raise CannotAnswerError(f"A target needs the MACs of the whole network. {GET_LAYERS}")
    if not network.target.peak_macs_per_cycle:
        raise CannotAnswerError("A target needs the SoC and its peak rate. Name the SoC with --soc, or add net.bin.")
    target_us = 1000 * target_ms
    in_8_bits_us = sum(floor_us(run, layer, clock_mhz, in_8_bits=True) for layer in network.layers)
    in_16_bits_us = in_8_bits_us * SLOWDOWN_AT_16_BITS
    times = run.timing.of_network.at(clock_mhz)
    time_us = None if times.basis is Basis.ROUGH else times.total_us
    least_us = time_us or (in_16_bits_us if network.is_16_bit_throughout else in_8_bits_us)
    meets = None
    if least_us > target_us:
        meets = False
    elif time_us and not run.overview.arm_nodes:
        meets = True
    size = input_size(run, time_us, target_us) if time_us else None
    steps = plan(run, time_us, target_us) if time_us else []
    size_after = input_size(run, steps[-1].left_us, target_us) if steps else size
    return Reach(target_us, time_us, in_8_bits_us, in_16_bits_us, clock_mhz, size, meets, steps, size_after)


def input_size(run: Run, time_us: float, target_us: float) -> tuple[int, int] | None:
    network = run.network
    constant_us = run.timing.of_layers.at(run.timing.board_clock_mhz).constant_us
    if not constant_us < target_us < time_us:
        return None
    share_of_area = (target_us - constant_us) / (time_us - constant_us)
    shape = next((layer.out_shape for layer in network.layers if layer.is_input), Shape())
    height, width = (int((side or 0) * sqrt(share_of_area)) // _SIZE_STEP * _SIZE_STEP for side in (shape.h, shape.w))
    return (height, width) if height and width else None
