"""The gate on a build's accuracy. A figure that is withheld fails."""

from dataclasses import replace
from pathlib import Path

from tidl_logparse.accuracy.questions import simulate
from tidl_logparse.check.limits import Gate
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.run import Run
from tidl_logparse.wording import share


def agreement_gate(run: Run, frames: Path, task: str | None, least: float) -> Gate:
    try:
        result = simulate(run, frames, task=task)
    except CannotAnswerError as refusal:
        return Gate("agreement", "failed", f"The agreement with float is not known. {refusal}", limit=least)
    if result.judged is None:
        return Gate("agreement", "failed", f"The agreement with float is not known. {result.notes[-1]}", limit=least)
    passed = result.judged.share >= least
    message = (
        f"Simulated, {result.judged.words}. That is {'within' if passed else 'below'} the limit of {share(least)}."
    )
    return replace(Gate.of("agreement", passed, message), value=result.judged.share, limit=least)
