from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

import decursus as dc
from decursus.cohort.cohort import Cohort
from decursus.cohort.vocabulary import BaselineColumn, Series
from decursus.columns.drift import Distribution
from decursus.columns.scale import Quantiles
from decursus.follow_up import FollowUp
from decursus.risk.explain.patient import input_effects, record_effects, risk_over_time
from decursus.risk.explain.reliance import reliance
from decursus.running.jobs import Runner
from decursus.simulate.measurements import BASELINE, CONDITIONAL, FAST, NOISE, SLOW, hospital

HOURS = 48


class Formula:
    """Log odds of: the mean of `slow`, twice the last `fast`, and 3 if `noise` was never measured."""

    members = MappingProxyType({})

    attends = False
    of_logits = staticmethod(expit)

    def logits(self, cohort, rows, runner=None):
        def one(row):
            first = 3 * cohort.point_subjects[row]
            spans = (slice(*cohort.offsets[first + n : first + n + 2]) for n in range(3))
            slow, fast, noise = (cohort.values[s][cohort.times[s] <= cohort.point_times[row]] for s in spans)
            return slow.sum() / HOURS + 2 * fast[-1:].sum() + 3 * (len(noise) == 0)

        return np.array([one(row) for row in rows])

    def risks(self, cohort, rows):
        return expit(self.logits(cohort, rows))[:, None]


@pytest.fixture(scope="module")
def hourly():
    """A subject's `slow` and `noise` are steady; `fast` is not. Two hours come after the prediction."""
    random, subjects, steps = np.random.default_rng(0), 150, HOURS + 2
    values = np.repeat(random.normal(size=(subjects, 3, 1)), steps, axis=2)
    values[:, 1] = random.normal(size=(subjects, steps))
    return Cohort(
        variables=("slow", "fast", "noise"),
        values=values.ravel().astype(np.float32),
        times=np.tile(np.arange(steps) + 0.5, 3 * subjects),
        offsets=steps * np.arange(3 * subjects + 1),
        ids=np.arange(subjects).astype(str),
        patients=np.arange(subjects),
        baseline_names=("slow",),
        baseline_levels=(None,),
        baseline=np.ones((subjects, 1)),
        point_subjects=np.arange(subjects),
        follow_up=FollowUp.of_labels(np.full(subjects, float(HOURS)), np.zeros(subjects)),
    )


def test_reliance_of_a_known_formula(hourly):
    found = reliance(hourly, [(Formula(), hourly.labelled)], 0, Runner(1))
    moved = {line.name: line.risk_moved.value for line in found.importance}
    assert list(moved)[:2] == ["fast", "slow"]
    assert moved["noise"] == pytest.approx(0, abs=1e-6) and moved["slow at baseline"] == 0
    hours = {line.name: line.hours for line in found.look_back}
    assert hours["slow"] == pytest.approx(HOURS / 2, abs=1.5)
    assert hours["fast"] < 3


def test_each_model_is_asked_only_about_its_own_rows(hourly):
    class Watched(Formula):
        def __init__(self, own):
            self.own, self.asked = own, set()

        def logits(self, cohort, rows):
            self.asked |= set(cohort.patients_of(rows))
            return super().logits(cohort, rows)

    models = [Watched(np.arange(0, 60, 2)), Watched(np.arange(1, 60, 2))]
    found = reliance(hourly, [(model, model.own) for model in models], 0, Runner(2))
    assert [model.asked for model in models] == [set(model.own) for model in models]
    assert found.explained_patients == 60


def as_data(cohort):
    """Every variable is usually 0, and nearly always measured."""
    trained = Distribution(100, 100, Quantiles(-3, -1.6, -0.7, 0, 0.7, 1.6, 3))
    series = [Series(name, name, "number") for name in cohort.variables]
    baseline = [BaselineColumn("slow", "number", None)]
    vocabulary = SimpleNamespace(
        series=series, baseline=baseline, inputs=series + baseline, distributions=[trained] * 4
    )
    return SimpleNamespace(cohort=cohort, vocabulary=vocabulary)


def test_one_subjects_effects_by_hand(hourly):
    slow, fast, _ = hourly.values.reshape(-1, 3, HOURS + 2)[7, :, :HOURS].astype(float)
    risk, risks = expit(slow[0] + 2 * fast[-1]), risk_over_time(Formula(), hourly, np.array([7]))
    assert risks["risk"][-1] == pytest.approx(risk, abs=1e-6)
    assert risks["is_prediction"].to_list() == [False] * HOURS + [True]
    effects = dict(input_effects(Formula(), as_data(hourly), 7)["name", "effect"].iter_rows())
    by_hand = {"slow": risk - expit(2 * fast[-1]), "fast": risk - expit(slow[0])}
    assert effects == pytest.approx(by_hand | {"noise": 0, "slow at baseline": 0}, abs=1e-6)
    of_fast = record_effects(Formula(), as_data(hourly), 7).filter(name="fast")["effect"].to_list()
    assert of_fast == pytest.approx([0] * (HOURS - 1) + [by_hand["fast"]], abs=1e-6)


def test_a_subject_with_no_records_is_explained(hourly):
    empty = hourly.withhold(np.ones(len(hourly.values), bool))
    assert risk_over_time(Formula(), empty, np.array([0]))["risk"].to_list() == pytest.approx([expit(3)])
    assert record_effects(Formula(), as_data(empty), 0).is_empty()
    moving = input_effects(Formula(), as_data(empty), 0).filter("stands_out")
    assert moving["reason", "effect"].rows() == [("noise not measured", pytest.approx(expit(3) - 0.5))]


def test_explanations_recover_the_simulated_hospitals_truth():
    results = dc.fit(hospital(6000).study(model={"members": 1})).results
    ranked = [line["name"] for line in results["importance"]]
    assert set(ranked[:3]) == {FAST, SLOW, CONDITIONAL[0]}
    assert ranked.index(BASELINE) < np.median([ranked.index(name) for name in NOISE])
    hours = {line["name"]: line["hours"] for line in results["look_back"]}
    assert hours[SLOW] > 1.5 * hours[FAST]
    contrast = results["contrasts"][0]
    assert (contrast["variable"], contrast["column"], contrast["groups"][0]["level"]) == (*CONDITIONAL, "yes")
    groups = results["attention"]["groups"]
    assert all("diabetes" in group["name"] for group in groups)
    assert np.sum(groups[0]["weights"], axis=2) == pytest.approx(1, abs=1e-3)
