"""Labels a study's prediction points and splits them, counting all that are left out."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from decursus.arrays import Floats, Ints
from decursus.cohort.labels import ALREADY_ENDED, CENSORED_EARLY, NO_OUTCOME_TIME, FollowUp
from decursus.cohort.points import Points
from decursus.cohort.reading.clock import NUMBERS, Clock, moment, span
from decursus.cohort.reading.sources import Sources
from decursus.cohort.reading.subject_columns import SubjectColumn
from decursus.columns.flow import Flow
from decursus.columns.outcomes import OutcomeValue, risk_causes
from decursus.columns.splitting import cutoff_of, is_chosen, make_splits, settle_validation
from decursus.errors import InputError
from decursus.evaluation.splits import DROPPED, TRAIN, Splits, split_by_flag
from decursus.follow_up import CENSORED, COMPETING, EVENT, UNKNOWN
from decursus.notices import notice, warn
from decursus.study.schema import RiskOutcome, Validation
from decursus.tables.factorizing import encoded

DEFAULT_TEST_SHARE = 0.15
FEWEST_PATIENTS = 5  # with the event, and without: in all
FEWEST_IN_TRAINING = 3


@dataclass(frozen=True, eq=False)
class Labelled:
    follow_up: FollowUp
    labels: Floats
    outcome_values: list[OutcomeValue]


def label_points(sources: Sources, points: Points, flow: Flow) -> Labelled:
    outcome, unknown = sources.study.outcome, np.full(len(points.times), np.nan)
    table: list[OutcomeValue] = []
    if points.given_labels is not None:
        follow_up = FollowUp(
            points.times,
            np.select([points.given_labels == 1, points.given_labels == 0], [EVENT, COMPETING], UNKNOWN),
            unknown,
            None,
        )
    elif points.visit_outcomes is not None:
        labelling = next(one for one in sources.tables if one.visit_outcome)
        assert outcome is not None and labelling.visit_outcome is not None
        status, table = _causes(
            outcome, labelling.visit_outcome, points.visit_outcomes, list(labelling.outcomes)
        )
        follow_up = FollowUp(points.times, status, unknown, None)
    else:
        column, time = sources.column("outcome"), sources.column("outcome time")
        assert outcome is not None and column is not None
        status, table = _causes(outcome, column.origin, *encoded(column.values))
        ended = unknown
        if time is None:
            notice(
                "The outcome has no `time`, so it cannot be told who had already left by the prediction time."
            )
        else:
            ended = sources.clock.elapsed(time.as_times(), np.arange(len(status)))[points.subjects]
        follow_up = FollowUp(
            points.times, status[points.subjects], ended, span(outcome.within) if outcome.within else None
        )
        if (
            time
            and not outcome.within
            and (undated := int((np.isnan(ended) & np.isin(follow_up.status, [EVENT, CENSORED])).sum()))
        ):
            notice(f"{undated:,} predictions have an outcome but not its time, which is taken to be later.")
    labels, reasons = follow_up.labels()
    for reason, applies in reasons.items():
        flow.remove(reason, applies)
        if count := int(applies.sum()):
            selects = reason in (ALREADY_ENDED, CENSORED_EARLY, NO_OUTCOME_TIME)
            many = count * 10 > len(labels)
            (warn if many else notice)(
                f"{count:,} of {len(labels):,} predictions ({count / len(labels):.0%}) have no label: "
                f"{reason.lower()}.{' The figures hold only for the others.' if many and selects else ''}"
            )
    return Labelled(follow_up, labels, table)


def _causes(
    outcome: RiskOutcome, column: SubjectColumn, places: Ints, values: list[str]
) -> tuple[Ints, list[OutcomeValue]]:
    return risk_causes(outcome, column.source, [column.spellings[value] for value in values], places)


def require_both_classes(labels: Floats, patients: Ints, fewest: int, where: str, advice: str) -> None:
    events, others = (len(np.unique(patients[labels == label])) for label in (1, 0))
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
    """`parts` is a standard layout's own split. A split in time also censors the training labels."""
    validation, labels = sources.study.validation, labelled.labels
    patients = sources.patients[points.subjects]
    advice = "Check [outcome] and the prediction time, or bring more patients."
    require_both_classes(labels, patients, FEWEST_PATIENTS, "In all", advice)
    rows = np.flatnonzero(~np.isnan(labels))
    subjects = points.subjects[rows]
    if parts is not None and not is_chosen(validation):
        part_of = dict(zip(parts["id"], parts["part"], strict=True))
        part = np.array([part_of.get(one, "train") for one in sources.ids])[subjects]
        splits = split_by_flag(patients[rows], part == "test", "layout", part == "tuning")
        blank = np.zeros(len(rows), bool)
    else:
        validation = settle_validation(validation, patients[rows], labels[rows], DEFAULT_TEST_SHARE)
        column = sources.column("split") or sources.column("split time") or sources.column("start")
        values = column and column.values.gather(subjects)
        splits = make_splits(validation, patients[rows], labels[rows], values)
        by_column = values is not None and splits.kind in ("after", "held_out")
        blank = values.is_null().to_numpy() if values is not None and by_column else np.zeros(len(rows), bool)
    flow.remove("No value to split on", blank)
    flow.remove("Other stays of held-out patients", (splits.fold == DROPPED) & ~blank)
    splits = splits.spread(rows, len(labels))
    if splits.kind == "after":
        cutoffs = np.where(
            splits.fold == TRAIN, _cutoffs(sources, cutoff_of(validation))[points.subjects], np.nan
        )
        follow_up = labelled.follow_up.known_by(cutoffs)
        labels = follow_up.labels()[0]
        unknown = np.isnan(labels) & (splits.fold == TRAIN)
        flow.remove("Training outcome not yet known at the split date", unknown)
        splits.fold[unknown] = DROPPED
    labels = np.where(splits.fold == DROPPED, np.float32(np.nan), labels)
    for fold in range(max(splits.count, 1)):
        train = splits.train(fold)
        require_both_classes(
            labels[train], patients[train], FEWEST_IN_TRAINING, "In training", "Hold fewer out."
        )
    if splits.count and len(np.unique(labels[splits.held_out])) < 2:
        warn("The held-out patients all have the same outcome, so discrimination cannot be measured.")
    return validation, splits, replace(labelled, labels=labels)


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
    when = moment(cutoff, "`after`")
    kind = clock.starts.kind if when.dated else when.kind
    return clock.elapsed(replace(when, kind=kind, values=np.repeat(when.values, len(everyone))), everyone)
