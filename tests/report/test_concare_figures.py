"""The ConCare paper's Table 1 and Figures 4 and 5."""

import numpy as np
import polars as pl
import pytest
import small_studies
from sklearn.metrics import roc_auc_score

import decursus as dc
from decursus.evaluation.bootstrap import bootstrap_deviations
from decursus.risk.explain.attention_groups import named_groups
from decursus.simulate.measurements import hospital

TINY = {"name": "concare-net", "hidden": 8, "heads": 2, "members": 1, "epochs": 1}


@pytest.fixture(scope="module")
def simulated():
    return hospital(300)


@pytest.fixture(scope="module")
def run(simulated):
    attention = {"by": "Diabetes", "groups": ["YES", "no"], "among": "no event"}
    study = simulated.study(model=TINY, validation={"test": 0}) | {"attention": attention}
    # A ninth variable, since only eight get a look-back.
    ninth = (pl.col("test") == "glucose") & (pl.int_range(pl.len()) % 2 == 0)
    study["measurements"]["path"] = simulated.measurements.with_columns(
        test=pl.when(ninth).then(pl.lit("bedside glucose")).otherwise("test")
    )
    return dc.fit(study, jobs=1)


def test_attention_is_drawn_for_the_named_groups(run, simulated):
    groups = run.results["attention"]["groups"]
    assert [group["name"] for group in groups] == [
        f"Without the event, where diabetes is {level}" for level in ("yes", "no")
    ]
    assert groups[0]["weights"] != groups[1]["weights"]
    assert 10 <= groups[0]["patients"] <= (simulated.stays["diabetes"] == "yes").sum() < groups[1]["patients"]


def test_every_variable_has_its_decay_rate_in_the_chart(run):
    rates = [row["rate"] for row in run.report.charts["decay"].spec["data"]["values"]]
    assert len(rates) == run.results["cohort"]["variables"] > len(run.results["look_back"])
    assert rates == pytest.approx(sorted((line["rate"] for line in run.results["decay"]), reverse=True), 1e-5)


@pytest.mark.parametrize(
    ("attention", "message"),
    [
        ({"by": "diabtes"}, "Did you mean `diabetes`"),
        ({"by": "diabetes", "groups": "maybe"}, "has `maybe`, but"),
    ],
)
def test_a_wrong_name_stops_check(simulated, attention, message):
    with pytest.raises(dc.InputError, match=message):
        dc.check(simulated.study() | {"attention": attention})


def test_a_group_of_few_patients_is_not_drawn(simulated):
    study = simulated.study(validation={"subgroups": ["rare"]})
    rare = pl.when(pl.int_range(pl.len()) < 20).then(pl.lit("a")).otherwise(pl.lit("b"))
    study["subjects"]["path"] = simulated.stays.with_columns(rare=rare)
    dc.check(study | {"attention": {"by": "rare", "groups": "a", "among": "all"}})
    with pytest.raises(dc.InputError, match="10 or more patients"):
        dc.check(study | {"attention": {"by": "rare", "groups": "a"}})


def test_deviations_over_folds_are_those_of_the_held_out_predictions(simulated):
    study = simulated.study(model={"name": "logistic"}, validation={"folds": 3, "subgroups": []})
    run = dc.fit(study | {"attention": {"by": "diabetes"}}, jobs=1)
    assert any("under [attention] has no effect" in notice for notice in run.results["notices"])
    own = [roc_auc_score(fold["outcome"], fold["risk"]) for fold in run.predictions.partition_by("fold")]
    comparison = dc.compare(study, models=["logistic"], jobs=1)
    assert comparison.models["logistic"]["fold_sd"]["auroc"] == pytest.approx(np.std(own, ddof=1))
    cell = f"{np.mean(own):.3f} ({np.std(own, ddof=1):.3f})"
    assert all(cell in text for text in (comparison.markdown, comparison.latex, comparison.html))


def test_the_bootstrap_deviation_of_a_mean_is_its_standard_error_by_patient():
    values = np.random.default_rng(0).normal(0, 2, 400)
    found = bootstrap_deviations(
        lambda weights: {"mean": np.average(values.repeat(3), weights=weights)}, np.arange(400).repeat(3), 0
    )
    assert found["mean"] == pytest.approx(values.std() / 20, rel=0.07)


def test_attention_is_asked_for_by_a_dates_own_name():
    log, stays = small_studies.ward(200)
    start = pl.datetime(2024, 1, 1)
    stays = stays.with_columns(
        began=start, dob=start - pl.duration(days=365 * pl.col("age")), ended=start + pl.duration(days=9)
    )
    log = log.with_columns(hour=start + pl.duration(hours=pl.col("hour")))
    subjects, model = {"start": "began", "baseline": ["dob"]}, {"name": "concare"}
    data = small_studies.build(log, stays, subjects=subjects, model=model, attention={"by": "dob"})
    assert all("where years since dob is" in title for title in named_groups(data))
