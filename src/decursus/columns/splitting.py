"""From a study's [validation] section to splits, for both tasks."""

from datetime import date, datetime
from typing import Literal

import numpy as np
import polars as pl

from decursus.arrays import Array, Flags
from decursus.errors import InputError
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.splits import (
    TRAIN,
    Splits,
    split_by_flag,
    split_by_folds,
    split_by_share,
    split_by_site,
)
from decursus.notices import notice
from decursus.records import Record
from decursus.study.now import in_zone
from decursus.study.schema import Validation
from decursus.tables.text import fold, spellings_among

ENOUGH_TEST_EVENTS = 100
DEFAULT_FOLDS = 5


class ValidationUsed(Record):
    kind: Literal["test", "folds", "after", "held_out", "none", "external"]
    description: str


def is_chosen(validation: Validation) -> bool:
    return any(
        getattr(validation, key) is not None for key in ("test", "folds", "after", "held_out", "leave_out")
    )


def settle_validation(
    validation: Validation, patients: Array, events: Array, default_share: float
) -> Validation:
    """Fills in the default: a test share, or folds where that share would hold too few events.

    A profile needs everyone's prediction, so it has folds too.
    """
    if is_chosen(validation):
        return validation
    enough = round(default_share * count_patients(patients[events > 0])) >= ENOUGH_TEST_EVENTS
    holds_share = enough and validation.profile is None
    return validation.model_copy(update={"test": default_share} if holds_share else {"folds": DEFAULT_FOLDS})


def cutoff_of(validation: Validation) -> datetime | float:
    after = validation.after
    assert after is not None
    if isinstance(after, date) and not isinstance(after, datetime):
        return datetime(after.year, after.month, after.day)
    return after


def make_splits(
    validation: Validation,
    patients: Array,
    events: Array,
    values: pl.Series | None,
    subjects: Array | None = None,
) -> Splits:
    """`values` holds, for each row, its value in the column that is split on. A blank one is dropped.

    Where rows are predictions, `subjects` says whose, as a message counts the rows of the user's table.
    """
    if validation.test is not None:
        return split_by_share(patients, events, validation.test, validation.seed)
    if validation.folds is not None:
        if (count := count_patients(patients)) < validation.folds:
            raise InputError(f"{count} patients are too few for {validation.folds} folds. Lower `folds`.")
        return split_by_folds(patients, events, validation.folds, validation.seed)
    if values is None:
        raise InputError("`after` needs a date to split on. Name its `column` under [validation].")
    known = np.flatnonzero(values.is_not_null().to_numpy())
    values = values.drop_nulls()
    if validation.leave_out is not None:
        splits = split_by_site(patients[known], values.to_numpy(), validation.leave_out, validation.seed)
        if splits.count < 2:
            raise InputError(
                f"`leave_out` needs two sites or more with {MIN_PATIENTS} patients each, and "
                f"`{validation.leave_out}` holds {_some(values) or 'nothing'}. Name another column."
            )
        owners = np.arange(len(patients)) if subjects is None else subjects
        if blank := len(np.unique(np.delete(owners, known))):
            notice(f"{blank:,} rows have no `{validation.leave_out}`, and are left out.")
        return splits.spread(known, len(patients))
    if validation.after is not None:
        splits = split_by_flag(patients[known], _on_or_after(values, cutoff_of(validation)), "after")
        setting = f"`after = {validation.after}`"
        found = f"runs from {values.min()!s} to {values.max()!s}"
    else:
        splits = split_by_flag(patients[known], _among(values, validation.held_out or []), "held_out")
        setting, found = "`held_out`", f"holds {_some(values)}"
    if splits.count == 0 or not (splits.fold == TRAIN).any():
        side = "test" if splits.count == 0 else "train"
        raise InputError(f"{setting} leaves no patient to {side} on: the column {found}.")
    return splits.spread(known, len(patients))


def describe_validation(validation: Validation, splits: Splits) -> ValidationUsed:
    descriptions = {
        "test": f"a random {100 * (validation.test or 0):g}% of patients, held out",
        "folds": f"{splits.count}-fold cross-validation by patient",
        "after": f"a split in time, with the patients from {validation.after} onward held out",
        "held_out": f"a split by {validation.column}, with {', '.join(validation.held_out or [])} held out",
        "layout": "the data set's own test patients, held out",
        "none": "no held-out patients",
    }
    if splits.sites:
        descriptions["folds"] = f"leaving out each of {splits.count} sites ({splits.sites.column}) in turn"
    return ValidationUsed(
        kind="held_out" if splits.kind == "layout" else splits.kind, description=descriptions[splits.kind]
    )


def _on_or_after(values: pl.Series, cutoff: datetime | float) -> Flags:
    if isinstance(values.dtype, pl.Datetime) != isinstance(cutoff, datetime):
        wanted = "a number" if values.dtype.is_numeric() else "a date, such as 2023-01-01"
        raise InputError(f"`after` must be {wanted}, like the column that it splits on.")
    if isinstance(values.dtype, pl.Datetime) and isinstance(cutoff, datetime):
        if values.dtype.time_zone is None and cutoff.tzinfo is not None:
            raise InputError("`after` has an offset from UTC and the data's dates have none. Leave it off.")
        cutoff = in_zone(cutoff, values.dtype.time_zone)
    return (values >= cutoff).to_numpy()


def _among(values: pl.Series, wanted: list[str]) -> Flags:
    """A study's 1 matches a file's `01`, since TOML cannot write a number with a leading zero."""
    levels, matched = set(values.unique()), set()
    for value in wanted:
        if not (alike := spellings_among(fold(value), levels)):
            raise InputError(
                f"`held_out` names `{value}`, which no row has. The column holds {_some(values)}."
            )
        matched |= alike
    return values.is_in(list(matched)).to_numpy()


def _some(values: pl.Series) -> str:
    levels = values.unique().sort()
    return ", ".join(f"`{level}`" for level in levels.head(12)) + (" and more" if len(levels) > 12 else "")
