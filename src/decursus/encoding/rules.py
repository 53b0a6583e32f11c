"""Which parts a column gets, judged from its name and values alone."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.encoding.parts import (
    MISSING,
    OTHER,
    Curve,
    Levels,
    Line,
    Part,
    as_numbers,
    as_text,
    prefixes,
    read,
)

_DIAGNOSIS = re.compile(r"[A-Z]\d\d\.?[0-9A-Z]{0,4}|[VE]?\d{2,3}(\.\d{1,2})?", re.IGNORECASE)
_CODE_NAME = re.compile(r"(^|[\W_])(id|code|cod|codigo|cd|type|tipo)($|[\W_])", re.IGNORECASE)
_KNOTS, _WAVES = 25, 5
_SHRUNK_LEVELS = 120


def fit_parts(column: pl.Series, flexible: bool) -> tuple[str, list[Part]]:
    """The column's kind and its parts, of which there are none if it cannot be used."""
    kind = _kind(column)
    return kind, {"number": _number, "category": _category, "date": _date}[kind](column, flexible)


def _kind(column: pl.Series) -> str:
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    return "number" if column.dtype.is_numeric() and not _holds_codes(column) else "category"


def _holds_codes(column: pl.Series) -> bool:
    """Whole numbers that are named as codes, or are long, few and irregularly spaced, as no measure is."""
    numbers = as_numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers) or (numbers != np.round(numbers)).any() or np.abs(numbers).max() > 2**53:
        return False
    values, counts = np.unique(numbers.astype(np.int64), return_counts=True)
    if len(values) < 3 or len(values) > len(numbers) / 5:
        return False
    steps = (values[-1] - values[0]) / np.gcd.reduce(np.diff(values))
    repeated = np.sort(counts)[-10:].sum() >= len(numbers) / 2
    irregular = np.median(numbers) >= 1000 and steps > 50 * len(values) and repeated
    return bool(irregular or _CODE_NAME.search(column.name))


def why_unusable(column: pl.Series) -> str:
    counts = count_values(column, "value")
    if set(counts) <= {MISSING}:
        return "always empty"
    if len(counts) == 1:
        return "the same in every row"
    return "nearly the same in every row" if max(counts.values()) > len(column) / 2 else "every value is rare"


