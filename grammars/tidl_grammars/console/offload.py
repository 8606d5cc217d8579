"""What a runtime (onnxruntime, TFLite, TVM) hands to TIDL, and what it keeps on the Arm.

| C7x                     |                      90 |                       2 |
Final number of subgraphs created are : 2, - Offloaded Nodes - 90, Total Nodes - 93
"""

import re
from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.console.router import Grammar
from tidl_grammars.records import Below, Unreadable
from tidl_grammars.tokens import bar, integer, rest_of_line, words


@dataclass(frozen=True)
class Offload:
    """Counts of the source model's nodes. Each line states only some of them."""

    subgraphs: int | None
    offloaded: int | None
    on_arm: int | None
    preliminary: bool
    compiling: bool
    """False for the lines that inference prints too."""


@dataclass(frozen=True)
class RejectedNode:
    op: str | None
    name: str | None
    reason: str
    in_table: bool = False


def _counts(trigger: str, expression: pp.ParserElement, *, compiling: bool) -> Grammar:
    def build(found: pp.ParseResults) -> Offload:
        offloaded = found.get("offloaded")
        total = found.get("total")
        on_arm = found.get("on_arm")
        # Some releases print a total of 0 beside a real count.
        if total and offloaded is not None and total >= offloaded:
            on_arm = total - offloaded
        return Offload(found.get("subgraphs"), offloaded, on_arm, trigger.startswith("Preliminary"), compiling)

    return Grammar(trigger, expression.set_parse_action(build))


subgraphs, offloaded = integer("subgraphs"), integer("offloaded")
onnx_final = (
    words("Final number of subgraphs created are :") + subgraphs
    + words(", - Offloaded Nodes -") + offloaded
    + words(", Total Nodes -") + integer("total")
)  # fmt: skip
delegated = subgraphs + words(",") + offloaded + words("nodes delegated") + pp.Opt(words("out of") + integer("total"))

COUNTS = (
    _counts(r"\| *C7x *\|", words("| C7x |") + offloaded + bar + subgraphs + bar, compiling=True),
    _counts(r"\| *CPU *\|", words("| CPU |") + integer("on_arm") + words("| x"), compiling=True),
    _counts("Preliminary subgraphs created", words("Preliminary subgraphs created =") + subgraphs, compiling=True),
    _counts("Final number of subgraphs created", onnx_final, compiling=False),
    _counts("Preliminary number of subgraphs", words("Preliminary number of subgraphs :") + delegated, compiling=True),
    _counts("Final number of subgraphs *:", words("Final number of subgraphs :") + delegated, compiling=True),
    _counts("Number of subgraphs *:", words("Number of subgraphs :") + delegated, compiling=False),
    _counts(r"TIDL import of \d+ Relay", words("TIDL import of") + subgraphs, compiling=True),
)

# A reason may hold a bar or a line break.
_TABLE_ROW = r"\|[^\n]{0,4000}(?:(?<![| ]) *\n(?!\s*[-=|])[^\n]{0,4000}\| *(?=\n|\Z))?"
_CELLS = re.compile(r"(?s)\|([^|]*)\|([^|]*)\|(.*)\|\s*")


def _table_row(text: str, position: int, found: pp.ParseResults) -> Below:
    offset = text.count("\n", 0, position)
    if not (cells := _CELLS.fullmatch(found[0])):
        return Below(offset, Unreadable("row of the table of rejected nodes"))
    op, name, reason = (" ".join(cell.split()) for cell in cells.groups())
    return Below(offset, RejectedNode(op or None, name or None, reason or "TIDL gives no reason", in_table=True))


def _rejected_line(found: pp.ParseResults) -> RejectedNode:
    name = found.get("name", "").partition("-- [")[0].strip()
    return RejectedNode(found.get("op", "").strip() or None, name or None, found["reason"])


rule = pp.Regex("-{5,}").suppress()
table = words("| Node | Node Name | Reason |") + pp.ZeroOrMore(rule | pp.Regex(_TABLE_ROW).set_parse_action(_table_row))

_REASONS = (
    r"Layer type not supported by TIDL|Node in deny list\.\.\.delegated to ARM"
    r"|Unsupported \((?:import|TIDL check)\) TIDL layer type"
)
op = pp.Regex(r"[\w.]+")("op")
onnx_node = words("layer type -") + pp.Opt(op) + words(", Node name -") + rest_of_line("name")
tflite_node = words("Tflite layer type ---") + op + words("layer output name ---") + rest_of_line("name")
bare_op = pp.Opt(integer + pp.Regex("(?:op|Tflite layer) type ---")) + op
rejected = pp.Regex(_REASONS)("reason") + words("---") + (onnx_node | tflite_node | bare_op)

REJECTED_TABLE = Grammar(rf"\| *Node *\| *Node Name *\| *Reason *\|(?:\s*(?:-{{5,}}|{_TABLE_ROW})){{0,20000}}", table)
REJECTED_LINE = Grammar(rf"(?:{_REASONS}) *---", rejected.set_parse_action(_rejected_line))
