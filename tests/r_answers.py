"""What R said about a simulated cohort and the public data. The scripts in fixtures/ wrote it down."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parent / "fixtures"
SIMULATED = pl.read_csv(FOLDER / "simulated.csv", infer_schema_length=None)
ANSWERS = {
    (case, quantity): values.split()
    for name in ("simulated_answers.csv", "public_answers.csv")
    for case, quantity, values in pl.read_csv(FOLDER / name).iter_rows()
}


def agrees(ours, case, quantity, tolerance=1e-6):
    assert_allclose(np.ravel(ours), np.array(ANSWERS[case, quantity], dtype=float), rtol=tolerance)
