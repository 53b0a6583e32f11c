"""The table condition_occurrence as codes, each with the time from which it was known."""

import polars as pl

from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.notices import note_label
from decursus.study.omop import CONCEPT_CODE
from decursus.study.schema import CodeTable
from decursus.tables.omop.cdm import Cdm, concept_ids, keys, moments, named, words
from decursus.tables.omop.visits import PERSON, VISIT, in_visits, visit_spans
from decursus.tables.rows import Rows

# The statuses of a diagnosis that was made on admission: any, primary, secondary, and SNOMED's older one.
_ON_ADMISSION = (32890, 32901, 32907, 4203942)
_ICD = r"^([A-Z]\d\d\.?[\dA-Z]{0,4}|\d{3}(\.?\d{1,2})?)$"


def read_conditions(cdm: Cdm, table: CodeTable | None = None) -> pl.DataFrame:
    """A diagnosis is often coded at discharge, yet dated at admission. So it counts from its visit's end."""
    visits = visit_spans(cdm, cdm.of_visitors()).unique(VISIT, keep="first")
    chosen = visits.filter("is_chosen")
    needed = [PERSON, CONCEPT_CODE, "condition_start_date"]
    optional = [VISIT, "condition_start_datetime", "condition_status_concept_id"]
    optional += ["condition_source_value", "condition_source_concept_id"]
    pieces = cdm.pieces("condition_occurrence", needed, optional, cdm.of_visitors())
    conditions = pl.concat(_conditions(rows).join(chosen, on=PERSON, how="semi") for rows in pieces)
    is_tied = pl.col(VISIT).is_in(visits[VISIT].implode()).fill_null(False)
    # A date alone may be that of an admission later in the day.
    whole_days = chosen.with_columns(pl.col("admitted").dt.truncate("1d"))
    loose = in_visits(conditions.filter(~is_tied), whole_days, "dated")
    conditions = pl.concat([conditions.filter(is_tied), loose]).join(
        visits.select(VISIT, "admitted", "last_seen", "goes_on", "is_chosen"), on=VISIT, how="left"
    )
    used = pl.concat([conditions[CONCEPT_CODE], conditions["source_concept"]]).drop_nulls().unique()
    concepts = cdm.concepts(used.to_list())
    if table is not None and table.code == CONCEPT_CODE:
        _note_labels(conditions, concepts, table)
    return conditions.select(
        pl.when("is_chosen").then(VISIT),
        PERSON,
        pl.col(CONCEPT_CODE).cast(pl.String).fill_null(pl.format("{} (unmapped)", "source")),
        icd_code=_icd_code(concepts),
        known_from=_known_from(),
    ).drop_nulls("known_from")


def _conditions(rows: Rows) -> pl.DataFrame:
    return pl.DataFrame(
        {
            VISIT: keys(rows, VISIT),
            PERSON: keys(rows, PERSON),
            CONCEPT_CODE: concept_ids(rows, CONCEPT_CODE),
            "dated": moments(rows, "condition_start"),
            "on_admission": concept_ids(rows, "condition_status_concept_id").is_in(_ON_ADMISSION),
            "source": words(rows, "condition_source_value"),
            "source_concept": concept_ids(rows, "condition_source_concept_id"),
        }
    )


def _known_from() -> pl.Expr:
    dated, start, end = map(pl.col, ("dated", "admitted", "last_seen"))
    # Were a visit of no length to know its own diagnoses at its start, they would give its length away.
    is_timed = end != end.dt.truncate("1d")
    closed = pl.when(is_timed & (end <= start)).then(start + pl.duration(milliseconds=1)).otherwise(end)
    return (
        pl.when(start.is_null())
        .then(dated)
        .when(pl.col("on_admission"))
        .then(pl.max_horizontal(dated, start))
        .when(end.is_not_null() & ~pl.col("goes_on"))
        .then(pl.max_horizontal(dated, closed))
    )


def _icd_code(concepts: pl.DataFrame) -> pl.Expr:
    source, vocabulary = pl.col("source"), named(pl.col("source_concept"), concepts, "vocabulary")
    return (
        pl.when(vocabulary.str.contains("^(ICD|CIM)(9|10)"))
        .then(named(pl.col("source_concept"), concepts, "code"))
        .when(vocabulary.is_null() & source.str.contains(_ICD))
        .then(source)
    )


def _note_labels(conditions: pl.DataFrame, concepts: pl.DataFrame, table: CodeTable) -> None:
    """Flags are named by id, which is the same at every site. Only those that a model may use get a label."""
    counts = conditions.group_by(id=CONCEPT_CODE).agg(persons=pl.col(PERSON).n_unique())
    common = counts.filter(pl.col("persons") >= MIN_PATIENTS).join(concepts.drop_nulls("name"), on="id")
    for id, name in (
        common.sort("persons", "id", descending=True).head(5 * table.max_flags)["id", "name"].rows()
    ):
        note_label(f"{table.name}: {id}", name)
