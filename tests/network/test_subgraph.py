"""Who feeds whom in a subgraph, in which order, and how long each tensor lives."""

import pytest

from tidl_logparse.network.layer import Layer, shape_of
from tidl_logparse.network.sources import Statement
from tidl_logparse.network.subgraph import Subgraph, subgraph_in_name


def layer(number, *inputs, kind="Convolution", size=1, **fields):
    fields |= {"data_id": number, "inputs": inputs, "out_shape": shape_of((1, 1, 1, size)), "out_bytes": size}
    return Layer(number, "log", None, kind and f"TIDL_{kind}Layer", **fields)


def output(number, *inputs):
    return Layer(number, "log", None, "TIDL_DataLayer", is_output=True, inputs=inputs)


def numbers(layers):
    return [own.number for own in layers]


def fork(order):
    """An input of 1 byte, and two branches of 10 and 100 bytes that are joined in 1000."""
    layers = [layer(0, kind="Data"), layer(1, 0, size=10), layer(2, 0, size=100), layer(3, 1, 2, size=1000)]
    return Subgraph(0, [*layers, output(4, 3)], complete=True, statements=[Statement("plan", "file", [], order=order)])


@pytest.mark.parametrize(
    ("order", "live_bytes"),
    [
        ((0, 2, 1, 3, 4), [1, 111, 101, 1110, 1000]),
        ((2, 0, 1, 3, 4), [1, 11, 111, 1110, 1000]),
        ((0, 2, 1, 3), [1, 11, 111, 1110, 1000]),
    ],
)
def test_tensors_live_in_the_compilers_order_if_that_is_whole_and_possible(order, live_bytes):
    subgraph = fork(order)
    assert [subgraph.live_bytes[layer] for layer in subgraph.layers] == live_bytes


def test_a_tensor_lives_from_its_producer_to_its_last_reader():
    assert [life[1:] for life in fork(range(5)).lifetimes()] == [
        ("input", 2, 0, 2), ("intermediate", 1, 1, 3), ("intermediate", 1, 2, 3), ("output", 0, 3, 4),
    ]  # fmt: skip


def test_a_tensor_that_is_made_first_lives_from_step_0():
    subgraph = Subgraph(0, [layer(0, kind="ConstData"), layer(1, 0)], complete=True)
    assert next(subgraph.lifetimes())[1:] == ("constant", 1, 0, 1)


def test_a_cut_table_gives_tensors_but_no_lifetimes():
    cut = Subgraph(0, [layer(0, kind="Data"), layer(1, 0), layer(2, kind=None)], complete=False)
    assert [life[1:] for life in cut.lifetimes()] == [("input", None, None, None), ("intermediate", None, None, None)]


def test_an_unknown_id_is_a_further_output_while_one_is_left():
    layers = [layer(0, kind="Slice", further_outputs=1), layer(1, 0, 2), layer(2, 70), layer(3, 70, 71)]
    subgraph = Subgraph(0, layers, complete=True)
    assert [numbers(own.producers) for own in layers] == [[], [0], [0], [0]]
    assert [(own.number, data_id) for own, data_id in subgraph.broken_links] == [(1, 2), (3, 71)]


def test_unread_tensors_and_unfed_outputs_are_unconnected():
    def unconnected(*outputs, complete=True):
        layers = [layer(0, kind="Data"), layer(1, kind="Data"), layer(2, 0), layer(3, 0), *outputs]
        return numbers(Subgraph(0, layers, complete).unconnected())

    assert unconnected(output(4, 2), output(5)) == [1, 3, 5]
    assert unconnected() == [1]
    assert unconnected(output(4, 2), complete=False) == []


@pytest.mark.parametrize(("text", "number"), [("trace_a_b_", 1), ("trace_a_", 0), ("subgraph_12_", 12), ("x_", None)])
def test_a_file_belongs_to_the_longest_name_that_fits(text, number):
    assert subgraph_in_name(text, {0: "a", 1: "a_b", 2: None}) == number
