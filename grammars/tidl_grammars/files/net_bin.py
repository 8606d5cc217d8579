"""net.bin, the compiled subgraph: a header, a record per layer, the weights, and the memory plan.

The weights are not read here. There is no checksum, so every count and offset is checked before it is used.
"""

import re
from dataclasses import dataclass, field

from tidl_grammars.files import net_plan
from tidl_grammars.files.binary import MERGED_MARK, Bytes, CutShortError, FailedCheckError, check
from tidl_grammars.files.format import BinaryFormat, DamagedFileError
from tidl_grammars.files.net_layers import NetLayer, read_layers
from tidl_grammars.files.releases import Layout, Release, with_stamp
from tidl_grammars.records import Option

HEAD_BYTES = 12

_DATE = re.compile(r"20[123]\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_MOST_LAYERS = 1536
_MOST_SUBGRAPHS = 64
_MOST_ZEROS_AFTER_BUFFERS = 256
_WEIGHTS, _PLAN, _BUFFERS = 1, 2, 3
_OLD_HEADERS = {"8.2": (68, 0, 0, 80), "8.6": (68, 0, 88, 136), "9.0": (72, 92, 96, 160)}
"""Where the flag for ranges, the cores used, the table of sections and the first record lie; 0 if absent."""


@dataclass
class NetBin:
    """One subgraph. A file that fails a check of its header or its records gives only its stamp and its size."""

    stamp: int
    size_bytes: int
    layers: list[NetLayer] = field(default_factory=list)
    start: int = 0
    """Where it lies in a file that holds several subgraphs."""
    has_plan: bool = False
    has_ranges: bool = False
    is_float: bool = False
    tensor_bits: int | None = None
    quantization_style: int | None = None
    calibration_option: int | None = None
    calibration_iterations: int | None = None
    device: int | None = None
    cores: int | None = None
    """That the SoC's tools are built for."""
    cores_used: int = 1
    clock_mhz: int = 0
    """That the times assume."""
    weight_bytes: int | None = None
    options: list[Option] = field(default_factory=list)
    is_cut_short: bool = False
    failed_checks: list[str] = field(default_factory=list)


def has_stamp(head: bytes) -> bool:
    return b"\0" in head and bool(_DATE.fullmatch(head[:4][::-1].hex()))


def _parse(data: Bytes) -> list[object]:
    if not has_stamp(head := data.read(0, min(data.size, HEAD_BYTES))):
        return []
    nets = [_net(part) for part in (_merged_parts(data) if head[4:8] == MERGED_MARK else [data])]
    return [*nets, *nets[0].options]


def _merged_parts(data: Bytes) -> list[Bytes]:
    """The entries' own offsets are not cumulative, so only their sizes are used."""
    try:
        count = data.word(8)
        check(1 <= count <= _MOST_SUBGRAPHS, "the number of subgraphs is absurd")
        sizes, start = data.unpack("4xi8x" * count, HEAD_BYTES), HEAD_BYTES + 16 * count
        check(min(sizes) >= 4 and start + sum(sizes) == data.size, "its subgraphs' sizes do not add up to its length")
    except FailedCheckError as error:
        raise DamagedFileError(str(error)) from error
    return [data.part(start + sum(sizes[:at]), size) for at, size in enumerate(sizes)]


def _net(data: Bytes) -> NetBin:
    [stamp] = data.unpack("I", 0)
    if (release := with_stamp(stamp)) is None:
        return NetBin(stamp, data.size)
    failures = []
    for layout in release.layouts:
        try:
            return _read(data, release, layout)
        except FailedCheckError as error:
            failures.append(error)
    is_cut_short = any(isinstance(failure, CutShortError) for failure in failures[:1])
    return NetBin(stamp, data.size, is_cut_short=is_cut_short, failed_checks=[*map(str, failures[:1])])


def _read(data: Bytes, release: Release, layout: Layout) -> NetBin:
    stamp, device, count, weight_size, _, _, activation_size = data.unpack("I6i", 0)
    check(
        2 <= count <= _MOST_LAYERS and weight_size in (1, 2, 4), "the number of layers or the weights' size is absurd"
    )
    net, plan_offset = NetBin(stamp, data.size, start=data.start, is_float=weight_size == 4), data.word(64)
    net.quantization_style, net.calibration_option, net.calibration_iterations = map(data.word, (32, 36, 60))
    if layout.header == "10.1":
        net.cores = 4 if data.word(108) else 2 if data.word(100) else 1
        table = 112 if net.cores == 4 else 104
        ranges, cores_used, first = 72 + 4 * net.cores, 92 + 4 * net.cores, table + layout.records_after_table
    else:
        ranges, cores_used, table, first = _OLD_HEADERS[layout.header]
    net.has_ranges, net.has_plan = data.word(ranges) == 1, plan_offset != 0
    net.cores_used = max(data.word(cores_used), 1) if cores_used else 1
    sections = _sections(data, layout, table, first + count * layout.record_size, plan_offset, count)
    net.layers = read_layers(data.read(first, count * layout.record_size), release, layout)
    net.weight_bytes = sections[_WEIGHTS].size
    if activation_size in (1, 2, 4):
        net.tensor_bits = 8 * max(activation_size, weight_size)
        net.options.append(Option("tensor_bits", str(8 * activation_size)))
    if net.has_plan:
        net.device = device & 0xFF
        _add_plan(net, sections, layout)
        if net.cores_used == 1 and _ends_in_zeros(sections[-1], layout):
            net.failed_checks.append("its end is all zeros, as after a copy that did not finish")
    return net


def _sections(data: Bytes, layout: Layout, table: int, records_end: int, plan_offset: int, count: int) -> list[Bytes]:
    """The header with the records, the weights, the plan and, from 9.0 on, the buffers."""
    weights_offset = -(-records_end // 64) * 64
    if layout.header == "8.2":
        plan_size = net_plan.FLOW_START + net_plan.FLOW_BLOCK * count if plan_offset else 0
        end = plan_offset or max(data.size, weights_offset)
        places = [(0, weights_offset), (weights_offset, end - weights_offset), (plan_offset, plan_size)]
        check(not plan_offset or data.size <= plan_offset + plan_size, "its length does not fit its plan")
    else:
        entries = (data.unpack("2I", table + 16 * at + 8) for at in range(3 if layout.header == "8.6" else 4))
        places = [(offset, size) for size, offset in entries]
        check(places[0] == (0, weights_offset), "its first section does not end with its layers")
        check(plan_offset in (0, places[_PLAN][0]), "its plan is not where its header says")
    return [data.part(offset, size) for offset, size in places]


def _ends_in_zeros(last_section: Bytes, layout: Layout) -> bool:
    """Real files end in 27 zeros after a list of buffers, and inside the last flow block. Other ends are not known."""
    if not (layout.has_buffer_list or layout.flow_space):
        return False
    count = min(net_plan.FLOW_BLOCK if layout.flow_space else _MOST_ZEROS_AFTER_BUFFERS, last_section.size)
    return count > 0 and not any(last_section.read(last_section.size - count, count))


def _add_plan(net: NetBin, sections: list[Bytes], layout: Layout) -> None:
    """A part of the plan that fails its check is left out. The plan of several cores has a layout that is not known."""
    plan, buffers = sections[_PLAN], next(iter(sections[_BUFFERS:]), None)
    try:
        net.options += net_plan.read_assumptions(plan, layout)
        net.clock_mhz = plan.word(0)
        if net.cores_used == 1:
            net_plan.add_times(net.layers, plan, layout)
    except FailedCheckError as error:
        net.failed_checks.append(f"{error}, so the times are left out")
    try:
        if net.cores_used == 1:
            net_plan.add_placement(net.layers, plan, buffers, layout)
    except FailedCheckError as error:
        net.failed_checks.append(f"{error}, so the memory spaces are left out")


FORMAT = BinaryFormat("net.bin", r"tidl_net(?!.*\.bin.).*\.bin$", _parse)
