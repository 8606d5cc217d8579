"""Tries compile options, and then 16-bit lists. Only half of the frames decide; the other half check the result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import (
    ASYMMETRIC_STYLE,
    DEFAULT_STYLE,
    POWER_OF_TWO_STYLE,
)
from tidl_logparse.precision import lists
from tidl_logparse.precision.costs import macs_of
from tidl_logparse.precision.suggestion import Budget, Suggestion, budgets_for
from tidl_logparse.simulation import trust
from tidl_logparse.simulation.bench import Bench
from tidl_logparse.simulation.blame import Fault, blame, probe_count
from tidl_logparse.simulation.frame_choice import SEEN
from tidl_logparse.simulation.growth import Addition, Grower, benefits_of, joined
from tidl_logparse.simulation.quantiser import Statistics
from tidl_logparse.simulation.recipe import ACCURACY_LEVELS, Calibrate, Recipe, as_the_runtime_keeps
from tidl_logparse.simulation.trials import LEAST_NOISE_SHARE, Trial, as_suggestion
from tidl_logparse.wording import counted, decibels, share

USABLE_DB = 15
"""Below this SQNR, a search says what else would help."""
_FIRST_WITH_LEVEL_2 = (11, 2)
"""The oldest release that is known to have it."""
_ITERATIONS, _OTHER_ITERATIONS = 5, (1, 20)
_LEAST_GAIN_DB = 0.1
_CLEAR_DB = 0.5
_HOPELESS_DB = 10
"""Options that are this far behind the best get no lists."""
_LARGER_BUDGETS = (0.5, 0.75)


def search(bench: Bench, budget: float, time_budget: float | None) -> Suggestion:
    budgets = budgets_for(bench.run, budget, time_budget)
    if len(bench.frames) < 2:
        raise CannotAnswerError("A search needs at least 2 frames, since half of them are kept for the last check.")
    trust.refuse_another_model(bench)
    built = None
    if bench.recipe.bits != 32:
        built = replace(Trial.of(bench, budgets, bench.recipe, bench.as_built), is_as_built=True)
    notes = _settle_the_calibration(bench)
    caveats = list(trust.notes(bench, calibrates_anew=True))

    by_layers = defaultdict(list)
    for recipe in _plain_recipes(bench):
        by_layers[bench.for_recipe(recipe)].append(recipe)
    searchers = {other: _Searcher(other, budgets_for(other.run, budget, time_budget)) for other in by_layers}
    best = _best(searchers[other].best_from(recipes) for other, recipes in by_layers.items())
    if overruling := _better_on_all_frames(best, _trials_of(searchers.values())):
        best = overruling
        notes.append("The two halves of the frames disagree, so all frames decided. More frames give surer advice.")
    searchers[best.bench].look_beyond(best)
    trials = _trials_of(searchers.values())

    if built and built.recipe.bits == 16 and not built.is_affordable:
        notes.append(
            "The build is 16-bit throughout, which is over the budget. The suggestion trades accuracy for speed."
        )
    elif built and min(best.score.mean_db - built.score.mean_db, best.check_db - built.check_db) < _LEAST_GAIN_DB:
        best = built
        notes.append("The search's best trial does not beat the build in the last check, so keep the build.")
    notes += [*_side_effects(bench, best), *_ways_out(best, trials), *caveats]
    return as_suggestion(filter(None, (built, *trials)), best, notes)


def _settle_the_calibration(bench: Bench) -> list[str]:
    """Drops calibration frames that would spoil every trial. Returns what to tell of that."""
    notes = [
        f"First cure the calibration: {flaw}. The other figures are for a calibration on suitable frames."
        for flaw in trust.calibration_flaws(bench).values()
    ]
    if trust.calibration_suits_the_frames(bench):
        return notes
    bench.choice = replace(bench.choice, given=[])
    return notes or ["The calibration frames that were given do not suit the frames, so they were not used."]


def _plain_recipes(bench: Bench) -> Iterator[Recipe]:
    network, built = bench.run.network, bench.recipe
    has_level_2 = (network.release_number or ()) >= _FIRST_WITH_LEVEL_2 or built.accuracy_level == 2
    levels = [ACCURACY_LEVELS[level] for level in ((0, 1, 2) if has_level_2 else (0, 1))]
    calibrations = {DEFAULT_STYLE: [*levels, 0], POWER_OF_TWO_STYLE: [*levels]}
    if any(layer.is_depthwise for layer in network.layers):
        calibrations[POWER_OF_TWO_STYLE].append(ACCURACY_LEVELS[1] | Calibrate.DEPTHWISE_BY_CHANNEL)
    if network.can_be_asymmetric:
        calibrations[ASYMMETRIC_STYLE] = list(map(as_the_runtime_keeps, levels))
    may_fold = built.may_fold and all(linear.is_faithful for linear in bench.for_recipe(Recipe()).folds.values())

    def recipe(bits: int, style: int, calibrate: int) -> Recipe:
        iterations = _ITERATIONS if calibrate & Calibrate.BIASES else 1
        keeps_the_option = may_fold or (style == ASYMMETRIC_STYLE and built.may_fold)
        return Recipe(bits, style, int(calibrate), iterations, built.frames, may_fold=keeps_the_option)

    yield from (recipe(8, style, calibrate) for style in calibrations for calibrate in calibrations[style])
    # In 16 bits, the default style has headroom, and the highest level clips the least.
    yield from (recipe(16, DEFAULT_STYLE, calibrate) for calibrate in levels[1:])


def _best(trials: Iterable[Trial]) -> Trial:
    return max((trial for trial in trials if trial.is_affordable), key=lambda trial: trial.search_db)


def _trials_of(searchers: Iterable["_Searcher"]) -> list[Trial]:
    return [trial for searcher in searchers for trial in searcher.trials.values()]


def _better_on_all_frames(best: Trial, trials: list[Trial]) -> Trial | None:
    """One frame that clips can cost several dB, and the search's half may lack such a frame."""
    better = [trial for trial in trials if trial.is_affordable and trial.score.mean_db > best.score.mean_db + _CLEAR_DB]
    return max(better, key=lambda trial: trial.score.mean_db, default=None)


