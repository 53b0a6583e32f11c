import json
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from decursus import CoxPH, InputError
from decursus.encoding.encoding import Encoding
from decursus.notices import collecting
from decursus.stay.data.stays import Stays
from decursus.stay.explain.admission import at_admission
from decursus.stay.explain.effects import effects_in_days
from decursus.stay.explain.hazard_ratios import hazard_ratios
from decursus.stay.explain.what_if import WhatIf
from decursus.stay.hazards.column_fits import ColumnFits
from decursus.stay.hazards.flexible import fit_flexible
from decursus.stay.hazards.linear import fit_linear
from decursus.stay.hazards.model import StayModel
from decursus.stay.hazards.timeline import on_grid

COLUMNS = ["coma", "age", "ward", "admitted"]


def hospital(rows, seed=0):
    """Constant hazards. Coma halves that of discharge and raises that of death thirtyfold."""
    random = np.random.default_rng(seed)
    coma, age = random.random(rows) < 0.3, random.normal(60, 15, rows).clip(20, 100)
    ward = random.choice(["medical", "surgical", "burns"], rows, p=[0.6, 0.3, 0.1])
    leaving = 0.1 * np.exp(-0.02 * (age - 60)) * np.where(coma, 0.5, 1) * np.where(ward == "burns", 0.4, 1)
    dying = np.where(coma, 0.3, 0.01)
    days, died = random.exponential(1 / (leaving + dying)), random.random(rows) < dying / (leaving + dying)
    admitted = [datetime(2020, 1, 1) + timedelta(days=int(day)) for day in random.integers(1000, size=rows)]
    columns = pl.DataFrame({"admitted": admitted, "age": age, "coma": coma * 1.0, "ward": ward})
    return Stays.of(columns, days, ~died, died, np.arange(rows)), leaving + dying


def flexible(stays, columns):
    return fit_flexible(on_grid(stays), Encoding.fit(stays.columns, flexible=True).select(columns))


@pytest.fixture(scope="module")
def stays():
    return hospital(6000)[0]


@pytest.fixture(scope="module", params=[fit_linear, flexible])
def fit(request):
    return request.param


@pytest.fixture(scope="module")
def model(fit, stays):
    return fit(stays, COLUMNS)


def test_predictions_match_the_closed_forms(model):
    new, rate = hospital(3000, seed=1)
    predicted = model.predict(new.columns)
    truths = {
        "expected_days": (1 - np.exp(-rate * model.horizon)) / rate,
        "median_days": np.log(2) / rate,
        "low_days": -np.log(0.9) / rate,
        "high_days": np.log(10) / rate,
    }
    for name, truth in truths.items():
        assert np.median(np.abs(predicted[name].to_numpy() / truth - 1)) < 0.1
    assert 0.08 < (new.days < predicted["low_days"].to_numpy()).mean() < 0.12
    assert 0.08 < (new.days > predicted["high_days"].to_numpy()).mean() < 0.12


def test_a_death_is_not_a_fast_discharge(model, stays):
    coma = hazard_ratios(WhatIf(model, stays), stays).hazard_ratios[0]
    assert coma.column == "coma" and coma.low < 0.5 < coma.high < 1
    assert coma.days < -5


