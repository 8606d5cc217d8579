"""How much calibration a compile had."""

from dataclasses import dataclass
from itertools import chain

from tidl_grammars.console.banners import CALIBRATION_MARKS, Mark
from tidl_grammars.console.progress import Progress
from tidl_logparse.log.compile_log import CompileLog
from tidl_logparse.log.settings import Settings


@dataclass(frozen=True)
class Calibration:
    frames: int | None = None
    iterations: int | None = None
    frames_estimated: bool = False


def never_ran(log: CompileLog) -> bool:
    """Whether TIDL was collecting frames, and the log shows no pass over them."""
    collecting = log.marked(Mark.QUANTIZATION) or log.marked(Mark.FLOAT_FRAME)
    ran = CALIBRATION_MARKS | {Mark.FIXED_FRAME, Mark.CALIBRATION_CONFIG, Mark.CALIBRATED}
    return bool(collecting) and ran.isdisjoint(log.banners) and not log.verdicts and not log.all(Progress)


def measure_calibration(log: CompileLog, options: Settings) -> Calibration:
    """What the log shows; failing that, what was asked for."""
    tidl_spoke = not {Mark.PARSING, Mark.PARSED, Mark.FLOAT_FRAME}.isdisjoint(log.banners)
    if tidl_spoke and not log.verdicts and CALIBRATION_MARKS.isdisjoint(log.banners):
        return Calibration()
    frames = _counted_frames(log) or options.number("calibration_frames")
    estimate = None if frames else _frames_from_bars(log)
    iterations = _iterations(log) or options.number("calibration_iterations")
    return Calibration(frames or estimate, iterations, frames_estimated=estimate is not None)


def _highest(log: CompileLog, mark: Mark) -> int | None:
    return max((entry.record.number or 0 for entry in log.marked(mark)), default=None)


def _counted_frames(log: CompileLog) -> int | None:
    if frames := _highest(log, Mark.FIXED_FRAME):
        return frames
    # A counter shows the whole number only once a pass over the frames has ended.
    last_frame = _highest(log, Mark.FRAME)
    return last_frame + 1 if last_frame is not None and log.verdicts else None


def _frames_from_bars(log: CompileLog) -> int | None:
    """The bar is drawn once per frame. The search draws it for fewer, so the last whole pass counts."""
    percents = list(chain.from_iterable(entry.record.percents for entry in log.all(Progress)))
    ends = [index for index, percent in enumerate(percents) if percent == 100]
    if len(ends) > 1:
        return ends[-1] - ends[-2]
    return ends[0] + 1 if ends and log.has_start else None


def _iterations(log: CompileLog) -> int | None:
    totals = [entry.record.total for entry in log.marked(Mark.ITERATION) if entry.record.total]
    if totals:
        return totals[-1]
    return _highest(log, Mark.ITERATION_DONE) if log.verdicts else None
