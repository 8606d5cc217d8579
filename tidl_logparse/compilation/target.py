"""The SoC that a build is for, and the figures that the network compiler assumed for it."""

from dataclasses import dataclass, replace
from math import prod

from tidl_grammars.files.io_bin import IoBin
from tidl_grammars.files.net_bin import NetBin
from tidl_logparse.compilation.options import Options
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge import socs
from tidl_logparse.knowledge.catalogue import Finding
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
    estimate_clock_mhz: int
    findings: tuple[Finding, ...] = ()

    @property
    def board_clock_mhz(self) -> int:
        clocks = {soc.board_clock_mhz for soc in self.socs}
        return clocks.pop() if len(clocks) == 1 else FULL_CLOCK_MHZ

    def given(self, name: str | None) -> "Target":
        """With the SoC that the user names, unless the files name another."""
        if name is None:
            return self
        soc = socs.named_by_user(name)
        if self.socs and soc not in self.socs:
            unused = Finding.of("soc-not-used", f"The files are for {self.name}, so {name.upper()} is not assumed")
            return replace(self, findings=(*self.findings, unused))
        peak = self.peak_macs_per_cycle or (soc.matrix_width and soc.matrix_width**2)
        return replace(self, socs=[soc], name=name.strip().upper(), peak_macs_per_cycle=peak)


def find_target(options: Options, folders: list[str], files: RunFiles) -> Target:
    """`folders` are those in the log's paths that are named like an SoC."""
    panel, msmc_kb, clock = (options.number(key) for key in ("MATPANELSIZE", "MSMCSIZE_KB", "CPUFREQ_MHZ"))
    ddr_megabits = prod(options.decimal(key) or 0 for key in _DDR_FACTORS)
    built_for, source = _in_net_bin(files, panel)
    device_id, name = options.number("DEVICE_NAME"), _stated_name(options, folders)
    fitting = socs.by_name(name) if name else [] if device_id is None else socs.by_device(device_id)
    findings = []
    if built_for and fitting and set(built_for).isdisjoint(fitting):
        message = f"net.bin is built for {_names(built_for)}, but the text files are for {name or _names(fitting)}"
        findings.append(Finding.of("files-disagree", message, source))
    if built_for and (findings or not name):
        fitting, name = built_for, None
    width = panel or next((soc.matrix_width for soc in fitting), None)
    return Target(
        fitting,
        name or _names(fitting) or None,
        peak_macs_per_cycle=width and width**2,
        on_chip_bytes=msmc_kb and msmc_kb * 1024,
        ddr_bytes_per_cycle=ddr_megabits / 8 / clock if ddr_megabits and clock else None,
        estimate_clock_mhz=clock or FULL_CLOCK_MHZ,
        findings=tuple(findings),
    )


def _names(fitting: list[Soc]) -> str:
    return " or ".join(soc.names[0] for soc in fitting)


def _stated_name(options: Options, folders: list[str]) -> str | None:
    path_parts = (part for name in ("tidl_tools_path", "FILENAME_NET") for part in options.text(name).split("/"))
    return next(
        (name.upper() for name in (options.text("target_device"), *folders, *path_parts) if socs.by_name(name)), None
    )


def _in_net_bin(files: RunFiles, panel: int | None) -> tuple[list[Soc], str | None]:
    """Before 10.1, only the size of io.bin tells the SoCs of one device id apart."""
    io_cores = next((entry.record.cores for entry in files.all(IoBin)), None)
    for entry in files.all(NetBin):
        if (device := entry.record.device) is not None:
            fitting = socs.by_device(device, entry.record.cores or io_cores)
            # TDA54 has had AM62A's id, with a far wider matrix unit.
            return [soc for soc in fitting if panel in (None, soc.matrix_width)], entry.source
    return [], None
