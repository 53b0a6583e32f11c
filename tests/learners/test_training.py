from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import decursus as dc
from decursus.estimators.alignment import align
from decursus.follow_up import FollowUp
from decursus.learners.blend import Blend
from decursus.learners.ensemble import RiskModel, make_model
from decursus.learners.intervals import Intervals
from decursus.learners.learner import Lesson
from decursus.learners.member import _teach
from decursus.learners.network import draws
from decursus.learners.network.batching import Batcher
from decursus.learners.network.learner import NetworkLearner
from decursus.learners.network.objective import Objective
from decursus.learners.network.optimiser import Optimiser
from decursus.learners.network.pupil import new_network
from decursus.learners.network.weights import Weights
from decursus.learners.recipes import filled
from decursus.learners.summary_learners import Logistic, Trees
from decursus.running.jobs import Runner
from decursus.simulate.measurements import hospital
from decursus.study.schema import ModelSettings

SMALL = {"hidden": 8, "members": 2, "epochs": 2}
ONE_LABEL = Intervals.at_horizons((np.inf,))


@pytest.fixture(scope="module")
def cohort():
    return dc.Cohort.from_study(hospital(200, seed=1).study())


def test_the_kept_weights_reproduce_the_best_logged_score(cohort):
    train, stop = cohort.labelled[:120], cohort.labelled[120:]
    model = make_model(ModelSettings(name="concare-net", members=1, epochs=60, learning_rate=0.02))
    (network,) = model.fit(cohort, train, 0, Runner(1), tuning=stop).members["network"]
    losses = [epoch.validation_loss for epoch in network.log.epochs]
    assert network.log.best_epoch == np.argmin(losses) + 1 < len(losses) < 60
    assert "no longer fell" in model.training.summary
    trials = model.intervals.trials(cohort.follow_up.take(stop))
    assert trials.loss(NetworkLearner.logits([network], cohort, stop)) == min(losses)


