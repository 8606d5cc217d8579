"""Which subgraph each layer table and each artifact file belongs to."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tidl_grammars.console.layer_table import LayerTable, assemble
from tidl_grammars.files import FORMATS, bufinfo, io_bin, net_bin, perfsim
from tidl_grammars.files.io_bin import IoBin
from tidl_grammars.files.net_bin import NetBin
from tidl_grammars.files.partition import SubgraphField
from tidl_grammars.records import Entry, R, select
from tidl_logparse.inputs.discovery import is_of_a_runtime, net_name
from tidl_logparse.inputs.parsed_file import FileKind, LogKind, ParsedFile
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.log import Log
from tidl_logparse.log.executions import Execution

_BINARIES = (net_bin.FORMAT, io_bin.FORMAT)
_NET_IN_NAME = re.compile(r"(.*)\.bin[._]|(?:tempDir_)?(.+?)_DSP\d+_FRQ|(.+_tidl)_io_")


class Disagreement(NamedTuple):
    """Two files that cannot be of one compile. The first is left out of the run."""

    source: str
    line: int | None
    other: str
    about: str
    values: tuple[str, ...] = ()
    """As each of the two files gives it."""

    def reversed(self) -> "Disagreement":
        return Disagreement(self.other, None, self.source, self.about, self.values[::-1])


@dataclass
class SubgraphFiles:
    name: str | None = None
    executions: list[Execution] = field(default_factory=list)
    console_tables: list[LayerTable] = field(default_factory=list)
    parsed: dict[FileKind, ParsedFile] = field(default_factory=dict)

    def all(self, kind: type[R]) -> list[Entry[R]]:
        return [entry for parsed in self.parsed.values() for entry in select(parsed.entries, kind)]

    @property
    def net_bin(self) -> Entry[NetBin] | None:
        return next(iter(self.all(NetBin)), None)

    @property
    def io_bin(self) -> Entry[IoBin] | None:
        return next(iter(self.all(IoBin)), None)

    @cached_property
    def file_tables(self) -> list[LayerTable]:
        return assemble(self.parsed[LogKind.LAYER_TABLE].entries) if LogKind.LAYER_TABLE in self.parsed else []


def sort_into_subgraphs(files: RunFiles, log: Log) -> tuple[dict[int, SubgraphFiles], list[Disagreement]]:
    by_net, disagreements = _by_net(files)
    numbers = _numbers(list(by_net), files)
    subgraphs = {numbers[net]: its_files for net, its_files in by_net.items() if net in numbers}
    for net in by_net.keys() - numbers.keys():
        metadata = files.all(SubgraphField)[0].source
        strays = (parsed.file.source for parsed in by_net[net].parsed.values())
        disagreements += (Disagreement(stray, None, metadata, f"whether {net} is a subgraph") for stray in strays)
    for number, table in _console_tables(log):
        subgraphs.setdefault(number, SubgraphFiles()).console_tables.append(table)
    return dict(sorted(subgraphs.items())), sorted(disagreements, key=lambda disagreement: disagreement.source)


def _net_of(parsed: ParsedFile) -> str | None:
    """The net file that a file is named after, less `tidl_net`. The compiler's folder has that name."""
    is_binary = parsed.kind in _BINARIES
    match = _NET_IN_NAME.match(f"{net_name(parsed.file)}.bin." if is_binary else parsed.file.name)
    if not (match or parsed.kind in (perfsim.FORMAT, bufinfo.FORMAT)):
        return None
    name = match[match.lastindex or 0] if match else parsed.file.path.parent.name
    return re.sub(r"^tidl_net_|_tidl(_net)?$", "", name)


def is_in_temp_dir(parsed: ParsedFile) -> bool:
    return parsed.file.path.parent.name == "tempDir"


def _is_named_by_tidl(parsed: ParsedFile) -> bool:
    return is_of_a_runtime(parsed.file) if parsed.kind in _BINARIES else ".bin" in parsed.file.name


