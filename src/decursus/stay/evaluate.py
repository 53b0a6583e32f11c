"""How well stay models did on stays that they had not seen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats, Ints, mid_ranks
from decursus.cox.concordance import Concordance
from decursus.evaluation.bootstrap import Statistic, measure
from decursus.evaluation.characteristics import characteristics
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.results import Estimates
from decursus.evaluation.splits import Splits
from decursus.evaluation.subgroups import by_subgroup, groups_of
from decursus.notices import notice
from decursus.results.common import Scores
from decursus.results.overlap import Period, period_of
from decursus.stay.data.admissions import ReadAdmissions
from decursus.stay.data.spelling import Spelling
from decursus.stay.data.stays import Stays
from decursus.stay.evidence import PredictedStays, evidence, followed_until, score_columns, stay_terms
from decursus.stay.hazards.model import StayModel
from decursus.stay.results import (
    DaysCalibration,
    DescribedStays,
    DischargeCurve,
    StayCohort,
    StayExport,
    StayPerformance,
    StayReference,
)

_MISS = 10  # the interval score's price of a day outside an 80% range: 2 / 0.2
_POOLING_GAP = 0.02
_CURVE_POINTS, _CURVE_ROWS = 100, 2_000
_TRACE = 1e-12  # of weight, so that a group of late entrants alone still has a mean
_DESCRIBED = 60  # columns in the table of characteristics, besides the chosen ones


@dataclass(frozen=True)
class FoldModel:
    """One split's model, and the rows that it was kept from."""

    model: StayModel
    rows: Ints
    usual: Sequence[float]  # `usual_stay` of its training stays


def usual_stay(training: Stays) -> list[float]:
    """The low end, median and high end of one 80% range for everyone."""
    return np.nan_to_num(training.quantiles([0.1, 0.5, 0.9]), nan=training.days.max()).tolist()


def held_out_predictions(stays: Stays, tested: Sequence[FoldModel]) -> pl.DataFrame:
    """Fold after fold. `row` is the place in `stays`."""
    return pl.concat(
        each.model.predict(stays.columns[each.rows]).with_columns(row=each.rows, fold=pl.lit(fold, pl.Int64))
        for fold, each in enumerate(tested)
    )


def scores_of(stays: Stays, subgroups: Mapping[str, Array], seed: int, folds: Ints, days: Floats) -> Scores:
    """The `metrics` of all the stays, and of each subgroup."""

    def of_subgroup(chosen: Ints) -> Estimates:
        return metrics(stays.take(chosen), days[chosen], seed)

    return Scores(
        metrics=metrics(stays, days, seed, folds),
        subgroups=by_subgroup(subgroups, stays.patients, stays.ended, of_subgroup),
    )


def evaluate(
    admissions: ReadAdmissions,
    stays: Stays,
    tested: Sequence[FoldModel],
    predictions: pl.DataFrame,
    subgroups: Mapping[str, Array],
    splits: Splits,
) -> StayPerformance:
    """`stays` are those of `admissions`, as the models read them."""
    seed = admissions.study.validation.seed
    if predictions.is_empty():
        return StayPerformance(metrics={}, references={}, subgroups=[], curves=[], calibration=[])
    rows, folds = predictions["row"].to_numpy(), predictions["fold"].to_numpy()
    held, horizons = stays.take(rows), np.array([each.model.horizon for each in tested])
    guesses = predictions.select("expected_days", "low_days", "median_days", "high_days").to_numpy()
    guesses = np.where(np.isnan(guesses), horizons[folds, None], guesses)
    # One rank for everyone, or the folds' different medians would count as a ranking.
    usual = np.array([[0, *each.usual] for each in tested])[folds]

    bare = held.select([])
    by_row = {name: values[rows] for name, values in subgroups.items()}

    scored = partial(scores_of, bare, by_row, seed, splits.averaged_fold[rows])
    ranked = _ranked_fairly(bare, guesses, folds)
    predicted = PredictedStays(
        stays=bare,
        ranks=ranked[:, 0],
        expected=guesses[:, 0],
        terms=partial(
            stay_terms, held.select({name: None for each in tested for name in each.model.columns})
        ),
        metrics=lambda own, places: metrics(own, ranked[places], seed),
        horizon=horizons.min(),
        expected_by=lambda places, day: _expected_by(day, held.take(places), folds[places], tested),
        seed=seed,
    )
    return StayPerformance.extending(
        scored(ranked),
        evidence(predicted, admissions, rows, splits, rows, score_columns(admissions, rows)),
        references={
            "median_stay": StayReference.extending(scored(usual), label="The median stay for everyone")
        },
        curves=list(_curves(held, guesses[:, 0], folds, tested)),
        calibration=list(_calibration(held, guesses[:, 0], folds, tested)),
    )


