"""The study in results.json. Only the keys that reports read are typed; the others are kept as they are."""

from pydantic import ConfigDict

from decursus.records import Record
from decursus.study.schedule import Schedule, schedule_of


class _Settings(Record):
    model_config = ConfigDict(extra="allow")


class SharedLayout(_Settings):
    format: str
    outcome_name: str | None = None


class SharedTable(_Settings):
    patient: str | None = None
    history: bool = False


class SharedCodes(_Settings):
    name: str | None = None
    known: str | None = None
    charlson: bool | None = None


class SharedOutcome(_Settings):
    name: str | None = None
    column: str | None = None
    event: list[str] = []
    time: str | None = None
    within: str | list[str] | None = None
    died: list[str] = []
    readmitted: str | None = None
    died_on: str | None = None
    or_death: bool = False
    variable: str | None = None
    when: str | None = None


class SharedPrediction(_Settings):
    at: str | list[str]
    until: str | None = None

    @property
    def schedule(self) -> Schedule:
        return schedule_of(self.at, self.until)


class SharedModel(_Settings):
    name: str
    recipe: str
    hidden: int | None = None
    heads: int | None = None
    members: int | None = None


class SharedStudy(_Settings):
    """The study with its defaults, without paths, addresses and queries."""

    time_unit: str | None = None
    data: SharedLayout | None = None
    measurements: list[SharedTable] = []
    subjects: SharedTable | None = None
    admissions: SharedTable | None = None
    codes: list[SharedCodes] = []
    outcome: SharedOutcome | None = None
    prediction: SharedPrediction | None = None
    model: SharedModel | None = None
    labels: dict[str, str] = {}
    """The words that pages show for columns and variables: the study's, and else the files'."""

    @property
    def outcome_name(self) -> str | None:
        return (self.outcome and self.outcome.name) or (self.data and self.data.outcome_name) or None
