"""An artifacts folder becomes one joined table."""

import io
import re
import shutil

import pytest

import tidl_logparse as tl
from tests.support.artifacts import (
    BUFINFO,
    NET,
    PEAK,
    PERFSIM,
    artifact_files,
    space,
    subgraph_files,
    write_artifacts,
    write_files,
)
from tests.support.console import cycle_table
from tests.support.network import Network, chain, detector
from tests.support.reading import codes, content, values
from tests.support.samples import SAMPLES
from tidl_logparse.tables.frames import rows_of

NETWORK = detector(64, widths=(8, 16))
FILES = artifact_files(NETWORK)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return tl.read(write_files(tmp_path_factory.mktemp("clean"), FILES))


def test_the_files_join(clean):
    got = [(row["element_type"], row["out_bytes"], row["memory_space"]) for row in rows_of(clean.layers)[:-1]]
    assert got == [(layer.element_type, layer.bytes, space(layer)) for layer in NETWORK.layers[:-1]]
    assert clean.overview.est_time_us == pytest.approx(clean.layers["est_time_us"].sum(), abs=0.1)
    assert clean.verdict == "compiled"
    assert clean.overview.soc == "AM62A"
    assert codes(clean) == []


def test_the_peak_rate_of_a_16_bit_layer_is_a_quarter(sample):
    run = sample("mixed")
    cycles = run.perfsim.set_index("layer")["est_cycles"]
    layers = run.layers.set_index("layer")
    at_8_bit_peak = layers["macs"] / PEAK / cycles
    # Layer 13 writes 16 bits; layer 14 reads them and writes 8.
    for layer, slowdown in ((12, 1), (13, 4), (14, 4)):
        assert layers["est_peak_share"][layer] == pytest.approx(at_8_bit_peak[layer] * slowdown, rel=0.01)


@pytest.mark.parametrize(("data_type", "is_known"), [(0, False), (1, True)])
def test_without_a_graph_file_only_a_16_bit_build_has_a_peak_share(tmp_path, data_type, is_known):
    files = {name: text for name, text in FILES.items() if not name.endswith(".svg")}
    run = tl.read(write_files(tmp_path, {**files, PERFSIM: f"{FILES[PERFSIM]}DATATYPE  =    {data_type}\n"}))
    assert run.layers["est_peak_share"].notna().any() == is_known


def test_names_that_are_cut_alike_are_joined_by_id(tmp_path):
    net = Network()
    names = [f"{start}/{'x' * 60}" for start in "ab"]
    net.output(net.conv(names[1], net.conv(names[0], net.input("in", 1, 4, 4), 2), 3))
    layers = tl.read(write_artifacts(tmp_path, net)).layers
    assert list(layers["name"][1:3]) == names
    assert not layers["name_may_be_cut"].any()


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_an_archive_reads_as_its_folder(tmp_path, sample, kind):
    assert content(tl.read(shutil.make_archive(tmp_path / "a", kind, SAMPLES, "mixed"))) == content(sample("mixed"))


@pytest.mark.parametrize("name", [PERFSIM, f"{NET}.bin.svg", f"{NET}.bin_netLog.txt", f"{NET}/bufinfolog_0.csv"])
def test_a_file_alone_gives_the_layers(tmp_path, clean, name):
    run = tl.read(write_files(tmp_path, FILES) / name)
    assert list(run.layers["layer_type"]) == list(clean.layers["layer_type"])
    assert run.verdict == "unknown"


def resaved(text, separator, decimal):
    rows = [[cell.strip().replace(".", decimal) for cell in line.split(",")] for line in text.splitlines()]
    return "\ufeff" + "".join(separator.join(row + [""] * (20 - len(row))) + "\r\n" for row in rows)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_a_csv_saved_by_a_spreadsheet_reads_the_same(tmp_path, clean, separator, decimal):
    run = tl.read(write_files(tmp_path, {**FILES, PERFSIM: resaved(FILES[PERFSIM], separator, decimal)}))
    assert content(run) == content(clean)
    assert run.overview.est_time_us == clean.overview.est_time_us


