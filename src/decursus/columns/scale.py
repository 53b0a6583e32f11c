"""Whether an input's new values lie where another unit, rather than other patients, would put them."""

import math
from typing import NamedTuple

from decursus.units.analytes import customary_unit

MANY = 20  # subjects from which a median is steady
_ENOUGH_FOR_RANGE = 100  # and from which the ends of a range are


class Quantiles(NamedTuple):
    lowest: float
    low: float
    lower: float
    median: float
    upper: float
    high: float
    highest: float

    @property
    def are_of_a_measure(self) -> bool:
        """Unlike those of a flag or a score, where one value fills a quarter or more."""
        return self.lower < self.median < self.upper


LEVELS = Quantiles(0.002, 0.05, 0.25, 0.5, 0.75, 0.95, 0.998)


def is_other_unit(name: str, then: Quantiles, now: Quantiles, trained: int, subjects: int) -> bool:
    """This stops a job, so it takes more than a sicker cohort or one extreme patient would show.

    `trained` and `subjects` count those with a value, then and now.
    """
    if then.median < 0:
        then, now = (Quantiles(*(-value for value in reversed(one))) for one in (then, now))
    if min(then.lower, now.median) <= 0 or min(then.low, now.low) < 0:  # a ratio means nothing around zero
        return False
    fits_another_unit = _fits_another_unit(name, then, now)
    if now.lowest == now.highest and subjects < 3 and not fits_another_unit:  # one cell may be a slip
        return now.median >= 30 * then.highest
    if now.median < then.median:  # smaller values are judged as larger ones, through their inverses
        then, now = _inverse(then), _inverse(now)
    ratio, beyond = now.median / then.median, now.lower / then.highest
    if subjects < MANY and trained < _ENOUGH_FOR_RANGE:
        return ratio >= 50 and beyond >= 10
    if subjects < MANY:
        # In a narrow measure such as temperature, a modest ratio is many times the whole range.
        ranges = math.log(ratio) / (math.log(then.highest / then.median) or math.inf)
        margin, many_ranges = (10, 6) if subjects < 3 else (3, 4)
        return ratio >= 2 and (
            beyond >= (min(5, margin) if fits_another_unit else margin) or ranges >= many_ranges
        )
    if math.inf > now.upper >= 10 * then.highest:  # only a part of the data
        return True
    if not then.are_of_a_measure:  # the median of a score or a flag jumps with the case mix
        return ratio >= 2 and beyond > 1
    is_apart = now.median > then.high and then.median < now.low
    # A unit moves all quantiles by one factor. A change in case mix also alters their spread.
    is_even = all(abs(now[at] - ratio * then[at]) <= 0.15 * now[at] for at in (2, 4))
    return (ratio >= 2 and is_apart and (is_even or ratio >= 8)) or (ratio >= 30 and now.lower > then.upper)


def could_be_case_mix(name: str, then: Quantiles, now: Quantiles) -> bool:
    """Whether many new values lie within training's range, and few far beyond it."""
    if min(then.lower, now.median) <= 0 or _fits_another_unit(name, then, now):
        return False
    if now.median < then.median:
        then, now = _inverse(then), _inverse(now)
    highest = min(then.highest, 10 * then.high)  # the inverse of a zero has no bound
    return now.lower <= highest and not math.inf > now.upper >= 10 * highest


def has_moved_without_a_unit(then: Quantiles, now: Quantiles) -> bool:
    """Whether the median has left training's middle half by a step that another unit would not explain."""
    is_multiple = then.low > 0 and not 0.75 < now.median / then.median < 1.33
    return not is_multiple and not then.lower <= now.median <= then.upper


def is_far(then: Quantiles, now: Quantiles, subjects: int) -> bool:
    """A weaker sign, which other patients could also give."""
    is_multiple = not then.median or not 1 / 2.5 < now.median / then.median < 2.5
    if subjects < MANY:
        margin = 0.5 if subjects < 3 else 0  # one patient may well be the most extreme yet
        least, most = then.lowest - margin * abs(then.lowest), then.highest + margin * abs(then.highest)
        return is_multiple and not least <= now.median <= most
    is_measured = then.lower > 0 and then.are_of_a_measure
    return not then.low <= now.median <= then.high or (
        is_multiple and is_measured and not then.lower <= now.median <= then.upper
    )


def _fits_another_unit(name: str, then: Quantiles, now: Quantiles) -> bool:
    return len({customary_unit(name, one.median) for one in (then, now)} - {None}) == 2


def _inverse(quantiles: Quantiles) -> Quantiles:
    return Quantiles(*(1 / value if value > 0 else math.inf for value in reversed(quantiles)))
