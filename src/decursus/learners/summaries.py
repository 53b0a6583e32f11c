"""Each variable's history up to a point, as a few numbers. Linear models and trees read these."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.sampling import read_only
from decursus.running.compiling import njit

# Times are hours before the point. "Late" is the last sixth of the history, which runs from the subject's
# start, or from the variable's first record if that is earlier.
# Many exports carry a value forward, so `since_changed` may be the true age of the last record.
STATISTICS = (
    "count", "since_last", "since_first", "last", "first", "min", "max", "mean", "median", "sd", "sum",
    "change", "slope", "early_mean", "recent_mean", "late_mean", "recent_min", "recent_max",
    "lower_quartile", "upper_quartile", "faded_mean", "roughness", "recent_count", "trend",
    "latest_change", "since_changed",
)  # fmt: skip


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(values: Floats, times: Floats, ordered: Floats, now: float, out: Floats) -> None:
    count, history = len(values), max(now - min(times[0], 0.0), 1e-9)
    mean = mean_age = 0.0
    for step in range(count):
        mean += values[step]
        mean_age += now - times[step]
    mean, mean_age = mean / count, mean_age / count
    squares = cross = age_squares = early = recent = late = faded = fading = jumps = 0.0
    recent_count = late_count = 0
    lowest, highest = np.inf, -np.inf
    for step in range(count):
        value, age = np.float64(values[step]), now - times[step]
        squares += (value - mean) ** 2
        cross += (value - mean) * (mean_age - age)
        age_squares += (age - mean_age) ** 2
        weight = 1 / (1 + 4 * age / history) ** 3
        faded, fading = faded + weight * value, fading + weight
        jumps += abs(value - values[max(step - 1, 0)])
        if 2 * age <= history:
            recent, recent_count = recent + value, recent_count + 1
            lowest, highest = min(lowest, value), max(highest, value)
            if 6 * age <= history:
                late, late_count = late + value, late_count + 1
        else:
            early += value
    early, recent = early / (count - recent_count), recent / recent_count
    low, high = (count - 1) // 2, count // 2
    changed = count - 1
    while changed and values[changed - 1] == values[changed]:
        changed -= 1
    statistics = (
        float(count), now - times[-1], now - times[0], float(values[-1]) + 0.0, values[0] + 0.0,
        ordered[0] + 0.0, ordered[count - 1] + 0.0, mean, (ordered[low] + ordered[high]) / 2,
        np.sqrt(squares / (count - 1)), mean * count, values[-1] + 0.0 - values[0],
        cross / age_squares if age_squares > 1e-12 else np.nan, early, recent, late / late_count,
        lowest if recent_count else np.nan, highest if recent_count else np.nan,
        ordered[low // 2] + 0.0, ordered[count - 1 - low // 2] + 0.0, faded / fading, jumps / (count - 1),
        float(recent_count), recent - early,
        values[-1] + 0.0 - values[count - 2] if count > 1 else np.nan, now - times[changed],
    )  # fmt: skip
    for position in range(len(out)):
        out[position] = statistics[position]


@njit(no_cpython_wrapper=True)
def _sort(numbers: Floats, known: int) -> None:
    """Shell's sort, where the first `known` are in order already. For a few more it is an insertion sort."""
    gap = 1
    while 24 * gap < len(numbers) - known:
        gap, known = 3 * gap + 1, 0
    while gap:
        for end in range(max(gap, known), len(numbers)):
            number, place = numbers[end], end
            while place >= gap and numbers[place - gap] > number:
                numbers[place] = numbers[place - gap]
                place -= gap
            numbers[place] = number
        gap //= 3


@njit(cache=True, nogil=True)
def _summarise(
    values: Floats, times: Floats, offsets: Ints, subjects: Ints, moments: Floats, out: Floats
) -> None:
    variables, ordered = out.shape[1], np.empty(64, np.float32)
    point = 0
    while point < len(subjects):
        end = point + 1
        while end < len(subjects) and subjects[end] == subjects[point]:
            end += 1
        for variable in range(variables):
            first, last = offsets[
                subjects[point] * variables + variable : subjects[point] * variables + variable + 2
            ]
            if last - first > len(ordered):
                ordered = np.empty(last - first, np.float32)
            seen = 0
            for row in range(point, end):
                # Kept sorted as records arrive, so that each later visit costs one pass.
                known = seen
                while first + seen < last and times[first + seen] <= moments[row]:
                    ordered[seen] = values[first + seen]
                    seen += 1
                _sort(ordered[:seen], known)
                out[row, variable, 0] = 0
                if seen:
                    series = slice(first, first + seen)
                    _describe(values[series], times[series], ordered, moments[row], out[row, variable])
        point = end


def summarise(cohort: Cohort, rows: Ints) -> Floats:
    """[row, variable, statistic] for ascending rows. Where nothing was measured, all but the count is NaN."""
    out = np.full((len(rows), len(cohort.variables), len(STATISTICS)), np.nan, np.float32)
    values, times, offsets = map(read_only, (cohort.values, cohort.times, cohort.offsets))
    _summarise(values, times, offsets, cohort.point_subjects[rows], cohort.point_times[rows], out)
    return out


def freshness(summaries: Floats) -> Floats:
    """[row, 3]: how many variables changed at the latest record, last repeated a value, and were seen."""
    age, unchanged, change = (
        summaries[..., STATISTICS.index(name)] for name in ("since_last", "since_changed", "latest_change")
    )
    latest = np.fmin.reduce(age, 1, keepdims=True, initial=np.inf)
    return np.column_stack([(unchanged <= latest).sum(1), (change == 0).sum(1), (~np.isnan(age)).sum(1)])
