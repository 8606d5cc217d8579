"""The best time that there is for each layer."""

from typing import NamedTuple

from tidl_logparse.network.build import Build
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.rough_time import SLOWDOWN_WITH_WEIGHTS_IN_DDR, weights_cannot_fit

MEASURED, ESTIMATED, ROUGH = "measured", "TI's estimate", "our rough estimate"


class LayerTimes(NamedTuple):
    us: dict[Layer, float]
    """Empty if no file gives a time or names the SoC."""
    basis: str | None

    @property
    def total_us(self) -> float:
        return sum(self.us.values())


def best_times(build: Build, stated_total_us: float | None) -> LayerTimes:
    """`stated_total_us` is TI's estimate for the whole network, which some files give without the layers' times."""
    network = build.network
    if network.is_whole and build.measurements.total_cycles and any(layer.device_time_us for layer in network.layers):
        return LayerTimes({layer: layer.device_time_us or 0 for layer in network.layers}, MEASURED)
    if network.layers and all(layer.est_time_us is not None for layer in network.layers):
        return LayerTimes({layer: layer.est_time_us or 0 for layer in network.layers}, ESTIMATED)
    if not network.rough_time_us:
        return LayerTimes({}, None)
    rough = {
        layer: normal_time_us(layer, build) * (SLOWDOWN_WITH_WEIGHTS_IN_DDR if has_weights_in_ddr(layer, build) else 1)
        for layer in network.layers
    }
    scale = (stated_total_us or 0) / sum(rough.values()) or 1
    return LayerTimes({layer: time * scale for layer, time in rough.items()}, ROUGH)


def _is_too_large(layer: Layer, build: Build) -> bool:
    size = 2 if build.network.computing_bits(layer) == 16 else 1
    return any(weights_cannot_fit((layer.weight_count or 0) * size, soc) for soc in build.network.target.socs[:1])


def has_weights_in_ddr(layer: Layer, build: Build) -> bool:
    """As the plan says; without a plan, only where the weights alone exceed the on-chip memory."""
    return _is_too_large(layer, build) if layer.weights_in_ddr is None else layer.weights_in_ddr


def normal_time_us(layer: Layer, build: Build) -> float:
    """What such a layer takes with its weights on the chip."""
    return (layer.rough_time_us or 0) / (SLOWDOWN_WITH_WEIGHTS_IN_DDR if _is_too_large(layer, build) else 1)
