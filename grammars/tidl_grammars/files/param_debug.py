"""The error that quantising left in each array of weights or biases: paramDebug.csv.

    LayerId , meanDifference, maxDifference, meanOrigFloat, meanRelDifference, orgmax, ...
    2,0.002641,0.005322,0.362584,1.436363,1.102024, ...

A layer has a row for its bias and then one for its weights; nothing labels them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tidl_grammars.files.format import Format
from tidl_grammars.files.sheet import Row, header_signature, read_sheet
from tidl_grammars.records import Below

_SIGNATURE = header_signature("LayerId", "meanDifference")
# Eleven figures, three blank cells, and then 1000 counts that nothing here uses.
_HISTOGRAM = re.compile(r'([,;\t])(?:"? ?"?\1){3}"?\d.*')


@dataclass(frozen=True)
class ParamError:
    layer: int
    mean_error: float | None
    max_error: float | None
    mean_magnitude: float | None
    max_magnitude: float | None
    scale: float | None


def _error(row: Row) -> ParamError:
    def figure(column: str) -> float | None:
        return None if row.cells[column].lstrip("-") in ("nan", "inf") else row.number(column)

    columns = ("meandifference", "maxdifference", "meanorigfloat", "orgmax", "scale")
    return ParamError(row.whole("layerid"), *map(figure, columns))


def _parse(text: str) -> Iterator[Below]:
    return read_sheet(_HISTOGRAM.sub(r"\1", text), _SIGNATURE, "paramDebug row", _error)


FORMAT = Format("paramDebug", _SIGNATURE, r"_paramDebug\.csv$", _parse, per_subgraph=True)
