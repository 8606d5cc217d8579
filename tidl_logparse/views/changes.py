"""A diff in words, with what changed most first."""

from collections import Counter
from collections.abc import Callable, Iterator

import pandas as pd

from tidl_logparse.analysis.comparison import Diff
from tidl_logparse.analysis.side_by_side import differ
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.knowledge.settings import split_names
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import Row
from tidl_logparse.views import formats
from tidl_logparse.views.page import Block, Grid, Line, Page, page
from tidl_logparse.wording import counted, listed

_Format = Callable[[float], str]
_count: _Format = "{:,.0f}".format

_TOTALS: dict[str, tuple[str, _Format]] = {
    "layers": ("layers", _count),
    "macs": ("MACs", formats.macs),
    "subgraphs": ("subgraphs", _count),
    "offloaded_nodes": ("nodes on TIDL", _count),
    "arm_nodes": ("nodes on the Arm", _count),
    "est_time_us": ("estimated time", formats.duration),
    "est_ddr_traffic_mb": ("estimated DDR traffic", "{:,.2f} MB".format),
    "device_cycles": ("measured cycles", _count),
    "peak_live_bytes": ("peak of activations", formats.size),
    "net_bin_bytes": ("net.bin", formats.size),
    "weight_bytes": ("weights", formats.size),
    "memory_bytes": ("memory (host emulation)", formats.size),
    "float_memory_bytes": ("float pass (host emulation)", formats.size),
    "fixed_memory_bytes": ("fixed pass (host emulation)", formats.size),
    "inference_memory_bytes": ("memory of an inference", formats.size),
    "calibration_frames": ("calibration frames", _count),
    "calibration_iterations": ("calibration iterations", _count),
    "accuracy_percent": ("accuracy", "{:.2f}".format),
}
# In the order in which a change matters: the first that a layer has ranks it.
_LAYER_CHANGES: dict[str, tuple[str, _Format | None]] = {
    "device_cycles": ("cycles", _count),
    "est_time_us": ("est. time", formats.duration),
    "macs": ("MACs", formats.macs),
    "out_bytes": ("output size", formats.size),
    "element_type": ("type", None),
    "weight_bits": ("weight bits", None),
    "memory_space": ("placement", None),
}
_TABLE_NAMES = {
    "io_tensors": "inputs and outputs",
    "memrecs": "memory records",
    "buffer_segments": "net.bin's segments",
}


def changes(diff: Diff, most: int = 8) -> Page:
    a, b = formats.short_names(*diff.names)
    verdicts = [Line(" → ".join(diff.verdicts), "warning")] * (diff.verdicts[0] != diff.verdicts[1])
    one_sided = [_TABLE_NAMES.get(name, name) for name in diff.not_compared]
    one_sided += [_TOTALS[it["metric"]][0] for it in rows_of(diff.totals) if None in it.values()]
    skipped = f"Not compared, for want of the like on both sides: {', '.join(dict.fromkeys(one_sided))}."
    return page(
        Line(f"{a} → {b}" + ("" if diff.differs else ": no difference"), "plain" if diff.differs else "good"),
        ("Verdict", verdicts),
        ("Totals", _totals(diff)),
        ("Options", _options(diff, most)),
        ("Tensors", _io_tensors(diff)),
        ("Layers", _layers(diff, most)),
        ("Memory", _sizes(diff.memrecs, "record", most)),
        ("net.bin", _sizes(diff.buffer_segments, "segment", most)),
        ("", [Line(skipped, "quiet")] * bool(one_sided)),
    )


def _totals(diff: Diff) -> Iterator[Block]:
    both = [it for it in rows_of(diff.totals) if None not in it.values()]
    changed = [it for it in both if differ(it["value_a"], it["value_b"])]
    changed.sort(key=lambda it: -abs(it["value_b"] - it["value_a"]) / max(abs(it["value_a"]), abs(it["value_b"])))
    yield Grid(
        "lrlrr",
        [
            (_TOTALS[it["metric"]][0], *_amounts(it["value_a"], it["value_b"], _TOTALS[it["metric"]][1]))
            for it in changed
        ],
    )
    if same := [_TOTALS[it["metric"]][0] for it in both if it not in changed]:
        yield Line(f"unchanged: {', '.join(same)}", "quiet")


def _amounts(a: float | None, b: float | None, show: _Format) -> tuple[str, str, str, str]:
    if a is None or b is None:
        return (show(a) if a is not None else "none", "→", show(b) if b is not None else "none", "")
    show = _count if show(a) == show(b) else show
    return show(a), "→", show(b), formats.growth(a, b)


def _changed(table: pd.DataFrame) -> list[Row]:
    return rows_of(table[table["status"] != "same"])


def _rest(table: pd.DataFrame, shown: int) -> Iterator[Block]:
    same = int((table["status"] == "same").sum())
    more = len(table) - same - shown
    if parts := [f"{more:,} more changed"] * (more > 0) + [f"{same:,} unchanged"] * (same > 0):
        yield Line(", ".join(parts), "quiet")


