from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import small_studies
from planted_hospitals import patients, risk_study, stay_study
from sklearn.metrics import roc_auc_score

import decursus as dc
from decursus.evaluation.bootstrap import estimate
from decursus.evaluation.evidence.sites import pool


def test_each_site_is_scored_by_a_model_that_never_saw_it():
    table = patients(2400, hospitals=4, worse=3)
    run = dc.fit(risk_study(table, ["severity", "hospital"], leave_out="hospital"), jobs=1)
    sites, held = run.results["sites"], run.predictions.cast({"id": pl.Int64}).join(table, on="id")
    assert held.n_unique(["hospital", "fold"]) == held.n_unique("fold") == 4
    for name, site in sites.items():
        own = held.filter(hospital=name)
        assert site["metrics"]["auroc"]["value"] == pytest.approx(roc_auc_score(own["died"], own["risk"]))
        ratio = site["metrics"]["observed_over_expected"]["value"]
        assert ratio == pytest.approx(own["died"].sum() / own["risk"].sum())
    assert sites["H00"]["metrics"]["observed_over_expected"]["low"] > 1.5
    pooled = run.results["pooled_sites"]
    assert pooled["auroc"]["low"] < 0.745 < pooled["auroc"]["high"]
    assert pooled["observed_over_expected"]["heterogeneity"] > 0.9
    assert "hospital" in run.results["left_out"] and "sites_ranking" in run.charts


@pytest.mark.filterwarnings("ignore:`severity` was chosen")
def test_a_patient_of_two_sites_is_never_on_both_sides():
    table = patients(900, hospitals=3).with_columns(person=pl.col("id") % 700)
    study = stay_study(table, leave_out="hospital")
    study["admissions"]["patient"] = "person"
    run = dc.fit(study, jobs=1)
    held = run.predictions.cast({"id": pl.Int64}).join(table, on="id")
    assert held.n_unique(["person", "fold"]) == held.n_unique("person") == 700
    assert sorted(run.results["sites"]) == ["H00", "H01", "H02"]
    assert all(site["metrics"]["c_index"]["low"] > 0.6 for site in run.results["sites"].values())


@pytest.mark.parametrize("study", [risk_study, stay_study])
def test_sites_that_cannot_be_left_out_say_why(study):
    with pytest.raises(dc.InputError, match="two sites or more"):
        dc.check(study(patients(300, hospitals=1), leave_out="hospital"))
    with pytest.raises(dc.InputError, match=r"`hospitl`.*`hospital`"):
        dc.check(study(patients(300), leave_out="hospitl"))
    with pytest.raises(dc.InputError, match="only one of"):
        dc.check(study(patients(300), leave_out="hospital", folds=3))


@pytest.mark.filterwarnings("ignore:`severity` was chosen")
@pytest.mark.parametrize("study", [risk_study, stay_study])
def test_a_validation_gives_each_new_site(study):
    run = dc.fit(study(patients(600, hospitals=2), leave_out="hospital"), jobs=1)
    other = patients(1500, hospitals=3, seed=1).with_columns(pl.col("hospital").str.replace("H", "New "))
    found = dc.validate(run, study(other, leave_out="hospital"), jobs=1).record
    assert {name: site.patients for name, site in found.sites.items()} == dict(
        other["hospital"].value_counts().rows()
    )
    ranking = next(iter(found.metrics))
    alone = dc.validate(
        run, study(other.filter(hospital="New 01").drop("hospital"), leave_out="hospital"), jobs=1
    ).record
    assert found.sites["New 01"].metrics[ranking].value == pytest.approx(alone.metrics[ranking].value)
    assert found.pooled_sites[ranking].sites == 3
    assert not alone.sites and any("lacks `hospital`" in text for text in alone.notices)


def test_pooling_gives_the_published_answer_for_the_bcg_trials():
    """Colditz et al. 1994, for which REML gives a mean of -0.7145, a variance of 0.3132 and I2 of 92.2%."""
    vaccinated = np.array([4, 6, 3, 62, 33, 180, 8, 505, 29, 17, 186, 5, 27])
    of_them = np.array([123, 306, 231, 13598, 5069, 1541, 2545, 88391, 7499, 1716, 50634, 2498, 16913])
    controls = np.array([11, 29, 11, 248, 47, 372, 10, 499, 45, 65, 141, 3, 29])
    of_those = np.array([139, 303, 220, 12867, 5808, 1451, 629, 88391, 7277, 1665, 27338, 2341, 17854])
    logs = np.log(vaccinated / of_them / (controls / of_those))
    reach = 1.959964 * np.sqrt(1 / vaccinated - 1 / of_them + 1 / controls - 1 / of_those)
    pooled = pool([*map(estimate, logs, logs - reach, logs + reach)], (np.asarray, np.asarray))
    found = pooled.value, pooled.low, pooled.high, pooled.heterogeneity
    assert found == pytest.approx((-0.7145, -1.1084, -0.3206, 0.9222), abs=5e-4)
    # metafor 4.8.0: predict(rma(yi, vi, test = "adhoc"), pi.type = "riley")
    assert (pooled.new_site_low, pooled.new_site_high) == pytest.approx((-2.00906, 0.57999), abs=5e-4)


