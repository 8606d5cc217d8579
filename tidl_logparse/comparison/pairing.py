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
        return {in_a: in_b for in_a, in_b in pairs if in_a.type == in_b.type or None in (in_a.type, in_b.type)}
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
    loose: Signatures = {}
    strict: Signatures = {}
    for layer in layers:
        resolution = _resolution(layer) if same_size else None
        macs = layer.macs if same_size else None
        loose[layer] = layer.type, layer.is_output, resolution
        strict[layer] = loose[layer], layer.in_shape.c, layer.out_shape.c, len(layer.inputs or ()), macs

    def kinds_of(neighbours: list[Layer]) -> Hashable:
        return frozenset(Counter(strict[neighbour] for neighbour in neighbours).items())

    context: Signatures = {
        layer: (strict[layer], kinds_of(layer.producers), kinds_of(layer.readers)) for layer in layers
    }
    return context, strict, loose


class _Pairing:
    def __init__(self, a: Network, b: Network, context: Signatures, strict: Signatures, loose: Signatures) -> None:
        self.a, self.b = a.layers, b.layers
        self.context, self.strict, self.loose = context, strict, loose
        self.partner: dict[Layer, Layer] = {}
        self._taken: set[Layer] = set()

    def start_from_names(self) -> None:
        names: Signatures = {layer: (layer.name, layer.type, layer.is_output) for layer in self.a + self.b}

        def names_around(layer: Layer) -> set[Hashable]:
            return {names[neighbour] for neighbour in layer.producers + layer.readers}

        for in_a, in_b in self._alike(self.a, self.b, names, ties=True):
            around_a, around_b = names_around(in_a), names_around(in_b)
            if self.loose[in_a] == self.loose[in_b] or (around_a and around_a == around_b):
                self._add([(in_a, in_b)])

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
            len({self.partner.get(producer) for producer in in_a.producers}.intersection(in_b.producers))
            for in_a, in_b in self.partner.items()
        )

    def _spread(self, *levels: Signatures) -> None:
        waiting = deque(self.partner.items())
        while waiting:
            in_a, in_b = waiting.popleft()
            for neighbours in ((in_a.producers, in_b.producers), (in_a.readers, in_b.readers)):
                for signatures in levels:
                    pairs = self._alike(*neighbours, signatures, ties=True)
                    self._add(pairs)
                    waiting.extend(pairs)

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
        self._taken.update(in_b for _, in_b in pairs)
