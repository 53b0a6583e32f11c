"""Drafting a length-of-stay study from a table of admissions."""

from itertools import permutations

import numpy as np
import polars as pl

from decursus.columns.leaks.stay import screen_columns
from decursus.drafting.draft import Draft
from decursus.drafting.profiling import (
    ADMITTED,
    DEAD,
    DEATH,
    DISCHARGED,
    ENDING,
    MOST_OUTCOME_VALUES,
    ProfiledColumn,
    ProfiledTable,
    describe_values,
    find_patient,
    find_row_id,
    first_saying,
    late_by_name,
    propose_codes,
)

_LENGTH = (
    r"\b([a-z]?los|length of stay|stay length|(time|days) in hospital|(hospital|bed) days|perm(anencia)?)\b",
    r"^(stay )?(days|dias|hours|nights|length|duration)( of stay| stayed)?$",
)
_STILL_IN = r"\b(still|inpatient|in hospital|ongoing|current|open|transf\w*|internado)\b"


def draft_stay(draft: Draft, table: ProfiledTable) -> None:
    row_id = find_row_id(table)
    patient = find_patient(table, row_id)
    admitted, discharged = _find_dates(table)
    lengths = [column for column in table.others(row_id, patient) if column.is_number]
    length = None if discharged else first_saying(lengths, *_LENGTH)
    status = _find_status(table.others(row_id, patient, admitted, discharged, length))
    predictors = table.others(row_id, patient, admitted, discharged, length, status)

    if length and length.unit in ("minutes", "hours", "weeks"):
        draft.propose("time_unit", length.unit, f"from the name `{length.name}`")
    draft.section("[admissions]")
    table.introduce(draft)
    if row_id:
        draft.propose("id", row_id.name, "different in every row")
    if patient:
        draft.propose("patient", patient.name, f"by its name; {patient.distinct:,} different values")
    else:
        draft.offer(
            "patient", "mrn", "if a patient can have several stays, to keep them on one side of a split"
        )
    late = late_by_name(predictors) | _late_by_values(
        predictors, _days(length, admitted, discharged), admitted
    )
    draft.comment(
        "CONFIRM: these look known only after admission. Add any others: the model would lean on them."
    )
    draft.propose_each("exclude", {c.name: late[c.name] for c in predictors if c.name in late})
    propose_codes(draft, (column for column in predictors if column.name not in late))

    draft.section("[outcome]")
    _draft_length(draft, length, admitted, discharged)
    _draft_status(draft, status)


def _find_dates(table: ProfiledTable) -> tuple[ProfiledColumn | None, ProfiledColumn | None]:
    dates = [column for column in table.columns if column.is_date and not column.says(r"birth|dob|nasc")]
    admitted = first_saying(dates, ADMITTED)
    discharged = first_saying((column for column in dates if column is not admitted), DISCHARGED)
    if admitted and discharged:
        return admitted, discharged
    for start, end in permutations(dates[:6], 2):
        days = _days(None, start, end)
        if (
            days is not None
            and days.count()
            and (days >= 0).all()
            and 0 < np.nanmedian(days.to_numpy()) < 100
        ):
            return start, end
    return admitted, None


def _days(
    length: ProfiledColumn | None, admitted: ProfiledColumn | None, discharged: ProfiledColumn | None
) -> pl.Series | None:
    if length:
        return length.values
    if admitted and discharged and not admitted.error and admitted.values.dtype == discharged.values.dtype:
        return (discharged.values - admitted.values).dt.total_seconds() / 86_400
    return None


def _find_status(columns: list[ProfiledColumn]) -> ProfiledColumn | None:
    few = [column for column in columns if 2 <= column.distinct <= MOST_OUTCOME_VALUES and not column.is_date]
    telling = [c for c in few if c.levels(DEAD) and not c.is_number]
    flags = [column for column in few if column.is_flag]
    return (
        next(iter(telling), None)
        or first_saying(flags, rf"hosp.*({DEATH})", DEATH)
        or first_saying(few, ENDING, r"^status$")
    )


def _late_by_values(
    columns: list[ProfiledColumn], days: pl.Series | None, admitted: ProfiledColumn | None
) -> dict[str, str]:
    readable = [column.values.alias(column.name) for column in columns if not column.error]
    if days is None or not readable or not (known := (days >= 0).fill_null(False)).any():
        return {}
    rows = known.arg_true().shuffle(seed=0)
    ended = np.ones(len(rows), dtype=bool)
    start = None if admitted is None or admitted.error else admitted.values.gather(rows)
    screening = screen_columns(
        pl.DataFrame(readable)[rows], days.gather(rows).to_numpy(), ended, ~ended, start
    )
    varying = {column.name for column in columns if column.distinct > 1}
    reasons = screening.suspects | {name: finding.reason for name, finding in screening.findings.items()}
    return {name: reason for name, reason in reasons.items() if name in varying}


def _draft_length(
    draft: Draft,
    length: ProfiledColumn | None,
    admitted: ProfiledColumn | None,
    discharged: ProfiledColumn | None,
) -> None:
    if admitted and discharged:
        draft.propose_outcome("admitted", admitted.name, "the date that seems to open the stay")
        draft.propose_outcome("discharged", discharged.name, "the date that seems to end it")
        if blanks := discharged.text.null_count():
            # Not today: a reader who accepted that would stretch every running stay of an old export.
            dated = [one.values for one in (admitted, discharged) if one.values.dtype.is_temporal()]
            latest = pl.Series([one.dt.date().max() for one in dated]).max() or "YYYY-MM-DD"
            question = f"the export's date, since {blanks:,} stays have no discharge"
            draft.leave_open("as_of", latest, question)
        return
    if length:
        draft.propose_outcome("length", length.name, f"by its name; taken to be in {length.unit or 'days'}")
    else:
        draft.leave_open(
            "length", "days", "the column with the length of stay, or `admitted` and `discharged`"
        )
    if admitted:
        draft.propose("admitted", admitted.name, "by its name")


def _draft_status(draft: Draft, status: ProfiledColumn | None) -> None:
    if status is None:
        draft.comment("No column seems to say how a stay ended. Without one, a death counts as a discharge.")
        draft.offer("status", "how_left", "with `died` and `censored`, each a list of its values")
        return
    draft.propose_outcome("status", status.name, describe_values(status))
    is_death_flag = status.is_flag and status.says(DEATH)
    if died := status.levels(r"^(1|1 0|true|yes)$" if is_death_flag else DEAD):
        draft.propose_outcome("died", died, "these seem to mean death")
    else:
        draft.leave_blank("died", "the values that mean death in hospital, or [] if there are none")
    if censored := [level for level in status.levels(_STILL_IN) if level not in died]:
        draft.propose_outcome("censored", censored, "these stays seem not to have ended here")
    else:
        draft.offer("censored", ["transferred"], "the values, if any, of stays that go on, here or elsewhere")