def _split_if_merged(parsed: ParsedFile) -> list[tuple[str | None, ParsedFile]]:
    """A merged io.bin describes the whole model, and so belongs to no subgraph."""
    nets = select(parsed.entries, NetBin)
    if len(nets) > 1:
        return [(f"subgraph_{number}", replace(parsed, entries=[entry])) for number, entry in enumerate(nets)]
    if any(entry.record.is_merged for entry in select(parsed.entries, IoBin)):
        return []
    return [(_net_of(parsed), parsed)]


def _by_net(files: RunFiles) -> tuple[dict[str, SubgraphFiles], list[Disagreement]]:
    per_subgraph = files.of_kind(LogKind.LAYER_TABLE, *(kind for kind in FORMATS if kind.per_subgraph))
    # The final net.bin goes before the one in tempDir.
    per_subgraph.sort(key=lambda parsed: parsed.kind in _BINARIES and is_in_temp_dir(parsed))
    named = [pair for parsed in per_subgraph for pair in _split_if_merged(parsed)]
    # Only files that TIDL named after a subgraph can show a further one; others may have been renamed or moved.
    nets = {net: parsed for net, parsed in named if net and _is_named_by_tidl(parsed)}
    if not nets:
        nets = {net: parsed for net, parsed in named if net and parsed.kind in (net_bin.FORMAT, perfsim.FORMAT)}
    by_net: dict[str, SubgraphFiles] = {}
    disagreements = []
    for named_net, parsed in named:
        source = parsed.file.source
        if named_net not in nets and len(nets) > 1:
            other = next(iter(nets.values())).file.source
            disagreements.append(Disagreement(source, None, other, "the names of the subgraphs"))
            continue
        net = named_net if named_net in nets else next(iter(nets), "")
        its_files = by_net.setdefault(net, SubgraphFiles(net or None))
        kept = its_files.parsed.setdefault(parsed.kind, parsed)
        is_superseded = parsed.kind in _BINARIES and is_in_temp_dir(parsed)
        if not is_superseded and [entry.record for entry in kept.entries] != [entry.record for entry in parsed.entries]:
            disagreements.append(Disagreement(source, None, kept.file.source, "the content of one file"))
    return by_net, disagreements


def stated_numbers(nets: Iterable[str], files: RunFiles) -> dict[str, int]:
    """The subgraphs' numbers, where their names or onnxrtMetaData.txt give them."""
    fields = (entry.record for entry in files.all(SubgraphField))
    in_metadata = {field.value: field.subgraph for field in fields if field.key == "subGraphName"}
    in_names = {net: int(match[1]) for net in nets if (match := re.fullmatch(r"subgraph_(\d{1,3})", net))}
    return in_names | {net: in_metadata[net] for net in nets if net in in_metadata}


def _numbers(nets: list[str], files: RunFiles) -> dict[str, int]:
    """A net that onnxrtMetaData.txt does not know gets no number. Without that file, the names give the order."""
    stated = stated_numbers(nets, files)
    if stated and any(entry.record.key == "subGraphName" for entry in files.all(SubgraphField)):
        return stated
    unnumbered = sorted((net for net in nets if net not in stated), key=lambda net: (len(net), net))
    free = (number for number in itertools.count() if number not in stated.values())
    return stated | dict(zip(unnumbered, free, strict=False))


def _console_tables(log: Log) -> Iterator[tuple[int, LayerTable]]:
    """Subgraphs are imported in order, so each network first appears in its turn."""
    tables = [table for table in log.layer_tables if table.parts]
    if log.compile.expected_verdicts == 1:
        yield from ((0, table) for table in tables)
        return
    networks: list[set[tuple[int, str | None]]] = []
    for table in tables:
        ends = {(row.output_count, row.name) for _, row in table.rows() if -1 in (row.input_count, row.output_count)}
        for number, known in enumerate(networks):
            if ends == known or (ends < known and not table.complete):
                yield number, table
                break
        else:
            networks.append(ends)
            yield len(networks) - 1, table
