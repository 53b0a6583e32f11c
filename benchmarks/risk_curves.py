"""Whole curves beside hazardous's SurvivalBoost: integrated Brier score for death, and time, on five folds.

make peers && python benchmarks/risk_curves.py [pbcseq support2]
"""

# ruff: noqa: E402

from timing import one_thread, print_table, use_peers

one_thread()
use_peers()

import sys
import time

import numpy as np
import pandas as pd
import polars as pl
from hazardous import SurvivalBoost
from peer_tables import history_so_far
from public_studies import public_study

import decursus as dc
from decursus.evaluation.binary import integrated_brier
from decursus.evaluation.splits import patient_folds
from decursus.learners.ensemble import make_model
from decursus.running.jobs import Runner
from decursus.study.schema import ModelSettings

FOLDS, SEED = 5, 1
# The horizons in each span. The score takes censoring to be the same for all. In SUPPORT2 that fails after
# the first year, when a model gains by guessing who will be censored, since only their deaths are then seen.
SPANS = {"pbcseq": {"ten years": 10}, "support2": {"first year": 4, "four years": 7}}
LABS = [
    "meanbp",
    "wblc",
    "hrt",
    "resp",
    "temp",
    "pafi",
    "alb",
    "bili",
    "crea",
    "sod",
    "ph",
    "glucose",
    "bun",
    "scoma",
]
BASELINE = ["age", "sex", "dzgroup", "num.co", "race", "hday", "diabetes", "dementia", "ca", "adlsc"]


def pbcseq():
    """From each visit, for ten years. A transplant is a competing end."""
    study = public_study("pbcseq")
    study["outcome"] |= {
        "within": [f"{year} years" for year in range(1, 11)],
        "censored": [0],
        "no_event": [1],
    }
    cohort = dc.Cohort.from_study(study)
    return cohort, history_so_far(cohort)


def support2():
    """One row a patient, for four years. This copy's laboratory values are misaligned after 4,301 rows."""
    path = public_study("support2")["admissions"]["path"]
    table = pd.read_csv(path, skipinitialspace=True, nrows=4301).rename_axis("id").reset_index()
    days = [30, 90, 180, 365, 730, 1095, 1460]
    cohort = dc.Cohort.from_frames(
        None, table, id="id", time_unit="days", baseline=BASELINE + LABS,
        outcome="death", outcome_time="d.time", event=[1], censored=[0],
        within=[f"{day} days" for day in days],
    )  # fmt: skip
    levels = pl.DataFrame(cohort.baseline).to_dummies(
        [f"column_{at}" for at, one in enumerate(cohort.baseline_levels) if one]
    )
    return cohort, levels.to_numpy()


def rows(name):
    cohort, table = {"pbcseq": pbcseq, "support2": support2}[name]()
    follow_up, everyone = cohort.follow_up, np.arange(len(cohort))
    folds = patient_folds(cohort.patients_of(everyone), cohort.labels, FOLDS, SEED)

    def ours(model):
        return lambda train, test: (
            make_model(ModelSettings(name=model)).fit(cohort, train, SEED, Runner(1)).risks(cohort, test)
        )

    def theirs(train, test):
        ends = pd.DataFrame({"event": follow_up.cause[train], "duration": follow_up.duration[train]})
        peer = SurvivalBoost(show_progressbar=False, random_state=SEED).fit(table[train], ends)
        return peer.predict_cumulative_incidence(table[test], np.array(cohort.horizons))[:, 1]

    ours("trees")(everyone[::4], everyone[:1])  # compiles
    for model, predict in {
        "default": ours("concare" if cohort.variables else "blend"),
        "trees": ours("trees"),
        "hazardous": theirs,
    }.items():
        risks, began = np.empty((len(cohort), len(cohort.horizons))), time.process_time()
        for fold in range(FOLDS):
            risks[folds == fold] = predict(everyone[folds != fold], everyone[folds == fold])
        seconds = (time.process_time() - began) / FOLDS
        for span, count in SPANS[name].items():
            score = integrated_brier(follow_up, risks[:, :count], cohort.horizons[:count])
            yield name, span, model, f"{score:.4f}", seconds


if __name__ == "__main__":
    header = ["Data", "Span", "Model", "Integrated Brier score", "CPU seconds a fold"]
    print_table(header, (row for name in sys.argv[1:] or ["pbcseq", "support2"] for row in rows(name)))
