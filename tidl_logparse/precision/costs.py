"""What 16 bits cost, against a build that is 8-bit throughout. All of it is an estimate."""

from dataclasses import dataclass

from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ, SLOWDOWN_AT_16_BITS
from tidl_logparse.network.build import Build
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import total
from tidl_logparse.precision.wide_layers import asked_for
from tidl_logparse.precision.widening import Names, Plan, Rules
from tidl_logparse.run import Run, build_of

_TRANSFER_AT_16_BITS = 2
_FROM_PERFSIM = f"perf-sim's figures, with computing ×{SLOWDOWN_AT_16_BITS} and transfers ×{_TRANSFER_AT_16_BITS}"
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


def widening_cost(run: Run, names: Names = (), weights: Names = ()) -> Cost:
    """The estimated cost of an output list (`names`) and a weight list, against an 8-bit build."""
    build = build_of(run)
    rules = Rules(build.network)
    return cost_of(build, rules.plan(rules.find(names), rules.find(weights)))


def cost_of(build: Build, plan: Plan) -> Cost:
    total_macs = sum(layer.macs or 0 for layer in build.network.layers)
    # Each widened value takes one byte more.
    activations = total(layer.out_shape.elements for layer in plan.outputs)
    weights = total(layer.weight_count for layer in plan.computing)
    return Cost(macs_of(plan) / total_macs if total_macs else None, activations, weights, *_extra_time(build, plan))


def macs_of(plan: Plan) -> int:
    return sum(layer.macs or 0 for layer in plan.computing)


def _extra_time(build: Build, plan: Plan) -> tuple[float | None, str | None]:
    network = build.network
    if network.est_time_us is not None:
        already = _computing_in_16_bits(build)
        return round(sum((_slowdown_us(layer, layer in already) for layer in plan.computing), 0.0), 2), _FROM_PERFSIM
    if (peak := network.target.peak_macs_per_cycle) and network.macs is not None:
        return round(macs_of(plan) * (SLOWDOWN_AT_16_BITS - 1) / peak / FULL_CLOCK_MHZ, 2), _FROM_PEAK
    return None, None


def _computing_in_16_bits(build: Build) -> frozenset[Layer]:
    """The layers whose estimate is one for 16 bits: as the files show, else as the run's own lists predict."""
    network = build.network
    if network.is_16_bit_throughout or any(layer.is_described for layer in network.layers):
        return frozenset(layer for layer in network.layers if network.computing_bits(layer) == 16)
    searched = [layer for layer in network.layers if layer.chosen_by_search]
    return Rules(network).plan(asked_for(build, "output") + searched, asked_for(build, "weights")).computing


def _slowdown_us(layer: Layer, is_wide: bool) -> float:
    """Computing and transfers overlap, so the longer of the two sets a layer's time."""
    # net.bin gives only the whole time, which is then taken for computing.
    compute, transfer = (layer.cost.compute_cycles, layer.cost.transfer_cycles) if layer.cost else (None, None)
    compute, transfer = (1, 0) if compute is None or transfer is None else (compute, transfer)
    if max(compute, transfer) <= 0:
        return 0.0
    power = -1 if is_wide else 1
    other = max(compute * SLOWDOWN_AT_16_BITS**power, transfer * _TRANSFER_AT_16_BITS**power)
    return float((layer.est_time_us or 0) * abs(other / max(compute, transfer) - 1))
