"""net.bin and io.bin."""

import io
import lzma
import struct
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidl_logparse as tl
from tests.support.artifacts import IO_BIN, NET, NET_BIN, PERFSIM, artifact_files, binary_files, write_files
from tests.support.binaries import FIRST_RECORD, RECORD, io_bin, net_bin
from tests.support.network import chain, detector
from tests.support.reading import codes, content, values
from tidl_logparse.views.summary import summary

NETWORK = detector(32, widths=(8, 16))
BINARIES = binary_files(NETWORK)
SMALL = chain("a", "b")
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n"


def read_bytes(*contents):
    return tl.read(*map(io.BytesIO, contents))


def patched(data, offset, word):
    return data[:offset] + struct.pack("<I", word % 2**32) + data[offset + 4 :]


@pytest.mark.parametrize("release", ["10.0", "10.1"])
def test_the_binaries_alone_give_what_the_text_files_give(tmp_path, release):
    bare = tl.read(write_files(tmp_path / "bare", binary_files(NETWORK, release=release)))
    texts = tl.read(write_files(tmp_path / "texts", artifact_files(NETWORK)))
    columns = ["layer_type", "inputs", "in_c", "out_c", "out_h", "element_type", "weight_bits", "kernel_h", "stride_w"]
    columns += ["groups", "pooling", "memory_space", "est_time_us", "live_bytes", "step"]
    assert values(bare.layers, *columns) == values(texts.layers, *columns)
    differing = bare.layers["layer_type"][bare.layers["macs"] != texts.layers["macs"]]
    assert list(differing) == ["TIDL_ResizeLayer"]  # our writer of tables counts one per element, and TIDL four
    assert list(bare.layers["name"].dropna()) == ["images", "detections", "detections"]
    assert bare.verdict == "compiled"
    assert codes(bare) == []
    assert bare.overview.soc == "AM62A"
    assert bare.overview.release == release
    assert bare.overview.est_time_us == pytest.approx(texts.overview.est_time_us, abs=0.1)
    assert values(bare.io_tensors, "name", "dims", "scale") == [
        ["images", (1, 3, 32, 32), 1],
        ["detections", (1, 24, 8, 8), 56258.375],
    ]


def test_times_follow_the_execution_order():
    net = detector(32, widths=(8, 16))
    order = [0, 1, 2, 4, 3, *range(5, len(net.layers))]
    assert values(read_bytes(net_bin(net, order=order)).layers, "step", "est_time_us")[3:5] == [[4, 30], [3, 40]]


def test_any_name_and_compression_will_do(tmp_path):
    files = {"model.bin.xz": lzma.compress(BINARIES[NET_BIN]), "ends.bin": BINARIES[IO_BIN], "frame.bin": bytes(999)}
    assert content(tl.read(write_files(tmp_path, files))) == content(read_bytes(*BINARIES.values()))


