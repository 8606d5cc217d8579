"""The weights and the biases that net.bin stores."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tidl_grammars.files import net_bin
from tidl_logparse.knowledge.layer_types import BATCH_NORM, CONSTANT, INNER_PRODUCT
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.simulation.folding import Linear
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.kinds.weighted import Weighted
from tidl_logparse.simulation.model import Array

_TYPES = {8: "<i1", 16: "<i2", 32: "<f4"}


class Stored(NamedTuple):
    weights: Array | None
    """The stored numbers, with a row for each output channel. None if they are blanked, as in some published files."""
    scales: Array
    """The weights' one scale, or that of each output channel."""
    bias: Array | None
    """In real values."""
    bias_scale: float | None
    """None for an asymmetric layer."""
    bias_steps: Array | float = 0
    """How far the stored bias may lie from the true one."""


def stored_parameters(network: Network, layers: Mapping[SimulatedLayer, Layer]) -> dict[SimulatedLayer, Stored]:
    """For each layer with weights whose place in net.bin is known."""
    found: dict[SimulatedLayer, Stored] = {}
    for number, files in network.files.items():
        if not files.net_bin:
            continue
        data = memoryview(files.parsed[net_bin.FORMAT].file.read())[files.net_bin.record.start :]
        for simulated, layer in layers.items():
            if layer.subgraph != number or not isinstance(simulated, Weighted):
                continue
            if stored := _read(data, layer, simulated.linear):
                found[simulated] = stored
    return found


def _array(data: memoryview, offset: int, dtype: str, count: int) -> Array | None:
    fits = 0 < offset <= len(data) - count * np.dtype(dtype).itemsize
    return np.frombuffer(data, dtype, count, offset).copy() if fits else None


def _read(data: memoryview, layer: Layer, linear: Linear) -> Stored | None:
    # From 11.2 on, a MatMul takes its weights from a constant layer.
    holder = next((source for source in layer.producers if source.type == CONSTANT), layer)
    record, of_weights = layer.record, holder.record and holder.record.parameters
    is_a_diagonal = layer.type == INNER_PRODUCT and linear.op == "BatchNormalization"
    if not (record and (own := record.parameters) and of_weights and record.weight_bits in _TYPES) or is_a_diagonal:
        return None
    rows, is_float = len(linear.weights), record.weight_bits == 32
    scales = np.array([1 if is_float else of_weights.weight_scale or 0], np.float32)
    bias_scale = None if record.is_asymmetric else 1 if is_float else own.bias_scale
    weights = _array(data, of_weights.weights, _TYPES[record.weight_bits], linear.weights.size)
    if weights is None or not weights.any():
        return Stored(None, scales, None, bias_scale)

    weights = weights.reshape(-1, rows).T if linear.is_by_input or holder is not layer else weights.reshape(rows, -1)
    by_channel = _array(data, own.channel_scales, "<f4", rows) if record.is_asymmetric or linear.is_depthwise else None
    stored = Stored(weights, scales if by_channel is None else by_channel, None, bias_scale)
    if record.is_asymmetric:
        sums = _array(data, own.bias, "<i4" if record.weight_bits == 8 else "<i8", rows)
        return stored if sums is None or by_channel is None else _with_asymmetric_bias(stored, weights, sums, layer)
    bias = _array(data, own.bias, "<f4" if is_float else "<i2", rows)
    # For a BatchNorm with one gain, TIDL still stores a bias for each channel.
    if bias is None or not bias_scale or (rows == 1 and layer.type == BATCH_NORM):
        return stored
    return stored._replace(bias=bias * np.float32(1 / bias_scale), bias_steps=0 if is_float else 1.01 / bias_scale)


def _with_asymmetric_bias(stored: Stored, weights: Array, sums: Array, layer: Layer) -> Stored:
    """That bias is in the accumulator's steps, and also makes up for both zero points."""
    source = next(source for source in layer.producers if source.type != CONSTANT)
    steps = sums + (source.zero_point or 0) * weights.sum(axis=1, dtype=np.int64)
    step = 1 / (stored.scales * (source.scale or 1))
    bias = steps * step - (layer.zero_point or 0) / (layer.scale or 1)
    return stored._replace(bias=bias.astype(np.float32), bias_steps=2 * step + 0.02 / (layer.scale or 1))
