"""Networks of our own with seeded weights, for the real TIDL to compile. Frames are smooth random pictures."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Builder:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, shape, seed=0):
        self.shape, self.random = shape, np.random.default_rng(seed)
        self.nodes, self.constants, self.channels = [], [], {"image": shape[1]}

    def constant(self, values, dtype=np.float32):
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def op(self, kind, *inputs, name=None, channels=None, **attributes):
        name = name or f"{kind.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], f"{name}_node", **attributes))
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def weights(self, *shape, fan_in):
        return self.random.normal(0, (2 / fan_in) ** 0.5, shape)

    def conv(self, x, channels, kernel=3, stride=1, groups=1, dilation=1, gains=1, name=None, padding=None):
        per_group = self.channels[x] // groups
        weights = self.weights(channels, per_group, kernel, kernel, fan_in=per_group * kernel**2)
        weights *= np.reshape(gains, (-1, 1, 1, 1))
        parameters = self.constant(weights), self.constant(self.random.normal(0, 0.2, channels) * gains)
        window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "dilations": [dilation] * 2}
        padding = [dilation * (kernel // 2) if padding is None else padding] * 4
        return self.op("Conv", x, *parameters, name=name, channels=channels, group=groups, pads=padding, **window)

    def batch_norm(self, x, name=None):
        count = self.channels[x]
        figures = [self.random.uniform(low, high, count) for low, high in ((0.5, 1.5), (-0.5, 0.5)) * 2]
        return self.op(
            "BatchNormalization", x, *map(self.constant, (figures[0], figures[1], figures[3], figures[2])), name=name
        )

    def relu(self, x, name=None):
        return self.op("Relu", x, name=name)

    def silu(self, x):
        return self.op("Mul", x, self.op("Sigmoid", x))

    def concat(self, *inputs, name=None):
        return self.op("Concat", *inputs, axis=1, name=name, channels=sum(map(self.channels.get, inputs)))

    def pool(self, kind, x, kernel, stride, padding=0):
        more = {"count_include_pad": 1} if kind == "AveragePool" else {}
        return self.op(kind, x, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[padding] * 4, **more)

    def resize(self, x, mode="nearest", ratio=2, name=None):
        if mode == "nearest":
            how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        else:
            how = {"coordinate_transformation_mode": "half_pixel"}
        return self.op("Resize", x, "", self.constant([1, 1, ratio, ratio]), name=name, mode=mode, **how)

    def dense(self, x, inputs, outputs, name=None):
        weights, bias = self.weights(outputs, inputs, fan_in=inputs), self.random.normal(0, 0.2, outputs)
        flat = self.op("Flatten", x, axis=1)
        return self.op("Gemm", flat, self.constant(weights), self.constant(bias), transB=1, name=name)

    def model(self, *outputs, inputs=("image",)):
        ends = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        starts = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self.shape) for name in inputs]
        graph = helper.make_graph(self.nodes, "network", starts, ends, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return onnx.shape_inference.infer_shapes(model)


def frames(shape, count, seed):
    """Blotches of several sizes, normalised as photos usually are."""
    random, (_, channels, height, width) = np.random.default_rng(seed), shape
    pictures = random.normal(0, 0.4, (count, channels, 1, 1))
    for size in (1, 2, 4, 8):
        coarse = random.normal(0, 0.5, (count, channels, -(-height // size), -(-width // size)))
        pictures = pictures + coarse.repeat(size, 2).repeat(size, 3)[:, :, :height, :width]
    contrast = random.uniform(0.6, 1.2, (count, 1, 1, 1))
    return np.clip(pictures * contrast, -2.1, 2.6).astype(np.float32)


def yolo(size=96, width=16):
    """SiLU, residual blocks, a pyramid of poolings, Resize, Concat and two heads."""
    net = Builder((1, 3, size, size), seed=1)

    def unit(x, channels, kernel=3, stride=1):
        return net.silu(net.batch_norm(net.conv(x, channels, kernel, stride)))

    def stage(x, channels):
        left, right = unit(x, channels // 2, 1), unit(x, channels // 2, 1)
        right = net.op("Add", right, unit(unit(right, channels // 2, 1), channels // 2))
        return unit(net.concat(left, right), channels, 1)

    x = stage(unit(unit("image", width, stride=2), 2 * width, stride=2), 2 * width)
    fine = stage(unit(x, 4 * width, stride=2), 4 * width)
    x = unit(stage(unit(fine, 8 * width, stride=2), 8 * width), 4 * width, 1)
    pooled = net.pool("MaxPool", x, 3, 1, 1)
    coarse = unit(net.concat(x, pooled, net.pool("MaxPool", pooled, 3, 1, 1)), 4 * width, 1)
    fine = stage(net.concat(net.resize(coarse), fine), 4 * width)
    coarse = stage(net.concat(unit(fine, 4 * width, stride=2), coarse), 8 * width)
    return net.model(net.conv(fine, 24, 1, name="small_objects"), net.conv(coarse, 24, 1, name="large_objects"))


def mobilenet(size=224):
    """The blocks of a MobileNetV2. As after training, the channels of a depthwise layer differ widely."""
    net = Builder((1, 3, size, size), seed=2)
    x = net.relu(net.conv("image", 32, stride=2))
    for channels, blocks, stride in ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2)):
        for block in range(blocks):
            gains = np.exp(net.random.normal(0, 1, wide := 6 * min(net.channels[x], channels - 8)))
            y = net.relu(net.conv(x, wide, 1, gains=gains))
            y = net.relu(net.conv(y, wide, stride=1 if block else stride, groups=wide, gains=1 / gains))
            y = net.conv(y, channels, 1, gains=0.4 if block else 0.7)
            x = net.op("Add", x, y) if block else y
    return net.model(net.dense(net.op("GlobalAveragePool", net.relu(net.conv(x, 1280, 1))), 1280, 1000, "logits"))


def deep(layers, size=32):
    net = Builder((1, 3, size, size), seed=3)
    x = net.conv("image", 16)
    for _ in range(layers // 3):
        x = net.op("Add", x, net.conv(net.relu(net.conv(x, 16)), 16, 1, gains=0.05))
    return net.model(net.conv(x, 4, 1, name="out"))


def classifier():
    """The sample. Training often leaves a few channels far wider than the rest, and one layer here has two such."""
    net = Builder((1, 3, 16, 16), seed=4)
    x = net.relu(net.conv("image", 8), "stem")
    x = net.relu(net.conv(x, 16, stride=2), "down")
    gains = np.where(np.arange(24) < 2, 24.0, 1.0)
    y = net.relu(net.conv(x, 24, 1, gains=gains), "expand")
    y = net.relu(net.conv(y, 24, groups=24, gains=1 / gains), "depthwise")
    x = net.op("Add", x, net.conv(y, 16, 1, name="project"), name="join")
    x = net.relu(net.conv(net.relu(net.conv(x, 24), "mix"), 32, stride=2), "head")
    return net.model(net.dense(net.op("GlobalAveragePool", x, name="pool"), 32, 10, "logits"))


def boxes_and_scores(*, is_joined):
    """As a detector gives them: boxes in pixels, and scores from 0 to 1."""
    net = Builder((1, 3, 8, 8), seed=3)
    x = net.relu(net.conv("image", 16), "stem")
    x = net.relu(net.conv(x, 16), "body")
    boxes = net.conv(x, 4, 1, gains=60, name="boxes")
    gains = np.where(np.arange(8) < 1, 1.0 if is_joined else 40.0, 1.0)
    hidden = net.relu(net.conv(x, 8, 1, gains=gains), "hidden")
    hidden = net.relu(net.conv(hidden, 8, 1, groups=8, gains=1 / gains), "narrow")
    scores = net.op("Sigmoid", net.conv(hidden, 3, 1), name="scores")
    if not is_joined:
        return net.model(boxes, scores)
    joined = net.concat(boxes, scores, name="joined")
    return net.model(net.op("Reshape", joined, net.constant([1, 7, 64], np.int64), name="detections"))


def normalising(*, groups):
    """The model normalises its own input, before a convolution that pads."""
    net = Builder((1, 3, 8, 8), seed=8)
    x = net.op("Add", "image", net.constant([[[[0.9]], [[-0.4]], [[0.6]]]]))
    x = net.op("Mul", x, net.constant([[[[0.5]], [[1.5]], [[2.0]]]]), name="normalised")
    x = net.relu(net.conv(x, 3, groups=groups), "stem")
    return net.model(net.conv(net.relu(net.conv(x, 8)), 4, name="out"))


def around(middle):
    net = Builder((1, 3, 8, 8), seed=2)
    return net.model(net.conv(middle(net, net.relu(net.conv("image", 4), "stem")), 4, 1, name="out"))


def two_inputs():
    net = Builder((1, 3, 8, 8), seed=5)
    net.channels["depth"] = 3
    x = net.relu(net.op("Add", net.conv("image", 8), net.conv("depth", 8, gains=0.1)))
    return net.model(net.conv(x, 4, name="out"), inputs=("image", "depth"))


def split_by_the_arm():
    """The tensors `before` and `after` are the ends of its two subgraphs."""
    net = Builder((1, 3, 8, 8), seed=6)
    x = net.op("Sin", net.conv(net.relu(net.conv("image", 8)), 6, name="before"), name="after")
    return net.model(net.conv(net.relu(net.conv(x, 8)), 4, name="out"))


def with_a_head():
    """TIDL replaces all behind `fine` and `coarse`, so a few nodes stand for the decoding of boxes."""
    net = Builder((1, 3, 8, 8), seed=7)
    x = net.relu(net.conv("image", 8, stride=2))
    heads = net.conv(x, 7, 1, name="fine"), net.conv(net.relu(net.conv(x, 8, stride=2)), 7, 1, name="coarse")
    flat = [net.op("Reshape", net.op("Sigmoid", head), net.constant([1, 7, -1], np.int64)) for head in heads]
    return net.model(net.op("ReduceMax", net.op("Concat", *flat, axis=2), axes=[1], name="detections"))


def _between_convolutions(middle):
    net = Builder((1, 3, 8, 8), seed=2)
    return net.model(net.conv(middle(net, net.conv("image", 4, gains=1.5, name="stem")), 2, 1, name="out"))


def _transposed(net, x):
    parameters = net.constant(net.weights(4, 4, 4, 4, fan_in=16)), net.constant(net.random.normal(0, 0.2, 4))
    return net.op("ConvTranspose", x, *parameters, kernel_shape=[4, 4], strides=[2, 2], pads=[1] * 4)


def _transposed_with_an_add(net, x):
    weights = net.constant(net.weights(4, 4, 4, 4, fan_in=16))
    wide = net.op("ConvTranspose", x, weights, kernel_shape=[4, 4], strides=[2, 2], pads=[1] * 4)
    return net.op("Add", wide, net.constant(net.random.normal(0, 0.3, (1, 4, 1, 1))))


def gelu(net, x):
    error = net.op("Erf", net.op("Div", x, net.constant(2**0.5)))
    return net.op("Mul", net.op("Mul", x, net.op("Add", error, net.constant(1))), net.constant(0.5))


def _moved(net, x):
    bounds = (net.constant([value], np.int64) for value in (1, 4, 1))
    x = net.op("Transpose", net.op("Slice", x, *bounds, channels=3), perm=[0, 1, 3, 2])
    return net.op("Reshape", x, net.constant([1, 3, 4, 16], np.int64))


def _long_sums(net, x):
    """Thousands of products of one sign meet in each accumulator."""
    weights = net.random.choice([0.001, 0.002, 0.003], (2, 256, 3, 3))
    wide = net.relu(net.conv(x, 256, 1))
    return net.op("Conv", wide, net.constant(weights), kernel_shape=[3, 3], pads=[1] * 4, channels=2)


def _large_shifts(net, x):
    """Each channel needs a shift of its own, and together they cover all that 16 bits need."""
    return net.relu(net.conv(net.conv(x, 16, 1), 16, groups=16, gains=1.5 ** -np.arange(16.0)))


def _pooled(net, x):
    return net.op("GlobalAveragePool", net.resize(net.relu(x), ratio=4))


def _gemm(net, x):
    scores = net.dense(net.op("GlobalAveragePool", net.relu(net.conv(x, 12))), 12, 16)
    return net.op("Reshape", scores, net.constant([1, 1, 4, 4], np.int64), channels=1)


def _dense_rows(net, x):
    rows = net.op("Reshape", x, net.constant([1, 32, 8], np.int64))
    product = net.op("MatMul", rows, net.constant(net.weights(8, 8, fan_in=8)))
    biased = net.op("Add", product, net.constant(net.random.normal(0, 0.3, 8)))
    return net.op("Reshape", biased, net.constant([1, 4, 8, 8], np.int64))


def gemm_rows(net, x):
    rows = net.op("Reshape", x, net.constant([32, 8], np.int64))
    product = net.op(
        "Gemm", rows, net.constant(net.weights(8, 8, fan_in=8)), net.constant(net.random.normal(0, 0.3, 8))
    )
    return net.op("Reshape", product, net.constant([1, 4, 8, 8], np.int64))


def _unscaled_gate(net, x):
    unscaled = net.op("Mul", x, net.constant(np.reshape([4, 2, 1, 0.25], (1, 4, 1, 1))))
    clipped = net.op("Clip", unscaled, net.constant(-3.3), net.constant(3.267))
    return net.op("Mul", x, net.op("HardSigmoid", clipped, alpha=1 / 6, beta=0.5))


def _sliced(net, x):
    positive = net.op(
        "Conv", net.op("Sigmoid", x), net.constant(np.abs(net.weights(4, 4, 1, 1, fan_in=4))), kernel_shape=[1, 1]
    )
    halves = (
        net.op("Slice", positive, *(net.constant([it], np.int64) for it in (at, at + 2, 1)), channels=2)
        for at in (0, 2)
    )
    return net.op("Add", *halves)


def _layer_norm(net, x):
    gain, offset = net.constant(net.random.uniform(0.5, 1.5, 8)), net.constant(net.random.normal(0, 0.3, 8))
    return net.op("LayerNormalization", x, gain, offset, axis=-1)


def _whole_constant(net):
    return net.constant(net.random.normal(0, 1, (1, 4, 8, 8)))


def padded_at_the_end(net, x):
    """As models from TensorFlow pad before a stride."""
    return net.op("Pad", x, net.constant([0, 0, 0, 0, 0, 0, 1, 1], np.int64))


def aligned_corners(net, x, name=None):
    how = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    return net.op("Resize", x, "", net.constant([1, 1, 2, 2]), name=name, **how)


def _transposed_3x3(net, x):
    parameters = net.constant(net.weights(4, 4, 3, 3, fan_in=9)), net.constant(net.random.normal(0, 0.2, 4))
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}
    return net.op("ConvTranspose", x, *parameters, **window)


def _pooled_convolution(net, x):
    scores = net.conv(net.op("GlobalAveragePool", net.relu(net.conv(x, 12))), 16, 1)
    return net.op("Reshape", scores, net.constant([1, 1, 4, 4], np.int64), channels=1)


def _gemm_by_input(net, x):
    flat = net.op("Flatten", net.pool("MaxPool", net.relu(x), 2, 2), axis=1)
    parameters = net.constant(net.weights(64, 16, fan_in=64)), net.constant(net.random.normal(0, 0.2, 16))
    gate = net.op("Sigmoid", net.op("Gemm", flat, *parameters))
    return net.op("Reshape", gate, net.constant([1, 1, 4, 4], np.int64), channels=1)


def _zero_bias(net, x):
    parameters = net.constant(net.weights(4, 4, 3, 3, fan_in=36)), net.constant(np.zeros(4))
    return net.relu(net.op("Conv", x, *parameters, kernel_shape=[3, 3], pads=[1] * 4))


_MIDDLES = {
    "convolution": lambda net, x: net.relu(net.conv(x, 4, stride=2)),
    "long-sums": _long_sums,
    "depthwise": lambda net, x: net.conv(x, 4, groups=4),
    "large-shifts": _large_shifts,
    "unpadded": lambda net, x: net.relu(net.conv(net.relu(x), 4, padding=0)),
    "patches": lambda net, x: net.conv(x, 4, 2, stride=2, padding=0),
    "zero-bias": _zero_bias,
    "pooled-convolution": _pooled_convolution,
    "gemm-by-input": _gemm_by_input,
    "transposed-3x3": _transposed_3x3,
    "grouped": lambda net, x: net.relu(net.conv(x, 4, groups=2, dilation=2)),
    "transposed": _transposed,
    "transposed-add": _transposed_with_an_add,
    "clip": lambda net, x: net.op("Clip", net.conv(x, 4, gains=2), net.constant(0), net.constant(6)),
    "gemm": _gemm,
    "matmul": lambda net, x: net.op("MatMul", x, net.constant(net.weights(8, 8, fan_in=8))),
    "dense-rows": _dense_rows,
    "gemm-rows": gemm_rows,
    "unscaled-gate": _unscaled_gate,
    "sliced": _sliced,
    "attention": lambda net, x: net.op("MatMul", x, net.conv(x, 4)),
    "batch-norm": lambda net, x: net.batch_norm(net.pool("MaxPool", x, 2, 2)),
    "scalar": lambda net, x: net.pool("MaxPool", net.op("Mul", net.pool("MaxPool", x, 2, 2), net.constant(0.3)), 2, 2),
    "add": lambda net, x: net.relu(net.op("Add", x, net.conv(x, 4, gains=0.1))),
    "add-constant": lambda net, x: net.op("Add", x, _whole_constant(net)),
    "sub": lambda net, x: net.op("Sub", x, net.conv(x, 4)),
    "sub-constant": lambda net, x: net.op("Sub", x, _whole_constant(net)),
    "div": lambda net, x: net.op("Div", x, net.op("Add", net.relu(net.conv(x, 4)), net.constant(0.5))),
    "max": lambda net, x: net.op("Max", x, net.conv(x, 4)),
    "mul": lambda net, x: net.op("Mul", x, net.conv(x, 4)),
    "mul-constant": lambda net, x: net.op("Mul", x, _whole_constant(net)),
    "concat": lambda net, x: net.concat(x, net.relu(net.conv(x, 4, gains=0.3))),
    "average": lambda net, x: net.pool("AveragePool", net.pool("AveragePool", x, 3, 1, 1), 2, 2),
    "global-average": lambda net, x: net.op("Mul", x, net.conv(_pooled(net, x), 4, 1)),
    "nearest": lambda net, x: net.resize(net.pool("MaxPool", x, 2, 2)),
    "linear": lambda net, x: net.resize(x, "linear"),
    "moves": _moved,
    "depth-to-space": lambda net, x: net.op("DepthToSpace", x, blocksize=2, channels=1),
    "softmax": lambda net, x: net.op("Softmax", x, axis=-1),
    "layer-norm": _layer_norm,
    "sigmoid": lambda net, x: net.op("Sigmoid", x),
    "silu": lambda net, x: net.silu(x),
    "hard-swish": lambda net, x: net.op("HardSwish", x),
    "hard-sigmoid": lambda net, x: net.op("HardSigmoid", x, alpha=1 / 6, beta=0.5),
    "gelu": gelu,
    "leaky-relu": lambda net, x: net.op("LeakyRelu", x, alpha=0.1),
    "prelu": lambda net, x: net.op("PRelu", x, net.constant(net.random.uniform(0.05, 0.4, (4, 1, 1)))),
    "elu": lambda net, x: net.op("Elu", x),
    "tanh": lambda net, x: net.op("Tanh", x),
}


def tiny_networks():
    """One for each kind of layer, between a convolution named `stem` and one named `out`."""
    return {name: _between_convolutions(middle) for name, middle in _MIDDLES.items()}
