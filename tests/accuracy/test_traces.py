import tracemalloc

import numpy as np
import pandas as pd
import pytest

import tidl_logparse as tl
from tests.support.artifacts import NET, artifact_files, write_artifacts, write_files
from tests.support.console import layer_table
from tests.support.network import Network, chain
from tests.support.reading import read_text
from tests.support.simulation import Simulation, with_barrier

SIMULATION = Simulation(0)
BUILD = SIMULATION.build()
GLOBAL = [layer.name for layer in BUILD.layers].index("global")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tl.read(write_artifacts(tmp_path_factory.mktemp("run"), BUILD))


@pytest.fixture
def dumps(tmp_path):
    return SIMULATION.write_dumps(tmp_path / "float"), SIMULATION.write_dumps(tmp_path / "fixed", BUILD)


def test_the_figures_equal_numpys(run, dumps):
    fixed = SIMULATION.run(BUILD)
    errors = tl.compare_traces(run, *dumps).set_index("data_id")
    for at, exact in list(SIMULATION.exact.items())[:GLOBAL]:
        a, b, layer = exact.ravel(), fixed[at].ravel(), BUILD.layers[at]
        stored = np.round(b * layer.scale)
        expected = {
            "sqnr_db": 10 * np.log10(np.sum(a**2) / np.sum((a - b) ** 2)),
            "cosine": a @ b / np.linalg.norm(a) / np.linalg.norm(b),
            "max_error": np.abs(a - b).max(),
            "saturated_share": np.mean((stored == np.iinfo(layer.element_type).max) | (stored == -128)),
        }
        if layer.inputs:
            expected["sqnr_lost_db"] = errors["sqnr_db"][list(layer.inputs)].min() - expected["sqnr_db"]
        assert errors.loc[at, list(expected)].to_dict() == pytest.approx(expected, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(
    "name",
    ["tidl_trace{0:04}_00001_{1:05}_{3:05}x{2:05}", "C7x_1_net_v2{0:04}_0001_0001_00001_{1:05}_{3:05}x{2:05}"],
)
def test_both_generations_of_names(run, dumps, tmp_path, name):
    renamed = SIMULATION.write_dumps(tmp_path / "a", name=name), SIMULATION.write_dumps(tmp_path / "b", BUILD, name)
    pd.testing.assert_frame_equal(tl.compare_traces(run, *renamed), tl.compare_traces(run, *dumps))


def test_a_bad_dump_is_reported_and_the_others_go_on(run, dumps, cli, tmp_path):
    next(dumps[1].glob("*_0003_*")).unlink()
    next(dumps[1].glob("*_0007_*")).write_bytes(b"short")
    next(dumps[0].glob("*_0025_*")).write_bytes(np.full(640, np.nan, "<f4").tobytes())
    errors = tl.compare_traces(run, *dumps).set_index("data_id")
    assert errors["problem"].dropna().to_dict() == {
        3: "no fixed dump",
        7: "fixed dump has 5 bytes, not 4,096",
        25: "a dump holds values that are not finite",
        GLOBAL: "TIDL dumps only the first channel of a global pooling",
    }
    assert errors["sqnr_db"].count() == len(errors) - 4
    assert errors["sqnr_lost_db"][4] is pd.NA
    assert "no fixed dump: layer 3" in cli("precision", run.overview.name, "--traces", *dumps).out


def test_integers_are_not_read_without_their_type(dumps):
    errors = tl.compare_traces(read_text(layer_table(BUILD)), *dumps)
    assert errors["problem"].str.contains("element type is unknown|global").all()


def test_a_folder_without_dumps(run, tmp_path):
    with pytest.raises(tl.ReadError, match="debug_level 4"):
        tl.compare_traces(run, tmp_path, tmp_path)


@pytest.mark.parametrize(("element_type", "problem"), [("uint8", None), ("int32", "32-bit integers are not compared")])
def test_a_very_wide_tensor_and_one_of_indices(tmp_path, element_type, problem):
    net = Network()
    net.output(net.add("Reshape", "flat", [net.input("in", 1, 400, 400)], (1, 1, 160_000), element_type=element_type))
    np.ones(160_000, "<f4").tofile(tmp_path / "t0001_00001_00001_160000x00001_float.bin")
    errors = tl.compare_traces(tl.read(write_artifacts(tmp_path / "run", net)), tmp_path, tmp_path)
    assert list(errors["problem"].dropna()) == [problem] * bool(problem)


def test_no_tensor_is_held_in_memory(tmp_path):
    net = Network()
    net.output(net.conv("large", net.input("in", 1, 512, 512), 16))
    run = read_text(layer_table(net))
    values = np.ones(net.layers[1].elements, "<f4")
    (fixed := tmp_path / "fixed").mkdir()
    (values + 1).tofile(fixed / "t0001_00001_00016_00512x00512_float.bin")
    values[:5000] = np.linspace(1, 2, 5000)
    values.tofile(tmp_path / "t0001_00001_00016_00512x00512_float.bin")
    compare = tl.compare_traces
    tracemalloc.start()
    errors = compare(run, tmp_path, fixed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert errors["max_error"].item() == 1
    assert peak < values.nbytes / 2


def test_a_zero_point_is_subtracted_before_the_scale(tmp_path):
    net = chain("a")
    net.layers[1].scale, net.layers[1].zero_point = 4.0, 100
    for folder, suffix, values in (("f", "_float.bin", np.float32(-2.5)), ("q", ".y", np.uint8(90))):
        (tmp_path / folder).mkdir()
        np.full(256, values).tofile(tmp_path / folder / f"t0001_00001_00004_00008x00008{suffix}")
    errors = tl.compare_traces(tl.read(write_artifacts(tmp_path / "run", net)), tmp_path / "f", tmp_path / "q")
    assert errors["max_error"].item() == 0


def test_a_layer_behind_a_global_pooling_is_judged_against_the_tensor_before(run, dumps):
    errors = tl.compare_traces(run, *dumps).set_index("name")
    assert errors["sqnr_db"]["global"] is pd.NA
    assert errors["sqnr_lost_db"]["scene"] == pytest.approx(errors["sqnr_db"]["head"] - errors["sqnr_db"]["scene"])


@pytest.mark.parametrize("where", ["float", ".", "given", "absent"])
def test_shifted_ids_are_paired_by_name_or_not_at_all(run, dumps, tmp_path, where):
    shifted = with_barrier(BUILD, after=3)
    names = f"{NET}.bin.layer_info.txt"
    float_run = write_files(tmp_path / where, {names.rpartition("/")[2]: artifact_files(BUILD)[names]})
    mixed, mixed_dumps = write_artifacts(tmp_path / "mixed", shifted), SIMULATION.write_dumps(tmp_path / "m", shifted)
    errors = tl.compare_traces(tl.read(mixed), dumps[0], mixed_dumps, float_run if where == "given" else None)
    errors = errors.set_index("name")
    if where == "absent":
        assert errors["problem"].str.contains("--float-run").all()
    else:
        expected = tl.compare_traces(run, *dumps).set_index("name")
        assert "a barrier" in errors["problem"]["stage1/block1/reduce__0"]
        assert errors.loc[expected.index, ["sqnr_db", "sqnr_lost_db"]].equals(expected[["sqnr_db", "sqnr_lost_db"]])


def test_dumps_that_tflite_names_after_a_tensor_find_their_subgraph(tmp_path):
    files = {
        name.replace("subgraph_0", stem): text
        for stem in ("7", "141")
        for name, text in artifact_files(chain("a")).items()
        if name.startswith(NET)
    }
    for stem, value in (("7", 1), ("141", 2)):
        for folder, shift in (("f", 0), ("q", value)):
            name = f"{folder}/tidl_trace_{stem}_0001_0001_0001_00001_00004_00008x00008_float.bin"
            files[name] = np.full(256, 9 + shift, "<f4").tobytes()
    errors = tl.compare_traces(tl.read(write_files(tmp_path, files)), tmp_path / "f", tmp_path / "q")
    assert list(errors["max_error"]) == [1, 2]
