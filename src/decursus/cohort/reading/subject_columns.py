"""Columns with one value a subject, which may be in the subjects' table or among the measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.columns.kinds import read_predictor
from decursus.columns.precision import TimesOfDay
from decursus.columns.scores import read_score
from decursus.errors import InputError, did_you_mean
from decursus.study.schema import Predictors, Subjects
from decursus.tables.lengths import SURE_CODE, learn_unknown_lengths
from decursus.tables.rows import Rows
from decursus.tables.text import blanked, fold_name, listed, shown

Role = Literal[
    "patient", "start", "outcome", "outcome time", "admitted", "died on", "death mark", "split", "split time",
    "baseline", "subgroup", "site", "profile", "score",
]  # fmt: skip
_SETTINGS: dict[Role, str] = {
    "patient": "`patient`",
    "start": "`start` under [subjects]",
    "outcome": "`column` under [outcome]",
    "outcome time": "`time` under [outcome]",
    "admitted": "`readmitted` under [outcome]",
    "died on": "`died_on` under [outcome]",
    "split": "`column` under [validation]",
    "split time": "`column` under [validation]",
    "baseline": "`baseline` under [subjects]",
    "subgroup": "`subgroups` under [validation]",
    "site": "`leave_out` under [validation]",
    "profile": "`profile` under [validation]",
    "score": "`scores` under [validation]",
}


class ColumnRequest(NamedTuple):
    """A column that the study names, before any table is searched for it."""

    role: Role
    column: str  # for the baseline, this may be a glob
    required: bool = True


@dataclass(eq=False)
class SubjectColumn:
    """Where such a column was found, and what has been read of it."""

    role: Role
    name: str  # as the header spells it
    table: str
    categorical: bool
    kept: bool  # whatever the leak check says
    varies: bool = False  # within a subject, among the measurements that a model is fitted on
    # From the subjects' table, its one column. From measurements, frames of id, value and first time.
    column_of_subjects: pl.Series | None = None
    noted: list[pl.DataFrame] = field(default_factory=list)
    times_of_day: TimesOfDay = field(default_factory=TimesOfDay)  # of a start
    spellings: dict[str, str] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return f"Column {shown(self.name)} of {self.table}"

    def read(self, rows: Rows, owners: Ints | None = None) -> pl.Series:
        """`owners` numbers the subject of each row, where one has several."""
        if self.role == "patient":
            return rows.patients(self.name, row_is_stay=owners is None)
        if self.role == "start":
            self.times_of_day.note(rows, self.name, starts := rows.times(self.name), owners)
            return starts
        if self.role == "outcome time" and owners is None:
            return _end_times(rows, self.name)
        if self.role in ("outcome time", "admitted", "died on", "split time"):
            return rows.times(self.name)
        if self.role == "score":
            return read_score(rows, self.name)
        if self.role in ("outcome", "site", "profile"):
            self.spellings |= rows.spellings(self.name)
        if self.role in ("outcome", "death mark", "split", "site", "profile"):
            return rows.categories(self.name)
        values = read_predictor(rows, self.name, self.categorical)
        if self.role in ("baseline", "subgroup") and values.dtype == pl.String:
            self.spellings |= rows.spellings(self.name)
        return values

    def note(self, rows: Rows, ids: pl.Series, owners: Ints, times: Floats) -> None:
        """Notes the values in some measurement rows. An undated row counts as the earliest."""
        seen = pl.DataFrame({"id": ids, "value": self.read(rows, owners), "time": np.fmax(times, -np.inf)})
        groups = seen.drop_nulls("value").group_by("id", "value", dated=pl.col("time").is_finite())
        self.noted.append(groups.agg(pl.col("time").min()))

    def _seen(self) -> pl.DataFrame:
        parts = [part for part in self.noted if part.height] or self.noted[:1]
        if getattr(last := parts[-1]["value"].dtype, "time_zone", None):  # later pieces may refine the zone
            parts = [part.cast({"value": last}) for part in parts]
        return pl.concat(parts)

    def has_several_values(self) -> bool:
        return bool(self.noted) and self._seen().unique(["id", "value"])["id"].is_duplicated().any()

    def by_subject(self, ids: Sequence[str], order: Ints | None) -> tuple[pl.Series, Floats | None]:
        """Each subject's value and, if it is from the measurements, the time of the row that gave it."""
        if self.column_of_subjects is not None:
            assert order is not None
            return self.column_of_subjects if len(order) == 1 else self.column_of_subjects.gather(order), None
        seen = self._seen().filter("dated") if self.varies else self._seen()
        seen = seen.sort("id", "time", "value").unique(["id", "value"], keep="first", maintain_order=True)
        first = seen["id"].is_first_distinct()
        if self.role not in ("baseline", "subgroup") and not first.all():
            subject = seen.filter(~first)["id"][0]
            values = seen.filter(pl.col("id") == subject)["value"].to_list()
            hint = ' To label each visit as it stands, predict at "every visit" with no outcome `time`.'
            raise InputError(
                f"{self.source} must have one value for each id, but {shown(subject)} has {listed(values)}. "
                f"Correct it.{hint if self.role == 'outcome' else ''}"
            )
        subjects = pl.DataFrame({"id": ids}, schema={"id": pl.String})
        found = subjects.join(seen.filter(first), on="id", how="left", maintain_order="left")
        return found["value"], found["time"].to_numpy()


