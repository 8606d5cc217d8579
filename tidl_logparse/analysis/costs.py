"""What 16 bits cost, against a build that is 8-bit throughout. All of it is an estimate."""

from collections.abc import Iterable
from dataclasses import dataclass

from tidl_logparse.analysis.links import elements
from tidl_logparse.analysis.reasons import asked_for, is_16_bit_throughout
from tidl_logparse.analysis.widening import Names, Plan, Rules
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ, SLOWDOWN_AT_16_BITS
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import Row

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
    rules = Rules(run)
    return cost_of(run, rules, rules.plan(rules.find(names), rules.find(weights)))


def cost_of(run: Run, rules: Rules, plan: Plan) -> Cost:
    rows = rules.links.rows
    total_macs = sum(row["macs"] or 0 for row in rows)
    activations = _sum(elements(rows[at]) for at in plan.outputs)
    weights = _sum(_weights(rows[at]) for at in plan.computing)
    return Cost(
        macs_of(rules, plan) / total_macs if total_macs else None, activations, weights, *_extra_time(run, rules, plan)
    )


def macs_of(rules: Rules, plan: Plan) -> int:
    return sum(rules.links.rows[at]["macs"] or 0 for at in plan.computing)


def _sum(parts: Iterable[int | None]) -> int | None:
    parts = list(parts)
    return None if None in parts else sum(filter(None, parts))


def _weights(layer: Row) -> int | None:
    """How many it has; each takes one byte more."""
    if layer["layer_type"] not in types.WITH_WEIGHTS:
        return 0
    if layer["layer_type"] == types.INNER_PRODUCT:
        factors = layer["in_w"], layer["out_w"]
        return factors[0] * factors[1] if all(factors) else None
    if layer["layer_type"] not in types.WITH_KERNEL:
        return None if layer["out_c"] is None else int(layer["out_c"])
    if all(layer[name] for name in ("kernel_h", "kernel_w", "in_c", "out_c", "groups")):
        return int(layer["kernel_h"] * layer["kernel_w"] * layer["in_c"] * layer["out_c"] // layer["groups"])
    # A convolution uses each weight once per output position.
    size = elements(layer)
    known = layer["layer_type"] == types.CONVOLUTION and size and layer["macs"]
    return int(layer["macs"] * layer["out_c"] // size) if known else None


def _extra_time(run: Run, rules: Rules, plan: Plan) -> tuple[float | None, str | None]:
    rows = rules.links.rows
    estimates = {(row["subgraph"], row["layer"]): row for row in rows_of(run.perfsim)}
    whole = run.overview.est_time_us is not None and set(run.perfsim["subgraph"]) == set(run.layers["subgraph"])
    if whole and run.perfsim[["compute_cycles", "transfer_cycles"]].notna().all(axis=None):
        already = _computing_in_16_bits(run, rules)
        extras = (
            _slowdown_us(estimate, at in already)
            for at in sorted(plan.computing)
            if (estimate := estimates.get((rows[at]["subgraph"], rows[at]["layer"])))
        )
        return round(sum(extras, 0.0), 2), _FROM_PERFSIM
    if (peak := run.overview.peak_macs_per_cycle) and run.overview.macs is not None:
        return round(macs_of(rules, plan) * (SLOWDOWN_AT_16_BITS - 1) / peak / FULL_CLOCK_MHZ, 2), _FROM_PEAK
    return None, None


def _computing_in_16_bits(run: Run, rules: Rules) -> frozenset[int]:
    """The layers whose estimate is one for 16 bits: as the graph file shows, else as the run's own lists predict."""
    rows = rules.links.rows
    if is_16_bit_throughout(run):
        return frozenset(range(len(rows)))
    if not any(row["weight_bits"] for row in rows):
        searched = [at for at, row in enumerate(rows) if row["chosen_by_search"]]
        return rules.plan(asked_for(run, rules, "output") + searched, asked_for(run, rules, "weights")).computing
    return frozenset(
        at
        for at, row in enumerate(rows)
        if row["weight_bits"] == 16
        or any(bits_of(rows[it]["element_type"]) == 16 for it in (at, *rules.links.sources[at]))
    )


def _slowdown_us(estimate: Row, is_wide: bool) -> float:
    """Computing and transfers overlap, so the longer of the two sets a layer's time."""
    compute, transfer = estimate["compute_cycles"], estimate["transfer_cycles"]
    if max(compute, transfer) <= 0:
        return 0.0
    power = -1 if is_wide else 1
    other = max(compute * SLOWDOWN_AT_16_BITS**power, transfer * _TRANSFER_AT_16_BITS**power)
    return float(estimate["est_time_us"] * abs(other / max(compute, transfer) - 1))
