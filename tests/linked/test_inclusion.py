"""`include`: who a study is about."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.errors import InputError
from decursus.notices import collecting

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
BOTH = pytest.mark.parametrize("task", ["stay", "risk"])


def children_of(hospital):
    tables = hospital.tables
    return tables.admissions.join(
        tables.patients.filter(pl.col("anchor_age") < 18), on="subject_id", how="semi"
    )


def flow_of(study):
    return [row for table in dc.check(study).sections for row in table.rows if "condition" in str(row[0])]


@BOTH
def test_each_condition_is_a_row_of_the_flow(hospital, task):
    include = {"adults": "anchor_age >= 18", "all": "gender <> 'X'", "urgent": "admission_type = 'URGENT'"}
    include["first stays"] = '"earlier stays" = 0'
    stays = hospital.tables.admissions.with_columns(first=pl.col("subject_id").is_first_distinct())
    adults = stays.join(children_of(hospital), on="hadm_id", how="anti")
    urgent = adults.filter(admission_type="URGENT")
    remaining = [
        int(str(row[2]).replace(",", "").split()[0]) for row in flow_of(hospital.study(task, include=include))
    ]
    assert remaining == [adults.height, adults.height, urgent.height, urgent["first"].sum()]


def test_those_ruled_out_get_an_empty_prediction(hospital, run):
    children, column = children_of(hospital), "risk" if run.study.task == "risk" else "expected_days"
    with collecting() as said:
        predictions = hospital.predict(run)
    assert predictions.height == hospital.tables.admissions.height
    assert set(predictions.filter(pl.col(column).is_null())["id"]) == set(children["hadm_id"].cast(str))
    assert any(f"{children.height} of" in line and "`adults`" in line for line in said.notices)
    assert hospital.predict(run, admissions=children.head(1))[column].to_list() == [None]
    with pytest.raises(InputError, match="does not meet `adults`"):
        run.explain(children["hadm_id"][0], **hospital.new_data(run))
    assert "anchor_age >= 18" not in str(run.results) and "adults" in run.report.html


def test_a_condition_reads_new_cells_as_it_read_the_old(hospital, run):
    age = pl.col("anchor_age")
    written = pl.when(age == 90).then(pl.lit("90+")).otherwise(age.cast(str))
    people = hospital.tables.patients.with_columns(anchor_age=written)
    assert_frame_equal(hospital.predict(run, join=people), hospital.predict(run))


def test_another_study_keeps_the_runs_conditions(hospital, run):
    other = hospital.study(run.study.task, history=False)
    assert_frame_equal(run.predict(study=other).sort("id"), hospital.predict(run))
    assert "adults" in dc.validate(run, other, jobs=1).html


@BOTH
@pytest.mark.parametrize(
    ("condition", "why"),
    [
        ("hospital_expire_flag = 0", "part of the outcome"),
        ("dischtime > admittime + INTERVAL 2 DAY", "part of the outcome"),
        ("discharge_location <> 'REHAB'", "under `exclude`"),
        ("dod IS NULL", "tells of a death"),
        ("x > 48", "follows|length"),
        ("y < '2030-01-01'", "later|after"),
    ],
)
def test_a_condition_on_what_is_known_later_stops(hospital, task, condition, why):
    hours = (pl.col("dischtime") - pl.col("admittime")).dt.total_minutes() / 60
    stays = hospital.tables.admissions.with_columns(x=hours, y=pl.col("dischtime") - pl.duration(hours=2))
    with pytest.raises(InputError, match=f"`late` under `include` uses .*({why})"):
        dc.check(hospital.study(task, path=stays, include={"late": condition}))


@BOTH
def test_an_excluded_column_can_be_declared_known(hospital, task):
    exclude = ["deathtime", "discharge_location", "insurance"]
    keys = {"exclude": exclude, "keep": ["insurance"], "include": {"public": "insurance <> 'Other'"}}
    assert len(flow_of(hospital.study(task, **keys))) == 1


def test_a_flag_is_a_condition(hospital):
    stays = hospital.tables.admissions.with_columns(urgent=pl.col("admission_type") == "URGENT")
    [row] = flow_of(hospital.study("stay", path=stays, include={"urgent": "urgent"}))
    assert str(row[2]).replace(",", "") == str(stays["urgent"].sum())


@BOTH
def test_a_condition_that_nobody_meets_stops(hospital, task):
    with pytest.raises(InputError, match="is left after `urgent`"):
        dc.check(hospital.study(task, include={"urgent": "admission_type = 'urgent'"}))
