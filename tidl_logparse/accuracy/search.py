"""Tries compile options, and then 16-bit lists. Only half of the frames decide; the other half check the result."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tidl_logparse.accuracy import culprits
from tidl_logparse.accuracy.blame import Error, Fault, blame, probe_count
from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.costs import Budgets
from tidl_logparse.accuracy.experiment import SEEN, Experiment
from tidl_logparse.accuracy.list_search import MIN_BENEFIT_SHARE, SIMULATION, Addition, Benefit, ListSearch, joined
from tidl_logparse.accuracy.options import accuracy_level, has_level_2, in_words, spelled
from tidl_logparse.accuracy.result import Simulation
from tidl_logparse.accuracy.simulator import Compile, Simulator
from tidl_logparse.accuracy.suggestion import Suggestion
from tidl_logparse.accuracy.trials import Trial, as_suggestion
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import WITH_WEIGHTS
from tidl_logparse.knowledge.option_names import ACCURACY_LEVELS, ASYMMETRIC_STYLE, DEFAULT_STYLE, POWER_OF_TWO_STYLE
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.name_lists import as_typed, lists_for
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions
from tidl_logparse.simulation.kinds.weighted import Convolution, Weighted
from tidl_logparse.simulation.network import SimulatedNetwork
from tidl_logparse.simulation.quantiser import Calibration
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.wording import counted, decibels, share

USABLE_DB = 15
"""Below this SQNR, or this agreement where a task is known, a search says what else would help."""
_USABLE_AGREEMENT = 0.8
MIN_FRAMES = 4
_FEW_FRAMES, _MORE_FRAMES = 10, 20
_ITERATIONS, _OTHER_ITERATIONS = 5, (1, 20)
_MIN_GAIN_DB = 0.1
_CLEAR_DB = 0.5
_HOPELESS_DB = 10
"""Options that are this far behind the best get no lists."""
_LARGER_BUDGETS = (0.5, 0.75)


class Found(NamedTuple):
    best: Trial
    built: Trial | None
    searcher: "_Searcher"
    notes: list[str]

    @property
    def trials(self) -> list[Trial]:
        return list(filter(None, (self.built, *self.searcher.trials.values())))


def search(experiment: Experiment, budgets: Budgets) -> Suggestion:
    found = find_best(experiment, budgets)
    best, notes, suitable = found.best, found.notes, found.searcher.experiment
    if falls_short(best):
        found.searcher.try_larger_budgets(best)
        notes += _ways_out(best, found.trials, experiment if best.is_as_built else suitable)
    notes += remarks(suitable, best)
    causes = Simulation(experiment, None).culprits if found.built and not found.built.is_cured else culprits.table([])
    return as_suggestion(found.trials, best, experiment.build, causes, notes)


def find_best(experiment: Experiment, budgets: Budgets) -> Found:
    if len(experiment.frames) < MIN_FRAMES:
        given = counted(len(experiment.frames), "different frame")
        raise CannotAnswerError(
            f"A search needs at least {MIN_FRAMES} different frames, and got {given}. "
            "The search keeps half of them for its last check."
        )
    experiment.require_sound_rules()
    built = None
    if not experiment.build.is_float:
        built = replace(scored(experiment.as_built, experiment, budgets), is_as_built=True)
    notes = [
        f"First check the preprocessing of these frames and of the compile's calibration frames: {misfit}. "
        "The other figures are for a calibration on frames like these."
        for misfit in experiment.misfits.values()
    ]
    if (suitable := experiment.without_unsuitable_calibration()) is not experiment:
        notes = notes or ["The calibration frames do not suit the frames, so they were not used."]
    searcher = _Searcher(suitable, budgets)
    if built and built.is_cured and not built.mac_share:
        return Found(built, built, searcher, [*notes, "The build does its job already, so keep the build."])
    best = searcher.best()
    best = _better_on_all_frames(best, searcher.trials.values()) or best
    best = _cheapest_as_good(best, list(searcher.trials.values()))
    if built and built.options.bits == 16 and not built.is_affordable:
        notes.append(
            "The build is 16-bit throughout, which is over the budget. The suggestion trades accuracy for speed."
        )
    elif built and not beats(best, built):
        best = built
        notes.append("The search's best trial does not beat the build in the last check, so keep the build.")
    return Found(best, built, searcher, notes)


def best_in_one_style(experiment: Experiment, budgets: Budgets) -> Trial:
    """A shorter search, for a model that was made for the style of its options. It saves only on a sure cure."""
    searcher, style = _Searcher(experiment, budgets), experiment.build.options.style
    best = searcher.best(lambda options: (options.style, options.bits) == (style, 8) and options.iterations > 1)
    cured = (trial for trial in searcher.trials.values() if trial.is_cured and trial.is_affordable)
    return min(cured, key=lambda trial: (trial.mac_share, -trial.score.mean_db), default=best)


def remarks(experiment: Experiment, best: Trial) -> list[str]:
    trust = experiment.notes(calibrates_anew=True)
    return [*_side_effects(experiment, best), *experiment.notes_on_the_task(best.score), *trust]


def scored(compiled: Compile, experiment: Experiment, budgets: Budgets) -> Trial:
    score = experiment.score(compiled)
    its_budgets = replace(budgets, network=compiled.simulator.network)
    agreement = experiment.scorer.agreement(score)
    return Trial(compiled.options, compiled.wide, compiled.calibration, score, agreement, its_budgets)


def _cheapest_as_good(best: Trial, trials: Sequence[Trial]) -> Trial:
    """The SQNR leads the search, since it is the finer measure. The task has the last word."""
    if best.agreement is None:
        return best
    affordable = [trial for trial in trials if trial.is_affordable]
    better = (trial for trial in affordable if best.agrees_less_than(trial))
    top = max(better, key=lambda trial: trial.agreement.share if trial.agreement else 0, default=best)
    as_good = (trial for trial in affordable if not trial.agrees_less_than(top))
    return min((top, *as_good), key=lambda trial: (trial.mac_share, -trial.score.mean_db))


def beats(best: Trial, built: Trial) -> bool:
    gain_db = min(best.score.mean_db - built.score.mean_db, best.check_db - built.check_db)
    return built.agrees_less_than(best) or (gain_db >= _MIN_GAIN_DB and not best.agrees_less_than(built))


def falls_short(trial: Trial) -> bool:
    return trial.agreement.share < _USABLE_AGREEMENT if trial.agreement else trial.score.weakest_db < USABLE_DB


def _plain_options(build: Build, frames: int) -> Iterator[CompileOptions]:
    """The compiles without a list that the SoC and the release allow."""
    network, built = build.run.network, build.options
    levels = [ACCURACY_LEVELS[level] for level in ((0, 1, 2) if has_level_2(built) else (0, 1))]
    calibrations = {DEFAULT_STYLE: [*levels, 0], POWER_OF_TWO_STYLE: [*levels]}
    if any(layer.is_depthwise for layer in network.layers):
        calibrations[POWER_OF_TWO_STYLE].append(ACCURACY_LEVELS[1] | CalibrationOption.DEPTHWISE_BY_CHANNEL)
    if build.can_be_asymmetric:
        calibrations[ASYMMETRIC_STYLE] = [0, CalibrationOption.BIASES, *levels[2:]]
    folding = build.simulator_for(CompileOptions()).layers
    is_fold_harmless = not any(isinstance(layer, Convolution) and layer.rewriting for layer in folding)

    def plain(bits: int, style: int, calibration: int) -> CompileOptions:
        iterations = _ITERATIONS if calibration & CalibrationOption.BIASES else 1
        may_fold = built.may_fold and (is_fold_harmless or style == ASYMMETRIC_STYLE)
        without_lists = replace(built, outputs="", weights="", frames=frames, may_fold=may_fold)
        return replace(without_lists, bits=bits, style=style, calibration=int(calibration), iterations=iterations)

    yield from (plain(8, style, calibration) for style in calibrations for calibration in calibrations[style])
    # In 16 bits, the default style has headroom, and the highest level clips the least.
    yield from (plain(16, DEFAULT_STYLE, calibration) for calibration in levels[1:])


def _best(trials: Iterable[Trial]) -> Trial:
    return max((trial for trial in trials if trial.is_affordable), key=lambda trial: trial.search_db)


def _better_on_all_frames(best: Trial, trials: Iterable[Trial]) -> Trial | None:
    """One frame that clips can cost several dB, and the search's half may lack such a frame."""
    better = [trial for trial in trials if trial.is_affordable and trial.score.mean_db > best.score.mean_db + _CLEAR_DB]
    return max(better, key=lambda trial: trial.score.mean_db, default=None)


