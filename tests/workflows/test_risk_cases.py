"""Small inputs that break similar products, each through the public API with a small ConCare."""

import random
import subprocess
import sys
from copy import deepcopy

import numpy as np
import polars as pl
import pytest
from small_studies import build, changed, files, labels_of, log, study, ward, with_rows

import decursus as dc
from decursus.learners.ensemble import RiskModel
from decursus.notices import collecting

SMALL = {"name": "concare", "hidden": 8, "heads": 2, "members": 1, "epochs": 3}
LABS, STAYS = ward()


def fitted(labs=LABS, stays=STAYS, out=None, **changes):
    return dc.fit(study(labs, stays, **{"model": SMALL} | changes), out)


def risks(run, labs=LABS, stays=STAYS):
    return run.predict(labs, stays)["risk"].to_numpy()


def risk_of_one(run, rows):
    labs = log([("new", *row) for row in rows]) if rows else LABS.clear()
    return run.predict(labs, pl.DataFrame({"id": ["new"], "age": [60], "sex": ["f"]}))["risk"].item()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return fitted(out=tmp_path_factory.mktemp("fitted") / "run")


def test_a_new_process_in_an_empty_folder_predicts_the_same(run, tmp_path):
    files(tmp_path, LABS, STAYS.drop("status", "ended"))
    (tmp_path / "empty").mkdir()
    options = ["--measurements", "../labs.csv", "--subjects", "../stays.csv", "--out", "risks.parquet"]
    command = [sys.executable, "-m", "decursus", "predict", str(run.folder), *options]
    subprocess.run(command, cwd=tmp_path / "empty", check=True)
    assert pl.read_parquet(tmp_path / "empty/risks.parquet").equals(run.predict(LABS, STAYS))


def test_a_patient_alone_and_beside_one_with_500_visits(run):
    own = LABS.filter(pl.col("id") == "s001")
    busy = with_rows(own, [("s002", visit * 0.09, "Heart Rate", 70.0 + visit % 30) for visit in range(500)])
    assert risks(run, busy, STAYS[1:3])[0] == pytest.approx(risks(run, own, STAYS[1])[0], abs=1e-6)


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
@pytest.mark.parametrize("values", [(1.0, -1.0), (0.0, 0.0)])
def test_a_visit_whose_values_sum_to_zero_is_real(run, values):
    visit = [(5.0, name, value) for name, value in zip(("Heart Rate", "creatinine"), values, strict=True)]
    assert abs(risk_of_one(run, visit) - risk_of_one(run, [])) > 1e-4


def test_shuffled_rows_give_the_same_model_with_ties_in_time_too():
    labs = with_rows(LABS, [("s001", 3.5, "Heart Rate", value) for value in (60.0, 140.0, 90.0)])
    one = fitted(labs.sort("id", "hour"), validation={"test": 0.25})
    other = fitted(labs.sort("hour", "value", descending=True), STAYS.reverse(), validation={"test": 0.25})
    assert one.predictions.equals(other.predictions)
    assert one.results["provenance"] == other.results["provenance"]
    shuffled = labs.sample(fraction=1, shuffle=True, seed=1)
    assert (risks(one, labs) == risks(other, shuffled, STAYS.reverse())).all()


def test_values_an_hour_apart_and_a_year_apart_differ():
    run = fitted(model=SMALL | {"name": "concare-net"})  # in a blend, its move and the trees' can cancel

    def with_gap(hours):
        series = [(48.0 - hours, "Heart Rate", 110.0), (48.0, "Heart Rate", 75.0), (48.0, "creatinine", 1.2)]
        return risk_of_one(run, series)

    assert abs(with_gap(1) - with_gap(8766)) > 1e-4


def test_times_in_days_give_the_risks_of_times_in_hours(run):
    labs, stays = LABS.with_columns(pl.col("hour") / 24), STAYS.with_columns(pl.col("ended") / 24)
    in_days = fitted(labs, stays, time_unit="days", prediction={"at": "2 days"})
    assert (risks(in_days, labs, stays) == risks(run)).all()
    assert in_days.predict(labs, stays)["time"].unique().item() == 2


def test_measurements_after_the_prediction_time_change_nothing(run):
    late = [
        (one, hour, name, 999.0)
        for one in STAYS["id"]
        for hour, name in ((48.001, "Heart Rate"), (55.0, "pH"))
    ]
    labs = with_rows(LABS, late)
    assert (risks(run, labs) == risks(run)).all()
    assert (risks(fitted(labs)) == risks(run)).all()


@pytest.mark.parametrize("validation", [{"test": 0.3}, {"test": None, "folds": 3}])
def test_a_patient_is_never_on_both_sides_of_any_split(monkeypatch, validation):
    stays = STAYS.with_columns(mrn=pl.int_range(pl.len()) % 59)
    mrn, sides, inner_splits = stays["mrn"].to_numpy(), [], RiskModel._inner_splits

    def watched(self, *arguments):
        found = inner_splits(self, *arguments)
        sides.extend(found)
        return found

    monkeypatch.setattr(RiskModel, "_inner_splits", watched)
    held = fitted(stays=stays, subjects={"patient": "mrn"}, validation=validation, model={}).predictions
    assert sides and not any(set(mrn[train]) & set(mrn[stop]) for train, stop in sides)
    folds = stays.join(held, on="id", how="left").group_by("mrn").agg(pl.col("fold").n_unique())
    assert folds["fold"].max() == 1


