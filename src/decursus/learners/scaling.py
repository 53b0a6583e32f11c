"""Scalers for a network's inputs, fitted on training patients alone."""

from typing import NamedTuple, Self

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.sampling import sample_of, visible_only
from decursus.special import ndtri

KNOTS = 32
_FEWEST_AT_AN_END = 3


def common_range(values: Floats, patients: Ints) -> Floats:
    """[low | high, ...] of `values[..., row]` that a few patients reach, or 0 where none has a value.

    A saved scale must not hold one patient's extreme.
    """
    if not len(patients):
        return np.zeros((2, *values.shape[:-1]))
    order = np.argsort(patients, kind="stable")
    starts, grouped = np.unique(patients[order], return_index=True)[1], values.take(order, -1)
    lowest, highest = (np.sort(end.reduceat(grouped, starts, -1)) for end in (np.fmin, np.fmax))
    known = (~np.isnan(lowest)).sum(-1)
    inside = np.minimum(_FEWEST_AT_AN_END, (known + 1) // 2) - 1
    return np.array([_at(lowest, inside), _at(highest, known - 1 - inside)], np.float64)


def _at(ordered: Floats, places: Ints) -> Floats:
    return np.nan_to_num(np.take_along_axis(ordered, places[..., None], -1)[..., 0])


def knots_for(values: Floats, patients: Ints, ranked: bool) -> Floats:
    """[value | score, knot]: a rising line through normal scores of ranks, or through z-scores.

    Values past the ends count as the ends, so one typing error cannot swamp the rest.
    """
    values = np.sort(values[~np.isnan(values)].astype(np.float64).clip(*common_range(values, patients)))
    if len(values) == 0 or values[0] == values[-1]:
        return np.zeros((2, KNOTS))
    if ranked:
        edge = max(0.5 / len(values), 0.002)
        shares = np.interp(np.linspace(-1, 1, KNOTS), *_SHARE_OF_KNOT).clip(edge, 1 - edge)
        at = np.unique(values[(shares * len(values)).astype(int)])
        at = at if len(at) > 1 else values[[0, -1]]
        ranks = (np.searchsorted(values, at, "left") + np.searchsorted(values, at, "right")) / 2
        scores = ndtri(ranks / len(values))
    else:
        low, high = np.quantile(values, [0.05, 0.95])
        reach = 20 * (high - low) or np.inf
        at = np.array([max(values[0], low - reach), min(values[-1], high + reach)])
        scores = (at - values.clip(*at).mean()) / values.clip(*at).std()
    return np.pad([at, scores], [(0, 0), (0, KNOTS - len(at))], mode="edge")


# Knots lie closer together in the tails, where normal scores change fastest.
_SHARE_OF_KNOT = np.linspace(-1, 1, 101), 0.5 + np.sin(np.linspace(-1, 1, 101) * np.pi / 2) / 2


class SeriesScaler(NamedTuple):
    """Scales for values and times. They come from the data, so the unit of time changes nothing."""

    knots: Floats  # [variable, value | score, knot]
    lengths: Floats  # [variable]: the usual number of records, among subjects who have any
    gaps: Floats  # [variable]: the usual hours between them
    hours: Floats  # the usual gap over all variables, which is the unit of time; and the usual history

    @classmethod
    def fitted(cls, cohort: Cohort, rows: Ints, ranked: bool) -> Self:
        cohort = visible_only(cohort.take(sample_of(cohort, rows)))
        series, width = cohort.series_of_records(), len(cohort.variables)
        gaps = np.diff(cohort.times, prepend=0.0) * (np.diff(series, prepend=-1) == 0)
        order = np.argsort((series % width).astype(np.int16), kind="stable")
        counts = np.diff(cohort.offsets).reshape(-1, width)
        records = np.split(order, np.cumsum(counts.sum(0))[:-1])
        unit = _usual(gaps, 1.0)
        return cls(
            knots=np.array(
                [
                    knots_for(cohort.values[own], cohort.patients[series[own] // width], ranked)
                    for own in records
                ]
            ),
            lengths=np.array([_usual(own, 1.0) for own in counts.T]),
            gaps=np.array([_usual(gaps[own], unit) for own in records]),
            hours=np.array([unit, _usual(np.abs(cohort.point_times), unit)]),
        )


def summary_scales(table: Floats, patients: Ints) -> Floats:
    """For each column: its 1st and 99th centile, and the mean and deviation of values clipped to those.

    A patient has many rows, so the ends are also held to what a few patients reach.
    """
    ordered = table.T.copy()
    common, known = common_range(ordered, patients), (~np.isnan(ordered)).sum(1)
    ordered.sort()
    edge = np.ceil(0.01 * known).astype(int) * (known > 2)
    low, high = (_at(ordered, at).clip(*common) for at in (edge, known - 1 - edge))
    mean, spread = np.zeros(len(known)), np.ones(len(known))
    for column in np.flatnonzero(known):
        clipped = ordered[column, : known[column]].clip(low[column], high[column])
        mean[column] = clipped.sum() / len(clipped)
        clipped -= mean[column]
        spread[column] = np.sqrt(clipped @ clipped / len(clipped))
    return np.array([low, high, mean, np.where(high > low, spread, 1)], np.float32)


def _usual(amounts: Floats, otherwise: float) -> float:
    return float(np.median(amounts[amounts > 0])) if (amounts > 0).any() else otherwise
