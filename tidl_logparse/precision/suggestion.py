"""Which layers should be 16-bit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import CONSTANT, DATA
from tidl_logparse.knowledge.option_names import DEFAULT_BUDGET, OUTPUT_LIST, WEIGHT_LIST
from tidl_logparse.network.timing import how_to_get_times
from tidl_logparse.precision import lists
from tidl_logparse.precision.benefits import SEARCH, Benefit, benefits
from tidl_logparse.precision.costs import Cost, cost_of, estimated_times, macs_of, rough_times
from tidl_logparse.precision.wide_layers import asked_for
from tidl_logparse.precision.widening import FIRST_WITH_BARRIERS, Plan, Rules, failing_layers
from tidl_logparse.run import Run, RunOrPath, as_run
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import identify
from tidl_logparse.tables.schema import LAYER_IDENTITY, Column

COLUMNS = (
    *LAYER_IDENTITY,
    Column("widens", "text", "output or weights: the list that the layer belongs in"),
    Column("evidence", "text", "traces (measured), impact factors (TIDL's search) or risk signs (no measurement)"),
    Column("reason", "text", "what that evidence says of the layer"),
    Column("benefit_share", "number", "the layer's share of all the benefit in that evidence, from 0 to 1"),
    Column("mac_share", "number", "the share of MACs that the layer and its followers would add to those in 16 bits"),
    Column("chosen", "boolean", "whether the suggested lists widen the layer, also as a follower of another"),
    Column("obstacle", "text", "why the layer was not chosen"),
)
_LEAST_BENEFIT_SHARE = 0.02
_MOST_CANDIDATES = 200
_COST_FLOOR = 0.02
"""Added to each share of the cost, so that a trifling gain does not rank first for being almost free."""


@dataclass(frozen=True, eq=False)
class Suggestion:
    """Made by `suggest`. The two lists begin with the names that the run's own lists already hold."""

    ranking: pd.DataFrame
    outputs: tuple[str, ...]
    weights: tuple[str, ...]
    cost: Cost
    followers: tuple[str, ...] = ()
    """The outputs that were not chosen, but are needed to make the list safe."""
    needs_8_bits: bool = False
    """Whether the run is no 8-bit build, in which alone the lists mean anything."""

    @property
    def options(self) -> dict[str, str | int]:
        """To merge into the compile options."""
        return self._settings(["tensor_bits"], f"advanced_options:{OUTPUT_LIST}", f"advanced_options:{WEIGHT_LIST}")

    @property
    def python_options(self) -> str:
        """`options`, as text to paste."""
        return "\n".join(f"{key!r}: {value!r}," for key, value in self.options.items())

    @property
    def import_config(self) -> str:
        """Lines for the stand-alone importer's config."""
        settings = self._settings(
            ["numParamBits", "numFeatureBits"], "outputFeature16bitNamesList", "params16bitNamesList"
        )
        return "\n".join(f"{key} = {value}" if value == 8 else f'{key} = "{value}"' for key, value in settings.items())

    def _settings(self, width_keys: list[str], *list_keys: str) -> dict[str, str | int]:
        filled = {
            key: lists.as_typed(names)
            for key, names in zip(list_keys, (self.outputs, self.weights), strict=True)
            if names
        }
        return {**dict.fromkeys(width_keys if self.needs_8_bits else (), 8), **filled}


class _Budget(NamedTuple):
    what: str
    limit: float
    spent: Callable[[Plan], float]


