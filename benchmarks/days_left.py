"""The default stay model with measurements, beside LightGBM on the same folds, and against a known truth.

    python benchmarks/days_left.py [eicu physionet2012 tongji simulated]

Defaults were chosen on folds drawn with another seed. `MODEL=trees` takes a tenth of the time.
"""

import os
import sys
import time

import lightgbm
import numpy as np
import polars as pl
from peer_tables import first_two_days, recent_and_so_far
from public_studies import public_study
from sklearn.metrics import roc_auc_score
from timing import print_table

import decursus as dc
from decursus.cohort.layouts import expand
from decursus.course.fitting import held_out, with_outcomes
from decursus.course.model import CourseModel
from decursus.cox.concordance import Concordance
from decursus.running.jobs import Runner
from decursus.simulate.courses import courses
from decursus.study.load import load_study
from decursus.tasks.course import CourseTask

SEED = 1
MODEL = {"name": os.environ.get("MODEL", "concare")}
PEER = {
    "learning_rate": 0.04, "num_leaves": 16, "min_data_in_leaf": 30, "feature_fraction": 0.15,
    "extra_trees": True, "verbose": -1, "num_threads": 1,
}  # fmt: skip
# The peer gets the best of these on the held-out rows themselves, which flatters it.
ROUNDS = (150, 200, 300, 500)
WEEK = 168  # hours


def fitted(study):
    """The held-out predictions that `fit` gives, without its final model and report; and their cohort."""
    started, data = time.process_time(), CourseTask().prepare(load_study(study | {"model": MODEL}))
    models = [
        CourseModel(data.study.model).learn(data.training(k), Runner(1)) for k in range(data.splits.count)
    ]
    print(f"The folds took {time.process_time() - started:.0f} CPU seconds.", file=sys.stderr)
    return with_outcomes(data, held_out(data, models, Runner(1))[0]), data.cohort


def peer(table, cohort, target, folds, objective):
    """[rounds, row]: held-out predictions of a model for this one question."""
    first = table.shape[1] - cohort.baseline.shape[1]
    categories = [first + at for at, levels in enumerate(cohort.baseline_levels) if levels]
    predictions = np.empty((len(ROUNDS), len(target)))
    for fold in np.unique(folds):
        train = lightgbm.Dataset(table[folds != fold], target[folds != fold], categorical_feature=categories)
        trees = lightgbm.train(PEER | {"objective": objective}, train, max(ROUNDS))
        predictions[:, folds == fold] = [trees.predict(table[folds == fold], num_iteration=n) for n in ROUNDS]
    return predictions


def eicu_study():
    return public_study("eicu-demo", validation={"folds": 5, "seed": SEED})


def eicu():
    held, cohort = fitted(eicu_study())
    table, folds = recent_and_so_far(cohort)[cohort.followed], held["fold"].to_numpy()
    hours = 24 * (held["days"] - held["days_so_far"]).to_numpy().round(9)
    died, soon = (held["outcome"] == "died").to_numpy(), hours <= 24
    for question, labels, ours in (
        ("Leaves within 24 hours, AUROC", soon, held["left_1_day"]),
        ("Leaves alive within 24 hours, AUROC", soon & ~died, held["left_1_day"]),
        ("Dies in the unit, AUROC", died, held["death"]),
    ):
        theirs = max(roc_auc_score(labels, one) for one in peer(table, cohort, labels, folds, "binary"))
        yield "eICU demo", question, f"{roc_auc_score(labels, ours):.4f}", f"{theirs:.4f}"
    capped, median = hours.clip(max=WEEK), 24 * (held["median_days"] - held["days_so_far"]).to_numpy()
    ours = np.abs(median.clip(max=WEEK) - capped).mean()
    theirs = np.abs(peer(table, cohort, capped, folds, "l1").clip(0, WEEK) - capped).mean(1).min()
    yield "eICU demo", "Mean error in hours left, capped at 168", f"{ours:.2f}", f"{theirs:.2f}"
    for day in (1, 3, 5):
        inside = held.filter(days_so_far=day).select(pl.col("days").is_between("low_days", "high_days"))
        yield "eICU demo", f"Within the 80% range, on day {day}", f"{inside.mean().item():.1%}", ""


