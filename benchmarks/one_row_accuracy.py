"""The default model for one row a patient, beside LightGBM and a spline regression on the same folds.

    python benchmarks/one_row_accuracy.py [support2-death support2-survival diabetes130-readmission]

The peers get the same columns, and are tuned by cross-validation inside each training part. For survival,
LightGBM and the logistic regression learn each horizon's label, and a Cox model joins them. The difference is
from whichever peer did best on the held-out rows, which flatters the peers. Defaults were chosen on folds
drawn with another seed.
"""

import sys

import lightgbm
import numpy as np
import polars as pl
from public_studies import public_study
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from timing import print_table

import decursus as dc
from decursus.cohort.observed import observed
from decursus.evaluation.binary import risk_metrics, statistic
from decursus.evaluation.bootstrap import difference
from decursus.evaluation.splits import patient_folds

# How many of five folds are tested. One fold of the largest is 20,000 stays.
TESTED = {"support2-death": 5, "support2-survival": 5, "diabetes130-readmission": 2}
SEED = 1
TREES = {
    "objective": "binary", "learning_rate": 0.03, "min_data_in_leaf": 30, "feature_fraction": 0.3,
    "bagging_fraction": 0.8, "bagging_freq": 1, "lambda_l2": 10, "cat_smooth": 100, "max_cat_threshold": 8,
    "verbose": -1, "num_threads": 1,
}  # fmt: skip


def categories(cohort):
    return [at for at, levels in enumerate(cohort.baseline_levels) if levels]


def inner_folds(cohort, train, seed):
    """Three, or one where a third is plenty."""
    folds = patient_folds(cohort.patients_of(train), cohort.labels[train], 3, seed)
    return [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k))
        for k in range(1 if len(train) > 30_000 else 3)
    ]


def boosted(cohort, table, labels, train, test, inner):
    data = lightgbm.Dataset(table[train], labels[train], categorical_feature=categories(cohort), params=TREES)
    tries = []
    for leaves in (4, 16):
        settings, stop = TREES | {"num_leaves": leaves}, [lightgbm.early_stopping(50, verbose=False)]
        losses = lightgbm.cv(settings, data, 2000, folds=inner, callbacks=stop)["valid binary_logloss-mean"]
        tries.append((losses[-1], int(1.2 * len(losses)), settings))
    _, rounds, settings = min(tries, key=lambda one: one[0])
    return lightgbm.train(settings, data, rounds).predict(table[test])


def splines(cohort, table, train):
    numbers = [at for at in range(table.shape[1]) if at not in categories(cohort)]
    terms = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), SplineTransformer(5, 2, knots="quantile")), numbers),
        (make_pipeline(SimpleImputer(), SplineTransformer(2, 1)), numbers),
        (MissingIndicator(features="all"), numbers),
        (OneHotEncoder(min_frequency=20, handle_unknown="infrequent_if_exist"), categories(cohort)),
    )
    return terms.fit(table[train]).transform(table)


def regressed(design, labels, train, test, inner):
    def risks(strength, learn, judge):
        model = LogisticRegression(C=strength, max_iter=1000).fit(design[learn], labels[learn])
        return model.predict_proba(design[judge])[:, 1]

    def loss(strength):
        return sum(log_loss(labels[train[b]], risks(strength, train[a], train[b])) for a, b in inner)

    return risks(min((0.01, 0.03, 0.1, 0.3, 1), key=loss), train, test)


def cox(cohort, design, train, test, inner):
    terms = pl.DataFrame(design if isinstance(design, np.ndarray) else design.toarray())
    frame = terms.with_columns(hours=cohort.follow_up.duration, died=cohort.follow_up.ended)

    def risks(ridge, learn, judge):
        model = dc.CoxPH(ridge=ridge).fit(frame[learn], "hours", "died")
        return 1 - model.predict_survival(frame[judge], cohort.horizons)

    def loss(ridge):
        return sum(
            log_loss(cohort.labels[train[b]], risks(ridge, train[a], train[b])[:, 0]) for a, b in inner
        )

    return risks(min((1, 3, 10, 30, 100), key=loss), train, test)


def peers(cohort, train, test, seed):
    """Each one's risks as [row, horizon]."""
    table = cohort.baseline[cohort.point_subjects]
    design, found = splines(cohort, table, train), {"LightGBM": [], "spline logistic": []}
    for horizon in cohort.horizons:
        labels = cohort.follow_up.labels(horizon)
        known = train[~np.isnan(labels[train])]
        inner = inner_folds(cohort, known, seed)
        found["LightGBM"].append(boosted(cohort, table, labels, known, test, inner))
        found["spline logistic"].append(regressed(design, labels, known, test, inner))
    found = {name: np.transpose(risks) for name, risks in found.items()}
    if np.isfinite(cohort.horizons[0]):
        found["spline Cox"] = cox(cohort, design, train, test, inner_folds(cohort, train, seed))
    return found


def default(cohort, train, test, seed):
    curves = dc.ConCare(seed=seed, jobs=1).fit(cohort.take(train)).predict_curves(cohort.take(test))
    return {"default": curves.event[:, np.searchsorted(curves.hours, cohort.horizons)]}


def held_out(name, cohort, predict, seed):
    """The tested rows in order, and each model's risks for them."""
    everyone = cohort.followed
    folds = patient_folds(cohort.patients_of(everyone), cohort.labels[everyone], 5, seed)
    tests = [everyone[folds == fold] for fold in range(TESTED[name])]
    found = [predict(cohort, np.setdiff1d(everyone, test), test, seed) for test in tests]
    order = np.argsort(np.concatenate(tests))
    risks = {model: np.concatenate([one[model] for one in found])[order] for model in found[0]}
    return np.concatenate(tests)[order], risks


def with_interval(estimate, form):
    return "{value:{0}} ({low:{0}} to {high:{0}})".format(form, **estimate.to_json())


def rows(name):
    cohort = dc.Cohort.from_study(public_study(name))
    (tested, ours), (_, theirs) = (held_out(name, cohort, predict, SEED) for predict in (default, peers))
    for at, horizon in enumerate(cohort.horizons):
        outcomes, risks = observed(cohort, tested, horizon).outcomes, ours["default"][:, at]
        aurocs = {
            peer: statistic(outcomes, own[:, at])(np.ones(len(own)))["auroc"] for peer, own in theirs.items()
        }
        best, figures = max(aurocs, key=aurocs.get), risk_metrics(outcomes, risks, SEED)
        gain = difference(
            statistic(outcomes, risks), statistic(outcomes, theirs[best][:, at]), outcomes.patients, SEED
        )
        yield (
            name if np.isinf(horizon) else f"{name}, {horizon / 24:.0f} days",
            f"{figures['auroc'].value:.4f}",
            "; ".join(f"{peer} {auroc:.4f}" for peer, auroc in aurocs.items()),
            *(with_interval(gain[metric], "+.4f") for metric in ("auroc", "brier")),
            *(with_interval(figures[f"calibration_{part}"], ".2f") for part in ("slope", "intercept")),
        )


if __name__ == "__main__":
    header = ["Data", "AUROC", "Peers", "AUROC less the best's", "Brier less its", "Slope", "Intercept"]
    print_table(header, (row for name in sys.argv[1:] or TESTED for row in rows(name)))
