"""Stays with their measurements. The stay task reads the admissions, and the cohort the measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats, Ints
from decursus.cohort.build import data_for_model, data_to_fit
from decursus.cohort.cohort import Cohort
from decursus.cohort.labelling import Labelled
from decursus.cohort.points import Points, find_points
from decursus.cohort.reading.clock import DAY, HOUR
from decursus.cohort.reading.sources import Sources
from decursus.cohort.risk_data import RiskData
from decursus.cohort.vocabulary import Vocabulary
from decursus.columns.flow import Flow
from decursus.course.reading import days_of_stay, read_sources, time_of_day, with_id
from decursus.errors import InputError
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.splits import DROPPED, TRAIN, Splits
from decursus.follow_up import CENSORED, COMPETING, EVENT, UNKNOWN, FollowUp
from decursus.running.jobs import seed_for
from decursus.stay.data.admissions import ReadAdmissions, read_admissions
from decursus.stay.data.calendar import DatePart
from decursus.stay.data.preparation import StayData, prepare, subgroups_of
from decursus.stay.data.stays import PLACEHOLDER, Stays, frame_of
from decursus.study.schema import CourseStudy, Selection, StayOutcome


class Training(NamedTuple):
    """All that one model learns from."""

    cohort: Cohort  # with the inputs that were chosen on `rows`
    rows: Ints
    weights: Floats | None  # for each of the cohort's rows, where the export could not hold every stay
    stays: Stays  # whether or not they lasted to a prediction
    whole_days: bool
    outcome: StayOutcome
    seed: int


@dataclass(frozen=True, eq=False)
class CourseData:
    """A row is one prediction."""

    study: CourseStudy
    admissions: ReadAdmissions
    stays: Stays  # those of `admissions`, as training may see the ones that it learns from
    measured: RiskData
    stay_of_row: Ints  # a place in `stays`, or -1
    whole_days: bool  # whether stays are counted from date to date
    of_stays: StayData | None = None  # in a fit: the stays' own split and leak checks

    @property
    def cohort(self) -> Cohort:
        return self.measured.cohort

    @property
    def splits(self) -> Splits:
        return self.measured.splits

    @property
    def fingerprint(self) -> str:
        return self.measured.fingerprint

    @cached_property
    def days_so_far(self) -> Floats:
        cohort = self.cohort
        return days_of_stay(self.measured.sources, cohort.point_subjects, cohort.point_times, self.whole_days)

    @cached_property
    def subgroups(self) -> dict[str, Array]:
        """By stay."""
        return subgroups_of(self.study, self.admissions)

    def training(self, fold: int | None = None) -> Training:
        """For one fold's model, or else for the one that is saved. In new data, it has every row."""
        stays: Ints
        if self.of_stays is None:
            cohort, rows, stays, name = self.cohort, self.cohort.followed, np.arange(len(self.stays)), ""
        elif fold is None or self.splits.kind != "folds":
            cohort, rows, stays, name = self.cohort, self.splits.final, self.of_stays.splits.final, "final"
        else:
            cohort, name = self.measured.fold_cohorts[fold], f"fold-{fold + 1}"
            rows, stays = self.splits.train(fold), self.of_stays.splits.train(fold)
        weights = None if (self.stays.weights == 1).all() else self.stays.weights[self.stay_of_row]
        own, seed = self.stays.select([]).take(stays), seed_for(self.study.validation.seed, name)
        return Training(cohort, rows, weights, own, self.whole_days, self.study.outcome, seed)

    def rest_of_stays(self, rows: Ints) -> Stays:
        """What was left of the stay at each of these rows, as if it began then."""
        stays = self.stays.select([]).take(self.stay_of_row[rows])
        left = (stays.days - self.days_so_far[rows]).round(9)
        return replace(stays, follow_up=FollowUp(np.zeros(len(rows)), left, stays.follow_up.cause))


def prepare_course(study: CourseStudy) -> CourseData:
    of_stays = prepare(with_id(study))
    admissions, fold = of_stays.admissions, of_stays.splits.fold
    assert isinstance(of_stays.study, CourseStudy)
    study = of_stays.study.model_copy(update={"selection": Selection()})
    whole, known = admissions.stays.follow_up, of_stays.known.follow_up
    trains = fold == TRAIN
    follow_up = FollowUp(
        whole.entry, np.where(trains, known.exit, whole.exit), np.where(trains, known.cause, whole.cause)
    )
    stays = replace(admissions.stays, follow_up=follow_up)
    whole_days = not (stays.days[stays.ended] % 1).any()
    columns = [name for name in of_stays.final.stays.columns.columns if name != PLACEHOLDER]
    sources, flow = _sources(study, admissions, columns, None, whole_days), Flow(admissions.flow)
    points, labelled, stay_of_row = _follow(sources, admissions, stays, whole_days, flow)
    by_row = np.where(labelled.follow_up.is_followed, fold[stay_of_row], DROPPED)
    dropped = labelled.follow_up.is_followed & (by_row == DROPPED)
    flow.remove("Other stays of held-out patients, or nothing to split on", dropped)
    labelled = replace(labelled, follow_up=labelled.follow_up.without(dropped))
    splits = replace(of_stays.splits, fold=by_row)
    _require_enough(splits, of_stays.splits.count, labelled.follow_up, sources.patients[points.subjects])
    measured = data_to_fit(sources.study, sources, points, labelled, splits, flow)
    return CourseData(study, admissions, stays, measured, stay_of_row, whole_days, of_stays)


