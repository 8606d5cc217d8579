"""Grows the two 16-bit lists from what each layer would gain, whatever the evidence for that gain.

The noises of separate errors add up, nearly, so a list can be valued without running it.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import dropwhile
from operator import or_
from typing import NamedTuple

from tidl_logparse.accuracy.costs import Budgets
from tidl_logparse.knowledge.option_names import Style
from tidl_logparse.network.harms import harms
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.name_lists import as_typed, flaw_in_name, members, safe_names
from tidl_logparse.network.proven import unproven
from tidl_logparse.network.widening import FIRST_WITH_BARRIERS, WideLayers, Widener
from tidl_logparse.tables.layer_rows import identify
from tidl_logparse.tables.schema import LAYER_IDENTITY, Column, Row

RANKING = (
    *LAYER_IDENTITY,
    Column("widens", "text", "output or weights: the list that the layer belongs in"),
    Column("evidence", "text", "simulation, traces, or impact factors (of TIDL's own search)"),
    Column("reason", "text", "what that evidence says of the layer"),
    Column("benefit_share", "number", "the layer's share of all the benefit in that evidence, from 0 to 1"),
    Column("mac_share", "number", "the share of MACs that the layer and its followers would add to those in 16 bits"),
    Column("chosen", "boolean", "whether the suggested lists widen the layer, also as a follower of another"),
    Column("obstacle", "text", "why the layer was not chosen"),
)
SIMULATION, TRACES, IMPACT_FACTORS = "simulation", "traces", "impact factors"
MIN_BENEFIT_SHARE = 0.01
"""A layer with less of all the benefit is not worth a row of the ranking."""
_COST_FLOOR = 0.02
"""Added to each share of the cost, so that a trifling gain does not rank first for being almost free."""
_MAX_NEIGHBOURS = 4
_MAX_CANDIDATES = 150
_MIN_GAIN = 0.002
"""As a share of the noise that is left."""


class Benefit(NamedTuple):
    """What speaks for making a layer's output or its weights 16-bit."""

    layer: Layer
    amount: float
    evidence: str
    reason: str
    widens: str = "output"

    def is_in(self, wide: WideLayers) -> bool:
        return self.layer in (wide.outputs if self.widens == "output" else wide.computing)


class Addition(NamedTuple):
    """A run of neighbours for the output list, or one layer for the weight list, with all that it widens."""

    benefits: Sequence[Benefit]
    wide: WideLayers


def joined(additions: Sequence[Addition]) -> WideLayers:
    return reduce(or_, (addition.wide for addition in additions), WideLayers())


