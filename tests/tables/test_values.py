"""A table with odd values gives what the clean table gives, for both tasks, or stops with the cause."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from small_studies import build, records_of, study, ward, with_rows

import decursus as dc
from decursus.stay.data.admissions import read_admissions
from decursus.study.load import load_study

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
LABS, STAYS = ward(200)
RANDOM = np.random.default_rng(1)
STAYS = STAYS.with_columns(smoker=RANDOM.choice(["yes", "no"], 200), fell=RANDOM.integers(0, 2, 200))
LABS = with_rows(LABS, [(one, 3.0, "on oxygen", RANDOM.choice(["yes", "no"])) for one in STAYS["id"]])
BASELINE = {"baseline": ["age", "smoker", "fell"]}
AS_WIDE = {"variable": None, "value": None}
ADMISSIONS = STAYS.select("id", "age", "smoker", "fell").with_columns(
    ph=RANDOM.normal(7.38, 0.08, 200).round(2), days=1 + RANDOM.exponential(STAYS["age"] / 12).round()
)


def stay_study(admissions, **settings):
    return {
        "task": "stay",
        "admissions": {"path": admissions, "id": "id", "exclude": [], **settings},
        "outcome": {"length": "days"},
        "selection": {"recipe": "paper", "force": ["age", "smoker", "fell", "ph"]},
        "validation": {"test": 0},
    }


def stay_column(admissions, name, **settings):
    read = read_admissions(load_study(stay_study(admissions, **settings)))
    return read.stays.columns[name].gather(np.argsort(read.places)).to_list()


def rewritten(frame, column, cell, where):
    return frame.with_columns(
        pl.when(where).then(cell).otherwise(pl.col(column).cast(pl.String)).alias(column)
    )


def every(step):
    return pl.row_index() % step == 0


def of(test):
    return pl.col("test") == test


def counted(checked):
    table = next(one for one in checked.sections if one.title.startswith("Cells that"))
    return {(name, cells) for name, cells, *_ in table.rows}


@pytest.fixture(scope="module")
def risk():
    run = dc.fit(study(LABS, STAYS, subjects=BASELINE))
    return lambda labs=LABS, stays=STAYS: run.predict(labs, stays)["risk"].to_list()


@pytest.fixture(scope="module")
def stay():
    run = dc.fit(stay_study(ADMISSIONS))
    return lambda admissions=ADMISSIONS: run.predict(admissions=admissions)["expected_days"].to_list()


@pytest.mark.parametrize("code", ["-999", "9999", "-1", "999.9", "-7", "8888", "1e300"])
def test_a_pile_of_codes_is_as_if_blank_wherever_it_is(code):
    def data(cell):
        labs = rewritten(LABS, "value", cell, every(7) & of("Heart Rate"))
        wide = labs.pivot("test", index=["id", "hour"], values="value")
        stays = rewritten(STAYS, "age", cell, every(9))
        risks = build(labs, stays).fingerprint, build(wide, stays, measurements=AS_WIDE).fingerprint
        return *risks, stay_column(rewritten(ADMISSIONS, "ph", cell, every(3)), "ph")

    assert data(pl.lit(code)) == data(None)


def test_codes_are_counted_in_check_and_in_the_results_of_both_tasks(tmp_path):
    ages = (300 + pl.row_index() / 100).cast(pl.String)
    labs = rewritten(LABS, "value", pl.lit("-999"), every(7) & of("creatinine"))
    pile = labs.filter(value="-999").height
    cases = [
        (study(labs, rewritten(STAYS, "age", ages, every(10))), {("age", 20), ("creatinine", pile)}),
        (stay_study(rewritten(ADMISSIONS, "age", pl.lit("300"), every(10))), {("age", 20)}),
    ]
    for keys, expected in cases:
        assert counted(dc.check(keys)) == expected
        out = tmp_path / keys["task"]
        dc.fit(keys, out=out)
        lines = json.loads((out / "results.json").read_text())["changed_cells"]
        assert {(line["name"], line["cells"]) for line in lines} == expected
        assert "hold a code for no value" in (out / "report.html").read_text()


def test_the_only_negative_value_is_a_code_however_common():
    scores = np.where(np.arange(200) % 4 > 0, -1, RANDOM.integers(0, 9, 200))
    admissions = ADMISSIONS.with_columns(score=scores)
    assert stay_column(admissions, "score") == [None if one < 0 else one for one in scores]
    assert stay_column(admissions, "score", as_written=["score"]) == scores.tolist()


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.normal(0, 4, 200).round(),  # base excess
        RANDOM.integers(-1, 2, 200),  # worse, the same, better
        RANDOM.choice([-1, 1], 200),
        RANDOM.choice([-2, 0, 0, 2, 4], 200),
        RANDOM.choice([-0.5, 0.4, 1.3, 2.2], 200),  # a scaled count
        np.where(np.arange(200) < 80, 0, RANDOM.normal(900, 100, 200).round()),  # no urine
        np.where(np.arange(200) < 80, 99, RANDOM.integers(92, 99, 200)),  # oxygen saturation
        np.where(np.arange(200) < 9, 600, RANDOM.normal(110, 20, 200).round()),  # the top of a meter's scale
        RANDOM.choice([25, 50, 88], 200),  # doses
        np.append(RANDOM.lognormal(5, 1.2, 197).round(), [999] * 3),
    ],
)
def test_real_negatives_zeros_and_extremes_survive(values):
    assert stay_column(ADMISSIONS.with_columns(x=values), "x") == values.tolist()
    labs = with_rows(
        LABS, [(one, 1.0, "x", float(value)) for one, value in zip(STAYS["id"], values, strict=True)]
    )
    assert not counted(dc.check(study(labs, STAYS)))


@pytest.mark.parametrize("code", ["-1", "9999", "-99", "1e300"])
def test_a_code_in_new_data_alone_is_judged_cell_by_cell(risk, stay, code):
    def predictions(cell, where):
        labs = rewritten(LABS, "value", cell, where & of("Heart Rate"))
        stays, admissions = (rewritten(frame, "age", cell, where) for frame in (STAYS, ADMISSIONS))
        return risk(labs, stays), stay(admissions)

    for where in (every(5), pl.col("id") == "s001"):
        assert predictions(pl.lit(code), where) == predictions(None, where) != (risk(), stay())


def test_a_run_of_nines_within_reach_of_training_is_a_value(stay):
    ages = [ADMISSIONS.head(1).with_columns(age=age) for age in (98.99, 99, None)]
    near, nines, blank = (stay(one)[0] for one in ages)
    assert nines == pytest.approx(near, rel=1e-3) and nines != blank


@pytest.mark.parametrize(
    "form", ["{} H", "{} L", "{} N", "{}*", "{} (H)", "{}H", "{} mg/dL", "{} mg/dL High", "↑{}"]
)
def test_flags_and_units_leave_the_number(risk, stay, form):
    labs = rewritten(LABS, "value", pl.format(form, "value"), every(3) & of("creatinine"))
    assert risk(labs) == risk()
    assert build(labs, STAYS).fingerprint == build(LABS, STAYS).fingerprint
    assert stay(rewritten(ADMISSIONS, "ph", pl.format(form, "ph"), every(3))) == stay()


@pytest.mark.parametrize("form", ["{}+", "{} +", "≥{}", "{} or older", "{} years"])
def test_an_open_end_is_its_limit(risk, stay, form):
    stays, admissions = (
        rewritten(frame, "age", pl.format(form, "age"), pl.col("age") == 89) for frame in (STAYS, ADMISSIONS)
    )
    assert stay_column(admissions, "age") == STAYS["age"].to_list()
    assert (risk(stays=stays), stay(admissions)) == (risk(), stay())


@pytest.mark.parametrize("cell", ["74 days", "3 months"])
def test_another_unit_of_time_than_plain_years_stops(risk, stay, cell):
    stays, admissions = (rewritten(frame, "age", pl.lit(cell), every(150)) for frame in (STAYS, ADMISSIONS))
    for job in (
        lambda: risk(stays=stays),
        lambda: stay(admissions),
        lambda: dc.check(stay_study(admissions)),
    ):
        with pytest.raises(dc.InputError, match=f"row 1, column `age`: `{cell}`"):
            job()


def test_a_unit_that_training_cannot_have_had_stops(risk):
    with pytest.raises(dc.InputError, match=r"column `value`: `88 mmHg`.*`creatinine`"):
        risk(with_rows(LABS, [("s001", 1.0, "creatinine", "88 mmHg")]))
    doses = [
        (one, 1.0, "dose", f"{at % 30} {'mg' if at % 3 else 'mL'}") for at, one in enumerate(STAYS["id"])
    ]
    with pytest.raises(dc.InputError, match=r"`0 mL`.*`dose`"):
        dc.check(study(with_rows(LABS, doses), STAYS))
    dc.check(study(with_rows(LABS, doses[:5]), STAYS))  # too rare to be modelled


def test_a_new_column_that_is_mostly_unreadable_stops(stay):
    with pytest.raises(
        dc.InputError, match=r"row 1, column `age`: `about \d+` cannot be read as in training"
    ):
        stay(ADMISSIONS.with_columns(age=pl.format("about {}", "age")))
    assert stay(ADMISSIONS.with_columns(ph=pl.lit("not done"))) == stay(ADMISSIONS.with_columns(ph=None))


def test_litres_are_no_flag_among_volumes():
    cells = [f"{200 + 10 * at} mL" for at in range(199)] + ["1.5 L"]
    assert stay_column(ADMISSIONS.with_columns(urine=pl.Series(cells)), "urine")[-1] == 1500


def test_words_among_numbers_are_results():
    cells = ["NEG", "TR", "Positive", "not done", *map(str, range(10, 130, 10))]
    ketones = [cells[at % 16] for at in range(200)]
    labs = with_rows(
        LABS, [(one, 1.0, "ketones", cell) for one, cell in zip(STAYS["id"], ketones, strict=True)]
    )
    cohort = build(labs, STAYS).cohort
    negative, trace, _, untested = (records_of(cohort, f"s00{at}", "ketones") for at in range(4))
    assert negative[0][1] == 0 < trace[0][1] < 10 and not untested
    assert [name for name in cohort.variables if "=" in name and "ketones" in name] == ["ketones = positive"]
    column = stay_column(ADMISSIONS.with_columns(ketones=pl.Series(ketones)), "ketones")
    assert column[0] == 0 < column[1] < 10


def test_a_dipsticks_grades_stay_grades():
    labs = with_rows(
        LABS, [(one, 1.0, "protein", ["NEG", "1+", "2+"][at % 3]) for at, one in enumerate(STAYS["id"])]
    )
    assert {"protein = neg", "protein = 1+", "protein = 2+"} <= set(build(labs, STAYS).cohort.variables)


@pytest.mark.parametrize("form", ["{}/{}", "{} / {} mmHg", "{}/{} (93)"])
def test_a_pair_is_two_variables(form):
    high, low = RANDOM.integers(100, 180, 200), RANDOM.integers(50, 95, 200)
    pairs = pl.Series("bp", map(form.format, high, low))
    halves = [pl.Series("bp (first)", high), pl.Series("bp (second)", low)]

    def data(columns):
        long = STAYS.select("id", *columns, hour=2.0).unpivot(index=["id", "hour"], variable_name="test")
        labs = pl.concat([LABS, long], how="vertical_relaxed")
        wide = labs.pivot("test", index=["id", "hour"], values="value")
        return [
            build(labs, STAYS).fingerprint,
            build(wide, STAYS, measurements=AS_WIDE).fingerprint,
            build(LABS, STAYS.with_columns(columns), subjects={"baseline": ["bp"]}).fingerprint,
            build(labs, STAYS, measurements={"exclude": ["BP"]}).fingerprint
            == build(LABS, STAYS).fingerprint,
            stay_column(ADMISSIONS.with_columns(columns), "bp (second)"),
        ]

    assert data([pairs]) == data(halves)
    assert data([pairs])[3:] == [True, low.tolist()]


def test_a_model_fitted_on_pairs_reads_one_new_pair():
    pairs = pl.Series("bp", map("{}/{}".format, RANDOM.integers(100, 180, 200), RANDOM.integers(50, 95, 200)))
    admissions = ADMISSIONS.with_columns(pairs)
    run = dc.fit(stay_study(admissions) | {"selection": {"recipe": "paper", "force": ["bp (second)"]}})
    assert run.predict(admissions=admissions.head(1)).row(0) == pytest.approx(
        run.predict(admissions=admissions).row(0)
    )
    labs = with_rows(LABS, [(one, 2.0, "bp", pair) for one, pair in zip(STAYS["id"], pairs, strict=True)])
    run = dc.fit(study(labs, STAYS))
    alone = run.predict(labs.filter(id="s000"), STAYS.head(1))["risk"][0]
    assert alone == pytest.approx(run.predict(labs, STAYS)["risk"][0], abs=1e-6)


@pytest.mark.parametrize(("yes", "no"), [("Y", "N"), ("TRUE", "FALSE"), ("1", "0")])
def test_yes_and_no_in_another_spelling(risk, stay, yes, no):
    spelt = pl.col("smoker", "fell").cast(pl.String).replace({"yes": yes, "1": yes, "no": no, "0": no})
    labs = LABS.with_columns(pl.col("value").replace({"yes": yes, "no": no}))
    assert risk(labs, STAYS.with_columns(spelt)) == risk()
    assert stay(ADMISSIONS.with_columns(spelt)) == stay()


def test_huge_values_fit_without_a_traceback():
    huge = pl.when(every(2)).then(pl.lit("1e300")).otherwise(pl.lit("-9e19"))
    run = dc.fit(study(rewritten(LABS, "value", huge, every(25) & of("creatinine")), STAYS))
    assert run.predict(LABS, STAYS)["risk"].is_finite().all()


def test_a_model_keeps_no_patients_value_and_no_rare_name(tmp_path):
    rare = [("s001", float(hour), "Maria's own test", f"{hour} mg") for hour in range(20)]
    labs = with_rows(LABS, [*rare, ("s002", 1.0, "Heart Rate", 187.31)])
    dc.fit(study(labs, STAYS), out=tmp_path / "run")
    for name in ("model/model.json", "results.json", "report.html"):
        saved = (tmp_path / "run" / name).read_text().lower()
        assert "maria" not in saved and "187.3" not in saved


def test_new_data_is_never_read_in_two_ways(read):
    fitted = read("day;dose\n24/03/2021;0.5\n")
    assert [len(fitted.predictor(name)) for name in fitted.columns] == [1, 1]
    new = read("day;dose\n03/04/2021;1.234\n03/24/2021;2,5\n", formats=fitted.formats)
    for name, setting in (("day", "date_format"), ("dose", "decimal")):
        with pytest.raises(dc.InputError, match=f"row 2, column `{name}`") as caught:
            new.predictor(name)
        assert caught.value.setting == setting


def test_check_shows_the_encoding_for_both_tasks(tmp_path):
    path = tmp_path / "stays.csv"
    path.write_bytes(
        STAYS.with_columns(ADMISSIONS["days", "ph"], town=pl.lit("Jaú")).write_csv().encode("cp1252")
    )
    for keys in (study(LABS, str(path)), stay_study(str(path), exclude=["ended", "status"])):
        assert "stays.csv  cp1252" in repr(dc.check(keys))


@pytest.mark.parametrize("name", ["gru", "stay"])
def test_a_released_run_reads_odd_values_in_the_new_ways(name):
    folder = Path(__file__).parents[1] / "store" / "fixtures" / "format-1"
    run, table = dc.load(folder / name / "run"), "admissions" if name == "stay" else "subjects"
    others = {} if name == "stay" else {"measurements": folder / "measurements.csv"}
    clean = pl.read_csv(folder / f"{table}.csv", infer_schema=False)

    def predictions(age):
        return run.predict(**others, **{table: rewritten(clean, "age", age, every(4))}).rows()

    assert predictions(pl.lit("999")) == predictions(pl.lit("300")) == predictions(None)
    assert predictions(pl.format("{} years", "age")) == predictions(pl.col("age")) != predictions(None)
