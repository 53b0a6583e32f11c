"""Readmission, and a measurement that crosses a line. Labels are set beside those of independent SQL."""

from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

import decursus as dc

DAY_ONE, EXPORT = datetime(2022, 1, 1), datetime(2023, 1, 1)


def stays(patients=400, seed=0):
    """Simulated. The old come back sooner; some stays end in a transfer or a death."""
    random, rows = np.random.default_rng(seed), []
    for patient in range(patients):
        age, admitted, own = (
            random.integers(20, 95),
            DAY_ONE + timedelta(hours=int(random.integers(8000))),
            [],
        )
        dies = admitted + timedelta(hours=int(random.exponential(15_000)) + 30)
        while admitted < min(dies, EXPORT):
            left = min(admitted + timedelta(hours=int(random.integers(30, 300))), dies)
            own.append((f"s{len(rows) + len(own)}", patient, age, admitted, left, int(left == dies)))
            gap = random.choice([0, -5]) if random.random() < 0.1 else 1 + random.exponential(2e5 / age)
            admitted = dies if left == dies else left + timedelta(hours=int(gap))
        rows += [(*stay, dies.date() if dies < EXPORT else None) for stay in own]
    names = ["stay", "patient", "age", "admitted", "left", "expire_flag", "dod"]
    table = pl.DataFrame(rows, names, orient="row", infer_schema_length=None)
    return table.with_columns(left=pl.when(pl.col("left") < EXPORT).then("left"))


def readmission(table, **outcome):
    subjects = {"path": table, "id": "stay", "patient": "patient", "start": "left", "baseline": ["age"]}
    outcome = {"readmitted": "admitted", "within": "30 days"} | outcome
    return {"task": "risk", "subjects": subjects, "outcome": outcome, "model": {"name": "logistic"}}


def labels(study):
    cohort = dc.Cohort.from_study(study)
    rows = cohort.followed
    found = zip(
        cohort.ids[cohort.point_subjects[rows]], cohort.point_times[rows], cohort.labels[rows], strict=True
    )
    return {(one, round(hours, 3)): None if np.isnan(label) else int(label) for one, hours, label in found}


def by_sql(query, **tables):
    connection = duckdb.connect()
    for name, table in tables.items():
        connection.register(name, table.to_pandas())
    return {(one, round(hours, 3)): label for one, hours, label in connection.execute(query).fetchall()}


READMITTED = """
    SELECT stay, 0, CASE
        WHEN EXISTS (SELECT 1 FROM stays b WHERE b.patient = a.patient
                     AND b.admitted > a."left" AND b.admitted <= a."left" + INTERVAL 30 DAY) THEN 1
        {more} ELSE 0 END
    FROM stays a WHERE "left" IS NOT NULL AND expire_flag = 0 {alive} AND NOT EXISTS (
        SELECT 1 FROM stays b WHERE b.patient = a.patient AND b.admitted <= a."left"
        AND coalesce(b."left", 'infinity') > a."left")
"""


@pytest.mark.parametrize("or_death", [False, True])
def test_readmission_with_death_and_the_exports_date(or_death):
    table = stays()
    more = f"""WHEN dod <= a."left" + INTERVAL 30 DAY THEN {int(or_death)}
        WHEN a."left" + INTERVAL 30 DAY > '2023-01-01' THEN NULL"""
    expected = by_sql(
        READMITTED.format(more=more, alive='AND NOT coalesce(dod <= "left", false)'), stays=table
    )
    assert {0, 1, None} == set(expected.values())
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    assert labels(readmission(shuffled, died_on="dod", as_of=EXPORT.date(), or_death=or_death)) == expected


def test_with_no_date_of_death_the_dead_are_still_not_at_risk():
    table = stays().with_columns(died=pl.col("dod").is_not_null())  # which is of the patient, not the stay
    assert labels(readmission(table.drop("dod"))) == by_sql(READMITTED.format(more="", alive=""), stays=table)


def test_with_dates_alone_a_stay_is_not_its_own_readmission():
    rows = [("day case", 1, 1, 1), ("transfer", 1, 10, 12), ("received", 1, 12, 20), ("other", 2, 21, 25)]
    table = pl.DataFrame(rows, ["stay", "patient", "admitted", "left"], orient="row").with_columns(
        pl.datetime(2022, 1, "admitted", 9).alias("admitted"),
        pl.date(2022, 1, "left").alias("left"),
        age=pl.int_range(4),
    )
    assert labels(readmission(table)) == {("day case", 0): 1, ("received", 0): 0, ("other", 0): 0}


def test_a_readmission_run_predicts_only_those_at_risk():
    table = stays()
    run = dc.fit(readmission(table, died_on="dod", as_of=date(2023, 1, 1)), jobs=1)
    assert "of readmission within 30 days" in run.report.summary.question
    predicted = run.predict(subjects=table).join(table, left_on="id", right_on="stay")
    assert predicted.filter(expire_flag=1)["risk"].count() == 0 < predicted.filter(expire_flag=1).height
    predicted = predicted.drop_nulls("risk")
    truth = 1 - np.exp(-720 * predicted["age"].to_numpy() / 2e5)
    assert np.abs(predicted["risk"].to_numpy() - truth).mean() < 0.04
    alone = run.predict(subjects=predicted[5].select(pl.col("id").alias("stay"), "age", "left"))
    assert alone["risk"][0] == pytest.approx(predicted["risk"][5])


