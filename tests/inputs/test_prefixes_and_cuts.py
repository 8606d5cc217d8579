"""No input is misread in silence."""

import json
import re
from functools import cache
from itertools import cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidl_logparse as tl
from tests.support.artifacts import BUFINFO, PERFSIM, artifact_files, write_files
from tests.support.console import runtime_log
from tests.support.network import branching
from tests.support.reading import codes, content, read_text
from tests.support.samples import SAMPLES

PREFIXES = {
    "GitHub Actions": "2026-01-02T03:04:{n:02}.1234567Z ",
    "gh run view": "build (3.10)\tCompile the model\t2026-01-02T03:04:{n:02}.1234567Z ",
    "GitLab": "2026-01-02T03:04:{n:02}.123456Z 01O ",
    "a time and a bar": "03:04:{n:02} | ",
    "a time": "03:04:{n:02} ",
    "docker compose": "tidl-{n}  | ",
    "docker compose with a container's name": "tidl  | ",
    "docker compose with times": "app_tidl_1  | 2026-01-02T03:04:{n:02}.123456789Z ",
    "BuildKit": "#12 {n}.345 ",
    "journalctl": "Jan 02 03:04:{n:02} build-host python3[{n}]: ",
    "journalctl, ISO": "2026-01-02T03:04:{n:02}+0100 host tidl.sh[7]: ",
    "logging": "INFO:root:",
    "logging, cookbook": "2026-01-02 03:04:{n:02},123 - tidl.compile - INFO - ",
    "logging, level first": "2026-01-02 03:04:{n:02},123 INFO tidl: ",
    "logging, brackets": "2026-01-02 03:04:{n:02},123 [INFO] ",
    "loguru": "2026-01-02 03:04:{n:02}.123 | INFO     | app:run:12 - ",
    "tqdm": "\rinfer : model   |  {n}%|##   || {n}/99 [00:01<00:09,  4.07it/s]\r",
    "tqdm without a second return": "\r {n}%|██  | {n}/99 [00:01<00:09,  4.07it/s]",
    "a board": "[C7x_1 ]     {n}.123456 s: ",
    "a reply": "> ",
    "a level": "INFO: ",
    "a level and a dash": "INFO - ",
    "journalctl, monotonic": "[{n:5}.123456] evm app[{n}]: ",
    "kubectl": "<pod/tidl at {n}> ",
    "a line number": "{n:6}\t",
    "a rank": "(worker pid={n}) ",
    "a commit": "ab{n:x}9f| ",
    "a word": "stdout ",
    "a table's cell": "|| job #{n} || ",
    "not Latin": "ログ{n}» ",
}
OPTIONS = "tidl_tools_path = /opt/tools\ntidl_tensor_bits = 8\nadd_data_convert_ops = 3\ndebug_level = 1\n"
REJECTED = "| Node | Node Name | Reason |\n| Erf | e | Not supported as an individual operator |\n"
LOGS = {path.name: path.read_text(encoding="utf-8") for path in SAMPLES.rglob("*.log")}
LOGS["options"] = OPTIONS + runtime_log(5, 1, body=REJECTED)


@cache
def clean(name):
    return content(read_text(LOGS[name]))


def prefixed(text, prefix, first=0):
    return "".join(prefix.format(n=(first + at) % 60) + line for at, line in enumerate(text.splitlines(keepends=True)))


@pytest.mark.parametrize("prefix", PREFIXES)
@settings(max_examples=2)
@given(st.integers(0, 59))
def test_each_prefix_before_each_sample_log_gives_the_clean_tables(prefix, first):
    for name, text in LOGS.items():
        assert content(read_text(prefixed(text, PREFIXES[prefix], first))) == clean(name), name


def test_a_prefix_whose_words_change_from_line_to_line():
    levels = cycle(("INFO main", "DEBUG child", "WARNING main"))
    text = "".join(
        f"[{level}] {line}" for level, line in zip(levels, LOGS["import.log"].splitlines(True), strict=False)
    )
    assert content(read_text(text)) == clean("import.log")


def test_a_notebook_gives_what_its_cells_printed():
    half = len(LOGS["import.log"]) // 2
    streams = [
        {"output_type": "stream", "text": part} for part in (LOGS["import.log"][:half], [LOGS["import.log"][half:]])
    ]
    cells = [{"cell_type": "markdown", "source": "Segmentation fault"}, {"cell_type": "code", "outputs": streams}]
    assert content(read_text(json.dumps({"cells": cells}))) == clean("import.log")
    cells[1]["outputs"] = [{"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": []}]
    assert read_text(json.dumps({"cells": cells})).overview.first_error == "KeyError: 'x'"
    with pytest.raises(tl.ReadError, match="notebook"):
        read_text(json.dumps({"cells": cells})[:-9])


