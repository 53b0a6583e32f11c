"""A study's cohort, with all else that was learnt while reading it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.reading.clock import HOUR
from decursus.cohort.reading.sources import Sources
from decursus.cohort.vocabulary import Vocabulary
from decursus.cohort.words import Words
from decursus.columns.drift import Distribution, Drift, DriftLine
from decursus.columns.flow import FlowStep
from decursus.columns.outcomes import OutcomeValue
from decursus.columns.subgroups import subgroup_columns
from decursus.evaluation.splits import Splits
from decursus.study.durations import as_name
from decursus.study.schema import RiskStudy
from decursus.tables.values.tally import ChangedCells


@dataclass(frozen=True, eq=False)
class RiskData:
    study: RiskStudy  # as given, with the validation settled
    sources: Sources  # its own `study` has any standard layout spelt out
    cohort: Cohort  # every prediction point, labelled or not
    vocabulary: Vocabulary
    splits: Splits  # for new data, every labelled row is in fold 0
    distributions: tuple[Distribution, ...]
    flow: list[FlowStep]
    left_out: dict[str, str]
    outcome_values: list[OutcomeValue]
    choose_in_folds: Callable[[], list[Cohort]] | None = None  # called only for a fit, as it takes time
    words: Words | None = None  # only of new data

    @cached_property
    def fold_cohorts(self) -> list[Cohort]:
        """For each fold, the same rows with the inputs that its own training patients would choose."""
        return self.choose_in_folds() if self.choose_in_folds else [self.cohort] * self.splits.count

    @cached_property
    def subgroups(self) -> dict[str, Array]:
        """By subject."""
        return subgroup_columns(one.as_written() for one in self.sources.columns("subgroup"))

    @property
    def horizon_names(self) -> list[str]:
        """As the study writes them."""
        return self.study.outcome.horizons if self.study.outcome else []

    @property
    def drift(self) -> list[DriftLine]:
        """How each variable and baseline column compares with the training data."""
        names = [*self.cohort.variables, *self.cohort.baseline_names]
        inputs = zip(names, self.vocabulary.distributions, self.distributions, strict=True)
        lines = [Drift(*one).line() for one in inputs]
        return [line.spelt(self.cohort.spellings.get(line.name, {})) for line in lines]

    @property
    def changed_cells(self) -> list[ChangedCells]:
        """Not those of a long table's unused variables, whose names may be a few patients' cells."""
        tables = self.sources.formats.tables
        variables = {key for table in tables for key, known in table.items() if known.is_variable}
        return self.sources.tally.reported(variables - {series.key for series in self.vocabulary.series})

    def clock_times(self, hours: Floats, subjects: Ints) -> pl.Series:
        """Hours from these subjects' starts as the study writes times: dates, or numbers in its unit."""
        return self.sources.clock.written(np.rint(hours * HOUR), subjects, self.sources.kind)

    def point_clock(self, rows: Ints) -> pl.Series:
        return self.clock_times(self.cohort.point_times[rows], self.cohort.point_subjects[rows])

    def table(self, rows: Ints, risks: Floats) -> pl.DataFrame:
        """The columns that `predict` writes, from `risks[row, horizon]`. A NaN risk is left empty."""
        ids = pl.Series("id", self.cohort.ids[self.cohort.point_subjects[rows]].tolist(), pl.String)
        columns = {"risk": risks[:, 0]}
        if self.study.outcome and risks.shape[1] > 1:
            columns |= {
                f"risk_{as_name(one)}": own
                for one, own in zip(self.study.outcome.horizons, risks.T, strict=True)
            }
        return pl.DataFrame(
            [ids, self.point_clock(rows), *(pl.Series(*one, nan_to_null=True) for one in columns.items())]
        )

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that a model could learn from, and not with the order of rows."""
        cohort = self.cohort
        names = [cohort.variables, cohort.baseline_names, cohort.baseline_levels, cohort.ids.tolist()]
        digest = hashlib.sha256(json.dumps(names).encode())
        for array in (cohort.values, cohort.times, cohort.offsets, cohort.patients, cohort.point_subjects):
            digest.update(np.ascontiguousarray(array).data)
        for array in (*vars(cohort.follow_up).values(), cohort.baseline, self.splits.fold):
            digest.update(np.nan_to_num(array, nan=-np.inf).tobytes())
        return digest.hexdigest()
