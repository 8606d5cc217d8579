"""TIDL's drawing of net.bin (.svg, later .html). Each node's hover text describes a layer.

    Layer 2: TIDL_ConvolutionLayer "511"
       weightsElementSizeInBits=16  kernelH/W=[3,3] strideH/W=[2,2]  actType=TIDL_Clip
       Outputs:
          [2] numDim=4 dims=[1,32,128,128]  elementType=TIDL_UnsignedShort  tensorScale=10922.67

The HTML form is not well-formed XML, and the SVG names an external DTD. So no XML parser
sees the file: the titles are cut out as text, and nothing is fetched or expanded.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.files.format import DamagedFileError, Format
from tidl_grammars.records import Below, Unreadable
from tidl_grammars.tokens import finite, integer, whole, words

_NODE_TITLE = re.compile(r'class="node">\s*<title>(Layer [^<]*)</title>')
_FIELD = re.compile(r"(?<![\w/])([\w/]+)=(\S+)")
_SPACE = re.compile(r"[Ss]pace: *(L2|MSMC|DDR\w*)")


@dataclass(frozen=True)
class GraphNode:
    position: int
    layer_type: str
    name: str
    """Cut to its first 50 or 128 bytes."""
    data_id: int | None
    """None for an output layer, which produces nothing."""
    out_shape: tuple[int, ...]
    element_type: str | None
    scale: float | None
    zero_point: int | None
    float_range: tuple[float | None, ...]
    weight_bits: int | None
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    groups: int | None
    activation: str | None
    pooling: str | None
    memory_space: str | None


def _node(found: pp.ParseResults) -> GraphNode:
    # padH/W and others occur on both sides of "Outputs:", with different meanings.
    parameters = dict(_FIELD.findall(found["parameters"]))
    output = dict(_FIELD.findall(found.get("output", "")))
    space = _SPACE.search(found["parameters"]) if output else None
    return GraphNode(
        position=found["position"],
        layer_type=found["type"],
        name=found["name"][1:-1],
        data_id=found.get("data_id"),
        out_shape=tuple(map(whole, _items(output.get("dims")))),
        element_type=output.get("elementType"),
        scale=finite(output.get("tensorScale", "nan")),
        zero_point=_optional_whole(output.get("tensorZeroPoint")),
        float_range=tuple(map(finite, _items(output.get("min/maxTensorValue")))),
        weight_bits=_optional_whole(parameters.get("weightsElementSizeInBits")),
        kernel=tuple(map(whole, _items(parameters.get("kernelH/W")))),
        stride=tuple(map(whole, _items(parameters.get("strideH/W")))),
        groups=_optional_whole(parameters.get("numGroups")),
        activation=parameters.get("actType"),
        pooling=parameters.get("poolingtype"),
        memory_space=space[1] if space else None,
    )


def _items(text: str | None) -> list[str]:
    return text.strip("[]()").split(",") if text else []


def _optional_whole(text: str | None) -> int | None:
    return whole(text) if text else None


head = words("Layer") + integer("position") + words(":") + pp.Regex(r"\w+")("type") + pp.Regex(r'".*"')("name")
parameter_fields = pp.Regex(r"(?s).*?(?=Outputs:|\Z)")("parameters")
output_fields = pp.Regex(r"(?s).*?(?=\[\d+\] numDim|\Z)")("output")
first_output = words("Outputs:") + words("[") + integer("data_id") + words("]") + output_fields
node = (head + parameter_fields + pp.Opt(first_output)).set_parse_action(_node)


def _parse(text: str) -> Iterator[Below]:
    offset, counted_to = 0, 0
    for title in _NODE_TITLE.finditer(text):
        offset += text.count("\n", counted_to, title.start(1))
        counted_to = title.start(1)
        try:
            yield Below(offset, node.parse_string(html.unescape(title[1].replace("&#160;", " ")))[0])
        except (pp.ParseException, ValueError, KeyError):
            yield Below(offset, Unreadable("node of the graph file"))
    if not counted_to:
        raise DamagedFileError("it describes no layer")


_SIGNATURE = r"(?s)<svg\b.*(?:<title>|<!-- )Layer \d+: TIDL_"
FORMAT = Format("graph file", _SIGNATURE, r"\.bin\.(svg|html)$", _parse, per_subgraph=True)
