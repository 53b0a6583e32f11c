"""Directions, shapes and a patient's reasons, against planted truth and against `predict`."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import decursus as dc
from decursus.risk.explain.reasons import every_reason

START = datetime(2024, 3, 1, 9, 30)
LATER = START + timedelta(days=2)
USUAL = {"lactate": 2.0, "albumin": 35.0, "sodium": 140.0, "urea": 6.0}
SPREAD = {"lactate": 0.4, "albumin": 5.0, "sodium": 4.0, "urea": 1.0}


def ward(size, seed):
    """Simulated. Risk rises with lactate, falls with albumin, and is U-shaped in sodium. Urea is noise."""
    random, ids = np.random.default_rng(seed), [f"p{number}" for number in range(size)]
    z = {name: random.normal(size=size) for name in USUAL}
    state = random.choice(["Alert", "Drowsy", "Unresponsive"], size, p=[0.75, 0.15, 0.1])
    site = random.choice(["north", "south"], size, p=[0.6, 0.4])
    log_odds = -2.6 + z["lactate"] - z["albumin"] + 0.6 * z["sodium"] ** 2 + 2 * (state == "Unresponsive")
    results = {name: (USUAL[name] + SPREAD[name] * z[name]).round(1).astype(str) for name in USUAL}
    results |= {"pulse": np.where(random.random(size) < 0.97, "75", "76"), "consciousness": state}
    chart = pl.concat(
        pl.DataFrame({"id": ids, "time": START + timedelta(hours=hours), "test": name, "result": values})
        for name, values in results.items()
        for hours in (2, 20)
    )
    died = random.random(size) < expit(log_odds + (site == "south"))
    return chart, pl.DataFrame({"id": ids, "admitted": START, "site": site, "died": died.astype(int)})


CHART, PATIENTS = ward(2500, 0)


@pytest.fixture(scope="module")
def run():
    return dc.fit(
        {
            "task": "risk",
            "measurements": {
                "path": CHART,
                "id": "id",
                "time": "time",
                "variable": "test",
                "value": "result",
            },
            "subjects": {"path": PATIENTS, "id": "id", "start": "admitted", "baseline": ["site"]},
            "outcome": {"column": "died", "event": 1},
            "prediction": {"at": "29 hours"},
            "model": {"name": "trees"},
            "validation": {"test": 0.3},
        },
        jobs=1,
    )


def given(chart, name, value):
    return chart.with_columns(result=pl.when(test=name).then(pl.lit(value)).otherwise("result"))


def test_directions_are_the_planted_ones(run):
    directions = {line["name"]: line["direction"] for line in run.results["importance"]}
    assert [directions[name] for name in ("lactate", "albumin", "sodium", "site")] == [
        "raises",
        "lowers",
        "both",
        "levels",
    ]
    assert next(way for name, way in directions.items() if "unresponsive" in name.lower()) == "raises"
    opening = " ".join(run.report.summary.parts["What drives it"])
    assert "higher values of lactate" in opening and "lower values of albumin" in opening
    assert {"shapes", "levels"} <= set(run.charts)


@pytest.mark.parametrize("name", ["lactate", "albumin", "sodium"])
def test_a_shape_is_what_predict_gives(run, name):
    shape = next(line.shape for line in run.record.importance if line.name == name)
    chart, patients = ward(150, 1)
    risks = [
        run.predict(given(chart, name, point.label), patients, accept_shift=name)["risk"] for point in shape
    ]
    log_odds = logit(risks).mean(axis=1)
    usual = [point.ratio for point in shape].index(1)
    assert np.log([point.ratio for point in shape]) == pytest.approx(log_odds - log_odds[usual], abs=0.2)


def test_a_normal_value_is_seldom_a_main_reason(run):
    chart, patients = ward(40, 2)
    normal = named = 0
    for id in patients["id"]:
        found = run.explain(id, measurements=chart.filter(id=id), subjects=patients.filter(id=id))
        assert found.variables.filter(name="pulse", value="75")["effect"].sum() == 0
        main = {name: value for name, value in found.variables["name", "value"].rows() if name in str(found)}
        named += bool(main)
        normal += (
            main.get("consciousness") == "alert"
            or "pulse" in main
            or any(abs(float(main[name]) - USUAL[name]) < 0.6 * SPREAD[name] for name in main.keys() & USUAL)
        )
    assert named > 30 and normal < 0.05 * patients.height


def test_nor_among_a_thousand_patients(run):
    chart, patients = ward(1000, 3)
    data = run.predictor.data(run.study_for(measurements=chart, subjects=patients))
    main = every_reason(run.predictor.model, data, np.arange(1000)).filter("stands_out")
    gap = (
        pl.col("value").cast(float, strict=False) - pl.col("name").replace_strict(USUAL, default=None)
    ).abs()
    is_middling = gap < 0.674 * pl.col("name").replace_strict(SPREAD, default=None)  # between the quartiles
    normal = main.filter(is_middling | pl.col("value").is_in(["alert", "75", "76"]))
    assert main["id"].n_unique() > 750 and normal["id"].n_unique() < 50


def one_patient(run, **results):
    chart = pl.DataFrame(
        {
            "id": "p0",
            "time": START + timedelta(hours=3),
            "test": list(results),
            "result": list(results.values()),
        }
    )
    found = run.explain("p0", measurements=chart, subjects=PATIENTS.head(1), now=LATER)
    return found, re.sub(r"<script>.*?</script>", "", found.html, flags=re.S), chart


@pytest.mark.filterwarnings("ignore:Nobody has")
@pytest.mark.parametrize("text", ["unresponsive", "drowsy"])
def test_a_result_in_words_is_one_variable_with_its_own_text(run, text):
    found, page, chart = one_patient(run, consciousness=text.title())
    assert found.records["name", "text"].rows() == [("consciousness", text)]
    line = found.variables.filter(pl.col("name").str.contains("consciousness")).row(named=True)
    assert (line["name"], line["value"], line["usual"]) == ("consciousness", text, "alert")
    alert = run.predict(given(chart, "consciousness", "Alert"), PATIENTS.head(1), now=LATER)["risk"][0]
    assert line["effect"] == found.records["effect"][0] == pytest.approx(found.risk - alert, abs=1e-6)
    assert "consciousness =" not in page and "What was not measured" in page


@pytest.mark.filterwarnings("ignore:Nobody has")
def test_a_page_has_real_times_and_values_as_written(run):
    _, page, _ = one_patient(run, lactate="0.9", sodium="151.3")
    assert "2 Mar 2024, 14:30" in page and "1 Mar 2024, 12:30" in page
    assert "lactate: 0.9 (usual 2)" in page and not re.search(r"0\.8999|151\.3000", page)


def test_a_page_says_at_the_top_that_nothing_was_measured(run):
    found = run.explain("p0", measurements=CHART.filter(pl.col("id") != "p0"), subjects=PATIENTS)
    assert "Nothing that the model reads was measured" in found.html.partition("</header>")[0]


@pytest.mark.parametrize(("name", "share"), [("trees", 0.15), ("score", 0.15), ("score", 0.025)])
def test_a_dip_that_has_passed_gives_a_direction(name, share):
    """Simulated. A low temperature early on is deadly, and every latest one is normal."""
    random, ids = np.random.default_rng(0), np.arange(3000)
    dipped = random.random(len(ids)) < share
    early, late = random.uniform(36.5, 37.5, (2, len(ids))).round(1)
    chart = pl.concat(
        pl.DataFrame({"id": ids, "hour": hour, "temp": values})
        for hour, values in ((2, early - 3 * dipped), (20, late))
    )
    died = random.random(len(ids)) < np.where(dipped, 0.8, 0.05)
    study = {
        "task": "risk",
        "time_unit": "hours",
        "measurements": {"path": chart, "id": "id", "time": "hour"},
        "subjects": {"path": pl.DataFrame({"id": ids, "died": died * 1}), "id": "id"},
        "outcome": {"column": "died"},
        "prediction": {"at": "24 hours"},
        "model": {"name": name},
    }
    (temp,) = dc.fit(study, jobs=1).record.importance
    assert temp.direction == "lowers" and temp.shape[0].value < 35 and temp.shape[0].ratio > 5
