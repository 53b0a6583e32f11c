from datetime import datetime

import numpy as np
import polars as pl
import pytest
from raw_ward import UNITS, fitted, of, rescaled, risks, study, ward

import decursus as dc
from decursus.simulate.admissions import hospital_admissions

LABS, STAYS = ward()
LABELLED = LABS.with_columns(unit=pl.col("test").replace_strict(UNITS))
A_THIRD = pl.col("stay") < "S067"
LATER = {"now": datetime(2030, 1, 1)}


def in_unit(test, unit, scale=1, offset=0, labs=LABELLED, where=A_THIRD):
    chosen = (pl.col("test") == test) & where
    return labs.with_columns(
        result=pl.when(chosen).then(pl.col("result") * scale + offset).otherwise("result"),
        unit=pl.when(chosen).then(pl.lit(unit, pl.String)).otherwise("unit"),
    )


MIXED = in_unit("temperature", "degF", 1.8, 32, in_unit("creatinine", "µmol/l", 88.4))


@pytest.fixture(scope="module")
def run():
    return fitted(LABELLED, STAYS)


@pytest.fixture(scope="module")
def expected(run):
    return pytest.approx(risks(run, LABS, STAYS, **LATER), abs=2e-3)


@pytest.mark.parametrize(
    ("column", "keys"), [("unit", {}), ("valueuom", {}), ("measured in", {"unit": "measured in"})]
)
def test_two_units_in_training_give_the_model_of_one(expected, column, keys):
    labs = MIXED.rename({"unit": column})
    run = fitted(labs, STAYS, measurements=keys)
    assert risks(run, labs, STAYS, **LATER) == expected
    converted = {line["name"]: line["cells"] for line in run.results["changed_cells"]}
    assert converted == dict(
        MIXED.filter(pl.col("unit").is_in(["degF", "µmol/l"]))["test"].value_counts().rows()
    )


@pytest.mark.parametrize("trained", [LABELLED, LABS], ids=["with units", "without"])
def test_new_data_is_converted_whoever_else_is_in_it(expected, trained):
    run = fitted(trained, STAYS)
    found = risks(run, in_unit("creatinine", "MG/DL", labs=MIXED, where=~A_THIRD), STAYS, **LATER)
    assert found == expected
    assert risks(run, *of(MIXED, STAYS[:1]), **LATER) == pytest.approx(found[:1], abs=1e-6)


def test_a_converted_run_of_nines_and_a_real_extreme_are_values(run):
    def with_first(result, unit):
        first = LABELLED.filter(test="creatinine")[:1].with_columns(result=result, unit=pl.lit(unit))
        return risks(run, *of(pl.concat([LABELLED, first]), STAYS[:1]), **LATER)

    assert with_first(99.0, "umol/L") == pytest.approx(with_first(99 / 88.4, "mg/dL"), abs=1e-4)
    extreme = rescaled(LABELLED, "marker", 40, pl.col("stay") == "S005")
    plain = fitted(LABS, STAYS)
    assert risks(plain, extreme, STAYS, **LATER) == pytest.approx(
        risks(plain, extreme.drop("unit"), STAYS, **LATER)
    )


def test_an_unknown_factor_stops_until_it_is_given(run, expected):
    labs = in_unit("marker", "AU", 2.5)
    for command in (lambda: fitted(labs, STAYS), lambda: run.predict(labs, STAYS)):
        with pytest.raises(
            dc.InputError, match=r'row \d+, column `result`.*`GPL`.*convert = { "marker" = { "AU"'
        ):
            command()
    keys = {"convert": {"Marker": {"au": 0.4}}}
    assert risks(fitted(labs, STAYS, measurements=keys), labs, STAYS, **LATER) == expected
    assert run.predict(study=study(labs, STAYS, measurements=keys), **LATER)["risk"].to_numpy() == expected
    with pytest.raises(dc.InputError, match="`markr` under `convert`"):
        dc.check(study(labs, STAYS, measurements={"convert": {"markr": {"AU": 0.4}}}))