@pytest.mark.parametrize("settings", [SMALL, SMALL | {"recipe": "paper", "members": 1}])
def test_one_seed_gives_one_result_on_any_number_of_cores(cohort, settings):
    first, again, other = (
        dc.ConCare(**settings, seed=seed, jobs=jobs).fit(cohort).predict_proba(cohort)
        for seed, jobs in ((0, 1), (0, 4), (1, 1))
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_teachers_opinion_rests_on_neither_the_judged_nor_the_stopping_patients(cohort):
    train, stop = cohort.labelled[:150], cohort.labelled[150:]
    lesson, folds = (
        Lesson(train, stop, ONE_LABEL, ModelSettings(), 0),
        [np.arange(150) % 3 == fold for fold in range(3)],
    )
    labels = cohort.labels.copy()
    labels[stop] = 1 - labels[stop]
    later = np.arange(len(cohort.values)) >= cohort.offsets[stop[0] * len(cohort.variables)]
    changed = replace(cohort.with_labels(labels), values=np.where(later, np.float32(999), cohort.values))
    noise = cohort.with_labels(np.random.default_rng(0).integers(0, 2, len(cohort)).astype(np.float32))
    for teacher in (Trees, Logistic):
        first, second, on_noise = (
            _teach(one, teacher, lesson, folds)[1].ravel() for one in (cohort, changed, noise)
        )
        assert np.array_equal(first, second)
        assert roc_auc_score(cohort.labels[train], first) > 0.65
        assert roc_auc_score(noise.labels[train], on_noise) < 0.62  # one that had met them would be near 1


def test_the_teachers_folds_keep_each_patient_whole_and_apart_from_stopping(cohort, monkeypatch):
    jobs = []
    monkeypatch.setattr("decursus.learners.member._teach", lambda *job: jobs.append(job) or _teach(*job))
    make_model(ModelSettings(**SMALL | {"members": 1})).fit(cohort, cohort.labelled, 0, Runner(1))
    assert len(jobs) == 2
    for _, _, lesson, folds in jobs:
        assert len(folds) == 3 and (np.sum(folds, 0) == 1).all()
        parts = [
            set(cohort.patients_of(rows)) for rows in (lesson.stop, *(lesson.train[fold] for fold in folds))
        ]
        assert sum(map(len, parts)) == len(set.union(*parts))


def test_only_matrices_decay():
    generator = torch.Generator().manual_seed(0)
    theirs = [torch.nn.Parameter(torch.randn(shape, generator=generator)) for shape in ((5,), (3, 4), (0, 2))]
    ours = Weights({name: weight.detach().numpy() for name, weight in zip("abc", theirs, strict=True)})
    groups = [{"params": [w], "weight_decay": 0.3 * (w.ndim > 1)} for w in theirs]
    optimiser, usual = Optimiser(ours, 0.05, 0.3), torch.optim.AdamW(groups, 0.05)
    for _ in range(5):
        usual.zero_grad()
        sum(weight.sin().sum() for weight in theirs).backward()
        usual.step()
        optimiser.add({name: np.cos(weight) for name, weight in ours.items()})
        optimiser.step()
    torch.testing.assert_close([torch.from_numpy(ours[name]) for name in "abc"], theirs)


def test_the_objectives_gradient_is_the_same_through_kernels_and_through_torch(cohort):
    """The second is how a GPU trains. Both are held to autograd on the loss, written out in full."""
    rows, settings = cohort.labelled[:40], filled(ModelSettings(hidden=8, device="cpu"))
    intervals, rng = Intervals.fitted(cohort.follow_up.take(rows), cohort.horizons), np.random.default_rng(0)
    taught = rng.normal(size=(len(rows), len(intervals.ends), intervals.causes)).astype(np.float32)
    lesson, batcher = (
        Lesson(rows, rows, intervals, settings, 0, taught=taught),
        Batcher.fitted(cohort, rows, True),
    )
    objective, chosen = Objective(batcher, cohort, lesson), np.arange(len(rows))
    pupil, trials = objective.pupil, objective.trials(chosen, np.full(len(rows), 1 / 40, np.float32))
    pupil.weights["readouts"][:] = rng.normal(size=pupil.weights["readouts"].shape) / 3
    network = new_network(settings, batcher, pupil.hazards, seed=0)
    network.kernels, found = False, []
    for pupil._modules in (None, (network, network)):
        objective.rng = np.random.default_rng(1)
        objective.backpropagate(chosen, trials, found.append)

    objective.rng = np.random.default_rng(1)
    now, later = objective._batch(rows), batcher.batch(cohort, rows)
    own = {name: torch.tensor(pupil.weights[name], requires_grad=True) for name in ("intercepts", "readouts")}
    (scores, penalty), tokens = network.with_tokens(now)
    logits = (scores @ torch.tensor(pupil.hazards._shapes) + own["intercepts"]).reshape(taught.shape)
    at_risk, events = torch.tensor(trials).unbind(1)
    loss = (at_risk * torch.nn.functional.softplus(logits) - events * logits).sum() + penalty
    forecasts, coming = tokens @ own["readouts"].mT, later.seen - now.seen
    for (variable, point), count in np.ndenumerate(coming):
        loss = loss + 0.3 * (forecasts[variable, point, 1] - np.log1p(count)) ** 2 / coming.size
        if count:
            end = later.offsets[variable * len(rows) + point + 1]
            mean = later.inputs[end - count : end, 0].mean()
            loss = loss + (forecasts[variable, point, 0] - mean) ** 2 / (coming > 0).sum()
    loss.backward()
    for name, weight in (dict(network.named_parameters()) | own).items():
        for gradients in found:
            np.testing.assert_allclose(gradients[name], weight.grad, atol=2e-6, rtol=1e-4, err_msg=name)


def test_the_network_notices_that_a_test_was_skipped():
    """The label is whether the second variable is missing at the latest visit. No value says anything."""
    rng, subjects = np.random.default_rng(0), 400
    skipped = rng.random(subjects) < 0.3
    visits = [np.cumsum(rng.uniform(5, 15, count)) for count in rng.integers(3, 9, subjects)]
    series = [one for own, skip in zip(visits, skipped, strict=True) for one in (own, own[: len(own) - skip])]
    times = np.concatenate(series)
    planted = dc.Cohort(
        variables=("always", "sometimes"),
        values=rng.normal(size=len(times)).astype(np.float32),
        times=times,
        offsets=np.cumsum([0, *map(len, series)]),
        ids=np.arange(subjects).astype(str),
        patients=np.arange(subjects),
        baseline_names=(),
        baseline_levels=(),
        baseline=np.empty((subjects, 0)),
        point_subjects=np.arange(subjects),
        follow_up=FollowUp.of_labels(np.array([own[-1] for own in visits]), skipped),
    )
    model = make_model(ModelSettings(name="concare-net", hidden=8, members=1, epochs=4))
    logits = model.fit(planted, np.arange(300), 0, Runner(1)).logits(planted, np.arange(300, subjects))
    assert roc_auc_score(skipped[300:], logits) > 0.99


def test_other_rows_labels_and_records_change_no_weight(cohort):
    rows = cohort.labelled[:150]
    others = (
        np.arange(len(cohort.values))
        >= cohort.offsets[(cohort.point_subjects[rows[-1]] + 1) * len(cohort.variables)]
    )
    later, (entry, exit, cause) = np.arange(len(cohort)) > rows[-1], vars(cohort.follow_up).values()
    follow_up = FollowUp(entry, exit + 99 * later, np.where(later & (cause > 0), 3 - cause, cause))
    changed = replace(
        cohort, follow_up=follow_up, values=np.where(others | (cohort.times > 48), 999, cohort.values)
    )
    first, second = (
        make_model(ModelSettings(**SMALL)).fit(c, rows, 0, Runner(1)).state()[1] for c in (cohort, changed)
    )
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_two_patients_with_the_event_give_finite_risks_and_one_an_error(cohort):
    labels = np.zeros(len(cohort))
    labels[[0, 100]] = 1
    assert np.isfinite(dc.ConCare(**SMALL).fit(cohort, labels).predict_proba(cohort)).all()
    labels[0] = 0
    with pytest.raises(dc.InputError, match="1 patients with the event"):
        dc.ConCare(**SMALL).fit(cohort, labels)


def test_sampled_visits_are_weighted_back_to_the_whole():
    subjects, rng, totals = np.repeat(np.arange(40), np.arange(1, 41)), np.random.default_rng(0), np.zeros(40)
    for _ in range(200):
        for chosen, shares in draws.batches(subjects, 10, np.minimum(8 / (subjects + 1), 1), rng):
            totals += np.bincount(subjects[chosen], shares, 40) / (200 * 4)
    np.testing.assert_allclose(totals, np.arange(1, 41) / len(subjects), rtol=0.1)


def test_a_large_cohort_draws_fewer_visits_and_most_events_and_weighs_them_back(monkeypatch):
    study = hospital(300, seed=3).study(prediction={"at": "every visit"})
    study["outcome"] |= {"within": "12 hours", "no_event": ["went home"]}
    visits = dc.Cohort.from_study(study)
    rows, rng = visits.labelled, np.random.default_rng(0)
    usual, is_event = draws.draw_chances(visits, rows), visits.labels[rows] == 1
    monkeypatch.setattr(draws, "_MOST_ROWS", 100)
    chances = draws.draw_chances(visits, rows)
    assert chances.sum() <= 2 * len(visits.ids) < usual.sum() / 2
    assert chances[is_event].mean() > 3 * chances[~is_event].mean()
    samples = (draws.stopping_rows(visits, rows, rng) for _ in range(200))
    rates = [np.mean(visits.labels[own] * weights) for own, weights in samples]
    assert np.mean(rates) == pytest.approx(is_event.mean(), rel=0.03)


def blend_weights(logits, labels, patients, shares):
    trials = ONE_LABEL.trials(FollowUp.of_labels(0 * labels, labels))
    blend = Blend.fitted(logits.T[..., None, None], trials, patients, ONE_LABEL, shares)
    return [blend.intercepts.item(), *blend.event_weights]


def test_the_blend_recovers_planted_weights():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(50_000, 2))
    labels = (rng.logistic(size=len(logits)) < logits @ [1.2, 0.1] - 1).astype(float)
    patients = np.arange(len(labels))
    np.testing.assert_allclose(blend_weights(logits, labels, patients, [1, 3]), [-1, 1.2, 0.1], atol=0.04)
    once, tenfold = (
        blend_weights(logits[rows], labels[rows], patients[rows], [1, 3])
        for rows in (np.arange(40), np.arange(40).repeat(10))
    )
    np.testing.assert_allclose(once, tenfold, atol=1e-3)
    assert once[1] < once[2]  # forty patients do not overturn the usual shares


