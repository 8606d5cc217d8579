"""Which layer of one network is which of another.

Names alone will not do: two exports of one network name their layers differently, and numeric
names collide by chance. So the layers are paired twice, from their names and from structure
alone, and the pairing that keeps more of the links between layers wins.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence

from tidl_logparse.analysis.links import Links, is_input, is_output
from tidl_logparse.tables.schema import Row

Signatures = tuple[Sequence[Hashable], Sequence[Hashable]]
"""For each network, something about each layer that its partner must share."""


def pair_layers(a: Links, b: Links) -> dict[int, int]:
    """Positions in `a` to positions in `b`. Partners are always of one type."""
    if not (a.is_linked and b.is_linked):
        return _by_number(a, b)
    same_size = _input_sizes(a) == _input_sizes(b) or not (_input_sizes(a) and _input_sizes(b))
    context, strict, loose = zip(_signatures(a, same_size), _signatures(b, same_size), strict=True)
    by_name, by_structure = _Pairing(a, b, (context, strict, loose)), _Pairing(a, b, (context, strict, loose))
    by_name.start_from_names()
    by_name.complete()
    by_structure.complete()
    return max(by_name, by_structure, key=_Pairing.links_kept).partner


def _by_number(a: Links, b: Links) -> dict[int, int]:
    places = {(row["subgraph"], row["layer"]): at for at, row in enumerate(b.rows)}
    pairs = ((at, places.get((row["subgraph"], row["layer"]))) for at, row in enumerate(a.rows))
    return {
        at: other
        for at, other in pairs
        if other is not None and len({a.rows[at]["layer_type"], b.rows[other]["layer_type"]} - {None}) < 2
    }


def _resolution(layer: Row) -> Hashable:
    return (layer["in_h"], layer["in_w"]) if is_output(layer) else (layer["out_h"], layer["out_w"])


def _input_sizes(network: Links) -> list[Hashable]:
    return [_resolution(layer) for layer in network.rows if is_input(layer)][:1]


def _signatures(network: Links, same_size: bool) -> tuple[Sequence[Hashable], ...]:
    """From the most telling to the least. Where the inputs' sizes differ, resolution tells nothing."""
    loose = [(it["layer_type"], is_output(it), same_size and _resolution(it)) for it in network.rows]
    strict = [
        (kind, it["in_c"], it["out_c"], len(it["inputs"] or ()), same_size and it["macs"])
        for kind, it in zip(loose, network.rows, strict=True)
    ]
    context: list[Hashable] = [
        (own, *(frozenset(Counter(strict[it] for it in side).items()) for side in sides))
        for own, *sides in zip(strict, network.sources, network.readers, strict=True)
    ]
    return context, strict, loose


class _Pairing:
    def __init__(self, a: Links, b: Links, signatures: Sequence[Signatures]) -> None:
        self.a, self.b = a, b
        self.context, self.strict, self.loose = signatures
        self.partner: dict[int, int] = {}
        self._taken: set[int] = set()

    def start_from_names(self) -> None:
        names_a, names_b = (
            [(it["name"], it["layer_type"], is_output(it)) for it in network.rows] for network in (self.a, self.b)
        )
        for at_a, at_b in self._alike(range(len(names_a)), range(len(names_b)), (names_a, names_b), ties=True):
            neighbours_a = {names_a[it] for it in self.a.sources[at_a] + self.a.readers[at_a]}
            neighbours_b = {names_b[it] for it in self.b.sources[at_b] + self.b.readers[at_b]}
            if self.loose[0][at_a] == self.loose[1][at_b] or (neighbours_a and neighbours_a == neighbours_b):
                self._add([(at_a, at_b)])

    def complete(self) -> None:
        """The surest pairs come first, and each spreads to its neighbours before any tie is broken by order."""
        everything = range(len(self.a.rows)), range(len(self.b.rows))
        self._spread(self.context, self.strict)
        for ties in (False, True):
            for signatures in (self.context, self.strict):
                self._add(self._alike(*everything, signatures, ties=ties))
                self._spread(self.context, self.strict)
            self._spread(self.context, self.strict, self.loose)

    def links_kept(self) -> int:
        return sum(
            len({self.partner.get(source) for source in self.a.sources[at_a]}.intersection(self.b.sources[at_b]))
            for at_a, at_b in self.partner.items()
        )

    def _spread(self, *levels: Signatures) -> None:
        waiting = deque(self.partner.items())
        while waiting:
            at_a, at_b = waiting.popleft()
            for near_a, near_b in ((self.a.sources, self.b.sources), (self.a.readers, self.b.readers)):
                for signatures in levels:
                    found = self._alike(near_a[at_a], near_b[at_b], signatures, ties=True)
                    self._add(found)
                    waiting.extend(found)

    def _alike(
        self, among_a: Iterable[int], among_b: Iterable[int], signatures: Signatures, *, ties: bool
    ) -> list[tuple[int, int]]:
        """Unpaired layers that share a signature: alone or, with `ties`, in groups of equal size."""
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (among, paired) in enumerate(((among_a, self.partner), (among_b, self._taken))):
            for at in dict.fromkeys(among):
                if at not in paired:
                    groups[signatures[side][at]][side].append(at)
        return [
            pair
            for in_a, in_b in groups.values()
            if len(in_a) == len(in_b) and (ties or len(in_a) == 1)
            for pair in zip(in_a, in_b, strict=True)
        ]

    def _add(self, pairs: list[tuple[int, int]]) -> None:
        self.partner.update(pairs)
        self._taken.update(at_b for _, at_b in pairs)
