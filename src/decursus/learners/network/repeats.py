"""An explanation asks about one patient many times, with one series changed. ConCare reads the rest once."""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.network.batching import latest_records


class Repeats(NamedTuple):
    is_new: Flags  # [variable, row]: whether its series differs from that of the row before
    latest: Floats  # [row]: the time of the latest record that it sees, which a repeat may hold

    @property
    def sources(self) -> Ints:
        """[variable, row]: the row that has the first copy of its series."""
        return np.maximum.accumulate(self.is_new * np.arange(self.is_new.shape[1]), 1)


def find_repeats(cohort: Cohort, rows: Ints) -> Repeats | None:
    """None unless the rows are consecutive subjects, some with the id of the one before."""
    subjects, width = cohort.point_subjects[rows], len(cohort.variables)
    if not width or len(rows) < 2 or (np.diff(subjects) != 1).any():
        return None
    ids = cohort.ids[subjects]
    if not (is_again := ids[1:] == ids[:-1]).any():
        return None
    latest, offsets = latest_records(cohort, rows), cohort.offsets[subjects[0] * width :]
    is_again &= (np.diff(latest) == 0) & (np.diff(cohort.point_times[rows]) == 0)
    lengths = np.diff(offsets[: len(rows) * width + 1])
    alike = np.flatnonzero(is_again.repeat(width) & (lengths[width:] == lengths[:-width]))
    now, before = (cohort.with_series(subjects[0] * width + alike + step) for step in (width, 0))
    differing = np.flatnonzero((now.values != before.values) | (now.times != before.times))
    is_new = np.ones(len(lengths), bool)
    is_new[width + np.delete(alike, np.searchsorted(now.offsets, differing, "right") - 1)] = False
    return Repeats(is_new.reshape(len(rows), width).T.copy(), latest)
