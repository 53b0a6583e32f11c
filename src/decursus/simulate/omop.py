"""The simulated hospital of `measurements`, as the tables of the OMOP Common Data Model 5.4."""

from pathlib import Path

import polars as pl

from decursus.simulate.measurements import Hospital

_LOCAL = 2_000_000_000  # the CDM leaves the ids above this to each site


def as_omop(hospital: Hospital) -> dict[str, pl.DataFrame]:
    """Diabetes is a diagnosis that is made on admission. A person's age is that at their first stay."""
    stays = hospital.stays.with_columns(
        visit_occurrence_id=pl.col("stay").str.replace_all(r"\D", "").cast(pl.Int64),
        person_id=pl.col("mrn").str.extract(r"(\d+)").cast(pl.Int64),
    )
    # The hospital draws a person's stays independently, and nobody can come back from the dead.
    stays = stays.filter(
        (pl.col("status") == "died").cum_sum().shift(fill_value=0).over("mrn", order_by="admitted") == 0
    )
    ids = ["visit_occurrence_id", "person_id"]
    tests = hospital.measurements.select(concept_name=pl.col("test").unique().sort())
    tests = tests.with_columns(concept_id=pl.int_range(pl.len()) + _LOCAL + 1)
    others = pl.DataFrame({"concept_name": ["Inpatient Visit", "Diabetes"], "concept_id": [9201, _LOCAL]})
    measurements = hospital.measurements.join(stays.select("stay", *ids), on="stay", maintain_order="left")
    return {
        "person": stays.sort("admitted")
        .unique("person_id", keep="first", maintain_order=True)
        .select(
            "person_id",
            gender_concept_id=pl.when(pl.col("sex").str.to_lowercase().str.starts_with("f"))
            .then(8532)
            .otherwise(8507),
            year_of_birth=pl.col("admitted").dt.year() - pl.col("age").cast(pl.Int64),
        ),
        "visit_occurrence": stays.select(
            *ids,
            *_dated("visit_start", "admitted"),
            *_dated("visit_end", "last_seen"),
            visit_concept_id=9201,
            visit_type_concept_id=32817,
        ),
        "death": stays.filter(status="died").select("person_id", *_dated("death", "last_seen")),
        "measurement": measurements.join(
            tests, left_on="test", right_on="concept_name", maintain_order="left"
        ).select(
            *ids,
            *_dated("measurement", "charted"),
            measurement_concept_id="concept_id",
            value_as_number="result",
        ),
        "condition_occurrence": stays.filter(diabetes="yes").select(
            *ids,
            *_dated("condition_start", "admitted"),
            condition_concept_id=_LOCAL,
            condition_status_concept_id=32890,
            condition_source_value=pl.lit("E11.9"),
        ),
        "concept": pl.concat([tests, others]),
    }


def write_omop(tables: dict[str, pl.DataFrame], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    return folder


def _dated(prefix: str, column: str) -> list[pl.Expr]:
    return [pl.col(column).dt.date().alias(f"{prefix}_date"), pl.col(column).alias(f"{prefix}_datetime")]
