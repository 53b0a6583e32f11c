"""Baseline columns: which to use, and their values as numbers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.points import Points
from decursus.cohort.reading.clock import HOUR, times_of
from decursus.cohort.reading.roles import id_names, outcome_names
from decursus.cohort.reading.sources import Sources, SubjectValues
from decursus.cohort.vocabulary import BaselineColumn
from decursus.columns.leaks.risk import Truth, baseline_leak, date_leak
from decursus.columns.sites import never_inputs, stand_in_reason
from decursus.encoding.diagnoses import are_diagnoses, prefixes
from decursus.errors import InputError
from decursus.evaluation.privacy import POOLED
from decursus.notices import notice
from decursus.study.durations import HOURS_PER
from decursus.tables.factorizing import encoded
from decursus.tables.text import fold_name, shown, spellings_among

_YEAR = HOURS_PER["years"] * HOUR


def known_in_time(sources: Sources, points: Points) -> list[SubjectValues]:
    """The baseline columns. A value from the measurements counts if it is no later than the subject's first
    prediction. A fact that never varies, such as sex, also counts on a first row that comes later."""
    columns = sources.columns("baseline")
    if all(column.times is None for column in columns):
        return columns
    everyone = np.arange(len(sources.ids))
    first_row = np.full(len(everyone), np.inf)
    for rows in (sources.placed(table, table.first_rows) for table in sources.tables):
        np.fmin.at(first_row, rows.owners, rows.times)
    first_prediction = points.first(len(everyone))
    for at, column in enumerate(columns):
        if column.times is not None:
            table = next(table for table in sources.tables if table.name == column.origin.table)
            dated = np.where(np.isfinite(column.times), column.times, np.nan)
            in_time = first_prediction if column.origin.varies else np.maximum(first_row, first_prediction)
            late = np.flatnonzero(sources.clock.elapsed(table.times(dated), everyone) > in_time)
            if len(late):
                notice(
                    f"{len(late):,} subjects' {shown(column.origin.name)} was first recorded after their "
                    "first prediction, and counts as missing."
                )
                columns[at] = column._replace(values=column.values.clone().scatter(late, None))
    return columns


def choose_baseline(
    sources: Sources,
    columns: Sequence[SubjectValues],
    training: Flags,
    truth: Truth | None,
    first_prediction: Floats,
    fewest: int,
) -> tuple[tuple[BaselineColumn, ...], dict[str, str]]:
    """The columns to model, and a reason for each of the others. With no `truth`, all that can be used."""
    chosen, left_out = [], {}
    ids, outcome = id_names(sources.study), outcome_names(sources.study)
    judging = {fold_name(name): why for name, why in never_inputs(sources.study.validation).items()}
    profiled = site.as_written().filter(training) if (site := sources.column("profile")) else None
    for column in columns:
        name, values = column.origin.name, column.values
        found = _described(column, sources.patients, training, fewest)
        known = values.filter(training)
        if fold_name(name) in ids | outcome:
            reason = "an id" if fold_name(name) in ids else "part of the outcome"
        elif fold_name(name) in judging:
            reason = judging[fold_name(name)]
        elif found.kind == "date" and column.as_times().kind != sources.clock.starts.kind:
            reason = "a date, with no `start` of its kind to count from"
        elif truth is None:
            reason = None
        elif known.count() == 0:
            reason = "always empty among training patients"
        elif known.n_unique() == 1:
            reason = "constant among training patients"
        elif column.origin.kept:
            reason = None
        elif profiled is not None and (stands_in := stand_in_reason(known, profiled)):
            reason = stands_in
        elif copy := sources.codes.copies.get(fold_name(name)):
            reason = copy.clause
        elif found.kind == "date":
            elapsed = sources.clock.elapsed(column.as_times(), np.arange(len(values)))
            leak = date_leak(elapsed[training], first_prediction[training])
            reason = leak.clause if leak else None
        else:
            unpooled = found._replace(levels=found.levels and tuple(known.drop_nulls().unique().sort()))
            numbers = _numbers(sources, unpooled, values)[truth.subjects]
            leak = baseline_leak(values.gather(truth.subjects).alias(name), numbers, truth)
            reason = leak.clause if leak else None
        if reason is None and found.levels == (POOLED,) and not known.has_nulls():
            reason = f"no level that at least {fewest} training patients have"
        if reason is None:
            chosen.append(found)
        else:
            left_out[name] = reason
            notice(f"{shown(name)} is left out: {reason}.")
    return tuple(chosen), left_out


def baseline_matrix(
    sources: Sources, points: Points, columns: Sequence[SubjectValues], chosen: Sequence[BaselineColumn]
) -> Floats:
    values = {fold_name(column.origin.name): column for column in columns}
    matrix = np.full((len(sources.ids), len(chosen)), np.nan)
    for at, wanted in enumerate(chosen):
        column = values.get(fold_name(wanted.name))
        if column is None:
            raise InputError(f"The model needs the baseline column {shown(wanted.name)}. Do not exclude it.")
        if column.values.count():
            if _kind(column.values) != wanted.kind:
                raise InputError(
                    f"{column.origin.source} is read as a {_kind(column.values)}, but the model was fitted "
                    f"on a {wanted.kind}. Give it as it was then."
                )
            matrix[:, at] = _numbers(sources, wanted, column.values)
            if unknown := int(np.isnan(matrix[:, at]).sum()) - column.values.null_count():
                what = "a level that the model has not seen" if wanted.kind == "category" else "no start"
                notice(f"{unknown:,} subjects have {what} for {shown(wanted.name)}, which counts as missing.")
            if wanted.kind == "date" and not column.origin.kept:
                late = np.rint(-matrix[:, at] * _YEAR) > points.first(len(matrix))
                matrix[late, at] = np.nan
                if late.any():
                    notice(
                        f"{late.sum():,} subjects' {shown(wanted.name)} lies after their first prediction, "
                        "and counts as missing."
                    )
    return matrix


def _kind(values: pl.Series) -> str:
    return "category" if values.dtype == pl.String else "number" if values.dtype.is_numeric() else "date"


def _described(column: SubjectValues, patients: Ints, training: Flags, fewest: int) -> BaselineColumn:
    """A level that few patients have is pooled: it could be someone's free text, and a model is shared."""
    name, values = column.origin.name, column.values
    if values.dtype != pl.String:
        return BaselineColumn(name, "number" if values.dtype.is_numeric() else "date", None)
    pairs = pl.DataFrame({"level": values, "patient": patients}).filter(training).drop_nulls().unique()
    common: set[str] = set()
    for depth in range(4 if are_diagnoses(pairs["level"].unique().to_list()) else 1):
        if depth:  # a rare diagnosis joins the narrowest of its prefixes that is common
            wider = {level: prefixes(level)[depth - 1] for level in pairs["level"].unique()}
            pairs = pairs.with_columns(pl.col("level").replace(wider)).unique()
        common |= set(pairs["level"].value_counts().filter(pl.col("count") >= fewest)["level"]) - {POOLED}
        pairs = pairs.filter(~pl.col("level").is_in(common))
    pooled = [POOLED] if pairs.height else []
    return BaselineColumn(name, "category", (*sorted(common, key=str.lower), *pooled))


def _numbers(sources: Sources, column: BaselineColumn, values: pl.Series) -> Floats:
    """A date becomes the years from it to the subject's start, so a date of birth becomes an age."""
    if column.kind == "date":
        return -sources.clock.elapsed(times_of(values, shown(column.name)), np.arange(len(values))) / _YEAR
    if column.levels is None:
        return values.to_numpy()
    places, texts = encoded(values)
    index = {level: at for at, level in enumerate(column.levels)}

    def place(text: str) -> float:
        alike = [text] if text in index else list(spellings_among(text, index))
        if len(alike) == 1:
            return index[alike[0]]
        return next((index[wider] for wider in (*prefixes(text), POOLED) if wider in index), np.nan)

    return np.array([*map(place, texts), np.nan])[places]
