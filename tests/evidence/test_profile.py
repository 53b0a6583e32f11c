import numpy as np
import polars as pl
import pytest
from planted_hospitals import patients, risk_study, stay_study

import decursus as dc
from decursus.cox.design import Block
from decursus.evaluation.evidence.case_mix import Kind, Terms
from decursus.evaluation.evidence.held_out import Amounts, HeldOut
from decursus.evaluation.evidence.profile import Profiled, profile


def by_level(run):
    return {line["level"]: line for line in run.results["profile"]}


def test_the_slow_hospital_is_flagged_and_those_with_sicker_or_censored_patients_are_not():
    table = patients(worse=1.3)
    followed = np.where(table["hospital"] == "H02", np.random.default_rng(1).exponential(15, 4000), np.inf)
    table = table.with_columns(
        days=np.minimum(table["days"].to_numpy(), followed).round(2),
        status=np.where(table["days"].to_numpy() > followed, "in", "home"),
        name="St " + pl.col("hospital"),
    )
    outcome = {"status": "status", "censored": ["in"]}
    run = dc.fit(stay_study(table, ["severity", "hospital", "name"], outcome, profile="hospital"), jobs=1)
    lines = by_level(run)
    assert run.results["selected"] == ["severity"]
    assert "stands in for `hospital`" in run.results["left_out"]["name"]
    by_truth = patients(worse=1.3).with_columns(ratio=pl.col("days") / (0.4 * pl.col("severity")).exp())
    truth = dict(by_truth.group_by("hospital").agg(pl.mean("ratio")).rows())
    usual = by_truth.filter(pl.col("hospital") != "H00")["ratio"].mean()
    assert {name: line["ratio"] for name, line in lines.items()} == pytest.approx(
        {name: ratio / usual for name, ratio in truth.items()}, abs=0.05
    )
    assert [lines[name]["verdict"] for name in ("H00", "H01", "H02")] == ["higher", *["as expected"] * 2]
    assert lines["H03"]["observed"] == pytest.approx(table.filter(hospital="H03")["days"].sum(), rel=0.01)
    assert sum(line["patients"] for line in lines.values()) == table.height
    assert "more bed-days than expected at H00" in repr(run).replace("\n    ", " ")
    assert "profile" in run.charts


def test_the_deadly_hospital_is_flagged_and_neither_it_nor_its_size_is_an_input():
    table = patients(worse=2.5).with_columns(beds=pl.col("hospital").rank("dense") * 37)
    run = dc.fit(risk_study(table, ["severity", "hospital", "beds"], profile="hospital"), jobs=1)
    lines = by_level(run)
    assert set(run.results["left_out"]) == {"hospital", "beds"}
    assert [lines[name]["verdict"] for name in ("H00", "H01")] == ["higher", "as expected"]
    sicker = table.filter(hospital="H01")
    assert lines["H01"]["observed"] == sicker["died"].sum()
    assert lines["H01"]["expected"] == pytest.approx(sicker["true_risk"].sum(), rel=0.1)
    other = dc.validate(run, risk_study(patients(seed=1, worse=2.5), profile="hospital"), jobs=1)
    assert by_level(other)["H00"]["verdict"] == "higher"


def test_a_blank_that_marks_one_hospital_hides_nothing_and_nor_does_a_stray_level():
    table = patients(3000, hospitals=4, worse=2.5).with_columns(
        owner=pl.when(pl.col("hospital") != "H00").then(pl.col("id") % 3),
        hospital=pl.when(pl.col("id") < 3).then(pl.lit("stray")).otherwise("hospital"),
    )
    run = dc.fit(risk_study(table, ["severity", "owner"], profile="hospital", leave_out="hospital"), jobs=1)
    assert list(by_level(run)) == sorted(run.results["sites"]) == ["H00", "H01", "H02", "H03"]
    assert by_level(run)["H00"]["verdict"] == "higher"


def profiled(observed, expected, levels, is_binary):
    rows = np.arange(len(levels))

    def amounts(places):
        return Amounts(observed[places], expected[places], np.ones(len(places)), places, places)

    held = HeldOut(rows, observed > 0, is_binary, "", expected, None, None, amounts, 0)
    terms = Terms.of(rows, [(Kind.NUMBER, Block(np.log(expected)[None]))])
    sites = Profiled("site", levels.astype(str).astype(object), rows, expected, lambda _: terms)
    return profile(held, sites, 0 * rows).profile


@pytest.mark.parametrize(("is_binary", "spread"), [(True, 0), (False, 0), (False, 0.1)])
def test_about_one_equal_hospital_in_twenty_is_flagged(is_binary, spread):
    random, verdicts = np.random.default_rng(0), []
    for _ in range(50):
        levels = random.choice(20, 4000, p=np.arange(5, 25) / 290)
        expected = random.uniform(0.02, 0.4, 4000) * (1 if is_binary else 20)
        truth = expected * random.lognormal(0, spread, 20)[levels]
        observed = random.binomial(1, truth) if is_binary else truth * random.lognormal(-0.32, 0.8, 4000)
        verdicts += [line.verdict for line in profiled(observed.astype(float), expected, levels, is_binary)]
    assert 0.03 < np.mean(np.array(verdicts) != "as expected") < 0.08


def test_few_deaths_are_withheld_even_from_subtraction_but_the_verdict_is_not():
    deaths = [3, 28, 30, 33, 31]
    observed = np.concatenate([np.arange(200) < count for count in deaths]).astype(float)
    lines = profiled(observed, np.full(1000, 0.15), np.repeat(np.arange(5), 200), True)
    assert [line.observed for line in lines] == [None, None, 30, 33, 31]
    assert (lines[0].ratio, lines[0].low, lines[0].verdict) == (None, None, "lower")
