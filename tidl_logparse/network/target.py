"""The SoC that a build is for, and the figures that the network compiler assumed for it."""

from dataclasses import dataclass, replace
from math import prod

from tidl_grammars.console.setup import SocFolder
from tidl_grammars.files.io_bin import IoBin
from tidl_grammars.files.net_bin import NetBin
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge import socs
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ, Soc
from tidl_logparse.log import Log
from tidl_logparse.log.settings import Settings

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
    estimate_clock_mhz: int
    cores_used: int | None = None

    @property
    def soc(self) -> Soc | None:
        """The first that fits, which stands for all of them."""
        return self.socs[0] if self.socs else None

    @property
    def board_clock_mhz(self) -> int:
        """Where several SoCs fit, the slowest, so that no target is met by an assumption."""
        return min((soc.board_clock_mhz for soc in self.socs), default=FULL_CLOCK_MHZ)

    @property
    def room_bytes(self) -> int | None:
        """The on-chip memory that the files state, or else that of the SoC."""
        return self.on_chip_bytes or (self.soc.on_chip_kb * 1024 if self.soc and self.soc.on_chip_kb else None)

    @property
    def can_be_asymmetric(self) -> bool:
        """Only TDA4VM's matrix unit lacks that style."""
        return all(soc.device_id != 0 for soc in self.socs)

    @property
    def most_macs_per_cycle(self) -> int:
        """Of all cores together. What is not known is taken at its largest."""
        fitting = self.socs or socs.SOCS
        peak = self.peak_macs_per_cycle or max(soc.matrix_width**2 for soc in fitting)
        return peak * (self.cores_used or max(soc.cores for soc in fitting))

    def given(self, name: str | None) -> "Target":
        """With the SoC that the user names, unless the files name another."""
        if name is None:
            return self
        soc = socs.named_by_user(name)
        if self.socs and soc not in self.socs:
            return self
        peak = self.peak_macs_per_cycle or soc.matrix_width**2
        return replace(self, socs=[soc], name=name.strip().upper(), peak_macs_per_cycle=peak)


def find_target(files: RunFiles, log: Log, settings: Settings) -> Target:
    panel, msmc_kb, clock = (settings.number(key) for key in ("MATPANELSIZE", "MSMCSIZE_KB", "CPUFREQ_MHZ"))
    ddr_megabits = prod(settings.decimal(key) or 0 for key in _DDR_FACTORS)
    name = _stated_name(settings, log)
    device_id = settings.number("DEVICE_NAME")
    fitting = socs.by_name(name) if name else _in_net_bin(files, panel)
    if not fitting and device_id is not None:
        fitting = socs.by_device(device_id, matrix_width=panel)
    width = panel or next((soc.matrix_width for soc in fitting), None)
    stated_cores = [settings.number("num_cores"), *(entry.record.cores_used for entry in files.all(NetBin))]
    return Target(
        fitting,
        name or socs.in_words(fitting) or None,
        peak_macs_per_cycle=width and width**2,
        on_chip_bytes=msmc_kb and msmc_kb * 1024,
        ddr_bytes_per_cycle=ddr_megabits / 8 / clock if ddr_megabits and clock else None,
        estimate_clock_mhz=clock or FULL_CLOCK_MHZ,
        cores_used=max(filter(None, stated_cores), default=None),
    )


def _stated_name(settings: Settings, log: Log) -> str | None:
    folders = [entry.record.name for entry in log.printed(SocFolder)]
    path_parts = (part for name in ("tidl_tools_path", "FILENAME_NET") for part in settings.text(name).split("/"))
    candidates = (settings.text("target_device"), *folders, *path_parts)
    return next((name.upper() for name in candidates if socs.by_name(name)), None)


def _in_net_bin(files: RunFiles, panel: int | None) -> list[Soc]:
    """Before 10.1, only the size of io.bin tells the SoCs of one device id apart."""
    io_cores = next((entry.record.cores for entry in files.all(IoBin)), None)
    for entry in files.all(NetBin):
        if (device := entry.record.device) is not None:
            return socs.by_device(device, entry.record.cores or io_cores, panel)
    return []
