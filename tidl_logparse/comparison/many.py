"""Many runs in one table."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from tidl_logparse.run import Run, RunOrPath, read_all
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.overview import COLUMNS


def compare(runs: Iterable[RunOrPath] | RunOrPath) -> pd.DataFrame:
    """A row for each run, in the columns of `run.overview`. A path stands for all the runs that `read_all` finds."""
    is_one_input = not isinstance(runs, Iterable) or isinstance(runs, str) or hasattr(runs, "read")
    given: Any = [runs] if is_one_input else runs
    rows = []
    for item in given:
        its_runs = [item] if isinstance(item, Run) else read_all(item)
        rows += [vars(run.overview) for run in its_runs]
    return make_frame(COLUMNS, rows)
