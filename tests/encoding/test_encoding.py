import json
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from decursus import InputError
from decursus.encoding.encoding import Encoding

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
    assert encoding.unseen(new) == {"x": 3}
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