def read_with_outcomes(
    study: CourseStudy, vocabulary: Vocabulary, date_parts: Sequence[DatePart], whole_days: bool
) -> CourseData:
    """Another cohort, as a fitted model reads it."""
    columns = [column.name for column in vocabulary.baseline]
    admissions = read_admissions(with_id(study), columns, date_parts, vocabulary.formats.subjects)
    assert isinstance(admissions.study, CourseStudy)
    study, stays = admissions.study, admissions.stays
    if whole_days != (not (stays.days[stays.ended] % 1).any()):
        kinds = ("in whole days", "to the hour") if whole_days else ("to the hour", "in whole days")
        raise InputError(
            f"The model learned from stays counted {kinds[0]}, and those of {admissions.table.name} "
            f"are counted {kinds[1]}. Give them as in the training data."
        )
    sources, flow = _sources(study, admissions, columns, vocabulary, whole_days), Flow(admissions.flow)
    points, labelled, stay_of_row = _follow(sources, admissions, stays, whole_days, flow)
    if not labelled.follow_up.ended.any():
        raise InputError(f"No stay of {admissions.table.name} ended after a prediction. Check `time_unit`.")
    measured = data_for_model(sources.study, sources, points, labelled, vocabulary, True, flow)
    return CourseData(study, admissions, stays, measured, stay_of_row, whole_days)


def _sources(
    study: CourseStudy,
    admissions: ReadAdmissions,
    columns: list[str],
    fitted: Vocabulary | None,
    whole_days: bool,
) -> Sources:
    """A row of the table that has no usable outcome ends as it starts, and so is never predicted."""
    stays, places, table = admissions.stays, admissions.places, admissions.table
    in_table = pl.Series([None] * table.height, dtype=pl.Int64).scatter(places, np.arange(len(places)))
    ends = np.zeros(table.height)
    ends[places] = stays.days - (time_of_day(admissions.admitted) if whole_days else 0)
    baseline = frame_of([stays.columns[name].gather(in_table) for name in columns], table.height)
    return read_sources(study, table, baseline, np.rint(ends * DAY), fitted, labelled=True)


def _follow(
    sources: Sources, admissions: ReadAdmissions, stays: Stays, whole_days: bool, flow: Flow
) -> tuple[Points, Labelled, Ints]:
    """The predictions, how the stay went on after each, and which stay that is."""
    stay_in_table = np.full(admissions.table.height, -1)
    stay_in_table[admissions.places] = np.arange(len(stays))
    points = find_points(sources, None, Flow())
    stay = stay_in_table[sources.table_rows][points.subjects]
    flow.remove("Not in at any time that is predicted", ~np.isin(np.arange(len(stays)), stay))
    flow.start("Prediction times", len(points.times), "predictions")
    hours = points.times / HOUR
    so_far = days_of_stay(sources, points.subjects, hours, whole_days)
    left = np.floor(stays.days[stay]) - np.floor(so_far) if whole_days else stays.days[stay] - so_far
    cause = np.select([stays.died[stay], stays.discharged[stay]], [EVENT, COMPETING], CENSORED)
    follow_up = FollowUp(hours, hours + 24 * left, cause)
    recorded = FollowUp(hours, 24 * stays.days[stay], np.where(stay < 0, UNKNOWN, cause))
    left_out = np.zeros(len(hours), bool)
    for reason, applies in {
        "Of an admission that was left out": stay < 0,
        "Before admission": hours < 0,
        "Before the export's period began": so_far < stays.follow_up.entry[stay],
        "After the stay had ended, or was last seen": follow_up.duration <= 1 / HOUR,
    }.items():
        flow.remove(reason, applies & ~left_out)
        left_out |= applies
    return points, Labelled(recorded, follow_up.without(left_out), (np.inf,), admissions.statuses), stay


def _require_enough(splits: Splits, folds: int, follow_up: FollowUp, patients: Ints) -> None:
    for fold in range(max(folds, 1)):
        rows = splits.train(fold)
        ended = count_patients(patients[rows[follow_up.ended[rows]]])
        if ended < 2 * MIN_PATIENTS or (folds and not len(splits.test(fold))):
            raise InputError(
                f"Too few stays last until a prediction: {ended:,} patients' in training, and "
                f"{count_patients(patients[splits.test(fold)]):,} held out. Check `time_unit`, predict "
                "earlier with `at` under [prediction], or bring more stays."
            )
