"""Writes what the real TIDL gives for our own networks: `python -m benchmarks.recording FOLDER_OF_TIDLS_PROGRAMS`."""

import json
import lzma
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

import tidl_logparse as tl
from benchmarks import real_tidl
from benchmarks.networks import DEFAULT_CONFIG
from tests.support import onnx_models
from tests.support.recorded import ARCHIVE, CONFIGS, SAMPLE
from tidl_logparse.precision import lists
from tidl_logparse.precision.widening import Rules


def _keep(build, folder):
    """The binaries are mostly zeros."""
    shutil.copy(build / "tidl_net.bin.layer_info.txt", folder)
    for name in ("tidl_net.bin", "tidl_io_1.bin"):
        (folder / f"{name}.xz").write_bytes(lzma.compress((build / name).read_bytes(), preset=1))


def _middle_in_16_bits(network):
    layers = [layer for layer in network.layers if layer.computes][2:-2]
    return f'"{lists.as_typed(lists.safe_names(network, Rules(network).safe(layers, [])))}"'


def _record_tiny_networks(tools, work):
    calibration, frames = (onnx_models.frames((1, 3, 8, 8), 4, seed) for seed in (0, 1))
    kept = work / "kept"
    kept.mkdir()
    np.save(kept / "calibration.npy", calibration)
    np.save(kept / "frames.npy", frames)
    for name, model in onnx_models.tiny_networks().items():
        (kept / name).mkdir()
        onnx.save(model, path := kept / name / "model.onnx")
        for build, config in CONFIGS.items():
            if "mixed" in build:
                names = _middle_in_16_bits(tl.read(kept / name / "8bit").network)
                config = config | {"outputFeature16bitNamesList": names}  # noqa: PLW2901
            try:
                folder = real_tidl.compile_model(tools, path, calibration, work / "build", config)
                _, outputs = real_tidl.infer(tools, folder, frames)
            except real_tidl.FAILURES:
                print(f"TIDL fails on {name}/{build}")
                continue
            (target := kept / name / build).mkdir()
            np.save(target / "outputs.npy", outputs)
            (target / "options.json").write_text(json.dumps({key: str(it).strip('"') for key, it in config.items()}))
            _keep(folder, target)
    shutil.move(shutil.make_archive(work / "tiny", "xztar", kept), ARCHIVE)


def _record_the_sample(tools, work):
    calibration, frames = (onnx_models.frames((1, 3, 16, 16), count, seed) for count, seed in ((12, 0), (16, 1)))
    # TIDL copies the path of its programs into its log.
    shutil.copytree(tools, work / "tidl_tools")
    onnx.save(onnx_models.classifier(), model := work / "model.onnx")
    folder = real_tidl.compile_model(work / "tidl_tools", model, calibration, work / "build", DEFAULT_CONFIG)
    print(f"The sample's real SQNR is {real_tidl.measured_sqnr_db(work / 'tidl_tools', folder, model, frames):.2f} dB")
    SAMPLE.mkdir(exist_ok=True)
    _keep(folder, SAMPLE)
    for file in (model, folder / "import.txt"):
        shutil.copy(file, SAMPLE)
    (SAMPLE / "import.log").write_text((folder / "import.log").read_text().replace(str(work), "/classifier"))
    np.save(SAMPLE / "calibration.npy", calibration)
    np.save(SAMPLE / "frames.npy", frames)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        _record_the_sample(sys.argv[1], Path(temporary))
        _record_tiny_networks(sys.argv[1], Path(temporary))
