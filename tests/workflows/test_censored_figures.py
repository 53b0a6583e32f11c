"""What `fit`, `validate` and `compare` report where patients are censored and the true risks are known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from censored_cohorts import courses
from r_answers import agrees
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import decursus as dc
from decursus.follow_up import FollowUp
from decursus.learners.ensemble import RiskModel
from decursus.survival_curves import aalen_johansen

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
YEARS = {"1825 days": 5, "730 days": 2}


def study_of(cohort, within="1825 days", **sections):
    ids, columns = np.arange(len(cohort.seen)), cohort.columns
    subjects = pl.DataFrame(
        {
            "id": ids,
            "age": columns["age"],
            "site": np.array(["north", "south", "west"])[columns["site"]],
            "status": np.array(["lost", "died", "transplant"])[cohort.seen.cause],
            "left": cohort.seen.exit * 365,
        }
    )
    labs = pl.DataFrame({"id": ids, "day": 0.0, "marker": columns["marker"], "other": columns["unrelated"]})
    outcome = {"column": "status", "event": ["died"], "censored": ["lost"], "no_event": ["transplant"]}
    return {
        "task": "risk",
        "time_unit": "days",
        "measurements": {"path": labs, "id": "id", "time": "day"},
        "subjects": {"path": subjects, "id": "id", "baseline": ["age", "site"]},
        "outcome": outcome | {"time": "left"} | ({"within": within} if within else {}),
        "prediction": {"at": "0 days"},
        "validation": {"test": 0.5, "subgroups": ["site"]},
        "model": {"name": "logistic"},
    } | sections


@pytest.fixture(scope="module")
def developed():
    return courses(1_500, "at random", 0.4, seed=1)


@pytest.fixture(scope="module")
def run(developed):
    return dc.fit(study_of(developed, list(YEARS)), jobs=1)


@pytest.fixture
def validate_truth(run, monkeypatch):
    """Validates a model that gives the true risks, with their log odds distorted if asked."""

    def validate(cohort, slope=1.0, shift=0.0, **options):
        def risks(_, read, rows, runner=None):
            true = np.column_stack([cohort.risks(years) for years in YEARS.values()])
            return expit(slope * logit(true[read.ids[read.point_subjects[rows]].astype(int)]) + shift)

        monkeypatch.setattr(RiskModel, "risks", risks)
        return dc.validate(run, study_of(cohort, list(YEARS)), jobs=1, **options)

    return validate


def words_of(report):
    return " ".join(sentence for part in report.summary.parts.values() for sentence in part)


@pytest.mark.parametrize(
    ("way", "share", "depends_on"),
    [("at random", 0.1, []), ("at random", 0.65, []), ("older sooner", 0.5, ["age"])],
)
def test_true_risks_are_called_unbiased_and_score_as_if_uncensored(validate_truth, way, share, depends_on):
    cohort = courses(6_000, way, share, seed=8)
    report = validate_truth(cohort)
    assert words_of(report).count("Its risks show no clear bias") == 2
    assert report.results["censoring"]["depends_on"] == depends_on
    assert report.results["tested"]["censored"] == pytest.approx(share * 6_000, abs=1)
    for name, years in YEARS.items():
        labels, risks = cohort.whole.labels(years), cohort.risks(years)
        found = report.results["horizons"][name]
        auroc, brier = found["metrics"]["auroc"], found["metrics"]["brier"]
        assert auroc["low"] < roc_auc_score(labels, risks) < auroc["high"]
        assert brier["low"] < np.mean((labels - risks) ** 2) < brier["high"]
        assert found["tested"]["event_rate"] == pytest.approx(labels.mean(), abs=0.015)


@pytest.mark.parametrize(
    ("way", "distortion", "verdict"),
    [
        ("at random", {"shift": 0.7}, "too high"),  # as when the censored are dropped from training
        ("older sooner", {"shift": -0.5}, "too low"),
        ("one site sooner", {"slope": 1.6, "shift": 0.7}, "too extreme"),
    ],
)
def test_a_biased_model_is_called_biased(validate_truth, way, distortion, verdict):
    report = validate_truth(courses(4_000, way, 0.6, seed=3), **distortion)
    assert f"Its risks are {verdict}." in words_of(report)


def test_each_horizon_is_recalibrated_by_itself(run, tmp_path):
    other = courses(8_000, "older sooner", 0.4, seed=4)
    early = other.seen.exit < 2  # here, every end in the first two years is the event
    other = replace(
        other, seen=replace(other.seen, cause=np.where(early & other.seen.ended, 1, other.seen.cause))
    )
    study = study_of(other, list(YEARS))
    before = dc.validate(run, study, recalibrate=tmp_path / "copy", jobs=1).results
    lines = before["recalibration"]["horizons"]
    assert lines["730 days"]["intercept"] != pytest.approx(lines["1825 days"]["intercept"], abs=0.05)
    risks = dc.load(tmp_path / "copy").predict(study=study)
    for name, scores in before["horizons"].items():
        assert scores["tested"]["mean_risk"] < scores["tested"]["event_rate"] - 0.04
        mean = risks["risk_" + name.replace(" ", "_")].mean()
        assert mean == pytest.approx(scores["tested"]["event_rate"], abs=0.015)


def test_a_fits_figures_follow_from_its_predictions(run):
    held, results = run.predictions, run.results
    cause = held["end"].replace_strict({"censored": 0, "event": 1, "no event": 2}).to_numpy()
    curve = aalen_johansen(FollowUp(np.zeros(len(held)), held["hours_followed"].to_numpy(), cause))
    assert results["metrics"] == results["horizons"]["1825 days"]["metrics"]
    for name, years in YEARS.items():
        tested = results["horizons"][name]["tested"]
        assert tested["event_rate"] == pytest.approx(curve.at(years * 365 * 24))
        assert tested["mean_risk"] == pytest.approx(held["risk_" + name.replace(" ", "_")].mean())
    assert results["tested"]["censored"] == held["outcome"].null_count() > 0
    groups = {group["name"]: group["rows"] for group in results["characteristics"]["groups"]}
    assert groups["Censored"] == results["cohort"]["censored"] == 600
    assert groups["Event"] + groups["No event"] == 900


def test_the_report_says_how_censoring_was_handled_and_shows_each_horizon(run):
    report = run.report
    assert "The figures allow for this censoring" in words_of(report)
    assert "Within 730 days, AUROC is" in words_of(report)
    for phrase in ("inverse probability of censoring", "Kaplan-Meier", "Aalen-Johansen", "competing events"):
        assert phrase in report.summary.methods
    assert "At each horizon" in report.html and report.charts["calibration_2"].title.endswith("730 days")


def test_compare_gives_the_figures_of_fit(developed, run):
    comparison = dc.compare(study_of(developed, list(YEARS)), models=["logistic"], jobs=1)
    assert comparison.results["censoring"] == run.results["censoring"]
    for name, scores in comparison.models["logistic"]["horizons"].items():
        for metric, estimate in scores["metrics"].items():
            assert estimate == pytest.approx(run.results["horizons"][name]["metrics"][metric])
    assert "inverse probability of censoring" in comparison.html


def test_a_horizon_past_the_follow_up_gets_no_figures(run):
    cohort = courses(1_000, "at random", 0.1, seed=5)
    short = replace(cohort, seen=cohort.seen.known_by(np.full(1_000, 3.0)))
    report = dc.validate(run, study_of(short, list(YEARS)), jobs=1)
    assert report.metrics["auroc"]["value"] is report.results["tested"]["event_rate"] is None
    assert report.results["calibration"] == [] and "gave out before the horizon" in words_of(report)
    assert report.results["horizons"]["730 days"]["metrics"]["auroc"]["value"] > 0.6
    assert "None" not in words_of(report) + report.summary.methods


def test_a_site_that_joined_late_is_left_out_and_the_report_says_so(validate_truth):
    cohort = courses(4_000, "one site joined late", 0.5, seed=6)
    report = validate_truth(cohort)
    assert report.results["censoring"]["left_out"] == (cohort.columns["site"] == 2).sum()
    assert "Its risks show no clear bias" in words_of(report)
    assert "nobody like them was followed to the horizon" in words_of(report)


def test_censoring_may_depend_on_a_measurement_and_there_need_be_no_horizon():
    cohort = courses(8_000, "older sooner", 0.3, competing_rate=0.3, seed=7)
    columns = cohort.columns
    swapped = replace(
        cohort, columns=columns | {"age": 60 + 10 * columns["marker"], "marker": columns["age"]}
    )
    run = dc.fit(study_of(swapped, within=None), jobs=1)
    held = run.predictions["id"].cast(int).to_numpy()
    assert run.results["censoring"]["depends_on"] == ["the latest marker"]
    assert run.results["tested"]["event_rate"] == pytest.approx(cohort.whole.labels()[held].mean(), abs=0.015)
    assert "horizons" not in run.results


def test_observed_risks_in_pbcseq_are_those_of_cmprsk(public_data):
    within = ["730.5 days", "1826.25 days", "3652.5 days"]
    ends = {"column": "status", "event": [2], "no_event": [1], "censored": [0], "time": "futime"}
    study = {
        "task": "risk",
        "time_unit": "days",
        "measurements": {"path": str(public_data / "pbcseq.csv"), "id": "id", "time": "day"},
        "subjects": {"baseline": ["age", "sex", "trt"]},
        "outcome": ends | {"within": within},
        "prediction": {"at": "0 days"},
        "validation": {"folds": 2},
        "model": {"name": "logistic"},
    }
    horizons = dc.fit(study, jobs=1).results["horizons"]
    agrees([horizons[name]["tested"]["event_rate"] for name in within], "pbc_first_visit", "observed")


def test_visits_too_late_for_the_horizon_are_left_out():
    """Yearly visits, in a study that follows nobody for over eight years and loses the old sooner."""
    cohort = courses(2_500, "older sooner", 0.25, seed=9)
    cohort = replace(cohort, seen=cohort.seen.known_by(np.full(2_500, 8.0)))
    study = study_of(cohort, prediction={"at": "every visit"}, validation={"test": 0.6})
    years = pl.DataFrame({"day": 365.0 * np.arange(8)})
    study["measurements"]["path"] = study["measurements"]["path"].drop("day").join(years, how="cross")
    run = dc.fit(study, jobs=1)
    early = run.predictions.filter(pl.col("time") <= 3 * 365)
    assert run.results["censoring"]["left_out"] == len(run.predictions) - len(early) > 0
    whole = replace(cohort.whole.take(early["id"].cast(int).to_numpy()), entry=early["time"].to_numpy() / 365)
    assert run.results["tested"]["event_rate"] == pytest.approx(whole.labels(5).mean(), abs=0.015)
    assert run.metrics["auroc"]["value"] == pytest.approx(
        roc_auc_score(whole.labels(5), early["risk"]), abs=0.02
    )
    first = run.results["first_visits"]
    assert first["event_rate"] == pytest.approx(whole.labels(5)[whole.entry == 0].mean(), abs=0.015)
