"""The Medical Event Data Standard (MEDS), version 0.4."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from decursus.cohort.layouts.layout import LayoutSections, Request
from decursus.cohort.layouts.small_files import members, nothing_found
from decursus.columns.splitting import is_chosen
from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.durations import EVERY_VISIT
from decursus.study.schema import (
    Layout,
    Measurements,
    Prediction,
    RiskOutcome,
    RiskStudy,
    Subjects,
    Validation,
)
from decursus.tables.text import fold_name, listed

_TIME = pl.Datetime("us")
_EVENTS = {"subject_id": pl.Int64, "time": _TIME, "code": pl.String}
_VALUES = {"numeric_value": pl.Float64, "text_value": pl.String}
_LABELS = {"subject_id": pl.Int64, "prediction_time": _TIME}
_PARTS = {  # the standard's three names, and those that data sets also use
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("tuning", "tune", "val", "valid", "validation", "dev"), "tuning"),
    **dict.fromkeys(("heldout", "held-out", "holdout", "test", "testing"), "test"),
}
_MOST_STATIC_COLUMNS = 200


def read_meds(layout: Layout, study: RiskStudy, request: Request) -> LayoutSections:
    outcomes = request.outcomes
    own_outcome = study.outcome is not None
    points = None if own_outcome else _labels(layout, outcomes)
    shards = _frames(_in_root(layout.path, "data", r".+\.parquet"), _EVENTS, _VALUES)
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
    subjects = _with_static(subjects, static.join(subjects, on="subject_id", how="semi"), request.baseline)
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
        split=_split(layout, study.validation) if outcomes else None,
    )


def _in_root(root: str, folder: str, pattern: str) -> Iterable[tuple[str, bytes]]:
    """The files in the data set's own `folder`. Tools leave folders of the same name further down."""
    if Path(root, folder).is_dir():
        return members(Path(root, folder), pattern)
    # The root is then inside an archive, or inside a folder that came out of one.
    by_root: dict[str, list[tuple[str, bytes]]] = defaultdict(list)
    for path, content in members(root, f"{folder}/{pattern}"):
        for found in re.finditer(f"(?=/{folder}/)", path):
            by_root[path[: found.start()]].append((path, content))
    # A folder of this name that holds another is itself the root.
    by_root = {one: files for one, files in by_root.items() if f"{one}/{folder}" not in by_root}
    depth = min((one.count("/") for one in by_root), default=0)
    nearest = [one for one in by_root if one.count("/") == depth]
    if len(nearest) > 1:
        raise InputError(f"{root} holds several data sets: {listed(nearest)}. Set `path` to one of them.")
    return by_root[nearest[0]] if nearest else []


def _frames(files: Iterable[tuple[str, bytes]], required: dict, optional: dict) -> Iterator[pl.DataFrame]:
    for path, content in files:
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
        frames = list(_frames(members(layout.labels, r".+\.parquet"), *columns))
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


def _with_static(subjects: pl.DataFrame, static: pl.DataFrame, fitted: Sequence[str] | None) -> pl.DataFrame:
    """Undated events as columns. `GENDER//F` is the level `F` of `GENDER`.

    Where a subject has several codes with one prefix, as with diagnoses, each code is a flag of its own.
    """
    modelled, parts = set(map(fold_name, fitted or ())), pl.col("code").str.splitn("//", 2)
    is_bare = pl.col("numeric_value").is_null() & pl.col("text_value").is_null()
    static = static.drop_nulls("code").with_columns(prefix=pl.when(is_bare).then(parts.struct[0]))
    if fitted is None:
        several = pl.col("code").n_unique().over("subject_id", "prefix") > 1
        is_flag = several.any().over("prefix")
    else:
        is_flag = pl.col("code").is_in([one for one in static["code"].unique() if fold_name(one) in modelled])
    is_level = is_bare & ~is_flag & parts.struct[1].is_not_null()
    static = static.with_columns(
        name=pl.when(is_level).then("prefix").otherwise("code"),
        level=pl.when(is_level)
        .then(parts.struct[1])
        .when(is_bare)
        .then(pl.lit("yes"))
        .otherwise("text_value"),
    )
    groups = sorted(static.partition_by("name"), key=lambda group: (-group.height, group["name"][0]))
    if len(groups) > _MOST_STATIC_COLUMNS and fitted is None:
        notice(
            f"Of {len(groups):,} undated codes, the {_MOST_STATIC_COLUMNS} commonest are baseline columns."
        )
    needed = [group for group in groups[_MOST_STATIC_COLUMNS:] if fold_name(group["name"][0]) in modelled]
    for group in groups[:_MOST_STATIC_COLUMNS] + needed:
        name = group["name"][0]
        while fold_name(name) in map(fold_name, subjects.columns):
            name += " (code)"
        levels = pl.col("level").drop_nulls().unique().sort().str.join(" + ")
        value = pl.col("numeric_value").mean() if group["numeric_value"].count() else levels
        subjects = subjects.join(
            group.group_by("subject_id").agg(value.alias(name)), on="subject_id", how="left"
        )
    present = set(map(fold_name, subjects.columns))  # a code that none of these subjects has made no column
    return subjects.with_columns(
        pl.lit(None).alias(one) for one in fitted or () if fold_name(one) not in present
    )


def _split(layout: Layout, own: Validation) -> pl.DataFrame | None:
    columns = {"subject_id": pl.Int64, "split": pl.String}
    for splits in _frames(_in_root(layout.path, "metadata", r"subject_splits\.parquet"), columns, {}):
        names = splits["split"].drop_nulls().unique().sort()
        parts = {name: _PARTS.get(fold_name(name)) for name in names}
        if (unknown := [name for name, part in parts.items() if part is None]) and not is_chosen(own):
            raise InputError(
                f"metadata/subject_splits.parquet of {layout.path} has the splits {listed(unknown)}. Name "
                "them `train`, `tuning` or `held_out`, or choose a split under [validation]."
            )
        part = pl.col("split").replace_strict(parts, default=None, return_dtype=pl.String)
        split = splits.select(id=pl.col("subject_id").cast(pl.String), part=part).drop_nulls()
        return split if (split["part"] == "test").any() else None
    return None