def _step(row: Row, column: str) -> str:
    show = formats.dims if column == "dims" else formats.cell
    a, b = (row[f"{column}_{side}"] for side in "ab")
    return f"{show(a) or 'empty'} → {show(b) or 'empty'}"


def _list_change(option: Row) -> str:
    a, b = (split_names(option[key]) if "list" in option["name"].lower() else [] for key in ("value_a", "value_b"))
    parts = (("gains", [it for it in b if it not in a]), ("loses", [it for it in a if it not in b]))
    return "; ".join(f"{verb} {listed(names, 3)}" for verb, names in parts if names)


def _options(diff: Diff, most: int) -> Iterator[Block]:
    rows = sorted(_changed(diff.options), key=lambda it: it["status"] != "changed")
    both = [it for it in rows if it["status"] == "changed"][:most]
    yield Grid("nw", [(it["name"], _list_change(it) or _step(it, "value")) for it in both])
    lone = [it["name"] for it in rows if it["status"] != "changed"]
    if lone:
        yield Line(f"given on one side only: {listed(lone, 3)}", "quiet")
    yield from _rest(diff.options, len(both) + len(lone))


def _io_tensors(diff: Diff) -> Iterator[Block]:
    def what(row: Row) -> str:
        steps = (
            f"{it.replace('_', ' ')} " * (it in ("scale", "zero_point")) + _step(row, it)
            for it in row["changed_columns"]
        )
        return ", ".join(steps) or str(row["status"])

    rows = _changed(diff.io_tensors)
    yield Grid("lnw", [(it["direction"].removesuffix("put"), formats.cell(it["name"]), what(it)) for it in rows])
    yield from _rest(diff.io_tensors, len(rows))


def _sizes(table: pd.DataFrame, key: str, most: int) -> Iterator[Block]:
    rows = sorted(_changed(table), key=lambda it: -abs((it["size_bytes_b"] or 0) - (it["size_bytes_a"] or 0)))[:most]
    several = table["subgraph"].nunique() > 1
    cells = [
        (
            f"{it['subgraph']}:{it[key]}" if several else str(it[key]),
            ", ".join(
                [it["role"] or key, *(_step(it, name) for name in it["changed_columns"] if name != "size_bytes")]
            ),
            *_amounts(it["size_bytes_a"], it["size_bytes_b"], formats.size),
        )
        for it in rows
    ]
    yield Grid("rwrlrr", cells)
    yield from _rest(table, len(rows))


def _layers(diff: Diff, most: int) -> Iterator[Block]:
    table, rows = diff.layers, _changed(diff.layers)
    if table.empty:
        return
    if not rows:
        yield Line(f"all {len(table):,} are identical, in all that both sides give", "quiet")
        return
    statuses, matches = Counter(table["status"]), Counter(table["matched_by"].dropna())
    counts = ", ".join(f"{statuses[it]:,} {it}" for it in ("changed", "added", "removed", "same") if statuses[it])
    yield Line(counts + (f"; {matches['structure']:,} paired by structure" if matches["structure"] else ""))
    yield Grid("lw", [*_transitions(rows)])
    rows.sort(key=_effect, reverse=True)
    several = max(table[f"subgraph_{side}"].nunique() for side in "ab") > 1
    yield Grid("rnw", [_layer_cells(it, several) for it in rows[:most]])
    if len(rows) > most:
        yield Line(f"and {len(rows) - most:,} more: add --top {len(rows)}", "quiet")


def _transitions(rows: list[Row]) -> Iterator[tuple[str, str]]:
    for column in ("element_type", "weight_bits", "memory_space"):
        if steps := Counter(_step(it, column) for it in rows if column in it["changed_columns"]):
            yield _LAYER_CHANGES[column][0], listed((f"{step} ({count})" for step, count in steps.most_common()), 4)
    if rescaled := sum("scale" in it["changed_columns"] for it in rows):
        yield "scale", f"differs in {counted(rescaled, 'layer')}"


def _effect(row: Row) -> list[float]:
    def amount(column: str, is_number: bool) -> float:
        if row["status"] == "changed" and column not in row["changed_columns"]:
            return 0
        return abs((row[f"{column}_b"] or 0) - (row[f"{column}_a"] or 0)) if is_number else 1

    return [amount(column, show is not None) for column, (_, show) in _LAYER_CHANGES.items()]


def _layer_cells(row: Row, several: bool) -> tuple[str, str, str]:
    side = "a" if row["status"] == "removed" else "b"
    number = formats.layer_number({key: row[f"{key}_{side}"] for key in ("subgraph", "layer")}, several)
    if row["status"] != "changed":
        return number, row[f"name_{side}"] or "", f"{short_name(row[f'layer_type_{side}'] or 'layer')} {row['status']}"
    steps = [
        " ".join(_amounts(row[f"{column}_a"], row[f"{column}_b"], show)[:3]) if show else _step(row, column)
        for column, (_, show) in _LAYER_CHANGES.items()
        if column in row["changed_columns"] and column != "weight_bits"
    ]
    steps = steps or [f"{column} {_step(row, column)}" for column in row["changed_columns"]]
    return number, row["name_b"] or "", ", ".join(steps[:2])
