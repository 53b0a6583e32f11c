"""Drafting a risk study from tables of measurements and, perhaps, one of subjects."""

from decursus.columns.kinds import holds_codes, is_identifier
from decursus.columns.names import ADMITTED
from decursus.columns.outcomes import reads_as_death, reads_as_still_in, reads_as_unknown
from decursus.drafting.draft import Draft
from decursus.drafting.late import tell_outcome, with_copies, worded_late
from decursus.drafting.measurements import draft_measurements, find_roles, repeated_id, shared_id
from decursus.drafting.profiling import (
    FOLLOW_UP,
    ProfiledColumn,
    ProfiledTable,
    first_saying,
    most_exact,
    propose_codes,
)
from decursus.drafting.status import find_status, possible_outcomes

_OTHER_OUTCOMES = r"\b(status|label|target|event|y|y true)\b", r"readmi|sepsis"
_TIME_OF = r"time|date|offset|\b(days?|hours?|weeks?|months?|years?|dod)\b"
_LAST_SEEN = r"\b(fu ?time|follow ?up|censor\w*|survival|os|last)\b"
_MOST_BASELINE_LEVELS = 200


def draft_risk(draft: Draft, tables: list[ProfiledTable]) -> None:
    subjects = _find_subjects(tables)
    row_id = subjects.row_id if subjects else None
    patient = subjects.patient(row_id) if subjects else None
    found = [find_roles(table, row_id, patient) for table in tables if table is not subjects]
    timed = [roles for roles in found if roles.time] or found
    first = max(timed, key=lambda roles: roles.table.rows.height) if subjects else timed[0]
    facts = subjects.others(row_id, patient) if subjects else first.constant
    if subjects is None:
        patient = first.table.patient(first.id) if first.id else None
    outcome = _find_outcome(facts) or _find_outcome(first.varying if first.has_visits else [])
    is_dated = first.time is not None and first.time.is_date
    moments = [column for column in facts if column is not outcome and _is_time(column, is_dated)]
    start = most_exact(first_saying(moments, ADMITTED), moments) if is_dated else None
    end = most_exact(_find_end([one for one in moments if one is not start], outcome), moments)

    if first.time and not is_dated:
        if first.time.unit:
            draft.propose("time_unit", first.time.unit, f"from the name `{first.time.name}`")
        else:
            likely = "minutes" if first.time.says("offset") else "hours"
            draft.leave_open("time_unit", likely, f"the unit of `{first.time.name}`")
    for roles in found:
        if roles not in timed:
            draft.comment(f"Not used: {roles.table.path.name}, since no column seems to give a row's time.")
    rest = [column for column in facts if column not in (patient, outcome, start, end)]
    late = worded_late(rest) | (
        tell_outcome(rest, outcome, _events(outcome)) if outcome in facts and outcome else {}
    )
    unused = with_copies(subjects or first.table, rest, late)
    unused |= {column.name: why for column in rest if (why := _unfit_for_baseline(column))}
    for roles in timed:
        draft.section("[measurements]" if len(timed) == 1 else "[[measurements]]")
        draft_measurements(draft, roles, outcome, unused if roles is first and not subjects else None)

    draft.section("[subjects]", "" if subjects else "no path: these columns are in the measurements")
    if subjects and row_id:
        subjects.introduce(draft)
        draft.propose("id", row_id.name, "different in every row")
    if patient:
        draft.propose("patient", patient.name, "seems to be the patient, whose stays are never split up")
    if start:
        draft.propose("start", start.name, "by its name; time zero")
    elif is_dated:
        draft.leave_open("start", "admitted", "the column with each subject's time zero")
    baseline = [column for column in rest if column.name not in unused]
    draft.comment("CONFIRM: one value for each subject. Keep only what is known at time zero.")
    draft.propose("baseline", [column.name for column in baseline])
    if subjects or first.variable:
        for name, reason in unused.items():
            draft.comment(f"Not in `baseline`: `{name}`, since {reason}.")
    propose_codes(draft, baseline)

    draft.section("[outcome]")
    _draft_outcome(draft, outcome, end)
    draft.section("[prediction]")
    if first.has_visits:
        draft.propose(
            "at", "every visit", 'CONFIRM: a row seems to be a visit. Or one time, such as "48 hours"'
        )
    else:
        draft.leave_open("at", "48 hours", 'when to predict: a time after the start, or "every visit"')


