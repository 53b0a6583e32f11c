"""This package's figures, as they stand in results.json."""

from typing import Literal

from decursus.evaluation.results import Estimate, Estimates, Subgroup
from decursus.records import Record


class EqualAlerts(Record):
    """The score at one of its own cut-offs, and the model alerting on as many predictions."""

    cutoff: float
    alerts_per_100: float
    score_sensitivity: Estimate
    model_sensitivity: Estimate
    model_less_score: Estimate
    """In sensitivity, paired."""
    score_ppv: Estimate
    model_ppv: Estimate


class ExistingScore(Record):
    """A score beside the model, on the held-out rows that have it. The metrics are empty if too few do."""

    rows: int | None
    share_of_rows: float | None
    lower_is_worse: bool = False
    """Whether the score clearly ran the other way, and so was turned round."""
    metrics: Estimates = {}
    model_metrics: Estimates = {}
    model_less_score: Estimates = {}
    """Both are measured on each resample."""
    equal_alerts: list[EqualAlerts] = []


class Pooled(Estimate):
    """A random-effects mean over sites."""

    sites: int
    new_site_low: float | None
    new_site_high: float | None
    """The 95% prediction interval for one more site. Null with fewer than three."""
    heterogeneity: float
    """I squared: the share of the sites' spread that is beyond chance."""


Verdict = Literal["higher", "lower", "as expected", "cannot be judged", "not followed"]


class ProfileRow(Record):
    """A figure that would reveal a small group is null."""

    level: str
    patients: int
    observed: float | None
    """Events or bed-days, scaled up for those that censoring hid."""
    expected: float | None
    """What the same patients would have at a typical level."""
    ratio: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    """A level that does not stand out `cannot be judged` where few patients elsewhere have like inputs."""


class Funnel(Record):
    """The ratios beyond which a level of each expected size, and of average case mix, stands out."""

    expected: list[float]
    low: list[float]
    high: list[float]


class ProfileMethod(Record):
    column: str
    counts: Literal["events", "bed-days"]
    within_hours: float | None = None
    """Events count only this long after a stay's first prediction. Null where all of them count."""
    scale: float
    """The predictions were multiplied by this, so that a typical level has a ratio of 1."""
    spread: float
    """The standard deviation of typical levels' ratios beyond chance, which every interval allows for."""
    funnel: Funnel


class AlertLine(Record):
    threshold: float
    alerts: int
    alerts_per_100_patient_days: float | None
    """Null where each subject is predicted once."""
    patients_alerted: int
    """A patient counts once in each stay."""
    events_caught: int
    share_caught: Estimate
    share_right: Estimate
    """Of alerts, those that the event followed within the horizon."""
    warning_hours: list[float] | None
    """Quartiles of the time from the first right alert to the event. Null without times, or for few."""
    patients_per_event: float | None
    """Patients alerted for each event caught."""


class AlertBurden(Record):
    threshold: float | None
    """The study's own."""
    snooze_hours: float
    patient_days: float | None
    patients: int
    events: int
    lines: list[AlertLine]


class Evidence(Record):
    """Each part is there only where the study or its data calls for it."""

    scores: dict[str, ExistingScore] = {}
    sites: dict[str, Subgroup] = {}
    """With `leave_out`: each site, under the model that never saw it, or in a validation the saved one."""
    pooled_sites: dict[str, Pooled] = {}
    """By metric."""
    months: list[Subgroup] = []
    """Months with few events are joined to the next."""
    profile: list[ProfileRow] = []
    profile_method: ProfileMethod | None = None
