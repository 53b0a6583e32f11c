"""The models that no other beats on both size and score, and the elbow among them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class ScoredColumns:
    columns: tuple[str, ...]
    score: float  # AIC or BIC, on the same rows as every other point
    origins: tuple[str, ...]
    list_size: int | None = None  # the paper counts the whole list that a model was drawn from

    @property
    def size(self) -> int:
        return len(self.columns) if self.list_size is None else self.list_size


def merged(points: Iterable[ScoredColumns]) -> list[ScoredColumns]:
    """One point for each set of columns and size, with all its origins, from the smallest and best on."""
    by_set: dict[tuple[frozenset[str], int], ScoredColumns] = {}
    for point in points:
        first = by_set.setdefault(key := (frozenset(point.columns), point.size), point)
        by_set[key] = replace(first, origins=tuple(dict.fromkeys(first.origins + point.origins)))
    return sorted(
        by_set.values(), key=lambda point: (point.size, round(point.score, 6), sorted(point.columns))
    )


def front_of(points: Iterable[ScoredColumns]) -> list[ScoredColumns]:
    front: list[ScoredColumns] = []
    for point in merged(points):
        if not front or point.score < front[-1].score - 1e-6:
            front.append(point)
    return front


def elbow_of(front: list[ScoredColumns]) -> ScoredColumns:
    """The point nearest the ideal once both axes run from 0 to 1. Ties go to fewer columns."""
    places = np.array([(point.size, point.score) for point in front])
    scaled = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-12)
    return front[np.hypot(*scaled.T).round(9).argmin()]
