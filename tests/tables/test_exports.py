"""However a table was saved, it gives the same data to fit on and the same predictions as the clean file."""

import csv
import io
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import decursus as dc
from decursus.cohort.build import build_cohort
from decursus.stay.data.admissions import read_admissions
from decursus.study.load import load_study

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")


@dataclass(frozen=True)
class Style:
    separator: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    ending: str = "\n"
    day: str | None = None  # in a workbook, dates are typed cells unless this is given
    clock: str = " %H:%M"
    titles: bool = False
    blank_rows: bool = False
    padded: bool = False
    recased: bool = False


OF_CELLS = {
    "clean": Style(),
    "decimal commas": Style(separator=";", decimal=","),
    "title rows": Style(titles=True),
    "blank rows": Style(blank_rows=True),
    "padded": Style(padded=True),
    "recased": Style(recased=True),
    "day first": Style(day="%d/%m/%Y"),
    "month first": Style(day="%-m/%-d/%Y"),
    "yyyymmdd": Style(day="%Y%m%d", clock="%H%M"),
    "month names": Style(day="%-d %b %Y"),
    "AM and PM": Style(day="%m/%d/%Y", clock=" %-I:%M %p"),
    "all at once": Style(";", ",", "cp1252", "\r\n", "%d.%m.%Y", " %H:%M:%S", True, True, True, True),
}
OF_BYTES = {
    "tabs": Style(separator="\t"),
    "cp1252": Style(encoding="cp1252"),
    "UTF-16": Style(encoding="utf-16", separator="\t"),
    "BOM": Style(encoding="utf-8-sig"),
    "CRLF": Style(ending="\r\n"),
    "CR": Style(ending="\r"),
}
CASES = [(name, "csv") for name in OF_CELLS | OF_BYTES] + [(name, "xlsx") for name in OF_CELLS]


def save(frame, path, style):
    is_text = path.suffix == ".csv"

    def cell(value, row, is_id=False):
        if isinstance(value, datetime) and (style.day or is_text):
            value = value.strftime((style.day or "%Y-%m-%d") + style.clock)
        elif isinstance(value, float) and (style.decimal == "," or is_text):
            value = repr(value).replace(".", style.decimal)
        elif isinstance(value, str) and style.recased and not is_id:
            value = (str.upper, str.lower, str.title)[row % 3](value)
        return f" {value}  " if style.padded and isinstance(value, str) and row % 2 == 0 else value

    rows = [["Hospital São José, export"], ["Made", "2024-05-01"], []] if style.titles else []
    rows.append([cell(name, 0) for name in frame.columns])
    for row, values in enumerate(frame.rows()):
        rows += [[]] * (style.blank_rows and row % 50 == 0)
        rows.append([cell(value, row, is_id=at == 0) for at, value in enumerate(values)])
    if is_text:
        text = io.StringIO()
        csv.writer(text, delimiter=style.separator, lineterminator=style.ending).writerows(rows)
        path.write_bytes(text.getvalue().encode(style.encoding))
    else:
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
            sheet = book.add_worksheet()
            for row, values in enumerate(rows):
                sheet.write_row(row, 0, values)
    return str(path)


def simulated_tables(size=120):
    generator = np.random.default_rng(0)
    start = [datetime(2021, 1, 1) + timedelta(minutes=int(at)) for at in generator.integers(0, 500_000, size)]
    ill = generator.normal(size=size)
    unit = generator.choice(["Clínica", "pronto socorro", "UTI"], size)
    people = pl.DataFrame(
        {
            "Stay": [f"{at:04}a" for at in range(size)],
            "admitted": start,
            "Age": (60 + 9 * ill).round(1),
            "unit": unit,
        }
    ).with_columns(status=pl.Series(np.where(ill + generator.normal(size=size) > 0.5, "óbito", "went home")))
    days = pl.Series(1 + generator.exponential(np.exp(ill + (unit == "UTI"))))
    visits = people.join(pl.DataFrame({"hour": [1, 14]}), how="cross", maintain_order="left").select(
        "Stay",
        charted=pl.col("admitted") + pl.duration(hours="hour"),
        heart_rate=pl.Series(generator.normal(80 + 8 * ill.repeat(2), 9).round(1)),
        Ureia=pl.Series(generator.lognormal(1, 0.5, 2 * size).round(3)),
        rhythm=pl.Series(generator.choice(["Sinus", "atrial fib"], 2 * size)),
    )
    long = visits.drop("rhythm").unpivot(index=["Stay", "charted"], variable_name="test", value_name="result")
    discharged = pl.col("admitted") + pl.duration(minutes=(days * 1440).cast(pl.Int64))
    return {
        "subjects": people,
        "wide": visits,
        "long": long,
        "admissions": people.with_columns(left=discharged),
    }


