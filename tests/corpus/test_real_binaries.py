"""Real net.bin and io.bin files, against values that were worked out apart from our code."""

import json

import pytest

import tidl_logparse as tl
from tests.support.corpus import CORPUS
from tests.support.reading import codes, values
from tidl_logparse.network.layer import shape_of

BINARIES = CORPUS / "binaries"
EXPECTED = (
    json.loads((BINARIES / "EXPECTED.json").read_text()) if CORPUS.is_dir() else {"absent": {"layers": 0, "inputs": 0}}
)
PLAN = {"mhz": "CPUFREQ_MHZ", "l2_kib": "L2MEMSIZE_KB", "panel": "MATPANELSIZE", "l3_kib": "MSMCSIZE_KB",
        "ddr_bits": "BUSWIDTH_DDR", "ddr_mts": "DDRFREQ_MHZ", "ddr_ports": "NUMEMIF_PORTS",
        "ddr_efficiency": "DDR_EFFICIENCY"}  # fmt: skip


def having(key):
    return [name for name, figures in EXPECTED.items() if isinstance(figures, dict) and key in figures]


@pytest.mark.parametrize("name", having("layers"))
def test_each_net_bin(real, name):
    run, expected = real(f"binaries/{name}"), EXPECTED[name]
    layers, options = run.layers, run.options.set_index("name")["value"]
    slowest = layers.loc[layers["est_time_us"].idxmax()]
    got = {
        "release": run.overview.release,
        "soc": run.overview.soc.replace(" or ", "/"),
        "layers": run.overview.layers,
        "macs": run.overview.macs,
        "est_time_us": pytest.approx(run.overview.est_time_us, abs=0.02),
        "slowest_layer": slowest["layer"],
        "slowest_layer_type": slowest["layer_type"],
        "slowest_layer_us": slowest["est_time_us"],
        "sum_of_out_c": layers["out_c"].sum(),
        "output_dtypes": layers["element_type"].value_counts().to_dict(),
        "weights_bytes": run.overview.weight_bytes,
        "plan": {key: float(options[name]) for key, name in PLAN.items()},
        "layers_out_of_order": (layers["step"] != layers["layer"]).sum(),
        "compute_outputs_in_ddr": (layers["memory_space"][layers["layer_type"] != "TIDL_DataLayer"] == "DDR").sum(),
    }
    assert got == {key: expected[key] for key in got}
    assert layers[["ddr_read_bytes", "ddr_write_bytes"]].sum().sum() == expected.get("ddr_bytes", 0)
    assert run.verdict == "compiled"
    assert set(codes(run)) - {"drowned-input"} == {"io-bin-missing"}


@pytest.mark.parametrize("name", having("inputs"))
def test_each_io_bin(real, name):
    tensors = real(f"binaries/{name}").io_tensors
    for direction in ("input", "output"):
        got = values(tensors[tensors["direction"] == direction], "name", "dims", "element_type", "data_id")
        expected = EXPECTED[name][f"{direction}s"]
        assert got == [
            [own["name"], shape_of(tuple(own["shape"])).dims, own["element_type"], own["data_id"]] for own in expected
        ]


def test_net_bin_alone_equals_its_netlog_and_its_graph_file(corpus):
    builds = [(net, net.parent) for net in corpus.glob("tidl-runs/*/*/tidl_net.bin.xz")]
    builds += [
        (next((BINARIES / name).rglob("*net.bin")), corpus / name) for name in ("deeplab-am69a-10.1", "deeplab-tflite")
    ]
    assert len(builds) > 18
    for net, folder in builds:
        own = tl.read(net).layers
        texts = [path for pattern in ("*netLog.txt", "*.bin.svg", "*.bin.html") for path in folder.rglob(pattern)]
        logged = tl.read(*texts).layers
        columns = ["layer_type", "inputs", "in_c", "out_n", "out_c", "out_h", "out_w", "element_type", "weight_bits"]
        columns += ["kernel_h", "kernel_w", "stride_h", "stride_w", "groups", "pooling"]
        assert values(own, *columns) == values(logged, *columns), net
        is_convolution = own["layer_type"].isin(["TIDL_ConvolutionLayer", "TIDL_InnerProductLayer"])
        assert list(own["macs"][is_convolution]) == list(logged["macs"][is_convolution]), net
        assert list(own["scale"].dropna()) == pytest.approx(list(logged["scale"].dropna()), rel=1e-5, abs=1e-6), net


def test_a_build_agrees_with_its_own_binaries(corpus):
    for folder in (path for path in BINARIES.iterdir() if path.is_dir() and (corpus / path.name).is_dir()):
        assert not {"files-disagree", "mixed-releases"} & set(codes(tl.read(corpus / folder.name, folder))), folder
    for folder in (net.parent for net in corpus.glob("tidl-runs/*/*/tidl_net.bin.xz")):
        run = tl.read(folder)
        assert run.verdict == "pc_only", folder
        assert "files-disagree" not in codes(run), folder


def test_two_releases_compare_their_times(corpus):
    new = tl.read(corpus / "deeplab-am69a-10.1", BINARIES / "deeplab-am69a-10.1")
    totals = tl.diff(tl.read(corpus / "deeplab-am69a-9.1"), new).totals.set_index("metric")
    assert totals["value_b"]["est_time_us"] == pytest.approx(9328.31, abs=0.02)
    assert totals["value_a"]["est_time_us"] > 0
