"""`check` never passes by accident."""

import json
import re

import pytest

import tidl_logparse as tl
from tests.support.artifacts import IO_BIN, NET_BIN, PERFSIM, artifact_files, binary_files, write_files
from tests.support.console import import_log, runtime_log
from tests.support.network import chain, detector

BINARIES = binary_files(detector(32, widths=(8, 16)))
FILES = artifact_files(detector(32, widths=(8, 16)))


def reported(time_ms):
    return f"{runtime_log(5)}SUCCESS:20250101-101210: benchmark results - {{'perfsim_time_ms': {time_ms}}}\n"


@pytest.fixture
def gates(cli):
    """The exit status, and each gate's status."""

    def run(*arguments):
        result = cli("check", *arguments, "--json")
        answer = json.loads(result.out)
        assert answer["passed"] is (result.code == 0) is all(gate["status"] != "failed" for gate in answer["gates"])
        return result.code, [(gate["metric"], gate["status"]) for gate in answer["gates"] if gate["status"] != "passed"]

    return run


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("import.log", 0, "passed"),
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
        ("run_b.log --baseline run_a.log --max-growth 14% --allow other-tensors", 0, "passed"),
        ("run_b.log --baseline run_a.log --max-growth 1 --max-growth macs=14 --allow other-tensors", 0, "passed"),
        ("run_b.log --baseline run_a.log --max-growth 99,MACS=13%", 1, "over"),
        ("import.log --baseline failed.log", 1, "neither MACs nor a time"),
        ("import.log --baseline 8bit --max-growth 1e9", 1, "time: not in this input"),
    ],
)
def test_limits(cli, gates, arguments, code, words):
    result = cli("check", *arguments.split(), columns=200)
    assert result.code == code
    assert words in result.out
    assert gates(*arguments.split())[0] == code


@pytest.mark.parametrize("growth", ["fast=2", "-1", "nan", "time=", "2,5"])
def test_a_growth_that_cannot_be_read_is_refused(cli, growth):
    result = cli("check", "8bit", "--baseline", "8bit", "--max-growth", growth)
    assert result.code == 2
    assert "takes 5, 5% or time=2" in result.err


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
    assert gates(folder / PERFSIM, folder / "run.log", "--max-time-us", 1e6) == (1, [("est_time_us", "failed")])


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
    old = write_files(tmp_path / "old", FILES | BINARIES)
    new = write_files(tmp_path / "new", FILES | BINARIES | {PERFSIM: doubled})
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
    assert result.code == 2
    assert "JSON" in result.err


@pytest.mark.parametrize("command", ["check", "diff import.log", "compare"])
def test_markdown_keeps_text_as_text(cli, tmp_path, command):
    hostile = "<img src=x> [a](b) @team #1 |`c`"
    (log := tmp_path / f"{hostile}.log").write_text(f"[TIDL Import]  ERROR: {hostile} https://x.y\n")
    out = cli(*command.split(), log, "--markdown").out
    assert out.startswith("### ")
    assert r"\<img src=x\> \[a\](b) @&#8288;team #&#8288;1 \|\`c\`" in out
    assert not re.search(r"[^\\]<|://|@team", out)


@pytest.mark.parametrize("name", [NET_BIN, IO_BIN])
@pytest.mark.parametrize("size", [0, 100, 50_000])
def test_a_good_log_does_not_excuse_a_cut_binary(gates, tmp_path, name, size):
    assert gates(write_files(tmp_path, {**FILES, **BINARIES}), "--sdk", "10.0") == (0, [])
    whole_copy = name.replace("artifacts/", "artifacts/tempDir/")
    write_files(tmp_path, {name: BINARIES[name][:size], whole_copy: BINARIES[name]})
    assert gates(tmp_path, "--sdk", "10.0") == (1, [("files", "failed"), ("sdk", "failed")])


def test_binaries_of_two_releases_fail(gates, tmp_path):
    newer = binary_files(detector(32, widths=(8, 16)), release="10.1")
    second = {name.replace("subgraph_0", "subgraph_1"): newer[name] for name in (NET_BIN, IO_BIN)}
    files = {**BINARIES, **second, "artifacts/allowedNode.txt": "2\n1\n0\n1\n1\n"}
    assert gates(write_files(tmp_path, files)) == (1, [("verdict", "failed"), ("files", "failed")])


def test_an_io_bin_that_lies_only_in_temp_dir_is_missing(gates, tmp_path):
    files = {**FILES, NET_BIN: BINARIES[NET_BIN], IO_BIN.replace("artifacts/", "artifacts/tempDir/"): BINARIES[IO_BIN]}
    assert gates(write_files(tmp_path, files)) == (1, [("files", "failed")])
    assert gates(tmp_path / NET_BIN) == (0, [("files", "skipped")])
    assert gates(tmp_path / NET_BIN, "--sdk", "10.0") == (1, [("files", "skipped"), ("sdk", "failed")])


@pytest.mark.parametrize("good", [runtime_log(5), f"tidl_tensor_bits = 8\n{runtime_log(5)}"], ids=["banner", "options"])
@pytest.mark.parametrize(
    "stopped",
    [
        "Preliminary subgraphs created = 1\nAborted (core dumped)\n",
        "Number of OD backbone nodes = 0\nfree(): invalid pointer\n",
        "ONNX Model (Proto) File  : a.onnx\nTIDL Network File      : a_net.bin\n",
    ],
    ids=["partitioned", "detector", "importer"],
)
def test_a_good_compile_does_not_hide_one_that_stopped_early(gates, tmp_path, stopped, good):
    write_files(tmp_path, {"before.log": stopped + good, "after.log": good + stopped})
    assert gates(tmp_path / "before.log") == (1, [("verdict", "failed")])
    assert gates(tmp_path / "after.log")[0] == 1


def test_a_program_that_dies_in_set_up_after_a_finished_import_fails(gates, tmp_path):
    finished = f"{runtime_log(5)}INFO:20250101-101210: import completed  - cl-0000 - 9 sec\n"
    write_files(tmp_path, {"run.log": f"{finished}Please export SOC var to proceed\n"})
    assert gates(tmp_path / "run.log") == (1, [("set_up", "failed")])


def test_the_last_of_several_compiles_does_not_stand_for_all_in_silence(cli, tmp_path):
    log = write_files(tmp_path, {"two.log": reported(2) + reported(367)}) / "two.log"
    (saved := tmp_path / "saved.json").write_text(cli("summary", log, "--json").out, encoding="utf-8")
    result = cli("check", log, "--baseline", saved, columns=300)
    assert result.code == 2
    assert "only the last of several compiles" in result.err
    assert "only the last is compared" in cli("diff", log, log, columns=300).err


@pytest.mark.parametrize("flags", [("--sdk", ""), ("--soc", ""), ("--baseline", ""), ("--max-growth", "time=0")])
def test_a_gate_that_was_asked_for_never_vanishes(cli, flags):
    assert cli("check", "8bit", *flags).code == 2


def test_a_model_that_died_in_set_up_is_not_merged_with_its_neighbour(tmp_path):
    died = "Please export SOC var to proceed\n"
    apart = write_files(tmp_path / "apart", {"a/run.log": runtime_log(5), "b/run.log": died})
    together = write_files(tmp_path / "together", {"out.log": runtime_log(5), "err.log": died})
    assert [run.verdict for run in tl.read_all(apart)] == ["compiled", "failed"]
    assert len(tl.read_all(together)) == 1
