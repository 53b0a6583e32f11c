import numpy as np
import polars as pl
import pytest
import small_studies

import decursus as dc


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
