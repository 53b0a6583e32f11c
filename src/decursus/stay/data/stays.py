"""Admissions with their outcomes: what every step of the length-of-stay job works on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints

PLACEHOLDER = "(no column)"


def frame_of(columns: list[pl.Series], rows: int) -> pl.DataFrame:
    """A frame with no columns forgets its rows, so it gets an empty one, which no model can use."""
    return pl.DataFrame(columns or [pl.Series(PLACEHOLDER, dtype=pl.Float64).clear(rows)])


@dataclass(frozen=True)
class Stays:
    """One row a stay. A stay that neither ended in discharge nor in death is censored at `days`."""

    columns: pl.DataFrame  # predictors: Float64 numbers, String categories, Datetime dates; null is missing
    days: Floats
    discharged: Flags  # left alive
    died: Flags
    patients: Ints  # one code per patient; each stay has its own where the patient is not known

    def __len__(self) -> int:
        return len(self.days)

    @property
    def ended(self) -> Flags:
        return self.discharged | self.died

    def take(self, rows: Ints) -> "Stays":
        return Stays(
            self.columns[rows], self.days[rows], self.discharged[rows], self.died[rows], self.patients[rows]
        )

    def select(self, names: Iterable[str]) -> "Stays":
        return replace(self, columns=frame_of([self.columns[name] for name in names], len(self)))

    def censored_at(self, days: Floats) -> "Stays":
        """As the stays would have looked had each been followed for at most this long."""
        seen = self.days <= days
        return replace(
            self, days=np.minimum(self.days, days), discharged=self.discharged & seen, died=self.died & seen
        )
