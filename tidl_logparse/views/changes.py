"""A diff in words, with what changed most first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from tidl_logparse import wording
from tidl_logparse.comparison.arithmetic import Arithmetic
from tidl_logparse.comparison.diff import Diff, total_column
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.knowledge.option_names import split_names
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import LAYERS, Row
from tidl_logparse.views.accuracy import in_a_sentence
from tidl_logparse.views.main_change import amounts, changed_totals, notes_on, what_matters
from tidl_logparse.views.page import Block, Grid, Line, Page, page
from tidl_logparse.wording import counted, listed

if TYPE_CHECKING:
    from tidl_logparse.accuracy.result import Simulation

_LAYER_AMOUNTS = ("device_cycles", "est_time_us", "macs", "out_bytes")
_LAYER_STATES = {"element_type": "type", "weight_bits": "weight bits", "memory_space": "output lies in"}
_TABLE_NAMES = {
    "io_tensors": "inputs and outputs",
    "memrecs": "memory records",
    "buffer_segments": "net.bin's sections",
}
_MORE = "raise --top"


def changes(diff: Diff, most: int = 8, simulations: "Sequence[Simulation]" = ()) -> Page:
    """`simulations` are those of the two sides, if any."""
    a, b = wording.short_names(*diff.names)
    is_settled = not (diff.differs or diff.lacks_widths or diff.not_compared)
    return page(
        Line(f"{a} → {b}: {what_matters(diff)}.", "good" if is_settled else "plain"),
        ("Accuracy", [Line(f"{name}: {in_a_sentence(one)}") for name, one in zip((a, b), simulations, strict=False)]),
        ("Steps", _steps(diff)),
        ("Verdict", [Line(" → ".join(diff.verdicts), "warning")] if len(set(diff.verdicts)) > 1 else []),
        ("Totals", _totals(diff)),
        ("Options", _options(diff, most)),
        ("Tensors", _io_tensors(diff)),
        ("Layers", _layers(diff, most)),
        ("Memory", _sizes(diff.memrecs, "record", most)),
        ("net.bin", _sizes(diff.buffer_segments, "segment", most)),
        ("", _not_compared(diff)),
    )


def _not_compared(diff: Diff) -> Iterator[Block]:
    if diff.lacks_widths:
        yield Line("The layers' widths and scales are not compared. Each run's net.bin would give them.", "warning")
    lone = [row for row in rows_of(diff.totals) if None in (row["value_a"], row["value_b"])]
    one_sided = [_TABLE_NAMES.get(name, name) for name in diff.not_compared]
    one_sided += [total_column(row["metric"]).words for row in lone]
    if one_sided:
        yield Line(f"Not compared, because only one side has them: {listed(dict.fromkeys(one_sided))}.", "quiet")


def _steps(diff: Diff) -> Iterator[Block]:
    if Arithmetic.FIXED in diff.arithmetic and diff.arithmetic[0].differs_from(diff.arithmetic[1]):
        yield Line("The layers' widths are not in this input. The fixed-point build's net.bin has them.", "quiet")
    rows = [
        (end.direction.removesuffix("put"), end.name or "", f"{end.element_type} in steps of {1 / end.scale:.3g}")
        for end in diff.steps
        if end.scale
    ]
    yield Grid("lnw", rows, most=6, hint="--json has the scales")


def _totals(diff: Diff) -> Iterator[Block]:
    changed = changed_totals(diff)
    both = [row for row in rows_of(diff.totals) if None not in (row["value_a"], row["value_b"])]
    rows = []
    footnotes = list(dict.fromkeys(row["changed_options"] for row in changed if row["changed_options"]))
    for row in changed:
        column = total_column(row["metric"])
        mark = f"({footnotes.index(row['changed_options']) + 1})" if row["changed_options"] else ""
        rows.append((column.words, *amounts(row["value_a"], row["value_b"], column.show), mark))
    yield Grid("lrlrrl", rows)
    for number, options in enumerate(footnotes, 1):
        yield Line(f"({number}) The runs differ in {listed(options)}, which affects this figure.", "warning")
    if same := [total_column(row["metric"]).words for row in both if row not in changed]:
        yield Line(f"Unchanged: {listed(same)}", "quiet")
    for note in dict.fromkeys(note for row in both for note in notes_on(diff, row)):
        yield Line(f"{note}.", "warning")


def _changed(table: pd.DataFrame) -> list[Row]:
    return rows_of(table[table["status"] != "same"])


def _unchanged(table: pd.DataFrame) -> Iterator[Block]:
    if same := int((table["status"] == "same").sum()):
        yield Line(f"{same:,} unchanged", "quiet")


def _step(row: Row, column: str) -> str:
    show = wording.dims if column == "dims" else wording.cell
    a, b = (row[f"{column}_{side}"] for side in "ab")
    return f"{show(a) or 'empty'} → {show(b) or 'empty'}"


def _list_change(option: Row) -> str:
    if "list" not in option["name"].lower():
        return ""
    a, b = split_names(option["value_a"]), split_names(option["value_b"])
    parts = (("gains", [name for name in b if name not in a]), ("loses", [name for name in a if name not in b]))
    return "; ".join(f"{verb} {listed(names)}" for verb, names in parts if names)


def _options(diff: Diff, most: int) -> Iterator[Block]:
    rows = _changed(diff.options)
    both = [(row["name"], _list_change(row) or _step(row, "value")) for row in rows if row["status"] == "changed"]
    yield Grid("nw", both, most=most, hint=_MORE)
    a, b = wording.short_names(*diff.names)
    for status, name, column in (("removed", a, "value_a"), ("added", b, "value_b")):
        if lone := [f"{row['name']} = {row[column] or 'empty'}" for row in rows if row["status"] == status]:
            yield Line(f"Only {name} gives {counted(len(lone), 'option')}: {listed(lone)}", "quiet", longest=120)
    yield from _unchanged(diff.options)


def _io_tensors(diff: Diff) -> Iterator[Block]:
    def what(row: Row) -> str:
        labels = {"scale": "scale ", "zero_point": "zero point "}
        return listed(labels.get(column, "") + _step(row, column) for column in row["changed_columns"]) or row["status"]

    rows = _changed(diff.io_tensors)
    yield Grid("lnw", [(row["direction"].removesuffix("put"), wording.cell(row["name"]), what(row)) for row in rows])
    yield from _unchanged(diff.io_tensors)


def _sizes(table: pd.DataFrame, key: str, most: int) -> Iterator[Block]:
    rows = sorted(_changed(table), key=lambda row: -abs((row["size_bytes_b"] or 0) - (row["size_bytes_a"] or 0)))
    several = table["subgraph"].nunique() > 1
    cells = []
    for row in rows:
        number = f"{row['subgraph']}:{row[key]}" if several else str(row[key])
        steps = [_step(row, name) for name in row["changed_columns"] if name != "size_bytes"]
        what = listed([row["role"] or key, *steps])
        cells.append((number, what, *amounts(row["size_bytes_a"], row["size_bytes_b"], wording.size)))
    yield Grid("rwrlrr", cells, most=most, hint=_MORE)
    yield from _unchanged(table)


def _layers(diff: Diff, most: int) -> Iterator[Block]:
    table = diff.layers
    rows = _changed(diff.layers)
    if table.empty:
        return
    if not rows:
        if diff.lacks_widths or diff.arithmetic[0].differs_from(diff.arithmetic[1]):
            yield Line(f"The {len(table):,} layers keep their shapes and MACs. Their widths are not known.", "quiet")
        else:
            yield Line(f"All {len(table):,} layers are the same in every compared figure.", "quiet")
        return
    statuses = Counter(table["status"])
    counts = listed(f"{statuses[key]:,} {key}" for key in ("changed", "added", "removed", "same") if statuses[key])
    if by_structure := (table["matched_by"] == "structure").sum():
        counts += f"; {by_structure:,} are paired by structure, not by name"
    yield Line(counts)
    yield Grid("lw", [*_transitions(rows)])
    # Each change counts by its share of the network's total, so that bytes and MACs can be ranked together.
    sums = {column: max(table[f"{column}_{side}"].sum() for side in "ab") for column in _LAYER_AMOUNTS}
    rows.sort(key=lambda row: -max(_change(row, column) / (summed or 1) for column, summed in sums.items()))
    several = max(table[f"subgraph_{side}"].nunique() for side in "ab") > 1
    yield Grid("rnw", [_layer_cells(row, several) for row in rows], ("layer", "name", "change"), most, _MORE)


def _transitions(rows: list[Row]) -> Iterator[tuple[str, str]]:
    for column in _LAYER_STATES:
        if steps := Counter(_step(row, column) for row in rows if column in row["changed_columns"]):
            yield LAYERS[column].heading, listed(f"{step} ({count})" for step, count in steps.most_common())
    if rescaled := sum("scale" in row["changed_columns"] for row in rows):
        yield "scale", f"differs in {counted(rescaled, 'layer')}"


def _change(row: Row, column: str) -> float:
    counts = row["status"] != "changed" or column in row["changed_columns"]
    return abs((row[f"{column}_b"] or 0) - (row[f"{column}_a"] or 0)) if counts else 0


def _layer_cells(row: Row, several: bool) -> tuple[str, str, str]:
    side = "a" if row["status"] == "removed" else "b"
    number = str(row[f"layer_{side}"])
    if several:
        number = f"{row[f'subgraph_{side}']}:{number}"
    if side == "a":
        number = f"was {number}"
    name = row[f"name_{side}"] or ""
    if row["status"] != "changed":
        return number, name, f"{short_name(row[f'layer_type_{side}'] or 'layer')} {row['status']}"
    changed = row["changed_columns"]
    steps = [_amount_step(row, column) for column in _LAYER_AMOUNTS if column in changed]
    steps += [_step(row, column) for column in ("element_type", "memory_space") if column in changed]
    if not steps:
        steps = [f"{_in_words(column)} {_step(row, column)}" for column in changed]
    return number, name, listed(steps[:2])


def _in_words(name: str) -> str:
    """The axes of a shape have no label."""
    column = LAYERS[name]
    return column.meaning if name.startswith(("in_", "out_")) and not column.label else column.words


def _amount_step(row: Row, column: str) -> str:
    before, arrow, after, _ = amounts(row[f"{column}_a"], row[f"{column}_b"], LAYERS[column].show)
    unit = " cycles" if column == "device_cycles" else ""
    return f"{before} {arrow} {after}{unit}"
