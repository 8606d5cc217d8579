"""How a runtime split the model between TIDL and the Arm, in three files.

allowedNode.txt      2  3 0 1 2  1 4    (a number per line: subgraphs, then each one's nodes)
graphvizInfo.txt     3 /pool MaxPool outputAdjNodes 1 4 inputAdjNodes 1 2 diagInfo kernel size ...
onnxrtMetaData.txt   0:subGraphName=subgraph_0
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import pyparsing as pp

from tidl_grammars.files.format import DamagedFileError, Format, parse_lines
from tidl_grammars.records import Below
from tidl_grammars.tokens import integer, rest_of_line, whole, words


@dataclass(frozen=True)
class AllowedNodes:
    """The offloaded nodes of each subgraph, counted after onnxruntime folded constants."""

    subgraphs: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class RuntimeNode:
    node: int
    name: str | None
    op: str
    remark: str | None
    """Why the node was rejected, if it was; accepted nodes can have a remark too."""
    readers: tuple[int, ...]


@dataclass(frozen=True)
class NodeCount:
    nodes: int


@dataclass(frozen=True)
class SubgraphField:
    subgraph: int
    key: str
    value: str


def _allowed(text: str) -> list[AllowedNodes]:
    try:
        numbers = iter([whole(word) for word in text.split()])
        subgraphs = []
        for _ in range(next(numbers)):
            size = next(numbers)
            subgraphs.append(tuple(islice(numbers, size)))
            if len(subgraphs[-1]) < size:
                raise DamagedFileError("it stops inside a list of nodes")
    except (StopIteration, ValueError) as error:
        raise DamagedFileError("its counts do not fit its numbers") from error
    if next(numbers, None) is not None:
        raise DamagedFileError("numbers follow its last subgraph")
    return [AllowedNodes(tuple(subgraphs))]


_REMARK_TRIMMINGS = re.compile(r"^(?:\[\w+\] )?[A-Z]{5,}: |-- +(?:\[|file info).*")


def _runtime_node(found: pp.ParseResults) -> RuntimeNode:
    node, name_and_op, readers, remark = found
    name, _, op = name_and_op.strip().rpartition(" ")
    remark = " ".join(_REMARK_TRIMMINGS.sub("", remark).split())
    return RuntimeNode(node, name.strip() or None, op, remark or None, tuple(map(whole, readers.split()[1:])))


node_count = integer.copy().add_parse_action(lambda found: NodeCount(found[0]))
count_and_readers = pp.Regex(r"[\d ]+")
neighbours = words("outputAdjNodes") + count_and_readers + pp.Regex(r".*?diagInfo").suppress()
runtime_node = (integer + pp.Regex(r".*?(?= outputAdjNodes )") + neighbours + rest_of_line).set_parse_action(
    _runtime_node
)
subgraph_field = (integer + words(":") + pp.Word(pp.alphas) + words("=") + rest_of_line).set_parse_action(
    lambda found: SubgraphField(*found)
)


def _graphviz_info(text: str) -> Iterator[Below]:
    # A remark may go on over further lines.
    lines = ((offset, line) for offset, line in enumerate(text.split("\n")) if line.lstrip()[:1].isdigit())
    return parse_lines(runtime_node | node_count, lines, "graphvizInfo line")


def _metadata(text: str) -> Iterator[Below]:
    line = words("numGraphNodes=") + node_count | subgraph_field | pp.Regex(r"\w+=.*").suppress()
    return parse_lines(line, enumerate(text.split("\n")), "onnxrtMetaData line")


ALLOWED_NODES = Format(
    "allowedNode", r"\A\s*\d+(?:\s*\n *\d+)*\s*\Z", r"^allowedNode\.txt$", _allowed, distinctive=False
)
GRAPHVIZ_INFO = Format("graphvizInfo", r" outputAdjNodes \d+ .* diagInfo", r"^graphvizInfo\.txt$", _graphviz_info)
METADATA = Format("onnxrtMetaData", r"\A\s*numGraphNodes=", r"^onnxrtMetaData\.txt$", _metadata)
