"""The memory plan in net.bin: the network compiler's assumptions, its time for each layer, and each output's place."""

import struct
from collections.abc import Iterator, Sequence

from tidl_grammars.files.binary import Bytes, FailedCheckError, check
from tidl_grammars.files.net_layers import NetLayer
from tidl_grammars.files.releases import Layout
from tidl_grammars.records import Option

FLOW_START = 536_720
FLOW_BLOCK = 4776

_SPACES = {0: "L2", 1: "MSMC", 2: "DDR", 3: "DDR"}
_TIMES_FROM_THE_END = range(24_584, 24_648)
_BUFFER_BYTES = 88
_MOST_BUFFERS = 100_000
_LONGEST_MS = 1e9


def read_assumptions(plan: Bytes, layout: Layout) -> list[Option]:
    """Under the names that the perf-sim config gives them."""
    mhz, l2_kb, panel = plan.unpack("3i", 0)
    check(100 <= mhz <= 5000 and panel in (16, 32, 64, 128, 256), "the clock or the matrix unit's width is absurd")
    l3_kb, _, bus_bits, ddr_mhz, ports, efficiency = plan.unpack("5if", layout.l3)
    figures = {
        "CPUFREQ_MHZ": mhz, "L2MEMSIZE_KB": l2_kb, "MATPANELSIZE": panel, "MSMCSIZE_KB": l3_kb,
        "BUSWIDTH_DDR": bus_bits, "DDRFREQ_MHZ": ddr_mhz, "NUMEMIF_PORTS": ports, "DDR_EFFICIENCY": f"{efficiency:.2f}",
    }  # fmt: skip
    return [Option(name, str(value)) for name, value in figures.items()]


def add_times(layers: list[NetLayer], plan: Bytes, layout: Layout) -> None:
    """The times are in milliseconds, and in execution order."""
    count = len(layers)
    starts = [layout.times] if layout.times else [plan.size - back for back in _TIMES_FROM_THE_END]
    orders: dict[int, Sequence[int]] = {}
    for start in starts:
        if start % 8 != 0:
            continue
        if layout.order_after_times:
            orders[start] = plan.unpack(f"{count}i", start + layout.order_after_times)
        else:
            orders[start] = range(count)
    sound = [(start, order) for start, order in orders.items() if sorted(order) == list(range(count))]
    check(len(sound) == 1, "the execution order does not hold each layer once")
    [(start, order)] = sound
    times = plan.unpack(f"{count}d", start)
    check(any(times) and all(0 <= time < _LONGEST_MS for time in times), "the times are all 0, or absurd")
    for step, (position, time) in enumerate(zip(order, times, strict=True)):
        layers[position].step = step
        layers[position].est_time_us = round(time * 1000, 3)


def add_placement(layers: list[NetLayer], plan: Bytes, buffers: Bytes | None, layout: Layout) -> None:
    traffic = {}
    if layout.flow_space:
        blocks = {layer.position: plan.part(FLOW_START + layer.position * FLOW_BLOCK, FLOW_BLOCK) for layer in layers}
        spaces = {layer.data_id: blocks[layer.position].word(layout.flow_space) for layer in layers}
        traffic = {position: block.unpack("2d", 624) for position, block in blocks.items()}
        check(all(0 <= kib < 1 << 40 for both in traffic.values() for kib in both), "the DDR traffic is absurd")
    elif layout.has_buffer_list and buffers:
        spaces = dict(reversed(list(_buffer_spaces(buffers))))
    else:
        return
    for layer in layers:
        valid_spaces = [2] if layer.layer_type == "TIDL_DataLayer" else _SPACES
        if layer.data_id is not None and spaces.get(layer.data_id) not in valid_spaces:
            raise FailedCheckError(f"the output of layer {layer.number} has no valid place")
    for layer in layers:
        layer.memory_space = None if layer.data_id is None else _SPACES[spaces[layer.data_id]]
        if layer.position in traffic:
            read_kib, written_kib = traffic[layer.position]
            layer.ddr_bytes = round(read_kib * 1024), round(written_kib * 1024)


def _buffer_spaces(section: Bytes) -> Iterator[tuple[int | None, int]]:
    count = section.word(16)
    check(0 <= count <= _MOST_BUFFERS, "the number of buffers is absurd")
    entries = section.read(96 + section.word(36), count * _BUFFER_BYTES)
    for identity, space, kind in struct.iter_unpack("<I8xi24xi44x", entries):
        if kind == 0:
            yield identity >> 4 & 0xFFFF, space
