"""The estimators inside scikit-learn's searches and pipelines, with X and y as people pass them."""

import pickle

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.fixes import parse_version

from decursus import FSOPA, Cohort, ConCare, CoxPH, InputError
from decursus.learners.ensemble import RiskModel
from decursus.simulate.measurements import hospital

pytestmark = pytest.mark.filterwarnings("error:(?s).*(Scoring failed|fits failed|non-finite)")


def simulated(rows=600):
    """Risk is lowest in the middle of x, rises with z, and is higher in ward b."""
    random = np.random.default_rng(0)
    (x, z), ward = random.normal(size=(2, rows)), random.choice([*"abc"], rows)
    days = random.exponential(10 * np.exp(-0.7 * x**2 - 0.5 * z - 0.5 * (ward == "b")))
    return pl.DataFrame({"x": x, "z": z, "ward": ward, "days": days, "left": random.random(rows) < 0.8})


FRAME = simulated()
X, Y = FRAME.select("x", "z"), FRAME.select("days", "left")
STRUCTURED = np.array(FRAME.select("left", "days").rows(), dtype=[("event", "?"), ("time", "f8")])
TARGETS = {
    "structured": STRUCTURED,
    "structured with numbers": STRUCTURED.astype([("event", "i1"), ("time", "f8")]),
    "array": Y.to_numpy(),
    "pairs": Y.rows(),
    "pandas": Y.to_pandas(),
    "polars": Y,
    "event first": Y.select("left", "days"),
    "with a start": Y.select(pl.lit(0).alias("start"), pl.all()).to_numpy(),
}


@pytest.fixture(scope="module")
def by_hand():
    frame, folds = pl.concat([X, Y], how="horizontal"), KFold(3).split(X)
    return [CoxPH().fit(frame[a], "days", "left").score(frame[b], "days", "left") for a, b in folds]


@pytest.mark.parametrize("y", TARGETS)
@pytest.mark.parametrize("x", [X, X.to_pandas(), X.to_numpy()], ids=["polars", "pandas", "numpy"])
def test_cox_is_cross_validated_on_any_x_and_y(x, y, by_hand):
    assert_allclose(cross_val_score(CoxPH(), x, TARGETS[y], cv=3), by_hand)


@pytest.mark.parametrize(
    "frame", [FRAME.drop("ward"), FRAME.drop("ward").to_pandas()], ids=["polars", "pandas"]
)
def test_cox_is_cross_validated_on_named_columns(frame, by_hand):
    names = {"duration": "days", "event": "left"}
    for model, given in [
        (CoxPH(**names), {}),
        (CoxPH(**names), {"y": frame["left"]}),
        (CoxPH(), {"params": names}),
        (CoxPH(formula="Surv(days, left) ~ ."), {}),
        (CoxPH(formula="x + z"), {"y": STRUCTURED}),
        (make_pipeline("passthrough", CoxPH()), {"params": {f"coxph__{key}": names[key] for key in names}}),
    ]:
        assert_allclose(cross_val_score(model, frame, cv=3, **given), by_hand)


def test_a_search_finds_the_planted_formula_in_two_processes():
    formulas = ["x + z + ward", "ns(x, df=3)", "ns(x, df=3) + z + ward", "z * ward"]
    search = GridSearchCV(CoxPH(duration="days", event="left"), {"formula": formulas}, cv=3, n_jobs=2)
    assert search.fit(FRAME).best_params_ == {"formula": formulas[2]}
    assert search.predict(FRAME).shape == (600,)


@pytest.mark.skipif(parse_version(sklearn.__version__) < parse_version("1.9"), reason="only for classifiers")
def test_a_search_by_roc_auc_takes_y_as_the_scorers_labels():
    early = ((FRAME["days"] < 2) & FRAME["left"]).to_numpy()
    model, formulas = CoxPH(duration="days", event="left"), {"formula": ["x", "z + I(x^2)"]}
    search = GridSearchCV(model, formulas, scoring="roc_auc", cv=3).fit(FRAME, early)
    assert search.best_index_ == 1 and search.best_score_ > 0.65


def test_a_pipeline_is_scored_with_metadata_routing(by_hand):
    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(cross_val_score(make_pipeline(StandardScaler(), CoxPH()), X, Y, cv=3), by_hand)


def test_a_search_finds_that_many_small_effects_need_a_ridge():
    random = np.random.default_rng(0)
    x = random.normal(size=(180, 80))
    days = random.exponential(np.exp(x @ random.normal(0, 0.15, 80)))
    search = GridSearchCV(make_pipeline(StandardScaler(), CoxPH()), {"coxph__ridge": [0.01, 50]}, cv=3)
    assert search.fit(x, np.column_stack([days, np.ones(180)])).best_params_ == {"coxph__ridge": 50}


@pytest.mark.parametrize("sparse", [0, 1])
def test_cox_ends_a_pipeline(sparse):
    columns = FRAME.select("x", "z", "ward").to_pandas()
    encode = make_column_transformer(
        ("passthrough", ["x", "z"]), (OneHotEncoder(drop="first"), ["ward"]), sparse_threshold=sparse
    )
    pipeline, alone = (
        make_pipeline(encode, CoxPH()).fit(columns, STRUCTURED),
        CoxPH().fit(FRAME, "days", "left"),
    )
    assert_allclose(pipeline[-1].coef_, alone.coef_)
    assert pipeline.score(columns, STRUCTURED) == alone.score(FRAME)


