"""What each file's records add to the layers, and when a file is refused."""

from dataclasses import FrozenInstanceError, fields, replace
from types import SimpleNamespace

import pytest

import tidl_logparse as tl
from tests.support.artifacts import artifact_files, binary_files, write_files
from tests.support.network import chain
from tests.support.reading import values
from tidl_grammars.console.io_tensors import IoTensor
from tidl_grammars.console.layer_trace import TensorTrace
from tidl_grammars.files.bufinfo import Buffer, LayerBuffers
from tidl_grammars.files.graph_file import GraphNode
from tidl_grammars.files.io_bin import IoBin, IoBinTensor
from tidl_grammars.files.layer_info import LayerName
from tidl_grammars.files.net_bin import NetBin
from tidl_grammars.files.net_layers import NetLayer
from tidl_grammars.files.perfsim import LayerCost, PerfSimFigure
from tidl_grammars.files.search_results import Impact, Selection
from tidl_grammars.records import Entry
from tidl_logparse.findings import text
from tidl_logparse.inputs.parsed_file import ParsedFile
from tidl_logparse.network.files import SubgraphFiles
from tidl_logparse.network.merge import merge
from tidl_logparse.network.sources import SOURCES, Claim, Covers, Statement, of_tensors

DATA, CONVOLUTION = "TIDL_DataLayer", "TIDL_ConvolutionLayer"
TYPES, SHAPE = (DATA, CONVOLUTION, "TIDL_PoolingLayer", DATA), (1, 4, 8, 8)


class Joined:
    """Each record stands on a line of its own, from 1 on."""

    def __init__(self, *records):
        entries = [Entry("file", line, record) for line, record in enumerate(records, 1)]
        files = SubgraphFiles(parsed={None: ParsedFile(None, None, entries)})
        statements = (statement for source in SOURCES for statement in source(files))
        self.subgraph, self.disagreements = merge(0, statements)
        network = SimpleNamespace(subgraphs=[self.subgraph], files={0: files})
        self.findings = list(text.artifact_files(SimpleNamespace(network=network)))


def column(joined, name):
    return [getattr(layer, name) for layer in joined.subgraph.layers]


def codes(joined):
    return ["files-disagree"] * len(joined.disagreements) + [finding.kind.code for finding in joined.findings]


def net_bin(**details):
    """An input, a convolution, a pooling and an output, each with these details."""
    layers = [
        NetLayer(at, kind, (at - 1,) if at else (), "TIDL_NoAct", at, at, SHAPE, **details)
        for at, kind in enumerate(TYPES)
    ]
    return NetBin(0, 0, [*layers[:3], replace(layers[3], data_id=None, out_shape=())], clock_mhz=500)


def record(kind, **given):
    return kind(**dict.fromkeys(field.name for field in fields(kind)) | given)


def graph(*element_types, **details):
    plain = {"name": "", "out_shape": SHAPE, "float_range": (), "kernel": (), "stride": ()} | details
    return [
        record(GraphNode, **{"position": at, "layer_type": TYPES[at], "data_id": at, "element_type": own} | plain)
        for at, own in enumerate(element_types)
    ]


def perfsim(*times_us, total=None, **details):
    plain = {"out_c": 4, "out_h": 8, "out_w": 8, "kernel": (5, 5), "stride": (2, 2), "groups": 1} | details
    rows = [
        record(LayerCost, layer=at, layer_type=TYPES[at], est_time_us=us, **plain) for at, us in enumerate(times_us)
    ]
    return rows + [PerfSimFigure("total network time (us)", str(total))] * (total is not None)


def io_bin(data_id, shape=SHAPE):
    return IoBin(0, None, (IoBinTensor("input", "image", data_id, shape, 0, None, 0, None),), False)


def test_a_log_gives_element_types_only_where_no_file_did():
    claims = [Claim(at, None, {}, {"element_type": "uint8" if at == 2 else None}) for at in range(4)]
    tensors = {0: IoTensor("input", 0, "in", 0, 2.0, 7, None), 1: TensorTrace(1, 4.0, 1), 2: TensorTrace(2, 8.0, 1)}
    subgraph, _ = merge(0, [Statement("table", "file", claims, Covers.LAYERS), of_tensors("log", tensors)])
    assert [(layer.element_type, layer.zero_point) for layer in subgraph.layers] == [
        ("uint8", 7), ("int8", None), ("uint8", None), (None, None),
    ]  # fmt: skip


