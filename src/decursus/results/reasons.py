"""The one rule for a patient's reasons, in both tasks.

An input's effect is the prediction as it stands, less the prediction had that input been a usual patient's:
the training median, or the commonest level. A variable keeps its times, and looks no more carried forward
than it was, so an effect speaks only of its values. That something usual was not measured is a reason of its
own kind.
"""

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.columns.scale import Quantiles
from decursus.evaluation.privacy import POOLED

VALUE, NOT_MEASURED = "value", "not measured"
MAIN_REASONS = 3
NEARLY_ALL = 0.8  # the share of training patients who must have an input for its absence to be a reason
SMALL, CLEAR = 0.1, 0.3  # effects on the log odds, or on the logarithm of the days left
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


def is_outside(numbers: Floats, low: float, high: float) -> Flags:
    margin = 1e-3  # training's quantiles were rounded to be shared
    return (numbers < low - margin * abs(low)) | (numbers > high + margin * abs(high))


def sides(numbers: Floats, trained: Quantiles) -> Floats:
    """-1 below the middle half of training's values, 1 above it, and 0 within it or for NaN.

    A quartile itself is outside, unless it is the median too: in a score, it is a whole step from usual.
    """
    is_low, is_high = (
        ~is_outside(numbers, -np.inf, trained.lower),
        ~is_outside(numbers, trained.upper, np.inf),
    )
    return (1.0 * is_high - is_low) * is_outside(numbers, trained.median, trained.median)


def least_effects(numbers: Floats, trained: Quantiles) -> Floats:
    """What each needs to be a main reason. Within the middle half of training's values, nothing is enough."""
    is_rare = is_outside(numbers, trained.low, trained.high)
    return np.select([is_rare, sides(numbers, trained) != 0], [SMALL, CLEAR], np.inf)


def written(number: float, digits: int = 5) -> str:
    """As a chart would have it: 0.9, not 0.899999619."""
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def largest(reasons: pl.DataFrame) -> pl.DataFrame:
    """Each patient's largest few, in order."""
    ordered = reasons.sort("effect", descending=True, maintain_order=True)
    return ordered.filter(pl.int_range(pl.len()).over("id") < MAIN_REASONS)


def named_usual() -> pl.Expr:
    """Null where the commonest level is the pool of rare ones, which tells a reader nothing."""
    return pl.when(pl.col("usual") != POOLED).then("usual")


def in_words() -> pl.Expr:
    """Such as `creatinine: 3.1 (usual 1)`, `dialysis: recorded` or `lactate not measured`."""
    name, value, usual = pl.col("name"), pl.col("value"), named_usual()
    return (
        pl.when(pl.col("kind") == NOT_MEASURED)
        .then(name + " not measured")
        .when(usual.is_null())
        .then(name + ": " + value)
        .otherwise(name + ": " + value + " (usual " + usual + ")")
    )
