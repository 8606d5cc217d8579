"""The engine alone, on layers that are described by hand, against values that are worked out by hand."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.onnx_models import Builder
from tidl_logparse.simulation.calibration import calibrate
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions, NumberFormat, TidlLayer
from tidl_logparse.simulation.kernel import byte_multiplier, nearest_multipliers, round_half_away
from tidl_logparse.simulation.model import Model
from tidl_logparse.simulation.quantiser import Calibration, Quantiser
from tidl_logparse.simulation.splitting import split_model


def scaled_by(weight, size):
    """A model with one 1×1 convolution, split into TIDL's layers."""
    shape = (1, 1, 1, size)
    net = Builder(shape)
    model = net.model(net.op("Conv", "image", net.constant([[[[weight]]]]), name="out"))
    source = TidlLayer("0", "TIDL_DataLayer", "image", (), shape, is_fixed_point=False)
    convert = TidlLayer("1", "TIDL_DataConvertLayer", "image", (source,), shape)
    convolution = TidlLayer("2", "TIDL_ConvolutionLayer", "out", (convert,), shape)
    end = TidlLayer("3", "TIDL_DataLayer", "out", (convolution,), (), is_fixed_point=False, is_output=True)
    return split_model(Model(model), [source, convert, convolution, end])


def frame_of(*values):
    return {"image": np.array(values, np.float32).reshape(1, 1, 1, -1)}


def test_given_ranges_give_the_formats_and_named_outputs():
    split = scaled_by(0.75, 3)
    *_, convert, convolution, _ = split.layers
    network = Quantiser(split, CompileOptions(), {}).quantise(Calibration({convert: (-3, 3), convolution: (-2, 2)}))
    assert network.kernels[convert].format == NumberFormat(32, 8, is_signed=True)
    # The accumulator's scale is 32 × 128 / 0.75, and 2 fits after a shift by 7. The weight saturates at 127.
    assert network.kernels[convolution].scale == pytest.approx(32 / 0.75)
    outputs = network.run(frame_of(1, -0.51, 9))
    assert outputs["out"].ravel() == pytest.approx(np.array([32, -16, 126]) * 0.75 / 32)


@pytest.mark.parametrize(("option", "high"), [(0, 1.5), (CalibrationOption.EXTREMES, 2)])
def test_a_range_is_the_mean_of_the_frames_extremes_unless_the_extremes_are_asked_for(option, high):
    split = scaled_by(1, 2)
    quantiser = Quantiser(split, CompileOptions(calibration=option, iterations=0), {})
    assert calibrate(quantiser, [frame_of(0, 1), frame_of(0, 2)]).ranges[split.layers[-2]] == (0, high)


@pytest.mark.parametrize(
    ("count", "outliers", "span"), [(40_001, 3, (-1, 1)), (40_001, 4, (-3.5, 3.5)), (40_000, 3, (-3.5, 3.5))]
)
def test_shrinking_drops_fewer_than_one_value_in_ten_thousand_at_each_end(count, outliers, span):
    """In float32 the share is a little too small, so TIDL drops one value less at a whole ten thousand."""
    values = np.linspace(-1, 1, count)
    values[:outliers], values[-outliers:] = -3.5, 3.5
    split = scaled_by(1, len(values))
    quantiser = Quantiser(split, CompileOptions(calibration=CalibrationOption.SHRINK_RANGES), {})
    assert calibrate(quantiser, [frame_of(*values)]).ranges[split.layers[-3]] == pytest.approx(span, abs=0.04)


def test_halves_are_rounded_away_from_zero():
    assert list(round_half_away(np.array([-1.5, -0.4, 0.5, 2.5]))) == [-2, 0, 1, 3]


@given(st.floats(1e-6, 200))
def test_a_multiplier_is_a_byte_over_a_power_of_two_and_near_its_ratio(ratio):
    for multiplier in (byte_multiplier(ratio), float(nearest_multipliers(ratio))):
        assert (np.frexp(multiplier)[0] * 256).is_integer()
        assert multiplier == pytest.approx(ratio, rel=1 / 255)


def test_the_engine_loads_nothing_of_the_readers():
    code = "import sys, tidl_logparse.simulation.calibration; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"pandas", "pyparsing", "tidl_logparse.run", "tidl_logparse.wording"}.isdisjoint(loaded)


def test_a_division_of_sizes_stays_a_division_of_integers():
    net = Builder((1, 3, 8, 8))
    sizes = net.op("Shape", "image")
    model = Model(net.model(net.op("Cast", net.op("Div", net.op("Add", sizes, sizes), sizes), to=1, name="out")))
    assert model.up_to(["out"])(model.blank_frame()).tolist() == [2, 2, 2, 2]
