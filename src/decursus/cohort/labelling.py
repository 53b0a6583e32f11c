"""How and when follow-up ended after each of a study's predictions, counting all that are left out."""

from dataclasses import dataclass

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.defined.follow_up import defined_follow_up, defined_values
from decursus.cohort.discharges import discharge_column, starts_at_discharge
from decursus.cohort.points import Points
from decursus.cohort.present import running_until
from decursus.cohort.reading.clock import HOUR, span
from decursus.cohort.reading.sources import Sources, SubjectValues
from decursus.cohort.reading.subject_columns import SubjectColumn
from decursus.cohort.scheduling import last_records
from decursus.columns.flow import Flow
from decursus.columns.outcomes import OutcomeValue, risk_causes
from decursus.errors import InputError
from decursus.follow_up import CENSORED, COMPETING, EVENT, UNKNOWN, FollowUp
from decursus.notices import notice, notice_or_warn
from decursus.study.schema import RiskOutcome
from decursus.tables.factorizing import encoded

_NO_OUTCOME, _NO_TIME = "No outcome recorded", "No outcome time"
_MOST_DROPPED = 0.05  # leaving out more than this share, of one outcome only, would bias every risk


@dataclass(frozen=True, eq=False)
class Labelled:
    """Times are hours from each subject's start."""

    recorded: FollowUp  # as the data has it, for the leak checks
    follow_up: FollowUp  # as a model learns from it: a row that is left out has an unknown cause
    horizons: tuple[float, ...]
    outcome_values: list[OutcomeValue]

    @property
    def labels(self) -> Floats:
        return self.follow_up.labels(self.horizons[0])


def horizons_of(outcome: RiskOutcome | None) -> tuple[float, ...]:
    """In hours. With no `within`, the event counts whenever it comes."""
    return tuple(span(one) / HOUR for one in (outcome.horizons if outcome else ())) or (np.inf,)


def unlabelled(sources: Sources, points: Points) -> Labelled:
    """For new data, whose outcome is not read. Only a standard layout may bring labels with it."""
    labels = np.full(len(points.times), np.nan) if points.given_labels is None else points.given_labels
    follow_up = FollowUp.of_labels(points.times / HOUR, labels)
    horizons = horizons_of(sources.study.outcome if points.given_labels is None else None)
    return Labelled(follow_up, follow_up, horizons, [])


def label_points(sources: Sources, points: Points, flow: Flow) -> Labelled:
    outcome, empty = sources.study.outcome, unlabelled(sources, points)
    recorded, values = (empty.recorded, []) if points.given_labels is not None else _read(sources, points)
    horizons, cause = empty.horizons, recorded.cause
    undated, has_horizon = np.isnan(recorded.exit), np.isfinite(horizons[0])
    exits = recorded.exit
    if has_horizon:  # an end without the event needs no date: it stays without for the whole horizon
        exits = np.where(undated & (cause == COMPETING), np.inf, exits)
    if outcome and outcome.time and sources.tables and (running := undated & (cause == CENSORED)).any():
        exits = np.where(running, _last_records(sources, recorded)[points.subjects], exits)
        notice(f"{running.sum():,} predictions are censored with no time, so at their subject's last record.")
    untimed_events = undated & (cause == EVENT) & has_horizon
    untimed_censored = np.isnan(exits) & (cause == CENSORED)
    _require_few(untimed_events, cause == EVENT, "with the event have no outcome time", "Fill those times in")
    _require_few(
        untimed_censored,
        cause != UNKNOWN,
        "are censored, and nothing says when",
        "As `time` under [outcome], name a column that has the end of follow-up for them too",
    )
    left_out = np.zeros(len(recorded), bool)
    never_at_risk = sources.defined_ends.never_at_risk if sources.defined_ends else {}
    for reason, applies in {
        **{reason: subjects[points.subjects] for reason, subjects in never_at_risk.items()},
        _NO_OUTCOME: cause == UNKNOWN,
        "Outcome at or before the prediction time": exits <= recorded.entry,
        _NO_TIME: untimed_events | untimed_censored,
    }.items():
        flow.remove(reason, own := applies & ~left_out)
        if own.any():
            text = f"{own.sum():,} of {len(own):,} predictions have no label: {reason.lower()}."
            if reason in (_NO_OUTCOME, _NO_TIME):
                notice_or_warn(text, own.sum(), len(own))
            else:  # no fault of the data
                notice(text)
        left_out |= applies
    return Labelled(recorded, FollowUp(recorded.entry, exits, cause).without(left_out), horizons, values)


