"""Drafting a risk study from tables of measurements and, perhaps, one of subjects."""

from dataclasses import dataclass

import polars as pl

from decursus.columns.kinds import Kind
from decursus.drafting.draft import Draft
from decursus.drafting.profiling import (
    ADMITTED,
    DEAD,
    DEATH,
    ENDING,
    FOLLOW_UP,
    ID,
    LATE,
    MOST_OUTCOME_VALUES,
    PATIENT,
    STAY,
    ProfiledColumn,
    ProfiledTable,
    describe_values,
    find_patient,
    find_row_id,
    first_saying,
    late_by_name,
    propose_codes,
)
from decursus.errors import InputError
from decursus.tables.text import fold_name, listed

_TIME = r"time|date|\b(charted|taken|when|t|days?|hours?|minutes?|weeks?|visit|offset|iculos|data|dia)\b"
_VARIABLE = (
    r"\b(variable|test|parameter|code|item ?id|item|analyte|lab|measure\w*|name|label|concept|exame)\b"
)
_VALUE = r"\b(value|valuenum|result|reading|valor|resultado|amount)\b"
_OUTCOME = (rf"hosp.*({DEATH})", ENDING, DEATH, r"\b(status|label|target|event|y|y true)\b", r"readmi|sepsis")
_MOST_BASELINE_LEVELS = 200


@dataclass(frozen=True)
class _Series:
    """The roles of the columns in one table of measurements."""

    table: ProfiledTable
    id: ProfiledColumn | None
    id_key: str
    time: ProfiledColumn | None
    variable: ProfiledColumn | None
    value: ProfiledColumn | None
    constant: list[ProfiledColumn]  # the same in all of a subject's rows

    @property
    def varying(self) -> list[ProfiledColumn]:
        return self.table.others(self.id, self.time, self.variable, self.value, *self.constant)


def draft_risk(draft: Draft, tables: list[ProfiledTable]) -> None:
    subjects = _find_subjects(tables)
    row_id = find_row_id(subjects) if subjects else None
    patient = find_patient(subjects, row_id) if subjects else None
    all_series = [_roles(table, row_id, patient) for table in tables if table is not subjects]
    first = all_series[0]
    facts = subjects.others(row_id, patient) if subjects else first.constant
    if subjects is None:
        patient = next((column for column in facts if column.kind == Kind.PATIENT), None)
    outcome = _find_outcome(facts) or _find_outcome(first.varying)
    is_dated = first.time is not None and first.time.is_date
    moments = [column for column in facts if column is not outcome and _is_time(column, is_dated)]
    start = first_saying(moments, ADMITTED) if is_dated else None
    end = first_saying((column for column in moments if column is not start), DEATH, FOLLOW_UP)
    end = _never_blank(end, moments, start)

    if first.time and not is_dated:
        if first.time.unit:
            draft.propose("time_unit", first.time.unit, f"from the name `{first.time.name}`")
        else:
            draft.leave_open("time_unit", "hours", f"the unit of `{first.time.name}`")
    rest = [column for column in facts if column not in (patient, outcome, start, end)]
    unused = late_by_name(rest) | {c.name: why for c in rest if (why := _unfit_for_baseline(c))}
    for series in all_series:
        draft.section("[measurements]" if len(all_series) == 1 else "[[measurements]]")
        _draft_series(draft, series, outcome, unused if series is first and not subjects else None)

    draft.section("[subjects]", "" if subjects else "no path: these columns are in the measurements")
    if subjects and row_id:
        subjects.introduce(draft)
        draft.propose("id", row_id.name, "different in every row")
    if patient:
        draft.propose("patient", patient.name, "by its name; a patient's stays stay on one side of a split")
    if start:
        draft.propose("start", start.name, "by its name; time zero")
    elif is_dated:
        draft.leave_open("start", "admitted", "the column with each subject's time zero")
    baseline = [column for column in rest if column.name not in unused]
    draft.comment("CONFIRM: one value for each subject. Keep only what is known at time zero.")
    draft.propose("baseline", [column.name for column in baseline])
    if subjects:
        for name, reason in unused.items():
            draft.comment(f"Not in `baseline`: `{name}`, since {reason}.")
    propose_codes(draft, baseline)

    draft.section("[outcome]")
    _draft_outcome(draft, outcome, end)
    draft.section("[prediction]")
    if first.variable is None:
        draft.propose(
            "at", "every visit", 'CONFIRM: a row seems to be a visit. Or one time, such as "48 hours"'
        )
    else:
        draft.leave_open("at", "48 hours", 'when to predict: a time after the start, or "every visit"')


