"""Whether a model's inputs look in new data as they did in training."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.notices import warn
from decursus.tables.text import listed, shown

_LEVELS = np.array([0.002, 0.05, 0.25, 0.5, 0.75, 0.95, 0.998])
_MANY = 20  # subjects from which a median is steady


class Distribution(NamedTuple):
    """How one input is spread over some subjects. A model keeps those of its training data."""

    subjects: int
    with_value: int
    quantiles: list[float] | None = None  # at `_LEVELS`; None for a category, or with no values
    level: str | None = None  # a category is followed through its commonest level in training
    level_share: float | None = None  # of the subjects with a value

    @property
    def share(self) -> float:
        return self.with_value / max(self.subjects, 1)

    @property
    def median(self) -> float | None:
        return self.quantiles[3] if self.quantiles else None


@dataclass(frozen=True)
class DriftLine:
    """One row of a report's table of shifts. A figure that rests on too few subjects is None."""

    name: str
    is_share: bool  # whether `then` and `now` are shares of `level`, rather than medians
    then: float | None
    now: float | None
    missing_then: float
    missing_now: float
    shift: float | None  # in standard deviations of the training data
    shifted: bool
    level: str | None = None


class Drift(NamedTuple):
    """One input, in training and in new data."""

    name: str
    then: Distribution
    now: Distribution

    @property
    def is_missed(self) -> bool:
        """Whether nobody has it, and that is more than a few new subjects would show by chance."""
        chance = (1 - self.then.share) ** self.now.subjects
        return self.now.with_value == 0 and chance < (0.05 if self.now.subjects == 1 else 0.005)

    @property
    def is_rescaled(self) -> bool:
        """Whether its values lie where other units, rather than other patients, would put them."""
        then, now = self.then, self.now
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

    def line(self) -> DriftLine:
        then, now = self.then, self.now
        before, after, spread, shift = then.median, now.median, 1.0, None
        if then.level_share is not None:
            before, after = then.level_share, now.level_share
            spread = np.sqrt(max(before * (1 - before), 0.01))
        elif then.quantiles:
            lowest, _, lower, _, upper, _, highest = then.quantiles
            spread = (upper - lower) / 1.349 or (highest - lowest) / 2 or 1
        if before is not None and after is not None:
            shift = float((after - before) / spread)
        moved = now.subjects >= _MANY and (abs(shift or 0) >= 0.5 or abs(now.share - then.share) >= 0.25)
        return DriftLine(
            name=self.name,
            is_share=then.level_share is not None,
            then=before if then.with_value >= MIN_PATIENTS else None,
            now=after if now.with_value >= MIN_PATIENTS else None,
            missing_then=1 - then.share,
            missing_now=1 - now.share,
            shift=shift if min(then.with_value, now.with_value) >= MIN_PATIENTS else None,
            shifted=bool(moved or self.is_missed or self.is_rescaled),
            level=then.level,
        )


def quantiles_by_group(values: Floats, groups: Ints, count: int) -> list[list[float] | None]:
    ordered = values[np.lexsort((values, groups))]
    sizes = np.bincount(groups, minlength=count)
    if not len(ordered):
        return [None] * count
    places = (np.cumsum(sizes) - sizes)[:, None] + np.rint(_LEVELS * (sizes[:, None] - 1)).astype(np.int64)
    found = ordered[np.clip(places, 0, len(ordered) - 1)].tolist()
    return [row if size else None for row, size in zip(found, sizes.tolist(), strict=True)]


def distribution_of(column: pl.Series, trained: Distribution | None = None) -> Distribution:
    """Of a column with one value a subject. In new data, give the `trained` one, whose level it follows."""
    values = column.drop_nulls()
    if values.is_empty() or column.dtype.is_temporal():
        return Distribution(len(column), len(values))
    if column.dtype == pl.String:
        level = trained.level if trained else str(values.mode().min())
        share = None if level is None else int((values == level).sum()) / len(values)
        return Distribution(len(column), len(values), level=level, level_share=share)
    quantiles = quantiles_by_group(values.to_numpy(), np.zeros(len(values), np.int64), 1)[0]
    return Distribution(len(column), len(values), quantiles)


def check_columns(columns: pl.DataFrame, trained: Mapping[str, Distribution]) -> list[DriftLine]:
    """The whole check, for inputs that are the columns of one table."""
    drifts = [Drift(name, then, distribution_of(columns[name], then)) for name, then in trained.items()]
    tell_of_missed([drift.name for drift in drifts if drift.is_missed])
    check_scales(drifts)
    return [drift.line() for drift in drifts]


def tell_of_missed(names: Sequence[str], hint: str = "") -> None:
    if names:
        warn(f"Nobody has {listed(names, 50)} by the prediction time, though the model uses them.{hint}")


def check_scales(amounts: Iterable[Drift]) -> None:
    for name, then, now in (drift for drift in amounts if drift.is_rescaled):
        found = "values far from those"
        if now.with_value >= MIN_PATIENTS:
            found = f"a median of {now.median:.4g}, against {then.median:.4g}"
        warn(f"{shown(name)} has {found} in training. Check that its units are the same.")
