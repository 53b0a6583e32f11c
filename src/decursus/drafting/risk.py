"""Drafting a risk study from tables of measurements, one of subjects, or both."""

from decursus.columns.kinds import holds_codes, is_identifier
from decursus.columns.names import ADMITTED, BIRTH, ENDS_STAY, STARTS_STAY, STAY, names_patient
from decursus.columns.outcomes import reads_as_death, reads_as_still_in, reads_as_unknown
from decursus.drafting.draft import Draft
from decursus.drafting.late import tell_outcome, with_copies, worded_late
from decursus.drafting.links import draft_links
from decursus.drafting.measurements import draft_measurements, find_roles, repeated_id, shared_id
from decursus.drafting.profiling import (
    FOLLOW_UP,
    ProfiledColumn,
    ProfiledTable,
    first_saying,
    most_exact,
    propose_codes,
)
from decursus.drafting.relations import related
from decursus.drafting.status import find_status, possible_outcomes

_READMISSION = "readmi"
_OTHER_OUTCOMES = r"\b(status|label|target|event|y|y true)\b", f"{_READMISSION}|sepsis"
_TIME_OF = r"time|date|offset|\b(days?|hours?|weeks?|months?|years?|dod)\b"
_LAST_SEEN = r"\b(fu ?time|follow ?up|censor\w*|survival|os|last|d time)\b"
_BEGAN = r"\b(index|baseline|diagnosis|surgery|operation|randomi[sz]\w*|inclusion)\b"
_DURATION = r"^(r?fs ?)?(time|days|weeks|months|years|duration|t)$|\b(time|days|weeks|months|years) to\b"
_MOST_BASELINE_LEVELS = 200


def draft_risk(draft: Draft, tables: list[ProfiledTable]) -> None:
    named, tables = tables, related(draft, tables, find_subjects) if len(tables) > 1 else tables
    if len(tables) == 1 and (len(named) > 1 or _has_one_row_each(tables[0])):
        _draft_without_measurements(draft, tables[0])
        return
    subjects = find_subjects(tables)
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
    start = most_exact(first_saying(moments, STARTS_STAY, ADMITTED), moments) if is_dated else None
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
    unused |= {column.name: why for column in rest if (why := _unfit_for_baseline(column, start))}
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
    if subjects:
        draft_links(draft, "subjects", subjects, patient, start)

    draft.section("[outcome]")
    _draft_outcome(draft, outcome, end)
    _offer_readmission(draft, facts, patient, start, end)
    if first.value:
        draft.comment("Or predict that a result crosses a line: `within`, and these for `column`.")
        draft.offer("variable", "creatinine", "one of the measurements")
        draft.offer("when", "value >= 2 * first", "SQL over `value`, `first`, `previous` and `lowest`")
    draft.section("[prediction]")
    if first.has_visits:
        draft.propose(
            "at", "every visit", 'CONFIRM: a row seems to be a visit. Or one time, such as "48 hours"'
        )
    else:
        draft.leave_open("at", "48 hours", 'when to predict: a time after the start, or "every visit"')


def _has_one_row_each(table: ProfiledTable) -> bool:
    """Whether the rows are patients or stays, and not measurements."""
    if (row_id := table.row_id) and (row_id.says(STAY) or names_patient(row_id.name)):
        return True
    roles = find_roles(table, None, None)
    if roles.id is None or roles.id.is_unique or roles.time is None:
        return not (roles.variable and roles.value)
    is_owner = roles.id.says(STAY) or names_patient(roles.id.name) or roles.id.says("^id$")
    return not (is_owner or roles.variable or any(column.distinct > 1 for column in roles.constant))


