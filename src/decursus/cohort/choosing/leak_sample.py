"""Gathers what the leak check needs from a sample of training subjects, later records included."""

from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.points import Points
from decursus.cohort.reading.clock import HOUR
from decursus.cohort.reading.codes import Codes
from decursus.cohort.reading.records import Records, Spool, joined
from decursus.columns.leaks.findings import Finding
from decursus.columns.leaks.outcome import FEWEST_SUBJECTS
from decursus.columns.leaks.risk import ANY_DATES, RESTATES, FirstRecords, Truth, copies_labels, variable_leak
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.follow_up import EVENT, FollowUp

_SAMPLED_RECORDS = 150_000  # of each outcome
_NO_NUMBER = 0.123  # added to a text's code, so that it cannot equal a measured (float32) value


class Leaks(NamedTuple):
    findings: dict[int, Finding]  # by code
    common: set[int]  # those that enough patients have for a report to name them


def sample_training(
    records: Spool, points: Points, follow_up: FollowUp, training: Flags, records_each: float
) -> tuple[Truth, Records]:
    """Subjects evenly spaced among those with the event and those without, and their records by place."""
    count = len(training)
    events, ended = np.zeros(count, bool), np.full(count, np.nan)
    events[points.subjects[follow_up.cause == EVENT]] = True
    ended[points.subjects] = follow_up.exit
    most = int(np.clip(_SAMPLED_RECORDS / max(records_each, 1), 200, 2_000))
    weights = np.zeros(count)
    for group in (np.flatnonzero(training & events), np.flatnonzero(training & ~events)):
        taken = group[:: len(group) // most + 1]
        weights[taken] = len(group) / max(len(taken), 1)
    sampled = weights > 0
    subjects = np.flatnonzero(sampled)
    sample = joined(piece.take(np.flatnonzero(sampled[piece.owners])) for piece in records.pieces)
    sample = sample._replace(owners=(np.cumsum(sampled) - 1)[sample.owners], times=sample.times / HOUR)
    first, last = np.full((2, len(subjects)), np.nan)
    np.fmin.at(first, sample.owners, sample.times)
    np.fmax.at(last, sample.owners, sample.times)
    return Truth(subjects, events[subjects], weights[subjects], ended[subjects], first, last), sample


def label_copies(codes: Codes, sample: Records, truth: Truth, points: Points, labels: Floats) -> set[str]:
    """The keys of variables whose value at a visit is that visit's label under another name."""
    rows = np.flatnonzero(np.isin(points.subjects, truth.subjects) & ~np.isnan(labels))
    owners, events = np.searchsorted(truth.subjects, points.subjects[rows]), labels[rows] == 1
    visits = pl.DataFrame({"owners": owners, "times": points.times[rows] / HOUR}).with_row_index("visit")
    variables = pl.Series([code.key for code in codes.numbers]).gather(sample.codes)
    is_number = np.array([code.text is None for code in codes.numbers])[sample.codes]
    records = pl.DataFrame(sample._asdict()).with_columns(
        key=variables, result=np.where(is_number, sample.values, sample.codes + _NO_NUMBER)
    )
    at_visits = records.join(visits, on=["owners", "times"]).filter(pl.len().over("key") * 2 >= events.sum())
    copies = set()
    for (key,), own in at_visits.sort("result").group_by("key"):
        results = np.full(len(rows), np.nan)
        results[own["visit"].to_numpy()] = own["result"].to_numpy()
        if copies_labels(results, events, truth.weights[owners]):
            copies.add(key)
    return copies


def find_variable_leaks(
    codes: Codes, sample: Records, truth: Truth, patients: Ints, copies: set[str]
) -> Leaks:
    value, time = pl.col("values"), pl.col("times")
    firsts = (
        pl.DataFrame(sample._asdict())
        .group_by("codes", "owners")
        .agg(
            time.min(),
            first=value.filter(time == time.min()).min(),
            varies=value.min() < value.max(),
        )
        .sort("codes", "owners")
    )
    numbers, *columns = (column.to_numpy() for column in firsts)
    starts = np.searchsorted(numbers, np.arange(len(codes) + 1))

    def history(rows: Ints | slice) -> FirstRecords:
        return FirstRecords(*(column[rows] for column in columns))

    leaks: dict[int, Finding] = {}
    for key, texts in codes.by_variable().items():
        name = codes.names[key]
        if key in codes.kept:
            continue
        if key in codes.copies:
            leaks |= dict.fromkeys(texts.values(), codes.copies[key])
            continue
        if key in codes.dates:
            leaks |= dict.fromkeys(texts.values(), ANY_DATES)
            continue
        if key in copies:
            leaks |= dict.fromkeys(texts.values(), RESTATES)
            continue
        spans = {text: slice(starts[number], starts[number + 1]) for text, number in texts.items()}
        for text, rows in spans.items():
            if rows.stop - rows.start >= FEWEST_SUBJECTS and (
                finding := variable_leak(name, history(rows), text is not None, truth)
            ):
                leaks[texts[text]] = finding
        worded = [np.arange(rows.start, rows.stop) for text, rows in spans.items() if text]
        if len(worded) > 1 and len(together := np.concatenate(worded)) >= FEWEST_SUBJECTS:
            whole = history(together)._replace(values=numbers[together])
            one_result_each = len(np.unique(whole.subjects)) == len(together)
            if one_result_each and (finding := variable_leak(name, whole, True, truth)):
                leaks |= dict.fromkeys(texts.values(), finding)
    sampled = patients[truth.subjects[columns[0]]]
    common = {one for one in leaks if len(set(sampled[starts[one] : starts[one + 1]])) >= MIN_PATIENTS}
    return Leaks(leaks, common)
