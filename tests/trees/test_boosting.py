import lightgbm
import numpy as np
import pytest

from decursus.trees.bins import MISSING, Bins
from decursus.trees.boosting import Boosting, boost
from decursus.trees.forest import Forest
from decursus.trees.growing import Scratch, grow
from decursus.trees.losses import SquaredLoss


def table(seed, rows):
    """A number with gaps, one with none, and categories of few and of many levels."""
    rng = np.random.default_rng(seed)
    columns = np.column_stack([*rng.normal(size=(2, rows)), *rng.integers(0, [[4], [30]], (2, rows))])
    columns[rng.random(columns.shape) < [0.2, 0, 0.2, 0.1]] = np.nan
    truth = np.nansum(np.sin(3 * columns), 1) + np.isnan(columns[:, 0])
    return columns.astype(np.float32), truth, truth + rng.normal(size=rows)


class Watched(SquaredLoss):
    best = (np.inf, None)

    def stopping(self, scores):
        loss = super().stopping(scores)
        self.best = min(self.best, (loss, scores.copy()), key=lambda pair: pair[0])
        return loss


@pytest.fixture(scope="module")
def fitted():
    (columns, _, targets), held = table(0, 8_000), np.arange(8_000) % 4 == 0
    bins, loss = Bins.fitted(columns, [2, 3]), Watched(targets[~held], targets[held])
    return boost(bins, bins.cells(columns), held, loss, 0, Boosting()), columns[held], loss.best[1]


def test_the_saved_trees_give_the_scores_of_the_best_round(fitted):
    forest, columns, scores = fitted
    np.testing.assert_allclose(forest.predict(columns), scores, rtol=0, atol=1e-12)


def test_it_learns_a_planted_truth_as_well_as_lightgbm(fitted):
    (columns, _, targets), (new, truth, _) = table(0, 8_000), table(1, 4_000)
    settings = {"verbose": -1, "num_threads": 1, "learning_rate": 0.06, "num_leaves": 16, "lambda_l2": 100}
    data = lightgbm.Dataset(columns[:6_000], targets[:6_000], categorical_feature=[2, 3])
    peer = lightgbm.train(settings, data, 200)
    theirs = min(np.mean((peer.predict(new, num_iteration=n) - truth) ** 2) for n in (100, 150, 200))
    assert np.mean((fitted[0].predict(new) - truth) ** 2) < 1.2 * theirs < 0.1 * truth.var()


def test_a_gap_that_training_never_had_counts_as_the_median():
    age = np.arange(20, 100, dtype=np.float32).repeat(10)[:, None]
    bins, held = Bins.fitted(age, []), np.arange(800) % 5 == 0
    forest = boost(bins, bins.cells(age), held, SquaredLoss(age[~held, 0], age[held, 0]), 0, Boosting())
    assert forest.predict(np.array([[np.nan]], np.float32)) == pytest.approx(59.5, abs=1.5)


@pytest.mark.parametrize(("rows", "leaves", "penalty"), [(3_000, 16, 10.0), (500, 40, 1e-6)])
def test_a_tree_is_the_one_that_lightgbm_grows_from_the_same_questions(rows, leaves, penalty):
    """LightGBM drops a question that did not help a parent, so many leaves need a slight penalty."""
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((64, rows)) < 0.2, MISSING, rng.integers(0, 40, (64, rows))).astype(np.uint8)
    questions = np.array([np.arange(64), rng.integers(0, 2, 64), rng.integers(5, 35, 64)])
    answers = (cells.T + questions[1]) % 256 <= questions[2]
    targets = answers[:, :6].prod(1) + answers[:, 6:20].sum(1) / 3 + rng.normal(size=rows) - 2
    slopes, scores = np.array([-targets, np.ones(rows)], np.float32), np.zeros(rows)
    tree = np.zeros((2 * leaves - 1, 2), np.int64), np.zeros(2 * leaves - 1)
    grow(cells, questions, slopes, 0.5, penalty, 6, scores, *tree, *Scratch.sized(64, rows, rows, leaves))
    settings = {"learning_rate": 0.5, "lambda_l2": penalty, "min_data_in_leaf": 6, "num_leaves": leaves}
    settings |= {"verbose": -1, "num_threads": 1, "boost_from_average": False}
    peer = lightgbm.train(settings, lightgbm.Dataset(answers.astype(float), targets), 1)
    assert len(np.unique(scores)) > 10
    np.testing.assert_allclose(scores, peer.predict(answers.astype(float)), atol=1e-5)


def test_no_cut_sets_fewer_than_three_rows_apart_and_a_rare_flag_keeps_its_own():
    columns = np.column_stack([np.arange(1000) < 5, np.arange(1000) < 2, np.arange(1000)]).astype(np.float32)
    bins = Bins.fitted(columns, [])
    flag, rarer, number = map(np.bincount, bins.cells(columns))
    assert flag.tolist() == [995, 5] and rarer.tolist() == [1000]
    assert len(number) > 60 and 3 <= number.min() <= number.max() <= 18


def test_a_worked_forest():
    """Up to 2, or unknown, scores 1. Above, levels 0 and 2 score 10, and any other or none 100."""
    links = [[0, 1, 2, 1, -1], [0, 1, 1, 1, -1], [1, 3, 4, 4, 0], [0, 3, 3, 3, -1], [0, 4, 4, 4, -1]]
    numbers, levels = np.array([2.0, 1, 0, 10, 100]), np.array([[True, False, True]])
    forest = Forest(np.array([0, 5]), np.array(links, np.int32), numbers, levels)
    rows = [[2, 0], [np.nan, 0], [-np.inf, 1], [np.inf, 2], [3, 0], [3, 1], [3, np.nan], [3, -1], [3, 1e6]]
    assert forest.predict(np.array(rows, np.float32)).tolist() == [1, 1, 1, 10, 10, 100, 100, 100, 100]
