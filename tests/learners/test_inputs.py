"""Summaries and batches, against the same figures from numpy."""

import numpy as np
import pytest

import decursus as dc
from decursus.follow_up import FollowUp
from decursus.learners.network.batching import Batcher
from decursus.learners.scaling import knots_for, summary_scales
from decursus.learners.summaries import STATISTICS, summarise
from decursus.simulate.measurements import hospital


@pytest.fixture(scope="module")
def cohort():
    return dc.Cohort.from_study(hospital(100, seed=2).study(prediction={"at": "every visit"}))


def seen_by(cohort, row, variable):
    series = cohort.point_subjects[row] * len(cohort.variables) + variable
    records = np.arange(*cohort.offsets[series : series + 2])
    records = records[cohort.times[records] <= cohort.point_times[row]]
    return cohort.values[records].astype(float), cohort.times[records]


def test_summaries(cohort):
    rows = np.arange(0, 600, 7)
    table = summarise(cohort, rows)
    for position, variable in np.ndindex(table.shape[:2]):
        values, times = seen_by(cohort, rows[position], variable)
        found, now = (
            dict(zip(STATISTICS, table[position, variable], strict=True)),
            cohort.point_times[rows[position]],
        )
        expected = {"count": len(values), "last": np.nan, "mean": np.nan}
        if len(values):
            expected |= {
                "last": values[-1],
                "first": values[0],
                "since_last": now - times[-1],
                "sum": values.sum(),
            }
            expected |= {name: getattr(np, name)(values) for name in ("min", "max", "mean", "median")}
        if len(set(times)) > 1:
            expected |= {"sd": values.std(ddof=1), "slope": np.polyfit(times, values, 1)[0]}
        assert {name: found[name] for name in expected} == pytest.approx(
            expected, rel=1e-4, abs=1e-5, nan_ok=True
        )


def test_the_median_of_a_long_series_whose_records_come_in_bursts():
    values, seen = (
        np.random.default_rng(0).normal(size=3_000).astype(np.float32),
        np.array([5, 900, 903, 3_000]),
    )
    monitor = dc.Cohort(
        ("monitor",), values, np.arange(1.0, 3_001), np.array([0, 3_000]), np.array(["a"]), np.array([0]),
        (), (), np.empty((1, 0)), 0 * seen, FollowUp.of_labels(seen.astype(float), np.zeros(4)),
    )  # fmt: skip
    medians = summarise(monitor, np.arange(4))[:, 0, STATISTICS.index("median")]
    np.testing.assert_allclose(medians, [np.median(values[:count]) for count in seen], atol=1e-7)


@pytest.mark.parametrize("rich", [False, True])
def test_a_batch_holds_what_each_point_may_see(cohort, rich):
    rows, batcher = np.arange(0, 600, 7), Batcher.fitted(cohort, cohort.labelled, rich)
    batch = batcher.batch(cohort, rows)
    owners = np.repeat(np.arange(batch.subjects), np.diff(batch.point_offsets))
    for variable, point in np.ndindex(batch.seen.shape):
        values, times = seen_by(cohort, rows[point], variable)
        own = batch.offsets[variable * batch.subjects + owners[point]] + np.arange(
            batch.seen[variable, point]
        )
        np.testing.assert_allclose(
            batch.inputs[own, 0], np.interp(values, *batcher.series.knots[variable]), atol=1e-5
        )
        np.testing.assert_allclose(batch.times[own] * batcher.series.hours[0], times)
        marks = [1, 0, 0, 0, 0, 0, 0]
        if len(own):
            age, score = cohort.point_times[rows[point]] - times[-1], batch.inputs[own[-1], 0]
            tails = max(score - 0.75, 0), max(-score - 0.75, 0)
            change = score - batch.inputs[own[-2:][0], 0]
            unchanged = age + times[-1] - times[max(np.flatnonzero(np.diff(values)) + 1, default=0)]
            age, unchanged = (2 * one / (one + batcher.series.gaps[variable]) for one in (age, unchanged))
            marks = [0, age, score, *tails, change, unchanged]
        np.testing.assert_allclose(batch.marks[variable, point], marks if rich else marks[:1], atol=1e-5)


def test_scores_of_plain_and_of_skewed_values():
    normal = np.random.default_rng(0).normal(size=20_000)
    at, patients = np.array([-2.0, -0.5, 0, 1, 2]), np.arange(len(normal))
    np.testing.assert_allclose(
        np.interp(80 + 10 * at, *knots_for(80 + 10 * normal, patients, False)), at, atol=0.03
    )
    np.testing.assert_allclose(
        np.interp(np.exp(at), *knots_for(np.exp(normal), patients, True)), at, atol=0.06
    )


@pytest.mark.parametrize("ranked", [False, True])
def test_a_scale_holds_no_value_that_only_one_patient_reaches(ranked):
    values, patients = (
        np.append(np.arange(100.0), np.arange(500.0, 550)),
        np.append(np.arange(100), [100] * 50),
    )
    assert knots_for(values, patients, ranked)[0].max() < 100
    assert summary_scales(values[:, None], patients).max() < 100
