"""Hazard ratios of discharge alive, from an ordinary Cox fit of the chosen columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.cox.design import Design
from decursus.cox.fit import fit_cox
from decursus.cox.wald import wald_table
from decursus.encoding.encoding import Encoding
from decursus.encoding.levels import Levels
from decursus.encoding.numbers import Line
from decursus.encoding.pairs import Pair
from decursus.encoding.parts import Part
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.notices import notice
from decursus.stay.data.spelling import AS_COMPARED, Spelling
from decursus.stay.data.stays import Stays
from decursus.stay.explain.results import HazardRatio, HazardRatios, ProportionalHazards
from decursus.stay.hazards.linear import with_deaths
from decursus.stay.hazards.model import StayModel
from decursus.stay.hazards.timeline import on_grid, risk_sets

_EVENTS_PER_TERM, _FEWEST_EVENTS = 5, 30
_MOST_TIMES = 10_000
_AVERAGED = 500  # about how many stays each mean is taken over
Term = tuple[dict[str, Any], float] | None  # its description and the step of its value that is quoted


def hazard_ratios(
    model: StayModel, training: Stays, held_out: Stays | None = None, spelling: Spelling = AS_COMPARED
) -> HazardRatios:
    """Held-out stays played no part in choosing the columns, so their intervals are honest.

    The refit has straight lines and no shrinkage, so each ratio is an average over the stay and over the
    column's range. `days` comes from the same refit, with death as the competing cause.
    """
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
        [term[1] if term and usable else np.nan for term, usable in zip(terms, known, strict=True)]
    )
    table = wald_table(
        [""] * len(terms), fit.coefficients * steps, np.sqrt(np.abs(np.diag(variance))) * steps
    )
    refit = replace(with_deaths(encoding, design, on_grid(stays), fit.coefficients), horizon=model.horizon)
    days = pl.Series("days", _days(refit, design, steps))
    figures = table.select("hazard_ratio", "low", "high", "p", days).to_dicts()
    if infinite := {
        term[0]["column"] for term, rising in zip(terms, fit.infinite, strict=True) if term and rising
    }:
        names = ", ".join(f"`{name}`" for name in sorted(infinite))
        notice(
            f"A hazard ratio of {names} may be infinite, or zero, and is left empty. Predictions are finite."
        )
    spans = design.spans()
    groups = [np.concatenate([spans[block] for block in blocks]) for blocks in encoding.groups().values()]
    tests = zip(encoding.columns, fit.proportional_hazards(groups), strict=True)
    return HazardRatios(
        hazard_ratios=[
            HazardRatio(**term[0], **figure) for term, figure in zip(terms, figures, strict=True) if term
        ],
        hazard_ratio_source="training" if held_out is None else "held_out",
        proportional_hazards=[
            ProportionalHazards(column=name, chisq=chisq, df=df, p=p) for name, (chisq, df, p) in tests if df
        ],
    )


def _terms(part: Part, stays: Stays, spelling: Spelling) -> Iterator[Term]:
    """None stands for a level with too few patients to name."""
    if isinstance(part, Line):
        yield {"column": part.column, "term": part.label}, part.unit / part.scale
    elif isinstance(part, Levels):
        codes = part.block(stays.columns[part.column]).codes
        named = [
            count_patients(stays.patients[codes == code]) >= MIN_PATIENTS for code in range(len(part.levels))
        ]
        if stays.columns[part.column].dtype == pl.String:
            part = replace(part, levels=spelling.of_levels(part.column, part.levels))
        for code, label in enumerate(part.labels, start=1):
            yield ({"column": part.column, "term": label}, 1.0) if named[0] and named[code] else None


def _product(pair: Pair) -> Term:
    first, second = pair.columns
    return {"column": first, "term": f"{first} x {second}, per SD of each"}, 1.0


def _days(refit: StayModel, design: Design, steps: Floats) -> Floats:
    """For each term, what its step adds to the mean stay: that of a level is taken over its own stays."""
    predictors, days = refit.predictors(design), np.full(design.width, np.nan)
    for (first, numbers, line, _), span in zip(design.layout, design.spans(), strict=True):
        for code, term in enumerate(span, start=1):
            if np.isnan(steps[term]):
                continue
            rows = np.arange(design.rows) if numbers else np.flatnonzero(design.codes[line] == code)
            rows = rows[:: max(1, len(rows) // _AVERAGED)]
            back = np.ones(len(rows))
            if numbers:  # the step stays within the column's range, so that a 0/1 column goes from 0 to 1
                values = design.values[first]
                back = np.maximum(values[rows] - max(values.min(), values.max() - steps[term]), 0)
            before = predictors[rows] - np.outer(back, refit.coefficients[:, term])
            after = before + steps[term] * refit.coefficients[:, term]
            days[term] = (refit.days(after) - refit.days(before))[:, 0].mean()
    return days
