"""The whole network, and each rule that needs all of it: totals, widths, and which layer a name means."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from tidl_grammars.console.layer_table import NAME_BYTES
from tidl_grammars.files.net_bin import NetBin
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.option_names import ASYMMETRIC_STYLE, Style
from tidl_logparse.knowledge.socs import SLOWDOWN_AT_16_BITS
from tidl_logparse.network.cycles import Measurements
from tidl_logparse.network.files import Disagreement, SubgraphFiles
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.network.target import Target
from tidl_logparse.wording import not_found

if TYPE_CHECKING:
    import networkx as nx

GET_LAYERS = "Add the net.bin file or the artifacts folder, or a log written with debugTraceLevel 1 or more."

_Number = TypeVar("_Number", int, float)


def total(parts: Iterable[_Number | None], count: int | None = None) -> _Number | None:
    """A sum that lacks a part is no total. `count` is the number of parts that there must be."""
    parts = list(parts)
    known = [part for part in parts if part is not None]
    needed = len(parts) if count is None else count
    return sum(known) if len(known) == needed else None


def subgraph_of(stated: int | None, count: int | None) -> int | None:
    """With only one subgraph, everything belongs to it."""
    return 0 if stated is None and (count or 1) == 1 else stated


def release_number(release: str | None) -> tuple[int, ...] | None:
    """Such as (11, 2)."""
    return tuple(map(int, re.findall(r"\d{1,9}", release or "")[:2])) or None


def as_in_table(name: str) -> str:
    return name.encode()[-NAME_BYTES:].decode(errors="replace")


def spellings(name: str) -> list[str]:
    """The layer names that a model's tensor name may stand as, the preferred one first."""
    whole = [name + layer_types.CONVERTED_SUFFIX, name]
    return list(dict.fromkeys([*whole, *map(as_in_table, whole)]))


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    subgraphs: list[Subgraph]
    subgraph_count: int | None
    """Including the subgraphs whose layers no file gives."""
    target: Target
    tensor_bits: int | None
    """The width of the whole build. A build with 16-bit lists has 8."""
    release: str | None
    reported_macs: int | None = None
    """The total that edgeai-benchmark or ModelMaker gave."""
    files: dict[int, SubgraphFiles] = field(default_factory=dict)
    """By subgraph."""
    measurements: Measurements = field(default_factory=Measurements)
    disagreements: list[Disagreement] = field(default_factory=list)

    @property
    def net_bins(self) -> list[NetBin]:
        return [files.net_bin.record for files in self.files.values() if files.net_bin]

    @cached_property
    def layers(self) -> list[Layer]:
        return [layer for subgraph in self.subgraphs for layer in subgraph.layers]

    def require_layers(self) -> list[Layer]:
        if not self.layers:
            raise CannotAnswerError(f"{self.name} has no layers. {GET_LAYERS}")
        return self.layers

    @property
    def release_number(self) -> tuple[int, ...] | None:
        return release_number(self.release)

    @property
    def has_all_subgraphs(self) -> bool:
        return len(self.subgraphs) == (self.subgraph_count or 1)

    @property
    def is_whole(self) -> bool:
        return self.has_all_subgraphs and all(subgraph.complete for subgraph in self.subgraphs)

    @property
    def is_linked(self) -> bool:
        """Whether a file says which layer feeds which."""
        return any(layer.inputs is not None for layer in self.layers)

    @property
    def has_widths(self) -> bool:
        """Whether most layers' widths are known. A console log gives only those at the network's ends."""
        known = [layer.element_type is not None for layer in self.layers if layer.type != layer_types.DATA]
        return 2 * sum(known) > len(known)

    @cached_property
    def counted_macs(self) -> int | None:
        return total(layer.macs for layer in self.layers) if self.is_whole else None

    @property
    def macs(self) -> int | None:
        """The layers' MACs count before the wrapper's total."""
        return self.counted_macs or self.reported_macs or self.counted_macs

    def mac_share(self, layers: Iterable[Layer]) -> float | None:
        return sum(layer.macs or 0 for layer in layers) / self.counted_macs if self.counted_macs else None

    @property
    def est_time_us(self) -> float | None:
        return self._over_subgraphs(subgraph.est_time_us for subgraph in self.subgraphs)

    @cached_property
    def live_bytes(self) -> dict[Layer, int]:
        return {layer: size for subgraph in self.subgraphs for layer, size in subgraph.live_bytes.items()}

    @property
    def ddr_traffic_mb(self) -> float | None:
        return self._over_subgraphs(subgraph.ddr_traffic_mb for subgraph in self.subgraphs)

    def _over_subgraphs(self, parts: Iterable[float | None]) -> float | None:
        summed = total(parts) if self.has_all_subgraphs else None
        return None if summed is None else round(summed, 3)

    def subgraph_of(self, stated: int | None) -> int | None:
        return subgraph_of(stated, self.subgraph_count)

    def label(self, layer: Layer) -> str:
        """The layer's number, as users are shown it."""
        return f"{layer.subgraph}:{layer.number}" if len(self.subgraphs) > 1 or layer.subgraph else str(layer.number)

    def describe(self, layer: Layer) -> str:
        """Such as "3×3 stride 2, 256→512, 16-bit", since a layer's name is often a bare number."""
        return f"{layer.outline}, 16-bit" if self.is_16_bit(layer) else layer.outline

    def is_16_bit(self, layer: Layer) -> bool:
        """Whether its output or its weights are. Where no file gives its widths, the build's width stands for them."""
        if layer.bits is None and layer.weight_bits is None:
            return layer.computes and self.is_16_bit_throughout
        return 16 in (layer.bits, layer.weight_bits)

    @property
    def is_16_bit_throughout(self) -> bool:
        return self.tensor_bits == 16

    @cached_property
    def is_asymmetric(self) -> bool:
        styles = [net.quantization_style for net in self.net_bins]
        return ASYMMETRIC_STYLE in styles or any(layer.zero_point for layer in self.layers)

    @property
    def style(self) -> Style:
        if self.is_asymmetric:
            return Style.ASYMMETRIC
        styles = (Style.of(net.quantization_style, net.calibration_option or 0) for net in self.net_bins)
        return next(styles, Style.SYMMETRIC)

    @property
    def can_be_asymmetric(self) -> bool:
        """Whether its release has that style, and its SoC may have."""
        return self.is_asymmetric or (self.target.can_be_asymmetric and (self.release_number or ()) >= (9, 1))

    def weight_bytes_of(self, layer: Layer) -> int | None:
        """Without padding. Weights of an unknown width count as 8-bit."""
        bits = layer.weight_bits or self.computing_bits(layer) or 8
        return layer.weight_count and layer.weight_count * bits // 8

    def computing_bits(self, layer: Layer) -> int | None:
        """The matrix unit works at the widest of a layer's inputs, weights and output."""
        widths = [layer.weight_bits, layer.bits, *(producer.bits for producer in layer.producers)]
        # A mixed build calls itself 8-bit, so only a file that describes a layer can show that the layer is.
        if layer.is_described and any(widths):
            return max(filter(None, widths))
        return 16 if self.is_16_bit_throughout else None

    def cycles_at_peak(self, layer: Layer, bits: int | None) -> float:
        """Of its true MACs on one core; 0 where that is not known."""
        peak = self.target.peak_macs_per_cycle
        if not (peak and layer.macs and layer.type in layer_types.TRUE_MACS):
            return 0
        return layer.macs / peak * (SLOWDOWN_AT_16_BITS if bits == 16 else 1)

    def peak_share(self, layer: Layer, cycles: float | None) -> float | None:
        """The layer's MAC rate over these cycles, as a share of one core's peak."""
        bits = self.computing_bits(layer)
        at_peak = self.cycles_at_peak(layer, bits)
        return at_peak / cycles if at_peak and cycles and bits in (8, 16) else None

    @cached_property
    def _by_name(self) -> dict[str, list[Layer]]:
        by_name = defaultdict(list)
        for layer in self.layers:
            if layer.name and not layer.is_output:
                by_name[layer.name].append(layer)
        return by_name

    def named(self, name: str, *, as_listed: bool = False) -> list[Layer]:
        """The layers that make this tensor. In a 16-bit list, a name means the layer before its DataConvert."""
        candidates = spellings(name) if as_listed else [name, *spellings(name)]
        for spelling in candidates:
            if layers := self._by_name.get(spelling):
                # A tensor between two subgraphs is named in both; its true producer wins.
                ranks = [(layer.is_input, layer.type == layer_types.DATA_CONVERT) for layer in layers]
                best = min(ranks)
                return [layer for layer, rank in zip(layers, ranks, strict=True) if rank == best]
        return []

    def find(self, name: str, *, as_listed: bool = False) -> Layer:
        """The one layer of this name. The error for any other name gives the nearest ones."""
        layers = self.named(name, as_listed=as_listed)
        if not layers:
            numbered = [layer.name for layer in self.layers if str(layer.number) == name and layer.name]
            hint = f" Layer number {name} is named {numbered[0]!r}." if len(numbered) == 1 else ""
            raise CannotAnswerError(not_found("layer", name, self._by_name) + hint)
        if len(layers) > 1 and not layers[0].is_input:
            raise CannotAnswerError(
                f"{name!r} fits {len(layers)} layers. Add layer_info.txt, which has the whole names."
            )
        return layers[0]

    @cached_property
    def graph(self) -> "nx.DiGraph[Layer]":
        """A subgraph's output leads to another subgraph's input of the same name."""
        import networkx as nx  # most commands never need it, and start-up time counts

        graph: nx.DiGraph[Layer] = nx.DiGraph()
        graph.add_nodes_from(self.layers)
        graph.add_edges_from((producer, layer) for layer in self.layers for producer in layer.producers)
        results = {layer.name: layer for layer in self.layers if layer.is_output and layer.name}
        for layer in self.layers:
            if layer.is_input and (result := results.get(layer.name or "")) and result.subgraph != layer.subgraph:
                graph.add_edge(result, layer)
        return graph

    def reach(self, starts: Iterable[Layer], *, upstream: bool = False) -> set[Layer]:
        """These layers, and all that depend on them; or, upstream, all that they depend on."""
        import networkx as nx

        graph = self.graph.reverse(copy=False) if upstream else self.graph
        return {layer for level in nx.bfs_layers(graph, list(starts)) for layer in level}

    def between(self, upstream_of: Iterable[str] = (), downstream_of: Iterable[str] = ()) -> list[Layer]:
        """The layers that lie upstream of some named layers, and downstream of others."""
        kept = set(self.layers)
        if last_layers := [self.find(name) for name in upstream_of]:
            kept &= self.reach(last_layers, upstream=True)
        if first_layers := [self.find(name) for name in downstream_of]:
            kept &= self.reach(first_layers)
        return [layer for layer in self.layers if layer in kept]
