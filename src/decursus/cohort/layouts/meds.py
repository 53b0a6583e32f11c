"""The Medical Event Data Standard (MEDS), version 0.4."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from decursus.cohort.layouts.layout import LayoutSections
from decursus.cohort.layouts.small_files import members, nothing_found
from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.durations import EVERY_VISIT
from decursus.study.schema import Layout, Measurements, Prediction, RiskOutcome, RiskStudy, Subjects
from decursus.tables.text import fold_name

_TIME = pl.Datetime("us")
_EVENTS = {"subject_id": pl.Int64, "time": _TIME, "code": pl.String}
_VALUES = {"numeric_value": pl.Float64, "text_value": pl.String}
_LABELS = {"subject_id": pl.Int64, "prediction_time": _TIME}
_PARTS = {"train": "train", "tuning": "tuning", "held_out": "test"}
_MOST_STATIC_COLUMNS = 200
_SHARDS = r"data/.+\.parquet"


def read_meds(layout: Layout, study: RiskStudy, outcomes: bool) -> LayoutSections:
    own_outcome = study.outcome is not None
    points = None if own_outcome else _labels(layout, outcomes)
    shards = _frames(layout.path, _SHARDS, _EVENTS, _VALUES)
    if points is not None and outcomes:
        shards = (shard.join(points, on="subject_id", how="semi") for shard in shards)
    if not (frames := list(shards)):
        raise nothing_found(layout.path, "events such as data/train/0.parquet")
    events = pl.concat(frames)
    code, dated = pl.col("code"), pl.col("time").is_not_null()
    is_birth, is_death = code.str.starts_with("MEDS_BIRTH"), code.str.starts_with("MEDS_DEATH")
    births = events.filter(is_birth).group_by("subject_id").agg(born=pl.col("time").min())
    events = events.filter(~is_birth & ~is_death)
    static, events = events.filter(~dated), events.filter(dated)
    if own_outcome:
        points = _one_point_each(events, pl.col("time").min())
    elif points is None or not outcomes:
        points = _points_for_new_data(points, events, pl.concat([births["subject_id"], static["subject_id"]]))

    # Time zero is a subject's first prediction, so that the age is that at which the risk is asked for.
    subjects = points.group_by("subject_id").agg(start=pl.col("prediction_time").min()).sort("subject_id")
    age = (pl.col("start") - pl.col("born")).dt.total_seconds() / (365.25 * 86_400)
    subjects = subjects.join(births, on="subject_id", how="left").with_columns(age=age).drop("born")
    subjects = _with_static(subjects, static.join(subjects, on="subject_id", how="semi"))
    events = events.join(subjects, on="subject_id", how="semi")
    return LayoutSections(
        Measurements(path=_long(events), id="subject_id", time="time", variable="code", value="value"),
        Subjects(path=subjects, id="subject_id", start="start", baseline=subjects.columns[2:]),
        RiskOutcome(column="boolean_value"),
        Prediction(at=EVERY_VISIT),
        points=points.select(
            id=pl.col("subject_id").cast(pl.String),
            time="prediction_time",
            label=pl.col("boolean_value").cast(pl.Float64),
        ),
        split=_split(layout) if outcomes else None,
    )


def _frames(root: str, pattern: str, required: dict, optional: dict) -> Iterator[pl.DataFrame]:
    for path, content in members(root, pattern):
        try:
            frame = pl.read_parquet(content)
            absent = [pl.lit(None).alias(name) for name in optional if name not in frame.columns]
            yield frame.with_columns(absent).select(*required, *optional).cast(required | optional)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(
                f"{path} does not follow MEDS, which asks for {', '.join(required)} here "
                f"({str(error).splitlines()[0]})."
            ) from None


def _labels(layout: Layout, needed: bool) -> pl.DataFrame | None:
    value = {"boolean_value": pl.Boolean}
    frames = []
    if layout.labels is not None and Path(layout.labels).exists():
        columns = (_LABELS | value, {}) if needed else (_LABELS, value)
        frames = list(_frames(layout.labels, r".+\.parquet", *columns))
    if not frames:
        if needed:
            where = f"{layout.labels} holds no Parquet files. " if layout.labels else ""
            raise InputError(f"{where}Set `labels` under [data] to the folder of the task's labels.")
        return None
    labels = pl.concat(frames).unique().sort(*_LABELS)
    faulty = labels.select(*_LABELS).is_duplicated() | labels["subject_id"].is_null()
    if (faulty := faulty | labels["prediction_time"].is_null()).any():
        subject, time, _ = labels.filter(faulty).row(0)
        raise InputError(
            f"{layout.labels}: the label of subject {subject} at {time} is incomplete or contradicted."
        )
    return labels


def _points_for_new_data(
    labels: pl.DataFrame | None, events: pl.DataFrame, undated: pl.Series
) -> pl.DataFrame:
    """The labels' times if they belong to these data, and otherwise each subject's last event."""
    if labels is not None:
        present = labels["subject_id"].is_in(pl.concat([events["subject_id"].unique(), undated]).implode())
        if present.sum() >= 0.9 * len(labels):
            return labels
        if present.any():
            notice(
                f"{(~present).sum():,} labels are of subjects who are not in these data, and were left out."
            )
            return labels.filter(present)
    notice("No labels give prediction times for these subjects, so each is predicted at their last event.")
    return _one_point_each(events, pl.col("time").max())


def _one_point_each(events: pl.DataFrame, time: pl.Expr) -> pl.DataFrame:
    points = events.group_by("subject_id").agg(prediction_time=time)
    return points.with_columns(boolean_value=pl.lit(None, pl.Boolean)).sort("subject_id")


def _long(events: pl.DataFrame) -> pl.DataFrame:
    """A text result becomes a coded event of its own, so that the numbers stay numbers."""
    is_text = pl.col("numeric_value").is_null() & pl.col("text_value").is_not_null()
    code = (
        pl.when(is_text)
        .then(pl.format("{} = {}", "code", pl.col("text_value").str.head(60)))
        .otherwise("code")
    )
    return events.select("subject_id", "time", code=code, value="numeric_value")


def _with_static(subjects: pl.DataFrame, static: pl.DataFrame) -> pl.DataFrame:
    """Undated events as columns. `GENDER//F` is the level `F` of `GENDER`."""
    parts = pl.col("code").str.splitn("//", 2)
    is_bare = pl.col("numeric_value").is_null() & pl.col("text_value").is_null()
    static = static.drop_nulls("code").with_columns(
        name=pl.when(is_bare).then(parts.struct[0]).otherwise("code"),
        level=pl.when(is_bare).then(parts.struct[1].fill_null("yes")).otherwise("text_value"),
    )
    groups = sorted(static.partition_by("name"), key=lambda group: (-group.height, group["name"][0]))
    if len(groups) > _MOST_STATIC_COLUMNS:
        notice(
            f"Of {len(groups):,} undated codes, the {_MOST_STATIC_COLUMNS} commonest are baseline columns."
        )
    for group in groups[:_MOST_STATIC_COLUMNS]:
        name = group["name"][0]
        while fold_name(name) in map(fold_name, subjects.columns):
            name += " (code)"
        levels = pl.col("level").drop_nulls().unique().sort().str.join(" + ")
        value = pl.col("numeric_value").mean() if group["numeric_value"].count() else levels
        subjects = subjects.join(
            group.group_by("subject_id").agg(value.alias(name)), on="subject_id", how="left"
        )
    return subjects


def _split(layout: Layout) -> pl.DataFrame | None:
    columns = {"subject_id": pl.Int64, "split": pl.String}
    for splits in _frames(layout.path, r"metadata/subject_splits\.parquet", columns, {}):
        part = pl.col("split").replace_strict(_PARTS, default=None)
        split = splits.select(id=pl.col("subject_id").cast(pl.String), part=part).drop_nulls()
        return split if (split["part"] == "test").any() else None
    return None
