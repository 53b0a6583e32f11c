"""Who and what was left out, step by step."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from decursus.arrays import Flags
from decursus.notices import notice_or_warn


@dataclass(frozen=True)
class FlowStep:
    step: str
    removed: int | None  # None where a count starts
    remaining: int
    unit: str  # what is counted, such as "admissions"


class Flow:
    """One or more counts, each followed by the steps that reduced it.

    >>> flow = Flow()
    >>> flow.start("Read from the table", 5, "admissions")
    >>> flow.remove("No length", 2)
    >>> flow.steps[-1]
    FlowStep(step='No length', removed=2, remaining=3, unit='admissions')
    """

    def __init__(self, steps: Iterable[FlowStep] = ()) -> None:
        self.steps = list(steps)

    def start(self, step: str, count: int, unit: str) -> None:
        self.steps.append(FlowStep(step, None, int(count), unit))

    def remove(self, reason: str, removed: int | Flags, even_if_none: bool = False) -> None:
        """By default, a reason that removes nothing gets no step."""
        if (count := _count(removed)) or even_if_none:
            last = self.steps[-1]
            self.steps.append(FlowStep(reason, count, last.remaining - count, last.unit))

    def remove_and_tell(self, reason: str, removed: int | Flags) -> None:
        """As `remove`, with a notice, or a warning if it takes over a tenth of those first counted."""
        self.remove(reason, removed)
        if count := _count(removed):
            first = next(step for step in reversed(self.steps) if step.removed is None)
            text = f"{reason}: {count:,} of {first.remaining:,} {first.unit} are left out."
            notice_or_warn(text, count, first.remaining)


def _count(removed: int | Flags) -> int:
    return int(np.count_nonzero(removed) if isinstance(removed, np.ndarray) else removed)
