"""Reasons are checked by changing the data and predicting again."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from small_studies import made_usual, study

import decursus as dc
from decursus.evaluation.privacy import POOLED
from decursus.report.reasons import in_brief
from decursus.results.reasons import in_words
from decursus.risk.explain.reasons import every_reason

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
NOW = datetime(2023, 12, 12, 8)


def test_each_effect_on_risk_is_what_a_usual_value_would_change(hospital):
    def risks(observations, stays):
        page = dc.today(hospital.risk, measurements=observations, subjects=stays, now=NOW)
        return dict(page.table["id", "risk"].rows()), page.found["risk"].reasons

    before, reasons = risks(hospital.observations, hospital.stays)
    assert reasons.height > 20 and (reasons["effect"] > 0).all()
    for (name, usual), own in reasons.filter(kind="value").group_by("name", "usual"):
        observations = hospital.observations.filter(pl.col("charted") <= NOW).with_columns(
            result=pl.when(observation=name)
            .then(made_usual("result", usual, ["admission", "observation"]))
            .otherwise("result")
        )
        stays = hospital.stays.with_columns(pl.lit(float(usual)).alias(name))
        after, _ = risks(observations, stays)
        assert [before[id] - after[id] for id in own["id"]] == pytest.approx(
            own["effect"].to_list(), abs=1e-6
        )


def test_each_effect_on_the_stay_is_what_a_usual_value_would_change(hospital):
    page = dc.today(hospital.stay, admissions=hospital.stays, now=NOW)
    before, reasons = dict(page.table["id", "remaining_days"].rows()), page.found["stay"].reasons
    assert {"ward", "frailty"} <= set(reasons["name"])
    for (name, usual), own in reasons.group_by("name", "usual"):
        stays = hospital.stays.with_columns(pl.lit(usual).alias(name))
        after = dict(hospital.stay.predict(admissions=stays, now=NOW)["id", "remaining_days"].rows())
        assert [before[id] - after[id] for id in own["id"]] == pytest.approx(own["effect"].to_list())


def test_the_quick_choice_finds_the_largest_reason_of_those_at_risk(hospital):
    data = {"measurements": hospital.observations, "subjects": hospital.stays}
    page, predictor = dc.today(hospital.risk, **data, now=NOW), hospital.risk.predictor
    read = predictor.data(hospital.risk.study_for(**data), now=NOW, at_now=True)
    every = every_reason(
        predictor.model, read, np.flatnonzero(np.diff(read.cohort.point_subjects, append=-1))
    )
    largest = dict(every.sort("effect").unique("id", keep="last")["id", "name"].rows())
    assert all(largest[id] in reasons for id, reasons in page.table.head(5)["id", "reasons"].rows())


def observed(subjects=900):
    """Death goes with a fast pulse, with not being alert, and with never having had a blood test."""
    random, stays, rows = np.random.default_rng(0), [], []
    for id in map(str, range(subjects)):
        fast, drowsy, untested = random.random(3) < 0.12
        died = random.random() < 0.04 + 0.3 * (int(fast) + int(drowsy) + int(untested))
        stays.append((id, 60, "f", "died" if died else "home", 100.0))
        for hour in (6.0, 24.0, 40.0):
            rows.append((id, hour, "pulse", str(round(random.normal(75 + 45 * fast, 5)))))
            rows.append((id, hour, "consciousness", random.choice(["Voice", "Pain"]) if drowsy else "Alert"))
        rows += [] if untested else [(id, 5.0, "sodium", str(round(random.normal(140, 3))))]
    return (
        pl.DataFrame(rows, ["id", "hour", "test", "value"], orient="row"),
        pl.DataFrame(stays, ["id", "age", "sex", "status", "ended"], orient="row"),
    )


@pytest.mark.parametrize("model", ["trees", "logistic"])
def test_reasons_are_unusual_values_as_recorded_and_what_was_not_measured(model):
    run = dc.fit(study(*observed(), model={"name": model, "members": 1}), jobs=1)
    usual = {"pulse": "75", "consciousness": "Alert", "sodium": "140"}
    patients = {
        "usual": {},
        "fast": {"pulse": "128.9"},
        "rare word": {"consciousness": "Unresponsive"},
        "known word": {"consciousness": "Pain"},
        "untested": {"sodium": None},
    }
    rows = [
        (id, hour, test, value)
        for id, own in patients.items()
        for test, value in (usual | own).items()
        for hour in ((5.0,) if test == "sodium" else (6.0, 24.0, 40.0))
        if value
    ]
    measurements = pl.DataFrame(rows, ["id", "hour", "test", "value"], orient="row")
    subjects = pl.DataFrame({"id": list(patients), "age": 60, "sex": "f"})
    table = dc.today(run, measurements=measurements, subjects=subjects, now=48).table
    assert dict(table["id", "reasons"].rows()) == {
        "usual": None,
        "fast": "pulse: 128.9 (usual 76)",
        "rare word": "consciousness: unresponsive (usual alert)",
        "known word": "consciousness: pain (usual alert)",
        "untested": "sodium not measured",
    }


def graded(subjects=1500):
    """Death goes with a score of 1 or 2, a low mean temperature, and a lactate that is seldom high."""
    random, stays, rows = np.random.default_rng(1), [], []
    for id in map(str, range(subjects)):
        grade, warmth = random.choice(3, p=[0.6, 0.25, 0.15]), random.normal(37, 0.5)
        lactate = random.lognormal(0.4, 0.5)
        logit = -2.5 + 1.2 * grade + 1.5 * (37 - warmth) + 0.5 * (lactate - 1.5)
        stays.append((id, 60, "f", "died" if random.logistic() < logit else "home", 100.0))
        rows += [(id, 6.0, "oedema", float(grade)), (id, 6.0, "lactate", round(lactate, 1))]
        rows += [(id, float(hour), "temp", round(random.normal(warmth, 0.4), 1)) for hour in range(4, 48, 6)]
    return (
        pl.DataFrame(rows, ["id", "hour", "test", "value"], orient="row"),
        pl.DataFrame(stays, ["id", "age", "sex", "status", "ended"], orient="row"),
    )


@pytest.fixture(scope="module")
def graded_run():
    return dc.fit(study(*graded(), model={"name": "blend", "members": 1}), jobs=1)


def one_patient(oedema=0.0, lactate=1.5, temps=(36.9, 37.1, 36.9, 37.0, 37.1, 36.9, 37.0, 37.1)):
    rows = [("p", 6.0, "oedema", oedema), ("p", 6.0, "lactate", lactate)]
    rows += [("p", 4.0 + 6 * step, "temp", temp) for step, temp in enumerate(temps)]
    return {
        "measurements": pl.DataFrame(rows, ["id", "hour", "test", "value"], orient="row"),
        "subjects": pl.DataFrame({"id": ["p"], "age": 60, "sex": "f"}),
    }


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({}, None),
        ({"oedema": 1.0}, "oedema: 1 (usual 0)"),  # which is also the upper quartile
        ({"lactate": 6.5}, "lactate: 6.5 (usual 1.5)"),
        (
            {"temps": (36.1, 36.0, 36.2, 36.1, 36.0, 36.2, 36.1, 36.9)},
            "temp: 36.2 on average, then 36.9 (usual 37)",
        ),
        ({"temps": (33.5, 33.6, 34.0, 36.1, 36.6, 37.0, 37.2, 37.6)}, "temp: 33.5, then 37.6 (usual 37)"),
    ],
)
def test_a_step_of_a_score_a_rare_extreme_and_a_low_run_are_reasons(graded_run, values, reason):
    assert dc.today(graded_run, **one_patient(**values), now=48).table["reasons"].item() == reason


def test_the_risk_with_every_input_usual_is_what_predict_gives(graded_run):
    page = graded_run.explain("p", **one_patient(2.0, 5.0, (36.1, 36.0, 36.2, 36.1)))
    usual = one_patient(temps=(37.00001, 37.0, 37.00001, 37.0))
    assert page.if_usual == pytest.approx(graded_run.predict(**usual)["risk"].item(), abs=1e-3)
    assert page.if_usual < 0.2 < 0.7 < page.risk
    assert "With every input usual at once, the risk would be" in page.html


def test_what_many_patients_lack_has_no_effect_at_all():
    measurements, stays = graded()
    seldom = measurements.filter((pl.col("test") != "lactate") | pl.col("id").str.ends_with("1"))
    run = dc.fit(study(seldom, stays, model={"name": "concare", "members": 1, "epochs": 1}), jobs=1)
    page = run.explain("2", measurements=seldom, subjects=stays)
    assert page.variables.filter(name="lactate")["effect"].item() == 0
    assert "Nearly all patients have these" not in page.html


def test_a_pool_of_rare_levels_is_not_named_as_usual():
    reasons = pl.DataFrame(
        {"name": "diagnosis", "kind": "value", "value": "sepsis", "usual": [POOLED, "cva"]}
    )
    assert reasons.select(in_words()).to_series().to_list() == [
        "diagnosis: sepsis",
        "diagnosis: sepsis (usual cva)",
    ]


def test_a_reason_is_called_the_largest_only_if_it_is():
    variables = pl.DataFrame(
        {"name": ["pulse", "age", "urea"], "value": "1", "effect": [0.3, -0.2, 0.1]},
    ).with_columns(stands_out=pl.col("name") != "pulse")
    assert in_brief(variables, "Raising", "Lowering") == (
        "Of the values that stand out, raising it most: urea. Lowering it most: age."
    )
