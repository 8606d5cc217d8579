"""The text reports of nbinfo, VeriSilicon's analyser of NBG files.

    Memory Pool Size (bytes): 3892224
    Input 0
    Size of Dim[0]: 640

Axes and scales are converted to TIDL's conventions: outermost axis first, and
real = (q - zero_point) / scale.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.files.format import Format, parse_lines
from tidl_grammars.records import Below, Option, Unreadable
from tidl_grammars.tokens import integer, rest_of_line, whole, words

_ELEMENT_TYPES = {"fp16": "float16", "fp32": "float32", "fp64": "float64", "bfp16": "bfloat16", "char": "int8"}


@dataclass(frozen=True)
class NbgTensor:
    direction: str
    name: str | None
    shape: tuple[int, ...]
    element_type: str
    scale: float | None
    zero_point: int | None
    size_bytes: int


@dataclass(frozen=True)
class _TensorStart:
    direction: str


@dataclass(frozen=True)
class _Title:
    text: str


tensor_start = (pp.one_of("Input Output") + integer + pp.StringEnd()).set_parse_action(
    lambda found: _TensorStart(found[0].lower())
)
field = (pp.Regex(r"[A-Za-z][^:]*") + words(":") + rest_of_line) | (pp.Regex(r"\w+ Count") + pp.Regex(r"\d+"))
title = pp.Regex(r".+").set_parse_action(lambda found: _Title(found[0].strip()))
rule = pp.Regex(r"\*{5,}").suppress()
line = rule | tensor_start | field.set_parse_action(lambda found: Option(found[0].strip(), found[1])) | title


def _tensor(direction: str, fields: dict[str, str]) -> NbgTensor:
    axes = range(min(whole(fields["dim count"]), len(fields)))
    data_format = fields["data format"].rpartition("_")[2].lower()
    quantisation = fields.get("quantization format", "")
    scale, zero_point = None, None
    if "TF_ASYMM" in quantisation:
        step = float(fields["tf scale"])
        scale = 1 / step if step > 0 else None
        zero_point = whole(fields["tf zeropoint"])
    elif "FIXED_POINT" in quantisation and "fixed point pos" in fields:
        scale, zero_point = 2.0 ** whole(fields["fixed point pos"]), 0
    return NbgTensor(
        direction=direction,
        name=fields.get(f"{direction} name"),
        shape=tuple(whole(fields[f"size of dim[{axis}]"]) for axis in reversed(axes)),
        element_type=_ELEMENT_TYPES.get(data_format, data_format),
        scale=scale,
        zero_point=zero_point,
        size_bytes=whole(fields["memory size (bytes)"]),
    )


def _parse(text: str) -> Iterator[Below]:
    tensors: list[tuple[int, str, dict[str, str]]] = []
    section = ""
    for placed in parse_lines(line, enumerate(text.split("\n")), "nbinfo line"):
        record = placed.record
        if isinstance(record, _Title) and re.fullmatch(r"[A-Z][\w ]+ (Info|Table)", record.text):
            section = record.text
        elif isinstance(record, _TensorStart):
            section = "tensor"
            tensors.append((placed.offset, record.direction, {}))
        elif isinstance(record, Option) and section == "tensor":
            tensors[-1][2].setdefault(record.name.lower(), record.value)
        elif isinstance(record, Option) and section.endswith("Info"):
            yield placed
    for offset, direction, fields in tensors:
        try:
            yield Below(offset, _tensor(direction, fields))
        except (KeyError, ValueError, OverflowError):
            yield Below(offset, Unreadable(f"nbinfo {direction}"))


FORMAT = Format("nbinfo report", r"\*{5}\s+(?:Overall Info|Memory Info|Input Table|Output Table)\s+\*{5}", "^$", _parse)
