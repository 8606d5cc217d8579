"""A run's single facts and totals: `run.overview`, and a row of a scan's `runs`."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from tidl_logparse import wording
from tidl_logparse.tables.schema import Column, Table, Type


def _is(meaning: str, label: str | None = None, show: Callable[[Any], str] = wording.cell, **more: Any) -> Any:
    """The arguments are those of a Column."""
    return field(default=None, metadata={"meaning": meaning, "label": label, "show": show, **more})


def _total(meaning: str, label: str, show: Callable[[Any], str] = wording.whole, short_label: str | None = None) -> Any:
    return _is(meaning, label, show, compared=True, short_label=short_label)


@dataclass(frozen=True, kw_only=True)
class Overview:
    """None stands for what the input does not say. A total is given only if none of its parts is missing."""

    name: str = _is("the path that was read")
    net_file: str | None = _is("the name of net.bin, where a log or a file's name gives it")
    verdict: str = _is("as `run.verdict`")
    verdict_reason: str = _is("the rule that decided the verdict")
    verdict_source: str | None = _is("the file with the deciding line")
    verdict_line: int | None = _is("the number of that line")
    cause: str | None = _is("the code of the finding that explains a verdict other than `compiled`, or a board's error")
    soc: str | None = _is("the SoC, or the two that the device id fits", "SoC")
    release: str | None = _is("the tools' version; else the network compiler's; else the wrapper's SDK setting")
    subgraphs: int | None = _total("the number of TIDL subgraphs", "subgraphs")
    offloaded_nodes: int | None = _total("nodes of the model that TIDL runs", "nodes on TIDL")
    arm_nodes: int | None = _total("nodes left on the Arm", "nodes on the Arm", short_label="on Arm")
    layers: int | None = _total("layers, data layers included", "layers")
    macs: int | None = _total("the sum of the layers' `macs`", "MACs", wording.macs)
    tensor_bits: int | None = _is("the width of the whole build; 8 for a build with 16-bit lists", short_label="bits")
    calibration_frames: int | None = _total(
        "calibration frames: as the log shows, else as the options ask", "calibration frames"
    )
    calibration_frames_estimated: bool = _is("whether the frames were counted from progress bars")
    calibration_iterations: int | None = _total(
        "calibration iterations, found in the same way", "calibration iterations"
    )
    est_time_us: float | None = _total(
        "the network compiler's estimate, without nodes on the Arm", "estimated time", wording.duration, "estimate"
    )
    est_ddr_traffic_mb: float | None = _total(
        "estimated DDR traffic, in TI's megabytes of 1,024,000 bytes", "estimated DDR traffic", wording.megabytes, "DDR"
    )
    device_cycles: float | None = _total(
        "measured cycles: the median inference of each subgraph, summed", "measured cycles"
    )
    device_time_us: float | None = _is(
        "the time of the Arm's timer if the log prints it; else the measured cycles at `clock_mhz`",
        "measured time",
        wording.duration,
    )
    clock_mhz: float | None = _is("the clock given or assumed for measured cycles")
    peak_macs_per_cycle: int | None = _is("the most MACs per cycle of one core, in 8 bits")
    on_chip_bytes: int | None = _is("the MSMC budget that the compile was given")
    peak_live_bytes: int | None = _total("the largest `live_bytes`", "peak of activations", wording.size)
    assumed_bits: int | None = _is("the width that the user gave for tensors of unknown type")
    net_bin_bytes: int | None = _total(
        "net.bin's size; without that file, an estimate: the end of its last segment", "size of net.bin", wording.size
    )
    weight_bytes: int | None = _total("net.bin's segment of weights", "size of the weights", wording.size)
    float_memory_bytes: int | None = _total(
        "memory records of the float pass (host emulation)", "float pass (host emulation)", wording.size
    )
    fixed_memory_bytes: int | None = _total(
        "memory records of the last fixed-point pass (host emulation)", "fixed pass (host emulation)", wording.size
    )
    inference_memory_bytes: int | None = _total(
        "memory records of an inference", "memory of an inference", wording.size
    )
    accuracy_metric: str | None = _is("the wrapper's first accuracy figure")
    accuracy_percent: float | None = _total("the value of that figure", "accuracy", "{:.2f}".format)
    accuracy_is_float: bool | None = _is("true if the inference offloaded nothing, so the figure is the float model's")
    first_error: str | None = _is("the message of the first finding, if that is an error")
    doubted: str | None = _is("the fields that a self-check doubts, with commas between them")


_TYPES: dict[type, Type] = {str: "text", int: "integer", float: "number", bool: "boolean"}

COLUMNS = tuple(
    Column(entry.name, _TYPES[getattr(entry.type, "__args__", [entry.type])[0]], **entry.metadata)
    for entry in fields(Overview)
)
RUNS = Table("runs", "run", "", COLUMNS)