def _find_subjects(tables: list[ProfiledTable]) -> ProfiledTable | None:
    """Of the tables with one row for each id, the one that has an outcome, or else the shortest."""
    if len(tables) == 1:
        return None
    candidates = [table for table in tables if find_row_id(table) and not _repeated_id(table)] or [
        table
        for table in tables
        if find_row_id(table) and table is min(tables, key=lambda one: one.rows.height)
    ]
    ranked = sorted(candidates, key=lambda table: (_find_outcome(table.columns) is None, table.rows.height))
    return next(iter(ranked), None)


def _repeated_id(table: ProfiledTable) -> ProfiledColumn | None:
    candidates = [column for column in table.columns if column.could_be_id and not column.is_unique]
    named = (
        rf"^{STAY}$",
        rf"(?=.*{STAY})(?=.*({ID}))",
        rf"^{PATIENT}$",
        rf"(?=.*{PATIENT})(?=.*({ID}))",
        r"^(\w+ ?)?id$",
    )
    return first_saying(candidates, *named)


def _shared_id(table: ProfiledTable, known: ProfiledColumn | None) -> ProfiledColumn | None:
    """The column that has the name of the subjects' column, or else is full of its values."""
    if known is None:
        return None
    candidates = [column for column in table.columns if column.could_be_id]
    same_name = [column for column in candidates if fold_name(column.name) == fold_name(known.name)]
    same_values = [
        column
        for column in candidates
        if column.distinct * 2 > known.distinct and column.text.drop_nulls().is_in(known.text.implode()).all()
    ]
    return next(iter(same_name + same_values), None)


def _roles(table: ProfiledTable, row_id: ProfiledColumn | None, patient: ProfiledColumn | None) -> _Series:
    key, subject = "id", _shared_id(table, row_id)
    if subject is None and (subject := _shared_id(table, patient)):
        key = "patient"
    leading = table.columns[0] if table.columns and table.columns[0].could_be_id else None
    subject = subject or _repeated_id(table) or leading
    constant = _constant_within(table, subject) if subject else []
    varying = table.others(subject, *constant)
    dates = [column for column in varying if column.is_date]
    time = first_saying(dates, _TIME, "") or first_saying((c for c in varying if c.is_number), _TIME)
    others = [column for column in varying if column is not time]
    value = first_saying(others, _VALUE) if len(others) <= 12 else None
    names = [column for column in others if column is not value and column.could_be_id]
    variable = first_saying(names, _VARIABLE) if value or len(others) == 1 else None
    if variable is None and value and len(others) == 2:
        variable = next((column for column in names if not column.is_number), None)
    return _Series(table, subject, key, time, variable, value if variable else None, constant)


def _constant_within(table: ProfiledTable, subject: ProfiledColumn) -> list[ProfiledColumn]:
    try:
        ids = table.rows.ids(subject.name)
    except InputError:
        ids = subject.text
    columns = table.others(subject)
    frame = pl.DataFrame({str(at): column.text for at, column in enumerate(columns)} | {"id": ids})
    most = frame.group_by("id").agg(pl.all().drop_nulls().n_unique()).max()
    subjects = ids.n_unique()
    # A test that is done once is constant too, but it is blank in most rows and has a time.
    return [
        column
        for at, column in enumerate(columns)
        if subjects < len(ids) and most[str(at)][0] == 1 and _is_stated_throughout(column, subject, ids)
    ]


