"""The lines that a card could have: yes-or-no conditions that can be checked by eye."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.encoding.diagnoses import prefixes
from decursus.encoding.rounding import round_step, rounded_down
from decursus.evaluation.privacy import MIN_PATIENTS, POOLED, count_patients, shared_range
from decursus.learners.summaries import STATISTICS, summarise

SUMMARIES = {"latest": "last", "lowest": "min", "highest": "max"}
_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)  # cut-offs lie between these


class Condition(NamedTuple):
    place: int  # among the columns of `readings`
    test: Literal["at least", "below", "among", "recorded", "not recorded"]
    values: Sequence[float] = ()  # the cut-off, or the places of a category's levels

    def holds(self, table: Floats) -> Flags:
        """A missing value meets no condition but `not recorded`."""
        column = table[:, self.place]
        if self.test in ("recorded", "not recorded"):
            return np.isnan(column) == (self.test == "not recorded")
        if self.test == "among":
            return np.isin(column, self.values)
        cut = np.float32(self.values[0])  # as records are kept, so that 0.7 is at least 0.7
        return column >= cut if self.test == "at least" else column < cut


def readings(cohort: Cohort, rows: Ints) -> Floats:
    """[row, each variable's `SUMMARIES` and then the baseline columns]"""
    wanted = np.array([STATISTICS.index(name) for name in SUMMARIES.values()])
    summaries = summarise(cohort, rows, wanted)
    baseline = cohort.baseline[cohort.point_subjects[rows]]
    return np.asfortranarray(
        np.concatenate([summaries.reshape(len(rows), -1), baseline], 1, dtype=np.float32)
    )


def candidates(cohort: Cohort, table: Floats, patients: Ints) -> list[Condition]:
    """Those that enough patients meet, and enough do not. `table` holds their `readings`."""
    first_baseline, found = len(SUMMARIES) * len(cohort.variables), list[Condition]()
    for place, column in enumerate(table.T):
        if place >= first_baseline and (levels := cohort.baseline_levels[place - first_baseline]) is not None:
            found += _on_levels(place, column, levels)
            continue
        found += _on_numbers(place, column, patients)
        if place >= first_baseline or place % len(SUMMARIES) == 0:
            found.append(Condition(place, "recorded" if np.isnan(column).mean() > 0.5 else "not recorded"))
    surely_enough = MIN_PATIENTS * int(np.unique(patients, return_counts=True)[1].max())
    return [one for one in found if _divides(one.holds(table), patients, surely_enough)]


def _divides(holds: Flags, patients: Ints, surely_enough: int) -> bool:
    """So many rows hold enough patients whoever they are, which spares counting them."""
    return all(
        np.count_nonzero(side) >= surely_enough or count_patients(patients[side]) >= MIN_PATIENTS
        for side in (holds, ~holds)
    )


def _on_numbers(place: int, column: Floats, patients: Ints) -> Iterator[Condition]:
    """Each cut-off picks its rarer side, so a value that was not measured scores as the median does."""
    known = ~np.isnan(column)
    values, patients = column[known], patients[known]
    if count_patients(patients) < 2 * MIN_PATIENTS:
        return
    ends = shared_range(values, patients)
    marks = np.append(np.quantile(values, _SHARES, method="lower").clip(*ends), ends)
    for low, high in pairwise(sorted({float(f"{mark:.6g}") for mark in marks})):
        cut = _roundest(low, high)
        yield Condition(place, "at least" if (values >= np.float32(cut)).mean() <= 0.5 else "below", [cut])


def _roundest(low: float, high: float) -> float:
    """Above `low`, and not above `high`.

    >>> _roundest(57.3, 63.1), _roundest(7.31, 7.36), _roundest(0, 1)
    (60.0, 7.35, 1.0)
    """
    cuts = (rounded_down(high, round_step(times * (high - low))) for times in (100, 10, 5, 2, 1))
    return next((cut for cut in cuts if cut > low), high)


def _on_levels(place: int, column: Floats, levels: Sequence[str]) -> Iterator[Condition]:
    offered = [at for at, level in enumerate(levels) if level != POOLED]
    if len(levels) == len(offered) == 2:  # the rarer says it all
        offered = [min(offered, key=lambda at: np.sum(column == at))]
    for at in offered:
        # A group of diagnoses such as F20* holds only the rare codes. On a card it must mean all of them.
        within = [
            other for other, level in enumerate(levels) if levels[at] in prefixes(level) and other != at
        ]
        yield Condition(place, "among", [at, *within])
