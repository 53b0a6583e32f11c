"""The columns under [validation] that judge a model, and so are never among its inputs."""

import polars as pl

from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.study.schema import Validation

IS_A_SCORE = "it is an existing score, to compare with"
# The share of the errors in guessing one column that knowing the other removes.
_FIXED_BY_SITE, _TELLS_SITE = 0.98, 0.9


def never_inputs(validation: Validation) -> dict[str, str]:
    """By name, the reason as a clause."""
    reasons = {
        validation.leave_out: "it names the sites that are left out in turn",
        validation.profile: "it is profiled",
    } | dict.fromkeys(validation.scores, IS_A_SCORE)
    return {name: reason for name, reason in reasons.items() if name}


def stand_in_reason(column: pl.Series, profiled: pl.Series) -> str | None:
    """A model that could tell the hospital from its name, region or ward codes would expect its slowness."""
    pairs = pl.DataFrame({"value": column, "site": profiled}).drop_nulls()
    common = pairs.filter(pl.len().over("value") >= MIN_PATIENTS)
    if 2 * common.height <= len(column):
        return None
    if _gain(pairs, "site", "value") >= _FIXED_BY_SITE or _gain(common, "value", "site") >= _TELLS_SITE:
        return f"it stands in for `{profiled.name}`, which is profiled"
    return None


def _gain(pairs: pl.DataFrame, known: str, guessed: str) -> float:
    """Goodman and Kruskal's lambda."""
    counts = pairs.group_by(known, guessed).len()
    blind = pairs.height - counts.group_by(guessed).agg(pl.sum("len"))["len"].to_numpy().max()
    informed = pairs.height - counts.group_by(known).agg(pl.max("len"))["len"].to_numpy().sum()
    return float(1 - informed / blind) if blind >= MIN_PATIENTS else 0.0
