"""`repair`, and the rewritings that it tries."""

import json
import shutil

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidl_logparse as tl
from tests.support.onnx_models import Builder, frames
from tests.support.recorded import REPAIRED, SAMPLE, ratio_db, unpacked
from tidl_logparse.accuracy.experiment import UNSEEN
from tidl_logparse.rewriting.draft import Draft
from tidl_logparse.rewriting.equalising import Equaliser
from tidl_logparse.rewriting.gates import without_hard_sigmoids
from tidl_logparse.rewriting.rounding import rounded
from tidl_logparse.simulation.model import Model

FRAMES = [{"image": frame[None]} for frame in frames((1, 3, 8, 8), 8, seed=0)]
GAINS = np.array([20, 1, 0.1, 1])
STEPS = {
    "relu": lambda net, x: net.relu(net.conv(x, 4, gains=GAINS)),
    "batch norm": lambda net, x: net.relu(net.batch_norm(net.conv(x, 4, gains=GAINS))),
    "depthwise": lambda net, x: net.relu(net.conv(x, 4, groups=4, gains=1 / GAINS)),
    "grouped": lambda net, x: net.conv(x, 4, groups=2),
    "residual": lambda net, x: net.op("Add", x, net.conv(x, 4, gains=GAINS)),
    "concat": lambda net, x: net.conv(net.concat(x, net.relu(net.conv(x, 4, gains=GAINS))), 4, 1),
    "silu": lambda net, x: net.silu(net.conv(x, 4, 1, gains=GAINS)),
    "patches": lambda net, x: net.silu(net.conv(net.resize(x), 4, 2, stride=2, gains=GAINS, padding=0)),
    "hard swish": lambda net, x: net.op("HardSwish", net.conv(x, 4, 1, gains=GAINS)),
    "excite": lambda net, x: net.op("Mul", x, net.op("Sigmoid", net.conv(net.op("GlobalAveragePool", x), 4, 1))),
    "hard excite": lambda net, x: net.op(
        "Mul", x, net.op("HardSigmoid", net.conv(net.op("GlobalAveragePool", x), 4, 1))
    ),
    "tanh": lambda net, x: net.op("Tanh", x),
}


def draft_of(steps):
    net = Builder((1, 3, 8, 8), seed=1)
    x = net.conv("image", 4, gains=GAINS)
    for step in steps:
        x = STEPS[step](net, x)
    model = Model(net.model(net.conv(x, 2, 1, name="out")))
    model.fold_constants(FRAMES[0])
    return Draft(model)


def outputs(model):
    return np.array([model.up_to(["out"])(frame) for frame in FRAMES])


@given(st.lists(st.sampled_from([*STEPS]), max_size=4), st.booleans(), st.integers(0, 20_000))
def test_equalising_keeps_the_float_function(steps, has_channel_scales, spare_macs):
    draft = draft_of(steps)
    equaliser = Equaliser(draft, FRAMES[:4], has_channel_scales=has_channel_scales)
    gates = [*equaliser.channels.gates]
    new = without_hard_sigmoids(equaliser.equalised(16, gates, equaliser.to_copy(gates, spare_macs))).as_model()
    onnx.checker.check_model(new.proto)
    # The Clip before a Sigmoid is not exact.
    assert ratio_db(outputs(draft.original), outputs(new)) > (40 if {"silu", "patches"} & {*steps} else 80)


def test_equalising_narrows_the_spread_of_the_channels():
    equalised = Equaliser(draft_of(["depthwise"]), FRAMES, has_channel_scales=True).equalised(256, ())
    tops = np.abs(equalised.taps(equalised.nodes[0])).max(axis=(1, 2))
    assert tops.max() / tops.min() < GAINS.max() / GAINS.min() / 10


def test_a_gate_gets_a_copy_of_its_layer_only_within_the_spare_macs():
    equaliser = Equaliser(draft_of(["hard swish"]), FRAMES, has_channel_scales=True)
    gates = [*equaliser.channels.gates]
    macs_of_the_copy_and_the_mul = 4 * 8 * 8 * (4 + 1)
    assert equaliser.to_copy(gates, macs_of_the_copy_and_the_mul) == gates
    assert equaliser.to_copy(gates, macs_of_the_copy_and_the_mul - 1) == []


