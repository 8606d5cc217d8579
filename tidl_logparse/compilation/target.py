"""The SoC that a build is for, and the figures that the network compiler assumed for it."""

from dataclasses import dataclass
from math import prod

from tidl_logparse.compilation.options import Options
from tidl_logparse.knowledge import socs
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ, Soc

_DDR_FACTORS = ("DDRFREQ_MHZ", "BUSWIDTH_DDR", "NUMEMIF_PORTS", "DDR_EFFICIENCY")


@dataclass(frozen=True)
class Target:
    socs: list[Soc]
    """The SoCs that fit the files. They all have the same core."""
    name: str | None
    peak_macs_per_cycle: int | None
    """Of one core, in 8 bits."""
    on_chip_bytes: int | None
    ddr_bytes_per_cycle: float | None

    @property
    def board_clock_mhz(self) -> int:
        clocks = {soc.board_clock_mhz for soc in self.socs}
        return clocks.pop() if len(clocks) == 1 else FULL_CLOCK_MHZ


def find_target(options: Options, folders: list[str]) -> Target:
    """`folders` are those in the log's paths that are named like an SoC."""
    fitting, name = _socs(options, folders)
    panel, msmc_kb, clock = (options.number(key) for key in ("MATPANELSIZE", "MSMCSIZE_KB", "CPUFREQ_MHZ"))
    ddr_megabits = prod(options.decimal(key) or 0 for key in _DDR_FACTORS)
    return Target(
        fitting,
        name,
        peak_macs_per_cycle=panel**2 if panel else next((soc.macs_per_cycle for soc in fitting), None),
        on_chip_bytes=msmc_kb and msmc_kb * 1024,
        ddr_bytes_per_cycle=ddr_megabits / 8 / clock if ddr_megabits and clock else None,
    )


def _socs(options: Options, folders: list[str]) -> tuple[list[Soc], str | None]:
    path_parts = (part for name in ("tidl_tools_path", "FILENAME_NET") for part in options.text(name).split("/"))
    for name in (options.text("target_device"), *folders, *path_parts):
        if found := socs.by_name(name):
            return found, name.upper()
    device_id = options.number("DEVICE_NAME")
    found = [] if device_id is None else socs.by_device_id(device_id)
    return found, " or ".join(soc.names[0] for soc in found) or None
