"""Whether a model's inputs look in new data as they did in training."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from decursus.arrays import Floats, Ints
from decursus.columns.names import says
from decursus.columns.scale import (
    LEVELS,
    MANY,
    Quantiles,
    could_be_case_mix,
    has_moved_without_a_unit,
    is_far,
    is_other_unit,
)
from decursus.errors import InputError
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.notices import notice, warn
from decursus.printable import printable
from decursus.tables.text import code_spellings, fold_name, listed, shown

# Places, staff and periods are new in other data without being written in another way.
_MAY_ALL_BE_NEW = (
    r"\b(hospital|facility|site|centre|center|clinic|ward|unit|cnes|provider|doctor|physician|consultant"
    r"|surgeon)(id)?\b|\b(year|month|weekday|hour)$"
)


class Distribution(NamedTuple):
    """How one input is spread over some subjects. A model keeps those of its training data."""

    subjects: int
    with_value: int
    quantiles: Quantiles | None = None  # None for a category, or with too few values
    level: str | None = None  # a category is followed through its commonest level in training
    level_share: float | None = None  # of the subjects with a value

    @property
    def share(self) -> float:
        return self.with_value / max(self.subjects, 1)

    @property
    def median(self) -> float | None:
        return self.quantiles.median if self.quantiles else None

    @property
    def usual(self) -> float | str | None:
        return self.median if self.level is None else self.level


def restored_distributions(saved: dict[str, Any]) -> dict[str, Distribution]:
    return TypeAdapter(dict[str, Distribution]).validate_python(saved)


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

    def spelt(self, spellings: Mapping[str, str]) -> "DriftLine":
        """Levels are compared in lower case, and shown as their table writes them."""
        return replace(self, level=self.level and spellings.get(self.level, self.level))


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
    def is_other_unit(self) -> bool:
        then, now = self.then.quantiles, self.now.quantiles
        return bool(
            then and now and is_other_unit(self.name, then, now, self.then.with_value, self.now.with_value)
        )

    @property
    def is_far(self) -> bool:
        then, now = self.then.quantiles, self.now.quantiles
        return self.is_other_unit or bool(then and now and is_far(then, now, self.now.with_value))

    @property
    def shows_other_patients(self) -> bool:
        then, now = self.then.quantiles, self.now.quantiles
        return bool(self.now.with_value >= MANY and then and now and has_moved_without_a_unit(then, now))

    @property
    def could_be_case_mix(self) -> bool:
        then, now = self.then.quantiles, self.now.quantiles
        return bool(then and now and could_be_case_mix(self.name, then, now))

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
        moved = now.subjects >= MANY and (abs(shift or 0) >= 0.5 or abs(now.share - then.share) >= 0.25)
        return DriftLine(
            name=self.name,
            is_share=then.level_share is not None,
            then=before if then.with_value >= MIN_PATIENTS else None,
            now=after if now.with_value >= MIN_PATIENTS else None,
            missing_then=1 - then.share,
            missing_now=1 - now.share,
            shift=shift if min(then.with_value, now.with_value) >= MIN_PATIENTS else None,
            shifted=bool(moved or self.is_missed or self.is_far),
            level=then.level,
        )


def quantiles_by_group(values: Floats, groups: Ints, count: int) -> list[Quantiles | None]:
    ordered = values[np.lexsort((values, groups))]
    sizes = np.bincount(groups, minlength=count)
    if not len(ordered):
        return [None] * count
    places = (np.cumsum(sizes) - sizes)[:, None] + np.rint(np.outer(sizes - 1, LEVELS)).astype(np.int64)
    found = ordered[np.clip(places, 0, len(ordered) - 1)].tolist()
    return [Quantiles(*row) if size else None for row, size in zip(found, sizes.tolist(), strict=True)]


def shareable_quantiles(values: Floats, patients: Ints) -> Quantiles | None:
    """For a model to keep: rounded, and never further out than the values of several patients."""
    value = pl.col("value")
    by_patient = pl.DataFrame({"value": values, "patient": patients}).group_by("patient")
    _, lows, highs = by_patient.agg(low=value.min(), high=value.max())
    if len(lows) < MIN_PATIENTS:
        return None
    ends = lows.sort()[MIN_PATIENTS // 2 - 1], highs.sort()[-MIN_PATIENTS // 2]
    found = np.quantile(values, LEVELS, method="nearest").clip(*ends)
    return Quantiles(*(float(f"{one:.4g}") for one in found))


def trained_distribution(column: pl.Series, patients: Ints) -> Distribution:
    """Of a column with one value a subject, for a model to keep."""
    values, patients = column.drop_nulls(), patients[column.is_not_null().to_numpy()]
    found = Distribution(len(column), len(values))
    if values.is_empty() or column.dtype.is_temporal():
        return found
    if column.dtype != pl.String:
        return found._replace(quantiles=shareable_quantiles(values.to_numpy(), patients))
    has_level = (values == (level := str(values.mode().min()))).to_numpy()
    is_common = count_patients(patients[has_level]) >= MIN_PATIENTS
    return found._replace(level=level, level_share=float(has_level.mean())) if is_common else found


def new_distribution(column: pl.Series, trained: Distribution) -> Distribution:
    """Of the same column in new data."""
    values = column.drop_nulls()
    found = Distribution(len(column), len(values))
    if values.is_empty():
        return found
    if trained.level is not None:
        share = int((values == trained.level).sum()) / len(values)
        return found._replace(level=trained.level, level_share=share)
    if column.dtype.is_numeric():
        return found._replace(quantiles=Quantiles(*np.quantile(values, LEVELS, method="nearest").tolist()))
    return found


def check_columns(
    columns: pl.DataFrame,
    trained: Mapping[str, Distribution],
    levels: Mapping[str, Collection[str]],
    accepted: Sequence[str],
    place: Callable[[int], str],
) -> list[DriftLine]:
    """The whole check, for inputs that are the columns of one table. `place` names a row for a message."""

    def example(drift: Drift) -> str:
        return place(int((columns[drift.name] == drift.now.median).arg_true()[0]))

    drifts = [Drift(name, then, new_distribution(columns[name], then)) for name, then in trained.items()]
    check_scales(drifts, accepted, example)
    for name, known in levels.items():
        check_coding(columns[name], trained[name], known, accepted, place)
    tell_of_missed([drift.name for drift in drifts if drift.is_missed])
    return [drift.line() for drift in drifts]


def tell_of_missed(names: Sequence[str], hint: str = "") -> None:
    if names:
        warn(f"Nobody has {listed(names, 50)} by the prediction time, though the model uses them.{hint}")


def check_scales(amounts: Iterable[Drift], accepted: Sequence[str], example: Callable[[Drift], str]) -> None:
    """Stops at an input that is in another unit, unless the user has `accepted` its shift.

    `example` says where the new median can be seen.
    """
    amounts = list(amounts)
    are_other_patients = sum(drift.shows_other_patients for drift in amounts) >= max(2, len(amounts) / 5)
    for drift in (drift for drift in amounts if drift.is_far):
        name, then, now = drift
        medians = f"has a median of {now.median:.4g}, against {then.median:.4g} in training"
        is_explained = are_other_patients and drift.could_be_case_mix
        if drift.is_other_unit and not is_explained and not is_accepted(name, accepted):
            raise InputError(
                f"{shown(name)} {medians} (see {example(drift)}): all or many of its values seem to be in "
                f"other units. Give them in the training data's unit. {how_to_accept(name)}"
            )
        if now.with_value < MIN_PATIENTS:
            medians = "has values far from those in training"
        if is_accepted(name, accepted):
            notice(f"{shown(name)} {medians}, which is accepted as real.")
        else:
            warn(f"{shown(name)} {medians}. The model has seen few such patients; or check the units.")


def check_coding(
    column: pl.Series,
    trained: Distribution,
    levels: Collection[str],
    accepted: Sequence[str],
    place: Callable[[int], str],
) -> None:
    """Stops at a category whose levels have given way to others, as `1` and `2` for `female` and `male`.

    A specialist ward has only a few new levels, and a small file may lack the commonest by chance.
    """
    name, column = column.name, column.cast(pl.String)
    if column.count() < MANY or is_accepted(name, accepted) or says(name, _MAY_ALL_BE_NEW):
        return
    spellings = {one: {one, *code_spellings(one)} for one in column.drop_nulls().unique().sort()}
    new = [one for one, alike in spellings.items() if alike.isdisjoint(levels)]
    is_new = column.is_in(pl.Series(new, dtype=pl.String).implode())
    if (
        len(new) >= max(2, len(levels) / 2)
        and is_new.sum() >= 0.8 * column.count()
        and (1 - (trained.level_share or 0)) ** column.count() < 1e-4
        and not any(trained.level in alike for alike in spellings.values())
    ):
        raise InputError(
            f"{shown(name)} holds {listed(new)}, where training had {listed(sorted(levels))} (see "
            f"{place(int(is_new.arg_true()[0]))}). Write them as in the training data. {how_to_accept(name)}"
        )


def is_accepted(name: str, accepted: Sequence[str]) -> bool:
    return fold_name(name) in map(fold_name, accepted)


def how_to_accept(name: str) -> str:
    return f'If the shift is real, add `--accept-shift "{printable(name)}"` (in Python, `accept_shift`).'
