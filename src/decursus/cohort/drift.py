"""How a cohort's inputs are distributed, and what to say when new data departs from them."""

from collections import Counter

import numpy as np
import polars as pl

from decursus.arrays import Flags
from decursus.cohort.cohort import Cohort
from decursus.cohort.reading.codes import NO_VALUE, Code, Codes
from decursus.cohort.reading.records import Spool
from decursus.cohort.vocabulary import BaselineColumn, Series, Vocabulary
from decursus.columns.drift import (
    Distribution,
    Drift,
    check_scales,
    distribution_of,
    quantiles_by_group,
    tell_of_missed,
)
from decursus.errors import InputError, did_you_mean
from decursus.notices import notice, warn
from decursus.tables.text import listed, shown

_SAMPLED_RECORDS = 2_000  # of each variable


def distributions_of(
    cohort: Cohort, among: Flags, trained: tuple[Distribution, ...] = ()
) -> tuple[Distribution, ...]:
    """One for each variable and then each baseline column, among these subjects."""
    subjects, width = int(among.sum()), len(cohort.variables)
    lengths = np.diff(cohort.offsets).reshape(len(among), width) * among[:, None]
    if lengths.sum() <= _SAMPLED_RECORDS and among.all():
        values, variables = cohort.values, cohort.series_of_records() % max(width, 1)
    else:
        # Evenly spaced among each variable's records, as if they were laid end to end.
        totals = lengths.sum(0)
        taken = np.minimum(totals, _SAMPLED_RECORDS)
        variables = np.repeat(np.arange(width), taken)
        steps = np.arange(taken.sum()) - (np.cumsum(taken) - taken)[variables]
        places = (np.cumsum(totals) - totals)[variables] + steps * totals[variables] // taken[variables]
        ends = np.cumsum(lengths.T)
        series = np.searchsorted(ends, places, side="right")
        values = cohort.values[
            cohort.offsets[series % len(among) * width + variables + 1] - (ends[series] - places)
        ]
    quantiles = quantiles_by_group(values, variables, width)
    with_value = np.count_nonzero(lengths, axis=0).tolist()
    found = [Distribution(subjects, count, row) for count, row in zip(with_value, quantiles, strict=True)]
    for numbers, levels in zip(cohort.baseline[among].T, cohort.baseline_levels, strict=True):
        column = pl.Series(numbers, nan_to_null=True)
        if levels is not None:
            column = pl.Series(levels, dtype=pl.String).gather(column.cast(pl.Int64))
        found.append(distribution_of(column, trained[len(found)] if trained else None))
    return tuple(found)


def tell_of_constants(cohort: Cohort, vocabulary: Vocabulary) -> None:
    filled = np.flatnonzero(np.diff(cohort.offsets))
    if not len(filled):
        return
    low, high = np.full((2, len(cohort.variables)), [[np.inf], [-np.inf]], np.float32)
    np.minimum.at(low, filled % len(low), np.minimum.reduceat(cohort.values, cohort.offsets[filled]))
    np.maximum.at(high, filled % len(low), np.maximum.reduceat(cohort.values, cohort.offsets[filled]))
    same = zip(vocabulary.series, low == high, strict=True)
    if names := [
        series.name for series, constant in same if constant and series.kind in ("number", "indicator")
    ]:
        notice(f"These are constant, so only when they are recorded can matter: {listed(names)}.")


def recorded_variables(records: Spool, codes: Codes) -> dict[Code, int]:
    """How many records of each kind there are, at any time."""
    counts = np.zeros(len(codes), np.int64)
    for piece in records.pieces:
        counts += np.bincount(piece.codes, minlength=len(codes))
    return {code: int(counts[number]) for code, number in codes.numbers.items() if counts[number]}


def tell_of_unknown_results(vocabulary: Vocabulary, codes: Codes, recorded: dict[Code, int]) -> None:
    """For the variables in which a model expects numbers, or one of a few results."""
    expected: dict[str, set[str | None]] = {}
    for series in vocabulary.series:
        expected.setdefault(series.key, set()).update({series.text, series.opposite or series.text})
    open_ended = {series.key for series in vocabulary.series if series.kind in ("occurrence", "result")}
    totals, unknown = Counter[str](), Counter[str]()
    for (key, text), count in recorded.items():
        if key in expected and key not in open_ended and text != NO_VALUE:
            totals[key] += count
            unknown[key] += count * (text not in expected[key])
    for key, count in sorted((+unknown).items()):
        known = " or ".join(sorted(shown(text) if text else "numbers" for text in expected[key]))
        (warn if count * 10 > totals[key] else notice)(
            f"{count:,} of {totals[key]:,} results for {shown(codes.names[key])} are not {known}, "
            "so the model cannot read them."
        )


def tell_of_drift(
    vocabulary: Vocabulary, now: tuple[Distribution, ...], codes: Codes, recorded: dict[Code, int]
) -> None:
    """Stops where so much is absent that the risks would mean nothing."""
    modelled = {series.key: series.name.removesuffix(f" = {series.text}") for series in vocabulary.series}
    unknown = sorted(
        codes.names[key] for key in codes.names.keys() - modelled.keys() - set(vocabulary.passed_over)
    )
    inputs: list[Series | BaselineColumn] = [*vocabulary.series, *vocabulary.baseline]
    names = [one.name for one in inputs]
    drifts = [Drift(*one) for one in zip(names, vocabulary.distributions, now, strict=True)]
    unnamed = [key for key in modelled if key not in codes.names]
    # A wide table should have every column. In a long one, a few patients may simply lack a test.
    all_wide = bool(codes.names) and codes.columns == codes.names.keys()
    absent = {series.key for series, drift in zip(vocabulary.series, drifts, strict=False) if drift.is_missed}
    absent -= {series.key for series, found in zip(vocabulary.series, now, strict=False) if found.with_value}
    looks_renamed = len(unknown) > len(modelled) - len(unnamed)
    many = bool(now) and now[0].subjects >= 5
    with_values = {code.key for code in recorded if code.text != NO_VALUE}
    with_values |= {one.key for one in vocabulary.series if one.kind == "occurrence"} & codes.names.keys()
    lacking = [
        key
        for key in modelled
        if (key in unnamed and (all_wide or looks_renamed))
        or (many and key in absent and key not in with_values)
    ]
    if len(lacking) * 2 > len(modelled):
        others = f" They have {listed(unknown)}, which the model does not know." if unknown else ""
        raise InputError(
            f"The measurements lack {len(lacking)} of the model's {len(modelled)} variables: "
            f"{listed([modelled[key] for key in lacking])}.{others} Name them as in the data that was fitted."
        )
    if unknown:
        # Many unknown names in a long table may be patients' free text, which a report must not hold.
        which = listed(unknown) if len(unknown) <= 20 or all_wide else f"{len(unknown):,} variables"
        notice(f"The model does not know {which}, and leaves them out.")
    missed = [modelled[key] for key in modelled if key in absent or key in lacking]
    missed += [drift.name for drift in drifts[len(vocabulary.series) :] if drift.is_missed]
    tell_of_missed(missed, did_you_mean(unknown[0], missed) if len(unknown) == 1 else "")
    tell_of_unknown_results(vocabulary, codes, recorded)
    check_scales(drift for drift, one in zip(drifts, inputs, strict=True) if one.kind == "number")
