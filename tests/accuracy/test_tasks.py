"""The agreement with float, for each task and through each command."""

import json
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import tidl_logparse as tl
from tests.support.recorded import SAMPLE, WHOLE_MODELS, unpacked
from tidl_logparse.accuracy import detections
from tidl_logparse.accuracy.pipeline import Pipeline
from tidl_logparse.accuracy.tasks import Classification, Detection, Segmentation, find_task
from tidl_logparse.simulation.model import Model

PHOTOS = ("--frames", "classifier/photos")


@pytest.fixture(scope="module")
def result():
    return tl.simulate(SAMPLE, SAMPLE / "photos")


def top_class(wanted, got):
    return np.mean(wanted["logits"].argmax(1) == got["logits"].argmax(1))


def test_users_can_compute_the_agreement_from_the_outputs(result):
    assert result.fixed_outputs["logits"].shape == (64, 10)
    assert 0.5 < result.agreement == top_class(result.float_outputs, result.fixed_outputs) < 1
    assert tl.simulate(SAMPLE, SAMPLE / "photos", task=top_class).agreement == pytest.approx(result.agreement)


def test_the_margin_is_the_binomial_one_and_never_zero():
    task, same, other = Classification("out"), [[1, 0, 0]], [[0, 1, 0]]
    assert task.agreement(np.array([same] * 80 + [other] * 20)).margin == pytest.approx(1.96 * 0.04, rel=0.01)
    assert task.agreement(np.array([same] * 8)).margin == 0.2


def test_the_mean_iou_is_over_the_classes_that_occur():
    task = Segmentation("out", None, None)
    counts = task.counts({"out": np.array([0, 0, 0, 5])}, {"out": np.array([0, 0, 5, 5])})
    assert task.agreement(counts[None]).share == pytest.approx((2 / 3 + 1 / 2) / 2)


def test_a_single_channel_counts_only_its_foreground():
    task = Segmentation("out", None, 0.5)
    counts = task.counts({"out": np.array([0, 0, 0.9, 0.8])}, {"out": np.array([0, 0, 0.6, 0.4])})
    assert task.agreement(counts[None]).share == 0.5


WANTED = np.array([[0, 0, 10, 10, 0.9, 1], [20, 20, 30, 30, 0.8, 2], [40, 40, 50, 50, 0.1, 2]])
GOT = np.array([[1, 1, 10, 10, 0.7, 1], [20, 20, 30, 30, 0.8, 3], [40, 40, 50, 50, 0.2, 2]])


def as_yolo(table, *, has_objectness):
    by_class = np.eye(4)[table[:, 5].astype(int)] * table[:, 4:5]
    boxes = [(table[:, :2] + table[:, 2:4]) / 2, table[:, 2:4] - table[:, :2]]
    rows = np.hstack([*boxes, *[np.ones((3, 1))] * has_objectness, by_class]).repeat(2, axis=0)
    return [rows[None] if has_objectness else rows.T[None]]


@pytest.mark.parametrize(
    ("decode", "outputs"),
    [
        (detections.final_boxes, lambda table: [table]),
        (detections.final_boxes, lambda table: [table[None, :, [0, 1, 2, 3, 5, 4]]]),
        (detections.final_boxes, lambda table: [table[None, :, :5], table[None, :, 5].astype(int)]),
        (detections.final_boxes, lambda table: [table[:, :4], table[:, 5], table[:, 4]]),
        (detections.yolo_v8, lambda table: as_yolo(table, has_objectness=False)),
        (detections.yolo_v5, lambda table: as_yolo(table, has_objectness=True)),
    ],
)
def test_one_detection_is_kept_one_lost_and_one_added(decode, outputs):
    wanted, got = (dict(enumerate(outputs(table))) for table in (WANTED, GOT))
    assert Detection(decode, 0.3).counts(wanted, got).tolist() == [[1, 1, 1]]


def test_a_few_detections_are_no_evidence():
    assert Detection(detections.final_boxes, 0.3).agreement(np.array([[[9, 0, 0]]])) is None


