"""Each rule, on a small network that has its fault."""

import json
import re

import pytest

import tidl_logparse as tl
from tests.support.artifacts import BUFINFO, NET_BIN, artifact_files, write_files
from tests.support.binaries import net_bin
from tests.support.console import layer_table, runtime_log
from tests.support.network import Network, detector
from tests.support.reading import codes, read_text, values


def around(middle, channels=32, size=16):
    """`middle` adds its layers between two plain convolutions."""
    net = Network()
    net.output(net.conv("last", middle(net, net.conv("first", net.input("in", 32, size, size), channels)), 32))
    return net


def advice_on(net, times_us=None, **options):
    times_us = times_us or [100.0 * (layer.kind != "Data") for layer in net.layers]
    return tl.advise(read_text(net_bin(net, times_us, **{"release": "10.1", **options})))


def depthwise(net, x):
    return net.add("Convolution", "dw", [x], (32, 16, 16), 9 * 32 * 256, kernel=3, groups=32)


FAULTS = {
    "narrow-convolutions": lambda net, x: net.conv("head", x, 2),
    "depthwise": depthwise,
    "data-movement": lambda net, x: net.add("Transpose", "turned", [x], (32, 16, 16)),
    "slow-resize": lambda net, x: net.add("Resize", "up", [x], (32, 48, 48)),
    "transposed-convolution": lambda net, x: net.add("Deconv2D", "up", [x], (32, 32, 32), kernel=2, stride=2),
}


@pytest.mark.parametrize("code", FAULTS)
def test_a_rule_names_its_layers_unless_they_cost_little(code):
    net = around(FAULTS[code])
    assert values(advice_on(net), "code", "layers", "time_us") == [[code, ((0, 2),), 100]]
    assert advice_on(net, [0, 100, 3, 100, 0]).empty


def test_what_is_normal_gets_no_advice():
    assert advice_on(around(lambda net, x: net.resize("up", x))).empty


def test_tiny_layers_idle_cores_and_a_float_input():
    net = around(lambda net, x: net.conv("middle", x, 32))
    assert list(advice_on(net, [0, 8, 8, 30, 0])["code"]) == ["many-tiny-layers"]
    assert list(tl.advise(read_text(layer_table(net), soc="AM69A"))["code"]).count("idle-cores") == 1
    net.layers[0].element_type = "float32"
    assert values(advice_on(net), "code", "layers", "saving_us") == [["float-input", ((0, 1),), 75]]


def test_a_16_bit_build_would_save_what_boards_have_shown_at_best():
    net = around(lambda net, x: net.conv("middle", x, 32))
    for layer in net.layers:
        layer.element_type, layer.weight_bits = "uint16", 16
    assert values(advice_on(net, bits=16), "code", "time_us", "saving_us") == [
        ["all-16-bit", 300, round(300 - 300 / 2.36, 1)]
    ]


def test_stripes_are_offered_only_for_a_run_of_spilled_layers():
    net = around(lambda net, x: net.conv("middle", x, 32), size=256)
    fixes = [advice_on(net, spaces=["DDR", "DDR", space, "DDR", "DDR"])["fix"][0] for space in ("DDR", "MSMC")]
    assert ["high_resolution_optimization" in fix for fix in fixes] == [True, False]


def test_weights_that_the_plan_never_copies_come_first(tmp_path):
    net = around(lambda net, x: net.concat("both", x, net.conv("middle", x, 32)))
    header, *rows = artifact_files(net)[BUFINFO].splitlines()
    lines = [f"{header} Wt-Write-memSpace, Wt-Write-size, Wt-Write-baseAddress,"]
    lines += [f"{row} {'NONE' if at == 2 else 'MSMC'}, 0, 0," for at, row in enumerate(rows)]
    files = {BUFINFO: "\n".join(lines) + "\n", NET_BIN: net_bin(net, [0, 100, 900, 100, 100, 0])}
    run = tl.read(write_files(tmp_path, files))
    assert values(tl.advise(run), "code", "layers")[0] == ["weights-in-ddr", ((0, 2),)]
    assert list(run.layers["bound"].fillna("")) == ["", "", "weights", "", "", ""]


