"""[labels], and the labels of a statistics package's file, on every page."""

import json
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pyreadstat
import pytest
import small_studies
from bs4 import BeautifulSoup

import decursus as dc
from decursus.report.labels import Labels
from decursus.simulate.admissions import planted_stays
from decursus.simulate.measurements import hospital

MARKUP = "<img src=x onerror=alert(1)> & {{ 7*7 }} </script>"


def everything_shown(page):
    """Its text, charts and printed form, less the names that messages quote beside their labels."""
    soup = BeautifulSoup(page.html, "html.parser")
    assert not soup.select("img[onerror]")
    for hidden in soup.select("script, style, code"):
        hidden.decompose()
    charts = json.dumps([(chart.title, chart.caption, chart.spec) for chart in page.charts.values()])
    return re.sub(r"`\w+`", "", f"{soup.get_text(' ')} {charts} {page!r}")


def test_every_page_of_a_stay_run_shows_labels_and_its_results_keep_names(tmp_path):
    stays = planted_stays(1500, true=2, null=2, effect=0.5, interaction=0.6).with_row_index("stay")
    stays = stays.rename(lambda name: name if name in ("days", "left", "stay") else f"zq_{name}")
    in_file = {name: f"Measure {at}" for at, name in enumerate(stays.columns) if name.startswith("zq_")}
    pyreadstat.write_sav(stays.to_pandas(), tmp_path / "stays.sav", column_labels=in_file)
    study = {
        "task": "stay",
        "admissions": {"path": tmp_path / "stays.sav", "id": "stay", "exclude": []},
        "outcome": {"length": "days", "status": "left", "censored": [0]},
        "labels": {"ZQ_TRUE_00": MARKUP},
    }
    dc.fit(study, tmp_path / "run", jobs=1)
    run = dc.load(tmp_path / "run")
    bare = study | {"admissions": study["admissions"] | {"path": stays.head(900)}, "labels": {}}
    explained = run.explain(3, admissions=stays)
    for page in (run.report, explained, dc.validate(run, bare, jobs=1)):
        shown = everything_shown(page)
        assert "zq_" not in shown
        assert MARKUP in shown
        assert "Measure 2" in shown and "Measure 1" not in shown
    assert "zq_true_00" in run.results["selected"] and "zq_true_00" in explained.effects["column"]


def test_every_page_of_a_risk_run_shows_labels(tmp_path):
    measurements, stays = small_studies.ward(240)
    measurements = measurements.with_columns(test="zq_" + measurements["test"])
    stays = stays.rename({name: f"zq_{name}" for name in ("age", "sex", "status")})
    labels = {"zq_Heart Rate": "Pulse", "zq_creatinine": MARKUP, "zq_age": "Years", "zq_sex": "Gender"}
    study = small_studies.study(
        measurements,
        stays,
        subjects={"baseline": ["zq_age", "zq_sex"]},
        outcome={"column": "zq_status"},
        validation={"test": 0.4, "subgroups": ["zq_sex"]},
        labels=labels | {"zq_status": "how the stay ended"},
    )
    run = dc.fit(study, jobs=1)
    explained = run.explain("s004", measurements=measurements, subjects=stays)
    for page in (run.report, explained):
        shown = everything_shown(page)
        assert "zq_" not in shown
        assert all(label in shown for label in ("Pulse", MARKUP, "how the stay ended"))
    assert "zq_" not in everything_shown(dc.compare(study, models=["logistic"], jobs=1))
    assert {line["name"] for line in run.results["importance"]} == set(labels)
    assert set(explained.variables["name"]) == set(labels)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("bp (first)", "Pressure (first)"),
        ("K (serum) = high", "Potassium = high"),
        ("k", "k"),
        ("a", "b"),
        ("blank", "blank"),
    ],
)
def test_an_input_made_from_a_column_takes_its_label(name, shown):
    labels = Labels({"bp": "Pressure", "K (serum)": "Potassium", "a": "b", "b": "a", "blank": " "})
    assert labels.of(name) == shown


def test_the_ward_page_shows_labels_and_its_table_keeps_names():
    site = hospital(500, density=0.5)
    labs = site.measurements.with_columns(test="zq_" + site.measurements["test"])
    stays = site.stays.rename({"site": "zq_site", "status": "zq_status"})
    labels = {name: f"Test {at}" for at, name in enumerate(labs["test"].unique().sort())}
    labels |= {"zq_heart rate": MARKUP, "zq_site": "Building", "zq_status": "the ending", "risk": "Score"}
    study = site.study(model={"name": "logistic"}, validation={"test": 0}, labels=labels)
    study["measurements"]["path"], study["subjects"]["path"] = labs, stays
    study["outcome"]["column"] = "zq_status"
    page = dc.today(dc.fit(study, jobs=1), measurements=labs, subjects=stays, now="2022-06-01", by="zq_site")
    shown = everything_shown(page)
    assert "zq_" not in page.html and "Score" not in page.html
    assert all(label in shown for label in (MARKUP, "Building", "the ending"))
    assert page.table["reasons"].str.contains("zq_").any()


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
@pytest.mark.parametrize("labels", [{}, {"dob": "birth"}])
def test_a_date_is_named_everywhere_as_the_years_since_it(labels):
    random, admitted = np.random.default_rng(0), date(2024, 1, 1)
    age = random.uniform(20, 95, 1500)
    died = random.random(len(age)) < np.where(age >= 70, 0.5, 0.05)
    born = [admitted - timedelta(days=round(365.25 * one)) for one in age]
    table = pl.DataFrame({"id": range(len(age)), "admitted": admitted, "dob": born, "died": died * 1})
    study = {
        "task": "risk",
        "subjects": {"path": table, "id": "id", "start": "admitted", "baseline": ["dob"]},
        "outcome": {"column": "died"},
        "model": {"name": "score"},
        "labels": labels,
    }
    run, word = dc.fit(study, jobs=1), labels.get("dob", "dob")
    assert f"higher values of years since {word}" in run.report.html
    assert f"years since {word} is at least 70" in run.report.html
    for page in (run.report, dc.validate(run, study, jobs=1)):
        shown = re.findall(
            r"(years since )?\b(dob|birth)\b", BeautifulSoup(page.html, "html.parser").body.get_text(" ")
        )
        assert set(shown) == {("years since ", word)}
    assert f"years since {word}: 9" in run.explain(str(age.argmax()), subjects=table).html
