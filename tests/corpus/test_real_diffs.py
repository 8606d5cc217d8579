"""`diff` leads with how the builds were quantised."""

import pytest

import tidl_logparse as tl
from tests.support.samples import SAMPLES
from tidl_logparse.views.changes import changes


@pytest.mark.parametrize(
    ("a", "b", "start"),
    [
        (
            "fixed-point/mobilenetv2/asym",
            "fixed-point/mobilenetv2/8bit",
            "the quantisation went from asymmetric to sym",
        ),
        ("deeplab-am69a-9.1", "deeplab-am69a-10.1", "the quantisation went from asymmetric to symmetric. "),
        ("fixed-point/resnet18/8bit", "fixed-point/resnet18/8bit-0to255", "the calibrated range of the input"),
    ],
)
def test_the_headline(real, a, b, start):
    assert changes(tl.diff(real(a), real(b))).headline.text.partition(": ")[2].startswith(start)


def test_an_option_has_one_name_in_all_flows(real):
    options = tl.diff(real("deeplab-am69a-9.1"), real("deeplab-am69a-10.1")).options.set_index("name")
    assert list(options.loc["quantization_scale_type", ["value_a", "value_b"]]) == ["asymmetric", "symmetric"]
    assert options.loc["accuracy_level", "status"] == "same"
    assert "power_of_2_quantization" not in options.index


def test_layers_of_unknown_widths_are_not_called_the_same(cli):
    out = cli("diff", SAMPLES / "8bit/run.log", SAMPLES / "mixed/run.log").out
    assert "are the same" not in out
