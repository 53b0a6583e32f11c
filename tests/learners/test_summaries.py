"""Every summary statistic, against its definition in plain numpy."""

import numpy as np
import polars as pl
import pytest

import decursus as dc
from decursus.learners.summaries import STATISTICS, summarise


def or_nan(function, values):
    return function(values) if len(values) else np.nan


def definitions(values, times, now):
    """Of the records seen by `now`. A new statistic needs its line here."""
    ages = now - times
    history = max(now, ages[0])  # from the subject's start, or from an earlier first record
    recent, early, late = values[ages <= history / 2], values[ages > history / 2], values[ages <= history / 6]
    halves = np.array_split(np.sort(values), 2)[0], np.array_split(np.sort(values)[::-1], 2)[0]
    return {
        "count": len(values),
        "since_last": ages[-1],
        "since_first": ages[0],
        "last": values[-1],
        "first": values[0],
        "min": values.min(),
        "max": values.max(),
        "mean": values.mean(),
        "median": np.median(values),
        "sd": values.std(ddof=1) if len(values) > 1 else np.nan,
        "sum": values.sum(),
        "change": values[-1] - values[0],
        "slope": np.polyfit(times, values, 1)[0] if len(set(times)) > 1 else np.nan,
        "early_mean": or_nan(np.mean, early),
        "recent_mean": or_nan(np.mean, recent),
        "late_mean": or_nan(np.mean, late),
        "recent_min": or_nan(np.min, recent),
        "recent_max": or_nan(np.max, recent),
        # The middle record of each half, or the outer one of the middle two.
        "lower_quartile": np.quantile(halves[0], 0.5, method="lower"),
        "upper_quartile": np.quantile(halves[1], 0.5, method="higher"),
        "faded_mean": np.average(values, weights=(1 + 4 * ages / (history or 1)) ** -3.0),
        "roughness": or_nan(np.mean, np.abs(np.diff(values))),
        "recent_count": len(recent),
        "latest_change": values[-1] - values[-2] if len(values) > 1 else np.nan,
        "since_changed": ages[max(np.flatnonzero(np.diff(values)) + 1, default=0)],
        "trend": or_nan(np.mean, recent) - or_nan(np.mean, early),
    }


@pytest.fixture(scope="module")
def cohort():
    """Series of no record to dozens, with repeated values, shared times and records from before the start."""
    random = np.random.default_rng(0)
    records = [
        (
            subject,
            float(hour),
            name,
            float(random.integers(5, 12) if name == "score" else random.normal(9, 2)),
        )
        for subject in range(30)
        for name, most in (("pulse", 60), ("score", 9), ("lactate", 3))
        for hour in random.integers(-12 if subject % 3 == 0 else 0, 49, random.integers(most + 1))
    ]
    frame = pl.DataFrame(records, ["id", "hour", "test", "value"], orient="row")
    columns = {"id": "id", "time": "hour", "variable": "test", "value": "value"}
    return dc.Cohort.from_frames(frame, **columns, time_unit="hours", at="every visit")


def test_every_statistic_has_a_definition():
    assert set(definitions(np.ones(1), np.zeros(1), 1.0)) == set(STATISTICS)


def test_every_statistic_is_as_defined(cohort):
    rows = np.arange(0, len(cohort), 2)
    table, lengths = summarise(cohort, rows), set()
    for place, variable in np.ndindex(table.shape[:2]):
        now, subject = cohort.point_times[rows[place]], cohort.point_subjects[rows[place]]
        series = subject * len(cohort.variables) + variable
        records = np.arange(*cohort.offsets[series : series + 2])
        records = records[cohort.times[records] <= now]
        expected = dict.fromkeys(STATISTICS, np.nan) | {"count": 0}
        if len(records):
            expected = definitions(cohort.values[records].astype(float), cohort.times[records], now)
        found = dict(zip(STATISTICS, table[place, variable], strict=True))
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5, nan_ok=True)
        lengths.add(len(records))
    assert lengths >= set(range(12))
