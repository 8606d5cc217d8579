"""The layer records of net.bin. They hold no names and no MACs."""

import math
import struct
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from tidl_grammars.files.binary import check
from tidl_grammars.files.releases import Layout, Release

ELEMENT_TYPE_COUNT = 11

_TYPES = """
    Data Convolution Pooling ReLU PReLU EltWise InnerProduct SoftMax BatchNorm Bias
    Scale Deconv2D Concat Split Slice Crop Flatten DropOut ArgMax DetectionOutput
    ShuffleChannel Resize RoiPooling OdPostProcessing DepthToSpace Sigmoid Pad ColorConversion OdOutputReformat
    DataConvert Custom BatchReshape Reduce ScatterElements Squeeze Tanh HardSigmoid ELU Reshape ConstData
    Gather Transpose LayerNorm GridSample TopK DeformableConv Tile LogicalOp RMSNormalization LSTM
    GRU RNN GatherND Cast GatherElements Shape Size Attention NonZero GroupQueryAttention
    MatMulNBits RotaryEmbedding Cache MemCopy
"""
_ACTIVATIONS = """
    NoAct RelU PRelU RelU6 Clip Sigmoid Tanh HardSigmoid ELU GELU
    LeakyReLU Asin HardSwish Mish Log Asinh Abs Sin Exp Pow
    Floor Erf Sqrt Acos Atan Sinh Cos Cosh Neg Tan
    Logit Reciprocal SiLU Swish SoftPlus SoftSign Ceil Celu Selu Round Sign
"""
_POOLINGS = {0: "TIDL_MaxPooling", 1: "TIDL_AveragePooling"}
_TYPES_BEFORE_11_2_12, _TYPES_BEFORE_12 = 46, 59
_MOST_INPUTS = 24
_ELTWISE_SUM = 1


class Parameters(NamedTuple):
    """Where a layer's weights and bias lie, as offsets into its net.bin; 0 for what the layer lacks."""

    weights: int
    bias: int
    channel_scales: int
    weight_scale: float | None
    bias_scale: float | None
    """An asymmetric layer holds the two scales that it would have had in the default style."""


@dataclass
class NetLayer:
    """It is filled in step by step: from its record, and then from the memory plan."""

    position: int
    layer_type: str
    inputs: tuple[int, ...]
    activation: str
    number: int = 0
    data_id: int | None = None
    """None for an output layer, which produces nothing."""
    out_shape: tuple[int, ...] = ()
    element_type: int | None = None
    scale: float | None = None
    zero_point: int | None = None
    float_range: tuple[float | None, ...] = ()
    weight_bits: int | None = None
    kernel: tuple[int, ...] = ()
    stride: tuple[int, ...] = ()
    padding: tuple[int, ...] = ()
    """The rows above the input and the columns to its left. Read from release 9.2 on."""
    groups: int | None = None
    fan_in: int | None = None
    """The input channels of a convolution, or the input size of an inner product."""
    parameters: Parameters | None = None
    is_asymmetric: bool = False
    """Whether it has an asymmetric kernel."""
    pooling: str | None = None
    is_sum: bool | None = None
    step: int | None = None
    est_time_us: float | None = None
    memory_space: str | None = None
    ddr_bytes: tuple[int, int] | None = None


def read_layers(records: bytes, release: Release, layout: Layout) -> list[NetLayer]:
    types, activations = _TYPES.split(), _ACTIVATIONS.split()
    if release.number >= (11, 2, 4):
        types[types.index("ArgMax")] = "ArgOp"
    if release.number < (12,):
        del types[_TYPES_BEFORE_11_2_12 if release.number < (11, 2, 12) else _TYPES_BEFORE_12 :]
    if release.number >= (11, 2, 16):
        activations.remove("Clip")
    starts = range(0, len(records), layout.record_size)
    layers = []
    produced: set[int] = set()
    for position, start in enumerate(starts):
        layer = _layer(records[start : start + layout.record_size], position, layout, types, activations)
        check(produced.issuperset(layer.inputs), f"layer {position} reads a tensor that no earlier layer produces")
        if layer.data_id is not None:
            # From 9.0 on, the records are no longer sorted into execution order.
            possible = range(len(starts)) if release.number < (9,) else [position]
            check(layer.data_id in possible and layer.data_id not in produced, f"layer {position} has a wrong data id")
            produced.add(layer.data_id)
        layers.append(layer)
    check(len(produced) < len(layers), "there is no output layer")
    check(any(layer.layer_type == "TIDL_DataLayer" and not layer.inputs for layer in layers), "there is no input layer")
    unused = (number for number in count() if number not in produced)
    for layer in layers:
        layer.number = next(unused) if layer.data_id is None else layer.data_id
    return layers


