"""Tests the bed forecast on the table's own last weeks, against "no change"."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.notices import silenced
from decursus.stay.beds.forecast import forecast, staying_on
from decursus.stay.beds.history import WEEK, RecentStays
from decursus.stay.beds.results import BedsAhead, BedsTest
from decursus.stay.data.admissions import ReadAdmissions
from decursus.stay.data.census import Census
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.flexible import fit_flexible
from decursus.stay.hazards.linear import fit_linear
from decursus.stay.hazards.model import StayModel
from decursus.stay.hazards.onward import Onward, counts_whole_days
from decursus.stay.hazards.timeline import on_grid
from decursus.stay.remaining import Remaining

_APART = 5  # days between dates, so that every weekday has its turn
_FEWEST_DATES, _MOST_DATES, _MOST_TESTED = 12, 70, 1 / 2
_MOST_BEDS = 3_000  # a larger table is a registry, and no one hospital's
_FEWEST_TO_FIT, _MOST_TO_FIT = 100, 5_000
_AHEAD = (1, 3, WEEK)
_END_OF_DAY = 1 - 1e-5


class Forecaster(NamedTuple):
    whole_days: bool
    remaining: Callable[[Ints, Census], Remaining]  # given the places of the stays that the census has in


def beds_with_saved_model(admissions: ReadAdmissions, stays: Stays, model: StayModel) -> BedsTest | None:
    """`stays` are those of `admissions`, spelt as the model knows them."""
    return _test(admissions, stays, lambda _: model)


def beds_with_earlier_stays(admissions: ReadAdmissions, model: StayModel) -> BedsTest | None:
    """The model's columns are fitted again on what was known before the first date."""
    stays, starts = admissions.stays.select(model.columns), admissions.starts

    def fitted_by(moment: float) -> StayModel | None:
        rows = np.flatnonzero(starts < moment)
        rows = np.sort(rows[np.argsort(starts[rows], kind="stable")[-_MOST_TO_FIT:]])
        followed = moment - starts[rows]
        known = stays.take(rows).known_by(np.floor(followed) if counts_whole_days(model) else followed)
        if known.discharged.sum() < _FEWEST_TO_FIT:
            return None
        with silenced():
            if admissions.study.selection.recipe == "paper":
                return fit_linear(known, model.columns)
            return fit_flexible(on_grid(known), model.encoding.with_pairs([]))

    return _test(admissions, stays, fitted_by)


def _test(
    admissions: ReadAdmissions, stays: Stays, model_by: Callable[[float], StayModel | None]
) -> BedsTest | None:
    def forecaster_by(moment: float) -> Forecaster | None:
        if (model := model_by(moment)) is None:
            return None
        later = np.flatnonzero(admissions.starts + stays.days > moment)
        predictors = model.predictors_of(stays.columns[later])

        def remaining(rows: Ints, census: Census) -> Remaining:
            onward = Onward(model, census.days_so_far[census.is_in], census.by_date)
            return onward.remaining(predictors[np.searchsorted(later, rows)])

        return Forecaster(counts_whole_days(model), remaining)

    return on_past_weeks(admissions, np.ones(len(stays), bool), forecaster_by)


def on_past_weeks(
    admissions: ReadAdmissions, counted: Flags, forecaster_by: Callable[[float], Forecaster | None]
) -> BedsTest | None:
    """None where the table has no dates, covers too little time, or fills too few or too many beds."""
    if admissions.admitted is None or not admissions.admitted.dtype.is_temporal():
        return None
    starts = np.where(counted, admissions.starts, np.nan)
    days = _dates(admissions, starts, ends := starts + admissions.stays.days)
    if len(days) < _FEWEST_DATES:
        return None
    occupied = _occupied(starts, ends, days[:, None] + np.arange(WEEK + 1) + _END_OF_DAY)
    if (
        not MIN_PATIENTS <= occupied.mean() <= _MOST_BEDS
        or (forecaster := forecaster_by(days[0] + _END_OF_DAY)) is None
    ):
        return None
    rows = np.flatnonzero(ends > days[0] - 366)
    starts, ends, found = starts[rows], ends[rows], []
    for now in days + _END_OF_DAY:
        came = np.where(starts <= now, starts - now, np.nan)
        left = np.where(starts <= now, np.where(ends <= now, ends - now, np.inf), np.nan)
        census = Census(now, came, left, now, forecaster.whole_days)
        if not (history := RecentStays.of(census)).weeks:
            return None
        remaining = forecaster.remaining(rows[census.is_in], census)
        found.append(forecast(history, staying_on(census, remaining, WEEK), history.leaving_rhythm))
    (expected, low, high, _), truth = np.swapaxes(found, 0, 1), occupied[:, 1:]
    figures = np.mean(
        [np.abs(expected - truth), np.abs(occupied[:, :1] - truth), (low <= truth) & (truth <= high)], 1
    )
    ahead = [
        BedsAhead(
            days_ahead=day,
            error=figures[0, day - 1],
            no_change_error=figures[1, day - 1],
            coverage=figures[2, day - 1],
        )
        for day in _AHEAD
    ]
    return BedsTest(
        dates=len(days), weeks=round(np.ptp(days) / WEEK), mean_occupied=occupied.mean(), ahead=ahead
    )


def _dates(admissions: ReadAdmissions, starts: Floats, ends: Floats) -> Floats:
    """The latest days for which the table holds everyone who was in, then and a week on."""
    export = admissions.export
    if not (is_dated := ~np.isnan(starts)).any():
        return np.zeros(0)
    long_stay = float(np.quantile((ends - starts)[is_dated], 0.99))
    first = max(float(np.quantile(starts[is_dated], 0.01) + long_stay), export.discharges[0])
    last = float(np.quantile(starts[is_dated], 0.999, method="lower"))
    if export.cut_by_discharge or admissions.stays.ended.all():  # it lacks those who had not yet left
        last = min(last, export.discharges[1]) - long_stay
    count = int(np.clip(_MOST_TESTED * (last - first) // _APART, 0, _MOST_DATES))
    return np.floor(last) - WEEK - 1 - _APART * np.arange(count)[::-1]


def _occupied(starts: Floats, ends: Floats, moments: Floats) -> Floats:
    begun, ended = (np.searchsorted(np.sort(one), moments, "right") for one in (starts, ends))
    return (begun - ended).astype(float)
