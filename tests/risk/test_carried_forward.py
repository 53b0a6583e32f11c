"""An effect speaks of a variable's values, even where its being carried forward predicts the outcome."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from small_studies import log, made_usual, study

import decursus as dc
from decursus.risk.explain.reasons import every_reason

HOURS = np.arange(6.0, 49, 6)


def clinic(size, seed):
    """Simulated. The log odds rise by 1 with each unit of lactate, by 1.5 with a drain, and by 2.5 if urea
    was carried forward. Urea's own value means nothing."""
    random, rows, stays = np.random.default_rng(seed), [], []
    for id in map(str, range(size)):
        level, is_stale, drained = random.normal(5, 1), random.random() < 0.25, random.random() < 0.15
        urea = random.normal(6, 0.7) + random.normal(0, 0.7, len(HOURS))
        urea[1:] = urea[0] if is_stale else urea[1:]
        series = {"lactate": random.normal(level, 0.1, len(HOURS)), "urea": urea, "drain": 0 * urea + drained}
        rows += [
            (id, *one)
            for name, own in series.items()
            for one in zip(HOURS, [name] * 8, own.round(3), strict=True)
        ]
        died = random.random() < expit(level - 7 + 2.5 * is_stale + 1.5 * drained)
        stays.append((id, 60, "f", "died" if died else "home", 100.0, level, is_stale, drained))
    columns = ["id", "age", "sex", "status", "ended", "level", "is_stale", "drained"]
    return log(rows), pl.DataFrame(stays, columns, orient="row")


@pytest.fixture(scope="module", params=["logistic", "trees", "concare-net"])
def run(request):
    return dc.fit(study(*clinic(2500, 0), model={"name": request.param, "members": 1}), jobs=1)


def test_effects_on_the_log_odds_are_the_planted_ones(run):
    chart, stays = clinic(200, 1)
    data = run.predictor.data(run.study_for(measurements=chart, subjects=stays))
    risks = run.predict(chart, stays).select("id", "risk").join(stays, "id")
    stale, fresh = (logit(risks.filter(is_stale=side)["risk"]).mean() for side in (True, False))
    assert stale - fresh > 1.5
    reasons = every_reason(run.predictor.model, data, np.arange(200)).join(risks, "id")
    reasons = reasons.with_columns(moved=logit(reasons["risk"]) - logit(reasons["risk"] - reasons["effect"]))
    urea, lactate = reasons.filter(name="urea"), reasons.filter(name="lactate")
    assert urea.group_by("is_stale").agg(pl.col("moved").abs().mean())["moved"].max() < 0.3
    assert np.polyfit(lactate["level"], lactate["moved"], 1)[0] == pytest.approx(1, abs=0.3)


def test_an_effect_is_checked_as_the_manual_says(run):
    chart, stays = clinic(30, 2)
    id = stays.filter(drained=True, is_stale=False)["id"][0]
    chart, stays = chart.filter(id=id), stays.filter(id=id)
    found = run.explain(id, measurements=chart, subjects=stays)
    for name, usual, effect in found.variables.filter(kind="measured")["name", "usual", "effect"].rows():
        value = pl.when(test=name).then(made_usual("value", usual, "test")).otherwise("value")
        after = run.predict(chart.with_columns(value=value), stays)["risk"][0]
        assert effect == pytest.approx(found.risk - after, abs=1e-4)


def test_a_value_and_its_repeats_count_once(run):
    chart, stays = clinic(60, 2)
    id = stays.filter(drained=True, is_stale=True)["id"][0]
    found = run.explain(id, measurements=chart.filter(id=id), subjects=stays.filter(id=id))
    for name in ("urea", "drain"):
        whole = found.variables.filter(name=name)["effect"][0]
        assert found.records.filter(name=name)["effect"].to_list() == [None] * 7 + [
            pytest.approx(whole, abs=1e-6)
        ]
    assert found.records.filter(name="lactate")["effect"].null_count() < 2