def test_hazard_ratios_are_those_of_a_cox_fit_on_held_out_stays(fit, stays):
    model, held_out = (
        fit(stays, ["age", "ward"]),
        replace(hospital(2000, seed=2)[0], patients=np.arange(2000) // 2),
    )
    found = hazard_ratios(WhatIf(model, stays), stays, held_out).to_json()
    assert found["hazard_ratio_source"] == "held_out"
    assert [row["term"] for row in found["hazard_ratios"]] == [
        "per 10",
        "surgical vs medical",
        "burns vs medical",
    ]
    frame = held_out.columns.select(
        pl.col("age") / 10,
        pl.col("ward").cast(pl.Enum(["medical", "surgical", "burns"])),
        days=held_out.days,
        left=held_out.discharged,
        patient=held_out.patients,
    )
    expected = CoxPH().fit(frame, "days", "left", cluster="patient").summary()["hazard_ratio", "low", "high"]
    assert_allclose(pl.DataFrame(found["hazard_ratios"])[expected.columns], expected, rtol=1e-5)
    assert (
        hazard_ratios(WhatIf(model, stays), stays, held_out.take(np.arange(20))).hazard_ratio_source
        == "training"
    )


def test_no_level_of_few_patients_is_named(fit, stays):
    frequent_visitor = replace(stays, patients=np.where(stays.columns["ward"] == "burns", -1, stays.patients))
    model = fit(frequent_visitor, ["ward"])
    what_if = WhatIf(model, frequent_visitor)
    told = repr([hazard_ratios(what_if, frequent_visitor), effects_in_days(what_if, frequent_visitor)])
    assert "surgical" in told and "burns" not in told


def test_shapes_follow_the_truth(model, stays):
    effects = {effect.column: effect.to_json() for effect in effects_in_days(WhatIf(model, stays), stays)}
    age = pl.DataFrame(effects["age"]["points"])
    assert_allclose(age["hazard_ratio"], np.exp(-0.02 * (age["value"] - 60)), rtol=0.15)
    assert age["days"].is_sorted() and age["stays"].sum() == len(stays)
    assert effects["coma"]["spread_days"] > effects["age"]["spread_days"] > effects["admitted"]["spread_days"]


def test_an_explanation_adds_up(model, stays):
    usual = stays.columns.head(1).with_columns(coma=0.0, ward=pl.lit("medical"), age=60.0)
    found = at_admission(model, usual.with_columns(coma=1.0, ward=pl.lit("burns"), age=None), usual)
    effects = {effect["column"]: effect for effect in found.effects.to_dicts()}
    assert sum(each["days"] for each in effects.values()) == pytest.approx(
        found.days["expected_days"] - found.days["typical_days"]
    )
    assert effects["coma"]["days"] < -2 < 0 < effects["ward"]["days"] and effects["age"]["value"] is None
    curve = found.curve
    assert_allclose(curve["still_in"] + curve["discharged"] + curve["died"], 1)
    assert curve["died"][-1] == pytest.approx(0.3 / 0.32, abs=0.03)


def test_a_saved_model_predicts_the_same(model, stays):
    plain, arrays = model.state()
    restored = StayModel.restore((json.loads(json.dumps(plain, sort_keys=True, allow_nan=False)), arrays))
    assert restored.predict(stays.columns[COLUMNS[::-1]]).equals(model.predict(stays.columns))
    assert restored.predict(stays.columns.clear()).shape == (0, 4)


def test_new_levels_are_counted_and_wild_numbers_held(model, stays):
    new = stays.columns.head(4).with_columns(
        ward=pl.Series(["new", "medical", "burns", "medical"]), age=1e300
    )
    with collecting() as said:
        predicted = model.predict(new)
    assert "`ward` has a value not seen in training in 1 of 4" in said.notices[0]
    assert predicted["expected_days"].is_finite().all()


def test_a_curve_that_never_reaches_one_half(fit, stays):
    model = fit(stays.known_by(np.full(len(stays), 4.0)), COLUMNS)
    with collecting() as said:
        predicted = model.predict(stays.columns.head(2).with_columns(coma=pl.Series([0.0, 1]), age=80))
    assert predicted["median_days"][0] is None and 1 < predicted["median_days"][1] < 3
    assert predicted["high_days"].to_list() == [4, 4]
    assert any("`median_days` is empty" in text for text in said.notices)


def test_a_separating_column_leaves_predictions_finite(fit):
    every = np.ones(6, dtype=bool)
    stays = Stays.of(
        pl.DataFrame({"x": [1.0, 1, 1, 0, 0, 0]}), np.arange(1.0, 7), every, ~every, np.arange(6)
    )
    model = fit(stays, ["x"])
    days = model.predict(stays.columns)["expected_days"]
    assert 1 <= days[0] < days[5] <= 6
    assert hazard_ratios(WhatIf(model, stays), stays).hazard_ratios[0].hazard_ratio is None


def test_no_columns_give_everyone_the_mean_stay(fit, stays):
    model = fit(stays, [])
    expected = model.predict(stays.select([]).columns)["expected_days"]
    assert_allclose(expected, np.minimum(stays.days, model.horizon).mean(), rtol=0.01)
    assert (
        hazard_ratios(WhatIf(model, stays), stays).hazard_ratios
        == effects_in_days(WhatIf(model, stays), stays)
        == []
    )
    assert at_admission(model, stays.columns.head(1), stays.columns.head(1)).effects.is_empty()


def test_no_events_is_an_error(stays):
    with pytest.raises(InputError, match="no events"):
        fit_linear(stays.known_by(np.full(len(stays), -1.0)), COLUMNS)


def test_an_often_empty_noise_column_does_not_win_by_dropping_rows(stays):
    random = np.random.default_rng(5)
    noise = np.where(random.random(len(stays)) < 0.35, np.nan, random.normal(size=len(stays)))
    fits = ColumnFits(replace(stays, columns=stays.columns.with_columns(noise=noise, same=1.0)), "bic")
    assert abs(fits.score(["noise"]) - fits.score([])) < 20
    path = fits.forward(["noise", "same", *COLUMNS])
    assert {name for name, _ in path} == {"age", "coma", "ward"}
    assert fits.unusable == {"same": "the same in every row"}


def test_a_measure_in_whole_numbers_has_a_smooth_shape(stays):
    rounded = replace(stays, columns=stays.columns.with_columns(pl.col("age").round()))
    model = flexible(rounded, COLUMNS)
    ages = rounded.columns[[0] * 41].with_columns(age=np.arange(40.0, 81), coma=0.0)
    assert model.predict(ages)["expected_days"].is_sorted()


def test_rare_values_get_a_notice_only_when_there_are_more_than_in_training(stays):
    def wards(rows, every):
        return pl.Series("ward", [f"room {k}" if k % every == 0 else "ab"[k % 2] for k in range(rows)])

    model = fit_linear(replace(stays, columns=stays.columns.with_columns(wards(len(stays), 21))), ["ward"])
    with collecting() as usual:
        model.predict(wards(500, 19).to_frame())
    with collecting() as many:
        model.predict(wards(500, 4).to_frame())
    assert not usual.notices and "or seen in few patients, in 125 of 500" in many.notices[0]
