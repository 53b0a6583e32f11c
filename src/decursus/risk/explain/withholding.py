"""Asks a model again with something left out. It needs only `logits`, so it describes any model whole."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.follow_up import FollowUp
from decursus.learners.ensemble import RiskModel
from decursus.running.jobs import stop_if_cancelled

# Altered copies are scored together, about this many records or series at a time.
BATCH = 500_000

# The subjects that a change touches, and a cohort of those subjects after it.
Change = tuple[Ints, Cohort]


@dataclass(frozen=True)
class Moments:
    """One prediction for each of some subjects, with only the records that it saw."""

    model: RiskModel
    cohort: Cohort

    @classmethod
    def at(cls, model: RiskModel, cohort: Cohort, rows: Ints) -> "Moments":
        """`rows` ascend, and no two have the same subject."""
        whole = cls(model, cohort.take(rows))
        return cls(model, whole.cohort.withhold(whole.ages < 0))

    @cached_property
    def subjects(self) -> Ints:
        return self.cohort.series_of_records() // len(self.cohort.variables)

    @cached_property
    def variables(self) -> Ints:
        return self.cohort.series_of_records() % len(self.cohort.variables)

    @cached_property
    def ages(self) -> Floats:
        """Hours from each record to its subject's prediction."""
        return self.cohort.point_times[self.subjects] - self.cohort.times

    @cached_property
    def logits(self) -> Floats:
        return self.model.logits(self.cohort, np.arange(len(self.cohort.ids))).astype(np.float64)

    def without_records(self, records: Flags) -> Change:
        touched = np.unique(self.subjects[records])
        return touched, self.cohort.withhold(records).take(touched)

    def without_input(self, place: int) -> Change:
        """Inputs are numbered through the variables, then the baseline columns."""
        if (column := place - len(self.cohort.variables)) < 0:
            return self.without_records(self.variables == place)
        baseline = self.cohort.baseline.copy()
        touched = np.flatnonzero(~np.isnan(baseline[:, column]))
        baseline[:, column] = np.nan
        return touched, replace(self.cohort, baseline=baseline).take(touched)

    def logits_after(self, changes: Iterable[Change]) -> Floats:
        """[change, subject]. A subject whom a change does not touch keeps exactly the same log odds."""
        answers: list[Floats] = []
        waiting: list[Change] = []
        size = 0
        for change in changes:
            waiting.append(change)
            size += len(change[1].values) + len(change[1].offsets)
            if size >= BATCH:
                answers += self._score(waiting)
                waiting, size = [], 0
        return np.reshape(answers + self._score(waiting), (-1, len(self.logits)))

    def _score(self, changes: list[Change]) -> list[Floats]:
        stop_if_cancelled()
        answers = np.tile(self.logits, (len(changes), 1))
        if count := sum(len(touched) for touched, _ in changes):
            which = np.concatenate([np.full(len(touched), n) for n, (touched, _) in enumerate(changes)])
            subjects = np.concatenate([touched for touched, _ in changes])
            answers[which, subjects] = self.model.logits(_joined([c for _, c in changes]), np.arange(count))
        return list(answers)


def _joined(parts: list[Cohort]) -> Cohort:
    """The subjects of several cohorts, each with one prediction, one after another."""
    fields = ("values", "times", "ids", "patients", "baseline")
    joined: dict[str, Any] = {
        field: np.concatenate([getattr(part, field) for part in parts]) for field in fields
    }
    joined["follow_up"] = FollowUp.joined([part.follow_up for part in parts])
    lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    return replace(
        parts[0], **joined, offsets=np.cumsum(lengths), point_subjects=np.arange(len(joined["ids"]))
    )