class ListSearch:
    def __init__(self, widener: Widener, benefits: list[Benefit], style: Style, given: Sequence[Addition] = ()) -> None:
        """Every list starts with the additions in `given`."""
        benefits = sorted(benefits, key=lambda benefit: benefit.layer.key)
        self.widener, self.network, self.benefits = widener, widener.network, benefits
        self.style, self.given = style, given
        self._by_output = {benefit.layer: benefit.amount for benefit in benefits if benefit.widens == "output"}
        self._by_weights = {benefit.layer: benefit.amount for benefit in benefits if benefit.widens == "weights"}
        listable = (benefit for benefit in benefits if not flaw_in_name(self.network, benefit.layer))
        largest = set(sorted(listable, key=lambda benefit: -benefit.amount)[:_MAX_CANDIDATES])
        singles = [addition_of(widener, benefit) for benefit in benefits if benefit in largest]
        self._candidates = [*singles, *_runs([single for single in singles if single.benefits[0].widens == "output"])]

    def grow(self, budgets: Budgets) -> list[Addition]:
        """Each time, takes the addition that removes the most noise for its cost."""
        chosen, waiting = list(self.given), self._candidates
        while waiting := self._best_first(waiting, joined(chosen), budgets):
            chosen.append(waiting[0])
        return chosen

    def first_layers(self, budgets: Budgets) -> list[Addition]:
        """As many of the network's first layers as a list can widen. Such a list has only one end to add errors."""
        chosen, wide = [], WideLayers()
        for layer in self.network.layers:
            if layer.computes and layer not in wide.outputs and not flaw_in_name(self.network, layer):
                addition = addition_of(self.widener, Benefit(layer, 0, SIMULATION, "it is among the first layers"))
                if budgets.exceeded(wide | addition.wide):
                    break
                if not self.obstacle(wide | addition.wide, budgets):
                    chosen.append(addition)
                    wide |= addition.wide
        return chosen

    def _best_first(self, additions: list[Addition], wide: WideLayers, budgets: Budgets) -> list[Addition]:
        left = sum(benefit.amount for benefit in self.benefits if not benefit.is_in(wide))
        spent = budgets.spent(wide)

        def worth(addition: Addition) -> float:
            return self._gain(addition.wide, wide) / (budgets.spent(wide | addition.wide) - spent + _COST_FLOOR)

        useful = (addition for addition in additions if self._gain(addition.wide, wide) > _MIN_GAIN * left)
        ranked = sorted(useful, key=worth, reverse=True)
        return list(dropwhile(lambda addition: self.obstacle(wide | addition.wide, budgets), ranked))

    def _gain(self, addition: WideLayers, wide: WideLayers) -> float:
        of_outputs = sum(self._by_output.get(layer, 0) for layer in addition.outputs - wide.outputs)
        return of_outputs + sum(self._by_weights.get(layer, 0) for layer in addition.computing - wide.computing)

    def obstacle(self, wide: WideLayers, budgets: Budgets) -> str | None:
        """Why no list may widen just these layers."""
        network = self.network
        if over := budgets.exceeded(wide):
            return over
        if found := harms(network, wide, self.style):
            return found[0].message
        if unknown := unproven(network, wide, self.style, among=wide.computing):
            return f"no recorded build shows that this works: {unknown[0]}"
        if not any(flaw_in_name(network, layer) for layer in members(network, wide)):
            return None
        # A follower that no list can name is left to TIDL's own spreading, which may fall short or end in a barrier.
        has_barriers = (network.release_number or FIRST_WITH_BARRIERS) >= FIRST_WITH_BARRIERS
        result = self.widener.apply(as_typed(safe_names(network, wide)), barriers=has_barriers)
        is_whole = not result.barriers and result.outputs == wide.outputs
        return None if is_whole else "it needs a neighbour that no list can name"

    def ranking(self, wide: WideLayers, budgets: Budgets) -> Iterator[Row]:
        """The layers that matter, the largest benefit first, and why `wide` lacks each of those that it lacks."""
        whole, given = sum(benefit.amount for benefit in self.benefits), joined(self.given)
        for benefit in sorted(self.benefits, key=lambda benefit: -benefit.amount):
            if benefit.amount <= MIN_BENEFIT_SHARE * whole and not benefit.is_in(wide):
                continue
            own = addition_of(self.widener, benefit).wide
            obstacle = flaw_in_name(self.network, benefit.layer) or self.obstacle(wide | own, budgets)
            yield identify(benefit.layer) | {
                "widens": benefit.widens,
                "evidence": benefit.evidence,
                "reason": benefit.reason,
                "benefit_share": benefit.amount / whole,
                "mac_share": budgets.mac_share(given | own) - budgets.mac_share(given) or budgets.mac_share(own),
                "chosen": benefit.is_in(wide),
                "obstacle": None if benefit.is_in(wide) else obstacle or "it gained too little",
            }


def addition_of(widener: Widener, benefit: Benefit) -> Addition:
    layers = [benefit.layer]
    return Addition([benefit], widener.safe(layers) if benefit.widens == "output" else widener.safe([], layers))


def _runs(singles: Sequence[Addition]) -> Iterator[Addition]:
    """Neighbours share the cost of the layer between them."""
    for length in range(2, _MAX_NEIGHBOURS + 1):
        for start in range(len(singles) - length + 1):
            run = singles[start : start + length]
            yield Addition([single.benefits[0] for single in run], joined(run))
