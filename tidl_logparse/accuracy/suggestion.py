"""A suggestion, and the lists that can be ranked without a simulation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from tidl_logparse.accuracy.costs import Budgets, Cost
from tidl_logparse.accuracy.culprits import in_errors
from tidl_logparse.accuracy.list_search import (
    IMPACT_FACTORS,
    RANKING,
    TRACES,
    Addition,
    Benefit,
    ListSearch,
    addition_of,
    joined,
)
from tidl_logparse.accuracy.options import as_python, list_options
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import CONSTANT, DATA
from tidl_logparse.network.name_lists import list_name, lists_for
from tidl_logparse.network.network import Network
from tidl_logparse.network.widening import Widener
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import make_frame

if TYPE_CHECKING:
    from tidl_logparse.accuracy.tasks import Agreement

_MIN_SHARE_OF_THE_BEST = 0.02
"""A list that is not tried takes no layer whose benefit is smaller."""


@dataclass(frozen=True, eq=False, repr=False)
class Suggestion:
    """Made by `suggest`. Lists that were not tried keep the names that the run's own lists already hold."""

    run: Run
    budgets: Budgets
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
    """The simulated SQNR, over all frames."""
    tried: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    judged: "Agreement | None" = None
    causes: pd.DataFrame | None = None
    """The culprits of the build."""

    @property
    def agreement(self) -> float | None:
        return self.judged and self.judged.share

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

    def __repr__(self) -> str:
        return f"<Suggestion {self.run.network.name}: {self.options or 'keep the build'}>"

    def _repr_html_(self) -> str:
        from tidl_logparse.report.templating import notebook_html
        from tidl_logparse.views.suggestion import advice

        return notebook_html(advice(self))


def followers(network: Network, outputs: Sequence[str], additions: Sequence[Addition]) -> tuple[str, ...]:
    chosen = {list_name(network, benefit.layer) for addition in additions for benefit in addition.benefits}
    return tuple(name for name in outputs if name not in chosen)


def suggest_untried(run: Run, errors: pd.DataFrame | None, budgets: Budgets) -> Suggestion:
    """Extends the run's own lists, by the errors of traces or by the result of TIDL's own search."""
    network, widener = run.network, Widener(run.network)
    asked = (Benefit(name.layer, 0, "", "", name.widens) for name in run.listed_names if name.layer and name.widens)
    given = [addition_of(widener, benefit) for benefit in asked]
    benefits = _worthwhile(_benefits(network, errors), widener, given)
    search = ListSearch(widener, benefits, network.style, given)
    additions = search.grow(budgets)
    wide = joined(additions)
    outputs, weights = lists_for(network, wide)
    ranking = make_frame(RANKING, search.ranking(wide, budgets))
    options, importer_options = list_options(outputs, weights)
    found = Suggestion(
        run,
        budgets,
        ranking,
        outputs,
        weights,
        budgets.cost(wide),
        options,
        importer_options,
        followers(network, outputs, additions),
    )
    if network.tensor_bits not in (16, 32):
        return found
    importer_options = {"numParamBits": 8, "numFeatureBits": 8, **importer_options}
    return replace(found, options={"tensor_bits": 8, **options}, importer_options=importer_options, needs_8_bits=True)


def _benefits(network: Network, errors: pd.DataFrame | None) -> list[Benefit]:
    if errors is not None:
        curable = (culprit for culprit in in_errors(network, errors) if culprit.cause != "clipping")
        return [Benefit(culprit.layer, culprit.noise, TRACES, culprit.reason) for culprit in curable]
    if all(layer.impact_factor is None for layer in network.layers):
        raise CannotAnswerError(
            f"Nothing in {network.name} measures which layers lose accuracy. Give the ONNX model and --frames, "
            "or the dumps of a float and a fixed-point inference with --traces."
        )
    # An impact factor is a gain over a cost, and the list's search divides by the cost itself.
    return [
        Benefit(layer, factor * (layer.macs or 1), IMPACT_FACTORS, f"impact factor {factor:.3g}")
        for layer in network.layers
        if (factor := layer.impact_factor or 0) > 0
    ]


def _worthwhile(benefits: list[Benefit], widener: Widener, given: Sequence[Addition]) -> list[Benefit]:
    """Those that a list can bring, and that are not trifling beside the best."""
    wide = joined(given)
    possible = [
        benefit
        for benefit in benefits
        if widener.can_widen(benefit.layer) and benefit.layer.type not in (DATA, CONSTANT) and not benefit.is_in(wide)
    ]
    least = _MIN_SHARE_OF_THE_BEST * max((benefit.amount for benefit in possible), default=0)
    return [benefit for benefit in possible if benefit.amount >= least]


def worth_choosing(tried: pd.DataFrame) -> pd.DataFrame:
    """The trials that beat all cheaper ones, with the build and the suggestion; the cheapest first."""
    by_cost = tried.sort_values(["mac_share", "search_sqnr_db"], ascending=[True, False], kind="stable")
    is_best_so_far = by_cost["search_sqnr_db"] == by_cost["search_sqnr_db"].cummax()
    return by_cost[is_best_so_far | by_cost["role"].isin(["as built", "suggested"])]