def test_a_renamed_unit_or_a_blank_one_is_the_usual_one(expected):
    labs = in_unit("creatinine", None, labs=in_unit("pulse", "Schläge/Minute"))
    assert risks(fitted(labs, STAYS), labs, STAYS, **LATER) == expected


@pytest.mark.parametrize(
    ("unit", "scale", "cause"), [("umol/L", 1, "like those in"), (None, 88.4, "has no unit")]
)
def test_numbers_that_belie_their_unit_stop(unit, scale, cause):
    with pytest.raises(dc.InputError, match=f"{cause}.*convert"):
        dc.check(study(in_unit("creatinine", unit, scale), STAYS))


def test_a_ward_called_unit_is_no_unit(expected):
    labs = LABS.with_columns(
        unit=pl.Series(np.random.default_rng(0).choice(["ICU", "C", "F", "L/D"], LABS.height))
    )
    assert risks(fitted(labs, STAYS), labs, STAYS, **LATER) == expected


def test_units_that_are_all_unknown_are_found_by_going_with_their_variables():
    labs = in_unit("marker", "AU", 2.5, labs=LABS.with_columns(unit=pl.col("test").str.head(3) + "x"))
    with pytest.raises(dc.InputError, match="is in `AU`, but `marker` is in `marx`"):
        dc.check(study(labs, STAYS))


def test_one_variable_in_two_tables_has_one_unit(expected):
    parts = [MIXED.filter(~A_THIRD), MIXED.filter(A_THIRD)]
    keys = study(LABS, STAYS)
    keys["measurements"] = [keys["measurements"] | {"path": part} for part in parts]
    assert risks(dc.fit(keys, jobs=1), parts, STAYS, **LATER) == expected
    keys["measurements"][1]["path"] = parts[1].drop("unit")
    with pytest.raises(dc.InputError, match=r"`creatinine` seems to be in `umol/L`.*earlier table"):
        dc.check(keys)


@pytest.mark.filterwarnings("ignore::decursus.DataWarning")
def test_a_stay_column_with_its_units_beside_it():
    table = hospital_admissions(600).drop_nulls("discharged").select("albumin", "admitted", "discharged")
    other = pl.int_range(pl.len()) % 3 == 0
    mixed = table.with_columns(
        albumin=pl.when(other).then(pl.col("albumin") / 10).otherwise("albumin"),
        albumin_unit=pl.when(other).then(pl.lit("g/dl")).otherwise(pl.lit("g/L")),
    )
    keys = {
        "task": "stay",
        "outcome": {"admitted": "admitted", "discharged": "discharged"},
        "selection": {"force": ["albumin"]},
        "validation": {"test": 0},
    }
    clean, run = (
        dc.fit(keys | {"admissions": {"path": one, "columns": ["albumin"]}}, jobs=1) for one in (table, mixed)
    )
    expected = pytest.approx(clean.predict(admissions=table)["expected_days"].to_numpy(), rel=1e-3)
    for one in (run, clean):
        assert one.predict(admissions=mixed)["expected_days"].to_numpy() == expected


@pytest.mark.parametrize("variable", ["itemid", "label"])
def test_mimic_labevents_go_through(public_data, variable):
    folder = public_data / "mimic4-demo"
    labs, items = (
        pl.read_csv(folder / f"{name}.csv.gz", infer_schema=False) for name in ("labevents", "d_labitems")
    )
    keys = {
        "task": "risk",
        "measurements": {
            "path": labs.join(items, on="itemid"),
            "patient": "subject_id",
            "time": "storetime",
            "variable": variable,
            "value": "valuenum",
        },
        "subjects": {
            "path": folder / "admissions.csv.gz",
            "id": "hadm_id",
            "patient": "subject_id",
            "start": "admittime",
        },
        "outcome": {"column": "hospital_expire_flag", "time": "dischtime"},
        "prediction": {"at": "24 hours"},
        "model": {"max_variables": 1000},
    }
    cohort = dc.Cohort.from_study(keys)
    assert {"51249", "MCHC"} & set(cohort.variables)  # in g/dL and in %
    np.testing.assert_array_equal(dc.Cohort.from_study(keys, like=cohort).values, cohort.values)
