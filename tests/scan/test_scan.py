import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tidl_logparse as tl
from tests.support.console import runtime_log
from tests.support.samples import SAMPLES
from tidl_logparse.scan import batches, execution
from tidl_logparse.scan.dataset import COLUMNS
from tidl_logparse.tables.frames import rows_of


@pytest.fixture
def zoo(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "zoo", ignore=shutil.ignore_patterns("traces", "slow", "classifier"))
    (tmp_path / "zoo" / "empty.log").touch()
    return tmp_path / "zoo"


def tables(folder):
    return {name: pd.read_parquet(folder / name).to_json() for name in COLUMNS}


def test_the_dataset_holds_what_read_gives(cli, zoo, tmp_path):
    counts = json.loads(cli("scan", zoo, "-o", tmp_path / "out", "--jobs", 1, "--json").out)
    assert counts["verdicts"] == {"compiled": 5, "failed": 1, "not_a_compile": 1, "unreadable": 1}
    assert counts["causes"] == {"calibration-failed": 1}
    runs, layers = (pd.read_parquet(tmp_path / "out" / name) for name in ("runs", "layers"))
    assert list(runs["run"][runs["error"].notna()]) == [str(zoo / "empty.log")]
    assert set(runs["format_version"]) == {1}
    for name, rows in layers.groupby("run"):
        expected = tl.read(name).layers.drop(columns="inputs")
        assert rows_of(rows[expected.columns]) == rows_of(expected)
        assert list(rows[expected.columns].dtypes) == list(expected.dtypes)
    assert list(pd.read_parquet(tmp_path / "out" / "weights").columns) == [column.name for column in COLUMNS["weights"]]


def test_more_scans_more_jobs_and_overlapping_roots_change_nothing(cli, zoo, tmp_path):
    cli("scan", zoo, "-o", tmp_path / "out", "--jobs", 1)
    first = tables(tmp_path / "out")
    assert "8 runs" in cli("scan", zoo, zoo / "mixed", zoo, "-o", tmp_path / "out", "--jobs", 2).out
    assert tables(tmp_path / "out") == first


def test_runs_are_named_from_the_root_as_given(cli, tmp_path):
    archive = shutil.make_archive(tmp_path / "a", "zip", SAMPLES, "8bit")
    cli("scan", "import.log", "./mixed", archive, "-o", tmp_path / "out", "--jobs", 1)
    assert list(pd.read_parquet(tmp_path / "out" / "runs")["run"]) == ["import.log", "mixed", archive]


def test_an_interrupted_scan_leaves_the_earlier_dataset(cli, zoo, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    cli("scan", "import.log", "-o", out := tmp_path / "out", "--jobs", 1)
    before = sorted(out.rglob("*")), tables(out)
    with pytest.raises(KeyboardInterrupt):
        execution.scan([zoo], out, "utf-8", 1, None, interrupt)
    assert (sorted(out.rglob("*")), tables(out)) == before


def test_a_folder_of_the_users_own_is_never_replaced(cli, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "notes.txt").write_text("mine")
    assert cli("scan", "import.log", "-o", tmp_path).code == 2
    assert (tmp_path / "runs" / "notes.txt").read_text() == "mine"


def test_a_cluster_that_loses_a_worker_gives_the_local_result(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_LOGS_PER_BATCH", 10)
    (logs := tmp_path / "logs").mkdir()
    for at in range(200):
        (logs / f"{at}.log").write_text(runtime_log(at + 1, planned=at % 3 > 0))
    execution.scan([logs], tmp_path / "local", "utf-8", 1, None, lambda _: None)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0}
    with LocalCluster(**options, dashboard_address=None) as cluster, Client(cluster) as client:
        victims, done = [min(client.run(os.getpid).values())], []

        def kill_midway(count):
            done.append(count)
            if sum(done) >= 50 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        execution.scan([logs], tmp_path / "cluster", "utf-8", 1, cluster.scheduler_address, kill_midway)
    assert not victims
    assert tables(tmp_path / "cluster") == tables(tmp_path / "local")


@pytest.mark.parametrize(
    ("workers", "stop", "words"),
    [(0, None, "no worker"), (1, lambda cluster: cluster.scale(0), "no worker"), (1, LocalCluster.close, "went away")],
)
def test_a_cluster_that_cannot_work_is_given_up(tmp_path, monkeypatch, workers, stop, words):
    monkeypatch.setattr(batches, "_LOGS_PER_BATCH", 1)
    monkeypatch.setattr(execution, "PATIENCE_SECONDS", 1)
    monkeypatch.setattr(execution, "_CONNECT_SECONDS", 2)
    (logs := tmp_path / "logs").mkdir()
    for at in range(20):
        (logs / f"{at}.log").write_text(runtime_log(at + 1))
    execution.scan([logs], tmp_path / "out", "utf-8", 1, None, lambda _: None)
    earlier = tables(tmp_path / "out")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=workers, **options) as cluster, pytest.raises(ValueError, match=words):
        execution.scan([logs], tmp_path / "out", "utf-8", 1, cluster.scheduler_address, lambda _: stop(cluster))
    assert tables(tmp_path / "out") == earlier


@pytest.mark.parametrize(
    ("arguments", "words"), [(["--encoding", "uft-8"], "not a text encoding"), ([], "empty.log: the file is empty")]
)
def test_a_scan_that_reads_nothing_leaves_the_earlier_dataset(cli, zoo, tmp_path, arguments, words):
    out = tmp_path / "out"
    assert "empty.log: the file is empty" in cli("scan", zoo, "-o", out, "--jobs", 1, columns=300).out
    before = tables(out)
    result = cli("scan", zoo if arguments else zoo / "empty.log", "-o", out, "--jobs", 1, *arguments)
    assert result.code == 2
    assert words in result.err
    assert tables(out) == before


def test_a_file_managers_leavings_do_not_block_a_scan(cli, tmp_path):
    cli("scan", "import.log", "-o", tmp_path, "--jobs", 1)
    (tmp_path / "runs" / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    assert cli("scan", "8bit", "-o", tmp_path, "--jobs", 1).code == 0


def test_workers_leave_with_a_killed_scan(tmp_path):
    script = f"""if True:
        import os, pathlib
        from tidl_logparse.scan.execution import scan
        scan([pathlib.Path({str(SAMPLES)!r})], pathlib.Path({str(tmp_path)!r}), "utf-8", 2, None, lambda _: os._exit(9))
    """
    # A worker that stayed would hold the pipes open.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60, check=False).returncode == 9


def test_a_worker_of_another_version_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(execution.metadata, "version", lambda _: "99.0")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=1, **options) as cluster, pytest.raises(ValueError, match=r"Install 99\.0 on every"):
        execution.scan([SAMPLES], tmp_path / "out", "utf-8", 1, cluster.scheduler_address, lambda _: None)


def test_a_scheduler_that_dies_before_any_worker_comes_is_no_traceback(tmp_path):
    with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address=None) as cluster:
        threading.Timer(1.5, cluster.close).start()
        with pytest.raises(ValueError, match="went away"):
            execution.scan([SAMPLES], tmp_path / "out", "utf-8", 1, cluster.scheduler_address, lambda _: None)
