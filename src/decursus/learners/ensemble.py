"""The one interface of every risk model: an ensemble of learners, blended and calibrated."""

import hashlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from decursus.arrays import Floats, Ints, State, joined, split, under
from decursus.cohort.cohort import Cohort
from decursus.cohort.observed import observed
from decursus.errors import InputError
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.splits import patient_folds, patient_share
from decursus.learners.blend import Blend
from decursus.learners.catalogue import learner_of, model_named
from decursus.learners.correction import fit_correction, log_odds
from decursus.learners.intervals import Intervals
from decursus.learners.learner import Lesson
from decursus.learners.log import TrainingLog
from decursus.learners.member import fit_member
from decursus.learners.recipes import filled
from decursus.learners.sampling import sample_of
from decursus.running.jobs import Runner, seed_for
from decursus.special import expit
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

    intervals: Intervals
    blend: Blend
    _correction: Floats  # [intercept | slope, horizon], on the log odds of each risk

    def __init__(self, settings: ModelSettings, kinds: Sequence[str]) -> None:
        self.settings, self.kinds = filled(settings), tuple(kinds)
        self.members: dict[str, list[Any]] = {}
        self._parts: dict[str, State] = {}

    def fit(self, cohort: Cohort, rows: Ints, seed: int, runner: Runner, tuning: Ints | None = None) -> Self:
        """Learns from these followed rows alone. `tuning` rows, if a layout names any, stop and calibrate."""
        splits = self._inner_splits(cohort, rows, seed, tuning)
        lesson = self._lesson(cohort, np.union1d(*splits[0]), min(runner.cores, _MOST_CORES_EACH))
        if (model := model_named(self.settings.name)).by_period:
            has_event = lesson.trials(cohort, lesson.train).events[..., 0].any(1)
            events = count_patients(cohort.patients_of(lesson.train[has_event]))
            lesson = lesson._replace(intervals=lesson.intervals.in_periods(events))
        learners = {kind: learner_of(kind) for kind in self.kinds}
        self.intervals, self._correction = (
            lesson.intervals,
            np.outer([0.0, 1.0], np.ones(len(cohort.horizons))),
        )
        if (last := learners[self.kinds[-1]]).stands_alone:
            self._assemble({self.kinds[-1]: last.learn(cohort, lesson._replace(seed=seed))})
            self.blend = Blend.usual(self.intervals, [1.0])
            return self
        jobs = {
            str(member): (
                learners,
                lesson._replace(train=train, stop=stop, seed=seed_for(seed, member)),
                runner,
            )
            for member, (train, stop) in enumerate(splits)
        }
        # Kept jobs are filed under all that decides them, so no other fit can take them for its own.
        identity = f"{seed} {self.kinds} {self.settings!r}".encode() + np.concatenate(splits[0]).tobytes()
        kept = runner.within(hashlib.sha256(identity).hexdigest()[:16])
        states = kept.keep(fit_member, jobs, "Training", shared=[cohort])
        unseen = [arrays.pop("unseen") for _, arrays in states.values()]
        self._assemble({f"{n}/{key}": part for n, own in states.items() for key, part in split(own).items()})
        shares = model.shares or [self._share(kind) for kind in self.kinds]
        if self.settings.recipe == "tuned":
            stopped, logits = _mean_by_row([stop for _, stop in splits], unseen)
            trials, patients = lesson.trials(cohort, stopped), cohort.patients_of(stopped)
            self.blend = Blend.fitted(logits, trials, patients, self.intervals, shares)
            self._correct(cohort, stopped, self.intervals.curves(self.blend.logits(logits)))
        else:
            # A network's mean risk wanders from epoch to epoch, and the stopping rows are too few to fix it.
            sample = sample_of(cohort, lesson.train, records=10_000_000)
            logits, trials = self._learners_logits(cohort, sample), lesson.trials(cohort, sample)
            self.blend = Blend.usual(self.intervals, shares).centred(logits, trials)
        return self

    def _correct(self, cohort: Cohort, rows: Ints, curves: Floats) -> None:
        self._correction = fit_correction(cohort, rows, curves[:, self.intervals.places, 0])

    def _share(self, kind: str) -> float:
        return learner_of(kind).share

    def _lesson(self, cohort: Cohort, rows: Ints, cores: int) -> Lesson:
        """What the members share. The paper's recipe learns from labels, weighted for censoring."""
        if self.settings.recipe == "tuned":
            intervals, weights = Intervals.fitted(cohort.follow_up.take(rows), cohort.horizons), None
        else:
            intervals = Intervals.at_horizons(cohort.horizons)
            weights = np.zeros((len(cohort), len(intervals.ends)), np.float32)
            weights[rows] = np.transpose(
                [observed(cohort, rows, end).outcomes.weights for end in intervals.ends]
            )
        return Lesson(rows, rows, intervals, self.settings, 0, cores, label_weights=weights)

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

    def _assemble(self, parts: dict[str, State]) -> None:
        self._parts = parts
        self.members = {
            kind: [
                learner_of(kind)(self.settings, self.intervals, part)
                for key, part in parts.items()
                if key.endswith(kind)
            ]
            for kind in self.kinds
        }

    def _learners_logits(self, cohort: Cohort, rows: Ints) -> Floats:
        return np.array([learner_of(kind).logits(own, cohort, rows) for kind, own in self.members.items()])

    def curves(self, cohort: Cohort, rows: Ints, runner: Runner | None = None) -> Floats:
        """[row, interval, event | competing end]: the chance of each by each of `intervals.ends`.

        The rows must ascend. A runner shares many between its cores.
        """
        if runner and len(rows) > _ROWS_A_JOB:
            blocks = [(rows[start : start + _ROWS_A_JOB],) for start in range(0, len(rows), _ROWS_A_JOB)]
            return np.concatenate(runner.map(RiskModel.curves, blocks, "Scoring", shared=[self, cohort]))
        if len(rows) == 0:
            return np.empty((0, len(self.intervals.ends), 2))
        return self.intervals.curves(self.blend.logits(self._learners_logits(cohort, rows)))

    def risks(self, cohort: Cohort, rows: Ints, runner: Runner | None = None) -> Floats:
        """[row, horizon]. They never fall as the horizon grows."""
        return self.risks_of_curves(self.curves(cohort, rows, runner))

    def risks_of_curves(self, curves: Floats) -> Floats:
        uncorrected, order = (
            log_odds(curves[:, self.intervals.places, 0]),
            np.argsort(self.intervals.horizons),
        )
        risks = expit(self._correction[0] + self._correction[1] * uncorrected)
        risks[:, order] = np.maximum.accumulate(risks[:, order], 1)
        return risks

    def logits(self, cohort: Cohort, rows: Ints, runner: Runner | None = None) -> Floats:
        """The log odds of the event within the first horizon."""
        return log_odds(self.risks(cohort, rows, runner)[:, 0])

    def tendency(self, hazard_logits: Floats) -> Floats:
        """From `[row, interval, cause]`, a quick score that moves roughly as `logits` do."""
        return hazard_logits[..., 0].mean(1)

    def of_logits(self, logits: Floats) -> Floats:
        """What is predicted, from `logits`."""
        return expit(logits)

    def recalibrate(self, slope: Floats | float, intercept: Floats | float) -> None:
        """From now on, each horizon's log odds are multiplied by its `slope` and moved by its `intercept`."""
        self._correction = self._correction * slope
        self._correction[0] += intercept

    @property
    def attends(self) -> bool:
        """Whether `learners.network.attention` applies."""
        return model_named(self.settings.name).has_kernels

    @property
    def training(self) -> TrainingLog:
        logs = [member.log for member in self.members.get("network", [])]
        summary = " ".join(f"Network {number} {log.stopped}" for number, log in enumerate(logs, 1))
        weights = dict(zip(self.kinds, self.blend.event_weights, strict=True))
        return TrainingLog(weights=weights, members=logs, summary=summary)

    def state(self) -> State:
        """All that `restore` needs."""
        plain, arrays = joined(self._parts)
        own = {
            "ends": self.intervals.ends,
            "horizons": self.intervals.horizons,
            "soon": self.intervals.ends[: self.intervals.soon],
            "periods": np.array([self.intervals.periods]),
            "correction": self._correction,
        }
        return plain, arrays | own | {f"blend.{name}": array for name, array in self.blend._asdict().items()}

    def restore(self, state: State) -> Self:
        arrays = state[1]
        self.blend, self._correction = Blend(**under("blend.", arrays)), arrays["correction"]
        causes, soon = self.blend.intercepts.shape[1], len(arrays.get("soon", ()))
        (periods,) = arrays.get("periods", np.ones(1, int)).tolist()
        self.intervals = Intervals(arrays["ends"], arrays["horizons"], causes, soon, periods)
        self._assemble(split(state))
        return self


def _mean_by_row(rows: Sequence[Ints], logits: Sequence[Floats]) -> tuple[Ints, Floats]:
    """All the rows, and the mean of `logits[member][learner, row]` over the members that have each."""
    distinct, counts = np.unique(np.concatenate(rows), return_counts=True)
    sums = np.zeros((len(logits[0]), len(distinct), *logits[0].shape[2:]), np.float32)
    for own, part in zip(rows, logits, strict=True):
        sums[:, np.searchsorted(distinct, own)] += part
    return distinct, sums / counts[:, None, None]


def make_model(settings: ModelSettings) -> RiskModel:
    """An unfitted model. The paper's recipe has no teachers."""
    model = model_named(settings.name)
    untaught = model.network and settings.recipe == "paper"
    return RiskModel(settings, model.learners[-1:] if untaught else model.learners)


def reference_model(kind: str) -> RiskModel:
    """A quick `"logistic"` or `"timing"` model, for the report to set beside the real one."""
    return RiskModel(ModelSettings(name="logistic", members=2), [kind])
