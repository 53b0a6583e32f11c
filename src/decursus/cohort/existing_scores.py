"""The scores that a study compares its model with, as each prediction could have seen them."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.reading.clock import HOUR
from decursus.cohort.reading.records import Records
from decursus.cohort.reading.sources import Sources
from decursus.tables.text import fold_name


def score_values(sources: Sources, subjects: Ints, hours: Floats) -> dict[str, Floats]:
    """A column counts at all its subject's predictions, and a variable by its latest record. Else NaN."""
    found = {}
    columns = {fold_name(one.origin.name): one.values for one in sources.columns("score")}
    for name in sources.study.validation.scores:
        if (key := fold_name(name)) in columns:
            found[name] = columns[key].to_numpy()[subjects]
        elif key in sources.score_records:
            found[name] = _latest(sources.score_records[key], subjects, np.rint(hours * HOUR))
    return found


def _latest(records: Records, subjects: Ints, times: Floats) -> Floats:
    """Records and predictions are sorted together, a record first where times tie."""
    owners, moments = np.append(records.owners, subjects), np.append(records.times, times)
    values = np.append(records.values, np.full(len(times), np.nan))  # which sorts last
    order = np.lexsort((values, moments, owners))
    last = order[np.maximum.accumulate(np.where(order < records.size, np.arange(len(order)), 0))]
    seen = np.empty(len(order))
    seen[order] = np.where(owners[last] == owners[order], values[last], np.nan)
    return seen[records.size :]
