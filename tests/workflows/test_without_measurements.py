"""A risk study of one row a patient, on simulated tables whose true risks are known."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import decursus as dc


def patients(count=1500, seed=0):
    random = np.random.default_rng(seed)
    age, sodium = random.uniform(20, 90, count), random.normal(138, 5, count)
    smoker = random.random(count) < 0.3
    score = (age - 55) / 25 + 0.8 * smoker + np.abs(sodium - 138) / 5
    rate = np.exp(score - 1) / 900
    death, last_seen = random.exponential(1 / rate), random.uniform(30, 1500, count)
    table = pl.DataFrame(
        {
            "patient_id": [f"p{number}" for number in range(count)],
            "age": age.round(),
            "sodium": sodium.round(),
            "smoker": np.where(smoker, "yes", "no"),
            "relapse": (random.random(count) < expit(score - 2)).astype(int),
            "died": (death <= last_seen).astype(int),
            "followup_days": np.minimum(death, last_seen).round(),
        }
    )
    return table, expit(score - 2), 1 - np.exp(-365 * rate)


def study(table, outcome, **subjects):
    subjects = {"path": table, "id": "patient_id", "baseline": ["age", "sodium", "smoker"]} | subjects
    return {"task": "risk", "subjects": subjects, "outcome": outcome, "validation": {"test": 0.3}}


def survival(table, **subjects):
    outcome = {"column": "died", "time": "followup_days", "censored": [0], "within": ["365 days", "730 days"]}
    return study(table, outcome, **subjects) | {"time_unit": "days"}


def words(html):
    return re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", html, flags=re.DOTALL)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return dc.fit(study(patients()[0], {"column": "relapse"}), tmp_path_factory.mktemp("run") / "run", jobs=1)


def test_risks_are_near_the_truth_and_the_same_for_one_patient_alone(run):
    new, truth, _ = patients(400, seed=1)
    risks = dict(dc.load(run.folder).predict(subjects=new.drop("relapse")).select("id", "risk").iter_rows())
    assert np.abs([risks[one] for one in new["patient_id"]] - truth).mean() < 0.05
    assert run.predict(subjects=new[7])["risk"][0] == pytest.approx(risks["p7"], abs=1e-9)


def test_no_page_speaks_of_measurements(run):
    new = patients(400, seed=1)[0]
    explanation = run.explain("p3", subjects=new)
    assert set(explanation.variables["name"]) == {"age", "sodium", "smoker"}
    validation = dc.validate(run, study(new, {"column": "relapse"}))
    assert validation.metrics["auroc"]["value"] > 0.68
    for html in ((run.folder / "report.html").read_text(), explanation.html, validation.html):
        assert not re.findall(
            r"(?i)measurement|concare|network|series|look-back|\brecords|timing", words(html)
        )


def test_time_to_event_allows_for_censoring():
    new, _, truth = patients(400, seed=1)
    predicted = dc.fit(survival(patients()[0]), jobs=1).predict(subjects=new)
    predicted = new.join(predicted, left_on="patient_id", right_on="id", maintain_order="left")
    assert predicted["risk"].mean() == pytest.approx(truth.mean(), abs=0.025)
    assert np.abs(predicted["risk"].to_numpy() - truth).mean() < 0.06
    assert (predicted["risk_730_days"] >= predicted["risk"]).all()


def test_a_death_on_the_first_day_counts():
    table = patients(300)[0].with_columns(followup_days=pl.col("followup_days") * (pl.col("age") < 80))
    cohort = dc.Cohort.from_study(survival(table, id=None))
    assert np.nansum(cohort.labels) == table.filter(died=1).filter(pl.col("followup_days") <= 365).height


def test_init_drafts_a_table_of_survival_times(tmp_path):
    patients(600)[0].drop("relapse").write_csv(tmp_path / "patients.csv")
    path = dc.init(tmp_path / "patients.csv", "risk", out=tmp_path / "study.toml")
    path.write_text(path.read_text().replace("# within =", "within ="))
    cohort = dc.Cohort.from_study(path)
    assert cohort.baseline_names == ("age", "smoker", "sodium")
    assert np.isnan(cohort.labels).any(), "those who were last seen within the year are censored"


def test_compare_offers_what_can_be_fitted():
    keys = study(patients(400)[0], {"column": "relapse"}) | {"validation": {"folds": 2}}
    assert list(dc.compare(keys, jobs=1).models) == ["blend", "trees", "logistic", "score"]
    with pytest.raises(dc.InputError, match="reads series of measurements"):
        dc.check(keys | {"model": {"name": "gru"}})


def test_the_estimator_takes_a_cohort_of_one_frame():
    table = patients(400)[0]
    cohort = dc.Cohort.from_frames(subjects=table, baseline=["age", "sodium"], outcome="relapse")
    assert (cohort.labels == table["relapse"].to_numpy()).all()
    assert dc.ConCare(jobs=1).fit(cohort).score(cohort) > 0.65


def test_a_study_must_say_which_columns_are_known():
    with pytest.raises(dc.InputError, match="No column can be modelled"):
        dc.check(study(patients(100)[0], {"column": "relapse"}, baseline=[]))


def test_an_effect_that_reverses_with_time_is_followed():
    """Surgery triples the hazard for 100 days, and cuts it to a third afterwards."""
    random, operated = np.random.default_rng(0), np.arange(3000) % 2
    early, late = (random.exponential(500 / 3.0 ** (sign * operated)) for sign in (1, -1))
    days = np.where(early < 100, early, 100 + late)
    table = pl.DataFrame(
        {"operated": operated, "died": (days < 800).astype(int), "followup_days": days.clip(0, 800)}
    )
    keys = survival(table, id=None, baseline=["operated"]) | {"model": {"members": 2}}
    keys["outcome"]["within"] = ["60 days", "730 days"]
    predicted = dc.fit(keys, jobs=1).predict(subjects=table.head(2))
    assert predicted["risk"].to_list() == pytest.approx(1 - np.exp([-0.12, -0.36]), abs=0.04)
    assert predicted["risk_730_days"].to_list() == pytest.approx(1 - np.exp([-1.46, -1.02]), abs=0.04)


def test_rare_diagnoses_learn_from_their_prefix():
    random = np.random.default_rng(0)
    stems = random.choice(["I50", "J18", "K35", "S72"], 1200)
    codes = [f"{stem}.{detail}" for stem, detail in zip(stems, random.integers(60, size=1200), strict=True)]
    table = pl.DataFrame({"code": codes, "relapse": random.random(1200) < np.where(stems == "I50", 0.5, 0.1)})
    run = dc.fit(study(table, {"column": "relapse"}, id=None, baseline=["code"]), jobs=1)
    unseen = run.predict(subjects=pl.DataFrame({"code": ["I50.999", "K35.999"]}))
    assert unseen["risk"].to_list() == pytest.approx([0.5, 0.1], abs=0.08)


def test_a_gap_that_training_never_had_is_not_read_as_zero(run):
    same = patients(3)[0].with_columns(age=pl.Series([None, 55, 20]), sodium=138, smoker=pl.lit("yes"))
    unknown, usual, young = run.predict(subjects=same)["risk"]
    assert abs(unknown - usual) < 0.2 * (usual - young)
