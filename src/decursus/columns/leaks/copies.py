"""Columns that follow one that cannot be used: a leak, or a column that the study excludes."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.columns.kinds import Kind, kind_of
from decursus.columns.leaks.association import NEAR_COPY, numbers_if_any, rank_correlation
from decursus.columns.leaks.findings import Cause, Finding, Findings
from decursus.columns.leaks.wording import is_named_early, why_named_late
from decursus.errors import InputError
from decursus.notices import silenced
from decursus.tables.rows import Rows
from decursus.tables.text import shown

_SUSPECT, _COPY = 0.6, 0.95  # rank correlations; a rate of exchange drifts over the years
_SAMPLE = 5_000  # rows
_FEWEST_UNUSUAL = 5  # rows without the commonest value: two columns can be odd in fewer rows by chance


def followers(numbers: dict[str, Floats], days: Floats, leaks: list[str]) -> tuple[Findings, dict[str, str]]:
    """The near-copies of columns that give the length away, and the suspects."""
    near_copies, suspects = {}, {}
    sources = {leak: numbers[leak] for leak in leaks[:10] if leak in numbers}
    for name, values in numbers.items():
        if name in leaks or (with_length := abs(rank_correlation(values, days))) < 0.2:
            continue
        closeness, leak = max(
            ((abs(rank_correlation(values, x)), leak) for leak, x in sources.items()), default=(0, "")
        )
        if closeness >= NEAR_COPY:
            reason = f"It is a near-copy of `{leak}`, which gives the length away."
            near_copies[name] = Finding(Cause.COPY, reason)
        elif with_length >= _SUSPECT:
            suspects[name] = f"follows the length of stay closely (rank correlation {with_length:.2f})"
        elif closeness >= _SUSPECT:
            suspects[name] = f"is close to `{leak}`, which gives the length away"
    return near_copies, suspects


def copies_of_excluded(rows: Rows, excluded: Sequence[str], used: Sequence[str], timed: bool) -> Findings:
    """The `used` columns that hold an excluded one in another unit, currency or wording.

    A study also excludes a column just because it has it twice. So a copy stays where the names say that it
    is known early. That is taken for granted of a category, and of `timed` rows, unless the name reads late.
    """
    late = {name for name in excluded if why_named_late(name)}
    excluded = [name for name in excluded if name in late or not (timed or is_named_early(name))]
    if not excluded or not used:
        return {}
    sample = rows.aside(pl.int_range(0, rows.height, rows.height // _SAMPLE + 1, eager=True))
    originals, others = list(_glance_at(sample, excluded)), list(_glance_at(sample, used))
    amounts = [one for one in originals if one.dtype.is_numeric() and kind_of(one) == Kind.AMOUNT]
    categories = [one for one in originals if one.name in late]
    pairs = [
        *_in_same_order(amounts, [one for one in others if one.dtype.is_numeric()]),
        *_in_same_groups(categories, others),
    ]
    return {
        copy: Finding(Cause.COPY, f"It is a copy of {shown(original)}, which the study excludes.")
        for original, copy in sorted(pairs, reverse=True)
        if original in late or not is_named_early(copy)
    }


def _glance_at(rows: Rows, names: Sequence[str]) -> Iterator[pl.Series]:
    """Numbers or categories. An excluded column may hold anything, so it gives no error and no notice."""
    for name in names:
        try:
            with silenced():
                column = rows.predictor(name).alias(name)
        except InputError:
            continue
        counts = column.drop_nulls().unique_counts().to_numpy()
        if not column.dtype.is_temporal() and counts.sum() - counts.max(initial=0) >= _FEWEST_UNUSUAL:
            yield (
                column
                if (numbers := numbers_if_any(column)) is None
                else pl.Series(name, numbers, nan_to_null=True)
            )


def _in_same_order(originals: list[pl.Series], others: list[pl.Series]) -> Iterator[tuple[str, str]]:
    if not originals or not others:
        return
    # Ranking every pair would be slow. Copies also rise and fall together from one row to the next.
    first, second = (
        np.nan_to_num(np.sign(np.diff([column.to_numpy() for column in columns]))).astype(np.float32)
        for columns in (originals, others)
    )
    together = np.abs(first @ second.T) > 0.6 * (np.abs(first) @ np.abs(second).T)
    for original, other in ((originals[i], others[j]) for i, j in np.argwhere(together)):
        if abs(rank_correlation(original.to_numpy(), other.to_numpy())) >= _COPY:
            yield original.name, other.name


def _in_same_groups(originals: list[pl.Series], others: list[pl.Series]) -> Iterator[tuple[str, str]]:
    """As a code and its description: each value of one goes with one value of the other."""
    by_count: dict[int, list[pl.Series]] = {}
    for column in others:
        by_count.setdefault(column.n_unique(), []).append(column)
    for original in originals:
        if (count := original.n_unique()) <= len(original) / 2:
            for other in by_count.get(count, ()):
                if pl.DataFrame([original, other]).n_unique() == count:
                    yield original.name, other.name
