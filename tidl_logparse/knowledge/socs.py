"""The SoCs that TIDL compiles for."""

from collections.abc import Iterable
from typing import NamedTuple

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.wording import not_found

FULL_CLOCK_MHZ = 1000
"""The clock that TI's estimates assume."""
GAINS_OF_8_BITS = (1.75, 2.36)
"""TI measured whole networks on a board at these multiples of their 8-bit time, in 16 bits."""
SLOWDOWN_AT_16_BITS = 4
"""The matrix unit is half as wide each way for 16-bit numbers."""


class Soc(NamedTuple):
    names: tuple[str, ...]
    device_id: int
    built_for_cores: int
    """The number of cores that its tools lay out net.bin and io.bin for."""
    cores: int
    matrix_width: int
    """In 8 bits. A core does the square of this many MACs per cycle."""
    on_chip_kb: int
    """TIDL's budget of MSMC in the newest tools. Older tools leave up to 128 KB of it unused."""
    ddr_mts: int
    board_clock_mhz: int = FULL_CLOCK_MHZ


# fmt: off
SOCS = (
    Soc(("TDA4VM", "J721E", "AM68PA"),                        0, 1, 1, 64,  7968,  4266),
    Soc(("AM68A", "J721S2", "TDA4AL", "TDA4VL", "TDA4VE"),    1, 1, 1, 64,  3872,  4266),
    Soc(("AM69A", "J784S4", "TDA4VH", "TDA4AH"),              1, 4, 4, 64,  3072,  4266),
    Soc(("J742S2", "TDA4VP", "TDA4AP", "TDA4VPE", "TDA4APE"), 1, 4, 2, 64,  3072,  4266),
    Soc(("AM62A", "AM62AX"),                                  4, 1, 1, 32,  1024,  3200, board_clock_mhz=850),
    Soc(("AM67A", "J722S", "TDA4AEN", "TDA4VEN"),             4, 2, 2, 32,  2048,  3200),
    Soc(("TDA54",),                                           4, 4, 4, 128, 24576, 8533, board_clock_mhz=1500),
)
# fmt: on


def by_name(name: str) -> list[Soc]:
    return [soc for soc in SOCS if name.strip().upper() in soc.names]


def named_by_user(name: str) -> Soc:
    if not (fitting := by_name(name)):
        known = [alias for soc in SOCS for alias in soc.names]
        raise CannotAnswerError(f"{not_found('SoC with a C7x', name, known)} The names are {', '.join(known)}.")
    return fitting[0]


def by_device(device_id: int, built_for_cores: int | None = None, matrix_width: int | None = None) -> list[Soc]:
    """An id fits several SoCs with the same core; its upper bits are flags. TDA54 has AM62A's id and a wider core."""
    fitting = [soc for soc in SOCS if soc.device_id == device_id & 0xFF]
    width = matrix_width or min((soc.matrix_width for soc in fitting), default=None)
    return [soc for soc in fitting if soc.matrix_width == width and built_for_cores in (None, soc.built_for_cores)]


def in_words(fitting: Iterable[Soc]) -> str:
    return " or ".join(soc.names[0] for soc in fitting)


def tools_for(fitting: Iterable[Soc]) -> set[tuple[int, int]]:
    """SoCs that differ only in what their boards fit share one set of tools."""
    return {(soc.device_id, soc.built_for_cores) for soc in fitting}
