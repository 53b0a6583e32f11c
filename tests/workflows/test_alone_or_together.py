"""Whoever else is in the file, a patient's prediction is the same number or empty."""

import os
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from raw_ward import UNITS, fitted, ward

import decursus as dc

pytestmark = pytest.mark.filterwarnings("ignore::decursus.DataWarning")
FILES = int(os.environ.get("FILES_TRIED", "20"))


def sometimes(random, cells, *odd):
    """Each of `odd` rewrites about one cell in twelve."""
    picks = random.integers(12, size=len(cells))
    return [
        odd[pick](cell) if pick < len(odd) else str(cell) for cell, pick in zip(cells, picks, strict=True)
    ]


def messy_stays(stays, random):
    """Day-first dates, decimal commas, codes for no value, open ends, pairs, flags and free text."""
    days = (stays["left"] - stays["admitted"]).dt.total_hours().to_numpy() / 24
    weights = [f"{weight:.1f}".replace(".", ",") for weight in random.normal(70 + days, 10)]
    pressures = [f"{high}/{high - 45}" for high in random.integers(100, 170, len(days))]
    columns = {
        "age": sometimes(random, stays["age"], lambda _: "999", lambda _: "90+", lambda _: ""),
        "weight": sometimes(random, weights, lambda _: "-1", lambda cell: f"{cell} kg", lambda _: "declined"),
        "pressure": sometimes(random, pressures, lambda _: "NA"),
        "smoker": np.where(random.random(len(days)) < days / 20, "yes", "no"),
        "ward": sometimes(
            random, random.choice(["01", "02", "10"], len(days)), lambda _: f"see {random.random()}"
        ),
    }
    dates = pl.col("admitted", "left").dt.to_string("%d/%m/%Y %H:%M")
    return stays.with_columns(dates, **{name: pl.Series(cells) for name, cells in columns.items()})


def messy_labs(labs, random):
    """Flags, limits, codes for no value, words, a second unit and copies."""
    is_si = (pl.col("test") == "creatinine") & pl.col("stay").str.contains("[147]$")
    labs = labs.with_columns(
        pl.col("charted").dt.to_string("%d/%m/%Y %H:%M"),
        result=pl.when(is_si).then(pl.col("result") * 88.4).otherwise("result").round(2),
        unit=pl.when(is_si).then(pl.lit("umol/L")).otherwise(pl.col("test").replace_strict(UNITS)),
    )
    odd = (lambda cell: f"{cell} H", lambda cell: f"<{cell}", lambda _: "-999", lambda _: "clotted")
    labs = labs.with_columns(result=pl.Series(sometimes(random, labs["result"], *odd)))
    return pl.concat([labs, labs.sample(fraction=0.1, seed=0)])


def companies(stays, random):
    """Sets of ids: one patient, a few, many, and all those who share one odd cell."""
    for number in range(FILES):
        if number % 4 < 3:
            yield stays["stay"].sample([1, 3, 25][number % 4], seed=number)
        else:
            column = random.choice(["age", "weight", "smoker", "ward"])
            commonest = stays[column].value_counts().sort("count", column)[column][-1 - number // 4 % 2]
            yield stays.filter(pl.col(column) == commonest)["stay"]


def saved(table, ids, path):
    table.filter(pl.col("stay").is_in(ids.implode())).sample(fraction=1, shuffle=True, seed=1).write_csv(path)
    return path


def compared(found, everyone, column):
    """How many numbers there were to compare."""
    both = found.join(everyone, on=[key for key in ("id", "time") if key in found], suffix=" in all")
    assert both.height == found.height > 0
    both = both.drop_nulls(column)
    np.testing.assert_allclose(both[column], both[f"{column} in all"], rtol=1e-5, atol=1e-6)
    return both.height


BASELINE = ["age", "weight", "pressure", "smoker", "ward"]


@pytest.mark.parametrize("at", ["48 hours", "every visit"])
def test_a_risk(at, tmp_path):
    random = np.random.default_rng(0)
    labs, stays = ward(200)
    changes = {"subjects": {"baseline": BASELINE}, "prediction": {"at": at}}
    run = fitted(messy_labs(labs, random), messy_stays(stays, random), **changes)
    assert not run.results["left_out"]

    labs, stays = ward(60, seed=1)
    # Every fifth is the latest to come in, and only 20 hours into the stay.
    is_new = pl.col("stay").str.contains("[05]$")
    moves = stays.select(
        "stay", start="admitted", move=is_new.cast(pl.Int64) * (pl.col("admitted").max() - pl.col("admitted"))
    )
    labs = labs.join(moves, on="stay").filter(
        ~is_new | (pl.col("charted") < pl.col("start") + timedelta(hours=20))
    )
    later = pl.col("move") + is_new.cast(pl.Int64) * pl.duration(days=9)
    labs = messy_labs(labs.with_columns(pl.col("charted") + later).drop("start", "move"), random)
    stays = stays.join(moves, on="stay").with_columns(pl.col("admitted", "left") + later)
    stays = messy_stays(stays.drop("start", "move"), random)

    def predicted(ids):
        return run.predict(saved(labs, ids, tmp_path / "labs.csv"), saved(stays, ids, tmp_path / "stays.csv"))

    everyone = predicted(stays["stay"])
    assert everyone["risk"].null_count() == (12 if at == "48 hours" else 0)
    assert sum(compared(predicted(ids), everyone, "risk") for ids in companies(stays, random)) > 4 * FILES


def test_a_stay(tmp_path):
    random = np.random.default_rng(0)
    forced = ["age", "weight", "pressure (first)", "smoker", "ward", "admitted (weekday)", "admitted (hour)"]
    keys = {
        "task": "stay",
        "admissions": {"path": messy_stays(ward(400)[1], random), "id": "stay", "exclude": ["status"]},
        "outcome": {"admitted": "admitted", "discharged": "left"},
        "selection": {"force": forced},
        "validation": {"test": 0},
    }
    run, stays = dc.fit(keys, jobs=1), messy_stays(ward(60, seed=1)[1], random)

    def predicted(ids):
        return run.predict(admissions=saved(stays, ids, tmp_path / "stays.csv"))

    everyone = predicted(stays["stay"])
    assert everyone["expected_days"].n_unique() > 50
    for ids in companies(stays, random):
        assert compared(predicted(ids), everyone, "expected_days") == len(ids)
