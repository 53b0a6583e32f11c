"""Whether a variable in new data looks as it did in training."""

from typing import Any, NamedTuple

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.evaluation.privacy import MIN_PATIENTS

_LEVELS = np.array([0.002, 0.05, 0.25, 0.5, 0.75, 0.95, 0.998])
_MANY = 20  # subjects from which a median is steady


class Profile(NamedTuple):
    subjects: int
    with_value: int
    quantiles: list[float] | None = None  # at `_LEVELS`; None for a category, or with no values
    level_shares: list[float] | None = None  # of subjects with a value

    @property
    def share(self) -> float:
        return self.with_value / max(self.subjects, 1)

    @property
    def median(self) -> float | None:
        return self.quantiles[3] if self.quantiles else None


def quantiles_by_group(values: Floats, groups: Ints, count: int) -> list[list[float] | None]:
    ordered = values[np.lexsort((values, groups))]
    sizes = np.bincount(groups, minlength=count)
    if not len(ordered):
        return [None] * count
    places = (np.cumsum(sizes) - sizes)[:, None] + np.rint(_LEVELS * (sizes[:, None] - 1)).astype(np.int64)
    found = ordered[np.clip(places, 0, len(ordered) - 1)].tolist()
    return [row if size else None for row, size in zip(found, sizes.tolist(), strict=True)]


def is_missed(then: Profile, now: Profile) -> bool:
    """Whether nobody has it, and that is more than a few new subjects would show by chance."""
    return now.with_value == 0 and (1 - then.share) ** now.subjects < (0.05 if now.subjects == 1 else 0.005)


def is_rescaled(then: Profile, now: Profile) -> bool:
    """Whether its values lie where other units, rather than other patients, would put them."""
    if then.quantiles is None or now.median is None:
        return False
    lowest, low, lower, median, upper, high, highest = then.quantiles
    ratio = now.median / median if median else np.inf
    far = not 1 / 2.5 < ratio < 2.5
    if now.with_value < _MANY:
        margin = 0.5 if now.with_value < 3 else 0  # one patient may well be the most extreme yet
        return far and not lowest - margin * abs(lowest) <= now.median <= highest + margin * abs(highest)
    is_measured = lower < median < upper  # the median of a code or a flag jumps with the case mix
    return not low <= now.median <= high or (
        far and is_measured and lower > 0 and not lower <= now.median <= upper
    )


def comparison(name: str, then: Profile, now: Profile) -> dict[str, Any]:
    """One row of a report's table of shifts. A category is followed through its commonest training level."""
    before, after, shift = then.median, now.median, None
    if then.level_shares:
        commonest = int(np.argmax(then.level_shares))
        before, after = (
            then.level_shares[commonest],
            now.level_shares[commonest] if now.level_shares else None,
        )
        spread = np.sqrt(max(before * (1 - before), 0.01))
    elif then.quantiles:
        lowest, _, lower, _, upper, _, highest = then.quantiles
        spread = (upper - lower) / 1.349 or (highest - lowest) / 2 or 1
    if before is not None and after is not None:
        shift = float((after - before) / spread)
    moved = now.subjects >= _MANY and (abs(shift or 0) >= 0.5 or abs(now.share - then.share) >= 0.25)
    return {
        "name": name,
        "is_share": then.level_shares is not None,
        "then": before if then.with_value >= MIN_PATIENTS else None,
        "now": after if now.with_value >= MIN_PATIENTS else None,
        "missing_then": 1 - then.share,
        "missing_now": 1 - now.share,
        "shift": shift if min(then.with_value, now.with_value) >= MIN_PATIENTS else None,
        "shifted": bool(moved or is_missed(then, now) or is_rescaled(then, now)),
    }