def _expected_by(day: float, held: Stays, folds: Ints, tested: Sequence[FoldModel]) -> Floats:
    """Each stay's expected days, counting none after this one."""
    expected = np.empty(len(held))
    for fold in np.unique(folds):
        model, own = tested[fold].model.restricted_to(day), np.flatnonzero(folds == fold)
        expected[own] = model.days(model.predictors_of(held.columns[own]))[:, 0]
    return expected


def _ranked_fairly(stays: Stays, guesses: Floats, folds: Ints) -> Floats:
    """Holding out long stays lowers that fold's predictions, so pooling can put a weak model below chance.

    Where it would, each expected stay becomes its rank within its fold. Only the C-index reads that column.
    """
    if len(distinct := np.unique(folds)) == 1:
        return guesses
    ranked = guesses.copy()
    for fold in distinct:
        own = folds == fold
        ranked[own, 0] = (mid_ranks(guesses[own, 0]) - 0.5) / own.sum()
    pooled, within = (statistic(stays, days)(np.ones(len(stays)))["c_index"] for days in (guesses, ranked))
    if not within - pooled > _POOLING_GAP:
        return guesses
    notice("The C-index ranks each stay within its fold, as the folds' models differ in their average stay.")
    return ranked


def metrics(stays: Stays, guesses: Floats, seed: int, folds: Ints | None = None) -> Estimates:
    """`guesses` holds each stay's expected, low, median and high days."""
    return measure(lambda rows: statistic(stays.take(rows), guesses[rows]), stays.patients, seed, folds)


def statistic(stays: Stays, guesses: Floats) -> Statistic:
    days, (expected, low, median, high) = stays.days, guesses.T
    concordance = Concordance(days, stays.ended, expected)
    admitted = stays.admissions
    per_stay = {
        "mae_days": np.abs(median - days),
        "coverage": (low <= days) & (days <= high),
        "below_range": days < low,
        "above_range": days > high,
        "range_days": high - low,
        "interval_score": high - low + _MISS * (np.maximum(low - days, 0) + np.maximum(days - high, 0)),
    }
    terms = np.array([np.ones(len(days)), *per_stay.values()]) * stays.shares() * stays.ended.any()

    def figures(weights: Floats) -> dict[str, float]:
        total, *sums = (terms @ weights).tolist()
        means = {name: own / total if total else np.nan for name, own in zip(per_stay, sums, strict=True)}
        return {"c_index": concordance(weights * admitted), **means}

    return figures


def export_found(admissions: ReadAdmissions) -> StayExport:
    export, stated = admissions.export, admissions.study.admissions.export is not None
    return StayExport(kind=export.kind, stated=stated, description=export.description)


def period(admissions: ReadAdmissions, rows: Ints) -> Period | None:
    """When these stays began."""
    if admissions.admitted is None or not admissions.admitted.dtype.is_temporal():
        return None
    return period_of(admissions.admitted.gather(rows).to_numpy(), admissions.stays.patients[rows])


