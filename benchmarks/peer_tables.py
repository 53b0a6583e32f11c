"""What the tree peers read: summaries of each variable's records, made here without the product's code."""

import numpy as np
import polars as pl

VALUE, HOUR = pl.col("value"), pl.col("hour")


def _records(cohort):
    return pl.DataFrame({"series": cohort.series_of_records(), "value": cohort.values, "hour": cohort.times})


def first_two_days(cohort):
    """Fourteen summaries of each variable, for a cohort that is predicted once, at 48 hours."""
    statistics = [
        *(
            getattr(VALUE, name)()
            for name in ("min", "max", "mean", "median", "std", "sum", "count", "first", "last")
        ),
        VALUE.last() - VALUE.first(),
        HOUR.last(),
        *(VALUE.filter(HOUR.is_between(*span)).mean() for span in ((0, 24), (24, 48), (40, 48))),
    ]
    summary = _records(cohort).group_by("series").agg(each.alias(str(n)) for n, each in enumerate(statistics))
    table = np.full((len(cohort.ids) * len(cohort.variables), len(statistics)), np.nan)
    table[summary["series"]] = summary.drop("series").to_numpy()
    return np.column_stack([table.reshape(len(cohort.ids), -1), cohort.baseline])[cohort.point_subjects]


def history_so_far(cohort):
    """Each variable's last value, latest change, change from its first, extremes, mean, count and age."""
    statistics = {
        "change": VALUE.diff(),
        "from_first": VALUE - VALUE.first(),
        "low": VALUE.cum_min(),
        "high": VALUE.cum_max(),
        "mean": VALUE.cum_sum() / VALUE.cum_count(),
        "count": VALUE.cum_count(),
    }
    running = _records(cohort).with_columns(**{name: one.over("series") for name, one in statistics.items()})
    width = len(cohort.variables)
    asked = pl.DataFrame(
        {
            "series": (cohort.point_subjects[:, None] * width + np.arange(width)).ravel(),
            "now": cohort.point_times.repeat(width),
        }
    )
    found = asked.join_asof(running, left_on="now", right_on="hour", by="series", check_sortedness=False)
    table = found.select("value", *statistics, pl.col("now") - HOUR).cast(pl.Float64).to_numpy()
    return np.column_stack(
        [table.reshape(len(cohort), -1), cohort.baseline[cohort.point_subjects], cohort.point_times]
    )


def recent_and_so_far(cohort):
    """Each variable's last value, mean, extremes, count and age, and a 12-hour mean, count and SD."""
    points = pl.DataFrame({"subject": cohort.point_subjects, "now": cohort.point_times}).with_row_index("row")
    width, series, now = len(cohort.variables), pl.col("series"), pl.col("now")
    records = _records(cohort).with_columns(subject=series // width, variable=series % width)
    recent = VALUE.filter(HOUR > now - 12)  # noqa: SIM300
    statistics = [VALUE.last(), VALUE.mean(), VALUE.min(), VALUE.max(), VALUE.count(), (now - HOUR).min()]
    statistics += [recent.mean(), recent.count(), recent.std()]
    seen = records.join(points, on="subject", maintain_order="left").filter(now >= HOUR)
    summary = seen.group_by("row", "variable").agg(each.alias(str(n)) for n, each in enumerate(statistics))
    table = np.full((len(cohort), width, len(statistics)), np.nan)
    table[summary["row"], summary["variable"]] = summary.drop("row", "variable").to_numpy()
    baseline = cohort.baseline[cohort.point_subjects]
    return np.column_stack([table.reshape(len(cohort), -1), cohort.point_times, baseline])
