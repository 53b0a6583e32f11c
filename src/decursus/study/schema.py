"""Every key of the study file, with its default."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from decursus.limits import MAX_VARIABLES
from decursus.study.durations import EVERY_VISIT, hours_in
from decursus.study.lists import as_list
from decursus.study.schedule import AT_THE_START, Schedule, schedule_of


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _duration(text: str) -> str:
    hours_in(text)
    return text


def _horizons(within: str | list[str]) -> str | list[str]:
    hours = [hours_in(one) for one in as_list(within)]
    if not hours or len({0, *hours}) <= len(hours):
        raise ValueError("give one or more horizons, all different and above zero")
    return within


def _prediction_times(at: str | list[str]) -> str | list[str]:
    return EVERY_VISIT if schedule_of(at).kind == "visits" else at


# OMOP's concepts. 262 is an emergency visit that goes on as an inpatient's.
_VISITS = {"inpatient": [9201, 262, 8717], "outpatient": [9202], "emergency": [9203]}


def _visit_kinds(kinds: list[str]) -> list[str]:
    if not kinds or not all(kind in _VISITS or kind.isdecimal() for kind in kinds):
        raise ValueError(f"list the ids of concepts, or some of {', '.join(_VISITS)}")
    return kinds


Keys = dict[str, Any]  # a study or a section, before it is checked
SqlName = Annotated[str, Field(pattern=r"^\w+(\.\w+)?$")]
Names = Annotated[list[str], BeforeValidator(as_list)]
Values = Annotated[list[Annotated[str, BeforeValidator(_as_text)]], BeforeValidator(as_list)]
Duration = Annotated[str, AfterValidator(_duration)]
TimeUnit = Literal["minutes", "hours", "days", "weeks", "years", "visits"]
Recipe = Literal["tuned", "paper"]
ExportKind = Literal["admitted", "discharged", "admitted and discharged", "in hospital"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


class Table(Section):
    """Where a table of data is and how to read it."""

    path: Any = None  # a path, a glob or, from Python, a frame
    url: str | None = Field(default=None, repr=False)
    query: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    missing: Values = []


class Join(Table):
    on: Names | dict[str, str]
    order: int | None = None  # its place among the study's joins, as they were written

    @property
    def keys(self) -> dict[str, str]:
        """For each column of the key, its name in the joined table."""
        return self.on if isinstance(self.on, dict) else {name: name for name in self.on}

    @model_validator(mode="after")
    def _has_key(self) -> Self:
        if not self.on:
            raise ValueError("name the column that both tables share as `on`")
        return self


class CodeTable(Table):
    id: str | None = None
    patient: str | None = None
    code: str
    known: Literal["at admission", "at discharge"] | None = None
    time: str | None = None
    name: str | None = None  # filled in by the study
    version: str | None = None
    prefix: int | None = Field(default=None, ge=1)
    charlson: bool | None = None  # left out, it is whether the codes look like diagnoses in ICD
    max_flags: int = Field(default=100, ge=0, le=1_000)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.known is None) == (self.time is None):
            raise ValueError(
                'say when the codes are known: `known = "at admission"` or `"at discharge"`, or else `time`'
            )
        if self.id is None and (self.patient is None or self.time is None):
            raise ValueError("give `id`, or `patient` and `time` where codes are not tied to a stay")
        return self


def _named_apart(tables: list[CodeTable]) -> list[CodeTable]:
    named: dict[str, CodeTable] = {}
    for number, table in enumerate(tables, 1):
        name = table.name or (f"{table.code} {number}" if table.code in named else table.code)
        if name in named:
            raise ValueError("give each table of codes a `name` of its own")
        named[name] = table.model_copy(update={"name": name})
    return list(named.values())


CodeTables = Annotated[list[CodeTable], BeforeValidator(as_list), AfterValidator(_named_apart)]


class Predictors(Table):
    join: Annotated[list[Join], BeforeValidator(as_list)] = []
    columns: Names | None = None
    exclude: Names | None = None
    categorical: Names = []
    keep: Names = []
    as_written: Names = []
    convert: dict[str, dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]]] = {}

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if self.columns is not None and self.exclude is not None:
            raise ValueError("give `columns` or `exclude`, not both")
        return self


class Measurements(Predictors):
    id: str | None = None
    patient: str | None = None
    time: str
    variable: str | None = None
    value: str | None = None
    unit: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.id is None and self.patient is None:
            raise ValueError("give `id`, or `patient` where records are not tied to a stay")
        if self.value is not None and self.variable is None:
            raise ValueError("`value` needs `variable`; for one column per variable, leave both out")
        if self.unit is not None and self.value is None:
            raise ValueError(
                "`unit` needs `value`; a variable's own column is found by a name such as `X_unit`"
            )
        return self


class LinkedStays(Predictors):
    """A table with one row a stay."""

    id: str | None = None
    patient: str | None = None
    history: bool = False
    include: dict[str, str] = {}


class Subjects(LinkedStays):
    start: str | None = None
    admitted: str | None = None
    discharged: str | None = None
    baseline: Names = []


class Layout(Section):
    format: str  # one of cohort.layouts.LAYOUTS
    path: str
    labels: str | None = None
    outcome_name: str | None = None  # [outcome] `name`, where the layout defines the outcome


class Omop(Layout):
    """The OMOP Common Data Model, in files or a database. `study/omop.py` fills in the other sections."""

    format: Literal["omop"] = "omop"
    path: str | None = None  # type: ignore[assignment]
    url: str | None = Field(default=None, repr=False)
    cdm_schema: SqlName | None = None
    vocabulary_schema: SqlName | None = None
    visits: Annotated[Values, AfterValidator(_visit_kinds)] = ["inpatient"]

    @property
    def visit_concepts(self) -> list[int]:
        return [one for kind in self.visits for one in _VISITS.get(kind) or [int(kind)]]

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either a `path` or a `url`")
        return self


@dataclass(frozen=True)
class OmopView:
    """The `path` of a table that is read from a CDM."""

    layout: Omop
    name: str


class RiskOutcome(Section):
    name: str | None = None
    column: str | None = None
    event: Values | None = None
    time: str | None = None
    within: Annotated[str | list[str], AfterValidator(_horizons)] | None = None
    censored: Values | None = None
    no_event: Values | None = None
    readmitted: str | None = None
    died_on: str | None = None
    or_death: bool = False
    variable: str | None = None
    when: str | None = None
    as_of: date | datetime | None = None

    @property
    def is_defined(self) -> bool:
        return bool(self.readmitted or self.variable)

    @property
    def horizons(self) -> list[str]:
        return as_list(self.within)

    @model_validator(mode="after")
    def _horizon(self) -> Self:
        if self.within is not None and self.time is None and not self.is_defined:
            raise ValueError("`within` needs `time`: the column with when the event or follow-up ended")
        return self

    @model_validator(mode="after")
    def _one_definition(self) -> Self:
        if not (self.column or self.is_defined):
            raise ValueError("give `column`, or define the outcome with `readmitted` or with `variable`")
        if self.readmitted and self.variable:
            raise ValueError("give `readmitted` or `variable`, not both")
        needs = {"variable": "when", "when": "variable", "readmitted": "within", "died_on": "readmitted"}
        needs |= {"or_death": "died_on", "event": "column", "censored": "column", "no_event": "column"}
        if self.is_defined:
            needs["column"] = "time"
        if self.readmitted:
            needs["time"] = "column"
        for key, needed in needs.items():
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"`{key}` needs `{needed}`")
        if self.as_of and not self.is_defined:
            raise ValueError("`as_of` needs `readmitted` or `variable`; otherwise use `time` and `censored`")
        return self


class Prediction(Section):
    at: Annotated[str | list[str], AfterValidator(_prediction_times)]
    until: Duration | None = None

    @property
    def schedule(self) -> Schedule:
        return schedule_of(self.at, self.until)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        schedule_of(self.at, self.until)
        return self


class Validation(Section):
    test: float | None = Field(default=None, ge=0, lt=1)
    folds: int | None = Field(default=None, ge=2, le=100)
    after: date | datetime | float | None = None
    column: str | None = None
    held_out: Values | None = None
    leave_out: str | None = None
    subgroups: Names = []
    scores: Names = []
    profile: str | None = None
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [
            key
            for key in ("test", "folds", "after", "held_out", "leave_out")
            if getattr(self, key) is not None
        ]
        if len(kinds) > 1:
            raise ValueError(f"give only one of {' and '.join(f'`{kind}`' for kind in kinds)}")
        if self.held_out is not None and self.column is None:
            raise ValueError("`held_out` needs `column`")
        if self.column is not None and self.held_out is None and self.after is None:
            raise ValueError("`column` needs `held_out` or `after`")
        return self


class Alerts(Section):
    threshold: float | None = Field(default=None, gt=0, lt=1)
    snooze: Duration | None = None


class AttentionGroups(Section):
    by: str
    groups: Values = []
    among: Literal["event", "no event", "all"] = "event"


class ModelSettings(Section):
    """A size or rate left out is set by the recipe."""

    name: str = "concare"  # one of `learners.catalogue`
    recipe: Recipe = "tuned"
    hidden: int | None = Field(default=None, ge=1, le=512)
    heads: int | None = Field(default=None, ge=1, le=64)
    members: int | None = Field(default=None, ge=1, le=100)
    epochs: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=1)
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    decorrelation: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    max_items: int | None = Field(default=None, ge=1, le=20)
    max_variables: int = Field(default=128, ge=1, le=MAX_VARIABLES)


class RiskStudy(Section):
    task: Literal["risk"]
    simulated: bool = False
    accept_shift: Names = []
    time_unit: TimeUnit | None = None
    data: Layout | None = None
    measurements: Annotated[list[Measurements], BeforeValidator(as_list)] = []
    subjects: Subjects | None = None
    codes: CodeTables = []
    outcome: RiskOutcome | None = None
    prediction: Prediction | None = None
    validation: Validation = Validation()
    alerts: Alerts | None = None
    attention: AttentionGroups | None = None
    model: ModelSettings = ModelSettings()
    labels: dict[str, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _name_of_a_layouts_outcome(cls, keys: Any) -> Any:
        """Any other key under [outcome] replaces the layout's outcome. A name alone does not."""
        layout, outcome = keys.get("data"), keys.get("outcome")
        if isinstance(layout, dict) and isinstance(outcome, dict) and outcome.keys() == {"name"}:
            return keys | {"data": layout | {"outcome_name": outcome["name"]}, "outcome": None}
        return keys

    @model_validator(mode="before")
    @classmethod
    def _at_the_start_by_default(cls, keys: Any) -> Any:
        is_readmission = isinstance(outcome := keys.get("outcome"), dict) and outcome.get("readmitted")
        if keys.get("prediction") or ((keys.get("data") or keys.get("measurements")) and not is_readmission):
            return keys
        return keys | {"prediction": {"at": AT_THE_START}}

    @model_validator(mode="after")
    def _has_what_defines_the_outcome(self) -> Self:
        if self.outcome and self.outcome.variable and not self.has_measurements:
            raise ValueError("`variable` under [outcome] needs a [measurements] section")
        if self.outcome and self.outcome.readmitted:
            if not (self.data or (self.subjects and self.subjects.start)):
                raise ValueError("`readmitted` needs `start` under [subjects]: the date of discharge")
            if self.prediction and self.prediction.schedule.kind != "set times":
                raise ValueError("a readmission is predicted at `start`, or at set times after it")
        return self

    @property
    def has_measurements(self) -> bool:
        return bool(self.measurements or (self.data and not isinstance(self.data, Omop)))

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.has_measurements:
            if self.subjects is None or (self.subjects.path is None and self.subjects.url is None):
                raise ValueError(
                    "add a [subjects] section with a `path`, a [measurements] section, or a standard layout "
                    "under [data]"
                )
            if self.prediction and self.prediction.schedule.kind == "visits":
                raise ValueError('`at = "every visit"` needs a [measurements] section')
        if self.data is None:
            for section in ("outcome", "prediction"):
                if not getattr(self, section):
                    raise ValueError(f"add a [{section}] section, or name a standard layout under [data]")
        return self


