"""What a draft proposes for tables shaped like well-known exports."""

import re
import tomllib
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import decursus as dc

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")

DRAW = np.random.default_rng(0)
STAYS = pl.DataFrame({"stay_id": 7_000 + np.arange(60), "died": np.arange(60) % 4 == 0})
ROWS = np.arange(60 * 12)
TEST, MINUTE = ROWS % 4, ROWS % 12 // 4 * 600 + ROWS // 12
RESULT = DRAW.normal(10.0**TEST, 1).round(1)
WHEN = [datetime(2022, 3, 1) + timedelta(minutes=int(minute)) for minute in MINUTE]
NAMES = np.array(["sodium", "urea", "lactate", "glucose"])[TEST]


def drafted(folder, task, *tables):
    for at, table in enumerate(tables):
        table.write_csv(folder / f"{at}.csv")
    path = dc.init(
        [folder / f"{at}.csv" for at in range(len(tables))], task, folder / "study.toml", force=True
    )
    return tomllib.loads(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        (
            {"labresultoffset": MINUTE, "labtypeid": TEST // 2, "labname": NAMES, "labresult": RESULT},
            ("labresultoffset", "labname", "labresult"),
        ),
        (
            {"itemid": 50_900 + TEST, "charttime": WHEN, "storetime": WHEN, "valuenum": RESULT}
            | {"valueuom": NAMES, "ref_range_lower": 10.0**TEST},
            ("storetime", "itemid", "valuenum"),
        ),
        (
            {"measurement_date": [one.date() for one in WHEN], "measurement_datetime": WHEN}
            | {"measurement_concept_id": 3_000_101 * (TEST + 1), "value_as_number": RESULT}
            | {f"detail_{k}": DRAW.integers(1, 6, len(ROWS)) for k in range(14)},
            ("measurement_datetime", "measurement_concept_id", "value_as_number"),
        ),
        ({"Datum": WHEN, "Bezeichnung": NAMES, "Zahl": RESULT}, ("Datum", "Bezeichnung", "Zahl")),
    ],
)
def test_a_lab_table_is_drafted_as_one_row_a_value(tmp_path, columns, roles):
    labs = pl.DataFrame({"labid": ROWS + 1, "stay_id": 7_000 + ROWS // 12} | columns)
    found = drafted(tmp_path, "risk", labs, STAYS)["measurements"]
    assert (found["id"], found["time"], found["variable"], found["value"]) == ("stay_id", *roles)


def test_rows_that_share_their_times_leave_a_question(tmp_path):
    labs = pl.DataFrame({"stay_id": 7_000 + ROWS // 12, "time": WHEN, "a": ROWS % 7, "b": DRAW.random(720)})
    assert "prediction" in drafted(tmp_path, "risk", labs, STAYS)
    assert re.search(r"^# variable = .*TO DO", (tmp_path / "study.toml").read_text(), re.M)


def admissions(**columns):
    table = {"stay": np.arange(120), "days": 1 + np.arange(120) % 9, "age": DRAW.integers(20, 90, 120)}
    return pl.DataFrame(table | {name: (values * 120)[:120] for name, values in columns.items()})


@pytest.mark.parametrize("running", ["inpatient", "Still in hospital"])
def test_only_a_stay_that_goes_on_is_censored(tmp_path, running):
    endings = ["Home", "Died", "Transferred", "Inpatient Rehabilitation Facility", "Other hospital", running]
    table = admissions(deadline_1=[0, 1, 1, 0, 0], status=endings)
    study = drafted(tmp_path, "stay", table)
    assert study["outcome"] == {"length": "days", "status": "status", "died": ["Died"], "censored": [running]}
    assert study["admissions"]["exclude"] == []

    labs = pl.DataFrame({"stay": ROWS // 6, "hour": ROWS % 6, "pulse": DRAW.normal(80, 9, 720)})
    outcome = drafted(tmp_path, "risk", labs, table.drop("days"))["outcome"]
    assert outcome == {"column": "status", "event": ["Died"], "censored": [running]}


def test_a_repeated_stay_is_not_hidden_by_a_row_number(tmp_path):
    bills = admissions(encounter_id=list(range(36))).rename({"stay": "row"})
    study = drafted(tmp_path, "stay", bills)["admissions"]
    assert study["id"] == "encounter_id" and "row" in study["exclude"] and "categorical" not in study
    with pytest.raises(dc.InputError, match="one stay seems to be in several rows"):
        dc.check(tmp_path / "study.toml")


def test_a_word_that_only_starts_like_death_is_no_status(tmp_path):
    assert "status" not in drafted(tmp_path, "stay", admissions(deadline_1=[0, 1]))["outcome"]


@pytest.mark.parametrize("flag", [{"hospital_expire_flag": [0, 1, 0]}, {"Óbito": ["N", "Y", "N"]}])
def test_a_complete_death_flag_is_preferred_to_a_status_with_blanks(tmp_path, flag):
    study = drafted(tmp_path, "stay", admissions(discharge_location=["HOME", "DIED", None], **flag))
    [(name, values)] = flag.items()
    assert (study["outcome"]["status"], study["outcome"]["died"]) == (name, [str(values[1])])
    assert study["admissions"]["exclude"] == ["discharge_location"]


def test_censoring_is_offered_wherever_there_is_a_time(tmp_path):
    labs = pl.DataFrame({"stay": ROWS // 6, "hour": ROWS % 6, "pulse": DRAW.normal(80, 9, 720)})
    drafted(tmp_path, "risk", labs, admissions(status=["alive", "dead"]).rename({"days": "follow_up"}))
    lines = [line.split(" = ")[0] for line in (tmp_path / "study.toml").read_text().splitlines()]
    assert lines.index("# censored") < lines.index("# within")


RIBEIRAO = (
    r"DIAS_PERM|QT_DIARIAS|DIAR_ACOM|VAL_.*|US_TOT|UTI_.*|MARCA_U.*|MORTE|IDENT|..._CMPT|REMESSA|COBRANCA"
)


@pytest.mark.parametrize(
    ("file", "year", "late", "fair"),
    [
        ("ribeirao-preto-psychiatry.csv.gz", None, RIBEIRAO, {"DIAG_PRINC", "SEXO", "ESPEC", "CNES"}),
        ("ribeirao-preto-psychiatry.csv.gz", "2022", RIBEIRAO, {"DIAG_PRINC", "SEXO", "ESPEC", "CNES"}),
        ("mimic4-demo/admissions.csv.gz", None, "disch.*|deathtime|edouttime|hospital_.*", {"insurance"}),
        ("eicu-demo/stays.csv.gz", None, ".*discharge.*|apachescore|predicted.*", {"hospitalid", "age"}),
        ("support2.csv", None, r"sfdm2|charges|tot.*|d\.time|death|dnr.*|avtisst", {"dzgroup", "sps"}),
    ],
)
def test_drafts_of_public_tables_offer_no_late_column(public_data, tmp_path, file, year, late, fair):
    path = public_data / file
    if year:
        table, path = pl.read_csv(path, infer_schema=False), tmp_path / "year.csv"
        table.filter(pl.col("DT_SAIDA").str.starts_with(year)).write_csv(path)
    study = dc.init(path, "stay", tmp_path / "study.toml")
    study.write_text(re.sub(r"^# (\w+ = .*TO DO)", r"\1", study.read_text(), flags=re.M))
    [predictors] = [table for table in dc.check(study).sections if table.title.startswith("Predictors")]
    offered = {row[0] for row in predictors.rows}
    assert fair <= offered and not [name for name in offered if re.fullmatch(late, name)]


def test_a_date_of_birth_is_kept_for_the_age_with_measurements_or_without(tmp_path):
    start = datetime(2022, 2, 28)
    stays = STAYS.with_columns(
        admitted=pl.Series([start + timedelta(hours=row % 20) for row in range(60)]),
        dob=pl.Series([(start - timedelta(9_000 + 211 * row)).date() for row in range(60)]),
        reviewed=pl.Series([(start + timedelta(row)).date() for row in range(60)]),
    )
    results = pl.DataFrame({"stay_id": 7_000 + ROWS // 12, "taken": WHEN, "test": NAMES, "result": RESULT})
    assert drafted(tmp_path, "risk", results, stays)["subjects"]["baseline"] == ["dob"]
    assert drafted(tmp_path, "risk", stays)["subjects"]["exclude"] == ["reviewed"]
