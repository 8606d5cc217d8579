"""Figures that real files are known to hold."""

import io
import json
import os
import random
import shutil

import networkx as nx
import onnx
import pandas as pd
import pytest

import tidl_logparse as tl
from tests.support.corpus import CORPUS, labels, operator_logs
from tests.support.reading import codes, content, read_text

YOLOV7 = "yolov7-am68a-11.0/import.log"
WIDE = "yolox-am62a-10.0-16bit"
EXPECTED = json.loads((CORPUS / "EXPECTED.json").read_text()) if CORPUS.is_dir() else {"absent": {}}
FOLDERS = [name for name, figures in EXPECTED.items() if isinstance(figures, dict)]


def figures(run):
    layers = run.layers
    computing = layers[layers["layer_type"] != "TIDL_DataLayer"]
    return {
        "subgraphs": run.overview.subgraphs,
        "layers": len(layers),
        "macs": layers["macs"].sum(),
        "sum_of_out_c": layers["out_c"].sum(),
        "longest_name": layers["name"].str.len().max(),
        "output_dtypes": layers["element_type"].value_counts().to_dict(),
        "compute_outputs_in_ddr": (computing["memory_space"] == "DDR").sum(),
        "offloaded_nodes": run.overview.offloaded_nodes,
        "verdict": run.verdict,
        "perfsim_rows": len(run.perfsim),
        "perfsim_time_us": run.overview.est_time_us,
    }


@pytest.mark.parametrize("name", FOLDERS)
def test_each_folder_and_its_archive(real, corpus, tmp_path, name):
    run = real(name)
    assert {key: figures(run)[key] for key in EXPECTED[name]} == EXPECTED[name]
    assert not codes(run, "error")
    assert content(tl.read(shutil.make_archive(tmp_path / "a", "gztar", corpus, name))) == content(run)
    structure = tl.structure(run)
    assert structure.broken_links().empty
    assert nx.is_directed_acyclic_graph(structure.graph)


def test_each_netlog_alone(corpus):
    paths = list(corpus.rglob("*netLog.txt"))
    assert paths
    for path in paths:
        rows = [line.split("|") for line in path.read_text().splitlines() if "|TIDL_" in line]
        assert list(tl.read(path).layers["macs"]) == [int(row[10]) for row in rows]


def test_the_comma_table(real, corpus):
    name = "excerpts/am57-comma-table.log"
    rows = [line.split(",") for line in (corpus / name).read_text().splitlines() if ", TIDL_" in line]
    assert list(real(name).layers["layer"]) == [int(row[0]) for row in rows] != []


def test_yolov7(real):
    run = real(YOLOV7)
    assert len(run.layers) == 88
    assert run.layers["macs"].sum() == 1_423_267_200
    assert list(run.layers.loc[7, ["inputs", "out_n", "out_c", "out_h", "out_w"]]) == [(6, 5, 3, 4), 1, 64, 160, 160]
    memory = run.memrecs.groupby("pass_kind")["size_bytes"].agg(["count", "sum"])
    assert memory.loc[["float", "fixed"]].to_numpy().tolist() == [[16, 111_959_761], [16, 64_838_513]]
    assert run.buffer_segments["pass_id"].nunique() == 3
    assert list(run.buffer_segments["size_bytes"][-4:]) == [162816, 1751280, 817344, 677936]
    assert run.verdict == "compiled"
    assert codes(run, "error") == []


def test_yolov7_from_float_to_fixed(real):
    diff = tl.diff(real(YOLOV7))
    assert list(diff.memrecs["record"][diff.memrecs["status"] != "same"]) == [5, 6, 8, 9, 13]
    assert list(diff.layers["status"]) == ["same"] * 88
    assert diff.io_tensors[["name", "element_type_a", "element_type_b", "scale_b"]].to_numpy().tolist() == [
        ["images", "float32", "uint8", 1],
        ["output1", "float32", "uint16", 56258.375],
    ]


def test_we_agree_with_tis_own_result(real):
    overview = real(WIDE).overview
    assert overview.est_time_us == 367462.84
    assert overview.est_ddr_traffic_mb == 187.58
    assert round(overview.macs / 1e9, 4) == 13.3203


@pytest.mark.parametrize(
    ("a", "b", "pairs", "change"),
    [
        ("yolov5-448", "yolov5-640", 119, None),
        ("yolox-tda4vm-mixed", WIDE, 122, ("uint8", "uint16")),
        ("deeplab-am69a-9.1", "deeplab-am69a-10.1", 80, ("int8", "uint8")),
    ],
)
def test_layers_pair(real, a, b, pairs, change):
    layers = tl.diff(real(a), real(b)).layers.dropna(subset="matched_by")
    assert len(layers) == pairs
    assert (layers["layer_type_a"] == layers["layer_type_b"]).all()
    if change:
        assert (layers["out_h_a"] == layers["out_h_b"]).all()
        assert layers[["element_type_a", "element_type_b"]].value_counts().idxmax() == change


@pytest.mark.parametrize("name", ["deeplab-am69a-10.1", WIDE])
def test_a_build_has_the_options_of_its_own_artifacts(real, name):
    options = tl.diff(real(name), real(f"{name}/artifacts")).options
    assert list(options["name"][options["status"] == "changed"]) == []


def test_board_excerpts(real):
    run = real("excerpts/board-cycles.log")
    assert list(run.cycles["device_cycles"]) == [81811, 71051, 34063, 60926, 29990, 30806, 20355, 34670]
    assert run.overview.device_cycles == 6_294_273
    assert len(real("excerpts/board-cycles-prefixed.log").cycles) > 0
    assert len(real("excerpts/board-memrecs-old.log").memrecs) > 0
    assert real("deeplab-am69a-10.1").overview.device_cycles is None


