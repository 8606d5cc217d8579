"""What 16 bits cost, against a build that is 8-bit throughout. All of it is an estimate."""

from dataclasses import dataclass
from typing import NamedTuple

from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ, SLOWDOWN_AT_16_BITS
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import total
from tidl_logparse.network.rough_time import rough_time_us
from tidl_logparse.precision.wide_layers import requested_plan
from tidl_logparse.precision.widening import Names, Plan, Rules
from tidl_logparse.run import Run, RunOrPath, as_run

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

    def extra_us(self, plan: Plan) -> float:
        return sum((self.wide[layer] - self.narrow[layer] for layer in plan.computing), 0.0)


def widening_cost(run: RunOrPath, names: Names = (), weights: Names = ()) -> Cost:
    """The estimated cost of an output list (`names`) and a weight list, against an 8-bit build."""
    run = as_run(run)
    return cost_of(run, Rules(run.network).apply(names, weights), estimated_times(run))


def cost_of(run: Run, plan: Plan, times: TimesByWidth | None) -> Cost:
    network = run.network
    total_macs = sum(layer.macs or 0 for layer in network.layers)
    # Each widened value takes one byte more, and a barrier makes a whole new 16-bit tensor.
    constants = {layer for layer in plan.outputs if layer.type == layer_types.CONSTANT}
    tensors = [*(plan.outputs - constants), *(barrier.producer for barrier in plan.barriers * 2)]
    activations = total(layer.out_shape.elements for layer in tensors)
    weights = total(
        [*(layer.weight_count for layer in plan.weights), *(constant.out_shape.elements for constant in constants)]
    )
    sizes = macs_of(plan) / total_macs if total_macs else None, activations, weights
    if times:
        return Cost(*sizes, round(times.extra_us(plan), 2), times.method, round(sum(times.narrow.values()), 2))
    if (peak := network.target.peak_macs_per_cycle) and network.macs is not None:
        return Cost(*sizes, round(macs_of(plan) * (SLOWDOWN_AT_16_BITS - 1) / peak / FULL_CLOCK_MHZ, 2), _FROM_PEAK)
    return Cost(*sizes, None, None)


def macs_of(plan: Plan) -> int:
    return sum(layer.macs or 0 for layer in plan.computing)


def estimated_times(run: Run) -> TimesByWidth | None:
    """From perf-sim's time for each layer, which is for the width that the layer has in this build."""
    network = run.network
    if network.est_time_us is None or any(layer.est_time_us is None for layer in network.layers):
        return None
    if network.is_16_bit_throughout or any(layer.is_described for layer in network.layers):
        already = frozenset(layer for layer in network.layers if network.computing_bits(layer) == 16)
    else:
        already = requested_plan(run).computing
    times = TimesByWidth({}, {}, _FROM_CSV if any(layer.cost for layer in network.layers) else _FROM_NET_BIN)
    for layer in network.layers:
        time_us = 0 if layer.is_barrier else layer.est_time_us or 0
        if layer in already:
            times.narrow[layer], times.wide[layer] = time_us * _change(layer, -1), time_us
        else:
            times.narrow[layer], times.wide[layer] = time_us, time_us * _change(layer, 1)
    return times


def rough_times(run: Run) -> TimesByWidth | None:
    network = run.network
    if run.timing.rough.total_us is None:
        return None
    narrow, wide = ({layer: rough_time_us(layer, network, bits) or 0 for layer in network.layers} for bits in (8, 16))
    return TimesByWidth(narrow, wide, "our own rough model, since no file gives TI's time for each layer")


def _change(layer: Layer, power: int) -> float:
    """Of its time, on going to 16 bits (power 1) or 8 (-1). Computing and transfers overlap, so the longer counts."""
    if not layer.computes or layer.type in layer_types.POST_PROCESSING:
        return 1
    compute, transfer = (layer.cost.compute_cycles, layer.cost.transfer_cycles) if layer.cost else (None, None)
    if compute is None or transfer is None or max(compute, transfer) <= 0:
        return float(SLOWDOWN_AT_16_BITS**power)
    return float(
        max(compute * SLOWDOWN_AT_16_BITS**power, transfer * _TRANSFER_AT_16_BITS**power) / max(compute, transfer)
    )
