import json

import numpy as np

from decursus.evaluation.bootstrap import estimate
from decursus.evaluation.characteristics import characteristics
from decursus.evaluation.privacy import pool_levels
from decursus.evaluation.subgroups import by_subgroup, groups_of
from decursus.records import json_values


def levels(**sizes):
    return np.array([name for name, size in sizes.items() for _ in range(size)], dtype=object)


def test_levels_of_fewer_than_ten_patients_are_pooled():
    names, codes = pool_levels(levels(a=12, b=30, c=6, d=5), np.arange(53), most=6)
    assert names == ["b", "a", "(other)"]
    assert np.bincount(codes).tolist() == [30, 12, 11]


def test_a_small_pool_takes_in_the_next_level():
    names, codes = pool_levels(levels(a=12, b=30, c=2), np.arange(44), most=6)
    assert (names, np.bincount(codes).tolist()) == (["b", "(other)"], [30, 14])


def test_patients_are_counted_not_rows():
    patients = np.concatenate([np.arange(20), np.arange(20, 35), np.full(50, 99)])
    assert pool_levels(levels(a=20, b=15, c=50), patients, most=6)[0] == ["a", "(other)"]


def test_the_table_of_characteristics():
    age = np.append(np.arange(1.0, 100), np.nan)
    columns = {"age": age, "sex": levels(f=55, m=45), "smoker": np.arange(100) % 2 * 1.0}
    table = characteristics(columns, np.arange(100), {"Died": age > 50, "Lived": ~(age > 50), "Few": age < 4})
    assert [group.name for group in table.groups] == ["All", "Died", "Lived"]
    age, sex, smoker = table.columns
    assert round(age.missing, 6) == 0.01 and age.quartiles[:2] == [[25.5, 50, 74.5], [63, 75, 87]]
    # Five women died; with that cell alone hidden, the other two would give it away.
    assert sex.levels[0].to_json() == {"level": "f", "cells": [{"count": 55, "share": 0.55}, None, None]}
    assert [cell.count for cell in smoker.levels[1].cells] == [50, 24, 26]


def test_a_small_group_cannot_be_had_by_subtraction():
    ending = levels(home=70, moved=27, died=3)
    table = characteristics({}, np.arange(100), {name: ending == name for name in ("home", "moved", "died")})
    assert [group.name for group in table.groups] == ["All", "home"]


def test_a_number_that_few_patients_have_is_not_described():
    rare = np.where(np.arange(100) < 5, np.arange(100) + 0.123, np.nan)
    assert characteristics({"rare": rare}, np.arange(100), {}).columns[0].quartiles == [None]


def test_numbers_are_banded_as_their_names_say():
    age = np.append(np.arange(1.0, 92), np.nan)
    groups = groups_of(age, np.arange(92))
    assert list(groups) == ["up to 31", "over 31, up to 61", "over 61", "(missing)"]
    assert [age[rows].max() for rows in list(groups.values())[:3]] == [31, 61, 91]


def test_small_subgroups_are_marked_and_tiny_ones_have_no_figures():
    ward = np.append(levels(a=100, b=20), [None] * 3)
    events = np.arange(123) % 3 == 0
    lines = by_subgroup({"ward": ward}, np.arange(123), events, lambda rows: {"n": estimate(len(rows))})
    assert [(line.level, line.patients, line.events, line.too_small) for line in lines] == [
        ("a", 100, None, False),
        ("b", 20, None, True),
        ("(missing)", None, None, True),
    ]
    assert [line.metrics for line in lines] == [{"n": estimate(100)}, {}, {}]


def test_plain_values_are_strict_json():
    found = json_values({"a": np.array([1, np.inf]), "b": (np.float32("nan"), np.int64(2), np.True_)})
    assert json.dumps(found) == '{"a": [1.0, null], "b": [null, 2, true]}'
