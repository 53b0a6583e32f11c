"""Hazard ratios with their Wald intervals and tests."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from decursus.arrays import Floats


def wald_table(
    terms: Sequence[str], coefficients: Floats, errors: Floats, level: float = 0.95
) -> pl.DataFrame:
    reach = ndtri(0.5 + level / 2) * errors
    with np.errstate(all="ignore"):
        table = {
            "term": pl.Series(terms, dtype=pl.String),
            "coef": coefficients,
            "se": errors,
            "hazard_ratio": np.exp(coefficients),
            "low": np.exp(coefficients - reach),
            "high": np.exp(coefficients + reach),
            "z": coefficients / errors,
            "p": 2 * ndtr(-np.abs(coefficients / errors)),
        }
    return pl.DataFrame(table).fill_nan(None)
