"""The advice on real builds."""

import re
import shutil

import pytest

import tidl_logparse as tl
from tests.corpus.test_real_logs import FOLDERS, WIDE

IN_DDR = (30, 33, 36, 40, 49, 53, 55, 56, 59, 62, 83, 92, 93, 95, 96, 100, 102, 105, 107, 108)


@pytest.mark.parametrize("left_out", ["nothing", "*_FRQ*.csv"])
def test_weights_in_ddr_and_16_bits_come_first(corpus, tmp_path, left_out):
    run = tl.read(shutil.copytree(corpus / WIDE, tmp_path / "a", ignore=shutil.ignore_patterns(left_out)))
    advice = tl.advise(run).set_index("code")
    assert set(advice.index[:2]) == {"weights-in-ddr", "all-16-bit"}
    assert advice["layers"]["weights-in-ddr"] == tuple((0, layer) for layer in IN_DDR)
    assert tuple(run.layers["layer"][run.layers["bound"] == "weights"]) == IN_DDR


def test_16_bits_cannot_reach_the_target(cli, corpus):
    out = cli("advise", corpus / WIDE, "--target-ms", 33, columns=200).out
    assert re.search("In 16 bits this network cannot reach 33.00 ms: .* 61.11 ms", out)
    assert "301.17 ms now" in out


@pytest.mark.parametrize("name", [*FOLDERS, "binaries/deeplab-am69a-10.1", "binaries/deeplab-tflite"])
def test_no_build_gets_more_than_six_rows_or_a_fault_that_it_lacks(real, name):
    advice = tl.advise(real(name))
    assert len(advice) <= 6
    if real(name).overview.peak_macs_per_cycle == 4096:
        assert not {"weights-in-ddr", "all-16-bit"} & set(advice["code"])


def test_each_operator_on_the_arm_gets_its_own_recipe(real):
    run = real("fcnn-3-subgraphs")
    pooling, matmul = (
        row for op in ("MaxPool", "MatMul") for row in tl.advise(run).itertuples() if f"{op} /" in row.cause
    )
    assert ("splits the graph" in pooling.cause, "at an end" in matmul.cause, pooling.fix != matmul.fix) == (True,) * 3
    assert run.findings["message"][0].startswith("4 nodes on the Arm")
    assert run.nodes["layer"].count() == 18
