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
    network, figures = run.network, _figures(run)
    baseline = None
    statuses: dict[Place, str] = {(layer, None): "" for layer in network.layers}
    if baseline_run and difference and baseline_run.network.layers:
        # A baseline that is the run itself has the same layers, and so the same figures.
        baseline, figures = baseline_run.network, figures | _figures(baseline_run)
        statuses = _statuses(difference, network, baseline)
    places = list(statuses)
    sides: list[_Sides] = [(figures.get(other), figures.get(own)) for own, other in places]
    anchors = {layer: anchor_of(place) for place in places for layer in place if layer}
    labels = [network.label(own) if own else f"was {network.label(other)}" if other else "" for own, other in places]
    columns = {"Layer": [Cell(label, at) for at, label in enumerate(labels)]}
    if baseline:
        columns["Change"] = [Cell(status) for status in statuses.values()]
    for key in _IN_TABLE:
        if any(row and row[key] is not None for both in sides for row in both):
            columns |= _columns(key, sides, is_compared=bool(baseline))
    rows: list[Row] = []
    details = {}
    for at, (own, other) in enumerate(places):
        layer, owner = (own, network) if own else (other, baseline)
        assert layer and owner
        bits = 16 if owner.is_16_bit(layer) else layer.bits
        filters = {"type": layer.type and short_name(layer.type), "width": bits and f"{bits} bits"}
        filters |= {"space": layer.memory_space, "change": statuses[places[at]] or None}
        rows.append({"id": anchors[layer], "cells": [cells[at] for cells in columns.values()], "filters": filters})
        details[anchors[layer]] = {
            "figures": [_steps(key, sides[at]) if baseline else [_text(key, sides[at][1])] for key in _FIELDS],
            "producers": [anchors[producer] for producer in layer.producers],
            "readers": [anchors[reader] for reader in layer.readers],
        }
    return {
        "titles": {title: any(cell.value is not None for cell in cells) for title, cells in columns.items()},
        "rows": rows,
        "choices": {key: sorted({row["filters"][key] for row in rows} - {None}) for key in rows[0]["filters"]},
        "details": {"titles": [field.title for field in _FIELDS.values()], "layers": details},
    }


def _figures(run: Run) -> dict[Layer | None, Row]:
    return {
        layer: row | {"in_dims": layer.in_shape.dims, "out_dims": layer.out_shape.dims}
        for layer, row in rows_by_layer(run.network, run.timing).items()
    }


def _statuses(difference: Diff, network: Network, baseline: Network) -> dict[Place, str]:
    """In the order of the plots."""
    of_baseline, of_run = ({layer.key: layer for layer in side.layers} for side in (baseline, network))
    statuses: dict[Place, str] = {
        (of_run.get((row["subgraph_b"], row["layer_b"])), of_baseline.get((row["subgraph_a"], row["layer_a"]))): row[
            "status"
        ]
        for row in rows_of(difference.layers[["subgraph_a", "layer_a", "subgraph_b", "layer_b", "status"]])
    }
    partner = {layer: other for layer, other in statuses if layer and other}
    return {place: statuses[place] for place in aligned(network, baseline, partner)}


def _change(key: str, sides: _Sides) -> float | None:
    """A layer that one side lacks counts as 0 there."""
    before, after = (row[key] if row else 0 for row in sides)
    return None if before is None or after is None else after - before


def _text(key: str, row: Row | None) -> str:
    return "" if not row or row[key] is None else wording.printable(_FIELDS[key].show(row[key]))


def _steps(key: str, sides: _Sides) -> list[str]:
    """Before, after and the change."""
    show, before, after = _FIELDS[key].show, _text(key, sides[0]), _text(key, sides[1])
    change = _change(key, sides) if key in _AMOUNTS else None
    return [before, after, "" if change is None else "0" if not change else "+−"[change < 0] + show(abs(change))]


def _columns(key: str, sides: list[_Sides], *, is_compared: bool) -> dict[str, list[Cell]]:
    title, steps = _FIELDS[key].title, [_steps(key, own) for own in sides]
    if key not in _AMOUNTS:
        return {title: [Cell(f"{a} → {b}" if a and b and a != b and key != "name" else b or a) for a, b, _ in steps]}
    values = [(*(row[key] if row else None for row in own), _change(key, own)) for own in sides]
    before, after, change = (
        [Cell(texts[at], own[at]) for texts, own in zip(steps, values, strict=True)] for at in range(3)
    )
    is_comparable = is_compared and any(cell.value is not None for cell in before)
    return (
        {f"{title} before": before, f"{title} after": after, f"{title} change": change}
        if is_comparable
        else {title: after}
    )
