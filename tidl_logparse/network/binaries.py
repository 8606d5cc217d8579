"""What net.bin and io.bin alone say of a build: their findings, and the verdict."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from tidl_grammars.files import io_bin, net_bin, releases
from tidl_grammars.files.io_bin import IoBin
from tidl_grammars.files.net_bin import NetBin
from tidl_grammars.files.partition import AllowedNodes
from tidl_grammars.records import Entry
from tidl_logparse.compilation import Compilation
from tidl_logparse.compilation.verdict import Outcome, Verdict
from tidl_logparse.inputs.parsed_file import FileKind
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.network.subgraph_files import SubgraphFiles, is_in_temp_dir
from tidl_logparse.wording import counted, listed

_VERDICTS = {
    "net-bin-without-plan": (Verdict.PC_ONLY, "net.bin has no memory plan"),
    "net-bin-without-ranges": (Verdict.FAILED, "net.bin has no calibration ranges"),
    "net-bin-cut-short": (Verdict.INCOMPLETE, "net.bin is cut short"),
    "net-bin-missing": (Verdict.INCOMPLETE, "a subgraph has no final net.bin"),
    "net-bin-not-read": (Verdict.UNKNOWN, "there is no console log of the compile, and net.bin cannot be read"),
}
"""The first of these findings that a build has decides."""


def judge_binaries(compilation: Compilation, subgraph_files: dict[int, SubgraphFiles], count: int) -> Outcome:
    """The log's outcome, with what the binaries add to it. A fault in net.bin overrules a log that looks good."""
    outcome, files = compilation.outcome, compilation.files
    nets = [own.net_bin for own in subgraph_files.values() if own.net_bin]
    ios = files.all(IoBin)
    if not (nets or ios):
        return outcome
    findings = [
        *(finding for entry in nets for finding in _check_net(entry)),
        *_check_presence(files, subgraph_files, count),
        *_check_releases(nets, ios),
    ]
    has_log = bool(compilation.log.entries)
    outcome = outcome.adding(*findings)
    if not nets or outcome.verdict not in (Verdict.COMPILED, Verdict.UNKNOWN):
        return outcome
    for code, (verdict, reason) in _VERDICTS.items():
        # A log tells whether the compile finished, even if its files were copied only in part.
        if (found := [own for own in findings if own.kind.code == code]) and (
            found[0].kind.effect != "none" or not has_log
        ):
            return replace(outcome, verdict=verdict, reason=reason, deciding=found[0])
    if outcome.verdict is Verdict.UNKNOWN and len(nets) >= count and all(entry.record.layers for entry in nets):
        return replace(
            outcome, verdict=Verdict.COMPILED, reason="every subgraph's net.bin has a memory plan and ranges"
        )
    return outcome


def _check_net(entry: Entry[NetBin]) -> Iterator[Finding]:
    net, source, name = entry.record, entry.source, PurePath(entry.source).name
    if net.is_cut_short:
        yield Finding.of("net-bin-cut-short", f"{name} is cut short: {listed(net.failed_checks)}", source)
    elif not net.layers:
        reason = listed(net.failed_checks) or "its layout is not known"
        yield Finding.of("net-bin-not-read", f"{name} is of {releases.describe_stamp(net.stamp)}, but {reason}", source)
    else:
        yield from (Finding.of("plan-not-read", f"{name}: {failure}", source) for failure in net.failed_checks)
        if not net.has_plan:
            yield Finding.of("net-bin-without-plan", f"{name} has no memory plan", source)
        elif net.cores_used > 1:
            yield Finding.of("multi-core-plan", f"{name} is planned for {net.cores_used} cores", source)
        if not (net.has_ranges or net.is_float):
            yield Finding.of("net-bin-without-ranges", f"{name} has no calibration ranges", source)


def _check_presence(files: RunFiles, subgraph_files: dict[int, SubgraphFiles], count: int) -> Iterator[Finding]:
    # The runtime looks beside allowedNode.txt, and never into tempDir.
    partitioned = bool(files.all(AllowedNodes))

    def has_final(own: SubgraphFiles, kind: FileKind) -> bool:
        return kind in own.parsed and not (partitioned and is_in_temp_dir(own.parsed[kind]))

    final = {number for number, own in subgraph_files.items() if has_final(own, net_bin.FORMAT)}
    if missing := [number for number in range(min(count, 1000)) if number not in final]:
        yield Finding.of(
            "net-bin-missing", f"The final net.bin is missing for {len(missing)} of {counted(count, 'subgraph')}"
        )
    is_merged = any(entry.record.is_merged for entry in files.all(IoBin))
    lone = [own.net_bin.source for own in subgraph_files.values() if own.net_bin and not has_final(own, io_bin.FORMAT)]
    if lone and not is_merged:
        yield Finding.of(
            "io-bin-missing", f"There is no final io.bin for {listed(PurePath(path).name for path in lone)}", lone[0]
        )


def _check_releases(nets: list[Entry[NetBin]], ios: list[Entry[IoBin]]) -> Iterator[Finding]:
    stamps = {entry.record.stamp for entry in nets}
    known = [release for stamp in stamps if (release := releases.with_stamp(stamp)) and release.io_bytes]
    sizes = {entry.record.size_bytes for entry in ios}
    fits = all(release in releases.with_io_size(size) for release in known for size in sizes)
    if len(stamps) > 1 or len(sizes) > 1 or not fits:
        found = [(entry.source, releases.describe_stamp(entry.record.stamp)) for entry in nets]
        found += [(entry.source, releases.describe_io_size(entry.record.size_bytes)) for entry in ios]
        which = listed(f"{PurePath(source).name} is of {release}" for source, release in found)
        yield Finding.of("mixed-releases", f"The files are of different releases: {which}", found[0][0])
