"""Grows the two 16-bit lists, from what each layer's errors do to the outputs.

The noises of separate errors add up, nearly, so a list can be valued without running it. The search then tries it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import dropwhile
from operator import or_
from typing import NamedTuple

from tidl_logparse.knowledge.layer_types import WITH_WEIGHTS
from tidl_logparse.network.layer import Layer
from tidl_logparse.precision.benefits import SIMULATION, Benefit
from tidl_logparse.precision.lists import flaw_in_name
from tidl_logparse.precision.suggestion import COST_FLOOR, Budget, exceeded, unsafe
from tidl_logparse.precision.widening import Plan, Rules
from tidl_logparse.simulation.blame import Error, Fault
from tidl_logparse.wording import share

_LONGEST_RUN = 4
_MOST_LAYERS = 150
_LEAST_GAIN = 0.002
"""As a share of the noise that is left."""


class Addition(NamedTuple):
    """A run of neighbours for the output list, or one layer for the weight list."""

    benefits: Sequence[Benefit]
    plan: Plan


def benefits_of(noises: Mapping[Error, float]) -> list[Benefit]:
    """In the network's order."""
    amounts: defaultdict[tuple[Layer, str], float] = defaultdict(float)
    for (step, fault), noise in noises.items():
        if layer := step.owner:
            is_of_weights = fault is Fault.ARITHMETIC and step.linear and layer.type in WITH_WEIGHTS
            amounts[layer, "weights" if is_of_weights else "output"] += noise
    whole = sum(amounts.values()) or 1
    found = []
    for (layer, widens), noise in sorted(amounts.items(), key=lambda item: item[0][0].key):
        what = "weights make" if widens == "weights" else "tensor makes"
        found.append(Benefit(layer, noise, SIMULATION, f"its 8-bit {what} {share(noise / whole)} of the noise", widens))
    return found


class Grower:
    def __init__(self, rules: Rules, benefits: list[Benefit], *, is_asymmetric: bool) -> None:
        self.rules, self.benefits, self.is_asymmetric = rules, benefits, is_asymmetric
        self._by_output = {benefit.layer: benefit.amount for benefit in benefits if benefit.widens == "output"}
        self._by_weights = {benefit.layer: benefit.amount for benefit in benefits if benefit.widens == "weights"}
        listable = (benefit for benefit in benefits if not flaw_in_name(rules.network, benefit.layer))
        largest = sorted(listable, key=lambda benefit: -benefit.amount)[:_MOST_LAYERS]
        singles = [Addition([benefit], benefit.plan(rules)) for benefit in benefits if benefit in largest]
        self.additions = [*singles, *_runs([single for single in singles if single.benefits[0].widens == "output"])]

    def grow(self, budgets: list[Budget]) -> list[Addition]:
        """Each time, the addition that removes the most noise for its cost."""
        chosen: list[Addition] = []
        waiting = self.additions
        while waiting := self._best_first(waiting, joined(chosen), budgets):
            chosen.append(waiting[0])
        return chosen

    def _best_first(self, additions: list[Addition], plan: Plan, budgets: list[Budget]) -> list[Addition]:
        left = sum(benefit.amount for benefit in self.benefits if not benefit.is_in(plan))
        spent = budgets[-1].spent
        already = spent(plan)

        def worth(addition: Addition) -> float:
            return self._gain(addition.plan, plan) / (spent(plan | addition.plan) - already + COST_FLOOR)

        useful = (addition for addition in additions if self._gain(addition.plan, plan) > _LEAST_GAIN * left)
        ranked = sorted(useful, key=worth, reverse=True)
        return list(dropwhile(lambda addition: self.obstacle(plan | addition.plan, budgets), ranked))

    def obstacle(self, plan: Plan, budgets: list[Budget]) -> str | None:
        return exceeded(budgets, plan) or unsafe(self.rules, plan, is_asymmetric=self.is_asymmetric)

    def _gain(self, addition: Plan, plan: Plan) -> float:
        of_outputs = sum(self._by_output.get(layer, 0) for layer in addition.outputs - plan.outputs)
        return of_outputs + sum(self._by_weights.get(layer, 0) for layer in addition.computing - plan.computing)


def joined(additions: Sequence[Addition]) -> Plan:
    return reduce(or_, (addition.plan for addition in additions), Plan())


def _runs(singles: Sequence[Addition]) -> Iterator[Addition]:
    """Neighbours share the cost of the layer between them."""
    for length in range(2, _LONGEST_RUN + 1):
        for start in range(len(singles) - length + 1):
            run = singles[start : start + length]
            yield Addition([single.benefits[0] for single in run], joined(run))
