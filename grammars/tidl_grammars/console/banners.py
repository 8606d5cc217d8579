"""The lines that mark a compile's progress, in the old style (to 9.2) and the new.

------------------ Fixed-point Calibration Iteration [1 / 5]: ------------------
*****************   Calibration iteration number 0 started ************************
"""

from dataclasses import dataclass
from enum import Enum, auto

import pyparsing as pp

from tidl_grammars.console.router import END_OF_LINE, Grammar
from tidl_grammars.tokens import integer


class Mark(Enum):
    COMPILE_STARTED = auto()
    IMPORTER_CALLED = auto()
    IMPORTER_STARTED = auto()
    WRAPPER_STARTED = auto()
    SESSION = auto()
    PARSING = auto()
    PARSED = auto()
    BACKBONE = auto()
    OPTIMIZATION = auto()
    QUANTIZATION = auto()
    FLOAT_FRAME = auto()
    FIXED_FRAME = auto()
    FLOAT_PASS = auto()
    ITERATION = auto()
    ITERATION_DONE = auto()
    EMULATION = auto()
    CALIBRATION_COMMAND = auto()
    CALIBRATION_CONFIG = auto()
    FRAME = auto()
    SEARCH_ENDED = auto()
    CALIBRATED = auto()
    COMPILER_COMMAND = auto()
    PLANNING = auto()
    COMPILER_TRACES = auto()
    PLANNED = auto()
    ALL_IMPORTED = auto()
    WRAPPER_DONE = auto()
    RUNTIME = auto()
    SHUTDOWN = auto()


CALIBRATION_MARKS = frozenset({Mark.FLOAT_PASS, Mark.ITERATION, Mark.ITERATION_DONE, Mark.EMULATION})


@dataclass(frozen=True)
class Banner:
    mark: Mark
    number: int | None = None
    """The subgraph, frame, node count or iteration. Iterations count from 1 in both styles."""
    total: int | None = None
    in_search: bool = False


@dataclass(frozen=True)
class ModelCheck:
    """The closing verdict on a subgraph. The old, boxed one also follows the float import."""

    errors: int
    boxed: bool


def _banner(mark: Mark, trigger: str, expression: pp.ParserElement | None = None) -> Grammar:
    def build(found: pp.ParseResults) -> Banner:
        return Banner(mark, found.get("number"), found.get("total"), "search" in found)

    return Grammar(trigger, pp.And([expression or pp.Empty()]).set_parse_action(build))


def _after(text: str) -> pp.ParserElement:
    return pp.Regex(f".*?{text}").suppress()


def _iteration(_text: str, _at: int, found: pp.ParseResults) -> Banner:
    number, total = found[0].groups()
    return Banner(Mark.ITERATION, int(number), int(total) if total else None)


number = integer("number")
subgraph = pp.Opt(_after("subgraph_(?=[0-9])") + number)
command = pp.Opt(pp.FollowedBy(_after("_autoMixedPrecArtifacts")) + pp.Regex(".")("search")) + subgraph
# Buffering can cut this banner in two, so either half is taken.
iteration = pp.Regex(r".*?\[(\d{1,9})(?!\d)(?: */ *(\d{1,9}) *\])?", as_match=True).set_parse_action(_iteration)
old_iteration = _after("number") + integer.copy().add_parse_action(lambda found: found[0] + 1)("number")
frame = _after("ndex") + number

# Quoted in a user's own prose, a verdict lacks its rule of `=` or `*`.
passed = pp.Regex(r"[=*]+ *(?:Subgraph Compiled Successfully|ALL MODEL CHECK PASSED)")
counted = pp.Regex(r"[=*]+ *(?:Subgraph Compiled with)?") + integer + pp.Regex("(?i)warnings(?: and)?")
model_check = (passed | counted + integer("errors")).set_parse_action(
    lambda found: ModelCheck(found.get("errors", 0), boxed=found[0].startswith("*"))
)

