"""What 16 bits cost, against a build that is 8-bit throughout. All of it is an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ, SLOWDOWN_AT_16_BITS
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network, total
from tidl_logparse.network.requests import Request
from tidl_logparse.network.rough_time import rough_time_us
from tidl_logparse.network.timing import how_to_get_times
from tidl_logparse.network.widening import Names, WideLayers, Widener, closure_of_requests, wide_layers_of
from tidl_logparse.run import RunOrPath, as_run

_TRANSFER_AT_16_BITS = 2
_FROM_CSV = f"perf-sim's figures, with computing ×{SLOWDOWN_AT_16_BITS} and transfers ×{_TRANSFER_AT_16_BITS}"
_FROM_NET_BIN = f"perf-sim's times in net.bin, ×{SLOWDOWN_AT_16_BITS} for each 16-bit layer"
_FROM_PEAK = f"the MACs alone, at 1/{SLOWDOWN_AT_16_BITS} of the SoC's peak rate and {FULL_CLOCK_MHZ} MHz"


@dataclass(frozen=True)
class Cost:
    """Made by `widening_cost`. None stands for what the run's files cannot tell."""

    mac_share: float | None
    """Of the network's MACs, those in layers with a 16-bit input, output or weights; from 0 to 1."""
    extra_activation_bytes: int | None
    extra_weight_bytes: int | None
    extra_time_us: float | None
    time_method: str | None
    base_time_us: float | None = None
    """The whole network's time in 8 bits. The new time is this plus `extra_time_us`."""


class TimesByWidth(NamedTuple):
    """Each layer's time in microseconds, in either width."""

    narrow: dict[Layer, float]
    wide: dict[Layer, float]
    method: str

    @property
    def base_us(self) -> float:
        return sum(self.narrow.values())

    def extra_us(self, wide: WideLayers) -> float:
        return sum((self.wide[layer] - self.narrow[layer] for layer in wide.computing), 0.0)


def widening_cost(run: RunOrPath, names: Names = (), weights: Names = ()) -> Cost:
    """The estimated cost of an output list (`names`) and a weight list, against an 8-bit build."""
    run = as_run(run)
    network = run.network
    return cost_of(network, Widener(network).apply(names, weights), estimated_times(network, run.listed_names))


def cost_of(network: Network, wide: WideLayers, times: TimesByWidth | None) -> Cost:
    # Each widened value takes one byte more, and a barrier makes a whole new 16-bit tensor.
    constants = {layer for layer in wide.outputs if layer.type == layer_types.CONSTANT}
    tensors = [*(wide.outputs - constants), *(barrier.producer for barrier in wide.barriers * 2)]
    activations = total(layer.out_shape.elements for layer in tensors)
    weights = total(
        [*(layer.weight_count for layer in wide.weights), *(constant.out_shape.elements for constant in constants)]
    )
    share = network.mac_share(wide.computing)
    sizes = share, activations, weights
    if times:
        return Cost(*sizes, round(times.extra_us(wide), 2), times.method, round(times.base_us, 2))
    if (peak := network.target.peak_macs_per_cycle) and share is not None and network.macs:
        extra_cycles = share * network.macs * (SLOWDOWN_AT_16_BITS - 1) / peak
        return Cost(*sizes, round(extra_cycles / FULL_CLOCK_MHZ, 2), _FROM_PEAK)
    return Cost(*sizes, None, None)


@dataclass(frozen=True)
class Budgets:
    """How much of a network a suggestion may put into 16 bits."""

    network: Network
    requests: Sequence[Request]
    """The names in the run's own lists."""
    macs: float
    time: float | None = None
    """The growth over the time in 8 bits."""

    def __post_init__(self) -> None:
        if not 0 <= self.macs <= 1:
            raise CannotAnswerError(
                f"The budget is a share of the MACs from 0 to 1, such as 0.3 or 30%, not {self.macs:g}."
            )
        if not self.network.counted_macs:
            name = self.network.name
            raise CannotAnswerError(f"{name} gives no MACs to set a budget against. Add net.bin or the netLog file.")
        if self.time is not None and not self.time >= 0:
            raise CannotAnswerError(f"The time budget is a growth such as 0.1 or 10%, not {self.time:g}.")
        if self.time is not None and self._times is None:
            cure = f"{how_to_get_times(self.network)} Or give --soc for a rough time."
            raise CannotAnswerError(f"A time budget needs each layer's time. {cure}")

    @cached_property
    def _times(self) -> TimesByWidth | None:
        """A time budget is kept by the rough times, where no file gives TI's."""
        estimated = estimated_times(self.network, self.requests)
        return estimated or (None if self.time is None else rough_times(self.network))

    def times(self, share: float) -> "Budgets":
        return replace(self, macs=self.macs * share, time=self.time and self.time * share)

    def mac_share(self, wide: WideLayers) -> float:
        return self.network.mac_share(wide.computing) or 0

    def spent(self, wide: WideLayers) -> float:
        """The growth in time if that has a budget, and else the share of the MACs."""
        if self.time is None or self._times is None:
            return self.mac_share(wide)
        return self._times.extra_us(wide) / self._times.base_us

    def exceeded(self, wide: WideLayers) -> str | None:
        if self.mac_share(wide) > self.macs:
            return "over the budget of MACs"
        return "over the budget of time" if self.time is not None and self.spent(wide) > self.time else None

    def cost(self, wide: WideLayers) -> Cost:
        return cost_of(self.network, wide, self._times)


def estimated_times(network: Network, requests: Sequence[Request]) -> TimesByWidth | None:
    """From perf-sim's time for each layer, which is for the width that the layer has in this build."""
    if network.est_time_us is None or any(layer.est_time_us is None for layer in network.layers):
        return None
    if network.is_16_bit_throughout or any(layer.is_described for layer in network.layers):
        already = wide_layers_of(network).computing
    else:
        already = closure_of_requests(network, requests).computing
    times = TimesByWidth({}, {}, _FROM_CSV if any(layer.cost for layer in network.layers) else _FROM_NET_BIN)
    for layer in network.layers:
        time_us = 0 if layer.is_barrier else layer.est_time_us or 0
        if layer in already:
            times.narrow[layer], times.wide[layer] = time_us * _change(layer, -1), time_us
        else:
            times.narrow[layer], times.wide[layer] = time_us, time_us * _change(layer, 1)
    return times


def rough_times(network: Network) -> TimesByWidth | None:
    narrow, wide = ({layer: rough_time_us(layer, network, bits) for layer in network.layers} for bits in (8, 16))
    if not network.is_whole or None in narrow.values() or not any(narrow.values()):
        return None
    return TimesByWidth(
        {layer: time or 0 for layer, time in narrow.items()},
        {layer: time or 0 for layer, time in wide.items()},
        "our own rough model, since no file gives TI's time for each layer",
    )


def _change(layer: Layer, power: int) -> float:
    """The factor on its time, on going to 16 bits (power 1) or 8 (-1). The longer of computing and transfers counts."""
    if not layer.computes or layer.type in layer_types.POST_PROCESSING:
        return 1
    compute, transfer = (layer.cost.compute_cycles, layer.cost.transfer_cycles) if layer.cost else (None, None)
    if compute is None or transfer is None or max(compute, transfer) <= 0:
        return float(SLOWDOWN_AT_16_BITS**power)
    return float(
        max(compute * SLOWDOWN_AT_16_BITS**power, transfer * _TRANSFER_AT_16_BITS**power) / max(compute, transfer)
    )
