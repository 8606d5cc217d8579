"""What changed between two runs, or between one run's float and fixed-point passes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from tidl_logparse import wording
from tidl_logparse.comparison.arithmetic import (
    Arithmetic,
    MovedRange,
    moved_input_ranges,
)
from tidl_logparse.comparison.method import Method
from tidl_logparse.comparison.pairing import pair_layers
from tidl_logparse.comparison.side_by_side import Layout, differ, pair_rows
from tidl_logparse.comparison.sides import Side, final_side, last_memrecs, pass_side
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.knowledge.option_names import OUTPUT_LIST, WEIGHT_LIST
from tidl_logparse.log.executions import FINAL_FIRST
from tidl_logparse.network.endpoints import Endpoint
from tidl_logparse.network.network import release_number
from tidl_logparse.run import RunOrPath, as_run
from tidl_logparse.tables import schema
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import rows_by_layer
from tidl_logparse.tables.overview import RUNS
from tidl_logparse.tables.schema import Column, Row

LAYERS = Layout(
    schema.LAYERS,
    keys=(),
    shown=("subgraph", "layer", "name", "layer_type", "data_id", "inputs"),
    extra=(Column("matched_by", "text", "name, structure, or number where a side has no layer table"),),
)
MEMRECS = Layout(schema.MEMRECS, keys=("subgraph", "record", "role"), shown=("pass_kind",))
SEGMENTS = Layout(schema.BUFFER_SEGMENTS, keys=("subgraph", "segment", "role"), shown=("offset_bytes",))
IO_TENSORS = Layout(schema.IO_TENSORS, keys=("subgraph", "direction", "name"), shown=("name",))
OPTIONS = Layout(schema.OPTIONS, keys=("name",), shown=())
PASS_MEMORY = Column("memory_bytes", "integer", "the memory records of a pass", "memory (host emulation)", wording.size)
TOTALS = (
    Column("metric", "text", "a field of `run.overview`; between two passes `layers`, `macs` or `memory_bytes`"),
    Column("value_a", "number", "in the first run or pass"),
    Column("value_b", "number", "in the second"),
    Column("note_a", "text", "why the first value is missing, or cannot be taken as it stands"),
    Column("note_b", "text", "the same for the second value"),
    Column("changed_options", "texts", "the options that differ between the runs, and that affect this figure"),
)

_ROUNDING_BYTES = 6
_WIDTH_OPTIONS = ("tensor_bits", OUTPUT_LIST, WEIGHT_LIST, "mixed_precision_factor")
_PLAN_OPTIONS = (
    "soc", "release", *_WIDTH_OPTIONS, "add_data_convert_ops", "high_resolution_optimization", "num_cores",
    "inference_mode", "MSMCSIZE_KB",
)  # fmt: skip
_AFFECTED_BY = {
    **dict.fromkeys(("est_time_us", "est_ddr_traffic_mb", "device_cycles", "net_bin_bytes"), _PLAN_OPTIONS),
    **dict.fromkeys(("layers", "macs"), ("release", "add_data_convert_ops")),
    **dict.fromkeys(("peak_live_bytes", "weight_bytes"), (*_WIDTH_OPTIONS, "add_data_convert_ops")),
    **dict.fromkeys(("subgraphs", "offloaded_nodes", "arm_nodes"), ("release", "deny_list", "max_num_subgraphs")),
    "accuracy_percent": (
        "release", *_WIDTH_OPTIONS, "calibration_frames", "calibration_iterations", "accuracy_level",
        "quantization_scale_type", "num_frames",
    ),
}  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """Made by `diff`. A table that one side lacks is empty, and named in `not_compared`."""

    names: tuple[str, str]
    verdicts: tuple[Verdict, Verdict]
    totals: pd.DataFrame
    layers: pd.DataFrame
    io_tensors: pd.DataFrame
    memrecs: pd.DataFrame
    buffer_segments: pd.DataFrame
    options: pd.DataFrame
    not_compared: tuple[str, ...] = field(default=())
    """The tables that only one side has."""
    arithmetic: tuple[Arithmetic, Arithmetic] = (Arithmetic.UNKNOWN, Arithmetic.UNKNOWN)
    steps: tuple[Endpoint, ...] = ()
    """If only one side is fixed point, the inputs and outputs of that side."""
    moved_ranges: tuple[MovedRange, ...] = ()
    methods: tuple[Method, Method] = (Method(), Method())

    @property
    def lacks_widths(self) -> bool:
        """Whether the layers' widths may differ unseen."""
        is_float = [side in (Arithmetic.FLOAT, Arithmetic.UNCALIBRATED) for side in self.arithmetic]
        return not any(is_float) and not {Arithmetic.FIXED, Arithmetic.UNKNOWN}.isdisjoint(self.arithmetic)

    @property
    def differs(self) -> bool:
        """Whether anything that both sides give is different. Names of layers and addresses never count."""
        tables = (self.layers, self.io_tensors, self.memrecs, self.buffer_segments)
        return (
            self.arithmetic[0].differs_from(self.arithmetic[1])
            or bool(self.moved_ranges)
            or any((table["status"] != "same").any() for table in tables)
            or bool((self.options["status"] == "changed").any())
            or any(differ(a, b) for a, b in self.totals[["value_a", "value_b"]].dropna().itertuples(index=False))
            or (self.verdicts[0] != self.verdicts[1] and Verdict.UNKNOWN not in self.verdicts)
        )

    def __repr__(self) -> str:
        state = "the same in what was compared" if self.lacks_widths or self.not_compared else "no difference"
        return f"<Diff {self.names[0]} → {self.names[1]}: {'differs' if self.differs else state}>"

    def _repr_html_(self) -> str:
        from tidl_logparse.report.templating import notebook_html
        from tidl_logparse.views.changes import changes

        return notebook_html(changes(self))


