"""How numbers, intervals and lists are written."""

from collections.abc import Callable, Iterable
from datetime import date, datetime, time

from decursus.evaluation.results import Estimate
from decursus.study.durations import HOURS_PER

NONE = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
_MOST_DIGITS = 6

Style = Callable[[float | None], str]


def fixed(value: float | None, digits: int = 2) -> str:
    return NONE if value is None else f"{value:z,.{digits}f}".replace("-", MINUS)


def score(value: float | None) -> str:
    return fixed(value, 3)


def tenths(value: float | None) -> str:
    return fixed(value, 1)


def signed(value: float | None, digits: int = 3) -> str:
    return NONE if value is None else f"{value:+z,.{digits}f}".replace("-", MINUS)


def change(value: float | None, digits: int = 3) -> str:
    """For a difference. Rounding must not hide which side of zero its interval ends on."""
    shown = (more for more in range(digits, _MOST_DIGITS + 1) if round(value or 0, more))
    return signed(value, next(shown, digits))


def side_of_zero(difference: Estimate) -> int:
    """1 or -1 where the whole interval, as `change` writes it, lies above or below zero. Otherwise 0."""
    low, high = (round(end or 0, _MOST_DIGITS) for end in (difference.low, difference.high))
    return int(low > 0) - int(high < 0)


def better_or_worse(difference: Estimate) -> str:
    return ("worse than", "neither clearly better nor worse than", "better than")[
        side_of_zero(difference) + 1
    ]


def short(value: float | None) -> str:
    """About three significant digits, without an exponent at everyday sizes."""
    if value is None:
        return NONE
    return fixed(value, 0) if 100 <= abs(value) < 1e12 else f"{value:z.3g}".replace("-", MINUS)


def percent(share: float | None) -> str:
    """Rounding never turns some into none, or nearly all into all."""
    if share is None:
        return NONE
    if 0 < share < 0.0005 or 0.9995 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return fixed(100 * share, 1 if 0 < share < 0.0995 or 0.99 < share < 1 else 0) + "%"


def count(number: int | None) -> str:
    """Results withhold as None a count that would reveal a small group."""
    return "\N{MIDDLE DOT}" if number is None else f"{number:,}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ends(estimate: Estimate, style: Style = score) -> str:
    return "" if estimate.low == estimate.high else f"{style(estimate.low)} to {style(estimate.high)}"


def interval(estimate: Estimate, style: Style = score) -> str:
    return style(estimate.value) + (f" ({between})" if (between := ends(estimate, style)) else "")


def clock(when: date | float) -> str:
    """A time as its table has it: a date, with its time of day if it has one, or a plain number."""
    if not isinstance(when, date):
        return f"{when:,.6g}"
    has_time = isinstance(when, datetime) and when.time() not in (time.min, time.max)
    return f"{when.day} {when:%b %Y}" + (f", {when:%H:%M}" if has_time else "")


def listed(names: Iterable[str], most: int = 12) -> str:
    items = list(names)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def unit_for(longest_hours: float, time_unit: str | None) -> tuple[str, float]:
    """The unit that suits spans up to this long, and the hours in it."""
    unit = "hours" if longest_hours <= 120 else "days" if longest_hours <= 24 * 730 else "years"
    unit = "visits" if time_unit == "visits" else unit
    return unit, HOURS_PER[unit]


def span(hours: float, time_unit: str | None) -> str:
    unit, hours_in_unit = unit_for(abs(hours), time_unit)
    return f"{fixed(hours / hours_in_unit, 1 if 0 < abs(hours) < 10 * hours_in_unit else 0)} {unit}"


def duration(days: float) -> str:
    """Short enough for a table's cell."""
    hours = 24 * days
    return f"{hours * 60:.0f} min" if hours < 0.99 else f"{hours:.0f} h" if hours < 47.5 else f"{days:,.0f} d"
