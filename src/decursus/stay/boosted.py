"""Boosted trees for the length of stay, to set beside the Cox models."""

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.evaluation.splits import patient_folds
from decursus.running.jobs import seed_for
from decursus.stay.data.stays import Stays
from decursus.stay.evaluate import usual_stay
from decursus.stay.hazards.timeline import ranks_of
from decursus.trees.bins import Bins
from decursus.trees.boosting import Boosting, boost
from decursus.trees.losses import SquaredLoss

_MEMBERS, _MOST_LEVELS = 4, 250
_MOST_GROUPS, _FEWEST_IN_GROUP = 20, 60
_TREES = Boosting(rate=0.05, leaves=40, penalty=30.0, questions=1)


def boosted_guesses(training: Stays, new: pl.DataFrame, seed: int) -> Floats:
    """For each new row: a score that rises with the stay, and the low end, median and high end in days.

    Trees learn each stay's rank. Days come from the training stays that scored alike when set aside.
    """
    (known, asked), ranks = (
        (_table(training.columns, part) for part in (training.columns, new)),
        ranks_of(training),
    )
    categorical = [place for place, column in enumerate(training.columns) if column.dtype == pl.String]
    folds = patient_folds(training.patients, None, _MEMBERS, seed)
    bins, targets = Bins.fitted(known, categorical), ranks - ranks.mean()
    cells = bins.cells(known)
    set_aside, scores = np.empty(len(training)), []
    for fold in np.unique(folds):
        held = folds == fold
        loss = SquaredLoss(targets[~held], targets[held])
        trees = boost(bins, cells, held, loss, seed_for(seed, fold), _TREES)
        set_aside[held] = trees.predict(known[held])
        scores.append(trees.predict(asked))
    score, bare = np.mean(scores, 0), training.select([])
    count = int(np.clip(len(training) // _FEWEST_IN_GROUP, 1, _MOST_GROUPS))
    # Cut at scores, not at places, so that stays with one score share a group whatever their order.
    group = np.searchsorted(np.quantile(set_aside, np.arange(1, count) / count), set_aside)
    groups = [np.flatnonzero(group == number) for number in np.unique(group)]
    centres, days = (
        [set_aside[rows].mean() for rows in groups],
        [usual_stay(bare.take(rows)) for rows in groups],
    )
    return np.column_stack([score, *(np.interp(score, centres, own) for own in np.transpose(days))])


def _table(training: pl.DataFrame, frame: pl.DataFrame) -> Floats:
    """A category becomes its place among the training stays' commonest."""

    def coded(known: pl.Series) -> pl.Series:
        if known.dtype != pl.String:
            return frame[known.name].to_physical()
        counts = known.drop_nulls().rename("level").value_counts().sort("count", "level", descending=True)
        levels = counts["level"].head(_MOST_LEVELS)
        return frame[known.name].replace_strict(
            levels, range(len(levels)), default=None, return_dtype=pl.Int64
        )

    columns = [coded(known).cast(pl.Float32).to_numpy() for known in training]
    return np.column_stack(columns or [np.zeros(frame.height, np.float32)])
