"""Builds with the settings of TI's Python flow, against what the real TIDL gave."""

import pytest

import tidl_logparse as tl
from tests.support.reading import codes


def simulate(folder, options=None):
    return tl.simulate(tl.read(folder), folder / "frames.npy", options=options)


@pytest.mark.parametrize(("name", "real_db"), [("no-dataconvert", 25.2), ("old-qparams", 26.0), ("uint8-input", 28.3)])
def test_the_build_as_it_is(corpus, name, real_db):
    assert simulate(corpus / "runtime" / name).sqnr_db == pytest.approx(real_db, abs=0.2)


def test_an_input_that_the_arm_converts_keeps_its_scale_in_a_new_compile(corpus):
    result = simulate(corpus / "runtime/no-dataconvert", {"output_feature_16bit_names_list": "expand,"})
    assert result.sqnr_db == pytest.approx(29.6, abs=0.5)


def test_a_bypassed_calibration_is_a_finding(corpus):
    assert "calibration-bypassed" in codes(tl.read(corpus / "runtime/old-qparams"))


def test_a_suggestion_turns_off_what_would_defeat_it(corpus):
    folder = corpus / "runtime/old-qparams"
    options = tl.suggest(tl.read(folder), frames=folder / "frames.npy", budget=0).options
    assert options["advanced_options:quant_params_proto_path"] == ""
    assert options["advanced_options:mixed_precision_factor"] == -1
    assert options["advanced_options:calibration_frames"] == 12
