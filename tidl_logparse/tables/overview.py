"""A run's single facts and totals: `run.overview`, and a row of a scan's `runs`."""

from dataclasses import dataclass, field, fields
from typing import Any

from tidl_logparse.tables.schema import Column, Type


def _is(meaning: str) -> Any:
    return field(default=None, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Overview:
    """None stands for what the input does not say. A total is given only if none of its parts is missing."""

    name: str = _is("the path that was read")
    net_file: str | None = _is("the name of net.bin, where a log or a file's name gives it")
    verdict: str = _is("as `run.verdict`")
    verdict_reason: str = _is("the rule that decided it")
    verdict_source: str | None = _is("the file with the deciding line")
    verdict_line: int | None = _is("that line")
    cause: str | None = _is("the code of the finding that explains a verdict other than `compiled`, or a board's error")
    soc: str | None = _is("the SoC, or the two that the device id fits")
    release: str | None = _is("the tools' version; else the network compiler's; else the wrapper's SDK setting")
    subgraphs: int | None = _is("TIDL subgraphs")
    offloaded_nodes: int | None = _is("nodes of the model that TIDL runs")
    arm_nodes: int | None = _is("nodes left on the Arm")
    layers: int | None = _is("layers, data layers included")
    macs: int | None = _is("the sum of the layers' `macs`")
    tensor_bits: int | None = _is("the width asked for")
    calibration_frames: int | None = _is("frames in the log, else in the options")
    calibration_frames_estimated: bool = _is("whether they were counted from progress bars")
    calibration_iterations: int | None = _is("iterations in the log, else in the options")
    est_time_us: float | None = _is("the network compiler's estimate, without nodes on the Arm")
    est_ddr_traffic_mb: float | None = _is("estimated DDR traffic, in TI's megabytes of 1,024,000 bytes")
    device_cycles: float | None = _is("measured cycles: the median inference of each subgraph, summed")
    device_time_us: float | None = _is("those cycles at `clock_mhz`")
    clock_mhz: float | None = _is("the clock given or assumed for measured cycles")
    peak_macs_per_cycle: int | None = _is("of one core, in 8 bits")
    on_chip_bytes: int | None = _is("the MSMC budget that the compile was given")
    peak_live_bytes: int | None = _is("the largest `live_bytes`")
    assumed_bits: int | None = _is("the width that the user gave for tensors of unknown type")
    net_bin_bytes: int | None = _is("an estimate of net.bin's size: the end of its last segment")
    weight_bytes: int | None = _is("net.bin's segment of weights")
    float_memory_bytes: int | None = _is("memory records of the float pass (host emulation)")
    fixed_memory_bytes: int | None = _is("memory records of the last fixed-point pass (host emulation)")
    inference_memory_bytes: int | None = _is("memory records of an inference")
    accuracy_metric: str | None = _is("the wrapper's first accuracy figure")
    accuracy_percent: float | None = _is("its value")


_TYPES: dict[type, Type] = {str: "text", int: "integer", float: "number", bool: "boolean"}

COLUMNS = tuple(
    Column(it.name, _TYPES[getattr(it.type, "__args__", [it.type])[0]], it.metadata["meaning"])
    for it in fields(Overview)
)
