"""Columns that give away how long a stay or a follow-up lasts."""

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.columns.leaks.association import (
    FEWEST_ROWS,
    NEAR_COPY,
    agreement,
    beyond_chance,
    commonest,
    groups_by_value,
    numbers_if_any,
    rank_correlation,
)
from decursus.columns.leaks.findings import Cause, Finding, Findings

_COST, _IN_STEP = 0.75, 0.95  # rank correlations
_MOST_SLIPS = 0.03
_SUMMED_ROWS, _SUMMED_COLUMNS = 2_000, 300
_LARGE_SHARE = 0.4  # of the agreement that chance leaves room for


def follows_time_left(values: Floats, remaining: Floats, events: Flags) -> bool:
    """Whether the values rise in step with the time remaining, in everyone or in those with the event."""
    closeness = rank_correlation(values, remaining), rank_correlation(values[events], remaining[events])
    return max(closeness) >= _IN_STEP


def times_of_death(of_the_dead: pl.DataFrame, days: Floats) -> Findings:
    """A survival time runs on past discharge, so only deaths show that it holds the length."""
    numbers = {
        column.name: numbers_if_any(column) for column in of_the_dead if not column.dtype.is_temporal()
    }
    return {
        name: Finding(Cause.DURATION, "It equals the length of the stays that ended in death.")
        for name, values in numbers.items()
        if values is not None and share_equal(values, days)
    }


def gives_length(column: pl.Series, values: Floats | None, days: Floats) -> Finding | None:
    """`values` are the column's numbers, if it has any."""
    reason = _how_it_gives_length(column, values, days)
    return None if reason is None else Finding(Cause.DURATION, reason)


def _how_it_gives_length(column: pl.Series, values: Floats | None, days: Floats) -> str | None:
    if len(days) < FEWEST_ROWS:
        return None
    if values is not None:
        if share := share_equal(values, days):
            return f"It equals the length of stay in {share:.0%} of the rows compared."
        if abs(closeness := rank_correlation(values, days)) >= NEAR_COPY:
            return f"It is a near-copy of the length of stay (rank correlation {closeness:.2f})."
        if closeness >= _COST and _in_proportion(values, days):
            return f"It grows in proportion to the stay, as a cost does (rank correlation {closeness:.2f})."
    groups, whole_days = groups_by_value(column), np.round(days)
    # A planned day case rightly fixes one length, so the commonest length does not count.
    varied = (whole_days != commonest(whole_days)) & (groups > 0)
    if agreement(groups[varied], whole_days[varied]) >= _LARGE_SHARE:
        return "Its value fixes the length of stay in a large share of rows."
    if _bands(groups, days):
        return "It is the length of stay cut into bands."
    if (cut := _cut_of_length(groups, whole_days)) is not None:
        return f"It tells whether the stay lasted over {cut:g} days."
    return None


def parts_of_length(numbers: dict[str, Floats], days: Floats) -> Findings:
    """Columns that add up to the length, as days in each unit do, or a last day less a first one."""
    days = days[:_SUMMED_ROWS]
    filled = {
        name: np.nan_to_num(values[:_SUMMED_ROWS], posinf=0, neginf=0) for name, values in numbers.items()
    }
    # A whole copy of the length would leave its parts nothing to explain.
    names = [name for name, values in filled.items() if abs(rank_correlation(values, days)) < 0.999]
    if not 2 <= len(names) <= min(len(days) / 4, _SUMMED_COLUMNS) or len(days) < FEWEST_ROWS:
        return {}
    table = np.column_stack([filled[name] for name in names])
    table, spreads = table - table.mean(axis=0), table.std(axis=0)
    spreads[spreads == 0] = 1
    weights = np.linalg.lstsq(table / spreads, days - days.mean())[0] / spreads
    terms = {
        name: np.sign(weight) / per_day
        for name, weight in zip(names, weights, strict=True)
        for per_day in (1, 24, 1440, 86_400)
        if abs(abs(weight) * per_day - 1) < 0.2
    }
    parts = {name: filled[name] * weight for name, weight in terms.items()}
    rest = days - sum(parts.values())
    # Beside a near-copy, an unrelated column may get such a weight by chance. Only a real part is needed.
    parts = {name: part for name, part in parts.items() if (rest + part).std() > max(2 * rest.std(), 0.25)}
    if len(parts) < 2 or share_equal(np.sum(list(parts.values()), axis=0), days) < NEAR_COPY:
        return {}
    # A column that is subtracted, such as the first day, is known at admission.
    added = [name for name in parts if terms[name] > 0]
    taken = "".join(f" less `{name}`" for name in parts if name not in added)
    reason = f"The length of stay is `{'` plus `'.join(added)}`{taken}."
    return dict.fromkeys(added, Finding(Cause.DURATION, reason))


