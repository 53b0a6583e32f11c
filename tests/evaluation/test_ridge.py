import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from decursus.evaluation.logistic import Regression, Trials, fit_logistic
from decursus.evaluation.one_score import OneScoreLoss
from decursus.evaluation.ridge import Axes, fit_ridge
from decursus.special import expit


def problem(rows, terms, intercepts):
    """Correlated terms that are not centred, and fewer at risk in each interval."""
    rng = np.random.default_rng(0)
    design = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, terms)) + rng.normal(1, 1, (rows, terms))
    at_risk = rng.random((rows, 1)) < 0.7 ** np.arange(len(intercepts))
    events = at_risk & (rng.random(at_risk.shape) < expit(design[:, :1] - design[:, 1:2] + intercepts))
    return design.astype(np.float32), Trials(at_risk.astype(np.float32), events.astype(np.float32))


def fitted(design, trials, penalty):
    guess = Regression(trials.usual_logits(), np.zeros(design.shape[1], np.float32))
    return fit_ridge(design, OneScoreLoss(trials), penalty, guess, Axes.of(design))


@pytest.mark.parametrize(("rows", "terms", "intercept"), [(2000, 80, -1), (150, 400, 0), (3000, 5, -8)])
def test_it_finds_what_scikit_learn_does(rows, terms, intercept):
    design, trials = problem(rows, terms, [intercept])
    peer = LogisticRegression(C=1 / 30, tol=1e-9, max_iter=2000).fit(
        design.astype(float), trials.events[:, 0]
    )
    found = fitted(design, trials, 30).logits(design)[:, 0]
    assert np.std(found - peer.decision_function(design)) < 0.02 * found.std()
    assert found.mean() == pytest.approx(peer.decision_function(design).mean(), abs=0.05)


def test_with_intervals_it_reaches_the_plain_regressions_loss():
    design, trials = problem(1500, 60, [-3, -1, 0, 1])
    ours, plain = (
        trials.loss(line.logits(design)) + 5 * line.slopes @ line.slopes / 1500
        for line in (fitted(design, trials, 10), fit_logistic(design, trials, 10))
    )
    assert ours == pytest.approx(plain, abs=1e-4)


def test_the_loss_and_its_derivatives_are_the_plain_ones():
    design, trials = problem(200, 2, [-3, -1, 0])
    scores, intercepts, loss = design[:, 0], np.array([-2.0, 0, 1]), OneScoreLoss(trials)
    logits = scores[:, None] + intercepts
    plain = np.array([trials.errors(logits), trials.at_risk * expit(logits) * expit(-logits)])
    assert loss(scores, intercepts) == pytest.approx(trials.loss(logits), rel=1e-5)
    for found, axis in zip(loss.derivatives(scores, intercepts), (2, 1), strict=True):
        np.testing.assert_allclose(found, plain.sum(axis), rtol=1e-4, atol=1e-5)
