"""Makes the trials of a search: compile options first, and then 16-bit lists. Only half of the frames guide it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tidl_logparse.accuracy.blame import Error, Fault, blame, probe_count
from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.costs import Budgets
from tidl_logparse.accuracy.experiment import SEEN, Experiment
from tidl_logparse.accuracy.list_search import MIN_BENEFIT_SHARE, SIMULATION, Addition, Benefit, ListSearch, joined
from tidl_logparse.accuracy.options import accuracy_level, has_level_2, in_words
from tidl_logparse.accuracy.simulator import Compile, Simulator
from tidl_logparse.accuracy.trials import Trial
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import WITH_WEIGHTS
from tidl_logparse.knowledge.option_names import ACCURACY_LEVELS, ASYMMETRIC_STYLE, DEFAULT_STYLE, POWER_OF_TWO_STYLE
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.name_lists import as_typed, lists_for
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions
from tidl_logparse.simulation.kinds.weighted import Convolution, Weighted
from tidl_logparse.simulation.network import SimulatedNetwork
from tidl_logparse.simulation.quantiser import Calibration
from tidl_logparse.wording import share

_FEW_FRAMES, _MORE_FRAMES = 10, 20
_ITERATIONS, _OTHER_ITERATIONS = 5, (1, 20)
MIN_GAIN_DB = 0.1
CLEAR_DB = 0.5
_HOPELESS_DB = 10
"""Options that are this far behind the best get no lists."""
_LARGER_BUDGETS = (0.5, 0.75)


def scored(compiled: Compile, experiment: Experiment, budgets: Budgets) -> Trial:
    score = experiment.score(compiled)
    its_budgets = replace(budgets, network=compiled.simulator.network)
    agreement = experiment.scorer.agreement(score)
    return Trial(compiled.options, compiled.wide, compiled.calibration, score, agreement, its_budgets)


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


class Searcher:
    def __init__(self, experiment: Experiment, budgets: Budgets) -> None:
        self.experiment, self.budgets = experiment, budgets
        self.trials: dict[CompileOptions, Trial] = {}

    def best(self, is_wanted: Callable[[CompileOptions], bool] = lambda _: True) -> Trial:
        build = self.experiment.build

        def plain_with(frames: int) -> list[CompileOptions]:
            wanted = filter(is_wanted, _plain_options(build, frames))
            return list(filter(self._can_foretell, wanted))

        plain = plain_with(self.experiment.assumed_frames)
        if not any(options.bits == 8 for options in plain):
            raise CannotAnswerError(
                "No recorded build of TIDL shows that this network's layers work in 8 bits, so there is no suggestion."
            )
        if more := self._more_frames(plain):
            plain = plain_with(more)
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
        return count if max(gains, default=0) > CLEAR_DB else None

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
            if other.search_db > best.search_db + MIN_GAIN_DB:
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
            if without_db > best_db - MIN_GAIN_DB:
                kept, best_db = rest, max(best_db, without_db)
        shorter = self._try_lists(trial.options, kept, trial.lists)
        return shorter if shorter.search_db > trial.search_db - 2 * MIN_GAIN_DB else trial


def _with_lists(options: CompileOptions, additions: Sequence[Addition], lists: ListSearch) -> CompileOptions:
    outputs, weights = lists_for(lists.network, joined(additions))
    return replace(options, outputs=as_typed(outputs), weights=as_typed(weights))
