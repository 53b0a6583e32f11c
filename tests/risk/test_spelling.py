"""Levels are compared in lower case, and shown as their table mostly writes them."""

import numpy as np
import polars as pl
import pytest

import decursus as dc
from decursus.simulate.courses import courses

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")


@pytest.mark.parametrize("model", ["score", "logistic"])
def test_no_page_shows_a_level_in_lower_case(model):
    random = np.random.default_rng(0)
    reason = random.choice(["COPD", "CHF, Acute", "chf, acute", "DKA"], 2000, p=[0.5, 0.25, 0.02, 0.23])
    died = random.random(2000) < np.where(np.char.lower(reason) == "chf, acute", 0.5, 0.1)
    table = pl.DataFrame(
        {"id": range(2000), "reason": reason, "age": random.normal(60, 9, 2000), "died": died}
    )
    study = {
        "task": "risk",
        "subjects": {"path": table, "id": "id", "exclude": []},
        "outcome": {"column": "died"},
        "model": {"name": model},
        "validation": {"subgroups": ["reason"]},
    }
    run = dc.fit(study, jobs=1)
    page = run.explain(int((reason == "chf, acute").argmax()), subjects=table)
    assert "reason: CHF, Acute (usual COPD)" in page.variables["reason"]
    for text in (run.report.html, page.html):
        assert "CHF, Acute" in text and "chf, acute" not in text and "copd" not in text


def test_nor_does_a_page_of_the_days_left():
    site = courses(600, seed=2)
    source = np.where(site.grades[:, 0] >= 3, "Operating Room", "ED")
    admissions = site.admissions.with_columns(source=source)
    study = site.study(model={"name": "trees"})
    study["admissions"]["path"] = admissions
    run = dc.fit(study, jobs=1)
    longest = admissions.filter(source="Operating Room").sort(pl.col("left") - pl.col("came"))["stay"][-1]
    page = run.explain(longest, admissions=admissions, measurements=site.measurements)
    assert "Operating Room" in page.variables["value"].to_list()
    for text in (run.report.html, page.html):
        assert "operating room" not in text
