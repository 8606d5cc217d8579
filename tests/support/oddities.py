"""Layers that TIDL computes in a way of its own, each with the import config that shows it."""

import numpy as np
import onnx

from tests.support.onnx_models import Builder, aligned_corners, gemm_rows, padded_at_the_end

_WIDE = {"numParamBits": 16, "calibrationOption": 128}
_ASYMMETRIC = {"quantizationStyle": 6, "calibrationOption": 0}
_UNCONVERTED = {"addDataConvertToNet": 0, "inElementType": 1, "outElementType": 1, "inQuantFactor": 32.0}


def _shifted(net, x):
    return net.conv(padded_at_the_end(net, x), 4, stride=2, padding=0, name="middle")


def _clipped_product(net, x):
    gated = net.op("Mul", x, net.op("Sigmoid", net.conv(x, 4)))
    return _relu6(net, gated, "middle")


def _even_kernel(net, x):
    weights = net.constant(net.weights(4, 4, 2, 2, fan_in=16))
    return net.op("Conv", x, weights, kernel_shape=[2, 2], pads=[0, 0, 1, 1], name="middle")


def _grouped_deconvolution(net, x):
    weights = net.constant(net.weights(8, 4, 4, 4, fan_in=16))
    return net.op("ConvTranspose", net.conv(x, 8), weights, kernel_shape=[4, 4], strides=[2, 2], pads=[1] * 4, group=2)


def _saturated_mask(net, x):
    weights = net.constant(8 * net.weights(4, 4, 2, 2, fan_in=4))
    return net.op("Sigmoid", net.op("ConvTranspose", x, weights, kernel_shape=[2, 2], strides=[2, 2], pads=[0] * 4))


def _widely_padded(net, x):
    return net.conv(net.op("Pad", x, net.constant([0, 0, 2, 2, 0, 0, 2, 2], np.int64), name="middle"), 4, padding=0)


def _normalised(net, x, offset=0.1):
    return net.op("LayerNormalization", x, net.constant(np.ones(8)), net.constant(np.full(8, offset)), axis=-1)


def _dense_with_a_relu(net, x):
    hidden = net.relu(net.dense(net.conv(x, 1), 64, 16), "middle")
    return net.op("Reshape", hidden, net.constant([1, 1, 4, 4], np.int64), channels=1)


def _norm_before_a_gemm(net, x):
    row = net.op("Flatten", net.op("GlobalAveragePool", net.conv(x, 8)), axis=1)
    parameters = net.constant(net.weights(16, 8, fan_in=8)), net.constant(net.random.normal(0, 0.2, 16))
    scores = net.op("Gemm", _normalised(net, row), *parameters, transB=1)
    return net.op("Reshape", scores, net.constant([1, 1, 4, 4], np.int64), channels=1)


def _padded_max_pool(net, x):
    padded = net.op("Pad", net.conv(x, 4), net.constant([0, 0, 1, 1, 0, 0, 1, 1], np.int64))
    return net.pool("MaxPool", padded, 3, 2)


def _sliced(net, x, start, end, axis=1):
    bounds = (net.constant([value], np.int64) for value in (start, end, axis))
    return net.op("Slice", x, *bounds, channels=end - start if axis == 1 else None)


def _wide_silu(net, x):
    return net.conv(net.silu(net.conv(x, 4, gains=[60, 1, 1, 1])), 4, groups=4, gains=[1 / 60, 1, 1, 1])


def _mean_of_896(net, x):
    return net.op("GlobalAveragePool", _sliced(net, net.resize(x, ratio=4), 0, 28, axis=2), name="middle")


def _small_slope(net, x):
    return net.op("LeakyRelu", net.op("Mul", x, net.constant(-1)), alpha=0.01)


def _boxes_beside_scores(net, x):
    both = net.conv(x, 4, 1, gains=[20, 20, 1, 1], name="middle")
    return net.concat(_sliced(net, both, 0, 2), net.op("Sigmoid", _sliced(net, both, 2, 4)))


def _relu6(net, x, name=None):
    return net.op("Clip", x, net.constant(0), net.constant(6), name=name)


def _clip_before_slices(net, x):
    clipped = _relu6(net, net.conv(x, 4, gains=0.7))
    return net.op("Add", _sliced(net, clipped, 0, 2), _sliced(net, clipped, 2, 4))


def _positive_before_slices(net, x):
    scaled = net.op("Mul", net.pool("MaxPool", x, 3, 1, 1), net.constant(np.reshape([1, 2, 0.5, 1.5], (1, 4, 1, 1))))
    return net.op("Add", _sliced(net, scaled, 0, 2), _sliced(net, scaled, 2, 4))


def _shifted_channels(net, x):
    return net.op("GlobalAveragePool", net.op("Add", x, net.constant(np.reshape([1, 2, 0.5, 1.5], (1, 4, 1, 1)))))


def _softmax_of_a_column(net, x):
    column = net.op("Reshape", net.dense(x, 256, 16), net.constant([1, 1, 16, 1], np.int64), channels=1)
    return net.op("Softmax", column, axis=2)