def test_a_layer_cannot_be_changed_afterwards():
    with pytest.raises(FrozenInstanceError):
        Joined(net_bin()).subgraph.layers[1].macs = 0


def test_the_first_name_of_a_data_id_counts_and_names_the_output_too():
    joined = Joined(net_bin(), *(LayerName(at, at % 3, name) for at, name in enumerate("abcd")))
    assert column(joined, "name") == list("abcc")
    assert column(joined, "name_may_be_cut") == [False] * 4


def test_a_short_file_is_reported_at_its_last_line():
    joined = Joined(net_bin(), LayerName(0, 0, "a"), LayerName(1, 1, "b"))
    assert [(finding.kind.code, finding.line) for finding in joined.findings] == [("table-cut", 3)]


@pytest.mark.parametrize(
    ("element_types", "found"),
    [(["float32"] * 2, ["float-network"]), (["float32"], []), (["float32", "uint8"], [])],
)
def test_a_float_network_has_several_tensors_and_only_float_ones(element_types, found):
    assert codes(Joined(*graph(*element_types))) == found


@pytest.mark.parametrize(
    ("in_graph", "in_net_bin", "found"),
    [("uint8", 0, []), ("uint8", None, []), (None, 1, []), ("uint8", 1, ["files-disagree"])],
)
def test_other_element_types_in_net_bin_are_reported_once(in_graph, in_net_bin, found):
    assert codes(Joined(net_bin(element_type=in_net_bin), *graph(*[in_graph] * 3))) == found


@pytest.mark.parametrize("details", [{"out_shape": (1, 4, 8, 9)}, {"layer_type": "TIDL_ResizeLayer"}])
def test_a_graph_file_of_another_network_is_refused(details):
    assert codes(Joined(net_bin(), *graph(None, None, None, **details))) == ["files-disagree"]


def test_net_bin_gives_cycles_and_traffic():
    joined = Joined(net_bin(est_time_us=3.0, ddr_bytes=(384_000, 128_000)))
    assert column(joined, "est_cycles")[1] == 1500
    assert column(joined, "ddr_read_bytes")[1] == 384_000
    assert joined.subgraph.est_time_us == 12
    assert joined.subgraph.ddr_traffic_mb == 2


def test_a_layer_takes_only_the_figures_that_apply_to_its_kind():
    joined = Joined(net_bin(weight_bits=8, kernel=(3, 3), stride=(1, 1), groups=2, memory_space="L2"))
    assert column(joined, "weight_bits") == [None, 8, None, None]
    assert column(joined, "kernel") == [(), (3, 3), (3, 3), ()]
    assert column(joined, "groups") == [None, 2, None, None]
    assert column(joined, "memory_space") == ["L2", "L2", "L2", None]


@pytest.mark.parametrize(("printed", "highest"), [((0, 6), 6), ((0, 0), None), ((6,), None)])
def test_a_range_of_zeros_was_never_collected(printed, highest):
    assert column(Joined(net_bin(float_range=printed)), "range_max")[1] == highest


@pytest.mark.parametrize(
    ("tensors", "name", "found"),
    [(io_bin(0), "image", []), (io_bin(9), None, ["files-disagree"]), (io_bin(0, (4, 8)), None, ["files-disagree"])],
)
def test_io_bin_names_the_tensors_if_it_fits(tensors, name, found):
    joined = Joined(net_bin(), tensors)
    assert column(joined, "name")[0] == name
    assert column(joined, "name_may_be_cut")[0] is False
    assert codes(joined) == found


def test_io_bin_leaves_a_whole_name_alone():
    assert column(Joined(net_bin(), LayerName(0, 0, "age"), io_bin(0)), "name")[0] == "age"


@pytest.mark.parametrize(
    ("in_net_bin", "in_csv", "fits"), [(1000, 1009, True), (1000, 1011, False), (10, 10.9, True), (10, 11.1, False)]
)
def test_the_perfsim_time_is_held_to_net_bins_within_a_percent_or_a_microsecond(in_net_bin, in_csv, fits):
    joined = Joined(net_bin(est_time_us=in_net_bin / 4), *perfsim(0, in_csv, 0, 0, total=in_csv))
    assert joined.subgraph.est_time_us == in_net_bin
    assert codes(joined) == ([] if fits else ["files-disagree"])


