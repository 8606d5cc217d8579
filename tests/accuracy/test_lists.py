"""The cost of a list, and the suggested one."""

import ast
import json
import re
import shutil

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidl_logparse as tl
from tests.support.artifacts import NET, artifact_files, write_artifacts, write_files
from tests.support.console import layer_table
from tests.support.network import Network, branching
from tests.support.reading import read_text
from tests.support.samples import SAMPLES
from tests.support.simulation import Simulation
from tests.support.strategies import mixed_networks
from tidl_logparse.knowledge.option_names import Style
from tidl_logparse.network.harms import harms
from tidl_logparse.network.name_lists import followers_by_reason
from tidl_logparse.network.widening import Widener
from tidl_logparse.views.suggestion import advice

TRACES = ("--traces", "traces/float", "traces/8bit")


def noisy(run, *names):
    """Errors as traces would give them, if these layers added equal noise."""
    return run.layers[run.layers["name"].isin(names)].assign(noise_added=1.0, sqnr_lost_db=9.0, rounding_sqnr_db=9.0)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tl.read(write_artifacts(tmp_path_factory.mktemp("run"), branching()))


def test_cost_counts_the_layer_and_its_readers(run):
    net = branching()
    cost = tl.widening_cost(run, ["stem"])
    assert cost.mac_share == sum(layer.macs for layer in net.layers[1:4]) / net.macs
    assert cost.extra_activation_bytes == 4 * 8 * 8
    assert cost.extra_weight_bytes == 9 * (3 * 4 + 4 * 4 + 4 * 4)
    assert tl.widening_cost(run, weights=["stem"]).mac_share == net.layers[1].macs / net.macs
    from_a_log = tl.widening_cost(read_text(layer_table(net)), ["stem"])
    assert from_a_log.extra_weight_bytes == cost.extra_weight_bytes
    assert from_a_log.extra_time_us is None


@pytest.mark.parametrize(
    ("compute", "transfer", "wide_us"),
    [(1000, 100, 4), (100, 1000, 2), (600, 1000, 2.4)],
    ids=["compute", "transfer", "both"],
)
def test_16_bits_take_four_times_the_computing_and_twice_the_transfers(tmp_path, compute, transfer, wide_us):
    net = Network()
    net.output(net.conv("only", net.input("in", 1, 4, 4), 2))
    files = artifact_files(net)
    [name] = (name for name in files if "_DSP1_" in name)
    header, first, row, rest = files[name].split("\n", 3)
    cells = row.split(",")
    cells[10:14] = "1.00", "1000", str(compute), str(transfer)
    rest = re.sub(r"(total Network time.*= ).*", r"\g<1>1.00", rest)
    files = {"run.log": layer_table(net), name: "\n".join([header, first, ",".join(cells), rest])}
    cost = tl.widening_cost(tl.read(write_files(tmp_path, files)), "only")
    assert cost.base_time_us == 1
    assert cost.base_time_us + cost.extra_time_us == pytest.approx(wide_us)


def test_a_list_costs_the_same_from_either_build(sample):
    names = sample("mixed").requests["name"]
    from_narrow, from_mixed = (tl.widening_cost(sample(build), names) for build in ("8bit", "mixed"))
    assert from_mixed.base_time_us == pytest.approx(from_narrow.base_time_us, rel=0.02)
    assert from_mixed.extra_time_us == pytest.approx(from_narrow.extra_time_us, rel=0.02)


def test_with_net_bin_alone_a_wide_layer_takes_four_times_as_long(sample):
    run = sample(
        "8bit/artifacts/subgraph_0_tidl_net.bin", "8bit/artifacts/tempDir/subgraph_0_tidl_net.bin.layer_info.txt"
    )
    assert tl.widening_cost(run, "stem").extra_time_us == pytest.approx(3 * run.layers["est_time_us"][1:3].sum())


def test_a_time_budget_is_kept_and_both_times_are_shown(sample, cli):
    errors = tl.compare_traces(run := sample("8bit"), SAMPLES / "traces/float", SAMPLES / "traces/8bit")
    free, tight = (tl.suggest(run, errors, 1, time_budget) for time_budget in (None, 0.35))
    assert 0 < tight.cost.extra_time_us <= 0.35 * tight.cost.base_time_us < free.cost.extra_time_us
    assert "over the budget of time" in list(tight.ranking["obstacle"].dropna())
    assert " in 8 bits → " in cli("precision", "8bit", *TRACES, "--suggest", "--time-budget", "35%").out


def test_the_lists_for_a_16_bit_build_set_8_bits(tmp_path):
    run = tl.read(write_artifacts(tmp_path, branching(), bits=16))
    suggestion = tl.suggest(run, noisy(run, "mixed"), budget=1)
    assert ast.literal_eval(f"{{{suggestion.python_options}}}") == suggestion.options
    assert suggestion.options["tensor_bits"] == 8
    assert suggestion.import_config.startswith("numParamBits = 8\nnumFeatureBits = 8\n")


@settings(max_examples=60)
@given(mixed_networks(), st.sampled_from([0.3, 0.6, 1]))
def test_a_suggested_list_is_safe(tmp_path_factory, net, budget):
    run = tl.read(write_artifacts(tmp_path_factory.mktemp("net"), net))
    errors = run.layers.iloc[2::3].assign(noise_added=1.0, sqnr_lost_db=9.0, rounding_sqnr_db=9.0)
    suggestion = tl.suggest(run, errors, budget)
    typed = suggestion.options.get("advanced_options:output_feature_16bit_names_list", "")
    plan = Widener(run.network).apply(typed, barriers=True)
    assert {layer.name.removesuffix("_netFormat") for layer in plan.outputs} == set(suggestion.outputs)
    assert harms(run.network, plan, Style.SYMMETRIC) == []
    assert suggestion.cost.mac_share <= budget
    assert all(layer in plan.outputs for layer in plan.reading if layer.type == "TIDL_EltWiseLayer")


