"""What is left of stays that are under way. Every stay model gives this, and `predict` writes its table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.study.durations import as_name, hours_in

_TINY = 1e-7  # days, so that a stay that ends exactly at a horizon has ended by it


@dataclass(frozen=True, eq=False)
class Remaining:
    """A step curve for each prediction, given that the stay had not ended by then.

    A curve is 1 before its first knot. Whoever it leaves in after its last counts as leaving there.
    """

    days_so_far: Floats  # [row]
    days: Floats  # [row or 1, knot]: days since admission, ascending
    still_in: Floats  # [row, knot]: the chance of being in after each; 1 for knots before `days_so_far`
    death: Floats | None = None  # [row]: the chance that the stay ends in death, where deaths are named
    tails: tuple[float, float] = (0.1, 0.1)  # the chances of ending before and after the range

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One after another. A curve with fewer knots repeats its last."""
        knots = max(part.days.shape[1] for part in parts)

        def stacked(curves: list[Floats]) -> Floats:
            return np.vstack([np.pad(one, [(0, 0), (0, knots - one.shape[1])], "edge") for one in curves])

        deaths = [part.death for part in parts if part.death is not None]
        return cls(
            np.concatenate([part.days_so_far for part in parts]),
            stacked([np.broadcast_to(part.days, part.still_in.shape) for part in parts]),
            stacked([part.still_in for part in parts]),
            np.concatenate(deaths) if deaths else None,
            parts[0].tails,
        )

    def __len__(self) -> int:
        return len(self.days_so_far)

    def take(self, rows: Ints) -> Self:
        days = np.broadcast_to(self.days, self.still_in.shape)[rows]
        death = None if self.death is None else self.death[rows]
        return type(self)(self.days_so_far[rows], days, self.still_in[rows], death, self.tails)

    def still_in_after(self, days_ahead: Floats | float) -> Floats:
        """[row], this many days after each prediction."""
        passed = (self.days <= (self.days_so_far + days_ahead + _TINY)[:, None]).sum(1)
        return np.where(passed > 0, self.still_in[np.arange(len(self)), passed - 1], 1)

    @property
    def remaining_days(self) -> Floats:
        ahead = np.maximum(self.days - self.days_so_far[:, None], 0)
        # The last digits depend on a row's place in its batch, and would rank stays that are alike.
        return (ahead[:, 0] + (np.diff(ahead) * self.still_in[:, :-1]).sum(1)).round(9)

    def day_by(self, share: float) -> Floats:
        """The first day of the stay by which this share of such stays has ended."""
        knots = np.minimum((self.still_in > 1 - share).sum(1), self.days.shape[1] - 1)
        days = np.broadcast_to(self.days, self.still_in.shape)[np.arange(len(self)), knots]
        return np.maximum(days, self.days_so_far)

    def table(self, within: Sequence[str]) -> pl.DataFrame:
        """The columns that `predict` writes after `id` and `time`."""
        remaining = self.remaining_days
        columns = {
            "days_so_far": self.days_so_far,
            "remaining_days": remaining,
            "expected_days": self.days_so_far + remaining,
            "median_days": self.day_by(0.5),
            "low_days": self.day_by(self.tails[0]),
            "high_days": self.day_by(1 - self.tails[1]),
            **{left_column(one): 1 - self.still_in_after(hours_in(one) / 24) for one in within},
        }
        return pl.DataFrame(columns if self.death is None else columns | {"death": self.death})


def left_column(within: str) -> str:
    return f"left_{as_name(within)}"