def describe_cohort(
    stays: Stays, chosen: Sequence[str], clustered: bool, spelling: Spelling
) -> DescribedStays:
    """The chosen columns come first in the table of characteristics."""
    patients = count_patients(stays.patients)
    lower, median, upper = stays.quantiles([0.25, 0.5, 0.75]) if patients >= MIN_PATIENTS else [np.nan] * 3
    names = [*chosen, *[name for name in stays.columns.columns if name not in chosen][:_DESCRIBED]]
    columns = [
        spelling.of_column(column)
        for column in stays.columns[names]
        if column.count() and not column.dtype.is_temporal()
    ]
    endings = {"Discharged": stays.discharged, "Died": stays.died, "Censored": ~stays.ended}
    groups = {name: rows for name, rows in endings.items() if not rows.all()}
    return DescribedStays(
        cohort=StayCohort(
            stays=len(stays),
            patients=patients,
            discharged=int(stays.discharged.sum()),
            died=int(stays.died.sum()),
            censored=int((~stays.ended).sum()),
            median_days=median,
            quartile_days=[lower, upper],
            clustered=clustered,
        ),
        characteristics=characteristics({c.name: c.to_numpy() for c in columns}, stays.patients, groups),
    )


def _groups(held: Stays, expected: Floats, parts: int) -> dict[str, Ints]:
    groups = groups_of(expected.round(2), held.patients, parts).items()
    return {
        name: np.flatnonzero(rows)
        for name, rows in groups
        if count_patients(held.patients[rows]) >= MIN_PATIENTS
    }


def _curves(
    held: Stays, expected: Floats, folds: Ints, tested: Sequence[FoldModel]
) -> Iterator[DischargeCurve]:
    horizon, whole_days = min(each.model.horizon for each in tested), not (held.days % 1).any()
    step = np.ceil(horizon / (_CURVE_POINTS - 1)) if whole_days else horizon / (_CURVE_POINTS - 1)
    grid = np.unique(np.minimum(step * np.arange(_CURVE_POINTS), horizon))
    admitted = held.admissions + _TRACE
    for name, rows in _groups(held, expected, 3).items():
        # A curve ends where it would begin to show single stays.
        days = grid[grid <= np.sort(held.days[rows])[-MIN_PATIENTS]]
        sample, predicted = rows[:: 1 + len(rows) // _CURVE_ROWS], np.zeros(len(days))
        for fold in np.unique(folds[sample]):
            model, own = tested[fold].model, sample[folds[sample] == fold]
            total = admitted[own] @ model.still_in(model.predictors_of(held.columns[own]))
            predicted += np.append(admitted[own].sum(), total)[
                np.searchsorted(model.times, days, side="right")
            ]
        yield DischargeCurve(
            group=f"Expected days: {name}",
            stays=len(rows),
            days=days.round(3).tolist(),
            predicted=(predicted / admitted[sample].sum()).round(4).tolist(),
            observed=held.take(rows).still_in().at(days).round(4).tolist(),
        )


def _calibration(
    held: Stays, expected: Floats, folds: Ints, tested: Sequence[FoldModel]
) -> Iterator[DaysCalibration]:
    """Neither side counts days that a group was not followed for, nor those that a model extrapolates."""
    horizons, bare = [each.model.horizon for each in tested], held.select([])
    extrapolates = any(each.model.overrun for each in tested)
    horizon = min(horizons) if extrapolates else float(np.mean(horizons))
    for rows in _groups(held, expected, int(np.clip(len(held) // 30, 2, 10))).values():
        own, predicted = bare.take(rows), expected[rows]
        until = followed_until(own, horizon)
        until = float(np.floor(until)) if 1 <= until < horizon else horizon
        if is_cut := extrapolates or until < horizon:
            predicted = _expected_by(until, held.take(rows), folds[rows], tested)
        yield DaysCalibration(
            stays=len(rows),
            predicted_days=float(np.average(predicted, weights=own.admissions + _TRACE)),
            observed_days=own.still_in().area(until),
            until_day=until if is_cut else None,
        )
