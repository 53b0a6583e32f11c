"""The learner of a points score. Its items and its table of totals are all that it saves."""

from typing import ClassVar

import numpy as np

from decursus.arrays import Flags, Floats, Ints, State
from decursus.cohort.cohort import Cohort
from decursus.cohort.observed import observed
from decursus.errors import InputError
from decursus.evaluation.logistic import Regression, Trials, fit_logistic
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, shared_range
from decursus.learners.intervals import Intervals
from decursus.learners.learner import Learner, Lesson
from decursus.learners.sampling import pieces
from decursus.learners.score.conditions import SUMMARIES, Condition, candidates, readings
from decursus.learners.score.search import choose_points
from decursus.study.schema import ModelSettings

_MOST_READINGS = 4_000_000  # in the search, where each becomes about a dozen conditions
_MOST_ROWS = 50_000
_PIECE = 200_000
_FREEDOM_OF_AN_ITEM = 3.0  # its column, cut-off and points were all chosen to fit these patients
_CHANGE_PENALTY = 10.0  # on how far one interval's slope, per deviation of the total, leaves the others'


class PointsScore(Learner):
    share = 1.0
    stands_alone: ClassVar = True

    @classmethod
    def learn(cls, cohort: Cohort, lesson: Lesson) -> State:
        """Points are chosen for the first horizon, with weights that make up for the censored."""
        rows, patients = lesson.train, cohort.patients_of(lesson.train)
        weights = observed(cohort, rows, cohort.horizons[0]).outcomes.weights
        labels = cohort.labels[rows] == 1
        searched = _searched(cohort, labels, weights > 0, lesson.seed)
        table = readings(cohort, rows[searched])
        if not (offered := candidates(cohort, table, patients[searched])):
            raise InputError(
                f"A points score needs a condition that {MIN_PATIENTS} training patients meet and "
                f"{MIN_PATIENTS} do not, and there is none. Add data, or choose another `name` under [model]."
            )
        assert lesson.settings.max_items is not None
        chosen = choose_points(
            np.array([one.holds(table) for one in offered]),
            labels[searched],
            weights[searched] / weights[searched].mean() / _repeats(patients[searched], labels[searched]),
            lesson.settings.max_items,
        )
        conditions = [offered[item] for item in chosen.items]
        totals = _totals(conditions, chosen.points, cohort, rows)
        # Totals that only a few patients reach share the risk of the nearest that enough do.
        lowest, highest = map(int, shared_range(totals.astype(float), patients))
        # This shrinks the slope by about freedom / chi-squared, as van Houwelingen and le Cessie advise.
        ridge = _FREEDOM_OF_AN_ITEM * len(conditions) / max(chosen.log_odds, 1e-3) ** 2
        places, trials = totals.clip(lowest, highest) - lowest, lesson.trials(cohort, rows)
        logits = [_hazards(places, own, ridge, _repeats(patients, labels)) for own in trials.by_cause()]
        plain = {"conditions": [list(one) for one in conditions], "lowest": lowest}
        return plain, {"points": chosen.points, "logits": np.stack(logits, -1)}

    def __init__(self, settings: ModelSettings, intervals: Intervals, state: State) -> None:
        self.conditions = [Condition(*one) for one in state[0]["conditions"]]
        self.lowest_total: int = state[0]["lowest"]
        self.points = state[1]["points"]
        self.logits_by_total = state[1]["logits"]  # [total from the lowest, interval, cause]

    @staticmethod
    def logits(members: list["PointsScore"], cohort: Cohort, rows: Ints) -> Floats:
        (score,) = members
        totals = _totals(score.conditions, score.points, cohort, rows)
        return score.logits_by_total.take(totals - score.lowest_total, 0, mode="clip")


def _totals(conditions: list[Condition], points: Ints, cohort: Cohort, rows: Ints) -> Ints:
    tables = (readings(cohort, piece) for piece in pieces(cohort, rows, _PIECE))
    return np.concatenate([points @ np.array([one.holds(table) for one in conditions]) for table in tables])


def _repeats(patients: Ints, labels: Flags) -> float:
    """The rarer outcome holds most of the evidence, and a patient's rows with it count as one."""
    rarer = min(patients[labels], patients[~labels], key=len)
    return len(rarer) / count_patients(rarer) if len(rarer) else 1.0


def _searched(cohort: Cohort, labels: Flags, is_known: Flags, seed: int) -> Ints:
    """The places of the labelled rows or, if they are very many, a sample that spares the rarer outcome.

    Sampling by outcome moves only a regression's intercept, and the table is fitted on all rows.
    """
    width = len(SUMMARIES) * len(cohort.variables) + len(cohort.baseline_names)
    most, rng = min(_MOST_ROWS, _MOST_READINGS // max(width, 1)), np.random.default_rng(seed)
    rarer, commoner = sorted((np.flatnonzero(is_known & own) for own in (labels, ~labels)), key=len)
    rarer = rng.permutation(rarer)[: most // 2]
    return np.sort(np.append(rarer, rng.permutation(commoner)[: most - len(rarer)]))


def _hazards(places: Ints, trials: Trials, ridge: float, repeats: float) -> Floats:
    """[total, interval]: one cause's log odds, as a line in the total whose slope may change with time."""
    sums = Trials(*(np.transpose([np.bincount(places, own) for own in part.T]) / repeats for part in trials))
    count, spread = sums.events.shape[1], float(places.std()) or 1.0
    scores = (np.arange(len(sums.events)) - places.mean()) / spread
    design = scores[:, None, None] * np.column_stack([np.ones(count), np.eye(count) - 1 / count])
    penalty = np.array([ridge / spread**2] + [_CHANGE_PENALTY] * count)
    guess = Regression(sums.usual_logits(), np.zeros(count + 1))
    return fit_logistic(design, sums, penalty, guess=guess, tolerance=1e-12).logits(design)
