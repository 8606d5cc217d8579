"""Writes small networks of random blocks, for the other benchmarks: `python -m benchmarks.random_networks FOLDER`.

Our rules were written with the named networks at hand. These have blocks, orders and sizes that nobody chose.
"""

import random
import sys
from pathlib import Path

import numpy as np
import onnx

from tests.support.onnx_models import Builder, frames, gelu

COUNT, SEED = 24, 2
_LARGEST_SIDE = 32
"""TIDL takes no global pooling of a larger picture."""


class RandomNetwork(Builder):
    """Each block takes a tensor and returns one. `side` is the height and the width of the latest."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.side = self.pick(14, 16, 18, 20, 22, 24, 28, 30)
        super().__init__((1, 3, self.side, self.side), self.chance.getrandbits(32))

    def pick(self, *choices):
        return self.chance.choice(choices)

    def sizes(self, *values):
        return self.constant(values, np.int64)

    def gate(self, x):
        return self.op(self.pick("Sigmoid", "HardSigmoid"), x)

    def activated(self, x):
        return self.pick(
            *[self.relu] * 3,
            self.silu,
            self.gate,
            lambda x: x,
            lambda x: gelu(self, x),
            lambda x: self.op(self.pick("HardSwish", "Tanh"), x),
            lambda x: self.op("Clip", x, self.constant(0), self.constant(6)),
            lambda x: self.op("LeakyRelu", x, alpha=self.pick(0.01, 0.1, 0.2)),
            lambda x: self.op("PRelu", x, self.for_each_channel(x, -0.1, 0.5)),
        )(x)

    def for_each_channel(self, x, low, high):
        return self.constant(self.random.uniform(low, high, (self.channels[x], 1, 1)))

    def linear(self, x, channels=None, kernel=None, **window):
        """As after training, the channels can differ widely."""
        channels, kernel = channels or self.pick(8, 12, 16), kernel or self.pick(1, 1, 3, 3, 5)
        x = self.conv(x, channels, kernel, gains=self.random.lognormal(0, self.pick(0, 0, 0.5, 1), channels), **window)
        return self.batch_norm(x) if self.chance.random() < 0.3 else x

    def unit(self, x, *arguments, **window):
        return self.activated(self.linear(x, *arguments, **window))

    def separable(self, x):
        return self.unit(self.unit(x, self.channels[x], self.pick(3, 5, 7), groups=self.channels[x]), kernel=1)

    def dilated(self, x):
        return self.unit(x, 16, 3, dilation=self.pick(1, 2), groups=self.pick(1, 2))

    def residual(self, x):
        inner = self.pick(self.unit, lambda x: self.relu(self.batch_norm(x)))(x)
        return self.activated(self.op(self.pick("Add", "Add", "Max"), x, self.linear(inner, self.channels[x])))

    def excited(self, x):
        squeezed = self.relu(self.conv(self.op("GlobalAveragePool", x), 4, 1))
        return self.op("Mul", x, self.gate(self.conv(squeezed, self.channels[x], 1)))

    def joined(self, x):
        return self.concat(self.unit(x), self.pool(self.pick("MaxPool", "AveragePool"), x, 3, 1, 1))

    def halves(self, x):
        half = self.channels[x] // 2
        first, second = (
            self.op("Slice", x, *map(self.sizes, (start, start + half, 1)), channels=half) for start in (0, half)
        )
        return self.concat(first, self.unit(second, half))

    def shuffled(self, x):
        groups = self.op("Reshape", x, self.sizes(1, 2, -1, self.side, self.side))
        mixed = self.op("Transpose", groups, perm=[0, 2, 1, 3, 4])
        return self.op("Reshape", mixed, self.sizes(1, -1, self.side, self.side))

    def scaled(self, x):
        operand = self.pick(lambda: self.constant(0.37), lambda: self.for_each_channel(x, 0.5, 2))()
        return self.op(self.pick("Mul", "Add"), x, operand)

    def smaller(self, x):
        self.side = (self.side + 1) // 2
        return self.pick(lambda: self.unit(x, kernel=3, stride=2), lambda: self.pool("MaxPool", x, 3, 2, 1))()

    def larger(self, x):
        if 2 * self.side > _LARGEST_SIDE:
            return self.smaller(x)
        self.side *= 2
        if mode := self.pick("nearest", "linear", None):
            return self.resize(x, mode)
        return self.activated(self.op("DepthToSpace", self.linear(x, 16), blocksize=2, mode="CRD", channels=4))

    def head(self, x):
        def classes():
            return self.dense(self.op("GlobalAveragePool", x), self.channels[x], self.pick(10, 21, 43))

        return self.pick(
            lambda: [classes()],
            lambda: [self.op("Softmax", classes())],
            lambda: [self.resize(self.conv(x, 5, 1), "linear", self.pick(2, 4))],
            lambda: [self.conv(x, 4), self.op("Sigmoid", self.conv(self.unit(x), 3, 1))],
            lambda: [self.op("Sigmoid", self.op("Transpose", self.conv(x, 6, 1), perm=[0, 2, 3, 1]))],
        )()

    def whole(self):
        x = self.unit("image", kernel=self.pick(3, 5, 7))
        blocks = self.unit, self.separable, self.dilated, self.residual, self.excited, self.joined, self.halves
        for _ in range(self.chance.randint(3, 6)):
            x = self.pick(*blocks, self.shuffled, self.scaled, self.smaller, self.larger)(x)
        return self.model(*self.head(x))


if __name__ == "__main__":
    for number in range(COUNT):
        network, folder = RandomNetwork(f"{number} {SEED}"), Path(sys.argv[1]) / f"blocks{number:02}"
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(network.whole(), folder / "model.onnx")
        frames(network.shape, 8, seed=0).tofile(folder / "calib.bin")
        frames(network.shape, 32, seed=1).tofile(folder / "test.bin")