def test_pooling_of_sites_that_agree_is_metafors():
    values, reach = np.array([0.1, 0.12, 0.3, 0.2]), 1.959964 * np.array([0.1, 0.2, 0.15, 0.3])
    pooled = pool([*map(estimate, values, values - reach, values + reach)], (np.asarray, np.asarray))
    found = pooled.value, pooled.low, pooled.high, pooled.new_site_low, pooled.heterogeneity
    assert found == pytest.approx((0.15815, -0.07869, 0.39499, -0.16205, 0), abs=1e-4)


def dated(table, days=365):
    offsets = np.random.default_rng(2).integers(days, size=table.height).tolist()
    return table.with_columns(admitted=pl.Series([date(2023, 1, 1) + timedelta(one) for one in offsets]))


def test_months_show_a_model_going_stale():
    def study(table):
        keys = risk_study(table, test=0.3)
        return keys | {"subjects": keys["subjects"] | {"start": "admitted"}}

    run = dc.fit(study(dated(patients(3000))), jobs=1)
    assert len(run.results["months"]) >= 3
    later = dated(patients(6000, seed=1)).with_columns(pl.col("admitted").dt.offset_by("1y"))
    saved = (pl.col("admitted").dt.month() > 9) & (pl.col("id") % 2 == 0)
    later = later.with_columns(died=pl.when(saved).then(0).otherwise("died"))
    months = dc.validate(run, study(later), jobs=1).results["months"]
    assert [one["level"] for one in months] == [f"2024-{month:02}" for month in range(1, 13)]
    ratios = [one["metrics"]["observed_over_expected"] for one in months]
    assert all(one["high"] < 0.85 for one in ratios[9:])
    assert np.mean([one["value"] for one in ratios[:9]]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("cut", ["by discharge", "still in"])
def test_the_cut_of_an_export_does_not_pass_for_drift(cut):
    table = dated(patients(7000), 730).with_columns(days=(4 * pl.col("days")).ceil())
    left = (date(2024, 9, 30) - pl.col("admitted")).dt.total_days()
    if cut == "by discharge":
        table, outcome = table.filter((left - pl.col("days")).is_between(0, 400)), {}
    else:
        table = table.filter(left.is_between(1, 400)).with_columns(
            status=pl.when(pl.col("days") > left).then(pl.lit("in")).otherwise(pl.lit("home")),
            days=pl.min_horizontal("days", left),
        )
        outcome = {"status": "status", "censored": ["in"]}
    run = dc.fit(stay_study(table, ["severity"], outcome | {"admitted": "admitted"}, test=0.6), jobs=1)
    ratios = [one["metrics"]["observed_over_expected"]["value"] for one in run.results["months"]]
    assert len(ratios) >= 8 and 0.86 < min(ratios) < max(ratios) < 1.14


@pytest.mark.parametrize("study_of", [risk_study, stay_study])
def test_sites_have_no_mean_over_folds_that_a_small_one_could_sway(study_of):
    table = patients(600, hospitals=3)
    by_site, by_fold = (
        dc.fit(study_of(table, **one), jobs=1) for one in ({"leave_out": "hospital"}, {"folds": 3})
    )
    assert "fold_mean" not in str(by_site.results) and "Mean over folds" not in by_site.report.html
    assert "fold_mean" in str(by_fold.results) and "Mean over folds" in by_fold.report.html


def test_nor_has_a_comparison_of_models_by_site():
    study = risk_study(patients(600, hospitals=3), leave_out="hospital")
    found = dc.compare(study, models=["logistic", "trees"], jobs=1)
    assert "over folds" not in found.html and "fold_mean" not in str(found.models)


def test_those_with_no_site_are_counted_as_rows_of_their_table():
    log, stays = small_studies.ward(200)
    stays = stays.with_columns(hospital=pl.Series([None] * 7 + ["a"] * 93 + ["b"] * 100))
    study = small_studies.study(
        log,
        stays,
        prediction={"at": ["12 hours", "24 hours"]},
        validation={"test": None, "leave_out": "hospital"},
    )
    assert "7 rows have no `hospital`, and are left out." in dc.fit(study, jobs=1).results["notices"]
