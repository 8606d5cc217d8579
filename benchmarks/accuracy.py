"""How right the verdict is: `make accuracy`."""

import io
import sys

import pandas as pd

import tidl_logparse as tl
from tests.support.corpus import ABSENT, CORPUS, operator_logs


def verdicts():
    rows = []
    for _, data, right in operator_logs():
        verdict = tl.read(io.BytesIO(data)).verdict
        rows.append({"label": " or ".join(right), "verdict": str(verdict), "right": verdict in right})
    table = pd.DataFrame(rows)
    print(f"\n{pd.crosstab(table['label'], table['verdict'])}\n{table['right'].sum():,} of {len(table):,} are right")
    return table["right"].all()


if __name__ == "__main__":
    if not CORPUS.is_dir():
        print(f"No verdicts: {ABSENT}.")
    elif not verdicts():
        sys.exit(1)
