"""Drafting a length-of-stay study from a table of admissions."""

from itertools import permutations

import numpy as np
import polars as pl

from decursus.columns.leaks.findings import Cause
from decursus.columns.leaks.stay import screen_columns
from decursus.columns.leaks.wording import ENDING
from decursus.columns.names import ADMITTED, BIRTH, DISCHARGED, ENDS_STAY, STARTS_STAY, STAY_ID
from decursus.columns.outcomes import reads_as_still_in
from decursus.drafting.draft import Draft
from decursus.drafting.late import tell_outcome, with_copies, worded_late
from decursus.drafting.links import draft_links
from decursus.drafting.profiling import ProfiledColumn, ProfiledTable, first_saying, most_exact, propose_codes
from decursus.drafting.status import find_status
from decursus.study.durations import HOURS_PER
from decursus.tables.text import listed

_LENGTH = (
    r"\b([a-z]?los|length of stay|stay length|(time|days) in hospital|(hospital|bed) days|perm(anencia)?)\b",
    r"^(stay )?(days|dias|hours|nights|length|duration)( of stay| stayed)?$",
)
_NOT_THIS_STAY = r"\b(pred\w*|expected|planned|estimated|prior|previous|prev)\b"


def draft_stay(draft: Draft, table: ProfiledTable, timed_by: ProfiledColumn | None = None) -> None:
    """`timed_by` holds the measurements' times, if there are any and they are plain numbers."""
    row_id = table.row_id
    patient = table.patient(row_id)
    admitted, discharged = _find_dates(table)
    numbers = [one for one in table.others(row_id, patient) if one.is_number and not one.says(_NOT_THIS_STAY)]
    length = None if discharged else first_saying(numbers, *_LENGTH)
    # Without a blank discharge date, only the status can show that a stay is still running.
    needs_still_in = discharged is None or not discharged.text.has_nulls()
    status = find_status(table.others(row_id, patient, admitted, discharged, length), needs_still_in)
    predictors = table.others(row_id, patient, admitted, discharged, length, status)
    offsets = (
        [] if length or discharged else [c for c in numbers if c.says(DISCHARGED) and not c.could_be_outcome]
    )

    if length and length.unit in ("minutes", "hours", "weeks"):
        draft.propose("time_unit", length.unit, f"from the name `{length.name}`")
    elif offsets:
        draft.leave_open("time_unit", offsets[0].unit or "minutes", "the unit of `length`")
    elif timed_by and timed_by.unit and not length:
        draft.propose("time_unit", timed_by.unit, f"from the name `{timed_by.name}`")
    elif timed_by:
        draft.leave_open("time_unit", timed_by.unit or "days", f"one unit for `{timed_by.name}` and the stay")
    draft.section("[admissions]")
    table.introduce(draft)
    if repeated := _repeated_stay(predictors, admitted or length):
        draft.propose("id", repeated.name, "it repeats, so `check` will ask for one row a stay")
    elif row_id:
        draft.propose("id", row_id.name, "different in every row")
    if patient:
        draft.propose("patient", patient.name, f"seems to be the patient; {patient.distinct:,} values")
    else:
        draft.offer(
            "patient", "mrn", "if a patient can have several stays, to keep them on one side of a split"
        )
    late = worded_late(predictors) | (tell_outcome(predictors, status, status.deaths()) if status else {})
    late |= _late_by_values(predictors, _days(length, admitted, discharged), admitted)
    late |= {c.name: "it identifies a stay" for c in predictors if c.is_named_as_id and c.says(STAY_ID)}
    late = with_copies(table, predictors, late)
    if repeated and row_id:
        late[row_id.name] = "it numbers the rows"
    draft.comment(
        "CONFIRM: these look known only after admission. Add any others: the model would lean on them."
    )
    draft.propose_each("exclude", late)
    propose_codes(draft, (column for column in predictors if column.name not in late))
    draft_links(draft, "admissions", table, patient, admitted)

    draft.section("[outcome]")
    if admitted and discharged:
        _draft_dates(draft, admitted, discharged)
    else:
        _draft_length(draft, length, offsets, admitted)
    _draft_status(draft, status, predictors)


def _repeated_stay(columns: list[ProfiledColumn], shared: ProfiledColumn | None) -> ProfiledColumn | None:
    """A stay's id whose repeats also repeat `shared`, the admission date or the length.

    The table then has several rows a stay, and a number for each row must not pass for the stay's id.
    """
    for column in columns:
        if shared and column.is_named_as_id and column.says(STAY_ID):
            pairs = pl.DataFrame({"id": column.text, "shared": shared.text}).drop_nulls()
            if len(pairs) - pairs.n_unique() >= 0.9 * (len(pairs) - pairs["id"].n_unique()) > 0:
                return column
    return None


