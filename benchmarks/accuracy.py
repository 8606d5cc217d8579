"""How right the advice and the verdict are: `make accuracy`."""

import io
import sys
import tempfile
from pathlib import Path

import pandas as pd

import tidl_logparse as tl
from tests.support.corpus import ABSENT, CORPUS, operator_logs
from tests.support.trial import try_the_advice

# Other seeds than those of the tests, which the ranking was developed on.
_SEEDS = range(100, 200)


def advice():
    trials = []
    for seed in _SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            trials.append(try_the_advice(seed, Path(folder)))
    sqnr_db = pd.DataFrame(trial.sqnr_db for trial in trials)
    print(f"A simulation, over {len(trials)} seeds")
    print(f"  both planted layers rank first: {sum(trial.planted == trial.ranked_first for trial in trials)}")
    print(f"  the suggested list is the best: {(sqnr_db.idxmax(axis=1) == 'suggested').sum()}")
    for name, gain in sqnr_db.drop(columns="none").sub(sqnr_db["none"], axis=0).mean().items():
        print(f"  mean output SQNR gained by the {name} list: {gain:.1f} dB")


def verdicts():
    rows = []
    for _, data, right in operator_logs():
        verdict = tl.read(io.BytesIO(data)).verdict
        rows.append({"label": " or ".join(right), "verdict": str(verdict), "right": verdict in right})
    table = pd.DataFrame(rows)
    print(f"\n{pd.crosstab(table['label'], table['verdict'])}\n{table['right'].sum():,} of {len(table):,} are right")
    return table["right"].all()


if __name__ == "__main__":
    advice()
    if not CORPUS.is_dir():
        print(f"No verdicts: {ABSENT}.")
    elif not verdicts():
        sys.exit(1)
