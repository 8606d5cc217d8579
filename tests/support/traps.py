"""For each trap, a tiny model that has it and one with its cure."""

import numpy as np
from onnx import helper

from tests.support.onnx_models import Builder, aligned_corners, padded_at_the_end


def _model(middle, size=8):
    net = Builder((1, 3, size, size), seed=2)
    return net.model(middle(net, net.conv("image", 4, name="stem")))


def _pool(net, x, side):
    return net.op("MaxPool", x, kernel_shape=[side] * 2, pads=[side // 2] * 4)


def _slice(net, x, axes):
    bounds = ([1] * len(axes), [5] * len(axes), axes)
    return net.op("Slice", x, *(net.constant(values, np.int64) for values in bounds))


def _ramp(net):
    return net.constant(np.linspace(0, 3, 256).reshape(1, 4, 8, 8))


def _boxes(net, x):
    return net.op("Mul", net.conv(x, 4, 1), net.constant(256))


def _scores(net, x):
    return net.op("Sigmoid", net.conv(x, 2, 1))


def _channels_last(net, x):
    return net.op("Transpose", x, perm=[0, 2, 3, 1])


def _normalised(groups, kernel):
    net = Builder((1, 3, 8, 8), seed=2)
    x = net.op("Add", "image", net.constant([[[[2.0]], [[-1.0]], [[1.5]]]]))
    return net.model(net.conv(x, 3, kernel, groups=groups))


def _apart():
    net = Builder((1, 3, 8, 8), seed=2)
    x = net.conv("image", 4)
    return net.model(_boxes(net, x), _scores(net, x))


def _stated_twice():
    model = _model(lambda net, x: net.conv(x, 2))
    model.graph.value_info.extend([helper.make_tensor_value_info("stem", 1, [1, 4, 8, 8])] * 2)
    return model


def _halved(net, x):
    return net.op("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])


def traps():
    return {
        "large-max-pool": (
            _model(lambda net, x: _pool(net, x, 5)),
            _model(lambda net, x: _pool(net, _pool(net, x, 3), 3)),
        ),
        "softmax-over-channels": (
            _model(lambda net, x: net.op("Softmax", x, axis=1)),
            _model(lambda net, x: net.op("Softmax", _channels_last(net, x), axis=3)),
        ),
        "constant-first": (
            _model(lambda net, x: net.op("Sub", _ramp(net), x, channels=4)),
            _model(lambda net, x: net.op("Add", net.op("Neg", x), _ramp(net))),
        ),
        "boxes-with-scores": (_model(lambda net, x: net.concat(_boxes(net, x), _scores(net, x))), _apart()),
        "large-global-pool": (
            _model(lambda net, x: net.op("GlobalAveragePool", x), 64),
            _model(lambda net, x: net.op("GlobalAveragePool", _halved(net, x)), 64),
        ),
        "mean-over-the-image": (
            _model(lambda net, x: net.op("ReduceMean", x, axes=[2, 3])),
            _model(lambda net, x: net.op("GlobalAveragePool", x)),
        ),
        "slice-over-two-axes": (
            _model(lambda net, x: _slice(net, x, [2, 3])),
            _model(lambda net, x: _slice(net, _slice(net, x, [2]), [3])),
        ),
        "harmful-fold": (_normalised(3, 3), _normalised(1, 1)),
        "shifted-window": (
            _model(lambda net, x: net.conv(padded_at_the_end(net, x), 4, stride=2, padding=0)),
            _model(lambda net, x: net.conv(x, 4, stride=2)),
        ),
        "aligned-corners": (_model(aligned_corners), _model(lambda net, x: net.resize(x, "linear"))),
        "shape-stated-twice": (_stated_twice(), _model(lambda net, x: net.conv(x, 2))),
        "unknown-operator": (_model(lambda net, x: net.op("Softplus", x)), _model(lambda net, x: net.relu(x))),
    }
