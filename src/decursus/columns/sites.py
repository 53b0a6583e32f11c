"""The columns under [validation] that judge a model, and so are never among its inputs."""

from collections.abc import Collection

import polars as pl

from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.notices import notice
from decursus.study.schema import Validation
from decursus.tables.text import listed

IS_A_SCORE = "it is an existing score, to compare with"
_NEARLY_ALL, _MOST = 0.98, 0.9


def never_inputs(validation: Validation) -> dict[str, str]:
    """By name, the reason as a clause."""
    reasons = {
        validation.leave_out: "it names the sites that are left out in turn",
        validation.profile: "it is profiled",
    } | dict.fromkeys(validation.scores, IS_A_SCORE)
    return {name: reason for name, reason in reasons.items() if name}


def tell_of_absent(
    validation: Validation, scores: Collection[str], is_profiled: bool, has_sites: bool
) -> None:
    """Another cohort need not have these columns."""
    absent = [name for name in validation.scores if name not in scores]
    if validation.profile and not is_profiled:
        absent.append(validation.profile)
    if validation.leave_out and not has_sites and validation.leave_out not in absent:
        absent.append(validation.leave_out)
    if absent:
        notice(f"The data lacks {listed(absent)}, so the report has no such section.")


def stand_in_reason(column: pl.Series, profiled: pl.Series) -> str | None:
    """A model that could tell the hospital from its name, region or ward codes would expect its slowness."""
    values = column.cast(pl.String).fill_null("")  # a blank may tell as much as a value
    pairs = pl.DataFrame({"value": values, "site": profiled}).drop_nulls()
    common = pairs.with_columns(pl.when(pl.len().over("value") >= MIN_PATIENTS).then("value"))
    if _gain(pairs, "site", "value") >= _NEARLY_ALL or _gain(common, "value", "site") >= _MOST:
        return f"it stands in for `{profiled.name}`, which is profiled"
    return None


def _gain(pairs: pl.DataFrame, known: str, guessed: str) -> float:
    """The share of errors in guessing one column that knowing the other removes: Goodman and Kruskal's."""
    counts = pairs.group_by(known, guessed).len()
    blind = pairs.height - counts.group_by(guessed).agg(pl.sum("len"))["len"].to_numpy().max()
    informed = pairs.height - counts.group_by(known).agg(pl.max("len"))["len"].to_numpy().sum()
    return float(1 - informed / blind) if blind >= MIN_PATIENTS else 0.0
