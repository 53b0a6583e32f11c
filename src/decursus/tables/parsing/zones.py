"""The time zone of a column whose times have offsets, so that its days and weekdays are the local ones."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from decursus.tables.formats import ColumnFormat

_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?$")
_SAMPLE = 1_000


def in_local_zone(instants: pl.Series, text: pl.Series | None, known: ColumnFormat) -> pl.Series:
    """`text` is what they were read from, if anything. No instant changes.

    Times in UTC say nothing of where they were taken, so they take the zone of training.
    """
    zone = getattr(instants.dtype, "time_zone", None)
    if zone is None:
        return instants
    if known.is_fitted and known.time_zone == "UTC":  # the model learnt its days and hours in UTC
        return instants.dt.convert_time_zone("UTC")
    if text is not None:
        rows = instants.is_not_null().arg_true()
        rows = rows.gather_every(len(rows) // _SAMPLE + 1)
        offsets = dict(zip(instants.gather(rows), map(_offset_of, text.gather(rows)), strict=True))
        zone = _zone_with(offsets, known.time_zone) if any(offsets.values()) else "UTC"
    if zone in ("UTC", "Etc/UTC"):
        zone = known.time_zone or "UTC"
    if not known.is_fitted and instants.count():
        known.time_zone = zone
    return instants.dt.convert_time_zone(zone)


def _offset_of(cell: str) -> timedelta:
    if (found := _OFFSET.search(cell)) is None:
        return timedelta()
    offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return -offset if found[1] == "-" else offset


def _zone_with(offsets: dict[datetime, timedelta], earlier: str | None) -> str:
    """A zone that has these offsets at these instants. Where they are from several, the commonest decides."""
    commonest = max(Counter(offsets.values()).items(), key=lambda item: (item[1], item[0]))[0]
    for wanted in (offsets, {at: offset for at, offset in offsets.items() if offset == commonest}):
        for name in _zones(earlier, commonest):
            zone = ZoneInfo(name)
            if all(at.astimezone(zone).utcoffset() == offset for at, offset in wanted.items()):
                return name
        if earlier:
            break
    return earlier or "UTC"


def _zones(earlier: str | None, offset: timedelta) -> Iterator[str]:
    if earlier:
        yield earlier
    hours = offset / timedelta(hours=1)
    if hours.is_integer() and -12 <= hours <= 14:
        yield f"Etc/GMT{-int(hours):+d}"  # these names have the opposite sign
    regions = ("Europe/", "America/", "Asia/", "Australia/", "Pacific/", "Africa/", "Atlantic/")
    names = available_timezones()
    yield from (name for region in regions for name in sorted(names) if name.startswith(region))
