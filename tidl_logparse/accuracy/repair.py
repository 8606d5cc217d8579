"""Rewrites the model where options are not enough. Every rewriting is simulated, and judged against the original."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.candidates import Candidate, best_equalised
from tidl_logparse.accuracy.costs import Budgets, rough_times
from tidl_logparse.accuracy.experiment import Experiment
from tidl_logparse.accuracy.plain_options import plain_options
from tidl_logparse.accuracy.search import Found, beats, find_best, notes_on_the_frames
from tidl_logparse.accuracy.searcher import Searcher
from tidl_logparse.accuracy.suggestion import Suggestion
from tidl_logparse.accuracy.trials import cheapest, scored
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import ASYMMETRIC_STYLE, DEFAULT_STYLE
from tidl_logparse.rewriting.draft import Draft
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions
from tidl_logparse.tables.export import replacing

_WORTH_A_MODEL_DB, _WORTH_MORE_TIME_DB = 1, 3
_TRIFLING_SHARE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Repair(Suggestion):
    """Made by `repair`. Its options are for the new model, and its figures for the frames that set nothing."""

    model: onnx.ModelProto | None = None
    """None if options alone do as well."""
    without_repair: Suggestion | None = None
    float_sqnr_db: float | None = None
    """Of the new model against the old one, both in float."""
    added_layers: int = 0
    mac_growth: float = 0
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
    # The forecast refuses a model that it cannot place, and it should do so before the long search.
    build = experiment.build
    unchanged = Candidate(Draft(build.model), experiment.without_unsuitable_calibration(), _start(build), budgets)
    found = find_best(experiment, budgets)
    plain = found.as_suggestion()
    if found.best.is_cured and not found.best.mac_share:
        return Repair(**vars(plain))

    try:
        candidate, repaired = _with_options(best_equalised(unchanged))
    except CannotAnswerError as refusal:
        return Repair(**vars(found.as_suggestion(f"No rewritten model could be simulated. {refusal}")))
    # The frames that set the scales and the rounding flatter the new model.
    trial, options_alone = (side.on_unseen_frames(experiment.scorer) for side in (repaired.best, found.best))
    added_layers = len(candidate.network.layers) - len(unchanged.network.layers)
    costs_more = candidate.is_slower_than(unchanged) or trial.mac_share > options_alone.mac_share + _TRIFLING_SHARE
    if not beats(trial, options_alone, _WORTH_MORE_TIME_DB if costs_more else _WORTH_A_MODEL_DB):
        return Repair(**vars(plain))
    model = candidate.experiment.build.model.proto
    onnx.checker.check_model(model)
    shown = list(filter(None, (found.built, repaired.best)))
    suggestion = repaired.as_suggestion(*notes_on_the_frames(experiment), shown=shown)
    before, after = (rough_times(side.budgets.network) for side in (unchanged, trial))
    return Repair(
        **vars(replace(suggestion, run=build.run, judged=trial.agreement, sqnr_db=trial.score.sqnr_db)),
        model=model,
        without_repair=plain,
        float_sqnr_db=candidate.float_sqnr_db,
        added_layers=added_layers,
        mac_growth=(candidate.network.macs or 0) / (unchanged.network.macs or 1) - 1,
        time_growth=(after.base_us + after.extra_us(trial.wide)) / before.base_us - 1 if before and after else None,
    )


def _start(build: Build) -> CompileOptions:
    """The options that usually suit an equalised model best."""
    options = replace(build.options, bits=8, outputs="", weights="", iterations=1, frames=None)
    style = ASYMMETRIC_STYLE if build.can_be_asymmetric else DEFAULT_STYLE
    return replace(options, style=style, calibration=int(CalibrationOption.BIASES), may_fold=False)


def _with_options(candidate: Candidate) -> tuple[Candidate, Found]:
    """Searches the style that the model was made for. The grid hangs on the options, so the rounding comes last."""
    build = candidate.experiment.build
    alike = (options for options in plain_options(build) if options.is_asymmetric == build.options.is_asymmetric)
    searcher = Searcher(candidate.experiment, candidate.budgets, (options for options in alike if options.bits == 8))
    best = searcher.best()
    best = cheapest(trial for trial in searcher.trials.values() if trial.is_cured) or best
    new = candidate.with_rounded_weights(best)
    with suppress(CannotAnswerError):
        rounded = scored(new.experiment.compile(best.options), new.experiment, new.budgets)
        if rounded.check_db > best.check_db:
            candidate, best = new, replace(best, score=rounded.score, agreement=rounded.agreement)
    return candidate, Found(best, None, searcher, [])
