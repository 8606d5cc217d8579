"""The runtime's line or three per layer and frame, which make up most of a long log.

    Core 0 Alg Process for Layer # -   53, layer type 1
    53   21.33333    0.00000   11.95312 0

The second line (data id, scale, range, element type) appears when traces are written.
Of the others only the last of a run matters: it tells where a log stopped.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import pyparsing as pp

from tidl_grammars.console.router import END_OF_LINE, Grammar, run_of
from tidl_grammars.tokens import integer, whole, words


class TensorTrace(NamedTuple):
    data_id: int
    scale: float
    element_type_id: int


@dataclass(frozen=True)
class TensorTraces:
    tensors: tuple[TensorTrace, ...]


@dataclass(frozen=True)
class LayerStep:
    layer: int
    ended: bool


_TENSOR_LINE = r"\d+ +-?\d{1,40}\.\d{5} +-?\d+\.\d{5} +-?\d+\.\d{5} +\d+"
_TENSOR_LINES = re.compile(rf"(?m)^ *({_TENSOR_LINE})")
# Known by their starts and widths, since to count characters is far faster than to compare them.
_USUAL_THREE_LINES = r"Core.{46,48}\nPro.{22}\nCo.{44} 0x[0-9a-f]+"
_STEP_LINES = (
    rf"(?:{_USUAL_THREE_LINES}\n){{0,99}}{_USUAL_THREE_LINES}",
    r"Core \d+ (?:Alg Process for Layer # - +\d+, layer type \d+|End of Layer # - +\d+ with outPtrs\[0\] = [0-9a-fx]+)",
    r"Processing Layer # - +\d+",
    r"Alg (?:Init|Alloc) for Layer # - +\d+(?: out of +\d+|)",
    r"Starting Layer # - +\d+",
    r"End of Layer # - +\d+ with outPtrs\[0\] = [0-9a-fx]+",
    r"Coreid \d+ Layerid to execute = \d+",
)


def _tensor_lines_and_last_step(text: str) -> str:
    tensors = _TENSOR_LINES.findall(text) if "." in text else []
    mark = text.rfind("Layer # -")
    step = ""
    if mark >= 0:
        line = text[max(mark - len("End of "), 0) : mark + 80].partition("\n")[0]
        step = line.partition(" with")[0]
    return "\n".join([*tensors, step])


def _tensors(found: pp.ParseResults) -> TensorTraces:
    rows = (line.split() for line in found[0].strip().split("\n"))
    return TensorTraces(tuple(TensorTrace(whole(row[0]), float(row[1]), whole(row[4])) for row in rows))


tensors = pp.Regex(rf"(?:{_TENSOR_LINE}\n)+").set_parse_action(_tensors)
verb = pp.Regex(r".*?(?=Layer #)")
# A data layer has nothing to compute, and never prints an end.
data_layer = pp.Regex(r", layer type 0\b")("data")
step = (verb + words("Layer # -") + integer + pp.Opt(data_layer)).set_parse_action(
    lambda found: LayerStep(found[1], ended=found[0].startswith("End") or "data" in found)
)

TRACE = Grammar(
    run_of("|".join([*_STEP_LINES, _TENSOR_LINE + END_OF_LINE])),
    pp.Opt(tensors) + pp.Opt(step),
    essence=_tensor_lines_and_last_step,
)
