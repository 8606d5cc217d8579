"""Chooses among the trials of a search, and says what the user should know about that choice."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tidl_logparse.accuracy import culprits
from tidl_logparse.accuracy.causes import find_culprits
from tidl_logparse.accuracy.costs import Budgets
from tidl_logparse.accuracy.experiment import Experiment
from tidl_logparse.accuracy.plain_options import plain_options
from tidl_logparse.accuracy.searcher import CLEAR_DB, MIN_GAIN_DB, Searcher
from tidl_logparse.accuracy.suggestion import Suggestion
from tidl_logparse.accuracy.trials import Trial, as_suggestion, cheapest, scored
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.wording import counted, decibels, share

USABLE_DB = 15
"""Below this SQNR, or this agreement where a task is known, a search says what else would help."""
_USABLE_AGREEMENT = 0.8
MIN_FRAMES = 4


class Found(NamedTuple):
    best: Trial
    built: Trial | None
    searcher: Searcher
    notes: list[str]

    @property
    def trials(self) -> list[Trial]:
        return list(filter(None, (self.built, *self.searcher.trials.values())))

    def as_suggestion(self, *more_notes: str, shown: Sequence[Trial] = ()) -> Suggestion:
        """Its table has the trials in `shown`, or else all."""
        best, experiment = self.best, self.searcher.experiment
        lists = None if best.is_as_built else self.searcher.lists.get(best.options.is_asymmetric)
        trust = experiment.notes(calibrates_anew=True)
        remarks = [*_side_effects(experiment, best), *experiment.notes_on_the_task(best.score), *trust]
        return as_suggestion(shown or self.trials, best, experiment.build, lists, [*self.notes, *more_notes, *remarks])


def search(experiment: Experiment, budgets: Budgets) -> Suggestion:
    found = find_best(experiment, budgets)
    best, built = found.best, found.built
    ways_out: list[str] = []
    if falls_short(best):
        found.searcher.try_larger_budgets(best)
        ways_out += _ways_out(best, found.trials, experiment if best.is_as_built else found.searcher.experiment)
    causes = None
    if built and not built.is_cured:
        causes = find_culprits(experiment, experiment.as_built, built.score, is_as_built=True)
    return replace(found.as_suggestion(*ways_out), causes=causes)


def find_best(experiment: Experiment, budgets: Budgets) -> Found:
    if len(experiment.frames) < MIN_FRAMES:
        given = counted(len(experiment.frames), "different frame")
        raise CannotAnswerError(
            f"A search needs at least {MIN_FRAMES} different frames, and got {given}. "
            "The search keeps half of them for its last check."
        )
    experiment.require_sound_rules()
    built = _as_built(experiment, budgets)
    notes, suitable = notes_on_the_frames(experiment), experiment.without_unsuitable_calibration()
    searcher = Searcher(suitable, budgets, plain_options(suitable.build))
    if built and built.is_cured and not built.mac_share:
        return Found(built, built, searcher, [*notes, "The build does its job already, so keep the build."])
    best = searcher.best()
    best = _better_on_all_frames(best, searcher.trials.values()) or best
    worth_a_compile = [
        trial for trial in searcher.trials.values() if not (built and built.is_affordable) or beats(trial, built)
    ]
    best = _cheapest_as_good(best, worth_a_compile)
    if built and built.options.bits == 16 and not built.is_affordable:
        notes.append(
            "The build is 16-bit throughout, which is over the budget. The suggestion trades accuracy for speed."
        )
    elif built and not beats(best, built):
        best = built
        notes.append("The search's best trial does not beat the build in the last check, so keep the build.")
    return Found(best, built, searcher, notes)


def _as_built(experiment: Experiment, budgets: Budgets) -> Trial | None:
    """None for a float build, and for a forecast whose default options TIDL would ruin."""
    try:
        compiled = None if experiment.build.is_float else experiment.as_built
    except CannotAnswerError:
        if not experiment.build.run.is_forecast:
            raise
        return None
    return compiled and replace(scored(compiled, experiment, budgets), is_as_built=True)


def notes_on_the_frames(experiment: Experiment) -> list[str]:
    notes = [
        f"First check the preprocessing of these frames and of the compile's calibration frames: {misfit}. "
        "The other figures are for a calibration on frames like these."
        for misfit in experiment.misfits.values()
    ]
    is_unused = experiment.without_unsuitable_calibration() is not experiment
    return notes or (["The calibration frames do not suit the frames, so they were not used."] if is_unused else [])


def _cheapest_as_good(best: Trial, trials: Sequence[Trial]) -> Trial:
    """The merit leads the search, since it is the finer measure. The agreement has the last word."""
    if best.agreement is None:
        return best
    affordable = [trial for trial in trials if trial.is_affordable]
    better = (trial for trial in affordable if best.agrees_less_than(trial))
    top = max(better, key=lambda trial: trial.agreement.share if trial.agreement else 0, default=best)
    as_good = (trial for trial in affordable if not trial.agrees_less_than(top))
    return cheapest((top, *as_good)) or top


def beats(trial: Trial, other: Trial, by_db: float = MIN_GAIN_DB) -> bool:
    gain_db = min(trial.score.merit_db - other.score.merit_db, trial.check_db - other.check_db)
    return other.agrees_less_than(trial) or (gain_db >= by_db and not trial.agrees_less_than(other))


def falls_short(trial: Trial) -> bool:
    return trial.agreement.share < _USABLE_AGREEMENT if trial.agreement else trial.score.weakest_db < USABLE_DB


def _better_on_all_frames(best: Trial, trials: Iterable[Trial]) -> Trial | None:
    """One frame that clips can cost several dB, and the search's half may lack such a frame."""
    better = [
        trial for trial in trials if trial.is_affordable and trial.score.merit_db > best.score.merit_db + CLEAR_DB
    ]
    return max(better, key=lambda trial: trial.score.merit_db, default=None)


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
    if usable := cheapest(trial for trial in trials if not falls_short(trial)):
        yield f"With {share(usable.mac_share)} of the MACs in 16 bits, it keeps {kept(usable)}. Raise --budget."
    compiled = experiment.as_built if best.is_as_built else experiment.requantised(best.options, best.calibration)
    for row in rows_of(find_culprits(experiment, compiled, best.score, is_as_built=best.is_as_built)[:1]):
        yield f"The largest error that is left is at {row['name']}: {culprits.CURES[row['cause']]}."
