"""The report's table of layers, and all the figures that a selected layer shows."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tidl_logparse import wording
from tidl_logparse.comparison.side_by_side import differ
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.plot._layer_axis import Place, aligned, anchor_of
from tidl_logparse.tables.layer_rows import layer_rows
from tidl_logparse.tables.schema import Row


class _Field(NamedTuple):
    title: str
    show: Callable[[Any], str] = wording.cell
    in_table: bool = False


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """To sort by, in a column of numbers."""


_FIELDS = {
    "layer_type": _Field("Type", short_name, in_table=True),
    "name": _Field("Name", in_table=True),
    "in_dims": _Field("Input shape", wording.dims),
    "out_dims": _Field("Output shape", wording.dims, in_table=True),
    "element_type": _Field("Element type", in_table=True),
    "macs": _Field("MACs", wording.whole, in_table=True),
    "out_bytes": _Field("Output size", wording.size, in_table=True),
    "memory_space": _Field("Output lies in", in_table=True),
    "est_time_us": _Field("Estimated time", wording.duration, in_table=True),
    "bound": _Field("Bound by", in_table=True),
    "device_cycles": _Field("Measured cycles", wording.whole, in_table=True),
    "device_time_us": _Field("Measured time", wording.duration),
    "rough_time_us": _Field("Our rough time", wording.duration),
    "est_time_share": _Field("Estimated share of time", wording.share),
    "est_peak_share": _Field("Estimated share of peak", wording.share),
    "device_peak_share": _Field("Measured share of peak", wording.share),
    "ddr_read_bytes": _Field("Estimated DDR reads", wording.size),
    "ddr_write_bytes": _Field("Estimated DDR writes", wording.size),
    "live_bytes": _Field("All live tensors", wording.size),
    "kernel": _Field("Kernel", wording.dims),
    "stride": _Field("Stride", wording.dims),
    "groups": _Field("Groups"),
    "activation": _Field("Activation"),
    "pooling": _Field("Pooling"),
    "weight_bits": _Field("Weight bits"),
    "scale": _Field("Scale"),
    "zero_point": _Field("Zero point"),
    "range_min": _Field("Least value"),
    "range_max": _Field("Greatest value"),
    "impact_factor": _Field("Impact factor"),
    "chosen_by_search": _Field("Chosen by the search", lambda chosen: "yes" if chosen else "no"),
    "data_id": _Field("Data id"),
    "step": _Field("Step"),
}
_AMOUNTS = ("macs", "out_bytes", "est_time_us", "device_cycles")
_NO_CHANGE = ("name", "data_id", "step", "live_bytes", "est_time_share", "rough_time_us")
"""These differ as soon as another layer does."""
_Sides = tuple[Row | None, Row | None]
"""The baseline's figures, and the run's."""


def layer_table(network: Network, baseline: Network | None) -> dict[str, Any]:
    places: list[Place] = aligned(network, baseline) if baseline else [(layer, None) for layer in network.layers]
    figures = _figures(network) | (_figures(baseline) if baseline else {})
    sides: list[_Sides] = [(figures.get(other), figures.get(own)) for own, other in places]
    anchors = {layer: anchor_of(place) for place in places for layer in place if layer}
    labels = [network.label(own) if own else f"was {network.label(other)}" if other else "" for own, other in places]
    columns = {"Layer": [Cell(label, at) for at, label in enumerate(labels)]}
    columns |= {"Change": [Cell(_status(*own)) for own in sides]} if baseline else {}
    for key, field in _FIELDS.items():
        if field.in_table and any(row and row[key] is not None for own in sides for row in own):
            columns |= _columns(key, sides, is_compared=bool(baseline))
    rows: list[Row] = []
    details = {}
    for at, (own, other) in enumerate(places):
        layer, owner = (own, network) if own else (other, baseline)
        assert layer and owner
        bits = layer.bits or owner.computing_bits(layer)
        filters = {"type": layer.type and short_name(layer.type), "width": bits and f"{bits} bits"}
        filters |= {"space": layer.memory_space, "change": _status(*sides[at]) if baseline else None}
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


def _figures(network: Network) -> dict[Layer | None, Row]:
    return {
        layer: row
        | {"in_dims": layer.in_shape.dims, "out_dims": layer.out_shape.dims}
        | {"kernel": layer.kernel or None, "stride": layer.stride or None}
        for layer, row in zip(network.layers, layer_rows(network), strict=True)
    }


def _status(before: Row | None, after: Row | None) -> str:
    if not (before and after):
        return "added" if after else "removed"
    return "changed" if any(differ(before[key], after[key]) for key in _FIELDS if key not in _NO_CHANGE) else "same"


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
