"""`KaplanMeier` and `AalenJohansen`. R's answers are from tests/fixtures/estimators.R."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from r_answers import WITH_MORE, agrees

from decursus import AalenJohansen, DataWarning, InputError, KaplanMeier

pytestmark = pytest.mark.filterwarnings("error")
CASES = {
    "curve": {},
    "curve_late": {"start": "entry"},
    "curve_counts": {"start": "entry", "weights": "count"},
    "curve_weights": {"start": "entry", "weights": "weight"},
    "curve_clusters": {"start": "entry", "weights": "weight", "cluster": "patient"},
}


@pytest.mark.parametrize("interval", ["log", "log-log", "plain"])
@pytest.mark.parametrize("case", CASES)
def test_kaplan_meier_is_survfit(case, interval):
    curves = KaplanMeier(interval=interval).fit(WITH_MORE, "days", "event", by="side", **CASES[case])
    found = curves.summary([1, 7, 20.5, 30, 60])
    agrees(found.select("survival", "se", "low", "high").to_numpy().T, case, interval)
    agrees(curves.summary([1, 7, 30]).select("at_risk", "events").to_numpy().T, case, "counts")
    quartiles = np.vstack([curves.quantile(0.25).drop("side"), curves.median().drop("side")])
    agrees(quartiles.T, case, f"quartiles_{interval}")


def test_clustered_errors_of_aalen_johansen_are_its_slopes_in_each_clusters_weight():
    curves = AalenJohansen().fit(WITH_MORE, "days", "cause", **CASES["curve_clusters"])
    agrees(curves.summary([20.5, 30, 60])["se"], "curve_clusters", "incidence_se")


@pytest.mark.parametrize("case", [case for case in CASES if case != "curve_clusters"])
def test_aalen_johansen_is_survfit(case):
    curves = AalenJohansen().fit(WITH_MORE, "days", "cause", by="side", **CASES[case])
    found = curves.summary([20.5, 30, 60]).sort("cause", "side", "time")
    agrees(found.select("incidence", "se", "low", "high").to_numpy().T, case, "incidence")


@pytest.mark.parametrize(
    ("case", "parts"),
    [
        ("plain", {}),
        ("two_columns", {"by": ["ward", "side"]}),
        ("strata", {"strata": "side"}),
        ("counts", {"weights": "count"}),
    ],
)
def test_the_log_rank_test_is_survdiff(case, parts):
    curves = KaplanMeier().fit(WITH_MORE, "days", "event", **{"by": "ward"} | parts)
    agrees(curves.log_rank_test(), "log_rank", case)


def test_the_log_rank_test_with_late_entry_and_for_one_cause():
    late = KaplanMeier().fit(WITH_MORE[:60], "days", "event", by="ward", start="entry")
    agrees(late.log_rank_test().chisq, "log_rank", "late")
    agrees(
        AalenJohansen().fit(WITH_MORE, "days", "cause", by="ward").log_rank_test(2), "log_rank", "competing"
    )


def test_weights_that_count_rows_are_those_rows_repeated():
    repeated = WITH_MORE[np.repeat(np.arange(400), WITH_MORE["count"])]
    counted = AalenJohansen(robust=False).fit(WITH_MORE, "days", "cause", weights="count", start="entry")
    assert_frame_equal(
        counted.summary(), AalenJohansen().fit(repeated, "days", "cause", start="entry").summary()
    )


def test_with_one_cause_the_jackknife_is_greenwoods_formula():
    plain, robust = (KaplanMeier(robust=each).fit(WITH_MORE, "days", "event") for each in (False, True))
    assert_frame_equal(plain.summary(), robust.summary())
    risen = AalenJohansen().fit(WITH_MORE, "days", WITH_MORE["event"].cast(int), by="ward")
    fallen = KaplanMeier(interval="plain").fit(WITH_MORE, "days", "event", by="ward")
    assert_frame_equal(risen.set_params(interval="plain").median().drop("cause"), fallen.median())


def test_the_jackknife_keeps_its_digits_in_the_tail_of_a_large_cohort():
    random = np.random.default_rng(0)
    courses = random.exponential(size=200_000), random.random(200_000) < 0.7
    plain = KaplanMeier().fit(*courses).summary([0.001, 1, 10])
    assert_frame_equal(
        KaplanMeier().fit(*courses, weights=np.full(200_000, 0.3)).summary([0.001, 1, 10])[:, 3:],
        plain[:, 3:],
        abs_tol=0,
    )


def test_arrays_pandas_durations_and_rows_of_no_weight():
    expected = KaplanMeier().fit(WITH_MORE, "days", "event", by="ward").summary([7, 30])
    days, event, ward = (WITH_MORE.to_pandas()[name] for name in ("days", "event", "ward"))
    for given in ((days, event), (days.tolist(), event.to_numpy()), (WITH_MORE["days"], WITH_MORE["event"])):
        found = KaplanMeier().fit(*given, by=ward).summary([7, 30])
        assert_frame_equal(found.rename({"group": "ward"}), expected)
    assert_frame_equal(KaplanMeier().fit(days, event=event).median(), KaplanMeier().fit(days, event).median())
    ghosts = WITH_MORE[:9].with_columns(pl.col("days") * 50, ward=pl.lit("z"), w=0)
    frame = pl.concat([WITH_MORE.with_columns(w=1), ghosts]).with_columns(days=pl.duration(days="days"))
    curves = KaplanMeier().fit(frame.to_pandas(), "days", "event", by="ward", weights="w")
    assert_frame_equal(curves.summary([timedelta(days=7), timedelta(days=30)]), expected)


def test_a_curve_is_unknown_past_its_last_row_unless_it_has_ended():
    assert KaplanMeier().fit([1, 2], [1, 0]).summary([0, 2, 3])["survival"].to_list() == [1, 0.5, None]
    assert KaplanMeier().fit([1, 2]).summary([3]).row(0) == (3, 0, 2, 0, None, None, None)
    assert KaplanMeier().fit([1, 2], [0, 0]).median().row(0) == (None, None, None)
    assert KaplanMeier().fit([1, 2], [0, 0], weights=[0.5, 1]).summary()["se"].to_list() == [0, 0]


def test_a_curve_that_ends_before_others_enter_warns():
    with pytest.warns(DataWarning, match="before others had entered"):
        assert KaplanMeier().fit([1, 5, 6], start=[0, 2, 2]).median()["median"][0] == 1


def test_time_zero_and_times_that_differ_by_rounding():
    assert KaplanMeier().fit([0, 1, 1, 4]).summary([0])["survival"][0] == 3 / 4
    tied = KaplanMeier().fit([0.1 + 0.2, 0.3, 1], [1, 0, 1])
    assert_allclose(tied.summary([0.7 - 0.4]).select("at_risk", "survival").row(0), [3, 2 / 3])
    late = KaplanMeier().fit([0, 2, 2], [1, 1, 0], start=[-1, -1, 0])
    assert late.summary()["at_risk"].to_list() == [2, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KaplanMeier().fit(WITH_MORE, "days", "cause"), "neither 0 nor 1"),
        (lambda: KaplanMeier().fit(WITH_MORE), "`duration`"),
        (lambda: KaplanMeier().fit([1, 2], [1]), "each of the 2 rows"),
        (lambda: KaplanMeier().fit(WITH_MORE, "days", by="wards"), "Did you mean `ward`"),
        (lambda: KaplanMeier().fit(WITH_MORE, "days").log_rank_test(), "compares groups"),
        (
            lambda: KaplanMeier().fit(WITH_MORE, "days", by="ward", weights="weight").log_rank_test(),
            "wald_test",
        ),
        (lambda: KaplanMeier(interval="logit").fit([1, 2]).summary(), "`interval`"),
        (lambda: KaplanMeier(95).fit([1, 2]).summary(), "`level`"),
        (lambda: AalenJohansen().fit(WITH_MORE, "days", "ward"), "Set `censored`"),
        (lambda: AalenJohansen().fit(WITH_MORE, "days", "cause", censored=9), "Set `censored`"),
        (lambda: AalenJohansen().fit(WITH_MORE, "days", "marker"), "whole number"),
        (lambda: AalenJohansen().fit(WITH_MORE, "days", "cause", by="ward").log_rank_test(3), "`cause`"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
