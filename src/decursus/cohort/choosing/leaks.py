"""Baseline columns and variables that give a risk outcome away.

Predicting well is no sign of a leak: a last lab value may honestly do so. What counts is when a thing was
recorded, or that it is the outcome, or its time, under another name.
"""

import re
from typing import NamedTuple

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.notices import warn
from decursus.tables.text import shown

FEWEST = 5  # subjects on which a finding may rest
_MOST_CODES = 12  # a column of numbers with no more values than this may be a code
_NEARLY_ALL = 0.9
_ID_NAME = re.compile(r"(^|[^a-z])(id|mrn|ssn|nhs|cpf|key|index|row|uuid)($|[^a-z])|[a-z]I[dD]$", re.ASCII)

RESTATES = "it restates the outcome"
DURATION = "it follows the time left until the outcome, which is known only later"
AT_THE_END = "it is recorded only as the stay or follow-up ends"
IDENTIFIER = "it is an identifier, with a different value for nearly every subject"


class Truth(NamedTuple):
    """A sample of training subjects. Times are hours from each one's start, and NaN if unknown."""

    subjects: Ints
    events: Flags
    weights: Floats  # how many training subjects each stands for
    ended: Floats
    first_record: Floats
    last_record: Floats


class History(NamedTuple):
    """One variable, in the sampled subjects that have it."""

    subjects: Ints  # places in the sample
    times: Floats  # of the first record
    values: Floats  # of the first record
    varies: Flags


def date_leak(elapsed: Floats, first_prediction: Floats) -> str | None:
    late = int((elapsed > first_prediction).sum())
    if late * 100 > np.count_nonzero(~np.isnan(elapsed)):
        return "it holds dates after the prediction time"
    return None


def baseline_leak(name: str, values: Floats, is_category: bool, truth: Truth) -> str | None:
    """`values` are numbers or the places of levels, NaN where missing, for the sampled subjects."""
    known, outcomes = ~np.isnan(values), (truth.events, truth.weights)
    is_coded = is_category or len(np.unique(values[known])) <= _MOST_CODES
    if _restates(known, *outcomes) or (is_coded and _restates(values, *outcomes)):
        return RESTATES
    if _identifies(name, values[known], is_category):
        return IDENTIFIER
    if not is_category and _follows(values, _ends(truth), truth.events):
        return DURATION
    if is_coded and _rules_out(values, truth):
        warn(
            f"Nobody in one large group of {shown(name)} has the event. If that column is filled in later "
            "than the prediction time, take it out of the baseline."
        )
    return None


def variable_leak(name: str, history: History, is_category: bool, truth: Truth) -> str | None:
    at, outcomes = history.subjects, (truth.events, truth.weights)
    values = np.full(len(truth.events), np.nan)
    values[at] = history.values
    is_coded = is_category or len(np.unique(history.values)) <= _MOST_CODES
    is_fixed = not history.varies.any()  # a fact written once, or copied onto every row
    ended = truth.ended[at]
    is_last = (history.times >= truth.last_record[at]) & (history.times > truth.first_record[at])
    # A code stamped with only the day of discharge comes up to a day before it.
    if ((history.times >= ended - 1) | (is_last & (history.times > ended - 24))).mean() >= _NEARLY_ALL:
        return AT_THE_END
    closes_record = (is_last & np.isnan(ended)).mean() >= _NEARLY_ALL
    if closes_record and (_share_one_outcome(at, truth) or (is_coded and _restates(values, *outcomes))):
        return AT_THE_END
    if _restates(~np.isnan(values), *outcomes) or (is_fixed and is_coded and _restates(values, *outcomes)):
        return RESTATES
    if is_category:
        return None
    if _follows(history.values, _ends(truth)[at] - history.times, truth.events[at]):
        return DURATION
    return IDENTIFIER if _identifies(name, history.values, False) else None


def copies_labels(results: Floats, labels: Flags, weights: Floats) -> bool:
    """Whether a few results, one a visit, tell each visit's label."""
    return len(np.unique(results)) <= _MOST_CODES and _restates(results, labels, weights)


def _ends(truth: Truth) -> Floats:
    return truth.ended if not np.isnan(truth.ended).all() else truth.last_record


def _tallies(groups: Array, events: Flags, weights: Floats) -> tuple[Array, Array, Array]:
    """For each group: its size in the sample, and how many with and without the event it stands for."""
    group = np.unique(groups, return_inverse=True)[1]
    return np.bincount(group), np.bincount(group, weights * events), np.bincount(group, weights * ~events)


def _restates(groups: Array, has_event: Flags, weights: Floats) -> bool:
    """Whether some groups hold nearly all the events and next to nobody else."""
    sizes, events, others = _tallies(groups, has_event, weights)
    pure = (sizes >= 3) & (others * 49 <= events)
    if sizes[pure].sum() < FEWEST or np.count_nonzero(~has_event) < FEWEST:
        return False
    return bool(events[pure].sum() >= _NEARLY_ALL * events.sum() and others[pure].sum() * 20 <= others.sum())


def _rules_out(groups: Array, truth: Truth) -> bool:
    """Whether a group without events is far too large to be so by chance."""
    _, events, others = _tallies(groups, truth.events, truth.weights)
    share = (events + others) / truth.weights.sum()
    return bool(((events == 0) & (share >= 0.25) & (share * truth.events.sum() >= 25)).any())


def _share_one_outcome(at: Ints, truth: Truth) -> bool:
    for outcome in (truth.events, ~truth.events):
        agreeing = np.average(outcome[at], weights=truth.weights[at])
        if agreeing >= 0.95 and outcome.mean() ** outcome[at].sum() < 1e-3:
            return True
    return False


def _follows(values: Floats, remaining: Floats, events: Flags) -> bool:
    """Whether the values rise in step with the time remaining, in everyone or in those with the event."""
    known = ~np.isnan(values) & ~np.isnan(remaining)
    return any(
        rows.sum() >= 20 and _rank_correlation(values[rows], remaining[rows]) >= 0.95
        for rows in (known, known & events)
    )


def _rank_correlation(first: Floats, second: Floats) -> float:
    centred = []
    for values in (first, second):
        _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2)[place]
        centred.append(ranks - ranks.mean())
    spread = np.linalg.norm(centred[0]) * np.linalg.norm(centred[1])
    return float(centred[0] @ centred[1] / spread) if spread else 0.0


def _identifies(name: str, values: Floats, is_category: bool) -> bool:
    """Whole numbers that hardly repeat may be an age in days, so they need a second sign."""
    if len(values) < 30 or len(np.unique(values)) < 0.7 * len(values):
        return False
    if is_category:
        return True
    if (values != np.rint(values)).any():
        return False
    is_serial = values.min() >= 1e6 and len(np.unique(np.floor(np.log10(values)))) == 1
    in_id_order = abs(_rank_correlation(values, np.arange(len(values), dtype=float))) >= 0.98
    never_repeats = len(np.unique(values)) == len(values) and len(values) ** 2 > 40 * np.ptp(values)
    return bool(
        is_serial or in_id_order or never_repeats or _ID_NAME.search(name) or _ID_NAME.search(name.lower())
    )