def _find_dates(table: ProfiledTable) -> tuple[ProfiledColumn | None, ProfiledColumn | None]:
    dates = [one for one in table.columns if one.is_date and not one.says(f"{BIRTH}|{_NOT_THIS_STAY}")]
    admitted = first_saying(dates, STARTS_STAY, ADMITTED)
    discharged = first_saying(
        (column for column in dates if column is not admitted), ENDS_STAY, "disch", DISCHARGED
    )
    if admitted and discharged:
        start, end = most_exact(admitted, dates), most_exact(discharged, dates)
        # Where nearly every stay ends on its first day, the two may have the same twin.
        is_exact = start is not end and start and end and start.has_times_of_day and end.has_times_of_day
        return (start, end) if is_exact else (admitted, discharged)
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
        return length.values * HOURS_PER.get(length.unit or "days", 24) / 24
    if admitted and discharged and not admitted.error and admitted.values.dtype == discharged.values.dtype:
        return (discharged.values - admitted.values).dt.total_seconds() / 86_400
    return None


def _late_by_values(
    columns: list[ProfiledColumn], days: pl.Series | None, admitted: ProfiledColumn | None
) -> dict[str, str]:
    readable = [column.values for column in columns if not column.error and column.distinct > 1]
    if days is None or not readable or not (known := (days >= 0).fill_null(False)).any():
        return {}
    rows = known.arg_true().shuffle(seed=0)
    ended = np.ones(len(rows), dtype=bool)
    start = None if admitted is None or admitted.error else admitted.values.gather(rows)
    screening = screen_columns(
        pl.DataFrame(readable)[rows], days.gather(rows).to_numpy(), ended, ~ended, start
    )
    suspects = {
        name: f"it {why}, but so may one that is known in time" for name, why in screening.suspects.items()
    }
    return suspects | {
        name: finding.clause
        for name, finding in screening.findings.items()
        if finding.cause != Cause.NO_INFORMATION
    }


def _draft_dates(draft: Draft, admitted: ProfiledColumn, discharged: ProfiledColumn) -> None:
    draft.propose_outcome("admitted", admitted.name, "the date that seems to open the stay")
    draft.propose_outcome("discharged", discharged.name, "the date that seems to end it")
    if blanks := discharged.values.null_count():
        # Not today: a reader who accepted that would stretch every running stay of an old export.
        dated = [one.values for one in (admitted, discharged) if one.values.dtype.is_temporal()]
        latest = pl.Series([one.dt.date().max() for one in dated]).max() or "YYYY-MM-DD"
        draft.leave_open("as_of", latest, f"the export's date, since {blanks:,} stays have no discharge")


def _draft_length(
    draft: Draft,
    length: ProfiledColumn | None,
    offsets: list[ProfiledColumn],
    admitted: ProfiledColumn | None,
) -> None:
    """`offsets` are numbers that are named after a discharge, and may count from admission."""
    if length:
        draft.propose_outcome("length", length.name, f"by its name; taken to be in {length.unit or 'days'}")
    elif offsets:
        names = listed([column.name for column in offsets])
        draft.leave_open("length", offsets[0].name, f"the time from admission to discharge; see {names}")
    else:
        draft.leave_open(
            "length", "days", "the column with the length of stay, or `admitted` and `discharged`"
        )
    if admitted:
        draft.propose("admitted", admitted.name, "by its name")


def _draft_status(draft: Draft, status: ProfiledColumn | None, others: list[ProfiledColumn]) -> None:
    if status is None:
        draft.comment("No column seems to say how a stay ended. Without one, a death counts as a discharge.")
        draft.offer("status", "how_left", "with `died` and `censored`, each a list of its values")
        return
    draft.propose_outcome("status", status.name, status.describe())
    if died := status.deaths():
        draft.propose_outcome("died", died, "these seem to mean death")
    else:
        draft.leave_blank("died", "the values that mean death in hospital, or [] if there are none")
    if censored := status.levels(reads_as_still_in):
        draft.propose_outcome("censored", censored, "these stays seem to go on")
    else:
        draft.offer("censored", ["still in"], "the values, if any, of stays that go on; a transfer ends one")
    coded = first_saying((one for one in others if one.could_be_outcome and one.is_number), ENDING)
    if coded and status.is_flag:
        draft.comment(f"If a code of `{coded.name}` means that the stay goes on, make that the `status`.")
