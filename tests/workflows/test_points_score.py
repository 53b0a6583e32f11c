"""A points score's printed card is the whole model."""

import json
import operator
import re
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import decursus as dc

SCORE = {"name": "score"}


def patients(count=3000, seed=0, speed=1.0):
    """Simulated. Old age doubles the hazard twice over, and low albumin and the liver ward double it once."""
    rng = np.random.default_rng(seed)
    age, albumin = rng.integers(30, 90, count), rng.uniform(0.2, 2.2, count).round(1)
    albumin[rng.random(count) < 0.2] = np.nan
    ward = rng.choice(["liver", "heart", "lung"], count)
    rate = speed * 2.0 ** (2 * (age >= 70) + (albumin < 0.8) + (ward == "liver")) / 1500
    death, lost = rng.exponential(1 / rate), rng.exponential(400, count)
    table = pl.DataFrame(
        {
            "id": np.arange(count),
            "age": age,
            "albumin": pl.Series(albumin, nan_to_null=True),
            "ward": ward,
            "noise": rng.normal(size=count),
            "days": np.minimum(death, lost),
            "died": (death < lost).astype(int),
        }
    )
    return table, 1 - np.exp(-np.outer(rate, [180, 365]))


def study(table, **model):
    return {
        "task": "risk",
        "time_unit": "days",
        "subjects": {"path": table, "id": "id", "baseline": table.columns[1:-2]},
        "outcome": {"column": "died", "time": "days", "censored": [0], "within": ["180 days", "365 days"]},
        "model": SCORE | model,
    }


def holds(item, records):
    records = [one for one in records if one is not None]
    if item["test"] in ("recorded", "not recorded") or not records:
        return item["test"] == ("recorded" if records else "not recorded")
    test = {
        "at least": operator.ge,
        "below": operator.lt,
        "is": operator.eq,
        "is not": operator.ne,
        "starts with": str.startswith,
    }[item["test"]]
    if item["reads"] in ("any", "every"):
        return {"any": any, "every": all}[item["reads"]](test(one, item["value"]) for one in records)
    return test(
        {"lowest": min, "highest": max}.get(item["reads"], lambda own: own[-1])(records), item["value"]
    )


def by_hand(card, records):
    """`records` has each column's values, in order of time."""
    total = sum(item["points"] for item in card["items"] if holds(item, records.get(item["column"], [])))
    return min(card["totals"], key=lambda line: abs(line["total"] - total))["risks"]


def of_table(card, table):
    return [by_hand(card, {name: [value] for name, value in row.items()}) for row in table.to_dicts()]


def card_in(folder):
    return json.loads((folder / "results.json").read_text())["card"]


def predicted(run, table):
    return run.predict(subjects=table).select(pl.col("^risk.*$")).to_numpy()[:, -2:]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return dc.fit(study(patients()[0]), tmp_path_factory.mktemp("score") / "run", jobs=1)


def test_the_card_gives_the_risks_of_predict(run):
    new = patients(300, seed=1)[0].with_columns(pl.when(pl.col("id") > 9).then("age"))
    np.testing.assert_allclose(predicted(dc.load(run.folder), new), of_table(card_in(run.folder), new))


def test_it_finds_the_planted_items_and_their_risks_despite_censoring(run):
    items = {
        (one["column"], one["test"], one["value"]): one["points"] for one in card_in(run.folder)["items"]
    }
    assert items.keys() == {("age", "at least", 70), ("albumin", "below", 0.8), ("ward", "is", "liver")}
    assert items["age", "at least", 70] > items["ward", "is", "liver"] > 0
    new, truth = patients(2000, seed=2)
    errors = predicted(run, new) - truth
    assert np.abs(errors.mean(0)).max() < 0.02
    assert np.abs(errors).mean() < 0.03


def test_the_report_prints_the_card(run):
    section = re.search(r'<section id="card">.*?</section>', (run.folder / "report.html").read_text(), re.S)[
        0
    ]
    text = " ".join(re.sub("<[^>]+>", " ", section).split())
    card = card_in(run.folder)
    assert f"age is at least 70 +{card['items'][0]['points']}" in text
    assert "Risk within 180 days Risk within 365 days 0 or less" in text
    last = card["totals"][-1]
    assert f"{last['total']} or more {last['risks'][0]:.0%} {last['risks'][1]:.0%}" in text


def test_a_patient_is_explained_by_the_items_that_hold(run):
    one = patients(1)[0].with_columns(age=85, albumin=1.5, ward=pl.lit("heart"))
    effects = run.explain(0, subjects=one).variables.filter(pl.col("effect") > 0)
    assert effects["name"].to_list() == ["age"]


