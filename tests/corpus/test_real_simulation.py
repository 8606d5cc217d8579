"""What the files of the real TIDL's builds prove, and what the simulation makes of another release."""

import numpy as np
import pytest

import tidl_logparse as tl
from tests.support.corpus import labels
from tests.support.onnx_models import frames
from tests.support.reading import codes

SHOWN_BY_THE_RANGE = ("dark", "black", "zeros")


def test_only_a_wrong_calibration_gets_its_finding(corpus, whole_builds):
    for build in (*corpus.glob("fixed-point/resnet18/8bit*"), *corpus.glob("tidl-runs/*/8bit"), *whole_builds):
        assert ("calibration-input" in codes(tl.read(build))) == build.name.endswith(SHOWN_BY_THE_RANGE), build


def test_diff_leads_with_a_changed_input_range(corpus, cli):
    first, *_ = cli("diff", "8bit", "8bit-0to255", folder=corpus / "fixed-point/resnet18", columns=200).out.split("\n")
    assert "0 to 254" in first


def test_a_build_of_tis_own_tools(corpus):
    run = tl.read(corpus / "alike-with-onnx", corpus / "binaries/alike-with-onnx")
    result = tl.simulate(run, np.random.default_rng(0).random((1, 3, 192, 256), np.float32))
    assert result.reproduced_scales == (34, 34)
    assert result.with_options({}).sqnr_db == pytest.approx(result.sqnr_db, abs=1)
    assert "release 11.2" in " ".join(result.notes)


def test_a_list_that_splits_a_table_activation_is_a_finding(corpus):
    assert "split-gelu" in codes(tl.read(corpus / "fixed-point/mobilenetv3s/8bit+traces"))


def test_a_list_that_gets_a_barrier_is_refused_with_its_safe_form(corpus):
    run = tl.read(corpus / "tidl-runs/unet/8bit", corpus / "tidl-runs/unet/model.onnx")
    with pytest.raises(ValueError, match=r"barrier.*'e1, e1b, pool1,"):
        tl.simulate(run, np.ones((1, 3, 32, 32), np.float32), options={"outputFeature16bitNamesList": "e1, pool1,"})


@pytest.mark.parametrize("name", ["mobilenet", "unet"])
def test_each_tensor_of_a_mixed_build_has_the_sqnr_of_its_real_dump(corpus, name):
    folder = corpus / "tidl-runs" / name
    [dump] = folder.glob("mixed/traces/*_0000_*_float.bin")
    result = tl.simulate(tl.read(folder / "mixed", folder / "model.onnx"), dump)
    errors = result.errors.dropna(subset="sqnr_db")
    assert result.outputs["agreement"].isna().sum() == (name == "unet"), "one channel has no largest"
    real = {row["name"]: row["sqnr_db"] for row in labels(f"tidl-runs/{name}/TRUTH-mixed.tsv")}
    pairs = [(row.sqnr_db, real[row.name]) for row in errors.itertuples() if real.get(row.name, "-")[0].isdigit()]
    assert np.median([abs(ours - float(tidls)) for ours, tidls in pairs]) < 0.05


def test_a_build_in_16_bits_gets_the_best_build_within_the_budget(corpus):
    run = tl.read(corpus / "tidl-runs/unet/16bit", corpus / "tidl-runs/unet/model.onnx")
    found = tl.suggest(run, frames=frames((1, 3, 32, 32), 4, seed=0), budget=0)
    assert found.options["tensor_bits"] == 8
    assert "trades accuracy" in " ".join(found.notes)
