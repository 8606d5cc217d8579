"""What TIDL's automatic mixed-precision search leaves beside the net file.

    Data Id = 12    Layer Name = conv5    Error = 0.31    Impact factor = 84.2    (one per line)
    overall added layers names conv5, conv9

Few real files were seen, so the grammars allow any spacing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyparsing as pp

from tidl_grammars.files.format import DamagedFileError, Format
from tidl_grammars.records import Below, Unreadable
from tidl_grammars.tokens import finite, integer, rest_of_line, words


@dataclass(frozen=True)
class Impact:
    data_id: int
    name: str
    factor: float | None
    """The error that widening the layer removes, per second of added time."""


@dataclass(frozen=True)
class Selection:
    """The layers chosen so far. The file's last one is the result."""

    names: tuple[str, ...]


figure = pp.Regex(r"[-+]?(?:\d[\d.]*(?:[eE][-+]?\d+)?|inf|nan)")
separator = pp.Opt(",").suppress()
impact = (
    words("Data Id =") + integer + separator
    + words("Layer Name =") + pp.Regex(r"[^\s,]+") + separator
    + words("Error =") + figure.suppress() + separator
    + words("Impact factor =") + figure
).set_parse_action(lambda found: Impact(found[0], found[1], finite(found[2])))  # fmt: skip
selection = (pp.Regex(r"overall added layers names *[:=]?").suppress() + rest_of_line).set_parse_action(
    lambda found: Selection(tuple(found[0].replace(",", " ").split()))
)


def _each(expression: pp.ParserElement, start: str, text: str) -> Iterator[Below]:
    before, *pieces = text.split(start)
    if not pieces:
        raise DamagedFileError(f"it has no '{start}' line")
    offset = before.count("\n")
    for piece in pieces:
        try:
            yield Below(offset, expression.parse_string(start + piece)[0])
        except (pp.ParseException, ValueError):
            yield Below(offset, Unreadable("result of the mixed-precision search"))
        offset += piece.count("\n")


def _format(name: str, signature: str, usual_name: str, expression: pp.ParserElement, start: str) -> Format:
    return Format(name, signature, usual_name, partial(_each, expression, start), distinctive=False, per_subgraph=True)


_ADDED = "overall added layers names"
IMPACT_FACTORS = _format("impact factors", "Impact factor *=", r"_impact_factor_calculation\.txt$", impact, "Data Id")
SELECTION = _format("layer selection", _ADDED, r"_layers_selection\.txt$", selection, _ADDED)
