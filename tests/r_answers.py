"""What R said about a simulated cohort and the public data. The scripts in fixtures/ wrote it down."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parent / "fixtures"
SIMULATED = pl.read_csv(FOLDER / "simulated.csv", infer_schema_length=None)
WITH_MORE = SIMULATED.with_columns(  # as fixtures/estimators.R has it
    event=pl.col("cause") == 1, count=1 + pl.col("patient") % 3, side=pl.col("patient") % 2
)
ANSWERS = {
    (case, quantity): values.split()
    for name in ("simulated_answers.csv", "estimators_answers.csv", "public_answers.csv")
    for case, quantity, values in pl.read_csv(FOLDER / name).iter_rows()
}


def agrees(ours, case, quantity, tolerance=1e-6, floor=0):
    assert_allclose(
        np.ravel(ours), np.array(ANSWERS[case, quantity], dtype=float), rtol=tolerance, atol=floor
    )
