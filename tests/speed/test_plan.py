"""The plan for a time target, and several models on one board."""

import json
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidl_logparse as tl
from tests.support.artifacts import NET_BIN, write_files
from tests.support.binaries import net_bin
from tests.support.network import chain
from tidl_logparse.speed.sharing import _spread
from tidl_logparse.speed.target import reach


def test_the_plan_for_yolox_promises_no_more_than_boards_have_shown(real):
    result = reach(real("yolox-am62a-10.0-16bit"), 33)
    [narrow] = result.plan
    assert narrow.code == "all-16-bit"
    assert 1.75 < result.time_us / narrow.left_us <= 2.36


def test_weights_that_alone_exceed_the_chip_get_no_advice_to_make_room(real):
    [fix] = tl.advise(real("yolox-am62a-10.0-16bit")).query("code == 'weights-in-ddr'")["fix"]
    assert "alone exceed the chip" in fix
    assert "Free on-chip memory" not in fix


def test_a_plan_stops_at_the_target_or_ends_with_an_input_size(real):
    run = real("yolox-am62a-10.0-16bit")
    assert [step.code for step in reach(run, 200).plan] == ["all-16-bit"]
    short = reach(run, 15)
    side, _ = short.input_size_after_plan
    assert (side / 640) ** 2 < 15_000 / short.plan[-1].left_us < ((side + 32) / 640) ** 2


def test_the_constant_of_a_detection_layer_is_named_and_does_not_shrink(real, cli, corpus):
    build = "binaries/yolox-nano-am68a-11.1"
    for command in ("summary", "advise"):
        assert "DetectionOutput has 2.01 ms (43 %)" in cli(command, corpus / build).out
    assert reach(real(build), 3).input_size == (224, 224)
    assert reach(real(build), 2).input_size is None


def test_a_rough_time_gets_no_plan_and_no_advice_contradicts_a_measurement(sample, cli):
    assert reach(sample("import.log"), 0.5).plan == []
    assert "set-up" not in cli("advise", "8bit", "board.log").out


@pytest.fixture
def build(tmp_path):
    def write(name, time_ms, **header):
        net = chain("a")
        return write_files(tmp_path / name, {NET_BIN: net_bin(net, [0, 1000 * time_ms, 0], **header)})

    return write


@pytest.mark.parametrize(("fps", "fits"), [(28, True), (30, False)])
def test_times_add_up_at_the_boards_clock(build, cli, fps, fits):
    facts = json.loads(cli("compare", build("a", 10), build("b", 20), "--fps", fps, "--json").out)
    assert facts["loads_us"] == [pytest.approx(30_000 / 0.85)]
    assert facts["fits"] == fits
    assert "Not counted" in cli("compare", build("a", 10), "--fps", fps).out


def test_other_socs_and_rough_times_get_no_answer(build, cli):
    for other, words in (
        (build("b", 1, device=0), "none in common"),
        ("import.log", "rough"),
        ("failed.log", "failed"),
    ):
        result = cli("compare", build("a", 1), other, "--fps", 30)
        assert result.code == 2
        assert result.out == ""
        assert words in result.err


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.sampled_from([1, 2, 4]))
def test_no_spread_over_the_cores_is_better(times, cores):
    def busiest(places):
        return max(sum(time for time, place in zip(times, places, strict=True) if place == core) for core in places)

    loads, places = _spread(times, [1] * len(times), cores)
    assert max(loads) == busiest(places) == min(map(busiest, product(range(cores), repeat=len(times))))