def test_a_line_glued_to_another_is_no_prefix():
    glued = runtime_log(5).replace("\n==================== [Opt", "\nnote==== [Opt") + "note: Segmentation fault\n"
    assert "note: Segmentation fault" in list(read_text(glued).findings["message"])


def unsupported(cut, whole):
    """The values of a cut file that the whole file does not have. Rows may be missing, and so may values."""
    for table in cut.keys() - {"verdict", "findings"}:
        for row in cut[table]:
            known = {key: value for key, value in row.items() if value is not None}
            if not any(known.items() <= other.items() for other in whole[table]):
                yield table, known


FILES = sorted(
    path
    for name in ("board.log", "failed.log", "8bit")
    for path in (SAMPLES / name, *(SAMPLES / name).rglob("*"))
    if path.is_file()
)


@pytest.mark.parametrize("path", [SAMPLES / "import.log", *FILES], ids=lambda path: path.name[-20:])
@settings(max_examples=25)
@given(st.data())
def test_a_file_cut_at_any_byte_gives_right_values_missing_ones_or_a_warning(path, data):
    whole = path.read_bytes()
    after_digits = [found.end() for found in re.finditer(rb"\d(?=[\d.])", whole)] or [1]
    end = data.draw(st.integers(1, len(whole)) | st.sampled_from(after_digits))
    try:
        run = read_text(whole[:end])
    except tl.ReadError:
        return
    original = read_text(whole)
    if set(codes(run, "warning")) <= set(codes(original, "warning")):
        assert list(unsupported(content(run), content(original))) == []
        totals = {key: value for key, value in vars(run.overview).items() if type(value) in (int, float)}
        assert all(value == vars(original.overview)[key] for key, value in totals.items() if key != "verdict_line")


def test_a_number_without_a_line_end_is_left_out_and_other_ends_are_harmless():
    run = read_text("inputNetFile = a.onnx\nnumParamBits = 1")
    assert run.overview.tensor_bits is None
    assert codes(run) == ["last-line-cut"]
    for text in (LOGS["import.log"].rstrip(), LOGS["import.log"] + "Thanks, I use SDK 9.2"):
        assert content(read_text(text)) == clean("import.log")


def sorted_rows(text, key):
    header, *lines = text.splitlines(keepends=True)
    rows = [line for line in lines if line.count(",") > 5]
    return "".join([header, *sorted(rows, key=key), *lines[len(rows) :]])


@pytest.mark.parametrize("name", [PERFSIM, BUFINFO])
def test_a_sorted_sheet_loses_its_order_with_a_warning(tmp_path, name):
    files = artifact_files(branching())
    peak = tl.read(write_files(tmp_path, files)).overview.peak_live_bytes
    run = tl.read(write_files(tmp_path, {name: sorted_rows(files[name], lambda row: row.split(",")[1])}))
    assert run.overview.peak_live_bytes == peak
    assert codes(run) == ["order-lost"]
    assert list(run.layers["step"]) == list(run.layers["layer"])


def test_an_order_column_survives_a_sort(tmp_path):
    files = artifact_files(branching())
    header, *lines = files[PERFSIM].split("\n")
    order = [0, 1, 3, 2, *range(4, len(branching().layers))]
    rows = [f"{line}{step + 1}," for line, step in zip(lines, order, strict=False)]
    text = "\n".join([f"{header} executionId,", *reversed(rows), *lines[len(rows) :]])
    run = tl.read(write_files(tmp_path, {**files, PERFSIM: text}))
    assert list(run.layers["step"]) == order
    assert codes(run) == []


@pytest.mark.parametrize("stray", ["7 ", "12 | ", "x: ", "[3] "])
def test_text_before_one_line_is_no_prefix(corpus, stray):
    [log] = (corpus / "yolov7-am68a-11.0").glob("*.log")
    text = log.read_text().replace("Num of Layer Detected", stray + "Num of Layer Detected")
    assert read_text(text).layers["macs"].tolist() == tl.read(log).layers["macs"].tolist()


@pytest.mark.parametrize("plain_lines", [0, 300, 3000])
def test_a_prefix_whose_word_varies_may_start_late(plain_lines):
    log = SAMPLES / "import.log"
    lines = enumerate(log.read_text().splitlines())
    prefixed = "".join(f"2025-01-01 [{('INFO', 'WARNING')[number % 7 == 0]}] {line}\n" for number, line in lines)
    assert read_text("Collecting a package\n" * plain_lines + prefixed).overview.macs == tl.read(log).overview.macs
