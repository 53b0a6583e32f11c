"""The label of a prediction, from how and when its subject's follow-up ended."""

from dataclasses import dataclass, replace

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.follow_up import CENSORED, EVENT, UNKNOWN

NO_OUTCOME = "No outcome recorded"
ALREADY_ENDED = "Outcome at or before the prediction time"
NO_OUTCOME_TIME = "No outcome time"
CENSORED_EARLY = "Censored before the outcome was known"


@dataclass(frozen=True, eq=False)
class FollowUp:
    """One entry a prediction. Times share one unit and count from the subject's start."""

    times: Floats
    status: Ints
    ended: Floats  # NaN where it is not known
    horizon: float | None

    def labels(self) -> tuple[Floats, dict[str, Flags]]:
        """1, 0 or NaN, and for each reason the predictions that it, and no earlier one, left unlabelled."""
        event, censored = self.status == EVENT, self.status == CENSORED
        reasons = {NO_OUTCOME: self.status == UNKNOWN, ALREADY_ENDED: self.ended <= self.times}
        if self.horizon is None:
            reasons[CENSORED_EARLY] = censored
        else:
            closes = self.times + self.horizon
            reasons[NO_OUTCOME_TIME] = np.isnan(self.ended) & (event | censored)
            reasons[CENSORED_EARLY] = censored & (self.ended < closes)
            event = event & (self.ended <= closes)
        unlabelled = np.zeros(len(event), bool)
        for applies in reasons.values():
            reasons_own = applies & ~unlabelled
            unlabelled |= applies
            applies[:] = reasons_own
        return np.where(unlabelled, np.nan, event).astype(np.float32), reasons

    def known_by(self, cutoffs: Floats) -> "FollowUp":
        """The follow-up as it stood at each cutoff. A NaN cutoff changes nothing."""
        undated_until = self.times + (self.horizon or 0)
        running = np.where(np.isnan(self.ended), undated_until, self.ended) > cutoffs
        running &= ~np.isnan(self.labels()[0])
        return replace(
            self,
            status=np.where(running, CENSORED, self.status),
            ended=np.where(running, cutoffs, self.ended),
        )
