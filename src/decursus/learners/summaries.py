"""Each variable's history up to a point, as a few numbers. Linear models and trees read these."""

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.sampling import read_only, records_of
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
EVERY_STATISTIC = np.arange(len(STATISTICS))
UNMEASURED = len(STATISTICS)  # may be asked for like a statistic: 1 where there is no record yet, or else 0
# These are updated with each record. The others take a pass over the history at each point.
_RUNNING = (
    "count", "since_last", "since_first", "last", "first", "min", "max", "mean", "sd", "sum", "change",
    "slope", "roughness", "latest_change", "since_changed",
)  # fmt: skip
_NEEDS_A_PASS = np.array([*(name not in _RUNNING for name in STATISTICS), False])
_WITH_NO_RECORD = np.array([0, *[np.nan] * (len(STATISTICS) - 1), 1], np.float32)


@njit(_nrt=False, no_cpython_wrapper=True, error_model="numpy")
def _by_age(values: Floats, times: Floats, now: float) -> tuple[float, ...]:
    """The faded, early, recent and late means; the recent lowest and highest; and the recent count."""
    history = max(now - min(times[0], 0.0), 1e-9)
    early = recent = late = faded = fading = recent_count = late_count = 0.0
    lowest, highest, pace = np.inf, -np.inf, 4 / history
    for step in range(len(values)):
        value, age = np.float64(values[step]), now - times[step]
        weight = 1 / ((1 + pace * age) * (1 + pace * age) * (1 + pace * age))
        faded, fading = faded + weight * value, fading + weight
        if 2 * age <= history:
            recent, recent_count = recent + value, recent_count + 1
            lowest, highest = min(lowest, value), max(highest, value)
            late, late_count = late + value * (6 * age <= history), late_count + (6 * age <= history)
        else:
            early += value
    if not recent_count:
        lowest = highest = np.nan
    early, recent = early / (len(values) - recent_count), recent / recent_count
    return faded / fading, early, recent, late / late_count, lowest, highest, recent_count


@njit(_nrt=False, no_cpython_wrapper=True)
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


@njit(_nrt=False, no_cpython_wrapper=True, error_model="numpy")
def _describe(
    values: Floats, times: Floats, moments: Floats, wanted: Ints, passes: bool, ordered: Floats,
    found: Floats, out: Floats, row_step: int, step: int,
) -> None:  # fmt: skip
    """One series at ascending moments. Sums start from its first record, which keeps them precise."""
    seen = changed = 0
    total = squares = elapsed = elapsed_squares = cross = jumps = first = last = before = 0.0
    lowest, highest = np.inf, -np.inf
    faded = early = recent = late = recent_low = recent_high = recent_count = 0.0
    for row in range(len(moments)):
        now, known = moments[row], seen
        while seen < len(values) and times[seen] <= now:
            first, before, last = np.float64(values[0]), last, np.float64(values[seen])
            rise, wait = last - first, times[seen] - times[0]
            total, squares, cross = total + rise, squares + rise * rise, cross + rise * wait
            elapsed, elapsed_squares = elapsed + wait, elapsed_squares + wait * wait
            lowest, highest = min(lowest, last), max(highest, last)
            if seen and last != before:
                changed, jumps = seen, jumps + abs(last - before)
            ordered[seen] = last
            seen += 1
        if not seen:
            for place in range(len(wanted)):
                out[np.uintp(row * row_step + place * step)] = _WITH_NO_RECORD[np.uintp(wanted[place])]
            continue
        if passes:
            _sort(ordered[:seen], known)
            faded, early, recent, late, recent_low, recent_high, recent_count = _by_age(
                values[:seen], times, now
            )
        count, low = np.float64(seen), (seen - 1) // 2
        spread = elapsed_squares - elapsed * elapsed / count
        statistics = (
            count, now - times[seen - 1], now - times[0], last, first, lowest, highest, first + total / count,
            (ordered[low] + ordered[seen // 2]) / 2, np.sqrt((squares - total * total / count) / (count - 1)),
            first * count + total, last - first,
            (cross - total * elapsed / count) / spread if spread > 1e-12 else np.nan, early, recent, late,
            recent_low, recent_high, np.float64(ordered[low // 2]), np.float64(ordered[seen - 1 - low // 2]),
            faded, jumps / (count - 1), recent_count, recent - early, last - before if seen > 1 else np.nan,
            now - times[changed], 0.0,
        )  # fmt: skip
        for place in range(UNMEASURED + 1):
            found[place] = statistics[place]
        for place in range(len(wanted)):
            out[np.uintp(row * row_step + place * step)] = found[np.uintp(wanted[place])]


@njit(_nrt=False, cache=True, nogil=True, vectorise=False)
def _summarise(
    values: Floats, times: Floats, offsets: Ints, series: Ints, starts: Ints, moments: Floats, wanted: Ints,
    passes: bool, ordered: Floats, found: Floats, cells: Floats, row_step: int, step: int,
) -> None:  # fmt: skip
    """The table comes flat, with its steps, so that one kernel serves both orders."""
    for subject in range(len(series)):
        rows = slice(starts[subject], starts[subject + 1])
        for variable in range(series.shape[1]):
            records = slice(offsets[series[subject, variable]], offsets[series[subject, variable] + 1])
            out = cells[starts[subject] * row_step + variable * len(wanted) * step :]
            _describe(
                values[records], times[records], moments[rows], wanted, passes, ordered, found, out,
                row_step, step,
            )  # fmt: skip


def summarise(
    cohort: Cohort, rows: Ints, wanted: Ints = EVERY_STATISTIC, table: Floats | None = None
) -> Floats:
    """[row, variable, wanted statistic] for ascending rows. With no record, all but the count is NaN.

    Given a float32 `table` in either order, they are a view of its first columns.
    """
    width, (subjects, starts) = len(cohort.variables), np.unique(cohort.point_subjects[rows], True)
    table = np.empty((len(rows), width * len(wanted)), np.float32) if table is None else table
    ordered = np.empty(records_of(cohort, subjects).max(initial=0), np.float32)
    _summarise(
        *map(read_only, (cohort.values, cohort.times, cohort.offsets)),
        subjects[:, None] * width + np.arange(width), np.append(starts, len(rows)), cohort.point_times[rows],
        np.array(wanted), _NEEDS_A_PASS[wanted].any(), ordered, np.empty(UNMEASURED + 1, np.float32),
        table.ravel("K"), *(stride // table.itemsize for stride in table.strides),
    )  # fmt: skip
    return table[:, : width * len(wanted)].reshape(len(rows), width, len(wanted))


def freshness(summaries: Floats) -> Floats:
    """[row, 3]: how many variables changed at the latest record, last repeated a value, and were seen."""
    age, unchanged, change = (
        summaries[..., STATISTICS.index(name)] for name in ("since_last", "since_changed", "latest_change")
    )
    latest = np.fmin.reduce(age, 1, keepdims=True, initial=np.inf)
    return np.column_stack([(unchanged <= latest).sum(1), (change == 0).sum(1), (~np.isnan(age)).sum(1)])
