"""Widening, its cost, and the advice."""

import ast
import json
import shutil

import pytest

import tidl_logparse as tl
from tests.support.artifacts import NET, artifact_files, write_artifacts, write_files
from tests.support.console import layer_table
from tests.support.network import Network
from tests.support.reading import read_text
from tests.support.samples import SAMPLES
from tests.support.trial import try_the_advice


def branching():
    net = Network()
    stem = net.conv("stem", net.input("in", 3, 8, 8), 4)
    joined = net.concat("joined", net.conv("left", stem, 4), net.conv("right", stem, 4))
    mixed = net.conv("mixed", net.pool("max", joined), 4, 1)
    last = net.conv("out_netFormat", net.pool("average", mixed, "Average"), 2, 1)
    net.output(net.add("DataConvert", "out", [last], net.layers[last].shape, element_type="float32"))
    return net


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tl.read(write_artifacts(tmp_path_factory.mktemp("run"), branching()))


@pytest.mark.parametrize(
    ("names", "widened"),
    [
        (["stem"], ["stem"]),
        (["left"], ["left", "right", "joined", "max"]),
        (["max"], ["left", "right", "joined", "max"]),
        (["mixed"], ["mixed"]),
        ("out, stem", ["stem", "out_netFormat"]),
        ([], []),
    ],
)
def test_widen(run, names, widened):
    assert list(tl.widen(run, names)["name"]) == widened


def test_from_a_log_alone_the_spread_is_called_an_estimate(tmp_path, cli):
    (log := tmp_path / "a.log").write_text(layer_table(branching()))
    assert list(tl.widen(tl.read(log), ["mixed"])["name"]) == ["mixed", "average"]
    assert "An estimate" in cli("precision", log, "--try", "mixed").out


def test_a_name_that_tidl_would_ignore_gets_the_nearest(run):
    with pytest.raises(ValueError, match="nearest: left"):
        tl.widen(run, ["Left"])


def test_cost_counts_the_layer_and_its_readers(run):
    net = branching()
    cost = tl.widening_cost(run, ["stem"])
    assert cost.mac_share == sum(layer.macs for layer in net.layers[1:4]) / net.macs
    assert (cost.extra_activation_bytes, cost.extra_weight_bytes) == (4 * 8 * 8, 9 * (3 * 4 + 4 * 4 + 4 * 4))
    assert tl.widening_cost(run, weights=["stem"]).mac_share == net.layers[1].macs / net.macs
    from_a_log = tl.widening_cost(read_text(layer_table(net)), ["stem"])
    assert (from_a_log.extra_weight_bytes, from_a_log.extra_time_us) == (cost.extra_weight_bytes, None)


def test_the_estimated_time_is_that_of_the_mixed_build_from_either_build(sample):
    narrow, mixed = sample("8bit"), sample("mixed")
    extra = mixed.overview.est_time_us - narrow.overview.est_time_us
    for run in (narrow, mixed):
        assert tl.widening_cost(run, mixed.requests["name"]).extra_time_us == pytest.approx(extra, rel=0.02)


def test_a_wide_builds_estimate_is_not_widened_again_without_its_graph_file(sample, tmp_path):
    shutil.copytree(SAMPLES / "mixed", tmp_path / "bare", ignore=shutil.ignore_patterns("*.svg"))
    names = sample("mixed").requests["name"]
    assert tl.widening_cost(tl.read(tmp_path / "bare"), names) == tl.widening_cost(sample("mixed"), names)


def test_a_float_output_costs_nothing(tmp_path):
    net = Network()
    net.output(
        net.add("BatchNorm", "f", [net.conv("c", net.input("in", 1, 4, 4), 2)], (2, 4, 4), element_type="float32")
    )
    assert tl.widening_cost(tl.read(write_artifacts(tmp_path, net)), "f").mac_share == 0


def test_lists_that_are_over_the_budget_already(cli):
    assert "over the budget already" in cli("precision", "mixed", "--suggest", "--budget", "10%").out


def test_asked_against_got(tmp_path, cli):
    net = branching()
    for at in (2, 3, 4, 5):
        net.layers[at].element_type = "uint16"
    facts = json.loads(cli("precision", write_artifacts(tmp_path, net, outputs="left, mixd, stem"), "--json").out)
    got = [(row["name"], row["status"], row["nearest"][:1]) for row in facts["requests"]]
    assert got == [("left", "applied", []), ("mixd", "ignored", ["mixed"]), ("stem", "no effect", [])]
    assert [row["reason"] for row in facts["wide_layers"]] == ["asked for", *["widened by a neighbour"] * 3]


def test_the_searchs_files_give_reasons_and_a_ranking(tmp_path, cli):
    net = branching()
    net.layers[6].element_type = "uint16"
    factors = (
        f"Data Id = {at}\nLayer Name = {net.layers[at].name}\nError = 0.1\nImpact factor = {at}\n" for at in (1, 6)
    )
    files = {
        f"{NET}_impact_factor_calculation.txt": "MODE: 8 bit\nError = 0.5\n" + "-----\n".join(factors),
        f"{NET}_layers_selection.txt": "overall added layers names mixed\n",
    }
    folder = write_files(tmp_path, artifact_files(net) | files)
    assert "chosen by the search" in cli("precision", folder).out
    ranking = tl.suggest(tl.read(folder)).ranking
    assert (list(ranking["name"]), set(ranking["evidence"])) == (["mixed", "stem"], {"impact factors"})


def test_risk_signs_give_text_to_paste_within_the_budget(run):
    suggestion = tl.suggest(run, budget=1)
    assert set(suggestion.ranking["evidence"]) == {"risk signs"}
    assert ast.literal_eval(f"{{{suggestion.python_options}}}") == {
        "advanced_options:output_feature_16bit_names_list": "out, stem"
    }
    assert suggestion.import_config == 'outputFeature16bitNamesList = "out, stem"'
    tight = tl.suggest(run, budget=0.1)
    assert (tight.outputs, list(tight.ranking["obstacle"].dropna())) == (("out",), ["over the budget"])
    assert tight.cost.mac_share <= 0.1


@pytest.mark.parametrize(
    ("name", "obstacle"), [("a,b", "cannot hold"), ('a"b', "cannot hold"), ("n" * 55, "may be cut")]
)
def test_a_name_that_cannot_be_listed_is_flagged_and_not_emitted(name, obstacle):
    net = Network()
    net.output(net.conv("it's", net.conv(name, net.input("in", 1, 4, 4), 1), 1))
    suggestion = tl.suggest(read_text(layer_table(net)), budget=1)
    assert obstacle in suggestion.ranking["obstacle"].dropna().item()
    assert list(ast.literal_eval(f"{{{suggestion.python_options}}}").values()) == ["it's"]


def test_a_suggestion_keeps_the_names_that_the_run_has(sample):
    asked = tuple(sample("mixed").requests["name"])
    assert tl.suggest(sample("mixed"), budget=1).outputs[: len(asked)] == asked


@pytest.mark.parametrize("seed", range(24))
def test_the_advice_finds_planted_layers_and_beats_other_lists(tmp_path, seed):
    trial = try_the_advice(seed, tmp_path)
    assert trial.ranked_first == trial.planted
    assert trial.sqnr_db.pop("suggested") > max(trial.sqnr_db.values())
