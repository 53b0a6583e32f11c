"""The default risk model beside LightGBM, on the same folds of each public data set.

    python benchmarks/risk_accuracy.py [physionet2012 pbcseq pbcseq-filled tongji-covid physionet2019]

`pbcseq-filled` has each value carried forward, as many exports do. Defaults were chosen on folds drawn with
another seed.
"""

import sys

import lightgbm
import numpy as np
import polars as pl
from peer_tables import first_two_days, history_so_far
from public_studies import public_study
from timing import print_table

import decursus as dc
from decursus.cohort.observed import observed
from decursus.evaluation.binary import risk_metrics, statistic
from decursus.evaluation.bootstrap import difference
from decursus.evaluation.splits import patient_folds

NAMES = ["physionet2012", "pbcseq", "pbcseq-filled", "tongji-covid", "physionet2019"]
FOLDS, SEED = 5, 1
PEER = {
    "objective": "binary", "learning_rate": 0.025, "num_leaves": 16, "min_data_in_leaf": 30,
    "feature_fraction": 0.15, "bagging_fraction": 0.8, "bagging_freq": 1, "lambda_l2": 10, "max_bin": 63,
    "verbose": -1, "num_threads": 1,
}  # fmt: skip
# Small cohorts need fewer rounds, so the peer gets the best of these on the held-out rows, which flatters it.
ROUNDS = (100, 200, 300, 500)


def cohort_of(name):
    study = public_study(name.removesuffix("-filled"))
    if name.endswith("-filled"):
        visits = pl.read_csv(study["measurements"]["path"], null_values="NA", infer_schema_length=None)
        study["measurements"]["path"] = visits.with_columns(pl.exclude("id").forward_fill().over("id"))
    cohort = dc.Cohort.from_study(study)
    return cohort.take(cohort.followed)


def rows(name):
    cohort = cohort_of(name)
    everyone, labels = np.arange(len(cohort)), cohort.labels
    folds = patient_folds(cohort.patients_of(everyone), labels, FOLDS, SEED)
    table = first_two_days(cohort) if name == "physionet2012" else history_so_far(cohort)
    ours, theirs = np.empty(len(cohort)), np.empty((len(ROUNDS), len(cohort)))
    for fold in range(FOLDS):
        train, test = everyone[folds != fold], everyone[folds == fold]
        ours[test] = dc.ConCare(seed=SEED).fit(cohort.take(train)).predict_proba(cohort.take(test))[:, 1]
        train = np.intersect1d(train, cohort.labelled)
        trees = lightgbm.train(PEER, lightgbm.Dataset(table[train], labels[train]), max(ROUNDS))
        theirs[:, test] = [trees.predict(table[test], num_iteration=rounds) for rounds in ROUNDS]
    outcomes = observed(cohort, everyone, cohort.horizons[0]).outcomes
    best = max(theirs, key=lambda risks: statistic(outcomes, risks)(np.ones(len(risks)))["auroc"])
    figures = [risk_metrics(outcomes, risks, SEED) for risks in (ours, best)]
    gain = difference(statistic(outcomes, ours), statistic(outcomes, best), outcomes.patients, SEED)
    for metric in ("auroc", "auprc", "calibration_slope"):
        gap = (
            "{value:+.4f} ({low:+.4f} to {high:+.4f})".format(**gain[metric].to_json())
            if metric in gain
            else ""
        )
        yield name, metric, *(f"{own[metric].value:.4f}" for own in figures), gap


if __name__ == "__main__":
    header = ["Data", "Metric", "Default", "LightGBM", "Difference (95% interval)"]
    print_table(header, (row for name in sys.argv[1:] or NAMES for row in rows(name)))
