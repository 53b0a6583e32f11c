"""Kaplan-Meier and Aalen-Johansen, against R's survfit and against cases worked by hand."""

import numpy as np
import pytest
from r_answers import SIMULATED, agrees

from decursus.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from decursus.survival_curves import aalen_johansen, kaplan_meier

TIMES = np.array([1, 7, 20.5, 30, 60])


def courses(exits, causes, entries=0):
    return FollowUp(np.zeros(len(exits)) + entries, np.array(exits, dtype=float), np.array(causes, dtype=int))


@pytest.mark.parametrize("case", ["plain", "late_entry", "weighted", "late_entry_weighted"])
def test_curves_are_those_of_survfit(case):
    entries = SIMULATED["entry"].to_numpy() if "late_entry" in case else 0
    weights = SIMULATED["weight"].to_numpy() if "weighted" in case else None
    follow_up = courses(SIMULATED["days"], SIMULATED["cause"], entries)
    going_on = kaplan_meier(follow_up, weights)
    agrees(going_on.at(TIMES), case, "kaplan_meier", 1e-10)
    agrees(going_on.area(45), case, "restricted_mean", 1e-10)
    ended = [aalen_johansen(follow_up, weights, cause).at(TIMES) for cause in (EVENT, COMPETING)]
    agrees(ended, case, "aalen_johansen", 1e-10)


def test_someone_censored_at_the_time_of_an_end_was_still_at_risk():
    follow_up = courses([2, 2, 3, 5], [EVENT, CENSORED, COMPETING, EVENT])
    going_on = kaplan_meier(follow_up)
    assert going_on.at(np.array([1, 2, 3, 5])).tolist() == [1, 3 / 4, 3 / 8, 0]
    assert going_on.just_before(np.array([2, 3])).tolist() == [1, 3 / 4]
    assert aalen_johansen(follow_up).at(np.array([2, 4, 9])).tolist() == [1 / 4, 1 / 4, 5 / 8]


def test_a_stay_of_no_days_is_one_of_all_who_started():
    assert kaplan_meier(courses([0, 1, 1, 4], [EVENT] * 4)).at(0) == 3 / 4


def test_a_row_that_leaves_as_it_enters_late_was_never_observed():
    follow_up = courses([3, 3, 4], [EVENT] * 3, entries=np.array([3, 0, 0]))
    assert kaplan_meier(follow_up).at(3) == 1 / 2


def test_nothing_ends_where_nobody_was_seen_to():
    assert kaplan_meier(courses([1, 2], [CENSORED] * 2)).area(5) == 5
    assert aalen_johansen(courses([], [])).at(1) == 0
