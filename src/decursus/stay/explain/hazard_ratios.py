"""Hazard ratios of discharge alive, from an ordinary Cox fit of the chosen columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from decursus.cox.fit import fit_cox
from decursus.cox.wald import wald_table
from decursus.encoding.cells import CYCLES, as_numbers
from decursus.encoding.encoding import Encoding
from decursus.encoding.levels import Levels
from decursus.encoding.numbers import Line
from decursus.encoding.pairs import Pair
from decursus.encoding.parts import Part
from decursus.encoding.rounding import rounded_down
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.results import Estimate
from decursus.notices import notice
from decursus.results.direction import direction_of, largest_moves
from decursus.stay.data.spelling import AS_COMPARED, Spelling
from decursus.stay.data.stays import Stays
from decursus.stay.explain.effects import grid_of
from decursus.stay.explain.results import DaysBetween, HazardRatio, HazardRatios, ProportionalHazards
from decursus.stay.explain.what_if import MeanStay, WhatIf
from decursus.stay.hazards.timeline import on_grid, risk_sets

_EVENTS_PER_TERM, _FEWEST_EVENTS = 5, 30
_MOST_TIMES = 10_000
_FLAT_BESIDE_LARGEST = 0.5  # the slope at the median, as a share of that of the largest move
Fields = dict[str, Any]  # of a `HazardRatio`
_NO_DAYS: Fields = {"days": None}


class Term(NamedTuple):
    column: str
    label: str
    step: float = 1.0  # of its value, that its ratio is quoted for


def hazard_ratios(
    what_if: WhatIf, training: Stays, held_out: Stays | None = None, spelling: Spelling = AS_COMPARED
) -> HazardRatios:
    """Held-out stays played no part in choosing the columns, so their intervals are honest.

    The refit has straight lines and no shrinkage, so each ratio is an average over the stay and over the
    column's range. `days` comes from the model that predicts.
    """
    model = what_if.model
    encoding = Encoding.fit(training.select(model.columns).columns, patients=training.patients)
    encoding = encoding.select(name for name in model.columns if name in encoding.kinds)
    products = [pair for pair in model.encoding.pairs if not pair.cells]
    encoding = encoding.with_pairs(pair for pair in products if set(pair.columns) <= set(encoding.kinds))
    needed = _EVENTS_PER_TERM * (sum(len(part.labels) for part in encoding.parts) + len(encoding.pairs))
    if held_out is not None and held_out.discharged.sum() < max(needed, _FEWEST_EVENTS):
        notice("Too few stays were held out to fit hazard ratios on, so those come from the training stays.")
        held_out = None
    stays = on_grid(training if held_out is None else held_out, _MOST_TIMES)
    design = encoding.design(stays.columns)
    fit = fit_cox(design, risk_sets(stays, stays.discharged), tolerance=1e-10)
    patients = np.unique(stays.patients, return_inverse=True)[1]
    variance = fit.robust_variance(patients) if patients.max() + 1 < len(stays) else fit.variance

    terms = [term for part in encoding.parts for term in _terms(part, stays, spelling)]
    terms += map(_product, encoding.pairs)
    known = fit.estimable & ~fit.infinite
    steps = np.array(
        [term.step if term and usable else np.nan for term, usable in zip(terms, known, strict=True)]
    )
    table = wald_table(
        [""] * len(terms), fit.coefficients * steps, np.sqrt(np.abs(np.diag(variance))) * steps
    )
    days = [change for part in encoding.parts for change in _days(what_if, part, training)]
    days += [_NO_DAYS] * len(encoding.pairs)
    ratios = table.select("hazard_ratio", "low", "high", "p").to_dicts()
    figures = [ratio | own for ratio, own in zip(ratios, days, strict=True)]
    if infinite := {term.column for term, rising in zip(terms, fit.infinite, strict=True) if term and rising}:
        names = ", ".join(f"`{name}`" for name in sorted(infinite))
        notice(
            f"A hazard ratio of {names} may be infinite, or zero, and is left empty. Predictions are finite."
        )
    spans = design.spans()
    groups = [np.concatenate([spans[block] for block in blocks]) for blocks in encoding.groups().values()]
    tests = zip(encoding.columns, fit.proportional_hazards(groups), strict=True)
    return HazardRatios(
        hazard_ratios=[
            HazardRatio(column=term.column, term=term.label, **figure)
            for term, figure in zip(terms, figures, strict=True)
            if term
        ],
        hazard_ratio_source="training" if held_out is None else "held_out",
        proportional_hazards=[
            ProportionalHazards(column=name, chisq=chisq, df=df, p=p) for name, (chisq, df, p) in tests if df
        ],
    )


def _terms(part: Part, stays: Stays, spelling: Spelling) -> Iterator[Term | None]:
    """None stands for a level with too few patients to name."""
    if isinstance(part, Line):
        yield Term(part.column, part.label, part.unit / part.scale)
    elif isinstance(part, Levels):
        codes = part.block(stays.columns[part.column]).codes
        named = [
            count_patients(stays.patients[codes == code]) >= MIN_PATIENTS for code in range(len(part.levels))
        ]
        if stays.columns[part.column].dtype == pl.String:
            part = replace(part, levels=spelling.of_levels(part.column, part.levels))
        for code, label in enumerate(part.labels, start=1):
            yield Term(part.column, label) if named[0] and named[code] else None


def _product(pair: Pair) -> Term:
    first, second = pair.columns
    return Term(first, f"{first} x {second}, per SD of each")


def _days(what_if: WhatIf, part: Part, training: Stays) -> list[Fields]:
    """For each of a part's terms, what it adds to the mean stay."""
    own, column = what_if.rows[part.column], training.columns[part.column]
    if isinstance(part, Line) and own.dtype.is_numeric():
        return [_days_of_number(what_if, part, training)]
    if isinstance(part, Levels) and part.aspect not in CYCLES:
        # A level may pool several values. Those of the stays that have it are dealt out in turn.
        codes = part.block(column).codes
        members = [np.flatnonzero(codes == code) for code in range(len(part.levels))]
        if all(map(len, members)):
            copies = [column.gather(rows[np.arange(len(own)) * len(rows) // len(own)]) for rows in members]
            reference, *others = what_if.with_each(copies)
            return [_as_days(what_if.change(reference, other)) for other in others]
    return [_NO_DAYS] * len(part.labels)  # a date's year, month and weekday cannot be moved one at a time


def _days_of_number(what_if: WhatIf, line: Line, training: Stays) -> Fields:
    """Each figure is between two stated values, since on a curve it depends on where the step is taken."""

    def mean_stays(values: Sequence[float]) -> list[MeanStay]:
        return what_if.with_each(
            [pl.Series(line.column, np.full(what_if.rows.height, one)) for one in values]
        )

    def between(start: float, end: float) -> DaysBetween:
        return DaysBetween.extending(what_if.change(*mean_stays([start, end])), start=start, end=end)

    column = training.columns[line.column]
    grid = as_numbers(grid_of(column, training)[0]).tolist()
    curve = np.array([one.days for one in mean_stays(grid)] if len(grid) > 2 else [0.0])
    if (direction := direction_of(curve)) == "both":
        moves = [between(grid[start], grid[end]) for start, end in sorted(largest_moves(curve))]
        return _NO_DAYS | {"turns": True, "days_between": moves}
    # The step stays within the column's range, so that a 0/1 column goes from 0 to 1.
    start = rounded_down(float(np.nanmedian(as_numbers(column))), line.unit)
    start = max(min(start, line.high - line.unit), line.low)
    step = between(float(f"{start:.10g}"), float(f"{start + line.unit:.10g}"))
    if direction:
        first, last = largest_moves(curve)[direction == "lowers"]
        slope = (curve[last] - curve[first]) / (grid[last] - grid[first])
        # As with a birth weight that matters only below 2,500: the median is on the flat part.
        if (step.value or 0) / line.unit / slope < _FLAT_BESIDE_LARGEST:
            return _NO_DAYS | {"bends": True, "days_between": [between(grid[first], grid[last])]}
    return _as_days(step) | {"days_between": [step]}


def _as_days(change: Estimate) -> Fields:
    return {"days": change.value, "days_low": change.low, "days_high": change.high}
