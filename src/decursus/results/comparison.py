"""The results.json of `compare`, for either task."""

from decursus.columns.splitting import ValidationUsed
from decursus.evaluation.results import Censoring, EnoughEvents, Estimates
from decursus.records import Record
from decursus.results.common import Origin


class GridPoint(Record):
    hidden: int
    learning_rate: float


class PairedScores(Record):
    metrics: Estimates
    difference: Estimates
    """This model less the reference, on the same resamples. Empty for the reference."""


class ComparedModel(PairedScores):
    horizons: dict[str, PairedScores] = {}
    """Where a risk study has several: each of them. The model's own figures are for the first."""
    bootstrap_sd: dict[str, float | None] = {}
    """With one test set: each metric's standard deviation over resamples of patients."""
    fold_sd: dict[str, float | None] = {}
    """With folds: the standard deviation of each fold's own figure, around `fold_mean`."""
    fit_seconds: float
    search_seconds: float
    grid: list[GridPoint] = []
    chosen: list[GridPoint] = []
    """A network's best point of `grid`, in each fold."""
    columns: float | None = None
    """How many a stay model used, as a mean over folds."""


class HeldOutSize(Record):
    patients: int
    rows: int


class Compared(Record):
    models: dict[str, ComparedModel]
    tested: HeldOutSize
    events: EnoughEvents
    censoring: Censoring | None = None


class ComparisonResults(Compared, Origin):
    """What `compare` writes."""

    validation: ValidationUsed
    reference: str
