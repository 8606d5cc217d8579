"""The report, the diff and `precision` give each fact in one way."""

import pytest

import tidl_logparse as tl
from tidl_logparse import wording
from tidl_logparse.accuracy.wide_layers import wide_layers
from tidl_logparse.plot._canvas import SIXTEEN_BITS
from tidl_logparse.plot._graph import _dot_source
from tidl_logparse.report.layer_table import layer_table
from tidl_logparse.speed.advice import find_advice


@pytest.fixture(params=["sample", "real"])
def pair(request):
    folder = "" if request.param == "sample" else "tidl-runs/unet/"
    return [request.getfixturevalue(request.param)(folder + name) for name in ("8bit", "mixed")]


def marked(table, key, value):
    return [row["id"] for row in table["rows"] if row["filters"][key] == value]


def test_the_reports_changed_rows_are_the_diffs(pair):
    difference = tl.diff(*pair)
    changed = difference.layers.query("status == 'changed'")["layer_b"]
    assert (
        marked(layer_table(pair[1], pair[0], difference), "change", "changed")
        == [f"layer-0-{n}" for n in changed]
        != []
    )


def test_the_reports_16_bit_rows_are_those_of_precision(pair):
    wide = [f"layer-0-{layer.number}" for layer in wide_layers(pair[1])]
    assert marked(layer_table(pair[1], None, None), "width", "16 bits") == wide != []


def test_a_layer_has_one_rough_time(real):
    run = real("midas-am62a-9.0-mixed")
    layer, details = run.network.layers[108], layer_table(run, None, None)["details"]
    shown = details["layers"]["layer-0-108"]["figures"][details["titles"].index("Rough time")]
    assert any(layer in advice.layers for advice in find_advice(run))
    assert shown == wording.duration(run.timing.of_layers.us[layer]) == "2.75 ms"


def test_a_float_output_of_a_16_bit_build_is_not_16_bit(real):
    run = real("yolox-am62a-10.0-16bit")
    floats = [line for line in _dot_source(run, run.network.layers) if "float32" in line]
    assert floats and not any(SIXTEEN_BITS in line for line in floats)


def test_figures_that_look_alike_get_all_their_digits_and_their_unit():
    assert wording.apart(wording.size, 36_527_544, 36_527_600) == ("36,527,544 B", "36,527,600 B")
    assert wording.apart(wording.macs, 3_156_096, 3_156_100) == ("3,156,096 MAC", "3,156,100 MAC")
