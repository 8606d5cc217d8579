"""Will these artifacts load on that board? A mismatch is certain; a match only passes the board's two checks."""

import re
from pathlib import PurePath

from tidl_grammars.files import io_bin, net_bin, releases
from tidl_grammars.files.io_bin import IoBin
from tidl_grammars.files.releases import CORE_COUNTS, RELEASES, Release
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge import socs
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.run import Run

_BINARY_NAME = re.compile(f"{net_bin.FORMAT.usual_name}|{io_bin.FORMAT.usual_name}")


def broken_binaries(run: Run) -> list[Finding]:
    """Faults with which no board loads the files, however well the compile went."""
    return [
        finding
        for finding in run.all_findings
        if finding.kind.code in ("net-bin-cut-short", "net-bin-damaged", "mixed-releases")
        or (finding.kind.code == "damaged-file" and _BINARY_NAME.search(PurePath(finding.source or "").name))
    ]


def missing_binaries(run: Run) -> list[Finding]:
    return [finding for finding in run.all_findings if finding.kind.code in ("net-bin-missing", "io-bin-missing")]


def check_sdk(run: Run, sdk: str, soc_name: str | None) -> tuple[bool, str]:
    firmware = _firmware(sdk)
    if firmware.name == releases.UNSETTLED_SDK:
        return False, f"We do not know yet which stamp SDK {firmware.name} takes, so try the build on a board."
    whose = f"SDK {firmware.sdk}" if firmware.sdk else f"TIDL firmware {firmware.name}"
    fitting = [socs.named_by_user(soc_name)] if soc_name else run.network.target.socs
    core_counts = {soc.built_for_cores for soc in fitting} or CORE_COUNTS
    expected = {firmware.io_size(cores) for cores in core_counts}
    sizes = [entry.record.size_bytes for entry in run.files.all(IoBin)]
    for net in run.network.net_bins:
        if net.stamp != firmware.stamp and (firmware.stamp or releases.with_stamp(net.stamp)):
            return False, f"{whose} will refuse net.bin, which is of {releases.describe_stamp(net.stamp)}."
    for size in sizes:
        if firmware.io_bytes and size not in expected:
            wanted = " or ".join(f"{allowed:,}" for allowed in sorted(filter(None, expected)))
            actual = f"{size:,} bytes ({releases.describe_io_size(size)})"
            return False, f"{whose} will refuse io.bin, which has {actual}. The board expects {wanted} bytes."
    if not (run.network.net_bins and sizes) or missing_binaries(run) or broken_binaries(run):
        needed = "Add every subgraph's whole net.bin and io.bin."
        return False, f"Whether {whose} accepts the build cannot be told. {needed}"
    if not (firmware.stamp and firmware.io_bytes):
        return False, f"Nothing shows a mismatch with {whose}, but we know only one of the two values that it checks."
    return True, f"The build passes the board's two checks on {whose}: the stamp of net.bin and the size of io.bin."


def check_soc(run: Run, soc_name: str) -> tuple[bool, str]:
    wanted = socs.named_by_user(soc_name)
    target = run.network.target
    tools = socs.tools_for(target.socs)
    if not tools:
        return False, "No file says which SoC the build is for. Add a net.bin that has a memory plan."
    if tools.isdisjoint(socs.tools_for([wanted])):
        return (
            False,
            f"The build is for {target.name}, not for {soc_name.upper()}. The board does not check this itself.",
        )
    if len(tools) > 1:
        return False, f"The build is for {target.name}, and the files do not say which. Add net.bin and io.bin."
    return True, f"The build is for {target.name}."


def _firmware(sdk: str) -> Release:
    """From a version as TI writes it: an SDK's, such as 10.1 or 10_01_00_04, or a patch's, such as 11_00_08_00."""
    numbers = (*map(int, re.findall(r"[0-9]{1,4}", sdk)), 0, 0)[:3]
    series = [release for release in RELEASES if release.number[:2] == numbers[:2]]
    # After a patch that changed the stamp, the stock firmware says nothing of a later patch.
    is_patched = any(not release.sdk and release.number <= numbers for release in series)
    for release in series:
        if release.number == numbers or (release.sdk and not is_patched):
            return release
    known = ", ".join(release.sdk or release.name for release in RELEASES)
    raise CannotAnswerError(f"We do not know what SDK {sdk!r} checks. The known releases are {known}.")
