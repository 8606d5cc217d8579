"""What became of each name in the two 16-bit lists."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tidl_grammars.console.setup import IgnoredName
from tidl_grammars.records import Entry
from tidl_logparse.knowledge.option_names import OUTPUT_LIST, WEIGHT_LIST, split_names
from tidl_logparse.log import Log
from tidl_logparse.log.settings import Settings
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network


@dataclass(frozen=True)
class Request:
    name: str
    widens: str | None
    """`output` or `weights`; None if only the log's complaint tells of the name."""
    status: str
    layer: Layer | None
    place: Entry[object]


def follow_requests(log: Log, settings: Settings, network: Network) -> list[Request]:
    complained = _first_complaints(log.printed(IgnoredName))
    asked: list[tuple[str, str | None, Entry[object]]] = [
        (name, widens, option)
        for widens, setting in (("output", OUTPUT_LIST), ("weights", WEIGHT_LIST))
        if (option := settings.find(setting))
        for name in split_names(option.record.value)
    ]
    has_all_names = network.is_whole and all(layer.name for layer in network.layers)
    requests = []
    if not asked:
        asked = [(name, None, entry) for name, entry in complained.items()]
    for name, widens, place in asked:
        # A complaint is no proof: it may come from another subgraph, or from a pass before the layer got its name.
        if layers := network.named(name, as_listed=True):
            requests.append(Request(name, widens, _status(layers[-1], widens), layers[-1], place))
        else:
            status = "ignored" if name in complained or has_all_names else "unknown"
            requests.append(Request(name, widens, status, None, complained.get(name, place)))
    return requests


def asked_for(requests: Iterable[Request], widens: str) -> list[Layer]:
    """The layers that one of the two lists names."""
    return [request.layer for request in requests if request.layer and request.widens == widens]


def _first_complaints(complaints: list[Entry[IgnoredName]]) -> dict[str, Entry[IgnoredName]]:
    counts = Counter(entry.record.name for entry in complaints)
    usual = max(counts.values(), default=0)
    first = {entry.record.name: entry for entry in reversed(complaints)}

    def is_a_stump(name: str) -> bool:
        """A name that buffering cut short is rare, and begins a real one."""
        return counts[name] * 4 < usual and any(other != name and other.startswith(name) for other in counts)

    return {name: first[name] for name in counts if not is_a_stump(name)}


def _status(layer: Layer, widens: str | None) -> str:
    bits = layer.weight_bits if widens == "weights" else layer.bits
    if bits is None and not layer.is_described:
        return "matched"
    return "applied" if bits == 16 else "no effect"
