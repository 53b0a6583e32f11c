import numpy as np
import polars as pl
import pytest
from raw_ward import fitted, study, ward

import decursus as dc
from decursus.cohort.build import build_cohort
from decursus.study.load import load_study

LABS, STAYS = ward(120)
FOLDS = {"validation": {"folds": 3}}
FOLD = pl.Series(build_cohort(load_study(study(LABS, STAYS, **FOLDS))).splits.fold)


def first_fold(run):
    return run.predictions.filter(fold=1)["risk"].to_numpy()


def test_a_fold_leaves_out_what_leaks_among_its_own_training_patients():
    # The column restates the outcome in the second and third folds, which the first one's model learns from.
    noise = pl.Series(np.random.default_rng(0).choice(["died", "home"], STAYS.height))
    stays = STAYS.with_columns(note=pl.when(FOLD == 0).then(noise).otherwise("status"))
    run = fitted(LABS, stays, subjects={"baseline": ["age", "note"]}, **FOLDS)
    assert "note" not in run.results["left_out"]
    np.testing.assert_array_equal(first_fold(run), first_fold(fitted(LABS, STAYS, **FOLDS)))


def test_a_fold_chooses_the_variables_that_are_best_covered_in_its_training():
    def one_each(test, stays):
        return stays.select("stay", charted="admitted", test=pl.lit(test), result=pl.col("age") / 10)

    trained = STAYS.filter(FOLD != 0)
    labs = pl.concat([LABS.filter(test="pulse"), one_each("second", trained[:50])])
    # Held-out patients make a third variable commoner than the second, but only among everyone.
    more = pl.concat([labs, one_each("third", pl.concat([trained[:30], STAYS.filter(FOLD == 0)]))])
    runs = [fitted(one, STAYS, model={"max_variables": 2}, **FOLDS) for one in (labs, more)]
    assert [[*run.results["left_out"]] for run in runs] == [[], ["second"]]
    np.testing.assert_array_equal(*map(first_fold, runs))


@pytest.mark.parametrize("task", ["risk", "stay"])
@pytest.mark.parametrize(("held_out", "written"), [(1, "01"), ("007", "7"), (True, "Yes")])
def test_a_held_out_code_matches_however_it_is_padded(task, held_out, written):
    stays = STAYS.with_columns(site=pl.Series([written, "02", "10"] * 40))
    keys = study(LABS, stays, validation={"column": "site", "held_out": [held_out]})
    if task == "stay":
        outcome = {"admitted": "admitted", "discharged": "left"}
        admissions = {"path": stays, "columns": ["age"]}
        keys = {"task": task, "admissions": admissions, "outcome": outcome, "validation": keys["validation"]}
    rows = [row for table in dc.check(keys).sections for row in table.rows]
    assert [row[1] for row in rows if str(row[0]).lower().startswith("held")] == [40]
