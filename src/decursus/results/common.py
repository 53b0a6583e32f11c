"""What results.json holds for either task."""

from dataclasses import dataclass
from typing import Literal

import polars as pl
from pydantic import ConfigDict

from decursus.arrays import State
from decursus.columns.drift import DriftLine
from decursus.columns.flow import FlowStep
from decursus.columns.splitting import ValidationUsed
from decursus.evaluation.evidence.results import Evidence
from decursus.evaluation.results import Characteristics, EnoughEvents, Estimates, Subgroup
from decursus.records import Record
from decursus.results.overlap import Period
from decursus.results.settings import SharedStudy
from decursus.tables.values.tally import ChangedCells


class Provenance(Record):
    """The other keys are the versions of Python and the main libraries."""

    model_config = ConfigDict(extra="allow")

    version: str
    seed: int
    fingerprint: str
    """SHA-256 of the whole of the data, as it was read."""


class Origin(Record):
    """What was asked for, with what, and what was said along the way."""

    format: int
    task: Literal["risk", "stay"]
    title: str
    simulated: bool
    provenance: Provenance
    study: SharedStudy
    notices: list[str]
    warnings: list[str]


class Scores(Record):
    """How good one set of predictions is. Both are empty if nothing was held out."""

    metrics: Estimates
    subgroups: list[Subgroup] = []


class Findings(Evidence, Scores):
    validation: ValidationUsed
    flow: list[FlowStep]
    left_out: dict[str, str]
    """Each unused column, with the reason."""
    changed_cells: list[ChangedCells] = []
    """Cells that were not read as they stand."""
    characteristics: Characteristics
    events: EnoughEvents
    period: Period | None = None
    """Of the patients whom a fit learned from, or a validation scored. Null where the data has no dates."""


class Results(Findings, Origin):
    """Of a fit or a validation."""


class Development(Record):
    """The run that is being validated."""

    title: str
    simulated: bool
    metrics: Estimates
    period: Period | None = None


class Shifts(Record):
    drift: list[DriftLine]


class External(Shifts):
    """What a validation adds."""

    development: Development
    unseen: bool = False
    """Whether the dates rule out that the model learned from any of this cohort."""


APPLIED_UNCHANGED = ValidationUsed(
    kind="external", description="applying the saved model, unchanged, to all of this cohort"
)


@dataclass(frozen=True)
class Fitted:
    findings: Findings
    predictions: pl.DataFrame  # held out
    state: State


@dataclass(frozen=True)
class Validated:
    findings: Findings
    predictions: pl.DataFrame
    fingerprint: str  # of the data
    recalibrated: State | None
