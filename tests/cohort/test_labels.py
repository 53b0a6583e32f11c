from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_studies import build, changed, labels_of, ward, with_rows

import decursus as dc
from decursus.cohort.build import build_cohort
from decursus.evaluation.splits import DROPPED, TRAIN
from decursus.follow_up import CENSORED, COMPETING, EVENT, UNKNOWN, FollowUp
from decursus.notices import collecting
from decursus.study.load import load_study

LABS, STAYS = ward()
pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")


def by_walking_through_time(time, status, ended, horizon):
    """The label that someone standing at the bedside, hour by hour, would write down."""
    if status == UNKNOWN or ended <= time:
        return None
    for hour in range(time + 1, time + horizon + 1):
        if hour == ended and status != CENSORED:
            return int(status == EVENT)
        if hour > ended:
            return None
    return 0


hours, statuses = st.integers(0, 12), st.sampled_from([UNKNOWN, COMPETING, EVENT, CENSORED])


def follow_up(time, status, ended):
    return FollowUp(np.array([time], float), np.array([ended], float), np.array([status]))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(hours, statuses, hours, st.integers(1, 6))
def test_labels_agree_with_walking_through_time(time, status, ended, horizon):
    (label,) = follow_up(time, status, ended).labels(horizon)
    assert (None if np.isnan(label) else label) == by_walking_through_time(time, status, ended, horizon)
    assert follow_up(time, status, ended).is_followed[0] == (status != UNKNOWN and ended > time)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(hours, statuses, hours, st.just(np.inf) | st.integers(1, 6), hours)
def test_a_cutoff_hides_what_came_later_and_invents_nothing(time, status, ended, horizon, cutoff):
    def label_by_cutoff(status, ended):
        return follow_up(time, status, ended).known_by(np.array([cutoff], float)).labels(horizon)[0]

    label = label_by_cutoff(status, ended)
    assert np.isnan(label) or label == follow_up(time, status, ended).labels(horizon)[0]
    if ended > cutoff and status in (EVENT, COMPETING):
        np.testing.assert_equal(label, label_by_cutoff(EVENT + COMPETING - status, ended + 3))


@pytest.mark.parametrize(
    ("status", "ended", "label"),
    [
        ("died", 48.0, None),
        ("died", 48.5, 1),
        ("died", 72.0, 1),
        ("died", 72.5, 0),
        ("died", None, None),
        ("lost", 71.0, None),
        ("lost", 72.0, 0),
        ("home", 50.0, 0),
        ("home", None, 0),
        (None, 60.0, None),
    ],
)
def test_the_edges_of_a_horizon(status, ended, label):
    stays = STAYS.with_columns(ended=pl.when(pl.col("status") == "died").then(60.0).otherwise("ended"))
    stays = changed(changed(stays, "s002", status="lost"), "s001", status=status, ended=ended)
    data = build(LABS, stays, outcome={"within": "1 day", "censored": ["lost"], "no_event": ["home"]})
    assert labels_of(data.cohort, "s001") == [label]
    assert [step for step in data.flow if step.unit == "predictions"][-1].remaining == len(
        data.cohort.followed
    )


def test_those_who_had_left_by_the_prediction_time_are_counted():
    stays = STAYS.with_columns(ended=pl.when(pl.int_range(pl.len()) < 13).then(10.0).otherwise("ended"))
    removed = {step.step: step.removed for step in build(LABS, stays).flow}
    assert removed["Outcome at or before the prediction time"] == 13


def test_someone_still_in_with_no_end_is_censored_at_their_last_record():
    labs = with_rows(LABS, [("s001", 70.0, "creatinine", 1.0)])
    stays = changed(STAYS, "s001", status="inpatient", ended=None)
    follow_up = build(labs, stays, outcome={"censored": ["inpatient"]}).cohort.follow_up
    assert (follow_up.entry[1], follow_up.exit[1], follow_up.cause[1]) == (48, 70, CENSORED)


LOST = pl.when(pl.int_range(pl.len()) % 4 == 1).then(pl.lit("lost")).otherwise("status").alias("status")
HORIZON = {"within": "10 days", "censored": ["lost"], "no_event": ["home"]}


@pytest.mark.parametrize(
    ("ended", "outcome", "message"),
    [
        (pl.col("ended"), {"time": None, "censored": ["lost"]}, "30 of 120 predictions are censored.*`time`"),
        (pl.when(pl.col("age") < 70).then("ended"), HORIZON, "with the event have no outcome time"),
        (pl.when(pl.col("status") == "died").then("ended"), HORIZON, "blank for everyone without the event"),
        (pl.col("ended"), {"censored": ["lost", "home"], "within": "1 year"}, "still at risk.*Shorten"),
        (pl.col("ended"), {"censored": ["lost", "home"]}, "still at risk.*Give a horizon"),
        (pl.col("ended"), HORIZON | {"within": ["1 day", "24 hours"]}, "all different"),
    ],
)
def test_follow_up_that_cannot_give_a_true_risk_stops(ended, outcome, message):
    later = ended + 600 * (pl.col("status") == "home")
    with pytest.raises(dc.InputError, match=message):
        build(LABS, STAYS.with_columns(LOST, ended=later), outcome=outcome)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ({"within": "3 days"}, "also holds `home`.*`censored`.*`no_event`"),
        ({"censored": ["died"]}, "`died` must be under only one"),
        ({"censored": ["lost"]}, "`censored` lists `lost`, which no row has"),
        ({"event": None}, "holds `died`, `home`. List under `event`"),
        ({"column": "statu"}, "`statu`, which is not a column.*Did you mean `status`"),
    ],
)
def test_outcome_values_must_all_make_sense(outcome, message):
    with pytest.raises(dc.InputError, match=message):
        build(LABS, STAYS, outcome=outcome)


