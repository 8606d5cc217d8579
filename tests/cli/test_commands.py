"""The command line as a whole, and `show`."""

import csv
import json
import re
import shlex
import shutil
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

import tidl_logparse as tl
from tests.support.artifacts import NET, PERFSIM
from tests.support.console import layer_table
from tests.support.network import Network, residual_chain
from tests.support.reading import content
from tests.support.samples import SAMPLES
from tidl_logparse.cli import app
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import TABLES

PROGRAM = [sys.executable, "-m", "tidl_logparse"]
PRINTING = [
    "summary import.log",
    "summary 8bit board.log",
    "diagnose failed.log",
    "show layers mixed",
    "show tensors mixed",
    "diff import.log",
    "diff 8bit mixed",
    "check import.log",
    "check 8bit --baseline 8bit",
    "advise mixed --target-ms 0.001",
    "compare .",
    "precision mixed",
    "precision import.log",
    "precision 8bit --try neck/left --traces traces/float traces/8bit",
]
HOSTILE = ["[bold red]a[/]", "=1+1", "@SUM(A1)", "$\\frac$", "<b>a</b>", "a\x07\x9bb", ":smile:", "-1"]


@pytest.fixture
def hostile(tmp_path):
    net = Network()
    x = net.input("in", 1, 4, 4)
    for name in HOSTILE:
        x = net.conv(name, x, 1)
    (path := tmp_path / "a.log").write_text(layer_table(net), encoding="utf-8")
    return path


@pytest.mark.parametrize("command", PRINTING)
def test_output_fits_the_terminal_and_has_a_json_form(cli, command):
    for columns in (80, 120):
        result = cli(*command.split(), columns=columns)
        assert result.code == 0
        assert 0 < max(map(len, result.out.splitlines())) <= columns
    assert cli(*command.split(), columns=20).out
    assert json.loads(cli(*command.split(), "--json").out, parse_constant=pytest.fail)


def test_summary_starts_with_the_verdict_and_fits_a_screen(cli):
    lines = cli("summary", "8bit", "board.log").out.splitlines()
    assert lines[0].startswith("compiled")
    assert len(lines) <= 24


@pytest.mark.parametrize("command", [command.callback.__name__ for command in app.registered_commands])
def test_help_has_an_example(cli, command):
    shown = cli(command, "--help", columns=120).out
    assert f"Example: tidl-logparse {command}" in " ".join(shown.split())
    assert not re.search(r"<\w+[>\[]|None", shown)


def test_shows_help_lists_the_tables(cli):
    out = cli("show", "--help").out
    assert all(name in out for name in TABLES)


def test_help_imports_no_heavy_library():
    imports = subprocess.run([PROGRAM[0], "-X", "importtime", *PROGRAM[1:], "--help"], capture_output=True, check=True)
    assert b"typer" in imports.stderr
    assert not any(name in imports.stderr for name in (b"pandas", b"matplotlib", b"numpy"))