def test_a_cut_perfsim_file_keeps_net_bins_total():
    joined = Joined(net_bin(est_time_us=25), *perfsim(0, 7))
    assert joined.subgraph.est_time_us == 100
    assert column(joined, "est_time_us")[1] == 25
    assert codes(joined) == ["table-cut", "table-cut"]


@pytest.mark.parametrize(
    ("rows", "total", "fits"), [(1, 1.028, True), (1, 1.032, False), (1e6, 1e6 + 1, True), (1e6, 1e6 + 1.1, False)]
)
def test_the_perfsim_rows_may_differ_from_their_total_only_by_rounding(rows, total, fits):
    assert codes(Joined(*perfsim(0, rows, 0, 0, total=total))) == ([] if fits else ["total-mismatch"])


@pytest.mark.parametrize("details", [{"out_c": 5}, {"out_w": 9}])
def test_a_perfsim_file_with_another_convolution_is_refused(details):
    joined = Joined(net_bin(), *perfsim(0, 1, 1, 0, total=2, **details))
    assert [disagreement.line for disagreement in joined.disagreements] == [3]


def test_perfsim_gives_the_kernel_only_where_no_file_did():
    assert column(Joined(*perfsim(0, 1)), "kernel")[1] == (5, 5)
    assert column(Joined(net_bin(kernel=(3, 3), stride=(1, 1)), *perfsim(0, 1)), "kernel")[1] == (3, 3)


@pytest.mark.parametrize(("summary", "release"), [([PerfSimFigure("release version", "A_B_1.2")], "1.2"), ([], None)])
def test_the_compilers_release_ends_its_version_line(summary, release):
    assert Joined(*perfsim(1, total=1), *summary).subgraph.compiler_release == release


def test_the_compilers_rows_come_in_execution_order():
    buffers = (Buffer("in_read", "DDR", None, 1, None), Buffer("out_write", "L2", None, 1, None))
    joined = Joined(*(LayerBuffers(at, TYPES[at], 4, 8, 8, buffers) for at in (0, 2, 1)))
    assert [layer.number for layer in joined.subgraph.steps] == [0, 2, 1]
    assert column(joined, "memory_space") == ["L2"] * 3
    first, *others = perfsim(0, 1, 1)
    assert [layer.number for layer in Joined(first, *reversed(others)).subgraph.steps] == [0, 2, 1]


def test_the_searchs_last_selection_is_its_result():
    names = [LayerName(at, at, name) for at, name in enumerate("abc")]
    joined = Joined(*names, Impact(1, "b", 2.5), *(Selection((name,)) for name in "abc"))
    assert column(joined, "impact_factor") == [None, 2.5, None]
    assert column(joined, "chosen_by_search") == [False, False, True]
    assert column(Joined(*names), "chosen_by_search") == [None] * 3


@pytest.mark.parametrize(
    ("in_perfsim", "copied_to", "in_ddr"), [("DDR", "L2", True), ("L2", "NONE", True), ("L2", "L2", False)]
)
def test_either_file_can_show_that_a_convolutions_weights_stay_in_ddr(in_perfsim, copied_to, in_ddr):
    rows = [LayerBuffers(at, TYPES[at], 4, 8, 8, (Buffer("wt_write", copied_to, None, 1, None),)) for at in range(3)]
    joined = Joined(*perfsim(0, 1, 1, weight_space=in_perfsim), *rows)
    assert column(joined, "weights_in_ddr") == [False, in_ddr, False]
    assert (column(joined, "bound")[1] == "weights") == in_ddr


@pytest.mark.parametrize(("name", "found"), [("conv/Relu", []), ("pool", ["files-disagree"])])
def test_a_whole_name_must_hold_the_cut_one(name, found):
    assert codes(Joined(*graph(None, name="conv"), LayerName(0, 0, name))) == found


def test_a_net_bin_that_does_not_fit_the_table_is_reported_without_a_line(tmp_path):
    files = artifact_files(chain("a", "b"))
    (other := chain("a", "b")).layers[2].kind = "Resize"
    findings = tl.read(write_files(tmp_path, files | binary_files(other))).findings
    assert values(findings[findings["source"].str.endswith("net.bin")], "code", "line") == [["files-disagree", None]]
