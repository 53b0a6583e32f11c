"""Slips in a study or an export that would otherwise give a plausible, wrong model."""

from datetime import datetime

import polars as pl
import pytest
from small_studies import build, study, ward

import decursus as dc
from decursus.cohort.build import read_for_model
from decursus.notices import collecting
from decursus.study.load import load_study

LABS, STAYS = ward()


def test_an_export_that_was_cut_short():
    with pytest.warns(dc.DataWarning, match="80 of 120 subjects have no measurement"):
        build(LABS.filter(pl.col("id") < "s040"), STAYS)
    with collecting() as said:
        build(LABS.filter(pl.col("id") != "s040"), STAYS)
    assert not said.warnings and said.notices[-1].startswith("1 of 120 subjects")


def test_a_long_table_that_is_read_as_wide():
    with pytest.raises(dc.InputError, match=r"`test` and `value`.*`variable`"):
        build(LABS, STAYS, measurements={"variable": None, "value": None})
    kept = build(LABS, STAYS, measurements={"variable": None, "value": None, "keep": ["value"]})
    assert "value" in kept.cohort.variables


def test_returning_patients_whom_the_study_does_not_name():
    stays = STAYS.with_columns(MRN=pl.int_range(120) % 100)
    labs = LABS.join(stays.select("id", "MRN"), on="id")
    for tables in ((LABS, stays), (labs, STAYS)):
        with collecting() as said:
            data = build(*tables)
        assert len(set(data.cohort.patients)) == 100 and data.study.subjects.patient == "MRN"
        assert any("120 stays have only 100 values of `MRN`" in text for text in said.notices)
        assert len(set(build(*tables, subjects={"patient": "mrn"}).cohort.patients)) == 100
        assert len(set(build(*tables, subjects={"patient": "id"}).cohort.patients)) == 120


@pytest.mark.parametrize("name", ["PAT_MRN_ID", "uniquepid", "patient key", "prontuario"])
def test_a_blank_among_unnamed_patients_is_a_patient_of_its_own(name):
    stays = STAYS.with_columns(pl.Series(name, [None] * 3 + [f"m{n % 100}" for n in range(117)]))
    assert len(set(build(LABS, stays).cohort.patients)) == 103


def test_no_patient_is_looked_for_where_the_study_speaks_of_the_column():
    stays = STAYS.with_columns(patient=(pl.int_range(120) % 14).cast(pl.String), mrn=pl.int_range(120) % 100)
    data = build(LABS, stays.drop("mrn"), subjects={"baseline": ["patient"]})
    assert len(set(data.cohort.patients)) == 120 and data.cohort.baseline_names == ("patient",)
    data = build(LABS, stays, measurements={"id": None, "patient": "id"}, subjects={"id": None})
    assert len(set(data.cohort.patients)) == 120


@pytest.mark.parametrize(
    "column",
    [
        pl.int_range(120).alias("MRN"),
        pl.Series("MRN", [*map(str, range(110)), *["NULL"] * 10]),
        (11 + pl.int_range(120) % 40).alias("PT"),
        pl.Series("patient", ["in", "out"] * 60),
        pl.Series("MRN", [*map(str, range(80)), *["not known"] * 40]),
    ],
)
def test_columns_that_show_no_returning_patient(column):
    assert len(set(build(LABS, STAYS.with_columns(column)).cohort.patients)) == 120


def test_new_data_without_the_start_that_the_model_counts_from():
    admitted = datetime(2024, 3, 1)
    labs = LABS.with_columns(hour=admitted + pl.duration(hours="hour"))
    data = build(labs, STAYS.with_columns(admitted=admitted), subjects={"start": "admitted"})
    with pytest.raises(dc.InputError, match="fitted on times from a `start`"):
        read_for_model(load_study(study(labs, STAYS)), data.vocabulary, labelled=False)
