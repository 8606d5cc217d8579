"""A network's inputs and outputs, printed at the start of each calibration pass.

Input : dataId=0, name=images, elementType 0, scale=1.000000, zero point=0, layout=0
Ouput : dataId=86, name=out, elementType 2, scale=56258.375000, zero point=0, layout=0
"""

from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.console.router import Grammar
from tidl_grammars.tokens import finite, whole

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
    head, *tail = found
    direction, data_id, name, element_type_id, scale = head
    zero_point, layout = (whole(tail[0][0]), _LAYOUTS.get(whole(tail[0][1]))) if tail else (None, None)
    direction = "input" if direction == "Input" else "output"
    return IoTensor(direction, whole(data_id), name, whole(element_type_id), finite(scale), zero_point, layout)


# A token per half and not per field, since each calibration iteration prints new scales.
described = pp.Regex(
    r"(Input|Out?put) *: *dataId= *(-?\d+) *, *name= *(.*), *elementType *(-?\d+)"
    r" *, *scale= *(-?(?:\d+\.\d{6}|inf|nan))",
    as_group_list=True,
)
asymmetry = pp.Regex(r", *zero *point= *(-?\d+) *, *layout= *(-?\d+)", as_group_list=True)
tensor = described + pp.Opt(asymmetry)

TENSOR = Grammar("Input : dataId|Out?put : dataId", tensor.set_parse_action(_tensor), "input or output line")
