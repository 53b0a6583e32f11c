"""What `check` understood of a stay study."""

from dataclasses import astuple
from textwrap import wrap

import numpy as np
import polars as pl

from decursus.columns.splitting import describe_validation
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.splits import DROPPED
from decursus.results.check_table import CheckTable, reading_tables
from decursus.stay.data.preparation import StayData
from decursus.stay.data.stays import PLACEHOLDER


def describe(data: StayData) -> list[CheckTable]:
    return admission_tables(data) + [one for one in reading_tables(data.admissions.table.tally) if one.rows]


def admission_tables(data: StayData) -> list[CheckTable]:
    admissions, table = data.admissions, data.admissions.table
    flow = [(step.step, step.removed or "", step.remaining) for step in admissions.flow]
    predictors = [
        (column.name, *_described(admissions.spelling.of_column(column)), _remark(data, column.name))
        for column in map(admissions.column, data.final.stays.columns.drop(PLACEHOLDER, strict=False).columns)
    ]
    sections = [
        CheckTable(f"Admissions in {table.name}", ("Step", "Left out", "Remaining"), [*flow]),
        CheckTable("Stays", ("", ""), _stays(data)),
        _export(data),
        CheckTable("Outcome values", ("Value", "Meaning", "Rows"), [*map(astuple, admissions.statuses)]),
        CheckTable(
            "Predictors: is each known at admission?",
            ("Column", "Type", "Missing", "Values", "Note"),
            [*predictors],
        ),
        CheckTable(
            "Columns left out (`keep` overrides the leak checks)", ("Column", "Why"), [*data.left_out.items()]
        ),
    ]
    return [section for section in sections if section.rows]


def _stays(data: StayData) -> list[tuple[object, ...]]:
    admissions, splits = data.admissions, data.splits
    stays, admitted = admissions.stays, admissions.admitted
    (days,) = stays.quantiles([0.5])
    median = "not reached" if np.isnan(days) else f"{days:.4g}"
    lines: list[tuple[object, ...]] = [
        ("Patients", count_patients(stays.patients)),
        ("Discharged alive", int(stays.discharged.sum())),
        ("Died", int(stays.died.sum())),
        ("Censored", int((~stays.ended).sum())),
        ("Days", f"{stays.days.min():.4g} to {stays.days.max():.4g}, median {median}"),
    ]
    if admitted is not None:
        lines.append(("Admitted", _described(admitted)[2]))
    lines.append(("Validation", describe_validation(data.study.validation, splits).description))
    lines.append(("Held-out stays", len(splits.held_out)))
    if dropped := int((splits.fold == DROPPED).sum()):
        lines.append(("Neither trained on nor held out", dropped))
    return lines


def _export(data: StayData) -> CheckTable:
    export = data.admissions.export
    how = "as the study states" if data.study.admissions.export else "as the dates show"
    kind = f'`export = "{export.kind}"`, {how}' if export.kind else "Not known"
    return CheckTable("How the export was cut", (kind,), [(line,) for line in wrap(export.description, 100)])


def _described(column: pl.Series) -> tuple[str, str, str]:
    missing = f"{column.null_count() / len(column):.0%}"
    if column.dtype == pl.String:
        counts = (
            column.drop_nulls().alias("level").value_counts().sort("count", "level", descending=[True, False])
        )
        more = f" and {len(counts) - 3:,} more" if len(counts) > 3 else ""
        return "category", missing, ", ".join(counts["level"].head(3)) + more
    kind, pattern = ("date", "%Y-%m-%d") if column.dtype.is_temporal() else ("number", ".15g")
    ends = [format(end, pattern) for end in (column.min(), column.max()) if end is not None]
    return kind, missing, " to ".join(ends)


def _remark(data: StayData, name: str) -> str:
    reason = data.final.screening.suspects.get(name)
    return f"It {reason}." if reason else ""
