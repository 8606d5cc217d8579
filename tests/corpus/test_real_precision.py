"""Real compiles and trace dumps, against what TIDL did."""

import shutil

import pandas as pd
import pytest

import tidl_logparse as tl
from tests.support.corpus import CORPUS, labels
from tests.support.reading import codes
from tidl_logparse.knowledge.option_names import Style
from tidl_logparse.network.harms import harms
from tidl_logparse.network.widening import Widener

NETWORKS = ["mobilenet", "resnet", "unet", "vit"]
TRUTHS = sorted(f"{path.parent.name}/{path.name}" for path in CORPUS.glob("tidl-runs/*/TRUTH*.tsv")) or ["absent"]


def errors_of(real, network, build="8bit"):
    folder = CORPUS / "tidl-runs" / network
    return tl.compare_traces(real(f"tidl-runs/{network}/{build}"), folder / "float/traces", folder / build / "traces")


@pytest.mark.parametrize("truth", TRUTHS)
def test_every_sqnr(real, truth):
    network, name = truth.split("/")
    got = errors_of(real, network, name[6:-4] or "8bit").set_index("data_id")["sqnr_db"]
    rows = [row for row in labels(f"tidl-runs/{truth}") if row["layer_type"] != "Data" or row["sqnr_db"][:3] != "not"]
    for row in rows:
        sqnr_db = got.get(int(row["fixed_data_id"]), pd.NA)
        if row["sqnr_db"].startswith("not comparable"):
            assert sqnr_db is pd.NA, row
        elif row["name"].endswith("/f1/Add_output_0") and name == "TRUTH-asym.tsv":
            # TIDL clips these on purpose, before a GELU.
            assert sqnr_db > float(row["sqnr_db"]) - 0.05
        else:
            assert sqnr_db is not pd.NA and sqnr_db == pytest.approx(float(row["sqnr_db"]), abs=0.05), row
    assert got.count() <= len(rows)


@pytest.mark.parametrize(("build", "compared"), [("8bit", True), ("mixed", False)])
def test_without_the_float_builds_names_only_equal_ids_are_trusted(real, corpus, tmp_path, build, compared):
    folder = corpus / "tidl-runs/unet"
    arguments = (
        real(f"tidl-runs/unet/{build}"),
        shutil.copytree(folder / "float/traces", tmp_path / "f"),
        folder / build / "traces",
    )
    errors = tl.compare_traces(*arguments)
    assert errors["sqnr_db"].notna().all() if compared else errors["problem"].str.contains("layer_info.txt").all()
    named = tl.compare_traces(*arguments, float_run=folder / "float/tidl_net.bin.layer_info.txt")
    assert named.equals(errors_of(real, "unet", build))


@pytest.mark.parametrize("network", NETWORKS)
def test_every_list_widens_what_tidl_widened(real, network):
    rules = Widener(real(f"tidl-runs/{network}/8bit").network)
    for row in labels(f"tidl-runs/{network}/WIDENING.tsv"):
        expected = [set(row[key].split()) for key in ("tensors_16bit", "weights_16bit", "barriers")]
        try:
            plan = rules.apply(row["output_list"], row["params_list"])
        except ValueError:
            assert not any(expected), row  # TIDL ignored the name, and we refuse it
            continue
        barriers = {f"{producer.name}>{reader.name}" for producer, reader in plan.barriers}
        assert [{own.name for own in plan.outputs}, {own.name for own in plan.weights}, barriers] == expected, row


@pytest.mark.parametrize("name", ["midas-am62a-9.0-mixed", "yolox-tda4vm-mixed"])
def test_the_weights_of_real_mixed_builds(real, name):
    run = real(name)
    lists = ([own.name for own in run.listed_names if own.widens == widens] for widens in ("output", "weights"))
    assert Widener(run.network).apply(*lists).weights == {own for own in run.network.layers if own.weight_bits == 16}


@pytest.mark.parametrize("network", NETWORKS)
def test_the_suggested_list_is_its_own_closure(real, network):
    run = real(f"tidl-runs/{network}/8bit")
    suggestion = tl.suggest(run, errors_of(real, network))
    plan = Widener(run.network).apply(*suggestion.options.values())
    assert {own.name for own in plan.outputs if own.type != "TIDL_ConstDataLayer"} == set(suggestion.outputs) != set()
    assert harms(run.network, plan, Style.SYMMETRIC) == []
    assert suggestion.cost.mac_share <= 0.25
    if network == "mobilenet":
        assert {"/b2/dw/act/Relu_output_0", "/b4/ex/act/Relu_output_0"} <= set(suggestion.outputs)
        assert not any(layer.is_global_pooling for layer in plan.outputs)


def test_a_time_budget(real):
    run = real("yolox-am62a-10.0-16bit")
    errors = run.layers.assign(noise_added=1.0, sqnr_lost_db=9.0, rounding_sqnr_db=9.0)
    suggestion = tl.suggest(run, errors, time_budget=0.1)
    assert 0 < suggestion.cost.extra_time_us <= 0.1 * suggestion.cost.base_time_us
    assert suggestion.options["tensor_bits"] == 8


def test_smaller_facts(real, cli, corpus):
    assert [
        real(f"tidl-runs/unet/{build}/import.txt").overview.tensor_bits for build in ("float", "8bit", "16bit")
    ] == [32, 8, 16]
    assert "light-calibration" not in codes(real("tidl-runs/unet/float"))
    assert "16bit-barrier" in codes(real("tidl-runs/unet/mixed"))
    requests = real("tidl-runs/mobilenet/mixed").requests
    assert list(requests["name"][requests["status"] == "ignored"]) == ["/stem/conv/Conv_output_0"]
    assert "automatic mixed-precision search ran" in cli("summary", corpus / "yolov7-am68a-11.0").out
    assert (
        "flowCtrl"
        not in cli("diff", corpus / "tidl-runs/unet/8bit/infer.txt", corpus / "tidl-runs/unet/8bit").out.partition(
            "Only"
        )[0]
    )
