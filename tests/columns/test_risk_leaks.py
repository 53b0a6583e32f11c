from datetime import datetime

import numpy as np
import polars as pl
import pytest
from small_studies import build, ward, with_rows

from decursus.cohort.build import build_cohort
from decursus.columns.leaks import risk
from decursus.study.load import load_study

AT_THE_END, DURATION, IDENTIFIER, RESTATES = (
    finding.clause for finding in (risk.AT_THE_END, risk.DURATION, risk.IDENTIFIER, risk.RESTATES)
)
LABS, STAYS = ward(300)
RANDOM = np.random.default_rng(0)
DIED = pl.col("status") == "died"
NOISE = pl.Series(RANDOM.normal(size=300))
ADMITTED = pl.lit(datetime(2024, 1, 1)) + pl.duration(days=pl.int_range(300))
AT_VISITS = {"prediction": {"at": "every visit"}}


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (DIED.cast(int), RESTATES),
        (
            pl.when(DIED)
            .then(pl.lit("expired"))
            .when(NOISE > 0)
            .then(pl.lit("home"))
            .otherwise(pl.lit("rehab")),
            RESTATES,
        ),
        (pl.when(DIED).then(NOISE), RESTATES),
        ((pl.col("ended") / 24).ceil(), DURATION),
        (ADMITTED + pl.duration(hours="ended"), "it holds dates after the prediction time"),
        ("visit-" + pl.col("id"), IDENTIFIER),
        (pl.lit(pl.Series(RANDOM.permutation(300) + 5_000)), IDENTIFIER),
        (pl.lit(pl.Series(RANDOM.integers(10**7, 10**8, 300))), IDENTIFIER),
        (pl.lit(1), "constant among training patients"),
        (DIED * 5 + NOISE, None),
        ((DIED * 2 + NOISE) > 1, None),
        (pl.lit(pl.Series(RANDOM.integers(7_000, 33_000, 300))), None),  # an age in days
        (ADMITTED - pl.duration(days=pl.col("age") * 365), None),
    ],
)
def test_baseline_columns(column, reason):
    stays = STAYS.with_columns(x=column, admitted=ADMITTED)
    data = build(LABS, stays, subjects={"baseline": ["age", "x"], "start": "admitted"})
    assert data.left_out.get("x") == reason
    assert ("x" in data.cohort.baseline_names) == (reason is None)


def test_a_date_of_birth_becomes_an_age():
    stays = STAYS.with_columns(admitted=ADMITTED, born=ADMITTED - pl.duration(hours=pl.col("age") * 8766))
    cohort = build(LABS, stays, subjects={"baseline": ["born"], "start": "admitted"}).cohort
    assert cohort.baseline[:, 0].tolist() == STAYS["age"].to_list()


def test_keep_overrides_the_check_but_never_for_the_outcome_or_an_id():
    names = ["flag", "status", "ended", "id"]
    data = build(LABS, STAYS.with_columns(flag=DIED), subjects={"baseline": names, "keep": names})
    assert data.cohort.baseline_names == ("flag",)


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
@pytest.mark.parametrize("time", ["ended", None])
def test_codes_written_as_a_stay_ends(time):
    deaths = [
        (one, ended, "death certified", None)
        for one, ended in STAYS.filter(DIED)[::3].select("id", "ended").rows()
    ]
    exits = [
        (one, ended, "exit code", 3 + (status == "died"))
        for one, status, ended in STAYS.select("id", "status", "ended").rows()
    ]
    labs = with_rows(LABS, deaths + exits)
    assert build(labs, STAYS, outcome={"time": time}, **AT_VISITS).left_out == dict.fromkeys(
        ["death certified", "exit code"], AT_THE_END
    )
    kept = build(labs, STAYS, outcome={"time": None}, measurements={"keep": ["death*"]}, **AT_VISITS)
    assert "death certified" in kept.cohort.variables


def test_one_result_of_a_variable_may_leak_alone():
    moves = [
        (one, 1.0 + at % 9, "moved to", ["ward", "icu", "theatre"][at % 3])
        for at, one in enumerate(STAYS["id"])
    ]
    moves += [
        (one, ended, "moved to", "mortuary") for one, ended in STAYS.filter(DIED).select("id", "ended").rows()
    ]
    data = build(with_rows(LABS, moves), STAYS, outcome={"time": None}, **AT_VISITS)
    assert data.left_out == {"moved to = mortuary": AT_THE_END}
    assert [one.kind for one in data.vocabulary.series if one.text] == ["result"] * 3


def test_facts_copied_onto_every_row_of_a_wide_table():
    wide = LABS.pivot("test", index=["id", "hour"], values="value").join(STAYS, on="id")
    wide = wide.with_columns(
        went_to=pl.when(DIED).then(pl.col("sex") + " mortuary").otherwise(pl.lit("home")),
        flag=DIED.cast(int),
        hours_left=pl.col("ended") - pl.col("hour"),
        honest=DIED * 100 + pl.col("hour"),
    )
    data = build(wide, None, measurements={"variable": None, "value": None})
    assert data.left_out == {"flag": RESTATES, "went_to": RESTATES, "hours_left": DURATION}


def test_a_copy_of_each_visits_label():
    wide = LABS.pivot("test", index=["id", "hour"], values="value").join(
        STAYS.select("id", "status"), on="id"
    )
    septic = DIED & (pl.col("hour") > 24)
    wide = wide.with_columns(
        status=septic,
        flag=septic.cast(int),
        word=pl.when(septic).then(pl.lit("septic")).otherwise(pl.lit("well")),
        alarm=(septic | (pl.col("hour") % 9 == 0)).cast(int),
    )
    changes = {"measurements": {"variable": None, "value": None}, "outcome": {"event": None, "time": None}}
    data = build(wide, STAYS.drop("status"), **changes, **AT_VISITS)
    assert data.left_out == {"flag": RESTATES, "word": RESTATES}


def test_tongjis_discharge_time_goes_and_lactate_dehydrogenase_stays(public_data):
    keys = {
        "task": "risk",
        "measurements": {"path": public_data / "tongji-covid.xlsx", "id": "PATIENT_ID", "time": "RE_DATE"},
        "subjects": {"start": "Admission time", "baseline": ["age", "gender"]},
        "outcome": {"column": "outcome"},
        **AT_VISITS,
    }
    as_variable = build_cohort(load_study(keys))
    keys["subjects"]["baseline"].append("Discharge time")
    for data in (as_variable, build_cohort(load_study(keys))):
        assert list(data.left_out) == ["Discharge time"]
        assert "Lactate dehydrogenase" in data.cohort.variables


def test_a_copy_of_the_outcome_that_is_written_once():
    flags = [(one, 0.0, "flag", float(died)) for one, died in STAYS.select("id", DIED).rows()]
    assert build(with_rows(LABS, flags), STAYS).left_out == {"flag": RESTATES}
