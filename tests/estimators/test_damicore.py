import zlib
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import decursus as dc

GROUPS = [[f"{group}{k}" for k in range(4)] for group in "abc"]


@pytest.fixture(scope="module")
def grouped():
    random = np.random.default_rng(0)
    causes = random.normal(size=(3, 1500))
    return pl.DataFrame(
        {
            name: (cause + random.normal(0, 0.5, 1500)).round(1)
            for names, cause in zip(GROUPS, causes, strict=True)
            for name in names
        }
    )


def test_related_columns_cluster_with_full_support(grouped):
    found = dc.damicore(grouped, bootstrap=20)
    assert found.clusters == GROUPS
    assert [found.support[frozenset(group)] for group in GROUPS] == [1, 1, 1]
    assert min(found.support.values()) < 0.9
    assert ")1:" in found.to_newick()


def test_the_default_distance_sees_dependence_of_any_kind():
    random = np.random.default_rng(0)
    x = random.normal(size=20_000)
    columns = {"x": x, "copy": np.exp(x), "square": x**2, "sign": np.where(x > 0, "up", "down")}
    distances = dc.damicore(columns | {"shuffled": random.permutation(x)}).distances[0]
    assert distances[1] == 0
    assert max(distances[2:4]) < 0.75
    assert distances[4] > 0.999


@pytest.mark.parametrize("compressor", ["counts", "gzip"])
def test_rows_and_columns_reordered_give_the_same_tree(grouped, compressor):
    table = grouped.head(400).with_columns(
        copy="a0", one=1, two=pl.lit("x"), text=pl.col("b0").cast(pl.String)
    )
    reordered = table[np.random.default_rng(0).permutation(400)].select(reversed(table.columns))
    one = dc.damicore(table, compressor=compressor, bootstrap=3, jobs=1)
    other = dc.damicore(reordered, compressor=compressor, bootstrap=3, jobs=-1)
    assert one.to_newick() == other.to_newick()
    assert one.clusters == other.clusters


@pytest.mark.parametrize("compressor", ["counts", "gzip"])
def test_identical_and_constant_columns_give_a_tree(compressor):
    x = list(range(10)) * 5
    table = {"a": x, "b": x, "c": x, "one": [1] * 50, "same": ["s"] * 50, "empty": [None] * 50}
    found = dc.damicore(table, compressor=compressor)
    assert np.isfinite(found.tree.lengths).all()
    assert found.distances[0, 1] < found.distances[0, 3]
    assert sorted(name for cluster in found.clusters for name in cluster) == sorted(table)


def test_pandas_gives_what_polars_gives():
    cells = {
        "number": [1.5, None, 3.0, 1.5] * 10,
        "text": ["a", "b", None, "a"] * 10,
        "flag": [True, False] * 20,
        "day": [date(2020, 1, 1) + timedelta(k // 3) for k in range(40)],
    }
    expected = dc.damicore(pl.DataFrame(cells)).distances
    np.testing.assert_array_equal(
        dc.damicore(pd.DataFrame(cells).astype({"text": "category"})).distances, expected
    )


@pytest.mark.parametrize(
    ("size", "compressor"), [(2000, None), (40_000, None), (2000, "bz2"), (2000, zlib.compress)]
)
def test_files_cluster_with_their_edited_copies(tmp_path, size, compressor):
    random = np.random.default_rng(0)
    for family in "ab":
        text = random.integers(97, 123, size, dtype=np.uint8)
        for k in range(3):
            (tmp_path / f"{family}{k}.txt").write_bytes(
                np.where(random.random(size) < 0.01, 32, text).tobytes()
            )
    found = dc.damicore(tmp_path, compressor=compressor, bootstrap=2 * (size < 10_000))
    assert found.clusters == [[f"{family}{k}.txt" for k in range(3)] for family in "ab"]
    assert size > 10_000 or found.support[frozenset(found.clusters[0])] == 1


def test_paths_texts_and_bytes_are_the_same_objects(tmp_path):
    texts = {"a": "discharged home " * 9, "b": "discharged to care " * 9, "c": "0123456789"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    forms = [
        texts,
        {name: text.encode() for name, text in texts.items()},
        [tmp_path / name for name in texts],
    ]
    assert len({dc.damicore(form).to_newick() for form in forms}) == 1


def test_gzip_past_its_window_warns():
    with pytest.warns(dc.DataWarning, match="32 KiB"):
        dc.damicore({"a": b"x" * 40_000, "b": b"y"}, compressor="gzip")


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ("no such folder", {}, "not a folder"),
        (["no such file"], {}, "no such file"),
        ({"a": [1, 2], "b": [1, 2, 3]}, {}, "equal length"),
        ({"a": [[1], [2]]}, {}, "`a` holds"),
        (pl.DataFrame({"a": []}), {}, "not 0"),
        (np.zeros(3), {}, "dimensions"),
        ({"a": [1]}, {"compressor": "zip"}, "gzip"),
        ({"a": b"x"}, {"compressor": "counts"}, "rows of a table"),
    ],
)
def test_bad_input_is_named(data, settings, message):
    with pytest.raises(dc.InputError, match=message):
        dc.damicore(data, **settings)
