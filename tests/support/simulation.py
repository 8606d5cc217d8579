"""Really runs a small network, in float and quantised, with badly scaled layers planted in it."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.support.network import Layer, Network

_BADNESS = 40


def small_network():
    net = Network()
    x = net.conv("stem", net.input("image", 3, 32, 32), 12, stride=2)
    for stage, channels in ((1, 16), (2, 24)):
        x = net.conv(f"stage{stage}/entry", x if stage == 1 else net.pool("pool", x), channels, 1)
        for name in (f"stage{stage}/block1", f"stage{stage}/block2"):
            inner = net.conv(f"{name}/mix", net.conv(f"{name}/reduce", x, channels, 1), channels)
            x = net.sum(f"{name}/add", x, net.conv(f"{name}/project", inner, channels, 1))
    x = net.concat("neck/concat", net.conv("neck/left", x, 16, 1), net.conv("neck/right", x, 16))
    logits = net.conv("logits", head := net.conv("head", x, 24, 1), 10, 1, relu=False)
    scene = net.conv("scene", net.global_pool("global", head), 4, 1, relu=False)
    net.output(logits)
    net.output(scene)
    return net


class Simulation:
    """Of the two planted layers, one was calibrated on an outlier, and one has a channel far larger than the rest."""

    def __init__(self, seed):
        chance = np.random.RandomState(seed)
        self.net = net = small_network()
        self.image = chance.rand(*net.layers[0].shape)
        self.convolutions = [at for at, layer in enumerate(net.layers) if layer.kind == "Convolution"]
        self.weights = {}
        for at in self.convolutions:
            layer = net.layers[at]
            fan_in = net.layers[layer.inputs[0]].shape[0] * layer.kernel**2
            weights = chance.randn(layer.shape[0], fan_in) * np.sqrt(2 / fan_in)
            self.weights[at] = (weights - weights.mean(axis=1, keepdims=True)).reshape(
                layer.shape[0], -1, layer.kernel, layer.kernel
            )
        inner = [at for at in self.convolutions[1:-2] if all(reader in self.weights for reader in net.readers(at))]
        self.planted = outlier, lopsided = [int(at) for at in chance.choice(inner, 2, replace=False)]
        channel = self.run()[lopsided].max(axis=(1, 2)).argmax()
        self.weights[lopsided][channel] *= _BADNESS
        for reader in net.readers(lopsided):
            self.weights[reader][:, channel] /= _BADNESS
        self.exact = self.run()
        self.ranges = {
            at: (min(values.min(), 0), values.max() * (_BADNESS if at == outlier else 1))
            for at, values in self.exact.items()
        }

    def build(self, wide=()):
        """The network as a compile would leave it, with these outputs in 16 bits."""
        net = deepcopy(self.net)
        for at, (low, high) in self.ranges.items():
            layer = net.layers[at]
            layer.element_type = layer.element_type.replace("8", "16" if at in wide else "8")
            layer.weight_bits = 16 if {at, *layer.inputs} & set(wide) else 8
            layer.float_range = (low, high)
            layer.scale = float(f"{np.iinfo(layer.element_type).max / max(-low, high):.7g}")
        return net

    def run(self, build=None):
        """Real values by data id: in float, or as this build computes them."""
        values = {}
        for at, layer in enumerate((build or self.net).layers):
            if layer.shape:
                values[at] = self._compute(layer, [values[source] for source in layer.inputs], bool(build))
                values[at] = _stored(values[at], layer) / layer.scale if build else values[at]
        return values

    def _compute(self, layer, inputs, quantised):
        if layer.kind == "Data":
            return self.image
        if layer.kind == "Concat":
            return np.concatenate(inputs)
        if layer.kind == "EltWise":
            return sum(inputs)
        if layer.kind == "DataConvert":
            return inputs[0]
        if layer.pooling == "Average":
            return inputs[0].mean(axis=(1, 2), keepdims=True)
        if layer.kind == "Pooling":
            return inputs[0].reshape(layer.shape[0], layer.shape[1], 2, layer.shape[2], 2).max(axis=(2, 4))
        weights = self.weights[[own.name for own in self.net.layers].index(layer.name)]
        if quantised:
            step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / (2 ** (layer.weight_bits - 1) - 1)
            weights = np.round(weights / step) * step
        padded = np.pad(inputs[0], [(0, 0), *[(layer.kernel // 2,) * 2] * 2])
        windows = sliding_window_view(padded, (layer.kernel,) * 2, axis=(1, 2))[:, :: layer.stride, :: layer.stride]
        result = np.tensordot(weights, windows, ((1, 2, 3), (0, 3, 4)))
        return np.maximum(result, 0) if layer.activation == "RelU" else result

    def output_sqnr_db(self, wide=()):
        result = self.net.results[0]
        noise = self.run(self.build(wide))[result] - self.exact[result]
        return float(10 * np.log10(np.sum(self.exact[result] ** 2) / np.sum(noise**2)))

    def write_dumps(self, folder, build=None, name="tidl_trace_subgraph_0_{0:04}_0001_0001_00001_{1:05}_{3:05}x{2:05}"):
        folder.mkdir(parents=True, exist_ok=True)
        previous = None
        for at, values in self.run(build).items():
            stem = name.format(at, *values.shape)
            if (build or self.net).layers[at].pooling == "Average":
                # TIDL writes only the first channel of a global pooling, over what the previous dump left.
                values = np.concatenate([values.ravel()[:1], previous.ravel()[1 : values.size]])  # noqa: PLW2901
            previous = values
            if build:
                _stored(values, build.layers[at]).astype(build.layers[at].element_type).tofile(folder / f"{stem}.y")
            else:
                values.astype("<f4").tofile(folder / f"{stem}_float.bin")
        return folder


def with_barrier(build, after):
    """As TIDL leaves it when a list makes it put a DataConvert behind a layer: all later ids shift."""
    net = deepcopy(build)
    for layer in net.layers:
        layer.inputs = tuple(source + (source >= after) for source in layer.inputs)
    source = net.layers[after]
    barrier = Layer("DataConvert", f"{source.name}__0", (after,), source.shape, source.elements, scale=source.scale)
    net.layers.insert(after + 1, replace(barrier, element_type=source.element_type.replace("8", "16")))
    return net


def _stored(values, layer):
    limits = np.iinfo(layer.element_type)
    return np.clip(np.round(values * layer.scale), limits.min, limits.max)