@pytest.mark.filterwarnings("ignore:The model does clearly better")
def test_a_recalibrated_copy_has_its_own_card(run, tmp_path):
    elsewhere, copy = patients(800, seed=3, speed=2)[0], tmp_path / "copy"
    dc.validate(run, study(elsewhere), recalibrate=copy, jobs=1)
    risks = predicted(dc.load(copy), elsewhere)
    np.testing.assert_allclose(risks, of_table(card_in(copy), elsewhere))
    assert risks.mean() > 1.2 * predicted(run, elsewhere).mean()


def test_a_group_of_diagnoses_means_all_its_codes_and_items_are_limited(tmp_path):
    rng = np.random.default_rng(0)
    codes = [f"{letter}2{rng.integers(10)}.{rng.integers(10)}" for letter in rng.choice(list("FGIJ"), 600)]
    table = patients(600)[0].with_columns(ward=pl.Series(["F20.0"] * 40 + codes[40:]))
    is_ill = pl.col("ward").str.starts_with("F")
    table = table.with_columns(pl.col("days") / pl.when(is_ill).then(30).otherwise(1))
    table = table.with_columns(died=pl.col("died").cast(bool) | (is_ill & (pl.col("id") % 4 > 0))).cast(
        {"died": int}
    )
    run = dc.fit(study(table, max_items=1), tmp_path / "run", jobs=1)
    (item,) = card_in(run.folder)["items"]
    assert (item["test"], item["value"]) == ("starts with", "F2")
    np.testing.assert_allclose(predicted(run, table), of_table(card_in(run.folder), table))


def test_the_card_applies_to_raw_measurements(tmp_path):
    rng, lines, dead, seen = np.random.default_rng(0), [], [], []
    for patient in range(1200):
        records = {
            "pulse": rng.normal(85, 15, 3).round().tolist(),
            "lactate": rng.uniform(0.5, 4, 2 * (rng.random() < 0.7)).round(1).tolist(),
            "rhythm": rng.choice(["sinus", "irregular"], 3, p=[0.85, 0.15]).tolist(),
        }
        for name, values in records.items():
            lines += [(patient, hour + 1, name, str(value)) for hour, value in enumerate(values)]
        lines.append((patient, 30, "pulse", "190"))  # after the prediction
        signs = (max(records["pulse"]) >= 100) + (not records["lactate"]) + ("irregular" in records["rhythm"])
        dead.append(int(rng.random() < expit(1.5 * signs - 2.5)))
        seen.append(records)
    measurements = pl.DataFrame(lines, ["id", "hour", "name", "value"], orient="row")
    subjects = pl.DataFrame({"id": np.arange(len(dead)), "died": dead})
    keys = {
        "task": "risk",
        "time_unit": "hours",
        "measurements": {
            "path": measurements,
            "id": "id",
            "time": "hour",
            "variable": "name",
            "value": "value",
        },
        "subjects": {"path": subjects, "id": "id"},
        "outcome": {"column": "died"},
        "prediction": {"at": "24 hours"},
        "model": SCORE,
    }
    run = dc.fit(keys, tmp_path / "run", jobs=1)
    card, risks = card_in(run.folder), run.predict(measurements, subjects)
    assert {("pulse", "highest"), ("lactate", "any"), ("rhythm", "any")} <= {
        (item["column"], item["reads"]) for item in card["items"]
    }
    np.testing.assert_allclose(risks["risk"], [by_hand(card, seen[int(id)])[0] for id in risks["id"]])


def test_no_cut_off_singles_out_a_few_patients(tmp_path):
    table = patients(400)[0].with_columns(noise=pl.when(pl.col("id") < 6).then(123.456).otherwise("noise"))
    table = table.with_columns(died=pl.col("died").cast(bool) | (pl.col("id") < 6)).cast({"died": int})
    run = dc.fit(study(table, max_items=20), tmp_path / "run", jobs=1)
    for item in card_in(run.folder)["items"]:
        assert 10 <= sum(holds(item, [value]) for value in table[item["column"]]) <= len(table) - 10
        assert not isinstance(item.get("value"), float) or item["value"] == round(item["value"], 2)


def test_earlier_visits_without_the_event_do_not_thin_the_card(public_data):
    """Each patient has about six visits, but few of them fall in the year before a death."""
    keys = tomllib.loads((Path(__file__).parents[2] / "examples/pbcseq.toml").read_text("utf-8"))
    keys["measurements"]["path"] = public_data / "pbcseq.csv"
    run = dc.fit(keys | {"model": {"name": "score"}, "validation": {"folds": 3}}, jobs=1)
    assert len(run.record.card.items) > 3 and run.metrics["auprc"]["value"] > 0.5
