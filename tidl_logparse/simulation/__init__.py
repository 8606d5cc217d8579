"""TIDL's fixed-point arithmetic, replayed on frames. May import `precision`, `run` and all below them.

The build says what TIDL made of the model, and the ONNX model gives the weights. `steps.py` cuts the model at the
tensors that the build stores. A rule in `symmetric.py` or `asymmetric.py` turns each step into a `Kernel`, from the
ranges that `calibration.py` collects. onnxruntime does the sums. `scoring.py` holds the results against float,
and `result.py` and `search.py` ask the questions.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tidl_logparse.errors import CannotAnswerError, import_extra
from tidl_logparse.knowledge.option_names import DEFAULT_BUDGET
from tidl_logparse.precision.suggestion import Suggestion, budgets_for, suggest_untried
from tidl_logparse.run import RunOrPath, as_run

if TYPE_CHECKING:
    import pandas as pd

    from tidl_logparse.simulation.bench import Bench
    from tidl_logparse.simulation.calibration import Progress
    from tidl_logparse.simulation.frames import Frames
    from tidl_logparse.simulation.result import Simulation


def simulate(
    run: RunOrPath,
    frames: Frames,
    calibration: Frames | None = None,
    options: Mapping[str, object] | None = None,
    *,
    progress: Progress | None = None,
) -> Simulation:
    """What fixed point does to the model's outputs on these frames. `run` holds a build and its ONNX model.

    `calibration` is the frames that the compile used; without it, every second frame serves. With `options`, the
    result is that of a new compile with those options changed. `progress` is called with a few words at each stage.
    """
    bench = _bench(run, frames, calibration, progress)
    from tidl_logparse.simulation.result import Simulation

    return Simulation(bench, options)


def suggest(
    run: RunOrPath,
    errors: pd.DataFrame | None = None,
    budget: float = DEFAULT_BUDGET,
    time_budget: float | None = None,
    *,
    frames: Frames | None = None,
    calibration: Frames | None = None,
    progress: Progress | None = None,
) -> Suggestion:
    """What to compile next. With `frames`, options and lists are tried in the simulation; else lists are only ranked.

    `errors` comes from `compare_traces`. `budget` is the largest share of the MACs in 16 bits.
    A `time_budget` of 0.1 allows 10 % more time than 8 bits take.
    """
    run = as_run(run)
    if frames is None:
        if calibration is not None:
            raise CannotAnswerError("The calibration frames are only of use together with frames to judge by.")
        return suggest_untried(run, errors, budgets_for(run, budget, time_budget))
    if errors is not None:
        raise CannotAnswerError("Give either frames or the errors of traces. With frames, each suggestion is tried.")
    bench = _bench(run, frames, calibration, progress)
    from tidl_logparse.simulation.search import search

    return search(bench, budget, time_budget)


def _bench(run: RunOrPath, frames: Frames, calibration: Frames | None, progress: Progress | None) -> Bench:
    """The other modules of this package need the extra, so they are imported only now."""
    # Beside TI's own onnxruntime only onnx is missing, and the other extra would replace that build.
    import_extra("onnxruntime", "simulation")
    import_extra("onnx", "onnx")
    from tidl_logparse.simulation.bench import set_up

    return set_up(as_run(run), frames, calibration, progress)
