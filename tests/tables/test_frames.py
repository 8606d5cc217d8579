import pandas as pd
import pytest

from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.schema import PASSES


def test_a_key_that_the_schema_lacks_raises():
    with pytest.raises(KeyError, match="iteraton"):
        make_frame(PASSES.columns, [{"pass_id": 0}, {"iteraton": 1}])


def test_what_a_row_leaves_out_or_overflows_is_missing():
    frame = make_frame(PASSES.columns, [{"pass_id": 0, "line": 2**63}])
    assert frame["pass_id"][0] == 0
    assert frame["kind"][0] is pd.NA
    assert frame["line"][0] is pd.NA
