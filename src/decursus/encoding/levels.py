"""Categories: a dummy for each level that is common enough, with the rare ones pooled."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.cox.design import Block
from decursus.encoding.cells import CYCLES, MISSING, as_cycle, as_levels, as_numbers
from decursus.encoding.diagnoses import are_diagnoses, prefixes
from decursus.evaluation.privacy import MIN_PATIENTS

OTHER = "(other)"
MOST_SHRUNK_LEVELS = 120
_FEW_ROWS = 100


@dataclass(frozen=True)
class Levels:
    """A dummy for each of `levels` but the first, which is the reference.

    A value that is not a level goes to its narrowest prefix that is one (for diagnoses), or else to `rest`.
    """

    role: ClassVar[str] = "levels"
    column: str
    aspect: str
    levels: list[str]
    rest: int
    diagnosis: bool = False

    @property
    def labels(self) -> list[str]:
        aspect = f"{self.aspect} " if self.aspect in CYCLES else ""
        return [f"{aspect}{level} vs {self.levels[0]}" for level in self.levels[1:]]

    def block(self, column: pl.Series) -> Block:
        if self.aspect == "missing":
            return Block(codes=np.isnan(as_numbers(column)), levels=1)
        column = column if self.aspect == "value" else as_cycle(column, self.aspect)
        places = {level: place for place, level in enumerate(self.levels)}
        if len(column) <= _FEW_ROWS:  # a list is quicker than a query
            codes = np.array([self._code(value, places) for value in as_levels(column)], dtype=np.uint16)
        else:
            distinct = column.unique()
            own = pl.Series([self._code(value, places) for value in as_levels(distinct)], dtype=pl.UInt16)
            codes = column.replace_strict(distinct, own).to_numpy()
        return Block(codes=codes, levels=len(self.levels) - 1)

    def _code(self, value: str, places: dict[str, int]) -> int:
        if value in places or not self.diagnosis:
            return places.get(value, self.rest)
        return next((places[prefix] for prefix in prefixes(value) if prefix in places), self.rest)


@dataclass(frozen=True)
class Seen:
    """What a category held in training, without its rare values: each could point to a patient."""

    common: list[str]
    rare_share: float  # of the rows

    @classmethod
    def of(cls, column: pl.Series, patients: Ints) -> "Seen":
        table = pl.DataFrame({"value": as_levels(column), "patient": patients})
        sizes = table.group_by("value").agg(rows=pl.len(), patients=pl.col("patient").n_unique())
        common = sizes.filter((pl.col("patients") >= MIN_PATIENTS) | (pl.col("value") == MISSING))
        return cls(sorted(common["value"]), 1 - float(common["rows"].sum()) / len(column))


def category_parts(column: pl.Series, patients: Ints, flexible: bool) -> list[Levels]:
    counts = count_values(column, "value")
    diagnosis = not column.dtype.is_numeric() and are_diagnoses(counts)
    parts = fit_levels(column.name, "value", counts, flexible, diagnosis)
    distinct = len(counts)
    for depth in range(3 if flexible and diagnosis else 0):
        groups = Counter[str]()
        for value, count in counts.items():
            groups[prefixes(value)[depth]] += count
        if len(groups) < 0.7 * distinct:
            parts += fit_levels(column.name, "value", groups, flexible, diagnosis)
            distinct = len(groups)
    return [kept for part in parts for kept in without_few_patients(part, column, patients)]


def fit_levels(
    name: str, aspect: str, counts: Counter[str], flexible: bool, diagnosis: bool = False
) -> list[Levels]:
    rows = counts.total()
    if flexible:
        crowded_out = counts.most_common(MOST_SHRUNK_LEVELS + 1)[MOST_SHRUNK_LEVELS:]
        fewest = max([fewest_rows(rows), *(count + 1 for _, count in crowded_out)])
        kept = _pool(counts, fewest, ())
    else:
        fewest = max(fewest_rows(rows), rows // 200) if len(counts) > 20 else fewest_rows(rows)
        kept = _pool(counts, fewest, range(3 * diagnosis))
    if kept[OTHER] < fewest_rows(rows):
        del kept[OTHER]
    if len(kept) < 2:
        return []
    levels = sorted(kept, key=lambda level: (level in (OTHER, MISSING), -kept[level], level))
    if flexible and len(counts) > 2:
        # With no level for a reference, each is shrunk towards the average, which is what a new one gets.
        levels = [OTHER, *(level for level in levels if level != OTHER)]
    return [Levels(name, aspect, levels, levels.index(OTHER) if OTHER in levels else 0, diagnosis)]


def without_few_patients(part: Levels, column: pl.Series, patients: Ints) -> list[Levels]:
    """Levels are saved by name, so one that too few patients have is pooled, however many stays they had."""
    with_rest = part.levels if OTHER in part.levels else [*part.levels, OTHER]
    codes = replace(part, levels=with_rest, rest=with_rest.index(OTHER)).block(column).codes
    sizes = pl.DataFrame({"code": codes, "patient": patients}).unique()["code"].value_counts()
    few = {with_rest[code] for code, size in sizes.iter_rows() if size < MIN_PATIENTS} - {OTHER, MISSING}
    if not few:
        return [part]
    levels = [level for level in with_rest if level not in few]
    return [replace(part, levels=levels, rest=levels.index(OTHER))] if len(levels) > 1 else []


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


def fewest_rows(rows: int) -> int:
    """The rows that a level needs to stand alone."""
    return min(10, max(2, rows // 20))


def count_values(column: pl.Series, aspect: str) -> Counter[str]:
    if aspect != "value":
        column = as_cycle(column, aspect)
    values, counts = column.rename("value").value_counts().get_columns()
    total = Counter[str]()
    for value, count in zip(as_levels(values), counts, strict=True):
        total[value] += count
    return total
