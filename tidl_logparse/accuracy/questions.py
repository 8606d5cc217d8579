"""`simulate`, `suggest` and `repair`.

The way of a frame: `frames.py` reads it, and `experiment.py` joins it to the build. `simulation/network.py` runs it
through TIDL's layers in fixed point. `scoring.py` holds that result against the float model's: it sums the signal and
the noise, and has the task count what agrees. `result.py` reports the two as an SQNR and an agreement.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from tidl_logparse.accuracy.costs import Budgets
from tidl_logparse.accuracy.pipeline import calibration_file
from tidl_logparse.accuracy.suggestion import Suggestion, suggest_untried
from tidl_logparse.errors import CannotAnswerError, import_extra
from tidl_logparse.knowledge.option_names import DEFAULT_BUDGET
from tidl_logparse.run import Run, RunOrPath, as_run

if TYPE_CHECKING:
    import pandas as pd

    from tidl_logparse.accuracy.experiment import Experiment
    from tidl_logparse.accuracy.frames import Frames
    from tidl_logparse.accuracy.repair import Repair
    from tidl_logparse.accuracy.result import Simulation
    from tidl_logparse.accuracy.tasks import TaskName


def simulate(
    run: RunOrPath,
    frames: Frames | None = None,
    calibration: Frames | None = None,
    options: Mapping[str, object] | None = None,
    task: TaskName | None = None,
    *,
    progress: Callable[[str], object] | None = None,
) -> Simulation:
    """What fixed point does to the model's outputs on these frames. `run` holds a build and its ONNX model.

    `calibration` is the frames that the compile used. By default they come from tempDir, and also serve as `frames`.
    If there are none, every second frame stands in for them.
    With `options`, the result is that of a new compile with those options changed. `task` is "classification",
    "segmentation", "detection", or a function of one frame's float and fixed-point outputs that gives a share.
    `progress` is called with a few words at each stage.
    """
    experiment = _set_up(run, frames, calibration, task, progress)
    from tidl_logparse.accuracy.result import Simulation

    return Simulation(experiment, options)


def suggest(
    run: RunOrPath,
    errors: pd.DataFrame | None = None,
    budget: float = DEFAULT_BUDGET,
    time_budget: float | None = None,
    *,
    frames: Frames | None = None,
    calibration: Frames | None = None,
    task: TaskName | None = None,
    progress: Callable[[str], object] | None = None,
) -> Suggestion:
    """What to compile next. With `frames`, options and lists are tried in the simulation; else lists are only ranked.

    `errors` comes from `compare_traces`. `budget` is the largest share of the MACs in 16 bits.
    A `time_budget` of 0.1 allows 10 % more time than 8 bits take.
    """
    run = as_run(run)
    budgets = Budgets(run.network, run.listed_names, budget, time_budget)
    if frames is None and calibration is None and (errors is not None or not has_own_frames(run)):
        return suggest_untried(run, errors, budgets)
    if errors is not None:
        raise CannotAnswerError("Give either frames or the errors of traces. With frames, each suggestion is tried.")
    experiment = _set_up(run, frames, calibration, task, progress)
    from tidl_logparse.accuracy.search import search

    return search(experiment, budgets)


def repair(
    run: RunOrPath,
    frames: Frames | None = None,
    calibration: Frames | None = None,
    budget: float = DEFAULT_BUDGET,
    task: TaskName | None = None,
    *,
    progress: Callable[[str], object] | None = None,
) -> Repair:
    """A float model that survives 8 bits, and the options to compile it with. `run` is a build or a forecast."""
    run = as_run(run)
    budgets = Budgets(run.network, run.listed_names, budget, None)
    experiment = _set_up(run, frames, calibration, task, progress)
    from tidl_logparse.accuracy import repair as repairing

    return repairing.repair(experiment, budgets)


def has_own_frames(run: Run) -> bool:
    """Whether a simulation needs nothing but the run's own files."""
    return bool(run.files.model and calibration_file(run))


def _set_up(
    run: RunOrPath,
    frames: Frames | None,
    calibration: Frames | None,
    task: TaskName | None,
    progress: Callable[[str], object] | None,
) -> Experiment:
    """The simulation needs an optional extra, so its modules are imported only now."""
    # Beside TI's own onnxruntime only onnx is missing, and the other extra would replace that build.
    import_extra("onnxruntime", "simulation")
    import_extra("onnx", "onnx")
    from tidl_logparse.accuracy.experiment import set_up

    return set_up(as_run(run), frames, calibration, task, progress or str)
