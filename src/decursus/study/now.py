"""The moment at which new data is predicted, as a user writes it."""

import math
from datetime import date, datetime

from decursus.errors import InputError

Now = str | float | date | None
Moment = datetime | float  # a date, or a number in the study's `time_unit`


def read_now(now: str | float | date) -> Moment:
    if isinstance(now, datetime):
        return now
    for read in (float, datetime.fromisoformat):
        try:
            when = read(str(now).strip())
        except ValueError:
            continue
        if isinstance(when, datetime) or (isinstance(when, float) and math.isfinite(when)):
            return when
    raise InputError(
        f'Cannot read --now {now}. Write a date as "2024-03-01 08:00", or a number in `time_unit`.'
    )