def _draft_without_measurements(draft: Draft, table: ProfiledTable) -> None:
    row_id = table.row_id
    patient = table.patient(row_id)
    facts = table.others(row_id, patient)
    outcome = _find_outcome(facts)
    dates = [column for column in facts if column.is_date]
    start = most_exact(first_saying(dates, STARTS_STAY, ADMITTED, _BEGAN), dates)
    others = [column for column in facts if column not in (outcome, start)]
    end = most_exact(_find_end([one for one in others if start and one.is_date], outcome), dates)
    numbers = [column for column in others if _is_time(column, is_dated=False)]
    end = end or _find_end(numbers, outcome) or first_saying(numbers, _DURATION)
    is_last_contact = end is not None and end.says(f"{_LAST_SEEN}|{_DURATION}")
    if is_last_contact and outcome and outcome.says("hosp|icu"):  # the stay ended before follow-up did
        end, is_last_contact = None, False
    if end and not end.is_date:
        if end.unit:
            draft.propose("time_unit", end.unit, f"from the name `{end.name}`")
        else:
            draft.leave_open("time_unit", "days", f"the unit of `{end.name}`")

    draft.section("[subjects]", "one row each and no measurements, so each is predicted once, at the start")
    table.introduce(draft)
    if row_id:
        draft.propose("id", row_id.name, "different in every row")
    if patient:
        draft.propose("patient", patient.name, "seems to be the patient, whose stays are never split up")
    if start:
        draft.propose("start", start.name, "by its name; time zero")
    rest = [column for column in others if column is not end]
    late = worded_late(rest)
    if outcome and outcome.says(_READMISSION):
        draft.comment("Readmission is predicted at discharge, when all of the stay is known.")
        late = {one.name: late[one.name] for one in rest if one.name in late and _is_after_discharge(one)}
    late |= tell_outcome(rest, outcome, _events(outcome)) if outcome else {}
    late |= {one.name: "it seems to be a time of follow-up" for one in rest if one.says(_DURATION)}
    late |= {one.name: "it is a date" for one in rest if _is_unusable_date(one, start)}
    late = with_copies(table, rest, late)
    draft.comment("CONFIRM: these look known only later. Add any others: the model would lean on them.")
    draft.propose_each("exclude", late)
    propose_codes(draft, (column for column in rest if column.name not in late))
    draft_links(draft, "subjects", table, patient, start)
    draft.section("[outcome]")
    _draft_outcome(draft, outcome, end, is_survival=is_last_contact)
    _offer_readmission(draft, facts, patient, start, end)


def _offer_readmission(
    draft: Draft,
    facts: list[ProfiledColumn],
    patient: ProfiledColumn | None,
    start: ProfiledColumn | None,
    end: ProfiledColumn | None,
) -> None:
    if not (patient and start and end and end.says(ENDS_STAY) and patient.distinct < patient.text.count()):
        return
    draft.comment(
        f'Or predict readmission: `start = "{end.name}"`, `within`, and these for `column` and `time`.'
    )
    draft.offer("readmitted", start.name, 'and any `at` under [prediction] is "at the start"')
    if deaths := [column for column in facts if column.is_date and reads_as_death(column.name)]:
        draft.offer("died_on", max(deaths, key=lambda one: one.text.count()).name, "death as a competing end")


def _is_after_discharge(column: ProfiledColumn) -> bool:
    return reads_as_death(column.name) or column.says(f"{_READMISSION}|{_LAST_SEEN}")


def find_subjects(tables: list[ProfiledTable]) -> ProfiledTable | None:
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
    if status and status.is_number and not status.is_flag:  # codes, whose meaning cannot be told
        return first_saying(possible_outcomes(columns), _READMISSION) or status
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


def _is_unusable_date(column: ProfiledColumn, start: ProfiledColumn | None) -> bool:
    """A date of birth gives the age at a dated start. Any other date may have come later."""
    return column.is_date and not (start and column.says(BIRTH))


def _unfit_for_baseline(column: ProfiledColumn, start: ProfiledColumn | None) -> str | None:
    if column.is_date:
        return "it is a date" if _is_unusable_date(column, start) else None
    if column.distinct <= 1 and column.text.null_count() in (0, len(column.text)):
        return "it is the same for everyone"
    is_amount = column.is_number and not holds_codes(column.values)
    if not is_amount and column.distinct > _MOST_BASELINE_LEVELS:
        return f"it has {column.distinct:,} different values, like a name or free text"
    return "it looks like an identifier" if is_identifier(column.values) else None


def _draft_outcome(
    draft: Draft, outcome: ProfiledColumn | None, end: ProfiledColumn | None, is_survival: bool = False
) -> None:
    """In a table of survival times, whoever has no event was only followed for so long."""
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
    if is_survival:
        if events := _events(outcome):
            others = [value for value in outcome.levels() if value not in events]
            draft.propose_outcome("censored", others, "for these, follow-up seems just to have stopped")
        else:
            draft.leave_blank("censored", "the values for which follow-up just stopped")
        draft.offer("no_event", ["other death"], "any of those after which the event can no longer happen")
        draft.leave_open("within", "1 year", "the horizon, or a list of them")
        return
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
