"""The one interface of every risk model: an ensemble of learners, blended and calibrated."""

import hashlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit

from decursus.arrays import Floats, Ints, State, joined, split
from decursus.cohort.cohort import Cohort
from decursus.errors import InputError
from decursus.evaluation.splits import patient_folds, patient_share
from decursus.learners.catalogue import learner_of, model_named
from decursus.learners.learner import Lesson
from decursus.learners.log import TrainingLog
from decursus.learners.member import fit_member
from decursus.learners.recipes import filled
from decursus.learners.regression import blend_weights
from decursus.running.jobs import Runner, seed_for
from decursus.study.schema import ModelSettings

_PAPER_SHARE = 0.15
_FEWEST_FOLDS = 6
_ROWS_A_JOB = 512
_MOST_CORES_EACH = 8


class RiskModel:
    """Predicts on cohorts with the variables and baseline levels that it was fitted on.

    Each member trains on all but one fold of the patients and stops on that fold. So the ensemble learns from
    everyone, and the blend is calibrated on predictions for patients whom their member never trained on.
    """

    def __init__(self, settings: ModelSettings, kinds: Sequence[str]) -> None:
        self.settings, self.kinds = filled(settings), tuple(kinds)
        self.blend = np.array([0.0] + [1 / len(kinds)] * len(kinds))  # the intercept, then each kind's weight
        self.members: dict[str, list[Any]] = {}
        self._parts: dict[str, State] = {}

    def fit(self, cohort: Cohort, rows: Ints, seed: int, runner: Runner, tuning: Ints | None = None) -> Self:
        """Learns from these labelled rows alone. `tuning` rows, if a layout names any, stop and calibrate."""
        rows = rows[~np.isnan(cohort.labels[rows])]
        splits = self._inner_splits(cohort, rows, seed, tuning)
        learners, cores = {kind: learner_of(kind) for kind in self.kinds}, min(runner.cores, _MOST_CORES_EACH)
        jobs = {
            str(member): (learners, Lesson(train, stop, self.settings, seed_for(seed, member), cores), runner)
            for member, (train, stop) in enumerate(splits)
        }
        # Kept jobs are filed under all that decides them, so no other fit can take them for its own.
        identity = f"{seed} {self.kinds} {self.settings!r}".encode() + np.concatenate(splits[0]).tobytes()
        runner = runner.within(hashlib.sha256(identity).hexdigest()[:16])
        states = runner.keep(fit_member, jobs, "Training", shared=[cohort])
        unseen = np.concatenate([arrays.pop("unseen") for _, arrays in states.values()], axis=1)
        if self.settings.recipe == "tuned":
            stopped, where = np.unique(np.concatenate([stop for _, stop in splits]), return_inverse=True)
            sums = [np.bincount(where, part) for part in unseen]
            logits, usual = (sums / np.bincount(where)).T, [learner.share for learner in learners.values()]
            self.blend = blend_weights(logits, cohort.labels[stopped], cohort.patients_of(stopped), usual)
        return self._assemble(
            {f"{member}/{key}": part for member, own in states.items() for key, part in split(own).items()}
        )

    def _inner_splits(
        self, cohort: Cohort, rows: Ints, seed: int, tuning: Ints | None
    ) -> list[tuple[Ints, Ints]]:
        members, patients, labels = self.settings.members or 1, cohort.patients_of(rows), cohort.labels[rows]
        counts = [len(np.unique(patients[labels == label])) for label in (1, 0)]
        if min(counts) < 2:
            raise InputError(
                f"Training has {counts[0]} patients with the event and {counts[1]} without. "
                "A model needs many more of each: hold out fewer, or add data."
            )
        if tuning is not None and len(tuning):
            return [(rows, tuning)] * members
        if self.settings.recipe == "paper":
            held = [
                patient_share(patients, labels, _PAPER_SHARE, seed_for(seed, "stop", n))
                for n in range(members)
            ]
        else:
            count = min(max(members, _FEWEST_FOLDS), counts[0])
            folds = patient_folds(patients, labels, count, seed_for(seed, "stop"))
            held = [folds == member % count for member in range(members)]
        return [(rows[~stop], rows[stop]) for stop in held]

    def _assemble(self, parts: dict[str, State]) -> Self:
        self._parts = parts
        self.members = {
            kind: [learner_of(kind)(self.settings, part) for key, part in parts.items() if key.endswith(kind)]
            for kind in self.kinds
        }
        return self

    def logits(self, cohort: Cohort, rows: Ints, runner: Runner | None = None) -> Floats:
        """Calibrated log odds for these rows, which must ascend. A runner shares many between its cores."""
        if runner and len(rows) > _ROWS_A_JOB:
            blocks = [(rows[start : start + _ROWS_A_JOB],) for start in range(0, len(rows), _ROWS_A_JOB)]
            return np.concatenate(runner.map(RiskModel.logits, blocks, "Scoring", shared=[self, cohort]))
        if len(rows) == 0:
            return np.empty(0)
        parts = [learner_of(kind).logits(members, cohort, rows) for kind, members in self.members.items()]
        return self.blend[0] + (self.blend[1:, None] * parts).sum(0)

    def risks(self, cohort: Cohort, rows: Ints, runner: Runner | None = None) -> Floats:
        return expit(self.logits(cohort, rows, runner))

    def recalibrate(self, slope: float, intercept: float) -> None:
        """From now on, log odds are multiplied by `slope` and moved by `intercept`."""
        self.blend = self.blend * slope
        self.blend[0] += intercept

    @property
    def attends(self) -> bool:
        """Whether `learners.network.attention` applies."""
        network = model_named(self.settings.name).network
        return network is not None and network.attends

    @property
    def training(self) -> TrainingLog:
        logs = [member.log for member in self.members.get("network", [])]
        summary = " ".join(f"Network {number} {log.stopped}" for number, log in enumerate(logs, 1))
        return TrainingLog(dict(zip(self.kinds, self.blend[1:].tolist(), strict=True)), logs, summary)

    def state(self) -> State:
        """All that `restore` needs."""
        plain, arrays = joined(self._parts)
        return plain, arrays | {"blend": self.blend}

    def restore(self, state: State) -> Self:
        self.blend = np.array(state[1]["blend"])
        return self._assemble(split(state))


def make_model(settings: ModelSettings) -> RiskModel:
    """An unfitted model. The paper's recipe has no teachers."""
    learners = model_named(settings.name).learners
    return RiskModel(settings, learners if settings.recipe == "tuned" else learners[-1:])


def reference_model(kind: str) -> RiskModel:
    """A quick `"logistic"` or `"timing"` model, for the report to set beside the real one."""
    return RiskModel(ModelSettings(name="logistic", members=2), [kind])
