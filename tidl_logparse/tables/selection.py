"""Filtering, sorting and cutting a table, as typed on a command line."""

import re
from collections.abc import Sequence

import pandas as pd

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.network.network import Network
from tidl_logparse.wording import not_found


def words(text: str) -> list[str]:
    return [word for word in re.split(r"[^\w:+-]+", text) if word]


def around(
    network: Network, table: pd.DataFrame, upstream_of: Sequence[str], downstream_of: Sequence[str]
) -> pd.DataFrame:
    """The rows of the layers that lie upstream of some and downstream of others."""
    if not (upstream_of or downstream_of):
        return table
    key = "layer" if "layer" in table else "data_id"
    if not {"subgraph", key} <= set(table):
        raise CannotAnswerError("--upstream-of and --downstream-of need a table of layers or tensors.")
    layers = network.between(upstream_of, downstream_of)
    wanted = {(layer.subgraph, layer.number if key == "layer" else layer.data_id) for layer in layers}
    keys = zip(table["subgraph"].fillna(-1), table[key].fillna(-1), strict=True)
    return table.loc[[pair in wanted for pair in keys]]


def sort_order(table: pd.DataFrame, sort: str) -> dict[str, bool]:
    """Whether each column ascends. Unless told, numbers descend: people look for the largest."""
    order = {}
    for word in words(sort):
        name, _, direction = word.lower().partition(":")
        if direction not in ("", "asc", "desc"):
            raise CannotAnswerError(f"The direction of --sort is asc or desc, not {direction!r}.")
        name = _column(table, name)
        if table[name].dtype == object:
            raise CannotAnswerError(f"The column {name} holds lists, which cannot be sorted.")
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
        raise CannotAnswerError(
            f"{not_found('column', name, table.columns)} The columns are {', '.join(table.columns)}."
        )
    return name


def _matching(table: pd.DataFrame, query: str) -> pd.DataFrame:
    try:
        keep = table.eval(query, engine="python", local_dict={}, global_dict={})
    except pd.errors.UndefinedVariableError as error:
        name = str(error).split("'")[1]
        raise CannotAnswerError(f"--query: {not_found('column', name, table.columns)} Put text in quotes.") from error
    except SyntaxError as error:
        example = "macs > 1e6 and name != 'a'"
        raise CannotAnswerError(f'--query: {query!r} cannot be read. Write it like "{example}".') from error
    except Exception as error:  # pandas raises whatever the expression does
        raise CannotAnswerError(f"--query: {error}") from error
    if not (isinstance(keep, pd.Series) and pd.api.types.is_bool_dtype(keep)):
        raise CannotAnswerError("--query needs a condition on columns, such as 'macs > 1e7'. Write equality as ==.")
    return table[keep.fillna(False)]
