"""A prediction sees the same things at fit and afterwards, and nothing from after its time."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from small_studies import build, records_of, study, ward, with_rows

import decursus as dc
from decursus.cohort.build import read_for_model
from decursus.study.load import load_study

LABS, STAYS = ward()
WIDE = LABS.pivot("test", index=["id", "hour"], values="value")
AS_WIDE = {"variable": None, "value": None}
MIDNIGHT = datetime(2024, 3, 1)
UNTIMED = {"outcome": {"time": None}}


def dated(table):
    return table.with_columns(hour=MIDNIGHT + pl.duration(hours="hour"))


def read_again(data, labs, stays=STAYS, **changes):
    return read_for_model(load_study(study(labs, stays, **changes)), data.vocabulary, labelled=False).cohort


def test_time_zero_is_the_first_row_though_its_variable_is_not_modelled():
    early = pl.DataFrame({"id": ["s001"], "hour": [-30.0], "rare": [1.0]})
    wide, changes = dated(pl.concat([WIDE, early], how="diagonal")), UNTIMED | {"measurements": AS_WIDE}
    data = build(wide, STAYS, **changes)
    hours = LABS.filter(id="s001", test="creatinine")["hour"].sort() + 30
    for cohort in (data.cohort, read_again(data, wide, **changes)):
        assert [hour for hour, _ in records_of(cohort, "s001", "creatinine")] == [h for h in hours if h <= 48]


def test_dates_and_plain_numbers_need_a_start_to_share_a_clock():
    long = study(LABS, STAYS)["measurements"]
    with pytest.raises(dc.InputError, match="`start` under"):
        build(LABS, STAYS, measurements=[long | {"path": dated(LABS)}, long], **UNTIMED)


def test_a_baseline_column_that_changes_over_time_is_never_taken_from_a_late_or_undated_row():
    wide = WIDE.filter(pl.col("id") != "s001").with_columns(weight=60 + pl.col("hour") % 7, height=170.0)
    more = {"id": ["s001", "s002"], "hour": [60.0, None], "weight": [99.0, 99.0], "height": [180.0, 170.0]}
    wide = pl.concat([wide, pl.DataFrame(more)], how="diagonal")
    changes = {"measurements": AS_WIDE, "subjects": {"baseline": ["height", "weight"]}}
    data = build(wide, STAYS, **changes)
    first_weight = 60 + WIDE.filter(id="s002")["hour"].min() % 7
    np.testing.assert_equal(data.cohort.baseline[1:3], [[180, np.nan], [170, first_weight]])
    alone = read_again(data, wide.filter(id="s001"), STAYS[1], **changes)
    np.testing.assert_equal(alone.baseline, [[180, np.nan]])


def test_a_record_with_only_its_day_is_seen_once_that_day_is_over():
    labs = dated(with_rows(LABS, [("s001", 47.0, "creatinine", 8.0), ("s001", 65.0, "creatinine", 9.0)]))
    labs = labs.with_columns(pl.col("hour").dt.date())
    stays = STAYS.with_columns(admitted=MIDNIGHT.replace(hour=10))
    changes = {"subjects": {"start": "admitted"}}
    data = build(labs, stays, **changes)
    for cohort in (data.cohort, read_again(data, labs.filter(id="s001"), stays[1], **changes)):
        assert records_of(cohort, "s001", "creatinine")[-1] == (pytest.approx(38), 8)


@pytest.mark.parametrize("unit", ["hours", "days", None])
def test_a_spreadsheets_day_numbers_are_dates(unit):
    stays = STAYS.with_columns(admitted=MIDNIGHT, ended=(45352 + pl.col("ended") / 24).round(5))
    labs = LABS.with_columns(hour=(45352 + pl.col("hour") / 24).round(5))
    data = build(labs, stays, subjects={"start": "admitted"}, time_unit=unit)
    assert data.fingerprint == build(LABS, STAYS).fingerprint


def test_a_result_spelt_in_a_new_way_is_not_taken_for_its_opposite():
    results = [(one, 1.0, "culture", ["neg", "pos"][at % 3 > 0]) for at, one in enumerate(STAYS["id"])]
    data = build(with_rows(LABS, results), STAYS)
    new = with_rows(
        LABS, [("s001", hour, "culture", text) for hour, text in enumerate(["neg", "pos", "-ve"])]
    )
    with pytest.warns(dc.DataWarning, match="1 of 3 results for `culture` are not `neg` or `pos`"):
        assert records_of(read_again(data, new), "s001", "culture = neg") == [(0, 1), (1, 0)]


def test_text_among_new_numbers_is_counted():
    new = with_rows(LABS.filter(id="s001", test="Heart Rate"), [("s001", 1.0, "creatinine", "clotted")])
    with pytest.warns(dc.DataWarning, match="1 of 1 results for `creatinine` are not numbers"):
        read_again(build(LABS, STAYS), new, STAYS[1])


def test_pairs_of_numbers_are_not_passed_off_as_events():
    pressures = [(one, 1.0, "BP", f"{100 + at % 40}/{60 + at % 30}") for at, one in enumerate(STAYS["id"])]
    cohort = build(with_rows(LABS, pressures), STAYS).cohort
    assert [records_of(cohort, "s001", f"BP ({half})") for half in ("first", "second")] == [
        [(1, 101)],
        [(1, 61)],
    ]


@pytest.mark.parametrize("mark", ".,")
def test_each_variable_of_a_long_table_may_carry_its_own_unit(mark):
    unit = pl.col("test").replace({"Heart Rate": " bpm", "creatinine": " mg/dL"})
    labs = LABS.with_columns(pl.col("value").cast(pl.String).str.replace(r"\.", mark) + unit)
    data = build(labs, STAYS)
    assert data.fingerprint == build(LABS, STAYS).fingerprint
    new = with_rows(labs.filter(id="s001", test="Heart Rate"), [("s001", 1.0, "creatinine", "88 umol/L")])
    converted = records_of(read_again(data, new, STAYS[1]), "s001", "creatinine")
    assert converted == [(1, pytest.approx(88 / 88.4, abs=1e-3))]


def test_subjects_without_a_table_exclude_columns_of_the_measurements():
    wide = WIDE.join(STAYS, on="id").with_columns(bill=pl.col("age") * 1.5)
    data = build(wide, None, measurements=AS_WIDE, subjects={"exclude": ["bill"]})
    assert data.cohort.variables == ("creatinine", "Heart Rate")
    with pytest.raises(dc.InputError, match="`bil` under `exclude`"):
        build(wide, None, measurements=AS_WIDE, subjects={"exclude": ["bil"]})


def test_a_discharge_date_in_day_numbers_is_no_predictor_and_init_knows_the_dates(tmp_path):
    stays = STAYS.with_columns(admitted=45352.0 + pl.int_range(120) * 7 % 120)
    wide = WIDE.join(stays, on="id").with_columns(
        charted=pl.col("admitted") + pl.col("hour") / 24, discharged=pl.col("admitted") + pl.col("ended") / 24
    )
    wide = wide.drop("hour", "ended")
    changes = {"measurements": AS_WIDE | {"time": "charted"}, "subjects": {"start": "admitted"}}
    assert list(build(wide, None, **changes, **UNTIMED).left_out) == ["discharged"]
    wide.write_csv(tmp_path / "labs.csv")
    draft = load_study(dc.init([tmp_path / "labs.csv"], task="risk", out=tmp_path / "study.toml"))
    roles = draft.measurements[0].time, draft.subjects.start, draft.outcome.time
    assert roles == ("charted", "admitted", "discharged")


def test_a_baseline_date_after_the_prediction_is_missing():
    hours = pl.Series([49, 48, *range(-118, 0)])
    stays = STAYS.with_columns(admitted=MIDNIGHT, operated=MIDNIGHT + pl.duration(hours=hours))
    cohort = build(LABS, stays, subjects={"start": "admitted", "baseline": ["operated"]}).cohort
    np.testing.assert_allclose(cohort.baseline[:3, 0] * 8766, [np.nan, -48, 118])


def test_a_morning_visit_does_not_see_what_is_dated_only_by_that_day():
    long = study(LABS, STAYS)["measurements"]
    daily = dated(LABS.filter(test="creatinine")).with_columns(pl.col("hour").dt.date())
    tables = [long | {"path": dated(LABS.filter(test="Heart Rate"))}, long | {"path": daily}]
    stays, at_visits = STAYS.with_columns(admitted=MIDNIGHT), {"prediction": {"at": "every visit"}}
    cohort = build(LABS, stays, measurements=tables, subjects={"start": "admitted"}, **at_visits).cohort
    hours = [hour for hour, _ in records_of(cohort, "s001", "creatinine")]
    assert hours == pytest.approx(sorted(LABS.filter(id="s001", test="creatinine")["hour"] // 24 * 24 + 24))


def test_baseline_codes_match_without_their_zeros_and_flags_as_numbers():
    stays = STAYS.with_columns(ward=pl.int_range(120) % 11, frail=(pl.col("age") > 60).cast(int))
    padded = stays.with_columns(pl.col("ward").cast(pl.String).str.zfill(2), pl.col("frail") == 1)
    data = build(LABS, padded, subjects={"baseline": ["frail", "ward"]})
    np.testing.assert_equal(read_again(data, LABS, stays).baseline, data.cohort.baseline)