def ward(count=250, seed=0):
    """Simulated. Creatinine drifts, in tenths, and is also measured before and after each stay."""
    random = np.random.default_rng(seed)
    begin, hours = random.integers(24 * 50, size=count), random.integers(30, 220, count)
    table = pl.DataFrame(
        {
            "stay": [f"s{number}" for number in range(count)],
            "patient": np.arange(count),
            "admitted": [DAY_ONE + timedelta(hours=int(hour)) for hour in begin],
            "left": [DAY_ONE + timedelta(hours=int(hour)) for hour in begin + hours],
            "status": random.choice(["home", "died"], count, p=[0.9, 0.1]),
        }
    )
    rows = []
    for stay, patient, admitted, left, _ in table.iter_rows():
        times = np.unique(random.integers(-20, (left - admitted).total_seconds() // 3600 + 20, 14))
        levels = np.exp(np.cumsum(random.normal(0.03, 0.14, len(times)))).round(1)
        rows += [
            (stay, patient, admitted + timedelta(hours=int(hour)), "Creatinine", level)
            for hour, level in zip(times, levels, strict=True)
        ]
    return table, pl.DataFrame(rows, ["stay", "patient", "taken", "test", "value"], orient="row")


def crossing(table, labs, when, tie="id", **outcome):
    columns = {
        tie: "stay" if tie == "id" else "patient",
        "time": "taken",
        "variable": "test",
        "value": "value",
    }
    return {
        "task": "risk",
        "subjects": {"path": table, "id": "stay", "patient": "patient", "start": "admitted"},
        "measurements": {"path": labs, **columns},
        "outcome": {"variable": "creatinine", "when": when, "time": "left", "within": "48 hours"} | outcome,
        "prediction": {"at": "08:00"},
        "model": {"name": "logistic"},
    }


CROSSED = """
    WITH history AS (
        SELECT stay, taken, value, first(value) OVER earlier AS "first", lag(value) OVER earlier AS previous,
               min(value) OVER earlier AS lowest
        FROM (SELECT * REPLACE (value::DECIMAL(9, 1) AS value) FROM labs JOIN stays USING (stay)
              WHERE taken <= "left" {since})
        WINDOW earlier AS (PARTITION BY stay ORDER BY taken ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ), events AS (
        SELECT *, least((SELECT min(taken) FROM history h WHERE h.stay = s.stay AND ({when})),
                        CASE WHEN {died} THEN "left" END) AS event
        FROM stays s
    )
    SELECT stay, epoch(morning - admitted) / 3600, coalesce(event <= morning + INTERVAL 48 HOUR, false)::INT
    FROM events, generate_series(admitted::DATE + INTERVAL 8 HOUR, "left", INTERVAL 1 DAY) AS days(morning)
    WHERE morning >= admitted AND morning < least(event, "left")
"""


@pytest.mark.parametrize(
    ("when", "tie", "or_died"),
    [
        ("value >= 2 * first", "id", False),
        ("value >= 2 * first", "patient", False),
        ("value >= lowest + 0.7 or value >= 1.5 * previous", "id", True),
    ],
)
def test_a_measurement_that_crosses_a_line(when, tie, or_died):
    table, labs = ward()
    since, died = (
        "AND taken >= admitted" if tie == "patient" else "",
        "status = 'died'" if or_died else "false",
    )
    expected = by_sql(CROSSED.format(when=when, since=since, died=died), stays=table, labs=labs)
    assert sum(expected.values()) > 40
    either = {"column": "status", "event": "died"} if or_died else {}
    assert labels(crossing(table, labs.reverse(), when, tie, **either)) == expected


def test_the_defining_record_is_no_input_and_nobody_is_predicted_after_it():
    table, labs = ward()
    keys = crossing(table, labs, "value >= 2")
    run = dc.fit(keys, jobs=1)
    events = labs.filter(pl.col("value") >= 2).group_by("stay").agg(event=pl.col("taken").min())
    predicted = run.predict(subjects=table, measurements=labs)
    with_events = predicted.join(events, left_on="id", right_on="stay")
    assert with_events.height and (with_events["time"] < with_events["event"]).all()
    worse = labs.with_columns(value=pl.when(pl.col("value") >= 2).then(3.3).otherwise("value"))
    assert run.predict(subjects=table, measurements=worse).equals(predicted)

    once = dc.fit(keys | {"prediction": {"at": "48 hours"}}, jobs=1).predict(
        subjects=table, measurements=labs
    )
    once = once.join(events, left_on="id", right_on="stay").filter(pl.col("time") < labs["taken"].max())
    assert once["risk"].has_nulls() and (once["risk"].is_null() == (once["event"] <= once["time"])).all()


def test_a_result_in_words_can_be_the_event():
    table, labs = ward()
    labs = labs.with_columns(
        result=pl.when(pl.col("value") >= 2).then(pl.lit("Positive")).otherwise(pl.lit("neg"))
    )
    in_words = labs.with_columns(value="result")
    assert labels(crossing(table, in_words, "value = 'Positive'")) == labels(
        crossing(table, labs, "value >= 2")
    )


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ({"variable": "creatinin"}, "Did you mean `Creatinine`"),
        ({"when": "value > highest"}, "names `highest`"),
        ({"when": "value > (select 1)"}, "subquery"),
        ({"died_on": "dod"}, "`died_on` needs `readmitted`"),
    ],
)
def test_a_wrong_definition_is_named(outcome, message):
    with pytest.raises(dc.InputError, match=message):
        dc.check(crossing(*ward(20), **{"when": "value > 2"} | outcome))
