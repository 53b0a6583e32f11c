"""A quick guess at what each input does to a prediction, so that the whole model is asked about few."""

from collections.abc import Sequence

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.ensemble import RiskModel
from decursus.learners.summary_learners import Trees

_MOST_TREES = 120


def quick_effects(
    model: RiskModel, cohort: Cohort, other: Cohort, inputs: Sequence[Ints], differs: Flags
) -> Floats | None:
    """[row, input]: the fall in the model's `logits`, were that input as in `other`. None without trees.

    Both cohorts have the same rows. `inputs` number the variables and then the baseline columns.
    """
    if "trees" not in model.members:
        return None
    trees: Trees = model.members["trees"][0]

    def score(tables: list[Floats]) -> Floats:
        return model.tendency(trees.rough_logits(tables, _MOST_TREES))

    (tables, owners), (others, _) = trees.tables_and_inputs(cohort), trees.tables_and_inputs(other)
    scores, effects = score(tables), np.zeros(differs.shape)
    for number in np.flatnonzero(differs.any(0)).tolist():
        touched = np.flatnonzero(differs[:, number])
        swapped = [table.T.take(touched, 1).T for table in tables]
        for table, theirs, owner in zip(swapped, others, owners, strict=True):
            columns = np.flatnonzero(np.isin(owner, inputs[number]))
            table[:, columns] = theirs[np.ix_(touched, columns)]
        effects[touched, number] = scores[touched] - score(swapped)
    return effects