@pytest.mark.parametrize("rearrange", [lambda cells: cells[::-1], lambda cells: [*cells, "my note"]])
def test_columns_may_be_moved_and_added(tmp_path, clean, rearrange):
    rows = resaved(FILES[PERFSIM], ",", ".").lstrip("\ufeff").replace("procTime(us)", "proc Time (us)").splitlines()
    text = "".join(",".join(rearrange(row.split(","))) + "\n" for row in rows if row.strip(","))
    assert content(tl.read(write_files(tmp_path, {**FILES, PERFSIM: text}))) == content(clean)


@pytest.mark.parametrize(
    "text",
    ["", " lyrNum , LyrType,\n", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "\0\1"],
)
def test_a_damaged_file_is_one_finding(tmp_path, clean, text):
    run = tl.read(write_files(tmp_path, {**FILES, PERFSIM: text}))
    assert codes(run) == ["damaged-file"]
    assert run.overview.est_time_us is None
    assert run.layers["element_type"].equals(clean.layers["element_type"])


def test_a_file_of_another_network_is_not_joined(tmp_path):
    run = tl.read(write_files(tmp_path, {**FILES, PERFSIM: artifact_files(detector(32))[PERFSIM]}))
    assert "files-disagree" in codes(run)
    assert run.layers["est_time_us"].isna().all()
    assert run.overview.est_time_us is None


def test_a_copy_counts_once(tmp_path, clean):
    copies = {name.replace("tempDir/", "", 1): text for name, text in FILES.items() if name.startswith(f"{NET}.")}
    assert content(tl.read(write_files(tmp_path, FILES | copies))) == content(clean)


def test_subgraphs_stay_apart(tmp_path):
    other = detector(32, widths=(8, 8, 8))
    layers = tl.read(write_files(tmp_path, subgraph_files(NETWORK, other))).layers
    assert list(layers.groupby("subgraph")["macs"].sum()) == [NETWORK.macs, other.macs]


def test_several_models_are_listed_and_never_merged(tmp_path, cli):
    for name in ("first", "second"):
        write_files(tmp_path / name, FILES)
    result = cli("summary", tmp_path)
    assert result.code == 2
    assert re.search(r"several runs.*\n.*first\n.*second\n", result.err)


