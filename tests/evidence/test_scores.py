import numpy as np
import polars as pl
import pytest
import small_studies
from planted_hospitals import patients, risk_study, stay_study
from sklearn.metrics import brier_score_loss, roc_auc_score

import decursus as dc
from decursus.report.evidence.words import in_brief


@pytest.fixture(scope="module")
def compared():
    table = patients(2000).with_columns(
        old_score=pl.when(pl.col("id") % 5 > 0).then("old_score"), reversed=40 - pl.col("old_score")
    )
    scores = ["old_score", "true_risk", "reversed"]
    study = risk_study(table, ["severity", *scores], test=0.5, scores=scores, subgroups=["sex"])
    run = dc.fit(study | {"alerts": {"threshold": 0.25}}, jobs=1)
    return run, run.predictions.cast({"id": pl.Int64}).join(table, on="id")


def test_a_score_is_compared_on_the_rows_that_have_it_and_is_no_input(compared):
    run, held = compared
    own, found = held.drop_nulls("old_score"), run.results["scores"]["old_score"]
    theirs, ours = (roc_auc_score(own["died"], own[name]) for name in ("old_score", "risk"))
    assert run.results["cohort"]["baseline_columns"] == 1
    assert found["rows"] == own.height < held.height
    assert found["metrics"]["auroc"]["value"] == pytest.approx(theirs)
    assert found["model_less_score"]["auroc"]["value"] == pytest.approx(ours - theirs)
    assert found["model_less_score"]["auroc"]["low"] > 0 and "brier" not in found["metrics"]
    assert "better than old_score" in repr(run)


def test_a_vendors_risk_is_also_judged_as_a_risk_and_a_reversed_score_is_turned(compared):
    run, held = compared
    vendor, backward = (run.results["scores"][name] for name in ("true_risk", "reversed"))
    brier = brier_score_loss(held["died"], held["true_risk"])
    assert vendor["metrics"]["brier"]["value"] == pytest.approx(brier)
    assert abs(vendor["model_less_score"]["auroc"]["low"]) < 0.01  # which only a paired interval can be
    assert backward["lower_is_worse"] and backward["metrics"]["auroc"]["low"] > 0.55


def test_equal_alert_rates_match_a_count(compared):
    run, held = compared
    own, lines = held.drop_nulls("old_score"), run.results["scores"]["old_score"]["equal_alerts"]
    assert len(lines) >= 3
    for line in lines:
        theirs = own.filter(pl.col("old_score") >= line["cutoff"])
        ours = own.top_k(theirs.height, by="risk")
        assert line["score_ppv"]["value"] == pytest.approx(theirs["died"].mean())
        caught = line["model_sensitivity"]["value"] * own["died"].sum()
        assert caught == pytest.approx(ours["died"].sum(), abs=0.51)  # two risks may tie for the last place


def test_subgroups_have_sensitivity_and_ppv_at_the_chosen_threshold(compared):
    run, held = compared
    assert len(run.results["subgroups"]) == 2
    for line in run.results["subgroups"]:
        own = held.filter(sex=line["level"])
        alerted = own.filter(pl.col("risk") >= 0.25)["died"]
        assert line["metrics"]["ppv"]["value"] == pytest.approx(alerted.mean())
        assert line["metrics"]["sensitivity"]["value"] == pytest.approx(alerted.sum() / own["died"].sum())


@pytest.mark.filterwarnings("ignore:This cohort has the same figures")
@pytest.mark.parametrize("shape", ["long", "wide"])
def test_a_variable_counts_by_its_last_record_before_the_prediction(shape):
    log, stays = small_studies.ward(200)
    died = (stays["status"] == "died").to_numpy()
    random = np.random.default_rng(0)
    latest = random.integers(0, 5, 200) + 2.0 * died
    records = ((10.0, random.integers(0, 9, 200)), (48.0, latest), (49.0, 20.0 * died))
    rows = [
        (one, at, "NEWS2", float(v)) for at, own in records for one, v in zip(stays["id"], own, strict=True)
    ]
    log, keys = small_studies.with_rows(log, rows), {"exclude": ["news2"]}
    if shape == "wide":
        log, keys = log.pivot("test", index=["id", "hour"]), {"variable": None, "value": None}
    study = small_studies.study(log, stays, measurements=keys, validation={"test": 0.5, "scores": ["news2"]})
    run = dc.fit(study, jobs=1)
    held = stays["id"].is_in(run.predictions["id"].to_list()).to_numpy()
    assert run.results["cohort"]["variables"] == 2
    auroc = run.results["scores"]["news2"]["metrics"]["auroc"]["value"]
    assert auroc == pytest.approx(roc_auc_score(died[held], latest[held]))
    auroc = dc.validate(run, study, jobs=1).results["scores"]["news2"]["metrics"]["auroc"]["value"]
    assert auroc == pytest.approx(roc_auc_score(died, latest))


