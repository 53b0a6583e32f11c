"""Runs the checks of a risk study: which baseline columns and variables give its outcome away.

Predicting well is no sign of a leak: a last lab value may honestly do so. What counts is when a thing was
recorded, or that it is the outcome, or its time, under another name.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.columns.kinds import is_identifier
from decursus.columns.leaks.association import rank_correlation
from decursus.columns.leaks.findings import Cause, Finding
from decursus.columns.leaks.length import follows_time_left
from decursus.columns.leaks.outcome import restates, rules_out, share_one_outcome
from decursus.columns.leaks.wording import confirms_a_leak
from decursus.notices import warn
from decursus.tables.text import shown

_FEW_VALUES = 12  # numbers with no more values than this are compared as groups
_NEARLY_ALL = 0.9

RESTATES = Finding(Cause.OUTCOME, "It restates the outcome.")
DURATION = Finding(Cause.DURATION, "It follows the time left until the outcome, which is known only later.")
AT_THE_END = Finding(Cause.LATE, "It is recorded only as the stay or follow-up ends.")
LATE_DATES = Finding(Cause.LATE, "It holds dates after the prediction time.")
ANY_DATES = Finding(Cause.UNPLACED, "It holds dates, which may lie after the prediction.")
RULES_OUT = Finding(Cause.OUTCOME, "It rules the event out, and is worded as if known only later.")
IDENTIFIER = Finding(
    Cause.IDENTIFIER, "It is an identifier, with a different value for nearly every subject."
)


class Truth(NamedTuple):
    """A sample of training subjects. Times are hours from each one's start, and NaN if unknown."""

    subjects: Ints
    events: Flags
    weights: Floats  # how many training subjects each stands for
    ended: Floats
    first_record: Floats
    last_record: Floats


class FirstRecords(NamedTuple):
    """One variable, in the sampled subjects that have it."""

    subjects: Ints  # places in the sample
    times: Floats  # of the first record
    values: Floats  # of the first record
    varies: Flags


def date_leak(elapsed: Floats, first_prediction: Floats) -> Finding | None:
    late = int((elapsed > first_prediction).sum())
    return LATE_DATES if late * 100 > np.count_nonzero(~np.isnan(elapsed)) else None


def baseline_leak(column: pl.Series, values: Floats, truth: Truth) -> Finding | None:
    """For the sampled subjects: the column, and its numbers or the places of its levels, NaN if missing."""
    known, outcomes = ~np.isnan(values), (truth.events, truth.weights)
    is_category = column.dtype == pl.String
    is_grouped = is_category or len(np.unique(values[known])) <= _FEW_VALUES
    if restates(known, *outcomes) or (is_grouped and restates(values, *outcomes)):
        return RESTATES
    if _identifies(column):
        return IDENTIFIER
    if not is_category and follows_time_left(values, _ends(truth), truth.events):
        return DURATION
    if is_grouped and rules_out(values, *outcomes):
        if confirms_a_leak(column):
            return RULES_OUT
        # A low band of an honest score looks the same, and only the user can tell.
        warn(
            f"Nobody in one large group of {shown(column.name)} has the event. If that column is filled in "
            "later than the prediction time, take it out of the baseline."
        )
    return None


def variable_leak(name: str, history: FirstRecords, is_category: bool, truth: Truth) -> Finding | None:
    at, outcomes = history.subjects, (truth.events, truth.weights)
    values = np.full(len(truth.events), np.nan)
    values[at] = history.values
    is_grouped = is_category or len(np.unique(history.values)) <= _FEW_VALUES
    is_fixed = not history.varies.any()  # a fact written once, or copied onto every row
    ended = truth.ended[at]
    is_last = (history.times >= truth.last_record[at]) & (history.times > truth.first_record[at])
    # A code stamped with only the day of discharge comes up to a day before it.
    if ((history.times >= ended - 1) | (is_last & (history.times > ended - 24))).mean() >= _NEARLY_ALL:
        return AT_THE_END
    closes_record = (is_last & np.isnan(ended)).mean() >= _NEARLY_ALL
    if closes_record and (share_one_outcome(at, *outcomes) or (is_grouped and restates(values, *outcomes))):
        return AT_THE_END
    if restates(~np.isnan(values), *outcomes) or (is_fixed and is_grouped and restates(values, *outcomes)):
        return RESTATES
    if is_category:
        return None
    if follows_time_left(history.values, _ends(truth)[at] - history.times, truth.events[at]):
        return DURATION
    return IDENTIFIER if _identifies(pl.Series(name, history.values)) else None


def copies_labels(results: Floats, labels: Flags, weights: Floats) -> bool:
    """Whether a few results, one a visit, tell each visit's label."""
    return len(np.unique(results)) <= _FEW_VALUES and restates(results, labels, weights)


def _ends(truth: Truth) -> Floats:
    return truth.ended if not np.isnan(truth.ended).all() else truth.last_record


def _identifies(column: pl.Series) -> bool:
    """The subjects are in the order of their ids, so a second numbering of them shows by rising with it."""
    return is_identifier(column) or (column.dtype.is_numeric() and _rises(column.drop_nulls().to_numpy()))


def _rises(values: Floats) -> bool:
    if (values % 1).any() or len(np.unique(values)) < 0.7 * len(values):
        return False
    return abs(rank_correlation(values, np.arange(len(values), dtype=float))) >= 0.98
