"""Small risk studies over frames, in which every label and record can be checked by eye."""

import numpy as np
import polars as pl

from decursus.cohort.build import build_cohort
from decursus.study.load import load_study


def ward(subjects=120, seed=0):
    """Stays with a heart rate and a creatinine at whole hours, of which every fourth ends in death."""
    random = np.random.default_rng(seed)
    ids = [f"s{number:03}" for number in range(subjects)]
    died = np.arange(subjects) % 4 == 0
    stays = pl.DataFrame(
        {
            "id": ids,
            "age": random.integers(30, 90, subjects),
            "sex": random.choice(["f", "m"], subjects),
            "status": np.where(died, "died", "home"),
            "ended": random.integers(60, 600, subjects).astype(float),
        }
    )
    rows = [
        (one, float(hour), name, round(random.normal(typical + shift * dies, spread), 2))
        for one, dies in zip(ids, died, strict=True)
        for name, typical, shift, spread in (("Heart Rate", 80, 12, 10), ("creatinine", 1.2, 0.2, 0.2))
        for hour in random.choice(49, random.integers(2, 7), replace=False)
    ]
    return log(rows), stays


def log(rows):
    return pl.DataFrame(rows, ["id", "hour", "test", "value"], orient="row")


def with_rows(measurements, rows):
    return pl.concat([measurements, log(rows)], how="vertical_relaxed")


def study(measurements, stays, /, **changes):
    """Each of `changes` updates a section, or replaces it if it is no dict. A None removes a key."""
    keys = {
        "task": "risk",
        "time_unit": "hours",
        "measurements": {
            "path": measurements,
            "id": "id",
            "time": "hour",
            "variable": "test",
            "value": "value",
        },
        "subjects": {"path": stays, "id": "id", "baseline": ["age", "sex"]},
        "outcome": {"column": "status", "event": ["died"], "time": "ended"},
        "prediction": {"at": "48 hours"},
        "validation": {"test": 0},
        "model": {"name": "logistic"},
    }
    for section, change in changes.items():
        keys[section] = keys.get(section, {}) | change if isinstance(change, dict) else change
    return without_nones(keys)


def without_nones(keys):
    return {k: without_nones(v) if isinstance(v, dict) else v for k, v in keys.items() if v is not None}


def build(measurements, stays, /, **changes):
    return build_cohort(load_study(study(measurements, stays, **changes)))


def records_of(cohort, subject, variable):
    """The (hour, value) pairs of one series."""
    series = list(cohort.ids).index(subject) * len(cohort.variables) + cohort.variables.index(variable)
    span = slice(*cohort.offsets[series : series + 2])
    return list(zip(cohort.times[span].tolist(), cohort.values[span].tolist(), strict=True))


def labels_of(cohort, subject):
    rows = cohort.point_subjects == list(cohort.ids).index(subject)
    return [None if np.isnan(label) else int(label) for label in cohort.labels[rows]]


def changed(stays, subject, **values):
    is_subject = pl.col("id") == subject
    return stays.with_columns(
        pl.when(is_subject).then(pl.lit(v)).otherwise(k).alias(k) for k, v in values.items()
    )


def files(folder, measurements, stays, /, **changes):
    """The study written out as CSV and TOML. Returns the study's path."""
    import tomli_w

    measurements.write_csv(folder / "labs.csv")
    stays.write_csv(folder / "stays.csv")
    (folder / "study.toml").write_text(tomli_w.dumps(study("labs.csv", "stays.csv", **changes)))
    return folder / "study.toml"


def made_usual(column, usual, by):
    """As the manual says to check an effect: the usual value, with a hair added after every other change."""
    changes_to_come = pl.col(column).reverse().rle_id().reverse().over(by)
    return float(usual) * (1 + 1e-7 * (changes_to_come % 2))
