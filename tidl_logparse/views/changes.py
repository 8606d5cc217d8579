"""A diff in words, with what changed most first."""

from collections import Counter
from collections.abc import Callable, Iterator

import pandas as pd

from tidl_logparse import wording
from tidl_logparse.comparison.diff import Diff, total_column
from tidl_logparse.comparison.side_by_side import differ
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.knowledge.option_names import split_names
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import LAYERS, Row
from tidl_logparse.views.page import Block, Grid, Line, Page, page
from tidl_logparse.wording import counted, listed

_LAYER_AMOUNTS = ("device_cycles", "est_time_us", "macs", "out_bytes")
_LAYER_STATES = {"element_type": "type", "weight_bits": "weight bits", "memory_space": "output lies in"}
_TABLE_NAMES = {
    "io_tensors": "inputs and outputs",
    "memrecs": "memory records",
    "buffer_segments": "net.bin's sections",
}
_LEADING = ("device_cycles", "est_time_us", "arm_nodes", "subgraphs", "accuracy_percent", "macs")
_MORE = "raise --top"


def changes(diff: Diff, most: int = 8) -> Page:
    a, b = wording.short_names(*diff.names)
    verdicts = [Line(" → ".join(diff.verdicts), "warning")] * (diff.verdicts[0] != diff.verdicts[1])
    one_sided = [_TABLE_NAMES.get(name, name) for name in diff.not_compared]
    one_sided += [
        total_column(row["metric"]).words for row in rows_of(diff.totals) if None in (row["value_a"], row["value_b"])
    ]
    skipped = f"Not compared, because only one side has them: {listed(dict.fromkeys(one_sided))}."
    return page(
        Line(f"{a} → {b}: {_what_matters(diff)}.", "plain" if diff.differs else "good"),
        ("Verdict", verdicts),
        ("Totals", _totals(diff)),
        ("Options", _options(diff, most)),
        ("Tensors", _io_tensors(diff)),
        ("Layers", _layers(diff, most)),
        ("Memory", _sizes(diff.memrecs, "record", most)),
        ("net.bin", _sizes(diff.buffer_segments, "segment", most)),
        ("", [Line(skipped, "quiet")] * bool(one_sided)),
    )


def _changed_totals(diff: Diff) -> list[Row]:
    """The largest change first."""
    rows = [row for row in rows_of(diff.totals) if differ(row["value_a"], row["value_b"])]
    return sorted(
        rows, key=lambda row: -abs(row["value_b"] - row["value_a"]) / max(abs(row["value_a"]), abs(row["value_b"]))
    )


def _notes(diff: Diff, row: Row) -> list[str]:
    notes = zip(wording.short_names(*diff.names), (row["note_a"], row["note_b"]), strict=True)
    return [f"{name} {note}" for name, note in notes if note]


def _what_matters(diff: Diff) -> str:
    """A new verdict; else the time, or why there is none; else the largest change."""
    if diff.verdicts[0] != diff.verdicts[1] and Verdict.UNKNOWN not in diff.verdicts:
        return f"the verdict changed from {diff.verdicts[0]} to {diff.verdicts[1]}"
    sound = [row for row in _changed_totals(diff) if not _notes(diff, row)]
    changed = sorted(sound, key=lambda row: (*_LEADING, row["metric"]).index(row["metric"]))
    if changed:
        figure, a, b = total_column(changed[0]["metric"]), changed[0]["value_a"], changed[0]["value_b"]
        before, _, after, growth = _amounts(a, b, figure.show)
        text = f"the {figure.words} {'rose' if b > a else 'fell'} from {before} to {after}" + f" ({growth})" * bool(
            growth
        )
    else:
        text = "only details differ" if diff.differs else "no difference"
    times = [row for row in rows_of(diff.totals) if row["metric"] == "est_time_us"]
    lacking = (_notes(diff, row) for row in times if None in (row["value_a"], row["value_b"]))
    return text + "".join(f"; there is no time to compare: {listed(notes)}" for notes in lacking)


def _totals(diff: Diff) -> Iterator[Block]:
    changed = _changed_totals(diff)
    both = [row for row in rows_of(diff.totals) if None not in (row["value_a"], row["value_b"])]
    figures = ((total_column(row["metric"]), row["value_a"], row["value_b"]) for row in changed)
    yield Grid("lrlrr", [(figure.words, *_amounts(a, b, figure.show)) for figure, a, b in figures])
    if same := [total_column(row["metric"]).words for row in both if row not in changed]:
        yield Line(f"Unchanged: {listed(same)}", "quiet")
    yield from (Line(f"{note}.", "warning") for note in dict.fromkeys(own for row in both for own in _notes(diff, row)))


def _amounts(a: float | None, b: float | None, show: Callable[[float], str]) -> tuple[str, str, str, str]:
    if a is None or b is None:
        return (show(a) if a is not None else "none", "→", show(b) if b is not None else "none", "")
    before, after = wording.apart(show, a, b)
    return before, "→", after, wording.growth(a, b)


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
    a, b = (split_names(option[key]) if "list" in option["name"].lower() else [] for key in ("value_a", "value_b"))
    parts = (("gains", [name for name in b if name not in a]), ("loses", [name for name in a if name not in b]))
    return "; ".join(f"{verb} {listed(names)}" for verb, names in parts if names)


def _options(diff: Diff, most: int) -> Iterator[Block]:
    rows = _changed(diff.options)
    both = [(row["name"], _list_change(row) or _step(row, "value")) for row in rows if row["status"] == "changed"]
    yield Grid("nw", both, most=most, hint=_MORE)
    if lone := [row["name"] for row in rows if row["status"] != "changed"]:
        yield Line(f"Only one side gives {counted(len(lone), 'option')}: {listed(lone)}", "quiet", longest=120)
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
    cells = [
        (
            f"{row['subgraph']}:" * several + str(row[key]),
            listed(
                [row["role"] or key, *(_step(row, name) for name in row["changed_columns"] if name != "size_bytes")]
            ),
            *_amounts(row["size_bytes_a"], row["size_bytes_b"], wording.size),
        )
        for row in rows
    ]
    yield Grid("rwrlrr", cells, most=most, hint=_MORE)
    yield from _unchanged(table)


def _layers(diff: Diff, most: int) -> Iterator[Block]:
    table, rows = diff.layers, _changed(diff.layers)
    if table.empty:
        return
    if not rows:
        yield Line(f"All {len(table):,} layers are the same in every compared figure.", "quiet")
        return
    statuses, by_structure = Counter(table["status"]), (table["matched_by"] == "structure").sum()
    counts = listed(f"{statuses[key]:,} {key}" for key in ("changed", "added", "removed", "same") if statuses[key])
    yield Line(counts + f"; {by_structure:,} are paired by structure, not by name" * bool(by_structure))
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
    side, changed = "a" if row["status"] == "removed" else "b", row["changed_columns"]
    number, name = f"{row[f'subgraph_{side}']}:" * several + str(row[f"layer_{side}"]), row[f"name_{side}"] or ""
    if row["status"] != "changed":
        return number, name, f"{short_name(row[f'layer_type_{side}'] or 'layer')} {row['status']}"
    steps = [
        " ".join(_amounts(row[f"{column}_a"], row[f"{column}_b"], LAYERS[column].show)[:3])
        + (" cycles" if column == "device_cycles" else "")
        for column in _LAYER_AMOUNTS
        if column in changed
    ]
    steps += [_step(row, column) for column in ("element_type", "memory_space") if column in changed]
    return number, name, listed((steps or [f"{column} {_step(row, column)}" for column in changed])[:2])
