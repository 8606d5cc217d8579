"""A board's cycle tables, joined to the network."""

import io

import pytest

import tidl_logparse as tl
from tests.support.artifacts import subgraph_files, write_files
from tests.support.console import cycle_table
from tests.support.network import chain
from tests.support.reading import codes, values
from tests.support.samples import SAMPLES


def test_subgraphs_take_the_tables_in_turn(tmp_path):
    folder = write_files(tmp_path, subgraph_files(chain("a", "b"), chain("c", "d")))
    inferences = ({1: 100, 2: 200}, {1: 3000, 2: 4000}, {1: 300, 2: 400}, {1: 5000, 2: 6000})
    run = tl.read(folder, io.StringIO("".join(map(cycle_table, inferences))))
    measured = values(run.layers.dropna(subset="device_cycles"), "subgraph", "name", "device_cycles")
    assert measured == [[0, "a", 200], [0, "b", 300], [1, "c", 4000], [1, "d", 5000]]
    assert values(run.cycles, "subgraph", "inference")[::2] == [[0, 0], [1, 0], [0, 1], [1, 1]]
    assert run.overview.device_cycles == 9500
    assert codes(run) == []


def test_one_subgraphs_cycles_are_no_total(tmp_path):
    folder = write_files(tmp_path, subgraph_files(chain("a"), chain("b")))
    assert tl.read(folder, io.StringIO(cycle_table({1: 900}))).overview.device_cycles is None


@pytest.mark.parametrize(
    "stems", [("7", "141"), ("subgraph_0", "subgraph_1"), ("subgraph_0_tidl_net", "subgraph_1_tidl_net")]
)
def test_perf_csv_files_are_named_after_their_subgraphs(tmp_path, stems):
    files = {
        f"tidl_trace_{stem}_perf.csv": cycle_table({1: cycles}) for stem, cycles in zip(stems, (100, 900), strict=True)
    }
    run = tl.read(write_files(tmp_path, files))
    assert sorted(values(run.cycles, "subgraph", "inference", "device_cycles")) == [[0, 0, 100], [1, 0, 900]]
    assert run.overview.device_cycles == 1000


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize(("read", "expected"), [(4096, [4096, 0]), (0, [None, None])])
def test_ddr_bytes_of_zero_throughout_are_no_measurement(separator, read, expected):
    text = f"Layer, Layer Cycles, a, b, DDRBWReadInBytes, DDRBWWriteInBytes,\n1, 800, 1, 1, {read}, 0,\n"
    cycles = tl.read(io.StringIO(text.replace(",", separator))).cycles
    assert values(cycles, "device_ddr_read_bytes", "device_ddr_write_bytes") == [expected]


@pytest.mark.parametrize("clock_mhz", [None, 750])
def test_no_clock_changes_the_time_of_the_arms_timer(clock_mhz):
    text = cycle_table({1: 3_000_000}) + "# NETWORK_EXECUTION_TIME =     2.10 (in ms, c7x @1.5GHz)\n"
    run = tl.read(io.StringIO(text), clock_mhz=clock_mhz)
    assert run.overview.device_time_us == 2100
    assert run.layers["device_time_us"][0] == 3_000_000 / (clock_mhz or 1000)


BOARD_LOG = (SAMPLES / "board.log").read_text()
LAYERS = range(1, 28)


@pytest.mark.parametrize(
    "other",
    [{1: 3_000_000, 2: 3_294_273}, dict.fromkeys(range(1, 60), 900), dict.fromkeys(LAYERS, 200_000)],
    ids=["fewer layers", "more layers", "as many layers"],
)
def test_only_the_table_that_fits_the_run_is_used(other):
    for text in (BOARD_LOG + cycle_table(other), cycle_table(other) * 2 + BOARD_LOG):
        run = tl.read(SAMPLES / "8bit", io.StringIO(text))
        assert run.overview.device_cycles == 24_048
        assert codes(run) == ["cycles-doubtful"]


@pytest.mark.parametrize("other", [{1: 3_000_000, 2: 3_294_273}, dict.fromkeys(LAYERS, 200_000)])
def test_two_networks_without_their_files_give_no_time(other):
    run = tl.read(io.StringIO(BOARD_LOG + cycle_table(other)))
    assert run.overview.device_time_us is None
    assert codes(run) == ["cycles-doubtful"]


def test_a_board_log_of_another_network_alone_gives_no_time():
    run = tl.read(SAMPLES / "8bit", io.StringIO(cycle_table({1: 3_000_000, 2: 3_294_273})))
    assert run.overview.device_time_us is None
    assert codes(run) == ["files-disagree"]