def test_cox_follows_a_selector():
    columns = X.with_columns(x=np.sin(np.arange(600))).to_numpy()
    pipeline = make_pipeline(FSOPA(max_columns=1), CoxPH()).fit(columns, STRUCTURED)
    assert_allclose(pipeline[-1].coef_, CoxPH().fit(FRAME, "days", "left", columns="z").coef_)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CoxPH().fit(FRAME, STRUCTURED), "`days` is the outcome"),
        (lambda: CoxPH().fit(FRAME.drop("days"), Y), "`left` is the outcome"),
        (lambda: CoxPH().fit(X, FRAME["left"]), "only 0 and 1"),
        (lambda: CoxPH().fit(X, STRUCTURED[1:]), "each of the 600 rows"),
        (lambda: CoxPH().fit(X), "Name the `duration`"),
        (lambda: CoxPH(duration="days").fit(FRAME, FRAME["z"]), "not the outcome that is named"),
        (lambda: CoxPH(duration="days").fit(FRAME, FRAME["left"]), "not the outcome that is named"),
        (lambda: CoxPH().fit(X.to_numpy(), Y).predict(np.ones((2, 3))), "has 3 columns"),
        (lambda: CoxPH().fit(X, Y).score(X), "give `y`"),
    ],
)
def test_a_doubtful_target_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        CoxPH().predict(X)


SMALL = {"recipe": "paper", "hidden": 8, "epochs": 1, "jobs": 1}


@pytest.fixture(scope="module")
def cohort():
    whole = Cohort.from_study(hospital(150).study(prediction={"at": ["24 hours", "48 hours"]}))
    return whole.take(whole.labelled)


@pytest.mark.parametrize("cv", ["default", "stratified", "folds", "groups"])
def test_no_patient_is_both_learnt_from_and_scored(cohort, cv, monkeypatch):
    learnt, fit = [], RiskModel.fit

    def watched(self, part, rows, *others, **named):
        learnt.append(set(part.patients_of(rows)))
        return fit(self, part, rows, *others, **named)

    monkeypatch.setattr(RiskModel, "fit", watched)
    given = {
        "default": {"cv": 2},
        "stratified": {"cv": 2, "y": cohort.labels, "scoring": "roc_auc"},
        "folds": {"cv": cohort.folds(2)},
        "groups": {"cv": GroupKFold(2), "groups": cohort.groups, "y": cohort.labels, "scoring": "roc_auc"},
    }[cv]
    if cv == "stratified":  # by patient, so that few have rows of both kinds
        cohort = cohort.take(np.flatnonzero(np.isin(cohort.groups, _of_one_kind(cohort))))
        given["y"] = cohort.labels
    found = cross_validate(ConCare(**SMALL), cohort, return_indices=True, **given)
    assert np.isfinite(found["test_score"]).all()
    for patients, test in zip(learnt, found["indices"]["test"], strict=True):
        assert len(patients) > 40 and not patients & set(cohort.groups[test])


def _of_one_kind(cohort):
    return np.setxor1d(cohort.groups[cohort.labels == 1], cohort.groups[cohort.labels == 0])


def test_a_patient_cut_by_an_index_is_not_learnt_from(cohort):
    edge = 200 + int(np.argmax(cohort.groups[200:-1] == cohort.groups[201:])) + 1
    whole = cohort.take(np.flatnonzero(cohort.groups[:edge] != cohort.groups[edge]))
    cut, expected = (ConCare(**SMALL).fit(each).predict_proba(cohort) for each in (cohort[:edge], whole))
    assert_allclose(cut, expected)


def test_folds_that_scatter_patients_are_refused(cohort):
    with pytest.raises(InputError, match=r"on both sides.*cohort\.folds"):
        cross_val_score(ConCare(**SMALL), cohort, cv=KFold(3, shuffle=True, random_state=0))
    with pytest.raises(InputError, match="not an array"):
        np.asarray(cohort)


def test_shuffled_rows_keep_their_own_predictions(cohort):
    single = cohort.take(np.unique(cohort.groups, return_index=True)[1])
    train, test, _, rows = train_test_split(single, np.arange(len(single)), random_state=0)
    model = ConCare(**SMALL).fit(train)
    assert_allclose(model.predict_proba(test), model.predict_proba(single)[rows], rtol=1e-4)
    assert_allclose(model.predict_curves(test).event, model.predict_curves(single).event[rows], rtol=1e-4)
    risks = cross_val_predict(ConCare(**SMALL), single, single.labels, cv=2, method="predict_proba")
    assert risks.shape == (len(single), 2)


def test_a_search_finds_that_a_network_must_learn(cohort):
    model = ConCare(**SMALL | {"epochs": 15, "batch_size": 32})
    search = GridSearchCV(model, {"learning_rate": [1e-9, 0.01]}, scoring="roc_auc", cv=cohort.folds(2))
    search, cohort = pickle.loads(pickle.dumps((search, cohort)))  # as `n_jobs` sends them
    scores = search.fit(cohort, cohort.labels).cv_results_["mean_test_score"]
    assert search.best_params_ == {"learning_rate": 0.01}
    assert scores[1] > max(scores[0] + 0.05, 0.6)
