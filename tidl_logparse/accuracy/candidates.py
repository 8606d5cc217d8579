"""The rewritings that `repair` tries. Each is simulated from its forecast, and judged against the original model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import inf

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.costs import Budgets
from tidl_logparse.accuracy.experiment import UNSEEN, Experiment
from tidl_logparse.accuracy.forecast import forecast_of
from tidl_logparse.accuracy.list_search import ListSearch, joined
from tidl_logparse.accuracy.trials import Trial
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.network.name_lists import as_typed, lists_for
from tidl_logparse.rewriting.draft import Draft
from tidl_logparse.rewriting.equalising import Equaliser
from tidl_logparse.rewriting.gates import without_hard_sigmoids
from tidl_logparse.rewriting.rounding import rounded
from tidl_logparse.simulation.description import CompileOptions
from tidl_logparse.simulation.kinds.weighted import Weighted

_CAP, _OTHER_CAPS = 64, (16, 4)
"""The most by which a channel is scaled."""
_LEAST_GATE_GAINS = (inf, 0.01, 0.0001)
"""A gate is given layers of its own if that removes so much noise, over the signal."""
_WORTH_GATES_DB = 0.25
"""The quick compile shows only a part of what opened gates gain."""
_MIN_FLOAT_DB = 30
"""An equalised model must equal the original so closely. A Clip can spoil that."""
_MAX_SEEN_FRAMES, _MAX_FRAMES = 100, 40
"""For the ranges of the channels; and for the rounding, and again for the choice of a rewriting."""


class Candidate:
    """A rewritten model with its forecast. The frames and the measure stay those of the original."""

    def __init__(self, draft: Draft, experiment: Experiment, options: CompileOptions, budgets: Budgets) -> None:
        model = draft.as_model()
        run = forecast_of(model, options, experiment.build.run)
        self.draft, self.network = draft, run.network
        self.experiment = replace(experiment, build=Build(run, model))
        self.budgets = replace(budgets, network=run.network, requests=[])
        self._unseen = experiment.frames[UNSEEN][:_MAX_FRAMES]

    def rewritten(self, draft: Draft) -> "Candidate":
        return Candidate(draft, self.experiment, self.experiment.build.options, self.budgets)

    def is_slower_than(self, other: "Candidate") -> bool:
        ours, theirs = self.network, other.network
        return len(ours.layers) > len(theirs.layers) or (ours.macs or 0) > (theirs.macs or 0)

    @cached_property
    def float_sqnr_db(self) -> float:
        return self.experiment.scorer.score(self.experiment.build.simulator.split.in_float, self._unseen).weakest_db

    @cached_property
    def merit_db(self) -> float:
        """Of a quick compile, on frames that set nothing. The first layers are 16-bit, to hide no gain."""
        build = self.experiment.build
        first = ListSearch(build.simulator.widener, [], build.options.kernel_style).first_layers(self.budgets)
        with suppress(CannotAnswerError):
            compiled = self.experiment.compile(
                replace(build.options, outputs=as_typed(lists_for(self.network, joined(first))[0]))
            )
            return self.experiment.scorer.score(compiled.network, self._unseen).merit_db
        return -inf

    def with_rounded_weights(self, trial: Trial) -> "Candidate":
        """On the grids that TIDL takes in this trial."""
        self.experiment.progress("rounding the weights")
        compiled = self.experiment.requantised(trial.options, trial.calibration)
        grids = {
            node.output[0]: layer.weight_grid(compiled.context(layer))
            for layer, widths in compiled.quantiser.widths.items()
            if isinstance(layer, Weighted) and widths.computing == 8
            for node in layer.part.work
        }
        return self.rewritten(rounded(self.draft, grids, self.experiment.frames_for_calibration[:_MAX_FRAMES]))


def best_equalised(unchanged: Candidate) -> Candidate:
    """Chooses the gates to open first, and then the cap."""
    experiment, is_asymmetric = unchanged.experiment, unchanged.experiment.build.options.is_asymmetric
    frames = experiment.frames_for_calibration[:_MAX_SEEN_FRAMES]
    equaliser = Equaliser(unchanged.draft, frames, has_channel_scales=is_asymmetric)
    spare_macs = unchanged.budgets.macs * (unchanged.network.macs or 0)

    def equalised(cap: float, gates: Sequence[str]) -> Candidate:
        experiment.progress(f"scaling channels up to {cap} times, through {len(gates)} gates")
        # A copy has unscaled weights, which the one scale of the symmetric styles does not suit.
        copied = equaliser.to_copy(gates, spare_macs) if is_asymmetric else []
        return unchanged.rewritten(without_hard_sigmoids(equaliser.equalised(cap, gates, copied)))

    def is_better(candidate: Candidate, than: Candidate) -> bool:
        is_affordable = (candidate.network.macs or 0) <= (unchanged.network.macs or 0) + spare_macs
        price_db = _WORTH_GATES_DB if candidate.is_slower_than(than) else 0
        gains = is_affordable and candidate.merit_db > than.merit_db + price_db
        return gains and candidate.float_sqnr_db > _MIN_FLOAT_DB

    by_gain = equaliser.gates_by_gain(_CAP)
    choices = dict.fromkeys(tuple(gate for gate in by_gain if by_gain[gate] > least) for least in _LEAST_GATE_GAINS)
    best, opened = unchanged, next(iter(choices))
    for gates in choices:
        if is_better(candidate := equalised(_CAP, gates), best):
            best, opened = candidate, gates
    for cap in _OTHER_CAPS:
        if is_better(candidate := equalised(cap, opened), best):
            best = candidate
    return best
