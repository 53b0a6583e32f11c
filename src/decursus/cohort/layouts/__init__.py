"""The field's standard layouts, each turned into an ordinary study whose tables are frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import polars as pl

from decursus.cohort.layouts.layout import Request, StandardLayout
from decursus.cohort.layouts.meds import read_meds
from decursus.cohort.layouts.mimic3 import read_mimic3
from decursus.cohort.layouts.physionet import read_physionet2012, read_physionet2019
from decursus.cohort.layouts.small_files import members
from decursus.errors import InputError
from decursus.study.schema import Layout, Omop, Predictors, RiskStudy
from decursus.tables.text import listed

# By `format`, in the order in which `init` looks for their signs. A new layout needs only a line here.
LAYOUTS = {
    "meds": StandardLayout(
        read_meds,
        r"metadata/(dataset\.json|codes\.parquet|subject_splits\.parquet)|data/.+\.parquet",
        in_hours=False,
    ),
    "mimic3-benchmark": StandardLayout(read_mimic3, r"listfile\.csv"),
    "physionet2019": StandardLayout(read_physionet2019, r"p\d+\.psv"),
    "physionet2012": StandardLayout(read_physionet2012, r"Outcomes-\w\.txt|set-\w/\d+\.txt"),
}
AnyTable = TypeVar("AnyTable", bound=Predictors)


@dataclass(frozen=True, eq=False)
class Expanded:
    study: RiskStudy
    points: pl.DataFrame | None = None  # id, time, label: these replace [outcome] and [prediction]
    split: pl.DataFrame | None = None  # id, part: "train", "tuning" or "test"


def expand(study: RiskStudy, outcomes: bool = True, baseline: Sequence[str] | None = None) -> Expanded:
    """The study that its `[data]` section stands for. Whatever the user wrote wins over the layout.

    `baseline` names the columns that a fitted model reads.
    """
    if study.data is None or isinstance(study.data, Omop):  # whose sections are filled in as it is loaded
        return Expanded(study)
    if (layout := LAYOUTS.get(study.data.format)) is None:
        raise InputError(f"`format` under [data] must be one of {listed([*LAYOUTS, 'omop'])}.")
    parts = layout.read(study.data, study, Request(outcomes, baseline))
    if parts.points is not None and (study.outcome is None) != (study.prediction is None):
        raise InputError(
            f"This {study.data.format} folder lists its own prediction times and labels. To replace them, "
            "give both [outcome] and [prediction]."
        )
    if layout.in_hours and study.time_unit not in (None, "hours"):
        raise InputError(f"The times of the {study.data.format} layout are in hours. Remove `time_unit`.")
    sections = {
        "data": None,
        "time_unit": study.time_unit or "hours",
        "measurements": [_over(parts.measurements, own) for own in study.measurements]
        or [parts.measurements],
        "subjects": _over(parts.subjects, study.subjects),
        "outcome": study.outcome or parts.outcome,
        "prediction": study.prediction or parts.prediction,
    }
    return Expanded(study.model_copy(update=sections), None if study.outcome else parts.points, parts.split)


def _over(standard: AnyTable, own: AnyTable | None) -> AnyTable:
    """A section without a source of its own changes the keys that it names."""
    if own is None:
        return standard
    if own.path is not None or own.url is not None:
        return own
    changes = {key: value for key, value in own if key in own.model_fields_set and value is not None}
    changes["categorical"] = list(dict.fromkeys(standard.categorical + own.categorical))
    if own.columns is not None:
        changes["exclude"] = None
    return standard.model_copy(update=changes)


def detect_format(folder: Path) -> str | None:
    return next((name for name, layout in LAYOUTS.items() if next(members(folder, layout.sign), None)), None)


def relocated(layout: Layout, path: str | Path) -> Layout:
    """The same layout at another path. Labels that were inside the old folder are looked for in the new."""
    labels = layout.labels
    if labels is not None and Path(labels).is_relative_to(layout.path):
        labels = str(Path(path).absolute() / Path(labels).relative_to(layout.path))
    return layout.model_copy(update={"path": str(Path(path).absolute()), "labels": labels})
