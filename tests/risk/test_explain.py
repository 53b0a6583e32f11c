import numpy as np
import pytest
from scipy.special import expit

import decursus as dc
from decursus.cohort.cohort import Cohort
from decursus.follow_up import FollowUp
from decursus.risk.explain.patient import explain_subject
from decursus.risk.explain.reliance import reliance
from decursus.running.jobs import Runner
from decursus.simulate.measurements import BASELINE, CONDITIONAL, FAST, NOISE, SLOW, hospital

HOURS = 48


class Formula:
    """Log odds of: the mean of `slow`, twice the last `fast`, and 3 if `noise` was never measured."""

    attends = False

    def logits(self, cohort, rows):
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


def test_one_subjects_effects_by_hand(hourly):
    slow, fast, _ = hourly.values.reshape(-1, 3, HOURS + 2)[7, :, :HOURS].astype(float)
    risk = expit(slow[0] + 2 * fast[-1])
    found = explain_subject(Formula(), hourly, np.array([7]))
    assert found["risks"]["risk"][-1] == pytest.approx(risk, abs=1e-6)
    assert found["risks"]["is_prediction"].tolist() == [False] * HOURS + [True]
    without = expit([2 * fast[-1], slow[0], slow[0] + 2 * fast[-1] + 3, slow[0] + 2 * fast[-1]])
    assert found["variables"]["effect"] == pytest.approx(risk - without, abs=1e-6)
    of_fast = found["records"]["effect"].reshape(3, HOURS)[1]
    assert of_fast == pytest.approx([0] * (HOURS - 1) + [risk - expit(slow[0] + 2 * fast[-2])], abs=1e-6)


def test_a_subject_with_no_records_is_explained(hourly):
    empty = hourly.withhold(np.ones(len(hourly.values), bool))
    found = explain_subject(Formula(), empty, np.array([0]))
    assert found["risks"]["risk"] == pytest.approx([expit(3)])
    assert len(found["records"]["effect"]) == 0 and not found["variables"]["effect"].any()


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
