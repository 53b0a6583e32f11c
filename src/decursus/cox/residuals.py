"""What a model leaves unexplained in each row. The definitions are Therneau and Grambsch's."""

from collections.abc import Iterator

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cox.likelihood import BATCH, Likelihood, Point, accumulate, batches


def martingale(likelihood: Likelihood, point: Point) -> Floats:
    """Observed less expected events, times each row's weight."""
    return likelihood.sets.observed - point.expected


def deviance(unexplained: Floats, event: Flags) -> Floats:
    """From martingale residuals without their weights."""
    with np.errstate(divide="ignore"):
        logs = np.log(np.where(event, 1 - unexplained, 1))
    return np.sign(unexplained) * np.sqrt(np.maximum(-2 * (unexplained + logs), 0))


def scores(likelihood: Likelihood, point: Point, clusters: Ints) -> Iterator[Floats]:
    """Each cluster's share of the score, a batch of clusters at a time. They are numbered from zero."""
    from scipy.sparse import coo_array

    sets, risks, design = likelihood.sets, point.risks, likelihood.design
    steps, spared, means = likelihood.means(point)
    # The hazard times the mean of X, summed from the earliest set, which is the last.
    hazard = steps[::-1].copy()
    accumulate(hazard, np.append(0, risks.carry[:0:-1]))
    hazard = hazard[::-1].copy()
    leaves, leaving = np.full(design.rows, sets.count), np.zeros(design.rows)
    leaves[sets.leavers], leaving[sets.leavers] = sets.leaves, risks.leaving_risk
    parts = [
        (hazard, sets.joins, risks.risk),
        (hazard, leaves, -leaving),
        (spared, sets.joins, -risks.risk * sets.event),
        (means, sets.joins, -sets.observed),
    ]
    unexplained, count = martingale(likelihood, point), int(clusters.max()) + 1
    for first, rows in batches(clusters, count):
        totals = np.zeros((min(BATCH, count - first), design.width))
        groups = clusters[rows].astype(np.int64) - first
        design.add_by_group(rows, groups, unexplained[rows], totals)
        for table, lines, weights in parts:
            totals += coo_array((weights[rows], (groups, lines[rows])), (len(totals), len(table))) @ table
        yield totals


def schoenfeld(likelihood: Likelihood, point: Point) -> tuple[Ints, Floats]:
    """The rows with an event, by stratum and time, and their terms less the mean of those at risk then."""
    sets, design = likelihood.sets, likelihood.design
    rows = np.flatnonzero(sets.event)
    own = sets.joins[rows]
    rows = rows[np.lexsort((sets.times[own], sets.set_strata[own]))]
    gaps = -likelihood.means(point)[2][sets.joins[rows]]
    design.add_by_group(rows, np.arange(len(rows)), np.ones(len(rows)), gaps)
    return rows, gaps
