"""A suggestion, its budgets, and the lists that can be ranked without a simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import CONSTANT, DATA
from tidl_logparse.network.timing import how_to_get_times
from tidl_logparse.precision import lists
from tidl_logparse.precision.benefits import SEARCH, Benefit, benefits
from tidl_logparse.precision.costs import Cost, cost_of, estimated_times, macs_of, rough_times
from tidl_logparse.precision.wide_layers import asked_for
from tidl_logparse.precision.widening import FIRST_WITH_BARRIERS, Plan, Rules, failures
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import identify
from tidl_logparse.tables.schema import LAYER_IDENTITY, Column, Row

COLUMNS = (
    *LAYER_IDENTITY,
    Column("widens", "text", "output or weights: the list that the layer belongs in"),
    Column("evidence", "text", "simulation, traces, impact factors (TIDL's search) or risk signs (no measurement)"),
    Column("reason", "text", "what that evidence says of the layer"),
    Column("benefit_share", "number", "the layer's share of all the benefit in that evidence, from 0 to 1"),
    Column("mac_share", "number", "the share of MACs that the layer and its followers would add to those in 16 bits"),
    Column("chosen", "boolean", "whether the suggested lists widen the layer, also as a follower of another"),
    Column("obstacle", "text", "why the layer was not chosen"),
)
_LEAST_BENEFIT_SHARE = 0.02
_MOST_CANDIDATES = 200
COST_FLOOR = 0.02
"""Added to each share of the cost, so that a trifling gain does not rank first for being almost free."""


@dataclass(frozen=True, eq=False)
class Suggestion:
    """Made by `suggest`. Lists that were not tried begin with the names that the run's own lists already hold."""

    ranking: pd.DataFrame
    outputs: tuple[str, ...]
    weights: tuple[str, ...]
    cost: Cost
    options: dict[str, str | int]
    """To merge into the compile options. Empty if nothing is better than the build."""
    importer_options: dict[str, str | int]
    followers: tuple[str, ...] = ()
    """The outputs that were not chosen, but are needed to make the list safe."""
    needs_8_bits: bool = False
    """Whether the run is no 8-bit build, in which alone the lists mean anything."""
    sqnr_db: float | None = None
    """Simulated, over all frames."""
    tried: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    @property
    def python_options(self) -> str:
        """`options`, as text to paste."""
        return as_python(self.options)

    @property
    def import_config(self) -> str:
        """Lines for the stand-alone importer's config."""
        quoted = {
            key: f'"{value}"' if isinstance(value, str) else value for key, value in self.importer_options.items()
        }
        return "\n".join(f"{key} = {value}" for key, value in quoted.items())


def as_python(options: dict[str, str | int]) -> str:
    return "\n".join(f"{key!r}: {value!r}," for key, value in options.items())


class Budget(NamedTuple):
    what: str
    limit: float
    spent: Callable[[Plan], float]


def budgets_for(run: Run, macs: float, time: float | None) -> list[Budget]:
    """That of the MACs, and that of the time if there is one."""
    budgets = [_mac_budget(run, macs)]
    if time is not None:
        if not time >= 0:
            raise CannotAnswerError(f"The time budget is a growth such as 0.1 or 10%, not {time:g}.")
        if (times := estimated_times(run) or rough_times(run)) is None:
            cure = f"{how_to_get_times(run.network)} Or give --soc for a rough time."
            raise CannotAnswerError(f"A time budget needs each layer's time. {cure}")
        base_us = sum(times.narrow.values())
        budgets.append(Budget("time", time, lambda plan: times.extra_us(plan) / base_us))
    return budgets


def exceeded(budgets: list[Budget], plan: Plan) -> str | None:
    return next((f"over the budget of {budget.what}" for budget in budgets if budget.spent(plan) > budget.limit), None)


def cost_for(run: Run, plan: Plan, budgets: list[Budget]) -> Cost:
    """A time budget is kept by the rough times, where no file gives TI's."""
    return cost_of(run, plan, estimated_times(run) or (rough_times(run) if len(budgets) > 1 else None))


