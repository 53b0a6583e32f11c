import numpy as np
import polars as pl
import pytest
from raw_ward import fitted, risks, study, ward
from small_studies import records_of

import decursus as dc

LABS, STAYS = ward()
BY_DAY = LABS.with_columns(pl.col("charted").dt.date())


@pytest.mark.parametrize("labs", [LABS, BY_DAY], ids=["timed", "by day"])
def test_every_row_twice_gives_the_same_predictions(labs):
    run, twice = fitted(labs, STAYS), pl.concat([labs, labs])
    expected = risks(run, labs, STAYS)
    np.testing.assert_array_equal(risks(run, twice, STAYS), expected)
    doubled = fitted(twice, STAYS)
    np.testing.assert_array_equal(risks(doubled, labs, STAYS), expected)
    step = doubled.results["flow"][-1]
    assert step["step"].startswith("Copies")
    assert step["remaining"] == run.results["flow"][-1]["remaining"]


@pytest.mark.parametrize("result", [None, "given", "500"])
@pytest.mark.parametrize(("labs", "kept"), [(LABS, 1), (BY_DAY, 2)], ids=["timed", "by day"])
def test_two_events_on_one_date_stay_two(labs, kept, result):
    first = labs.unique("stay", keep="first", maintain_order=True)
    doses = first.with_columns(test=pl.lit("dose"), result=pl.lit(result, pl.String))
    cohort = dc.Cohort.from_study(study(pl.concat([labs.cast({"result": str}), doses, doses[:1]]), STAYS))
    name = next(name for name in cohort.variables if name.startswith("dose"))
    assert [len(records_of(cohort, stay, name)) for stay in ("S000", "S001")] == [kept, 1]


def test_different_results_at_one_time_are_no_copies():
    first = LABS.unique("stay", keep="first", maintain_order=True).with_columns(test=pl.lit("drug"))
    given = [first.with_columns(result=pl.lit(drug)) for drug in ("a", "b", "c", "c")]
    cohort = dc.Cohort.from_study(study(pl.concat([LABS.cast({"result": str}), *given]), STAYS))
    assert [value for _, value in records_of(cohort, "S000", "drug = c")] == [0, 0, 1]
