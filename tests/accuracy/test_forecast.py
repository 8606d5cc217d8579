"""A forecast from the model alone, against the real TIDL's builds; and the traps that `doctor` finds."""

import json
from collections import Counter

import onnx
import pytest

import tidl_logparse as tl
from tests.support.recorded import ARCHIVE, SAMPLE, STYLES, real_db, unpacked
from tests.support.traps import traps
from tidl_logparse.accuracy.experiment import Experiment
from tidl_logparse.doctor import examine
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.catalogue import read_toml

MODEL = ("classifier/model.onnx", "--soc", "AM68A")
NETS = (
    "add", "average", "batch-norm", "concat", "depthwise", "global-average", "hard-sigmoid", "hard-swish", "leaky-relu",
    "mul", "patches", "sigmoid", "silu", "transposed-3x3", "zero-bias",
)  # fmt: skip


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    return unpacked(ARCHIVE, tmp_path_factory.mktemp("tiny"))


def outline(run):
    layers = (layer for layer in run.network.layers if layer.computes)
    return Counter((layer.type, layer.activation_name, layer.out_shape.dims) for layer in layers)


@pytest.mark.parametrize("style", ["symmetric", "asymmetric"])
@pytest.mark.parametrize("name", NETS)
def test_the_layers_and_the_sqnr_are_tidls(builds, name, style):
    run, built = tl.forecast(builds / name / "model.onnx", "AM68A", STYLES[style]), builds / name / style
    result = tl.simulate(run, builds / "frames.npy", builds / "calibration.npy")
    assert outline(run) == outline(tl.read(built))
    assert result.sqnr_db == pytest.approx(real_db(built), abs=1.5)


def test_a_search_goes_on_if_tidl_would_ruin_the_default_options(monkeypatch):
    sound = Experiment.compile

    def ruin_the_default(experiment, options):
        if options == experiment.build.options:
            raise CannotAnswerError("TIDL's values overflow.")
        return sound(experiment, options)

    monkeypatch.setattr(Experiment, "compile", ruin_the_default)
    found = tl.suggest(tl.forecast(SAMPLE / "model.onnx", "AM68A"), frames=SAMPLE / "frames.npy")
    assert "as built" not in set(found.tried["role"])
    assert found.sqnr_db > 20


def test_a_node_that_no_output_needs_makes_no_layer(tmp_path):
    model = onnx.load(SAMPLE / "model.onnx")
    model.graph.node.append(onnx.helper.make_node("Sigmoid", ["stem"], ["unused"]))
    onnx.save(model, tmp_path / "model.onnx")
    with_it, without = (tl.forecast(folder / "model.onnx", "AM68A") for folder in (tmp_path, SAMPLE))
    assert list(with_it.layers["name"]) == list(without.layers["name"])


def test_the_sample_has_the_names_and_the_macs_of_its_build():
    expected, built = tl.forecast(SAMPLE / "model.onnx", "AM68A"), tl.read(SAMPLE)
    assert list(expected.layers["name"]) == list(built.layers["name"])
    assert expected.overview.macs == pytest.approx(built.overview.macs, rel=0.01)


@pytest.mark.parametrize(
    "command", [("summary",), ("advise",), ("precision", "--frames", "classifier/frames.npy", "--suggest")]
)
def test_every_page_says_that_it_is_a_forecast(cli, command):
    result = cli(command[0], *MODEL, *command[1:])
    assert result.code == 0
    assert "forecast" in result.out.splitlines()[0]


def test_check_passes_no_forecast(cli):
    assert cli("check", *MODEL).code == 1


def test_a_node_that_cannot_be_placed_is_named(builds):
    with pytest.raises(ValueError, match=r"cannot place the node LayerNormalization .* run no frame"):
        tl.forecast(builds / "layer-norm/model.onnx", "AM68A")


@pytest.mark.parametrize("code", read_toml("traps.toml"))
def test_doctor_finds_each_trap_and_passes_its_cure(tmp_path, code):
    found = []
    for model in traps()[code]:
        onnx.save(model, tmp_path / "model.onnx")
        found.append([check.name for check in examine(tmp_path / "model.onnx") if check.name in traps()])
    assert found == [[code], []]


def test_no_model_that_compiles_soundly_gets_an_alarm(builds):
    sound = [build.parent / "model.onnx" for build in builds.glob("*/symmetric")]
    assert len(sound) > 30
    assert [model for model in sound if "traps" not in [check.name for check in examine(model)]] == []


def test_the_model_comes_first_in_doctor(cli):
    assert json.loads(cli("doctor", "classifier/model.onnx", "--json").out)["checks"][0]["name"] == "input sizes"
