"""Writes what the real TIDL gives for our networks: `python -m benchmarks.recording TOOLS [PART]...`."""

import json
import lzma
import shutil
import struct
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import onnx

import tidl_logparse as tl
from benchmarks import real_tidl
from benchmarks.networks import DEFAULT_CONFIG
from tests.support import onnx_models
from tests.support.oddities import endings, oddities
from tests.support.photos import write_photos
from tests.support.recorded import (
    ARCHIVE,
    FOLDINGS,
    REPAIRED,
    SAMPLE,
    STYLES,
    WHOLE_MODELS,
    unpacked,
    working_combinations,
)
from tidl_logparse.knowledge.layer_types import DATA_CONVERT, WITH_WEIGHTS
from tidl_logparse.network.harms import harms
from tidl_logparse.network.name_lists import as_typed, safe_names
from tidl_logparse.network.widening import WideLayers, Widener

_PROVEN = Path(tl.__file__).parent / "knowledge" / "proven.toml"
_PROVEN_TITLE = """# For each kind of layer and each style: the bits of the inputs, the weights and the output that a
# recorded build of TIDL has shown to work. benchmarks/recording.py writes this file."""
_LAST_SECTION = 160
"""Where net.bin has the size and the offset of its last section."""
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
    """Without a network compiler, net.bin ends in 35 MB of empty room for a memory plan. That room is cut off."""
    shutil.copy(build / "tidl_net.bin.layer_info.txt", folder / f"{prefix}tidl_net.bin.layer_info.txt")
    net = bytearray((build / "tidl_net.bin").read_bytes())
    [start] = struct.unpack_from("I", net, _LAST_SECTION + 4)
    struct.pack_into("I", net, _LAST_SECTION, 0)
    (folder / f"{prefix}tidl_net.bin.xz").write_bytes(lzma.compress(net[:start], preset=1))


def _other_widths(network):
    """The configs that give the layers in the middle each mix of widths that has no known harm."""
    widener = Widener(network)
    layers = [layer for layer in network.layers if layer.computes and layer.type != DATA_CONVERT]
    stem, *middle, out = layers
    weighted = [layer for layer in middle if layer.type in WITH_WEIGHTS]
    choices = {
        "all": ([*layers[:-1]], []),
        "inputs": ([stem], []),
        "outputs": (middle[-1:], []),
        "first": (middle[:1], []),
        "weights": ([], weighted),
        "ends": ([*stem.producers, out], []),
    }
    configs, seen = {"16bit": {"numParamBits": 16}}, {WideLayers()}
    for name, (outputs, weights) in choices.items():
        wide = widener.safe(outputs, weights)
        if wide not in seen and not harms(network, wide, network.style):
            seen.add(wide)
            configs[name] = {
                "outputFeature16bitNamesList": as_typed(safe_names(network, wide)),
                "params16bitNamesList": as_typed(layer.name for layer in weights),
            }
    return configs


def _record_tiny_networks(tools, work):
    calibration, frames = (onnx_models.frames((1, 3, 8, 8), 4, seed) for seed in (0, 1))
    kept = work / "kept"
    kept.mkdir()
    np.save(kept / "calibration.npy", calibration)
    np.save(kept / "frames.npy", frames)

    def record(target, config):
        try:
            folder = real_tidl.compile_model(tools, target.parent / "model.onnx", calibration, work / "build", config)
            _, outputs = real_tidl.infer(tools, folder, frames)
        except real_tidl.FAILURES:
            print(f"TIDL fails on {target.relative_to(kept)}")
            return
        target.mkdir()
        np.save(target / "outputs.npy", outputs)
        (target / "options.json").write_text(json.dumps(config))
        _keep(folder, target)

    for name, model in onnx_models.tiny_networks().items():
        (kept / name).mkdir()
        onnx.save(model, kept / name / "model.onnx")
        for style, config in STYLES.items():
            if style == "by-channel" and name not in ("depthwise", "large-shifts"):
                continue
            record(plain := kept / name / style, config)
            for widths, more in _other_widths(tl.read(plain).network).items() if plain.exists() else ():
                record(kept / name / f"{style}+{widths}", config | more)
    shutil.move(shutil.make_archive(work / "tiny", "xztar", kept), ARCHIVE)
    _list_what_is_proven(tools, work)


def _list_what_is_proven(_tools, work):
    table = defaultdict(lambda: defaultdict(list))
    for kind, style, widths in sorted(working_combinations(unpacked(ARCHIVE, work / "unpacked"))):
        table[kind][style].append(widths)
    sections = [
        "\n".join([f'["{kind}"]', *(f'"{style}" = {json.dumps(widths)}' for style, widths in styles.items())])
        for kind, styles in table.items()
    ]
    _PROVEN.write_text("\n\n".join([_PROVEN_TITLE, *sections]) + "\n")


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

    odd = {name: (onnx_models.around(middle), config) for name, (middle, config) in oddities().items()}
    for name, (model, config) in (odd | endings()).items():
        folder = saved(name, model)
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
    (SAMPLE / "tidl_io_1.bin.xz").write_bytes(lzma.compress((folder / "tidl_io_1.bin").read_bytes()))
    for file in (model, folder / "import.txt"):
        shutil.copy(file, SAMPLE)
    (SAMPLE / "import.log").write_text((folder / "import.log").read_text().replace(str(work), "/classifier"))
    np.save(SAMPLE / "calibration.npy", calibration)
    np.save(SAMPLE / "frames.npy", frames)
    write_photos(SAMPLE)


def _record_the_repair(tools, work):
    """Judged by the SQNR, since a few frames tell too little of the top class."""
    frames, calibration = (np.load(SAMPLE / f"{name}.npy") for name in ("frames", "calibration"))
    with mock.patch("tidl_logparse.accuracy.experiment.find_task", return_value=None):
        found = tl.repair(tl.read(SAMPLE, soc="TDA4VM"), frames, calibration, budget=0)
    (kept := work / "kept").mkdir()
    found.save(kept / "model.onnx")
    config = real_tidl.parse_config(found.import_config) | {"deviceName": 0}
    build = real_tidl.compile_model(tools, kept / "model.onnx", calibration, work / "build", config)
    np.save(kept / "outputs.npy", real_tidl.infer(tools, build, frames)[1])
    shutil.move(shutil.make_archive(work / "repaired", "xztar", kept), REPAIRED)


if __name__ == "__main__":
    tools, *chosen = sys.argv[1:]
    for name, record in {
        "sample": _record_the_sample,
        "tiny": _record_tiny_networks,
        "whole": _record_whole_models,
        "repair": _record_the_repair,
        "proven": _list_what_is_proven,
    }.items():
        if name in chosen or not chosen:
            with tempfile.TemporaryDirectory() as temporary:
                record(tools, Path(temporary))
