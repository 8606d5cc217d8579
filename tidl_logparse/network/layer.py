"""A layer, with whatever the files say of it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tidl_grammars.files.net_layers import NetLayer
from tidl_grammars.files.perfsim import LayerCost
from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.activations import Activation, activation_named
from tidl_logparse.knowledge.element_types import bits_of, count_elements
from tidl_logparse.wording import dims, listed

Range = tuple[float, float]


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
        return count_elements(self.dims)


def shape_of(sizes: tuple[int, ...]) -> Shape:
    """From four or six printed sizes. All zeros is TIDL's placeholder for no tensor."""
    if not any(sizes) or len(sizes) not in (4, 6):
        return Shape()
    return Shape(*sizes) if len(sizes) == 6 else Shape(sizes[0], None, None, *sizes[1:])


@dataclass(frozen=True, eq=False)
class Layer:
    """Made by `merge`. None stands for what no file says. tables/schema.py explains the fields that are columns."""

    number: int
    source: str
    line: int | None
    type: str | None = None
    name: str | None = None
    name_may_be_cut: bool = False
    is_output: bool = False
    """An output layer only marks a tensor as a result; it produces none."""
    data_id: int | None = None
    further_outputs: int = 0
    """The layer table prints only the first output's id."""
    inputs: tuple[int, ...] | None = None
    in_shape: Shape = field(default_factory=Shape)
    out_shape: Shape = field(default_factory=Shape)
    macs: int | None = None
    subgraph: int = 0
    position: int | None = None
    """Its place in net.bin, by which a board's log names it."""
    producers: "list[Layer]" = field(default_factory=list, repr=False)
    """In the order of its inputs."""
    readers: "list[Layer]" = field(default_factory=list, repr=False)

    is_described: bool = False
    """Whether a file gives its widths and parameters, so that what is missing there does not apply to it."""
    element_type: str | None = None
    scale: float | None = None
    zero_point: int | None = None
    range_min: float | None = None
    range_max: float | None = None
    weight_bits: int | None = None
    kernel: tuple[int, ...] = ()
    stride: tuple[int, ...] = ()
    groups: int | None = None
    activation: str | None = None
    pooling: str | None = None
    is_sum: bool | None = None
    """Of an EltWise."""

    record: NetLayer | None = field(default=None, repr=False)
    """Its record in net.bin."""

    out_bytes: int | None = None
    memory_space: str | None = None
    copies_weights: bool | None = None
    """Whether bufinfolog gives its weights a buffer on the chip."""
    cost: LayerCost | None = None
    est_time_us: float | None = None
    est_cycles: float | None = None
    ddr_read_bytes: int | None = None
    ddr_write_bytes: int | None = None

    impact_factor: float | None = None
    chosen_by_search: bool | None = None

    @property
    def key(self) -> tuple[int, int]:
        return self.subgraph, self.number

    @property
    def is_input(self) -> bool:
        return self.type == layer_types.DATA and not self.is_output

    @property
    def computes(self) -> bool:
        """Inputs, outputs and constants only hold data."""
        return self.type not in (layer_types.DATA, layer_types.CONSTANT)

    @property
    def role(self) -> str:
        if self.type == layer_types.CONSTANT:
            return "constant"
        if self.is_output:
            return "output"
        return "input" if self.is_input else "intermediate"

    @property
    def bits(self) -> int | None:
        """The width of its output."""
        return bits_of(self.element_type)

    @property
    def outline(self) -> str:
        """Its kind and its size in a few words, such as "3×3 stride 2, 256→512"."""
        kind = layer_types.short_name(self.type or "")
        if self.type != layer_types.CONVOLUTION:
            sizes = self.out_shape.dims
            return listed(filter(None, (kind, dims(sizes[1:]) if sizes else None)))
        words = ["depthwise"] if self.is_depthwise else []
        if self.kernel:
            words.append(dims(self.kernel))
        if self.kernel and max(self.stride) > 1:
            words.append(f"stride {max(self.stride)}")
        return f"{' '.join(words) or kind}, {self.in_shape.c or '?'}→{self.out_shape.c or '?'}"

    @property
    def activation_name(self) -> str:
        """Such as "HardSwish"; empty if no file gives one."""
        return (self.activation or "").removeprefix("TIDL_")

    @property
    def activation_traits(self) -> Activation:
        return activation_named(self.activation_name)

    @property
    def range(self) -> Range:
        """As TIDL keeps it, with zeros for a range that was never collected."""
        return self.range_min or 0.0, self.range_max or 0.0

    @property
    def range_width(self) -> float | None:
        """What its steps must cover, which always includes 0."""
        return None if self.range_max is None else self.range_max - min(self.range_min or 0, 0)

    @property
    def converts_input(self) -> bool:
        return self.type == layer_types.DATA_CONVERT and any(producer.is_input for producer in self.producers)

    @property
    def is_global_pooling(self) -> bool:
        to_one_value = self.kernel[:1] == (0,) or (self.out_shape.h, self.out_shape.w) == (1, 1)
        return self.type == layer_types.POOLING and to_one_value

    @property
    def macs_per_output(self) -> int | None:
        elements = self.out_shape.elements
        return self.macs // elements if self.macs and elements else None

    @property
    def is_depthwise(self) -> bool:
        """Without its groups, a convolution shows it by too few MACs for its input channels."""
        channels = self.in_shape.c or 0
        per_output = self.macs_per_output
        if self.type != layer_types.CONVOLUTION or channels < 2:
            return False
        if self.groups:
            return self.groups == channels
        return channels == self.out_shape.c and per_output in (1, 3, 9, 25, 49) and per_output % channels != 0

    @property
    def is_table_activation(self) -> bool:
        """Such as GELU or HardSwish. TIDL makes a BatchNorm layer of each, and looks its values up in a table."""
        return self.type == layer_types.BATCH_NORM and self.activation_traits.is_table

    @property
    def changes_width(self) -> bool:
        """Between 8 and 16 bits."""
        return any({self.bits, producer.bits} == {8, 16} for producer in self.producers)

    @property
    def is_barrier(self) -> bool:
        """Whether it is a DataConvert that TIDL put in to stop a 16-bit list from spreading."""
        is_made_up = self.type == layer_types.DATA_CONVERT and re.search(r"__\d+$", self.name or "")
        return bool(is_made_up and self.producers) and (self.changes_width or self.element_type is None)

    @property
    def weight_count(self) -> int | None:
        out_c = self.out_shape.c
        elements = self.out_shape.elements
        # From 11.2 on, an inner product takes its weights as a second input.
        reads_its_weights = self.type == layer_types.INNER_PRODUCT and len(self.producers) > 1
        if self.type not in layer_types.WITH_WEIGHTS or reads_its_weights:
            return 0
        if self.type == layer_types.INNER_PRODUCT:
            return count_elements((self.in_shape.w, self.out_shape.w))
        if self.type not in layer_types.WITH_KERNEL:
            return out_c
        if self.kernel and self.groups and (ungrouped := count_elements((*self.kernel, self.in_shape.c, out_c))):
            return ungrouped // self.groups
        # A convolution uses each weight once for each position of its output.
        is_convolution = self.type == layer_types.CONVOLUTION
        return self.macs * out_c // elements if is_convolution and self.macs and out_c and elements else None

    @property
    def weights_in_ddr(self) -> bool | None:
        """Whether the plan never copies its weights onto the chip; None without a file that shows the plan."""
        if self.cost is None and self.copies_weights is None:
            return None
        read_from_ddr = self.cost is not None and self.cost.weight_space == "DDR"
        return self.type == layer_types.CONVOLUTION and (read_from_ddr or self.copies_weights is False)

    @property
    def bound(self) -> str | None:
        """What TI's estimate makes the longer. It books the wait for weights in DDR as computing."""
        if self.weights_in_ddr:
            return "weights"
        if self.cost is None:
            return None
        compute, transfer = self.cost.compute_cycles, self.cost.transfer_cycles
        if compute is None or transfer is None or compute + transfer <= 0:
            return None
        return "transfer" if transfer > compute else "compute"