def _layer(record: bytes, position: int, layout: Layout, types: list[str], activations: list[str]) -> NetLayer:
    def words(offset: int, how_many: int = 1) -> tuple[int, ...]:
        return struct.unpack_from(f"<{how_many}i", record, offset)

    def sound(passed: bool, what: str) -> None:
        check(passed, f"layer {position} has {what}")

    [type_id], [activation], (ins, outs) = words(layout.type), words(layout.activation), words(layout.counts, 2)
    sound(0 <= type_id < len(types) and 0 <= activation < len(activations), "an unknown type or activation")
    kind = types[type_id]
    sound(-1 <= ins <= _MOST_INPUTS and (outs == 1 or (outs, kind) == (-1, "Data")), "a wrong number of tensors")
    inputs = tuple(words(layout.counts + 8 + at * layout.input_step)[0] for at in range(ins))
    layer = NetLayer(position, f"TIDL_{kind}Layer", inputs, f"TIDL_{activations[activation]}")
    if outs == -1:
        return layer
    layer.data_id, layer.element_type = words(layout.tensor, 2)
    [layer.weight_bits], layer.out_shape = words(layout.weight_bits), words(layout.dims, layout.rank)
    sound(1 <= layer.weight_bits <= 32 and 0 <= layer.element_type < ELEMENT_TYPE_COUNT, "an unknown width")
    sound(min(layer.out_shape) >= 1, "a size below 1")
    low, high, layer.scale = map(short_float, struct.unpack_from("<3f", record, layout.tensor + 24))
    layer.float_range, layer.zero_point = (low, high), layout.zero_point and words(layout.zero_point)[0]
    if kind in ("Convolution", "Deconv2D"):
        layer.fan_in, _, layer.groups, width, height, across, down, *_ = figures = words(layout.convolution, 9)
        sound(min(figures) >= 1 and layer.fan_in % layer.groups == 0, "a wrong kernel or wrong groups")
        layer.kernel, layer.stride = (height, width), (down, across)
        if layout.rank == 6:
            left, _, top = words(layout.convolution + 44, 3)
            layer.padding = top, left
    elif kind == "Pooling":
        pooling, width, height, across, down = words(4, 5)
        layer.pooling, layer.kernel, layer.stride = _POOLINGS.get(pooling), (height, width), (down, across)
        if layout.rank == 6:
            top, _, left = words(32, 3)
            layer.padding = top, left
    elif kind == "EltWise":
        layer.is_sum = words(8) == (_ELTWISE_SUM,)
    elif kind == "InnerProduct" and layout.inner_product:
        [layer.fan_in] = words(layout.inner_product)
    layer.is_asymmetric = layout.has_kernel_type and words(layout.type + 4) == (0,)
    layer.parameters = _parameters(record, kind, layout, is_asymmetric=layer.is_asymmetric)
    return layer


def _parameters(record: bytes, kind: str, layout: Layout, *, is_asymmetric: bool) -> Parameters | None:
    """A constant has only weights, and the scale of its tensor."""
    scales_at = {"Convolution": layout.weight_scale, "ConstData": layout.tensor + 32}
    if layout.rank == 6:
        scales_at |= {"InnerProduct": 64, "BatchNorm": 28}
    if kind not in scales_at:
        return None
    weights, bias, *others = struct.unpack_from("<10i", record)
    channel_scales = 0
    if is_asymmetric and kind in ("Convolution", "InnerProduct"):
        channel_scales, bias = others[0], others[4]
    elif kind == "Convolution" and layout.has_kernel_type:
        channel_scales = others[7]
    weight_scale, bias_scale = map(short_float, struct.unpack_from("<2f", record, scales_at[kind]))
    return Parameters(weights, bias, channel_scales, weight_scale, bias_scale)


def short_float(value: float) -> float | None:
    """A 32-bit float with no more digits than it really has; None unless it is finite."""
    return float(f"{value:.9g}") if math.isfinite(value) else None
