import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import decursus as dc
from decursus.simulate.admissions import planted_stays

TRUE = ["true_00", "true_01"]


@pytest.fixture(scope="module")
def frame():
    return planted_stays(500, true=2, null=3, effect=0.7).to_pandas()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_passes_the_estimator_checks(recipe):
    check_estimator(dc.FSOPA(recipe))


def test_works_in_a_pipeline_under_cross_validation():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 12))
    y = 2 * X[:, 3] - X[:, 7] + random.normal(0, 0.5, 300)
    pipeline = make_pipeline(dc.FSOPA(), LinearRegression())
    assert cross_val_score(pipeline, X, y, cv=3).min() > 0.9
    assert pipeline.fit(X, y)[0].selected_ == ["x3", "x7"]


def test_every_way_of_giving_the_outcome_agrees(frame):
    X, outcome = frame.drop(columns=["days", "left"]), frame[["days", "left"]]
    structured = np.rec.fromarrays([frame.left == 1, frame.days], names="status,time")
    fits = [
        dc.FSOPA().fit(frame, duration="days", event="left"),
        dc.FSOPA().fit(X, outcome),
        dc.FSOPA().fit(X, structured),
        dc.FSOPA().fit(X, frame.days, event=frame.left),
    ]
    assert [fit.get_feature_names_out().tolist() for fit in fits] == [TRUE] * 4


def test_censoring_is_not_taken_for_a_short_stay(frame):
    cut = np.where(frame.null_00 > 0, 3, np.inf)
    X, days, left = (
        frame.drop(columns=["days", "left"]),
        np.minimum(frame.days, cut),
        frame.left * (frame.days <= cut),
    )
    assert "null_00" in dc.FSOPA().fit(X, days).selected_
    assert "null_00" not in dc.FSOPA().fit(X, days, event=left).selected_


def test_takes_text_dates_and_gaps_and_honours_its_settings(frame):
    raw = pd.DataFrame(
        {
            "ward": pd.qcut(frame.true_00, 3, labels=["a", "b", "c"]),
            "score": frame.true_01.where(frame.null_00 < 1),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.null_01, unit="D"),
        }
    )
    kept = dc.FSOPA().set_output(transform="pandas").fit_transform(raw, frame.days)
    pd.testing.assert_frame_equal(kept, raw[["ward", "score"]])
    assert dc.FSOPA(force=["seen"], max_columns=1).fit(raw, frame.days).selected_ == ["seen"]


@pytest.mark.parametrize(
    ("settings", "outcome", "message"),
    [
        ({}, {"duration": "day"}, "Did you mean `days`"),
        ({}, {"duration": "left", "event": "days"}, "0 or 1"),
        ({"recipe": "best"}, {"duration": "days"}, "`recipe`"),
        ({"force": ["age"]}, {"duration": "days"}, "`age`"),
    ],
)
def test_bad_input_is_named(frame, settings, outcome, message):
    with pytest.raises(dc.InputError, match=message):
        dc.FSOPA(**settings).fit(frame, **outcome)


def test_the_random_state_may_be_numpy_s_as_in_scikit_learn():
    X = np.random.default_rng(0).normal(size=(200, 3))
    selector = dc.FSOPA(random_state=np.random.RandomState(0), max_columns=1)
    assert selector.fit(X, X[:, 1] + np.sin(np.arange(200))).selected_ == ["x1"]