class Admissions(LinkedStays):
    export: ExportKind | None = None  # left out, the dates show it
    trend: bool = False

    @model_validator(mode="after")
    def _late_columns_considered(self) -> Self:
        if self.columns is None and self.exclude is None:
            raise ValueError(
                "list what is not known at admission under `exclude` (`[]` is allowed), or give `columns`"
            )
        return self


class StayOutcome(Section):
    name: str | None = None
    length: str | None = None
    admitted: str | None = None
    discharged: str | None = None
    as_of: date | datetime | None = None
    status: str | None = None
    died: Values = []
    censored: Values = []
    alive: Values = []
    within: Annotated[str | list[str], AfterValidator(_horizons)] | None = None

    @property
    def horizons(self) -> list[str]:
        """Those of the `left_` columns."""
        return as_list(self.within or "1 day")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.length is not None and self.discharged is not None:
            raise ValueError("give `length` or `discharged`, not both")
        if self.length is None and None in (self.admitted, self.discharged):
            raise ValueError("give `length`, or both `admitted` and `discharged`")
        if (self.died or self.censored or self.alive) and self.status is None:
            raise ValueError("`died`, `censored` and `alive` need `status`, the column of those values")
        return self


class Selection(Section):
    recipe: Recipe = "tuned"
    criterion: Literal["aic", "bic"] = "aic"
    max_columns: int | None = Field(default=None, ge=1)
    force: Names = []
    targets: Names = []
    compare: dict[str, Names] = {}


class StayStudy(Section):
    task: Literal["stay"]
    simulated: bool = False
    accept_shift: Names = []
    time_unit: TimeUnit = "days"
    data: Omop | None = None
    admissions: Admissions
    codes: CodeTables = []
    outcome: StayOutcome
    selection: Selection = Selection()
    validation: Validation = Validation()
    labels: dict[str, str] = {}


class CourseStudy(StayStudy):
    """A stay study with measurements, which is predicted again as the stay goes on."""

    measurements: Annotated[list[Measurements], BeforeValidator(as_list)] = []
    prediction: Prediction = Prediction(at="every 24 hours")
    model: ModelSettings = ModelSettings()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.measurements:
            raise ValueError("[prediction] and [model] need a [measurements] section. Add it, or remove them")
        return self


Study = RiskStudy | StayStudy
