from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from decursus import CoxPH, DataWarning, InputError

# Therneau and Grambsch's three worked examples.
FIRST = pl.DataFrame({"time": [1, 1, 6, 6, 8, 9], "event": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]})
SECOND = pl.DataFrame(
    {
        "start": [1, 2, 5, 2, 1, 7, 3, 4, 8, 8],
        "time": [2, 3, 6, 7, 8, 9, 9, 9, 14, 17],
        "event": [1, 1, 1, 1, 1, 1, 1, 0, 0, 0],
        "x": [1, 0, 0, 1, 0, 1, 1, 1, 0, 0],
    }
)
THIRD = pl.DataFrame(
    {
        "time": [1, 1, 2, 2, 2, 2, 3, 4, 5],
        "event": [1, 0, 1, 1, 1, 0, 0, 1, 0],
        "x": [2, 0, 1, 1, 0, 1, 0, 1, 0],
        "weights": [1, 2, 3, 4, 3, 2, 1, 2, 1],
    }
)


def simulated(rows=400, seed=0):
    random = np.random.default_rng(seed)
    x, ward = random.normal(size=rows), random.choice(list("abc"), rows)
    time = random.exponential(10 * np.exp(-0.5 * x - (ward == "b")))
    return pl.DataFrame({"time": time, "event": random.random(rows) < 0.8, "x": x, "ward": ward})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("frame", "ties", "answers"),
    [
        (FIRST, "breslow", [1.4752849148, -3.8247495050, 1.5768688658, 0.67617756]),
        (FIRST, "efron", [1.6768574856, -3.3589748403, 1.6323015608, 0.77073898]),
        (SECOND, "breslow", [-0.0845260807, -9.3870151184, 0.6301458700, 0.25878563]),
        (SECOND, "efron", [-0.0211052096, -9.1691664647, 0.6323062607, 0.29046498]),
        (THIRD, "breslow", [0.8595574445, -32.0210462764, 0.5085033375, 1.03484233]),
        (THIRD, "efron", [0.8726042464, -29.4167846001, 0.5077566270, 1.25228446]),
    ],
)
def test_worked_examples(frame, ties, answers):
    parts = {name: name for name in ("start", "weights") if name in frame.columns}
    plain, robust = (
        CoxPH(ties, robust=robust).fit(frame, "time", "event", **parts) for robust in (False, True)
    )
    found = [plain.coef_[0], plain.log_likelihood_, plain.variance_[0, 0], robust.variance_[0, 0]]
    assert_allclose(found, answers, rtol=0, atol=1e-8)


@pytest.mark.parametrize("x", [[1, 1, 1, 0, 0, 0], [600.0, 500, 400, 300, 200, 100], [0, 0, 0, 0, 0, 1]])
def test_a_separating_term_is_named_and_predictions_stay_finite(x):
    frame = pl.DataFrame({"time": range(1, 7), "x": x})
    with pytest.warns(DataWarning, match="`x` may be infinite"):
        model = CoxPH().fit(frame, "time")
    assert np.isfinite(model.predict_survival(frame)).all()


