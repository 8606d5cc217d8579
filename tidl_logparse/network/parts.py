"""Which subgraph each layer table and each artifact file belongs to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tidl_grammars.console.layer_table import LayerTable, assemble
from tidl_grammars.files import bufinfo, graph_file, layer_info, param_debug, perfsim, search_results
from tidl_grammars.files.format import Format
from tidl_grammars.files.partition import SubgraphField
from tidl_grammars.records import Entry, R, select
from tidl_logparse.diagnosis.story import Story
from tidl_logparse.findings import Finding, finding
from tidl_logparse.reading.document import Document, Log
from tidl_logparse.reading.evidence import Evidence

_PER_SUBGRAPH = (
    Log.LAYER_TABLE,
    layer_info.FORMAT,
    graph_file.FORMAT,
    param_debug.FORMAT,
    perfsim.FORMAT,
    bufinfo.FORMAT,
    search_results.IMPACT_FACTORS,
    search_results.SELECTION,
)
_NET_IN_NAME = re.compile(r"(.+)\.bin[._]|(?:tempDir_)?(.+?)_DSP\d+_FRQ|(.+_tidl)_io_")


@dataclass
class Parts:
    """The sources of one subgraph."""

    name: str | None = None
    console_tables: list[LayerTable] = field(default_factory=list)
    documents: dict[Log | Format, Document] = field(default_factory=dict)

    def all(self, kind: type[R]) -> list[Entry[R]]:
        return [entry for document in self.documents.values() for entry in select(document.entries, kind)]

    def file_tables(self) -> list[LayerTable]:
        return assemble(self.documents[Log.LAYER_TABLE].entries) if Log.LAYER_TABLE in self.documents else []


def sort_into_subgraphs(evidence: Evidence, story: Story) -> tuple[dict[int, Parts], list[Finding]]:
    findings: list[Finding] = []
    by_net = _by_net(evidence, findings)
    numbers = _numbers(list(by_net), evidence, findings)
    subgraphs = {numbers[net]: parts for net, parts in by_net.items() if net in numbers}
    for number, table in _console_tables(story):
        subgraphs.setdefault(number, Parts()).console_tables.append(table)
    return dict(sorted(subgraphs.items())), findings


def _net_of(document: Document) -> str | None:
    """The net file that a document is named after, less `tidl_net`. The compiler's folder has that name."""
    found = _NET_IN_NAME.match(document.file.name)
    if not (found or document.kind in (perfsim.FORMAT, bufinfo.FORMAT)):
        return None
    name = found[found.lastindex or 0] if found else document.file.path.parent.name
    return re.sub(r"^tidl_net_|_tidl(_net)?$", "", name)


def _by_net(evidence: Evidence, findings: list[Finding]) -> dict[str, Parts]:
    documents = [(_net_of(document), document) for document in evidence.of_kind(*_PER_SUBGRAPH)]
    # Only files named after a net file can show a further subgraph; others may have been renamed or moved.
    nets = list(dict.fromkeys(net for net, it in documents if net and ".bin" in it.file.name))
    nets = nets or list(dict.fromkeys(net for net, it in documents if net and it.kind is perfsim.FORMAT))
    by_net: dict[str, Parts] = {}
    for named, document in documents:
        net = named if named in nets else "".join(nets) if len(nets) < 2 else None
        if net is None:
            message = f"{document.file.name} is not named after any of the subgraphs"
            findings.append(finding("files-disagree", message, document.file.source))
            continue
        kept = by_net.setdefault(net, Parts(net or None)).documents.setdefault(document.kind, document)
        if kept is not document and [it.record for it in kept.entries] != [it.record for it in document.entries]:
            message = f"{document.file.source} differs from {kept.file.source}, which is used"
            findings.append(finding("files-disagree", message, document.file.source))
    return by_net


def _numbers(nets: list[str], evidence: Evidence, findings: list[Finding]) -> dict[str, int]:
    fields = (entry.record for entry in evidence.in_files(SubgraphField))
    listed = {it.value: it.subgraph for it in fields if it.key == "subGraphName"}
    stated = {net: int(found[1]) for net in nets if (found := re.fullmatch(r"subgraph_(\d{1,3})", net))}
    stated |= {net: listed[net] for net in nets if net in listed}
    others = sorted((net for net in nets if net not in stated), key=lambda net: (len(net), net))
    if listed and stated:
        findings += (finding("files-disagree", f"The files of {net} are left from another compile") for net in others)
        return stated
    if len(nets) > 1 and others:
        findings.append(finding("subgraph-order-assumed", f"Subgraphs are numbered in this order: {', '.join(others)}"))
    free = (number for number in range(len(nets) + 1000) if number not in stated.values())
    return stated | dict(zip(others, free, strict=False))


def _console_tables(story: Story) -> Iterator[tuple[int, LayerTable]]:
    """Subgraphs are imported in order, so each network first appears in its turn."""
    if story.compile.expected_verdicts == 1:
        yield from ((0, table) for table in story.tables if table.parts)
        return
    networks: list[set[tuple[int, str | None]]] = []
    for table in (table for table in story.tables if table.parts):
        ends = {(row.output_count, row.name) for _, row in table.rows() if -1 in (row.input_count, row.output_count)}
        fitting = [at for at, known in enumerate(networks) if (ends == known if table.complete else ends <= known)]
        if not fitting:
            networks.append(ends)
        yield (fitting[0] if fitting else len(networks) - 1), table