def _silu_around_a_deconvolution(net, x):
    weights = net.constant(net.weights(4, 4, 2, 2, fan_in=4))
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [0] * 4}
    return net.silu(net.op("ConvTranspose", net.silu(net.conv(x, 4)), weights, **window))


def _clips_by_chance(net, x):
    """A large bias limits the first layer's scale, so that scale follows each correction of the bias."""
    weights, bias = net.constant(net.weights(4, 4, 1, 1, fan_in=4)), net.constant([40, -3, 2, 1])
    return _relu6(net, net.conv(net.op("Conv", _relu6(net, x), weights, bias, kernel_shape=[1, 1]), 4), "middle")


def oddities():
    """By name: what stands between two convolutions, and the config."""
    wide_stem = _ASYMMETRIC | {"outputFeature16bitNamesList": "stem,"}
    old_firmware = _WIDE | {"quantizationStyle": 6, "c7xFirmwareVersion": "10_01_04_00"}
    level_1 = {"calibrationOption": 7, "biasCalibrationIterations": 3}
    by_channel = level_1 | {"calibrationOption": 15}
    return {
        "overflow": (lambda net, x: net.batch_norm(x, "middle"), wide_stem),
        "softmax-channels": (lambda net, x: net.op("Softmax", x, axis=1, name="middle"), {}),
        "softmax-height": (lambda net, x: net.op("Softmax", x, axis=2, name="middle"), {}),
        "weightless": (
            lambda net, x: net.op("Mul", x, net.conv(x, 4), name="middle"),
            {"params16bitNamesList": "middle,"},
        ),
        "stages": (lambda net, x: net.resize(x, "linear", 8, "middle"), _WIDE),
        "shifted": (_shifted, {}),
        "aligned": (lambda net, x: aligned_corners(net, x, "middle"), _WIDE),
        "clipped-product": (_clipped_product, {"calibrationOption": 128}),
        "even-kernel": (_even_kernel, {}),
        "grouped-deconvolution": (_grouped_deconvolution, {}),
        "widely-padded": (_widely_padded, {}),
        "unsigned-norm": (_normalised, {}),
        "signed-norm": (lambda net, x: _normalised(net, net.batch_norm(x), offset=0), {}),
        "norm-before-a-gemm": (_norm_before_a_gemm, {}),
        "saturated-mask": (_saturated_mask, _ASYMMETRIC),
        "dense-relu": (_dense_with_a_relu, {}),
        "padded-max-pool": (_padded_max_pool, {}),
        "same-average": (lambda net, x: net.op("AveragePool", x, kernel_shape=[3, 3], auto_pad="SAME_UPPER"), {}),
        "old-hard-sigmoid": (lambda net, x: net.op("HardSigmoid", x, alpha=1 / 6, beta=0.5), old_firmware),
        "gemm-on-tda4vm": (gemm_rows, {"deviceName": 0}),
        "wide-silu": (_wide_silu, _WIDE),
        "shrunk-ranges": (_wide_silu, level_1),
        "mean-of-896": (_mean_of_896, {}),
        "small-slope": (_small_slope, {}),
        "boxes-beside-scores": (_boxes_beside_scores, _ASYMMETRIC),
        "clip-before-slices": (_clip_before_slices, {}),
        "positive-before-slices": (_positive_before_slices, {}),
        "shifted-channels": (_shifted_channels, {}),
        "softmax-of-a-column": (_softmax_of_a_column, {}),
        "clip-by-channel": (lambda net, x: _relu6(net, net.conv(x, 4, groups=4, gains=3)), by_channel),
        "silu-without-a-name": (_silu_around_a_deconvolution, _UNCONVERTED),
        "clips-by-chance": (_clips_by_chance, level_1),
        "clips-in-16-bits": (_clips_by_chance, {"numParamBits": 16}),
    }


def endings():
    """By name: a whole model with an unusual last layer, and the config."""
    sigmoid = _ending_in(lambda net, x: net.op("Sigmoid", net.conv(x, 4, gains=8), name="out"))
    concat = _ending_in(lambda net, x: net.concat(net.conv(x, 2), net.conv(x, 2), name="out"))
    return {
        "unconverted-sigmoid": (sigmoid, _UNCONVERTED | _ASYMMETRIC),
        "unconverted-concat": (concat, _UNCONVERTED | _ASYMMETRIC),
        "symmetric-concat": (concat, _UNCONVERTED),
        "last-softmax": (_ending_in(lambda net, x: net.op("Softmax", net.dense(x, 256, 17), name="out")), _WIDE),
        "arg-max": (_ending_in(lambda net, x: net.op("ArgMax", net.conv(x, 5, name="scores"), axis=1, name="out")), {}),
    }


def _ending_in(end):
    net = Builder((1, 3, 8, 8), seed=2)
    model = net.model(end(net, net.relu(net.conv("image", 4, gains=0.3))))
    model.graph.output[0].ClearField("type")
    return onnx.shape_inference.infer_shapes(model)
