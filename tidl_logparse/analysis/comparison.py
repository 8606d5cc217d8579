"""What changed between two runs, or between one run's float and fixed-point passes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from tidl_logparse.analysis.links import Links
from tidl_logparse.analysis.pairing import pair_layers
from tidl_logparse.analysis.side_by_side import Layout, differ, pair_rows
from tidl_logparse.analysis.states import FINAL_FIRST, final_inputs_and_outputs, final_segments, last_pass
from tidl_logparse.diagnosis.verdict import Verdict
from tidl_logparse.knowledge.settings import split_names
from tidl_logparse.run import Run
from tidl_logparse.tables import schema
from tidl_logparse.tables.frames import make_frame, rows_of
from tidl_logparse.tables.schema import Column, Row

LAYERS = Layout(
    schema.LAYERS,
    keys=(),
    shown=("subgraph", "layer", "name", "layer_type", "data_id", "inputs"),
    compared=(
        *(f"{side}_{axis}" for side in ("in", "out") for axis in ("n", "dim1", "dim2", "c", "h", "w")),
        *("macs", "kernel_h", "kernel_w", "stride_h", "stride_w", "groups", "activation", "pooling"),
        *("element_type", "weight_bits", "scale", "zero_point", "out_bytes", "memory_space"),
        *("est_time_us", "ddr_read_bytes", "ddr_write_bytes", "device_cycles"),
    ),
    extra=(Column("matched_by", "text", "name, structure, or number where a side has no layer table"),),
)
MEMRECS = Layout(
    schema.MEMRECS, ("subgraph", "record", "role"), ("pass_kind",), ("size_bytes", "memory_space", "attribute")
)
SEGMENTS = Layout(schema.BUFFER_SEGMENTS, ("subgraph", "segment", "role"), ("offset_bytes",), ("size_bytes",))
IO_TENSORS = Layout(
    schema.IO_TENSORS, ("subgraph", "direction", "name"), ("name",), ("dims", "element_type", "scale", "zero_point")
)
OPTIONS = Layout(schema.OPTIONS, ("name",), (), ("value",))
TOTALS = (
    Column("metric", "text", "a field of `run.overview`; between two passes `layers`, `macs` or `memory_bytes`"),
    Column("value_a", "number", "in the first run or pass"),
    Column("value_b", "number", "in the second"),
)

_METRICS = (
    "layers", "macs", "subgraphs", "offloaded_nodes", "arm_nodes", "est_time_us", "est_ddr_traffic_mb", "device_cycles",
    "peak_live_bytes", "net_bin_bytes", "weight_bytes", "float_memory_bytes", "fixed_memory_bytes",
    "inference_memory_bytes", "calibration_frames", "calibration_iterations", "accuracy_percent",
)  # fmt: skip
_ROUNDING_BYTES = 6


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

    @property
    def differs(self) -> bool:
        """Whether anything that both sides give is different. Names of layers and addresses never count."""
        tables = (self.layers, self.io_tensors, self.memrecs, self.buffer_segments)
        return (
            any((table["status"] != "same").any() for table in tables)
            or bool((self.options["status"] == "changed").any())
            or any(differ(row["value_a"], row["value_b"]) for row in rows_of(self.totals))
            or (self.verdicts[0] != self.verdicts[1] and Verdict.UNKNOWN not in self.verdicts)
        )

    def __repr__(self) -> str:
        return f"<Diff {self.names[0]} → {self.names[1]}: {'differs' if self.differs else 'no difference'}>"

    def _repr_html_(self) -> str:
        from tidl_logparse.report.notebook import diff_html

        return diff_html(self)


@dataclass(frozen=True)
class _Side:
    name: str
    verdict: Verdict
    totals: Row
    layers: pd.DataFrame
    io_tensors: list[Row]
    memrecs: list[Row]
    buffer_segments: list[Row] = field(default_factory=list)
    options: list[Row] = field(default_factory=list)


def diff(a: Run, b: Run | None = None) -> Diff:
    """Compare the final state of two runs; or, of one, its float pass with its last fixed-point pass.

    Raises ValueError if one run is given and its log lacks the figures of either pass.
    """
    if b is not None:
        shared = [kind for kind in FINAL_FIRST if all(last_pass(run, run.memrecs, [kind]) for run in (a, b))]
        first, second = (_final_side(run, shared[0] if shared else None) for run in (a, b))
        if a.overview.accuracy_metric != b.overview.accuracy_metric and a.overview.accuracy_metric:
            second.totals["accuracy_percent"] = None
        return _compare(first, second)
    sides = _pass_side(a, "float"), _pass_side(a, "fixed")
    if not (all(side.memrecs for side in sides) or all(side.io_tensors for side in sides)):
        raise ValueError(
            f"{a.overview.name} does not hold the figures of both a float and a fixed-point pass. "
            "An 8-bit or 16-bit compile prints them with debug_level (debugTraceLevel) 2. "
            "To compare two runs, give both."
        )
    return _compare(*sides)


def _final_side(run: Run, memory_kind: str | None) -> _Side:
    overview = run.overview
    totals = {metric: getattr(overview, metric) for metric in _METRICS}
    if overview.calibration_frames_estimated:
        totals["calibration_frames"] = None
    memrecs = last_pass(run, run.memrecs, [memory_kind, *FINAL_FIRST] if memory_kind else FINAL_FIRST)
    io_tensors = final_inputs_and_outputs(run)
    return _Side(
        overview.name, run.verdict, totals, run.layers, io_tensors, memrecs, final_segments(run), _options(run)
    )


def _pass_side(run: Run, kind: str) -> _Side:
    last = {row["subgraph"]: row["pass_id"] for row in rows_of(run.passes) if row["kind"] == kind}
    networks = [run.layers_at(pass_id) for pass_id in last.values()]
    whole = bool(networks) and not any(network.empty for network in networks)
    layers = pd.concat(networks, ignore_index=True) if whole else run.layers.iloc[:0]
    totals = {"layers": len(layers), "macs": layers["macs"].sum()} if whole else {}
    totals["memory_bytes"] = getattr(run.overview, f"{kind}_memory_bytes")
    name = "float pass" if kind == "float" else "last fixed-point pass"
    return _Side(
        name, run.verdict, totals, layers, last_pass(run, run.io_tensors, [kind]), last_pass(run, run.memrecs, [kind])
    )


def _options(run: Run) -> list[Row]:
    """One value per setting. Paths are left out: they differ between any two runs."""
    values = {"soc": run.overview.soc, "release": run.overview.release}
    for row in rows_of(run.options):
        setting, value = row["setting"], row["value"] or ""
        if "list" in setting.lower():
            values.setdefault(setting, ", ".join(split_names(value)))
        elif setting == "debug_level" and row["source"].endswith("qunat_stats_config.txt"):
            continue  # the calibration program's own
        elif "/" not in value and "\\" not in value:
            values.setdefault(setting, value)
    return [{"name": name, "value": value} for name, value in values.items() if value is not None]


def _compare(a: _Side, b: _Side) -> Diff:
    tables = {
        "layers": (LAYERS, _layers),
        "io_tensors": (IO_TENSORS, _io_tensors),
        "memrecs": (MEMRECS, _memrecs),
        "buffer_segments": (SEGMENTS, _segments),
        "options": (OPTIONS, _option_rows),
    }
    has = {name: [len(getattr(side, name)) > 0 for side in (a, b)] for name in tables}
    frames = {name: layout.frame(rows(a, b) if all(has[name]) else ()) for name, (layout, rows) in tables.items()}
    totals = [
        {"metric": metric, "value_a": a.totals.get(metric), "value_b": b.totals.get(metric)}
        for metric in a.totals | b.totals
        if a.totals.get(metric) is not None or b.totals.get(metric) is not None
    ]
    one_sided = tuple(name for name in tables if any(has[name]) != all(has[name]))
    return Diff((a.name, b.name), (a.verdict, b.verdict), make_frame(TOTALS, totals), not_compared=one_sided, **frames)


def _layers(side_a: _Side, side_b: _Side) -> Iterator[Row]:
    a, b = Links(side_a.layers), Links(side_b.layers)
    partner = pair_layers(a, b)
    unnamed = "structure" if a.is_linked and b.is_linked else "number"
    taken = set(partner.values())
    for at, layer in enumerate(a.rows):
        if at not in partner:
            yield LAYERS.row(layer, None)
            continue
        other, sources = b.rows[partner[at]], b.sources[partner[at]]
        expected = [partner.get(source) for source in a.sources[at]]
        # A layer is not rewired because one beside it was added or removed.
        rewired = None not in expected and taken.issuperset(sources) and Counter(expected) != Counter(sources)
        rewired = rewired and None not in (layer["inputs"], other["inputs"])
        row = LAYERS.row(layer, other, LAYERS.changes(layer, other) + ["inputs"] * rewired)
        yield {**row, "matched_by": "name" if layer["name"] and layer["name"] == other["name"] else unnamed}
    yield from (LAYERS.row(None, layer) for at, layer in enumerate(b.rows) if at not in taken)


def _io_tensors(a: _Side, b: _Side) -> Iterator[Row]:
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


def _memrecs(a: _Side, b: _Side) -> Iterator[Row]:
    # Releases number the records differently.
    key = "role" if all(row["role"] for row in a.memrecs + b.memrecs) else "record"
    for first, second in pair_rows(a.memrecs, b.memrecs, lambda row: (row["subgraph"], row[key])):
        changes = MEMRECS.changes(first, second) if first and second else []
        if first and second and "size_bytes" in changes and not (first["exact"] and second["exact"]):
            changes = changes[abs(first["size_bytes"] - second["size_bytes"]) <= _ROUNDING_BYTES :]
        yield MEMRECS.row(first, second, changes)


def _segments(a: _Side, b: _Side) -> Iterator[Row]:
    pairs = pair_rows(a.buffer_segments, b.buffer_segments, lambda row: (row["subgraph"], row["segment"]))
    return (SEGMENTS.row(*pair) for pair in pairs)


def _option_rows(a: _Side, b: _Side) -> Iterator[Row]:
    for first, second in pair_rows(a.options, b.options, lambda row: row["name"]):
        vaguer = first and second and _may_be_one(first["name"], first["value"], second["value"])
        yield OPTIONS.row(first, second, () if vaguer else None)


def _may_be_one(name: str, a: str, b: str) -> bool:
    """Files tell the SoC and the release more or less exactly: `AM68A or AM69A`, `SDK 10.0`, `compiler 10.00.00`."""
    if name == "soc":
        return not set(a.split(" or ")).isdisjoint(b.split(" or "))
    first, second = ([int(number) for number in re.findall(r"\d{1,9}", it)[:2]] for it in (a, b))
    return name == "release" and a.rpartition(" ")[0] != b.rpartition(" ")[0] and first == second
