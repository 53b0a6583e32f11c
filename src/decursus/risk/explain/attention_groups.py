"""The groups of patients for whom a study asks to see ConCare's attention."""

import numpy as np

from decursus.arrays import Flags
from decursus.cohort.inputs import baseline_columns
from decursus.cohort.risk_data import RiskData
from decursus.errors import InputError, did_you_mean
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.subgroups import groups_of
from decursus.tables.text import fold_name, listed, shown

_WHO = {"event": "With the event", "no event": "Without the event", "all": "Everyone"}


def named_groups(data: RiskData) -> dict[str, Flags]:
    """By title, each group among the cohort's labelled rows. Empty if the study has no [attention]."""
    if (asked := data.study.attention) is None:
        return {}
    cohort = data.cohort
    baseline = baseline_columns(cohort, cohort.baseline)
    columns = baseline | data.subgroups
    names = dict(zip(map(fold_name, cohort.baseline_names), baseline, strict=True))
    column = (names | {fold_name(name): name for name in columns}).get(fold_name(asked.by))
    if column is None:
        raise InputError(
            f"`by` under [attention] is {shown(asked.by)}, which is neither a baseline column of the "
            f"model nor one of `subgroups` under [validation]. Add it to either."
            f"{did_you_mean(asked.by, columns)}"
        )
    subjects, event = cohort.point_subjects[cohort.labelled], cohort.labels[cohort.labelled] == 1
    among = {"event": event, "no event": ~event, "all": np.ones_like(event)}[asked.among]
    patients = cohort.patients[subjects]
    groups = {
        level: rows & among
        for level, rows in groups_of(columns[column][subjects], patients, parts=2).items()
        if count_patients(patients[rows & among]) >= MIN_PATIENTS
    }
    levels = {fold_name(level): level for level in groups}
    too_few = f'{MIN_PATIENTS} or more patients with `among` = "{asked.among}"'
    if not groups:
        raise InputError(
            f"Under [attention], no group of {shown(column)} has {too_few}. Change `by` or `among`."
        )
    if unknown := [level for level in asked.groups if fold_name(level) not in levels]:
        raise InputError(
            f"`groups` under [attention] has {listed(unknown)}, but the groups of {shown(column)} that have "
            f"{too_few} are {listed([*groups])}. Choose from those, or change `among`."
        )
    wanted = [levels[fold_name(level)] for level in asked.groups] or list(groups)
    return {f"{_WHO[asked.among]}, where {column} is {level}": groups[level] for level in wanted}