def _side_effects(bench: Bench, best: Trial) -> Iterator[str]:
    network = bench.run.network
    if best.recipe.is_asymmetric and not (bench.recipe.is_asymmetric or network.target.socs):
        yield "No file names the SoC. TDA4VM lacks the asymmetric style, so for that SoC give --soc TDA4VM."
    if (more := len(best.bench.run.network.layers) - len(network.layers)) > 0:
        layers = counted(more, "BatchNorm layer")
        yield f"These options keep {layers} that the build folds away. The estimated time does not include that."
    has_matmul = any(node.op_type == "MatMul" for node in bench.graph.nodes)
    if has_matmul and best.recipe.is_asymmetric != bench.recipe.is_asymmetric:
        yield "In the other style, TIDL makes other layers around a MatMul. Search again from the new build."


def _ways_out(best: Trial, trials: list[Trial]) -> Iterator[str]:
    if best.score.weakest_db >= USABLE_DB:
        return
    what = "the output" if len(best.bench.scorer.parts) == 1 else "the weakest part of the outputs"
    yield f"Within the budget {what} keeps only {decibels(best.score.weakest_db)}, which is rarely enough."
    usable = [trial for trial in trials if trial.score.weakest_db >= USABLE_DB]
    if cheapest := min(usable, key=lambda trial: (macs_of(trial.plan), -trial.search_db), default=None):
        macs = share(cheapest.cost.mac_share or 0)
        kept = decibels(cheapest.score.weakest_db)
        yield f"With {macs} of the MACs in 16 bits ({cheapest.recipe}), {what} keeps {kept}."
    yield (
        "To stay in 8 bits, change the model: equalise the ranges of its channels, use ReLU in place of HardSwish "
        "or SiLU, or train it with quantisation (QAT)."
    )


class _Searcher:
    """Among the compiles that have the same layers."""

    def __init__(self, bench: Bench, budgets: list[Budget]) -> None:
        self.bench, self.budgets, self.network = bench, budgets, bench.run.network
        self.trials: dict[Recipe, Trial] = {}

    def best_from(self, recipes: list[Recipe]) -> Trial:
        narrow = [self._try(recipe) for recipe in recipes if recipe.bits == 8]
        narrow.sort(key=lambda trial: trial.search_db)
        # Lists cure rounding and not clipping, so the best start is not always the best plain compile.
        # With a scale for each depthwise channel, TIDL computes the large shifts of 16-bit layers wrongly.
        listable = [trial for trial in narrow if not trial.recipe.calibrate & Calibrate.DEPTHWISE_BY_CHANNEL]
        starts = {(trial.recipe.is_asymmetric, trial.recipe.accuracy_level == 2): trial for trial in listable}
        for start in starts.values():
            if start.search_db > narrow[-1].search_db - _HOPELESS_DB:
                self._grow(start)
        if (best := _best(self.trials.values())).additions:
            best = self._pruned(best)
        for iterations in _OTHER_ITERATIONS if best.recipe.calibrate & Calibrate.BIASES else ():
            other = self._try(replace(best.recipe, iterations=iterations), best.additions, best.grower)
            if other.search_db > best.search_db + _LEAST_GAIN_DB:
                best = other
        return _best([best, *(self._try(recipe) for recipe in recipes if recipe.bits == 16)])

    def look_beyond(self, best: Trial) -> None:
        """So that the user can choose another budget."""
        macs = self.budgets[0]
        for limit in _LARGER_BUDGETS:
            if best.grower and limit > macs.limit:
                self._try_lists(best.recipe, best.grower.grow([macs._replace(limit=limit)]), best.grower)

    def _try(self, recipe: Recipe, additions: Sequence[Addition] = (), grower: Grower | None = None) -> Trial:
        if recipe not in self.trials:
            self.bench.progress(f"trying {recipe}")
            trial = Trial.of(self.bench, self.budgets, recipe, self.bench.compile(recipe))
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
