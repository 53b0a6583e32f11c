"""When predictions are made, as `at` and `until` under [prediction] write it."""

import math
import re
from typing import Literal, NamedTuple

from decursus.study.durations import EVERY_VISIT, hours_in

AT_THE_START = "at the start"
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?")
_SHORTEST_STEP = 1 / 60
_FORMS = 'write a time after the start such as "48 hours", "every 6 hours", "08:00" or "every visit"'


class Schedule(NamedTuple):
    kind: Literal["set times", "steps", "daily", "visits"]
    hours: tuple[float, ...]  # ascending: the times after the start, the one step, or the times of day
    until: float  # hours after the start
    durations: tuple[str, ...]  # as written, since their units must suit the data
    words: str  # after "predicted"

    @property
    def is_once(self) -> bool:
        return self.kind == "set times" and len(self.hours) == 1

    @property
    def is_at_start(self) -> bool:
        return self.is_once and self.hours[0] == 0

    @property
    def recurs(self) -> bool:
        """Whether it goes on for as long as the stay does."""
        return self.kind in ("steps", "daily")

    @property
    def follows_stay(self) -> bool:
        """Whether it has several times, and so must stop when the stay ends."""
        return self.kind != "visits" and not self.is_once

    @property
    def end(self) -> float:
        """The hours after the start past which nothing is predicted."""
        return self.hours[-1] if self.kind == "set times" else self.until

    @property
    def falls_within_days(self) -> bool:
        return self.kind == "daily" or (self.follows_stay and any(hours % 24 for hours in self.hours))


def schedule_of(at: str | list[str], until: str | None = None) -> Schedule:
    """
    >>> schedule_of(["20:00", "8:30"], "3 days")[:3]
    ('daily', (8.5, 20.0), 72.0)
    >>> schedule_of("every day").hours
    (24.0,)
    """
    parts = sorted(map(_schedule_of_one, [at] if isinstance(at, str) else at), key=lambda one: one.hours)
    if len(parts) != 1 and {one.kind for one in parts} not in ({"set times"}, {"daily"}):
        raise ValueError("a list holds either times after the start, or times of day")
    if len(parts) == 1 and parts[0].is_at_start:
        return parts[0]._replace(words=AT_THE_START)
    kind, hours = parts[0].kind, tuple(hours for one in parts for hours in one.hours)
    if len(set(hours)) < len(hours):
        raise ValueError("give each time once")
    last = hours_in(until) if until else math.inf
    if hours and last < (0 if kind == "daily" else hours[-1]):
        raise ValueError("`until` comes before a time in `at`")
    *others, final = (one.words for one in parts)
    words = f"{', '.join(others)} and {final}" if others else final
    words = {"set times": f"{words} after the start", "daily": f"each day at {words}"}.get(kind, words)
    durations = tuple(duration for one in parts for duration in one.durations)
    if until is None:
        return Schedule(kind, hours, last, durations, words)
    return Schedule(kind, hours, last, (*durations, until), f"{words}, up to {until}")


def _schedule_of_one(at: str) -> Schedule:
    text = " ".join(at.lower().split())
    if text == EVERY_VISIT:
        return Schedule("visits", (), math.inf, (), f"at {text}")
    if text == AT_THE_START:
        return Schedule("set times", (0.0,), math.inf, (), "0 hours")
    if found := _TIME_OF_DAY.fullmatch(text):
        return Schedule("daily", (int(found[1]) + int(found[2]) / 60,), math.inf, (), text)
    duration = text.removeprefix("every ")
    if duration != text and duration.isalpha():
        duration = f"1 {duration}"
    try:
        hours = hours_in(duration)
    except ValueError:
        raise ValueError(f"{_FORMS}. The units are minutes, hours, days, weeks, years and visits") from None
    if duration == text:
        return Schedule("set times", (hours,), math.inf, (at,), at)
    if hours < _SHORTEST_STEP:
        raise ValueError("a step is at least one minute")
    return Schedule("steps", (hours,), math.inf, (duration,), text)
