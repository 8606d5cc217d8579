"""How a fixed-point tensor stores real values."""

from dataclasses import dataclass
from math import inf

from tidl_logparse.network.layer import Layer

USEFUL_INPUTS = {
    "Sigmoid": (-6, 6), "Tanh": (-4, 4), "HardSigmoid": (-3, 3), "ELU": (-4, inf), "GELU": (-5, inf),
    "HardSwish": (-3, inf),
}  # fmt: skip
"""By table activation. An asymmetric build clips the tensor before it to these bounds, on purpose."""


@dataclass(frozen=True)
class NumberFormat:
    """real = (stored − zero_point) / scale"""

    scale: float
    bits: int
    is_signed: bool
    zero_point: int = 0

    @property
    def element_type(self) -> str:
        return f"int{self.bits}" if self.is_signed else f"uint{self.bits}"

    @property
    def limits(self) -> tuple[int, int]:
        """In steps from the zero point."""
        lowest = -(2 ** (self.bits - 1)) if self.is_signed else 0
        return lowest - self.zero_point, lowest + 2**self.bits - 1 - self.zero_point


def format_of(layer: Layer) -> NumberFormat | None:
    if layer.element_type not in ("uint8", "int8", "uint16", "int16") or not layer.scale or not layer.bits:
        return None
    return NumberFormat(layer.scale, layer.bits, layer.element_type.startswith("int"), layer.zero_point or 0)


def useful_bounds(layer: Layer) -> tuple[float, float] | None:
    """Values beyond these make no difference, because only table activations read the tensor."""
    bounds = {USEFUL_INPUTS.get(reader.activation_name) for reader in layer.readers}
    return bounds.pop() if len(bounds) == 1 else None