def test_the_estimator_clones_and_exposes_its_network(cohort):
    estimator = clone(dc.ConCare(**SMALL)).fit(cohort)
    assert isinstance(estimator.network_, torch.nn.Module) and isinstance(estimator.model_, RiskModel)
    assert estimator.score(cohort) > 0.7
    turned = align(cohort, cohort.variables[::-1], cohort.baseline_names, cohort.baseline_levels)
    assert np.array_equal(estimator.predict_proba(turned), estimator.predict_proba(cohort))


@pytest.mark.parametrize(
    ("settings", "message"), [({"hidden": 10, "heads": 4}, "must divide"), ({"recipe": "best"}, "recipe")]
)
def test_wrong_settings_are_named(cohort, settings, message):
    with pytest.raises(dc.InputError, match=message):
        dc.ConCare(**settings).fit(cohort)


def test_trees_find_a_few_sharp_effects_among_many_columns_of_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9000, 100))
    truth = -2.5 + 2.5 * (x[:, 0] > 1.3) + 2 * ((x[:, 1] > 0.5) & (x[:, 2] < 0)) + 1.5 * (abs(x[:, 3]) < 0.2)
    events, rows = rng.logistic(size=len(x)) < truth, np.arange(len(x))
    planted = dc.Cohort(
        variables=(),
        values=np.empty(0, np.float32),
        times=np.empty(0),
        offsets=np.zeros(1, np.int64),
        ids=rows.astype(str),
        patients=rows,
        baseline_names=tuple(map(str, range(100))),
        baseline_levels=(None,) * 100,
        baseline=x,
        point_subjects=rows,
        follow_up=FollowUp.of_labels(np.zeros(len(x)), events),
    )
    model = make_model(ModelSettings(name="trees")).fit(planted, rows[:3000], 0, Runner(1))
    found = model.logits(planted, rows[3000:])
    assert roc_auc_score(events[3000:], found) > roc_auc_score(events[3000:], truth[3000:]) - 0.025
