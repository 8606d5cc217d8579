"""Many runs in one table."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from tidl_logparse.run import Run, RunOrPath, read_all
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.overview import COLUMNS


def compare(runs: Iterable[RunOrPath] | RunOrPath) -> pd.DataFrame:
    """A row for each run, in the columns of `run.overview`. A path stands for all the runs that `read_all` finds."""
    given: Iterable[Any] = (
        runs if isinstance(runs, Iterable) and not (isinstance(runs, str) or hasattr(runs, "read")) else [runs]
    )
    found = (run for own in given for run in ([own] if isinstance(own, Run) else read_all(own)))
    return make_frame(COLUMNS, (vars(run.overview) for run in found))
