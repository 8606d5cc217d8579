"""Which layers should be 16-bit, and the text that tells TIDL so."""

import re
from dataclasses import dataclass

import pandas as pd

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import CONVERTED_SUFFIX, DATA
from tidl_logparse.knowledge.option_names import DEFAULT_BUDGET, OUTPUT_LIST, WEIGHT_LIST
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.precision.benefits import SEARCH, Benefit, benefits
from tidl_logparse.precision.costs import Cost, cost_of, macs_of
from tidl_logparse.precision.wide_layers import asked_for
from tidl_logparse.precision.widening import Plan, Rules
from tidl_logparse.run import Run, build_of
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import identify
from tidl_logparse.tables.schema import LAYER_IDENTITY, Column, Row

COLUMNS = (
    *LAYER_IDENTITY,
    Column("widens", "text", "output or weights: the list that it belongs in"),
    Column("evidence", "text", "traces (measured), impact factors (TIDL's search) or risk signs (no measurement)"),
    Column("reason", "text", "what that evidence says of it"),
    Column("benefit_share", "number", "its share of all the benefit in that evidence, from 0 to 1"),
    Column("mac_share", "number", "the share of MACs that it would add to those in 16 bits, on its own"),
    Column("chosen", "boolean", "whether it is in the suggested lists"),
    Column("obstacle", "text", "why it is not"),
)
_LEAST_BENEFIT_SHARE = 0.02
_MOST_CANDIDATES = 200
_COST_FLOOR = 0.02
"""Added to each share of MACs, so that a trifling gain does not rank first for being almost free."""
_UNLISTABLE = re.compile(r'[\s,"\x00-\x1f\x7f-\x9f\ufffd]')


@dataclass(frozen=True, eq=False)
class Suggestion:
    """Made by `suggest`. The two lists begin with the names that the run's own lists already hold."""

    ranking: pd.DataFrame
    outputs: tuple[str, ...]
    weights: tuple[str, ...]
    cost: Cost

    @property
    def python_options(self) -> str:
        """Entries for the dictionary of compile options."""
        lists = self._lists(OUTPUT_LIST, WEIGHT_LIST)
        return "\n".join(f"'advanced_options:{key}': {names!r}," for key, names in lists)

    @property
    def import_config(self) -> str:
        """Lines for the stand-alone importer's config."""
        lists = self._lists("outputFeature16bitNamesList", "params16bitNamesList")
        return "\n".join(f'{key} = "{names}"' for key, names in lists)

    def _lists(self, *keys: str) -> list[tuple[str, str]]:
        return [(key, ", ".join(names)) for key, names in zip(keys, (self.outputs, self.weights), strict=True) if names]


def suggest(run: Run, errors: pd.DataFrame | None = None, budget: float = DEFAULT_BUDGET) -> Suggestion:
    """Rank layers by benefit for cost, and take them in turn while at most `budget` of the MACs is in 16 bits.

    `errors` comes from `compare_traces`. Without it the ranking rests on the search's impact factors or on risk signs.
    """
    if not 0 <= budget <= 1:
        raise CannotAnswerError(f"The budget is a share of the MACs from 0 to 1, such as 0.3 or 30%, not {budget:g}.")
    build = build_of(run)
    rules = Rules(build.network)
    total_macs = sum(layer.macs or 0 for layer in build.network.layers)
    if not total_macs:
        raise CannotAnswerError(f"{build.network.name} gives no MACs to set a budget against. Add the netLog file.")
    plan = rules.plan(asked_for(build, "output"), asked_for(build, "weights"))
    names = {
        widens: [own.name for own in build.requests if own.widens == widens and own.status != "ignored"]
        for widens in ("output", "weights")
    }
    ranking = []
    for row, addition in _rank(rules, benefits(build.network, errors), plan, total_macs):
        if row["obstacle"] is None and macs_of(plan | addition) > budget * total_macs:
            row["obstacle"] = "over the budget"
        if row["obstacle"] is None:
            plan |= addition
            names[row["widens"]].append(row["name"].removesuffix(CONVERTED_SUFFIX))
        ranking.append({**row, "chosen": row["obstacle"] is None})
    cost = cost_of(build, plan)
    return Suggestion(make_frame(COLUMNS, ranking), tuple(names["output"]), tuple(names["weights"]), cost)


def _rank(rules: Rules, found: list[Benefit], given: Plan, total_macs: int) -> list[tuple[Row, Plan]]:
    found = [
        benefit
        for benefit in found
        if rules.can_widen(benefit.layer)
        and benefit.layer.type != DATA
        and benefit.layer not in (given.outputs if benefit.widens == "output" else given.computing)
    ]
    total_benefit = sum(benefit.amount for benefit in found)
    # Relative to the best, so that a long network of like layers still has candidates.
    least = _LEAST_BENEFIT_SHARE * max((benefit.amount for benefit in found), default=0)
    ranked = []
    for benefit in sorted((own for own in found if own.amount >= least), key=lambda own: -own.amount)[
        :_MOST_CANDIDATES
    ]:
        layer = benefit.layer
        plan = rules.plan([layer]) if benefit.widens == "output" else rules.plan(weights=[layer])
        mac_share = (macs_of(given | plan) - macs_of(given)) / total_macs
        # An impact factor is a benefit for cost already.
        worth = benefit.amount if benefit.evidence == SEARCH else benefit.amount / (mac_share + _COST_FLOOR)
        row = {**identify(layer), "widens": benefit.widens, "evidence": benefit.evidence, "reason": benefit.reason}
        row |= {"mac_share": mac_share, "benefit_share": benefit.amount / total_benefit}
        ranked.append((worth, {**row, "obstacle": _flaw_in_name(rules.network, layer)}, plan))
    return [(row, plan) for _, row, plan in sorted(ranked, key=lambda candidate: -candidate[0])]


def _flaw_in_name(network: Network, layer: Layer) -> str | None:
    if not layer.name:
        return "it has no name"
    if layer.name_may_be_cut:
        return "its name may be cut; layer_info.txt has it whole"
    if _UNLISTABLE.search(layer.name):
        return "a list cannot hold its name"
    if network.named(layer.name.removesuffix(CONVERTED_SUFFIX), as_listed=True) != [layer]:
        return "its name means another layer too"
    return None
