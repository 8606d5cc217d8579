"""Which layers should be 16-bit, and the text that tells TIDL so."""

import re
from dataclasses import dataclass

import pandas as pd

from tidl_logparse.analysis.benefits import SEARCH, Benefit, benefits
from tidl_logparse.analysis.costs import Cost, cost_of, macs_of
from tidl_logparse.analysis.reasons import asked_for
from tidl_logparse.analysis.widening import Plan, Rules
from tidl_logparse.knowledge.layer_types import CONVERTED_SUFFIX, DATA
from tidl_logparse.knowledge.settings import DEFAULT_BUDGET, OUTPUT_LIST, WEIGHT_LIST
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.schema import LAYERS, Column, Row

COLUMNS = (
    *(it for it in LAYERS.columns if it.name in ("subgraph", "layer", "layer_type", "name", "data_id")),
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
        raise ValueError(f"the budget is a share of the MACs, from 0 to 1, as in 0.3 for 30%; got {budget:g}")
    rules = Rules(run)
    total_macs = sum(row["macs"] or 0 for row in rules.links.rows)
    if not total_macs:
        raise ValueError(f"{run.overview.name} gives no MACs to set a budget against; a netLog has them")
    lists = {widens: asked_for(run, rules, widens) for widens in ("output", "weights")}
    plan = rules.plan(lists["output"], lists["weights"])
    names = {widens: _own_names(run, widens) for widens in lists}
    ranking = []
    for row, addition in _rank(rules, benefits(run, rules.links, errors), plan, total_macs):
        if row["obstacle"] is None and macs_of(rules, plan | addition) > budget * total_macs:
            row["obstacle"] = "over the budget"
        if row["obstacle"] is None:
            plan |= addition
            names[row["widens"]].append(row["name"].removesuffix(CONVERTED_SUFFIX))
        ranking.append({**row, "chosen": row["obstacle"] is None})
    cost = cost_of(run, rules, plan)
    return Suggestion(make_frame(COLUMNS, ranking), tuple(names["output"]), tuple(names["weights"]), cost)


def _own_names(run: Run, widens: str) -> list[str]:
    requests = run.requests
    return list(requests["name"][(requests["widens"] == widens) & (requests["status"] != "ignored")])


def _rank(rules: Rules, found: list[Benefit], given: Plan, total_macs: int) -> list[tuple[Row, Plan]]:
    rows = rules.links.rows
    found = [
        it
        for it in found
        if rules.can_widen[it.at]
        and rows[it.at]["layer_type"] != DATA
        and it.at not in (given.outputs if it.widens == "output" else given.computing)
    ]
    total_benefit = sum(it.amount for it in found)
    # Relative to the best, so that a long network of like layers still has candidates.
    least = _LEAST_BENEFIT_SHARE * max((it.amount for it in found), default=0)
    ranked = []
    for it in sorted((it for it in found if it.amount >= least), key=lambda it: -it.amount)[:_MOST_CANDIDATES]:
        plan = rules.plan([it.at]) if it.widens == "output" else rules.plan(weights=[it.at])
        mac_share = (macs_of(rules, given | plan) - macs_of(rules, given)) / total_macs
        # An impact factor is a benefit for cost already.
        worth = it.amount if it.evidence == SEARCH else it.amount / (mac_share + _COST_FLOOR)
        row = {**rows[it.at], "widens": it.widens, "evidence": it.evidence, "reason": it.reason, "mac_share": mac_share}
        row |= {"benefit_share": it.amount / total_benefit, "obstacle": _flaw_in_name(rules, it.at)}
        ranked.append((worth, row, plan))
    return [(row, plan) for _, row, plan in sorted(ranked, key=lambda it: -it[0])]


def _flaw_in_name(rules: Rules, at: int) -> str | None:
    layer = rules.links.rows[at]
    if not layer["name"]:
        return "it has no name"
    if layer["name_may_be_cut"]:
        return "its name may be cut; layer_info.txt has it whole"
    if _UNLISTABLE.search(layer["name"]):
        return "a list cannot hold its name"
    if rules.links.producers_of(layer["name"].removesuffix(CONVERTED_SUFFIX), as_listed=True) != [at]:
        return "its name means another layer too"
    return None