def diff(a: RunOrPath, b: RunOrPath | None = None) -> Diff:
    """Compare the final state of two runs; or, of one, its float pass with its last fixed-point pass.

    Of a log with several compiles, the last is taken.
    Raises ValueError if one run is given and its log lacks the figures of either pass.
    """
    a = as_run(a).each_compile()[-1]
    if b is not None:
        b = as_run(b).each_compile()[-1]
        shared_kinds = (kind for kind in FINAL_FIRST if last_memrecs(a, [kind]) and last_memrecs(b, [kind]))
        memory_kind = next(shared_kinds, None)
        first, second = final_side(a, memory_kind), final_side(b, memory_kind)
        if a.overview.accuracy_metric != b.overview.accuracy_metric and a.overview.accuracy_metric:
            second.totals["accuracy_percent"] = None
        return _compare(first, second)
    sides = pass_side(a, "float"), pass_side(a, "fixed")
    if not (all(side.memrecs for side in sides) or all(side.io_tensors for side in sides)):
        raise CannotAnswerError(
            f"{a.overview.name} does not hold the figures of both a float and a fixed-point pass. "
            "An 8-bit or 16-bit compile prints them with debug_level (debugTraceLevel) 2. "
            "To compare two runs, give both."
        )
    return _compare(*sides)


def _compare(a: Side, b: Side) -> Diff:
    tables = {
        "layers": (LAYERS, _layers),
        "io_tensors": (IO_TENSORS, _io_tensors),
        "memrecs": (MEMRECS, _memrecs),
        "buffer_segments": (SEGMENTS, _segments),
        "options": (OPTIONS, _option_rows),
    }
    has = {name: [len(getattr(side, name)) > 0 for side in (a, b)] for name in tables}
    frames = {name: layout.frame(rows(a, b) if all(has[name]) else ()) for name, (layout, rows) in tables.items()}
    options = frames["options"]
    changed_options = set(options["name"][options["status"] == "changed"])
    totals = [
        {
            "metric": metric,
            "value_a": a.totals.get(metric),
            "value_b": b.totals.get(metric),
            "note_a": a.notes.get(metric),
            "note_b": b.notes.get(metric),
            "changed_options": tuple(name for name in _AFFECTED_BY.get(metric, ()) if name in changed_options),
        }
        for metric in a.totals | b.totals
        if a.totals.get(metric) is not None or b.totals.get(metric) is not None
    ]
    fixed_sides = [side for side in (a, b) if side.arithmetic.is_fixed]
    return Diff(
        (a.name, b.name),
        (a.verdict, b.verdict),
        make_frame(TOTALS, totals),
        **frames,
        not_compared=tuple(name for name in tables if any(has[name]) != all(has[name])),
        arithmetic=(a.arithmetic, b.arithmetic),
        steps=fixed_sides[0].steps if len(fixed_sides) == 1 else (),
        moved_ranges=tuple(moved_input_ranges(a.network, b.network)),
        methods=(a.method, b.method),
    )


