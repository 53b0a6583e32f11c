"""The seven-day bed forecast on past dates, beside "no change" and exponential smoothing.

    python benchmarks/beds.py

Each model is fitted on the stays as they stood before the first date. The smoothing is statsmodels', fitted
again at each date to the daily occupancy until then, both plain and with a weekly season.
"""

import logging
import warnings
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from public_studies import public_study
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from timing import print_table

import decursus as dc
from decursus.simulate.admissions import FIRST_DAY
from decursus.simulate.ward import acute_hospital

DATES, APART, AHEAD = 72, 5, 7


def simulated():
    stays, first = acute_hospital(weeks=134), FIRST_DAY + timedelta(weeks=78, hours=8)
    study = {
        "task": "stay",
        "admissions": {"id": "admission", "columns": ["ward", "age"]},
        "outcome": {"admitted": "admitted", "discharged": "discharged"},
    }
    return stays, study, first


def ribeirao_preto():
    """The export is cut by discharge, so its last half year lacks many of those who were in."""
    study = public_study("ribeirao-preto")
    stays = pl.read_csv(study["admissions"]["path"], infer_schema=False).with_columns(
        pl.col("DT_INTER", "DT_SAIDA").str.strip_chars().str.to_datetime("%Y%m%d")
    )
    study["outcome"] = {"admitted": "DT_INTER", "discharged": "DT_SAIDA"}
    study["admissions"]["exclude"].append("COBRANCA")
    return stays, study, stays["DT_SAIDA"].max() - timedelta(180 + DATES * APART)


def errors(stays, study, first):
    came, left = (pl.col(study["outcome"][role]) for role in ("admitted", "discharged"))
    known = stays.filter(came < first).with_columns(pl.when(left < first).then(left))
    study["admissions"]["path"], study["outcome"]["as_of"] = known, first
    run = dc.fit(study | {"validation": {"test": 0}}, jobs=1)

    def occupied(moment):
        return stays.filter(came <= moment, left > moment).height

    def at_end_of(day):
        return occupied(datetime.combine(day, datetime.max.time()))

    year = [first.date() + timedelta(days) for days in range(-365, DATES * APART + AHEAD)]
    daily = np.array([at_end_of(day) for day in year], float)
    found = []
    for number in range(DATES):
        now, today = first + timedelta(number * APART), 365 + number * APART
        beds = dc.beds(run, admissions=stays, now=now, days=AHEAD)
        # With dates alone, today is over. Otherwise the last whole day was yesterday.
        is_over = now.hour == 0
        past, truth = daily[today - 365 : today + is_over], daily[today + 1 : today + AHEAD + 1]
        smoothed = [
            ExponentialSmoothing(past, **season).fit().forecast(AHEAD + 1 - is_over)[-AHEAD:]
            for season in ({}, {"seasonal": "add", "seasonal_periods": 7})
        ]
        guesses = [beds["expected"].to_numpy(), np.full(AHEAD, past[-1]), *smoothed]
        is_held = (beds["low"].to_numpy() <= truth) & (truth <= beds["high"].to_numpy())
        found.append([*np.abs(np.array(guesses) - truth), is_held])
    by_day = np.mean(found, axis=0)
    return [(daily.mean(), "day 7", *by_day[:, -1]), (daily.mean(), "days 1 to 7", *by_day.mean(1))]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("decursus").setLevel(logging.WARNING)
    hospitals = {"Simulated": simulated, "Ribeirão Preto": ribeirao_preto}
    print_table(
        ["Hospital", "Beds", "Ahead", "decursus", "No change", "Smoothing", "With a season", "In range"],
        [(name, *line) for name, make in hospitals.items() for line in errors(*make())],
    )
