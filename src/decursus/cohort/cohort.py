"""The flat, unscaled arrays that every risk model reads."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.follow_up import FollowUp

if TYPE_CHECKING:
    from decursus.cohort.vocabulary import Vocabulary

Levels = tuple[str, ...] | None


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Subjects (stays or patients), their measurements, and the points at which they are predicted.

    A subset is an index of points, called `rows` wherever a model takes one. Times are hours from the
    subject's start. A point sees the records of its subject up to and including its time.
    """

    variables: tuple[str, ...]
    values: Floats  # float32 [record], finite; ordered by subject, variable and time
    times: Floats  # float64 [record]
    offsets: Ints  # int64 [subject * variable + 1]: where each series starts

    ids: Array  # text [subject]
    patients: Ints  # int64 [subject]: subjects with one number are never split apart
    baseline_names: tuple[str, ...]
    baseline_levels: tuple[Levels, ...]  # None for a number
    baseline: Floats  # float64 [subject, column]: a number or the index of a level; NaN if missing

    point_subjects: Ints  # int64 [point]; ordered by subject and time
    follow_up: FollowUp  # [point]: from the time of the prediction to the end of the subject's course
    horizons: tuple[float, ...] = (np.inf,)  # hours ahead; infinite for the event at any time

    vocabulary: "Vocabulary | None" = None  # how it was read, for reading other data alike
    # By baseline column: how the table in hand mostly writes each level, which is compared in lower case
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.point_subjects)

    def __repr__(self) -> str:
        return (
            f"Cohort({len(self):,} predictions, {len(self.labelled):,} labelled, "
            f"{np.nansum(self.labels):,.0f} positive; {len(self.ids):,} subjects, {len(self.variables)} "
            f"variables, {len(self.values):,} records)"
        )

    @property
    def point_times(self) -> Floats:
        return self.follow_up.entry

    @cached_property
    def labels(self) -> Floats:
        """float32 [point]: 1 for the event within the first horizon, 0 for none, NaN if that was not seen."""
        return self.follow_up.labels(self.horizons[0])

    @property
    def followed(self) -> Ints:
        """The rows that were followed for any time, even if they were censored before the horizon."""
        return np.flatnonzero(self.follow_up.is_followed)

    def with_labels(self, labels: Floats) -> Self:
        """A copy whose outcome is just these: 1, 0 or NaN for each row."""
        return replace(self, follow_up=FollowUp.of_labels(self.point_times, labels), horizons=(np.inf,))

    @property
    def labelled(self) -> Ints:
        """The rows that have a label."""
        return np.flatnonzero(~np.isnan(self.labels))

    def patients_of(self, rows: Ints) -> Ints:
        return self.patients[self.point_subjects[rows]]

    def series_of_records(self) -> Ints:
        """For each record, `subject * len(variables) + variable`."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def take(self, rows: Ints) -> Self:
        """A copy that holds only these rows, which must ascend, and their subjects."""
        subjects, point_subjects = np.unique(self.point_subjects[rows], return_inverse=True)
        width = len(self.variables)
        return replace(
            self.with_series((subjects[:, None] * width + np.arange(width)).ravel()),
            ids=self.ids[subjects],
            patients=self.patients[subjects],
            baseline=self.baseline[subjects],
            point_subjects=point_subjects,
            follow_up=self.follow_up.take(rows),
        )

    def with_series(self, series: Ints) -> Self:
        """A copy with only these series, -1 being an empty one. The caller makes the other fields agree."""
        starts = self.offsets[series]
        lengths = np.where(series < 0, 0, self.offsets[series + 1] - starts)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        records = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return replace(self, values=self.values[records], times=self.times[records], offsets=offsets)

    def withhold(self, records: Flags) -> Self:
        """A copy in which these records were never taken."""
        kept_before = np.concatenate([[0], np.cumsum(~records)])
        return replace(
            self, values=self.values[~records], times=self.times[~records], offsets=kept_before[self.offsets]
        )
