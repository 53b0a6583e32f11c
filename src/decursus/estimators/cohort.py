"""`dc.Cohort`: cohorts for use from Python, where the caller does the splitting."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from decursus.arrays import Ints
from decursus.cohort import cohort as arrays
from decursus.cohort.build import build_unsplit, read_for_model
from decursus.errors import InputError
from decursus.study.load import StudySource, checked, load_study, read_keys
from decursus.study.schema import RiskStudy, Study

# Folds taken in order cut a patient at each of their edges. Folds taken at random cut most.
_EDGES, _CUT_SHARE = 4, 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Cohort(arrays.Cohort):
    """Subjects, their measurements, and one row for each prediction, as flat arrays.

    >>> from decursus.simulate.measurements import hospital
    >>> cohort = Cohort.from_study(hospital(patients=100).study())  # simulated
    >>> cohort.baseline_names
    ('age', 'diabetes', 'sex')
    >>> train, test = cohort.folds(5)[0]
    >>> set(cohort[train].groups) & set(cohort[test].groups)
    set()
    """

    cut: tuple[int, ...] = ()  # patients of whom indexing took only some rows

    @property
    def shape(self) -> tuple[int]:
        """With indexing, this lets scikit-learn split a cohort as it does an array."""
        return (len(self),)

    @property
    def groups(self) -> Ints:
        """A number for each row's patient, as scikit-learn's `groups`."""
        return self.patients[self.point_subjects]

    def folds(self, count: int = 5, seed: int = 0) -> list[tuple[Ints, Ints]]:
        """Training and test rows for scikit-learn's `cv`. Patients stay whole; events are spread evenly."""
        from sklearn.model_selection import StratifiedGroupKFold

        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        return list(splitter.split(self.groups, self.labels == 1, self.groups))

    def __getitem__(self, key: Any) -> Self:
        """These rows, as one side of a split.

        A patient with rows left behind may be on the other side too, so `ConCare` will not learn from them.
        If that would cost more than a few patients, the split is refused.
        """
        if (
            rows := np.arange(len(self))[key]
        ).ndim != 1:  # or numpy would take a cohort for a list of cohorts
            raise InputError("A cohort is not an array. Index it with a list of rows, or with a slice.")
        inside = np.isin(np.arange(len(self)), rows)
        cut, patients = np.intersect1d(self.groups[inside], self.groups[~inside]), len(np.unique(self.groups))
        if len(cut) > max(_EDGES, _CUT_SHARE * patients):
            raise InputError(
                f"This split puts {len(cut):,} of {patients:,} patients on both sides, which would flatter "
                "the model. Give `cv=cohort.folds(5)`, or `GroupKFold` with `groups=cohort.groups`. To keep "
                "some rows and drop the rest, use `cohort.take(rows)`."
            )
        return replace(self.take(rows), cut=(*self.cut, *cut.tolist()))

    @classmethod
    def from_study(cls, study: StudySource, like: arrays.Cohort | None = None, labelled: bool = True) -> Self:
        """All of a study's predictions; its [validation] is not applied.

        With `like`, the data is read into the variables and levels of that cohort, as a model fitted on
        it expects. Without `labelled`, no outcome is read.
        """
        loaded = load_study(study)
        if not isinstance(loaded, RiskStudy):
            raise InputError("A cohort is built from a risk study, and this is a stay study.")
        if like is None:
            built = build_unsplit(loaded, labelled)
        elif like.vocabulary is None:
            raise InputError("`like` must be a cohort that was built from a study or from frames.")
        else:
            built = read_for_model(loaded, like.vocabulary, labelled).cohort
        return cls(**{field.name: getattr(built, field.name) for field in fields(built)})

    @classmethod
    def from_frames(
        cls, measurements: Any = None, subjects: Any = None, like: arrays.Cohort | None = None, **keys: Any
    ) -> Self:
        """As `from_study`, from pandas or polars frames and the study's keys without their sections.

        With measurements, `id`, `time` and `at` are required. `outcome` and `outcome_time` stand for
        [outcome]'s `column` and `time`; without `outcome` the cohort has no labels. `categorical` names
        baseline columns.
        """
        return cls.from_study(_study_of(measurements, subjects, dict(keys)), like, "outcome" in keys)


def _study_of(measurements: Any, subjects: Any, keys: dict[str, Any]) -> Study:
    def taken(*names: str) -> dict[str, Any]:
        return {name: keys.pop(name) for name in names if name in keys}

    ids = taken("id")
    # A study must name an outcome. This one is never read.
    outcome = {"column": keys.pop("outcome", "(no outcome)"), "time": keys.pop("outcome_time", None)}
    sections: dict[str, Any] = {
        "task": "risk",
        **taken("time_unit"),
        "subjects": {"path": subjects, **ids, **taken("patient", "start", "baseline", "categorical")},
        "outcome": outcome | taken("event", "within", "censored", "no_event"),
        "prediction": taken("at"),
        "model": taken("max_variables"),
    }
    if measurements is None:
        sections["subjects"] |= keys
    else:
        sections["measurements"] = {"path": measurements, **ids, **keys}
    return checked(read_keys(sections), "Cohort.from_frames")
