"""Columns that give the length of stay away, and those that follow them."""

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats, Ints

FEWEST = 20  # rows, below which nothing is judged
NEARLY_ALL = 0.97
NEAR_COPY, _COST, _SUSPECT = 0.9, 0.75, 0.6  # rank correlations
_SUMMED_ROWS, _SUMMED_COLUMNS = 2_000, 300
_LARGE_SHARE = 0.4  # of the agreement that chance leaves room for


def gives_length(column: pl.Series, values: Floats | None, days: Floats) -> str | None:
    if len(days) < FEWEST:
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
    varied = (whole_days != _commonest(whole_days)) & (groups > 0)
    if _agreement(groups[varied], whole_days[varied]) >= _LARGE_SHARE:
        return "Its value fixes the length of stay in a large share of rows."
    if _bands(groups, days):
        return "It is the length of stay cut into bands."
    if (cut := _cut_of_length(groups, whole_days)) is not None:
        return f"It tells whether the stay lasted over {cut:g} days."
    return None


def parts_of_length(numbers: dict[str, Floats], days: Floats) -> dict[str, str]:
    """Columns that add up to the length, as days in each unit do, or a last day less a first one."""
    days = days[:_SUMMED_ROWS]
    filled = {
        name: np.nan_to_num(values[:_SUMMED_ROWS], posinf=0, neginf=0) for name, values in numbers.items()
    }
    # A whole copy of the length would leave its parts nothing to explain.
    names = [name for name, values in filled.items() if abs(rank_correlation(values, days)) < 0.999]
    if not 2 <= len(names) <= min(len(days) / 4, _SUMMED_COLUMNS) or len(days) < FEWEST:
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
    # Beside a near-copy, an unrelated column may get such a weight by chance. A real part is missed.
    parts = {name: part for name, part in parts.items() if (rest + part).std() > max(2 * rest.std(), 0.25)}
    if len(parts) < 2 or share_equal(np.sum(list(parts.values()), axis=0), days) < NEAR_COPY:
        return {}
    # What is taken away lies before admission.
    added = [name for name in parts if terms[name] > 0]
    taken = "".join(f" less `{name}`" for name in parts if name not in added)
    return dict.fromkeys(added, f"The length of stay is `{'` plus `'.join(added)}`{taken}.")


def followers(
    numbers: dict[str, Floats], days: Floats, leaks: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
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
            near_copies[name] = f"It is a near-copy of `{leak}`, which gives the length away."
        elif with_length >= _SUSPECT:
            suspects[name] = f"follows the length of stay closely (rank correlation {with_length:.2f})"
        elif closeness >= _SUSPECT:
            suspects[name] = f"is close to `{leak}`, which gives the length away"
    return near_copies, suspects


def rank_correlation(x: Floats, y: Floats) -> float:
    """Spearman's, over the rows that have both."""
    known = ~np.isnan(x + y)
    if known.sum() < FEWEST:
        return 0.0
    x, y = (pl.Series(values[known]).rank().to_numpy() - (known.sum() + 1) / 2 for values in (x, y))
    return float(x @ y / (np.sqrt((x @ x) * (y @ y)) or 1))


def groups_by_value(column: pl.Series) -> Ints:
    """Missing is group 0."""
    return column.rank("dense").fill_null(0).to_numpy().astype(np.uint16)


def share_equal(values: Floats, days: Floats) -> float:
    """In days, hours or minutes, counting nights or dates. Its commonest value may only mean "none"."""
    compared = ~np.isnan(values) & (values != _commonest(values))
    if compared.sum() < FEWEST:
        return 0.0
    values, days = values[compared], days[compared]
    tolerance = min(1.0, float(np.median(days)) / 3 or 1.0) - 1e-6
    for unit, offset in ((1, 0), (1, 1), (1, -1), (24, 0), (1440, 0), (1 / 24, 0)):
        guess = values / unit - offset
        if (share := (np.abs(guess - days) < tolerance).mean()) >= _LARGE_SHARE:
            chance = (np.abs(guess - np.roll(days, 1)) < tolerance).mean()
            if _beyond_chance(share, chance, len(days)) >= _LARGE_SHARE:
                return float(share)
    return 0.0


def _in_proportion(values: Floats, days: Floats) -> bool:
    """Whether twice the stay means about twice the value."""
    positive = (values > 0) & (days > 0)
    if (values < 0).any() or positive.sum() < FEWEST or not np.ptp(days[positive]):
        return False
    return bool(0.7 <= np.polyfit(np.log(days[positive]), np.log(values[positive]), 1)[0] <= 1.4)


def _agreement(groups: Ints, values: Array) -> float:
    """How far two rows of one group share their value, beyond chance."""
    order = np.argsort(groups, kind="stable")
    paired = groups[order][1:] == groups[order][:-1]
    if paired.sum() < max(FEWEST, len(groups) / 4):
        return 0.0
    share = (values[order][1:] == values[order][:-1])[paired].mean()
    return _beyond_chance(share, (values[1:] == values[:-1]).mean(), paired.sum())


def _beyond_chance(share: float, chance: float, rows: int) -> float:
    """Cohen's kappa, or nothing where luck could explain it."""
    return (share - chance) / (1 - chance) if share - chance > 4 * np.sqrt(0.25 / rows) else 0.0


def _bands(groups: Ints, days: Floats) -> bool:
    """Whether the groups' ranges of length touch without overlapping, which no real cause achieves."""
    sizes = np.bincount(groups)
    if not 2 <= np.count_nonzero(sizes >= FEWEST) <= 30:
        return False
    ranges = sorted(
        np.quantile(days[groups == k], [0.005, 0.995]).tolist() for k in np.flatnonzero(sizes >= FEWEST)
    )
    lows, highs = np.array(ranges).T
    gaps = lows[1:] - highs[:-1]
    # Bands of nights overlap by up to a day in exact lengths. So may a planned day case's, which is fair.
    blur = 1 if (days % 1).any() and lows[-1] >= 2 else 0
    return bool(
        (gaps > -blur).all()
        and (gaps <= np.maximum(1, 0.1 * lows[1:])).any()
        and sizes[sizes < FEWEST].sum() < len(days) / 10
    )


def _cut_of_length(groups: Ints, whole_days: Floats) -> float | None:
    """The length at which one value starts or stops being given, but for a few slips.

    Many stays must end just on each side of it. A real cause that parts them so well leaves a valley there.
    """
    sizes = np.bincount(groups)
    if len(sizes) > 31:
        return None
    lengths, places, ending = np.unique(whole_days, return_inverse=True, return_counts=True)
    for group in np.flatnonzero(sizes >= FEWEST):
        own = np.bincount(places[groups == group], minlength=len(lengths))
        # For each cut: the group's stays up to it, and the others' beyond it.
        slips = own.cumsum() + (len(groups) - sizes[group]) - (ending - own).cumsum()
        slips = np.minimum(slips, len(groups) - slips)
        cut, fewest_slips = float(lengths[slips.argmin()]), slips.min()
        # A planned day case rightly parts the shortest stays from the rest.
        if cut >= 3 and fewest_slips <= (1 - NEARLY_ALL) * min(sizes[group], len(groups) - sizes[group]):
            near = np.abs(lengths - cut - 0.5) < max(1, cut / 4)
            sides = ending[near & (lengths <= cut)].sum(), ending[near & (lengths > cut)].sum()
            if min(sides) >= max(FEWEST, 8 * fewest_slips, max(sides) / 4):
                return cut
    return None


def _commonest(values: Floats) -> float:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return distinct[counts.argmax()] if len(counts) else np.nan
