"""The roles of the columns in a table of measurements, and that table's part of a draft."""

from dataclasses import dataclass

import polars as pl

from decursus.columns.kinds import is_identifier
from decursus.columns.leaks.association import groups_by_value, variance_explained
from decursus.columns.names import BIRTH, ID, STAY, names_patient
from decursus.columns.outcomes import reads_as_death
from decursus.drafting.draft import Draft
from decursus.drafting.late import worded_late
from decursus.drafting.links import draft_join
from decursus.drafting.profiling import ProfiledColumn, ProfiledTable, first_saying, most_exact
from decursus.errors import InputError
from decursus.tables.text import PAIR_ENDINGS, fold_name, listed, pair_source

_TIME = r"time|date|offset|\b(charted|taken|when|t|days?|hours?|minutes?|weeks?|visit|iculos|data|dia)\b"
_REPORTED = r"store|revised|\b(result(ed)?|report(ed)?|verified|issued|released|available|entered)\b"
_VARIABLE = (
    r"(name|code|label|item ?id)\b|\b(variable|test|parameter|item|analyte|lab|measure\w*|concept|exame"
    r"|component|loinc|observation)\b"
)
_VALUE = r"value|result|\b(reading|valor|amount|\w*wert|ergebnis)\b"
_UNIT = r"unit|uom|einheit|range|\b(ref|low|high|flag)\b"
_SAMPLE = 20_000  # rows


@dataclass(frozen=True)
class MeasurementRoles:
    table: ProfiledTable
    id: ProfiledColumn | None
    id_key: str  # "id", or "patient" where the rows are tied to patients
    time: ProfiledColumn | None
    variable: ProfiledColumn | None
    value: ProfiledColumn | None
    constant: list[ProfiledColumn]  # the same in all of a subject's rows

    @property
    def varying(self) -> list[ProfiledColumn]:
        return self.table.others(self.id, self.time, self.variable, self.value, *self.constant)

    @property
    def has_visits(self) -> bool:
        """Whether a row holds all that was measured at one time."""
        if self.variable or not (self.id and self.time):
            return self.variable is None
        return _moments(self.id, self.time) * 2 > self.table.rows.height


def find_roles(
    table: ProfiledTable, stay: ProfiledColumn | None, patient: ProfiledColumn | None
) -> MeasurementRoles:
    """`stay` and `patient` are the columns of the subjects' table, if there is one."""
    key, subject, of_patient = "id", shared_id(table, stay), shared_id(table, patient)
    if of_patient and (subject is None or subject.text.has_nulls()):
        key, subject = "patient", of_patient
    leading = table.columns[0] if table.columns and table.columns[0].could_be_id else None
    subject = subject or repeated_id(table) or leading
    constant = _constant_within(table, subject) if subject else []
    varying = table.others(subject, *constant)
    time = _find_time(varying)
    others = [column for column in varying if column is not time and not column.is_date]
    is_stacked = bool(subject and time and _moments(subject, time) * 2 <= table.rows.height)
    return MeasurementRoles(table, subject, key, time, *_find_results(others, is_stacked), constant)


def repeated_id(table: ProfiledTable) -> ProfiledColumn | None:
    candidates = [column for column in table.columns if column.could_be_id and not column.is_unique]
    return (
        first_saying(candidates, rf"^({STAY})$")
        or first_saying((column for column in candidates if column.is_named_as_id), rf"(?!.*type)({STAY})")
        or next((column for column in candidates if names_patient(column.name)), None)
        or first_saying(candidates, r"^id$", r"^\w+ id$")
    )


def shared_id(table: ProfiledTable, known: ProfiledColumn | None) -> ProfiledColumn | None:
    """The column that has the name of the subjects' column, or else is full of its values."""
    if known is None:
        return None
    candidates = [column for column in table.columns if column.could_be_id]
    same_name = (column for column in candidates if fold_name(column.name) == fold_name(known.name))
    same_values = (
        column
        for column in candidates
        if column.distinct * 2 > known.distinct and column.text.drop_nulls().is_in(known.text.implode()).all()
    )
    return next(same_name, None) or next(same_values, None)


