"""The points score beside FasterRisk, on the same candidate items and one held-out third of the patients.

    python benchmarks/points_score.py [support2-death diabetes130-readmission physionet2012]

FasterRisk has its default settings, and as many items as our card has. Its time is for its search alone.
Ours is for the whole fit, with making the candidates and the table of risks.
"""

import sys
import time

import numpy as np
from public_studies import public_study
from scipy.special import expit
from sklearn.metrics import log_loss
from timing import print_table, use_peers

import decursus as dc
from decursus.cohort.observed import observed
from decursus.evaluation.binary import statistic
from decursus.evaluation.bootstrap import difference
from decursus.evaluation.splits import patient_folds
from decursus.learners.ensemble import make_model
from decursus.learners.score.conditions import candidates, readings
from decursus.running.jobs import Runner
from decursus.study.schema import ModelSettings

MOST_TRAINED = {"support2-death": 3000, "diabetes130-readmission": 10_000, "physionet2012": 3000}
SEED = 0


def ours(cohort, train):
    return make_model(ModelSettings(name="score")).fit(cohort, train, SEED, Runner(1))


def fasterrisk(met, labels, items):
    from fasterrisk.fasterrisk import RiskScoreOptimizer

    started = time.process_time()
    search = RiskScoreOptimizer(met, 2.0 * labels - 1, k=items)
    search.optimize()
    return search.get_models(0), time.process_time() - started


def row(name):
    cohort = dc.Cohort.from_study(public_study(name))
    rows = cohort.labelled
    held = patient_folds(cohort.patients_of(rows), cohort.labels[rows], 3, SEED) == 0
    train = np.sort(np.random.default_rng(SEED).permutation(rows[~held])[: MOST_TRAINED[name]])
    test = rows[held]
    ours(cohort, train[:500])  # loads the libraries and kernels
    started = time.process_time()
    model = ours(cohort, train)
    seconds, items = time.process_time() - started, len(model.members["points"][0].points)
    tables = readings(cohort, train), readings(cohort, test)
    offered = candidates(cohort, tables[0], cohort.patients_of(train))
    met, met_held_out = (np.array([one.holds(table) for one in offered], float).T for table in tables)
    (multiplier, intercept, points), their_seconds = fasterrisk(met, cohort.labels[train], items)
    risks = model.risks(cohort, test)[:, 0], expit((intercept + met_held_out @ points) / multiplier)
    outcomes = observed(cohort, test, cohort.horizons[0]).outcomes
    figures = [statistic(outcomes, own) for own in risks]
    gain = difference(*figures, outcomes.patients, SEED)["auroc"]
    return (
        name,
        f"{len(train):,} / {len(test):,}",
        f"{items} of {len(offered):,}",
        " / ".join(f"{own(np.ones(len(test)))['auroc']:.4f}" for own in figures),
        f"{gain.value:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})",
        " / ".join(f"{log_loss(cohort.labels[test], own):.4f}" for own in risks),
        f"{seconds:.2f} / {their_seconds:.1f}",
    )


if __name__ == "__main__":
    use_peers()
    header = ["Data", "Trained / tested", "Items", "AUROC", "Difference", "Log loss", "CPU seconds"]
    print_table(header, map(row, sys.argv[1:] or MOST_TRAINED))
