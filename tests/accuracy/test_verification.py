"""A figure is right, or it is not given."""

import shutil
import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tidl_logparse as tl
from tests.support.recorded import SAMPLE
from tidl_logparse.simulation import calibration
from tidl_logparse.simulation.kinds import base, joining, pooling, weighted

REAL_DB = 24.61
FRAMES, CALIBRATION = (np.load(SAMPLE / f"{name}.npy") for name in ("frames", "calibration"))
WITH_AND_WITHOUT = pytest.mark.parametrize("given", [CALIBRATION, None], ids=["own frames", "other frames"])


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "build")


def edited(folder, change):
    model = onnx.load(folder / "model.onnx")
    change(model.graph)
    onnx.save(model, folder / "model.onnx")
    return tl.read(folder)


def maker(graph, tensor):
    return next(node for node in graph.node if tensor in node.output)


def change_constant(graph, name, change):
    [tensor] = (tensor for tensor in graph.initializer if tensor.name == name)
    tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)).astype(np.float32), name))


def rename_a_tensor(graph):
    for names in (names for node in graph.node for names in (node.input, node.output)):
        names[:] = ["renamed" if name == "expand" else name for name in names]
    del graph.value_info[:]


def retrain_the_last_layer(graph):
    change_constant(graph, maker(graph, "logits").input[1], lambda weights: weights[::-1])


def shift_the_biases(graph):
    change_constant(graph, maker(graph, "project").input[2], lambda bias: bias + 0.3)


def use_tanh(graph):
    maker(graph, "mix").op_type = "Tanh"


def drop_a_relu(graph):
    maker(graph, "mix").op_type = "Identity"


@WITH_AND_WITHOUT
@pytest.mark.parametrize(
    ("change", "layer"),
    [(retrain_the_last_layer, "logits"), (shift_the_biases, "project"), (use_tanh, "mix"), (drop_a_relu, "mix")],
)
def test_an_edited_model_is_refused_at_its_layer(folder, change, layer, given):
    with pytest.raises(ValueError, match=rf"layer \d+ \({layer}"):
        tl.simulate(edited(folder, change), FRAMES, given)


@WITH_AND_WITHOUT
def test_a_renamed_tensor_changes_nothing(folder, given):
    result = tl.simulate(edited(folder, rename_a_tensor), FRAMES, given)
    assert result.sqnr_db == pytest.approx(REAL_DB, abs=0.1)
    assert result.culprits["name"][0] == "expand"


def add_a_neutral_batch_norm(graph):
    convolution = next(node for node in graph.node if node.op_type == "Conv")
    channels = next(tensor.dims[0] for tensor in graph.initializer if tensor.name == convolution.input[1])
    parameters = {"gain": 1, "offset": 0, "mean": 0, "variance": 1}
    graph.initializer.extend(
        numpy_helper.from_array(np.full(channels, value, np.float32), name) for name, value in parameters.items()
    )
    neutral = helper.make_node("BatchNormalization", ["unnormed", *parameters], convolution.output[:], epsilon=0.0)
    convolution.output[0] = "unnormed"
    graph.node.insert(list(graph.node).index(convolution) + 1, neutral)


def test_a_model_that_onnxruntime_reduces_to_the_builds_is_the_right_one(corpus, tmp_path):
    folder = shutil.copytree(corpus / "alike-with-onnx", tmp_path / "build", ignore=shutil.ignore_patterns("graphviz*"))
    shutil.copytree(corpus / "binaries/alike-with-onnx", folder, dirs_exist_ok=True)
    frame = np.random.default_rng(0).random((1, 3, 192, 256), np.float32)
    plain_db = tl.simulate(tl.read(folder), frame).sqnr_db
    (folder / "model.onnx").chmod(0o644)
    assert tl.simulate(edited(folder, add_a_neutral_batch_norm), frame).sqnr_db == pytest.approx(plain_db, abs=0.1)


@pytest.mark.parametrize(
    "line",
    ["numParamBits = 16", "quantizationStyle = 3", 'outputFeature16bitNamesList = "expand,"', "calibrationOption = 0"],
)
def test_an_import_config_that_was_edited_later_does_not_change_the_build(folder, line):
    config = folder / "import.txt"
    kept = [old for old in config.read_text().splitlines() if not old.startswith(line.split()[0])]
    config.write_text("\n".join([*kept, line]))
    assert tl.simulate(tl.read(folder), FRAMES, CALIBRATION).sqnr_db == pytest.approx(REAL_DB, abs=0.1)


def with_kernel(kind, **changes):
    sound = kind.symmetric_kernel
    return kind, "symmetric_kernel", lambda *arguments: replace(sound(*arguments), **changes)


FAULTS = {
    "an Add that drops an input": with_kernel(joining.Sum, input_gains=[0, 0.1]),
    "an average that is a sum": with_kernel(pooling.Average, gain=64),
    "a bias in the wrong steps": (
        weighted.Weighted,
        "bias_in_accumulator",
        lambda self, scales, _: scales * (9 + self.linear.bias),
    ),
    "too much headroom": (base, "_HEADROOM", 4),
    "a bias calibration that overshoots": (calibration, "_BIAS_RATE", 2),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_build_catches_a_fault_in_the_engine(monkeypatch, fault):
    monkeypatch.setattr(*FAULTS[fault])
    with pytest.raises(ValueError, match=r"layer \d+"):
        tl.simulate(tl.read(SAMPLE), FRAMES, CALIBRATION, {"accuracy_level": 1})


def test_fewer_calibration_frames_than_the_compile_had_are_not_its_frames():
    assert "are not the compile's" in tl.simulate(tl.read(SAMPLE), FRAMES, CALIBRATION[:6]).notes[0]


def test_the_calibration_frames_in_temp_dir_are_used_unasked(folder):
    (folder / "tempDir").mkdir()
    CALIBRATION.tofile(folder / "tempDir" / "calib_raw_data.bin")
    assert "agrees with the range of every tensor" in tl.simulate(tl.read(folder), FRAMES).notes[0]


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("tidl_logparse.accuracy.frames.MAX_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "frames.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("image.npy", bytes(2 << 20))
    with pytest.raises(ValueError, match="more than the limit"):
        tl.simulate(tl.read(SAMPLE), tmp_path / "frames.npz")