@pytest.mark.parametrize(
    ("died", "home", "event"),
    [("41", "12", [41]), (41.0, 12.0, ["41"]), (True, False, None), ("Yes", "NO", None)],
)
def test_outcome_values_match_however_they_are_typed(died, home, event):
    stays = STAYS.with_columns(pl.col("status").replace_strict({"died": died, "home": home}))
    assert build(LABS, stays, outcome={"event": event}).cohort.labels.sum() == 30


def labelled_visits():
    labs = LABS.join(STAYS.select("id", "status"), on="id")
    return labs.with_columns(status=((pl.col("status") == "died") & (pl.col("hour") > 24)).cast(int))


EACH_VISIT = {"outcome": {"event": None, "time": None}, "prediction": {"at": "every visit"}}


def test_an_outcome_among_the_measurements_labels_each_visit():
    labs = labelled_visits()
    cohort = build(labs, STAYS.drop("status"), **EACH_VISIT).cohort
    visits = labs.unique(["id", "hour"]).sort("id", "hour")
    assert cohort.point_times.tolist() == visits["hour"].to_list()
    assert cohort.labels.tolist() == visits["status"].to_list()


def test_two_labels_for_one_visit_or_one_subject_are_an_error():
    labs = labelled_visits()
    with pytest.raises(dc.InputError, match=r"`s000` at .* has both"):
        build(
            pl.concat([labs, labs[:1].with_columns(status=1 - pl.col("status"))]),
            STAYS.drop("status"),
            **EACH_VISIT,
        )
    with pytest.raises(dc.InputError, match="one value for each id"):
        build(labs, STAYS.drop("status"), outcome=EACH_VISIT["outcome"])


def test_a_split_in_time_drops_earlier_stays_and_censors_training():
    first_day = datetime(2022, 9, 23)  # s100 is admitted on the split date
    stays = STAYS.with_columns(
        admitted=pl.Series([first_day + timedelta(days=day) for day in range(120)]),
        mrn=pl.col("id").replace({"s110": "s005"}),
        ended=pl.lit(240.0),
    )
    validation = {"test": None, "after": date(2023, 1, 1)}
    data = build(LABS, stays, subjects={"start": "admitted", "patient": "mrn"}, validation=validation)
    expected = [TRAIN] * 98 + [DROPPED] * 2 + [0] * 20  # s098 and s099 had not been in for 48 hours
    expected[5] = DROPPED
    assert data.splits.fold.tolist() == expected
    removed = {step.step: step.removed for step in data.flow}
    assert removed["Other stays of held-out patients"] == 1
    assert removed["Training predictions that fall after the split date"] == 2
    still_in = data.cohort.follow_up.take(np.arange(91, 98))  # s090 ends on the date
    assert still_in.exit.tolist() == list(range(216, 48, -24)) and (still_in.cause == CENSORED).all()


def test_a_split_by_site_and_by_year():
    stays = STAYS.with_columns(
        site=pl.Series(["North", "south", " north "] * 40), year=2000 + pl.int_range(120) // 10
    )
    by_site = build(
        LABS,
        changed(stays, "s001", site=None),
        validation={"test": None, "column": "site", "held_out": ["NORTH"]},
    )
    assert by_site.splits.fold[:5].tolist() == [0, DROPPED, 0, 0, TRAIN]
    by_year = build(LABS, stays, validation={"test": None, "column": "year", "after": 2010})
    assert by_year.splits.held_out.tolist() == list(range(100, 120))
    for validation, message in [
        ({"column": "site", "held_out": ["west"]}, "`west`, which no row has.*`north`, `south`"),
        ({"column": "year", "after": 2050}, "no patient to test on.*2000.* to 2011"),
        ({"column": "year", "after": date(2010, 1, 1)}, "must be a number"),
        ({"after": date(2010, 1, 1)}, "needs a date to split on"),
    ]:
        with pytest.raises(dc.InputError, match=message):
            build(LABS, stays, validation={"test": None} | validation)


@pytest.mark.parametrize(("subjects", "settled"), [(120, {"folds": 5}), (2_680, {"test": 0.15})])
def test_the_default_is_a_test_share_only_with_100_events_in_it(subjects, settled):
    validation = build(*ward(subjects), validation=None).study.validation
    assert validation.model_dump(include={"test", "folds"}, exclude_none=True) == settled


def test_pbcseq_has_156_positive_and_91_unlabelled_visits(public_data):
    keys = {
        "task": "risk",
        "time_unit": "days",
        "measurements": {"path": public_data / "pbcseq.csv", "id": "id", "time": "day"},
        "subjects": {"baseline": ["age", "sex", "trt"]},
        "outcome": {
            "column": "status",
            "event": [2],
            "time": "futime",
            "within": "365 days",
            "censored": [0, 1],
        },
        "prediction": {"at": "every visit"},
    }
    data = build_cohort(load_study(keys))
    labels = data.cohort.labels
    assert (len(labels), np.nansum(labels), np.isnan(labels).sum()) == (1945, 156, 91)
    assert len(data.cohort.variables) == 12 and not data.left_out


def test_predictions_that_lose_their_label_are_counted_by_cause():
    stays = STAYS.with_columns(ended=pl.when(pl.int_range(pl.len()) < 13).then(10.0).otherwise("ended"))
    with collecting() as said:
        build(LABS, stays)
    assert "13 of 120 predictions have no label: outcome at or before the prediction time." in said.notices
