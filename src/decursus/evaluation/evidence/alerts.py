"""Alerts counted as a ward feels them: by patient-day and by event, not by prediction."""

from functools import cached_property

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.evaluation.evidence.results import AlertBurden, AlertLine
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import proportion
from decursus.evaluation.thresholds import TABLED
from decursus.follow_up import EVENT, FollowUp

_SECONDS_AN_HOUR = 3600
_THRESHOLDS = (*TABLED, 0.005, 0.03, 0.15)  # risks within hours are small


class Watch:
    """The predictions of some subjects, ordered by subject and time. Times are in hours."""

    def __init__(self, subjects: Ints, follow_up: FollowUp, outcomes: Outcomes, until: Floats) -> None:
        """`until` is when each subject's watch ended. It is NaN where all are predicted once."""
        self._subjects, self._follow_up, self._outcomes, self._until = subjects, follow_up, outcomes, until
        self._goes_on = np.append(subjects[1:] == subjects[:-1], False)  # whether a row's subject has another
        self._is_right = outcomes.labels == 1

    def burden(self, risks: Floats, threshold: float | None, snooze_hours: float) -> AlertBurden:
        """A threshold at which few patients are alerted has no line."""
        thresholds = sorted({*_THRESHOLDS, threshold or TABLED[0]})
        raised = {one: self._raised(risks >= one, snooze_hours) for one in thresholds}
        return AlertBurden(
            threshold=threshold,
            snooze_hours=snooze_hours,
            patient_days=self._patient_days,
            patients=len(np.unique(self._subjects)),
            events=len(self._event_rows),
            lines=[
                self._line(one, rows)
                for one, rows in raised.items()
                if count_patients(self._outcomes.patients[rows]) >= MIN_PATIENTS
            ],
        )

    @cached_property
    def _patient_days(self) -> float:
        first = np.unique(self._subjects, return_index=True)[1]
        return float((self._until - self._follow_up.entry[first]).sum()) / 24

    @cached_property
    def _event_rows(self) -> Ints:
        """The last row before each event. Where each visit has its own label, a run of them is one event.

        An event under watch that no horizon reached could not be caught, and counts as missed.
        """
        continues = self._goes_on & np.roll(self._is_right, -1)
        is_event, last = self._is_right & ~continues, self._follow_up.take(~self._goes_on)
        is_event[~self._goes_on] |= (last.cause == EVENT) & (last.exit <= self._until)
        return np.flatnonzero(is_event)

    def _raised(self, high: Flags, snooze_hours: float) -> Ints:
        """The rows that ring: a subject's first high one, and each that is a snooze after the last."""
        rows = np.flatnonzero(high)
        if not snooze_hours or not len(rows):
            return rows
        seconds = np.rint(self._follow_up.entry[rows] * _SECONDS_AN_HOUR).astype(np.int64)
        subjects, snooze = self._subjects[rows], max(1, round(snooze_hours * _SECONDS_AN_HOUR))
        clock = subjects * (np.ptp(seconds) + snooze + 1) + seconds  # one subject after another
        following, rings = np.searchsorted(clock, clock + snooze), np.zeros(len(rows), bool)
        latest = np.unique(subjects, return_index=True)[1]
        while len(latest):
            rings[latest] = True
            latest = following[latest][np.append(subjects, -1)[following[latest]] == subjects[latest]]
        return rows[rings]

    def _line(self, threshold: float, raised: Ints) -> AlertLine:
        patients, weights, events = self._outcomes.patients, self._outcomes.weights, self._event_rows
        right = raised[self._is_right[raised]]
        caught, first = np.unique(np.searchsorted(events, right), return_index=True)
        is_caught = np.isin(np.arange(len(events)), caught)
        warnings = self._follow_up.duration[right[first]]
        timed = np.isfinite(warnings)
        quartiles = None
        if count_patients(patients[right[first][timed]]) >= MIN_PATIENTS:
            quartiles = np.quantile(warnings[timed], [0.25, 0.5, 0.75]).tolist()
        alerted = len(np.unique(self._subjects[raised]))
        return AlertLine(
            threshold=threshold,
            alerts=len(raised),
            alerts_per_100_patient_days=100 * len(raised) / self._patient_days,
            patients_alerted=alerted,
            events_caught=len(caught),
            share_caught=proportion(is_caught, patients[events], weights[events]),
            share_right=proportion(self._is_right[raised], patients[raised], weights[raised]),
            warning_hours=quartiles,
            patients_per_event=alerted / weights[events[caught]].sum() if len(caught) else None,
        )