def test_bug_reports(corpus):
    for row in labels("reports/EXPECTED.tsv"):
        run = tl.read(corpus / "reports" / row["file"])
        lines = [str(line) for line in run.findings["line"][run.findings["severity"] == "error"]]
        assert run.verdict in row["verdict"].split(), row
        expected = row["first_error_line"].split()
        assert (lines[0] if lines else "none") in expected or expected == ["any"], row


def test_a_sample_of_tis_operator_logs(corpus):
    for name, data, right in random.Random(0).sample(list(operator_logs()), 400):
        run = tl.read(io.BytesIO(data))
        assert run.verdict in right, name
        if run.verdict in ("failed", "compiled"):
            assert bool(codes(run, "error")) == (run.verdict == "failed"), name
        if run.verdict == "arm_only":
            assert run.nodes["reason"].notna().any(), name


@pytest.mark.parametrize("name", [YOLOV7, f"{WIDE}/run.log", "midas-am62a-9.0-mixed/run.log"])
def test_a_real_log_cut_short_is_never_compiled(real, corpus, name):
    lines, deciding = (corpus / name).read_bytes().split(b"\n"), real(name).overview.verdict_line
    for kept in {*range(max(deciding - 12, 5), deciding), *random.Random(0).choices(range(5, deciding), k=25)}:
        assert read_text(b"\n".join(lines[:kept])).verdict != "compiled", kept


def test_ignored_names_fit_one_screen(cli, corpus, real):
    names = list(real(WIDE).requests["name"])
    out = cli("diagnose", corpus / WIDE).out
    assert len(names) == 9
    assert all(name in out for name in names)
    assert len(out.splitlines()) <= 24
    out = cli("precision", corpus / WIDE).out
    assert "9 names: all ignored" in out
    assert "the whole network is 16-bit" in out


@pytest.mark.parametrize(("name", "count"), [("midas-am62a-9.0-mixed", 2), ("yolox-tda4vm-mixed", 12)])
def test_widen_predicts_the_graph_file(real, corpus, name, count):
    run = real(name)
    wide = list(run.layers["data_id"][run.layers["element_type"].isin(["int16", "uint16"])])
    assert len(wide) == count
    for known in (run, tl.read(next((corpus / name).rglob("*netLog.txt")))):
        assert list(tl.widen(known, run.requests["name"])["data_id"]) == wide


def test_a_total_time_without_rows_prices_nothing(real):
    cost = tl.widening_cost(real("midas-am62a-9.0-mixed"), "511")
    assert "peak rate" in cost.time_method
    assert cost.extra_time_us == round((14155776 + 4718592) * 3 / 1024 / 1000, 2)


def test_a_model_with_its_artifacts(real, corpus):
    assert len(real("alike-with-onnx/model.onnx").nodes) == 69
    run = real("alike-with-onnx")
    offloaded = run.nodes["offloaded"]
    assert offloaded.sum() == 44
    assert offloaded.isna().sum() == 24
    assert run.nodes["subgraph"].nunique() == 2
    assert list(run.nodes["name"][~offloaded.fillna(True)]) == ["Split_67"]
    stored = onnx.load(corpus / "alike-with-onnx/model.onnx").graph.initializer
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in stored}
    assert len(run.weights) == 16
    assert all(
        (row.range_min, row.range_max) == (arrays[row.name].min(), arrays[row.name].max())
        for row in run.weights.itertuples()
    )


def test_nbinfo(real):
    run = real("excerpts/nbinfo-yolov5s.txt")
    assert list(run.io_tensors["direction"]) == ["input", "output", "output", "output"]
    assert list(run.io_tensors.loc[0, ["dims", "element_type", "size_bytes"]]) == [(1, 3, 640, 640), "uint8", 1_228_800]
    assert run.options.set_index("name")["value"]["Memory Pool Size (bytes)"] == "3892224"
    assert "Total Video Memory (bytes)" in list(real("excerpts/nbinfo-memory.txt").options["name"])
    assert tl.diff(real("yolov5-640"), run).io_tensors["status"].isin(["same", "changed"]).any()


def test_scan_finds_each_folder_as_one_run(cli, corpus, tmp_path):
    cli("scan", corpus, "-o", tmp_path, "--jobs", 1)
    runs = list(pd.read_parquet(tmp_path / "runs")["run"])
    assert len(FOLDERS) == 14
    assert all(
        [path for path in runs if path.startswith(str(corpus / name))] == [str(corpus / name)] for name in FOLDERS
    )


def test_all_runs_fit_120_columns(cli, corpus):
    out = cli("compare", corpus, columns=120).out
    assert max(map(len, out.splitlines())) <= 120
    assert "no room" not in out
    assert "42.91*" in out


def test_a_slow_model_cannot_hide_behind_a_fast_one_or_a_cut(cli, corpus, tmp_path):
    (log := tmp_path / "a.log").write_bytes(
        b"".join((corpus / name / "run.log").read_bytes() for name in (WIDE, "mobilenet-tflite"))
    )
    result = cli("check", log, "--max-time-us", 33000)
    assert result.code == 1
    assert "432.31 ms at 850 MHz, over" in result.out
    os.truncate(next(shutil.copytree(corpus / WIDE, tmp_path / "cut").rglob("*_FRQ*.csv")), 46494)
    assert cli("check", tmp_path / "cut", "--max-time-us", 1000).code == 1


def test_no_real_file_is_taken_for_cut_or_sorted(corpus):
    for run in tl.read_all(*(corpus / name for name in (*FOLDERS, "tidl-runs", "excerpts"))):
        assert not {"last-line-cut", "order-lost"} & set(codes(run)), run
