from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import small_studies

import decursus as dc

LONDON = "Europe/London"


def counted_by_hand(predictions, threshold, snooze, ends=None):
    """Alerts, patients alerted, events, and for each event caught the time of its first alert."""
    alerts, alerted, events, caught = 0, 0, 0, []
    for (subject,), rows in predictions.sort("time").group_by("id"):
        last, before, has_rung = -np.inf, 0, False
        for time, risk, outcome in rows.select("time", "risk", "outcome").iter_rows():
            if outcome and not before:
                events, has_rung = events + 1, False
            if risk >= threshold and time - last >= snooze:
                alerts, last = alerts + 1, time
                if outcome and not has_rung:
                    caught.append(ends[subject] - time if ends else None)
                    has_rung = True
            before = outcome
        alerted += last > -np.inf
    return alerts, alerted, events, caught


def assert_counts(run, snooze, days, ends=None):
    burden = run.results["alerts"]
    assert burden["patient_days"] == pytest.approx(days) and len(burden["lines"]) >= 3
    for line in burden["lines"]:
        alerts, alerted, events, caught = counted_by_hand(run.predictions, line["threshold"], snooze, ends)
        assert (line["alerts"], line["patients_alerted"]) == (alerts, alerted)
        assert (burden["events"], line["events_caught"]) == (events, len(caught))
        assert line["alerts_per_100_patient_days"] == pytest.approx(100 * alerts / days)
        assert line["share_caught"]["value"] == pytest.approx(len(caught) / events)
        assert line["patients_per_event"] == (pytest.approx(alerted / len(caught)) if caught else None)
        timed = ends and len(caught) >= 10
        assert line["warning_hours"] == (
            pytest.approx(np.percentile(caught, [25, 50, 75])) if timed else None
        )


@pytest.mark.parametrize("snooze", [0, 13])
def test_alerts_on_a_schedule_match_a_count(snooze):
    log, stays = small_studies.ward(300)
    stays = stays.with_columns(ended=pl.col("ended") / 10 + 20.05)
    study = small_studies.study(
        log.join(stays, on="id").filter(pl.col("hour") < pl.col("ended")).select(log.columns),
        stays,
        prediction={"at": "every 6 hours"},
        outcome={"within": "24 hours", "no_event": ["home"]},
        validation={"test": 0.5},
    )
    run = dc.fit(study | ({"alerts": {"threshold": 0.15, "snooze": "13 hours"}} if snooze else {}), jobs=1)
    ends = dict(stays.select("id", "ended").iter_rows())
    hours = sum(ends[one] - first for one, first in run.predictions.group_by("id").agg(pl.min("time")).rows())
    assert_counts(run, snooze, hours / 24, ends)
    # The opening counts events, not the rows before them.
    words = " ".join(repr(run).split())
    assert f"% of {run.predictions.filter(outcome=1).n_unique('id')} events, a median of" in words
    assert ("at a risk of 15%" in words) == bool(snooze)


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
def test_alerts_on_the_sepsis_sample_match_a_count(public_data):
    study = {
        "task": "risk",
        "data": {"format": "physionet2019", "path": str(public_data / "physionet2019")},
        "model": {"name": "logistic", "max_variables": 6},
        "validation": {"test": 0.5},
        "alerts": {"threshold": 0.04, "snooze": "8 hours"},
    }
    run = dc.fit(study, jobs=1)
    assert_counts(run, 8, run.predictions.height / 24)


def dated_ward():
    """Admissions at every hour of the day, across a change of the clocks. All have left by 80 hours."""
    log, stays = small_studies.ward(400)
    first = datetime(2024, 3, 20, tzinfo=UTC)
    began = [first + timedelta(hours=1.3 * number) for number in range(stays.height)]
    stays = stays.with_columns(began=pl.Series(began), hours=pl.col("ended") / 10 + 20.05)

    def after(hours):
        return (pl.col("began") + pl.duration(seconds=(hours * 3600).round())).dt.convert_time_zone(LONDON)

    log = log.join(stays, on="id").filter(pl.col("hour") < pl.col("hours"))
    stays = stays.with_columns(began=after(pl.lit(0)), ended=after(pl.col("hours")))
    return log.select("id", "test", "value", hour=after(pl.col("hour"))), stays


def watched(log, stays, prediction, **subjects):
    """The alerts' figures, and each held-out stay with the hours to its first prediction."""
    study = small_studies.study(
        log,
        stays,
        time_unit=None,
        subjects={"start": "began", **subjects},
        prediction=prediction,
        outcome={"within": "6 hours", "no_event": ["home"]},
        validation={"test": 0.5},
    )
    run = dc.fit(study, jobs=1)
    held = run.predictions.group_by("id").agg(pl.min("time")).join(stays, on="id")
    first = pl.col("time").dt.epoch("s") - pl.col("began").dt.epoch("s")
    return run.results["alerts"], held.with_columns(first=first / 3600)


@pytest.mark.parametrize(
    ("prediction", "stops"),
    [
        ({"at": ["08:00", "14:00"]}, np.inf),
        ({"at": ["08:00", "10:00"]}, np.inf),
        ({"at": ["6 hours", "12 hours", "18 hours", "24 hours", "48 hours"]}, 54),
        ({"at": "every 12 hours", "until": "48 hours"}, 54),
        ({"at": "every visit"}, np.inf),
    ],
)
def test_no_death_or_day_is_lost_in_a_long_gap_between_predictions(prediction, stops):
    log, stays = dated_ward()
    if prediction["at"] == "every visit":  # one patient waits as long for a visit as anyone stays
        late = log.head(1).with_columns(hour=pl.col("hour") + pl.duration(hours=130))
        log = pl.concat([log, late])
        stays = small_studies.changed(stays, late["id"][0], hours=200.0).with_columns(
            ended=pl.col("began") + pl.duration(seconds=(pl.col("hours") * 3600).round())
        )
    burden, held = watched(log, stays, prediction)
    deaths = held.filter(pl.col("hours") <= stops, status="died").height
    assert burden["events"] == deaths and burden["lines"]
    assert burden["patient_days"] == pytest.approx((held["hours"].clip(0, stops) - held["first"]).sum() / 24)
    for line in burden["lines"]:
        assert line["share_caught"]["value"] == pytest.approx(line["events_caught"] / deaths)


def test_the_watch_ends_at_the_discharge_though_follow_up_goes_on():
    log, stays = dated_ward()
    later = pl.when(pl.col("status") == "home").then(pl.col("ended") + pl.duration(days=30))
    stays = stays.with_columns(left="ended", ended=later.otherwise("ended"))
    burden, held = watched(log, stays, {"at": ["08:00", "14:00"]}, discharged="left")
    assert burden["patient_days"] == pytest.approx((held["hours"] - held["first"]).sum() / 24)
    assert burden["events"] == held.filter(status="died").height