def _is_stated_throughout(column: ProfiledColumn, subject: ProfiledColumn, ids: pl.Series) -> bool:
    stated = column.text.is_not_null()
    in_rows_of_those_stated = ids.is_in(ids.filter(stated).unique().implode())
    only_beside_the_id = subject.text.has_nulls() and not (stated & subject.text.is_null()).any()
    return only_beside_the_id or stated.sum() >= 0.9 * int(in_rows_of_those_stated.sum())


def _find_outcome(columns: list[ProfiledColumn]) -> ProfiledColumn | None:
    few = [c for c in columns if 2 <= c.distinct <= MOST_OUTCOME_VALUES and not c.is_date]
    few = [column for column in few if not column.says(r"marital|smok|insur|employ|time|\bdays?\b")]
    return first_saying(few, *_OUTCOME) or next((c for c in few if not c.is_number and c.levels(DEAD)), None)


def _is_time(column: ProfiledColumn, is_dated: bool) -> bool:
    return column.is_date if is_dated else column.is_number and column.distinct > 2


def _never_blank(
    end: ProfiledColumn | None, moments: list[ProfiledColumn], start: ProfiledColumn | None
) -> ProfiledColumn | None:
    """A date of death is blank for survivors, whose follow-up ends too."""
    complete = [c for c in moments if c is not start and c.text.null_count() * 4 < len(c.text)]
    return end if end in complete else first_saying(complete, FOLLOW_UP) or end


def _unfit_for_baseline(column: ProfiledColumn) -> str | None:
    if column.is_date:
        return "it is a date"
    if column.distinct <= 1 and column.text.null_count() in (0, len(column.text)):
        return "it is the same for everyone"
    if not column.is_number and column.distinct > _MOST_BASELINE_LEVELS:
        return f"it has {column.distinct:,} different values, like a name or free text"
    return None


def _draft_series(
    draft: Draft, series: _Series, outcome: ProfiledColumn | None, unused: dict[str, str] | None
) -> None:
    series.table.introduce(draft)
    if series.id:
        draft.propose(series.id_key, series.id.name, f"{series.id.distinct:,} different values, which repeat")
    else:
        draft.leave_open("id", "stay", "the column that says whose measurement a row is")
    if series.time:
        draft.propose("time", series.time.name, "it changes between the rows of one subject")
    else:
        draft.leave_open("time", "charted", "the column with each measurement's time")
    if series.variable:
        draft.propose("variable", series.variable.name, f"holds {listed(series.variable.levels(), 3)}")
        if series.value:
            draft.propose("value", series.value.name, "by its name")
        return
    varying = [column for column in series.varying if column is not outcome]
    excluded = {c.name: "its name suggests that it is known only later" for c in varying if c.says(LATE)}
    excluded |= {column.name: "it is a date" for column in varying if column.is_date}
    if unused is None:
        unused = {column.name: "it never changes within a subject" for column in series.constant}
    draft.comment("Every other column is a variable, except these:")
    draft.propose_each("exclude", excluded | unused)


def _draft_outcome(draft: Draft, outcome: ProfiledColumn | None, end: ProfiledColumn | None) -> None:
    if outcome is None:
        draft.leave_open("column", "status", "the column that says what happened; `query` can derive one")
        return
    draft.propose_outcome("column", outcome.name, describe_values(outcome))
    if outcome.is_flag:
        draft.comment("The event is 1, true or yes. If it is the other value, list that under `event`.")
    elif deaths := outcome.levels(DEAD):
        draft.propose_outcome("event", deaths, "these seem to mean death")
    else:
        draft.leave_open("event", outcome.levels()[-1:], "the values that mean the event")
    if end is None:
        draft.offer(
            "time", "last_seen", "when the event happened or follow-up ended, to leave out who had left"
        )
        return
    draft.propose_outcome("time", end.name, "it seems to say when the event happened or follow-up ended")
    draft.offer(
        "within", "30 days", "to predict the event within a horizon; then list every other value under:"
    )
    draft.offer("censored", ["lost"], "we stopped looking")
    draft.offer("no_event", ["went home"], "the event can no longer happen")