def _read(sources: Sources, points: Points) -> tuple[FollowUp, list[OutcomeValue]]:
    outcome, entries, exits = sources.study.outcome, points.times / HOUR, np.full(len(points.times), np.nan)
    assert outcome is not None
    if points.visit_outcomes is not None:
        table = next(one for one in sources.tables if one.visit_outcome)
        assert table.visit_outcome is not None
        causes, values = _causes(outcome, table.visit_outcome, points.visit_outcomes, list(table.outcomes))
        return FollowUp(entries, exits, causes), values
    if (ends := sources.defined_ends) is None:
        by_subject, values = _from_columns(sources, outcome)
    else:
        # Any other end of the stay means no event, as it does with no `column`, so none need be listed.
        lenient = outcome.model_copy(update={"within": None})
        read, values = _from_columns(sources, lenient) if outcome.column else (None, [])
        by_subject = defined_follow_up(sources, ends, read)
        values = [*defined_values(outcome, ends), *values]
    return FollowUp(entries, by_subject.exit[points.subjects], by_subject.cause[points.subjects]), values


def _from_columns(sources: Sources, outcome: RiskOutcome) -> tuple[FollowUp, list[OutcomeValue]]:
    """By subject."""
    column, time = sources.column("outcome"), sources.column("outcome time")
    assert column is not None
    (places, written), followed = encoded(column.values), running_until(sources) / HOUR
    causes, exits, running = np.full(len(places), CENSORED), np.full(len(places), np.nan), ~np.isnan(followed)
    causes[~running], values = _causes(outcome, column.origin, places[~running], written)
    if count := int(running.sum()):
        values.append(OutcomeValue("(not yet discharged)", "censored", count))
        notice(f"{count:,} stays have no discharge yet, so are censored at the end of the export.")
    if time is None:
        if not (sources.schedule and sources.schedule.is_at_start):
            notice(
                "The outcome has no `time`, so it cannot be told who had already left by the prediction time."
            )
    else:
        exits = np.fmin(sources.clock.elapsed(time.as_times(), np.arange(len(causes))) / HOUR, followed)
        if (
            sources.schedule
            and sources.schedule.is_at_start
            and not starts_at_discharge(sources.study, discharge_column(sources))
        ):
            exits = _after_the_start(exits, time)
        undated = int((np.isnan(exits) & (causes == EVENT)).sum())
        if undated and not (outcome.within or outcome.is_defined):
            notice(f"{undated:,} subjects have the event but not its time, which is taken to be later.")
    return FollowUp(np.zeros(len(causes)), exits, causes), values


def _after_the_start(exits: Floats, time: SubjectValues) -> Floats:
    """An end on the day of the start, written as 0 days or as a date alone, still comes after it."""
    same_day = (exits <= 0) & (exits > -24) if time.is_by_day else exits == 0
    return np.where(same_day, 1 / HOUR, exits)


def _causes(
    outcome: RiskOutcome, column: SubjectColumn, places: Ints, values: list[str]
) -> tuple[Ints, list[OutcomeValue]]:
    return risk_causes(outcome, column.source, [column.spellings[value] for value in values], places)


def _last_records(sources: Sources, recorded: FollowUp) -> Floats:
    """The hours to each subject's last record."""
    if np.isnan(recorded.exit[recorded.cause != EVENT]).all():
        # Events would count after the last record and survival would not, which overstates every risk.
        raise InputError(
            "`time` under [outcome] is blank for everyone without the event, so it cannot be told how long "
            "the censored were followed. Name a column with the end of everyone's follow-up, or, if no "
            "event can have been missed, list those values under `no_event`."
        )
    return last_records(sources) / HOUR


def _require_few(dropped: Flags, among: Flags, problem: str, advice: str) -> None:
    if dropped.sum() > max(1, _MOST_DROPPED * among.sum()):
        raise InputError(
            f"{dropped.sum():,} of {among.sum():,} predictions {problem}. Leaving them out would bias every "
            f"risk. {advice}."
        )
