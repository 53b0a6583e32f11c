"""What every risk model promises, whatever its name."""

import json
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save
from sklearn.metrics import roc_auc_score

from decursus.cohort.cohort import Cohort
from decursus.follow_up import FollowUp
from decursus.learners.catalogue import MODELS
from decursus.learners.ensemble import make_model
from decursus.running.jobs import Runner
from decursus.study.schema import ModelSettings

SUBJECTS, POINTS = 240, (-1, 10.1, 24)


def planted():
    """The first variable's level decides the label. Records are dense enough to be binned, points fall inside
    bins, and the first point of each subject, which has no label, comes before any record."""
    rng = np.random.default_rng(0)
    levels, counts = rng.normal(size=SUBJECTS), rng.integers([8, 0, 0], [60, 12, 3], (SUBJECTS, 3))
    times = [np.sort(rng.uniform(0, 26, count)) for count in counts.ravel()]
    means = np.column_stack([levels, np.zeros((SUBJECTS, 2))]).ravel().repeat(counts.ravel())
    return Cohort(
        variables=("signal", "noise", "rare"),
        values=rng.normal(means, 0.3).astype(np.float32),
        times=np.concatenate(times),
        offsets=np.append(0, counts.cumsum()),
        ids=np.arange(SUBJECTS).astype(str),
        patients=np.arange(SUBJECTS),
        baseline_names=("age",),
        baseline_levels=(None,),
        baseline=rng.normal(size=(SUBJECTS, 1)),
        point_subjects=np.arange(SUBJECTS).repeat(len(POINTS)),
        follow_up=FollowUp.of_labels(
            np.tile(POINTS, SUBJECTS), np.outer(levels > 0.4, [np.nan, 1, 1]).ravel()
        ),
    )


COHORT = planted()
TRAIN, NEW = COHORT.labelled[:360], np.arange(180 * len(POINTS), SUBJECTS * len(POINTS))


def global_random_state():
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


def settings_of(name):
    return ModelSettings(name=name, hidden=8, heads=2, members=1, epochs=4, learning_rate=0.02, device="cpu")


@pytest.fixture(scope="module", params=list(MODELS))
def fitted(request):
    before = global_random_state()
    model = make_model(settings_of(request.param)).fit(COHORT, TRAIN, 0, Runner(1))
    return model, model.logits(COHORT, NEW), before == global_random_state()


def test_it_learns_a_planted_signal(fitted):
    labelled = ~np.isnan(COHORT.labels[NEW])
    assert np.isfinite(fitted[1]).all()
    assert roc_auc_score(COHORT.labels[NEW][labelled], fitted[1][labelled]) > 0.9


def test_it_leaves_the_global_random_state_alone(fitted):
    assert fitted[2]


@pytest.mark.parametrize("at", POINTS)
def test_it_ignores_later_measurements(fitted, at):
    (model, logits, _), later, now = fitted, COHORT.times > at, COHORT.point_times[NEW] <= at
    changed = replace(COHORT, values=np.where(later, np.float32(50), COHORT.values))
    for cohort in (changed, COHORT.withhold(later)):
        np.testing.assert_allclose(model.logits(cohort, NEW)[now], logits[now], atol=1e-4)


def test_it_ignores_batch_mates(fitted):
    model, logits, _ = fitted
    alone = [model.logits(COHORT.take(NEW[[place]]), np.array([0]))[0] for place in range(9)]
    np.testing.assert_allclose(alone, logits[:9], atol=1e-4)


def test_it_survives_saving(fitted):
    model, logits, _ = fitted
    plain, arrays = model.state()
    saved = (
        json.loads(json.dumps(plain)),
        load(save({k: np.asarray(a, order="C") for k, a in arrays.items()})),
    )
    np.testing.assert_array_equal(make_model(model.settings).restore(saved).logits(COHORT, NEW), logits)
