"""`dc.ConCare`: the risk model in the style of scikit-learn, over a `Cohort`."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from decursus.arrays import Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.observed import observed
from decursus.errors import InputError
from decursus.estimators.alignment import align
from decursus.estimators.settings import as_section
from decursus.evaluation.binary import statistic
from decursus.learners.catalogue import WITHOUT_MEASUREMENTS
from decursus.learners.correction import corrected_curves
from decursus.learners.ensemble import make_model
from decursus.notices import notice
from decursus.running.jobs import Runner
from decursus.study.schema import ModelSettings


class Curves(NamedTuple):
    hours: Floats  # [time]: after the prediction
    event: Floats  # [row, time]
    competing: Floats  # [row, time]


class ConCare(ClassifierMixin, BaseEstimator):
    """ConCare, with the settings of a study's [model]. One left as None is set by the recipe.

    After `fit`, `networks_` holds each member's torch module, `network_` the first, and `training_` the log.
    A cohort with no measurements gets the trees and the regression alone.

    >>> import decursus as dc
    >>> from decursus.simulate.measurements import hospital
    >>> training = dc.Cohort.from_study(hospital(patients=100).study())  # simulated
    >>> new = dc.Cohort.from_study(hospital(patients=20, seed=1).study(), like=training)
    >>> model = ConCare("paper", hidden=8, epochs=1, jobs=1).fit(training)
    >>> model.predict_proba(new).shape == (len(new), 2)
    True
    """

    def __init__(
        self,
        recipe: str = "tuned",
        *,
        hidden: int | None = None,
        heads: int | None = None,
        members: int | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        decorrelation: float | None = None,
        device: str = "auto",
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.recipe, self.hidden, self.heads, self.members = recipe, hidden, heads, members
        self.epochs, self.batch_size, self.learning_rate = epochs, batch_size, learning_rate
        self.decorrelation, self.device, self.seed, self.jobs = decorrelation, device, seed, jobs

    def fit(self, cohort: Cohort, y: Any = None) -> Self:
        """Learns from every row that was followed. `y`, one label or NaN a row, replaces other labels."""
        cohort = _in_order(_relabelled(cohort, y))[0]
        if cut := getattr(cohort, "cut", ()):
            notice(f"The split cut through {len(set(cut))} patients, so the model does not learn from them.")
            cohort = cohort.take(np.flatnonzero(~np.isin(cohort.patients_of(np.arange(len(cohort))), cut)))
        chosen = {key: value for key, value in self.get_params().items() if key not in ("seed", "jobs")}
        if not cohort.variables:  # so a network would have no series to read
            chosen["name"] = WITHOUT_MEASUREMENTS[0]
        settings = as_section(ModelSettings, chosen)
        self.model_ = make_model(settings).fit(cohort, cohort.followed, self.seed, Runner.of(self.jobs))
        self.networks_ = [member.network for member in self.model_.members.get("network", [])]
        self.network_, self.training_ = next(iter(self.networks_), None), self.model_.training.to_json()
        self.classes_ = np.array([0, 1])
        self._inputs = cohort.variables, cohort.baseline_names, cohort.baseline_levels
        return self

    def predict_proba(self, cohort: Cohort) -> Floats:
        """[row, no event | event] for every row. Variables and levels are matched by name."""
        asked, places = self._asked(cohort)
        risks = self.model_.risks(*asked)[places, 0]
        return np.column_stack([1 - risks, risks])

    def predict_curves(self, cohort: Cohort) -> Curves:
        """Each row's chance of the event, and of a competing end, by several times up to the last horizon."""
        asked, places = self._asked(cohort)
        model, curves = self.model_, self.model_.curves(*asked)
        curves = corrected_curves(curves, model.intervals.places, model.risks_of_curves(curves))
        return Curves(model.intervals.ends, *np.moveaxis(curves[places], 2, 0))

    def _asked(self, cohort: Cohort) -> tuple[tuple[Cohort, Ints, Runner], Ints]:
        check_is_fitted(self)
        cohort, places = _in_order(_relabelled(cohort, None))
        return (align(cohort, *self._inputs), np.arange(len(cohort)), Runner.of(self.jobs)), places

    def predict(self, cohort: Cohort) -> Ints:
        """1 where the risk is above one half."""
        return self.predict_proba(cohort).argmax(1)

    def score(self, cohort: Cohort, y: Any = None) -> float:
        """AUROC, allowing for censoring. Accuracy would flatter any model of a rare event."""
        cohort = _relabelled(cohort, y)
        outcomes = observed(cohort, cohort.followed, cohort.horizons[0]).outcomes
        risks = self.predict_proba(cohort)[cohort.followed, 1]
        return float(statistic(outcomes, risks)(np.ones(len(risks)))["auroc"])


def _in_order(cohort: Cohort) -> tuple[Cohort, Ints]:
    """By subject and time, as the learners need and a shuffled split is not; and where each row went."""
    order = np.lexsort((cohort.point_times, cohort.point_subjects))
    return (cohort.take(order) if (np.diff(order) < 0).any() else cohort), np.argsort(order)


def _relabelled(cohort: Cohort, y: Any) -> Cohort:
    if not isinstance(cohort, Cohort):
        raise InputError(
            "ConCare takes a `Cohort`. Make one with `Cohort.from_study` or `Cohort.from_frames`."
        )
    if y is None:
        return cohort
    labels = np.asarray(y, np.float32)
    if labels.shape != cohort.labels.shape or not np.isin(labels[~np.isnan(labels)], (0, 1)).all():
        raise InputError(f"`y` needs 0, 1 or NaN for each of the cohort's {len(cohort):,} rows.")
    # A scorer such as "roc_auc" needs `y`. Giving the cohort's own must not cost the model its event times.
    return cohort if np.array_equal(labels, cohort.labels, equal_nan=True) else cohort.with_labels(labels)