def test_standard_input_and_an_ascii_terminal(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    log = (SAMPLES / "import.log").read_bytes()
    assert (
        subprocess.run([*PROGRAM, "summary", "-"], input=log, capture_output=True, check=True).stdout[:8] == b"compiled"
    )


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(tmp_path, flags):
    (log := tmp_path / "a.log").write_text(layer_table(residual_chain(1500)))
    command = [*PROGRAM, "show", "layers", log, "--columns", "all", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 0


@pytest.mark.parametrize(
    ("shell", "code", "words"),
    [
        ("{} summary - <&-", 2, "Standard input is closed"),
        ("{} summary a.log >/dev/full", 2, "cannot be written"),
        ("{} check a.log >&-", 0, ""),
        ("ulimit -f 1; PYTHONDONTWRITEBYTECODE=1 {} show layers a.log -o a.xlsx", 2, "a.xlsx cannot be written"),
        ("{} show layers - -o a.csv <a.csv", 2, "is an input"),
    ],
)
def test_a_stream_that_fails_gets_one_line(tmp_path, shell, code, words):
    for name in ("a.log", "a.csv"):
        shutil.copy(SAMPLES / "import.log", tmp_path / name)
    command = ["bash", "-c", shell.format(shlex.join(PROGRAM))]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == code
    assert words in result.stderr
    assert result.stderr.count("\n") == bool(code)


@pytest.mark.parametrize("command", ["show perfsim {csv} -o {csv}", "show layers . -o {csv}", "plot macs . -o {svg}"])
def test_an_output_never_replaces_an_input(cli, tmp_path, command):
    folder = shutil.copytree(SAMPLES / "8bit", tmp_path / "a")
    result = cli(*command.format(csv=PERFSIM, svg=f"{NET}.bin.svg").split(), folder=folder)
    assert result.code == 2
    assert "is an input" in result.err
    assert content(tl.read(folder)) == content(tl.read(SAMPLES / "8bit"))


def test_show_tells_of_a_row_that_it_left_out(cli, tmp_path):
    (log := tmp_path / "net.txt").write_text(
        re.sub(r"( +5\|TIDL\w+ *\|).*", r"\1 broken", layer_table(residual_chain(9)))
    )
    result = cli("show", "layers", log, "--json")
    assert 5 not in [row["layer"] for row in json.loads(result.out)]
    assert "net.txt, line 10: Cannot read this" in result.err


def test_sort_top_columns_and_query(cli):
    def names(*flags):
        rows = json.loads(cli("show", "layers", "import.log", "--columns", "name", "--json", *flags).out)
        return [row.pop("name") for row in rows if list(row) == ["name"]]

    assert names("--sort", "macs", "--top", 2) == ["/head/conv/Relu", "/stem/conv2/Relu"]
    assert names("--sort", "macs:asc,name", "--top", 2) == ["detections", "images"]
    assert names("--query", "out_h == 320") == ["/stem/conv1/Relu"]
    assert names("--query", "element_type == 'uint16'") == ["detections"]
    assert names("--upstream-of", "/stem/conv1/Relu") == ["images", "/stem/conv1/Relu"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("show layer import.log", "nearest: layers"),
        ("show layers import.log --sort mac", "nearest: macs"),
        ("show layers import.log --query mac>1", "nearest: macs"),
        ("show layers import.log --query macs>", "--query"),
        ("show layers import.log --query macs=1", "=="),
        ("show layers import.log -o a.docx", ".parquet"),
        ("show layers import.log -o nowhere/a.csv", "no folder"),
        ("summary import.log --bits 7", "8, 16 or 32"),
        ("summary import.log --encoding klingon", "not a text encoding"),
        ("precision 8bit --suggest --budget 20", "from 0 to 1"),
        ("plot time import.log", "net.bin"),
        ("plot error 8bit", "--traces"),
        ("precision 8bit --try 2", "Layer number 2 is named 'stage1/entry'"),
        ("scan 8bit -o import.log", "is a file"),
    ],
)
def test_a_mistake_gets_one_line_that_helps(cli, arguments, words):
    result = cli(*arguments.split())
    assert result.code == 2
    assert result.out == ""
    assert result.err.count("\n") == 1
    assert words in result.err


def test_an_empty_table_says_how_to_get_it(cli):
    result = cli("show", "perfsim", "import.log")
    assert result.code == 0
    assert result.out == ""
    assert "83886080" in result.err


@pytest.mark.parametrize("suffix", ["csv", "json", "xlsx", "parquet"])
def test_exports_open_in_pandas(cli, sample, tmp_path, suffix):
    assert cli("show", "layers", "mixed", "-o", tmp_path / f"a.{suffix}").code == 0
    saved, layers = (
        getattr(pd, f"read_{suffix}".replace("xlsx", "excel"))(tmp_path / f"a.{suffix}"),
        sample("mixed").layers,
    )
    assert list(saved.columns) == list(layers.columns)
    columns = ["name", "macs", "data_id", "scale", "range_min"]
    assert rows_of(saved[columns]) == [pytest.approx(row) for row in rows_of(layers[columns])]
    assert [path.name for path in tmp_path.iterdir()] == [f"a.{suffix}"]


def test_text_stays_text_in_the_terminal(cli, hostile):
    shown = cli("show", "layers", hostile, "--columns", "name").out.splitlines()[2:]
    assert shown == [name.replace("\x07\x9b", r"\x07\x9b") for name in HOSTILE]


def test_text_stays_text_in_exports(cli, hostile, tmp_path):
    for suffix in ("csv", "xlsx", "md"):
        cli("show", "layers", hostile, "--columns", "name", "-o", tmp_path / f"a.{suffix}")
    names = [row[0] for row in csv.reader((tmp_path / "a.csv").read_text(encoding="utf-8").splitlines())]
    assert names[3:5] == ["'=1+1", "'@SUM(A1)"]
    assert names[-1] == "-1"
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert cells[3].value == "=1+1"
    assert {cell.data_type for cell in cells} == {"s"}
    assert r"| \<b\>a\</b\> |" in (tmp_path / "a.md").read_text(encoding="utf-8")


def test_a_fault_of_ours_is_not_called_bad_usage(cli, monkeypatch):
    monkeypatch.setattr("tidl_logparse.views.summary.summary", lambda run: int("bug"))
    with pytest.raises(ValueError, match="bug"):
        cli("summary", "import.log")


def test_a_summary_does_not_wait_for_pandas():
    command = [sys.executable, "-X", "importtime", "-m", "tidl_logparse", "summary", SAMPLES / "8bit"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "pyparsing" in imported
    assert "pandas" not in imported
