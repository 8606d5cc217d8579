"""Writes what the real TIDL gives for our own networks: `python -m benchmarks.recording FOLDER_OF_TIDLS_PROGRAMS`."""

import json
import lzma
import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import onnx

import tidl_logparse as tl
from benchmarks import real_tidl
from benchmarks.networks import DEFAULT_CONFIG
from tests.support import onnx_models
from tests.support.recorded import ARCHIVE, CONFIGS, FOLDINGS, SAMPLE, WHOLE_MODELS
from tidl_logparse.network.name_lists import safe_list
from tidl_logparse.network.widening import Widener

_HEAD = """tidl_yolo {
  yolo_param { input: "fine" anchor_width: 2 anchor_height: 2 }
  yolo_param { input: "coarse" anchor_width: 4 anchor_height: 4 }
  detection_output_param {
    num_classes: 2 background_label_id: -1 nms_param { top_k: 8 } code_type: CODE_TYPE_YOLO_V5 keep_top_k: 4
  }
  name: "head" in_width: 8 in_height: 8 output: "detections"
}
"""


def _keep(build, folder, prefix=""):
    """The binaries are mostly zeros."""
    shutil.copy(build / "tidl_net.bin.layer_info.txt", folder / f"{prefix}tidl_net.bin.layer_info.txt")
    for name in ("tidl_net.bin", "tidl_io_1.bin"):
        (folder / f"{prefix}{name}.xz").write_bytes(lzma.compress((build / name).read_bytes(), preset=1))


def _middle_in_16_bits(network):
    layers = [layer for layer in network.layers if layer.computes][2:-2]
    return f'"{safe_list(Widener(network), layers)}"'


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


def _record_whole_models(tools, work):
    """Each is run on the frames that it was calibrated with, so that no range clips."""
    kept, build = work / "whole", work / "build"
    frames = onnx_models.frames((1, 3, 8, 8), 4, seed=0)

    def saved(name, model):
        (kept / name).mkdir(parents=True)
        onnx.save(model, kept / name / "model.onnx")
        return kept / name

    def outputs_of(model, given, config=None):
        real_tidl.compile_model(tools, model, given, build, {"calibrationOption": 64} | (config or {}))
        return real_tidl.infer(tools, build, given)[1]

    def part_of(folder, inputs, outputs):
        onnx.utils.extract_model(str(folder / "model.onnx"), str(work / "part.onnx"), inputs, outputs)
        return work / "part.onnx"

    for name, is_joined in (("joined", True), ("apart", False)):
        folder = saved(name, onnx_models.boxes_and_scores(is_joined=is_joined))
        np.save(folder / "outputs.npy", outputs_of(folder / "model.onnx", frames, {"calibrationOption": 128}))
        _keep(build, folder)

    for groups, (name, config) in product((1, 3), FOLDINGS.items()):
        folder = saved(f"{name}-{groups}", onnx_models.normalising(groups=groups))
        np.save(folder / "outputs.npy", outputs_of(folder / "model.onnx", frames, config))
        _keep(build, folder)

    wide_stem = {"quantizationStyle": 6, "calibrationOption": 0, "outputFeature16bitNamesList": '"stem,"'}
    wide_weights = {"params16bitNamesList": '"middle,"'}
    for name, middle, config in (
        ("overflow", lambda net, x: net.batch_norm(x, "middle"), wide_stem),
        ("softmax-channels", lambda net, x: net.op("Softmax", x, axis=1, name="middle"), {}),
        ("softmax-height", lambda net, x: net.op("Softmax", x, axis=2, name="middle"), {}),
        ("weightless", lambda net, x: net.op("Mul", x, net.conv(x, 4), name="middle"), wide_weights),
        ("stages", lambda net, x: net.resize(x, "linear", 8, "middle"), {"numParamBits": 16, "calibrationOption": 128}),
    ):
        folder = saved(name, onnx_models.around(middle))
        np.save(folder / "outputs.npy", outputs_of(folder / "model.onnx", frames, config))
        _keep(build, folder)

    folder = saved("two-inputs", onnx_models.two_inputs())
    for_each = {"inWidth": 8, "inHeight": 8, "inNumChannels": 3, "inElementType": 6, "rawDataInElementType": 6}
    config = {key: f"{value} {value}" for key, value in for_each.items()}
    both = np.concatenate([frames, 5 * frames[::-1] + 11], axis=1)
    np.save(folder / "outputs.npy", outputs_of(folder / "model.onnx", both, config))
    np.savez(folder / "frames.npz", image=both[:, :3], depth=both[:, 3:])
    _keep(build, folder)

    # The stand-alone importer makes one subgraph, so each is compiled alone.
    folder = saved("split", onnx_models.split_by_the_arm())
    before = outputs_of(part_of(folder, ["image"], ["before"]), frames)
    _keep(build, folder, "subgraph_0_")
    after = np.sin(before).reshape(len(frames), -1, 8, 8)
    np.save(folder / "outputs.npy", outputs_of(part_of(folder, ["after"], ["out"]), after))
    _keep(build, folder, "subgraph_1_")

    # The head's inputs are no outputs, so their values come from a build of the model without the head.
    folder = saved("head", onnx_models.with_a_head())
    np.save(folder / "outputs.npy", outputs_of(part_of(folder, ["image"], ["fine", "coarse"]), frames))
    (work / "head.prototxt").write_text(_HEAD)
    outputs_of(folder / "model.onnx", frames, {"metaArchType": 6, "metaLayersNamesList": "../head.prototxt"})
    shutil.copy(build / "tidl_net.bin_netLog.txt", folder)
    _keep(build, folder)

    np.save(kept / "frames.npy", frames)
    shutil.move(shutil.make_archive(work / "whole", "xztar", kept), WHOLE_MODELS)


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
        _record_whole_models(sys.argv[1], Path(temporary))
