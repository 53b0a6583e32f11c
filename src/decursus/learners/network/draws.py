"""Which predictions a network meets in an epoch. A patient's are much alike, so a weighted few will do."""

from collections.abc import Iterator

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.networks.kernels.simd import LANES
from decursus.special import expit

_MOST_VISITS, _FEWEST_VISITS = 8, 2  # of a subject, in an epoch
_MOST_ROWS = 40_000  # in an epoch, unless that leaves fewer than the fewest visits
_FEWEST_STEPS = 24


def draw_chances(cohort: Cohort, rows: Ints, taught: Floats | None = None) -> Floats:
    """Each row's chance to be drawn. A large cohort gets fewer visits, and spends them where events are.

    `taught` is a teacher's log odds for each row.
    """
    _, owner, visits = np.unique(cohort.point_subjects[rows], return_inverse=True, return_counts=True)
    chances, most = np.minimum(_MOST_VISITS / visits, 1)[owner], max(_MOST_ROWS, _FEWEST_VISITS * len(visits))
    if chances.sum() <= most:
        return chances
    events = (cohort.follow_up.take(rows).labels(max(cohort.horizons)) == 1).astype(float)
    if taught is not None:
        events += expit(taught[..., 0]).sum(1).clip(0, 1)
    # Half are drawn as ever, so that no weight is extreme.
    chances *= 1 + events / max(np.average(events, weights=chances), 1e-9)
    return np.minimum(chances * most / chances.sum(), 1)


def stopping_rows(cohort: Cohort, rows: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """All of them or, of very many, a sample; with weights whose mean is about 1."""
    if len(rows) <= _MOST_ROWS:
        return rows, np.ones(len(rows), np.float32)
    chances = draw_chances(cohort, rows)
    drawn = rng.random(len(rows)) < chances
    return rows[drawn], (drawn.mean() / chances[drawn]).astype(np.float32)


def small_batch(population: int) -> int:
    """A size that gives an epoch enough steps; in whole vectors, as a part of one takes as long."""
    size = population // _FEWEST_STEPS
    return max(8, size) if size < LANES else round(size / LANES) * LANES


def batches(
    subjects: Ints, size: int, chances: Floats, rng: np.random.Generator
) -> Iterator[tuple[Ints, Floats]]:
    """An epoch's batches of positions in `subjects`, with weights that make up for those left out."""
    owner, drawn = (
        np.cumsum(np.diff(subjects, prepend=subjects[0]) != 0),
        np.flatnonzero(rng.random(len(subjects)) < chances),
    )
    count = -(-(owner[-1] + 1) // size)
    batch = (rng.permutation(owner[-1] + 1) % count)[owner[drawn]]
    for chosen in np.split(drawn[np.argsort(batch, kind="stable")], np.cumsum(np.bincount(batch))[:-1]):
        if len(chosen):
            yield chosen, (count / len(owner) / chances[chosen]).astype(np.float32)
