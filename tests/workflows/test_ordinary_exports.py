"""Oddities of ordinary exports. Each result must be that of the same simulated data without the oddity."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from raw_ward import fitted, of, risks, study, ward

import decursus as dc
from decursus.cohort.build import build_cohort
from decursus.simulate.admissions import hospital_admissions
from decursus.stay.data.admissions import read_admissions
from decursus.study.load import load_study

LABS, STAYS = ward()
ADMISSIONS = hospital_admissions(900).select("admission", "mrn", "age", "admitted", "discharged", "how_left")
ROW = pl.int_range(pl.len())
DATES = {"admitted": "admitted", "discharged": "discharged", "as_of": date(2024, 1, 1)}
STATUS = {"status": "how_left", "died": ["death"], "censored": ["inpatient"]}


def built(labs=LABS, stays=STAYS, **changes):
    return build_cohort(load_study(study(labs, stays, **changes)))


def stay_study(admissions, outcome, **settings):
    return {
        "task": "stay",
        "admissions": {"path": admissions, "id": "admission", "patient": "mrn", "exclude": []} | settings,
        "outcome": outcome,
        "selection": {"force": ["age"], "max_columns": 1},
        "validation": {"test": 0},
    }


def in_zone(frame, zone):
    return frame.with_columns(pl.selectors.datetime().dt.replace_time_zone(zone))


def creatinine_at(time, where=True):
    chosen = (pl.col("test") == "creatinine") & where
    return LABS.with_columns(charted=pl.when(chosen).then(time).otherwise("charted"))


@pytest.mark.parametrize("zone", [None, "Etc/GMT+10"])
@pytest.mark.parametrize("where", [True, pl.col("charted").dt.minute() % 5 == 0])
def test_a_result_with_only_its_date_counts_from_the_end_of_that_day(where, zone):
    day = pl.col("charted").dt.truncate("1d")
    found, expected = (
        built(in_zone(creatinine_at(time, where), zone), in_zone(STAYS, zone)).cohort
        for time in (day, day + timedelta(days=1, milliseconds=-1))
    )
    np.testing.assert_array_equal(found.times, expected.times)


def test_a_model_recalls_which_variable_has_only_dates():
    day = pl.col("charted").dt.truncate("1d")
    labs, late = creatinine_at(day), creatinine_at(day + timedelta(days=1, milliseconds=-1))
    run, now = fitted(labs, STAYS), "2030-01-01"
    assert risks(run, *of(labs, STAYS[:1]), now=now) == pytest.approx(risks(run, late, STAYS, now=now)[:1])


def test_midnight_on_a_chart_of_whole_hours_is_a_time():
    on_the_hour = pl.selectors.datetime().dt.truncate("6h")
    cohort = built(LABS.with_columns(on_the_hour), STAYS.with_columns(on_the_hour)).cohort
    assert not (cohort.times % 6).any()


def test_a_schedule_stops_at_the_discharge_though_follow_up_goes_on():
    later = pl.when(status="died").then("left").otherwise(pl.col("left") + timedelta(90))
    followed, daily = STAYS.with_columns(discharge_date="left", left=later), {"at": "every 24 hours"}
    expected = built(prediction=daily).cohort.point_times
    np.testing.assert_array_equal(built(stays=followed, prediction=daily).cohort.point_times, expected)
    run = fitted(LABS, followed, prediction=daily)
    assert len(run.predict(LABS, followed, now="2030-01-01")) == len(expected)


def test_a_risk_study_finds_one_stay_in_several_rows():
    def one_table(stays):
        keys = study(LABS, stays) | {"subjects": {"path": stays, "start": "admitted", "exclude": ["stay"]}}
        return build_cohort(load_study({k: keys[k] for k in ("task", "subjects", "outcome")})).cohort

    assert len(one_table(pl.concat([STAYS] * 3))) == len(STAYS)
    assert built(stays=pl.concat([STAYS, STAYS[:3]])).fingerprint == built().fingerprint
    with pytest.raises(dc.InputError, match=r"`S000` is also at .* differs in `age`"):
        one_table(pl.concat([STAYS, STAYS.with_columns(pl.col("age") + 1)]))


@pytest.mark.parametrize(("cell", "missing"), [("UNKNOWN", []), ("0000", []), ("John Doe", ["john doe"])])
def test_stays_of_unknown_patients_are_not_one_patient_s(cell, missing):
    def history(unknown):
        admissions = ADMISSIONS.with_columns(mrn=pl.when(ROW % 9 > 0).then("mrn").otherwise(pl.lit(unknown)))
        keys = stay_study(admissions, DATES | STATUS, history=True, missing=missing)
        read = read_admissions(load_study(keys))
        stays = STAYS.with_columns(admissions["mrn"][: len(STAYS)])
        cohort = built(stays=stays, subjects={"patient": "mrn", "missing": missing}).cohort
        return read.added.column("earlier stays").to_list(), [*read.stays.patients], [*cohort.patients]

    assert history(cell) == history(None)


def test_a_patient_numbered_0_is_a_patient():
    stays = STAYS.with_columns(mrn=ROW // 20)
    assert set(np.bincount(built(stays=stays, subjects={"patient": "mrn"}).cohort.patients)) == {20}


def test_ids_that_one_file_writes_as_decimals_are_the_same_ids():
    stays = STAYS.with_columns(
        mrn=pl.format("{}{}", ROW % 100, pl.when(ROW < 100).then(pl.lit("")).otherwise(pl.lit(".0")))
    )
    assert set(np.bincount(built(stays=stays, subjects={"patient": "mrn"}).cohort.patients)) == {2}


def test_an_age_that_is_hidden_as_300_is_an_adult_s():
    stays = STAYS.with_columns(age=pl.when(pl.col("age") > 89).then(300).otherwise("age"))
    assert len(built(stays=stays, subjects={"include": {"adults": "age >= 18"}}).cohort) == len(STAYS)


@pytest.mark.parametrize(("name", "kind"), [("icd9_code", "category"), ("bmi_at_diagnosis", "number")])
def test_diagnoses_with_decimals_are_codes(name, kind):
    stays = STAYS.with_columns(pl.Series(name, [428.0, 250.01, 410.71, 38.9, 486.0] * 40))
    assert built(stays=stays, subjects={"baseline": [name]}).vocabulary.baseline[0].kind == kind


def test_a_code_for_an_unknown_time_of_the_outcome_is_a_blank():
    def exits(unknown):
        hours = pl.when(ROW % 40 > 0).then((pl.col("left") - pl.col("admitted")).dt.total_hours())
        keys = study(LABS, STAYS.with_columns(left=hours.otherwise(unknown))) | {"time_unit": "hours"}
        return build_cohort(load_study(keys)).cohort.follow_up.exit

    np.testing.assert_array_equal(exits(9999), exits(None))


def test_after_and_now_are_on_the_clock_of_times_with_an_offset():
    labs, stays = in_zone(LABS, "Etc/GMT+10"), in_zone(STAYS, "Etc/GMT+10")
    evening = STAYS["admitted"].filter(STAYS["admitted"].dt.hour() >= 16)[0]
    after = {"after": evening.date() + timedelta(1)}
    assert built(labs, stays, validation=after).fingerprint == built(validation=after).fingerprint
    run, now = fitted(labs, stays), f"{evening + timedelta(hours=48):%F %R}"
    np.testing.assert_array_equal(
        risks(run, labs, stays, now=now), risks(run, labs, stays, now=f"{now}-10:00")
    )
    labs, stays = in_zone(LABS, "UTC"), in_zone(STAYS, "UTC")
    with pytest.raises(dc.InputError, match="--now needs its offset"):
        risks(fitted(labs, stays), labs, stays, now=now)


def test_admissions_without_a_time_of_day_do_not_lengthen_the_stays():
    def days(*dates):
        admissions = ADMISSIONS.with_columns(pl.col(*dates).dt.date())
        return sorted(read_admissions(load_study(stay_study(admissions, DATES | STATUS))).stays.days)

    assert days("admitted") == days("admitted", "discharged")


@pytest.mark.parametrize("lost", ["length", "date"])
def test_a_stay_whose_end_was_lost_is_not_still_in(lost):
    is_lost = (ROW % 25 == 0) & (ROW < 700) & (pl.col("how_left") == "home")
    if lost == "length":
        days = (pl.col("discharged") - pl.col("admitted")).dt.total_days()
        admissions = ADMISSIONS.with_columns(los=pl.when(is_lost).then(999).otherwise(days)).drop(
            "discharged"
        )
        outcome = {"admitted": "admitted", "length": "los"} | STATUS
    else:
        admissions, outcome = (
            ADMISSIONS.with_columns(pl.when(~is_lost).then("discharged")).drop("how_left"),
            DATES,
        )
    run = dc.fit(stay_study(admissions, outcome), jobs=1)
    still_in = run.predict(admissions=admissions, now="2024-01-01").drop_nulls("remaining_days")["id"]
    assert sorted(still_in) == ADMISSIONS.filter(how_left="inpatient")["admission"].to_list()


def test_a_draft_prefers_the_plainly_named_dates(tmp_path):
    later = {name: pl.col("discharged") + timedelta(9) for name in ("readmission_date", "icu_discharge")}
    ADMISSIONS.select(**later).hstack(ADMISSIONS).write_csv(tmp_path / "stays.csv")
    lines = dc.init(tmp_path / "stays.csv", "stay", tmp_path / "study.toml").read_text()
    assert 'admitted = "admitted"' in lines and 'discharged = "discharged"' in lines


def test_a_status_in_letters_is_no_yes_or_no():
    alive = pl.when(ROW % 2 == 0).then(pl.lit("N")).otherwise(pl.lit("H"))
    stays = STAYS.with_columns(status=pl.when(status="died").then(pl.lit("F")).otherwise(alive))
    np.testing.assert_array_equal(
        built(stays=stays, outcome={"event": ["F"]}).cohort.labels, built().cohort.labels
    )


@pytest.mark.parametrize(("minutes", "where"), [(1439, True), (0, ROW % 2 == 0)])
def test_a_discharge_at_a_time_that_stands_for_none_is_counted_from_date_to_date(minutes, where):
    came, left = pl.col("admitted"), pl.col("discharged")
    ended = ADMISSIONS.drop_nulls("discharged")
    expected = (
        pl.when(where).then(left.dt.date() - came.dt.date()).otherwise(left - came).dt.total_minutes() / 1440
    )
    spoilt = ended.with_columns(
        discharged=pl.when(where).then(left.dt.truncate("1d") + timedelta(minutes=minutes)).otherwise(left)
    )
    read = read_admissions(
        load_study(stay_study(spoilt, {"admitted": "admitted", "discharged": "discharged"}))
    )
    assert read.stays.days == pytest.approx(ended.select(expected).to_series().to_numpy()[read.places])


@pytest.mark.parametrize(("start", "counts"), [("admitted", True), ("discharged", False)])
def test_a_death_on_the_first_day_counts_unless_that_is_the_day_of_discharge(start, counts):
    early = (pl.col("status") == "died") & (ROW % 2 == 0)
    stays = STAYS.with_columns(left=pl.when(early).then("admitted").otherwise("left").dt.date())
    labs = LABS.with_columns(pl.col("charted") - timedelta(2))
    changes = {"subjects": {"start": start}, "prediction": {"at": "at the start"}}
    cohort = built(labs, stays.rename({"admitted": start}), **changes).cohort
    assert np.nansum(cohort.labels) == len(stays.filter(pl.col("status") == "died", counts | ~early))


def test_many_blank_outcomes_give_a_warning():
    with pytest.warns(dc.DataWarning, match="50 of 200 predictions have no label: no outcome recorded"):
        built(stays=STAYS.with_columns(pl.when(ROW % 4 > 0).then("status")))
