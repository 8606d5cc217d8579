"""Tables that a log prints once per pass, cut down to one pass."""

from collections.abc import Sequence
from itertools import groupby

import pandas as pd

from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import IO_TENSORS, Row

FINAL_FIRST = ("fixed", "inference", None, "float")
"""Kinds of pass, from the one that best shows the finished network. The search's trials never do."""


def last_pass(run: Run, table: pd.DataFrame, kinds: Sequence[str | None] = FINAL_FIRST) -> list[Row]:
    """Each subgraph's last printing in the first of these kinds of pass that has one. Rows gain `subgraph`."""
    passes = {row["pass_id"]: row for row in rows_of(run.passes)}
    printings: dict[str | None, dict[int | None, list[Row]]] = {}
    for pass_id, rows in groupby(rows_of(table), key=lambda row: row["pass_id"]):
        printing = _last_printing(list(rows))
        kind = printing[0].get("pass_kind", passes.get(pass_id, {}).get("kind"))
        subgraph = passes.get(pass_id, {}).get("subgraph")
        subgraph = 0 if subgraph is None and (run.overview.subgraphs or 1) == 1 else subgraph
        printings.setdefault(kind, {})[subgraph] = [{**row, "subgraph": subgraph} for row in printing]
    chosen = next((printings[kind] for kind in kinds if kind in printings), {})
    return [row for printing in chosen.values() for row in printing]


def _last_printing(rows: list[Row]) -> list[Row]:
    """Rows of no known pass can hold several printings; a key that comes again starts the next."""
    found: dict[tuple[object, ...], Row] = {}
    for row in rows:
        key = tuple(row.get(column) for column in ("record", "segment", "direction", "name"))
        if key in found:
            found = {}
        found[key] = row
    return list(found.values())


def final_segments(run: Run) -> list[Row]:
    return last_pass(run, run.buffer_segments, ("compiler", None))


def final_inputs_and_outputs(run: Run) -> list[Row]:
    """As the log prints them; else from the network's files; else from the source model."""
    if printed := last_pass(run, run.io_tensors, FINAL_FIRST if run.overview.tensor_bits == 32 else FINAL_FIRST[:-1]):
        return printed
    tensors = run.tensors
    ends = rows_of(tensors[tensors["role"].isin(["input", "output"]) & (tensors["model_graph"].fillna(0) == 0)])
    ends = [row for row in ends if row["name"] or row["dims"]]
    ends = [row for row in ends if row["origin"] == "tidl"] or ends
    blank = dict.fromkeys(column.name for column in IO_TENSORS.columns)
    ends.sort(key=lambda row: (row["subgraph"] or 0, row["role"]))
    return [{**blank, **row, "direction": row["role"]} for row in ends] or last_pass(run, run.io_tensors)
