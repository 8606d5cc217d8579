"""Several outputs, inputs and subgraphs, a detection head and a folded BatchNorm, against what the real TIDL gave."""

import numpy as np
import onnx
import onnxruntime
import pytest

import tidl_logparse as tl
from tests.support.recorded import FOLDINGS, WHOLE_MODELS, ratio_db, unpacked
from tidl_logparse.accuracy.culprits import of_traces
from tidl_logparse.simulation.kinds.joining import Product
from tidl_logparse.simulation.kinds.normalising import LayerNorm
from tidl_logparse.simulation.quantiser import range_of

BOX_VALUES = 4 * 8 * 8


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return unpacked(WHOLE_MODELS, tmp_path_factory.mktemp("whole"))


def frames_of(folder):
    if folder.name == "two-inputs":
        return dict(np.load(folder / "frames.npz"))
    return {"image": np.load(folder.parent / "frames.npy")}


def simulate(folder):
    return tl.simulate(folder, frames_of(folder), frames_of(folder))


def real_db(folder, names, values=slice(None)):
    proto = onnx.load(folder / "model.onnx")
    del proto.graph.output[:]
    proto.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    model, frames = onnxruntime.InferenceSession(proto.SerializeToString()), frames_of(folder)
    real = np.load(folder / "outputs.npy")
    results = (model.run(names, {name: stack[[at]] for name, stack in frames.items()}) for at in range(len(real)))
    exact = np.array([np.concatenate([tensor.ravel() for tensor in result]) for result in results], float)
    return 10 * np.log10((exact[:, values] ** 2).sum() / ((exact - real)[:, values] ** 2).sum())


@pytest.mark.parametrize(
    ("name", "results"),
    [("two-inputs", ["out"]), ("split", ["out"]), ("head", ["fine", "coarse"]), ("apart", ["boxes", "scores"])],
)
def test_the_figures_are_tidls(root, name, results):
    result = simulate(root / name)
    assert list(result.outputs["name"]) == results
    assert result.sqnr_db == pytest.approx(real_db(root / name, results), abs=0.3)


def test_the_table_of_a_detector_lacks_its_output_layer_and_still_fits_net_bin(root):
    run = tl.read(root / "head")
    assert "files-disagree" not in set(run.findings["code"])
    assert list(run.layers["layer_type"][-2:]) == ["TIDL_DetectionOutputLayer", "TIDL_DataLayer"]


@pytest.mark.parametrize(
    ("name", "results", "culprit"),
    [("apart", ["boxes", "scores"], ("hidden", "weights")), ("joined", ["detections"], ("joined", "drowned input"))],
)
def test_boxes_do_not_hide_the_scores(root, name, results, culprit):
    result = simulate(root / name)
    wanted = [real_db(root / name, results, values) for values in (slice(BOX_VALUES), slice(BOX_VALUES, None))]
    assert list(result.parts["name"]) == ["boxes", "scores"]
    assert list(result.parts["sqnr_db"]) == pytest.approx(wanted, abs=0.3)
    assert result.sqnr_db > 30 > wanted[1]
    assert tuple(result.culprits[["name", "cause"]].iloc[0]) == culprit
    assert not result.culprits.duplicated(["name", "reason"]).any()


@pytest.mark.parametrize("name", ["apart", "joined"])
def test_the_search_cures_the_scores(root, name):
    frames = frames_of(root / name)
    found = tl.suggest(root / name, frames=frames, calibration=frames)
    assert simulate(root / name).with_options(found.options).parts["sqnr_db"].min() > 35


def test_the_first_line_names_the_weakest_part(root, cli):
    given = ("precision", root / "joined", "--frames", root / "frames.npy", "--calibration", root / "frames.npy")
    assert "but only 0.0 dB in scores" in cli(*given).out.splitlines()[0]
    assert "(weakest part 0.0 dB) to" in cli(*given, "--suggest").out.splitlines()[0]


def test_a_drowned_input_is_a_culprit_in_traces_too(root):
    errors = simulate(root / "joined").errors
    assert list(of_traces(tl.read(root / "joined").network, errors)["cause"]) == ["drowned input"]