def test_a_graph_file_expands_no_entities(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    graph = FILES[f"{NET}.bin.svg"].replace("&quot;images&quot;", "&quot;&e;&quot;")
    (path := tmp_path / "net.bin.svg").write_text(f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{secret.as_uri()}">]>\n{graph}')
    assert tl.read(path).layers["name"][0] == "&e;"


def test_a_boards_log_joins_the_folder(sample):
    run = sample("8bit", "board.log")
    assert run.overview.device_cycles == run.layers["device_cycles"].sum() == sample("board.log").overview.device_cycles
    assert run.overview.clock_mhz == 850


@pytest.mark.parametrize("cycles", [{1: 10**6, 2: 10**6}, dict.fromkeys(range(1, 42), 50)])
def test_cycles_that_do_not_suit_the_network_are_left_out(sample, cycles):
    run = tl.read(SAMPLES / "import.log", io.StringIO(cycle_table(cycles)))
    assert "files-disagree" in codes(run)
    assert run.overview.device_cycles is None
    assert "cycles-doubtful" not in codes(sample("8bit", "board.log"))


def test_two_named_folders_are_not_merged(tmp_path):
    with pytest.raises(tl.ReadError, match="different runs"):
        tl.read(SAMPLES / "8bit", write_files(tmp_path, FILES) / "artifacts")


def test_a_log_of_fewer_subgraphs_than_the_files_fails_a_limit(tmp_path, cli):
    write_files(tmp_path, {**FILES, "artifacts/allowedNode.txt": "2\n1\n0\n1\n1\n"})
    result = cli("check", tmp_path, "--max-subgraphs", 2, columns=200)
    assert result.code == 1
    assert "disagree about the number of subgraphs (1 against 2)" in result.out


@pytest.mark.parametrize("name", ["run.log", PERFSIM, f"{NET}.bin.svg", f"{NET}/bufinfolog_0.csv"])
def test_a_run_does_not_differ_from_one_of_its_files(sample, name):
    assert not tl.diff(sample("mixed"), sample(f"mixed/{name}")).differs


@pytest.mark.parametrize("name", [PERFSIM, BUFINFO])
def test_the_compilers_files_give_the_execution_order(tmp_path, name):
    net = Network()
    stem = net.conv("stem", net.input("in", 1, 4, 4), 1)
    net.output(net.concat("joined", net.conv("small", stem, 2), net.conv("large", stem, 8)))
    files = artifact_files(net)
    lines = files[name].split("\n")
    lines[3], lines[4] = lines[4], lines[3]
    kept = {key: text for key, text in files.items() if key not in (PERFSIM, BUFINFO)}
    run = tl.read(write_files(tmp_path, {**kept, name: "\n".join(lines)}))
    assert values(run.layers, "name", "step", "live_bytes")[2:4] == [["small", 3, 16 * 11], ["large", 2, 16 * 9]]


def test_a_buffers_address_is_hexadecimal(clean):
    assert list(clean.buffers["address"][:2]) == [0, 0x2000]


def test_each_figure_of_a_layer_comes_from_its_own_cell(tmp_path):
    net = chain("a")
    net.layers[1].scale, net.layers[1].zero_point, net.layers[1].float_range = 12.5, -7, (-1.5, 4.0)
    layers = tl.read(write_artifacts(tmp_path, net)).layers
    assert values(layers, "scale", "zero_point", "range_min", "range_max")[1] == [12.5, -7, -1.5, 4.0]
    assert values(layers, "kernel_h", "stride_w", "groups", "weight_bits", "activation")[1] == [3, 1, 1, 8, "TIDL_RelU"]
    assert values(layers, "kernel_h", "weight_bits", "memory_space")[::2] == [[None, None, "DDR"], [None] * 3]


@pytest.mark.parametrize(
    ("pattern", "replacement", "code"),
    [(r"\(us\) += \S+", "(us) = 900.00", "total-mismatch"), (r"total Network.*", "", "table-cut"),
     (r"\n +5,TIDL.*", "", "table-cut")],
)  # fmt: skip
def test_the_perfsim_csv_is_checked_against_itself(tmp_path, pattern, replacement, code):
    run = tl.read(write_files(tmp_path, {**FILES, PERFSIM: re.sub(pattern, replacement, FILES[PERFSIM])}))
    assert code in codes(run)


def test_totals_are_sums_over_all_subgraphs_or_missing(tmp_path):
    nets = chain("a"), chain("b", "c")
    alone = [tl.read(write_artifacts(tmp_path / str(at), net)).overview.est_time_us for at, net in enumerate(nets)]
    files = subgraph_files(*nets)
    run = tl.read(write_files(tmp_path / "both", files))
    assert run.overview.est_time_us == pytest.approx(sum(alone))
    assert run.overview.macs == 3 * 9216
    assert run.layers["est_time_share"].sum() == pytest.approx(1)
    overview = tl.read(write_files(tmp_path / "part", {**files, "allowedNode.txt": "3\n1\n0\n1\n1\n1\n2\n"})).overview
    assert overview.est_time_us is None
    assert overview.macs is None
    assert overview.layers is None


@pytest.mark.parametrize("name", [PERFSIM, BUFINFO])
def test_a_sheet_with_only_its_header_is_called_damaged(tmp_path, name):
    run = tl.read(write_files(tmp_path, {**FILES, name: FILES[name].split("\n")[0] + "\n"}))
    assert codes(run) == ["damaged-file"]
    assert run.findings["message"][0].endswith("it has no rows")


def test_the_columns_of_a_bufinfolog_may_be_moved(tmp_path, clean):
    rows = [line.rstrip(", ").split(",") for line in FILES[BUFINFO].splitlines()]
    moved = "".join(",".join([row[1], row[0], *row[2:]]) + "\n" for row in rows)
    run = tl.read(write_files(tmp_path, {**FILES, BUFINFO: moved}))
    columns = "layer", "role", "memory_space", "size_bytes", "address"
    assert values(run.buffers, *columns) == values(clean.buffers, *columns)
    assert codes(run) == []
