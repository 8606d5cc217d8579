"""The SoCs that TIDL compiles for."""

from dataclasses import dataclass

FULL_CLOCK_MHZ = 1000
SLOWDOWN_AT_16_BITS = 4
"""The matrix unit is half as wide each way for 16-bit numbers."""


@dataclass(frozen=True)
class Soc:
    names: tuple[str, ...]
    device_id: int
    macs_per_cycle: int
    """Of one core, in 8 bits."""
    board_clock_mhz: int = FULL_CLOCK_MHZ


SOCS = (
    Soc(("TDA4VM", "J721E", "AM68PA"), device_id=0, macs_per_cycle=4096),
    Soc(("AM68A", "J721S2", "TDA4AL", "TDA4VL"), device_id=1, macs_per_cycle=4096),
    Soc(("AM69A", "J784S4", "TDA4VH"), device_id=1, macs_per_cycle=4096),
    Soc(("AM62A",), device_id=4, macs_per_cycle=1024, board_clock_mhz=850),
    Soc(("AM67A", "J722S"), device_id=4, macs_per_cycle=1024),
)
_FEATURE_FLAGS = ~0xFF


def by_name(name: str) -> list[Soc]:
    return [soc for soc in SOCS if name.upper() in soc.names]


def by_device_id(device_id: int) -> list[Soc]:
    """An id can fit two SoCs, which then have the same core."""
    return [soc for soc in SOCS if soc.device_id == device_id & ~_FEATURE_FLAGS]
