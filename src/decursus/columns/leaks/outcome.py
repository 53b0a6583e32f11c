"""Columns that give away how a course ended."""

import numpy as np
import polars as pl

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.columns.leaks.association import FEWEST_ROWS, groups_by_value, variance_explained
from decursus.columns.leaks.findings import Cause, Finding

FEWEST_SUBJECTS = 5  # on which a finding may rest
_NEARLY_ALL = 0.97


def restates(groups: Array, has_event: Flags, weights: Floats) -> bool:
    """Whether some groups hold nine in ten of the events and next to nobody else."""
    sizes, events, others = _tallies(groups, has_event, weights)
    pure = (sizes >= 3) & (others * 49 <= events)
    if sizes[pure].sum() < FEWEST_SUBJECTS or np.count_nonzero(~has_event) < FEWEST_SUBJECTS:
        return False
    return bool(events[pure].sum() >= 0.9 * events.sum() and others[pure].sum() * 20 <= others.sum())


def rules_out(groups: Array, has_event: Flags, weights: Floats) -> bool:
    """Whether a group without events is far too large to be so by chance."""
    _, events, others = _tallies(groups, has_event, weights)
    share = (events + others) / weights.sum()
    return bool(((events == 0) & (share >= 0.25) & (share * has_event.sum() >= 25)).any())


def share_one_outcome(subjects: Ints, has_event: Flags, weights: Floats) -> bool:
    """Whether nearly all of these subjects end the same way, and too many for chance."""
    for outcome in (has_event, ~has_event):
        agreeing = np.average(outcome[subjects], weights=weights[subjects])
        if agreeing >= 0.95 and outcome.mean() ** outcome[subjects].sum() < 1e-3:
            return True
    return False


def tells_ending(column: pl.Series, died: Flags, ended: Flags) -> Finding | None:
    few_values = column.head(200).n_unique() <= 30 and column.n_unique() <= len(column) / 10
    groups = groups_by_value(column) if few_values else column.is_null().to_numpy().astype(np.int64)
    for ending, happened in (("died", died), ("left", ended)):
        if (rarer := min(happened.sum(), (~happened).sum())) >= 5 and len(happened) >= 2 * FEWEST_ROWS:
            sizes, cases = np.bincount(groups), np.bincount(groups, happened)
            if np.minimum(cases, sizes - cases).sum() <= (1 - _NEARLY_ALL) * rarer:
                return Finding(Cause.OUTCOME, f"It tells whether the patient {ending}.")
            # A cause of death may be blank for some deaths, but only the dead have one.
            if (
                happened is died
                and cases[cases >= _NEARLY_ALL * sizes].sum() >= max(FEWEST_ROWS, cases.sum() / 2)
                and rarer == cases.sum()
            ):
                return Finding(Cause.OUTCOME, "It has values that only patients who died have.")
    return None


def mostly_tells(column: pl.Series, happened: Flags) -> bool:
    """Whether a few values explain half of the variance of an outcome, as few things known beforehand do."""
    if min(happened.sum(), (~happened).sum()) < FEWEST_ROWS or column.n_unique() > min(30, len(column) / 20):
        return False
    return variance_explained(groups_by_value(column), happened) >= 0.5


def _tallies(groups: Array, events: Flags, weights: Floats) -> tuple[Array, Array, Array]:
    """For each group: its size in the sample, and how many with and without the event it stands for."""
    group = np.unique(groups, return_inverse=True)[1]
    return np.bincount(group), np.bincount(group, weights * events), np.bincount(group, weights * ~events)