def test_a_stay_model_is_set_beside_a_score():
    table = patients(1000)
    run = dc.fit(stay_study(table, ["severity", "old_score"], test=0.4, scores=["old_score"]), jobs=1)
    held = run.predictions.cast({"id": pl.Int64}).join(table, on="id")
    days, score = held["days"].to_numpy(), held["old_score"].to_numpy()
    concordance = (np.sign(score[:, None] - score)[days[:, None] > days].mean() + 1) / 2
    found = run.results["scores"]["old_score"]
    assert found["metrics"]["c_index"]["value"] == pytest.approx(concordance, abs=1e-3)
    assert found["model_less_score"]["c_index"]["low"] > 0
    assert "existing score" in run.results["left_out"]["old_score"]


@pytest.mark.parametrize("study", [risk_study, stay_study])
def test_a_misspelt_score_stops(study):
    with pytest.raises(dc.InputError, match=r"`old_scor`.*`old_score`"):
        dc.check(study(patients(300), scores=["old_scor"]))


def test_a_stay_with_measurements_has_every_section():
    log, stays = small_studies.ward(400)
    stays = stays.with_columns(site=pl.col("age") % 2, ended=pl.col("ended") / 4)
    study = {
        "task": "stay",
        "time_unit": "hours",
        "admissions": {"path": stays, "id": "id", "columns": ["sex", "site"]},
        "measurements": small_studies.study(log, stays)["measurements"],
        "outcome": {"length": "ended"},
        "model": {"name": "logistic"},
        "validation": {"leave_out": "site", "profile": "site", "scores": ["age", "creatinine"]},
    }
    run = dc.fit(study, jobs=1)
    assert run.results["cohort"]["variables"] == run.results["cohort"]["baseline_columns"] == 1
    for name in ("age", "creatinine"):  # neither says anything of the stay
        assert run.results["scores"][name]["metrics"]["c_index"]["value"] == pytest.approx(0.5, abs=0.05)
    first = run.predictions.sort("time").unique("id", keep="first").join(stays, on="id").filter(site=0)
    assert run.results["profile"][0]["observed"] == pytest.approx(
        (first["days"] - first["days_so_far"]).sum()
    )
    assert {"sites_ranking", "profile"} <= set(run.charts)


def with_scores(where, scores):
    """A study in which each of these lists of cells, one for each stay, is a column or a variable."""
    log, stays = small_studies.ward(400)
    if where == "column":
        stays = stays.with_columns(pl.Series(name, cells) for name, cells in scores.items())
    else:
        rows = [
            (one, 1.0, name, cell)
            for name in scores
            for one, cell in zip(stays["id"], scores[name], strict=True)
        ]
        log = small_studies.with_rows(log, rows)
    return small_studies.study(log, stays, validation={"test": 0.5, "scores": list(scores)})


@pytest.mark.parametrize("where", ["column", "variable"])
def test_percent_signs_make_a_risk_and_bare_numbers_stay_a_score(where):
    percents = (np.random.default_rng(0).uniform(1, 40, 400) + 30 * (np.arange(400) % 4 == 0)).round(1)
    scores = {"signed": [f"{one}%" for one in percents], "bare": [str(one) for one in percents]}
    run = dc.fit(with_scores(where, scores), jobs=1)
    risks = percents[run.predictions["id"].str.slice(1).cast(int)] / 100
    signed, bare = (run.results["scores"][name]["metrics"] for name in scores)
    assert signed["brier"]["value"] == pytest.approx(brier_score_loss(run.predictions["outcome"], risks))
    assert "calibration_slope" in signed and "brier" not in bare and bare["auroc"] == signed["auroc"]


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
@pytest.mark.parametrize("where", ["column", "variable", "admissions"])
def test_a_score_in_words_is_told_what_to_change(where):
    bands = ["low", "medium", "high", "low", "low"] * 80
    if where == "admissions":
        study = stay_study(patients(400).with_columns(band=pl.Series(bands)), scores=["band"])
    else:
        study = with_scores(where, {"band": bands})
    run = dc.fit(study, jobs=1)
    assert any("`band` is mostly in words" in text for text in run.results["notices"])
    assert "No held-out prediction has a number" in run.report.html
    assert "Too few held-out patients with each" not in run.report.html


@pytest.mark.parametrize(
    ("low", "high", "verdict", "printed"),
    [
        (-0.004, -0.0002, "worse than", "(-0.004 to -0.0002)"),
        (0.00003, 0.004, "better than", "(+0.00003 to +0.004)"),
        (-0.0002, 0.004, "neither clearly better nor worse than", "(-0.0002 to +0.004)"),
        (-0.004, -1e-12, "neither clearly better nor worse than", "(-0.004 to +0.000)"),
    ],
)
def test_a_verdict_agrees_with_its_printed_interval(compared, low, high, verdict, printed):
    record = compared[0].record.model_copy(deep=True)
    gaps = record.scores["old_score"].model_less_score
    gaps["auroc"] = gaps["auroc"].model_copy(update={"value": (low + high) / 2, "low": low, "high": high})
    (sentence,) = (one.replace("\N{MINUS SIGN}", "-") for one in in_brief(record) if "old_score" in one)
    assert f"ranks {verdict} old_score" in sentence and printed in sentence
