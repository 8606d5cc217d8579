"""Which combinations of a kind of layer, a style and widths a recorded build of the real TIDL has shown to work.

TIDL has more faults than `harms.py` will ever list. So we foretell and suggest only what has been seen to work.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.option_names import Style
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.widening import WideLayers, is_flexible, wide_layers_of

_ONLY_COPY = {types.SLICE, *map(types.long_name, ("Reshape", "Transpose", "Flatten", "Squeeze", "Crop", "Pad"))}
_NOT_IN_FIXED_POINT = {types.DATA, types.CONSTANT, *types.POST_PROCESSING}


class Combination(NamedTuple):
    kind: str
    style: str
    widths: str
    """The bits of the inputs, of the weights and of the output, such as "16/16/8"."""

    def __str__(self) -> str:
        inputs, weights, output = self.widths.split("/")
        bits = (
            f"{output} bits"
            if inputs == weights == output
            else f"{inputs}-bit inputs, {weights}-bit weights and an output of {output} bits"
        )
        return f"{self.kind} in the {self.style} style, with {bits}"


def combination_of(layer: Layer, wide: WideLayers, style: Style) -> Combination | None:
    """None for a layer that the style and the lists do not touch."""
    if layer.type in _NOT_IN_FIXED_POINT or (layer.type == types.DATA_CONVERT and not layer.converts_input):
        return None
    if style is Style.BY_CHANNEL and not layer.is_depthwise:
        style = Style.POWER_OF_TWO
    # What the application feeds in has its own width.
    reading = wide.outputs if layer.converts_input else wide.reading
    bits = (16 if layer in side else 8 for side in (reading, wide.computing, wide.outputs))
    return Combination(_kind_of(layer, is_wide=layer in wide.computing), style.value, "/".join(map(str, bits)))


def _kind_of(layer: Layer, *, is_wide: bool) -> str:
    if layer.is_table_activation:
        # In 8 bits, one kernel looks up every table.
        return layer.activation_name if is_wide else "table activation"
    if layer.type == types.CONVOLUTION and (layer.is_depthwise or (layer.groups or 1) > 1):
        return "depthwise Convolution" if layer.is_depthwise else "grouped Convolution"
    if layer.type == types.POOLING:
        return (
            "max Pooling" if not is_flexible(layer) else f"{'global' if layer.is_global_pooling else 'average'} Pooling"
        )
    if layer.type == types.ELTWISE:
        return "Mul" if layer.is_sum is False else "Add"
    return "copy" if layer.type in _ONLY_COPY else types.short_name(layer.type or "")


def unproven(
    network: Network, wide: WideLayers, style: Style, among: Iterable[Layer] | None = None
) -> list[Combination]:
    """The combinations of these layers, or of all, that neither a recorded build holds nor the network's own build."""
    layers = network.layers if among is None else sorted(among, key=lambda layer: layer.key)
    combinations = dict.fromkeys(filter(None, (combination_of(layer, wide, style) for layer in layers)))
    if unknown := [combination for combination in combinations if combination not in recorded()]:
        built = wide_layers_of(network)
        own = {combination_of(layer, built, network.style) for layer in network.layers if layer.record}
        return [combination for combination in unknown if combination not in own]
    return []


@cache
def recorded() -> frozenset[Combination]:
    table = catalogue.read_toml("proven.toml")
    return frozenset(
        Combination(kind, style, widths) for kind in table for style in table[kind] for widths in table[kind][style]
    )