def _find_subjects(tables: list[ProfiledTable]) -> ProfiledTable | None:
    """A table with one row for each id. Best if other tables refer to that id, and if it has an outcome."""

    def is_referred_to(table: ProfiledTable) -> bool:
        shared = (shared_id(other, table.row_id) for other in tables if other is not table)
        return any(column and not column.is_unique for column in shared)

    shortest = min(tables, key=lambda table: table.rows.height)
    candidates = [
        table
        for table in tables
        if len(tables) > 1
        and table.row_id
        and (is_referred_to(table) or table is shortest or not repeated_id(table))
    ]
    return min(
        candidates,
        key=lambda one: (not is_referred_to(one), _find_outcome(one.columns) is None, one.rows.height),
        default=None,
    )


def _find_outcome(columns: list[ProfiledColumn]) -> ProfiledColumn | None:
    status = find_status(columns, needs_still_in=True)
    return status or first_saying(possible_outcomes(columns), *_OTHER_OUTCOMES)


def _events(outcome: ProfiledColumn) -> list[str]:
    return outcome.yeses() if outcome.is_flag else outcome.deaths()


def _is_time(column: ProfiledColumn, is_dated: bool) -> bool:
    return column.is_date if is_dated else column.is_number and column.distinct > 2


def _find_end(moments: list[ProfiledColumn], outcome: ProfiledColumn | None) -> ProfiledColumn | None:
    """When the event happened or follow-up ended."""

    def rank(column: ProfiledColumn) -> tuple[bool, ...]:
        # A date of death is blank for survivors, whose follow-up ends too.
        is_patchy = column.text.null_count() * 4 >= len(column.text)
        # Of the ends of a stay in the unit and in the hospital, the one that is named like the outcome.
        is_alike = outcome is not None and column.name[:4] == outcome.name[:4]
        return is_patchy, not is_alike, not (reads_as_death(column.name) or column.says("disch"))

    ends = [
        column
        for column in moments
        if (column.says(FOLLOW_UP) and not (column.is_number and column.is_named_as_id))
        or (reads_as_death(column.name) and (column.is_date or column.says(_TIME_OF)))
    ]
    return min(ends, key=rank, default=None)


def _unfit_for_baseline(column: ProfiledColumn) -> str | None:
    if column.is_date:
        return "it is a date"
    if column.distinct <= 1 and column.text.null_count() in (0, len(column.text)):
        return "it is the same for everyone"
    is_amount = column.is_number and not holds_codes(column.values)
    if not is_amount and column.distinct > _MOST_BASELINE_LEVELS:
        return f"it has {column.distinct:,} different values, like a name or free text"
    return "it looks like an identifier" if is_identifier(column.values) else None


def _draft_outcome(draft: Draft, outcome: ProfiledColumn | None, end: ProfiledColumn | None) -> None:
    if outcome is None:
        draft.leave_open("column", "status", "the column that says what happened; `query` can derive one")
        return
    draft.propose_outcome("column", outcome.name, outcome.describe())
    if outcome.is_flag:
        draft.comment("The event is 1, true or yes. If it is the other value, list that under `event`.")
    elif deaths := outcome.deaths():
        draft.propose_outcome("event", deaths, "these seem to mean death")
    else:
        draft.leave_open("event", outcome.levels()[-1:], "the values that mean the event")
    if end is None:
        draft.offer(
            "time", "last_seen", "when the event happened or follow-up ended, to leave out who had left"
        )
    else:
        draft.propose_outcome("time", end.name, "it seems to say when the event happened or follow-up ended")
    if censored := outcome.levels(lambda value: reads_as_still_in(value) or reads_as_unknown(value)):
        draft.propose_outcome("censored", censored, "for these, the end seems not to be known yet")
    elif end and end.says(_LAST_SEEN) and (events := _events(outcome)):
        draft.comment(f"CONFIRM: if `{end.name}` is just the last contact, use `censored` and `within`.")
        others = [value for value in outcome.levels() if value not in events]
        draft.offer("censored", others, "the values for which the event may still have come")
    elif end:
        draft.offer("censored", ["lost"], "the values, if any, for which follow-up just stopped")
    if end:
        draft.offer("no_event", ["went home"], "the values after which the event can no longer happen")
        draft.offer("within", "30 days", "to predict within a horizon; then list every value above")