@pytest.mark.parametrize("groups", [1, 3])
@pytest.mark.parametrize("built", FOLDINGS)
def test_each_folding_is_foretold_from_each_build(root, built, groups):
    result = simulate(root / f"{built}-{groups}")
    assert result.sqnr_db == pytest.approx(real_db(root / f"{built}-{groups}", ["out"]), abs=0.3)
    for name, options in FOLDINGS.items():
        wanted = real_db(root / f"{name}-{groups}", ["out"])
        assert result.with_options(options).sqnr_db == pytest.approx(wanted, abs=0.3)


def test_a_fold_that_changes_the_result_is_named_and_cured(root):
    folder = root / "folded-1"
    result = simulate(folder)
    assert tuple(result.culprits[["name", "cause"]].iloc[0]) == ("stem", "rewriting")
    assert result.errors.set_index("name").at["stem", "sqnr_db"] < 25
    found = tl.suggest(tl.read(folder, soc="TDA4VM"), frames=frames_of(folder), calibration=frames_of(folder))
    assert found.options["advanced_options:pre_batchnorm_fold"] == 0
    assert found.importer_options["foldPreBnConv2D"] == 0
    assert result.with_options(found.options).sqnr_db == found.sqnr_db > result.sqnr_db + 10


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("overflow", "overflow"),
        ("stages", "rewriting"),
        ("shifted", "rewriting"),
        ("aligned", "rewriting"),
        ("clipped-product", "rewriting"),
        ("boxes-beside-scores", "rewriting"),
        ("mean-of-896", "rewriting"),
    ],
)
def test_harm_that_no_width_cures(root, name, cause):
    result = simulate(root / name)
    assert result.sqnr_db == pytest.approx(real_db(root / name, ["out"]), abs=1.5)
    assert tuple(result.culprits[["name", "cause"]].iloc[0]) == ("middle", cause)


@pytest.mark.parametrize(
    "name", ["padded-max-pool", "same-average", "signed-norm", "saturated-mask", "old-hard-sigmoid", "gemm-on-tda4vm"]
)
def test_a_layer_that_tidl_computes_in_its_own_way(root, name):
    assert simulate(root / name).sqnr_db == pytest.approx(real_db(root / name, ["out"]), abs=1)


@pytest.mark.parametrize(
    "name",
    [
        "wide-silu", "last-softmax", "mean-of-896", "small-slope", "clip-before-slices", "shifted-channels",
        "silu-without-a-name", "unconverted-sigmoid", "positive-before-slices",
    ],
)  # fmt: skip
def test_the_values_are_far_nearer_to_tidls_than_to_float(root, name):
    network = simulate(root / name).compile.network
    values = np.array([network.run({"image": frame[None]})["out"].ravel() for frame in np.load(root / "frames.npy")])
    assert ratio_db(np.load(root / name / "outputs.npy"), values) > real_db(root / name, ["out"]) + 15


def test_the_replay_shrinks_each_range_to_the_same_step_as_tidl(root):
    replayed = simulate(root / "shrunk-ranges").with_options({}).compile
    for simulated, found in replayed.calibration.ranges.items():
        assert found == pytest.approx(replayed.simulator.layers[simulated].range, rel=1e-5)


def test_an_arg_max_is_judged_at_its_input_and_gives_tidls_classes(root):
    result = simulate(root / "arg-max")
    assert list(result.outputs["name"]) == ["scores"]
    runs = (result.compile.network.run({"image": frame[None]}) for frame in np.load(root / "frames.npy"))
    classes = np.array([run["scores"].argmax(axis=1).ravel() for run in runs])
    assert np.array_equal(classes, np.load(root / "arg-max" / "outputs.npy"))


def test_the_asymmetric_style_is_not_foretold_for_a_concat_without_a_data_convert(root):
    with pytest.raises(ValueError, match="Set add_data_convert_ops to 3"):
        simulate(root / "symmetric-concat").with_options({"quantization_scale_type": 4})


