"""Which layer of one network is which of another.

Names alone will not do: two exports of one network name their layers differently, and numeric
names collide by chance. So the layers are paired twice, from their names and from structure
alone, and the pairing that keeps more of the links between layers wins.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable

from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network

Signatures = dict[Layer, Hashable]
"""Something about each layer of both networks that its partner must share."""


def pair_layers(a: Network, b: Network) -> dict[Layer, Layer]:
    """Layers of `a` to layers of `b`. Partners are always of one type."""
    if not (a.is_linked and b.is_linked):
        by_key = {layer.key: layer for layer in b.layers}
        pairs = ((layer, by_key[layer.key]) for layer in a.layers if layer.key in by_key)
        return {own: other for own, other in pairs if len({own.type, other.type} - {None}) < 2}
    first_inputs = (next((layer for layer in network.layers if layer.is_input), None) for network in (a, b))
    sizes = {_resolution(layer) for layer in first_inputs if layer}
    signatures = _signatures(a.layers + b.layers, same_size=len(sizes) < 2)
    by_name, by_structure = _Pairing(a, b, *signatures), _Pairing(a, b, *signatures)
    by_name.start_from_names()
    by_name.complete()
    by_structure.complete()
    return max(by_name, by_structure, key=_Pairing.links_kept).partner


def _resolution(layer: Layer) -> Hashable:
    shape = layer.in_shape if layer.is_output else layer.out_shape
    return shape.h, shape.w


def _signatures(layers: list[Layer], *, same_size: bool) -> tuple[Signatures, Signatures, Signatures]:
    """From the most telling to the least. Where the inputs' sizes differ, resolution tells nothing."""
    loose: Signatures = {layer: (layer.type, layer.is_output, same_size and _resolution(layer)) for layer in layers}
    strict: Signatures = {
        layer: (loose[layer], layer.in_shape.c, layer.out_shape.c, len(layer.inputs or ()), same_size and layer.macs)
        for layer in layers
    }

    def kinds_of(neighbours: list[Layer]) -> Hashable:
        return frozenset(Counter(strict[neighbour] for neighbour in neighbours).items())

    context: Signatures = {own: (strict[own], kinds_of(own.producers), kinds_of(own.readers)) for own in layers}
    return context, strict, loose


class _Pairing:
    def __init__(self, a: Network, b: Network, context: Signatures, strict: Signatures, loose: Signatures) -> None:
        self.a, self.b = a.layers, b.layers
        self.context, self.strict, self.loose = context, strict, loose
        self.partner: dict[Layer, Layer] = {}
        self._taken: set[Layer] = set()

    def start_from_names(self) -> None:
        names: Signatures = {layer: (layer.name, layer.type, layer.is_output) for layer in self.a + self.b}
        for own, other in self._alike(self.a, self.b, names, ties=True):
            near_own, near_other = ({names[near] for near in layer.producers + layer.readers} for layer in (own, other))
            if self.loose[own] == self.loose[other] or (near_own and near_own == near_other):
                self._add([(own, other)])

    def complete(self) -> None:
        """The surest pairs come first, and each spreads to its neighbours before any tie is broken by order."""
        self._spread(self.context, self.strict)
        for ties in (False, True):
            for signatures in (self.context, self.strict):
                self._add(self._alike(self.a, self.b, signatures, ties=ties))
                self._spread(self.context, self.strict)
            self._spread(self.context, self.strict, self.loose)

    def links_kept(self) -> int:
        return sum(
            len({self.partner.get(producer) for producer in own.producers}.intersection(other.producers))
            for own, other in self.partner.items()
        )

    def _spread(self, *levels: Signatures) -> None:
        waiting = deque(self.partner.items())
        while waiting:
            own, other = waiting.popleft()
            for neighbours in ((own.producers, other.producers), (own.readers, other.readers)):
                for signatures in levels:
                    found = self._alike(*neighbours, signatures, ties=True)
                    self._add(found)
                    waiting.extend(found)

    def _alike(
        self, among_a: Iterable[Layer], among_b: Iterable[Layer], signatures: Signatures, *, ties: bool
    ) -> list[tuple[Layer, Layer]]:
        """Unpaired layers that share a signature: alone or, with `ties`, in groups of equal size."""
        groups: dict[Hashable, tuple[list[Layer], list[Layer]]] = defaultdict(lambda: ([], []))
        for side, (among, paired) in enumerate(((among_a, self.partner), (among_b, self._taken))):
            for layer in dict.fromkeys(among):
                if layer not in paired:
                    groups[signatures[layer]][side].append(layer)
        return [
            pair
            for in_a, in_b in groups.values()
            if len(in_a) == len(in_b) and (ties or len(in_a) == 1)
            for pair in zip(in_a, in_b, strict=True)
        ]

    def _add(self, pairs: list[tuple[Layer, Layer]]) -> None:
        self.partner.update(pairs)
        self._taken.update(other for _, other in pairs)