def suggest_untried(run: Run, errors: pd.DataFrame | None, budgets: list[Budget]) -> Suggestion:
    """Rank layers by benefit for cost, and take them in turn while the lists stay within the budgets."""
    network, rules = run.network, Rules(run.network)
    plan = given = rules.safe(asked_for(run, "output"), asked_for(run, "weights"))
    names: dict[str, list[str]] = {"output": [], "weights": []}
    for request in run.listed_names:
        if request.widens and request.status != "ignored":
            names[request.widens].append(request.name)
    candidates, total_benefit = _candidates(rules, benefits(network, errors), given, budgets[-1])
    ranking = []
    for benefit, addition in candidates:
        obstacle = (
            lists.flaw_in_name(network, benefit.layer)
            or unsafe(rules, plan | addition, is_asymmetric=network.is_asymmetric)
            or exceeded(budgets, plan | addition)
        )
        if obstacle is None and not benefit.is_in(plan):
            plan |= addition
            names[benefit.widens].append(lists.list_name(network, benefit.layer))
        added_macs = budgets[0].spent(given | addition) - budgets[0].spent(given)
        ranking.append(ranking_row(benefit, total_benefit, added_macs, obstacle))
    outputs, weights = lists.safe_names(network, plan, first=names["output"]), tuple(names["weights"])
    needs_8_bits = network.is_16_bit_throughout or network.tensor_bits == 32
    options, importer_options = lists.as_options(outputs, weights)
    if needs_8_bits:
        options = {"tensor_bits": 8, **options}
        importer_options = {"numParamBits": 8, "numFeatureBits": 8, **importer_options}
    return Suggestion(
        make_frame(COLUMNS, ranking), outputs, weights, cost_for(run, plan, budgets), options, importer_options,
        followers=tuple(name for name in outputs if name not in names["output"]),
        needs_8_bits=needs_8_bits,
    )  # fmt: skip


def ranking_row(benefit: Benefit, total_benefit: float, mac_share: float, obstacle: str | None) -> Row:
    return identify(benefit.layer) | {
        "widens": benefit.widens,
        "evidence": benefit.evidence,
        "reason": benefit.reason,
        "benefit_share": benefit.amount / total_benefit,
        "mac_share": mac_share,
        "chosen": obstacle is None,
        "obstacle": obstacle,
    }


def _mac_budget(run: Run, budget: float) -> Budget:
    if not 0 <= budget <= 1:
        raise CannotAnswerError(f"The budget is a share of the MACs from 0 to 1, such as 0.3 or 30%, not {budget:g}.")
    if not (total_macs := sum(layer.macs or 0 for layer in run.network.layers)):
        raise CannotAnswerError(
            f"{run.network.name} gives no MACs to set a budget against. Add net.bin or the netLog file."
        )
    return Budget("MACs", budget, lambda plan: macs_of(plan) / total_macs)


def _candidates(
    rules: Rules, found: list[Benefit], given: Plan, budget: Budget
) -> tuple[list[tuple[Benefit, Plan]], float]:
    """The best for its cost first, each with all that it widens; and the sum of all benefits."""
    found = [
        benefit
        for benefit in found
        if rules.can_widen(benefit.layer) and benefit.layer.type not in (DATA, CONSTANT) and not benefit.is_in(given)
    ]
    # Relative to the best, so that a long network of like layers still has candidates.
    least = _LEAST_BENEFIT_SHARE * max((benefit.amount for benefit in found), default=0)
    worthwhile = (benefit for benefit in found if benefit.amount >= least)
    best = sorted(worthwhile, key=lambda benefit: -benefit.amount)[:_MOST_CANDIDATES]
    plans = [benefit.plan(rules) for benefit in best]

    def worth(candidate: tuple[Benefit, Plan]) -> float:
        benefit, plan = candidate
        # An impact factor is a benefit for cost already.
        cost = 1 if benefit.evidence == SEARCH else budget.spent(given | plan) - budget.spent(given) + COST_FLOOR
        return benefit.amount / cost

    return sorted(zip(best, plans, strict=True), key=worth, reverse=True), sum(benefit.amount for benefit in found)


def unsafe(rules: Rules, plan: Plan, *, is_asymmetric: bool) -> str | None:
    """A follower that no list can name is left to TIDL's own spreading, which may fall short or end in a barrier."""
    network = rules.network
    if failure := next(failures(network, plan, is_asymmetric=is_asymmetric), None):
        return f"TIDL fails on {failure.what}"
    if not any(lists.flaw_in_name(network, layer) for layer in lists.members(network, plan)):
        return None
    has_barriers = (network.release_number or FIRST_WITH_BARRIERS) >= FIRST_WITH_BARRIERS
    result = rules.apply(lists.as_typed(lists.safe_names(network, plan)), barriers=has_barriers)
    return "it needs a neighbour that no list can name" if result.barriers or result.outputs != plan.outputs else None


def worth_choosing(tried: pd.DataFrame) -> pd.DataFrame:
    """The trials that beat all cheaper ones, with the build and the suggestion; the cheapest first."""
    by_cost = tried.sort_values(["mac_share", "search_sqnr_db"], ascending=[True, False], kind="stable")
    is_best_so_far = by_cost["search_sqnr_db"] == by_cost["search_sqnr_db"].cummax()
    return by_cost[is_best_so_far | by_cost["role"].isin(["as built", "suggested"])]
