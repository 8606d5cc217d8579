from hypothesis import given
from hypothesis import strategies as st

from tidl_logparse.wording import as_name, shortened


def test_a_name_that_is_cut_keeps_what_tells_it_apart():
    names = [f"/stage{stage}/block{block}/conv/act/Relu_output_0" for stage in (1, 2) for block in (1, 2)]
    assert len({shortened(name, 16, names) for name in names}) == len(names)
    assert shortened(names[0], 16) == "…lock1/conv/act…"


@given(st.text(), st.integers(2, 40), st.lists(st.text()))
def test_a_cut_name_fits_and_is_a_part_of_the_name(name, most, neighbours):
    short = shortened(name, most, neighbours)
    assert len(short) <= most
    assert short.strip("…") in name


def test_only_a_number_is_quoted():
    assert [as_name(name) for name in ("67", "67a", "")] == ['"67"', "67a", ""]
