"""Trouble that no message announces."""

from collections.abc import Iterator

from tidl_grammars.console.banners import Banner, Mark
from tidl_grammars.console.layer_trace import LayerStep
from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.records import Entry
from tidl_logparse.diagnosis.calibration import Calibration, never_ran
from tidl_logparse.diagnosis.compiles import Compile
from tidl_logparse.diagnosis.settings import Settings
from tidl_logparse.diagnosis.story import Story
from tidl_logparse.diagnosis.verdict import Verdict
from tidl_logparse.findings import Finding, finding, finding_at
from tidl_logparse.wording import counted

FEW_FRAMES = 10
FEW_ITERATIONS = 3
MANY_SUBGRAPHS = 4

_PHASES = {
    Mark.WRAPPER_STARTED: "the import",
    Mark.COMPILE_STARTED: "start-up",
    Mark.IMPORTER_STARTED: "parsing",
    Mark.PARSING: "parsing",
    Mark.OPTIMIZATION: "graph optimisation",
    Mark.QUANTIZATION: "the collection of calibration frames",
    Mark.FLOAT_FRAME: "the float import, while frames are collected",
    Mark.FIXED_FRAME: "calibration",
    Mark.FLOAT_PASS: "the float pass",
    Mark.ITERATION: "calibration iteration {}",
    Mark.ITERATION_DONE: "calibration, after iteration {}",
    Mark.SEARCH_ENDED: "the step from the mixed-precision search to calibration",
    Mark.CALIBRATED: "the step from calibration to memory planning",
    Mark.COMPILER_COMMAND: "memory planning",
    Mark.PLANNING: "memory planning",
}
_CHILD_PHASES = {Mark.EMULATION: "calibration", Mark.COMPILER_TRACES: "memory planning"}


def where_it_stopped(story: Story, settings: Settings) -> Iterator[Finding]:
    compile_ = story.compile
    if story.outcome.verdict is Verdict.INCOMPLETE and not compile_.has_all_verdicts:
        if never_ran(compile_):
            frames = settings.number("calibration_frames")
            wanted = counted(frames, "frame") if frames else "calibration_frames inputs"
            waiting = compile_.marked(Mark.QUANTIZATION) or compile_.marked(Mark.FLOAT_FRAME)
            yield finding_at("calibration-never-ran", f"Calibration never ran: it waits for {wanted}", waiting[-1])
        else:
            yield finding_at("log-stops", f"The log stops {_position(compile_)}", compile_.entries[-1])
    for entries in (compile_.entries, story.inferences):
        steps = [entry for entry in entries[-3:] if isinstance(entry.record, (LayerStep, Banner))]
        if steps and isinstance(step := steps[-1].record, LayerStep) and not step.ended:
            yield finding_at("layer-never-ends", f"The log stops inside layer {step.layer}", steps[-1])
    if compile_.entries and not compile_.has_start and story.outcome.verdict is not Verdict.UNKNOWN:
        first = compile_.entries[0]
        yield finding("log-starts-late", "The log starts mid-run: version and options are missing", first.source, 1)


def _position(compile_: Compile) -> str:
    banners = [entry.record for entry in reversed(compile_.entries) if isinstance(entry.record, Banner)]
    phase = next(
        (
            "the mixed-precision search" if banner.in_search else phases[banner.mark].format(banner.number)
            for phases in (_PHASES, _CHILD_PHASES)
            for banner in banners
            if banner.mark in phases or banner.in_search
        ),
        None,
    )
    if compile_.verdicts:
        return f"after {len(compile_.verdicts)} of {compile_.expected_verdicts} subgraphs compiled"
    return f"in {phase}" if phase else "before TIDL's verdict"


def light_calibration(calibration: Calibration) -> Iterator[Finding]:
    amounts = ((calibration.frames, FEW_FRAMES, "frame"), (calibration.iterations, FEW_ITERATIONS, "iteration"))
    if any(amount and amount < few for amount, few, _ in amounts):
        about = "an estimated " if calibration.frames_estimated else ""
        text = ", ".join(counted(amount, noun) for amount, _, noun in amounts if amount)
        yield finding("light-calibration", f"Light calibration: {about}{text}")


def many_subgraphs(subgraphs: int | None) -> Iterator[Finding]:
    if subgraphs and subgraphs > MANY_SUBGRAPHS:
        yield finding("many-subgraphs", f"The model is cut into {subgraphs} subgraphs")


def accuracy_without_tidl(result: Entry[BenchmarkResult] | None, story: Story) -> Iterator[Finding]:
    figures = dict(result.record.figures) if result else {}
    without_tidl = figures.get("num_subgraphs") == 0 or story.outcome.verdict is Verdict.ARM_ONLY
    if result and without_tidl and any(name.startswith("accuracy") for name in figures):
        yield finding_at("accuracy-without-tidl", "The accuracy comes from an inference that offloaded nothing", result)
