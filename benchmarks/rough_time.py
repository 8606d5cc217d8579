"""Fits the factors of the rough time to TI's estimates for the real builds, and measures its error."""

from dataclasses import replace

import numpy as np

import tidl_logparse as tl
from tests.support.corpus import ABSENT, CORPUS
from tidl_logparse.knowledge.layer_types import POST_PROCESSING
from tidl_logparse.network import rough_time

# Builds of one network, or of one backbone, are left out together.
BUILDS = {
    "alike": [["binaries/alike-with-onnx"]],
    "MobileNetV2 classifier": [["binaries/coins-tflite"]],
    "DeepLab": [["binaries/deeplab-am69a-10.1"], ["binaries/deeplab-tflite"], ["binaries/jsegnet-am67a-11.1"],
                ["binaries/jsegnet-j742s2-11.0"]],
    "FastDepth": [["fastdepth-am62a-8.5"]],
    "YOLOX": [["binaries/yolox-nano-am68a-11.1"], ["yolox-am62a-10.0-16bit"]],
}  # fmt: skip
START = {
    "set-up": 8.35, "DDR": 1.11, "1×1": 1.77, "k×k": 1.31, "strided": 3.1, "depthwise": 6.2, "strided depthwise": 15.3,
    "Concat": 2.9, "EltWise": 1.7, "Pooling": 1.1, "Resize": 3.9, "DataConvert": 6.1, "other": 5.5,
}  # fmt: skip
"""From an earlier fit to 21 public builds, which include these."""


def samples(paths):
    """Each layer with TI's estimate, and our terms for it from what an import log gives: no widths and no plan."""
    network = tl.read(*(CORPUS / path for path in paths)).network
    bits = 16 if network.is_16_bit_throughout else None
    layers = [layer for layer in network.layers if layer.computes]
    as_logged = (replace(layer, cost=None, copies_weights=None, kernel=(), stride=(), groups=None) for layer in layers)
    return [
        (layer, rough_time.terms(logged, network.target.soc, bits))
        for layer, logged in zip(layers, as_logged, strict=True)
    ]


def fit(builds, pull):
    """The least absolute error of the logarithm, by a search along one factor at a time.

    Each factor is pulled to its start as if by `pull` layers, since some kinds of layer are rare in these builds.
    """
    rows = [
        (terms, layer.est_time_us)
        for build in builds
        for layer, terms in build
        if layer.est_time_us and not layer.weights_in_ddr and layer.type not in POST_PROCESSING
    ]
    kinds = np.array([list(START).index(terms.kind) for terms, _ in rows])
    work, ddr, true = np.array([(terms.work_us, terms.ddr_us, time) for terms, time in rows]).T
    start = np.array(list(START.values()))

    def loss(factors):
        times = factors[0] + np.maximum(work * factors[kinds], ddr * factors[1])
        return np.abs(np.log(times / true)).sum() + pull * np.abs(np.log(factors / start)).sum()

    factors = start
    for step in np.repeat([1.5, 1.2, 1.05, 1.01], 8):
        for direction in np.eye(len(start)):
            factors = min((factors * step ** (sign * direction) for sign in (0, 1, -1)), key=loss)
    return {name: float(f"{factor:.3g}") for name, factor in zip(START, factors, strict=True)}


def score(build, factors):
    """TI's total over ours, and how many of TI's five slowest layers are among our five slowest."""
    ours, theirs = np.array([(terms.time_us(factors), layer.est_time_us) for layer, terms in build]).T
    return theirs.sum() / ours.sum(), len(set(np.argsort(-ours)[:5]) & set(np.argsort(-theirs)[:5]))


def main():
    networks = {name: [samples(paths) for paths in builds] for name, builds in BUILDS.items()}
    for pull in (0, 3):
        print(f"With each network left out of the fit in turn, and a pull of {pull}:")
        scores = []
        for name, builds in networks.items():
            factors = fit([build for other, own in networks.items() if other != name for build in own], pull)
            for paths, build in zip(BUILDS[name], builds, strict=True):
                scores.append(score(build, factors))
                print(f"  {paths[0]:<34} TI's total over ours {scores[-1][0]:.2f}; slowest found {scores[-1][1]} of 5")
        errors = [abs(1 / ratio - 1) for ratio, _ in scores]
        found = sum(count for _, count in scores)
        print(f"  median error {np.median(errors):.0%}, worst {max(errors):.0%}; found {found} of {5 * len(scores)}")
    print("Fitted to all builds:", fit([build for builds in networks.values() for build in builds], pull))


if __name__ == "__main__":
    main() if CORPUS.is_dir() else print(f"No fit: {ABSENT}.")