def draft_measurements(
    draft: Draft, roles: MeasurementRoles, outcome: ProfiledColumn | None, unused: dict[str, str] | None
) -> None:
    """`unused` are the subjects' columns in this table that are not in the baseline, if it holds them."""
    roles.table.introduce(draft)
    if roles.id:
        draft.propose(roles.id_key, roles.id.name, f"{roles.id.distinct:,} different values, which repeat")
    else:
        draft.leave_open("id", "stay", "the column that says whose measurement a row is")
    if roles.time is None:
        draft.leave_open("time", "charted", "the column with each measurement's time")
    elif roles.time.says(_REPORTED):
        draft.propose("time", roles.time.name, "by its name, when the result became known")
    else:
        draft.propose("time", roles.time.name, "it changes between the rows of one subject")
    if roles.variable:
        dictionary = next((join for join in roles.table.joins if join.own == roles.variable.name), None)
        if dictionary and dictionary.label and not roles.table.rows.has(dictionary.label):
            draft.propose("variable", dictionary.label, f"the dictionary's name for each `{dictionary.own}`")
        else:
            draft.propose("variable", roles.variable.name, f"holds {listed(roles.variable.levels(), 3)}")
        if roles.value:
            draft.propose("value", pair_source(roles.value.name), "it seems to hold the results")
        if dictionary:
            draft_join(draft, "measurements", dictionary, "a dictionary")
        return
    if not roles.has_visits:
        draft.leave_open("variable", "test", "many rows share a time; if each is one value, what names it")
        draft.leave_open("value", "result", "and the column that holds it")
        return
    varying = [column for column in roles.varying if column is not outcome]
    excluded = worded_late(varying) | {
        column.name: "it is a date" if column.is_date else "it looks like an identifier"
        for column in varying
        if column.is_date or (column.is_named_as_id and (column.says(STAY) or is_identifier(column.values)))
    }
    if unused is None:
        unused = {column.name: "it never changes within a subject" for column in roles.constant}
    draft.comment("Every other column is a variable, except these:")
    draft.propose_each("exclude", excluded | unused)


def _find_time(columns: list[ProfiledColumn]) -> ProfiledColumn | None:
    """A result can be used only once it is reported, which may be hours after its sample was taken."""
    columns = [one for one in columns if not one.says(BIRTH) and not reads_as_death(one.name)]
    dates = [column for column in columns if column.is_date]
    numbers = [one for one in columns if one.is_number and one.says(_TIME) and not one.is_named_as_id]
    mostly_filled = [one for one in dates or numbers if one.text.null_count() * 10 < len(one.text)]
    time = first_saying(mostly_filled, _REPORTED) or first_saying(dates or numbers, _TIME, "")
    return most_exact(time, dates)


def _find_results(
    columns: list[ProfiledColumn], is_stacked: bool
) -> tuple[ProfiledColumn | None, ProfiledColumn | None]:
    """The variable and the value, where a row holds one value. `is_stacked`: many rows share a time."""
    columns = [column for column in columns if column.distinct and not column.says(_UNIT)]
    # Where many results are pairs, such as `120/80`, their column was read as two.
    columns = [one for one in columns if not (one.says(_VALUE) and one.name.endswith(PAIR_ENDINGS[1]))]
    values = [one for one in columns if one.says(_VALUE) and not one.says(f"{_TIME}|{ID}")]
    most = max((_numbers(column).count() for column in values), default=0)
    value = first_saying((one for one in values if _numbers(one).count() >= 0.9 * most), "num", "")
    names = [
        one for one in columns if one not in values and one.could_be_id and not is_identifier(one.values)
    ]
    named = [column for column in names if column.says(_VARIABLE)]
    numbers = [column for column in columns if column.is_number and not column.is_named_as_id]
    if value is None and named and (len(columns) == 1 or (not numbers and named[0].distinct > 12)):
        return named[0], None  # a list of events
    if value and (len(columns) == 2 or (named and len(columns) <= 12)):
        candidates = named or [column for column in names if not column.is_number]
        return (_best_sorting(candidates, value, 0) or candidates[0], value) if candidates else (None, None)
    if value is None and is_stacked:
        value = max(numbers, key=lambda column: column.distinct, default=None)
    candidates = named or [column for column in names if is_stacked and column is not value]
    variable = _best_sorting(candidates, value, 0.5) if value else None
    return variable, value if variable else None


def _best_sorting(names: list[ProfiledColumn], value: ProfiledColumn, least: float) -> ProfiledColumn | None:
    """Each test has values of its own size, so its name explains them better than any other column does."""
    ranks = _numbers(value).head(_SAMPLE).rank()
    known = ranks.is_not_null()
    shares = [
        variance_explained(
            groups_by_value(one.text.head(_SAMPLE).filter(known)), ranks.drop_nulls().to_numpy()
        )
        for one in names
    ]
    enough = max(least, max(shares, default=0) - 0.02)
    return next((column for column, share in zip(names, shares, strict=True) if share >= enough), None)


def _numbers(column: ProfiledColumn) -> pl.Series:
    """A column of results may hold too many words to have been read as numbers."""
    return column.values if column.is_number else column.text.str.replace(",", ".").cast(float, strict=False)


def _moments(subject: ProfiledColumn, time: ProfiledColumn) -> int:
    return pl.DataFrame({"subject": subject.text.forward_fill(), "time": time.text}).n_unique()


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
