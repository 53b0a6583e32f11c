"""From a cohort's raw records to a network's batch, scaling on the way so that no scaled copy is held."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.baseline_terms import BaselineTerms
from decursus.learners.sampling import pieces, read_only
from decursus.learners.scaling import SeriesScaler
from decursus.networks.batch import Batch, Shape
from decursus.networks.kernels import inputs_kernel
from decursus.networks.kernels.inputs_kernel import AT_ONCE, RICH_FEATURES, RICH_MARKS, WORKING_ROWS
from decursus.networks.kernels.simd import LANES, padded
from decursus.networks.kernels.workspace import zeros
from decursus.running.compiling import njit
from decursus.running.jobs import stop_if_cancelled

_PIECE = 20_000  # series
_MOST_KEPT_TERMS = 10_000_000


@njit(cache=True, nogil=True, vectorise=False, unroll=False)
def _count_seen(
    times: Floats, starts: Ints, owners: Ints, point_offsets: Ints, point_times: Floats, kept: Flags,
    firsts: Ints, offsets: Ints, seen: Ints, latest: Floats,
) -> None:  # fmt: skip
    variables, subjects = kept.shape
    for subject in range(subjects):
        points = range(point_offsets[subject], point_offsets[subject + 1])
        for variable in range(variables):
            series = owners[points.start] * variables + variable
            firsts[variable, subject] = first = starts[series]
            end = starts[series + 1] if kept[variable, subject] else first
            for point in range(points.stop - 1, points.start - 1, -1):
                while end > first and times[end - 1] > point_times[point]:
                    end -= 1
                seen[variable, point] = end - first
                if end > first and times[end - 1] > latest[point]:
                    latest[point] = times[end - 1]
    for variable in range(variables):
        for subject in range(subjects):
            series = variable * subjects + subject
            offsets[series + 1] = offsets[series] + seen[variable, point_offsets[subject + 1] - 1]


def _visible(
    cohort: Cohort, owners: Ints, point_times: Floats, kept: Flags | None
) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """Each series' start in the cohort; and a batch's `point_offsets`, `offsets`, `seen` and `latest`."""
    point_offsets = np.concatenate([[0], 1 + (owners[1:] != owners[:-1]).nonzero()[0], [len(owners)]])
    shape = variables, subjects = len(cohort.variables), len(point_offsets) - 1
    kept = np.ones(shape, bool) if kept is None else kept
    firsts, offsets = np.empty(shape, np.int64), np.zeros(variables * subjects + 1, np.int64)
    seen, latest = np.empty((variables, len(owners)), np.int64), np.full(len(owners), -np.inf)
    times, starts = read_only(cohort.times), read_only(cohort.offsets)
    _count_seen(times, starts, owners, point_offsets, point_times, kept, firsts, offsets, seen, latest)
    return firsts, point_offsets, offsets, seen, np.where(latest > -np.inf, latest, point_times)


def latest_records(cohort: Cohort, rows: Ints) -> Floats:
    """The time of the latest record that each row sees, or else its own."""
    return _visible(cohort, cohort.point_subjects[rows], cohort.point_times[rows], None)[-1]


def batch_rows(cohort: Cohort, rows: Ints) -> Iterator[Ints]:
    """The rows, in batches that keep memory bounded."""
    for piece in pieces(cohort, rows, _PIECE):
        stop_if_cancelled()
        yield piece


@dataclass(frozen=True)
class Batcher:
    """With one feature a record is its z-score. Otherwise it is its normal score, that score's high and low
    tails, its change, the gap before it and its time; and a series is also marked with the age, score,
    tails and change of its last record, and the time since its value last changed."""

    series: SeriesScaler
    baseline: BaselineTerms
    features: int
    marks: int
    _terms: Floats | None = None  # [subject, term], for one cohort

    @classmethod
    def fitted(cls, cohort: Cohort, rows: Ints, rich: bool) -> Self:
        series, baseline = SeriesScaler.fitted(cohort, rows, rich), BaselineTerms.fitted(cohort, rows, rich)
        return cls(series, baseline, RICH_FEATURES if rich else 1, RICH_MARKS if rich else 1)

    def for_reuse(self, cohort: Cohort) -> Self:
        """For this cohort alone, with its baseline encoded once where that takes little memory."""
        if len(cohort.ids) * self.baseline.width > _MOST_KEPT_TERMS:
            return self
        return replace(self, _terms=self.baseline.dense(cohort.baseline))

    def shape(self, hidden: int, heads: int, scores: int = 1) -> Shape:
        sizes = len(self.series.knots), self.features, self.baseline.width
        return Shape(*sizes, hidden, heads, self.marks, scores)

    @cached_property
    def _scales(self) -> inputs_kernel.Scales:
        at, scores = self.series.knots[:, 0], self.series.knots[:, 1]
        slopes = np.diff(scores) / np.maximum(np.diff(at), 1e-30)
        lines = np.stack([at[:, :-1], np.diff(at), slopes, scores[:, :-1]], -1, dtype=np.float32)
        return inputs_kernel.Scales(lines, self.series.gaps.astype(np.float32), self.series.hours.copy())

    def batch(
        self, cohort: Cohort, rows: Ints, moments: Floats | None = None, kept: Flags | None = None
    ) -> Batch:
        """These ascending rows, as at their own times or at `moments`.

        `kept[variable, subject]` hides whole series; subjects are those of the rows, in order.
        """
        owners, per_unit = cohort.point_subjects[rows], 1 / self.series.hours[0]
        point_times = cohort.point_times[rows] if moments is None else moments
        firsts, point_offsets, offsets, seen, latest = _visible(cohort, owners, point_times, kept)
        batch = Batch(
            inputs=np.empty((offsets[-1], self.features), np.float32),
            times=np.empty(offsets[-1]),
            offsets=offsets,
            point_offsets=point_offsets,
            point_times=point_times * per_unit,
            seen=seen,
            latest=latest * per_unit,
            baseline=self.baseline.dense(cohort.baseline[owners])
            if self._terms is None
            else self._terms[owners],
            marks=np.zeros((*seen.shape, self.marks), np.float32),
        )
        starts = offsets[:: batch.subjects]
        (room,) = zeros((WORKING_ROWS, LANES + padded(int((starts[1:] - starts[:-1]).max())) + AT_ONCE))
        records = inputs_kernel.Records(read_only(cohort.values), read_only(cohort.times), firsts)
        inputs_kernel.fill()(records, self._scales, batch, room)
        return batch

    def still_to_come(self, cohort: Cohort, rows: Ints, seen: Ints) -> tuple[Ints, Floats]:
        """[row, variable]: the count and mean score of a row's records after its first `seen`.

        Each row is another subject's.
        """
        firsts, _, _, in_all, _ = _visible(
            cohort, cohort.point_subjects[rows], cohort.point_times[rows], None
        )
        counts, means = in_all - seen, np.empty(seen.shape, np.float32)
        inputs_kernel.mean_scores()(
            read_only(cohort.values), firsts + seen, counts, self._scales.lines, means
        )
        return counts.T, means.T

    def in_pieces(self, logits_of: Callable[[Batch], Floats], cohort: Cohort, rows: Ints) -> Floats:
        logits = [logits_of(self.batch(cohort, piece)) for piece in batch_rows(cohort, rows)]
        return np.concatenate(logits, dtype=np.float64)
