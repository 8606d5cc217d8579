"""The compiles that a search simulated, and the suggestion that is made of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tidl_logparse.knowledge.option_names import OUTPUT_LIST, WEIGHT_LIST, split_names
from tidl_logparse.precision import lists, suggestion
from tidl_logparse.precision.costs import Cost
from tidl_logparse.precision.suggestion import Budget, Suggestion, as_python, cost_for, exceeded, ranking_row
from tidl_logparse.precision.widening import Plan
from tidl_logparse.simulation.bench import Bench, Compiled
from tidl_logparse.simulation.frame_choice import SEEN, UNSEEN
from tidl_logparse.simulation.growth import Addition, Grower
from tidl_logparse.simulation.quantiser import Statistics
from tidl_logparse.simulation.recipe import Recipe
from tidl_logparse.simulation.scoring import Score
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.schema import Column, Row

TRIED = (
    Column("options", "text", "the compile's width, style and calibration, in words"),
    Column("wide_tensors", "integer", "the names in its output list"),
    Column("mac_share", "number", "the share of the MACs in 16 bits, from 0 to 1"),
    Column("extra_time_us", "number", "the estimated time over that of 8 bits"),
    Column("search_sqnr_db", "number", "the mean SQNR of the outputs' parts, on the frames that the search used"),
    Column("check_sqnr_db", "number", "the same on the other frames"),
    Column("mean_sqnr_db", "number", "the same on all frames"),
    Column("weakest_sqnr_db", "number", "the SQNR of the weakest part, on all frames"),
    Column("sqnr_db", "number", "the SQNR of all outputs together, on all frames"),
    Column("role", "text", "as built, suggested, tried, or over the budget"),
    Column("compile_options", "text", "the options to paste, as in `python_options`"),
)
LEAST_NOISE_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Trial:
    """A whole simulated compile."""

    bench: Bench
    budgets: list[Budget]
    recipe: Recipe
    plan: Plan
    statistics: Statistics
    score: Score
    additions: Sequence[Addition] = ()
    grower: Grower | None = None
    is_as_built: bool = False

    @classmethod
    def of(cls, bench: Bench, budgets: list[Budget], recipe: Recipe, compiled: Compiled) -> "Trial":
        score = bench.scorer.score(compiled.kernels, bench.frames)
        return cls(bench, budgets, recipe, compiled.quantiser.plan, compiled.statistics, score)

    @property
    def cost(self) -> Cost:
        return cost_for(self.bench.run, self.plan, self.budgets)

    @property
    def is_affordable(self) -> bool:
        return not exceeded(self.budgets, self.plan)

    @property
    def search_db(self) -> float:
        return self.score.of(SEEN).mean_db

    @property
    def check_db(self) -> float:
        return self.score.of(UNSEEN).mean_db


def as_suggestion(trials: Iterable[Trial], best: Trial, notes: Sequence[str]) -> Suggestion:
    bench = best.bench
    options, importer_options = ({}, {}) if best.is_as_built else _options(best.recipe, bench.recipe)
    outputs = tuple(split_names(best.recipe.outputs))
    chosen = (benefit.layer for addition in best.additions for benefit in addition.benefits)
    named = {lists.list_name(bench.run.network, layer) for layer in chosen}
    return Suggestion(
        ranking=make_frame(suggestion.COLUMNS, _ranking(best)),
        outputs=outputs,
        weights=tuple(split_names(best.recipe.weights)),
        cost=best.cost,
        options=options,
        importer_options=importer_options,
        followers=tuple(name for name in outputs if name not in named),
        needs_8_bits=best.recipe.bits == 8 and bench.recipe.bits != 8,
        sqnr_db=best.score.sqnr_db,
        tried=make_frame(TRIED, (_row(trial, _role(trial, best)) for trial in trials)),
        notes=tuple(notes),
    )


def _role(trial: Trial, best: Trial) -> str:
    if trial.is_as_built:
        return "as built"
    if trial.recipe == best.recipe and not best.is_as_built:
        return "suggested"
    return "tried" if trial.is_affordable else "over the budget"


def _options(recipe: Recipe, built: Recipe) -> tuple[dict[str, str | int], dict[str, str | int]]:
    """A list that the build has, and the recipe lacks, must be emptied."""
    replaced = [option for option, names in ((OUTPUT_LIST, built.outputs), (WEIGHT_LIST, built.weights)) if names]
    runtime, importer = lists.as_options(split_names(recipe.outputs), split_names(recipe.weights), replaced)
    return recipe.runtime_options() | runtime, recipe.importer_options() | importer


def _row(trial: Trial, role: str) -> Row:
    cost = trial.cost
    return {
        "options": str(trial.recipe),
        "wide_tensors": len(split_names(trial.recipe.outputs)),
        "mac_share": cost.mac_share,
        "extra_time_us": cost.extra_time_us,
        "search_sqnr_db": trial.search_db,
        "check_sqnr_db": trial.check_db,
        "mean_sqnr_db": trial.score.mean_db,
        "weakest_sqnr_db": trial.score.weakest_db,
        "sqnr_db": trial.score.sqnr_db,
        "role": role,
        "compile_options": None if trial.is_as_built else as_python(_options(trial.recipe, trial.bench.recipe)[0]),
    }


def _ranking(best: Trial) -> Iterator[Row]:
    if (grower := best.grower) is None:
        return
    whole = sum(benefit.amount for benefit in grower.benefits)
    for benefit in sorted(grower.benefits, key=lambda benefit: -benefit.amount):
        if benefit.amount > LEAST_NOISE_SHARE * whole or benefit.is_in(best.plan):
            addition = benefit.plan(grower.rules)
            obstacle = grower.obstacle(best.plan | addition, best.budgets) or "it gained too little"
            added_macs = best.budgets[0].spent(addition)
            yield ranking_row(benefit, whole, added_macs, None if benefit.is_in(best.plan) else obstacle)