def _fewest(rows: int) -> int:
    """The rows that a level needs to stand alone."""
    return min(10, max(2, rows // 20))


def count_values(column: pl.Series, aspect: str) -> Counter[str]:
    if aspect != "value":
        column = read(column, aspect)
    values, counts = column.rename("value").value_counts().get_columns()
    total = Counter[str]()
    for value, count in zip(as_text(values), counts, strict=True):
        total[value] += count
    return total


def _pool(counts: Counter[str], fewest: int, depths: Iterable[int]) -> Counter[str]:
    """Moves each rare value to its prefix at each of `depths` in turn, and what is still rare to OTHER."""
    kept = Counter({value: count for value, count in counts.items() if count >= fewest})
    rare = {value: count for value, count in counts.items() if count < fewest}
    for depth in depths:
        group, sizes = {value: prefixes(value)[depth] for value in rare}, Counter[str]()
        for value, count in rare.items():
            sizes[group[value]] += count
        kept.update({name: size for name, size in sizes.items() if size >= fewest})
        rare = {value: count for value, count in rare.items() if group[value] not in kept}
    kept[OTHER] += sum(rare.values())
    return kept


def _levels(
    name: str, aspect: str, counts: Counter[str], flexible: bool, diagnosis: bool = False
) -> list[Part]:
    rows = counts.total()
    if flexible:
        crowded_out = counts.most_common(_SHRUNK_LEVELS + 1)[_SHRUNK_LEVELS:]
        fewest = max([_fewest(rows), *(count + 1 for _, count in crowded_out)])
        kept = _pool(counts, fewest, ())
    else:
        fewest = max(_fewest(rows), rows // 200) if len(counts) > 20 else _fewest(rows)
        kept = _pool(counts, fewest, range(3 * diagnosis))
    if kept[OTHER] < _fewest(rows):
        del kept[OTHER]
    if len(kept) < 2:
        return []
    levels = sorted(kept, key=lambda level: (level in (OTHER, MISSING), -kept[level], level))
    if flexible and len(counts) > 2:
        # With no level for a reference, each is shrunk towards the average, which is what a new one gets.
        levels = [OTHER, *(level for level in levels if level != OTHER)]
    return [Levels(name, aspect, levels, levels.index(OTHER) if OTHER in levels else 0, diagnosis)]


def _category(column: pl.Series, flexible: bool) -> list[Part]:
    counts = count_values(column, "value")
    codes = [value for value in counts if _DIAGNOSIS.fullmatch(value) and not column.dtype.is_numeric()]
    diagnosis = len(codes) >= max(8, 0.8 * len(counts)) and not all(code.isdigit() for code in codes)
    parts = _levels(column.name, "value", counts, flexible, diagnosis)
    distinct = len(counts)
    for depth in range(3 if flexible and diagnosis else 0):
        groups = Counter[str]()
        for value, count in counts.items():
            groups[prefixes(value)[depth]] += count
        if len(groups) < 0.7 * distinct:
            parts += _levels(column.name, "value", groups, flexible, diagnosis)
            distinct = len(groups)
    return parts


def _date(column: pl.Series, flexible: bool) -> list[Part]:
    days = as_numbers(column)
    parts = _measure(column, days, flexible, date=True)
    known = days[~np.isnan(days)]
    # Within a single year, the month would only repeat the trend.
    wanted = {"weekday": True, "month": len(known) and np.ptp(known) > 500, "hour": (known % 1).any()}
    for aspect in filter(wanted.get, wanted):
        parts += _levels(column.name, aspect, count_values(column.drop_nulls(), aspect), flexible)
    return parts


def _number(column: pl.Series, flexible: bool) -> list[Part]:
    numbers = as_numbers(column)
    parts = _measure(column, numbers, flexible, date=False)
    if flexible and 3 <= column.n_unique() <= _SHRUNK_LEVELS and not np.nansum(numbers % 1):
        # Whole numbers may be codes, whatever their name. The fit finds out.
        parts += _levels(column.name, "value", count_values(column, "value"), flexible)
    return parts


def _measure(column: pl.Series, numbers: Floats, flexible: bool, date: bool) -> list[Part]:
    known, parts = np.sort(numbers[~np.isnan(numbers)]), list[Part]()
    if len(known) and known[0] < known[-1]:
        line = _line(column.name, known, date)
        parts = [line, *(_curve(line, known) if flexible else [])]
    if min(len(known), len(numbers) - len(known)) >= _fewest(len(numbers)):
        parts.append(Levels(column.name, "missing", ["known", MISSING], 0))
    return parts


def _line(name: str, known: Floats, date: bool) -> Line:
    """Values far outside the middle 98% are pulled in. Clean columns keep their whole range."""
    centre = known[len(known) // 2]
    body = known
    while True:  # where one value fills the middle, the other values say what is usual
        trim = max(len(body) // 100, int(len(body) >= 20))
        low, high = min(body[trim], centre), max(body[-1 - trim], centre)
        if low < high:
            break
        body = body[body != centre]
    low, high = max(known[0], low - (high - low) / 2), min(known[-1], high + (high - low) / 2)
    held = np.clip(known, low, high)
    scale = float(held.std())
    unit = float(10 ** np.floor(np.log10(2 * scale)))
    if date:
        unit, label = 365.25, "per year"
    elif np.isin(known, (low, high)).all():
        unit, label = float(high - low), f"{high:.10g} vs {low:.10g}"
    else:
        unit = unit if (known % 1).any() else max(unit, 1.0)
        label = f"per {unit:,.10g}"
    return Line(name, float(low), float(high), float(held.mean()), scale, unit, label)


def _curve(line: Line, known: Floats) -> list[Part]:
    """Waves over the quantiles, each fainter than the last, so that a ridge penalty favours smoothness."""
    levels = np.concatenate([[0.002, 0.01], np.linspace(0, 1, _KNOTS)[1:-1], [0.99, 0.998]])
    knots = np.unique(np.clip(known[(levels * len(known)).astype(int)], line.low, line.high))
    waves = np.arange(1, min(_WAVES, len(knots) - 2) + 1)[:, None]
    if not len(waves):
        return []
    heights = np.cos(np.pi * waves * np.linspace(0, 1, len(knots))) / waves
    sample = known[:: max(1, len(known) // 1000)]
    heights -= np.array([np.interp(sample, knots, wave).mean() for wave in heights])[:, None]
    return [Curve(line.column, knots.tolist(), heights.tolist())]
