"""Console logs become the right tables."""

import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.console import cycle_table, import_log, layer_table, record_sizes, segment_sizes
from tests.support.network import Network, detector
from tests.support.reading import codes, read_text
from tests.support.samples import SAMPLES, logs
from tests.support.strategies import networks
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import TABLES

NET = detector(64)
LOG = import_log(NET)


@given(networks(), st.sampled_from([4, 6]), st.integers(1, 3))
def test_a_written_network_is_read_back(net, axes, iterations):
    run = read_text(import_log(net, iterations, axes=axes))
    got = [
        (
            layer["layer_type"],
            layer["name"],
            layer["inputs"],
            (layer["out_c"], layer["out_h"], layer["out_w"]),
            layer["macs"],
        )
        for layer in rows_of(run.layers)
    ]
    assert got == [
        (f"TIDL_{layer.kind}Layer", layer.name, layer.inputs, layer.shape or (None,) * 3, layer.macs)
        for layer in net.layers
    ]
    assert list(run.passes["kind"]) == ["float", *["fixed"] * iterations, "compiler"]
    assert list(run.memrecs["size_bytes"]) == record_sizes(net, True) + record_sizes(net, False) * iterations
    assert list(run.buffer_segments["size_bytes"]) == segment_sizes(net)
    last = run.io_tensors[(run.io_tensors["pass_id"] == iterations) & (run.io_tensors["direction"] == "output")]
    assert list(last["element_type"]) == [net.layers[at].element_type for at in net.results]
    assert run.verdict == "compiled"
    assert codes(run) == ["light-calibration"]


def test_the_sample_logs_are_what_the_writer_writes():
    assert {name: (SAMPLES / name).read_text(encoding="utf-8") for name in logs()} == logs()


def test_rows_know_their_line():
    lines = LOG.split("\n")
    assert all(row.name in lines[row.line - 1] for row in read_text(LOG).layers.itertuples())


def test_an_absent_table_is_empty_with_its_columns():
    run = read_text(layer_table(NET))
    for name, table in TABLES.items():
        frame = getattr(run, name)
        assert list(frame.columns) == [column.name for column in table.columns]
        assert isinstance(frame.index, pd.RangeIndex)
        assert not set(frame.columns) & set(dir(pd.DataFrame))
    assert run.memrecs.empty
    assert run.memrecs["size_bytes"].dtype == "Int64"


def test_widths_are_missing_unless_given():
    assert read_text(layer_table(NET)).layers[["element_type", "out_bytes", "live_bytes"]].isna().all(axis=None)
    assert read_text(layer_table(NET), bits=16).layers["out_bytes"][1] == 2 * NET.layers[1].elements


def test_a_name_of_fifty_bytes_may_be_cut():
    net = Network()
    net.output(net.conv("a" * 60, net.input("b" * 49, 1, 4, 4), 1))
    assert list(read_text(layer_table(net)).layers["name_may_be_cut"]) == [False, True, True]


@pytest.mark.parametrize(
    ("pattern", "replacement", "code"),
    [
        (r"Total Giga Macs : \S+", "Total Giga Macs : 9.0000", "total-mismatch"),
        (r"\(DDR\) Size = +\d+", "(DDR) Size = 12345", "total-mismatch"),
        (r" +5\|TIDL.*\n", "", "table-cut"),
        (r"( +5\|TIDL\w+ *\|).*", r"\1 broken", "unreadable-row"),
    ],
)
def test_a_log_is_checked_against_itself(pattern, replacement, code):
    findings = read_text(re.sub(pattern, replacement, LOG)).findings
    assert findings["line"][findings["code"] == code].notna().any()


def test_a_cut_table_gives_its_rows_and_no_total():
    run = read_text(LOG[: LOG.index("   10|TIDL") + 20])
    assert list(run.layers["layer"]) == list(range(10))
    assert run.overview.macs is None


def test_a_table_of_one_output_row_has_no_peak():
    assert read_text(layer_table(NET).splitlines()[-4] + "\n", bits=8).overview.peak_live_bytes is None


def test_measured_cycles_are_the_median_over_inferences():
    board = "".join(cycle_table({1: cycles, 2: 50}) for cycles in (400, 100, 120))
    run = read_text(board, clock_mhz=500)
    assert list(run.layers["device_cycles"]) == [120, 50]
    assert run.overview.device_cycles == 170
    assert run.overview.device_time_us == 0.34


def test_a_table_of_zeros_is_no_measurement():
    assert read_text(LOG + cycle_table({1: 0, 2: 0})).overview.device_cycles is None
