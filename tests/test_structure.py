"""Lifetimes, and questions to the graph."""

import re

import networkx as nx
import pytest
from hypothesis import given

import tidl_logparse as tl
from tests.support.artifacts import write_artifacts
from tests.support.console import layer_table
from tests.support.network import Network
from tests.support.reading import codes, read_text
from tests.support.strategies import networks


@given(networks())
def test_live_bytes_against_a_count_by_brute_force(tmp_path_factory, net):
    run = tl.read(write_artifacts(tmp_path_factory.mktemp("net"), net))

    def is_alive(tensor, step):
        return tensor == step or (tensor < step and (tensor in net.results or max(net.readers(tensor)) >= step))

    for step, layer in enumerate(net.layers):
        if layer.kind != "Data":
            expected = sum(it.bytes for at, it in enumerate(net.layers) if it.shape and is_alive(at, step))
            assert run.layers["live_bytes"][step] == expected
    assert nx.is_directed_acyclic_graph(tl.structure(run).graph)


@pytest.fixture(scope="module")
def table():
    net = Network()
    image, _ = net.input("image", 3, 8, 8), net.input("unused", 1, 8, 8)
    stem = net.conv("stem", image, 4)
    net.output(net.concat("joined", net.conv("left", stem, 16), net.conv("right", stem, 2)))
    return layer_table(net)


def test_questions(table):
    run = read_text(table, bits=8)
    it = tl.structure(run)
    assert list(it.upstream_of("right")["name"]) == ["image", "stem", "right"]
    assert list(it.downstream_of("left")["name"]) == ["left", "joined", "joined"]
    assert list(it.stored_layers()["name"]) == ["stem", "left"]
    assert list(it.temporary_tensors()["name"]) == ["stem", "left", "right"]
    assert list(it.unconnected()["name"]) == ["unused"]
    assert (it.default_input(), it.default_output()) == ("image", "joined")
    assert (it.largest_tensor()["name"], it.largest_weight(), it.shape_of("left")) == ("joined", None, (1, 16, 8, 8))
    assert it.broken_links().empty
    assert codes(run) == ["unconnected"]


def test_a_deleted_row_breaks_a_link(table):
    run = read_text(re.sub(r".*\|left .*\n", "", table))
    assert list(tl.structure(run).broken_links()["name"]) == ["joined"]
    assert "broken-link" in codes(run)


def test_an_unknown_name_gets_the_nearest(table):
    with pytest.raises(ValueError, match="nearest: right"):
        tl.structure(read_text(table)).upstream_of("Rigth")
