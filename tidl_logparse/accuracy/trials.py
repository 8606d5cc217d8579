"""The compiles that a search simulated, and the suggestion that is made of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.costs import Budgets
from tidl_logparse.accuracy.experiment import SEEN, UNSEEN, Experiment
from tidl_logparse.accuracy.list_search import RANKING, Addition, ListSearch
from tidl_logparse.accuracy.options import as_python, in_words, spelled
from tidl_logparse.accuracy.scoring import Score, Scorer
from tidl_logparse.accuracy.simulator import Compile
from tidl_logparse.accuracy.suggestion import Suggestion, followers
from tidl_logparse.accuracy.tasks import Agreement, standard_error, without_each_frame
from tidl_logparse.knowledge.option_names import split_names
from tidl_logparse.network.widening import WideLayers
from tidl_logparse.simulation.description import CompileOptions
from tidl_logparse.simulation.quantiser import Calibration
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.schema import Column, Row

TRIED = (
    Column("options", "text", "the compile's width, style and calibration, in words"),
    Column("wide_tensors", "integer", "the names in its output list"),
    Column("mac_share", "number", "the share of the MACs in 16 bits, from 0 to 1"),
    Column("extra_time_us", "number", "the estimated time over that of 8 bits"),
    Column("search_sqnr_db", "number", "the mean SQNR of the outputs' parts, on the frames that the search used"),
    Column("check_sqnr_db", "number", "the same on the other frames"),
    Column("mean_sqnr_db", "number", "the same on all frames"),
    Column("weakest_sqnr_db", "number", "the SQNR of the weakest part, on all frames"),
    Column("sqnr_db", "number", "the SQNR of all outputs together, on all frames"),
    Column("agreement", "number", "with float, by the task's measure, on all frames; from 0 to 1"),
    Column("agreement_margin", "number", "half of its 95 % interval"),
    Column("role", "text", "as built, suggested, tried, or over the budget"),
    Column("compile_options", "text", "the options to paste, as in `python_options`"),
)
_CURED = 0.95


@dataclass(frozen=True, eq=False)
class Trial:
    """A simulated compile with its score. Its kernels are dropped, since they hold a copy of all weights."""

    options: CompileOptions
    wide: WideLayers
    calibration: Calibration
    score: Score
    agreement: Agreement | None
    budgets: Budgets
    additions: Sequence[Addition] = ()
    is_as_built: bool = False

    @property
    def is_affordable(self) -> bool:
        return not self.budgets.exceeded(self.wide)

    @property
    def mac_share(self) -> float:
        return self.budgets.mac_share(self.wide)

    @property
    def is_cured(self) -> bool:
        return bool(self.agreement and self.agreement.share - self.agreement.margin >= _CURED)

    def agrees_less_than(self, other: "Trial") -> bool:
        """Whether the frames tell that: by over a point, and by over the standard error of the difference."""
        if not (self.agreement and other.agreement):
            return False
        differences = without_each_frame(other.score.counts) - without_each_frame(self.score.counts)
        return other.agreement.share - self.agreement.share > max(0.01, 1.001 * standard_error(differences))

    def on_unseen_frames(self, scorer: Scorer) -> "Trial":
        score = self.score.of(UNSEEN)
        return replace(self, score=score, agreement=scorer.agreement(score))

    @property
    def search_db(self) -> float:
        return self.score.of(SEEN).merit_db

    @property
    def check_db(self) -> float:
        return self.score.of(UNSEEN).merit_db


def cheapest(trials: Iterable[Trial]) -> Trial | None:
    """Of equally cheap trials, the best."""
    return min(trials, key=lambda trial: (trial.mac_share, -trial.score.merit_db), default=None)


def scored(compiled: Compile, experiment: Experiment, budgets: Budgets) -> Trial:
    score = experiment.score(compiled)
    its_budgets = replace(budgets, network=compiled.simulator.network)
    agreement = experiment.scorer.agreement(score)
    return Trial(compiled.options, compiled.wide, compiled.calibration, score, agreement, its_budgets)


def as_suggestion(
    trials: Iterable[Trial], best: Trial, build: Build, lists: ListSearch | None, notes: Sequence[str]
) -> Suggestion:
    options, importer_options = ({}, {}) if best.is_as_built else spelled(best.options)
    if build.run.is_forecast:
        options, importer_options = spelled(best.options, with_converts=True)
    outputs = tuple(split_names(best.options.outputs))
    return Suggestion(
        run=build.run,
        budgets=best.budgets,
        judged=best.agreement,
        ranking=make_frame(RANKING, lists.ranking(best.wide, best.budgets) if lists else ()),
        outputs=outputs,
        weights=tuple(split_names(best.options.weights)),
        cost=best.budgets.cost(best.wide),
        options=options,
        importer_options=importer_options,
        followers=followers(best.budgets.network, outputs, best.additions),
        needs_8_bits=best.options.bits == 8 and build.options.bits != 8,
        sqnr_db=best.score.sqnr_db,
        tried=make_frame(TRIED, (_row(trial, _role(trial, best)) for trial in trials)),
        notes=tuple(notes),
    )


def _role(trial: Trial, best: Trial) -> str:
    if trial.is_as_built:
        return "as built"
    if trial.options == best.options and not best.is_as_built:
        return "suggested"
    return "tried" if trial.is_affordable else "over the budget"


def _row(trial: Trial, role: str) -> Row:
    cost = trial.budgets.cost(trial.wide)
    return {
        "options": in_words(trial.options),
        "wide_tensors": len(split_names(trial.options.outputs)),
        "mac_share": cost.mac_share,
        "extra_time_us": cost.extra_time_us,
        "search_sqnr_db": trial.score.of(SEEN).mean_db,
        "check_sqnr_db": trial.score.of(UNSEEN).mean_db,
        "mean_sqnr_db": trial.score.mean_db,
        "weakest_sqnr_db": trial.score.weakest_db,
        "sqnr_db": trial.score.sqnr_db,
        "agreement": trial.agreement and trial.agreement.share,
        "agreement_margin": trial.agreement and trial.agreement.margin,
        "role": role,
        "compile_options": None if trial.is_as_built else as_python(spelled(trial.options)[0]),
    }
