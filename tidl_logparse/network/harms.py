"""The 16-bit lists that harm a build. Every command asks here. All cases were seen with TIDL 11.2 on a PC."""

from collections.abc import Iterator
from typing import NamedTuple

from tidl_logparse.knowledge.layer_types import ELTWISE, INNER_PRODUCT, POOLING
from tidl_logparse.knowledge.option_names import Style
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.widening import WideLayers, is_flexible, is_local_pooling, wide_layers_of

_SEEN_WITH = (11, 2)


class Harm(NamedTuple):
    layer: Layer
    code: str
    """The code of its finding."""
    message: str
    is_ruinous: bool = True
    """Whether TIDL fails, or its result is likely to be garbage."""


def harms(network: Network, wide: WideLayers, style: Style) -> list[Harm]:
    """Each harm of these widths, the ruinous ones first."""
    found = [
        _of_a_barrier(network, producer, reader, is_ruinous=producer in wide.computing)
        for producer, reader in wide.barriers
    ]
    for layer in sorted(wide.computing | wide.reading, key=lambda layer: layer.key):
        found += _of_a_layer(network, layer, wide, style)
    return sorted(found, key=lambda harm: not harm.is_ruinous)


def harms_of_the_build(network: Network) -> list[Harm]:
    """Only the layers whose widths a file gives are judged."""
    if not network.has_widths:
        return []
    return harms(network, wide_layers_of(network), network.style)


def _name(network: Network, layer: Layer) -> str:
    return layer.name or f"layer {network.label(layer)}"


def _of_a_barrier(network: Network, producer: Layer, reader: Layer, *, is_ruinous: bool) -> Harm:
    """Behind a layer that computes in 8 bits, a barrier is a plain copy."""
    where = f"TIDL puts a barrier between {_name(network, producer)} and {_name(network, reader)}"
    effect = (
        "which usually gives garbage behind a layer that computes in 16 bits" if is_ruinous else "which gains nothing"
    )
    return Harm(reader, "16bit-barrier", f"{where}, {effect}", is_ruinous)


def _makes_unsigned_sums(layer: Layer) -> bool:
    is_a_candidate = layer.type == INNER_PRODUCT and layer.activation_name == "RelU"
    return is_a_candidate and any((source.element_type or "").startswith("int") for source in layer.producers[:1])


def _of_a_layer(network: Network, layer: Layer, wide: WideLayers, style: Style) -> Iterator[Harm]:
    name, is_asymmetric = _name(network, layer), style is Style.ASYMMETRIC
    reads, writes = layer in wide.reading, layer in wide.outputs
    if layer.is_table_activation and reads != writes:
        what = f"The {layer.activation_name} {name} has an input and an output of different widths"
        yield Harm(layer, "split-gelu", f"{what}, which gives garbage")
    # An older firmware has no asymmetric kernel for the layer, and its build shows that.
    is_built_otherwise = layer.bits == 16 and layer.record and not layer.record.is_asymmetric
    if is_asymmetric and writes and layer.activation_traits.fails_in_asymmetric_16_bits and not is_built_otherwise:
        what = f"an asymmetric {layer.activation_name} in 16 bits"
        yield Harm(layer, "16bit-without-kernel", f"TIDL's calibration fails on {name}, {what}")
    if is_local_pooling(layer) and is_flexible(layer) and reads != writes:
        what = "an average pooling whose input and output differ in width"
        yield Harm(layer, "16bit-without-kernel", f"TIDL's calibration fails on {name}, {what}")
    if reads and writes and _makes_unsigned_sums(layer) and (network.release_number or _SEEN_WITH) >= _SEEN_WITH:
        what = "a 16-bit inner product with a signed input and a ReLU"
        yield Harm(layer, "16bit-without-kernel", f"TIDL has no kernel for {name}, {what}")
    if style is Style.BY_CHANNEL and layer.is_depthwise:
        what = f"The depthwise convolution {name} computes in 16 bits, with a scale for each channel"
        yield Harm(layer, "16bit-by-channel", f"{what}, and TIDL then shifts some channels wrongly or gives zeros")
    # A symmetric Add comes to no harm in the weight list.
    needs_a_tensor = layer.type == POOLING or (layer.type == ELTWISE and (is_asymmetric or layer.is_sum is False))
    if needs_a_tensor and not (reads or writes):
        what = f"The weight list names {name}, which has no weights"
        yield Harm(layer, "16bit-without-weights", f"{what}, and TIDL's result is then garbage")