def giving(name, values, last="Identity"):
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 64, 64])
    stored = numpy_helper.from_array(np.asarray(values, np.float32), "stored")
    nodes, output = [helper.make_node(last, ["stored"], [name])], helper.make_empty_tensor_value_info(name)
    graph = helper.make_graph(nodes, "model", [image], [output], [stored])
    return Model(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8))


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (giving("logits", np.ones((1, 7))), Classification),
        (giving("embedding", np.ones((1, 512))), type(None)),
        (giving("output0", np.ones((1, 6, 84))), Detection),
        (giving("output0", np.ones((1, 252, 7))), Detection),
        (giving("out", np.full((1, 1, 64, 64), 9), "Sigmoid"), Segmentation),
        (giving("depth", np.zeros((1, 1, 64, 64)), "Sigmoid"), type(None)),
        (giving("picture", np.ones((1, 3, 64, 64))), type(None)),
    ],
)
def test_only_outputs_that_leave_no_doubt_give_a_task(model, kind):
    assert type(find_task(None, model, {"image": np.zeros((1, 3, 64, 64), np.float32)}, Pipeline())) is kind


def test_a_head_that_tidl_replaced_runs_in_float(tmp_path):
    root = unpacked(WHOLE_MODELS, tmp_path)
    result = tl.simulate(root / "head", root / "frames.npy")
    assert result.fixed_outputs["detections"] == pytest.approx(result.float_outputs["detections"], abs=0.1)
    assert (result.fixed_outputs["detections"] != result.float_outputs["detections"]).any()
    assert result.agreement is None
    assert "The task is not known" in result.notes[-1]


def test_without_frames_those_in_temp_dir_serve_and_flatter(tmp_path, cli):
    folder = shutil.copytree(SAMPLE, tmp_path / "build")
    (folder / "tempDir").mkdir()
    np.load(SAMPLE / "calibration.npy").tofile(folder / "tempDir/calib_raw_data.bin")
    assert "flatter the build" in " ".join(cli("precision", folder).out.split())


def test_more_calibration_frames_are_suggested_where_too_few_clip():
    few = np.load(SAMPLE / "calibration.npy")[:2] * 0.75
    found = tl.suggest(SAMPLE, frames=SAMPLE / "photos", calibration=few, budget=0)
    assert found.options["advanced_options:calibration_frames"] == 20


def test_a_task_that_the_build_does_already_needs_no_new_compile():
    found = tl.suggest(SAMPLE, frames=SAMPLE / "photos", task=lambda *_: 1)
    assert found.options == {}
    assert len(found.tried) == 1


@pytest.mark.parametrize("more", [(), ("--suggest",)])
def test_the_answer_fits_one_screen_and_leads_with_the_agreement(cli, more):
    lines = cli("precision", "classifier", *PHOTOS, *more).out.splitlines()
    assert len(lines) <= 40
    assert "agree" in lines[0]


def test_check_gates_the_agreement(cli, result):
    def status(least):
        gates = json.loads(cli("check", "classifier", *PHOTOS, "--min-agreement", least, "--json").out)["gates"]
        return gates[-1]["status"]

    assert status(f"{result.agreement - 0.01:.0%}") == "passed"
    assert status(f"{result.agreement + 0.01:.2f}") == "failed"


def test_diff_and_the_report_show_the_agreement_of_each_side(cli, tmp_path):
    assert cli("diff", "classifier", "classifier", *PHOTOS).out.count("the top class agrees") == 2
    cli("report", "classifier", "--baseline", "classifier", *PHOTOS, "-o", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("the top class agrees") == 3


def test_a_simulation_shows_itself_and_a_tensors_values(result):
    assert "the top class agrees" in result._repr_html_()
    [low, high] = (line.get_xdata()[0] for line in tl.plot.values(result, "expand").lines)
    assert (low, high) == pytest.approx(result.compile.simulator.network.layers[4].range)


def test_an_error_in_a_clear_frame_guides_the_search_less_than_one_in_a_doubtful_frame():
    distance, error = Classification("logits").distance, np.array([-1.0, 0])
    clear, doubtful = np.array([12.0, 0]), np.array([0.5, 0])
    assert distance(clear, clear + error) < distance(doubtful, doubtful + error) / 1000


def test_the_distance_is_the_same_for_scores_and_for_their_probabilities():
    distance, wanted, got = Classification("out").distance, np.array([0.8, 0.2]), np.array([0.2, 0.8])
    assert distance(wanted, got) == pytest.approx(0.4)
    assert distance(np.log(wanted) + 3, np.log(got)) == pytest.approx(0.4)


def test_a_free_trial_that_is_no_better_than_the_build_does_not_hide_a_cure():
    found = tl.suggest(
        tl.read(SAMPLE, soc="TDA4VM"), frames=SAMPLE / "frames.npy", calibration=SAMPLE / "calibration.npy"
    )
    assert found.sqnr_db > 27
