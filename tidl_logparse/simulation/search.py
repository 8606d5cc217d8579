"""Tries compile options, and then 16-bit lists. Only half of the frames decide; the other half check the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import (
    ASYMMETRIC_STYLE,
    DEFAULT_STYLE,
    OUTPUT_LIST,
    POWER_OF_TWO_STYLE,
    WEIGHT_LIST,
    split_names,
)
from tidl_logparse.precision import lists, suggestion
from tidl_logparse.precision.costs import macs_of
from tidl_logparse.precision.suggestion import Budget, Suggestion, as_python, cost_for, exceeded, ranking_row
from tidl_logparse.precision.widening import Plan
from tidl_logparse.simulation import trust
from tidl_logparse.simulation.bench import SEEN, UNSEEN, Bench, Score
from tidl_logparse.simulation.blame import Fault, blame, probe_count
from tidl_logparse.simulation.growth import Addition, Grower, benefits_of, joined
from tidl_logparse.simulation.quantiser import Statistics
from tidl_logparse.simulation.recipe import ACCURACY_LEVELS, Calibrate, Recipe, as_the_runtime_keeps
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.schema import Column, Row
from tidl_logparse.wording import decibels, share

TRIED = (
    Column("options", "text", "the compile's width, style and calibration, in words"),
    Column("wide_tensors", "integer", "the names in its output list"),
    Column("mac_share", "number", "the share of the MACs in 16 bits, from 0 to 1"),
    Column("extra_time_us", "number", "the estimated time over that of 8 bits"),
    Column("search_sqnr_db", "number", "the outputs' SQNR on the frames that the search used"),
    Column("check_sqnr_db", "number", "the same on the other frames"),
    Column("sqnr_db", "number", "the same on all frames"),
    Column("role", "text", "as built, suggested, tried, or over the budget"),
    Column("compile_options", "text", "the options to paste, as in `python_options`"),
)
USABLE_DB = 15
"""Below this SQNR, a search says what else would help."""
_FIRST_WITH_LEVEL_2 = (11, 2)
"""The oldest release that is known to have it."""
_ITERATIONS, _OTHER_ITERATIONS = 5, (1, 20)
_LEAST_GAIN_DB = 0.1
_HOPELESS_DB = 10
"""Options that are this far behind the best get no lists."""
_LEAST_NOISE_SHARE = 0.01
_LARGER_BUDGETS = (0.5, 0.75)


@dataclass(frozen=True, eq=False)
class _Trial:
    """A whole simulated compile."""

    recipe: Recipe
    plan: Plan
    statistics: Statistics
    score: Score
    additions: Sequence[Addition] = ()
    grower: Grower | None = None

    @property
    def search_db(self) -> float:
        return self.score.of(SEEN).sqnr_db

    @property
    def check_db(self) -> float:
        return self.score.of(UNSEEN).sqnr_db


def search(bench: Bench, budgets: list[Budget]) -> Suggestion:
    if len(bench.frames) < 2:
        raise CannotAnswerError("A search needs at least 2 frames, since half of them are kept for the last check.")
    trust.refuse_another_model(bench)
    built, notes = None, []
    if bench.recipe.bits != 32:
        _, statistics, kernels = bench.as_built
        plan = _plan(bench, bench.recipe)
        built = _Trial(bench.recipe, plan, statistics, bench.score(kernels, bench.frames))
    is_miscalibrated = bool(flaws := trust.calibration_flaws(bench))
    for flaw in flaws.values():
        notes.append(f"First cure the calibration: {flaw}. The other figures are for a calibration on suitable frames.")
    if not trust.calibration_suits_the_frames(bench):
        bench.calibrate_on_the_frames()
        if not is_miscalibrated:
            notes.append("The calibration frames that were given do not suit the frames, so they were not used.")
    caveats = list(trust.notes(bench, calibrates_anew=True))
    trials = _Search(bench, budgets)
    best = trials.best_within_the_budgets()
    trials.look_beyond(best)
    if built and built.recipe.bits == 16 and exceeded(budgets, built.plan):
        notes.append(
            "The build is 16-bit throughout, which is over the budget. The suggestion trades accuracy for speed."
        )
    elif built and min(best.search_db - built.search_db, best.check_db - built.check_db) < _LEAST_GAIN_DB:
        best = built
        notes.append("The search's best trial does not beat the build on both halves of the frames, so keep the build.")
    if best.recipe.is_asymmetric and not (bench.recipe.is_asymmetric or bench.run.network.target.socs):
        notes.append("No file names the SoC. TDA4VM lacks the asymmetric style, so for that SoC give --soc TDA4VM.")
    notes += trials.ways_out(best)
    return trials.as_suggestion(best, built, [*notes, *caveats])


def _plan(bench: Bench, recipe: Recipe) -> Plan:
    if recipe.bits == 8:
        return bench.plan(recipe)
    layers = frozenset(filter(bench.rules.can_widen, bench.run.network.layers))
    return Plan(layers, layers)


class _Search:
    def __init__(self, bench: Bench, budgets: list[Budget]) -> None:
        self.bench, self.budgets, self.network = bench, budgets, bench.run.network
        self.trials: dict[Recipe, _Trial] = {}

    def best_within_the_budgets(self) -> _Trial:
        plain = sorted(map(self._try, self._plain_recipes()), key=lambda trial: trial.search_db)
        # Lists cure rounding and not clipping, so the best start is not always the best plain compile.
        starts = {(trial.recipe.is_asymmetric, trial.recipe.accuracy_level == 2): trial for trial in plain}
        for start in starts.values():
            if start.search_db > plain[-1].search_db - _HOPELESS_DB:
                self._grow(start)
        if (best := self._best()).additions:
            best = self._pruned(best)
        for iterations in _OTHER_ITERATIONS if best.recipe.calibrate & Calibrate.BIASES else ():
            other = self._try(replace(best.recipe, iterations=iterations), best.additions, best.grower)
            if other.search_db > best.search_db + _LEAST_GAIN_DB:
                best = other
        in_16_bits = (trial for trial in self._in_16_bits() if not exceeded(self.budgets, trial.plan))
        return max([best, *in_16_bits], key=lambda trial: trial.search_db)

    def look_beyond(self, best: _Trial) -> None:
        """So that the user can choose another budget."""
        macs = self.budgets[0]
        for limit in _LARGER_BUDGETS:
            if best.grower and limit > macs.limit:
                self._try_lists(best.recipe, best.grower.grow([macs._replace(limit=limit)]), best.grower)

    def _plain_recipes(self, bits: int = 8) -> Iterator[Recipe]:
        release = self.network.release_number or ()
        styles = [DEFAULT_STYLE, POWER_OF_TWO_STYLE]
        if self.network.can_be_asymmetric:
            styles.append(ASYMMETRIC_STYLE)
        has_level_2 = release >= _FIRST_WITH_LEVEL_2 or self.bench.recipe.accuracy_level == 2
        for style in styles:
            calibrations = [ACCURACY_LEVELS[level] for level in ((0, 1, 2) if has_level_2 else (0, 1))]
            if style == ASYMMETRIC_STYLE:
                calibrations = [as_the_runtime_keeps(calibrate) for calibrate in calibrations]
            elif style == DEFAULT_STYLE:
                calibrations.append(0)
            elif any(layer.is_depthwise for layer in self.network.layers):
                calibrations.append(ACCURACY_LEVELS[1] | Calibrate.DEPTHWISE_BY_CHANNEL)
            for calibrate in calibrations:
                iterations = _ITERATIONS if calibrate & Calibrate.BIASES else 1
                yield Recipe(bits, style, int(calibrate), iterations, self.bench.recipe.frames)

    def _in_16_bits(self) -> list[_Trial]:
        """The default style has headroom, and the highest level clips the least."""
        recipes = [recipe for recipe in self._plain_recipes(16) if recipe.style == DEFAULT_STYLE]
        return [self._try(recipe) for recipe in recipes if recipe.accuracy_level in (1, 2)]

    def _try(self, recipe: Recipe, additions: Sequence[Addition] = (), grower: Grower | None = None) -> _Trial:
        if recipe not in self.trials:
            self.bench.progress(f"trying {recipe}")
            _, statistics, kernels = self.bench.compile(recipe)
            score = self.bench.score(kernels, self.bench.frames)
            self.trials[recipe] = _Trial(recipe, _plan(self.bench, recipe), statistics, score, additions, grower)
        return self.trials[recipe]

    def _try_lists(self, recipe: Recipe, additions: Sequence[Addition], grower: Grower) -> _Trial:
        return self._try(self._with_lists(recipe, additions), additions, grower)

    def _with_lists(self, recipe: Recipe, additions: Sequence[Addition]) -> Recipe:
        outputs = lists.safe_names(self.network, joined(additions))
        widened = self.bench.rules.apply(lists.as_typed(outputs)).computing
        benefits = (benefit for addition in additions for benefit in addition.benefits)
        weights = (lists.list_name(self.network, benefit.layer) for benefit in benefits if benefit.layer not in widened)
        return replace(recipe, outputs=lists.as_typed(outputs), weights=lists.as_typed(dict.fromkeys(weights)))

    def _grow(self, start: _Trial) -> None:
        bench = self.bench
        kernels = bench.quantiser(start.recipe).kernels(Statistics(start.statistics.ranges))
        frames = bench.frames[SEEN][: probe_count(bench)]
        noises = blame(bench, kernels, frames, (Fault.ROUNDING, Fault.ARITHMETIC), _LEAST_NOISE_SHARE)
        grower = Grower(bench.rules, benefits_of(noises), is_asymmetric=start.recipe.is_asymmetric)
        self.trials[start.recipe] = replace(start, grower=grower)
        half = [budget._replace(limit=budget.limit / 2) for budget in self.budgets]
        for budgets in (half, self.budgets):
            self._try_lists(start.recipe, grower.grow(budgets), grower)

    def _pruned(self, trial: _Trial) -> _Trial:
        """Without the additions that gain nothing. Each is judged with the ranges that the whole list was given."""
        assert trial.grower
        kept, best_db = list(trial.additions), trial.search_db
        for addition in reversed(trial.additions):
            self.bench.progress(f"trying the lists without {addition.benefits[0].layer.name}")
            rest = [other for other in kept if other is not addition]
            kernels = self.bench.quantiser(self._with_lists(trial.recipe, rest)).kernels(trial.statistics)
            without_db = self.bench.score(kernels, self.bench.frames[SEEN]).sqnr_db
            if without_db > best_db - _LEAST_GAIN_DB:
                kept, best_db = rest, max(best_db, without_db)
        shorter = self._try_lists(trial.recipe, kept, trial.grower)
        return shorter if shorter.search_db > trial.search_db - 2 * _LEAST_GAIN_DB else trial

    def _best(self) -> _Trial:
        within = (trial for trial in self.trials.values() if not exceeded(self.budgets, trial.plan))
        return max(within, key=lambda trial: trial.search_db)

    def ways_out(self, best: _Trial) -> Iterator[str]:
        if best.score.sqnr_db >= USABLE_DB:
            return
        yield f"Within the budget the outputs keep only {decibels(best.score.sqnr_db)}, which is rarely enough."
        usable = [trial for trial in self.trials.values() if trial.score.sqnr_db >= USABLE_DB]
        if cheapest := min(usable, key=lambda trial: (macs_of(trial.plan), -trial.search_db), default=None):
            macs = share(self.budgets[0].spent(cheapest.plan))
            kept = decibels(cheapest.score.sqnr_db)
            yield f"With {macs} of the MACs in 16 bits ({cheapest.recipe}), the outputs keep {kept}."
        yield (
            "To stay in 8 bits, change the model: equalise the ranges of its channels, use ReLU in place of HardSwish "
            "or SiLU, or train it with quantisation (QAT)."
        )

    def as_suggestion(self, best: _Trial, built: _Trial | None, notes: Sequence[str]) -> Suggestion:
        rows = [self._row(built, "as built")] if built else []
        for trial in self.trials.values():
            role = "over the budget" if exceeded(self.budgets, trial.plan) else "tried"
            rows.append(self._row(trial, "suggested" if trial.recipe == best.recipe and best is not built else role))
        options, importer_options = ({}, {}) if best is built else self._options(best.recipe)
        outputs, weights = (tuple(split_names(names)) for names in (best.recipe.outputs, best.recipe.weights))
        chosen = [benefit for addition in best.additions for benefit in addition.benefits]
        named = {lists.list_name(self.network, benefit.layer) for benefit in chosen}
        return Suggestion(
            make_frame(suggestion.COLUMNS, self._ranking(best)), outputs, weights,
            cost_for(self.bench.run, best.plan, self.budgets), options, importer_options,
            followers=tuple(name for name in outputs if name not in named),
            needs_8_bits=self.bench.recipe.bits != best.recipe.bits == 8,
            sqnr_db=best.score.sqnr_db, tried=make_frame(TRIED, rows), notes=tuple(notes),
        )  # fmt: skip

    def _options(self, recipe: Recipe) -> tuple[dict[str, str | int], dict[str, str | int]]:
        """A list that the build has, and the recipe lacks, must be emptied."""
        built = self.bench.recipe
        replaced = [option for option, names in ((OUTPUT_LIST, built.outputs), (WEIGHT_LIST, built.weights)) if names]
        runtime, importer = lists.as_options(split_names(recipe.outputs), split_names(recipe.weights), replaced)
        return recipe.runtime_options() | runtime, recipe.importer_options() | importer

    def _row(self, trial: _Trial, role: str) -> Row:
        cost = cost_for(self.bench.run, trial.plan, self.budgets)
        return {
            "options": str(trial.recipe),
            "wide_tensors": len(split_names(trial.recipe.outputs)),
            "mac_share": cost.mac_share,
            "extra_time_us": cost.extra_time_us,
            "search_sqnr_db": trial.search_db,
            "check_sqnr_db": trial.check_db,
            "sqnr_db": trial.score.sqnr_db,
            "role": role,
            "compile_options": None if role == "as built" else as_python(self._options(trial.recipe)[0]),
        }

    def _ranking(self, best: _Trial) -> Iterator[Row]:
        if (grower := best.grower) is None:
            return
        whole = sum(benefit.amount for benefit in grower.benefits)
        for benefit in sorted(grower.benefits, key=lambda benefit: -benefit.amount):
            if benefit.amount > _LEAST_NOISE_SHARE * whole or benefit.is_in(best.plan):
                addition = benefit.plan(self.bench.rules)
                obstacle = grower.obstacle(best.plan | addition, self.budgets) or "it gained too little"
                added_macs = self.budgets[0].spent(addition)
                yield ranking_row(benefit, whole, added_macs, None if benefit.is_in(best.plan) else obstacle)
