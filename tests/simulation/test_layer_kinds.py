"""Each kind of layer, against what the real TIDL gave for a tiny network around it."""

import json
from functools import cache

import numpy as np
import onnxruntime
import pytest

import tidl_logparse as tl
from tests.support.onnx_models import tiny_networks
from tests.support.recorded import ARCHIVE, CONFIGS, unpacked
from tidl_logparse.accuracy.tensor_errors import sqnr_db

UNSET = {"numParamBits": 8, "quantizationStyle": 2, "biasCalibrationIterations": 1}
TIDL_FAILS = {("hard-sigmoid", "asymmetric-mixed")}
ROUNDED_DIFFERENTLY = {("hard-sigmoid", "asymmetric")}
CASES = [(name, build) for name in tiny_networks() for build in CONFIGS if (name, build) not in TIDL_FAILS]


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    return unpacked(ARCHIVE, tmp_path_factory.mktemp("tiny"))


@cache
def as_built(root, name, build):
    run = tl.read(root / name / build, root / name / "model.onnx")
    return tl.simulate(run, root / "frames.npy", root / "calibration.npy")


def ratio_db(wanted, got):
    return sqnr_db(np.square(wanted, dtype=float).sum(), np.square(wanted - got, dtype=float).sum())


@pytest.mark.parametrize(("name", "build"), CASES)
def test_as_built_and_compiled_anew(builds, name, build):
    real = np.load(builds / name / build / "outputs.npy")
    model = onnxruntime.InferenceSession(builds / name / "model.onnx")
    exact = np.array([model.run(None, {"image": frame[None]})[0].ravel() for frame in np.load(builds / "frames.npy")])
    real_db = ratio_db(exact, real)
    result = as_built(builds, name, build)
    options = UNSET | json.loads((builds / name / build / "options.json").read_text())
    anew = as_built(builds, name, "8bit").with_options(options)
    network = result.compile.network
    values = np.array([network.run({"image": frame[None]})["out"].ravel() for frame in np.load(builds / "frames.npy")])
    assert result.sqnr_db == pytest.approx(real_db, abs=0.6)
    assert anew.sqnr_db == pytest.approx(real_db, abs=1.2)
    assert result.approximate == []
    if (name, build) not in ROUNDED_DIFFERENTLY:
        assert ratio_db(real, values) > real_db + 6, "the values are not much nearer to TIDL's than those of float"


@pytest.mark.parametrize(
    ("name", "layer", "style"), [("mul", "mul2", 2), ("average", "averagepool1", 2), ("add", "relu3", 6)]
)
def test_a_weight_list_that_ruins_the_real_build_is_refused(builds, name, layer, style):
    options = {"quantizationStyle": style, "calibrationOption": 0, "params16bitNamesList": f"{layer},"}
    with pytest.raises(ValueError, match=f"{layer}, which has no weights"):
        as_built(builds, name, "8bit").with_options(options)


def test_a_symmetric_add_in_the_weight_list_does_no_harm(builds):
    built = as_built(builds, "add", "8bit")
    assert built.with_options({"params16bitNamesList": "relu3,"}).sqnr_db == pytest.approx(built.sqnr_db, abs=1)
