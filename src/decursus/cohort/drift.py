"""How a cohort's inputs are distributed, and what to say when new data departs from them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.choosing.coverage import coverage
from decursus.cohort.cohort import Cohort
from decursus.cohort.reading.codes import BLANK, Code, Codes
from decursus.cohort.reading.sources import Sources
from decursus.cohort.vocabulary import Vocabulary
from decursus.columns.drift import (
    Distribution,
    Drift,
    check_coding,
    check_scales,
    how_to_accept,
    is_accepted,
    new_distribution,
    quantiles_by_group,
    shareable_quantiles,
    tell_of_missed,
    trained_distribution,
)
from decursus.columns.scale import MANY, Quantiles
from decursus.errors import InputError, did_you_mean
from decursus.evaluation.privacy import MIN_PATIENTS, POOLED
from decursus.notices import notice, notice_or_warn
from decursus.tables.text import fold_name, listed, shown

_SAMPLED_RECORDS = 2_000  # of each variable


def trained_distributions(cohort: Cohort, among: Flags) -> tuple[Distribution, ...]:
    """One for each variable and then each baseline column, among these subjects."""
    values, variables, subjects = _sampled_records(cohort, among)
    spans = pairwise(np.searchsorted(variables, np.arange(len(cohort.variables) + 1)))
    quantiles = [shareable_quantiles(values[a:b], cohort.patients[subjects[a:b]]) for a, b in spans]
    baseline = (trained_distribution(column, cohort.patients[among]) for column in _baseline(cohort, among))
    return *_of_variables(cohort, among, quantiles), *baseline


def new_distributions(
    cohort: Cohort, among: Flags, trained: Sequence[Distribution]
) -> tuple[Distribution, ...]:
    """The same in new data."""
    values, variables, _ = _sampled_records(cohort, among)
    width = len(cohort.variables)
    baseline = map(new_distribution, _baseline(cohort, among), trained[width:])
    return *_of_variables(cohort, among, quantiles_by_group(values, variables, width)), *baseline


def _lengths(cohort: Cohort, among: Flags) -> Ints:
    """[subject, variable]: the number of records, or 0 for the other subjects."""
    return np.diff(cohort.offsets).reshape(len(among), len(cohort.variables)) * among[:, None]


def _sampled_records(cohort: Cohort, among: Flags) -> tuple[Floats, Ints, Ints]:
    """Values, variables and subjects. They are evenly spaced in each variable's records, laid end to end."""
    lengths, width = _lengths(cohort, among), len(cohort.variables)
    totals = lengths.sum(0)
    taken = np.minimum(totals, _SAMPLED_RECORDS)
    variables = np.repeat(np.arange(width), taken)
    steps = np.arange(taken.sum()) - (np.cumsum(taken) - taken)[variables]
    places = (np.cumsum(totals) - totals)[variables] + steps * totals[variables] // taken[variables]
    ends = np.cumsum(lengths.T)
    series = np.searchsorted(ends, places, side="right")
    subjects = series % len(among)
    values = cohort.values[cohort.offsets[subjects * width + variables + 1] - (ends[series] - places)]
    return values, variables, subjects


def _of_variables(cohort: Cohort, among: Flags, quantiles: list[Quantiles | None]) -> list[Distribution]:
    with_value = np.count_nonzero(_lengths(cohort, among), axis=0).tolist()
    return [Distribution(int(among.sum()), *one) for one in zip(with_value, quantiles, strict=True)]


def _baseline(cohort: Cohort, among: Flags) -> Iterator[pl.Series]:
    for numbers, levels in zip(cohort.baseline[among].T, cohort.baseline_levels, strict=True):
        column = pl.Series(numbers, nan_to_null=True)
        yield column if levels is None else pl.Series(levels, dtype=pl.String).gather(column.cast(pl.Int64))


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


class Recorded(NamedTuple):
    """What new data holds at any time, whether or not the model reads it."""

    counts: dict[Code, int]
    unknown: list[str]  # names of the variables that the model never met
    common: list[str]  # those of them that are columns, or that enough patients have for a report to name


def recorded_variables(sources: Sources, vocabulary: Vocabulary) -> Recorded:
    codes = sources.codes
    counts = np.zeros(len(codes), np.int64)
    for piece in sources.records.pieces:
        counts += np.bincount(piece.codes, minlength=len(codes))
    unknown = codes.names.keys() - {series.key for series in vocabulary.series} - {*vocabulary.passed_over}
    common = unknown & codes.columns
    if unknown - common and len(sources.ids) >= MIN_PATIENTS:
        covered = coverage(sources.records, codes, sources.patients, np.full(len(sources.ids), np.inf))
        common |= {key for key in unknown if covered.patients_by_variable.get(key, 0) >= MIN_PATIENTS}
    return Recorded(
        {code: int(counts[number]) for code, number in codes.numbers.items() if counts[number]},
        *(sorted(codes.names[key] for key in keys) for keys in (unknown, common)),
    )


