"""The usual admission that each is set beside, by the rule in `results.reasons`."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import polars as pl

from decursus.columns.drift import Distribution
from decursus.encoding.cells import as_cycle
from decursus.encoding.encoding import Encoding
from decursus.encoding.levels import OTHER, Levels
from decursus.encoding.numbers import Line

_DTYPES = {"number": pl.Float64, "category": pl.String, "date": pl.Datetime}


def usual_admission(encoding: Encoding, trained: Mapping[str, Distribution]) -> list[pl.Series]:
    """One cell for each column. A model reads a blank as a value, so it can be the usual one."""
    return [
        pl.Series(name, [_usual(name, encoding, trained[name])], _DTYPES[kind])
        for name, kind in encoding.kinds.items()
    ]


def with_cells(admissions: pl.DataFrame, *cells: pl.Series) -> pl.DataFrame:
    """Each cell fills its column. A time is on the hospital's own clock, as the model reads it."""
    columns = []
    for cell in cells:
        own = admissions[cell.name].dtype
        if isinstance(own, pl.Datetime) and cell.dtype.is_temporal():
            cell = cell.dt.replace_time_zone(own.time_zone, ambiguous="earliest", non_existent="null")
        columns.append(cell.new_from_index(0, admissions.height))
    return admissions.with_columns(columns)


def dates_in_words(dates: pl.Series) -> pl.Series:
    return dates.dt.to_string("%Y-%m-%d %H:%M").str.strip_suffix(" 00:00")


def _usual(name: str, encoding: Encoding, trained: Distribution) -> float | str | datetime | None:
    if trained.share * (trained.level_share or 1) < 1 - trained.share:
        return None
    kind = encoding.kinds[name]
    if kind == "date":
        return _usual_date(encoding.select([name]))
    # Where no level is common, as among fine diagnosis codes, a rare one is usual.
    return OTHER if kind == "category" and trained.level is None else trained.usual


def _usual_date(encoding: Encoding) -> datetime | None:
    """The time nearest training's mean that has the commonest weekday and quarter of the day."""
    line = next((part for part in encoding.parts if isinstance(part, Line)), None)
    if line is None:  # training had a single date, which is not saved: it can be set only beside a blank
        return None
    middle = datetime(1970, 1, 1) + timedelta(round(line.centre))
    times = pl.Series([middle + timedelta(hours=6 * step) for step in sorted(range(-14, 14), key=abs)])
    cycles = {part.aspect: part.levels for part in encoding.parts if isinstance(part, Levels)}
    for cycle in {"weekday", "hour"} & set(cycles):
        commonest = next(level for level in cycles[cycle] if level != OTHER)
        times = times.filter(as_cycle(times, cycle) == commonest)
    nearest: datetime = times[0] if "hour" in cycles else times.dt.truncate("1d")[0]
    return nearest
