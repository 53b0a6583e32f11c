"""Held-out figures under censoring, against R and against simulations that also show the uncensored data."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from censored_cohorts import HORIZON, courses
from r_answers import ANSWERS, SIMULATED
from scipy.special import expit, logit

from decursus.cox.design import Block, Design
from decursus.cox.fit import fit_cox
from decursus.cox.risksets import RiskSets
from decursus.evaluation import thresholds
from decursus.evaluation.binary import integrated_brier, risk_metrics, statistic
from decursus.evaluation.calibration import calibration_groups, calibration_metrics, recalibration
from decursus.evaluation.censoring import allowing_for
from decursus.evaluation.outcomes import Outcomes
from decursus.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from decursus.survival_curves import aalen_johansen

WAYS = ["at random", "older sooner", "older later", "over a certain age", "one site sooner", "export date"]


def answers(case, quantity):
    return np.array(ANSWERS[case, quantity], dtype=float)


def follow_up_of(table):
    return FollowUp(
        np.zeros(len(table)), table["days"].cast(pl.Float64).to_numpy(), table["cause"].to_numpy()
    )


def scores(outcomes, risks):
    return statistic(outcomes, risks)(np.ones(len(risks)))


def with_cox_model(outcomes, columns):
    design = Design.of([Block((columns - columns.mean(axis=0)).T)], len(outcomes))
    fit = fit_cox(design, RiskSets(outcomes.order, outcomes.censored))
    return replace(outcomes, censoring_score=design.times(fit.coefficients))


def check_against_r(case, table, horizons, causes_of_censoring, group):
    risks, rows = table["risk"].to_numpy(), np.arange(len(table))
    alike = [Outcomes.of(follow_up_of(table), horizon, rows) for horizon in horizons]
    by_cox = [with_cox_model(one, table.select(causes_of_censoring).to_numpy()) for one in alike]
    for model, by_horizon, tolerance in (("marginal", alike, 1e-9), ("cox", by_cox, 1e-6)):
        found = [scores(one, risks)[name] for one in by_horizon for name in ("auroc", "brier")]
        assert found == pytest.approx(answers(case, model), abs=tolerance)
    assert [one.risk.value for one in alike] == pytest.approx(answers(case, "observed"), abs=1e-9)
    in_group = [one.take(group.to_numpy()).risk.value for one in alike]
    assert in_group == pytest.approx(answers(case, "observed_in_group"), abs=1e-9)


def test_a_simulated_table_scores_as_in_r():
    check_against_r("simulated", SIMULATED, [10.5, 20.5, 30.5], ["age"], SIMULATED["ward"] == "b")


def test_pbcseq_scores_as_in_r(public_data):
    visits = pl.read_csv(public_data / "pbcseq.csv", null_values="NA", infer_schema_length=None)
    log_odds = pl.col("bili").log() + pl.col("age") / 25 - pl.col("albumin") + 1
    first = visits.filter(pl.col("id").is_first_distinct()).with_columns(
        days="futime",
        cause=pl.col("status").replace_strict({0: CENSORED, 1: COMPETING, 2: EVENT}),
        risk=1 / (1 + (-log_odds).exp()),
    )
    horizons = 365.25 * np.array([2, 5, 10])
    check_against_r("pbc_first_visit", first, horizons, ["age", "albumin"], first["sex"] == "f")


def test_the_cox_model_that_is_chosen_is_the_one_given_to_r():
    columns = {name: SIMULATED[name].cast(pl.Float64).to_numpy().copy for name in ("age", "marker", "weight")}
    outcomes, chosen = allowing_for(columns, Outcomes.of(follow_up_of(SIMULATED), 30.5, np.arange(400)))
    assert chosen == ["age"]
    found = scores(outcomes, SIMULATED["risk"].to_numpy())
    assert [found["auroc"], found["brier"]] == pytest.approx(answers("simulated", "cox")[-2:], abs=1e-6)


def test_the_integrated_brier_score_is_the_mean_of_rs():
    first, middle, last = answers("simulated", "marginal")[1::2]
    risks = np.tile(SIMULATED["risk"].to_numpy()[:, None], 3)
    found = integrated_brier(follow_up_of(SIMULATED), risks, [10.5, 20.5, 30.5])
    assert found == pytest.approx((first + 2 * middle + last) / 4)


def test_weights_by_hand():
    """A censored row passes its weight on to later ones, unless it lasted until the horizon itself."""
    exits, causes = (
        np.array([1, 2, 2, 3, 4, 9.0]),
        np.array([EVENT, CENSORED, EVENT, COMPETING, CENSORED, EVENT]),
    )
    follow_up = FollowUp(np.zeros(6), exits, causes)
    outcomes = Outcomes.of(follow_up, 4, np.arange(6))
    assert outcomes.weights == pytest.approx([1, 0, 1, 4 / 3, 4 / 3, 4 / 3])
    assert outcomes.risk.value == pytest.approx(1 / 3) == aalen_johansen(follow_up).at(4)


def test_survivors_with_no_date_stand_in_for_those_who_were_lost():
    exits, causes = (
        np.array([1, 2, 3, np.nan, np.nan]),
        np.array([EVENT, CENSORED, EVENT, COMPETING, COMPETING]),
    )
    outcomes = Outcomes.of(FollowUp(np.zeros(5), exits, causes), 4, np.arange(5))
    assert outcomes.weights == pytest.approx([1, 0, 4 / 3, 4 / 3, 4 / 3])


@pytest.mark.parametrize("share", [0.1, 0.4, 0.65])
@pytest.mark.parametrize("way", WAYS)
def test_true_risks_score_as_they_would_uncensored(way, share):
    cohort = courses(40_000, way, share)
    (seen, chosen), whole, risks = cohort.outcomes(), cohort.uncensored(), cohort.risks()
    assert chosen == {"at random": [], "one site sooner": ["site"]}.get(way, ["age"])
    found, truth = scores(seen, risks), scores(whole, risks)
    assert found["auroc"] == pytest.approx(truth["auroc"], abs=0.002 + share / 40)
    assert found["brier"] == pytest.approx(truth["brier"], abs=0.001 + share / 100)
    assert seen.risk.value == pytest.approx(risks.mean(), abs=0.012)
    slope, intercept = calibration_metrics(seen, risks).values()
    assert (slope.value, intercept.value) == pytest.approx((1, 0), abs=0.08)


def test_ignoring_what_censoring_depends_on_would_mislead():
    cohort = courses(40_000, "older sooner", 0.65)
    alike = Outcomes.of(cohort.seen, HORIZON, np.arange(40_000))
    assert alike.risk.value < cohort.risks().mean() - 0.02


@pytest.mark.parametrize("way", ["at random", "older sooner"])
def test_with_no_horizon_some_may_still_be_in(way):
    cohort = courses(20_000, way, 0.2, competing_rate=0.3)
    seen, whole, risks = cohort.outcomes(np.inf)[0], cohort.uncensored(np.inf), cohort.risks(np.inf)
    assert scores(seen, risks) == pytest.approx(scores(whole, risks), abs=0.012)
    assert seen.risk.value == pytest.approx(whole.risk.value, abs=0.005)


@pytest.mark.parametrize("way", ["at random", "older sooner"])
def test_alerts_curves_and_groups_are_those_of_the_uncensored_data(way):
    cohort = courses(40_000, way, 0.4)
    both, risks = (cohort.outcomes()[0], cohort.uncensored()), cohort.risks()

    def figures(outcomes):
        lines = thresholds.threshold_table(outcomes, risks)[2:7]
        return [
            *(
                share.value
                for line in lines
                for share in (line.sensitivity, line.specificity, line.ppv, line.npv)
            ),
            *thresholds.roc_curve(outcomes, risks).sensitivity,
            *thresholds.precision_curve(outcomes, risks).precision[40:],
            *thresholds.net_benefit(outcomes, risks, np.arange(1, 50) / 100),
            *(group.observed.value for group in calibration_groups(outcomes, risks)),
        ]

    assert figures(both[0]) == pytest.approx(figures(both[1]), abs=0.035)


@pytest.mark.parametrize("way", ["at random", "older sooner", "one site sooner"])
def test_a_distortion_of_the_true_risks_is_found_and_undone(way):
    cohort = courses(40_000, way, 0.6)
    seen, log_odds = cohort.outcomes()[0], logit(cohort.risks())
    assert calibration_metrics(seen, expit(log_odds + 0.7))["calibration_intercept"].value == pytest.approx(
        -0.7, abs=0.07
    )
    assert recalibration(seen, 2 * log_odds + 1) == pytest.approx((0.5, -0.5), abs=0.1)


def test_intervals_cover_the_truth():
    large = courses(400_000, "at random")
    truth = scores(large.uncensored(), large.risks()) | {"calibration_slope": 1, "calibration_intercept": 0}
    cohorts = (courses(500, "older sooner", 0.4, seed=seed) for seed in range(1, 61))
    held = [
        found.low <= truth[name] <= found.high
        for cohort in cohorts
        for name, found in risk_metrics(cohort.outcomes()[0], cohort.risks(), 0).items()
    ]
    assert 0.91 <= np.mean(held) <= 0.99  # benchmarks/intervals.py measures each more closely


def test_a_site_that_nobody_was_followed_from_is_left_out_whole():
    cohort = courses(20_000, "one site joined late", 0.5)
    seen, risks = cohort.outcomes()[0], cohort.risks()
    rows = seen.comparable_rows()
    assert rows.tolist() == np.flatnonzero(cohort.columns["site"] != 2).tolist()
    assert seen.take(rows).risk.value == pytest.approx(risks[rows].mean(), abs=0.01)
    assert seen.take(cohort.columns["site"] == 2).risk.value is None


def test_no_figure_is_given_past_the_time_to_which_anyone_was_followed():
    cohort = courses(2_000, "at random")
    cut = cohort.seen.known_by(np.full(2_000, 3.0))
    outcomes, risks = Outcomes.of(cut, HORIZON, np.arange(2_000)), cohort.risks()
    assert {found.value for found in risk_metrics(outcomes, risks, 0).values()} == {None}
    assert calibration_groups(outcomes, risks) == thresholds.threshold_table(outcomes, risks) == []


def test_a_tenth_that_was_not_followed_to_the_horizon_has_no_point():
    cohort = courses(2_000, "at random")
    risks = cohort.risks()
    cut = cohort.seen.known_by(np.where(risks <= np.quantile(risks, 0.1), 3.0, np.nan))
    groups = calibration_groups(Outcomes.of(cut, HORIZON, np.arange(2_000)), risks)
    assert len(groups) == 9 and groups[0].predicted > np.quantile(risks, 0.1)


def test_one_wild_value_gets_no_wild_weight():
    cohort = courses(2_000, "older sooner")
    cohort.columns["age"][np.argmax(cohort.seen.exit)] = 9999
    outcomes, chosen = cohort.outcomes()
    assert chosen == ["age"]
    assert outcomes.risk.value == pytest.approx(cohort.uncensored().risk.value, abs=0.02)
