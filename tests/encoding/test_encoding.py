import json
import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from decursus import InputError
from decursus.encoding.encoding import Encoding
from decursus.encoding.pairs import Pair, Side

RANDOM = np.random.default_rng(0)


def labels(column, name="x"):
    return [label for part in Encoding.fit(pl.DataFrame({name: column})).parts for label in part.labels]


def test_missing_is_a_level_or_an_indicator():
    assert labels(["a"] * 50 + ["b"] * 30 + [None] * 120) == ["b vs a", "(missing) vs a"]
    assert labels([*np.linspace(20, 90, 150), *[None] * 50]) == ["per 10", "(missing) vs known"]
    assert labels([1.0] * 100 + [None] * 100) == ["(missing) vs known"]


def test_rare_and_unseen_levels_pool_and_unseen_ones_are_counted():
    encoding = Encoding.fit(pl.DataFrame({"x": ["a"] * 100 + ["b"] * 80 + [f"rare {k}" for k in range(20)]}))
    new = pl.DataFrame({"x": ["a", "b", "rare 3", "new", "new", None]})
    assert encoding.design(new).codes[0].tolist() == [0, 1, 2, 2, 2, 2]
    assert encoding.unseen(new) == {"x": 4}  # nothing is kept of "rare 3"
    assert "rare 3" not in json.dumps(encoding.state())


def test_diagnoses_pool_by_their_narrowest_common_prefix():
    column = ["F200"] * 200 + [f"F31{k % 6}" for k in range(30)] + [f"F1{k}0" for k in range(9)] * 2
    assert labels(column) == ["F31* vs F200", "F1* vs F200"]
    encoding = Encoding.fit(pl.DataFrame({"x": column}))
    assert encoding.design(pl.DataFrame({"x": ["F31.9", "F19"]})).codes[0].tolist() == [1, 2]
    assert labels(["428"] * 200 + [f"250.{k}" for k in range(9)] * 3) == ["250* vs 428"]


def test_dates_give_trend_weekday_month_and_hour():
    days = labels([date(2020, 1, 1) + timedelta(days=k) for k in range(800)])
    assert [label.split()[0] for label in days] == ["per"] + ["weekday"] * 6 + ["month"] * 11
    hours = labels([datetime(2020, 1, 1) + timedelta(hours=5 * k) for k in range(800)])
    assert [label.split()[0] for label in hours] == ["per"] + ["weekday"] * 6 + ["hour"] * 3


@pytest.mark.parametrize("flexible", [False, True])
@pytest.mark.parametrize("clean", [RANDOM.normal(80, 10, 500), (np.arange(5000) % 200 == 7) * 1.0])
def test_one_wild_value_barely_moves_the_others(flexible, clean):
    frame, spoilt = pl.DataFrame({"x": clean}), pl.DataFrame({"x": [1e7, *clean[1:]]})
    before, after = (Encoding.fit(each, flexible).design(frame).values[0] for each in (frame, spoilt))
    assert_allclose(after, before, atol=0.05, rtol=0.05)


def test_columns_that_say_nothing_are_named():
    frame = pl.DataFrame(
        {"empty": None, "same": "a", "ids": map(str, range(300)), "odd": ["a"] * 299 + ["b"]}
    )
    assert Encoding.fit(frame).unusable == {
        "empty": "always empty",
        "same": "the same in every row",
        "ids": "every value is rare",
        "odd": "nearly the same in every row",
    }


@pytest.mark.parametrize("flexible", [False, True])
def test_ten_thousand_levels_stay_few_terms(flexible):
    frame = pl.DataFrame({"x": (RANDOM.zipf(1.2, 100_000) % 10_000).astype(str)})
    assert 10 < Encoding.fit(frame, flexible).design(frame).width <= 200


def test_row_order_and_saving_change_nothing():
    frame = pl.DataFrame({"a": RANDOM.gamma(2, size=400), "b": RANDOM.choice(list("wxyz"), 400)})
    encoding = Encoding.fit(frame, flexible=True)
    assert encoding == Encoding.fit(frame.reverse()["b", "a"], flexible=True)
    restored = Encoding.restore(json.loads(json.dumps(encoding.state())))
    assert_array_equal(restored.design(frame).values, encoding.design(frame).values)
    assert_array_equal(restored.design(frame).codes, encoding.design(frame).codes)


