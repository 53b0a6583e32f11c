"""What a defined outcome says of each subject."""

from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints


class DefinedEnds(NamedTuple):
    times: Floats  # milliseconds from the start; infinite where the data shows no end
    causes: Ints  # the event, or a competing end
    never_at_risk: dict[str, Flags]  # by reason, as the flow words it

    def is_over(self, subjects: Ints, times: Floats) -> Flags:
        """Whether each of these subjects can no longer have the event, at each of these times."""
        return np.any(
            [self.times[subjects] <= times, *(own[subjects] for own in self.never_at_risk.values())], 0
        )
