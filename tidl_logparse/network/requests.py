"""What became of each name in the two 16-bit lists."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from tidl_grammars.console.layer_table import NAME_BYTES
from tidl_grammars.console.settings import IgnoredName
from tidl_grammars.records import Entry
from tidl_logparse.diagnosis.settings import Settings
from tidl_logparse.findings import Finding, finding_at
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.knowledge.layer_types import CONVERTED_SUFFIX, DATA_CONVERT
from tidl_logparse.knowledge.settings import OUTPUT_LIST, WEIGHT_LIST, split_names
from tidl_logparse.network.layer import Layer, Subgraph
from tidl_logparse.wording import counted, listed


@dataclass(frozen=True)
class Request:
    name: str
    widens: str | None
    """`output` or `weights`; None if only the log's complaint tells of the name."""
    status: str
    subgraph: int | None
    layer: int | None
    place: Entry[object]


def as_in_table(name: str) -> str:
    return name.encode()[-NAME_BYTES:].decode(errors="replace")


def spellings(name: str) -> list[str]:
    """The layer names that a model's tensor name may stand as, the preferred one first."""
    whole = [name + CONVERTED_SUFFIX, name]
    return list(dict.fromkeys([*whole, *map(as_in_table, whole)]))


def index_by_name(subgraphs: list[Subgraph]) -> dict[str, tuple[int, Layer]]:
    """A tensor between two subgraphs is named in both; its true producer wins."""
    found = [(it.number, layer) for it in subgraphs for layer in it.layers if not layer.is_output]
    found.sort(key=lambda pair: (pair[1].role != "input", pair[1].layer_type != DATA_CONVERT))
    return {layer.name: (number, layer) for number, layer in found if layer.name}


def follow_requests(
    settings: Settings, complaints: list[Entry[IgnoredName]], subgraphs: list[Subgraph], whole: bool
) -> list[Request]:
    """`whole` says that no layer of the network is missing."""
    layers = index_by_name(subgraphs)
    complained = _first_complaints(complaints)
    asked: list[tuple[str, str | None, Entry[object]]] = [
        (name, widens, option)
        for widens, setting in (("output", OUTPUT_LIST), ("weights", WEIGHT_LIST))
        if (option := settings.find(setting))
        for name in split_names(option.record.value)
    ]
    asked = asked or [(name, None, entry) for name, entry in complained.items()]
    requests = []
    for name, widens, place in asked:
        match = next((layers[it] for it in spellings(name) if it in layers), None)
        # Each subgraph complains of the names that lie in the others.
        if match and not (name in complained and len(subgraphs) == 1):
            requests.append(Request(name, widens, _status(match[1], widens), match[0], match[1].layer, place))
        else:
            status = "ignored" if name in complained or (whole and layers) else "unknown"
            requests.append(Request(name, widens, status, None, None, complained.get(name, place)))
    return requests


def _first_complaints(complaints: list[Entry[IgnoredName]]) -> dict[str, Entry[IgnoredName]]:
    counts = Counter(entry.record.name for entry in complaints)
    usual = max(counts.values(), default=0)
    first = {entry.record.name: entry for entry in reversed(complaints)}
    # A name that buffering cut short is rare, and begins a real one.
    stumps = {
        it for it in counts if counts[it] * 4 < usual and any(other != it and other.startswith(it) for other in counts)
    }
    return {name: first[name] for name in counts if name not in stumps}


def _status(layer: Layer, widens: str | None) -> str:
    bits = layer.weight_bits if widens == "weights" else bits_of(layer.element_type)
    if bits is None and layer.node is None:
        return "matched"
    return "applied" if bits == 16 else "no effect"


def ignored_names(requests: list[Request]) -> Iterator[Finding]:
    ignored = {request.name: request for request in requests if request.status == "ignored"}
    if ignored:
        message = f"TIDL ignored {counted(len(ignored), 'name')} in the 16-bit lists: {listed(ignored, 40)}"
        yield finding_at("ignored-16bit-names", message, next(iter(ignored.values())).place, len(ignored))
