from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import decursus as dc
from decursus.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
NOW = datetime(2023, 12, 12, 8)
IS_IN = (pl.col("admitted") <= NOW) & (pl.col("discharged") > NOW).fill_null(True)
FORMAT_1 = Path(__file__).parents[1] / "store/fixtures/format-1"


def today(hospital, *runs, **options):
    data = {"measurements": hospital.observations, "subjects": hospital.stays, "now": NOW}
    return dc.today(*(runs or (hospital.risk, hospital.stay)), **data | options)


def refitted(hospital, **sections):
    return dc.fit(hospital.studies["risk"] | {"model": {"name": "logistic", "members": 1}} | sections, jobs=1)


def row(table, id):
    return table.row(by_predicate=pl.col("id") == id, named=True)


@pytest.fixture(scope="module")
def table(hospital):
    return today(hospital, by="ward").table


def test_everyone_who_is_in_is_ranked_by_their_risk_at_now(hospital, table):
    current = hospital.stays.filter(IS_IN)
    assert sorted(table["id", "group"].rows()) == sorted(current["admission", "ward"].rows())
    assert table["risk"].is_sorted(descending=True) and set(table["risk_time"]) == {NOW}
    stays = hospital.stay.predict(admissions=current, now=NOW).drop("time")
    assert_frame_equal(table[stays.columns], stays, check_row_order=False)
    at_admission = hospital.stay.predict(admissions=current).select("id", first="high_days")
    both = table.join(at_admission, "id")
    assert both["overdue"].any() and both["overdue"].equals(both["days_so_far"] > both["first"])
    likely = NOW + timedelta(table["median_days"][0] - table["days_so_far"][0])
    assert table["likely_discharge"][0] == likely.date()


def test_the_risk_and_its_trend_are_those_of_predict(hospital):
    id, admitted = hospital.stays.filter(pl.col("bed_days") > 6, how_left="death")[
        "admission", "admitted"
    ].row(0)
    now = admitted + timedelta(5)
    risks = hospital.risk.predict(hospital.observations, hospital.stays.filter(admission=id), now=now)["risk"]
    own = row(today(hospital, hospital.risk, now=now).table, id)
    assert (own["risk"], own["risk_change"]) == pytest.approx((risks[-1], risks[-1] - risks[-3]))


def test_a_collapse_an_hour_ago_puts_the_patient_near_the_top(hospital, table):
    id = table.filter(pl.col("days_so_far") > 2)["id"][-1]
    signs = {"heart rate": 135.0, "creatinine": 2.4, "respiratory rate": 30.0, "systolic pressure": 85.0}
    collapse = pl.DataFrame(
        [(id, NOW - timedelta(hours=1), *sign) for sign in signs.items()],
        hospital.observations.schema,
        orient="row",
    )
    page = today(hospital, measurements=pl.concat([hospital.observations, collapse]))
    own = row(page.table, id)
    assert page.table["id"].index_of(id) < 8 and own["risk_change"] > 0.05
    assert "creatinine: 2.4 (usual 1" in own["reasons"]


def test_nothing_after_now_changes_the_table_or_the_beds(hospital):
    goes_on = pl.col("discharged") > NOW
    then = hospital.stays.filter(pl.col("admitted") <= NOW).with_columns(
        pl.when(~goes_on).then("discharged"),
        how_left=pl.when(goes_on).then(pl.lit("inpatient")).otherwise("how_left"),
    )
    cut = today(hospital, subjects=then, measurements=hospital.observations.filter(pl.col("charted") <= NOW))
    whole = today(hospital)
    assert_frame_equal(cut.table, whole.table)
    assert_frame_equal(cut.beds, whole.beds)


def test_a_patient_whose_records_have_stopped_is_marked(hospital, table):
    id = table.filter(pl.col("days_so_far") > 3, ~pl.col("quiet"))["id"][0]
    stopped = (pl.col("admission") == id) & (pl.col("charted") > NOW - timedelta(2))
    own = row(today(hospital, measurements=hospital.observations.filter(~stopped)).table, id)
    assert own["quiet"] and 48 <= own["hours_unrecorded"] < 58 and table["quiet"].mean() < 0.1


