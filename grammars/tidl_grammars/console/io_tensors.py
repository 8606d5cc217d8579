"""A network's inputs and outputs, printed at the start of each calibration pass.

Input : dataId=0, name=images, elementType 0, scale=1.000000, zero point=0, layout=0
Ouput : dataId=86, name=out, elementType 2, scale=56258.375000, zero point=0, layout=0
"""

from dataclasses import replace
from typing import NamedTuple

import pyparsing as pp

from tidl_grammars.console.router import END_OF_LINE, Grammar
from tidl_grammars.tokens import finite, whole

_LAYOUTS = {0: "NCHW", 1: "NHWC"}


class IoTensor(NamedTuple):
    direction: str
    data_id: int
    name: str
    element_type_id: int
    scale: float | None
    zero_point: int | None
    layout: str | None


def _tensor(_text: str, _at: int, found: pp.ParseResults) -> list[IoTensor]:
    direction, data_id, name, element_type_id, scale, zero_point, layout = found[0].groups()
    tensor = IoTensor(
        direction="input" if direction == "Input" else "output",
        data_id=whole(data_id),
        name=name,
        element_type_id=whole(element_type_id),
        scale=finite(scale),
        zero_point=whole(zero_point) if zero_point else None,
        layout=_LAYOUTS.get(whole(layout)) if layout else None,
    )
    return [tensor]


# One token, and not one per field, since each calibration iteration prints new scales.
tensor = pp.Regex(
    r"(Input|Out?put) *: *dataId= *(-?\d+) *, *name= *(.*), *elementType *(-?\d+)"
    r" *, *scale= *(-?(?:\d+\.\d{6}|inf|nan))(?: *, *zero *point= *(-?\d+) *, *layout= *(-?\d+))?",
    as_match=True,
).set_parse_action(_tensor)

TENSOR = Grammar("Input : dataId|Out?put : dataId", tensor, "input or output line")
WHOLE_OUTPUT_LINE = replace(
    TENSOR,
    trigger=r"Ouput : dataId=\d+, name=\S{1,999} elementType \d+, scale=[\d.]+, "
    rf"zero point=-?\d+, layout=\d{END_OF_LINE}",
)