def test_a_range_may_jump_only_behind_a_clip_that_works_by_chance(root, monkeypatch):
    def wider_at_the_end(layer, ranges):
        return np.multiply(range_of(layer, ranges), 1.8 if layer.tensor == "out" else 1)

    monkeypatch.setattr("tidl_logparse.accuracy.verification.replay.range_of", wider_at_the_end)
    folder = root / "clips-by-chance"
    assert simulate(folder).sqnr_db == pytest.approx(real_db(folder, ["out"]), abs=0.3)
    with pytest.raises(ValueError, match="disagree"):
        simulate(root / "shrunk-ranges")


def test_16_bits_are_not_foretold_where_a_clip_works_by_chance(root):
    result = simulate(root / "clips-by-chance")
    with pytest.raises(ValueError, match=r"chance decides whether the Clip of layer \d+ \(middle\)"):
        result.with_options({"tensor_bits": 16, "accuracy_level": 2})
    without_corrections = result.with_options({"tensor_bits": 16, "accuracy_level": 0})
    assert without_corrections.sqnr_db == pytest.approx(real_db(root / "clips-in-16-bits", ["out"]), abs=0.3)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("unconverted-concat", "Set add_data_convert_ops to 3"),
        ("softmax-of-a-column", "a single column"),
        ("clip-by-channel", "needs a Clip before it too"),
        ("even-kernel", "a kernel of an even size"),
        ("grouped-deconvolution", "a deconvolution with groups"),
        ("widely-padded", "the build's tensor is 1×4×12×8, and the model's is 1×4×12×12"),
        ("unsigned-norm", "unsigned here"),
    ],
)
def test_a_layer_that_tidl_ruins_gets_no_figure(root, name, reason):
    assert real_db(root / name, ["out"]) < 15
    with pytest.raises(ValueError, match=reason):
        simulate(root / name)


def test_the_scales_of_the_build_show_a_fault_that_we_do_not_know(root, monkeypatch):
    monkeypatch.setattr(Product, "guarded_scale", lambda _, scale, __: scale)
    with pytest.raises(ValueError, match=r"\(middle\) another scale"):
        tl.simulate(root / "clipped-product", root / "frames.npy")


def test_a_sudden_deviation_from_the_builds_ranges_shows_a_fault_that_we_do_not_know(root, monkeypatch):
    monkeypatch.setattr(LayerNorm, "is_signed", lambda *_: True)
    with pytest.raises(ValueError, match="disagree from layer 5"):
        simulate(root / "unsigned-norm")


def test_16_bits_are_not_foretold_where_tidl_lacks_the_kernel(root):
    with pytest.raises(ValueError, match="no kernel for middle, a 16-bit inner product with a signed input and a ReLU"):
        simulate(root / "dense-relu").with_options({"tensor_bits": 16})


def test_the_asymmetric_style_is_not_foretold_for_a_gemm_behind_a_layer_norm(root):
    with pytest.raises(ValueError, match="folds its gain wrongly"):
        simulate(root / "norm-before-a-gemm").with_options({"quantization_scale_type": 4})


def test_a_softmax_that_tidl_cannot_compute_gets_no_figure(root):
    assert real_db(root / "softmax-channels", ["out"]) < 10
    with pytest.raises(ValueError, match=r"\(middle\).*works over the channels"):
        simulate(root / "softmax-channels")
    assert simulate(root / "softmax-height").sqnr_db == pytest.approx(real_db(root / "softmax-height", ["out"]), abs=1)


def test_a_build_whose_weight_list_names_a_mul_gets_no_figure(root, tmp_path):
    assert real_db(root / "weightless", ["out"]) < 5
    (config := tmp_path / "import.txt").write_text('inputNetFile = model.onnx\nparams16bitNamesList = "middle,"\n')
    with pytest.raises(ValueError, match="The weight list names middle, which has no weights"):
        tl.simulate(tl.read(root / "weightless", config), root / "frames.npy")


def test_a_list_can_name_a_layer_that_the_build_has_folded_away(root, cli):
    given = ("precision", root / "folded-1", "--frames", root / "frames.npy", "--try", "normalised,")
    assert "No layer is named" in cli(*given).err
    assert "normalised  BatchNorm" in cli(*given, "--set", "pre_batchnorm_fold=0").out
