"""Describes a network, for the writers to render."""

from dataclasses import dataclass, field
from math import prod


@dataclass
class Layer:
    kind: str
    name: str
    inputs: tuple
    shape: tuple
    """Channels, height and width; None for an output layer."""
    macs: int = 0
    kernel: int = 0
    stride: int = 1
    groups: int = 1
    activation: str = "NoAct"
    pooling: str = ""
    element_type: str = "uint8"
    weight_bits: int = 8
    scale: float = 1.0
    zero_point: int = 0
    float_range: tuple = (0.0, 255.0)

    @property
    def elements(self):
        return prod(self.shape) if self.shape else 0

    @property
    def bytes(self):
        return self.elements * {"8": 1, "6": 2, "2": 4}[self.element_type[-1]]


@dataclass
class Network:
    """Each method adds a layer and returns its data id, which is also its position."""

    layers: list = field(default_factory=list)

    def add(self, kind, name, inputs, shape, macs=None, **details):
        self.layers.append(
            Layer(kind, name, tuple(inputs), shape, prod(shape or [0]) if macs is None else macs, **details)
        )
        return len(self.layers) - 1

    def input(self, name, *shape):
        return self.add("Data", name, (), shape, 0)

    def output(self, source):
        return self.add("Data", self.layers[source].name, [source], None)

    def conv(self, name, source, channels, kernel=3, stride=1, relu=True):
        c, h, w = self.layers[source].shape
        shape = (channels, -(-h // stride), -(-w // stride))
        details = {"activation": "RelU" if relu else "NoAct", "element_type": "uint8" if relu else "int8"}
        return self.add(
            "Convolution", name, [source], shape, prod(shape) * c * kernel**2, kernel=kernel, stride=stride, **details
        )

    def pool(self, name, source, pooling="Max"):
        c, h, w = self.layers[source].shape
        return self.add("Pooling", name, [source], (c, h // 2, w // 2), c * h * w, kernel=2, stride=2, pooling=pooling)

    def global_pool(self, name, source):
        return self.add("Pooling", name, [source], (self.layers[source].shape[0], 1, 1), pooling="Average")

    def resize(self, name, source):
        c, h, w = self.layers[source].shape
        return self.add("Resize", name, [source], (c, 2 * h, 2 * w))

    def concat(self, name, *sources):
        shapes = [self.layers[source].shape for source in sources]
        return self.add("Concat", name, sources, (sum(shape[0] for shape in shapes), *shapes[0][1:]))

    def sum(self, name, *sources):
        return self.add("EltWise", name, sources, self.layers[sources[0]].shape)

    def readers(self, data_id):
        return [at for at, layer in enumerate(self.layers) if data_id in layer.inputs]

    @property
    def macs(self):
        return sum(layer.macs for layer in self.layers)

    @property
    def results(self):
        return [layer.inputs[0] for layer in self.layers if layer.shape is None]


def chain(*names, source="in"):
    """One convolution after another."""
    net = Network()
    x = net.input(source, 4, 8, 8)
    for name in names:
        x = net.conv(name, x, 4)
    net.output(x)
    return net


def branching():
    net = Network()
    stem = net.conv("stem", net.input("in", 3, 8, 8), 4)
    joined = net.concat("joined", net.conv("left", stem, 4), net.conv("right", stem, 4))
    mixed = net.conv("mixed", net.pool("max", joined), 4, 1)
    last = net.conv("out_netFormat", net.pool("average", mixed, "Average"), 2, 1)
    net.output(net.add("DataConvert", "out", [last], net.layers[last].shape, element_type="float32"))
    return net


def detector(size=640, classes=3, widths=(32, 64, 128, 256), extra_block=False):
    """A one-stage detector of the YOLO kind."""
    net = Network()

    def block(name, source, channels):
        left, right = (net.conv(f"/{name}/{side}/Relu", source, channels // 2, 1) for side in ("left", "right"))
        inner = net.conv(f"/{name}/inner1/Relu", right, channels // 2)
        outer = net.conv(f"/{name}/inner2/Relu", inner, channels // 2)
        return net.conv(f"/{name}/fuse/Relu", net.concat(f"/{name}/Concat", outer, inner, left, right), channels, 1)

    x = net.conv("/stem/conv1/Relu", net.input("images", 3, size, size), 16, stride=2)
    x = net.conv("/stem/conv2/Relu", x, 32, stride=2)
    stages = []
    for stage, channels in enumerate(widths, 1):
        x = block(f"stage{stage}", net.pool(f"/stage{stage}/MaxPool", x) if stages else x, channels)
        stages.append(x)
    x = block("context", x, widths[-1]) if extra_block else x
    x = net.resize("/neck/Resize", net.conv("/neck/reduce/Relu", x, widths[-2], 1))
    x = block("neck", net.concat("/neck/join/Concat", x, stages[-2]), widths[-2])
    x = net.conv("/head/pred/Conv", net.conv("/head/conv/Relu", x, 2 * widths[-2]), 3 * (classes + 5), 1, relu=False)
    net.layers[x].element_type = "int16"
    details = {"activation": "Sigmoid", "element_type": "uint16", "scale": 56258.375}
    net.output(net.add("BatchNorm", "detections", [x], net.layers[x].shape, **details))
    return net


def residual_chain(layers):
    """About this many layers."""
    net = Network()
    x = net.conv("stem", net.input("input", 3, 32, 32), 8)
    for block in range(max((layers - 3) // 3, 1)):
        x = net.sum(f"add{block}", x, net.conv(f"b{block}", net.conv(f"a{block}", x, 8 + block % 5, 1), 8))
    net.output(x)
    return net
