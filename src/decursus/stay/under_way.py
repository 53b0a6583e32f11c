"""The stays of new data that are under way at one moment, as a model of admissions sees them."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints, batches
from decursus.notices import notice
from decursus.stay.beds.ward import Ward
from decursus.stay.data.census import take_census
from decursus.stay.hazards.onward import Onward, counts_whole_days
from decursus.stay.predictor import StayPredictor, with_empty_rows
from decursus.stay.remaining import Remaining
from decursus.study.durations import hours_in
from decursus.study.now import Now
from decursus.study.schema import StayStudy

_CURVES_AT_ONCE = 500


class UnderWay:
    def __init__(self, predictor: StayPredictor, study: StayStudy, now: Now) -> None:
        self.predictor, self.study = predictor, study
        new = predictor.read(study, with_dates=True)
        self.table, self.all_ids, self.inclusion = new.table, new.ids, new.links.inclusion
        self.census = take_census(self.table, study, now, counts_whole_days(predictor.model))
        self.is_predicted = self.census.is_in & self.inclusion.included
        self.rows = np.flatnonzero(self.is_predicted)
        self.inclusion.tell()
        self.ids, self.days_so_far = self.all_ids.gather(self.rows), self.census.days_so_far[self.rows]
        self.columns = predictor.columns(new, self.rows, study)
        predictor.model.tell_of_unseen(self.columns)

    @cached_property
    def predictors(self) -> Floats:
        return self.predictor.model.predictors_of(self.columns)

    def onward(self, rows: Ints | slice = slice(None)) -> Onward:
        horizons = [hours_in(one) / 24 for one in self.study.outcome.horizons]
        return Onward(self.predictor.model, self.days_so_far[rows], self.census.by_date, horizons)

    def remaining(self, rows: Ints | slice) -> Remaining:
        onward = self.onward(rows)
        if (self.days_so_far[rows] > onward.last_day).any():
            notice(
                "Some stays are already longer than nearly all in training. Their days left assume that the "
                "chance of leaving goes on falling as a stay gets older."
            )
        return onward.remaining(self.predictors[rows], with_death=bool(self.study.outcome.died))

    def _in_batches(self) -> Iterator[Remaining]:
        """So that the hazards ahead of only a few stays are in memory at once."""
        return map(self.remaining, batches(len(self.rows), _CURVES_AT_ONCE))

    @cached_property
    def ward(self) -> Ward:
        remaining = Remaining.joined(list(self._in_batches()))
        return Ward(self.table, self.all_ids, self.census, self.inclusion.included, remaining)

    @property
    def due(self) -> Floats:
        """The end of each stay's range, as `predict` gave it at admission."""
        model = self.predictor.model
        return np.nan_to_num(model.days(self.predictors)[:, 3], nan=model.times[-1])

    def predictions(self) -> pl.DataFrame:
        """For each stay that has begun. One that has ended is left empty."""
        census, within = self.census, self.study.outcome.horizons
        begun = np.flatnonzero(census.has_begun)
        if ended := len(begun) - census.is_in.sum():
            notice(f"{ended:,} of {len(begun):,} stays had ended by now, so their predictions are empty.")
        table = pl.concat(remaining.table(within) for remaining in self._in_batches())
        time = pl.Series("time", [census.now]).new_from_index(0, len(begun))
        return pl.DataFrame(
            [self.all_ids.gather(begun), time, *with_empty_rows(table, self.is_predicted[begun])]
        )
