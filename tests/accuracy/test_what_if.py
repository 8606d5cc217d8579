"""What a list widens."""

import json

import pytest

import tidl_logparse as tl
from tests.support.artifacts import artifact_files, write_artifacts, write_files
from tests.support.console import layer_table
from tests.support.network import Network, branching, chain
from tests.support.reading import codes, read_text
from tests.support.recorded import WHOLE_MODELS, unpacked
from tests.support.simulation import with_barrier


def build(folder, net, release="11_02_04_00", **options):
    files = artifact_files(net, **options)
    return write_files(folder, {**files, "run.log": files["run.log"].replace("10_00_08_00", release)})


def test_every_command_names_the_same_harm(cli, tmp_path):
    root = unpacked(WHOLE_MODELS, tmp_path)
    given, harm = [root / "weightless"], "The weight list names middle, which has no weights"
    frames = ("--frames", root / "frames.npy")
    assert harm in cli("precision", *given, "--try-weights", "middle,", columns=200).out
    assert harm in cli("precision", *given, "--try-weights", "middle,", *frames, columns=200).err
    (root / "weightless/import.txt").write_text('inputNetFile = model.onnx\nparams16bitNamesList = "middle,"\n')
    assert harm in cli("precision", *given, *frames, "--suggest", columns=200).err
    assert harm in cli("diagnose", *given, columns=200).out


def attention():
    net = Network()
    shape = (4, 8, 8)
    x = net.add("DataConvert", "in_netFormat", [net.input("in", *shape)], shape)
    bias = net.add("ConstData", "bias", [], shape)
    left, right = net.conv("left", x, 4), net.conv("right", x, 4)
    added = net.sum("biased", net.sum("add", left, right), bias)
    gelu = net.add("BatchNorm", "gelu", [added], shape, activation="GELU")
    gate = net.add("BatchNorm", "gate", [net.conv("mix", gelu, 4)], shape, activation="Sigmoid")
    index = net.add("Reshape", "index", [gate], shape, element_type="int32")
    net.output(net.conv("scores", net.global_pool("global", net.conv("last", index, 4)), 2, 1))
    return net


@pytest.fixture
def tried(cli, tmp_path):
    def run(net, names, weights="", release="11_02_04_00"):
        folder = build(tmp_path, net, release)
        facts = json.loads(cli("precision", folder, "--try", names, "--try-weights", weights, "--json").out)
        outputs, weighted = (" ".join(row["name"] for row in facts[key]) for key in ("widened", "widened_weights"))
        return outputs, weighted, " ".join(f"{row['producer']}>{row['reader']}" for row in facts["barriers"])

    return run


@pytest.mark.parametrize(
    ("names", "weights", "outputs", "weighted"),
    [
        ("in", "", "in_netFormat", "left right"),
        ("left", "", "left right", "left right"),
        ("add", "", "bias add", ""),
        ("biased", "", "biased", "gelu"),
        ("mix", "", "mix gate", "mix gate"),
        ("gate", "", "mix gate", "mix gate"),
        ("last", "", "last global", "last scores"),
        ("global", "", "global", "scores"),
        ("", "mix", "", "mix"),
        ("", "gate", "mix gate", "mix gate"),
        ("", "global", "last global", "last scores"),
    ],
)
def test_seeds_and_their_spread(tried, names, weights, outputs, weighted):
    assert tried(attention(), names, weights) == (outputs, weighted, "")


@pytest.mark.parametrize(
    ("names", "outputs", "barriers"),
    [
        ("stem", "stem", ""),
        ("max", "left right joined max", ""),
        ("max,", "max", "joined>max"),
        ("max stem", "stem max", "joined>max"),
        ("left,", "left right joined max", ""),
        ("joined,", "left right joined max", ""),
        ("max, right", "left right joined max", ""),
        ("out, stem", "stem out_netFormat", ""),
    ],
)
def test_only_a_name_before_a_separator_makes_a_barrier(tried, names, outputs, barriers):
    assert tried(branching(), names)[::2] == (outputs, barriers)


def test_a_producer_with_two_readers_gets_a_barrier(tried):
    net = Network()
    stem = net.conv("stem", net.input("in", 1, 4, 4), 2)
    net.output(net.sum("add", stem, net.conv("inner", stem, 2)))
    assert tried(net, "inner,") == ("inner", "inner", "stem>add")
    assert tried(net, "inner") == ("stem inner", "stem inner", "")


def test_a_sequence_is_taken_as_joined_by_commas(tmp_path):
    run = tl.read(build(tmp_path, branching()))
    assert [len(tl.widen(run, names)) for names in (["max"], ["max", "stem"], ["stem", "max"], [])] == [4, 2, 5, 0]
    assert tl.widening_cost(run, "max,").extra_activation_bytes == 8 * 4 * 4 + 2 * 8 * 8 * 8


def test_an_earlier_release_gets_the_closure_and_a_warning(tried, cli, tmp_path):
    assert tried(branching(), "max,", release="11_01_06_00")[::2] == ("left right joined max", "")
    out = cli("precision", tmp_path, "--try", "max,", columns=200).out
    assert "Release 11.2 would put in barriers" in out
    assert "\nleft, right, joined, max,\n" in out


def test_a_split_gelu_is_warned_of_with_the_safe_list(cli, tmp_path):
    out = cli("precision", build(tmp_path, attention()), "--try", "gelu", columns=200).out
    assert "The GELU gelu has an input and an output of different widths" in out
    assert "not on a board" in out
    assert "\nbiased, gelu,\n" in out


def test_a_builds_own_barrier_is_warned_of_and_looked_through(cli, tmp_path):
    net = with_barrier(branching(), after=4)
    net.layers[6].element_type = "uint16"
    run = tl.read(folder := build(tmp_path, net, outputs="max,"))
    assert codes(run) == ["16bit-barrier"]
    assert list(tl.widen(run, "max")["name"]) == ["left", "right", "joined", "max"]
    assert "barrier between joined and max" in cli("precision", folder, columns=200).out


def test_from_a_log_alone_the_spread_is_called_an_estimate(tmp_path, cli):
    (log := tmp_path / "a.log").write_text(layer_table(branching()))
    assert list(tl.widen(tl.read(log), ["mixed"])["name"]) == ["mixed", "average"]
    assert "An estimate" in cli("precision", log, "--try", "mixed").out


def test_a_name_that_tidl_would_ignore_gets_the_nearest(tmp_path):
    with pytest.raises(ValueError, match="nearest: left"):
        tl.widen(tl.read(write_artifacts(tmp_path, branching())), ["Left"])


def test_a_complaint_about_a_name_that_a_layer_has_is_no_proof():
    run = read_text("Invalid Layer Name  a\nInvalid Layer Name  z\n" + layer_table(chain("a")))
    assert list(run.requests["status"]) == ["matched", "ignored"]


@pytest.mark.parametrize(
    ("keys", "bits"),
    [("numParamBits = 32", 32), ("numParamBits = 12", 16), ("numParamBits = 8\nnumFeatureBits = 16", 16)],
)
def test_the_importers_two_widths(keys, bits):
    assert read_text(f"inputNetFile = a.onnx\n{keys}\n").overview.tensor_bits == bits