def _side_effects(experiment: Experiment, best: Trial) -> Iterator[str]:
    build, network = experiment.build, experiment.build.run.network
    if not best.is_as_built and (best.options.frames or 0) > experiment.assumed_frames:
        yield f"The compile's frames are too few. Feed the session {best.options.frames} frames such as these."
    if best.options.is_asymmetric and not (build.options.is_asymmetric or network.target.socs):
        yield "No file names the SoC. TDA4VM lacks the asymmetric style, so for that SoC give --soc TDA4VM."
    if (more := len(best.budgets.network.layers) - len(network.layers)) > 0:
        layers = counted(more, "BatchNorm layer")
        yield f"These options keep {layers} that the build folds away. The estimated time does not include that."
    has_matmul = any(node.op_type == "MatMul" for node in build.model.nodes)
    if has_matmul and best.options.is_asymmetric != build.options.is_asymmetric:
        yield "In the other style, TIDL makes other layers around a MatMul. Search again from the new build."


def _ways_out(best: Trial, trials: list[Trial], experiment: Experiment) -> Iterator[str]:
    def kept(trial: Trial) -> str:
        return f"an agreement of {trial.agreement}" if trial.agreement else decibels(trial.score.weakest_db)

    yield f"Within the budget, the network keeps only {kept(best)}, which is rarely enough."
    usable = (trial for trial in trials if not falls_short(trial))
    if cheapest := min(usable, key=lambda trial: (trial.mac_share, -trial.search_db), default=None):
        yield f"With {share(cheapest.mac_share)} of the MACs in 16 bits, it keeps {kept(cheapest)}. Raise --budget."
    left = Simulation(experiment, None if best.is_as_built else spelled(best.options)[0]).culprits
    for row in rows_of(left[:1]):
        yield f"The largest error that is left is at {row['name']}: {culprits.CURES[row['cause']]}."


