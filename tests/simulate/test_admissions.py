import numpy as np
import polars as pl
import pytest

import decursus as dc
from decursus.simulate.admissions import EXPORTED, export, hospital_admissions, planted_stays
from decursus.stay.data.preparation import prepare
from decursus.study.load import load_study


def test_planted_effects_are_log_hazard_ratios():
    table = planted_stays(20_000, true=2, null=1, effect=0.3, interaction=0.2)
    table = table.with_columns(product=pl.col("pair_a") * pl.col("pair_b"))
    found = dc.CoxPH().fit(table, duration="days", event="left").coef_
    np.testing.assert_allclose(found, [0.3, 0.3, 0, 0, 0, 0.2], atol=0.025)


def test_the_hospital_is_seeded_and_only_running_stays_lack_a_discharge():
    table = hospital_admissions(2000, seed=3)
    assert table.equals(hospital_admissions(2000, seed=3))
    assert not table.equals(hospital_admissions(2000, seed=4))
    assert (table["discharged"].is_null() == (table["how_left"] == "inpatient")).all()
    assert table["discharged"].max() <= EXPORTED


@pytest.mark.filterwarnings("error::decursus.errors.DataWarning")
def test_the_export_is_a_study_that_reads_without_warnings(tmp_path):
    data = prepare(load_study(export(tmp_path)))
    assert data.study.simulated
    assert len(data.admissions.stays) == len(hospital_admissions())
