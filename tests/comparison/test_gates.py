"""`check` never passes by accident."""

import json
import re

import pytest

from tests.support.artifacts import PERFSIM, artifact_files, write_files
from tests.support.console import import_log, runtime_log
from tests.support.network import chain, detector

FILES = artifact_files(detector(32, widths=(8, 16)))


def reported(time_ms):
    return f"{runtime_log(5)}SUCCESS:20250101-101210: benchmark results - {{'perfsim_time_ms': {time_ms}}}\n"


@pytest.fixture
def gates(cli):
    """The exit status, and each gate's status."""

    def run(*arguments):
        result = cli("check", *arguments, "--json")
        answer = json.loads(result.out)
        assert answer["passed"] is (result.code == 0) is all(gate["passed"] for gate in answer["gates"])
        return result.code, [(gate["metric"], gate["status"]) for gate in answer["gates"] if gate["status"] != "passed"]

    return run


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("import.log --bits 8", 0, "passed"),
        ("failed.log", 1, "fatal error"),
        ("import.log --max-macs 2e9", 0, "1.6325 GMAC, within the limit of 2.0000 GMAC"),
        ("import.log --max-macs 1e9", 1, "over"),
        ("import.log --max-time-us 1e9", 1, "not in this input"),
        ("8bit --max-subgraphs 1 --max-arm-nodes 0 --max-time-us 100 --max-ddr-bytes 30720", 0, "passed"),
        ("8bit --max-ddr-bytes 30719", 1, "30,720 bytes, over"),
        (
            "run_b.log --baseline run_a.log --max-growth 13",
            1,
            "689.7 MMAC → 781.7 MMAC (+13.3 %), over the limit of +13 %",
        ),
        ("run_b.log --baseline run_a.log --max-growth 14%", 0, "passed"),
        ("run_b.log --baseline run_a.log --max-growth 1 --max-growth macs=14", 0, "passed"),
        ("run_b.log --baseline run_a.log --max-growth 99,MACS=13%", 1, "over"),
        ("import.log --baseline failed.log", 1, "neither MACs nor a time"),
        ("import.log --baseline 8bit --max-growth 1e9", 1, "time: not in this input"),
    ],
)
def test_limits(cli, gates, arguments, code, words):
    result = cli("check", *arguments.split(), columns=200)
    assert (result.code, words in result.out, gates(*arguments.split())[0]) == (code, True, code)


@pytest.mark.parametrize("growth", ["fast=2", "-1", "nan", "time=", "2,5"])
def test_a_growth_that_cannot_be_read_is_refused(cli, growth):
    result = cli("check", "8bit", "--baseline", "8bit", "--max-growth", growth)
    assert (result.code, "takes 5, 5% or time=2" in result.err) == (2, True)


def test_every_compile_of_a_log_is_gated(gates, tmp_path):
    write_files(tmp_path, {"a.log": reported(367) + reported(2), "b.log": reported(400) + reported(2)})
    assert gates(tmp_path / "a.log", "--max-time-us", 33000) == (1, [("est_time_us", "failed")])
    assert gates(tmp_path / "a.log", "--max-time-us", 367000) == (0, [])
    assert gates(tmp_path / "a.log", "--baseline", tmp_path / "b.log")[0] == 0
    assert gates(tmp_path / "b.log", "--baseline", tmp_path / "a.log")[0] == 1


@pytest.mark.parametrize(
    ("pattern", "replacement"), [(r"(?s)(time \(us\) += \d).*", r"\1"), (r"(time \(us\) += )\d+", r"\g<1>1")]
)
def test_no_gate_passes_on_a_cut_or_doubted_time(gates, tmp_path, pattern, replacement):
    folder = write_files(tmp_path, {**FILES, PERFSIM: re.sub(pattern, replacement, FILES[PERFSIM])})
    assert gates(folder, "--max-time-us", 1e6, "--max-macs", 1e12) == (1, [("est_time_us", "failed")])


def test_a_doubted_baseline_fails_and_a_damaged_memory_table_does_not(gates, tmp_path):
    log = import_log(chain("a"))
    damaged = {
        "macs.log": log.replace("Macs : 0.0", "Macs : 9.0"),
        "memory.log": log.replace("(DDR) Size = ", "(DDR) Size =1"),
    }
    write_files(tmp_path, damaged)
    assert gates(tmp_path / "memory.log", "--max-macs", 1e9) == (0, [])
    assert gates(tmp_path / "macs.log", "--max-macs", 1e9) == (1, [("macs", "failed")])
    assert ("macs", "failed") in gates(tmp_path / "memory.log", "--baseline", tmp_path / "macs.log")[1]


def test_a_baseline_without_a_time_says_so(gates, cli):
    assert gates("8bit", "--baseline", "import.log")[1][0] == ("est_time_us", "skipped")
    assert "skipped    Estimated time: not compared" in cli("check", "8bit", "--baseline", "import.log").out
    assert gates("8bit", "--baseline", "import.log", "--max-growth", "time=2")[0] == 1


def test_doubled_ddr_traffic_fails(gates, tmp_path):
    doubled = re.sub(r"(Total += )(\S+)", lambda found: f"{found[1]}{2 * float(found[2])}", FILES[PERFSIM])
    old, new = write_files(tmp_path / "old", FILES), write_files(tmp_path / "new", {**FILES, PERFSIM: doubled})
    assert gates(new, "--baseline", old, "--max-growth", 99) == (1, [("ddr_bytes", "failed")])
    assert gates(new, "--baseline", old, "--max-growth", "ddr=100") == (0, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_saved_summary_is_as_good_as_its_run(cli, tmp_path, encoding):
    (saved := tmp_path / "base.json").write_text(cli("summary", "8bit", "--json").out, encoding=encoding)
    assert cli("check", "mixed", "--baseline", saved) == cli("check", "mixed", "--baseline", "8bit")


@pytest.mark.parametrize("text", ['{"macs": 1', '{"passed": true}', '{"verdict": "compiled", "macs": "many"}'])
def test_another_json_file_is_no_baseline(cli, tmp_path, text):
    (tmp_path / "base.json").write_text(text)
    result = cli("check", "8bit", "--baseline", tmp_path / "base.json")
    assert (result.code, "JSON" in result.err) == (2, True)


@pytest.mark.parametrize("command", ["check", "diff import.log", "compare"])
def test_markdown_keeps_text_as_text(cli, tmp_path, command):
    hostile = "<img src=x> [a](b) @team #1 |`c`"
    (log := tmp_path / f"{hostile}.log").write_text(f"[TIDL Import]  ERROR: {hostile} https://x.y\n")
    out = cli(*command.split(), log, "--markdown").out
    assert out.startswith("### ")
    assert r"\<img src=x\> \[a\](b) @&#8288;team #&#8288;1 \|\`c\`" in out
    assert not re.search(r"[^\\]<|://|@team", out)
