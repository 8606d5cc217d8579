"""`suggest` with frames."""

import json

import numpy as np
import pytest

import tidl_logparse as tl
from tests.support.onnx_models import frames as random_frames
from tests.support.recorded import SAMPLE
from tidl_logparse.accuracy.blame import Error, Fault, benefits_of
from tidl_logparse.network.widening import WideLayers

FRAMES, CALIBRATION = (np.load(SAMPLE / f"{name}.npy") for name in ("frames", "calibration"))


def search(soc=None, frames=FRAMES, **how):
    """By the SQNR alone. test_tasks.py has the search by a task."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tidl_logparse.accuracy.experiment.find_task", lambda *_: None)
        return tl.suggest(tl.read(SAMPLE, soc=soc), frames=frames, calibration=CALIBRATION, **how)


@pytest.fixture(scope="module")
def found():
    return search()


def test_lists_beat_the_best_plain_option_within_the_budget(found):
    best_plain_db = found.tried.query("mac_share == 0")["sqnr_db"].max()
    assert found.sqnr_db > best_plain_db + 5
    assert 0 < found.cost.mac_share <= 0.25
    assert "expand" in (*found.outputs, *found.weights)


def test_both_texts_to_paste_give_the_predicted_figure(found):
    importer = dict(line.replace('"', "").split(" = ") for line in found.import_config.splitlines())
    del importer["numFeatureBits"]
    for options in (found.options, importer):
        assert tl.simulate(SAMPLE, FRAMES, CALIBRATION, options).sqnr_db == found.sqnr_db


def test_names_that_gain_nothing_are_dropped(monkeypatch):
    monkeypatch.setattr("tidl_logparse.accuracy.list_search.ListSearch.grow", lambda *_: [])
    tried = search(budget=0.9).tried
    assert 0 < tried["wide_tensors"].iloc[-1] < tried["wide_tensors"].max()


def test_a_list_of_the_first_layers_competes_with_the_grown_lists(monkeypatch):
    monkeypatch.setattr("tidl_logparse.accuracy.list_search.ListSearch.grow", lambda *_: [])
    assert search(budget=0.5).outputs[:2] == ("image_netFormat", "stem")


def test_more_iterations_are_tried(found):
    assert found.tried["options"].str.contains("20 iterations").any()


def test_larger_budgets_are_tried_for_a_network_that_stays_poor(monkeypatch):
    monkeypatch.setattr("tidl_logparse.accuracy.search.USABLE_DB", 50)
    found = search()
    assert not found.tried.query("0.25 < mac_share <= 0.5").empty
    assert not found.tried.query("0.5 < mac_share <= 0.75").empty


def test_the_asymmetric_style_is_not_tried_on_a_soc_that_lacks_it(found):
    assert found.tried["options"].str.contains("asymmetric").any()
    assert not search("TDA4VM", budget=0).tried["options"].str.contains("asymmetric").any()


def test_scales_for_each_depthwise_channel_are_never_tried_with_a_list():
    by_channel = search("TDA4VM").tried.query("options.str.contains('calibrationOption 15')")
    assert list(by_channel["mac_share"]) == [0]


def test_a_calibration_that_does_not_fit_the_frames_is_cured_first():
    assert search(frames=(FRAMES + 2.1) * 54, budget=0).notes[0].startswith("First check the preprocessing")


def test_advice_must_also_win_on_the_frames_that_the_search_did_not_use(monkeypatch):
    monkeypatch.setattr("tidl_logparse.accuracy.trials.Trial.check_db", 0)
    kept = search(budget=0)
    assert kept.options == {}
    assert "keep the build" in kept.notes[0]


def test_a_frame_that_clips_counts_even_in_the_other_half():
    frames = np.concatenate([CALIBRATION[:8] / 2, CALIBRATION[:4]])
    frames[0::2] /= 4
    found = search(frames=frames, budget=0)
    assert found.sqnr_db >= found.tried.query("mac_share == 0")["sqnr_db"].max() - 0.5


def test_a_network_that_stays_poor_is_told_what_would_help(monkeypatch):
    monkeypatch.setattr("tidl_logparse.accuracy.search.USABLE_DB", 50)
    notes = " ".join(search(budget=0).notes)
    assert "With 100.0 % of the MACs in 16 bits" in notes
    assert "QAT" in notes


@pytest.mark.parametrize("frames", [FRAMES[:3], FRAMES[[0] * 16], FRAMES[[0, 1, 2] * 5]])
def test_only_different_frames_count(frames):
    with pytest.raises(ValueError, match="at least 4 different frames"):
        search(frames=frames)


def test_the_command_lists_and_draws_the_trials(cli, tmp_path):
    given = ("classifier", "--frames", "classifier/frames.npy", "--suggest", "--budget", "0")
    facts = json.loads(cli("precision", *given, "--json", "--plot", tmp_path / "tried.svg").out)["suggestion"]
    assert [row["role"] for row in facts["tried"]].count("suggested") == 1
    assert (tmp_path / "tried.svg").stat().st_size


def test_a_convolution_that_ends_in_an_add_layer_is_kept_off_the_weight_list(corpus):
    run = tl.read(corpus / "tidl-runs/vit/8bit", corpus / "tidl-runs/vit/model.onnx")
    shape = run.files.model.record.tensors[0].dims
    simulator = tl.simulate(run, random_frames(shape, 2, seed=0)).compile.simulator
    benefits = benefits_of({Error(layer, Fault.ARITHMETIC): 1 for layer in simulator.layers}, simulator, WideLayers())
    lists = {benefit.layer.name: benefit.widens for benefit in benefits}
    assert lists["/Reshape_output_0"] == "output"
    assert lists["/stem/act/Relu_output_0"] == "weights"