@pytest.mark.parametrize("prediction", [{"at": "48 hours"}, {"at": "every 48 hours", "until": "2 days"}])
def test_an_old_risk_is_never_passed_off_as_current(hospital, prediction):
    run = refitted(hospital, prediction=prediction)
    page = today(hospital, run)
    table, predicted = page.table, run.predict(hospital.observations, hospital.stays, now=NOW)
    old = table.filter(pl.col("days_so_far") > 2)
    assert_frame_equal(
        old.select("id", "risk", time="risk_time"),
        predicted.join(old, "id", "semi").select("id", "risk", "time"),
        check_row_order=False,
    )
    assert not old["risk_is_current"].any() and old["risk_has_lapsed"].equals(old["days_so_far"] >= 5)
    assert table.drop_nulls("risk")["risk_has_lapsed"].is_sorted()
    assert page.html.count('class="risk old"') == table.height - table["risk_is_current"].sum()
    if "until" not in prediction:
        assert table["risk"].is_null().equals(table["days_so_far"] < 2) and "not yet due" in page.html


def test_someone_who_was_transferred_is_not_in_though_the_study_censors_them(hospital):
    outcome = hospital.studies["risk"]["outcome"] | {
        "no_event": ["home"],
        "censored": ["inpatient", "transferred"],
    }
    table = today(hospital, refitted(hospital, outcome=outcome)).table
    assert set(table["id"]) == set(hospital.stays.filter(IS_IN)["admission"])


def test_a_discharge_that_only_one_table_knows_of_counts(hospital, table):
    subjects = hospital.stays.drop("discharged", "how_left")
    assert set(today(hospital, subjects=subjects, admissions=hospital.stays).table["id"]) == set(table["id"])


def test_a_stay_run_with_measurements(hospital):
    sections = {key: hospital.studies["risk"][key] for key in ("measurements", "prediction")}
    run = dc.fit(hospital.studies["stay"] | sections | {"model": {"name": "trees", "members": 1}}, jobs=1)
    data = {"measurements": hospital.observations, "admissions": hospital.stays.reverse()}
    id, admitted = hospital.stays.filter(IS_IN, pl.col("bed_days") > 9)["admission", "admitted"].row(0)
    now = admitted + timedelta(8)
    page = dc.today(run, **data, now=now, by="ward")
    predicted = run.predict(**data, now=now).filter(id=id).drop("time").row(-1, named=True)
    assert {name: row(page.table, id)[name] for name in predicted} == pytest.approx(predicted)
    assert page.table["reasons"].count() and page.table["likely_discharge"].is_sorted()
    assert_frame_equal(
        page.beds.filter(pl.col("group").is_null()).drop("group"), dc.beds(run, **data, now=now)
    )
    assert dc.today(hospital.risk, run, **data, now=now).table.height == page.table.height
    assert dc.today(run, **data, now="2001-01-01").table.is_empty()


def test_without_now_it_is_the_latest_time_unless_that_is_in_the_future(hospital):
    assert today(hospital, now=None).now == hospital.observations["charted"].max()
    planned = hospital.stays.tail(1).with_columns(admission=pl.lit("planned"), admitted=datetime(2061, 1, 1))
    with pytest.raises(dc.InputError, match="lies in the future"):
        today(hospital, admissions=pl.concat([hospital.stays, planned]), now=None)


def test_an_empty_ward_has_a_page(hospital):
    page = today(hospital, now="2001-01-01")
    assert page.table.is_empty() and "Nobody in the data" in page.html


def test_faults(hospital):
    renamed = hospital.stays.with_columns(admission="x" + pl.col("admission"))
    for options, message in (
        ({"by": "wing"}, "--by needs"),
        ({"out": "round.pdf"}, ".html, .csv or .parquet"),
        ({"admissions": renamed}, "no id in common"),
    ):
        with pytest.raises(dc.InputError, match=message):
            today(hospital, **options)
    with pytest.raises(dc.InputError, match="one of each"):
        today(hospital, hospital.risk, hospital.risk)


