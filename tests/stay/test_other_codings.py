import numpy as np
import polars as pl
import pytest

import decursus as dc

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")

_DRAW = np.random.default_rng(0)
_SPECIALTY, _WARD = _DRAW.integers(4, size=(2, 900))
_AGE = _DRAW.integers(40, 90, 900)
STAYS = pl.DataFrame(
    {
        "specialty": np.array(["medicine", "surgery", "cardiology", "geriatrics"])[_SPECIALTY],
        "ward": np.array(["north", "south", "east", "west"])[_WARD],
        "age": _AGE,
        "born": np.datetime64("2020-01-01") - 365 * _AGE,
        "days": _DRAW.gamma(4, np.exp(0.3 * _SPECIALTY + 0.3 * _WARD + _AGE / 50) / 8),
    }
)
RECODED = STAYS.with_columns(pl.col("specialty").str.slice(0, 3))


def study_of(table, **validation):
    admissions = {"path": table, "columns": ["specialty", "ward", "age"]}
    return {"task": "stay", "admissions": admissions, "outcome": {"length": "days"}, "validation": validation}


@pytest.fixture(scope="module")
def run():
    return dc.fit(study_of(STAYS, test=0), jobs=1)


def test_a_category_in_another_coding_stops(run):
    message = r'`specialty` holds `car`.*training had `cardiology`.*row \d.*--accept-shift "specialty"'
    with pytest.raises(dc.InputError, match=message):
        run.predict(admissions=RECODED)
    with pytest.raises(dc.InputError, match=message):
        dc.validate(run, study_of(RECODED), jobs=1)
    assert run.predict(admissions=RECODED, accept_shift="specialty")["expected_days"].count() == 900


@pytest.mark.parametrize(
    "table",
    [
        STAYS.with_columns(pl.col("ward") + " wing"),
        STAYS.with_columns(specialty=pl.lit("neurology")),
        STAYS.filter(specialty="surgery"),
        RECODED.head(5),
    ],
)
def test_other_wards_one_specialty_and_a_few_rows_go_on(run, table):
    assert run.predict(admissions=table)["expected_days"].count() == len(table)


def test_another_unit_names_a_row(run):
    with pytest.raises(dc.InputError, match=r"`age` has a median.*see .*row \d+"):
        run.predict(admissions=STAYS.with_columns(pl.col("age") * 365))


def test_a_validation_with_no_cautions_has_no_heading_for_them():
    def dated(year):
        study = study_of(STAYS.with_columns(admitted=pl.date(year, 6, 1), mrn=pl.int_range(900) // 2), test=0)
        study["admissions"]["patient"], study["outcome"]["admitted"] = "mrn", "admitted"
        return study

    assert "Be careful" not in str(dc.validate(dc.fit(dated(2020), jobs=1), dated(2023), jobs=1))


def test_dates_of_birth_as_subgroups_are_cut_into_thirds(run):
    lines = dc.validate(run, study_of(STAYS, subgroups=["born"]), jobs=1).results["subgroups"]
    assert [line["patients"] for line in lines] == pytest.approx([300] * 3, abs=30)
    assert lines[0]["level"].startswith("up to 19")