@pytest.mark.parametrize("rows", [400, 30_000])
@pytest.mark.parametrize("kind", ["censored", "first"])
def test_only_the_separating_term_is_named(rows, kind):
    frame = simulated(rows).sort("time").with_row_index()
    rare = pl.col("index") < 3 if kind == "first" else ~pl.col("event") & (pl.col("index") % 20 == 0)
    frame = frame.with_columns(rare=rare, event=pl.col("event") | (pl.col("index") < 3) & (kind == "first"))
    with pytest.warns(DataWarning, match="may be infinite"):
        model = CoxPH().fit(frame.drop("index"), "time", "event")
    assert model.infinite_ == ["rare"]
    assert model.coef_[0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("z", [1 - pl.col("x"), pl.lit(7.5), pl.lit(1), pl.lit("a"), 0.1 * pl.col("x") + 3])
def test_a_redundant_term_is_named(z):
    with pytest.warns(DataWarning, match="redundant.*`z`"):
        model = CoxPH().fit(FIRST.with_columns(z=z), "time", "event")
    assert model.coef_[0] == pytest.approx(1.676857, abs=1e-6)
    assert model.summary()["coef"][1] is None


def test_a_term_that_is_constant_within_strata_is_redundant():
    frame = simulated(6000).with_columns(beds=pl.col("ward").replace_strict({"a": 10.5, "b": 31.0, "c": 7.0}))
    with pytest.warns(DataWarning, match="redundant.*`beds`"):
        CoxPH().fit(frame, "time", "event", strata="ward")


def test_a_huge_offset_changes_nothing():
    moved = FIRST.with_columns(pl.col("x") + 1.5e9)
    model = CoxPH().fit(moved, "time", "event")
    assert model.coef_[0] == pytest.approx(1.676857, abs=1e-6)
    assert_allclose(
        model.predict_survival(moved), CoxPH().fit(FIRST, "time", "event").predict_survival(FIRST)
    )


@pytest.mark.filterwarnings("error")
def test_a_finite_fit_whose_risks_would_overflow():
    frame = simulated().sort("time").drop("ward").with_columns(event=True)
    outlier = frame.clone()
    outlier[0, "x"] = 1e5
    assert_allclose(
        CoxPH().fit(outlier, "time", "event").coef_, CoxPH().fit(frame[1:], "time", "event").coef_, 1e-6
    )


def test_a_stay_of_zero_days_is_valid():
    model = CoxPH().fit(FIRST.with_columns(pl.col("time") - 1), "time", "event")
    assert model.coef_[0] == pytest.approx(1.676857, abs=1e-6)


def test_times_that_differ_only_by_rounding_are_tied():
    frame = FIRST.with_columns(time=pl.Series([0.1, 0.1, 0.1 + 0.2, 0.3, 0.8, 0.9]))
    assert CoxPH().fit(frame, "time", "event").coef_[0] == pytest.approx(1.676857, abs=1e-6)


@pytest.mark.parametrize("far", [1e9, 1e300])
def test_how_far_off_the_last_censored_time_is_does_not_matter(far):
    frame = simulated()
    near, distant = (
        CoxPH().fit(pl.concat([frame, frame[:1].with_columns(time=last, event=False)]), "time", "event")
        for last in (1000.0, far)
    )
    assert_allclose(distant.coef_, near.coef_, rtol=1e-9)
    assert len(distant.times_) == frame["event"].sum()


def test_times_in_seconds_since_1970_stay_distinct():
    frame = simulated()
    moved = frame.with_columns(time=1.7e9 + 60 * pl.col("time"))
    assert_allclose(CoxPH().fit(moved, "time", "event").coef_, CoxPH().fit(frame, "time", "event").coef_)


def test_a_very_short_interval_is_fitted_unless_it_is_only_rounding():
    def fitted(start, stop):
        rows = {"start": [start, 0, 0, 0.5, 0], "stop": [stop, 1.0, 2, 4, 3], "x": [1.0, 0, 1, 0, 0]}
        return CoxPH().fit(pl.DataFrame(rows), "stop", start="start").coef_

    assert_allclose(fitted(1e-10, 2e-10), fitted(0.1, 0.2))
    with pytest.raises(InputError, match=r"`start` differs from `stop` only by rounding.*row 1"):
        fitted(0.3, 0.1 + 0.2)
    with pytest.raises(InputError, match="`start` is not before `stop`"):
        fitted(0.3, 0.3)


@pytest.mark.parametrize("kind", ["ms", "ns", "pandas", "objects"])
def test_durations_are_read_as_days(kind):
    spans = SECOND.with_columns(pl.duration(hours=6 * pl.col(name)).alias(name) for name in ("start", "time"))
    if kind in ("ms", "ns"):
        spans = spans.with_columns(pl.col("start").cast(pl.Duration(kind)))
    else:
        spans = spans.to_pandas().astype({"time": object} if kind == "objects" else {})
    model = CoxPH().fit(spans, "time", "event", start="start")
    plain = CoxPH().fit(SECOND, "time", "event", start="start")
    assert_allclose(model.coef_, plain.coef_)
    assert_allclose(model.times_, plain.times_ / 4)
    for times in ([1.5], [timedelta(hours=36)], pd.Timedelta("36h"), pd.to_timedelta(["36h"])):
        assert_allclose(model.predict_survival(spans, times), plain.predict_survival(SECOND, [6]))


def test_durations_do_not_mix_with_numbers_of_no_known_unit():
    with pytest.raises(InputError, match="Only one of `start` and `time`"):
        CoxPH().fit(SECOND.with_columns(time=pl.duration(days="time")), "time", "event", start="start")
    with pytest.raises(InputError, match="fitted on plain numbers"):
        CoxPH().fit(FIRST, "time", "event").predict_survival(FIRST, [timedelta(days=1)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": pl.Series([1, 1, -6, 6, 8, 9])}, "`time` is negative.*row 3"),
        ({"event": pl.lit(0)}, "no events"),
        ({"event": pl.col("event") + 1}, "neither 0 nor 1"),
        ({"x": pl.Series([1, None, 1, 0, 0, 0])}, "`x` is empty.*row 2"),
        ({"x": pl.Series(["a", None, "a", "b", "b", "b"])}, "`x` is empty.*row 2"),
        ({"x": pl.date(2020, 1, 1)}, "`x` holds Date"),
        ({"time": pl.lit("soon")}, "must hold numbers"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        CoxPH().fit(FIRST.with_columns(**change), "time", "event")


def test_an_identifier_is_refused_before_it_fills_memory():
    frame = simulated(6000).with_columns(name=pl.int_range(6000).cast(pl.String))
    with pytest.raises(InputError, match="`name` has 6,000 levels"):
        CoxPH().fit(frame, "time", "event")


def test_pandas_categories_and_dummies_agree():
    frame = simulated()
    expected = CoxPH().fit(frame, "time", "event")
    assert expected.terms_ == ["x", "ward[b]", "ward[c]"]
    dummies = pd.get_dummies(frame.to_pandas(), drop_first=True, dtype=float)
    before = dummies.copy()
    assert_allclose(CoxPH().fit(dummies, "time", "event").coef_, expected.coef_)
    assert dummies.equals(before)
    ordered = frame.to_pandas().astype({"ward": pd.CategoricalDtype(["unused", "c", "b", "a"])})
    assert CoxPH().fit(ordered, "time", "event").terms_ == ["x", "ward[b]", "ward[a]"]


def test_new_levels_are_counted():
    frame = simulated()
    model = CoxPH().fit(frame, "time", "event")
    with pytest.warns(DataWarning, match="`ward`.* 1 rows"):
        a, b, new = model.predict(pl.DataFrame({"ward": ["a", "b", "z"], "x": 0.0}))
    assert a < new < b


def test_a_median_that_is_never_reached_is_empty(caplog):
    frame = simulated().with_columns(event=pl.col("time") < 3)
    with caplog.at_level("INFO", "decursus"):
        slow, quick = (
            CoxPH().fit(frame, "time", "event").predict_median(pl.DataFrame({"x": [-3, 3], "ward": "b"}))
        )
    assert np.isnan(slow) and 0 < quick < 3
    assert "never falls to one half" in caplog.text


def test_rows_of_no_weight_are_as_if_absent():
    frame = simulated().with_columns(pl.col("time").ceil(), w=pl.int_range(400) % 2)
    weighted = CoxPH(robust=True).fit(frame, "time", "event", weights="w")
    halved = CoxPH(robust=True).fit(frame.filter(w=1).drop("w"), "time", "event")
    assert_allclose(weighted.variance_, halved.variance_, rtol=1e-6)


def test_cutting_follow_up_into_pieces_changes_nothing():
    """Five thousand untied times also cross the batches in which risk sets are summed."""
    whole = simulated(5000).with_row_index("id")
    cut = pl.col("time") * 0.4 - 0.1
    pieces = pl.concat([whole.with_columns(start=-1.0, time=cut, event=False), whole.with_columns(start=cut)])
    one = CoxPH().fit(whole, "time", "event", cluster="id")
    two = CoxPH().fit(pieces, "time", "event", cluster="id", start="start")
    assert_allclose(two.coef_, one.coef_, rtol=1e-6)
    assert_allclose(two.variance_, one.variance_, rtol=1e-6)


def test_no_columns_give_the_nelson_aalen_curve():
    model = CoxPH("breslow").fit(FIRST, "time", "event", columns=[])
    assert_allclose(model.baseline_hazard()["cumulative_hazard"], np.cumsum([1 / 6, 2 / 4, 1]))


def test_scikit_learn_can_clone_and_search_it():
    frame = simulated()
    fitted = CoxPH(ties="breslow", ridge=2.0).fit(frame, "time", "event")
    copy = clone(fitted)
    unset = dict.fromkeys(["robust", "select", "formula", "duration", "event"])
    assert copy.get_params() == {"ties": "breslow", "ridge": 2.0, **unset}
    assert not hasattr(copy, "coef_")
    assert_allclose(copy.fit(frame, "time", "event").coef_, fitted.coef_)
    search = GridSearchCV(
        CoxPH(), {"ridge": [0.0, 50.0]}, scoring=lambda model, rows: model.score(rows, "time", "event"), cv=2
    )
    assert search.fit(frame, duration="time", event="event").best_score_ > 0.6
