"""The formats of boards and of the newest releases."""

import pytest

import tidl_logparse as tl
from tests.inputs.test_prefixes_and_cuts import PREFIXES, prefixed
from tests.support.reading import codes, content, read_text


@pytest.mark.parametrize("prefix", list(PREFIXES.values())[-10:])
def test_any_prefix_gives_the_same_tables(corpus, prefix):
    for path in (*corpus.glob("board/*.log"), *corpus.glob("yolov7*/*.log")):
        text = path.read_text(encoding="utf-8")
        assert content(read_text(prefixed(text, prefix))) == content(read_text(text)), path


def test_the_cycles_are_found_by_their_heading(real, corpus):
    csv = (corpus / "board/tidl_trace_subgraph_0_perf.csv").read_text()
    for run in (
        real("board/cycles.log"),
        real("board/cycles-with-type.log"),
        read_text(csv),
        read_text(csv.replace(",", ";")),
    ):
        assert list(run.layers["device_cycles"]) == [100_000, 700_000, 200_000]
        assert codes(run) == []


def test_no_clock_rescales_the_arms_timer(corpus, cli):
    assert "1.40 ms measured by the Arm's timer" in cli("summary", corpus / "board/wall-clock.log").out
    assert tl.read(corpus / "board/wall-clock.log", clock_mhz=500).overview.device_time_us == 1400


def test_each_core_has_its_memory_table(real):
    plain, alternating = real("board/two-cores.log"), real("board/two-cores-interleaved.log")
    assert alternating.memrecs.drop(columns=["source", "line"]).equals(plain.memrecs.drop(columns=["source", "line"]))
    assert plain.memrecs["core"].value_counts().to_dict() == {1: 16, 2: 16}
    assert codes(alternating) == []
    assert alternating.overview.inference_memory_bytes == plain.memrecs["size_bytes"].sum()
