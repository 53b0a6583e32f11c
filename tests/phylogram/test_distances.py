import gzip

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from decursus.phylogram.coding import MISSING, as_lines, coded
from decursus.phylogram.compressing import compression_distances
from decursus.phylogram.counting import count_distances
from decursus.running.jobs import Runner


@pytest.mark.parametrize(("rows", "tolerance"), [(150, 1e-2), (3000, 1e-4)])
def test_counting_matches_mutual_information_adjusted_exactly_for_chance(rows, tolerance):
    random = np.random.default_rng(rows)
    base = random.integers(32, size=rows)
    noisy = [
        np.where(random.random(rows) < share, base, random.integers(32, size=rows)) for share in (0, 0.3, 0.8)
    ]
    codes = np.array([base, base // 4, base % 3, base > 29, *noisy, noisy[2] // 8, 31 - base], np.uint8)
    exact = [[1 - adjusted_mutual_info_score(x, y, average_method="max") for x in codes] for y in codes]
    np.testing.assert_allclose(count_distances(codes), np.clip(exact, 0, 1), atol=tolerance)


def test_counting_on_several_cores_changes_nothing():
    codes = np.random.default_rng(0).integers(6, size=(150, 5000), dtype=np.uint8)
    np.testing.assert_array_equal(count_distances(codes, runner=Runner(3)), count_distances(codes))


def test_numbers_are_coded_by_quantile_and_missing_is_a_level():
    codes = coded([pl.Series([*np.exp(np.arange(1000) / 10), None, float("nan")])])[0]
    assert np.bincount(codes)[[*range(10), MISSING]].tolist() == [100] * 10 + [2]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_that_most_rows_share_keeps_its_own_level(sign):
    codes = coded([pl.Series(sign * np.r_[np.zeros(970), np.arange(1, 31)])])[0]
    assert codes[0] not in codes[970:]


def test_rare_categories_are_pooled():
    codes = coded([pl.Series(["a"] * 50 + ["b"] * 40 + [None] * 9 + [f"rare {k}" for k in range(200)])])[0]
    assert sorted(np.unique(codes, return_counts=True)[1]) == [9, 40, 50, 200]


def test_a_column_is_its_cells_as_lines():
    assert as_lines(pl.Series([1.0, None, 2.5, 10.0])) == b"1\n\n2.5\n10\n"


def test_gzip_distances_match_the_formula():
    random = np.random.default_rng(0)
    objects = [bytes(random.integers(97, 103, size, dtype=np.uint8)) for size in (90_000, 5000, 800, 0)]
    objects.insert(2, objects[1])
    distances = compression_distances(objects, "gzip", Runner(2))
    for x, y in zip(*np.triu_indices(len(objects), 1), strict=True):
        cx, cy, cxy = (
            len(gzip.compress(data, 6)) for data in (objects[x], objects[y], objects[x] + objects[y])
        )
        assert distances[x, y] == distances[y, x] == (cxy - min(cx, cy)) / max(cx, cy)