def _layers(side_a: Side, side_b: Side) -> Iterator[Row]:
    a, b = side_a.network, side_b.network
    rows_a, rows_b = rows_by_layer(a), rows_by_layer(b)
    partner = pair_layers(a, b)
    unnamed = "structure" if a.is_linked and b.is_linked else "number"
    taken = set(partner.values())
    for layer, row in rows_a.items():
        if (other := partner.get(layer)) is None:
            yield LAYERS.row(row, None)
            continue
        expected = Counter(partner.get(producer) for producer in layer.producers)
        # A layer is not rewired because one beside it was added or removed.
        comparable = unnamed == "structure" and None not in expected and taken.issuperset(other.producers)
        changes = LAYERS.changes(row, rows_b[other])
        if comparable and expected != Counter(other.producers):
            changes.append("inputs")
        matched_by = "name" if layer.name and layer.name == other.name else unnamed
        yield {**LAYERS.row(row, rows_b[other], changes), "matched_by": matched_by}
    yield from (LAYERS.row(None, row) for layer, row in rows_b.items() if layer not in taken)


def _io_tensors(a: Side, b: Side) -> Iterator[Row]:
    known = {row["direction"] for row in a.io_tensors} & {row["direction"] for row in b.io_tensors}
    pairs = pair_rows(
        [row for row in a.io_tensors if row["direction"] in known],
        [row for row in b.io_tensors if row["direction"] in known],
        lambda row: (row["direction"], row["name"], row["dims"]),
        lambda row: (row["direction"], row["dims"] or row["name"]),
        lambda row: (row["direction"], row["name"]),
        lambda row: row["direction"],
    )
    return (IO_TENSORS.row(*pair) for pair in pairs)


def _memrecs(a: Side, b: Side) -> Iterator[Row]:
    # Releases number the records differently.
    key = "role" if all(row["role"] for row in a.memrecs + b.memrecs) else "record"
    for first, second in pair_rows(a.memrecs, b.memrecs, lambda row: (row["subgraph"], row[key])):
        changes = MEMRECS.changes(first, second) if first and second else []
        if first and second and "size_bytes" in changes and not (first["exact"] and second["exact"]):
            size_change = abs(first["size_bytes"] - second["size_bytes"])
            if size_change <= _ROUNDING_BYTES:
                changes.remove("size_bytes")
        yield MEMRECS.row(first, second, changes)


def _segments(a: Side, b: Side) -> Iterator[Row]:
    pairs = pair_rows(a.buffer_segments, b.buffer_segments, lambda row: (row["subgraph"], row["segment"]))
    return (SEGMENTS.row(*pair) for pair in pairs)


def _option_rows(a: Side, b: Side) -> Iterator[Row]:
    for first, second in pair_rows(a.options, b.options, lambda row: row["name"]):
        vaguer = first and second and _may_be_one(first["name"], first["value"], second["value"])
        yield OPTIONS.row(first, second, () if vaguer else None)


def _may_be_one(name: str, a: str, b: str) -> bool:
    """Files tell the SoC and the release more or less exactly: `AM68A or AM69A`, `SDK 10.0`, `compiler 10.00.00`."""
    if name == "soc":
        return not set(a.split(" or ")).isdisjoint(b.split(" or "))
    if name != "release":
        return False
    are_worded_alike = re.sub(r"\d", "", a) == re.sub(r"\d", "", b)
    return not are_worded_alike and release_number(a) == release_number(b)


def total_column(metric: str) -> Column:
    """Of a row of `Diff.totals`."""
    return PASS_MEMORY if metric == PASS_MEMORY.name else RUNS[metric]
