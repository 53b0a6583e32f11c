"""A simulated ward with dates, as frames that a test can spoil in the ways that exports do."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

import decursus as dc

UNITS = {"creatinine": "mg/dL", "pulse": "/min", "temperature": "°C", "marker": "GPL"}


def ward(count=200, seed=0):
    """Measurements and stays. The sick ones' creatinine and pulse rise, and they are measured more often."""
    random = np.random.default_rng(seed)
    sick = random.normal(size=count)
    admitted = [datetime(2022, 1, 1) + timedelta(minutes=int(at)) for at in random.choice(500_000, count)]
    stays = pl.DataFrame(
        {
            "stay": [f"S{number:03}" for number in range(count)],
            "admitted": admitted,
            "age": random.integers(30, 95, count),
            "status": np.where(random.logistic(size=count) < 2 * sick - 1, "died", "home"),
            "left": [start + timedelta(hours=random.uniform(80, 400)) for start in admitted],
        }
    )
    rows = [
        (stay, start + timedelta(hours=hour), test, round(value, 2))
        for stay, start, own in zip(stays["stay"], admitted, sick, strict=True)
        for hour in range(2, 60, 5)
        for test, value in {
            "creatinine": np.exp(0.3 * own * hour / 48 + random.normal(0, 0.15)),
            "pulse": 85 + 6 * own * hour / 48 + random.normal(0, 8),
            "temperature": 37 + 0.3 * own + random.normal(0, 0.3),
            "marker": np.exp(2 + 0.2 * own + random.normal(0, 0.2)),
        }.items()
        if random.random() < 0.7 + 0.1 * own
    ]
    return pl.DataFrame(rows, ["stay", "charted", "test", "result"], orient="row"), stays


def study(labs, stays, /, **changes):
    """Each of `changes` updates a section."""
    keys = {
        "task": "risk",
        "measurements": {
            "path": labs,
            "id": "stay",
            "time": "charted",
            "variable": "test",
            "value": "result",
        },
        "subjects": {"path": stays, "start": "admitted", "baseline": ["age"]},
        "outcome": {"column": "status", "event": ["died"], "time": "left"},
        "prediction": {"at": "48 hours"},
        "model": {"name": "logistic", "members": 1},
        "validation": {},
    }
    keys |= {section: keys[section] | change for section, change in changes.items()}
    return keys | {"validation": keys["validation"] or {"test": 0}}


def fitted(labs, stays, /, out=None, **changes):
    return dc.fit(study(labs, stays, **changes), out, jobs=1)


def risks(run, labs, stays, **options):
    """NaN for an empty one."""
    return run.predict(labs, stays, **options)["risk"].to_numpy()


def of(labs, stays):
    """The measurements of these stays, and the stays."""
    return labs.join(stays, on="stay", how="semi"), stays


def rescaled(labs, test, factor, where=True):
    chosen = (pl.col("test") == test) & where
    return labs.with_columns(pl.when(chosen).then(pl.col("result") * factor).otherwise("result"))
