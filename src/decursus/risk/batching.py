"""From a cohort's raw records to a network's batch, scaling on the way so that no scaled copy is held."""

from typing import Any, NamedTuple, Self

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.compiling import njit
from decursus.networks.batch import Batch, Shape
from decursus.risk.records import read_only
from decursus.risk.scaling import KNOTS, BaselineScaler, SeriesScaler

RICH_FEATURES, RICH_MARKS = 6, 5
_index: Any = np.uintp  # unsigned, which spares numba's check for a negative index


@njit(cache=True, nogil=True)
def _count_seen(
    times: Floats, offsets: Ints, subjects: Ints, point_offsets: Ints, point_times: Floats, kept: Flags
) -> tuple[Ints, Floats]:
    variables = len(kept)
    seen, latest = np.zeros((variables, len(point_times)), np.int64), np.full(len(point_times), -np.inf)
    for position, subject in enumerate(subjects):
        for variable in range(variables):
            first, end = offsets[subject * variables + variable], offsets[subject * variables + variable + 1]
            if kept[variable, position] and first < end:
                for point in range(point_offsets[position], point_offsets[position + 1]):
                    count = end - first
                    if times[end - 1] > point_times[point]:
                        count = np.searchsorted(times[first:end], point_times[point], "right")
                    if count:
                        seen[variable, point] = count
                        latest[point] = max(latest[point], times[first + count - 1])
    return seen, latest


@njit(cache=True, nogil=True, error_model="numpy")
def _gather(
    values: Floats, times: Floats, firsts: Ints, offsets: Ints, scaler: SeriesScaler, inputs: Floats,
    scaled_times: Floats,
) -> None:  # fmt: skip
    per_unit, history = 1 / scaler.hours[0], scaler.hours[1]
    for variable in range(len(firsts)):
        at, scores, usual_gap = scaler.knots[variable, 0], scaler.knots[variable, 1], scaler.gaps[variable]
        slopes = np.zeros(KNOTS)
        for knot in range(KNOTS - 1):
            if at[knot + 1] > at[knot]:
                slopes[knot] = (scores[knot + 1] - scores[knot]) / (at[knot + 1] - at[knot])
        for position in range(firsts.shape[1]):
            series, score = variable * firsts.shape[1] + position, 0.0
            for step in range(offsets[series + 1] - offsets[series]):
                source, to = _index(firsts[variable, position] + step), _index(offsets[series] + step)
                value, time, knot = max(values[source], at[0]), times[source], _index(0)
                for half in (16, 8, 4, 2, 1):
                    knot += _index(half * (at[knot + _index(half)] <= value))
                previous, score = score, scores[knot] + (value - at[knot]) * slopes[knot]
                inputs[to, 0], scaled_times[to] = score, time * per_unit
                if inputs.shape[1] == RICH_FEATURES:
                    gap = time - times[source - _index(step > 0)]
                    inputs[to, 1] = max(score - 0.75, 0.0)
                    inputs[to, 2] = max(-score - 0.75, 0.0)
                    inputs[to, 3] = (score - previous) * (step > 0)
                    inputs[to, 4] = 2 * gap / (gap + usual_gap) - 1
                    inputs[to, 5] = 4 * time / (abs(time) + history) - 1


@njit(cache=True, nogil=True, error_model="numpy")
def _mark(batch: Batch, usual_gaps: Floats) -> None:
    marks, subjects = batch.marks, len(batch.point_offsets) - 1
    for variable in range(len(marks)):
        for subject in range(subjects):
            for point in range(batch.point_offsets[subject], batch.point_offsets[subject + 1]):
                if batch.seen[variable, point] == 0:
                    marks[variable, point, 0] = 1
                elif marks.shape[2] == RICH_MARKS:
                    last = batch.offsets[variable * subjects + subject] + batch.seen[variable, point] - 1
                    age = batch.point_times[point] - batch.times[last]
                    marks[variable, point, 1] = 2 * age / (age + usual_gaps[variable])
                    for feature in range(3):
                        marks[variable, point, 2 + feature] = batch.inputs[last, feature]


class Batcher(NamedTuple):
    """With one feature a record is its z-score. Otherwise it is its normal score, that score's high and low
    tails, its change, the gap before it and its time; and a series is also marked with the age, score and
    tails of its last record."""

    series: SeriesScaler
    baseline: BaselineScaler
    features: int

    @classmethod
    def fitted(cls, cohort: Cohort, rows: Ints, rich: bool) -> Self:
        scalers = SeriesScaler.fitted(cohort, rows, rich), BaselineScaler.fitted(cohort, rows, rich)
        return cls(*scalers, RICH_FEATURES if rich else 1)

    @property
    def marks(self) -> int:
        return RICH_MARKS if self.features == RICH_FEATURES else 1

    def shape(self, hidden: int, heads: int) -> Shape:
        sizes = len(self.series.knots), self.features, len(self.baseline.terms)
        return Shape(*sizes, hidden, heads, self.marks)

    def batch(
        self, cohort: Cohort, rows: Ints, moments: Floats | None = None, kept: Flags | None = None
    ) -> Batch:
        """These ascending rows, as at their own times or at `moments`.

        `kept[variable, subject]` hides whole series; subjects are those of the rows, in order.
        """
        owners = cohort.point_subjects[rows]
        point_times = cohort.point_times[rows] if moments is None else moments
        point_offsets = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
        subjects, variables = owners[point_offsets[:-1]], len(cohort.variables)
        kept = np.ones((variables, len(subjects)), bool) if kept is None else kept
        values, times, starts = map(read_only, (cohort.values, cohort.times, cohort.offsets))
        seen, latest = _count_seen(times, starts, subjects, point_offsets, point_times, kept)
        offsets = np.concatenate([[0], np.cumsum(seen[:, point_offsets[1:] - 1])])
        inputs, scaled_times = np.empty((offsets[-1], self.features), np.float32), np.empty(offsets[-1])
        firsts = starts[subjects * variables + np.arange(variables)[:, None]]
        _gather(values, times, firsts, offsets, self.series, inputs, scaled_times)
        per_unit = 1 / self.series.hours[0]
        latest = np.where(np.isfinite(latest), latest, point_times) * per_unit
        baseline = self.baseline.encode(cohort.baseline[owners])
        marks = np.zeros((*seen.shape, self.marks), np.float32)
        points = point_offsets, point_times * per_unit, seen, latest, baseline, marks
        batch = Batch(inputs, scaled_times, offsets, *points)
        _mark(batch, self.series.gaps * per_unit)
        return batch
