"""The result line of edgeai-benchmark and ModelMaker.

SUCCESS:20250514-075438: benchmark results - {}
SUCCESS:20250514-075711: benchmark results - {'accuracy_top1%': 68.88, 'num_subgraphs': 1}
"""

from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.console.router import Grammar
from tidl_grammars.tokens import words


@dataclass(frozen=True)
class BenchmarkResult:
    figures: tuple[tuple[str, float], ...]


def _result(found: pp.ParseResults) -> list[BenchmarkResult]:
    figures = tuple((key, float(value)) for key, value in found if not isinstance(value, str))
    return [BenchmarkResult(figures)] if figures else []


text = pp.QuotedString("'")
numpy_scalar = pp.Regex(r"np\.\w+\(").suppress() + pp.common.fnumber + words(")")
item = pp.Group(text + words(":") + (pp.common.fnumber | numpy_scalar | text | pp.Word(pp.alphas)))
result = words("benchmark results - {") + pp.Opt(pp.DelimitedList(item)) + words("}")

RESULT = Grammar("benchmark results - ", result.set_parse_action(_result), "benchmark result")