TABLES = simulated_tables()


def study_of(kind, source):
    if kind == "admissions":
        outcome = {"admitted": "admitted", "discharged": "left", "status": "status", "died": ["óbito"]}
        admissions = {"path": source, "id": "Stay", "exclude": []}
        selection = {"recipe": "paper", "force": ["Age", "unit"]}
        return {"task": "stay", "admissions": admissions, "outcome": outcome, "selection": selection}
    sources = TABLES | {kind: source}
    layout = {"path": sources["long"], "variable": "test", "value": "result"}
    subjects = {"path": sources["subjects"], "id": "Stay", "start": "admitted", "baseline": ["Age", "unit"]}
    return {
        "task": "risk",
        "measurements": {"id": "Stay", "time": "charted", **({"path": source} if kind == "wide" else layout)},
        "subjects": subjects,
        "outcome": {"column": "status", "event": ["óbito"]},
        "prediction": {"at": "24 hours"},
        "validation": {"test": 0},
        "model": {"name": "logistic"},
    }


def fitted_on(study):
    """Everything that a fit depends on, without the spellings that only the report shows."""
    if study["task"] == "stay":
        stays = read_admissions(load_study(study)).stays
        return [stays.columns.rows(), *(array.tolist() for array in (stays.days, stays.died, stays.patients))]
    cohort = build_cohort(load_study(study)).cohort
    arrays = (cohort.values, cohort.times, cohort.offsets, cohort.baseline, cohort.labels, cohort.ids)
    return [array.tolist() for array in arrays]


@pytest.fixture(scope="module", params=list(TABLES))
def clean(request):
    study = study_of(request.param, TABLES[request.param])
    run = dc.fit(study)
    return request.param, fitted_on(study), run, run.predict(study=study)


@pytest.mark.parametrize(("style", "suffix"), CASES)
def test_an_export_gives_what_the_clean_table_gives(clean, tmp_path, style, suffix):
    kind, data, run, predictions = clean
    study = study_of(kind, save(TABLES[kind], tmp_path / f"export.{suffix}", (OF_CELLS | OF_BYTES)[style]))
    assert fitted_on(study) == data
    assert run.predict(study=study).equals(predictions)
    assert predictions[:, 2].n_unique() > 20


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("kind", list(TABLES))
@pytest.mark.parametrize("fault", ["ambiguous", "mixed"])
def test_dates_that_cannot_be_settled_name_the_column_and_the_setting(tmp_path, kind, suffix, fault):
    name = "charted" if kind in ("long", "wide") else "admitted"
    day_first, month_first = (pl.col(name).dt.strftime(form) for form in ("%d/%m/%Y", "%m/%d/%Y"))
    if fault == "ambiguous":
        frame = TABLES[kind].filter(pl.col(name).dt.day() <= 12).with_columns(day_first)
    else:
        frame = TABLES[kind].with_columns(
            pl.when(pl.row_index() % 3 > 0).then(day_first).otherwise(month_first)
        )
    with pytest.raises(dc.InputError, match=f"export.{suffix}, row .*column `{name}`.*date_format"):
        fitted_on(study_of(kind, save(frame, tmp_path / f"export.{suffix}", Style())))


def test_one_patient_in_the_hospitals_own_format_needs_no_setting(tmp_path):
    style = replace(OF_CELLS["decimal commas"], day="%d/%m/%Y")
    files = {kind: save(TABLES[kind], tmp_path / f"{kind}.csv", style) for kind in ("long", "subjects")}
    study = study_of("long", files["long"])
    study["subjects"]["path"] = files["subjects"]
    run = dc.fit(study)
    admitted = pl.col("admitted").dt
    stay = TABLES["subjects"].filter(admitted.day() < 11, admitted.day() != admitted.month())["Stay"][0]
    new = [save(TABLES[kind].filter(Stay=stay), tmp_path / f"new_{kind}.csv", style) for kind in files]
    expected = run.predict(*files.values()).filter(id=stay)
    assert run.predict(*new)["time"].equals(expected["time"])
    assert run.predict(*new)["risk"][0] == pytest.approx(expected["risk"][0], abs=1e-6)
