"""Makes one column of a date and its time of day, where an export gives them in two."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from decursus.errors import InputError
from decursus.notices import notice, warn
from decursus.study.schema import Table
from decursus.tables.formats import ClockStyle, ColumnFormat
from decursus.tables.headings import is_named
from decursus.tables.parsing.clocks import clock_style
from decursus.tables.parsing.dates import spreadsheet_dates
from decursus.tables.rows import Rows
from decursus.tables.text import fold_name, listed, shown, words_of

# As words of a name, or else at an end of one that is written without gaps.
_TIME = r"\b(time( of day)?|tm|hhmm|hour|hora|hr|heure|(uhr)?zeit)\b", r"(time|tm|(uhr)?zeit)$|^(time|hora)"
_DATE = r"\b(date|dt|day|data|dia|fecha|datum)\b", r"(date|dt|datum)$|^(date|data|fecha)"
_SAMPLE = 500  # rows
_UNKNOWN = ColumnFormat()
_WITH_TIME = r"[1-9]\d?:\d\d|:\d?[1-9]|^\d{5}[.,]\d*[1-9]$|^\d{12,}$"


def with_times_paired(rows: Rows, table: Table, needs: Iterable[str]) -> Rows:
    """The pair keeps the date's name, and answers to either. A fitted model's pairs are not judged again."""
    recalled = ((day, _known(rows, day).time_column) for day in rows.columns)
    pairs = {day: rows.find(time) for day, time in recalled if time and rows.has(time)}
    apart = [name for key in ("keep", "categorical", "as_written") for name in getattr(table, key, ())]
    times = [
        name
        for name in rows.columns
        if _stem(name, _TIME) is not None
        and name not in pairs.values()
        and fold_name(name) not in rows.formats  # or it has been read on its own
        and not is_named(name, apart)
    ]
    if times:
        needed = [*needs, *filter(None, [getattr(table, "start", None)])]
        _Search(rows, table, needed, pairs).run(times)
    return rows.with_times_of_day(pairs) if pairs else rows


def are_named_alike(day: str, time: str) -> bool:
    """
    >>> [are_named_alike("Date of admission", one) for one in ("ADMISSIONTIME", "time", "Admission type")]
    [True, False, False]
    """
    its = _stem(time, _TIME)
    return its is not None and "".join(its) == "".join(_day_stem(day))


class _Search:
    """Adds to `pairs`: first by name, and then a time that stands right after a date of a similar name."""

    def __init__(self, rows: Rows, table: Table, needs: list[str], pairs: dict[str, str]) -> None:
        self._rows, self._needs, self._pairs = rows, needs, pairs
        self._excluded = getattr(table, "exclude", None) or ()

    def run(self, times: list[str]) -> None:
        by_stem = defaultdict(list)
        for day in self._rows.columns:
            by_stem["".join(_day_stem(day))].append(day)
        for time in times:
            days = list(filter(self._may_take_time, by_stem["".join(_stem(time, _TIME) or ())]))
            if len(days) > 1:
                days = list(filter(self._lacks_times, days))
            if len(days) != 1:
                continue
            if style := self._style(time, may_be_bare=not _known(self._rows, days[0]).is_fitted):
                self._pair(days[0], time, style)
            elif self._matters(days[0], time) and _day_stem(days[0]) and not self._rows.holds_dates(time):
                warn(
                    f"{self._rows.name}: {shown(days[0])} is read with no time of day, since {shown(time)} "
                    "is not written like `07:30` or `0730`. Export it so, or exclude it."
                )
        for day, time in pairwise(self._rows.columns):
            is_free = time in times and time not in self._pairs.values() and day not in self._pairs
            if is_free and _are_similar(day, time) and self._may_take_time(day):
                may_be_bare = bool(_stem(time, _TIME)) and not _known(self._rows, day).is_fitted
                if style := self._style(time, may_be_bare):
                    self._pair(day, time, style)
        needed = list(filter(self._is_needed, self._rows.columns))
        for time in (one for one in times if one not in self._pairs.values()):
            days = [day for day in needed if self._matters(day, time)]
            if days and self._style(time, may_be_bare=False):
                raise InputError(
                    f"{self._rows.name}: {shown(time)} holds times of day, and {listed(days)} only dates, "
                    f"but the names do not tell what belongs together. Give the two the same name but for "
                    f"`date` and `time`, in the file or by a `query`; or list {shown(time)} under `exclude`."
                )

    def _pair(self, day: str, time: str, style: ClockStyle) -> None:
        if day in self._pairs:
            if self._is_needed(day) and not is_named(time, self._excluded):
                raise InputError(
                    f"{self._rows.name}: both {shown(self._pairs[day])} and {shown(time)} may be the time of "
                    f"day of {shown(day)}. List the wrong one under `exclude`."
                )
            return
        rivals = (one for one in self._rows.columns if one != time and are_named_alike(day, one))
        if is_named(time, self._excluded) and any(self._style(one, True) for one in rivals):
            return
        self._pairs[day], known = time, self._rows.column(day).known
        known.time_column, known.clock_style = time, style
        notice(f"{self._rows.name}: {shown(time)} is read as the time of day of {shown(day)}.")

    def _matters(self, day: str, time: str) -> bool:
        """Whether the study's times would be out, were this their time of day."""
        return (
            self._is_needed(day)
            and day not in self._pairs
            and not _known(self._rows, day).is_fitted
            and not is_named(time, [*self._excluded, *self._needs])
            and self._rows.raw(time).count() > 0
            and self._may_take_time(day)
            and self._lacks_times(day)
        )

    def _is_needed(self, name: str) -> bool:
        return fold_name(name) in map(fold_name, self._needs)

    def _sample(self, name: str) -> Rows:
        filled = self._rows.raw(name).is_not_null().arg_true()
        return self._rows.aside(filled.gather_every(len(filled) // _SAMPLE + 1))

    def _style(self, time: str, may_be_bare: bool) -> ClockStyle | None:
        with suppress(InputError):  # a repeated name or a nested type, which stops only a study that uses it
            return clock_style(self._sample(time).column(time).clock_text.drop_nulls().to_list(), may_be_bare)
        return None

    def _may_take_time(self, day: str) -> bool:
        """Whether it holds dates, and no model has learnt from them as whole days."""
        known = _known(self._rows, day)
        if known.is_fitted and not (known.is_timed or known.time_column):
            return False
        with suppress(InputError):
            numbers = self._sample(day).text(day).str.replace(",", ".").cast(float, strict=False)
            # Ids may look like a spreadsheet's day numbers, so those need the name of a date.
            are_day_numbers = _stem(day, _DATE) is not None and spreadsheet_dates(numbers) is not None
            return are_day_numbers or self._rows.holds_dates(day)
        return False

    def _lacks_times(self, day: str) -> bool:
        return not self._sample(day).text(day).str.contains(_WITH_TIME).any()


def _known(rows: Rows, name: str) -> ColumnFormat:
    return rows.formats.get(fold_name(name), _UNKNOWN)


@lru_cache(maxsize=2**15)
def _stem(name: str, patterns: tuple[str, str]) -> tuple[str, ...] | None:
    """The other words of a name that has such a word."""
    for pattern in patterns:
        rest, found = re.subn(pattern, "", words_of(name))
        if found:
            return tuple(word for word in rest.split() if word not in ("of", "da", "de", "do"))
    return None


def _day_stem(name: str) -> tuple[str, ...]:
    stem = _stem(name, _DATE)
    return tuple(words_of(name).split()) if stem is None else stem


def _are_similar(day: str, time: str) -> bool:
    """As `DISCHARGE_DATE` and `DISCH_TIME`, or `Collected` and `Time`."""
    its = _stem(time, _TIME)
    return not its or [word[:3] for word in its] == [word[:3] for word in _day_stem(day)]
