"""Input as people bring it."""

import gzip
import io
import lzma
import re
import shutil
import tracemalloc
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidl_logparse as tl
from tests.support import fuzzing
from tests.support.console import import_log
from tests.support.network import detector
from tests.support.reading import codes, content, read_text
from tests.support.samples import SAMPLES
from tidl_grammars.console import log_parser, router
from tidl_logparse.inputs import file, folder

LOG = import_log(detector(64, widths=(8, 16)))


def each_line(form):
    return "".join(form.format(line) + "\n" for line in LOG.splitlines())


FORMS = {
    "crlf": LOG.replace("\n", "\r\n"),
    "bom": LOG.encode("utf-8-sig"),
    "utf-16": LOG.encode("utf-16"),
    "colours": each_line("\x1b[32m{}\x1b[0m"),
    "ci timestamps": each_line("2025-03-01T10:20:30.1234567Z {}"),
    "board prefix": each_line("[C7x_1 ]     41.123456 s: {}"),
    "late prefixes": LOG.replace("\nbuf(", "\n[C7x_1 ]     41.123456 s: buf("),
    "quoted reply": each_line("> {}"),
    "forum paste": "Hi, here is my log:\n\n" + each_line("    {}\n") + "Thanks!",
    "collapsed spaces": re.sub(" +", " ", LOG),
    "no-break spaces": LOG.replace("  ", "\u00a0 "),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_tables(form):
    assert content(read_text(FORMS[form])) == content(read_text(LOG))


@pytest.mark.parametrize(("suffix", "compress"), [(".gz", gzip.compress), (".xz", lzma.compress)])
def test_a_compressed_log(tmp_path, suffix, compress):
    (path := tmp_path / f"a.log{suffix}").write_bytes(compress(LOG.encode()))
    assert content(tl.read(path)) == content(read_text(LOG))


def test_an_open_text_file():
    assert content(tl.read(io.StringIO(LOG))) == content(read_text(LOG))


def test_a_stray_byte_is_a_finding_that_names_the_flag():
    data = LOG.encode().replace(b"model.onnx", b"mod\xe8le.onnx")
    run = read_text(data)
    assert content(run)["layers"] == content(read_text(LOG))["layers"]
    assert run.findings["fix"].str.contains("--encoding").any()
    assert content(read_text(data, encoding="cp1252")) == content(read_text(LOG))


@pytest.mark.parametrize("data", [None, b"", bytes(range(256)) * 9, b"Dear diary,\nit rained.\n"])
def test_what_is_not_a_log_gets_one_line_and_exit_2(cli, tmp_path, data):
    if data is not None:
        (tmp_path / "a.log").write_bytes(data)
    result = cli("summary", tmp_path / "a.log")
    assert result.code == 2
    assert result.out == ""
    assert result.err.count("\n") == 1
    assert "a.log" in result.err


def test_the_size_limit_covers_compressed_files_and_archives(tmp_path, monkeypatch):
    for module in (file, folder):
        monkeypatch.setattr(module, "LIMIT_BYTES", 2000)
    (packed := tmp_path / "a.log.gz").write_bytes(gzip.compress(b"\n" * 5000))
    for path in (packed, *(shutil.make_archive(tmp_path / "a", kind, SAMPLES / "8bit") for kind in ("zip", "gztar"))):
        with pytest.raises(tl.ReadError, match="more than 1 GiB"):
            tl.read(path)


def test_a_huge_line_is_passed_over():
    run = read_text(LOG.replace("ONNX Model", "    7|TIDL_" + "1 |" * 3_000_000 + "\nONNX Model"))
    assert run.verdict == "compiled"
    assert len(run.layers) == len(read_text(LOG).layers)


def test_several_compiles_in_one_log_give_the_last():
    run = read_text(LOG + import_log(detector(32, widths=(8, 16))))
    assert run.layers["out_h"][0] == 32
    assert "several-compiles" in codes(run, "warning")


@given(st.randoms(use_true_random=True))
def test_skipping_repeated_text_changes_nothing(chance):
    text = fuzzing.mutate(import_log(detector(32, widths=(8, 8)), 3, 2).encode(), chance).decode(errors="replace")
    with mock.patch.object(router, "_NEXT_LINE", re.compile("(?!)")):
        matched_anew = list(log_parser(lambda _: None).parse("log", text))
    assert list(log_parser(lambda _: None).parse("log", text)) == matched_anew


def test_mutants_give_a_run_or_a_read_error():
    originals = fuzzing.samples()
    assert sum(fuzzing.read_a_mutant(originals, seed) is not None for seed in range(60)) > 40


def test_a_linked_folder_is_read_and_a_loop_is_passed_over(tmp_path, sample):
    run = shutil.copytree(SAMPLES / "8bit", tmp_path / "run")
    (run / "artifacts").rename(tmp_path / "store")
    links = {"artifacts": "../store", "up": "..", "here": ".", "self": "self", "../store/back": "../run"}
    for name, target in links.items():
        (run / name).symlink_to(target)
    assert content(tl.read(run)) == content(sample("8bit"))
    (tmp_path / "store").rename(tmp_path / "moved")
    assert "damaged-file" in codes(tl.read(run))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_is_known_by_its_content(tmp_path, sample, kind):
    renamed = Path(shutil.make_archive(tmp_path / "a", kind, SAMPLES / "8bit")).rename(tmp_path / "a.tar (1).gz")
    assert content(tl.read(renamed)) == content(read_text(renamed.read_bytes())) == content(sample("8bit"))


def test_a_file_that_unpacks_to_too_much_is_refused_before_it_is_held(monkeypatch):
    monkeypatch.setattr(file, "LIMIT_BYTES", 30 << 20)
    packed = gzip.compress(b"\n" * (31 << 20), 1)
    tracemalloc.start()
    with pytest.raises(tl.ReadError, match="more than 1 GiB"):
        read_text(packed)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 << 20
