"""A network's inputs and outputs, printed at the start of each calibration pass.

Input : dataId=0, name=images, elementType 0, scale=1.000000, zero point=0, layout=0
Ouput : dataId=86, name=out, elementType 2, scale=56258.375000, zero point=0, layout=0
"""

from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.console.router import Grammar
from tidl_grammars.tokens import finite, integer, words

_LAYOUTS = {0: "NCHW", 1: "NHWC"}


@dataclass(frozen=True)
class IoTensor:
    direction: str
    data_id: int
    name: str
    element_type_id: int
    scale: float | None
    zero_point: int | None
    layout: str | None


def _tensor(found: pp.ParseResults) -> IoTensor:
    direction, data_id, name, element_type_id, scale, *quantisation = found
    zero_point, layout = quantisation or (None, None)
    return IoTensor(
        "input" if direction == "Input" else "output", data_id, name, element_type_id,
        finite(scale), zero_point, None if layout is None else _LAYOUTS.get(layout),
    )  # fmt: skip


tensor = (
    pp.Regex("Input|Out?put")
    + words(": dataId=") + integer
    + words(", name=") + pp.Regex(r".*(?=, *elementType)")
    + words(", elementType") + integer
    + words(", scale=") + pp.Regex(r"-?(?:\d+\.\d{6}|inf|nan)")
    + pp.Opt(words(", zero point=") + integer + words(", layout=") + integer)
)  # fmt: skip

TENSOR = Grammar("Input : dataId|Out?put : dataId", tensor.set_parse_action(_tensor), "input or output line")
