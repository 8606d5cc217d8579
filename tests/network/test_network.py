"""The rules that need the whole network: totals, widths and names."""

import subprocess
import sys
from dataclasses import replace

import pytest

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.network.assembly import bits_shown_by
from tidl_logparse.network.layer import Layer, shape_of
from tidl_logparse.network.network import Network, total
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.network.target import Target


def layer(number=0, name=None, *inputs, kind="Convolution", **fields):
    return Layer(number, "log", None, f"TIDL_{kind}Layer", name, data_id=number, inputs=inputs, **fields)


def network(*parts, count=None, bits=None, release=None, peak=1000, complete=True, **totals):
    for number, layers in enumerate(parts):
        layers[:] = [replace(layer, subgraph=number) if number else layer for layer in layers]
    subgraphs = [Subgraph(number, layers, complete, **totals) for number, layers in enumerate(parts)]
    return Network("net", subgraphs, count, Target([], None, peak, None, None, 1000), bits, release)


def two_subgraphs():
    def part(source, result):
        end = layer(2, result, 1, kind="Data", is_output=True)
        return [layer(0, source, kind="Data"), layer(1, result, 0), end]

    return network(part("in", "middle"), part("middle", "out"), count=2)


def test_a_sum_that_lacks_a_part_is_no_total():
    assert [total([1, 2]), total([1, None]), total([1, 2], 3), total([1, None, 2], 2)] == [3, None, None, 3]


@pytest.mark.parametrize(
    ("count", "complete", "totals"),
    [(2, True, (12, 2.469, 0.5)), (2, False, (None, 2.469, 0.5)), (3, True, (None, None, None))],
)
def test_totals_need_every_subgraph(count, complete, totals):
    parts = [layer(macs=5)], [layer(macs=7)]
    net = network(*parts, count=count, complete=complete, est_time_us=1.2344, ddr_traffic_mb=0.25)
    assert (net.macs, net.est_time_us, net.ddr_traffic_mb) == totals


def test_a_release_is_known_by_two_numbers():
    assert [network(release=text).release_number for text in ("11_02_04_00", None)] == [(11, 2), None]


def test_only_a_single_subgraph_owns_what_names_none():
    assert [network(count=count).subgraph_of(None) for count in (None, 1, 2)] == [0, 0, None]
    assert network(count=1).subgraph_of(3) == 3


def test_a_label_shows_the_subgraph_unless_there_is_only_the_first():
    first, second = layer(5), layer(6)
    both = network([first], [second])
    assert [both.label(first), network([first]).label(first), network([]).label(both.layers[1])] == ["0:5", "5", "1:6"]


@pytest.mark.parametrize(
    ("fields", "bits"),
    [
        ({"element_type": "uint8", "macs": 0}, 16),
        ({"element_type": "int16", "macs": 9}, 16),
        ({"element_type": "float32", "macs": 9}, 32),
        ({"element_type": "uint8", "macs": 9}, None),
        ({"weight_bits": 8}, None),
    ],
)
def test_the_layers_show_a_16_bit_or_a_float_build(fields, bits):
    assert bits_shown_by(network([layer(0, weight_bits=16), layer(1, **fields)]).subgraphs) == bits


@pytest.mark.parametrize(
    ("reads", "fields", "share"),
    [
        ("uint8", {}, 0.05),
        ("int16", {}, 0.2),
        ("uint8", {"weight_bits": 16}, 0.2),
        ("uint8", {"element_type": "int16"}, 0.2),
        ("float32", {}, None),
        (None, {}, None),
        ("uint8", {"is_described": False}, None),
        ("uint8", {"kind": "Pooling"}, None),
        ("uint8", {"macs": 0}, None),
    ],
)
def test_the_peak_rate_is_a_quarter_if_any_width_is_16(reads, fields, share):
    own = layer(1, "a", 0, **{"is_described": True, "macs": 5000} | fields)
    assert network([layer(element_type=reads), own], bits=8).peak_share(own, 100) == share


def test_a_peak_share_needs_cycles_and_a_peak():
    own = layer(macs=5000)
    cases = [(1000, 100), (1000, 0), (None, 100)]
    assert [network([own], bits=16, peak=peak).peak_share(own, cycles) for peak, cycles in cases] == [0.2, None, None]


def test_only_in_a_list_a_name_means_the_layer_before_its_convert():
    net = network([layer(0, "out_netFormat"), layer(1, "out", 0, kind="DataConvert")])
    assert [net.find("out").number, net.named("out")[0].number, net.find("out", as_listed=True).number] == [1, 1, 0]


def test_a_name_means_the_true_producer():
    assert two_subgraphs().find("middle").key == (0, 1)
    assert network([layer(0, "a", kind="DataConvert"), layer(1, "a")]).find("a").number == 1


def test_only_an_input_may_share_its_name():
    assert network([layer(0, "a", kind="Data")], [layer(0, "a", kind="Data")]).find("a").key == (0, 0)
    with pytest.raises(CannotAnswerError, match="fits 2 layers"):
        network([layer(0, "a"), layer(1, "a")]).find("a")


def test_a_number_in_place_of_a_name_gets_the_name_if_there_is_one():
    with pytest.raises(CannotAnswerError, match="number 1 is named 'b'"):
        network([layer(0, "a"), layer(1, "b")]).find("1")
    with pytest.raises(CannotAnswerError) as error:
        two_subgraphs().find("1")
    assert "is named" not in str(error.value).partition("'1'")[2]


def test_a_path_leads_from_one_subgraph_into_the_next():
    net = two_subgraphs()
    assert [own.key for own in net.between(["out"], ["middle"])] == [(0, 1), (0, 2), (1, 0), (1, 1)]
    assert {own.key for own in net.reach([net.find("out")])} == {(1, 1), (1, 2)}
    assert net.graph.number_of_edges() == 5


def test_a_network_without_layers_cannot_answer():
    with pytest.raises(CannotAnswerError, match="has no layers"):
        network([]).require_layers()


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"kernel": (3, 3), "stride": (2, 2), "weight_bits": 16}, "3×3 stride 2, 4→8, 16-bit"),
        ({"kernel": (3, 3), "stride": (1, 1), "groups": 4}, "depthwise 3×3, 4→8"),
        ({}, "Convolution, 4→8"),
        ({"kind": "Pooling"}, "Pooling, 8×5×6"),
    ],
)
def test_a_layer_is_described_by_its_window_size_and_width(fields, text):
    own = layer(in_shape=shape_of((1, 4, 5, 6)), out_shape=shape_of((1, 8, 5, 6)), is_described=True, **fields)
    assert network([own]).describe(own) == text


def test_a_network_can_be_a_key_and_equals_only_itself():
    assert len({network(), network()}) == 2


def test_networkx_is_not_loaded_before_it_is_needed():
    code = "import sys, tidl_logparse.network.network; sys.exit('networkx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