def test_an_absent_or_retyped_column_is_an_error():
    encoding = Encoding.fit(pl.DataFrame({"age": np.arange(50.0)}))
    with pytest.raises(InputError, match="Did you mean `Age`"):
        encoding.design(pl.DataFrame({"Age": [1.0]}))
    with pytest.raises(InputError, match="held numbers in training"):
        encoding.design(pl.DataFrame({"age": ["old"]}))


def saved_numbers(value):
    if isinstance(value, dict | list):
        return [
            n for item in (value.values() if isinstance(value, dict) else value) for n in saved_numbers(item)
        ]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize("flexible", [False, True])
@pytest.mark.parametrize("rows", [15, 300, 3000])
def test_no_patients_own_number_is_saved(flexible, rows):
    random = np.random.default_rng(rows)
    frame = pl.DataFrame({"age": random.uniform(18, 104, rows), "crp": random.lognormal(2, 1.5, rows)})
    encoding = Encoding.fit(frame, flexible)
    sides = [Side.fit(encoding.select([name]).parts, frame[name]) for name in frame.columns]
    saved = saved_numbers(encoding.with_pairs([Pair(*sides, [])]).state())
    assert len(saved) > 10 and not np.isclose(frame.to_numpy().reshape(-1, 1), saved, rtol=1e-9).any()
    assert (encoding.parts[0].low, encoding.parts[0].high) in [
        (low, high) for low in (0, 10, 20) for high in (100, 110, 120)
    ]


def test_an_extreme_is_kept_only_where_many_patients_share_it():
    frame = pl.DataFrame({"score": [*np.resize(np.arange(3.0, 30), 388), *[33.0] * 12]})
    shared, one = (
        Encoding.fit(frame, patients=np.minimum(np.arange(400), last)).parts[0] for last in (399, 388)
    )
    assert (shared.low, shared.high, one.low, one.high) == (3, 33, 3, 35)


@pytest.mark.parametrize("flexible", [False, True])
@pytest.mark.parametrize(
    ("usual", "own"),
    [
        (["ward a", "ward b"], ["isolation room"]),
        ([f"F{k}0.1" for k in range(10)], [f"Q87.{k}" for k in range(10)]),
        ([1.0, 2.0, 5.0, 9000.0], [4711.0]),
    ],
)
def test_a_frequent_visitors_level_is_not_saved(flexible, usual, own):
    frame = pl.DataFrame({"x": np.append(np.resize(usual, 400), np.resize(own, 40))})
    encoding = Encoding.fit(frame, flexible, patients=np.minimum(np.arange(440), 400))
    assert encoding.columns == ["x"]
    assert not re.search(r'isolation|Q|"4711"', json.dumps(encoding.state()))


def test_rare_values_leave_no_trace():
    def saved(rare):
        return Encoding.fit(pl.DataFrame({"x": ["a"] * 100 + ["b"] * 80 + [rare]}), flexible=True).state()

    assert saved("leprosy") == saved("rabies")


def test_each_cell_is_encoded_alone():
    random = np.random.default_rng(1)
    columns = {
        "count": random.choice([0.0, -0.0, 1, 2, 7, np.nan], 300),
        "code": random.choice(["01", "02", "F20.1", "x"], 300),
        "when": [datetime(2020, 1, 1) + timedelta(hours=61 * k) for k in range(300)],
    }
    encoding = Encoding.fit(pl.DataFrame(columns), flexible=True)
    new = pl.DataFrame(columns | {"code": random.choice(["1", "01", "002", "new", None], 300).tolist()})
    together = encoding.design(encoding.respelt(new))
    for row in range(25):
        alone = encoding.design(encoding.respelt(new[row]))
        assert_array_equal(alone.values[:, 0], together.values[:, row])
        assert_array_equal(alone.codes[:, 0], together.codes[:, row])
