"""Rewrites the model where options are not enough. Every rewriting is simulated, and judged against the original."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import onnx

from tidl_logparse.accuracy import culprits
from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.costs import Budgets, rough_times
from tidl_logparse.accuracy.experiment import UNSEEN, Experiment
from tidl_logparse.accuracy.forecast import forecast_of
from tidl_logparse.accuracy.options import has_level_2
from tidl_logparse.accuracy.search import beats, best_in_one_style, find_best, remarks
from tidl_logparse.accuracy.searcher import scored
from tidl_logparse.accuracy.suggestion import Suggestion
from tidl_logparse.accuracy.trials import Trial, as_suggestion
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import ACCURACY_LEVELS, ASYMMETRIC_STYLE, DEFAULT_STYLE
from tidl_logparse.network.name_lists import as_typed, flaw_in_name, lists_for
from tidl_logparse.rewriting.draft import Draft
from tidl_logparse.rewriting.equalising import Equaliser
from tidl_logparse.rewriting.rounding import rounded
from tidl_logparse.simulation.description import CompileOptions
from tidl_logparse.simulation.kinds.weighted import Weighted
from tidl_logparse.tables.export import replacing

_CAPS = (4, 16, 256)
"""The most by which a channel is scaled."""
_LEAST_GATE_GAINS = (0.01, 0.001)
"""A gate is given layers of its own if that removes so much noise, over the signal."""
_WORTH_LAYERS_DB = 1
_MIN_FLOAT_DB = 30
"""An equalised model must equal the original so closely. A Clip can spoil that."""
_MAX_FRAMES = 32
"""For the statistics, and again for the choice of a rewriting."""


@dataclass(frozen=True, eq=False, repr=False)
class Repair(Suggestion):
    """Made by `repair`. Its options and figures are for the new model."""

    model: onnx.ModelProto | None = None
    """None if options alone do as well."""
    without_repair: Suggestion | None = None
    float_sqnr_db: float | None = None
    """Of the new model against the old one, both in float."""
    added_layers: int = 0
    time_growth: float | None = None
    """By our rough time, of the added layers and the 16-bit lists together; 0.1 is 10 % more."""

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.model is None:
            raise CannotAnswerError("Options alone do as well, so there is no new model. Compile with `options`.")
        old = self.run.files.model_file
        if old and os.path.exists(path) and os.path.exists(old.path) and Path(path).samefile(old.path):
            raise CannotAnswerError(f"{path} is the original model, which is never overwritten.")
        with replacing(Path(path)) as draft:
            draft.write_bytes(self.model.SerializeToString())

    def _repr_html_(self) -> str:
        from tidl_logparse.report.templating import notebook_html
        from tidl_logparse.views.repair import repaired

        return notebook_html(repaired(self, "the new model"))


def repair(experiment: Experiment, budgets: Budgets) -> Repair:
    original = Draft(experiment.build.model)
    start = _start_options(experiment.build)
    # The forecast refuses a model that it cannot place, and it should do so before the long search.
    unchanged = _Candidate(original, experiment.without_unsuitable_calibration(), start, budgets)
    found = find_best(experiment, budgets)
    notes = [*found.notes, *remarks(found.searcher.experiment, found.best)]
    plain = as_suggestion(found.trials, found.best, experiment.build, culprits.table([]), notes)
    if found.best.is_cured and not found.best.mac_share:
        return Repair(**vars(plain))

    candidate = _best_equalised(unchanged)
    candidate, trial = _with_rounded_weights(candidate, best_in_one_style(candidate.experiment, candidate.budgets))
    is_cheaper = trial.mac_share < found.best.mac_share and not candidate.added_layers(unchanged)
    if not (found.best.agrees_less_than(trial) or (beats(trial, found.best) and (is_cheaper or not trial.agreement))):
        return Repair(**vars(plain))
    model = candidate.experiment.build.model.proto
    onnx.checker.check_model(model)
    notes = [*found.notes[: len(experiment.misfits)], *remarks(candidate.experiment, trial)]
    trials = filter(None, (found.built, trial))
    suggestion = as_suggestion(trials, trial, candidate.experiment.build, culprits.table([]), notes)
    before, after = (rough_times(side.budgets.network) for side in (unchanged, trial))
    return Repair(
        **vars(replace(suggestion, run=experiment.build.run)),
        model=model,
        without_repair=plain,
        float_sqnr_db=candidate.float_sqnr_db(),
        added_layers=candidate.added_layers(unchanged),
        time_growth=(after.base_us + after.extra_us(trial.wide)) / before.base_us - 1 if before and after else None,
    )


def _start_options(build: Build) -> CompileOptions:
    """Those that usually suit an equalised model best."""
    options = replace(build.options, bits=8, outputs="", weights="", iterations=1, frames=None)
    style = ASYMMETRIC_STYLE if build.can_be_asymmetric else DEFAULT_STYLE
    return replace(options, style=style, calibration=ACCURACY_LEVELS[2] if has_level_2(options) else 0, may_fold=False)


class _Candidate:
    """A rewritten model with its forecast. The frames and the measure stay those of the original."""

    def __init__(self, draft: Draft, experiment: Experiment, options: CompileOptions, budgets: Budgets) -> None:
        model = draft.as_model()
        run = forecast_of(model, options, experiment.build.run)
        self.draft, self.options = draft, options
        self.experiment = replace(experiment, build=Build(run, model))
        self.budgets = replace(budgets, network=run.network, requests=[])

    def rewritten(self, draft: Draft) -> "_Candidate":
        return _Candidate(draft, self.experiment, self.options, self.budgets)

    def added_layers(self, other: "_Candidate") -> int:
        return len(self.budgets.network.layers) - len(other.budgets.network.layers)

    def float_sqnr_db(self) -> float:
        in_float = self.experiment.build.simulator.split.in_float
        return self.experiment.scorer.score(in_float, self.experiment.frames[UNSEEN][:_MAX_FRAMES]).weakest_db

    def promise_db(self) -> float:
        """On frames that set nothing. The first layers are 16-bit, since their noise would hide all other gains."""
        experiment, network = self.experiment, self.budgets.network
        widener = experiment.build.simulator.widener
        layers = [layer for layer in network.layers if layer.computes and not flaw_in_name(network, layer)]
        spent = accumulate(layer.macs or 0 for layer in layers)
        first = [
            layer
            for layer, macs in zip(layers, spent, strict=True)
            if macs < self.budgets.macs / 2 * (network.macs or 0)
        ]
        for count in range(len(first), -1, -1):
            try:
                outputs = as_typed(lists_for(network, widener.safe(first[:count]))[0])
                compiled = experiment.compile(replace(self.options, outputs=outputs))
            except CannotAnswerError:
                continue
            return experiment.scorer.score(compiled.network, experiment.frames[UNSEEN][:_MAX_FRAMES]).mean_db
        return -np.inf


def _best_equalised(unchanged: _Candidate) -> _Candidate:
    """The rewritings come with the fewest added layers first."""
    best, best_db = unchanged, unchanged.promise_db()
    for draft in _equalised(unchanged):
        candidate = unchanged.rewritten(draft)
        promise_db = candidate.promise_db()
        if (
            promise_db > best_db + _WORTH_LAYERS_DB * bool(candidate.added_layers(best))
            and candidate.float_sqnr_db() > _MIN_FLOAT_DB
        ):
            best, best_db = candidate, promise_db
    return best


def _equalised(unchanged: _Candidate) -> Iterator[Draft]:
    experiment = unchanged.experiment
    frames = experiment.frames_for_calibration[:_MAX_FRAMES]
    equaliser = Equaliser(unchanged.draft, frames, has_channel_scales=unchanged.options.is_asymmetric)
    gains = equaliser.gates_by_gain(_CAPS[1])
    choices = [tuple(gate for gate, gain in gains.items() if gain > least) for least in (np.inf, *_LEAST_GATE_GAINS)]
    for gates in dict.fromkeys(choices):
        for cap in _CAPS:
            experiment.progress(f"scaling channels up to {cap} times, through {len(gates)} gates")
            yield equaliser.equalised(cap, gates)


def _with_rounded_weights(candidate: _Candidate, trial: Trial) -> tuple[_Candidate, Trial]:
    """The grid hangs on the options, so the rounding comes last."""
    experiment = candidate.experiment
    experiment.progress("rounding the weights")
    compiled = experiment.compile(trial.options)
    grids = {
        layer.tensor: layer.weight_grid(compiled.context(layer))
        for layer, widths in compiled.quantiser.widths.items()
        if isinstance(layer, Weighted) and widths.computing == 8
    }
    new = candidate.rewritten(rounded(candidate.draft, grids, experiment.frames_for_calibration[:_MAX_FRAMES]))
    new_trial = scored(new.experiment.compile(trial.options), new.experiment, new.budgets)
    return (new, new_trial) if beats(new_trial, trial) else (candidate, trial)
