"""Where benchmarks/recording.py keeps the real TIDL's builds of our own networks."""

import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

import tidl_logparse as tl
from tests.support.samples import SAMPLES
from tidl_logparse.accuracy.tensor_errors import sqnr_db
from tidl_logparse.network.harms import harms_of_the_build
from tidl_logparse.network.proven import combination_of
from tidl_logparse.network.widening import Widener, wide_layers_of

ARCHIVE = Path(__file__).parents[1] / "simulation" / "tiny_builds.tar.xz"
WHOLE_MODELS = ARCHIVE.with_name("whole_models.tar.xz")
REPAIRED = ARCHIVE.with_name("repaired_sample.tar.xz")
SAMPLE = SAMPLES / "classifier"
STYLES = {
    "symmetric": {"quantizationStyle": 2, "calibrationOption": 7, "biasCalibrationIterations": 3},
    "power-of-two": {"quantizationStyle": 3, "calibrationOption": 64, "biasCalibrationIterations": 1},
    "asymmetric": {"quantizationStyle": 6, "calibrationOption": 132, "biasCalibrationIterations": 3},
    "by-channel": {"quantizationStyle": 3, "calibrationOption": 15, "biasCalibrationIterations": 3},
}
WORKING_DB = 10
FOLDINGS = {
    "folded": {"quantizationStyle": 2, "foldPreBnConv2D": 1},
    "unfolded": {"quantizationStyle": 2, "foldPreBnConv2D": 0},
    "asymmetric": {"quantizationStyle": 6, "foldPreBnConv2D": 1},
}


def unpacked(archive_path, root):
    with tarfile.open(archive_path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (root / member.name).parent.mkdir(parents=True, exist_ok=True)
            (root / member.name).write_bytes(archive.extractfile(member).read())
    return root


def ratio_db(wanted, got):
    return sqnr_db(np.square(wanted, dtype=float).sum(), np.square(wanted - got, dtype=float).sum())


@cache
def float_outputs(folder):
    model = onnxruntime.InferenceSession(folder / "model.onnx")
    frames = np.load(folder.parent / "frames.npy")
    return np.array([model.run(None, {"image": frame[None]})[0].ravel() for frame in frames])


def real_db(build):
    """Of a build among the tiny networks."""
    return ratio_db(float_outputs(build.parent), np.load(build / "outputs.npy"))


def working_combinations(root):
    """All that the tiny builds hold whose real outputs are sound, and that have no known harm."""
    working = set()
    for build in (options.parent for options in sorted(root.glob("*/*/options.json"))):
        network = tl.read(build).network
        if real_db(build) > WORKING_DB and not any(harm.is_ruinous for harm in harms_of_the_build(network)):
            wide = Widener(network).everything() if network.is_16_bit_throughout else wide_layers_of(network)
            working |= {combination_of(layer, wide, network.style) for layer in network.layers}
    return working - {None}
