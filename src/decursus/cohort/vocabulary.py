"""What a fitted model knows of its data: enough to read new data the same way."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from decursus.columns.drift import Distribution
from decursus.columns.names import YEARS_SINCE
from decursus.columns.precision import Precision
from decursus.tables.formats import Formats, only_modelled
from decursus.tables.parsing.dates import TimeKind


class Series(NamedTuple):
    """One of a cohort's variables."""

    name: str
    key: str  # the folded name of the variable that it is made from
    kind: Literal["number", "occurrence", "result", "indicator"]
    # A result is 1 whenever its variable has this text. An indicator is also 0 whenever it has another.
    text: str | None = None
    opposite: str | None = None  # where a variable has only two results: the one text that is 0
    repeats: bool = False  # whether equal records at one time are separate events, rather than copies


class BaselineColumn(NamedTuple):
    name: str
    kind: Literal["number", "category", "date"]
    levels: tuple[str, ...] | None  # the common ones, then `POOLED` if there are others

    @property
    def input_name(self) -> str:
        """A date is read as the years since it, which rise as the date falls."""
        return YEARS_SINCE + self.name if self.kind == "date" else self.name


@dataclass
class MeasurementFormat:
    """How one table of measurements is written."""

    cells: Formats = field(default_factory=dict)
    precision: Precision | None = None  # of its times, if they are dates
    only_days: bool = False  # its times have no time of day, and count as the end of their day


@dataclass
class StudyFormats:
    """How a study's tables are written. It is filled in as they are first read."""

    subjects: Formats = field(default_factory=dict)
    measurements: list[MeasurementFormat] = field(default_factory=list)  # in the study's order
    varying: list[str] = field(default_factory=list)  # folded baseline columns that change within a subject
    named_start: bool = False  # whether time counts from a `start`, rather than from the first measurement
    start_precision: Precision | None = None
    death_marks: list[str] | None = None  # for a readmission, the columns that say who died in the stay

    def for_tables(self, count: int) -> "StudyFormats":
        """A copy to read this many tables of measurements with. Another study may divide them differently."""
        copy = deepcopy(self)
        if count != len(self.measurements):
            alike = {(one.precision and one.precision.by_day, one.only_days) for one in self.measurements}
            first = self.measurements[0] if len(alike) == 1 else MeasurementFormat()
            copy.measurements = [deepcopy(first) for _ in range(count)]
        everywhere = {
            key: known for table in self.measurements for key, known in table.cells.items() if " " not in key
        }
        for table in copy.measurements:
            table.cells = everywhere | table.cells
        return copy

    @property
    def tables(self) -> list[Formats]:
        return [self.subjects, *(table.cells for table in self.measurements)]

    def of_model(self, variables: Collection[str]) -> "StudyFormats":
        """What a model of these folded variables keeps."""
        kept = [replace(table, cells=only_modelled(table.cells, variables)) for table in self.measurements]
        return replace(self, measurements=kept)


@dataclass(frozen=True)
class Pace:
    """How often subjects are measured between their start and their prediction."""

    subjects: int  # those looked at who have any record
    covered: tuple[float, ...]  # for each equal part of that time, the share of them with a record in it
    usual_gap: float  # hours between one record and the next


@dataclass(frozen=True)
class Vocabulary:
    series: tuple[Series, ...]
    baseline: tuple[BaselineColumn, ...]
    passed_over: tuple[str, ...]  # folded names that were met and not modelled, but for the rare ones
    times: TimeKind | None
    counts_visits: bool
    needs_start: bool
    formats: StudyFormats
    distributions: tuple[Distribution, ...]  # of the series, then the baseline columns, in training
    had_rare_names: bool = False
    pace: Pace | None = None  # unless predictions are made at visits

    @property
    def inputs(self) -> tuple[Series | BaselineColumn, ...]:
        return *self.series, *self.baseline

    def saved(self) -> dict[str, Any]:
        return _AS_JSON.dump_python(self, mode="json")

    @staticmethod
    def restored(saved: dict[str, Any]) -> "Vocabulary":
        return _AS_JSON.validate_python(saved)


_AS_JSON = TypeAdapter(Vocabulary)