def share_equal(values: Floats, days: Floats) -> float:
    """The share of rows that hold the length, in any unit, counting nights or dates. 0 unless it is large.

    The column's commonest value is passed over, since it may only mean "none".
    """
    compared = ~np.isnan(values) & (values != commonest(values))
    if compared.sum() < FEWEST_ROWS:
        return 0.0
    values, days = values[compared], days[compared]
    tolerance = min(1.0, float(np.median(days)) / 3 or 1.0) - 1e-6
    for unit, offset in ((1, 0), (1, 1), (1, -1), (24, 0), (1440, 0), (1 / 24, 0)):
        guess = values / unit - offset
        if (share := (np.abs(guess - days) < tolerance).mean()) >= _LARGE_SHARE:
            chance = (np.abs(guess - np.roll(days, 1)) < tolerance).mean()
            if beyond_chance(share, chance, len(days)) >= _LARGE_SHARE:
                return float(share)
    return 0.0


def _in_proportion(values: Floats, days: Floats) -> bool:
    """Whether twice the stay means about twice the value."""
    positive = (values > 0) & (days > 0)
    if (values < 0).any() or positive.sum() < FEWEST_ROWS or not np.ptp(days[positive]):
        return False
    return bool(0.7 <= np.polyfit(np.log(days[positive]), np.log(values[positive]), 1)[0] <= 1.4)


def _bands(groups: Ints, days: Floats) -> bool:
    """Whether the groups' ranges of length touch without overlapping, which no real cause achieves."""
    sizes = np.bincount(groups)
    if not 2 <= np.count_nonzero(sizes >= FEWEST_ROWS) <= 30:
        return False
    ranges = sorted(
        np.quantile(days[groups == k], [0.005, 0.995]).tolist() for k in np.flatnonzero(sizes >= FEWEST_ROWS)
    )
    lows, highs = np.array(ranges).T
    gaps = lows[1:] - highs[:-1]
    # Bands of nights overlap by up to a day in exact lengths. So may a planned day case's, which is fair.
    blur = 1 if (days % 1).any() and lows[-1] >= 2 else 0
    return bool(
        (gaps > -blur).all()
        and (gaps <= np.maximum(1, 0.1 * lows[1:])).any()
        and sizes[sizes < FEWEST_ROWS].sum() < len(days) / 10
    )


def _cut_of_length(groups: Ints, whole_days: Floats) -> float | None:
    """The length at which one value starts or stops being given, but for a few slips.

    Many stays must end just on each side of it. A real cause that parts them so well leaves a valley there.
    """
    sizes = np.bincount(groups)
    if len(sizes) > 31:
        return None
    lengths, places, ending = np.unique(whole_days, return_inverse=True, return_counts=True)
    for group in np.flatnonzero(sizes >= FEWEST_ROWS):
        own = np.bincount(places[groups == group], minlength=len(lengths))
        # For each cut: the group's stays up to it, and the others' beyond it.
        slips = own.cumsum() + (len(groups) - sizes[group]) - (ending - own).cumsum()
        slips = np.minimum(slips, len(groups) - slips)
        cut, fewest_slips = float(lengths[slips.argmin()]), slips.min()
        # A planned day case rightly parts the shortest stays from the rest.
        if cut >= 3 and fewest_slips <= _MOST_SLIPS * min(sizes[group], len(groups) - sizes[group]):
            near = np.abs(lengths - cut - 0.5) < max(1, cut / 4)
            sides = ending[near & (lengths <= cut)].sum(), ending[near & (lengths > cut)].sum()
            if min(sides) >= max(FEWEST_ROWS, 8 * fewest_slips, max(sides) / 4):
                return cut
    return None