def test_one_absurd_heart_rate_barely_moves_other_risks():
    absurd = LABS.with_columns(value=pl.when(pl.int_range(pl.len()) == 0).then(1e7).otherwise("value"))
    model = SMALL | {"members": 4}  # one alone stops on 17 patients, so anything moves it
    moved = np.abs(risks(fitted(absurd, model=model)) - risks(fitted(model=model)))[1:]
    assert moved.mean() < 0.02 and moved.max() < 0.1


def test_empty_and_constant_variables_get_a_notice():
    wide = LABS.pivot("test", index=["id", "hour"], values="value").with_columns(
        never=pl.lit(None, pl.Float64), always=7.0
    )
    run = fitted(wide, measurements={"variable": None, "value": None})
    notices = run.results["notices"]
    assert any("`never`" in text and "empty" in text for text in notices)
    assert any("`always`" in text and "constant" in text for text in notices)
    assert np.isfinite(risks(run, wide)).all()


def test_reordered_columns_and_recased_names_give_the_same_risks(run):
    labs = LABS.select(pl.col("test").str.to_lowercase().alias(" TEST"), "value", "hour", "id")
    stays = STAYS.select(pl.col("sex").str.to_uppercase(), pl.col("age").alias("Age"), "id").to_pandas()
    assert (risks(run, labs, stays) == risks(run)).all()


def test_an_unknown_variable_gets_a_notice(run):
    with collecting() as said:
        assert (risks(run, with_rows(LABS, [("s001", 1.0, "lactate", 2.0)])) == risks(run)).all()
    assert "`lactate`" in said.notices[0] and not said.warnings


def test_a_variable_absent_for_everyone_gets_a_warning_and_most_absent_an_error(run):
    with pytest.warns(dc.DataWarning, match="creatinine"):
        risks(run, LABS.filter(pl.col("test") != "creatinine"))
    with pytest.raises(dc.InputError, match="lack 2 of"):
        risks(run, LABS.with_columns(value=None))
    renamed = LABS.with_columns(pl.col("test").replace({"Heart Rate": "HR", "creatinine": "CREA"}))
    for stays in (STAYS, STAYS[:1]):
        with pytest.raises(dc.InputError, match=r"lack 2 of the model's 2 variables.*`HR`"):
            risks(run, renamed.filter(pl.col("id").is_in(stays["id"].to_list())), stays)


@pytest.mark.parametrize("subjects", [1, 120])
def test_other_units_stop_with_a_message_that_names_the_variable(run, subjects):
    stays = STAYS[:subjects]
    labs = LABS.join(stays, on="id", how="semi")
    scaled = labs.with_columns(
        pl.col("value") * pl.when(pl.col("test") == "creatinine").then(88).otherwise(1)
    )
    with pytest.raises(dc.InputError, match=r"creatinine.*units"):
        risks(run, scaled, stays)


def test_ordinary_new_patients_raise_no_warning(run):
    labs, stays = ward(40, seed=5)
    with collecting() as said:
        risks(run, labs, stays)
        for stay in stays.iter_slices(1):
            risks(run, labs.join(stay, on="id", how="semi"), stay)
    assert not said.warnings


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
def test_without_an_earlier_measurement_the_baseline_gives_the_risk(run):
    assert 0 < risk_of_one(run, [(60.0, "Heart Rate", 150.0)]) == risk_of_one(run, []) < 1


def test_a_word_among_dates_is_an_error_that_names_its_row(tmp_path):
    labs = log([("s001", time, "Heart Rate", 80) for time in ("2018-08-03", "2018-08-03 22:20:52", "soon")])
    with pytest.raises(dc.InputError, match=r"labs.csv, row 4, column `hour`: `soon`"):
        dc.fit(files(tmp_path, labs, STAYS))


def test_going_home_inside_the_horizon_is_labelled_0():
    stays = changed(STAYS, "s001", ended=120.0)
    cohort = build(LABS, stays, outcome={"within": "30 days", "no_event": ["home"]}).cohort
    assert labels_of(cohort, "s001") == [0]
    assert cohort.labels.mean() == 0.25


def test_an_event_value_that_no_row_has_lists_those_found():
    stays = STAYS.with_columns(pl.col("status").replace("died", "EXPIRY"))
    with pytest.raises(dc.InputError, match=r"`death`.*`EXPIRY`, `home`"):
        fitted(stays=stays, outcome={"event": ["death"]})


@pytest.mark.parametrize("events", [0, 3, 120])
def test_too_few_of_one_outcome_is_an_error_with_the_counts(events):
    stays = STAYS.with_columns(status=(pl.int_range(pl.len()) < events).cast(int))
    with pytest.raises(dc.InputError, match=f"{events} patients have the event and {120 - events} do not"):
        fitted(stays=stays, outcome={"event": None})


def test_calls_leave_their_inputs_and_the_global_random_state_alone():
    import torch

    def random_state():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    labs, stays = LABS.to_pandas(), STAYS.to_pandas()
    keys = study(labs, stays, model=SMALL, validation={"test": 0.25})
    before, copies = random_state(), deepcopy((labs, stays, keys))
    dc.check(keys)
    dc.fit(keys).predict(labs, stays)
    assert random_state() == before
    assert labs.equals(copies[0]) and stays.equals(copies[1]) and repr(keys) == repr(copies[2])
