"""A run's single facts and totals: `run.overview`, and a row of a scan's `runs`."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from tidl_logparse import wording
from tidl_logparse.tables.schema import Column, Table, Type


def _is(meaning: str) -> Any:
    return field(default=None, metadata={"meaning": meaning})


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
    soc: str | None = _is("the SoC, or the two that the device id fits")
    release: str | None = _is("the tools' version; else the network compiler's; else the wrapper's SDK setting")
    subgraphs: int | None = _is("the number of TIDL subgraphs")
    offloaded_nodes: int | None = _is("nodes of the model that TIDL runs")
    arm_nodes: int | None = _is("nodes left on the Arm")
    layers: int | None = _is("layers, data layers included")
    macs: int | None = _is("the sum of the layers' `macs`")
    tensor_bits: int | None = _is("the width that the compile was asked for")
    calibration_frames: int | None = _is("calibration frames: as the log shows, else as the options ask")
    calibration_frames_estimated: bool = _is("whether the frames were counted from progress bars")
    calibration_iterations: int | None = _is("calibration iterations, found in the same way")
    est_time_us: float | None = _is("the network compiler's estimate, without nodes on the Arm")
    est_ddr_traffic_mb: float | None = _is("estimated DDR traffic, in TI's megabytes of 1,024,000 bytes")
    device_cycles: float | None = _is("measured cycles: the median inference of each subgraph, summed")
    device_time_us: float | None = _is("the measured cycles at `clock_mhz`; on TDA54, the time that the board prints")
    clock_mhz: float | None = _is("the clock given or assumed for measured cycles")
    peak_macs_per_cycle: int | None = _is("the most MACs per cycle of one core, in 8 bits")
    on_chip_bytes: int | None = _is("the MSMC budget that the compile was given")
    peak_live_bytes: int | None = _is("the largest `live_bytes`")
    assumed_bits: int | None = _is("the width that the user gave for tensors of unknown type")
    net_bin_bytes: int | None = _is("net.bin's size; without that file, an estimate: the end of its last segment")
    weight_bytes: int | None = _is("net.bin's segment of weights")
    float_memory_bytes: int | None = _is("memory records of the float pass (host emulation)")
    fixed_memory_bytes: int | None = _is("memory records of the last fixed-point pass (host emulation)")
    inference_memory_bytes: int | None = _is("memory records of an inference")
    accuracy_metric: str | None = _is("the wrapper's first accuracy figure")
    accuracy_percent: float | None = _is("the value of that figure")
    accuracy_is_float: bool | None = _is("true if the inference offloaded nothing, so the figure is the float model's")
    first_error: str | None = _is("the message of the first finding, if that is an error")
    doubted: str | None = _is("the fields that a self-check doubts, with commas between them")


_TYPES: dict[type, Type] = {str: "text", int: "integer", float: "number", bool: "boolean"}

COLUMNS = tuple(
    Column(own.name, _TYPES[getattr(own.type, "__args__", [own.type])[0]], own.metadata["meaning"])
    for own in fields(Overview)
)
TABLE = Table("runs", "run", "", COLUMNS)


class Figure(NamedTuple):
    label: str
    show: Callable[[float], str] = wording.whole


FIGURES = {
    "layers": Figure("layers"),
    "macs": Figure("MACs", wording.macs),
    "subgraphs": Figure("subgraphs"),
    "offloaded_nodes": Figure("nodes on TIDL"),
    "arm_nodes": Figure("nodes on the Arm"),
    "est_time_us": Figure("estimated time", wording.duration),
    "est_ddr_traffic_mb": Figure("estimated DDR traffic", wording.megabytes),
    "device_cycles": Figure("measured cycles"),
    "peak_live_bytes": Figure("peak of activations", wording.size),
    "net_bin_bytes": Figure("size of net.bin", wording.size),
    "weight_bytes": Figure("size of the weights", wording.size),
    "float_memory_bytes": Figure("float pass (host emulation)", wording.size),
    "fixed_memory_bytes": Figure("fixed pass (host emulation)", wording.size),
    "inference_memory_bytes": Figure("memory of an inference", wording.size),
    "calibration_frames": Figure("calibration frames"),
    "calibration_iterations": Figure("calibration iterations"),
    "accuracy_percent": Figure("accuracy", "{:.2f}".format),
    "memory_bytes": Figure("memory (host emulation)", wording.size),
}
"""The totals that can be compared, as people are shown them. The last belongs to a pass, and not to a run."""
