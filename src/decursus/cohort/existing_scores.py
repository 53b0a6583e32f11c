"""The scores that a study compares its model with, as each prediction could have seen them."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.reading.clock import HOUR
from decursus.cohort.reading.records import Records
from decursus.cohort.reading.sources import Sources
from decursus.columns.scores import has_percent_signs
from decursus.linked.timeline import latest_before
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
    return {
        name: values / 100 if has_percent_signs(name, sources.tally) else values
        for name, values in found.items()
    }


def _latest(records: Records, subjects: Ints, times: Floats) -> Floats:
    """Of several records at one time, the highest."""
    places = latest_before(records.owners.astype(np.int64), records.times, subjects, times, records.values)[1]
    return np.append(records.values.astype(np.float64), np.nan)[places]
