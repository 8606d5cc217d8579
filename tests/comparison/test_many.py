"""Many runs in one table."""

import json

import pandas as pd
import pytest

import tidl_logparse as tl
from tests.support.artifacts import IO_BIN, NET_BIN, binary_files, write_artifacts, write_files
from tests.support.console import import_log
from tests.support.network import chain
from tests.support.reading import codes, values
from tests.support.samples import SAMPLES, logs

THREE = import_log(chain("a")) + logs()["failed.log"] + import_log(chain("a", "b", "c"))
OF_FLOAT = "result:\n  accuracy_top1%: {}\n  num_subgraphs: {}\nsession:\n  session_name: onnxrt\n"


def test_a_log_of_three_compiles_gives_three_runs_rows_and_scanned_runs(cli, tmp_path):
    (log := tmp_path / "a.log").write_text(THREE)
    expected = [[f"{log}#1", "compiled", 3], [f"{log}#2", "failed", None], [f"{log}#3", "compiled", 5]]
    runs = tl.read_all(log)
    assert values(tl.compare(runs), "name", "verdict", "layers") == expected
    assert not any("several-compiles" in codes(run) for run in runs)
    assert THREE.split("\n")[runs[1].overview.verdict_line - 1].endswith("35584")
    assert len(json.loads(cli("compare", log, "--json").out)) == 3
    cli("scan", log, "-o", tmp_path / "out", "--jobs", 1)
    assert values(pd.read_parquet(tmp_path / "out" / "runs"), "run", "verdict", "layers") == expected


def test_the_artifacts_are_those_of_the_last_compile(tmp_path):
    folder = write_artifacts(tmp_path, chain("a"))
    (folder / "run.log").write_text(logs()["failed.log"] + (folder / "run.log").read_text())
    assert [run.overview.est_time_us is None for run in tl.read_all(folder)] == [True, False]


def test_a_run_that_cannot_be_read_is_never_dropped_in_silence(cli, tmp_path):
    write_files(tmp_path, {"a.log": logs()["failed.log"], "b.log": logs()["import.log"], "empty.log": ""})
    with pytest.warns(UserWarning, match="empty.log: the file is empty"):
        assert len(tl.read_all(tmp_path)) == 2
    assert "empty.log" in cli("compare", tmp_path).err
    assert cli("compare", tmp_path / "empty.log").code == 2


def test_a_model_that_lost_its_net_bin_has_a_row_or_a_warning(tmp_path):
    whole = binary_files(chain("a"))
    write_files(tmp_path / "lost", {IO_BIN: whole[IO_BIN]})
    write_files(tmp_path / "pointer", {NET_BIN: "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"})
    write_files(tmp_path / "whole", whole)
    with pytest.warns(UserWarning, match="pointer.*git lfs pull"):
        assert [run.overview.name.rpartition("/")[2] for run in tl.read_all(tmp_path)] == ["lost", "whole"]


def test_the_table_sorts_filters_and_saves(cli, tmp_path):
    arguments = "compare", ".", "--sort", "est_time_us", "--query", "verdict == 'compiled'", "--top", 2
    assert [line.split()[0] for line in cli(*arguments).out.splitlines()[2:4]] == ["slow", "mixed"]
    cli(*arguments, "--columns", "name,macs", "-o", tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["name"].tolist() == ["slow", "mixed"]
    assert "returned error: 35584" in cli("compare", ".", columns=200).out


def test_the_float_models_accuracy_is_marked_wherever_it_is_shown(cli, tmp_path):
    for name, figures in (("a", (70.5, 0)), ("b", (68, 1))):
        write_files(write_artifacts(tmp_path / name, chain("x")), {"result.yaml": OF_FLOAT.format(*figures)})
    for command in ("summary a", "diff a b", "compare a b"):
        assert "float model" in cli(*command.split(), folder=tmp_path, columns=200).out
    assert "float model" not in cli("summary", "b", folder=tmp_path).out
    assert list(tl.compare(tmp_path)["accuracy_is_float"]) == [True, False]


@pytest.mark.parametrize(
    ("pair", "sentence"),
    [
        ("8bit mixed", "The estimated time rose from 16.1 µs to 25.3 µs (+56.5 %), with"),
        ("8bit import.log", "There is no time to compare: import.log has no net.bin."),
        ("import.log failed.log", "the verdict changed from compiled to failed."),
        ("run_a.log run_b.log", "the MACs rose from 689.7 MMAC to 781.7 MMAC (+13.3 %)."),
    ],
)
def test_diff_opens_with_what_matters_most(cli, pair, sentence):
    assert sentence in cli("diff", *pair.split(), columns=300).out.partition("\n")[0]


def test_what_is_plainly_meant_is_accepted_and_the_rest_explained(sample):
    a, b = SAMPLES / "run_a.log", SAMPLES / "run_b.log"
    assert tl.read([a]).layers.equals(tl.read(a).layers)
    assert len(tl.read_all(SAMPLES.glob("run_*.log"))) == len(tl.compare([str(a), sample("8bit")])) == 2
    assert tl.diff(str(a), str(b)).differs
    assert tl.structure(a).default_input() == "images"
    assert len(tl.plot.macs(sample("run_a.log"), baseline=sample("run_b.log")).containers) == 2
    for call, error, words in (
        (lambda: sample("import.log").layers_at(99), ValueError, "lists the 3"),
        (lambda: sample("import.log").layers_at(99), ValueError, "no pass 99"),
        (lambda: tl.read(7), tl.ReadError, "a path or an open file"),
        (lambda: tl.suggest(a, "traces"), ValueError, "compare_traces"),
    ):
        with pytest.raises(error, match=words):
            call()
