"""Splits a cohort's predictions, and makes sure that each training part has enough to learn from."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cohort.labelling import Labelled
from decursus.cohort.points import Points
from decursus.cohort.reading.clock import HOUR, Clock, moment
from decursus.cohort.reading.sources import Sources
from decursus.columns.flow import Flow
from decursus.columns.splitting import cutoff_of, is_chosen, make_splits, settle_validation
from decursus.errors import InputError
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.splits import DROPPED, TRAIN, Splits, split_by_flag
from decursus.follow_up import FollowUp
from decursus.notices import notice, warn
from decursus.study.now import in_zone
from decursus.study.schema import Validation
from decursus.survival_curves import kaplan_meier
from decursus.tables.parsing.dates import NUMBERS

DEFAULT_TEST_SHARE = 0.15
FEWEST_PATIENTS = 5  # with the event, and without: in all
FEWEST_IN_TRAINING = 3
_MOST_UNSEEN = 0.15  # the share that may be still at risk when follow-up gives out before the horizon


def require_both_classes(labels: Floats, patients: Ints, fewest: int, where: str, advice: str) -> None:
    events, others = (count_patients(patients[labels == label]) for label in (1, 0))
    if min(events, others) < fewest:
        raise InputError(
            f"{where}, {events:,} patients have the event and {others:,} do not "
            f"({int((labels == 1).sum()):,} and {int((labels == 0).sum()):,} predictions; "
            f"{int(np.isnan(labels).sum()):,} more have no label). At least {fewest} of each are needed. "
            f"{advice}"
        )


def split_points(
    sources: Sources, points: Points, labelled: Labelled, parts: pl.DataFrame | None, flow: Flow
) -> tuple[Validation, Splits, Labelled]:
    """`parts` is a standard layout's own split. A split in time also censors the training rows."""
    validation, labels = sources.study.validation, labelled.labels
    patients = sources.patients[points.subjects]
    advice = "Check [outcome] and the prediction time, or bring more patients."
    if (labelled.follow_up.is_followed & np.isnan(labels)).any():
        require_follow_up(labelled.follow_up.take(labelled.follow_up.is_followed), max(labelled.horizons))
    require_both_classes(labels, patients, FEWEST_PATIENTS, "In all", advice)
    follow_up = labelled.follow_up
    rows = np.flatnonzero(follow_up.is_followed)
    subjects = points.subjects[rows]
    if parts is not None and not is_chosen(validation):
        part_of = dict(zip(parts["id"], parts["part"], strict=True))
        part = np.array([part_of.get(one, "train") for one in sources.ids])[subjects]
        splits = split_by_flag(patients[rows], part == "test", "layout", part == "tuning")
        blank = np.zeros(len(rows), bool)
    else:
        validation = settle_validation(validation, patients[rows], labels[rows], DEFAULT_TEST_SHARE)
        column = sources.column("split") or sources.column("split time") or sources.column("start")
        site = sources.column("site")
        values = site.as_written().gather(subjects) if site else column and column.values.gather(subjects)
        splits = make_splits(validation, patients[rows], labels[rows], values, subjects)
        by_column = site is not None or splits.kind in ("after", "held_out")
        blank = values.is_null().to_numpy() if values is not None and by_column else np.zeros(len(rows), bool)
    flow.remove("No value to split on", blank)
    flow.remove("Other stays of held-out patients", (splits.fold == DROPPED) & ~blank)
    splits = splits.spread(rows, len(labels))
    if splits.kind == "after":
        cutoffs = np.where(
            splits.fold == TRAIN, _cutoffs(sources, cutoff_of(validation))[points.subjects], np.nan
        )
        follow_up = follow_up.known_by(cutoffs / HOUR)
        unknown = ~follow_up.is_followed & (splits.fold == TRAIN)
        flow.remove("Training predictions that fall after the split date", unknown)
        splits.fold[unknown] = DROPPED
    labelled = replace(labelled, follow_up=follow_up.without(splits.fold == DROPPED))
    labels = labelled.labels
    for fold in range(max(splits.count, 1)):
        train = splits.train(fold)
        require_follow_up(follow_up.take(train), max(labelled.horizons))
        require_both_classes(
            labels[train], patients[train], FEWEST_IN_TRAINING, "In training", "Hold fewer out."
        )
    if splits.count and not np.isin((0, 1), labels[splits.held_out]).all():
        warn("Held-out patients whose outcome is known all have the same one, so AUROC cannot be measured.")
    return validation, splits, labelled


def require_follow_up(follow_up: FollowUp, horizon: float) -> None:
    """No risk can be learnt for a time to which nobody was followed, unless nearly all had ended by then."""
    durations = np.where(np.isnan(follow_up.exit), np.inf, follow_up.duration)
    longest = np.sort(durations)[-FEWEST_IN_TRAINING:][0]
    if longest >= horizon or follow_up.ended.all():
        return
    at_risk = kaplan_meier(FollowUp(np.zeros(len(durations)), durations, follow_up.cause)).at(durations.max())
    if at_risk > _MOST_UNSEEN:
        advice = "Shorten `within`" if np.isfinite(horizon) else "Give a horizon as `within`"
        raise InputError(
            f"Follow-up in training gives out about {longest / 24:,.3g} days after the prediction, when "
            f"{at_risk:.0%} are still at risk, so a later risk cannot be learnt. {advice} under [outcome], "
            "or train on longer follow-up."
        )


def _cutoffs(sources: Sources, cutoff: datetime | float) -> Floats:
    """How long after each subject's start the split date falls."""
    everyone, clock = np.arange(len(sources.ids)), sources.clock
    column = sources.column("split time")
    if column is not None and not (isinstance(cutoff, datetime) and clock.starts.dated):
        if not isinstance(cutoff, datetime) or clock.starts.kind == NUMBERS:
            notice(
                "The split is not on the subjects' own clock, so training outcomes are not censored at it."
            )
            return np.full(len(everyone), np.nan)
        clock = Clock(clock.unit, column.as_times())
    when = moment(in_zone(cutoff, clock.starts.zone) if isinstance(cutoff, datetime) else cutoff, "`after`")
    kind = clock.starts.kind if when.dated else when.kind
    return clock.elapsed(replace(when, kind=kind, values=np.repeat(when.values, len(everyone))), everyone)
