"""Renders a network as the net.bin and io.bin of release 10, for one core."""

import struct

from tests.support.console import ELEMENT_TYPES

STAMPS = {"10.0": 0x20240719, "10.1": 0x20241120}
FIRST_RECORD, RECORD = 176, 1824

_TYPES = {"Data": 0, "Convolution": 1, "Pooling": 2, "EltWise": 5, "InnerProduct": 6, "BatchNorm": 8, "Deconv2D": 11,
          "Concat": 12, "Resize": 21, "DataConvert": 29, "Reshape": 38, "ConstData": 39, "Transpose": 41}  # fmt: skip
_ACTIVATIONS = {"NoAct": 0, "RelU": 1, "Clip": 4, "Sigmoid": 5, "GELU": 9}


def _put(data, offset, form, *values):
    struct.pack_into(f"<{form}", data, offset, *values)


def _record(net, at):
    layer, record = net.layers[at], bytearray(RECORD)
    _put(record, 1560, "2i", _ACTIVATIONS[layer.activation], _TYPES[layer.kind])
    _put(record, 1572, f"{2 + len(layer.inputs)}i", len(layer.inputs) or -1, 1 if layer.shape else -1, *layer.inputs)
    if layer.shape:
        _put(
            record,
            1676,
            "2i16x3fi",
            at,
            ELEMENT_TYPES[layer.element_type],
            *layer.float_range,
            layer.scale,
            layer.zero_point,
        )
        _put(record, 1768, "6i", 1, 1, 1, *layer.shape)
        _put(record, 1808, "i", layer.weight_bits)
    window = (layer.kernel,) * 2 + (layer.stride,) * 2
    if layer.kind in ("Convolution", "Deconv2D"):
        _put(record, 44, "9i", net.layers[layer.inputs[0]].shape[0], layer.shape[0], layer.groups, *window, 1, 1)
    elif layer.kind == "Pooling":
        _put(record, 4, "5i", layer.pooling == "Average", *window)
    return record


def _plan(release, times_us, order, device, on_chip_kb):
    start = 792_736 if release == "10.1" else 64
    plan = bytearray(start + 24_592)
    _put(plan, 0, "3i24x5if", 1000, 224, 32 if device == 4 else 64, on_chip_kb, 0, 32, 3200, 1, 0.6)
    _put(plan, start, f"{len(order)}d", *(times_us[at] / 1000 for at in order))
    _put(plan, start + 12_288, f"{len(order)}i", *order)
    return plan


def _buffers(net, spaces):
    placed = [at for at, layer in enumerate(net.layers) if layer.shape]
    section = bytearray(96 + 88 * len(placed))
    _put(section, 16, "i", len(placed))
    for slot, at in enumerate(placed):
        _put(section, 96 + 88 * slot, "i8xi", at << 4, 2 if at == 0 or spaces[at] == "DDR" else 1)
    return section


def net_bin(
    net, times_us=None, spaces=None, *, release="10.0", order=None, device=4, on_chip_kb=968, weights=64, **header
):
    """`header` may set `planned`, `ranges`, `cores_used` and `bits`."""
    count = len(net.layers)
    times_us = times_us or [10.0 * at * bool(layer.shape) for at, layer in enumerate(net.layers)]
    records = bytearray(FIRST_RECORD) + b"".join(_record(net, at) for at in range(count))
    sections = [records + bytes(-len(records) % 64), bytes(weights)]
    if planned := header.get("planned", True):
        plan = _plan(release, times_us, order or range(count), device, on_chip_kb)
        sections += [plan, _buffers(net, spaces or ["MSMC"] * count)]
    data, size = bytearray().join(sections), header.get("bits", 8) // 8
    _put(data, 0, "I3i8xi", STAMPS[release], device, count, size, size)
    _put(
        data,
        64,
        "i8xi16xi",
        planned * (len(sections[0]) + weights),
        header.get("ranges", True),
        header.get("cores_used", 1),
    )
    for at, section in enumerate(sections):
        _put(data, 112 + 16 * at, "2i", len(section), sum(map(len, sections[:at])))
    return bytes(data)


def io_bin(net):
    inputs = [at for at, layer in enumerate(net.layers) if layer.kind == "Data" and layer.shape]
    data = bytearray(24 + 94_592)
    _put(data, 0, "2i", len(inputs), len(net.results))
    # The number of 32-bit slots before each field's array, in units of that side's slots.
    sides = (
        (inputs, 24, 32, {"w": 4, "h": 5, "c": 6, "ones": (7, 8, 10), "type": 17, "id": 20, "scale": 21, "name": 22}),
        (net.results, 24 + 32 * 604, 128,
         {"w": 0, "h": 1, "c": 4, "ones": (2, 3, 6), "type": 12, "id": 13, "name": 14, "scale": 142}),
    )  # fmt: skip
    for ids, start, slots, field in sides:
        for slot, at in enumerate(ids):
            layer = net.layers[at]
            words = {field[axis]: size for axis, size in zip("chw", layer.shape, strict=True)} | dict.fromkeys(
                field["ones"], 1
            )
            for place, word in (words | {field["type"]: ELEMENT_TYPES[layer.element_type], field["id"]: at}).items():
                _put(data, start + 4 * (place * slots + slot), "i", word)
            _put(data, start + 4 * (field["scale"] * slots + slot), "f", layer.scale)
            _put(data, start + 4 * field["name"] * slots + 512 * slot, "512s", layer.name.encode() + b"\0/private/path")
    return bytes(data)
