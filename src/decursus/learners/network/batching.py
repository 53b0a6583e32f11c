"""From a cohort's raw records to a network's batch, scaling on the way so that no scaled copy is held."""

from typing import NamedTuple, Self

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.baseline_terms import BaselineTerms
from decursus.learners.sampling import read_only
from decursus.learners.scaling import SeriesScaler, index, score_of
from decursus.networks.batch import Batch, Shape
from decursus.running.compiling import njit

RICH_FEATURES, RICH_MARKS = 6, 7


@njit(cache=True, nogil=True)
def _count_seen(
    times: Floats, starts: Ints, owners: Ints, point_offsets: Ints, point_times: Floats, kept: Flags,
    offsets: Ints, seen: Ints, latest: Floats,
) -> None:  # fmt: skip
    variables, subjects = kept.shape
    for subject in range(subjects):
        points = range(point_offsets[subject], point_offsets[subject + 1])
        for variable in range(variables):
            series = owners[points.start] * variables + variable
            first, end = starts[series], starts[series + 1]
            if kept[variable, subject] and first < end:
                for point in points:
                    count = end - first
                    if times[end - 1] > point_times[point]:
                        count = np.searchsorted(times[first:end], point_times[point], "right")
                    if count:
                        seen[variable, point] = offsets[variable * subjects + subject + 1] = count
                        latest[point] = max(latest[point], times[first + count - 1])
    for series in range(variables * subjects):
        offsets[series + 1] += offsets[series]


@njit(cache=True, nogil=True, error_model="numpy")
def _fill(
    values: Floats, times: Floats, starts: Ints, owners: Ints, scaler: SeriesScaler, batch: Batch
) -> None:
    """Writes the batch's inputs, times and marks."""
    inputs, marks, offsets, per_unit = batch.inputs, batch.marks, batch.offsets, 1 / scaler.hours[0]
    variables, subjects, history = len(marks), len(batch.point_offsets) - 1, scaler.hours[1]
    for variable in range(variables):
        knots, usual_gap = scaler.knots[variable], scaler.gaps[variable]
        for subject in range(subjects):
            points = range(batch.point_offsets[subject], batch.point_offsets[subject + 1])
            series, score = variable * subjects + subject, 0.0
            first = starts[owners[points.start] * variables + variable]
            for step in range(offsets[series + 1] - offsets[series]):
                source, to = index(first + step), index(offsets[series] + step)
                previous, score, time = score, score_of(values[source], knots), times[source]
                inputs[to, 0], batch.times[to] = score, time * per_unit
                if inputs.shape[1] == RICH_FEATURES:
                    gap = time - times[source - index(step > 0)]
                    inputs[to, 1] = max(score - 0.75, 0.0)
                    inputs[to, 2] = max(-score - 0.75, 0.0)
                    inputs[to, 3] = (score - previous) * (step > 0)
                    inputs[to, 4] = 2 * gap / (gap + usual_gap) - 1
                    inputs[to, 5] = 4 * time / (abs(time) + history) - 1
            changed = read = 0
            for point in points:
                count = batch.seen[variable, point]
                if count == 0:
                    marks[variable, point, 0] = 1
                elif marks.shape[2] > 1:
                    for step in range(read + 1, count):
                        changed = step if values[first + step] != values[first + step - 1] else changed
                    last, read = offsets[series] + count - 1, count - 1
                    age = batch.point_times[point] - batch.times[last]
                    unchanged = batch.point_times[point] - batch.times[offsets[series] + changed]
                    own = (
                        2 * age / (age + usual_gap * per_unit),
                        inputs[last, 0] + 0.0,
                        inputs[last, 1] + 0.0,
                        inputs[last, 2] + 0.0,
                        inputs[last, 3] + 0.0,
                        2 * unchanged / (unchanged + usual_gap * per_unit),
                    )
                    for mark in range(1, marks.shape[2]):
                        marks[variable, point, mark] = own[mark - 1]


class Batcher(NamedTuple):
    """With one feature a record is its z-score. Otherwise it is its normal score, that score's high and low
    tails, its change, the gap before it and its time; and a series is also marked with the age, score,
    tails and change of its last record, and the time since its value last changed."""

    series: SeriesScaler
    baseline: BaselineTerms
    features: int
    marks: int

    @classmethod
    def fitted(cls, cohort: Cohort, rows: Ints, rich: bool) -> Self:
        scalers = SeriesScaler.fitted(cohort, rows, rich), BaselineTerms.fitted(cohort, rows, rich)
        return cls(*scalers, *((RICH_FEATURES, RICH_MARKS) if rich else (1, 1)))

    def shape(self, hidden: int, heads: int, scores: int = 1) -> Shape:
        sizes = len(self.series.knots), self.features, self.baseline.width
        return Shape(*sizes, hidden, heads, self.marks, scores)

    def batch(
        self, cohort: Cohort, rows: Ints, moments: Floats | None = None, kept: Flags | None = None
    ) -> Batch:
        """These ascending rows, as at their own times or at `moments`.

        `kept[variable, subject]` hides whole series; subjects are those of the rows, in order.
        """
        owners = cohort.point_subjects[rows]
        point_times = cohort.point_times[rows] if moments is None else moments
        point_offsets = np.concatenate([[0], 1 + (owners[1:] != owners[:-1]).nonzero()[0], [len(rows)]])
        variables, subjects = len(cohort.variables), len(point_offsets) - 1
        kept = np.ones((variables, subjects), bool) if kept is None else kept
        values, times, starts = map(read_only, (cohort.values, cohort.times, cohort.offsets))
        offsets = np.zeros(variables * subjects + 1, np.int64)
        seen, latest = np.zeros((variables, len(rows)), np.int64), np.full(len(rows), -np.inf)
        _count_seen(times, starts, owners, point_offsets, point_times, kept, offsets, seen, latest)
        per_unit = 1 / self.series.hours[0]
        batch = Batch(
            inputs=np.empty((offsets[-1], self.features), np.float32),
            times=np.empty(offsets[-1]),
            offsets=offsets,
            point_offsets=point_offsets,
            point_times=point_times * per_unit,
            seen=seen,
            latest=np.where(np.isfinite(latest), latest, point_times) * per_unit,
            baseline=self.baseline.dense(cohort.baseline[owners]),
            marks=np.zeros((*seen.shape, self.marks), np.float32),
        )
        _fill(values, times, starts, owners, self.series, batch)
        return batch
