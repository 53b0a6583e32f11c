"""What recalibrations of both tasks share."""

from decursus.evaluation.results import EnoughEvents
from decursus.notices import warn


def warn_if_few(events: EnoughEvents) -> None:
    if events.testing and not events.testing.enough:
        warn(f"The recalibration rests on {events.testing.events} events, so it may do more harm than good.")
