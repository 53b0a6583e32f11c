"""Each variable's latest records before a point, as a few numbers. They say most about what comes soon."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.sampling import read_only
from decursus.running.compiling import njit

_WINDOWS = (0.25, 1.0)  # as shares of the span that is looked back on
RECENT_WIDTH = 2 + 3 * len(_WINDOWS)


@njit(cache=True, nogil=True, error_model="numpy")
def _fill(
    values: Floats, times: Floats, offsets: Ints, subjects: Ints, moments: Floats, span: float, out: Floats
) -> None:
    variables = out.shape[1]
    for row in range(len(subjects)):
        for variable in range(variables):
            series, own = subjects[row] * variables + variable, out[row, variable]
            first = offsets[series]
            end = first + np.searchsorted(times[first : offsets[series + 1]], moments[row], side="right")
            last = np.float64(values[end - 1]) if end > first else np.nan
            own[0], own[1] = last, moments[row] - times[end - 1] if end > first else np.nan
            record, total, squares = end, 0.0, 0.0
            for window, share in enumerate(_WINDOWS):
                while record > first and times[record - 1] > moments[row] - share * span:
                    record -= 1
                    total += values[record] - last
                    squares += (values[record] - last) ** 2
                count = np.float64(end - record)
                own[2 + 3 * window] = count
                own[3 + 3 * window] = last + total / count
                own[4 + 3 * window] = np.sqrt((squares - total**2 / count) / (count - 1))


def summarise_recent(cohort: Cohort, rows: Ints, span: float) -> Floats:
    """[row, variable, statistic]: the last value and its age, and each window's count, mean and spread."""
    out = np.empty((len(rows), len(cohort.variables), RECENT_WIDTH), np.float32)
    values, times, offsets = map(read_only, (cohort.values, cohort.times, cohort.offsets))
    _fill(values, times, offsets, cohort.point_subjects[rows], cohort.point_times[rows], span, out)
    return out