def test_the_weights_that_unscale_a_gate_are_exact_in_8_bits():
    equaliser = Equaliser(draft_of(["hard swish"]), FRAMES, has_channel_scales=False)
    new = equaliser.equalised(64, equaliser.channels.gates)
    [factors] = (new.constants[node.input[1]] for node in new.nodes if node.output[0].endswith("/unscaled"))
    steps = 128 * factors / factors.max()
    assert steps.min() < 64
    assert steps == pytest.approx(np.rint(steps), abs=1e-3)


def test_a_repair_adds_no_macs_beyond_the_budget(tmp_path):
    onnx.save(draft_of(["hard swish", "depthwise", "hard swish"]).original.proto, tmp_path / "model.onnx")
    run, given = tl.forecast(tmp_path / "model.onnx", "AM68A"), frames((1, 3, 8, 8), 16, seed=0)
    assert tl.repair(run, given, budget=0).mac_growth <= 0
    assert tl.repair(run, given, budget=0.25).mac_growth <= 0.25


def test_error_feedback_beats_plain_rounding_on_the_same_grid():
    draft = draft_of([])
    first = draft.nodes[0]
    weights = draft.constants[first.input[1]]
    scale = 127 / np.abs(weights).max()
    plain, careful = draft.copy(), rounded(draft, {first.output[0]: np.array([scale])}, FRAMES)
    plain.constant(first.input[1], np.rint(weights * scale) / scale)
    steps = careful.constants[first.input[1]] * scale
    assert steps == pytest.approx(np.rint(steps), abs=1e-3)
    plain_db, careful_db = (ratio_db(outputs(draft.original), outputs(new.as_model())) for new in (plain, careful))
    assert careful_db > plain_db + 1


@pytest.fixture(scope="module")
def found():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tidl_logparse.accuracy.experiment.find_task", lambda *_: None)
        return tl.repair(tl.read(SAMPLE, soc="TDA4VM"), SAMPLE / "frames.npy", SAMPLE / "calibration.npy", budget=0)


def test_the_repair_beats_options_alone_for_free(found):
    assert found.sqnr_db > found.without_repair.sqnr_db + 3
    assert (found.added_layers, found.cost.mac_share) == (0, 0)
    old = onnx.load(SAMPLE / "model.onnx").graph
    assert (found.model.graph.input, found.model.graph.output) == (old.input, old.output)


def test_the_original_is_never_overwritten(found):
    with pytest.raises(ValueError, match="never overwritten"):
        found.save(SAMPLE / "model.onnx")


def test_the_real_build_of_the_repaired_sample_is_as_good_as_foretold(found, tmp_path):
    folder = unpacked(REPAIRED, tmp_path)
    in_float = tl.simulate(SAMPLE, SAMPLE / "frames.npy").float_outputs["logits"]
    assert ratio_db(in_float[UNSEEN], np.load(folder / "outputs.npy")[UNSEEN]) == pytest.approx(found.sqnr_db, abs=1)


def test_no_model_is_written_if_options_do_as_well(tmp_path):
    found = tl.repair(SAMPLE, SAMPLE / "photos", task=lambda *_: 1)
    with pytest.raises(ValueError, match="Options alone do as well"):
        found.save(tmp_path / "new.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_starts_from_a_model_alone(cli, tmp_path):
    for name in ("model.onnx", "config.yaml"):
        shutil.copy(SAMPLE / name, tmp_path)
    given = ("repair", "model.onnx", "config.yaml", "--soc", "TDA4VM", "--frames", SAMPLE / "photos", "--budget", "0")
    assert cli(*given, "-o", "model.onnx", folder=tmp_path).code == 2
    facts = json.loads(cli(*given, "--json", folder=tmp_path).out)
    assert (tmp_path / "repaired.onnx").exists() == bool(facts["model"])
    assert facts["options"]["advanced_options:add_data_convert_ops"] == 3