def test_the_command_writes_each_format(hospital, table, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(hospital.folder)
    line = ["today", "stay", "risk", "--measurements", "observations.csv", "--admissions", "recent.csv"]
    for out in ("-", tmp_path / "round.parquet", tmp_path / "round.html"):
        with pytest.raises(SystemExit) as stopped:
            main([*line, "--now", str(NOW), "--by", "ward", "--out", str(out)])
        assert stopped.value.code == 0
        if out == "-":
            assert pl.read_csv(capsys.readouterr().out.encode())["id"].equals(table["id"])
    assert_frame_equal(pl.read_parquet(tmp_path / "round.parquet"), table)
    assert "This page holds patients' data" in (tmp_path / "round.html").read_text(encoding="utf-8")


def test_format_1_runs():
    admitted = pl.read_csv(FORMAT_1 / "admissions.csv", try_parse_dates=True)["admitted"].sort()
    stays = dc.today(FORMAT_1 / "stay/run", admissions=FORMAT_1 / "admissions.csv", now=admitted[99])
    assert stays.table["remaining_days"].count() == stays.table.height > 0 and stays.html
    run, data = dc.load(FORMAT_1 / "concare/run"), {"study": FORMAT_1 / "concare/new.toml"}
    id, time, risk = run.predict(**data).drop_nulls().row(0)
    assert row(dc.today(run, **data, now=time).table, id)["risk"] == pytest.approx(risk, abs=1e-6)


def test_those_who_are_ruled_out_are_listed_and_the_page_uses_labels(hospital, table):
    older, labels = {"include": {"older": "age >= 60"}}, {"labels": {"creatinine": "Serum creatinine"}}
    risk = refitted(hospital, subjects=hospital.studies["risk"]["subjects"] | older, **labels)
    stays = hospital.studies["stay"]
    stay = dc.fit(stays | {"admissions": stays["admissions"] | older}, jobs=1)
    young = set(hospital.stays.filter(IS_IN, pl.col("age") < 60)["admission"])
    for run, column in ((stay, "remaining_days"), (risk, "risk")):
        data = {"subjects": None, "measurements": None, "admissions": hospital.stays} if run is stay else {}
        page = today(hospital, run, **data, by="ward")
        assert sorted(page.table["id", "group"].rows()) == sorted(table["id", "group"].rows())
        assert set(page.table.filter(pl.col(column).is_null())["id"]) == young != set() and page.html
    assert "Serum creatinine" in page.html


def test_a_risk_run_without_measurements(hospital):
    study = {key: hospital.studies["risk"][key] for key in ("task", "subjects", "validation")}
    outcome = {key: value for key, value in hospital.studies["risk"]["outcome"].items() if key != "within"}
    run = dc.fit(study | {"outcome": outcome, "model": {"members": 1}}, jobs=1)
    page = dc.today(run, subjects=hospital.stays, now=NOW)
    predicted = run.predict(subjects=hospital.stays.filter(IS_IN), now=NOW)
    assert_frame_equal(page.table["id", "risk"], predicted["id", "risk"], check_row_order=False)
    assert "quiet" not in page.table and "age" in "".join(page.table["reasons"].drop_nulls()) and page.html


def test_patients_at_the_alert_threshold_are_marked(hospital):
    page = today(hospital, refitted(hospital, alerts={"threshold": 0.01}))
    alerts = page.table["alert"]
    assert alerts.equals(page.table["risk"] >= 0.01) and 0 < alerts.sum() < len(alerts)
    assert f"<b>{alerts.sum()}</b> on alert" in page.html


def test_an_alert_without_a_reason_says_so(hospital):
    page = today(hospital, refitted(hospital, alerts={"threshold": 1e-6}))
    unexplained = page.table.filter("alert", pl.col("reasons").is_null()).height
    assert page.html.count("No one value stands out") == unexplained > 0
