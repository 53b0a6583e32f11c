"""The moment at which new data is predicted, as a user writes it."""

import math
from datetime import date, datetime
from zoneinfo import ZoneInfo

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


def in_zone(moment: datetime, zone: str | None) -> datetime:
    """For data whose times are in `zone`, if in any. A moment without an offset is on the data's clock."""
    if zone is None:
        return moment
    return moment.astimezone(ZoneInfo(zone)) if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))


def now_in_zone(now: datetime, zone: str | None) -> datetime:
    """A database may write its times in UTC wherever it stands, so a bare `now` would be hours out."""
    if zone == "UTC" and now.tzinfo is None:
        raise InputError(f'The data\'s times are in UTC, so --now needs its offset, such as "{now}+00:00".')
    return in_zone(now, zone)
