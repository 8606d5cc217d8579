"""Each kind of layer, against what the real TIDL gave for a tiny network around it."""

import json
import tarfile
from functools import cache
from pathlib import PurePosixPath

import numpy as np
import pytest

import tidl_logparse as tl
from tests.support.recorded import ARCHIVE, ratio_db, real_db, unpacked, working_combinations
from tidl_logparse.network.proven import recorded

UNSET = {"numParamBits": 8, "outputFeature16bitNamesList": "", "params16bitNamesList": ""}
with tarfile.open(ARCHIVE) as archive:
    BUILDS = sorted(str(PurePosixPath(name).parent) for name in archive.getnames() if name.endswith("options.json"))
RUINED = [f"depthwise/by-channel+{widths}" for widths in ("16bit", "all", "inputs", "outputs", "weights")]
RUINED += [f"large-shifts/by-channel+{widths}" for widths in ("16bit", "all", "first", "outputs", "weights")]
RUINED += ["long-sums/power-of-two+first", "long-sums/symmetric+first"]
SIMULATED = [build for build in BUILDS if build not in RUINED]
NOT_FORETOLD = {
    "layer-norm/asymmetric+all",  # the asymmetric style makes other layers of a LayerNorm
    "layer-norm/asymmetric+ends",
    # Values of 1 wrap around, so these builds prove nothing.
    *(f"{name}/power-of-two+{widths}" for name in ("hard-sigmoid", "unscaled-gate") for widths in ("16bit", "all")),
}


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    return unpacked(ARCHIVE, tmp_path_factory.mktemp("tiny"))


def as_built(build):
    root = build.parents[1]
    return tl.simulate(tl.read(build, build.parent / "model.onnx"), root / "frames.npy", root / "calibration.npy")


@cache
def symmetric(folder):
    return as_built(folder / "symmetric")


def foretold(build):
    return symmetric(build.parent).with_options(UNSET | json.loads((build / "options.json").read_text()))


@pytest.mark.parametrize("name", SIMULATED)
def test_a_build_as_it_is(builds, name):
    result, real = as_built(builds / name), np.load(builds / name / "outputs.npy")
    network = result.compile.network
    values = np.array([network.run({"image": frame[None]})["out"].ravel() for frame in np.load(builds / "frames.npy")])
    assert result.sqnr_db == pytest.approx(real_db(builds / name), abs=1)
    assert ratio_db(real, values) > 30


@pytest.mark.parametrize("name", [name for name in SIMULATED if name not in NOT_FORETOLD])
def test_a_build_foretold_from_another(builds, name):
    assert foretold(builds / name).sqnr_db == pytest.approx(real_db(builds / name), abs=1.5)


@pytest.mark.parametrize("name", RUINED)
@pytest.mark.parametrize("simulate", [as_built, foretold])
def test_a_build_that_tidl_ruins_gets_no_figure(builds, name, simulate):
    with pytest.raises(ValueError, match=r"no figure|overflow"):
        simulate(builds / name)


def test_the_combinations_that_may_be_suggested_are_those_of_the_working_builds(builds):
    assert recorded() == working_combinations(builds)


def test_a_combination_that_no_build_has_shown_is_not_foretold(builds, monkeypatch):
    without = {combination for combination in recorded() if combination[:2] != ("Concat", "asymmetric")}
    monkeypatch.setattr("tidl_logparse.network.proven.recorded", lambda: without)
    with pytest.raises(ValueError, match="no recorded build of TIDL shows that this works: Concat in the asymmetric"):
        foretold(builds / "concat/asymmetric")


@pytest.mark.parametrize(
    ("name", "layer", "style"), [("mul", "mul2", 2), ("average", "averagepool1", 2), ("add", "relu3", 6)]
)
def test_a_weight_list_that_ruins_the_real_build_is_refused(builds, name, layer, style):
    options = {"quantizationStyle": style, "calibrationOption": 0, "params16bitNamesList": f"{layer},"}
    with pytest.raises(ValueError, match=f"{layer}, which has no weights"):
        symmetric(builds / name).with_options(options)


def test_the_sigmoid_of_am62a_is_not_known(builds):
    run = tl.read(builds / "sigmoid/symmetric", builds / "sigmoid/model.onnx", soc="AM62A")
    with pytest.raises(ValueError, match="AM62A computes an 8-bit Sigmoid by an approximation"):
        tl.simulate(run, builds / "frames.npy")


def test_the_symmetric_style_is_not_foretold_from_a_matmul_that_holds_its_bias(builds):
    with pytest.raises(ValueError, match="other layers around a MatMul"):
        as_built(builds / "dense-rows/asymmetric").with_options({"quantizationStyle": 2})


def test_the_asymmetric_style_has_the_bias_in_the_matmul(builds):
    expected, built = foretold(builds / "dense-rows/asymmetric"), tl.read(builds / "dense-rows/asymmetric")
    computing = ([it.type for it in run.network.layers if it.computes] for run in (expected.compile.simulator, built))
    assert next(computing) == next(computing)


def test_a_list_in_the_other_style_is_not_foretold_around_a_layer_norm(builds):
    with pytest.raises(ValueError, match="other layers around a LayerNorm"):
        foretold(builds / "layer-norm/asymmetric+ends")
