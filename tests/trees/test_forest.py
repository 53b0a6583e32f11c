import lightgbm
import numpy as np
import pytest

from decursus.trees.forest import Forest


def table(seed, rows, gaps):
    """A number with gaps, one that has gaps only if asked, and categories of few and of many levels."""
    rng = np.random.default_rng(seed)
    columns = np.column_stack([*rng.normal(size=(2, rows)), *rng.integers(0, [[4], [90 + gaps]], (2, rows))])
    targets = np.sin(3 * columns).sum(1) + rng.normal(size=rows)
    columns[rng.random(columns.shape) < [0.2, 0.2 * bool(gaps), 0.2, 0.1]] = np.nan
    return columns.astype(np.float32), targets + np.isnan(columns[:, 0])


@pytest.mark.parametrize(
    "settings", [{}, {"extra_trees": True, "min_data_per_group": 5}, {"min_data_in_leaf": 5_000}]
)
def test_it_predicts_as_lightgbm_does(settings):
    data = lightgbm.Dataset(*table(0, 3_000, gaps=0), categorical_feature=[2, 3])
    booster = lightgbm.train({"verbose": -1, "num_threads": 1} | settings, data, 30)
    forest, (new, _) = Forest.from_lightgbm(booster.model_to_string()), table(1, 999, gaps=200)
    new[:3] = [[0, 0, 0, 0], [np.inf, -np.inf, -1, -1], [1, 1, 1e6, 1e6]]
    np.testing.assert_allclose(forest.predict(new), booster.predict(new), rtol=0, atol=1e-12)
