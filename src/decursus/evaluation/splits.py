"""Who is trained on and who is held out. A patient is never on both sides.

`patients` has one entry a row. A split depends on those entries and the seed, never on the order of rows.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from decursus.arrays import Array, Flags, Ints
from decursus.evaluation.privacy import pool_levels

TRAIN, DROPPED, TUNING = -1, -2, -3
MOST_SITES = 99
Kind = Literal["test", "folds", "after", "held_out", "layout", "none"]


class Sites(NamedTuple):
    column: str
    names: list[str]  # by fold


@dataclass(frozen=True, eq=False)
class Splits:
    kind: Kind
    fold: Ints  # for each row, the fold in which it is held out, or TRAIN, DROPPED or TUNING
    sites: Sites | None = None  # where each fold is one

    @property
    def count(self) -> int:
        return int(self.fold.max(initial=-1)) + 1

    def test(self, fold: int) -> Ints:
        return np.flatnonzero(self.fold == fold)

    def train(self, fold: int) -> Ints:
        return np.flatnonzero((self.fold >= TRAIN) & (self.fold != fold))

    @property
    def tuning(self) -> Ints:
        return np.flatnonzero(self.fold == TUNING)

    @property
    def held_out(self) -> Ints:
        return np.flatnonzero(self.fold >= 0)

    @property
    def averaged_fold(self) -> Ints:
        """`fold`, for a mean of each fold's figure. Sites count as one, or the smallest would sway it."""
        return np.minimum(self.fold, 0) if self.sites else self.fold

    @property
    def final(self) -> Ints:
        """The rows that the saved model learns from."""
        return np.flatnonzero(self.fold >= TRAIN) if self.kind == "folds" else self.train(0)

    def spread(self, rows: Ints, total: int) -> "Splits":
        """These splits of `rows`, as splits of `total` rows in which the others are dropped."""
        fold = np.full(total, DROPPED)
        fold[rows] = self.fold
        return replace(self, fold=fold)


def _shuffled(patients: Array, events: Array | None, seed: int) -> tuple[Ints, Ints, int]:
    """Each row's patient, the patients in a random order with the event's first, and how many have it."""
    distinct, patient_of_row = np.unique(patients, return_inverse=True)
    has_event = np.zeros(len(distinct), bool)
    if events is not None:
        has_event[patient_of_row[np.asarray(events) > 0]] = True
    order = np.random.default_rng(seed).permutation(len(distinct))
    return patient_of_row, order[np.argsort(~has_event[order], kind="stable")], int(has_event.sum())


def patient_folds(patients: Array, events: Array | None, folds: int, seed: int) -> Ints:
    """Each row's fold. Folds differ by at most one in patients, and in patients with the event."""
    patient_of_row, order, _ = _shuffled(patients, events, seed)
    fold = np.empty(len(order), np.int64)
    fold[order] = np.arange(len(order)) % folds
    return fold[patient_of_row]


def patient_share(patients: Array, events: Array | None, share: float, seed: int) -> Flags:
    """Holds out this share of the patients with the event, and of the others.

    Where a group has two patients or more, a share above 0 leaves at least one on each side.
    """
    patient_of_row, order, with_event = _shuffled(patients, events, seed)
    held = np.zeros(len(order), bool)
    for group in (order[:with_event], order[with_event:]):
        if share > 0 and len(group) > 1:
            held[group[: min(max(round(share * len(group)), 1), len(group) - 1)]] = True
    return held[patient_of_row]


def split_by_share(patients: Array, events: Array | None, share: float, seed: int) -> Splits:
    held = patient_share(patients, events, share, seed)
    return Splits("test" if share > 0 else "none", np.where(held, 0, TRAIN))


def split_by_folds(patients: Array, events: Array | None, folds: int, seed: int) -> Splits:
    return Splits("folds", patient_folds(patients, events, folds, seed))


def split_by_site(patients: Array, values: Array, column: str, seed: int) -> Splits:
    """A fold for each site, small ones together. A patient of several is kept at one of them, by chance."""
    names = np.unique(values)
    patient, site = np.unique(patients, return_inverse=True)[1], np.searchsorted(names, values)
    pairs = np.random.default_rng(seed).permutation(np.unique(patient * len(names) + site))
    homes = pairs[np.unique(pairs // len(names), return_index=True)[1]] % len(names)
    kept = np.flatnonzero(site == homes[patient])
    levels, fold = pool_levels(values[kept], patient[kept], MOST_SITES, drop_few=True)
    fold[fold < 0] = TRAIN  # too few even together
    return Splits("folds", fold, Sites(column, levels)).spread(kept, len(values))


def split_by_flag(patients: Array, held: Flags, kind: Kind, tuning: Flags | None = None) -> Splits:
    """Tests on the rows that are `held`, and drops the other rows of their patients."""
    patient_of_row = np.unique(patients, return_inverse=True)[1]
    fold = np.full(len(held), TRAIN)
    for rows, part in ((tuning, TUNING), (held, 0)):
        if rows is not None:
            fold[np.isin(patient_of_row, patient_of_row[rows])] = DROPPED
            fold[rows] = part
    return Splits(kind, fold)
