"""When someone came under observation, when they left it, and why. Both tasks learn from this record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from decursus.arrays import Flags, Floats, Ints

# Why follow-up ended. A stay's event is discharge alive, and its competing end is death.
UNKNOWN, CENSORED, EVENT, COMPETING = -1, 0, 1, 2
_DIGITS = 9


@dataclass(frozen=True, eq=False)
class FollowUp:
    """One row a prediction or a stay. All times share one unit, and count from the subject's start."""

    entry: Floats  # a prediction's time; for a stay, 0 unless it began before the export did
    exit: Floats  # NaN where the data does not say when; infinite if only known to be past every horizon
    cause: Ints

    @classmethod
    def of_labels(cls, entry: Floats, labels: Floats) -> Self:
        """From 1, 0 or NaN for each row, where nothing is known of when."""
        cause = np.select([labels == 1, labels == 0], [EVENT, COMPETING], UNKNOWN)
        return cls(entry, np.full(len(entry), np.nan), cause)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *map(np.concatenate, zip(*((one.entry, one.exit, one.cause) for one in parts), strict=True))
        )

    def __len__(self) -> int:
        return len(self.cause)

    def take(self, rows: Ints | Flags) -> Self:
        return type(self)(self.entry[rows], self.exit[rows], self.cause[rows])

    @property
    def duration(self) -> Floats:
        """Rounded, so that an end exactly at a horizon is not moved past it by the last bit."""
        return (self.exit - self.entry).round(_DIGITS)

    @property
    def ended(self) -> Flags:
        """Whether the course was seen to end, in the event or in a competing end."""
        return self.cause > CENSORED

    @property
    def is_followed(self) -> Flags:
        """Whether anything is known of the time after entry."""
        return (self.ended & ~(self.duration <= 0)) | ((self.cause == CENSORED) & (self.duration > 0))

    def without(self, rows: Flags) -> Self:
        """As if nothing were known of these rows."""
        return replace(self, cause=np.where(rows, UNKNOWN, self.cause))

    def known_by(self, cutoffs: Floats) -> Self:
        """As it stood at each cutoff: whoever was still followed is censored there. NaN changes nothing."""
        running = (np.where(np.isnan(self.exit), self.entry, self.exit) > cutoffs) & (self.cause != UNKNOWN)
        return replace(
            self, exit=np.where(running, cutoffs, self.exit), cause=np.where(running, CENSORED, self.cause)
        )

    def labels(self, horizon: float = np.inf) -> Floats:
        """1 for the event within `horizon` of entry, 0 for none, and NaN where that was not seen."""
        undated, horizon = np.isnan(self.exit), float(np.round(horizon, _DIGITS))
        outlasted, reached = self.duration > horizon, self.duration >= horizon
        unseen = (self.cause == UNKNOWN) | (self.duration <= 0) | ((self.cause == CENSORED) & ~reached)
        if np.isfinite(horizon):
            unseen |= undated & (self.cause == EVENT)
        return np.where(unseen, np.nan, (self.cause == EVENT) & ~outlasted).astype(np.float32)