def suggest(
    run: RunOrPath, errors: pd.DataFrame | None = None, budget: float = DEFAULT_BUDGET, time_budget: float | None = None
) -> Suggestion:
    """Rank layers by benefit for cost, and take them in turn while the lists stay within the budgets.

    `errors` comes from `compare_traces`. Without it the ranking rests on the search's impact factors or on risk signs.
    `budget` is the largest share of the MACs in 16 bits. A `time_budget` of 0.1 allows 10 % more time than 8 bits take.
    """
    run = as_run(run)
    network, rules, times = run.network, Rules(run.network), estimated_times(run)
    budgets = [_mac_budget(run, budget)]
    if time_budget is not None:
        if not time_budget >= 0:
            raise CannotAnswerError(f"The time budget is a growth such as 0.1 or 10%, not {time_budget:g}.")
        times = priced = times or rough_times(run)
        if priced is None:
            raise CannotAnswerError(
                f"A time budget needs each layer's time. {how_to_get_times(network)} Or give --soc for a rough time."
            )
        base_us = sum(priced.narrow.values())
        budgets.append(_Budget("time", time_budget, lambda plan: priced.extra_us(plan) / base_us))
    plan = given = rules.safe(asked_for(run, "output"), asked_for(run, "weights"))
    names = {
        widens: [own.name for own in run.listed_names if own.widens == widens and own.status != "ignored"]
        for widens in ("output", "weights")
    }
    candidates, total_benefit = _candidates(rules, benefits(network, errors), given, budgets[-1])
    ranking = []
    for benefit, addition in candidates:
        over = (f"over the budget of {own.what}" for own in budgets if own.spent(plan | addition) > own.limit)
        obstacle = lists.flaw_in_name(network, benefit.layer) or _unsafe(rules, plan | addition) or next(over, None)
        if obstacle is None and benefit.layer not in (plan.outputs if benefit.widens == "output" else plan.computing):
            plan |= addition
            names[benefit.widens].append(lists.list_name(network, benefit.layer))
        ranking.append(
            identify(benefit.layer)
            | {"widens": benefit.widens, "evidence": benefit.evidence, "reason": benefit.reason}
            | {"benefit_share": benefit.amount / total_benefit, "chosen": obstacle is None, "obstacle": obstacle}
            | {"mac_share": budgets[0].spent(given | addition) - budgets[0].spent(given)}
        )
    outputs = lists.safe_names(network, plan, first=names["output"])
    return Suggestion(
        make_frame(COLUMNS, ranking), outputs, tuple(names["weights"]), cost_of(run, plan, times),
        followers=tuple(name for name in outputs if name not in names["output"]),
        needs_8_bits=network.is_16_bit_throughout or network.tensor_bits == 32,
    )  # fmt: skip


def _mac_budget(run: Run, budget: float) -> _Budget:
    if not 0 <= budget <= 1:
        raise CannotAnswerError(f"The budget is a share of the MACs from 0 to 1, such as 0.3 or 30%, not {budget:g}.")
    if not (total_macs := sum(layer.macs or 0 for layer in run.network.layers)):
        raise CannotAnswerError(
            f"{run.network.name} gives no MACs to set a budget against. Add net.bin or the netLog file."
        )
    return _Budget("MACs", budget, lambda plan: macs_of(plan) / total_macs)


def _candidates(
    rules: Rules, found: list[Benefit], given: Plan, budget: _Budget
) -> tuple[list[tuple[Benefit, Plan]], float]:
    """The best for its cost first, each with all that it widens; and the sum of all benefits."""
    found = [
        benefit
        for benefit in found
        if rules.can_widen(benefit.layer)
        and benefit.layer.type not in (DATA, CONSTANT)
        and benefit.layer not in (given.outputs if benefit.widens == "output" else given.computing)
    ]
    # Relative to the best, so that a long network of like layers still has candidates.
    least = _LEAST_BENEFIT_SHARE * max((benefit.amount for benefit in found), default=0)
    best = sorted((own for own in found if own.amount >= least), key=lambda own: -own.amount)[:_MOST_CANDIDATES]
    plans = [rules.safe([own.layer]) if own.widens == "output" else rules.safe([], [own.layer]) for own in best]

    def worth(candidate: tuple[Benefit, Plan]) -> float:
        benefit, plan = candidate
        # An impact factor is a benefit for cost already.
        cost = 1 if benefit.evidence == SEARCH else budget.spent(given | plan) - budget.spent(given) + _COST_FLOOR
        return benefit.amount / cost

    return sorted(zip(best, plans, strict=True), key=worth, reverse=True), sum(benefit.amount for benefit in found)


def _unsafe(rules: Rules, plan: Plan) -> str | None:
    """A follower that no list can name is left to TIDL's own spreading, which may fall short or end in a barrier."""
    network = rules.network
    if failing_layers(network, plan, is_asymmetric=network.is_asymmetric):
        return "it widens a HardSigmoid, which fails in an asymmetric build"
    if not any(lists.flaw_in_name(network, layer) for layer in lists.members(network, plan)):
        return None
    has_barriers = (network.release_number or FIRST_WITH_BARRIERS) >= FIRST_WITH_BARRIERS
    result = rules.apply(lists.as_typed(lists.safe_names(network, plan)), barriers=has_barriers)
    return "it needs a neighbour that no list can name" if result.barriers or result.outputs != plan.outputs else None
