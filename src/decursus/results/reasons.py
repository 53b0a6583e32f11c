"""The one rule for a patient's reasons, in both tasks.

An input's effect is the prediction as it stands, less the prediction had that input been a usual patient's:
the training median, or the commonest level. A variable keeps its times, so an effect speaks only of its
values. That something usual was not measured is a reason of its own kind.
"""

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.columns.scale import Quantiles

VALUE, NOT_MEASURED = "value", "not measured"
MAIN_REASONS = 3
COLUMNS = {
    "id": pl.String,
    "name": pl.String,
    "kind": pl.String,
    "value": pl.String,  # what was recorded
    "usual": pl.String,
    "effect": pl.Float64,  # in risk, or in days left
}


def no_reasons() -> pl.DataFrame:
    return pl.DataFrame(schema=COLUMNS)


def is_unusual(numbers: Floats, usual: Quantiles) -> Flags:
    """Outside the middle half of training's values. A value inside it is never a main reason."""
    margin = 1e-3 * max(abs(usual.lower), abs(usual.upper))  # the quantiles were rounded to be shared
    return (numbers < usual.lower - margin) | (numbers > usual.upper + margin)


def written(number: float) -> str:
    """As a chart would have it: 0.9, not 0.899999619."""
    return np.format_float_positional(number, 5, fractional=False, trim="-")


def main_reasons(reasons: pl.DataFrame) -> pl.DataFrame:
    """Each patient's largest few, in order."""
    ordered = reasons.sort("effect", descending=True, maintain_order=True)
    return ordered.filter(pl.int_range(pl.len()).over("id") < MAIN_REASONS)


def in_words() -> pl.Expr:
    """Such as `creatinine 3.1 (usual 1)`, `ward: Geriatrics` or `lactate not measured`."""
    name, value, usual = pl.col("name"), pl.col("value"), pl.col("usual")
    return (
        pl.when(pl.col("kind") == NOT_MEASURED)
        .then(name + " not measured")
        .when(usual.is_null())
        .then(name + ": " + value)
        .otherwise(name + ": " + value + " (usual " + usual + ")")
    )
