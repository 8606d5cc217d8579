import json
from copy import deepcopy

import pytest
from hypothesis import given

import tidl_logparse as tl
from tests.support.artifacts import write_artifacts
from tests.support.console import import_log, layer_table
from tests.support.network import detector
from tests.support.reading import read_text
from tests.support.strategies import networks


def diff_of(a, b):
    return tl.diff(read_text(layer_table(a)), read_text(layer_table(b)))


def test_float_against_fixed(sample):
    diff = tl.diff(sample("import.log"))
    assert list(diff.memrecs["record"][diff.memrecs["status"] == "changed"]) == [5, 6, 8, 9, 13]
    assert set(diff.layers["status"]) == {"same"}
    assert list(diff.io_tensors["element_type_b"]) == ["uint8", "uint16"]


def test_one_log_without_both_passes_says_which_option_prints_them(sample):
    with pytest.raises(ValueError, match="debug_level"):
        tl.diff(sample("8bit"))


@given(networks())
def test_another_export_of_one_network_pairs_by_structure(net):
    renamed = deepcopy(net)
    for layer in renamed.layers:
        layer.name += "_2"
    diff = diff_of(net, renamed)
    assert list(diff.layers["layer_a"]) == list(diff.layers["layer_b"])
    assert not diff.differs


def test_numeric_names_that_collide_by_chance_do_not_pair():
    a, b = detector(), detector()
    for net, first in ((a, 100), (b, 103)):
        for at, layer in enumerate(net.layers):
            layer.name = str(first + at)
    layers = diff_of(a, b).layers
    assert list(layers["layer_a"]) == list(layers["layer_b"])


def test_unpaired_layers_are_kept(sample):
    forth = tl.diff(sample("run_a.log"), sample("run_b.log")).layers
    back = tl.diff(sample("run_b.log"), sample("run_a.log")).layers
    added = set(forth["name_b"][forth["status"] == "added"])
    assert added == set(back["name_a"][back["status"] == "removed"])
    assert len(added) == 6
    assert all(name.startswith("/context/") for name in added)


def test_addresses_never_count():
    log = import_log(detector(64))
    assert not tl.diff(read_text(log), read_text(log.replace("0x7d00", "0x7e11").replace("0x15", "0x26"))).differs


def test_what_one_side_lacks_is_not_compared():
    net = detector(64)
    diff = tl.diff(read_text(import_log(net)), read_text(layer_table(net)))
    assert "memrecs" in diff.not_compared
    assert diff.memrecs.empty


def test_a_changed_list_shows_the_names_that_changed(cli, tmp_path):
    folders = [write_artifacts(tmp_path / last, detector(32), outputs=f"a, b, c, d, {last}") for last in "xy"]
    assert "gains y; loses x" in cli("diff", *folders).out


def test_a_path_is_no_difference_even_in_an_option_that_is_called_a_list():
    options = "session:\n  session_name: onnxrt\n  runtime_options:\n    object_detection:meta_layers_names_list: {}\n"
    a, b = (read_text(options.format(f"/{home}/yolox.prototxt") + "    tensor_bits: 8\n") for home in "ab")
    assert len(a.options) > 1
    assert not tl.diff(a, b).differs


def test_exit_code_works_as_in_git(cli):
    assert cli("diff", "run_a.log", "run_b.log").code == 0
    assert cli("diff", "run_a.log", "run_b.log", "--exit-code").code == 1
    same = cli("diff", "8bit", "8bit", "--exit-code")
    assert same.code == 0
    assert "no difference" in same.out


def test_the_largest_change_comes_first(cli):
    out = cli("diff", "import.log").out
    assert out.index("layer outputs") < out.index("layer parameters") < out.index("11 unchanged")
    assert json.loads(cli("diff", "8bit", "mixed", "--json").out)["differs"]