def check_results(
    vocabulary: Vocabulary, codes: Codes, recorded: dict[Code, int], accepted: Sequence[str]
) -> None:
    """For the variables in which a model expects numbers, or one of a few results."""
    expected: dict[str, set[str | None]] = {}
    for series in vocabulary.series:
        expected.setdefault(series.key, set()).update({series.text, series.opposite or series.text})
    open_ended = {series.key for series in vocabulary.series if series.kind in ("occurrence", "result")}
    had_others = {series.key for series in vocabulary.series if series.text and not series.opposite}
    totals, unknown = Counter[str](), Counter[str]()
    for (key, text), count in recorded.items():
        if key in expected and key not in open_ended and text != BLANK:
            totals[key] += count
            unknown[key] += count * (text not in expected[key])
    for key, count in sorted((+unknown).items()):
        known = " or ".join(sorted(shown(text) if text else "numbers" for text in expected[key]))
        name = codes.names[key]
        text = f"{count:,} of {totals[key]:,} results for {shown(name)} are not {known}"
        # Where training had other texts too, only the lack of every known one shows another coding.
        is_recoded = count >= (totals[key] if key in had_others else 0.8 * totals[key])
        if (
            is_recoded
            and count >= (5 * MANY if key in had_others else MANY)
            and not is_accepted(name, accepted)
        ):
            raise InputError(f"{text}. Write them as in the training data. {how_to_accept(name)}")
        notice_or_warn(f"{text}, so the model cannot read them.", count, totals[key])


def _check_codings(sources: Sources, vocabulary: Vocabulary) -> None:
    columns = {fold_name(one.origin.name): one.values for one in sources.columns("baseline")}
    trained = vocabulary.distributions[len(vocabulary.series) :]
    for one, then in zip(vocabulary.baseline, trained, strict=True):
        if one.levels:
            column, levels = columns[fold_name(one.name)].alias(one.name), {*one.levels} - {POOLED}
            check_coding(column, then, levels, sources.study.accept_shift, partial(_subject, sources))


def _subject(sources: Sources, subject: int) -> str:
    return f"id {shown(sources.ids[subject])}"


def _subject_at_median(sources: Sources, cohort: Cohort, drift: Drift) -> str:
    if drift.name in cohort.baseline_names:
        subjects = np.arange(len(cohort.ids))
        values = cohort.baseline[:, cohort.baseline_names.index(drift.name)]
    else:
        subjects, variables = np.divmod(cohort.series_of_records(), len(cohort.variables))
        values = np.where(variables == cohort.variables.index(drift.name), cohort.values, np.nan)
    return _subject(sources, subjects[np.nanargmin(np.abs(values - (drift.now.median or 0)))])


def check_drift(
    vocabulary: Vocabulary,
    cohort: Cohort,
    now: tuple[Distribution, ...],
    sources: Sources,
    recorded: Recorded,
    reported: bool,
) -> None:
    """Stops where so much is absent, or an input is so changed, that the risks would mean nothing.

    Where the notices are `reported`, they leave out rare names, which may be a patient's free text.
    """
    modelled = {series.key: series.name.removesuffix(f" = {series.text}") for series in vocabulary.series}
    pairs = zip(vocabulary.inputs, vocabulary.distributions, now, strict=True)
    drifts = [Drift(one.name, then, found) for one, then, found in pairs]
    measured = list(zip(vocabulary.series, drifts, strict=False))
    absent = {series.key for series, drift in measured if drift.is_missed}
    absent -= {series.key for series, drift in measured if drift.now.with_value}
    lacking = _lacking(vocabulary, sources.codes, recorded, absent if now[0].subjects >= 5 else set())
    unknown = recorded.unknown
    if len(lacking) * 2 > len(modelled):
        others = f" They have {listed(unknown)}, which the model does not know." if unknown else ""
        raise InputError(
            f"The measurements lack {len(lacking)} of the model's {len(modelled)} variables: "
            f"{listed([name for key, name in modelled.items() if key in lacking])}.{others} Name them as in "
            "the data that was fitted."
        )
    amounts = (drift for drift, one in zip(drifts, vocabulary.inputs, strict=True) if one.kind == "number")
    check_scales(amounts, sources.study.accept_shift, partial(_subject_at_median, sources, cohort))
    check_results(vocabulary, sources.codes, recorded.counts, sources.study.accept_shift)
    _check_codings(sources, vocabulary)
    if unknown:
        named = recorded.common if reported else unknown
        which = [listed(named)] if named else []
        if rare := len(unknown) - len(named):
            which.append(f"{rare:,} rare {'variable' if rare == 1 else 'variables'}")
        notice(f"The model does not know {' and '.join(which)}, and leaves them out.")
    missed = [name for key, name in modelled.items() if key in absent | lacking]
    missed += [drift.name for drift in drifts[len(measured) :] if drift.is_missed]
    tell_of_missed(missed, did_you_mean(unknown[0], missed) if len(unknown) == 1 else "")


def _lacking(vocabulary: Vocabulary, codes: Codes, recorded: Recorded, absent: set[str]) -> set[str]:
    """The keys of variables that the export has lost. `absent` ones have no record that a prediction sees."""
    modelled = {series.key for series in vocabulary.series}
    named = modelled & codes.names.keys()
    with_values = {code.key for code in recorded.counts if code.text != BLANK}
    with_values |= {series.key for series in vocabulary.series if series.kind == "occurrence"} & named
    # A wide table should have every column. In a long one, a few patients may simply lack a test.
    all_wide = bool(codes.names) and codes.columns == codes.names.keys()
    # Where training had rare names, which the model does not keep, more of them are no surprise.
    strange = recorded.common if vocabulary.had_rare_names and named else recorded.unknown
    unnamed = modelled - named if all_wide or len(strange) > len(named) else set()
    return unnamed | (absent - with_values)