class SubjectColumns:
    """Each wanted column is taken from the first table that has it."""

    def __init__(self, requests: Sequence[ColumnRequest], settings: Subjects) -> None:
        self.found: list[SubjectColumn] = []
        self._waiting = list(requests)
        self._settings = settings
        self._offered: dict[str, list[str]] = {}

    def request(self, more: Sequence[ColumnRequest]) -> None:
        self._waiting += more

    def claim(self, rows: Rows, table: Predictors) -> list[SubjectColumn]:
        self._offered[rows.name] = rows.columns
        categorical = rows.matching(self._settings.categorical + table.categorical)
        kept = rows.matching(self._settings.keep + table.keep)
        excluded = rows.matching(self._settings.exclude or ())
        claimed: dict[tuple[Role, str], SubjectColumn] = {}
        for request in list(self._waiting):
            if request.role == "score" and table is not self._settings:
                continue  # among measurements it is a variable, whose value changes
            if rows.has(request.column):
                columns = [rows.find(request.column)]
            else:
                columns = rows.matching([request.column]) if request.role == "baseline" else []
            if columns:
                self._waiting.remove(request)
            for column in columns:
                if request.role != "baseline" or column not in excluded:
                    claimed[request.role, column] = SubjectColumn(
                        request.role, column, rows.name, column in categorical, column in kept
                    )
        self.found += claimed.values()
        return list(claimed.values())

    def require_all(self) -> None:
        for request in self._waiting:
            if request.required:
                columns = self.offered
                hint = did_you_mean(request.column, columns) or f" The columns are {listed(columns, 30)}."
                raise InputError(
                    f"{_SETTINGS[request.role]} names {shown(request.column)}, which is not a column of "
                    f"{' or '.join(self._offered)}.{hint}"
                )

    @property
    def offered(self) -> list[str]:
        """The columns of every table that was searched."""
        return [column for table in self._offered.values() for column in table]

    def of(self, role: Role) -> list[SubjectColumn]:
        return sorted(
            (column for column in self.found if column.role == role), key=lambda one: fold_name(one.name)
        )


def _end_times(rows: Rows, name: str) -> pl.Series:
    """Plain numbers may hold a code for no time. A small or negative one could be real."""
    times, column = rows.times(name), rows.column(name)
    if not times.dtype.is_numeric() or column.known.durations:
        return times
    if not column.known.is_fitted:
        learn_unknown_lengths(column, smallest=SURE_CODE)
    return blanked(times, times.is_in(column.known.none_codes))
