"""Tries compile options, and then 16-bit lists. Only half of the frames decide; the other half check the result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import (
    ASYMMETRIC_STYLE,
    DEFAULT_STYLE,
    POWER_OF_TWO_STYLE,
)
from tidl_logparse.precision import lists
from tidl_logparse.precision.costs import macs_of
from tidl_logparse.precision.suggestion import Budget, Suggestion, exceeded
from tidl_logparse.simulation import trust
from tidl_logparse.simulation.bench import Bench, Compiled
from tidl_logparse.simulation.blame import Fault, blame, probe_count
from tidl_logparse.simulation.frame_choice import SEEN
from tidl_logparse.simulation.growth import Addition, Grower, benefits_of, joined
from tidl_logparse.simulation.quantiser import Statistics
from tidl_logparse.simulation.recipe import ACCURACY_LEVELS, Calibrate, Recipe, as_the_runtime_keeps
from tidl_logparse.simulation.trials import LEAST_NOISE_SHARE, Trial, as_suggestion
from tidl_logparse.wording import decibels, share

USABLE_DB = 15
"""Below this SQNR, a search says what else would help."""
_FIRST_WITH_LEVEL_2 = (11, 2)
"""The oldest release that is known to have it."""
_ITERATIONS, _OTHER_ITERATIONS = 5, (1, 20)
_LEAST_GAIN_DB = 0.1
_HOPELESS_DB = 10
"""Options that are this far behind the best get no lists."""
_LARGER_BUDGETS = (0.5, 0.75)


def search(bench: Bench, budgets: list[Budget]) -> Suggestion:
    if len(bench.frames) < 2:
        raise CannotAnswerError("A search needs at least 2 frames, since half of them are kept for the last check.")
    trust.refuse_another_model(bench)
    built, notes = None, []
    if bench.recipe.bits != 32:
        built = replace(_trial(bench, bench.recipe, bench.as_built), is_as_built=True)
    is_miscalibrated = bool(flaws := trust.calibration_flaws(bench))
    for flaw in flaws.values():
        notes.append(f"First cure the calibration: {flaw}. The other figures are for a calibration on suitable frames.")
    if not trust.calibration_suits_the_frames(bench):
        bench.choice = replace(bench.choice, given=[])
        if not is_miscalibrated:
            notes.append("The calibration frames that were given do not suit the frames, so they were not used.")
    caveats = list(trust.notes(bench, calibrates_anew=True))
    searcher = _Searcher(bench, budgets)
    best = searcher.best_within_the_budgets()
    searcher.look_beyond(best)
    if built and built.recipe.bits == 16 and exceeded(budgets, built.plan):
        notes.append(
            "The build is 16-bit throughout, which is over the budget. The suggestion trades accuracy for speed."
        )
    elif built and min(best.search_db - built.search_db, best.check_db - built.check_db) < _LEAST_GAIN_DB:
        best = built
        notes.append("The search's best trial does not beat the build on both halves of the frames, so keep the build.")
    if best.recipe.is_asymmetric and not (bench.recipe.is_asymmetric or bench.run.network.target.socs):
        notes.append("No file names the SoC. TDA4VM lacks the asymmetric style, so for that SoC give --soc TDA4VM.")
    notes += searcher.ways_out(best)
    tried = filter(None, (built, *searcher.trials.values()))
    return as_suggestion(bench, budgets, tried, best, [*notes, *caveats])


def _trial(bench: Bench, recipe: Recipe, compiled: Compiled) -> Trial:
    score = bench.scorer.score(compiled.kernels, bench.frames)
    return Trial(recipe, compiled.quantiser.plan, compiled.statistics, score)


class _Searcher:
    def __init__(self, bench: Bench, budgets: list[Budget]) -> None:
        self.bench, self.budgets, self.network = bench, budgets, bench.run.network
        self.trials: dict[Recipe, Trial] = {}

    def best_within_the_budgets(self) -> Trial:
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

    def look_beyond(self, best: Trial) -> None:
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

    def _in_16_bits(self) -> list[Trial]:
        """The default style has headroom, and the highest level clips the least."""
        recipes = [recipe for recipe in self._plain_recipes(16) if recipe.style == DEFAULT_STYLE]
        return [self._try(recipe) for recipe in recipes if recipe.accuracy_level in (1, 2)]

    def _try(self, recipe: Recipe, additions: Sequence[Addition] = (), grower: Grower | None = None) -> Trial:
        if recipe not in self.trials:
            self.bench.progress(f"trying {recipe}")
            trial = _trial(self.bench, recipe, self.bench.compile(recipe))
            self.trials[recipe] = replace(trial, additions=additions, grower=grower)
        return self.trials[recipe]

    def _try_lists(self, recipe: Recipe, additions: Sequence[Addition], grower: Grower) -> Trial:
        return self._try(self._with_lists(recipe, additions), additions, grower)

    def _with_lists(self, recipe: Recipe, additions: Sequence[Addition]) -> Recipe:
        outputs = lists.safe_names(self.network, joined(additions))
        widened = self.bench.rules.apply(lists.as_typed(outputs)).computing
        benefits = (benefit for addition in additions for benefit in addition.benefits)
        weights = (lists.list_name(self.network, benefit.layer) for benefit in benefits if benefit.layer not in widened)
        return replace(recipe, outputs=lists.as_typed(outputs), weights=lists.as_typed(dict.fromkeys(weights)))

    def _grow(self, start: Trial) -> None:
        bench = self.bench
        kernels = bench.quantiser(start.recipe).kernels(Statistics(start.statistics.ranges))
        frames = bench.frames[SEEN][: probe_count(bench)]
        # Over each part's present noise, a share of the noise is worth as many decibels in any part.
        present = start.score.of(SEEN).noise.sum(axis=0)
        noises = blame(bench, kernels, frames, present, (Fault.ROUNDING, Fault.ARITHMETIC), LEAST_NOISE_SHARE)
        grower = Grower(bench.rules, benefits_of(noises), is_asymmetric=start.recipe.is_asymmetric)
        self.trials[start.recipe] = replace(start, grower=grower)
        half = [budget._replace(limit=budget.limit / 2) for budget in self.budgets]
        for budgets in (half, self.budgets):
            self._try_lists(start.recipe, grower.grow(budgets), grower)

    def _pruned(self, trial: Trial) -> Trial:
        """Without the additions that gain nothing. Each is judged with the ranges that the whole list was given."""
        assert trial.grower
        kept, best_db = list(trial.additions), trial.search_db
        for addition in reversed(trial.additions):
            self.bench.progress(f"trying the lists without {addition.benefits[0].layer.name}")
            rest = [other for other in kept if other is not addition]
            kernels = self.bench.quantiser(self._with_lists(trial.recipe, rest)).kernels(trial.statistics)
            without_db = self.bench.scorer.score(kernels, self.bench.frames[SEEN]).mean_db
            if without_db > best_db - _LEAST_GAIN_DB:
                kept, best_db = rest, max(best_db, without_db)
        shorter = self._try_lists(trial.recipe, kept, trial.grower)
        return shorter if shorter.search_db > trial.search_db - 2 * _LEAST_GAIN_DB else trial

    def _best(self) -> Trial:
        within = (trial for trial in self.trials.values() if not exceeded(self.budgets, trial.plan))
        return max(within, key=lambda trial: trial.search_db)

    def ways_out(self, best: Trial) -> Iterator[str]:
        if best.score.weakest_db >= USABLE_DB:
            return
        what = "the output" if len(self.bench.scorer.parts) == 1 else "the weakest part of the outputs"
        yield f"Within the budget {what} keeps only {decibels(best.score.weakest_db)}, which is rarely enough."
        usable = [trial for trial in self.trials.values() if trial.score.weakest_db >= USABLE_DB]
        if cheapest := min(usable, key=lambda trial: (macs_of(trial.plan), -trial.search_db), default=None):
            macs = share(self.budgets[0].spent(cheapest.plan))
            kept = decibels(cheapest.score.weakest_db)
            yield f"With {macs} of the MACs in 16 bits ({cheapest.recipe}), {what} keeps {kept}."
        yield (
            "To stay in 8 bits, change the model: equalise the ranges of its channels, use ReLU in place of HardSwish "
            "or SiLU, or train it with quantisation (QAT)."
        )