def benefits_of(noises: Mapping[Error, float], simulator: Simulator) -> list[Benefit]:
    """The noise that each layer's 16-bit output or 16-bit weights would remove, in the network's order."""
    amounts: defaultdict[tuple[Layer, str], float] = defaultdict(float)
    for (simulated, fault), noise in noises.items():
        layer = simulator.owners[simulated]
        is_of_weights = fault is Fault.ARITHMETIC and isinstance(simulated, Weighted) and layer.type in WITH_WEIGHTS
        amounts[layer, "weights" if is_of_weights else "output"] += noise
    whole = sum(amounts.values()) or 1
    found = []
    for (layer, widens), noise in sorted(amounts.items(), key=lambda item: item[0][0].key):
        what = "weights make" if widens == "weights" else "tensor makes"
        found.append(Benefit(layer, noise, SIMULATION, f"its 8-bit {what} {share(noise / whole)} of the noise", widens))
    return found


class _Searcher:
    def __init__(self, experiment: Experiment, budgets: Budgets) -> None:
        self.experiment, self.budgets = experiment, budgets
        self.trials: dict[CompileOptions, Trial] = {}

    def best(self, is_wanted: Callable[[CompileOptions], bool] = lambda _: True) -> Trial:
        build, frames = self.experiment.build, self.experiment.assumed_frames
        plain = list(filter(self._can_foretell, filter(is_wanted, _plain_options(build, frames))))
        if not any(options.bits == 8 for options in plain):
            raise CannotAnswerError(
                "No recorded build of TIDL shows that this network's layers work in 8 bits, so there is no suggestion."
            )
        if more := self._more_frames(plain):
            plain = list(filter(self._can_foretell, filter(is_wanted, _plain_options(build, more))))
        by_layers = defaultdict(list)
        for options in plain:
            by_layers[build.simulator_for(options)].append(options)
        starts = [alike for alike in by_layers.values() if any(options.bits == 8 for options in alike)]
        return _best([self._best_from(alike) for alike in starts])

    def _more_frames(self, plain: list[CompileOptions]) -> int | None:
        """A range that few frames set clips the others. Only frames that do not calibrate can show that."""
        count = min(len(self.experiment.frames_for_calibration), _MORE_FRAMES)
        if not self.experiment.assumed_frames < min(_FEW_FRAMES, count):
            return None
        narrow = sorted((self._try(options) for options in plain if options.bits == 8), key=lambda t: -t.check_db)
        widest = (trial for trial in narrow if accuracy_level(trial.options) == 2)
        others = [replace(trial.options, frames=count) for trial in (narrow[0], *widest)]
        gains = (self._try(options).check_db - narrow[0].check_db for options in filter(self._can_foretell, others))
        return count if max(gains, default=0) > _CLEAR_DB else None

    def _can_foretell(self, options: CompileOptions) -> bool:
        try:
            self._try(options)
        except CannotAnswerError:
            return False
        return True

    def _best_from(self, plain: list[CompileOptions]) -> Trial:
        """The best compile that starts from these options, which must all give the same layers."""
        narrow = sorted((self._try(options) for options in plain if options.bits == 8), key=lambda t: t.search_db)
        if narrow[-1].agreement and narrow[-1].agreement.share >= 0.99:
            return narrow[-1]
        # With a scale for each depthwise channel, TIDL computes the large shifts of 16-bit layers wrongly.
        listable = [trial for trial in narrow if not trial.options.has(CalibrationOption.DEPTHWISE_BY_CHANNEL)]
        # Lists cure rounding and not clipping, so the best start is not always the best plain compile.
        starts = {(trial.options.is_asymmetric, accuracy_level(trial.options) == 2): trial for trial in listable}
        for start in starts.values():
            if start.search_db > narrow[-1].search_db - _HOPELESS_DB:
                self._grow(start)
        network = narrow[0].budgets.network
        best = _best(trial for trial in self.trials.values() if trial.budgets.network is network)
        if best.additions:
            best = self._pruned(best)
        for iterations in _OTHER_ITERATIONS if best.options.has(CalibrationOption.BIASES) else ():
            other = self._try(replace(best.options, iterations=iterations), best.additions, best.lists)
            if other.search_db > best.search_db + _MIN_GAIN_DB:
                best = other
        return _best([best, *(self._try(options) for options in plain if options.bits == 16)])

    def try_larger_budgets(self, best: Trial) -> None:
        """Shows the user what a larger budget would give."""
        for limit in _LARGER_BUDGETS:
            if best.lists and limit > best.budgets.macs:
                self._try_lists(best.options, best.lists.grow(replace(best.budgets, macs=limit, time=None)), best.lists)

    def _try(
        self, options: CompileOptions, additions: Sequence[Addition] = (), lists: ListSearch | None = None
    ) -> Trial:
        if options not in self.trials:
            self.experiment.progress(f"trying {in_words(options)}")
            trial = scored(self.experiment.compile(options), self.experiment, self.budgets)
            self.trials[options] = replace(trial, additions=additions, lists=lists)
        return self.trials[options]

    def _try_lists(self, options: CompileOptions, additions: Sequence[Addition], lists: ListSearch) -> Trial:
        """Lists that turn out to overflow give way to the trial without lists."""
        try:
            return self._try(_with_lists(options, additions, lists), additions, lists)
        except CannotAnswerError:
            return self._try(replace(options, outputs="", weights=""))

    def _requantised(self, options: CompileOptions, calibration: Calibration) -> SimulatedNetwork:
        build = self.experiment.build
        return build.simulator_for(options).quantiser(options, build.wide_layers(options)).quantise(calibration)

    def _grow(self, start: Trial) -> None:
        experiment, simulator = self.experiment, self.experiment.build.simulator_for(start.options)
        frames = experiment.frames[SEEN][: probe_count(simulator.network)]
        # Over each part's present noise, a share of the noise is worth as many decibels in any part.
        present = start.score.of(SEEN).noise.sum(axis=0)

        def measure(network: SimulatedNetwork) -> float:
            return float(experiment.scorer.score(network, frames).noise_over(present).sum())

        fixed = self._requantised(start.options, Calibration(start.calibration.ranges))
        curable = (Fault.ROUNDING, Fault.ARITHMETIC)
        noises = blame(simulator.split.in_float, fixed, measure, curable, MIN_BENEFIT_SHARE, experiment.progress)
        lists = ListSearch(simulator.widener, benefits_of(noises, simulator), start.options.kernel_style)
        self.trials[start.options] = replace(start, lists=lists)
        whole = start.budgets
        for budgets in (replace(whole, macs=whole.macs / 2, time=whole.time and whole.time / 2), whole):
            self._try_lists(start.options, lists.grow(budgets), lists)

    def _pruned(self, trial: Trial) -> Trial:
        """The trial without the additions that gain nothing. Each is judged with the ranges of the whole list."""
        assert trial.lists
        experiment, kept, best_db = self.experiment, list(trial.additions), trial.search_db
        for addition in reversed(trial.additions):
            experiment.progress(f"trying the lists without {addition.benefits[0].layer.name}")
            rest = [other for other in kept if other is not addition]
            network = self._requantised(_with_lists(trial.options, rest, trial.lists), trial.calibration)
            without_db = experiment.scorer.score(network, experiment.frames[SEEN]).mean_db
            if without_db > best_db - _MIN_GAIN_DB:
                kept, best_db = rest, max(best_db, without_db)
        shorter = self._try_lists(trial.options, kept, trial.lists)
        return shorter if shorter.search_db > trial.search_db - 2 * _MIN_GAIN_DB else trial


def _with_lists(options: CompileOptions, additions: Sequence[Addition], lists: ListSearch) -> CompileOptions:
    outputs, weights = lists_for(lists.network, joined(additions))
    return replace(options, outputs=as_typed(outputs), weights=as_typed(weights))
