"""The report's table of layers, and all the figures that a selected layer shows."""

from typing import Any, NamedTuple

from tidl_logparse import wording
from tidl_logparse.comparison.diff import Diff
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.plot._layer_axis import Place, aligned, anchor_of
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.layer_rows import rows_by_layer
from tidl_logparse.tables.schema import LAYERS, Column, Row


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """To sort by, in a column of numbers."""


_SHAPES = [Column(f"{side}_dims", "integers", "", f"{side}put shape", wording.dims) for side in ("in", "out")]
_FIELDS = {column.name: column for column in (*LAYERS.columns[:4], *_SHAPES, *LAYERS.columns[4:]) if column.label}
_IN_TABLE = (
    "layer_type", "name", "out_dims", "element_type", "macs", "out_bytes", "memory_space", "est_time_us", "bound",
    "device_cycles",
)  # fmt: skip
_AMOUNTS = ("macs", "out_bytes", "est_time_us", "device_cycles")
_Sides = tuple[Row | None, Row | None]
"""The baseline's figures, and the run's."""


def layer_table(run: Run, baseline_run: Run | None, difference: Diff | None) -> dict[str, Any]:
    """`difference` is from the baseline to the run. It alone decides which layers are paired, and which changed."""
    network = run.network
    figures = _figures(run)
    baseline = None
    statuses: dict[Place, str] = {(layer, None): "" for layer in network.layers}
    if baseline_run and difference and baseline_run.network.layers:
        # A baseline that is the run itself has the same layers, and so the same figures.
        baseline = baseline_run.network
        figures |= _figures(baseline_run)
        statuses = _statuses(difference, network, baseline)
    places = list(statuses)
    sides: list[_Sides] = [(figures.get(in_baseline), figures.get(in_run)) for in_run, in_baseline in places]
    anchors = {layer: anchor_of(place) for place in places for layer in place if layer}
    columns = {"Layer": [Cell(_label(network, place), index) for index, place in enumerate(places)]}
    if baseline:
        columns["Change"] = [Cell(status) for status in statuses.values()]
    for key in _IN_TABLE:
        if any(row and row[key] is not None for both in sides for row in both):
            columns |= _columns(key, sides, is_compared=bool(baseline))
    rows: list[Row] = []
    details = {}
    for index, (in_run, in_baseline) in enumerate(places):
        layer, owner = (in_run, network) if in_run else (in_baseline, baseline)
        assert layer and owner
        bits = 16 if owner.is_16_bit(layer) else layer.bits
        filters = {
            "type": short_name(layer.type) if layer.type else None,
            "width": f"{bits} bits" if bits else None,
            "space": layer.memory_space,
            "change": statuses[in_run, in_baseline] or None,
        }
        rows.append({"id": anchors[layer], "cells": [cells[index] for cells in columns.values()], "filters": filters})
        details[anchors[layer]] = {
            "figures": [_steps(key, sides[index]) if baseline else [_text(key, sides[index][1])] for key in _FIELDS],
            "producers": [anchors[producer] for producer in layer.producers],
            "readers": [anchors[reader] for reader in layer.readers],
        }
    return {
        "titles": {title: any(cell.value is not None for cell in cells) for title, cells in columns.items()},
        "rows": rows,
        "choices": {key: sorted({row["filters"][key] for row in rows} - {None}) for key in rows[0]["filters"]},
        "details": {"titles": [field.title for field in _FIELDS.values()], "layers": details},
    }


def _label(network: Network, place: Place) -> str:
    in_run, in_baseline = place
    if in_run:
        return network.label(in_run)
    return f"was {network.label(in_baseline)}" if in_baseline else ""


def _figures(run: Run) -> dict[Layer | None, Row]:
    return {
        layer: row | {"in_dims": layer.in_shape.dims, "out_dims": layer.out_shape.dims}
        for layer, row in rows_by_layer(run.network, run.timing).items()
    }


def _statuses(difference: Diff, network: Network, baseline: Network) -> dict[Place, str]:
    """In the order of the plots."""
    of_baseline, of_run = ({layer.key: layer for layer in side.layers} for side in (baseline, network))
    statuses: dict[Place, str] = {}
    for row in rows_of(difference.layers[["subgraph_a", "layer_a", "subgraph_b", "layer_b", "status"]]):
        in_run = of_run.get((row["subgraph_b"], row["layer_b"]))
        in_baseline = of_baseline.get((row["subgraph_a"], row["layer_a"]))
        statuses[in_run, in_baseline] = row["status"]
    partner = {in_run: in_baseline for in_run, in_baseline in statuses if in_run and in_baseline}
    return {place: statuses[place] for place in aligned(network, baseline, partner)}


def _change(key: str, sides: _Sides) -> float | None:
    """A layer that one side lacks counts as 0 there."""
    before, after = (row[key] if row else 0 for row in sides)
    return None if before is None or after is None else after - before


def _text(key: str, row: Row | None) -> str:
    return "" if not row or row[key] is None else wording.printable(_FIELDS[key].show(row[key]))


def _steps(key: str, sides: _Sides) -> list[str]:
    """Before, after and the change."""
    return [_text(key, sides[0]), _text(key, sides[1]), _change_text(key, sides)]


def _change_text(key: str, sides: _Sides) -> str:
    change = _change(key, sides) if key in _AMOUNTS else None
    if change is None:
        return ""
    if change == 0:
        return "0"
    sign = "−" if change < 0 else "+"
    return sign + _FIELDS[key].show(abs(change))


def _state_cell(key: str, sides: _Sides) -> Cell:
    before, after = _text(key, sides[0]), _text(key, sides[1])
    if before and after and before != after and key != "name":
        return Cell(f"{before} → {after}")
    return Cell(after or before)


def _amount_cell(key: str, row: Row | None) -> Cell:
    return Cell(_text(key, row), row[key] if row else None)


def _columns(key: str, sides: list[_Sides], *, is_compared: bool) -> dict[str, list[Cell]]:
    title = _FIELDS[key].title
    if key not in _AMOUNTS:
        return {title: [_state_cell(key, both) for both in sides]}
    before = [_amount_cell(key, row) for row, _ in sides]
    after = [_amount_cell(key, row) for _, row in sides]
    if not is_compared or all(cell.value is None for cell in before):
        return {title: after}
    change = [Cell(_change_text(key, both), _change(key, both)) for both in sides]
    return {f"{title} before": before, f"{title} after": after, f"{title} change": change}
