"""Who is still in at a moment: one rule for both tasks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats
from decursus.columns.outcomes import (
    among,
    reads_as_still_in,
    reads_as_transfer,
    reads_as_unknown,
    says_that_stay_ended,
)
from decursus.notices import notice
from decursus.study.schema import StayOutcome
from decursus.tables.factorizing import encoded
from decursus.tables.rows import Rows

ENOUGH_ENDED = 50  # stays, to know how long one can last


class Statuses(NamedTuple):
    """What each stay's status says."""

    goes_on: Flags  # in so many words, so its end is only when it was last seen
    went_on: Flags  # it is censored, and no transfer
    is_over: Flags

    @classmethod
    def unknown(cls, stays: int) -> Self:
        return cls(*np.zeros((3, stays), bool))

    @classmethod
    def of_admissions(cls, table: Rows, outcome: StayOutcome) -> Self:
        """New data need not have the status."""
        if (name := outcome.status) is None or not table.has(name):
            return cls.unknown(table.height)
        return cls.of(name, table.categories(name), table.spellings(name), outcome.censored, outcome.died)

    @classmethod
    def of(
        cls,
        column: str,
        cells: pl.Series,
        spellings: Mapping[str, str],
        censored: Sequence[str],
        ends: Sequence[str],
    ) -> Self:
        """`ends` are values that end a stay, whatever they read as."""
        places, folded = encoded(cells)
        values = [spellings[value] for value in folded]  # by which a label also answers to its code
        still_in, moved, says_over = (
            np.array([*map(reads, values)], bool)
            for reads in (
                reads_as_still_in,
                reads_as_transfer,
                lambda value: says_that_stay_ended(column, value) and not reads_as_unknown(value),
            )
        )
        goes_on, went_on = still_in & ~among(values, ends), among(values, censored) & ~moved
        is_over = (says_over & ~goes_on & ~went_on) | among(values, ends)
        return cls(*np.pad([goes_on, went_on, is_over], ((0, 0), (0, 1)))[:, places])

    def in_until(self, ends: Floats, day: float = 1) -> Floats:
        """When each stay stops counting as in, or NaN. `day` is a day in the unit of the recorded `ends`.

        A censored stay that was last seen over a day ago may be a closed bill, or lost from sight.
        """
        return np.where(self.goes_on, np.nan, ends + day * self.went_on)


def are_in(came: Floats, left: Floats, statuses: Statuses) -> Flags:
    """From days after now, which are NaN for a blank."""
    if (lost := (came <= 0) & np.isnan(left) & statuses.is_over).any():
        notice(f"{lost.sum():,} stays have no end, but their status says that they are over.")
    return (came <= 0) & ~lost & ~(statuses.in_until(left) <= 0)


def have_lost_dates(undated: Flags, followed: Floats, days: Floats) -> Flags:
    """Stays with no word on whether they go on, which would by now be far longer than any that ended."""
    if np.count_nonzero(~np.isnan(days)) < ENOUGH_ENDED:
        return np.zeros(len(days), bool)
    longest = longest_usual(days)
    # A few real stays are that long. Where many are, those that are only a little too long are lost too.
    are_many = (undated & (followed > 2 * longest)).sum() >= max(3, 0.05 * undated.sum())
    return undated & (followed > longest) & are_many


def longest_usual(days: Floats) -> float:
    """The days within which nearly all of these stays ended."""
    return max(float(np.nanquantile(days, 0.999, method="higher")), 1)
