import numpy as np
import polars as pl
import pytest
from small_studies import build, study, ward

import decursus as dc
from decursus.cohort.build import read_for_model
from decursus.columns.kinds import kind_of
from decursus.encoding.encoding import Encoding
from decursus.study.load import load_study


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("admission_type_id", [1, 2, 3, 5], "code"),
        ("ward", [1, 2, 3, 5], "code"),
        ("procedure", [303170093, 303170166, 310010039, 411010034], "code"),
        ("payer", [1023, 3068, 3999], "code"),
        ("year", [2019, 2020, 2021, 2022], "amount"),
        ("platelets", range(100_000, 400_000, 10_000), "amount"),
        ("earlier_stays", [0, 1, 2, 3, 9], "amount"),
        ("lipid", [1, 2, 3], "amount"),
        ("days_in_hospital", [1, 2, 3], "amount"),
        ("icd_code_count", [1, 2, 3], "amount"),
        ("type_2_diabetes", [0, 1], "amount"),
        ("heparin", [5_000, 7_500, 10_000, 833, 25_000], "amount"),
        ("visit_id", range(7, 7 * 450, 7), "identifier"),
        ("mrn", range(30), "patient"),
        ("patient_source", [1, 2, 3, 4], "amount"),
        ("Adm Method", [11, 21, 22], "code"),
        ("specialty", [110, 300, 430], "code"),
        ("patient_code", [1, 2, 3, 4], "code"),
        ("visits_to_hospital", [1, 2, 3, 4], "amount"),
        ("PT", range(11, 40), "amount"),
    ],
)
def test_whole_numbers(name, values, kind):
    column = pl.Series(name, np.resize(list(values), 600))
    assert kind_of(column) == kind_of(column.cast(pl.Float64).sort()) == kind


def test_a_sorted_amount_is_no_identifier():
    income = pl.Series("income", np.random.default_rng(0).lognormal(15.5, 0.7, 20_000).round())
    assert kind_of(income) == kind_of(income.sort()) == "amount"


def test_codes_that_were_learnt_as_text_match_the_same_numbers():
    frame = pl.DataFrame({"procedure": [303170093, 411010034] * 50})
    assert Encoding.fit(frame.cast(pl.String)).unseen(frame.cast(pl.Float64)) == {}


def test_a_risk_study_reads_codes_as_categories_and_new_data_as_it_did_then():
    labs, stays = ward()
    stays = stays.with_columns(ward_code=pl.int_range(120) % 3 + 1, payer=pl.Series([1023, 3068, 3999] * 40))
    settings = {"subjects": {"baseline": ["age", "payer", "ward_code"]}}
    data = build(labs, stays, **settings)
    assert data.cohort.baseline_levels == (None, ("1023", "3068", "3999"), ("1", "2", "3"))
    alone = study(labs.filter(id="s002"), stays.filter(id="s002"), **settings)
    new = read_for_model(load_study(alone), data.vocabulary, labelled=False)
    assert new.cohort.baseline[0, 1:].tolist() == [2, 2]


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("hospitalid", [59, 73, 264]),
        ("Facility Id", [1, 1456]),
        ("payer", [57722118000140, 46374500004939]),
        ("supplier", range(57722118000141, 57722118000141 + 997 * 150, 997)),
    ],
)
def test_codes_are_categories_in_check_as_in_fit_and_are_printed_whole(name, codes):
    draw = np.random.default_rng(0)
    column = np.concatenate([np.resize(list(codes), 300), np.full(200, codes[0])])
    days = np.ceil(draw.exponential(np.where(column == codes[0], 3, 9)))
    table = pl.DataFrame({name: column.astype(float), "days": days})
    keys = {"task": "stay", "admissions": {"path": table, "exclude": []}, "outcome": {"length": "days"}}
    [row] = [row for section in dc.check(keys).sections for row in section.rows if row[0] == name]
    assert row[1] == "category" and row[3].startswith(f"{codes[0]}, ")
    if len(codes) < 4:
        assert f"{codes[1]} vs {codes[0]}" in str(dc.fit(keys, jobs=1).results["hazard_ratios"])


def test_a_study_can_say_that_numbers_are_no_codes():
    labs, stays = ward()
    stays = stays.with_columns(insulin_unit=pl.int_range(120) % 9)
    for as_written, is_amount in (([], False), (["insulin_unit"], True)):
        cohort = build(labs, stays, subjects={"baseline": ["insulin_unit"], "as_written": as_written}).cohort
        assert (cohort.baseline_levels == (None,)) == is_amount
