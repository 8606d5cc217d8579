"""How much calibration a compile had."""

from dataclasses import dataclass
from itertools import chain

from tidl_grammars.console.banners import Mark
from tidl_grammars.console.progress import Progress
from tidl_logparse.diagnosis.compiles import CALIBRATION_MARKS, Compile
from tidl_logparse.diagnosis.settings import Settings


@dataclass(frozen=True)
class Calibration:
    frames: int | None = None
    iterations: int | None = None
    frames_estimated: bool = False


def never_ran(compile_: Compile) -> bool:
    """Whether TIDL was collecting frames, and the log shows no pass over them."""
    collecting = compile_.marked(Mark.QUANTIZATION) or compile_.marked(Mark.FLOAT_FRAME)
    ran = CALIBRATION_MARKS | {Mark.FIXED_FRAME, Mark.CALIBRATION_CONFIG, Mark.CALIBRATED}
    return (
        bool(collecting) and ran.isdisjoint(compile_.banners) and not compile_.verdicts and not compile_.all(Progress)
    )


def measure_calibration(compile_: Compile, settings: Settings) -> Calibration:
    """What the log shows; failing that, what was asked for."""
    tidl_spoke = compile_.marked(Mark.PARSING) or compile_.marked(Mark.FLOAT_FRAME)
    if tidl_spoke and not compile_.verdicts and CALIBRATION_MARKS.isdisjoint(compile_.banners):
        return Calibration()
    frames = _counted_frames(compile_) or settings.number("calibration_frames")
    estimate = None if frames else _frames_from_bars(compile_)
    iterations = _iterations(compile_) or settings.number("calibration_iterations")
    return Calibration(frames or estimate, iterations, frames_estimated=estimate is not None)


def _highest(compile_: Compile, mark: Mark) -> int | None:
    return max((entry.record.number or 0 for entry in compile_.marked(mark)), default=None)


def _counted_frames(compile_: Compile) -> int | None:
    if frames := _highest(compile_, Mark.FIXED_FRAME):
        return frames
    # A counter shows the whole number only once a pass over the frames has ended.
    last_frame = _highest(compile_, Mark.FRAME)
    return last_frame + 1 if last_frame is not None and compile_.verdicts else None


def _frames_from_bars(compile_: Compile) -> int | None:
    """The bar is drawn once per frame. The search draws it for fewer, so the last whole pass counts."""
    percents = list(chain.from_iterable(entry.record.percents for entry in compile_.all(Progress)))
    ends = [at for at, percent in enumerate(percents) if percent == 100]
    if len(ends) > 1:
        return ends[-1] - ends[-2]
    return ends[0] + 1 if ends and compile_.has_start else None


def _iterations(compile_: Compile) -> int | None:
    totals = [entry.record.total for entry in compile_.marked(Mark.ITERATION) if entry.record.total]
    return totals[-1] if totals else _highest(compile_, Mark.ITERATION_DONE) if compile_.verdicts else None
