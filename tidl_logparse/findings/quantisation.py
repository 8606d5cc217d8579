"""What a build's ranges and scales prove without any frame."""

from collections.abc import Iterator
from math import log2

from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.layer_types import CONCAT, CONSTANT
from tidl_logparse.network.facts import Facts
from tidl_logparse.network.layer import Layer, Range
from tidl_logparse.network.network import Network
from tidl_logparse.wording import listed, span

_FEWEST_BITS = 4
_MOST_DRIFT = 0.25
_LEAST_CONTRAST = 0.2
"""Of a range above 0, as a share of its upper end. Images in 0 to 255 need not reach black."""


def calibrated_inputs(network: Network) -> dict[str, Layer]:
    """The DataConvert behind each input, by the input's name. An input's own range is always 0 to 255."""
    if not network.net_bins or not all(net.has_ranges for net in network.net_bins):
        return {}
    converts = (layer for layer in network.layers if layer.converts_input and layer.subgraph == 0)
    return {
        layer.producers[0].name or f"at layer {layer.producers[0].number}": layer
        for layer in converts
        if layer.bits in (8, 16)
    }


def input_ranges(network: Network) -> dict[str, Range]:
    return {name: layer.range for name, layer in calibrated_inputs(network).items()}


def has_moved(before: Range, after: Range) -> bool:
    """Whether two ranges of an input are too far apart for frames of one kind."""
    width = max(high - low for low, high in (before, after))
    return any(abs(old - new) > _MOST_DRIFT * width for old, new in zip(before, after, strict=True))


def flaw_in_range(low: float, high: float) -> str | None:
    if low == high:
        return "which is empty, as when all calibration frames are blank"
    if high < 0 or high - low < _LEAST_CONTRAST * high:
        return "which lies wholly on one side of 0, as when the calibration frames are dark or nearly blank"
    return None


def calibration_input(facts: Facts) -> Iterator[Finding]:
    for name, layer in calibrated_inputs(facts.network).items():
        if flaw := flaw_in_range(*layer.range):
            message = f"The input {name} was calibrated to {span(*layer.range)}, {flaw}"
            yield Finding.of("calibration-input", message, layer)


def drowned_input(layer: Layer) -> tuple[Layer, float] | None:
    """The input of an Add or a Concat that keeps the fewest bits in the layer's output, if those are too few."""
    if not (layer.type == CONCAT or layer.is_sum) or not layer.scale or layer.bits not in (8, 16):
        return None
    widths = {source: source.range_width or 0 for source in layer.producers if source.type != CONSTANT}
    kept = {source: log2(width * layer.scale) for source, width in widths.items() if width > 0}
    if len(kept) < 2 or min(kept.values()) > _FEWEST_BITS or max(kept.values()) < _FEWEST_BITS + 2:
        return None
    return min(kept.items(), key=lambda item: item[1])


def drowned_inputs(facts: Facts) -> Iterator[Finding]:
    for layer in facts.network.layers:
        if drowned := drowned_input(layer):
            source, bits = drowned
            where = f"the {'Concat' if layer.type == CONCAT else 'Add'} at layer {facts.network.label(layer)}"
            what = source.name or f"layer {facts.network.label(source)}"
            yield Finding.of("drowned-input", f"In {where}, {what} keeps about {max(bits, 0):.0f} bits", layer)


def overshoot(layer: Layer) -> float | None:
    """Where a Clip really clips, if that is twice its bound. Only the saturation of its type does the clipping."""
    if layer.activation not in ("TIDL_Clip", "TIDL_RelU6") or not (layer.scale and layer.range_max and layer.bits):
        return None
    if layer.range_min or layer.type == CONSTANT or not (layer.element_type or "").startswith("uint"):
        return None
    limit = (2**layer.bits - 1 - (layer.zero_point or 0)) / layer.scale
    return limit if 1.5 < limit / layer.range_max < 2.5 else None


def clips_that_do_not_clip(facts: Facts) -> Iterator[Finding]:
    if layers := [layer for layer in facts.network.layers if overshoot(layer)]:
        first = f"clips at {overshoot(layers[0]):.3g} and not at {layers[0].range_max:.3g}"
        message = f"The Clip of layer {facts.network.label(layers[0])} {first}"
        if len(layers) > 1:
            message += f"; likewise layer {listed(map(facts.network.label, layers[1:]), 10)}"
        yield Finding.of("clip-overshoots", message, layers[0], len(layers))
