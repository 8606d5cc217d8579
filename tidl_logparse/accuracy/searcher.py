"""Makes the trials of a search: compile options first, and then 16-bit lists. The lists grow on half of the frames.

A trial is costly, so each candidate is first screened: with one calibration iteration, and on a few frames.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import NamedTuple

from tidl_logparse.accuracy.blame import Fault, benefits_of, blame, probe_count
from tidl_logparse.accuracy.costs import Budgets
from tidl_logparse.accuracy.experiment import SEEN, Experiment
from tidl_logparse.accuracy.list_search import MIN_BENEFIT_SHARE, Addition, Benefit, ListSearch, joined
from tidl_logparse.accuracy.options import in_words
from tidl_logparse.accuracy.scoring import Score
from tidl_logparse.accuracy.trials import Trial, scored
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import (
    Style,
)
from tidl_logparse.network.name_lists import as_typed, lists_for
from tidl_logparse.network.proven import unproven
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions
from tidl_logparse.simulation.network import SimulatedNetwork
from tidl_logparse.simulation.quantiser import Calibration

_ENOUGH_FRAMES, _MORE_FRAMES = 5, 20
"""Options that need more frames fail if they are only pasted, so only a compile with very few frames gets them."""
_MORE_ITERATIONS = 20
MIN_GAIN_DB = 0.1
CLEAR_DB = 0.5
_HOPELESS_DB = 10
"""A style that is this far behind the best gets no lists."""
_LARGER_BUDGETS = (0.5, 0.75)


class _Screened(NamedTuple):
    options: CompileOptions
    additions: Sequence[Addition]
    calibration: Calibration
    score: Score


def _best_first(screened: Iterable[_Screened]) -> list[_Screened]:
    return sorted(screened, key=lambda candidate: -candidate.score.merit_db)


def _best(trials: Iterable[Trial]) -> Trial:
    return max((trial for trial in trials if trial.is_affordable), key=lambda trial: trial.search_db)


class Searcher:
    def __init__(self, experiment: Experiment, budgets: Budgets, plain: Iterable[CompileOptions]) -> None:
        """`plain` are the options to start from."""
        self.experiment, self.budgets = experiment, budgets
        self._plain, self._frames = list(plain), experiment.assumed_frames
        self._probes = probe_count(experiment.frames[0])
        self.trials: dict[CompileOptions, Trial] = {}
        self.lists: dict[bool, ListSearch] = {}
        """For the asymmetric style, and for the others."""

    def best(self) -> Trial:
        if not (narrow := self._try_plain_options()):
            raise CannotAnswerError(
                "No recorded build of TIDL shows that this network's layers work in 8 bits, so there is no suggestion."
            )
        best = _best(self.trials.values())
        if best.is_cured:
            return best
        # TIDL computes the large shifts of 16-bit layers wrongly if each depthwise channel has its own scale.
        starts = [start for start in narrow if start.options.kernel_style is not Style.BY_CHANNEL]
        for is_asymmetric in (True, False):
            alike = [start for start in starts if start.options.is_asymmetric == is_asymmetric]
            if alike and alike[0].score.merit_db > narrow[0].score.merit_db - _HOPELESS_DB:
                self._try_lists(alike)
        best = self._pruned(_best(self.trials.values()))
        if best.options.has(CalibrationOption.BIASES):
            longer = self._try(replace(best.options, iterations=_MORE_ITERATIONS), best.additions)
            best = longer if longer and longer.search_db > best.search_db + MIN_GAIN_DB else best
        if self.budgets.exceeded(self.experiment.build.simulator.widener.everything()):
            return best
        return _best([best, *self._try_16_bits()])

    def try_larger_budgets(self, best: Trial) -> None:
        """Shows the user what a larger budget would give."""
        for limit in _LARGER_BUDGETS:
            if limit > best.budgets.macs and (lists := self.lists.get(best.options.is_asymmetric)):
                self._try(best.options, lists.grow(replace(best.budgets, macs=limit, time=None)))
        self._try_16_bits()

    def _try_16_bits(self) -> list[Trial]:
        wide = (replace(options, frames=self._frames) for options in self._plain if options.bits == 16)
        return self._try_the_best(self._screen(wide))

    def _screen(self, candidates: Iterable[CompileOptions], additions: Sequence[Addition] = ()) -> list[_Screened]:
        """The best first. Those whose result cannot be foretold are left out."""
        screened = []
        for options in candidates:
            self.experiment.progress(f"screening {in_words(options)}")
            with suppress(CannotAnswerError):
                quick = replace(options, iterations=1, frames=min(options.frames or 1, 3 * self._probes))
                compiled = self.experiment.compile(self._with_lists(quick, additions))
                screened.append(
                    _Screened(options, additions, compiled.calibration, self._quick_score(compiled.network))
                )
        return _best_first(screened)

    def _quick_score(self, network: SimulatedNetwork) -> Score:
        return self.experiment.scorer.score(network, self.experiment.frames[SEEN][: self._probes * 3 // 2])

    def _try_the_best(self, screened: Sequence[_Screened]) -> list[Trial]:
        """A few frames do not show how much clips, so the best with the widest ranges is tried too."""
        widest = [candidate for candidate in screened if candidate.options.has(CalibrationOption.EXTREMES)]
        others = [candidate for candidate in screened if not candidate.options.has(CalibrationOption.EXTREMES)]
        trials = (self._try(candidate.options, candidate.additions) for candidate in (*widest[:1], *others[:1]))
        return list(filter(None, trials))

    def _try(self, options: CompileOptions, additions: Sequence[Addition] = ()) -> Trial | None:
        """None if the result cannot be foretold."""
        options = self._with_lists(options, additions) if additions else options
        if options not in self.trials:
            self.experiment.progress(f"trying {in_words(options)}")
            with suppress(CannotAnswerError):
                trial = scored(self.experiment.compile(options), self.experiment, self.budgets)
                self.trials[options] = replace(trial, additions=additions)
        return self.trials.get(options)

    def _with_lists(self, options: CompileOptions, additions: Sequence[Addition]) -> CompileOptions:
        outputs, weights = lists_for(self.experiment.build.simulator_for(options).network, joined(additions))
        return replace(options, outputs=as_typed(outputs), weights=as_typed(weights))

    def _try_plain_options(self) -> list[_Screened]:
        """A range that few frames set clips the others. Only frames that do not calibrate can show that."""
        counts = [self.experiment.assumed_frames]
        more = min(len(self.experiment.frames_for_calibration), _MORE_FRAMES)
        counts += [more] if counts[0] < min(_ENOUGH_FRAMES, more) else []
        best: list[_Screened] = []
        best_db = -inf
        for count in counts:
            screened = self._screen(replace(options, frames=count) for options in self._plain if options.bits == 8)
            check_db = max((trial.check_db for trial in self._try_the_best(screened)), default=-inf)
            if check_db > best_db + CLEAR_DB:
                best, best_db, self._frames = screened, check_db, count
        self.trials = {options: trial for options, trial in self.trials.items() if options.frames == self._frames}
        return best

    def _requantised(
        self, options: CompileOptions, additions: Sequence[Addition], calibration: Calibration
    ) -> SimulatedNetwork:
        return self.experiment.requantised(self._with_lists(options, additions), calibration).network

    def _try_lists(self, starts: Sequence[_Screened]) -> None:
        """The lists grow in two stages, since the first names change what matters, and add errors at their ends."""
        plain, simulator = starts[0], self.experiment.build.simulator_for(starts[0].options)
        network, whole = simulator.network, simulator.widener.everything()
        benefits: list[Benefit] = []
        for share in (0.5, 1):
            # The best start leads, unless another style is known to widen more kinds of layer.
            lead, *others = sorted(starts, key=lambda start: len(unproven(network, whole, start.options.kernel_style)))
            brought = [benefit for benefit in benefits if benefit.is_in(joined(lead.additions))]
            benefits = brought + self._benefits(lead, plain)
            lists = ListSearch(simulator.widener, benefits, lead.options.kernel_style, lead.additions)
            self.lists[lead.options.is_asymmetric] = lists
            budgets = replace(self.budgets.times(share), network=network)
            rivals = filter(None, (lists.grow(budgets), lists.first_layers(budgets)))
            for winner in _best_first(start for rival in rivals for start in self._screen([lead.options], rival))[:1]:
                # Lists cure rounding and not clipping, so other options may suit them better.
                starts = _best_first([winner, *self._screen((other.options for other in others), winner.additions)])
                self._try_the_best(starts if share == 1 else starts[:1])

    def _benefits(self, start: _Screened, plain: _Screened) -> list[Benefit]:
        """The noise that each further 16-bit layer would remove. Each output counts by its noise without lists."""
        experiment, simulator = self.experiment, self.experiment.build.simulator_for(start.options)
        frames, wide = experiment.frames[SEEN][: self._probes], joined(start.additions)

        def measure(network: SimulatedNetwork) -> float:
            return float(experiment.scorer.score(network, frames).noise_over(plain.score.noise.sum(axis=0)).sum())

        fixed = self._requantised(start.options, start.additions, Calibration(start.calibration.ranges))
        curable = (Fault.ROUNDING, Fault.ARITHMETIC)
        noises = blame(simulator.split.in_float, fixed, measure, curable, MIN_BENEFIT_SHARE, experiment.progress)
        return benefits_of(noises, simulator, wide)

    def _pruned(self, trial: Trial) -> Trial:
        """The trial without the additions that gain nothing. Each is judged with the ranges of the whole list."""
        if not trial.additions:
            return trial

        def quick_db(additions: Sequence[Addition]) -> float:
            network = self._requantised(trial.options, additions, trial.calibration)
            return self._quick_score(network).merit_db

        kept, best_db = trial.additions, quick_db(trial.additions)
        for addition in reversed(trial.additions):
            self.experiment.progress(f"trying the lists without {addition.benefits[0].layer.name}")
            rest = [other for other in kept if other is not addition]
            with suppress(CannotAnswerError):
                if (without_db := quick_db(rest)) > best_db - MIN_GAIN_DB:
                    kept, best_db = rest, max(best_db, without_db)
        shorter = self._try(self._with_lists(trial.options, kept), kept)
        return shorter if shorter and shorter.search_db > trial.search_db - 2 * MIN_GAIN_DB else trial
