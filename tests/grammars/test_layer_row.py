"""The grammar of one row of the layer table."""

import pytest

from tidl_grammars.console.layer_table import LayerRow, parse_row

START = "7|TIDL_ConcatLayer |{} |  0|  2|  1|  6  5  x  x |  7 |"
FOUR_AXES = " 1 16 80 40 | 1 32 80 40 | 102400 |"


@pytest.mark.parametrize("name", ["cat", "a|b", "a b", ""])
def test_a_name_may_hold_a_bar_or_a_space(name):
    expected = LayerRow(7, "TIDL_ConcatLayer", name, 2, 1, (6, 5), 7, (1, 16, 80, 40), (1, 32, 80, 40), 102400)
    assert parse_row(START.format(name) + FOUR_AXES) == expected


def test_six_axes():
    row = parse_row(START.format("cat") + " 1 2 3 16 80 40 | 1 2 3 32 80 40 | 5 |")
    assert row.in_shape == (1, 2, 3, 16, 80, 40)
    assert row.out_shape == (1, 2, 3, 32, 80, 40)


@pytest.mark.parametrize(("ending", "macs"), [("", None), (" 96 ,", 96)])
def test_commas_with_and_without_macs(ending, macs):
    row = parse_row(
        "1, TIDL_PoolingLayer , 1, 1 , 1 , 0 ," + " x ," * 7 + " 1 , 1 , 3 , 8 , 6 , 1 , 3 , 4 , 3 ," + ending
    )
    assert row == LayerRow(1, "TIDL_PoolingLayer", None, 1, 1, (0,), 1, (1, 3, 8, 6), (1, 3, 4, 3), macs)


@pytest.mark.parametrize(
    "ending", [" 1 16 80 | 1 32 80 | 5 |", " 1 16 80 40 | 1 1 1 32 80 40 | 5 |", FOUR_AXES[:-2], FOUR_AXES + " 7"]
)
def test_a_row_that_breaks_the_format_is_refused(ending):
    assert parse_row(START.format("cat") + ending) is None
