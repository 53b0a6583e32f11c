"""The PhysioNet/Computing in Cardiology Challenges of 2012 (ICU mortality) and 2019 (sepsis)."""

import re

import polars as pl

from decursus.cohort.layouts.layout import LayoutSections, Request
from decursus.cohort.layouts.small_files import (
    FILE,
    base_name,
    members,
    nothing_found,
    numbers,
    per_file,
    read_together,
    refuse,
    without_copied_files,
)
from decursus.errors import InputError
from decursus.study.durations import EVERY_VISIT
from decursus.study.schema import Layout, Measurements, Prediction, RiskOutcome, RiskStudy, Subjects
from decursus.tables.factorizing import per_distinct
from decursus.tables.text import blanked, fold_name

_DESCRIPTORS_2012 = ["Age", "Gender", "Height", "ICUType"]
_BASELINE_2019 = ["Age", "Gender", "Unit1", "Unit2", "HospAdmTime"]
_UNKNOWN = -1
_FILES_AT_ONCE = 2_000


def read_physionet2012(layout: Layout, study: RiskStudy, request: Request) -> LayoutSections:
    outcomes = request.outcomes
    files = without_copied_files(dict(members(layout.path, r"\d+\.txt|Outcomes-\w+\.txt")))
    tables = {path: files.pop(path) for path in list(files) if base_name(path).startswith("Outcomes")}
    if not files:
        raise nothing_found(layout.path, "records such as set-a/132539.txt")
    lines = read_together(files, ["Time", "Parameter", "Value"])
    hours = per_distinct(lines["Time"], _hours)
    refuse(lines, "Time", hours.is_null(), "is not a time such as 07:35")
    records = lines.select(FILE, "Parameter", Time=hours, Value=numbers(lines, "Value"))
    is_known = pl.col("Value") != _UNKNOWN

    subjects = _subjects_of(list(files), "RecordID", r"set-([a-z])\b")
    baseline = [*_DESCRIPTORS_2012, "Weight"]
    opening = records.filter(pl.col("Time") == 0).filter(is_known).cast({FILE: pl.String})
    given = opening.group_by(FILE).agg(
        pl.col("Value").filter(pl.col("Parameter") == name).first().alias(name)
        for name in ["RecordID", *baseline]
    )
    stated_id = pl.col("RecordID_right").cast(pl.Int64, strict=False).cast(pl.String)
    subjects = subjects.join(given, on=FILE, how="left", maintain_order="left")
    subjects = subjects.with_columns(RecordID=pl.coalesce(stated_id, "RecordID")).drop("RecordID_right")
    is_descriptor = pl.col("Parameter").is_in(["RecordID", *_DESCRIPTORS_2012]).fill_null(False)
    records = records.filter(is_known & ~is_descriptor)
    ids = per_file(records, subjects["RecordID"])

    outcome = RiskOutcome(column="In-hospital_death", time="Length_of_stay")
    if outcomes and tables:
        subjects = subjects.join(
            _outcomes(tables, study.outcome or outcome, study.validation.scores), on="RecordID", how="left"
        )
    elif outcomes and study.outcome is None:
        raise nothing_found(layout.path, "outcomes such as Outcomes-a.txt")
    return LayoutSections(
        Measurements(
            path=records.select(ids.alias("RecordID"), "Time", "Parameter", "Value"),
            id="RecordID",
            time="Time",
            variable="Parameter",
            value="Value",
        ),
        Subjects(path=subjects.drop(FILE), id="RecordID", baseline=baseline, categorical=["ICUType"]),
        outcome,
        Prediction(at="48 hours"),
    )


def _hours(clock: pl.Series) -> pl.Series:
    parts = clock.str.extract_groups(r"^\s*([0-9]{1,4}):([0-5][0-9])\s*$").struct.unnest().cast(pl.Float64)
    return parts["1"] + parts["2"] / 60


def _subjects_of(paths: list[str], id_column: str, set_pattern: str) -> pl.DataFrame:
    return pl.DataFrame(
        {
            FILE: paths,
            id_column: [base_name(path).partition(".")[0] for path in paths],
            "set": [(re.findall(set_pattern, path) or [None])[-1] for path in paths],
        },
        schema_overrides={"set": pl.String},
    )


def _outcomes(tables: dict[str, bytes], outcome: RiskOutcome, scores: list[str]) -> pl.DataFrame:
    """Only the outcome's columns and the scores: the others, such as survival, must not be inputs."""
    table = read_together(tables, ["RecordID"])
    refuse(table, "RecordID", ~table["RecordID"].is_first_distinct(), "has an outcome already")
    named = {fold_name(outcome.column or ""), fold_name(outcome.time or "")}
    named |= set(map(fold_name, scores))
    columns = [numbers(table, name) for name in table.columns[1:] if fold_name(name) in named]
    return pl.DataFrame([table["RecordID"], *(_in_hours(blanked(one, one == _UNKNOWN)) for one in columns)])


def _in_hours(column: pl.Series) -> pl.Series:
    if column.name == "Length_of_stay":  # whole days, and the challenge took only stays of over two
        return (column.clip(2) + 0.5) * 24
    return column * 24 if column.name == "Survival" else column


def read_physionet2019(layout: Layout, study: RiskStudy, request: Request) -> LayoutSections:
    outcomes = request.outcomes
    files = without_copied_files(dict(members(layout.path, r"[^/]+\.psv")))
    if not files:
        raise nothing_found(layout.path, "records such as training_setA/p000001.psv")
    paths, pieces = list(files), []
    subjects = _subjects_of(paths, "id", r"set([A-Z])\b")
    for start in range(0, len(paths), _FILES_AT_ONCE):
        some = {path: files.pop(path) for path in paths[start : start + _FILES_AT_ONCE]}
        text = read_together(some, ["ICULOS", *_BASELINE_2019], separator="|")
        columns = text.select(pl.selectors.string().exclude("id")).columns
        ids = per_file(text, subjects["id"].slice(start))
        pieces.append(pl.DataFrame([ids, *(numbers(text, name) for name in columns)]))
    hours = pl.concat(pieces, how="diagonal")
    if outcomes and study.outcome is None and "SepsisLabel" not in hours.columns:
        raise InputError(f"The files in {layout.path} have no column `SepsisLabel`, which fitting needs.")
    if study.outcome is not None and fold_name(study.outcome.column or "") != "sepsislabel":
        hours = hours.drop("SepsisLabel", strict=False)
    baseline = hours.group_by("id").agg(pl.col(_BASELINE_2019).first())
    subjects = subjects.drop(FILE).join(baseline, on="id", how="left", maintain_order="left")
    return LayoutSections(
        Measurements(path=hours.drop(_BASELINE_2019), id="id", time="ICULOS"),
        Subjects(path=subjects, id="id", baseline=_BASELINE_2019),
        RiskOutcome(column="SepsisLabel"),
        Prediction(at=EVERY_VISIT),
    )
