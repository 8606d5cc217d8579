"""Filtering, sorting and cutting a table, as typed on a command line."""

import re
from collections.abc import Sequence

import pandas as pd

from tidl_logparse.run import Run
from tidl_logparse.wording import not_found


def words(text: str) -> list[str]:
    return [word for word in re.split(r"[^\w:+-]+", text) if word]


def around(run: Run, table: pd.DataFrame, upstream_of: Sequence[str], downstream_of: Sequence[str]) -> pd.DataFrame:
    """The rows of the layers that lie upstream of some and downstream of others."""
    if not (upstream_of or downstream_of):
        return table
    from tidl_logparse.analysis.graph import structure

    keys = ["subgraph", "layer" if "layer" in table else "data_id"]
    if not set(keys) <= set(table):
        raise ValueError("--upstream-of and --downstream-of need a table of layers or tensors")
    network = structure(run)
    for names, reach in ((upstream_of, network.upstream_of), (downstream_of, network.downstream_of)):
        if names:
            table = table.merge(reach(*names)[keys].dropna().drop_duplicates())
    return table


def sort_order(table: pd.DataFrame, sort: str) -> dict[str, bool]:
    """Whether each column ascends. Unless told, numbers descend: people look for the largest."""
    order = {}
    for word in words(sort):
        name, _, direction = word.lower().partition(":")
        if direction not in ("", "asc", "desc"):
            raise ValueError(f"a direction is asc or desc; got {direction!r}")
        direction = direction or {"+": "asc", "-": "desc"}.get(name[:1], "")
        name = _column(table, name.lstrip("+-"))
        if table[name].dtype == object:
            raise ValueError(f"{name} holds lists, which have no order")
        order[name] = direction == "asc" if direction else not pd.api.types.is_numeric_dtype(table[name])
    return order


def select(
    table: pd.DataFrame, query: str | None, order: dict[str, bool], top: int | None, columns: str | None
) -> pd.DataFrame:
    table = _matching(table, query) if query else table
    table = table.sort_values(list(order), ascending=list(order.values()), kind="stable").iloc[:top]
    if columns and columns != "all":
        table = table[list(dict.fromkeys(_column(table, word.lower()) for word in words(columns)))]
    return table.reset_index(drop=True)


def _column(table: pd.DataFrame, name: str) -> str:
    if name not in table:
        raise ValueError(f"{not_found('column', name, table.columns)}. The columns are {', '.join(table.columns)}")
    return name


def _matching(table: pd.DataFrame, query: str) -> pd.DataFrame:
    try:
        keep = table.eval(query, engine="python", local_dict={}, global_dict={})
    except pd.errors.UndefinedVariableError as error:
        name = str(error).split("'")[1]
        raise ValueError(f"--query: {not_found('column', name, table.columns)}. Text needs quotes") from error
    except SyntaxError as error:
        raise ValueError(f"--query: cannot read {query!r}; write it like \"macs > 1e6 and name != 'a'\"") from error
    except Exception as error:  # pandas raises whatever the expression does
        raise ValueError(f"--query: {error}") from error
    if not (isinstance(keep, pd.Series) and pd.api.types.is_bool_dtype(keep)):
        raise ValueError("--query needs a condition on columns, such as 'macs > 1e7'; equality is ==")
    return table[keep.fillna(False)]
