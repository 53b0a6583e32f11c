import numpy as np
import pytest
import small_studies
from planted_hospitals import patients, stay_study
from scipy.special import ndtri
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import decursus as dc
from decursus.evaluation.sample_size import patients_needed, r_squared_of_auroc


def test_the_criteria_give_the_answers_of_pmsampsize():
    """As printed by version 1.1.3."""
    assert patients_needed(24, 0.288, 0.174, is_timed=False) == [623, 662, 221]
    assert patients_needed(200, 0.1, 0.05, is_timed=False) == [16981, 11482, 73]
    assert patients_needed(10, 0.02, 0.4, is_timed=False) == [4450, 263, 369]
    assert r_squared_of_auroc(0.75, 0.05) == pytest.approx(0.041, abs=5e-4)
    assert patients_needed(30, 0.051, 0.065 * 2.07, is_timed=True)[:2] == [5143, 1039]


def test_the_r_squared_of_an_auroc_is_that_of_a_simulation():
    random = np.random.default_rng(0)
    event = random.random(200_000) < 0.174
    predictor = random.normal(np.sqrt(2) * ndtri(0.89) * event)[:, None]
    fitted = LogisticRegression().fit(predictor, event).predict_proba(predictor)
    gain = log_loss(event, np.full(len(event), event.mean())) - log_loss(event, fitted)
    assert r_squared_of_auroc(0.89, 0.174) == pytest.approx(1 - np.exp(-2 * gain), abs=0.005)


def test_a_report_counts_parameters_and_not_inputs():
    run = dc.fit(small_studies.study(*small_studies.ward(200), validation={"test": 0.3}), jobs=1)
    training = run.results["events"]["training"]
    assert training["parameters"] == 2 * 16 + 2
    assert training["riley"]["patients"] == 140 < training["riley"]["needed"] and not training["enough"]
    assert f"Riley's criteria ask for {training['riley']['needed']:,}" in " ".join(repr(run).split())


def test_a_stay_report_counts_each_level_of_every_column_on_offer():
    run = dc.fit(stay_study(patients(1000, hospitals=10), ["severity", "age", "sex", "hospital"]), jobs=1)
    assert run.results["events"]["training"]["parameters"] == 1 + 1 + 1 + 9