MODEL_CHECK = Grammar(
    r"== *Subgraph Compiled (?:Successfully|with +\d+ Warnings and +\d+ Errors)"
    r"|\*\* *(?:ALL MODEL CHECK PASSED *\*|\d+ WARNINGS +\d+ ERRORS)",
    model_check,
)
WHOLE_ITERATION = Grammar(rf"-+ Fixed-point Calibration Iteration \[\d+ / \d+\]: -+{END_OF_LINE}", iteration)
BANNERS = (
    _banner(Mark.COMPILE_STARTED, r"\[Model Compilation Started\]"),
    _banner(Mark.IMPORTER_STARTED, r"TIDL [Nn]etwork [Ff]ile *:"),
    _banner(Mark.IMPORTER_CALLED, r"tidl_model_import\.out +[^\s-]\S{0,500}\.(?:txt|cfg)\b"),
    _banner(Mark.WRAPPER_STARTED, r": import +- "),
    _banner(Mark.SESSION, r"\[TIDLRT_CompileSession"),
    _banner(Mark.PARSING, r"\[Parsing Started\]"),
    _banner(Mark.PARSED, r"\[Parsing Completed\]"),
    _banner(Mark.BACKBONE, r"Number of OD backbone nodes =", _after("=") + number),
    _banner(Mark.OPTIMIZATION, r"\[Optimization (?:for \S+ )?[Ss]tarted\]", subgraph),
    _banner(Mark.QUANTIZATION, r"\[Quantization & Calibration (?:for \S+ )?Started\]", subgraph),
    _banner(Mark.FLOAT_FRAME, r"Frame [Ii]ndex +\d+ *:? *Running float", frame),
    _banner(Mark.FIXED_FRAME, r"Frame [Ii]ndex +\d+ *:? *Running fixed point", frame),
    _banner(Mark.FLOAT_PASS, r"Running Calibration in Float Mode"),
    Grammar(r"Iteration \[\d+ |\[\d+ / \d+\]: -", iteration),
    _banner(Mark.ITERATION, r"Calibration iteration number +\d+ +started", old_iteration),
    _banner(Mark.ITERATION_DONE, r"Calibration iteration number +\d+ +completed", old_iteration),
    _banner(Mark.EMULATION, r"Running TIDL in PC emulation mode"),
    _banner(Mark.CALIBRATION_COMMAND, r"PC_dsp_test_dl_algo\.out +s:.{0,2000}qunat_stats_config", command),
    _banner(Mark.CALIBRATION_CONFIG, r"Processing config file .{0,2000}qunat_stats_config"),
    _banner(Mark.FRAME, r"Processing Cnt : *\d+,|# +\d+ \. \.\.", _after("[:#]") + number),
    _banner(Mark.SEARCH_ENDED, r"Removing mixed precision artifacts"),
    _banner(Mark.CALIBRATED, r"\[Quantization & Calibration Completed\]"),
    _banner(Mark.COMPILER_COMMAND, r"ti_cnnperfsim\.out +.{0,2000}perf_sim_config", command),
    _banner(Mark.PLANNING, r"\[Memory Planning Started\]"),
    _banner(Mark.COMPILER_TRACES, r"Network Compiler Traces"),
    _banner(
        Mark.PLANNED, r"Successful Memory [Aa]llocation|successful Memory [Aa]llocation|\[Memory Planning Completed\]"
    ),
    _banner(Mark.ALL_IMPORTED, r"Relay IR subgraphs succeeded"),
    _banner(Mark.WRAPPER_DONE, r": import completed"),
    _banner(Mark.RUNTIME, r"APP: Init|Completed_Model|TIDL Process with|VX_ZONE_INIT:Enabled|: infer +- "),
    _banner(Mark.RUNTIME, r"libtidl_onnxrt_EP loaded|\[TIDLRT_InferenceSession"),
    _banner(Mark.SHUTDOWN, r"APP: Deinit \.+ !|Setting pipeline to NULL"),
)
