"""`simulate` and `precision --frames`, on the sample that the real TIDL compiled."""

import json
import pickle
import shutil
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tidl_logparse as tl
from tests.support.onnx_models import tiny_networks
from tests.support.recorded import SAMPLE
from tests.support.samples import SAMPLES

REAL_DB = 24.61
FRAMES, CALIBRATION = (np.load(SAMPLE / f"{name}.npy") for name in ("frames", "calibration"))
GIVEN = ("classifier", "--frames", "classifier/frames.npy", "--calibration", "classifier/calibration.npy")


@pytest.fixture(scope="module")
def run():
    return tl.read(SAMPLE)


@pytest.fixture(scope="module")
def result(run):
    return tl.simulate(run, FRAMES, CALIBRATION)


@pytest.fixture
def with_model(tmp_path):
    def read(change, **how):
        folder = shutil.copytree(SAMPLE, tmp_path / "build")
        model = onnx.load(SAMPLE / "model.onnx")
        onnx.save(change(model) or model, folder / "model.onnx", **how)
        return tl.read(folder)

    return read


def test_the_figures_are_tidls(result):
    assert result.sqnr_db == pytest.approx(REAL_DB, abs=0.1)
    assert list(result.outputs["name"]) == ["logits"]
    assert result.reproduced_scales == (12, 12)
    assert result.errors["sqnr_db"].dropna().iloc[-1] == pytest.approx(result.sqnr_db)


def test_the_planted_fault_is_the_first_culprit(result):
    first = result.culprits.iloc[0]
    assert first["name"] == "expand"
    assert first["cause"] == "weights"
    assert "24×" in first["reason"]


def test_a_sound_build_has_no_culprits(result):
    wide = result.with_options({"tensor_bits": 16, "accuracy_level": 2})
    assert wide.sqnr_db > 60
    assert wide.culprits.empty


def test_clipping_is_told_from_rounding(run):
    narrow = tl.simulate(run, FRAMES, CALIBRATION / 8, {"tensor_bits": 16})
    assert narrow.culprits["cause"].iloc[0] == "clipping"


def test_frames_that_the_calibration_does_not_fit_are_the_only_cause(run):
    [cause] = tl.simulate(run, (FRAMES + 2.1) * 54).culprits.itertuples()
    assert cause.cause == "calibration"
    assert "-2.09 to 2.59" in cause.reason


@pytest.mark.parametrize("factor", [2, 255])
def test_the_frames_of_another_calibration_do_not_change_the_build(run, factor):
    result = tl.simulate(run, FRAMES, CALIBRATION * factor)
    assert result.sqnr_db == pytest.approx(REAL_DB, abs=0.3)
    assert "are not the compile's" in result.notes[0]


def test_without_its_calibration_frames_a_wider_build_keeps_the_builds_ranges(run, result):
    wider = {"tensor_bits": 16}
    assert tl.simulate(run, FRAMES, options=wider).sqnr_db > result.sqnr_db + 10


def test_weights_in_16_bits_are_not_called_coarse(result):
    first = result.with_options({"params_16bit_names_list": "expand,"}).culprits.iloc[0]
    assert first["name"] == "expand"
    assert "widen its output" in first["reason"]


def test_a_style_that_the_soc_lacks_and_a_list_given_twice_are_refused(cli):
    for flags, words in (
        (("--set", "quantization_scale_type=4", "--soc", "TDA4VM"), "other than TDA4VM"),
        (("--set", "params_16bit_names_list=expand,", "--try", "pool,"), "either with --set"),
    ):
        assert words in cli("precision", *GIVEN, *flags).err


def test_both_spellings_of_options_agree(result):
    runtime = result.with_options({"advanced_options:quantization_scale_type": 4, "accuracy_level": 2})
    assert runtime.sqnr_db == result.with_options({"quantizationStyle": "6", "calibrationOption": 132}).sqnr_db


def test_layers_without_names_are_found_by_their_shapes(result):
    bare = tl.read(*SAMPLE.glob("*.xz"), SAMPLE / "model.onnx")
    found = tl.simulate(bare, FRAMES, CALIBRATION)
    assert found.sqnr_db == pytest.approx(result.sqnr_db)
    assert "layer_info.txt" in " ".join(found.notes)


