"""Lifetimes, and questions to the graph."""

import pickle
import re

import networkx as nx
import pytest
from hypothesis import given

import tidl_logparse as tl
from tests.support.artifacts import subgraph_files, write_artifacts, write_files
from tests.support.console import layer_table
from tests.support.network import Network, chain, residual_chain
from tests.support.reading import codes, read_text
from tests.support.strategies import networks


@given(networks())
def test_live_bytes_against_a_count_by_brute_force(tmp_path_factory, net):
    run = tl.read(write_artifacts(tmp_path_factory.mktemp("net"), net))

    def is_alive(tensor, step):
        return tensor == step or (tensor < step and (tensor in net.results or max(net.readers(tensor)) >= step))

    for step, layer in enumerate(net.layers):
        if layer.kind != "Data":
            expected = sum(layer.bytes for at, layer in enumerate(net.layers) if layer.shape and is_alive(at, step))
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
    structure = tl.structure(run)
    assert list(structure.upstream_of("right")["name"]) == ["image", "stem", "right"]
    assert list(structure.downstream_of("left")["name"]) == ["left", "joined", "joined"]
    assert list(structure.stored_layers()["name"]) == ["stem", "left"]
    assert list(structure.temporary_tensors()["name"]) == ["stem", "left", "right"]
    assert list(structure.unconnected()["name"]) == ["unused"]
    assert structure.default_input() == "image"
    assert structure.default_output() == "joined"
    assert structure.largest_tensor()["name"] == "joined"
    assert structure.largest_weight() is None
    assert structure.shape_of("left") == (1, 16, 8, 8)
    assert structure.broken_links().empty
    assert codes(run) == ["unconnected"]


def test_a_deleted_row_breaks_a_link(table):
    run = read_text(re.sub(r".*\|left .*\n", "", table))
    assert list(tl.structure(run).broken_links()["name"]) == ["joined"]
    assert "broken-link" in codes(run)


def test_an_unknown_name_gets_the_nearest(table):
    with pytest.raises(ValueError, match="nearest: right"):
        tl.structure(read_text(table)).upstream_of("Rigth")


def test_the_reader_of_a_second_output_is_no_broken_link(table):
    # The table prints only the first of a layer's output ids.
    two_outputs = re.sub(r"(\|stem +\| +0\| +1\| +)1", r"\g<1>2", table)
    run = read_text(re.sub(r"(\|right +\| +0\| +1\| +1\|) +2", r"\1 99", two_outputs))
    assert run.layers["inputs"][4] == (99,)
    assert tl.structure(run).broken_links().empty
    assert list(tl.structure(run).upstream_of("right")["name"]) == ["image", "stem", "right"]
    assert "broken-link" not in codes(run)


def test_a_result_that_nothing_reads_is_unconnected_as_the_finding_says():
    net = chain("a")
    net.conv("dead end", 1, 2)
    run = read_text(layer_table(net))
    assert list(tl.structure(run).unconnected()["name"]) == ["dead end"]
    assert list(run.findings["message"]) == ["Nothing reads the result of layer 3"]


def test_the_graph_leads_from_one_subgraph_into_the_next(tmp_path):
    structure = tl.structure(tl.read(write_files(tmp_path, subgraph_files(chain("a"), chain("b", source="a")))))
    assert list(nx.topological_sort(structure.graph)) == [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)]
    assert structure.graph.nodes[1, 1]["name"] == structure.default_output() == "b"
    assert list(structure.downstream_of("a")["subgraph"]) == [0, 0, 1, 1, 1]


def test_a_deep_network_can_be_pickled():
    run = read_text(layer_table(residual_chain(1500)))
    assert pickle.loads(pickle.dumps(run)).overview == run.overview