def physionet2012_study():
    """The layout's own tables. Its lengths are whole days, and it gives them in hours."""
    layout = expand(load_study(public_study("physionet2012"))).study
    stays = layout.subjects.path.with_columns(pl.col("Length_of_stay").cast(pl.Float64))
    return {
        "task": "stay",
        "time_unit": "hours",
        "admissions": {"path": stays, "columns": layout.subjects.baseline, "categorical": ["ICUType"]},
        "measurements": layout.measurements[0].model_dump(include={"id", "time", "variable", "value"})
        | {"path": layout.measurements[0].path},
        "outcome": {"length": "Length_of_stay", "status": "In-hospital_death", "died": ["1"]},
        "prediction": {"at": "48 hours"},
        "validation": {"folds": 5, "seed": SEED},
    }


def physionet2012():
    held, cohort = fitted(physionet2012_study())
    days, everyone = held["days"].to_numpy(), np.ones(held.height)

    def c_index(guesses):
        return Concordance(days, everyone > 0, guesses)(everyone)

    table = first_two_days(cohort)[cohort.followed]
    theirs = max(map(c_index, peer(table, cohort, np.log(days), held["fold"].to_numpy(), "l2")))
    ours = c_index(held["expected_days"].to_numpy())
    yield "PhysioNet 2012", "C-index of the stay, at 48 hours", f"{ours:.4f}", f"{theirs:.4f}"


def tongji_study():
    measurements = public_study("tongji-covid")["measurements"]
    first_rows = {"path": measurements["path"], "query": "SELECT * FROM data WHERE PATIENT_ID IS NOT NULL"}
    return {
        "task": "stay",
        "admissions": first_rows | {"columns": ["age", "gender"]},
        "measurements": measurements | {"exclude": ["age", "gender"]},
        "outcome": {
            "admitted": "Admission time",
            "discharged": "Discharge time",
            "status": "outcome",
            "died": ["1"],
        },
        "prediction": {"at": "every visit"},
        "validation": {"folds": 10, "seed": SEED},
    }


def tongji():
    """Published figures merge each day's results into one visit, so the day's last is scored too."""
    held = fitted(tongji_study())[0].with_columns(error=(pl.col("median_days") - pl.col("days")).abs())
    daily = held.group_by("id", pl.col("time").dt.date()).last()
    for rows, name in ((held, "at every result"), (daily, "at each day's last result")):
        yield "Tongji", f"Mean error in days left, {name}", f"{rows['error'].mean():.2f}", ""


def simulated():
    """Of the tenths by prediction, the one whose mean lies furthest from its true mean."""
    run, new = (
        dc.fit(courses(8_000, SEED).study(validation={"test": 0}, model=MODEL)),
        courses(8_000, SEED + 1),
    )
    predicted = run.predict(new.measurements, admissions=new.admissions, now="2030-01-01")
    for truth in new.truth(predicted):
        own = predicted[truth.name].to_numpy()
        gaps = [(own - truth.to_numpy())[tenth].mean() for tenth in np.array_split(np.argsort(own), 10)]
        yield (
            "Simulated",
            f"`{truth.name}`: mean, and the truth's",
            f"{own.mean():.3f}",
            f"{truth.mean():.3f}",
        )
        yield "Simulated", f"`{truth.name}`: largest gap in a tenth", f"{max(gaps, key=abs):+.3f}", ""


if __name__ == "__main__":
    names = sys.argv[1:] or ["eicu", "physionet2012", "tongji", "simulated"]
    print_table(
        ["Data", "Figure", MODEL["name"], "Peer"], (row for name in names for row in globals()[name]())
    )
