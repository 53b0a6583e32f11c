"""What `check` prints for a risk study."""

from collections.abc import Iterator
from dataclasses import astuple

import numpy as np

from decursus.arrays import Ints
from decursus.cohort.inputs import shown_levels
from decursus.cohort.risk_data import RiskData
from decursus.columns.drift import Distribution
from decursus.columns.splitting import describe_validation
from decursus.evaluation.privacy import count_patients
from decursus.results.check_table import CheckTable, reading_tables
from decursus.tables.text import listed

Row = tuple[object, ...]
_KINDS = {
    "number": "number",
    "occurrence": "event",
    "result": "event",
    "indicator": "text, as 0 or 1",
    "category": "category",
    "date": "date, as years before the start",
}
_MOST_LISTED = 100
_SPREAD = ("with a value", "5%", "median", "95%")


def describe(data: RiskData) -> list[CheckTable]:
    baseline_spreads = data.vocabulary.distributions[len(data.vocabulary.series) :]
    baseline: list[Row] = [
        (one.name, _KINDS[one.kind], *_spread(spread), listed(shown_levels(data.cohort, at), 6))
        for at, (one, spread) in enumerate(zip(data.vocabulary.baseline, baseline_spreads, strict=True))
    ]
    flow: list[Row] = [(one.step, one.removed, one.remaining, one.unit) for one in data.flow]
    validation = describe_validation(data.study.validation, data.splits).description
    tables, variables, *left_out = measurement_tables(data)
    return [
        tables,
        CheckTable("Outcome", ("value", "meaning", "count"), [*map(astuple, data.outcome_values)]),
        CheckTable("Cohort", ("step", "left out", "remaining", ""), flow),
        CheckTable(
            f"Validation: {validation}", ("part", "patients", "predictions", "positive"), list(_parts(data))
        ),
        variables,
        CheckTable("Baseline columns", ("name", "read as", *_SPREAD, "levels"), baseline),
        *left_out,
        *reading_tables(data.sources.tally),
    ]


def measurement_tables(data: RiskData) -> list[CheckTable]:
    """The tables that were read, the variables, and what was left out."""
    vocabulary = data.vocabulary
    variables: list[Row] = [
        (one.name, _KINDS[one.kind], *_spread(spread))
        for one, spread in zip(vocabulary.series, vocabulary.distributions, strict=False)
    ]
    passed_over = (data.sources.codes.names.get(key) for key in vocabulary.passed_over)
    unlisted = [name for name in passed_over if name and name not in data.left_out]
    if len(unlisted) > _MOST_LISTED:
        unlisted[_MOST_LISTED:] = [f"and {len(unlisted) - _MOST_LISTED:,} more"]
    return [
        CheckTable("Tables", ("table", "holds", "rows", "times"), list(_tables(data))),
        CheckTable("Variables, among training subjects", ("name", "read as", *_SPREAD), variables),
        CheckTable("Left out", ("name", "reason"), list(data.left_out.items())),
        CheckTable("Codes left out and only counted above", (), [(name,) for name in unlisted]),
    ]


def _tables(data: RiskData) -> Iterator[Row]:
    sources = data.sources
    if sources.subject_table is not None:
        start = sources.column("start")
        starts = start and f"start from {start.values.min()!s} to {start.values.max()!s}"
        yield sources.subject_table[0], "subjects", sources.subject_table[1], starts
    for table in sources.tables:
        shape = "one row per visit" if table.settings.variable is None else "one row per value"
        unit = "" if table.times(np.empty(0)).dated else f" {sources.clock.unit}"
        yield (
            table.name,
            f"measurements, {shape}",
            table.rows,
            table.span and f"{table.span[0]} to {table.span[1]}{unit}",
        )


def _parts(data: RiskData) -> Iterator[Row]:
    splits, cohort = data.splits, data.cohort
    parts: dict[str, Ints] = {"all labelled": cohort.followed}
    if splits.kind != "folds":
        parts |= {"training": splits.final, "tuning": splits.tuning, "held out": splits.held_out}
    for name, rows in parts.items():
        if len(rows):
            yield (
                name,
                count_patients(cohort.patients_of(rows)),
                len(rows),
                int(np.nansum(cohort.labels[rows])),
            )


def _spread(distribution: Distribution) -> Row:
    low, median, high = distribution.quantiles[1:6:2] if distribution.quantiles else (None, None, None)
    return f"{distribution.share:.0%}", low, median, high