def test_a_wide_builds_estimate_is_not_widened_again_without_its_graph_file(sample, tmp_path):
    shutil.copytree(SAMPLES / "mixed", tmp_path / "bare", ignore=shutil.ignore_patterns("*.svg", "*.bin"))
    names = sample("mixed").requests["name"]
    assert tl.widening_cost(tl.read(tmp_path / "bare"), names) == tl.widening_cost(sample("mixed"), names)


def test_a_float_output_costs_nothing(tmp_path):
    net = Network()
    net.output(
        net.add("BatchNorm", "f", [net.conv("c", net.input("in", 1, 4, 4), 2)], (2, 4, 4), element_type="float32")
    )
    assert tl.widening_cost(tl.read(write_artifacts(tmp_path, net)), "f").mac_share == 0


def test_lists_that_are_over_the_budget_already(sample):
    run = sample("mixed")
    page = advice(tl.suggest(run, noisy(run, "stem"), 0.1))
    assert "over the budget already" in str(page)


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
    assert dict(zip(ranking["name"], ranking["reason"], strict=True)) == {
        "mixed": "impact factor 6",
        "stem": "impact factor 1",
    }
    assert set(ranking["evidence"]) == {"impact factors"}


def test_an_average_pooling_keeps_one_width(tmp_path, cli):
    folder = write_artifacts(tmp_path, branching())
    facts = json.loads(cli("precision", folder, "--try", "average", "--json").out)
    assert facts["safe_list"] == "mixed, average,"
    assert "input and output differ in width" in cli("precision", folder, "--try", "average", columns=200).out


def test_traces_give_text_to_paste_within_the_budget(run):
    suggestion = tl.suggest(run, noisy(run, "mixed"), budget=1)
    assert set(suggestion.ranking["evidence"]) == {"traces"}
    assert suggestion.python_options == "'advanced_options:output_feature_16bit_names_list': 'mixed, average,',"
    assert suggestion.import_config == 'outputFeature16bitNamesList = "mixed, average,"'
    tight = tl.suggest(run, noisy(run, "mixed"), budget=0.01)
    assert tight.outputs == ()
    assert list(tight.ranking["obstacle"]) == ["over the budget of MACs"]


@pytest.mark.parametrize(
    ("name", "obstacle"), [("a,b", "cannot hold"), ('a"b', "cannot hold"), ("n" * 55, "may be cut")]
)
def test_a_name_that_cannot_be_listed_is_flagged_and_not_emitted(name, obstacle):
    net = Network()
    net.output(net.conv("it's", net.conv(name, net.input("in", 1, 4, 4), 1), 1))
    figures = {"noise_added": 1.0, "sqnr_lost_db": 9.0, "rounding_sqnr_db": 9.0, "subgraph": 0, "layer": [1, 2]}
    suggestion = tl.suggest(read_text(layer_table(net)), pd.DataFrame(figures), budget=1)
    assert obstacle in suggestion.ranking["obstacle"].dropna().item()
    assert list(ast.literal_eval(f"{{{suggestion.python_options}}}").values()) == ["it's,"]


def test_a_suggestion_keeps_the_names_that_the_run_has(sample):
    run = sample("mixed")
    assert set(tl.suggest(run, noisy(run, "stem"), budget=1).outputs) == {"stem", *run.requests["name"]}


def test_neighbours_that_share_their_cost_beat_a_layer_that_is_better_than_each():
    net = Network()
    x = net.input("in", 4, 8, 8)
    for name in "abcdef":
        x = net.conv(name, x, 4)
    net.output(x)
    run = read_text(layer_table(net))
    # Half of the MACs pay for either `a` and `b` with their reader, or for `e` with its reader.
    errors = noisy(run, "a", "b", "e").assign(noise_added=[1, 1, 1.2])
    assert tl.suggest(run, errors, budget=0.5).outputs == ("a", "b")


@pytest.mark.parametrize("seed", range(8))
def test_the_traces_lead_to_the_planted_layers(tmp_path, seed):
    simulation = Simulation(seed)
    run = tl.read(write_artifacts(tmp_path / "build", build := simulation.build()))
    dumps = simulation.write_dumps(tmp_path / "float"), simulation.write_dumps(tmp_path / "fixed", build)
    suggestion = tl.suggest(run, tl.compare_traces(run, *dumps), budget=0.5)
    assert set(suggestion.ranking["data_id"][:2]) == set(simulation.planted)
    wide = set(tl.widen(run, suggestion.outputs)["data_id"])
    assert simulation.output_sqnr_db(wide) > simulation.output_sqnr_db() + 3


def test_each_follower_is_given_its_reason():
    net = Network()
    image = net.input("in", 4, 8, 8)
    joined = net.concat("joined", net.conv("chosen", image, 4), net.conv("beside", image, 4))
    net.output(net.sum("sum", joined, net.conv("skip", image, 8)))
    followers = ("beside", "joined", "skip", "sum")
    assert followers_by_reason(read_text(layer_table(net)).network, followers, ("chosen", *followers)) == {
        "The next layer needs all its inputs in 16 bits": ["beside", "skip"],
        "The output must be as wide as the 16-bit input": ["joined"],
        "An EltWise would truncate its 16-bit inputs": ["sum"],
    }
