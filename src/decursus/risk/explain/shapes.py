"""Which way each leading input moves a prediction, and by how much across its range."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.inputs import shown_levels
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, shared_range
from decursus.results.direction import direction_of
from decursus.results.reasons import written
from decursus.risk.card import cutoffs_of
from decursus.risk.explain.other_values import with_values
from decursus.risk.explain.results import Shape, ShapePoint
from decursus.risk.explain.withholding import Change, Moments
from decursus.running.jobs import Runner

_QUANTILES = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
_SUBJECTS = 50  # for each input. Each is compared with itself, so few are enough.
_MOST_LEVELS = 8


class Setting(NamedTuple):
    """One value to give an input."""

    label: str
    number: float | None
    by_place: Mapping[int, float]  # what each of the input's series, or its column, becomes. NaN is absent.


class Trial(NamedTuple):
    settings: list[Setting]
    usual: int  # the place of the setting that the others are compared with
    is_ordered: bool = True


def find_shapes(
    cohort: Cohort, pieces: Sequence[Moments], places: Sequence[int], runner: Runner
) -> dict[int, Shape]:
    """By place, among the variables and then the baseline columns. Few patients give no shape."""
    cutoffs = {one for piece in pieces for one in cutoffs_of(piece.model, cohort)}
    trials = {
        place: trial
        for place in places
        if (trial := _trial(cohort, place, sorted(cutoff for at, cutoff in cutoffs if at == place)))
    }
    patients = np.concatenate([piece.cohort.patients for piece in pieces])
    ends = np.cumsum([len(piece.cohort.ids) for piece in pieces])[:-1]
    asked = {}
    for place in trials:
        having = np.flatnonzero(np.concatenate([_has(piece.cohort, place) for piece in pieces]))
        having = having[:: ceil(len(having) / _SUBJECTS) or 1]
        if count_patients(patients[having]) >= MIN_PATIENTS:
            asked[place] = np.split(np.isin(np.arange(len(patients)), having), ends)
    jobs = [
        (piece, [(trials[place], flags[n]) for place, flags in asked.items()])
        for n, piece in enumerate(pieces)
    ]
    totals = iter(np.sum(runner.map(_total_shifts, jobs, "Changing values"), axis=0))
    return {
        place: _shape(
            trials[place], np.array([next(totals) for _ in trials[place].settings]) / np.hstack(flags).sum()
        )
        for place, flags in asked.items()
    }


def _shape(trial: Trial, log_odds: Floats) -> Shape:
    ratios = np.exp(log_odds - log_odds[trial.usual])
    return Shape(
        direction=direction_of(log_odds) if trial.is_ordered else "levels",
        shape=[
            ShapePoint(label=setting.label, value=setting.number, ratio=ratio)
            for setting, ratio in zip(trial.settings, ratios, strict=True)
        ],
    )


def _trial(cohort: Cohort, place: int, cutoffs: Sequence[float]) -> Trial | None:
    width = len(cohort.variables)
    if place >= width:
        values, patients = cohort.baseline[:, place - width], cohort.patients
        if levels := shown_levels(cohort, place - width):
            return _of_levels(place, levels, values, patients)
        return _of_numbers(place, values, patients, cutoffs)
    series = cohort.vocabulary.series[place] if cohort.vocabulary else None
    if series and series.kind in ("occurrence", "result"):
        settings = [Setting("not recorded", None, {place: np.nan}), Setting("recorded", None, {place: 1})]
        return Trial(settings, 0)
    if series and series.kind == "indicator":
        return _of_state(cohort, place)
    return _of_numbers(place, *_latest_and_extremes(cohort, place), cutoffs)


def _latest_and_extremes(cohort: Cohort, variable: int) -> tuple[Floats, Ints]:
    """Three values of each subject who has the variable, with their patients. Models read all three."""
    subjects = np.flatnonzero(_has(cohort, variable))
    own = cohort.with_series(subjects * len(cohort.variables) + variable)
    extremes = [one.reduceat(own.values, own.offsets[:-1]) for one in (np.minimum, np.maximum)]
    values = np.concatenate([own.values[own.offsets[1:] - 1], *extremes], dtype=np.float64)
    return values, np.tile(cohort.patients[subjects], 3)


def _of_numbers(place: int, values: Floats, patients: Ints, cutoffs: Sequence[float]) -> Trial | None:
    low, high = shared_range(values, patients)
    if low >= high:
        return None
    grid = np.nanquantile(values, _QUANTILES, method="nearest").clip(low, high)
    median = grid[len(grid) // 2]
    if len(grid := np.unique(grid)) == 1:  # such as a rare flag
        grid = np.unique([low, median, high])
    for cutoff in cutoffs:  # a step shows only with a value on each side of it
        for side in (np.less, np.greater_equal):
            beyond = values[side(values.astype(np.float32), np.float32(cutoff))]
            if len(beyond) and not np.isin(grid, beyond).any():
                grid = np.union1d(grid, np.quantile(beyond, 0.5, method="nearest").clip(low, high))
    labels = list(dict.fromkeys(written(float(f"{one:.4g}")) for one in grid))
    settings = [Setting(label, float(label), {place: float(label)}) for label in labels]
    return Trial(settings, int(np.abs(np.array(labels, float) - median).argmin()))


def _of_levels(place: int, levels: Sequence[str], codes: Floats, patients: Ints) -> Trial | None:
    sizes = [count_patients(patients[codes == code]) for code in range(len(levels))]
    common = [
        code for code in np.argsort(sizes, kind="stable")[::-1][:_MOST_LEVELS] if sizes[code] >= MIN_PATIENTS
    ]
    settings = [Setting(levels[code], None, {place: float(code)}) for code in common]
    return Trial(settings, 0, is_ordered=False) if len(settings) > 1 else None


def _of_state(cohort: Cohort, place: int) -> Trial:
    """One result of a variable in words, against the commonest of its others."""
    assert cohort.vocabulary is not None
    series, trained = cohort.vocabulary.series, cohort.vocabulary.distributions
    states = [at for at, one in enumerate(series) if (one.key, one.kind) == (series[place].key, "indicator")]
    other = max(
        (at for at in states if at != place), key=lambda at: sum(trained[at].quantiles or ()), default=None
    )
    instead = series[place].opposite if other is None else series[other].text
    return Trial(
        [
            Setting(label or "another result", None, {at: float(at == on) for at in states})
            for label, on in ((instead, other), (series[place].text, place))
        ],
        0,
    )


def _has(cohort: Cohort, place: int) -> Flags:
    if (column := place - len(cohort.variables)) >= 0:
        return ~np.isnan(cohort.baseline[:, column])
    return np.diff(cohort.offsets)[place :: len(cohort.variables)] > 0


def _total_shifts(moments: Moments, asked: list[tuple[Trial, Flags]]) -> Floats:
    """For each setting of each trial, the sum of the changes in its subjects' log odds."""

    def changes() -> Iterator[Change]:
        for trial, flags in asked:
            own = moments.cohort.take(subjects := np.flatnonzero(flags))
            yield from ((subjects, _given(own, setting)) for setting in trial.settings)

    return (moments.logits_after(changes()) - moments.logits).sum(axis=1)


def _given(cohort: Cohort, setting: Setting) -> Cohort:
    """Every record of a variable gets the value, and keeps its time."""
    values, baseline, width = cohort.values.copy(), cohort.baseline.copy(), len(cohort.variables)
    for place, value in setting.by_place.items():
        if place < width:
            values[cohort.series_of_records() % width == place] = value
        else:
            baseline[:, place - width] = value
    return replace(with_values(cohort, values), baseline=baseline).withhold(np.isnan(values))
