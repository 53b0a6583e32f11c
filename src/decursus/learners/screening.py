"""A quick guess at what each input does to a prediction, so that the whole model is asked about few."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.ensemble import RiskModel
from decursus.learners.learner import Teacher

_CELLS_AT_ONCE = 1_000_000


def quick_effects(
    model: RiskModel, cohort: Cohort, other: Cohort, inputs: Sequence[Ints], differs: Flags
) -> Floats | None:
    """[row, input]: the fall in the model's `logits`, were that input as in `other`. None without teachers.

    Both cohorts have the same rows. `inputs` number the variables and then the baseline columns. Trees find
    what only matters in company, and the regression finds extremes that are too rare for trees to learn.
    """
    teachers = [members[0] for members in model.members.values() if isinstance(members[0], Teacher)]
    if not teachers:
        return None
    with threadpool_limits(1):  # the products are small, so more threads would only spin
        return np.mean([_effects(model, one, cohort, other, inputs, differs) for one in teachers], 0)


def _effects(
    model: RiskModel, teacher: Teacher, cohort: Cohort, other: Cohort, inputs: Sequence[Ints], differs: Flags
) -> Floats:
    tables, others = (teacher.tables(one, np.arange(len(one))) for one in (cohort, other))
    places = np.arange(len(cohort.variables) + len(cohort.baseline_names))
    owners = teacher.owners(*np.split(places, [len(cohort.variables)]))
    scores, effects = model.tendency(teacher.logits_of_tables(tables)), np.zeros(differs.shape)
    pairs, step = np.argwhere(differs.T), max(256, _CELLS_AT_ONCE // sum(one.shape[1] for one in tables))
    for first in range(0, len(pairs), step):
        numbers, rows = pairs[first : first + step].T
        swapped = [one.T.take(rows, 1).T if one.flags.f_contiguous else one[rows] for one in tables]
        for number in np.unique(numbers).tolist():
            own = slice(*np.searchsorted(numbers, [number, number + 1]))
            for table, theirs, owner in zip(swapped, others, owners, strict=True):
                columns = np.flatnonzero(np.isin(owner, inputs[number]))
                table[own, columns] = theirs[np.ix_(rows[own], columns)]
        effects[rows, numbers] = scores[rows] - model.tendency(teacher.logits_of_tables(swapped))
    return effects
