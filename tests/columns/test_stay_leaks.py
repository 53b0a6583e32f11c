import numpy as np
import polars as pl
import pytest

from decursus.columns.leaks.stay import screen_columns
from decursus.stay.data.preparation import prepare
from decursus.study.load import load_study

N = 2000
random = np.random.default_rng(0)
severity = random.normal(size=N)
day_case = random.random(N) < 0.35
DAYS = np.where(
    day_case, random.random(N) < 0.1, np.floor(np.exp(1.5 + 0.5 * severity + random.normal(0, 0.5, N)))
)
DIED = random.random(N) < 0.05
ADMITTED = np.datetime64("2020-01-01", "us") + random.integers(0, 900, N).astype("timedelta64[D]")
DISCHARGED = ADMITTED + DAYS.astype(int).astype("timedelta64[D]")
HOUR = np.timedelta64(1, "h")


def screened(columns, days=DAYS, admitted=ADMITTED, keep=()):
    table = pl.DataFrame(columns).with_columns(pl.selectors.numeric().cast(pl.Float64).fill_nan(None))
    return screen_columns(table, days, ~DIED, DIED, None if admitted is None else pl.Series(admitted), keep)


LEAKS = {
    "serial": (random.permutation(N) + 500, "identifier"),
    "text id": ([f"A{k:04}" for k in range(N)], "identifier"),
    "record number": (random.choice(random.integers(10**7, 10**8, 2 * N), N), "`patient`"),
    "later date": (DISCHARGED, "later than admission"),
    "date of death": (np.where(DIED, DISCHARGED, np.datetime64("NaT", "us")), "later than admission"),
    "copy": (DAYS, "equals the length"),
    "dates counted": (DAYS + 1, "equals the length"),
    "hours": (24 * DAYS, "equals the length"),
    "padded digits": ([f"{day:03.0f}" for day in DAYS], "equals the length"),
    "copy in most rows": (
        np.where(random.random(N) < 0.6, DAYS, random.integers(0, 30, N)),
        "equals the length",
    ),
    "copy in its few rows": (np.where(random.random(N) < 0.1, DAYS, np.nan), "equals the length"),
    "tariff": (DAYS * random.choice([3.17, 41.3, 907.1], N) * random.choice([1, -1], N), "fixes the length"),
    "logarithm": (np.log1p(DAYS) + random.normal(0, 0.1, N), "near-copy"),
    "cost": ((DAYS + 0.5) * random.lognormal(5, 0.8, N), "as a cost does"),
    "band": (np.where(DAYS > 7, "long", "short"), "bands"),
    "long-stay bill": (np.where((DAYS > 6) ^ (np.arange(N) % 250 == 0), 5, 1), "lasted over 6 days"),
    "billing month": (pl.Series(DISCHARGED).dt.month(), "month of discharge"),
    "billing period": (pl.Series(DISCHARGED).dt.to_string("%b %Y"), "month of discharge"),
    "weekday's name": (pl.Series(DISCHARGED).dt.to_string("%A"), "weekday of discharge"),
    "cause of death": (np.where(DIED & (np.arange(N) % 5 > 0), "sepsis", "none"), "only patients who died"),
    "death flag": (DIED.astype(int), "whether the patient died"),
    "survival": (DAYS + ~DIED * random.integers(1, 900, N), "ended in death"),
    "constant": (np.ones(N), "same value"),
    "empty": (np.full(N, np.nan), "empty"),
}
FAIR = {
    "strong score": severity,
    "positive score": np.exp(severity),
    "day case": np.where(day_case, "planned", "no"),
    "small count": random.poisson(1, N),
    "grams": random.normal(3400, 600, N).round(),
    "cells per microlitre": random.normal(450, 60, N).round() * 10_000,
    "diagnosis": [f"{'CFIJ'[k % 4]}{k % 100:02}.{k // 100}" for k in random.integers(0, 3000, N)],
    "birth date": ADMITTED - random.integers(7000, 30_000, N).astype("timedelta64[D]"),
    "triage on the day": ADMITTED + random.integers(0, 24, N) * HOUR,
    "admission month": pl.Series(ADMITTED).dt.month(),
    "admission period": pl.Series(ADMITTED).dt.to_string("%b %Y"),
    "admission weekday": pl.Series(ADMITTED).dt.to_string("%A"),
    "risk of death": (DIED | (random.random(N) < 0.05)).astype(int),
    "flag that is blank for no": np.where(random.random(N) < 0.2, 1, np.nan),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_left_out_with_its_reason(name):
    values, reason = LEAKS[name]
    assert reason in screened({"x": values}).left_out["x"]


def test_fair_columns_stay_even_beside_leaks():
    assert set(screened(FAIR | {name: values for name, (values, _) in LEAKS.items()}).left_out) == set(LEAKS)


def test_keep_overrides_the_checks():
    assert screened({"copy": DAYS, "id": np.arange(N)}, keep=["copy", "id"]).left_out == {}


def test_near_copies_of_a_leak_go_and_its_neighbours_are_suspects():
    billed = np.where(random.random(N) < 0.6, DAYS, random.integers(0, 30, N))
    found = screened(
        {"billed": billed, "cost": billed + random.normal(0, 2, N), "loose": billed + random.normal(0, 7, N)}
    )
    assert "near-copy of `billed`" in found.left_out["cost"]
    assert list(found.suspects) == ["loose"]


def test_a_late_date_is_found_without_being_told_the_admission_date():
    dates = {"a": DISCHARGED, "b": ADMITTED, "c": FAIR["birth date"]}
    assert list(screened(dates, admitted=None).left_out) == ["a"]


@pytest.mark.parametrize("name", ["x", "discharged", "next_admission", "ICU admission date", "readmitted"])
def test_a_date_that_nothing_places_is_left_out_until_it_is_kept(name):
    columns = {name: DISCHARGED, "Date of birth": FAIR["birth date"], "severity": severity}
    found = screened(columns, admitted=None)
    assert list(found.left_out) == found.leaks == [name]
    assert "`admitted`" in found.left_out[name]
    assert screened(columns, admitted=None, keep=[name]).left_out == {}


@pytest.mark.parametrize("name", ["admitted", "ADMITTIME", "Date of admission", "adm.dt", "data_internação"])
def test_a_date_named_as_the_admission_places_the_others(name):
    columns = {name: ADMITTED, "triage": FAIR["triage on the day"], "scan": ADMITTED + 48 * HOUR}
    columns["month"] = LEAKS["billing month"][0]
    assert set(screened(columns, admitted=None).left_out) == {"scan", "month"}


def test_a_date_in_mid_stay_is_not_taken_for_the_admission():
    operated = ADMITTED + (DAYS * np.random.default_rng(1).uniform(0.3, 0.9, N)).astype("timedelta64[D]")
    assert set(screened({"a": operated, "b": DISCHARGED}, admitted=None).left_out) == {"a", "b"}


def identifiers_among(columns):
    table = pl.DataFrame(columns).cast(pl.Float64).select(pl.all().round())
    alive = np.ones(table.height, bool)
    return screen_columns(table, np.resize(DAYS, table.height), alive, ~alive).identifiers


@pytest.mark.parametrize("rows", [500, 60_000])
def test_large_amounts_stay_and_issued_numbers_go(rows):
    draw = np.random.default_rng(rows)
    amounts = {
        "income": draw.lognormal(15.5, 0.7, rows),
        "cells": draw.normal(4.5e6, 6e5, rows),
        "deposit": draw.gamma(2, 4e6, rows) * (draw.random(rows) < 0.8),
        "with a placeholder": np.where(draw.random(rows) < 0.02, 1e9 - 1, draw.lognormal(15, 0.5, rows)),
    }
    issued = {
        "random": draw.integers(10**9, 10**10, rows),
        "one ward's": 2e7 + draw.integers(1, 400, rows).cumsum(),
        "by year": draw.integers(2019, 2025, rows) * 1e7 + draw.integers(0, 10**6, rows),
        "two systems": np.where(draw.random(rows) < 0.9, 1e7, 1e9) * draw.uniform(1, 1.2, rows),
        "in steps": 9 * draw.integers(10**6, 10**7, rows),
        "one unknown": np.append(draw.integers(10**7, 2 * 10**7, rows - 1), 10**9 - 1),
    }
    assert identifiers_among(amounts | issued) == list(issued)


def test_real_identifiers_go_and_real_costs_stay(public_data):
    ids = pl.read_csv(public_data / "diabetes130.csv.gz", columns=["encounter_id", "patient_nbr"])
    assert identifiers_among(ids.sample(fraction=1, shuffle=True, seed=0)) == ids.columns
    study = {
        "admissions": {"path": public_data / "support2.csv", "exclude": []},
        "outcome": {"length": "slos"},
    }
    costs = prepare(load_study({"task": "stay", **study})).admissions.stays.columns["charges", "totcst"]
    assert identifiers_among(costs * 1_234.567) == []


@pytest.mark.parametrize("spread", [0.2, 0.3, 0.4])
def test_a_ward_whose_stays_barely_overlap_with_the_others_is_no_leak(spread):
    draw = np.random.default_rng(1)
    ward = draw.random(N) < 0.3
    for ratio in (2, 3, 4, 6):
        days = np.round(6 * ratio**ward * draw.lognormal(0, spread, N))
        assert "lasted over" not in screened({"ward": ward * 1}, days=days).left_out.get("ward", "")


def test_the_time_of_discharge_is_found_where_times_are_numbers():
    start = random.uniform(0, 9000, N)
    found = screened({"in": start, "out": start + 24 * DAYS, "severity": severity}, admitted=start)
    assert list(found.left_out) == ["out"]


def test_a_cause_that_separates_stays_widely_is_no_leak():
    ward = random.integers(2, size=N)
    assert screened({"ward": ward}, days=random.integers(1, 4, N) + 15.0 * ward).left_out == {}


@pytest.mark.parametrize("rows", [25, 60, 200])
def test_noise_in_small_tables_is_no_leak(rows):
    draw = np.random.default_rng(rows)
    table = pl.DataFrame(
        np.hstack([draw.poisson(3, (rows, 40)), draw.integers(2, size=(rows, 40))]).astype(float)
    )
    alive = draw.random(rows) < 0.8
    assert screen_columns(table, draw.poisson(3, rows).astype(float), alive, ~alive).left_out == {}


@pytest.mark.parametrize(
    ("file", "outcome", "leaks", "fair"),
    [
        (
            "ribeirao-preto-psychiatry.csv.gz",
            {
                "admitted": "DT_INTER",
                "discharged": "DT_SAIDA",
                "status": "COBRANCA",
                "censored": [28, 51],
            },
            {"DT_SAIDA", "DIAS_PERM", "QT_DIARIAS", "VAL_TOT", "N_AIH", "MES_CMPT", "IDENT"},
            {"PROC_SOLIC", "DIAG_PRINC", "IDADE", "CNES", "DT_INTER (weekday)"},
        ),
        (
            "ribeirao-preto-psychiatry.csv.gz",
            {"length": "DIAS_PERM"},
            {"DT_SAIDA", "DIAS_PERM", "QT_DIARIAS"},
            {"PROC_SOLIC", "DIAG_PRINC", "DT_INTER (weekday)"},
        ),
        (
            "support2.csv",
            {"length": "slos", "status": "hospdead", "died": [1]},
            {"dnrday", "d.time", "charges", "totcst", "totmcst"},
            {"dzgroup", "age", "hday", "sps"},
        ),
    ],
)
def test_public_tables_with_nothing_excluded(public_data, file, outcome, leaks, fair):
    admissions = {"path": public_data / file, "exclude": []}
    data = prepare(load_study({"task": "stay", "admissions": admissions, "outcome": outcome}))
    assert leaks <= {*data.admissions.left_out, *data.final.screening.left_out}
    assert fair <= set(data.final.stays.columns.columns)


@pytest.mark.parametrize("per_day", [1, 24])
def test_parts_that_add_up_to_the_length_are_left_out(per_day):
    draw = np.random.default_rng(1)
    intensive, ward, other = draw.multinomial(DAYS.astype(int), draw.dirichlet([1, 1, 1], N)).T * per_day
    parts = {"intensive": np.where(intensive > 0, intensive, np.nan), "ward": ward, "other": other}
    found = screened(FAIR | parts | {"copy": DAYS}).left_out
    assert set(found) == {*parts, "copy"}
    assert found["other"] == "The length of stay is `intensive` plus `ward` plus `other`."


def test_a_numbered_last_day_is_found_without_being_told_the_first():
    first = np.random.default_rng(1).integers(0, 900, N)
    found = screened({"first": first, "last": first + DAYS, "severity": severity}, admitted=None)
    assert found.left_out == {"last": "The length of stay is `last` less `first`."}


def test_bands_of_nights_are_found_among_exact_lengths():
    arrived, left = np.random.default_rng(1).random((2, N))
    columns = {"prolonged": np.where(DAYS > 5, "yes", "no"), "day case": FAIR["day case"]}
    assert list(screened(columns, days=np.abs(DAYS + left - arrived)).left_out) == ["prolonged"]


def test_a_discharge_time_in_seconds_is_found_beside_the_admission_date():
    columns = {"in": ADMITTED, "out": DISCHARGED, "stamp": pl.Series(DISCHARGED).dt.epoch("s")}
    assert set(screened(FAIR | columns).left_out) == {"out", "stamp"}


def test_noise_beside_a_rounded_length_is_no_part_of_it():
    draw = np.random.default_rng(2)
    exact, noise = DAYS + draw.random(N), {f"x{k}": draw.normal(0, 30, N) for k in range(60)}
    assert list(screened(noise | {"rounded": exact.round()}, days=exact).left_out) == ["rounded"]
