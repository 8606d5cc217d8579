"""A layer, with whatever the files say of it."""

from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from tidl_grammars.files.bufinfo import OUTPUT_ROLE, LayerBuffers
from tidl_grammars.files.graph_file import GraphNode
from tidl_grammars.files.perfsim import LayerCost
from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.element_types import bits_of


class Shape(NamedTuple):
    n: int | None = None
    dim1: int | None = None
    dim2: int | None = None
    c: int | None = None
    h: int | None = None
    w: int | None = None

    @property
    def dims(self) -> tuple[int, ...] | None:
        """The sizes, without the two extra axes where they are 1. None unless all are known."""
        extra = () if self.dim1 in (None, 1) and self.dim2 in (None, 1) else (self.dim1, self.dim2)
        sizes = (self.n, *extra, self.c, self.h, self.w)
        return None if None in sizes else tuple(size or 0 for size in sizes)

    @property
    def elements(self) -> int | None:
        return prod(self.dims) if self.dims else None


def shape_of(sizes: tuple[int, ...]) -> Shape:
    """From four or six printed sizes. All zeros is TIDL's placeholder for no tensor."""
    if not any(sizes) or len(sizes) not in (4, 6):
        return Shape()
    return Shape(*sizes) if len(sizes) == 6 else Shape(sizes[0], None, None, *sizes[1:])


@dataclass(eq=False)
class Layer:
    layer: int
    source: str
    line: int
    layer_type: str | None = None
    name: str | None = None
    name_may_be_cut: bool = False
    is_output: bool = False
    """An output layer only marks a tensor as a result; it produces none."""
    data_id: int | None = None
    further_outputs: int = 0
    """The table prints only the first output's id."""
    inputs: tuple[int, ...] | None = None
    in_shape: Shape = field(default_factory=Shape)
    out_shape: Shape = field(default_factory=Shape)
    macs: int | None = None
    position: int | None = None
    """Its place in net.bin, by which a board's log names it."""
    step: int | None = None
    element_type: str | None = None
    scale: float | None = None
    zero_point: int | None = None
    node: GraphNode | None = None
    cost: LayerCost | None = None
    buffers: LayerBuffers | None = None

    @property
    def role(self) -> str:
        if self.layer_type == layer_types.CONSTANT:
            return "constant"
        if self.is_output:
            return "output"
        return "input" if self.layer_type == layer_types.DATA else "intermediate"

    @property
    def memory_space(self) -> str | None:
        if self.is_output:
            return None
        placed = [it.memory_space for it in self.buffers.buffers if it.role == OUTPUT_ROLE] if self.buffers else []
        others = (self.cost.output_space if self.cost else None, self.node.memory_space if self.node else None)
        return next(filter(None, (*placed, *others)), None)

    @property
    def weight_bits(self) -> int | None:
        """The graph file prints a width for layers without weights too."""
        return self.node.weight_bits if self.node and self.layer_type in layer_types.WITH_WEIGHTS else None

    def out_bytes(self, assumed_bits: int | None) -> int | None:
        bits, elements = bits_of(self.element_type) or assumed_bits, self.out_shape.elements
        return elements * bits // 8 if bits and elements is not None else None


@dataclass
class Subgraph:
    number: int
    name: str | None
    layers: list[Layer]
    complete: bool
    """Whether no layer is missing, so that sums over the layers are totals."""
    figures: dict[str, str] = field(default_factory=dict)
    """The summary of its perf-sim CSV."""

    def producers(self) -> dict[int, Layer]:
        return {layer.data_id: layer for layer in self.layers if layer.data_id is not None}