def test_nodes_on_the_arm_get_their_recipes_and_their_place(tmp_path):
    nodes = [("Conv", ""), ("MaxPool", "Kernel size (5x5) with stride (1x1) is not supported"), ("Conv", "")]
    nodes.append(("DequantizeLinear", ""))
    lines = (
        f"{at} n{at} {op} outputAdjNodes {'0' if at == 3 else f'1 {at + 1}'} inputAdjNodes 0 diagInfo {reason}\n"
        for at, (op, reason) in enumerate(nodes)
    )
    files = {"allowedNode.txt": "2\n1\n0\n1\n2\n", "tempDir/graphvizInfo.txt": "4\n" + "".join(lines)}
    pooling, dequantise, subgraphs = tl.advise(tl.read(write_files(tmp_path, files))).itertuples()
    assert "splits the graph" in pooling.cause
    assert "5×5 becomes two" in pooling.fix
    assert "at an end" in dequantise.cause
    assert "prequantized_model" in dequantise.fix
    assert subgraphs.code == "extra-subgraphs"


@pytest.mark.parametrize(("value", "ends"), [(0, "inputs and outputs"), (1, "outputs"), (2, "inputs"), (3, None)])
def test_conversion_left_on_the_arm(value, ends):
    causes = tl.advise(read_text(f"debug_level = 1\nadd_data_convert_ops = {value}\n{runtime_log(3)}"))["cause"]
    assert [cause.partition(",")[0] for cause in causes] == [f"The Arm converts the network's {ends}"] * bool(ends)


def test_a_target_is_held_against_the_peak_rate(cli, tmp_path):
    net = around(lambda net, x: x, size=256)
    (path := tmp_path / "a_tidl_net.bin").write_bytes(net_bin(net, [0, 4000, 4000, 0]))
    target = json.loads(cli("advise", path, "--target-ms", 2, "--json").out)["target"]
    floor_us = pytest.approx(net.macs / 1024 / 850)
    assert target["time_us"] == pytest.approx(8000 / 0.85)
    assert target["floor_8_bit_us"] == floor_us
    assert target["clock_mhz"] == 850
    assert target["input_size"] == [96, 96]
    assert target["meets"] is False
    out = cli("advise", path, "--target-ms", 2, columns=200).out
    assert "In 16 bits this network cannot reach" in out
    assert re.findall(r"averages? (\S+) %", out) == ["69.4", "14.7"]


def test_the_rough_time_needs_an_soc_and_is_never_tis_estimate(cli, tmp_path):
    table = layer_table(detector())
    assert read_text(table).layers["rough_time_us"].isna().all()
    small, large = (read_text(table, soc=soc) for soc in ("am62ax", "J721E"))
    assert small.layers["rough_time_us"].sum() > 1.5 * large.layers["rough_time_us"].sum() > 0
    assert small.overview.est_time_us is None
    assert small.layers["est_time_us"].count() == 0
    assert cli("check", "import.log", "--max-time-us", 1e9).code == 1
    assert "Roughly" in cli("summary", "import.log").out
    assert "Roughly" not in cli("summary", "8bit").out


def test_the_rough_time_ignores_perf_sims_figures():
    net = detector(64)
    slow, fast = (read_text(net_bin(net, [time] * len(net.layers))).layers for time in (1000.0, 1.0))
    assert slow["rough_time_us"].equals(fast["rough_time_us"])


def test_an_soc_that_the_files_contradict_is_not_assumed(sample):
    assert "soc-not-used" in codes(read_text(net_bin(detector(64)), soc="TDA4VM"))


def test_a_layer_is_described(sample):
    network = sample("mixed").network
    assert [network.describe(network.layers[at]) for at in (1, 13)] == ["3×3 stride 2, 3→12", "1×1, 24→24, 16-bit"]
