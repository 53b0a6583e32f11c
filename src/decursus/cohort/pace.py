"""How often subjects are measured before a prediction, and whether new data covers that time."""

import numpy as np

from decursus.arrays import Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.vocabulary import Pace
from decursus.special import bdtr

PARTS = 4  # of the time from the start to the prediction
_SAMPLED_RECORDS, _FEWEST_SAMPLED = 200_000, 200
_CHANCE = 1e-5


def pace_of(cohort: Cohort, rows: Ints) -> Pace | None:
    """Up to the last of each subject's rows, which ascend. None if they see no record since the start."""
    if not cohort.variables:
        return None
    rows = rows[np.diff(cohort.point_subjects[rows], append=-1) != 0]
    most = max(_FEWEST_SAMPLED, _SAMPLED_RECORDS * len(cohort.ids) // max(len(cohort.values), 1))
    sample = cohort.take(rows[:: len(rows) // most + 1])
    subjects = sample.series_of_records() // len(sample.variables)
    order = np.lexsort((sample.times, subjects))
    order = order[sample.times[order] >= 0]
    subjects, times = subjects[order], sample.times[order]
    if not len(times) or not sample.point_times.all():
        return None
    parts = np.clip(np.ceil(PARTS * times / sample.point_times[subjects]) - 1, 0, PARTS - 1).astype(int)
    has_record = np.zeros((len(sample.ids), PARTS), bool)
    has_record[subjects, parts] = True
    has_record = has_record[has_record.any(1)]
    # Gaps are weighted by their length, or the minutes between the tests of one sample would be the usual.
    gaps = np.sort(np.diff(times)[np.diff(subjects) == 0])
    usual = gaps[np.searchsorted(gaps.cumsum(), 0.75 * gaps.sum())] if len(gaps) else 0
    return Pace(len(has_record), tuple(has_record.mean(0).tolist()), float(f"{usual:.3g}"))


def lost_parts(trained: Pace, new: Pace) -> list[int]:
    """The parts in which next to nobody has a record, beyond what chance or early discharge explains."""
    return [
        part
        for part, (then, now) in enumerate(zip(trained.covered, new.covered, strict=True))
        if now < then / 10 and bdtr(round(now * new.subjects), new.subjects, min(then, 0.9)) < _CHANCE
    ]