@pytest.mark.parametrize(
    ("data", "verdict", "code", "words"),
    [
        (net_bin(SMALL, planned=False), "pc_only", "net-bin-without-plan", "no memory plan"),
        (net_bin(SMALL, ranges=False), "failed", "net-bin-without-ranges", "no calibration ranges"),
        (net_bin(SMALL)[:-1], "incomplete", "net-bin-cut-short", "needs at least"),
        (net_bin(SMALL, cores_used=2), "compiled", "multi-core-plan", "2 cores"),
        (net_bin(SMALL, order=[0, 1, 1, 3]), "unknown", "net-bin-damaged", "execution order"),
        (
            patched(net_bin(SMALL), 0, 0x20231115),
            "unknown",
            "net-bin-not-read",
            "2023-11-15 (after 9.0 and before 9.2)",
        ),
        (patched(net_bin(SMALL), 8, 2**30), "unknown", "net-bin-damaged", "number of layers"),
        (patched(net_bin(SMALL), FIRST_RECORD + RECORD + 1580, 2), "unknown", "net-bin-damaged", "no earlier layer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_net_bin_alone_shows(data, verdict, code, words):
    run = read_bytes(data, io_bin(SMALL))
    assert run.verdict == verdict
    assert codes(run) == [code]
    assert words in run.findings["message"][0]
    assert run.layers.empty == (verdict in ("incomplete", "unknown") and words != "execution order")
    assert (run.overview.est_time_us is not None) == (code == "net-bin-without-ranges")


@pytest.mark.parametrize(
    ("changes", "verdict", "found"),
    [
        ({IO_BIN: LFS_POINTER}, "compiled", ["io-bin-missing", "damaged-file"]),
        ({IO_BIN: BINARIES[IO_BIN][:-4]}, "compiled", ["io-bin-missing", "damaged-file"]),
        ({NET_BIN: LFS_POINTER}, "unknown", ["net-bin-missing", "damaged-file"]),
        ({"artifacts/allowedNode.txt": "2\n1\n0\n1\n1\n"}, "incomplete", ["net-bin-missing"]),
        ({NET_BIN: patched(BINARIES[NET_BIN], 0, 0x20251208)}, "unknown", ["net-bin-damaged", "mixed-releases"]),
        ({f"{NET}.bin": net_bin(SMALL, planned=False)}, "compiled", []),
    ],
)
def test_what_a_folder_of_binaries_shows(tmp_path, changes, verdict, found):
    run = tl.read(write_files(tmp_path, BINARIES | changes))
    assert run.verdict == verdict
    assert codes(run) == found


def test_a_net_bin_without_a_plan_overrules_a_log_that_looks_good(tmp_path):
    assert (
        tl.read(write_files(tmp_path, artifact_files(NETWORK) | binary_files(NETWORK, planned=False))).verdict
        == "pc_only"
    )


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (binary_files(SMALL), "the number of layers"),
        (binary_files(detector(64, widths=(8, 16))), "the output shape of layer 0"),
        (binary_files(NETWORK, device=0), "the SoC"),
        ({**BINARIES, NET_BIN: net_bin(NETWORK)}, "the estimated time"),
        ({**BINARIES, IO_BIN: io_bin(SMALL)}, "io_1.bin is left out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_files_and_binaries_that_disagree(tmp_path, other, words):
    assert codes(tl.read(write_files(tmp_path, artifact_files(NETWORK) | BINARIES))) == []
    findings = tl.read(write_files(tmp_path, other)).findings
    assert findings["message"][findings["code"] == "files-disagree"].str.contains(words).any()


def test_a_merged_file_holds_several_subgraphs():
    parts = net_bin(SMALL), net_bin(NETWORK)
    entries = b"".join(struct.pack("<2i8x", 0, len(part)) for part in parts)
    merged = parts[0][:4] + struct.pack("<Ii", 0xFF00FF00, 2) + entries + b"".join(parts)
    run = read_bytes(merged, io_bin(SMALL) + struct.pack("<I", 0xFF00FF00))
    assert list(run.layers.groupby("subgraph").size()) == [4, len(NETWORK.layers)]
    assert run.verdict == "compiled"
    assert codes(run) == []
    with pytest.raises(tl.ReadError, match="do not add up"):
        read_bytes(merged[:-1])


def test_the_models_of_a_demo_folder_are_never_summed(tmp_path):
    files = {f"tidl_{kind}_{name}{end}.bin": write(net) for name, net in (("a", SMALL), ("b", NETWORK))
             for kind, end, write in (("net", "", net_bin), ("io", "_1", io_bin))}  # fmt: skip
    with pytest.raises(tl.ReadError, match=r"several runs.*\n.*tidl_net_a.bin\n.*tidl_net_b.bin"):
        tl.read(write_files(tmp_path, files))


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--sdk 10.0 --soc am62ax", 0, "passes the board's two checks"),
        ("--sdk 10_00_00_08", 0, "passes the board's two checks"),
        ("--sdk 10.1", 1, "will refuse net.bin, which is of release 10.0"),
        ("--sdk 10.0 --soc AM67A", 1, "will refuse io.bin"),
        ("--soc TDA4VM", 1, "is for AM62A, not for TDA4VM"),
        ("--sdk 11_00_00_08", 1, "SDK 11.0 will refuse"),
        ("--sdk 11_00_08_00", 1, "firmware 11.0.8 will refuse"),
        ("--sdk 11.2", 1, "SDK 11.2 will refuse"),
        ("--sdk 11.2.14", 2, "known releases"),
        ("--sdk 7.3", 2, "known releases"),
        ("--soc AM26A", 2, "No SoC with a C7x is named"),
    ],
)
def test_will_it_load(cli, tmp_path, flags, code, words):
    result = cli("check", write_files(tmp_path, BINARIES), *flags.split(), columns=200)
    assert result.code == code
    assert words in result.out + result.err


def test_a_net_bin_without_its_io_bin_does_not_pass_the_boards_checks(cli, tmp_path):
    assert cli("check", write_files(tmp_path, BINARIES) / NET_BIN, "--sdk", "10.0").code == 1


def test_the_time_says_its_clock_and_the_boards(cli, tmp_path):
    out = cli("summary", write_files(tmp_path, {NET_BIN: net_bin(SMALL, [0, 400, 450, 0])}), columns=200).out
    assert "850.0 µs by TI's estimate at 1,000 MHz (about 1.00 ms on a board at 850 MHz)" in out
    assert "release 10.0, which fits SDK 10.0" in out


def test_no_message_asks_for_a_flag_that_the_run_sets(cli, tmp_path):
    files = {name: text for name, text in artifact_files(SMALL).items() if name != PERFSIM}
    folder = write_files(tmp_path, {**files, "param.yaml": files["param.yaml"] + "    ti_internal_nc_flag: 83886080\n"})
    said = cli("summary", folder).out, cli("show", "perfsim", folder).err, cli("plot", "roofline", folder).err
    assert "net.bin" in said[0]
    assert not any("83886080" in text for text in said)


def test_the_wrappers_macs_stand_in_for_a_layer_table():
    assert read_bytes(b"result:\n  perfsim_gmacs: 1.25\n  infer_path: a\n").overview.macs == 1_250_000_000


@settings(max_examples=150)
@given(st.sampled_from([net_bin(SMALL), io_bin(SMALL)]), st.data())
def test_a_damaged_file_gives_a_run_or_a_read_error(original, data):
    filled = [at for at in range(0, len(original), 4) if any(original[at : at + 4])]
    words = st.sampled_from(
        [-1, 0, 1, 2, 7, 1536, 2**31 - 1, 0x7FC00000, 0xFF00FF00, 0x20211201, 0x20230208, 0x20260619]
    )
    damaged = original[: data.draw(st.none() | st.integers(0, len(original)))]
    for at in data.draw(st.lists(st.sampled_from(filled), max_size=4)):
        damaged = patched(damaged, at, data.draw(words))
    tracemalloc.start()
    try:
        run = read_bytes(damaged)
    except tl.ReadError:
        return
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20 << 20
    assert content(run) and summary(run)
    assert len(damaged) >= len(original) or (run.layers.empty and codes(run))
