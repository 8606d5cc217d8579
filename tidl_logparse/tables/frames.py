"""Rows to a DataFrame with nullable dtypes.

pandas is imported on first use. Commands such as `summary` make no DataFrame, and so start in half the time.
"""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from tidl_logparse.tables.schema import Column, Row

if TYPE_CHECKING:
    import pandas as pd

_LARGEST_INTEGER = 2**63 - 1


def columns_of(columns: Sequence[Column], rows: Iterable[Row]) -> Iterator[tuple[Column, Sequence[Any]]]:
    """A row leaves out what it does not know. A product of absurd sizes can pass 64 bits, and is not known either."""
    blank = dict.fromkeys(column.name for column in columns)
    filled = [row if len(row) == len(blank) else blank | row for row in rows]
    # A misspelt key would leave its column empty, in silence.
    if max(map(len, filled), default=0) > len(blank):
        raise KeyError(f"the schema has no column {set().union(*filled) - blank.keys()}")
    for column in columns:
        values = list(map(itemgetter(column.name), filled))
        if column.type == "integer" and max(map(abs, filter(None, set(values))), default=0) > _LARGEST_INTEGER:
            yield column, [value if value is None or abs(value) <= _LARGEST_INTEGER else None for value in values]
        else:
            yield column, values


def make_frame(columns: Sequence[Column], rows: Iterable[Row]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        {column.name: _array(column, values) for column, values in columns_of(columns, rows)}, copy=False
    )


def _array(column: Column, values: Sequence[Any]) -> Any:
    import numpy as np
    import pandas as pd

    if column.type == "text":
        return pd.array(list(values), dtype="string")
    if column.type in ("integers", "texts"):
        return np.fromiter((pd.NA if value is None else value for value in values), dtype=object, count=len(values))
    # From values and a mask: several times as fast as letting pandas infer the gaps.
    if None in values:
        missing = np.array([value is None for value in values])
        filled: Sequence[Any] = [value or 0 for value in values]
    else:
        missing = np.zeros(len(values), dtype=bool)
        filled = values
    if column.type == "integer":
        return pd.arrays.IntegerArray(np.array(filled, dtype=np.int64), missing)
    if column.type == "number":
        return pd.arrays.FloatingArray(np.array(filled, dtype=np.float64), missing)
    return pd.arrays.BooleanArray(np.array(filled, dtype=bool), missing)


def rows_of(frame: "pd.DataFrame") -> list[Row]:
    """Plain Python values to print or save, with None for what is missing."""
    columns = [
        [None if missing else value for value, missing in zip(series.astype(object), series.isna(), strict=True)]
        for _, series in frame.items()
    ]
    return [dict(zip(frame.columns, values, strict=True)) for values in zip(*columns, strict=True)]