def test_every_form_of_frames_gives_the_same(run, result, tmp_path):
    np.savez(tmp_path / "named.npz", image=FRAMES)
    np.save(tmp_path / "batches.npy", FRAMES[:, None].astype(np.float64))
    FRAMES.tofile(tmp_path / "raw.BIN")
    (tmp_path / "each").mkdir()
    (tmp_path / "each" / "._0.npy").write_bytes(b"what macOS leaves on a USB stick")
    for number, frame in enumerate(FRAMES):
        np.save(tmp_path / "each" / f"{number}.npy", frame)
    for frames in (*tmp_path.iterdir(), list(FRAMES), {"image": FRAMES}):
        assert tl.simulate(run, frames, CALIBRATION).sqnr_db == pytest.approx(result.sqnr_db)


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        (FRAMES[:0], "no frame"),
        (FRAMES.transpose(0, 2, 3, 1), "channels first"),
        (FRAMES[:, :, :8], "takes 1×3×16×16"),
        (FRAMES.astype(np.uint8), "uint8"),
        (np.where(FRAMES > 2, np.nan, FRAMES), "NaN"),
        ([FRAMES[0], FRAMES[0, :2]], "differ in their shapes"),
        ({"a": FRAMES, "b": FRAMES}, "'image' is missing"),
    ],
)
def test_wrong_frames_are_refused(run, frames, words):
    with pytest.raises(ValueError, match=words):
        tl.simulate(run, frames)


def test_a_model_of_any_size_takes_only_the_builds(with_model):
    def of_any_size(model):
        del model.graph.value_info[:]
        for axis in model.graph.input[0].type.tensor_type.shape.dim[2:]:
            axis.dim_param = "side"

    with pytest.raises(ValueError, match="is 1×3×8×8, but the build takes 1×3×16×16"):
        tl.simulate(with_model(of_any_size), FRAMES[..., :8, :8])


def test_no_pickle_is_loaded(run, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    (tmp_path / "pickled.npy").write_bytes(pickle.dumps(FRAMES))
    for path in tmp_path.iterdir():
        with pytest.raises(tl.ReadError, match=r"numpy\.save"):
            tl.simulate(run, path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"acuracy_level": 1}, "nearest: accuracy_level"),
        ({"tensor_bits": 12}, "8, 16"),
        ({"bias_calibration": 0}, "accuracy_level 9"),
        ({"output_feature_16bit_names_list": "expnd"}, "expand"),
    ],
)
def test_wrong_options_are_refused(result, options, words):
    with pytest.raises(ValueError, match=words):
        result.with_options(options)


def retrain(model):
    for number, tensor in enumerate(model.graph.initializer):
        tensor.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(1.1 + number / 50), tensor.name)
        )


def quantise(model):
    model.graph.node.append(helper.make_node("QuantizeLinear", ["logits", "constant0"], ["quantised"]))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (retrain, "weights in net.bin"),
        (lambda _: tiny_networks()["add"], "not the model"),
        (quantise, "quantised already"),
    ],
)
def test_another_model_is_refused(with_model, change, words):
    with pytest.raises(ValueError, match=words):
        tl.simulate(with_model(change), FRAMES)


def test_external_weights_are_read_or_asked_for(with_model, result, tmp_path):
    run = with_model(lambda model: model, save_as_external_data=True, location="weights.data", size_threshold=0)
    assert tl.simulate(run, FRAMES, CALIBRATION).sqnr_db == result.sqnr_db
    (tmp_path / "build" / "weights.data").unlink()
    with pytest.raises(ValueError, match=r"weights\.data"):
        tl.simulate(run, FRAMES)


def test_a_missing_part_is_named(run, monkeypatch):
    with pytest.raises(ValueError, match="ONNX model"):
        tl.simulate(SAMPLES / "8bit", FRAMES)
    with pytest.raises(ValueError, match=r"net\.bin"):
        tl.simulate(tl.read(SAMPLE / "import.log", SAMPLE / "model.onnx"), FRAMES)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ValueError, match=r"\[simulation\]"):
        tl.simulate(run, FRAMES)


def test_the_command(cli, tmp_path):
    for columns in (80, 120):
        shown = cli("precision", *GIVEN, "--plot", tmp_path / "errors.png", columns=columns)
        assert "SQNR 24.6 dB" in " ".join(shown.out.split())
        assert max(map(len, shown.out.splitlines())) <= columns
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")
    facts = json.loads(cli("precision", *GIVEN, "--set", "accuracy_level=2", "--try", "expand", "--json").out)
    assert facts["sqnr_db"] > facts["as_built_sqnr_db"] + 5


@pytest.mark.parametrize(
    ("options", "calibration_option"),
    [
        ({"accuracy_level": 0}, 4),
        ({"accuracy_level": 9}, 4),
        ({"bias_calibration": 0}, 0),
        ({"accuracy_level": 2}, 132),
    ],
)
def test_the_asymmetric_style_calibrates_as_the_runtime_has_it(result, options, calibration_option):
    assert result.with_options({"quantization_scale_type": 4} | options).options.calibration == calibration_option
