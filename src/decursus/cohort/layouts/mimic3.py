"""The MIMIC-III benchmark of Harutyunyan et al. (2019): in-hospital mortality and decompensation."""

import re
from pathlib import Path

import polars as pl

from decursus.cohort.layouts.layout import LayoutSections, Request
from decursus.cohort.layouts.small_files import (
    FILE,
    ROW,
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
from decursus.tables.text import fold

_TASKS = ("in-hospital-mortality", "decompensation")
_DEMOGRAPHICS = ["Ethnicity", "Gender", "Age"]
_PATH = pl.col(FILE).cast(pl.String)
_SERIES = r"\d+_episode\d+_timeseries\.csv"
# The spellings without a score in front, from a score of 1 upward. The benchmark writes "Glascow".
_COMA_SCALE = {
    "Glascow coma scale eye opening": ["none|no response", "to pain", "to speech", "spontaneously"],
    "Glascow coma scale motor response": [
        "no response",
        "abnormal extension",
        "abnormal flexion",
        "flex-withdraws",
        "localizes pain",
        "obeys commands",
    ],
    "Glascow coma scale verbal response": [
        "no response|no response-ett",
        "incomprehensible sounds",
        "inappropriate words",
        "confused",
        "oriented",
    ],
}


def read_mimic3(layout: Layout, study: RiskStudy, request: Request) -> LayoutSections:
    outcomes = request.outcomes
    folder = _task_folder(Path(layout.path))
    files = dict(members(folder, rf"(val_)?listfile\.csv|{_SERIES}"))
    lists = {path: files.pop(path) for path in list(files) if path.endswith("listfile.csv")}
    files = without_copied_files(files)
    if not files:
        raise nothing_found(layout.path, "stays such as train/3_episode1_timeseries.csv")
    if outcomes and not lists:
        raise nothing_found(layout.path, "train/listfile.csv")
    paths = {base_name(path): path for path in files}
    listed = _listed(lists, list(paths), outcomes) if lists else pl.DataFrame({"stay": list(paths)})

    stays = listed.unique("stay", keep="first", maintain_order=True)
    stays = stays.with_columns(subject=pl.col("stay").str.extract(r"^(\d+)"))
    series = read_together({paths[stay]: files[paths[stay]] for stay in stays["stay"]}, ["Hours"])
    series = series.with_columns(
        numbers(series, "Hours"),
        *(_coma_scores(series[part]) for part in _COMA_SCALE if part in series.columns),
        stay=per_file(series, stays["stay"]),
    )
    hourly = "period_length" in listed.columns
    subjects = stays.select("stay", "subject", *(["y_true"] if outcomes and not hourly else []))
    baseline = []
    if (demographics := _demographics(folder)) is not None:
        subjects, baseline = subjects.join(demographics, on="stay", how="left"), _DEMOGRAPHICS
    return LayoutSections(
        Measurements(path=series.drop(FILE, ROW), id="stay", time="Hours"),
        Subjects(path=subjects, id="stay", patient="subject", baseline=baseline, categorical=baseline[:2]),
        RiskOutcome(column="y_true"),
        Prediction(at=EVERY_VISIT if hourly else "48 hours"),
        points=listed.select(id="stay", time="period_length", label="y_true") if hourly else None,
        split=stays.select(id="stay", part="part") if lists and (stays["part"] == "test").any() else None,
    )


def _task_folder(path: Path) -> Path:
    present = [path / task for task in _TASKS if (path / task).is_dir()]
    if len(present) > 1:
        raise InputError(f"{path} holds two tasks. Set `path` to {present[0]} or to {present[1]}.")
    return present[0] if present else path


def _listed(lists: dict[str, bytes], stays: list[str], outcomes: bool) -> pl.DataFrame:
    """One row for each prediction, with its part of the split."""
    table = read_together(lists, ["stay", "y_true"] if outcomes else ["stay"])
    refuse(table, "stay", ~table["stay"].is_in(stays).fill_null(False), "has no file")
    labels = (
        numbers(table, "y_true") if outcomes else pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    )
    refuse(table, "y_true", ~labels.is_in([0.0, 1.0]), "is not 0 or 1")
    keys = ["stay"]
    if "period_length" in table.columns:
        hours = numbers(table, "period_length")
        refuse(table, "period_length", ~hours.is_finite().fill_null(False), "is not a number")
        table, keys = table.with_columns(hours), ["stay", "period_length"]
    # The validation list repeats rows of the training list.
    is_tuning = _PATH.str.ends_with("val_listfile.csv").any().over("stay")
    is_test = _PATH.str.contains(r"(^|/)test/listfile\.csv$").any().over("stay")
    part = (
        pl.when(is_test)
        .then(pl.lit("test"))
        .when(is_tuning)
        .then(pl.lit("tuning"))
        .otherwise(pl.lit("train"))
    )
    table = table.with_columns(y_true=labels, part=part).unique([*keys, "y_true"], maintain_order=True)
    refuse(table, "stay", table.select(keys).is_duplicated(), "is listed with two different labels")
    return table


def _coma_scores(cells: pl.Series) -> pl.Series:
    """Spellings that are not known stay as they are, and are counted as stray text."""
    scale = enumerate(_COMA_SCALE[cells.name], start=1)
    scores = {word: str(score) for score, words in scale for word in words.split("|")}

    def score(cell: str) -> str:
        return numbered[1] if (numbered := re.match(r"\s*([1-6])\b", cell)) else scores.get(fold(cell), cell)

    return per_distinct(cells, lambda distinct: pl.Series(map(score, distinct), dtype=pl.String))


def _demographics(task_folder: Path) -> pl.DataFrame | None:
    """Of an episode's columns, only these three are known at admission."""
    roots = [root for root in (task_folder / "root", task_folder.absolute().parent / "root") if root.is_dir()]
    files = dict(members(roots[0], r"\d+/episode\d+\.csv")) if roots else {}
    if not files:
        return None
    episodes = read_together(files, _DEMOGRAPHICS)
    stay = _PATH.str.replace(r"^.*/(\d+)/(episode\d+)\.csv$", "${1}_${2}_timeseries.csv")
    return episodes.select(*_DEMOGRAPHICS, stay=stay).unique("stay", keep="first")
