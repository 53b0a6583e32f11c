"""The fast paths against plain statements of the same mathematics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from decursus.cox import forward
from decursus.cox.algebra import bordered, invert
from decursus.cox.concordance import Concordance
from decursus.cox.design import Block, Design
from decursus.cox.fit import fit_cox
from decursus.cox.likelihood import Likelihood
from decursus.cox.risksets import RiskSets
from decursus.cox.shrinkage import fit_shrunk


def mixed_design(random, rows, sizes=(3, 1, 2, 5, 2)):
    blocks, columns = [], []
    for levels in sizes:
        values, codes = random.normal(size=(1, rows)), random.integers(levels + 1, size=rows)
        blocks += [Block(codes=codes, levels=levels), Block(values=values)]
        columns += [np.eye(levels + 1)[codes, 1:], values.T]
    return Design.of(blocks, rows), np.hstack(columns)


def plain_log_likelihood(predictor, time, event, start, strata, weights, ties):
    risk, total = weights * np.exp(predictor), (weights * predictor)[event].sum()
    for stratum, moment in set(zip(strata[event], time[event], strict=True)):
        at_risk = (strata == stratum) & (start < moment) & (time >= moment)
        ending = at_risk & event & (time == moment)
        gone = np.arange(ending.sum()) / ending.sum() * (ties == "efron")
        total -= weights[ending].mean() * np.log(risk[at_risk].sum() - gone * risk[ending].sum()).sum()
    return total


def slopes(function, at, step=1e-5):
    return np.array(
        [(function(at + move) - function(at - move)) / (2 * step) for move in step * np.eye(len(at))]
    )


@pytest.mark.parametrize("seed", range(6))
def test_likelihood_score_and_information(seed):
    random, rows = np.random.default_rng(seed), 61
    design, matrix = mixed_design(random, rows)
    time, event = random.integers(1, 12, rows) * 1.0, random.random(rows) < 0.7
    parts = {
        "start": time - random.integers(1, 4 * seed + 2, rows),
        "strata": random.integers(1 + seed % 3, size=rows),
        "weights": random.uniform(0.5, 2, rows),
        "ties": ["efron", "breslow"][seed % 2],
    }
    likelihood, at = Likelihood(design, RiskSets(time, event, **parts)), random.normal(0, 0.3, design.width)
    point = likelihood.at(at)
    assert point.log_likelihood == pytest.approx(plain_log_likelihood(matrix @ at, time, event, **parts))
    assert_allclose(point.score, slopes(lambda b: likelihood.at(b).log_likelihood, at), atol=1e-6)
    assert_allclose(likelihood.information(point), -slopes(lambda b: likelihood.at(b).score, at), atol=1e-6)


@pytest.mark.parametrize("rows", [50, 5003])
def test_a_selection_of_blocks_and_rows_is_that_part_of_the_matrix(rows):
    random = np.random.default_rng(0)
    design, matrix = mixed_design(random, rows, (3, 40, 1, 2, 300, 5, 2))
    blocks, kept = [13, 2, 0, 8, 3, 10, 4, 12], np.flatnonzero(random.random(rows) < 0.9)
    part, matrix = (
        design.select(blocks).take(kept),
        matrix[kept][:, np.concatenate([design.spans()[b] for b in blocks])],
    )
    weights, coefficients = random.random(len(kept)).round(1), random.normal(size=part.width)
    assert_allclose(part.times(coefficients), matrix @ coefficients)
    assert_allclose(part.sums(weights), weights @ matrix)
    assert_allclose(part.gram(weights), matrix.T * weights @ matrix, atol=1e-9)
    assert_allclose(part.gram(weights, rough=True), matrix.T * weights @ matrix, atol=1e-6 * rows)
    coefficients, weights = random.normal(size=(3, part.width)), random.random((3, len(kept)))
    assert_allclose(part.times_each(coefficients), coefficients @ matrix.T)
    assert_allclose(part.sums_of_each(weights), weights @ matrix)


@pytest.mark.parametrize("seed", range(4))
def test_concordance_counts_every_pair(seed):
    random = np.random.default_rng(seed)
    time, predicted, weights = random.integers(8, size=(3, 90))
    event = random.random(90) < 0.7
    longer = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    pairs = longer * event[:, None] * np.outer(weights, weights)
    right = (np.sign(predicted - predicted[:, None]) + 1) / 2
    assert Concordance(time, event, predicted)(weights) == pytest.approx((pairs * right).sum() / pairs.sum())
    assert np.isnan(Concordance(time, event & False, predicted)())


@pytest.mark.parametrize(("seed", "pool"), [(0, 600), (1, 600), (2, 600), (3, 24)])
def test_forward_selection_equals_refitting_every_candidate(seed, pool, monkeypatch):
    monkeypatch.setattr(forward, "_POOL", pool)
    random, rows = np.random.default_rng(seed), 400
    design, matrix = mixed_design(random, rows, (3, 1, 2, 5, 2, 4, 1))
    time = np.ceil(random.exponential(9 * np.exp(matrix @ random.normal(0, 0.25, design.width))))
    sets, groups = RiskSets(time, random.random(rows) < 0.9), range(len(design.widths))

    def aic(blocks):
        fit = fit_cox(design.select(blocks), sets)
        return 2 * (fit.degrees_of_freedom - fit.point.log_likelihood)

    order = []
    while (
        best := min([order, *([*order, group] for group in groups if group not in order)], key=aic)
    ) != order:
        order = best
    path = forward.Subsets(design, [[group] for group in groups], sets).forward(groups)
    assert sorted(group for group, _ in path) == sorted(order)
    assert pool < 600 or [group for group, _ in path] == order
    assert path[-1][1] == pytest.approx(aic(order), abs=1e-3)


def test_shrinkage_finds_the_spread_of_each_block():
    random, rows = np.random.default_rng(0), 8000
    design = Design.of([Block(codes=random.integers(81, size=rows), levels=80) for _ in range(2)], rows)
    truth = np.append(random.normal(0, 0.5, 80), np.zeros(80))
    sets = RiskSets(random.exponential(np.exp(-design.times(truth))), np.ones(rows, dtype=bool))
    real, null = np.sqrt(fit_shrunk(Likelihood(design, sets), rounds=2).variances)
    assert real == pytest.approx(truth[:80].std(), rel=0.1) and null < real / 6


def test_a_bordered_inverse_is_the_inverse_of_the_wider_matrix():
    terms = np.random.default_rng(0).normal(size=(7, 40))
    information, among = terms @ terms.T, np.array([True, False, True, True, True, False, True])
    inverse = invert(information[:4, :4], among[:4])
    wider = bordered(inverse, information[:4, 4:], information[4:, 4:], among[4:])
    np.testing.assert_allclose(wider, invert(information, among), atol=1e-12)


def test_emphasis_multiplies_each_events_term_of_the_likelihood():
    random = np.random.default_rng(0)
    time, x, event = random.exponential(size=40), random.normal(size=40), random.random(40) < 0.7
    emphasis = np.exp(-time)

    def written_out(b):
        at_risk = (time >= time[:, None]) @ np.exp(b * x)
        return (event * emphasis) @ (b * x - np.log(at_risk))

    likelihood = Likelihood(Design.of([Block(x[None])], 40), RiskSets(time, event, emphasis=emphasis))
    point, (before, here, after) = likelihood.at(np.array([0.5])), map(written_out, (0.4999, 0.5, 0.5001))
    found = point.log_likelihood, point.score[0], likelihood.information(point)[0, 0]
    assert found == pytest.approx(
        (here, (after - before) / 2e-4, (2 * here - before - after) / 1e-8), rel=1e-4
    )
