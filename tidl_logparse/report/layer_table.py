"""The report's table of layers, and all the figures that a selected layer shows."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from tidl_logparse import wording
from tidl_logparse.comparison.diff import Diff
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.network.arm import arm_links, on_the_arm
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.timing import Basis
from tidl_logparse.plot._canvas import anchor
from tidl_logparse.plot._layer_axis import Place, aligned, anchor_of
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.layer_rows import rows_by_layer
from tidl_logparse.tables.schema import LAYERS, Column, Row


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """To sort by, in a column of numbers."""


class _Change(NamedTuple):
    status: str = ""
    words: str = ""
    """What changed."""


_SHAPES = [Column(f"{side}_dims", "integers", "", f"{side}put shape", wording.dims) for side in ("in", "out")]
_OWN = (
    Column("weight_bytes", "integer", "", "size of the weights", wording.size),
    Column("sqnr_db", "number", "", "SQNR", wording.decibels),
    Column("reason", "text", "", "why on the Arm"),
)
_FIELDS = {
    column.name: column for column in (*LAYERS.columns[:4], *_SHAPES, *LAYERS.columns[4:], *_OWN) if column.label
}
_IN_TABLE = (
    "layer_type", "name", "out_dims", "element_type", "weight_bits", "macs", "out_bytes", "memory_space",
    "est_time_us", "rough_time_us", "bound", "device_cycles", "sqnr_db", "reason",
)  # fmt: skip
_AMOUNTS = ("macs", "out_bytes", "est_time_us", "rough_time_us", "device_cycles")
_MISSING = "not known"
_Sides = tuple[Row | None, Row | None]
"""The baseline's figures, and the run's."""


def layer_table(
    run: Run, baseline_run: Run | None, difference: Diff | None, errors: Sequence[Row] = ()
) -> dict[str, Any]:
    """`difference` is from the baseline to the run. It alone decides which layers are paired, and which changed."""
    network = run.network
    figures = _figures(run, errors)
    baseline = None
    changes: dict[Place, _Change] = {(layer, None): _Change() for layer in network.layers}
    if baseline_run and difference and baseline_run.network.layers:
        # A baseline that is the run itself has the same layers, and so the same figures.
        baseline = baseline_run.network
        figures = _figures(baseline_run, []) | figures
        changes = _changes(difference, network, baseline)
    places = list(changes)
    sides: list[_Sides] = [(figures.get(in_baseline), figures.get(in_run)) for in_run, in_baseline in places]
    anchors = {layer: anchor_of(place) for place in places for layer in place if layer}
    columns = {"Layer": [Cell(_label(place, network, baseline), index) for index, place in enumerate(places)]}
    if baseline:
        columns["Change"] = [Cell(change.words or change.status) for change in changes.values()]
    for key in _IN_TABLE:
        columns |= _columns(key, sides, is_compared=bool(baseline))
    on_arm = list(on_the_arm(run.partition.with_offload))
    kept = [_FIELDS["reason"].title] if any(node.reason for node in on_arm) else []
    columns = {title: cells for title, cells in columns.items() if title in kept or any(cell.text for cell in cells)}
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
            "change": changes[in_run, in_baseline].status or None,
        }
        rows.append({"id": anchors[layer], "cells": [cells[index] for cells in columns.values()], "filters": filters})
        details[anchors[layer]] = {
            "figures": [_with_its_change(key, sides[index], is_compared=bool(baseline)) for key in _FIELDS],
            "producers": [anchors[producer] for producer in layer.producers],
            "readers": [anchors[reader] for reader in layer.readers],
        }
    _add_arm_nodes(run, list(columns), rows, details)
    return {
        "links": {label: anchor_of(place) for place in places for label in _all_labels(place)},
        "titles": {title: any(cell.value is not None for cell in cells) for title, cells in columns.items()},
        "rows": rows,
        "choices": {key: sorted({row["filters"][key] for row in rows} - {None}) for key in rows[0]["filters"]},
        "details": {"keys": [*_FIELDS], "titles": [field.title for field in _FIELDS.values()], "layers": details},
    }


def _add_arm_nodes(run: Run, titles: list[str], rows: list[Row], details: dict[str, Any]) -> None:
    nodes = run.partition.with_offload
    for node in on_the_arm(nodes):
        figures = {"layer_type": node.op or "", "name": wording.printable(node.name or f"node {node.node}")}
        figures["reason"] = wording.printable(node.reason or "")
        cells = {_FIELDS[key].title: Cell(text) for key, text in figures.items()} | {"Layer": Cell("Arm", len(rows))}
        filters = dict.fromkeys(rows[0]["filters"]) | {"type": node.op}
        rows.append({"id": anchor(node), "cells": [cells.get(title, Cell("")) for title in titles], "filters": filters})
        details[anchor(node)] = {"figures": [figures.get(key, "") for key in _FIELDS], "producers": [], "readers": []}
    for source, reader in arm_links(run.network, nodes):
        details[anchor(source)]["readers"].append(anchor(reader))
        details[anchor(reader)]["producers"].append(anchor(source))


def _label(place: Place, network: Network, baseline: Network | None) -> str:
    in_run, in_baseline = place
    if in_run:
        return network.label(in_run)
    return f"was {baseline.label(in_baseline)}" if baseline and in_baseline else ""


def _all_labels(place: Place) -> list[str]:
    """A page names the subgraph too, if either run has several."""
    layer = place[0] or place[1]
    assert layer
    labels = [f"{layer.subgraph}:{layer.number}", *([] if layer.subgraph else [str(layer.number)])]
    return labels if place[0] else [f"was {label}" for label in labels]


def _figures(run: Run, errors: Sequence[Row]) -> dict[Layer | None, Row]:
    sqnr_db = {(row["subgraph"], row["layer"]): row["sqnr_db"] for row in errors}
    figures: dict[Layer | None, Row] = {}
    for layer, row in rows_by_layer(run.network, run.timing).items():
        figures[layer] = row | {
            "in_dims": layer.in_shape.dims,
            "out_dims": layer.out_shape.dims,
            "weight_bytes": run.network.weight_bytes_of(layer) or None,
            "sqnr_db": sqnr_db.get(layer.key),
            "reason": None,
            "rough_time_us": row["rough_time_us"] if run.timing.of_layers.basis is Basis.ROUGH else None,
        }
    return figures


def _changes(difference: Diff, network: Network, baseline: Network) -> dict[Place, _Change]:
    """In the order of the plots."""
    of_baseline, of_run = ({layer.key: layer for layer in side.layers} for side in (baseline, network))
    changes: dict[Place, _Change] = {}
    for row in rows_of(
        difference.layers[["subgraph_a", "layer_a", "subgraph_b", "layer_b", "status", "changed_columns"]]
    ):
        in_run = of_run.get((row["subgraph_b"], row["layer_b"]))
        in_baseline = of_baseline.get((row["subgraph_a"], row["layer_a"]))
        changed = row["changed_columns"] if row["status"] == "changed" else ()
        words = dict.fromkeys(_FIELDS[key].words if key in _FIELDS else "shape" for key in changed)
        changes[in_run, in_baseline] = _Change(row["status"], wording.listed(words))
    partner = {in_run: in_baseline for in_run, in_baseline in changes if in_run and in_baseline}
    return {place: changes[place] for place in aligned(network, baseline, partner)}


def _change(key: str, sides: _Sides) -> float | None:
    """A layer that one side lacks counts as 0 there."""
    before, after = (row[key] if row else 0 for row in sides)
    return None if before is None or after is None else after - before


def _text(key: str, row: Row | None) -> str:
    text = "" if not row or row[key] is None else wording.printable(_FIELDS[key].show(row[key]))
    return wording.as_name(text) if key == "name" else text


def _both_values(key: str, sides: _Sides) -> str:
    """The baseline's value stands alone only for a layer that the run lacks."""
    before, after = _text(key, sides[0]), _text(key, sides[1])
    if sides[1] is None or not before or before == after:
        return after or before
    return f"{before} → {after or _MISSING}"


def _with_its_change(key: str, sides: _Sides, *, is_compared: bool) -> str:
    change = _change_text(key, sides) if is_compared else ""
    return _both_values(key, sides) + (f" ({change})" if change not in ("", "0") else "")


def _change_text(key: str, sides: _Sides) -> str:
    change = _change(key, sides) if key in _AMOUNTS else None
    if change is None:
        return ""
    if change == 0:
        return "0"
    sign = "−" if change < 0 else "+"
    return sign + _FIELDS[key].show(abs(change))


def _state_cell(key: str, sides: _Sides) -> Cell:
    row = sides[1] or sides[0] or {}
    if key == "name":
        return Cell(_text(key, sides[1]) or _text(key, sides[0]))
    size = prod(row[key]) if key == "out_dims" and row[key] else None
    return Cell(_both_values(key, sides), row[key] if key == "sqnr_db" else size)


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
