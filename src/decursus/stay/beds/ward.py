"""The stays that are under way and the table that holds them: all that `beds` and `today` need of a model."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.errors import InputError
from decursus.results.present import STILL_IN_LINE, Present, groups_of
from decursus.stay.beds.forecast import forecast, staying_on
from decursus.stay.beds.history import WEEK, RecentStays
from decursus.stay.data.census import Census
from decursus.stay.remaining import Remaining
from decursus.tables.rows import Rows

DAYS, _MOST_DAYS = 14, 366


@dataclass(frozen=True)
class Ward:
    table: Rows
    ids: pl.Series  # of every row
    everyone: Census
    is_modelled: Flags  # the model says nothing of the others, such as those whom `include` rules out
    remaining: Remaining  # of the modelled stays that are under way, in the table's order

    @cached_property
    def census(self) -> Census:
        return self.everyone.only(self.is_modelled)

    @cached_property
    def history(self) -> RecentStays:
        return RecentStays.of(self.census)

    def beds(self, days: int = DAYS, by: str | None = None) -> pl.DataFrame:
        if not 1 <= days <= _MOST_DAYS:
            raise InputError(f"--days must be from 1 to {_MOST_DAYS}.")
        if why := self._why_no_beds():
            raise InputError(why)
        current, rhythm = staying_on(self.census, self.remaining, days), self.history.leaving_rhythm

        def of(rows: Flags) -> pl.DataFrame:
            found = forecast(self.history.take(rows), current[rows[self.census.is_in]], rhythm)
            table = pl.DataFrame({"date": self._dates(np.arange(1.0, days + 1))} | found._asdict())
            return table.with_columns(
                pl.col("expected", "of_current").round(2), pl.col("low", "high").cast(int)
            )

        if by is None:
            return of(self.census.has_begun)
        groups = groups_of(self.table, by)
        matters = self.census.is_in | (self.history.came >= -WEEK * self.history.weeks)
        return pl.concat(
            of((groups == group).to_numpy()).with_columns(group=pl.lit(group))
            for group in groups.filter(matters).unique().sort()
        )

    def present(self, within: list[str], by: str | None, due: Floats, reasons: pl.DataFrame) -> Present:
        """`due` is the day by which each stay was first expected to be over."""
        census, remaining = self.census, self.remaining
        ids, has_group = self.ids.cast(pl.String), by is not None and self.table.has(by)
        table = remaining.table(within).insert_column(0, ids.filter(census.is_in))
        table = table.with_columns(overdue=remaining.days_so_far > due)
        if isinstance(census.now, datetime):
            ahead = table["median_days"].to_numpy() - remaining.days_so_far
            table = table.with_columns(
                likely_discharge=self._dates(census.days_of(ahead) - census.clock // 1)
            )
        if by is not None and has_group:
            table = table.with_columns(group=groups_of(self.table, by).filter(census.is_in))
        ahead = np.arange(DAYS + 1.0)
        course = pl.DataFrame(
            {
                "id": table["id"].gather(np.repeat(np.arange(table.height), len(ahead))),
                "days": np.tile(ahead, table.height),
                "value": np.column_stack([*map(remaining.still_in_after, ahead)]).ravel(),
            }
        ).select("id", pl.lit(STILL_IN_LINE).alias("name"), "days", "value")
        ruled_out = {"id": ids, "days_so_far": self.everyone.days_so_far}
        others = pl.DataFrame(ruled_out | ({"group": groups_of(self.table, str(by))} if has_group else {}))
        table = pl.concat([table, others.filter(self.everyone.is_in & ~self.is_modelled)], how="diagonal")
        beds = None
        if not self._why_no_beds():
            beds = pl.concat([self.beds(), *([self.beds(by=by)] if has_group else [])], how="diagonal")
        return Present(
            census.now, table, ids.filter(~self.everyone.is_in), reasons, course, beds, self._why_no_beds()
        )

    def _dates(self, days_from_today: Floats) -> pl.Series:
        assert isinstance(self.census.now, datetime)
        today = self.census.now.date()
        return pl.Series([today + timedelta(int(days)) for days in days_from_today], dtype=pl.Date)

    def _why_no_beds(self) -> str | None:
        if not isinstance(self.census.now, datetime):
            return "A forecast of beds needs the date of each admission, as `admitted` under [outcome]."
        if not self.history.weeks:
            return (
                f"To tell how many will arrive, {self.table.name} must also hold the stays that ended in at "
                "least the week before now. Some months are better."
            )
        latest, days = np.nanmax(self.history.came), np.unique(self.history.came[self.history.came <= 0])
        if -latest > max(WEEK, 3 * np.diff(days)[-WEEK * self.history.weeks :].max()):
            return (
                f"The latest admission in {self.table.name} was {-latest:,.0f} days before now, so it cannot "
                "show how many arrive. Give a later export, or an earlier --now."
            )
        return None
