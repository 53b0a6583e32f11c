"""What relations among the predictors add to a selection: stand-ins, and candidates for interactions."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.phylogram.coding import MISSING, coded, is_text
from decursus.phylogram.counting import rows_within
from decursus.stay.data.stays import Stays
from decursus.stay.selection.candidates import counted_phylogram, salient_samples

# A stand-in is nearer than this, within a clade and outside it. Columns that correlate 0.7 are 0.87 apart.
_CLADE_MATE, _CLOSE = 0.85, 0.5
_LEVELS, _COMMON = 4, 0.03  # how many of a category's levels are compared, and their least share


@dataclass(frozen=True)
class ChangedPair:
    columns: tuple[str, str]
    short: float  # their correlation in the shorter half of the stays
    long: float


def stand_ins(
    table: pl.DataFrame, chosen: Sequence[str], most: int = 5
) -> dict[str, list[tuple[str, float]]]:
    """For each chosen column, the others that carry much of its information, nearest first."""
    if not chosen:
        return {}
    phylogram, found = counted_phylogram(table), {}
    for name in chosen:
        place = phylogram.names.index(name)
        distances, mates = phylogram.distances[place], phylogram.labels == phylogram.labels[place]
        near = np.flatnonzero(distances < np.where(mates, _CLADE_MATE, _CLOSE))
        others = [(phylogram.names[k], float(distances[k])) for k in near if phylogram.names[k] not in chosen]
        found[name] = sorted(others, key=lambda other: other[1])[:most]
    return found


def changed_pairs(stays: Stays, most: int = 10) -> list[ChangedPair]:
    """Pairs whose correlation differs between short and long stays by more than chance, surest first.

    Signs matter: a pure interaction relates two columns equally strongly in both halves, in opposite ways.
    """
    names = stays.columns.columns
    short, long = (rows[: rows_within(1e9, len(names) or 1, 2_000)] for rows in salient_samples(stays, 2))
    if len(names) < 2 or len(short) < 30:
        return []
    scores, owners = _scores(stays.columns[np.concatenate([short, long])])
    (in_short, short_variance), (in_long, long_variance) = map(_correlations, np.split(scores, 2, axis=1))
    apart = owners[:, None] < owners
    sureness = np.abs(in_short - in_long) / np.sqrt(short_variance + long_variance) * apart
    bar = NormalDist().inv_cdf(1 - 0.025 / max(apart.sum(), 1))
    pairs: dict[tuple[str, str], ChangedPair] = {}
    for a, b in sorted(np.argwhere(sureness > bar).tolist(), key=lambda pair: -sureness[*pair]):
        columns = names[owners[a]], names[owners[b]]
        pairs.setdefault(columns, ChangedPair(columns, float(in_short[a, b]), float(in_long[a, b])))
    return list(pairs.values())[:most]


def _scores(table: pl.DataFrame) -> tuple[Floats, Floats]:
    """[score, row] and each score's column: a number's quantile, or whether a category is a common level."""
    scores, owners = [], []
    for place, (column, codes) in enumerate(zip(table, coded(table), strict=True)):
        known = codes != MISSING
        if is_text(column):
            shares = np.bincount(codes) / len(codes)
            common = np.flatnonzero((shares >= _COMMON) & (shares <= 1 - _COMMON))
            own = [codes == level for level in common[: min(_LEVELS, max(np.count_nonzero(shares) - 1, 1))]]
        else:
            own = [np.where(known, codes, codes[known].mean())] if known.any() else []
        scores += own
        owners += [place] * len(own)
    return np.array(scores, np.float32).reshape(len(owners), table.height), np.array(owners)


def _correlations(scores: Floats) -> tuple[Floats, Floats]:
    """With their variances, which are taken as no less than those of unrelated columns."""
    rows = scores.shape[1]
    standard = scores - scores.mean(axis=1, keepdims=True)
    standard /= np.maximum(standard.std(axis=1, keepdims=True), 1e-3)
    correlations, squares = standard @ standard.T / rows, standard**2
    return correlations, np.maximum(squares @ squares.T / rows - correlations**2, 1) / rows
