import polars as pl
import pytest

import decursus as dc
from decursus.simulate.admissions import hospital_admissions
from decursus.simulate.measurements import hospital


def risk_study(seed):
    return hospital(300, seed).study(model={"name": "logistic"}, validation={"test": 0.3})


def stay_study(seed):
    table = hospital_admissions(400, seed).drop_nulls("discharged")
    return {
        "task": "stay",
        "admissions": {"path": table, "id": "admission", "columns": ["age", "frailty"]},
        "outcome": {"admitted": "admitted", "discharged": "discharged"},
    }


@pytest.mark.parametrize(("study", "column"), [(risk_study, "risk"), (stay_study, "expected_days")])
def test_validate_writes_what_predict_gives_beside_the_outcomes(study, column, tmp_path):
    run, other = dc.fit(study(0), jobs=1), study(1)
    dc.validate(run, other, out=tmp_path / "validation", jobs=1)
    written = pl.read_csv(tmp_path / "validation" / "predictions.csv")
    both = written.join(run.predict(study=other), "id")
    assert both.height == written.height > 200
    assert both[column].to_list() == pytest.approx(both[f"{column}_right"].to_list())
    assert written.columns == [name for name in run.predictions.columns if name != "fold"]
