"""A cohort's inputs as the terms by which a profile of hospitals allows for case mix."""

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.cohort.cohort import Cohort
from decursus.cox.design import Block
from decursus.encoding.case_mix import column_blocks
from decursus.evaluation.evidence.case_mix import Kind, Terms
from decursus.learners.scaling import summary_scales
from decursus.learners.summaries import STATISTICS, summarise

_VALUES, _HABITS = ("last", "min", "max", "mean"), ("count", "since_last", "since_first")
_MOST_CELLS = 50_000_000


def cohort_terms(cohort: Cohort, held_out: Ints, places: Ints) -> Terms:
    """For these `places` among the `held_out` rows, or for an even sample of very many."""
    width = 2 * len(cohort.variables) * (len(_VALUES) + len(_HABITS)) + 8 * len(cohort.baseline_names)
    places = places[:: 1 + len(places) * width // _MOST_CELLS]
    rows = held_out[places]
    blocks = [*column_blocks(_baseline(cohort, rows), cohort.patients_of(rows))]
    if cohort.variables:
        counts = summarise(cohort, rows, np.array([STATISTICS.index("count")]))[..., 0]
        blocks += [
            (Kind.NUMBER, _scores(cohort, rows, _VALUES)),
            (Kind.HABIT, _scores(cohort, rows, _HABITS)),
        ]
        blocks += [(Kind.HABIT, Block(codes=own == 0, levels=1)) for own in counts.T]
    return Terms.of(places, blocks)


def _baseline(cohort: Cohort, rows: Ints) -> pl.DataFrame:
    columns = []
    for at, levels in enumerate(cohort.baseline_levels):
        column = pl.Series(str(at), cohort.baseline[cohort.point_subjects[rows], at], nan_to_null=True)
        columns.append(column if levels is None else pl.Series(str(at), levels).gather(column.cast(pl.Int64)))
    return pl.DataFrame(columns)


def _scores(cohort: Cohort, rows: Ints, names: tuple[str, ...]) -> Block:
    """Standard scores and their sizes, since high and low can both be bad. A missing one is the mean."""
    wanted = np.array([STATISTICS.index(name) for name in names])
    table = summarise(cohort, rows, wanted).reshape(len(rows), -1)
    low, high, mean, spread = summary_scales(table, cohort.patients_of(rows))
    scores = np.nan_to_num((table.clip(low, high) - mean) / spread).T
    return Block(values=np.vstack([scores, np.abs(scores)]))
