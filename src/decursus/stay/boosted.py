"""Boosted trees for the length of stay, to set beside the Cox models."""

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.evaluation.splits import patient_folds
from decursus.running.jobs import seed_for
from decursus.stay.data.stays import Stays
from decursus.stay.evaluate import usual_stay
from decursus.stay.hazards.timeline import ranks_of
from decursus.trees.boosting import TrainingTable

_MEMBERS, _MOST_LEVELS = 4, 250
_MOST_GROUPS, _FEWEST_IN_GROUP = 20, 60
_SETTINGS = {
    "objective": "regression",
    "feature_fraction": 0.4,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "num_leaves": 40,
    "lambda_l2": 30,
    "learning_rate": 0.05,
}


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
    table = TrainingTable(known, ranks, categorical, **_SETTINGS)
    set_aside, scores = np.empty(len(training)), []
    for fold in np.unique(folds):
        trees = table.without(folds == fold, seed_for(seed, fold))
        set_aside[folds == fold] = trees.predict(known[folds == fold])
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

    columns = [coded(known).cast(pl.Float64).to_numpy() for known in training]
    return np.column_stack(columns or [np.zeros(frame.height)])
