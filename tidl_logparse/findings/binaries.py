"""Checks of net.bin and io.bin."""

from collections.abc import Iterator
from pathlib import PurePath

from tidl_grammars.files import io_bin, net_bin, releases
from tidl_grammars.files.io_bin import IoBin
from tidl_grammars.files.net_bin import NetBin
from tidl_grammars.files.partition import AllowedNodes
from tidl_logparse.inputs.parsed_file import FileKind
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.network.facts import Facts
from tidl_logparse.network.files import SubgraphFiles, is_in_temp_dir
from tidl_logparse.wording import counted, listed


def net_bins(facts: Facts) -> Iterator[Finding]:
    for files in facts.network.files.values():
        if files.net_bin:
            yield from _faults(files.net_bin.record, files.net_bin.source)


def _faults(net: NetBin, source: str) -> Iterator[Finding]:
    name = PurePath(source).name
    if net.is_cut_short:
        yield Finding.of("net-bin-cut-short", f"{name} is cut short: {listed(net.failed_checks)}", source)
    elif net.failed_checks:
        yield Finding.of("net-bin-damaged", f"{name} is damaged: {'; '.join(net.failed_checks)}", source)
    elif not net.layers:
        message = f"{name} is of {releases.describe_stamp(net.stamp)}, but its layout is not known"
        yield Finding.of("net-bin-not-read", message, source)
    if not net.layers:
        return
    if not net.has_plan:
        yield Finding.of("net-bin-without-plan", f"{name} has no memory plan", source)
    elif net.cores_used > 1:
        yield Finding.of("multi-core-plan", f"{name} is planned for {net.cores_used} cores", source)
    if not (net.has_ranges or net.is_float):
        yield Finding.of("net-bin-without-ranges", f"{name} has no calibration ranges", source)


def missing_files(facts: Facts) -> Iterator[Finding]:
    if not (facts.network.net_bins or facts.files.all(IoBin)):
        return
    count = facts.network.subgraph_count or 1
    if missing := [number for number in range(min(count, 1000)) if not has_final(facts, number, net_bin.FORMAT)]:
        message = f"The final net.bin is missing for {len(missing)} of {counted(count, 'subgraph')}"
        yield Finding.of("net-bin-missing", message)
    lone = [
        files.net_bin.source
        for number, files in facts.network.files.items()
        if files.net_bin and not has_final(facts, number, io_bin.FORMAT)
    ]
    if lone and not any(entry.record.is_merged for entry in facts.files.all(IoBin)):
        names = listed(PurePath(path).name for path in lone)
        yield Finding.of("io-bin-missing", f"There is no final io.bin for {names}", lone[0])


def has_final(facts: Facts, subgraph: int, kind: FileKind) -> bool:
    """The runtime looks beside allowedNode.txt, and never into tempDir."""
    parsed = facts.network.files.get(subgraph, SubgraphFiles()).parsed.get(kind)
    return parsed is not None and not (facts.files.all(AllowedNodes) and is_in_temp_dir(parsed))


def mixed_releases(facts: Facts) -> Iterator[Finding]:
    nets = [files.net_bin for files in facts.network.files.values() if files.net_bin]
    ios = facts.files.all(IoBin)
    stamps = {entry.record.stamp for entry in nets}
    known = [release for stamp in stamps if (release := releases.with_stamp(stamp)) and release.io_bytes]
    sizes = {entry.record.size_bytes for entry in ios}
    fits = all(release in releases.with_io_size(size) for release in known for size in sizes)
    if len(stamps) > 1 or len(sizes) > 1 or not fits:
        origins = [(entry.source, releases.describe_stamp(entry.record.stamp)) for entry in nets]
        origins += [(entry.source, releases.describe_io_size(entry.record.size_bytes)) for entry in ios]
        which = listed(f"{PurePath(source).name} is of {release}" for source, release in origins)
        yield Finding.of("mixed-releases", f"The files are of different releases: {which}", origins[0][0])
