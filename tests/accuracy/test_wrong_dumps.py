"""Dumps that are not of the two builds are refused."""

import shutil

import pytest

import tidl_logparse as tl
from tidl_logparse.network.harms import harms
from tidl_logparse.network.widening import Widener


@pytest.mark.parametrize("without", ["nothing", "*.y", "*_float.bin"])
@pytest.mark.parametrize(
    ("build", "first", "second"),
    [
        ("8bit", "8bit", "float"),
        ("8bit", "float", "16bit"),
        ("8bit", "float", "mixed"),
        ("16bit", "float", "8bit"),
        ("8bit", "float", "float"),
        ("8bit", "8bit", "8bit"),
        ("float", "float", "8bit"),
    ],
)
def test_real_dumps_of_another_build(corpus, cli, tmp_path, build, first, second, without):
    root = corpus / "tidl-runs/mobilenet"
    for name in {first, second}:
        ignore = None if name == "float" else shutil.ignore_patterns(without)
        shutil.copytree(root / name / "traces", tmp_path / name, ignore=ignore)
    result = cli("precision", root / build, "--traces", tmp_path / first, tmp_path / second)
    assert result.code == 2
    assert result.out == ""


@pytest.mark.parametrize("folders", [("8bit", "float"), ("float", "mixed"), ("float", "float"), ("8bit", "8bit")])
def test_the_samples_dumps_of_another_build(cli, folders):
    result = cli("precision", "8bit", "--traces", *(f"traces/{name}" for name in folders), columns=300)
    assert result.code == 2
    assert "Give the folder of the float dumps first" in result.err


@pytest.mark.parametrize("path", ["import.log", "8bit"])
def test_without_a_measurement_there_is_no_list(cli, path):
    result = cli("precision", path, "--suggest", columns=300)
    assert result.code == 2
    assert "Give the ONNX model and --frames" in result.err


@pytest.mark.parametrize("name", ["8bit+risk", "8bit+traces", "asym+risk", "asym+traces"])
def test_a_real_list_that_splits_a_table_activation_is_a_finding(real, name):
    assert "split-gelu" in set(real(f"fixed-point/mobilenetv3s/{name}").findings["code"])


@pytest.mark.parametrize("name", ["8bit", "asym"])
def test_no_suggestion_splits_a_table_activation_or_widens_an_asymmetric_hard_sigmoid(real, name):
    run = real(f"fixed-point/mobilenetv3s/{name}")
    errors = run.layers.iloc[::2].assign(noise_added=1.0, sqnr_lost_db=9.0, rounding_sqnr_db=9.0)
    suggestion = tl.suggest(run, errors, budget=1)
    plan = Widener(run.network).apply(suggestion.outputs, suggestion.weights, barriers=False)
    assert len(plan.outputs) > 9
    assert harms(run.network, plan, run.network.style) == []
    assert name == "8bit" or all(layer.activation != "TIDL_HardSigmoid" for layer in plan.outputs)
